//! Reads each shard's StatefulSet, pods and volume claims.

pub(super) mod describe;

use futures::future::try_join_all;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{Pod, PodSpec};
use serde_json::Value;

use self::describe::{TemplateHashes, describe};
use super::reader::{Reader, annotation};
use super::volumes::{claim_template, is_bound};
use crate::api::MOST_REPLICAS;
use crate::io::kube::{CORDON, RawObject};
use crate::model::kind::Kind;
use crate::model::names::POD_INPUTS;
use crate::model::reason::Note;
use crate::model::state::StoredState;
use crate::plan::snapshot::{self, Member, Shard, Volume, Workload};
use crate::render::{has_padded_exporter, is_applied, same_templates};

impl Reader<'_> {
    pub(super) async fn shards(&self, state: &StoredState) -> Result<Vec<Shard>, Note> {
        let names = &self.spec.names;
        let mut count = self.spec.shards.max(state.shards);
        // There may be more, if the serving Secret was lost.
        while names.has_shards()
            && self
                .owned(Kind::StatefulSet, &names.shard(count))
                .await?
                .is_some()
        {
            count += 1;
        }
        try_join_all((0..count).map(|index| self.shard(index, state))).await
    }

    async fn shard(&self, index: u32, state: &StoredState) -> Result<Shard, Note> {
        let name = self.spec.names.shard(index);
        // In a running cluster a stranger's StatefulSet stops only the step that would write it.
        let raw = match state.transport {
            Some(_) => self.owned(Kind::StatefulSet, &name).await?,
            None => self.owned_or_conflict(Kind::StatefulSet, &name).await?,
        };
        let (mut workload, mut hashes) = (None, TemplateHashes::default());
        let mut pod_count = 0;
        if let Some(raw) = raw {
            let set: StatefulSet = raw.parse()?;
            workload = Some(self.workload(index, &set, &raw).await?);
            pod_count = set
                .status
                .as_ref()
                .map_or(0, |status| status.replicas.unsigned_abs());
            hashes.current = set.status.and_then(|status| status.update_revision);
            hashes.same = same_templates(&raw.json).into_iter().map(str::to_owned).collect();
        }
        let size = workload.as_ref().map_or(0, |workload| workload.size);
        // Pods that are leaving lie beyond the size, and go in any order.
        let last_to_try = if pod_count > size {
            MOST_REPLICAS + 1
        } else {
            self.spec.replicas
        };
        Ok(Shard {
            index,
            workload,
            members: self.members(index, size, last_to_try, &hashes, state).await?,
        })
    }

    async fn workload(&self, index: u32, set: &StatefulSet, raw: &RawObject) -> Result<Workload, Note> {
        let template = &raw.json["spec"]["template"];
        Ok(Workload {
            outdated: !is_applied(&self.renderer.shard_shell(index), &raw.json)
                || !is_applied(&self.renderer.template_metadata(index), &template["metadata"]),
            claims_of_other_class: self.claims_of_other_class(index, set).await?,
            lacks_claims: self.spec.is_persistent() && claim_template(set).is_none(),
            has_padded_exporter: has_padded_exporter(template),
            ..plain_workload(set)
        })
    }

    /// Up to the size, or to the last pod that exists.
    async fn members(
        &self,
        shard: u32,
        size: u32,
        last_to_try: u32,
        hashes: &TemplateHashes,
        state: &StoredState,
    ) -> Result<Vec<Member>, Note> {
        let mut members = Vec::new();
        let mut needed = size;
        while (members.len() as u32) <= needed.max(last_to_try) {
            let member = self.member(shard, members.len() as u32, hashes, state).await?;
            if member.pod.is_some() {
                needed = needed.max(member.ordinal + 1);
            }
            members.push(member);
        }
        members.truncate(needed as usize);
        Ok(members)
    }

    async fn member(
        &self,
        shard: u32,
        ordinal: u32,
        hashes: &TemplateHashes,
        state: &StoredState,
    ) -> Result<Member, Note> {
        let name = self.spec.names.pod(shard, ordinal);
        let pod = self.labelled::<Pod>(&name).await?;
        let claim = self.claim(&name).await?;
        let volume = pod.as_ref().map(|pod| self.volume_of(pod, claim.as_ref(), state));
        // Kubernetes makes a claim for a pod that lacks one, which then stays empty until the pod restarts.
        let claim = claim.filter(|claim| is_bound(claim) && volume != Some(Volume::Missing));
        let claim_too_small = pod.is_some() && claim.as_ref().is_some_and(|claim| self.is_too_small(claim));
        let pod = pod.zip(volume).map(|(pod, volume)| {
            let draining = self.spec.restarts_through_temporary_replica() && self.is_draining(&pod);
            snapshot::Pod {
                volume,
                ..describe(&pod, hashes, draining, self.now)
            }
        });
        Ok(Member {
            claim_too_small,
            has_bound_claim: claim.is_some(),
            ..Member::unasked(name, shard, ordinal, pod)
        })
    }

    /// A pod that tolerates the taint is not evicted, and its successor could land on the same node.
    fn is_draining(&self, pod: &Pod) -> bool {
        let Some(node) = pod.spec.as_ref().and_then(|spec| spec.node_name.as_ref()) else {
            return false;
        };
        let taints = self.api.drain_taints(node);
        taints
            .into_iter()
            .any(|taint| taint == CORDON || !self.tolerates(taint))
    }

    /// A toleration with no key matches every taint.
    fn tolerates(&self, taint: &str) -> bool {
        let scheduling = self.spec.written.scheduling.iter();
        scheduling
            .flat_map(|scheduling| scheduling.tolerations.iter().flatten())
            .map(|toleration| {
                toleration
                    .0
                    .get("key")
                    .and_then(Value::as_str)
                    .unwrap_or_default()
            })
            .any(|key| key.is_empty() || key == taint)
    }
}

/// What any StatefulSet of ours tells by itself.
pub(super) fn plain_workload(set: &StatefulSet) -> Workload {
    let replicas = set.spec.as_ref().and_then(|spec| spec.replicas);
    let observed_generation = set.status.as_ref().and_then(|status| status.observed_generation);
    Workload {
        size: replicas.and_then(|size| size.try_into().ok()).unwrap_or(0),
        pod_inputs: annotation(&set.metadata, POD_INPUTS)
            .unwrap_or_default()
            .to_owned(),
        observed: observed_generation == set.metadata.generation,
        ..Workload::default()
    }
}

/// For reading only: it lacks the fields of a newer Kubernetes, so writing it back would restart pods.
pub(super) fn pod_spec(set: &StatefulSet) -> Option<&PodSpec> {
    set.spec.as_ref()?.template.spec.as_ref()
}
