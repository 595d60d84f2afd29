//! Tells from a Kubernetes pod what the plan needs to know of it.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{self as core, ContainerStatus, PodCondition};
use kube::ResourceExt;

use crate::io::observe::reader::{annotation, timestamp};
use crate::io::observe::trouble::{container_trouble, scheduling_trouble};
use crate::model::names::{MOUNT_REFRESHED, ROLE_LABEL, SENTINEL, SERVER_CONTAINER, TEMPLATE_HASH_LABEL};
use crate::model::quantity;
use crate::plan::snapshot::{MountRefresh, Pod, Volume};

/// The values of `controller-revision-hash` with which a pod needs no restart.
#[derive(Default)]
pub struct TemplateHashes {
    pub current: Option<String>,
    /// Of earlier templates that differ only in `spec.metadata`.
    pub same: Vec<String>,
}

pub fn describe(pod: &core::Pod, hashes: &TemplateHashes, draining: bool, now: Timestamp) -> Pod {
    let hash = pod.labels().get(TEMPLATE_HASH_LABEL).map_or("", String::as_str);
    let is_the_same = hashes.same.iter().any(|same| same == hash);
    let template_current = is_the_same || hashes.current.as_ref().is_none_or(|current| current == hash);
    let is_in_service = condition(pod, "Ready").is_some_and(|ready| ready.status == "True");
    // A broken sidecar must stop a rollout, but not the rollout that mends it.
    let is_ready = is_in_service || (only_sidecar_fails(pod) && !template_current);
    Pod {
        uid: pod.uid().unwrap_or_default(),
        ip: pod
            .status
            .as_ref()
            .and_then(|status| status.pod_ip.as_ref()?.parse().ok()),
        running_since: running_since(pod),
        unready_since: (!is_ready).then(|| readiness_changed_at(pod).unwrap_or(now)),
        deletion_deadline: timestamp(&pod.metadata.deletion_timestamp),
        memory_limit: memory_limit(pod),
        trouble: trouble(pod),
        mount: mount_refresh(pod),
        due_hash: hashes
            .current
            .clone()
            .filter(|current| is_the_same && current != hash),
        volume: Volume::AsAsked,
        draining,
        template_current,
        is_in_service,
    }
}

pub fn condition<'a>(pod: &'a core::Pod, kind: &str) -> Option<&'a PodCondition> {
    let conditions = pod.status.as_ref()?.conditions.as_ref()?;
    conditions.iter().find(|condition| condition.type_ == kind)
}

pub fn containers(pod: &core::Pod) -> impl Iterator<Item = &ContainerStatus> {
    pod.status
        .iter()
        .flat_map(|status| &status.container_statuses)
        .flatten()
}

fn server(pod: &core::Pod) -> Option<&ContainerStatus> {
    let is_sentinel = pod.labels().get(ROLE_LABEL).is_some_and(|role| role == SENTINEL);
    let name = if is_sentinel { SENTINEL } else { SERVER_CONTAINER };
    containers(pod).find(|container| container.name == name)
}

fn only_sidecar_fails(pod: &core::Pod) -> bool {
    server(pod).is_some_and(|server| server.ready) && containers(pod).any(|container| !container.ready)
}

fn running_since(pod: &core::Pod) -> Option<Timestamp> {
    timestamp(&server(pod)?.state.as_ref()?.running.as_ref()?.started_at)
}

fn readiness_changed_at(pod: &core::Pod) -> Option<Timestamp> {
    condition(pod, "Ready")
        .and_then(|ready| timestamp(&ready.last_transition_time))
        .or(timestamp(&pod.metadata.creation_timestamp))
}

fn trouble(pod: &core::Pod) -> Option<String> {
    if pod.metadata.deletion_timestamp.is_some() {
        return None;
    }
    condition(pod, "PodScheduled")
        .and_then(scheduling_trouble)
        .or_else(|| containers(pod).find_map(container_trouble))
}

fn mount_refresh(pod: &core::Pod) -> Option<MountRefresh> {
    let (revision, at) = annotation(&pod.metadata, MOUNT_REFRESHED)?.split_once(' ')?;
    Some(MountRefresh {
        revision: revision.to_owned(),
        at: at.parse().ok()?,
    })
}

fn memory_limit(pod: &core::Pod) -> Option<u64> {
    let containers = &pod.spec.as_ref()?.containers;
    let server = containers
        .iter()
        .find(|container| container.name == SERVER_CONTAINER)?;
    let limit = server.resources.as_ref()?.limits.as_ref()?.get("memory")?;
    quantity::bytes(&limit.0)
        .map(|bytes| bytes as u64)
        .filter(|bytes| *bytes > 0)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const STARTED: &str = "2030-01-01T00:00:00Z";
    const CHANGED: &str = "2030-01-01T00:01:00Z";

    fn with_failing_sidecar() -> Value {
        json!({
            "metadata": {
                "uid": "u",
                "labels": {TEMPLATE_HASH_LABEL: "old"},
                "annotations": {MOUNT_REFRESHED: format!("r1 {CHANGED}")},
            },
            "spec": {"containers": [{"name": SERVER_CONTAINER, "resources": {"limits": {"memory": "1Ki"}}}]},
            "status": {
                "podIP": "10.0.0.1",
                "conditions": [{"type": "Ready", "status": "False", "lastProbeTime": null, "lastTransitionTime": CHANGED}],
                "containerStatuses": [
                    {"name": "sidecar", "ready": false, "image": "i", "state": {"waiting": {"reason": "ErrImagePull"}}},
                    {"name": SERVER_CONTAINER, "ready": true, "state": {"running": {"startedAt": STARTED}}},
                ],
            },
        })
    }

    fn described(pod: Value, current: &str, same: &[&str]) -> Pod {
        let hashes = TemplateHashes {
            current: Some(current.into()),
            same: same.iter().map(|hash| hash.to_string()).collect(),
        };
        describe(
            &serde_json::from_value(pod).unwrap(),
            &hashes,
            false,
            Timestamp::UNIX_EPOCH,
        )
    }

    #[test]
    fn a_pod_is_described() {
        let pod = described(with_failing_sidecar(), "old", &[]);
        assert_eq!(pod.uid, "u");
        assert_eq!(pod.ip, "10.0.0.1".parse().ok());
        assert_eq!(pod.running_since, STARTED.parse().ok());
        assert_eq!(pod.unready_since, CHANGED.parse().ok());
        assert_eq!(pod.memory_limit, Some(1024));
        assert_eq!(pod.mount.unwrap().revision, "r1");
        assert!(pod.trouble.unwrap().starts_with("cannot pull image i."));
        assert!(pod.template_current && !pod.is_in_service && pod.due_hash.is_none());
    }

    #[test]
    fn a_failing_sidecar_does_not_hold_back_a_new_template() {
        let pod = described(with_failing_sidecar(), "new", &[]);
        assert!(!pod.template_current && pod.unready_since.is_none() && !pod.is_in_service);
    }

    #[test]
    fn a_template_that_differs_only_in_metadata_is_current() {
        let pod = described(with_failing_sidecar(), "new", &["old"]);
        assert!(pod.template_current);
        assert_eq!(pod.due_hash.as_deref(), Some("new"));
    }

    #[test]
    fn a_pod_with_no_status_is_unready_from_now() {
        let pod = described(json!({}), "new", &[]);
        assert_eq!(pod.unready_since, Some(Timestamp::UNIX_EPOCH));
        assert!(pod.ip.is_none() && pod.running_since.is_none() && pod.trouble.is_none());
    }
}
