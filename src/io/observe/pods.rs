//! Reads each shard's StatefulSet, pods and volume claims.

use futures::future::try_join_all;
use serde_json::Value;

use super::reader::{Reader, list_of, text_of, time_of};
use super::trouble::trouble;
use crate::io::kube::CORDON;
use crate::model::kind::Kind;
use crate::model::names::{MOUNT_REFRESHED, POD_INPUTS, SERVER_CONTAINER, TEMPLATE_HASH_LABEL};
use crate::model::quantity::bytes;
use crate::model::reason::Note;
use crate::model::state::StoredState;
use crate::plan::snapshot::{Dns, Member, MountRefresh, Pod, Shard, Workload};
use crate::render::{has_padded_exporter, is_applied, same_templates};

/// The values of `controller-revision-hash` with which a pod needs no restart.
#[derive(Default)]
struct TemplateHashes<'a> {
    current: Option<&'a str>,
    same: Vec<&'a str>,
}

impl TemplateHashes<'_> {
    fn of(set: &Value) -> TemplateHashes<'_> {
        TemplateHashes {
            current: set["status"]["updateRevision"].as_str(),
            same: same_templates(set),
        }
    }
}

impl Reader<'_> {
    pub(super) async fn shards(&self, state: &StoredState) -> Result<Vec<Shard>, Note> {
        let mut count = self.spec.shards.max(state.shards);
        // There may be more, if the serving Secret was lost.
        let is_ours = |set: Value| self.renderer.owns(&set);
        while self
            .api
            .get(Kind::StatefulSet, &self.spec.names.shard(count))
            .await?
            .is_some_and(is_ours)
        {
            count += 1;
        }
        try_join_all((0..count).map(|index| self.shard(index, state))).await
    }

    async fn shard(&self, index: u32, state: &StoredState) -> Result<Shard, Note> {
        let name = self.spec.names.shard(index);
        // In a running cluster a stranger's StatefulSet stops only the step that would write it.
        let set = match state.transport {
            Some(_) => self
                .api
                .get(Kind::StatefulSet, &name)
                .await?
                .filter(|set| self.renderer.owns(set)),
            None => self.ours(Kind::StatefulSet, &name).await?,
        };
        let workload = match &set {
            Some(set) => Some(self.workload(index, set).await?),
            None => None,
        };
        let size = workload.as_ref().map_or(0, |workload| workload.size);
        let hashes = set.as_ref().map(TemplateHashes::of).unwrap_or_default();

        // Pods that are leaving may lie beyond the size, with a gap where one has already gone.
        let mut members = Vec::new();
        let mut last_needed = size;
        while (members.len() as u32) <= last_needed.max(self.spec.replicas) {
            let member = self.member(index, members.len() as u32, &hashes).await?;
            if member.pod.is_some() {
                last_needed = last_needed.max(member.ordinal + 1);
            }
            members.push(member);
        }
        members.truncate(last_needed as usize);
        Ok(Shard {
            index,
            workload,
            members,
        })
    }

    async fn workload(&self, index: u32, set: &Value) -> Result<Workload, Note> {
        let template = &set["spec"]["template"];
        Ok(Workload {
            size: set["spec"]["replicas"]
                .as_u64()
                .and_then(|size| size.try_into().ok())
                .unwrap_or(0),
            pod_inputs: text_of(&set["metadata"]["annotations"][POD_INPUTS]).unwrap_or_default(),
            outdated: !is_applied(&self.renderer.shard_shell(index), set)
                || !is_applied(&self.renderer.template_metadata(index), &template["metadata"]),
            observed: set["status"]["observedGeneration"] == set["metadata"]["generation"],
            claims_of_other_class: self.claims_of_other_class(index, set).await?,
            has_padded_exporter: has_padded_exporter(template),
        })
    }

    async fn member(&self, shard: u32, ordinal: u32, hashes: &TemplateHashes<'_>) -> Result<Member, Note> {
        let name = self.spec.names.pod(shard, ordinal);
        let pod = self
            .api
            .get(Kind::Pod, &name)
            .await?
            .filter(|pod| self.renderer.is_labelled(pod));
        let claim = self.bound_claim(&name).await?;
        let claim_too_small = pod.is_some() && claim.as_ref().is_some_and(|claim| self.is_too_small(claim));
        let pod = pod.map(|pod| self.pod(&pod, hashes));
        Ok(Member {
            name,
            shard,
            ordinal,
            pod,
            node: Err("it is not running".into()),
            dns: Dns::Unknown,
            claim_too_small,
            has_bound_claim: claim.is_some(),
            hindrance: None,
        })
    }

    fn pod(&self, pod: &Value, hashes: &TemplateHashes) -> Pod {
        let (metadata, status) = (&pod["metadata"], &pod["status"]);
        let condition = |kind: &str| {
            list_of(&status["conditions"])
                .iter()
                .find(|c| c["type"] == kind)
                .unwrap_or(&Value::Null)
        };
        let containers = list_of(&status["containerStatuses"]);
        let server = containers
            .iter()
            .find(|container| container["name"] == SERVER_CONTAINER)
            .unwrap_or(&Value::Null);
        let hash = metadata["labels"][TEMPLATE_HASH_LABEL]
            .as_str()
            .unwrap_or_default();
        let is_the_same = hashes.same.contains(&hash);
        let template_current = is_the_same || hashes.current.is_none_or(|current| current == hash);
        // A broken sidecar must stop a rollout, but not the rollout that mends it.
        let only_sidecar_fails =
            server["ready"] == true && containers.iter().any(|container| container["ready"] == false);
        let is_in_service = condition("Ready")["status"] == "True";
        let ready = is_in_service || (only_sidecar_fails && !template_current);
        let unready_since =
            time_of(&condition("Ready")["lastTransitionTime"]).or(time_of(&metadata["creationTimestamp"]));
        let unscheduled =
            Some(condition("PodScheduled")).filter(|scheduled| scheduled["reason"] == "Unschedulable");
        let unscheduled = unscheduled.map(|why| {
            format!(
                "cannot be scheduled: {:.500}",
                why["message"].as_str().unwrap_or_default()
            )
        });
        let mount = metadata["annotations"][MOUNT_REFRESHED]
            .as_str()
            .and_then(|value| value.split_once(' '));
        Pod {
            uid: text_of(&metadata["uid"]).unwrap_or_default(),
            ip: status["podIP"].as_str().and_then(|ip| ip.parse().ok()),
            running_since: time_of(&server["state"]["running"]["startedAt"]),
            unready_since: (!ready).then(|| unready_since.unwrap_or(self.now)),
            deletion_deadline: time_of(&metadata["deletionTimestamp"]),
            draining: self.spec.replicas == 0 && self.is_draining(pod),
            memory_limit: memory_limit(pod),
            trouble: unscheduled
                .or_else(|| containers.iter().find_map(trouble))
                .filter(|_| metadata["deletionTimestamp"].is_null()),
            mount: mount.and_then(|(revision, at)| {
                Some(MountRefresh {
                    revision: revision.to_owned(),
                    at: at.parse().ok()?,
                })
            }),
            due_hash: hashes
                .current
                .filter(|current| is_the_same && *current != hash)
                .map(str::to_owned),
            template_current,
            is_in_service,
        }
    }

    /// A pod that tolerates the taint is not evicted, and its successor could land on the same node.
    fn is_draining(&self, pod: &Value) -> bool {
        let tolerations = self
            .spec
            .written
            .scheduling
            .iter()
            .flat_map(|s| s.tolerations.iter().flatten());
        let is_tolerated = |taint: &str| {
            let mut keys = tolerations
                .clone()
                .map(|toleration| toleration.0.get("key").and_then(Value::as_str));
            taint != CORDON && keys.any(|key| key.is_none_or(|key| key.is_empty() || key == taint))
        };
        let taints = pod["spec"]["nodeName"]
            .as_str()
            .map(|node| self.api.drain_taints(node));
        taints.into_iter().flatten().any(|taint| !is_tolerated(taint))
    }
}

fn memory_limit(pod: &Value) -> Option<u64> {
    let server = list_of(&pod["spec"]["containers"])
        .iter()
        .find(|container| container["name"] == SERVER_CONTAINER)?;
    bytes(server["resources"]["limits"]["memory"].as_str()?)
        .map(|bytes| bytes as u64)
        .filter(|bytes| *bytes > 0)
}
