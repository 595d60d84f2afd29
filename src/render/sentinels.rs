//! The Sentinels' StatefulSet, Service, budget and Secret.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::merge::overlay;
use super::pod::{from_pod, restricted};
use super::secrets::Entries;
use super::services::sentinel_ports;
use super::valkey_conf::sentinel::{
    FOLDER, OUTWARD_SCRIPT, SOCKET, USERS_FILE, outward_script, start_script, users_file,
};
use super::{Desired, Renderer, absent};
use crate::model::digest::{self, without_nulls};
use crate::model::keyring::Keyring;
use crate::model::kind::Kind;
use crate::model::names::{
    POD_INPUTS, RESTART_REQUESTED, ROLE_LABEL, SENTINEL, SENTINEL_PORT, SERVING_MOUNT,
};
use crate::model::sentinel::Briefing;
use crate::model::state::StoredState;
use crate::plan::SentinelObjects;
use crate::spec::Spec;

/// As `pod_inputs`, for the Sentinels.
pub fn sentinel_pod_inputs(spec: &Spec, image: &str) -> String {
    let written = &spec.written;
    digest::short(&json!({
        "image": image,
        "imagePullSecrets": written.image_pull_secrets,
        "resources": spec.sentinel.as_ref().map(|sentinel| &sentinel.resources),
        "podSecurityContext": written.pod_security_context,
        "scheduling": written.scheduling,
        "domain": spec.names.domain,
        "restartRequest": spec.restart_request,
    }))
}

impl Renderer<'_> {
    pub(super) fn sentinel_objects(
        &self,
        decided: &SentinelObjects,
        state: &StoredState,
        keyring: &Keyring,
    ) -> Vec<Desired> {
        let name = || self.spec.names.sentinels();
        match decided {
            SentinelObjects::Unchanged => Vec::new(),
            SentinelObjects::Removed => [Kind::Service, Kind::PodDisruptionBudget, Kind::Secret]
                .map(|kind| absent(kind, name()))
                .into(),
            SentinelObjects::Written(briefing, budget) => {
                let spec = json!({"selector": self.sentinel_selector(), "ports": sentinel_ports()});
                let mut objects = vec![
                    self.object(Kind::Service, name(), json!({"spec": spec})),
                    self.budget_of(name(), self.sentinel_selector(), *budget),
                ];
                objects.extend(self.sentinel_secret(briefing, state, keyring));
                objects
            }
        }
    }

    /// Apart from the serving Secret, so that no Sentinel can read the operator's or a user's password.
    fn sentinel_secret(
        &self,
        briefing: &Briefing,
        state: &StoredState,
        keyring: &Keyring,
    ) -> Option<Desired> {
        let (names, seed) = (&self.spec.names, &keyring.sentinel_seed);
        let mut entries = Entries::default();
        entries.set_leaves(state.identity.iter(), keyring)?;
        // The first is the one in use.
        entries.set_bundles(state.bundles().take(1), state, keyring)?;
        entries.set(
            "start.sh",
            start_script(names, briefing, state.forward_secrecy, seed),
        );
        if let Some(outward) = &briefing.outward {
            entries.set(
                OUTWARD_SCRIPT,
                outward_script(briefing, outward, state.forward_secrecy, seed),
            );
        }
        entries.set(USERS_FILE, users_file(briefing, seed));
        Some(self.secret(names.sentinels(), "Opaque", entries.0))
    }

    pub(super) fn sentinel_selector(&self) -> BTreeMap<String, String> {
        let mut selector = self.selector(None);
        selector.insert(ROLE_LABEL.into(), SENTINEL.into());
        selector
    }

    pub(super) fn sentinel_labels(&self) -> BTreeMap<String, String> {
        let mut labels = self.labels(None);
        labels.extend(self.sentinel_selector());
        labels
    }

    /// The part of the StatefulSet that can change with no restart.
    pub fn sentinel_shell(&self) -> Value {
        let shell = json!({"metadata": {"labels": self.sentinel_selector()}});
        let set = self.object(Kind::StatefulSet, self.spec.names.sentinels(), shell);
        set.body.unwrap_or_default()
    }

    /// The template is the `existing` one unless `image` is given. `None` if that is gone.
    pub fn sentinel_statefulset(
        &self,
        size: u32,
        image: Option<&str>,
        existing: Option<&Value>,
    ) -> Option<Value> {
        let (template, inputs, version) = match image {
            Some(image) => (
                self.sentinel_template(image),
                json!(sentinel_pod_inputs(self.spec, image)),
                None,
            ),
            None => {
                let (template, metadata) = (&existing?["spec"]["template"], &existing?["metadata"]);
                (
                    template.clone(),
                    metadata["annotations"][POD_INPUTS].clone(),
                    Some(&metadata["resourceVersion"]),
                )
            }
        };
        let mut set = self.sentinel_shell();
        let rest = json!({
            "metadata": {"annotations": {POD_INPUTS: inputs}, "resourceVersion": version},
            "spec": self.statefulset_spec(size, self.sentinel_selector(), template),
        });
        overlay(&mut set, &rest);
        Some(without_nulls(&set))
    }

    fn sentinel_template(&self, image: &str) -> Value {
        let mut annotations = json!(self.spec.metadata.annotations);
        annotations[RESTART_REQUESTED] = json!(self.spec.restart_request);
        let mut pod = json!({
            "containers": [self.sentinel_container(image)],
            "volumes": [
                {"name": "serving", "secret": {"secretName": self.spec.names.sentinels()}},
                // Its config file has passwords.
                {"name": "run", "emptyDir": {"medium": "Memory"}},
            ],
            "securityContext": self.pod_security_context(),
            "imagePullSecrets": self.spec.written.image_pull_secrets,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
        });
        overlay(&mut pod, &self.scheduling(self.sentinel_selector()));
        json!({"metadata": {"labels": self.sentinel_labels(), "annotations": annotations}, "spec": pod})
    }

    fn sentinel_container(&self, image: &str) -> Value {
        let names = &self.spec.names;
        // Any answer will do, a refusal too. One with no quorum can still tell clients who leads.
        let probe = json!({"command": ["valkey-cli", "-s", SOCKET, "ping"]});
        json!({
            "name": SENTINEL,
            "image": image,
            "command": ["/bin/sh", format!("{SERVING_MOUNT}/start.sh")],
            "env": [
                from_pod("POD_NAME", "metadata.name"),
                {"name": "SERVICE_HOST", "value": names.host(&names.headless_service())},
            ],
            "ports": [{"name": SENTINEL, "containerPort": SENTINEL_PORT}],
            "volumeMounts": [
                {"name": "serving", "mountPath": SERVING_MOUNT, "readOnly": true},
                {"name": "run", "mountPath": FOLDER},
            ],
            "readinessProbe": {"exec": probe, "periodSeconds": 5, "timeoutSeconds": 15},
            "livenessProbe": {"exec": probe, "initialDelaySeconds": 30, "periodSeconds": 30, "timeoutSeconds": 15},
            "resources": self.spec.sentinel.as_ref().map(|sentinel| &sentinel.resources),
            "securityContext": restricted(),
            "terminationMessagePolicy": "FallbackToLogsOnError",
        })
    }
}
