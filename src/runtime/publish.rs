//! Tells people what happened: status, events and the log.

use jiff::Timestamp;
use serde_json::json;
use tracing::{info, warn};

use crate::api::{ValkeyCluster, ValkeyClusterStatus};
use crate::io::kube::Api;
use crate::model::kind::Kind;
use crate::model::names::OPERATOR;
use crate::model::reason::{Note, Reason};
use crate::runtime::memory::Memory;
use crate::status::Report;

const LONGEST_NOTE: usize = 1024;

/// Writes the status only if it changed.
pub async fn publish(
    api: &Api<'_>,
    cluster: &ValkeyCluster,
    instance: &str,
    previous: &ValkeyClusterStatus,
    report: Report,
    memory: &mut Memory,
) -> Result<(), Reason> {
    // Events first, so that whoever sees a condition finds its event.
    for note in &report.events {
        log(note);
        let name = &api.cluster().name;
        let uid = cluster.metadata.uid.as_deref().unwrap_or_default();
        announce(
            api,
            Subject {
                kind: Kind::ValkeyCluster,
                name,
                uid,
            },
            instance,
            note,
        )
        .await;
        if let Some((name, uid)) = report
            .certificate
            .as_ref()
            .filter(|_| bounds_a_rollout(note.reason))
        {
            announce(
                api,
                Subject {
                    kind: Kind::Certificate,
                    name,
                    uid,
                },
                instance,
                note,
            )
            .await;
        }
    }
    if report.status == *previous {
        return Ok(());
    }
    let patch = json!({"metadata": {"uid": memory.uid}, "status": report.status});
    match api
        .merge_status(Kind::ValkeyCluster, &api.cluster().name, &patch)
        .await
    {
        Ok(written) => memory.wrote(
            report.status,
            written["metadata"]["resourceVersion"].as_str().map(str::to_owned),
        ),
        Err(error) if error.is_race() => {}
        Err(error) => {
            warn!(%error, "could not write the status");
            return Err(error.note().reason);
        }
    }
    Ok(())
}

/// The object that an event is about.
struct Subject<'a> {
    kind: Kind,
    name: &'a str,
    uid: &'a str,
}

fn bounds_a_rollout(reason: Reason) -> bool {
    matches!(
        reason,
        Reason::ReplacingLeaves | Reason::RootsReplacedAtOnce | Reason::RotationComplete
    )
}

fn log(Note { reason, message }: &Note) {
    if reason.is_warning() {
        warn!(%reason, "{message}")
    } else {
        info!(%reason, "{message}")
    }
}

/// kube's recorder would fold different notes of one reason into a series, and lose the story.
async fn announce(api: &Api<'_>, subject: Subject<'_>, instance: &str, Note { reason, message }: &Note) {
    let now = Timestamp::now();
    let name = format!("{}.{:x}", subject.name, now.as_nanosecond());
    let event = json!({
        "apiVersion": Kind::Event.api_version(),
        "kind": "Event",
        "metadata": {"name": name},
        "eventTime": format!("{now:.6}"),
        "type": if reason.is_warning() { "Warning" } else { "Normal" },
        "reason": reason,
        "action": "Reconcile",
        "note": message[..message.floor_char_boundary(LONGEST_NOTE)],
        "reportingController": format!("valkey.io/{OPERATOR}"),
        "reportingInstance": instance,
        "regarding": {
            "apiVersion": subject.kind.api_version(),
            "kind": subject.kind.to_string(),
            "namespace": api.cluster().namespace,
            "name": subject.name,
            "uid": subject.uid,
        },
    });
    if let Err(error) = api.create(Kind::Event, &name, &event).await {
        warn!(%error, "could not publish an event");
    }
}
