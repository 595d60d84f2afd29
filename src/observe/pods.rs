//! Reads each shard's StatefulSet, pods and volume claims.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use serde_json::Value;

use super::{Reader, list_of, text_of, time_of};
use crate::kind::Kind;
use crate::names::{self, MOUNT_REFRESHED, POD_INPUTS, SERVER_CONTAINER};
use crate::reason::Note;
use crate::render::is_applied;
use crate::serving::Serving;
use crate::snapshot::{Dns, Member, MountRefresh, Pod, Shard, Workload};
use crate::store::CORDON;

impl Reader<'_> {
    pub(super) async fn shards(&self, serving: &Serving) -> Result<Vec<Shard>, Note> {
        let mut count = self.spec.shards.max(serving.shards);
        // There may be more, if the serving Secret was lost.
        let is_ours = |set: Value| self.renderer.owns(&set);
        while self.api.get(Kind::StatefulSet, &self.spec.names.shard(count)).await?.is_some_and(is_ours) {
            count += 1;
        }
        try_join_all((0..count).map(|index| self.shard(index, serving))).await
    }

    pub(super) async fn claims_left(&self, serving: &Serving) -> Result<BTreeSet<String>, Note> {
        let mut left = BTreeSet::new();
        for pod in &serving.claims_to_drop {
            let claim = self.api.get(Kind::PersistentVolumeClaim, &names::claim_of(pod)).await?;
            let stays = |claim: Value| {
                self.renderer.is_labelled(&claim) && claim["metadata"]["deletionTimestamp"].is_null()
            };
            left.extend(claim.is_some_and(stays).then(|| pod.clone()));
        }
        Ok(left)
    }

    async fn shard(&self, index: u32, serving: &Serving) -> Result<Shard, Note> {
        let name = self.spec.names.shard(index);
        // In a running cluster a stranger's StatefulSet stops only the step that would write it.
        let set = match serving.transport {
            Some(_) => self.api.get(Kind::StatefulSet, &name).await?.filter(|set| self.renderer.owns(set)),
            None => self.ours(Kind::StatefulSet, &name).await?,
        };
        let workload = set.as_ref().map(|set| Workload {
            size: set["spec"]["replicas"].as_u64().and_then(|size| size.try_into().ok()).unwrap_or(0),
            pod_inputs: text_of(&set["metadata"]["annotations"][POD_INPUTS]).unwrap_or_default(),
            outdated: !is_applied(&self.renderer.shard_shell(index), set),
            observed: set["status"]["observedGeneration"] == set["metadata"]["generation"],
        });
        let size = workload.as_ref().map_or(0, |workload| workload.size);
        let revision = set.as_ref().and_then(|set| set["status"]["updateRevision"].as_str());

        // Pods that are leaving may lie beyond the size, with a gap where one has already gone.
        let mut members = Vec::new();
        let mut last_needed = size;
        while (members.len() as u32) <= last_needed.max(self.spec.replicas) {
            let member = self.member(index, members.len() as u32, revision).await?;
            if member.pod.is_some() {
                last_needed = last_needed.max(member.ordinal + 1);
            }
            members.push(member);
        }
        members.truncate(last_needed as usize);
        Ok(Shard { index, workload, members })
    }

    async fn member(&self, shard: u32, ordinal: u32, revision: Option<&str>) -> Result<Member, Note> {
        let name = self.spec.names.pod(shard, ordinal);
        let pod = self.api.get(Kind::Pod, &name).await?.filter(|pod| self.renderer.is_labelled(pod));
        let mut claim_too_small = false;
        if let Some(persistence) = self.spec.written.persistence.as_ref().filter(|_| pod.is_some()) {
            let claim = self.api.get(Kind::PersistentVolumeClaim, &names::claim_of(&name)).await?;
            let bound = claim.filter(|claim| claim["status"]["phase"] == "Bound");
            let requested =
                bound.and_then(|claim| bytes(claim["spec"]["resources"]["requests"]["storage"].as_str()?));
            claim_too_small =
                requested.zip(bytes(&persistence.size)).is_some_and(|(requested, wanted)| requested < wanted);
        }
        let pod = pod.map(|pod| self.pod(&pod, revision));
        Ok(Member {
            name,
            shard,
            ordinal,
            pod,
            node: Err("it is not running".into()),
            dns: Dns::Unknown,
            claim_too_small,
        })
    }

    fn pod(&self, pod: &Value, revision: Option<&str>) -> Pod {
        let (metadata, status) = (&pod["metadata"], &pod["status"]);
        let condition = |kind: &str| {
            list_of(&status["conditions"]).iter().find(|c| c["type"] == kind).unwrap_or(&Value::Null)
        };
        let containers = list_of(&status["containerStatuses"]);
        let server =
            containers.iter().find(|container| container["name"] == SERVER_CONTAINER).unwrap_or(&Value::Null);
        let template_current =
            revision.is_none_or(|revision| metadata["labels"]["controller-revision-hash"] == revision);
        // A broken sidecar must stop a rollout, but not the rollout that mends it.
        let only_sidecar_fails =
            server["ready"] == true && containers.iter().any(|container| container["ready"] == false);
        let ready = condition("Ready")["status"] == "True" || (only_sidecar_fails && !template_current);
        let unready_since =
            time_of(&condition("Ready")["lastTransitionTime"]).or(time_of(&metadata["creationTimestamp"]));
        let unscheduled =
            Some(condition("PodScheduled")).filter(|scheduled| scheduled["reason"] == "Unschedulable");
        let unscheduled = unscheduled
            .map(|why| format!("cannot be scheduled: {:.500}", why["message"].as_str().unwrap_or_default()));
        let mount = metadata["annotations"][MOUNT_REFRESHED].as_str().and_then(|value| value.split_once(' '));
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
                Some(MountRefresh { revision: revision.to_owned(), at: at.parse().ok()? })
            }),
            template_current,
        }
    }

    /// A pod that tolerates the taint is not evicted, and its successor could land on the same node.
    fn is_draining(&self, pod: &Value) -> bool {
        let tolerations = self.spec.written.scheduling.iter().flat_map(|s| s.tolerations.iter().flatten());
        let is_tolerated = |taint: &str| {
            let mut keys =
                tolerations.clone().map(|toleration| toleration.0.get("key").and_then(Value::as_str));
            taint != CORDON && keys.any(|key| key.is_none_or(|key| key.is_empty() || key == taint))
        };
        let taints = pod["spec"]["nodeName"].as_str().map(|node| self.api.drain_taints(node));
        taints.into_iter().flatten().any(|taint| !is_tolerated(taint))
    }
}

fn memory_limit(pod: &Value) -> Option<u64> {
    let server =
        list_of(&pod["spec"]["containers"]).iter().find(|container| container["name"] == SERVER_CONTAINER)?;
    bytes(server["resources"]["limits"]["memory"].as_str()?)
        .map(|bytes| bytes as u64)
        .filter(|bytes| *bytes > 0)
}

/// Worded to stay the same while kubelet goes round its retries, so that it makes one event.
fn trouble(container: &Value) -> Option<String> {
    let text = |value: &Value| text_of(value).unwrap_or_default();
    let (name, state) = (text(&container["name"]), &container["state"]);
    let exit = match state["waiting"]["reason"].as_str() {
        Some("ContainerCreating" | "PodInitializing") => return None,
        Some("ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" | "InvalidImageName") => {
            return Some(format!(
                "cannot pull image {}. Check its name and imagePullSecrets.",
                text(&container["image"])
            ));
        }
        Some("CrashLoopBackOff") => &container["lastState"]["terminated"],
        Some(reason) => {
            return Some(format!(
                "cannot start {name}: {reason}: {:.400}",
                text(&state["waiting"]["message"])
            ));
        }
        None => {
            Some(&state["terminated"]).filter(|exit| exit.is_object() && container["restartCount"] != 0)?
        }
    };
    Some(format!(
        "keeps exiting ({name}: {}): {:.500}",
        text(&exit["reason"]),
        last_words(&text(&exit["message"]))
    ))
}

/// The end of a log, without Valkey's process id and time on each line.
fn last_words(log: &str) -> String {
    let without_prefix = |line| match str::splitn(line, 7, ' ').collect::<Vec<_>>()[..] {
        [process, _, _, _, _, "#" | "*" | "-" | ".", rest] if process.contains(':') => rest,
        _ => line,
    };
    // Valkey quotes a line of configuration that it refuses; only its first word is safe to repeat.
    let redacted = |line: &str| match line.strip_prefix(">>> '") {
        Some(quoted) => format!("{}:", quoted.split(' ').next().unwrap_or_default()),
        None => line.to_owned(),
    };
    let lines: Vec<_> =
        log.lines().filter(|line| !line.trim().is_empty()).map(without_prefix).map(redacted).collect();
    lines[lines.len().saturating_sub(2)..].join(" ")
}

/// A quantity such as 10Gi.
fn bytes(quantity: &str) -> Option<f64> {
    if let Ok(plain) = quantity.parse() {
        return Some(plain);
    }
    let (number, suffix) = quantity.split_at(quantity.find(char::is_alphabetic).unwrap_or(quantity.len()));
    let (unit, base) = suffix.strip_suffix('i').map_or((suffix, 1000f64), |unit| (unit, 1024f64));
    let power =
        ["", "K", "M", "G", "T", "P", "E"].iter().position(|known| known.eq_ignore_ascii_case(unit))?;
    Some((number.parse::<f64>().ok()? * base.powi(if suffix == "m" { -1 } else { power as i32 })).round())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_compare_across_units() {
        assert_eq!(bytes("1.5Gi"), bytes("1536Mi"));
        assert_eq!(bytes("2k"), Some(2000.0));
        assert_eq!(bytes("1181116006400m"), bytes("1.1Gi"));
    }

    #[test]
    fn a_refused_line_is_named_but_not_repeated() {
        let log = "\n*** FATAL CONFIG FILE ERROR ***\nat line 2\n>>> 'requirepass \"hunter2\" x'\nwrong number of arguments\n";
        assert_eq!(last_words(log), "requirepass: wrong number of arguments");
        assert_eq!(
            last_words("1:M 01 Jan 2030 10:00:00.000 # Can't open the log file"),
            "Can't open the log file"
        );
    }
}
