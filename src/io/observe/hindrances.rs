//! Reads why a pod does not come, where Kubernetes says so only in a Warning event.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Event;
use tracing::debug;

use super::reader::{Reader, timestamp};
use crate::io::kube::{Api, ApiError};
use crate::model::kind::Kind;
use crate::model::names;
use crate::model::time::later;
use crate::plan::snapshot::{Hindrance, Member, SETTLING, Snapshot};

/// Events are not watched, so each look is a request.
const READ_AGAIN_AFTER: SignedDuration = SignedDuration::from_secs(10);
const MOST_PODS_READ: usize = 3;
const LONGEST_WARNING: usize = 600;

/// By name and UID, the pods that are missing or have not started.
#[derive(Clone, Default)]
pub struct Hindrances(BTreeMap<(String, String), Awaited>);

#[derive(Clone)]
struct Awaited {
    read_at: Timestamp,
    hindrance: Option<Hindrance>,
}

impl Reader<'_> {
    pub(super) async fn add_hindrances(&self, s: &mut Snapshot, known: &mut Hindrances) {
        let members = s.shards.iter_mut().flat_map(|shard| {
            let size = shard.size() as usize;
            shard.members.iter_mut().take(size)
        });
        let size = s.sentinels.size() as usize;
        let members = members.chain(s.sentinels.members.iter_mut().take(size));
        let mut still_awaited = BTreeMap::new();
        for (nth, member) in members.filter(|member| is_awaited(member)).enumerate() {
            let key = (member.name.clone(), member.uid().to_owned());
            let new = Awaited {
                read_at: later(self.now, SETTLING),
                hindrance: None,
            };
            let mut awaited = known.0.remove(&key).unwrap_or(new);
            if nth < MOST_PODS_READ && self.now >= awaited.read_at {
                awaited.read_at = later(self.now, READ_AGAIN_AFTER);
                match self.hindrance(member).await {
                    Ok(hindrance) => awaited.hindrance = hindrance,
                    Err(error) => debug!(%error, "could not read events"),
                }
            }
            member.hindrance.clone_from(&awaited.hindrance);
            still_awaited.insert(key, awaited);
        }
        known.0 = still_awaited;
    }

    async fn hindrance(&self, member: &Member) -> Result<Option<Hindrance>, ApiError> {
        if member.pod.is_none() {
            let (set, _ordinal) = member.name.rsplit_once('-').unwrap_or_default();
            let warnings = self.warnings_of(Kind::StatefulSet, set).await?;
            let is_about_it = |note: &String| note.contains(&format!("{} ", member.name));
            return Ok(warnings.into_iter().rfind(is_about_it).map(Hindrance::Refused));
        }
        if self.spec.is_persistent() && !member.has_bound_claim {
            let mut warnings = self
                .warnings_of(Kind::PersistentVolumeClaim, &names::claim_of(&member.name))
                .await?;
            if let Some(warning) = warnings.pop() {
                return Ok(Some(Hindrance::NoVolume(warning)));
            }
        }
        if member.trouble().is_some() {
            return Ok(None);
        }
        Ok(self
            .warnings_of(Kind::Pod, &member.name)
            .await?
            .pop()
            .map(Hindrance::CannotStart))
    }

    async fn warnings_of(&self, kind: Kind, name: &str) -> Result<Vec<String>, ApiError> {
        let object = self.api.get_raw(kind, name).await?;
        let Some(uid) = object.and_then(|object| object.metadata.uid) else {
            return Ok(Vec::new());
        };
        warnings_about(self.api, &uid).await
    }
}

/// The newest comes last. A pod's scheduling is left out, since its own status says whether that still fails.
pub(super) async fn warnings_about(api: &Api<'_>, uid: &str) -> Result<Vec<String>, ApiError> {
    let mut events = api.warnings_about(uid).await?;
    events.retain(|event| event.reason.as_deref() != Some("FailedScheduling"));
    events.sort_by_key(last_seen);
    let messages = events.into_iter().filter_map(|event| event.message);
    Ok(messages
        .map(|message| format!("{:.LONGEST_WARNING$}", message.trim_end_matches('.')))
        .collect())
}

/// An event that was written through the newer API has only `eventTime`.
fn last_seen(event: &Event) -> Option<Timestamp> {
    timestamp(&event.last_timestamp).or(event.event_time.as_ref().map(|time| time.0))
}

/// A pod gets its address once its volumes are mounted. From then on its own status says what fails.
fn is_awaited(member: &Member) -> bool {
    !member.is_terminating() && member.pod.as_ref().is_none_or(|pod| pod.ip.is_none())
}
