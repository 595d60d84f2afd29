//! Reads volume claims.

use std::collections::BTreeSet;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;

use super::reader::Reader;
use crate::model::names;
use crate::model::quantity;
use crate::model::reason::Note;
use crate::model::state::StoredState;
use crate::plan::snapshot::Claims;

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

    pub(super) async fn bound_claim(&self, pod: &str) -> Result<Option<PersistentVolumeClaim>, Note> {
        if self.spec.is_persistent() {
            Ok(self.claim(pod).await?.filter(is_bound))
        } else {
            Ok(None)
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
        let class = storage_class(set);
        if self
            .spec
            .written
            .persistence
            .as_ref()
            .is_none_or(|wanted| wanted.storage_class_name.as_deref() == class)
        {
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

    async fn claim(&self, pod: &str) -> Result<Option<PersistentVolumeClaim>, Note> {
        Ok(self.api.get(&names::claim_of(pod)).await?)
    }
}

/// One that has lost its volume counts too, since that may come back.
fn is_bound(claim: &PersistentVolumeClaim) -> bool {
    let phase = claim.status.as_ref().and_then(|status| status.phase.as_deref());
    matches!(phase, Some("Bound" | "Lost"))
}

fn requested_bytes(claim: &PersistentVolumeClaim) -> Option<f64> {
    let requests = claim.spec.as_ref()?.resources.as_ref()?.requests.as_ref()?;
    quantity::bytes(&requests.get("storage")?.0)
}

fn storage_class(set: &StatefulSet) -> Option<&str> {
    let template = set.spec.as_ref()?.volume_claim_templates.as_ref()?.first()?;
    template.spec.as_ref()?.storage_class_name.as_deref()
}
