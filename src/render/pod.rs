//! The pod template. It holds nothing about certificates or ports, so no TLS change depends on it.

use serde_json::{Value, json};

use super::merge::overlay;
use super::services::METRICS;
use super::{Desired, Renderer, stamped, valkey_conf};
use crate::api::Exporter;
use crate::model::digest;
use crate::model::kind::Kind;
use crate::model::names::{
    self, DATA_VOLUME, EXPORTER_CONTAINER, EXPORTER_PASSWORD_KEY, EXPORTER_USER_KEY, InternalUser,
    SERVER_CONTAINER, SERVING_MOUNT,
};
use crate::model::node::Role;
use crate::plan::snapshot::Member;
use crate::spec::{Config, Spec};

const EXPORTER_IMAGE: &str = "docker.io/oliver006/redis_exporter:v1.99.0";
pub const VALKEY_USER: i64 = 999;
/// Without it, cluster-autoscaler removes no node with a pod that has an `emptyDir`.
pub(super) const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";
const ROOT_USER: i64 = 0;

/// A hash of what the user asked of the pods. A template is rendered anew only when this changes, so
/// a release that renders differently restarts nothing. `None` while `config` is invalid.
pub fn pod_inputs(spec: &Spec, image: &str) -> Option<String> {
    let written = &spec.written;
    Some(digest::short(&json!({
        "image": image,
        "imagePullSecrets": written.image_pull_secrets,
        "resources": written.resources,
        "podSecurityContext": written.pod_security_context,
        "scheduling": written.scheduling,
        "terminationGracePeriodSeconds": written.termination_grace_period_seconds,
        "exporter": written.exporter.as_ref().filter(|exporter| exporter.enabled == Some(true)),
        "containers": written.containers,
        "config": spec.config.as_ref().ok()?.startup,
        "domain": spec.names.domain,
        "restartRequest": spec.restart_request,
    })))
}

impl Renderer<'_> {
    pub(super) fn exporter(&self) -> Option<&Exporter> {
        self.spec
            .written
            .exporter
            .as_ref()
            .filter(|exporter| exporter.enabled == Some(true))
    }

    pub(super) fn pod_template(&self, shard: u32, image: &str, config: &Config, has_claim: bool) -> Value {
        let mut annotations = self.spec.metadata.annotations.clone();
        annotations
            .entry(DEFAULT_CONTAINER.into())
            .or_insert(SERVER_CONTAINER.into());
        if let Some(request) = &self.spec.restart_request {
            annotations.insert(names::RESTART_REQUESTED.into(), request.clone());
        }
        json!({
            "metadata": {"labels": self.labels(Some(shard)), "annotations": annotations},
            "spec": self.pod_spec(shard, image, config, has_claim),
        })
    }

    fn pod_spec(&self, shard: u32, image: &str, config: &Config, has_claim: bool) -> Value {
        let written = &self.spec.written;
        let mut volumes = vec![
            json!({"name": "serving", "secret": {"secretName": self.spec.names.serving_secret()}}),
            json!({"name": "run", "emptyDir": {}}),
        ];
        if !has_claim {
            volumes.push(json!({"name": DATA_VOLUME, "emptyDir": {}}));
        }
        if !self.spec.is_cluster() {
            // `CONFIG REWRITE` puts passwords in the server's config file, so that is on no disk and in no other container.
            volumes.push(json!({"name": "server-config", "emptyDir": {"medium": "Memory"}}));
        }
        let mut containers = vec![self.server(image, config)];
        containers.extend(self.exporter_container());
        let mut pod = json!({
            "containers": containers,
            "volumes": volumes,
            "securityContext": self.pod_security_context(),
            "imagePullSecrets": written.image_pull_secrets,
            "terminationGracePeriodSeconds": written.termination_grace_period_seconds,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
        });
        overlay(&mut pod, &self.scheduling(self.selector(Some(shard))));
        overlay(&mut pod, &json!({"containers": self.container_patches()}));
        pod
    }

    /// `spec.containers`. A patch for an exporter that is off would add a container with no image.
    fn container_patches(&self) -> Vec<Value> {
        let written = self.spec.written.containers.iter().flatten();
        let mut patches: Vec<Value> = written.map(|container| json!(container)).collect();
        if self.exporter().is_none() {
            patches.retain(|patch| patch["name"] != EXPORTER_CONTAINER);
        }
        patches
    }

    fn server(&self, image: &str, config: &Config) -> Value {
        let names = &self.spec.names;
        let probe = |what| json!({"command": ["/bin/sh", format!("{SERVING_MOUNT}/probe.sh"), what]});
        // In the template, a bad setting stops at the first replica. Kubernetes would expand a lone $.
        let startup_settings = valkey_conf::settings_file(&config.startup).replace('$', "$$");
        let mut ports = vec![json!({"name": "valkey", "containerPort": names::CLIENT_PORT})];
        let mut mounts = vec![
            json!({"name": "serving", "mountPath": SERVING_MOUNT, "readOnly": true}),
            json!({"name": "run", "mountPath": "/run/valkey"}),
            json!({"name": DATA_VOLUME, "mountPath": "/data"}),
        ];
        if self.spec.is_cluster() {
            ports.push(json!({"name": "bus", "containerPort": names::BUS_PORT}));
        } else {
            mounts.push(json!({"name": "server-config", "mountPath": "/run/valkey-config"}));
        }
        json!({
            "name": SERVER_CONTAINER,
            "image": image,
            "command": ["/bin/sh", format!("{SERVING_MOUNT}/start.sh")],
            "env": [
                from_pod("POD_NAME", "metadata.name"),
                from_pod("POD_IP", "status.podIP"),
                {"name": "SERVICE_HOST", "value": names.host(&names.headless_service())},
                {"name": "STARTUP_SETTINGS", "value": startup_settings},
            ],
            "ports": ports,
            "volumeMounts": mounts,
            "readinessProbe": {"exec": probe("ready"), "periodSeconds": 5, "timeoutSeconds": 15},
            "livenessProbe": {
                "exec": probe("alive"),
                "initialDelaySeconds": 30,
                "periodSeconds": 30,
                "timeoutSeconds": 15,
            },
            "lifecycle": {"preStop": {"exec": probe("stop")}},
            "resources": self.spec.written.resources,
            "securityContext": restricted(),
            "terminationMessagePolicy": "FallbackToLogsOnError",
        })
    }

    /// It uses the unix socket, so mutual TLS and rotations do not concern it.
    fn exporter_container(&self) -> Option<Value> {
        let exporter = self.exporter()?;
        let secret = self.spec.names.serving_secret();
        let password = json!({"secretKeyRef": {"name": secret, "key": EXPORTER_PASSWORD_KEY}});
        let user = if self.spec.hides_users {
            // Optional, so that the pod still starts under a release that does not write the key.
            let name = json!({"secretKeyRef": {"name": secret, "key": EXPORTER_USER_KEY, "optional": true}});
            json!({"name": "REDIS_USER", "valueFrom": name})
        } else {
            json!({"name": "REDIS_USER", "value": InternalUser::Exporter.name()})
        };
        let security_context = match &exporter.security_context {
            Some(written) => json!(written),
            None => restricted(),
        };
        Some(json!({
            "name": EXPORTER_CONTAINER,
            "image": exporter.image.as_deref().unwrap_or(EXPORTER_IMAGE),
            "args": exporter.args,
            "env": [
                {"name": "REDIS_ADDR", "value": format!("unix://{}", valkey_conf::SOCKET)},
                user,
                {"name": "REDIS_PASSWORD", "valueFrom": password},
                {"name": "REDIS_EXPORTER_CONFIG_COMMAND", "value": "-"},
            ],
            "ports": [{"name": METRICS, "containerPort": names::EXPORTER_PORT}],
            "volumeMounts": [{"name": "run", "mountPath": "/run/valkey"}],
            "resources": exporter.resources,
            "securityContext": security_context,
        }))
    }

    /// The stock image runs as root unless told otherwise. `runAsNonRoot` with no user leaves the choice
    /// to the platform.
    pub(super) fn pod_security_context(&self) -> Value {
        let written = json!(self.spec.written.pod_security_context.clone().unwrap_or_default());
        let mut context = json!({
            "runAsNonRoot": written["runAsUser"] != ROOT_USER,
            "seccompProfile": {"type": "RuntimeDefault"},
        });
        let is_left_to_platform = self.spec.platform_assigns_ids || written["runAsNonRoot"] == true;
        if written["runAsUser"].is_null() && !is_left_to_platform {
            overlay(
                &mut context,
                &json!({"runAsUser": VALKEY_USER, "runAsGroup": VALKEY_USER, "fsGroup": VALKEY_USER}),
            );
        }
        // A new volume belongs to root.
        let has_other_user = written["runAsUser"]
            .as_i64()
            .is_some_and(|user| user != ROOT_USER);
        if has_other_user && self.spec.is_persistent() && !self.spec.platform_assigns_ids {
            context["fsGroup"] = written.get("runAsGroup").unwrap_or(&written["runAsUser"]).clone();
        }
        overlay(&mut context, &written);
        context
    }

    /// What changes on a running pod: its role, and the user's labels and annotations.
    pub(super) fn pod_metadata(&self, member: &Member, role: &Role, is_safe_to_evict: bool) -> Desired {
        let mut labels = self.spec.metadata.labels.clone();
        labels.retain(|key, _| key != names::MANAGED_BY_LABEL);
        if let Some(role) = role.name() {
            labels.insert(names::ROLE_LABEL.to_owned(), role.to_owned());
        }
        let mut annotations = self.spec.metadata.annotations.clone();
        if is_safe_to_evict {
            annotations
                .entry(SAFE_TO_EVICT.to_owned())
                .or_insert("true".to_owned());
        }
        let metadata =
            json!({"name": member.name, "uid": member.uid(), "labels": labels, "annotations": annotations});
        stamped(Kind::Pod, member.name.clone(), json!({"metadata": metadata}))
    }
}

pub fn has_padded_exporter(template: &Value) -> bool {
    let containers = template["spec"]["containers"].as_array().into_iter().flatten();
    let mut variables = containers
        .filter_map(|container| container["env"].as_array())
        .flatten();
    variables.any(|variable| {
        variable["name"] == "REDIS_USER" && variable["value"] == InternalUser::Exporter.name()
    })
}

pub(super) fn from_pod(variable: &str, path: &str) -> Value {
    json!({"name": variable, "valueFrom": {"fieldRef": {"fieldPath": path}}})
}

pub(super) fn restricted() -> Value {
    json!({
        "allowPrivilegeEscalation": false,
        "readOnlyRootFilesystem": true,
        "capabilities": {"drop": ["ALL"]},
    })
}
