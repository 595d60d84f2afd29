//! Reads volume claims.

use std::collections::BTreeSet;

use jiff::Timestamp;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};

use super::reader::{Reader, timestamp};
use crate::model::names::{self, DATA_VOLUME};
use crate::model::quantity;
use crate::model::reason::Note;
use crate::model::state::StoredState;
use crate::plan::snapshot::{Claims, Volume};

/// Of one shard, with a temporary replica's.
const MOST_CLAIMS: u32 = 17;

impl Reader<'_> {
    pub(super) async fn claims_left(&self, state: &StoredState) -> Result<BTreeSet<String>, Note> {
        let mut left = BTreeSet::new();
        for pod in &state.claims_to_drop {
            let claim = self
                .labelled::<PersistentVolumeClaim>(&names::claim_of(pod))
                .await?;
            if claim.is_some_and(|claim| claim.metadata.deletion_timestamp.is_none()) {
                left.insert(pod.clone());
            }
        }
        Ok(left)
    }

    /// A claim of another class stays unless the spec's class has changed, since somebody may have meant it so.
    pub(super) fn volume_of(
        &self,
        pod: &Pod,
        claim: Option<&PersistentVolumeClaim>,
        state: &StoredState,
    ) -> Volume {
        let Some(wanted) = &self.spec.written.persistence else {
            return Volume::AsAsked;
        };
        let mut volumes = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
        if volumes.any(|volume| volume.name == DATA_VOLUME && volume.empty_dir.is_some()) {
            return Volume::Missing;
        }
        let is_former =
            |(claim, changed_at): (&PersistentVolumeClaim, Timestamp)| match &wanted.storage_class_name {
                Some(class) => class_of(claim) != Some(class),
                // Which class is the default, only a new claim tells.
                None => timestamp(&claim.metadata.creation_timestamp) <= Some(changed_at),
            };
        if claim.zip(state.class_changed_at).is_some_and(is_former) {
            Volume::OfFormerClass
        } else {
            Volume::AsAsked
        }
    }

    pub(super) fn is_too_small(&self, claim: &PersistentVolumeClaim) -> bool {
        let wanted = self
            .spec
            .written
            .persistence
            .as_ref()
            .and_then(|wanted| quantity::bytes(&wanted.size));
        requested_bytes(claim)
            .zip(wanted)
            .is_some_and(|(requested, wanted)| requested < wanted)
    }

    pub(super) async fn claims_of_other_class(
        &self,
        shard: u32,
        set: &StatefulSet,
    ) -> Result<Option<Claims>, Note> {
        let both = self.spec.written.persistence.as_ref().zip(claim_template(set));
        if both.is_none_or(|(wanted, template)| wanted.storage_class_name.as_deref() == class_of(template)) {
            return Ok(None);
        }
        let mut claims = Claims::default();
        for pod in (0..MOST_CLAIMS).map(|ordinal| self.spec.names.pod(shard, ordinal)) {
            match self.claim(&pod).await? {
                Some(claim) if is_bound(&claim) => claims.bound.push(pod),
                Some(claim) if self.renderer.has_our_labels(&claim.metadata) => claims.unbound.push(pod),
                _ => {}
            }
        }
        Ok(Some(claims))
    }

    pub(super) async fn claim(&self, pod: &str) -> Result<Option<PersistentVolumeClaim>, Note> {
        if !self.spec.is_persistent() {
            return Ok(None);
        }
        Ok(self.api.get(&names::claim_of(pod)).await?)
    }
}

/// One that has lost its volume counts too, since that may come back.
pub(super) fn is_bound(claim: &PersistentVolumeClaim) -> bool {
    let phase = claim.status.as_ref().and_then(|status| status.phase.as_deref());
    matches!(phase, Some("Bound" | "Lost"))
}

fn requested_bytes(claim: &PersistentVolumeClaim) -> Option<f64> {
    let requests = claim.spec.as_ref()?.resources.as_ref()?.requests.as_ref()?;
    quantity::bytes(&requests.get("storage")?.0)
}

pub(super) fn claim_template(set: &StatefulSet) -> Option<&PersistentVolumeClaim> {
    set.spec.as_ref()?.volume_claim_templates.as_ref()?.first()
}

fn class_of(claim: &PersistentVolumeClaim) -> Option<&str> {
    claim.spec.as_ref()?.storage_class_name.as_deref()
}
