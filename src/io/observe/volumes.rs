//! Reads volume claims.

use std::collections::BTreeSet;

use serde_json::Value;

use super::reader::Reader;
use crate::model::kind::Kind;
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
            let stays = |claim: Value| {
                self.renderer.is_labelled(&claim) && claim["metadata"]["deletionTimestamp"].is_null()
            };
            left.extend(self.claim(pod).await?.is_some_and(stays).then(|| pod.clone()));
        }
        Ok(left)
    }

    pub(super) async fn bound_claim(&self, pod: &str) -> Result<Option<Value>, Note> {
        if self.spec.is_persistent() {
            Ok(self.claim(pod).await?.filter(is_bound))
        } else {
            Ok(None)
        }
    }

    pub(super) fn is_too_small(&self, claim: &Value) -> bool {
        let requested = claim["spec"]["resources"]["requests"]["storage"]
            .as_str()
            .and_then(quantity::bytes);
        let wanted = self
            .spec
            .written
            .persistence
            .as_ref()
            .and_then(|wanted| quantity::bytes(&wanted.size));
        requested
            .zip(wanted)
            .is_some_and(|(requested, wanted)| requested < wanted)
    }

    pub(super) async fn claims_of_other_class(
        &self,
        shard: u32,
        set: &Value,
    ) -> Result<Option<Claims>, Note> {
        let class = set["spec"]["volumeClaimTemplates"][0]["spec"]["storageClassName"].as_str();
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
                Some(claim) if self.renderer.is_labelled(&claim) => claims.unbound.push(pod),
                _ => {}
            }
        }
        Ok(Some(claims))
    }

    async fn claim(&self, pod: &str) -> Result<Option<Value>, Note> {
        Ok(self
            .api
            .get(Kind::PersistentVolumeClaim, &names::claim_of(pod))
            .await?)
    }
}

/// One that has lost its volume counts too, since that may come back.
fn is_bound(claim: &Value) -> bool {
    claim["status"]["phase"] == "Bound" || claim["status"]["phase"] == "Lost"
}
