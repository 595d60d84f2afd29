//! Builds the Kubernetes objects and Valkey configuration that a cluster should have.

mod certificates;
mod external;
mod injections;
pub mod instructions;
mod jobs;
mod logins;
mod managed_ca;
mod merge;
mod pod;
mod scheduling;
mod scripts;
mod secrets;
mod sentinels;
mod services;
mod statefulset;
mod template_metadata;
pub mod valkey_conf;
mod valkey_node;

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::core::ObjectMeta;
use serde::Deserialize;
use serde_json::{Value, json};

pub use certificates::requested_names;
pub use merge::is_applied;
pub use pod::pod_inputs;
pub(crate) use pod::{VALKEY_USER, has_padded_exporter};
pub use sentinels::sentinel_pod_inputs;
pub(crate) use template_metadata::same_templates;

use crate::model::digest;
use crate::model::keyring::Keyring;
use crate::model::kind::Kind;
use crate::model::names::{self, SHARD_LABEL, Signer};
use crate::plan::Plan;
use crate::plan::snapshot::Snapshot;
#[doc(hidden)]
pub use crate::released::from_render::*;
use crate::spec::Spec;

/// An object as it should be. With no `body`, it should not exist.
pub struct Desired {
    pub kind: Kind,
    pub name: String,
    pub body: Option<Value>,
}

#[derive(Clone, Copy)]
pub struct Renderer<'a> {
    pub spec: &'a Spec,
    /// The resource's UID. It owns all that we make, so deletion needs no finalizer and no operator.
    pub uid: &'a str,
}

impl Renderer<'_> {
    /// Everything whose change needs no ordering.
    pub fn supporting_objects(&self, s: &Snapshot, plan: &Plan, keyring: &Keyring) -> Vec<Desired> {
        let decided = &plan.objects;
        let mut objects = Vec::new();
        for (name, decision) in &decided.certificates {
            objects.extend(self.certificate(name, decision, plan.state.shards));
        }
        objects.extend(self.managed_ca(decided.managed_ca));
        for (shard, budget) in &decided.budgets {
            objects.push(self.disruption_budget(*shard, *budget));
        }
        objects.extend(self.sentinel_objects(&decided.sentinels, &plan.state, keyring));
        objects.extend(self.entrances(s, plan));
        objects.extend(
            decided
                .is_job_over
                .then(|| absent(Kind::Secret, self.spec.names.job_secret())),
        );
        for member in s.holders() {
            let role = decided.roles.get(&member.name);
            objects.extend(role.map(|role| self.pod_metadata(member, role, decided.are_pods_safe_to_evict)));
        }
        if decided.informs_clients {
            objects.extend(self.objects_for_clients(s, plan, keyring));
        }
        objects
    }

    fn objects_for_clients(&self, s: &Snapshot, plan: &Plan, keyring: &Keyring) -> Vec<Desired> {
        let directions = self.directions(plan, keyring);
        let (transport, ca) = (directions.transport, &directions.ca);
        let has_sentinels = plan.state.sentinels.is_some();
        let mut objects = vec![
            self.ca_config_map(ca.as_deref()),
            self.headless_service(transport, has_sentinels),
            self.network_policy(transport, has_sentinels),
            self.binding(&directions, keyring),
        ];
        objects.extend(self.client_services(transport, &plan.objects.has_services));
        objects.extend(self.generated_secrets(&plan.state.generated, &directions, keyring));
        for signer in Signer::ALL {
            if self.spec.issuer_of(signer).is_none() {
                objects.push(absent(Kind::CertificateRequest, self.spec.names.check_of(signer)));
            }
        }
        for client in &s.clients {
            let pair = plan
                .objects
                .client_leaves
                .get(&client.user)
                .and_then(|id| keyring.leaves.get(id));
            objects.extend(self.client_secret(client, pair, ca.as_deref()));
        }
        objects
    }

    /// Whether an existing object is one that we made. One whose owner was stripped, as by a restore, still is.
    pub(crate) fn is_owner_of(&self, object: &ObjectMeta) -> bool {
        match object.owner_references.as_deref().unwrap_or_default() {
            [] => self.has_our_labels(object),
            owners => owners.iter().any(|owner| owner.uid == self.uid),
        }
    }

    pub(crate) fn has_our_labels(&self, object: &ObjectMeta) -> bool {
        let label = |key: &str| object.labels.as_ref()?.get(key);
        let ours = self.spec.names.identifying_labels();
        ours.iter().all(|(key, value)| label(key) == Some(value))
    }

    /// Whether the operator made it for a resource of another kind. A cluster may take another cluster's volumes.
    pub(crate) fn is_of_another_resource(&self, object: &ObjectMeta) -> bool {
        let has = |key: &str| {
            object
                .labels
                .as_ref()
                .is_some_and(|labels| labels.contains_key(key))
        };
        let is_of_a_cluster = has(names::CLUSTER_LABEL) && !self.spec.is_cluster();
        (has(names::KIND_LABEL) || is_of_a_cluster) && !self.has_our_labels(object)
    }

    /// `is_owner_of`, for an object as JSON.
    pub fn owns(&self, object: &Value) -> bool {
        ObjectMeta::deserialize(&object["metadata"]).is_ok_and(|metadata| self.is_owner_of(&metadata))
    }

    /// `has_our_labels`, for an object as JSON.
    pub fn is_labelled(&self, object: &Value) -> bool {
        ObjectMeta::deserialize(&object["metadata"]).is_ok_and(|metadata| self.has_our_labels(&metadata))
    }

    fn selector(&self, shard: Option<u32>) -> BTreeMap<String, String> {
        let ours = self.spec.names.identifying_labels();
        let shard = shard.map(|shard| (SHARD_LABEL, shard.to_string()));
        ours.into_iter()
            .chain(shard)
            .map(|(key, value)| (key.to_owned(), value))
            .collect()
    }

    /// The resource's own labels are not copied: GitOps tools would take the copies for objects of theirs.
    fn labels(&self, shard: Option<u32>) -> BTreeMap<String, String> {
        let mut labels = BTreeMap::from([("app.kubernetes.io/name".to_owned(), "valkey".to_owned())]);
        labels.extend(self.spec.metadata.labels.clone());
        labels.extend(self.selector(shard));
        labels
    }

    fn object(&self, kind: Kind, name: String, mut body: Value) -> Desired {
        merge::overlay(&mut body, &json!({"metadata": self.metadata(&name)}));
        stamped(kind, name, body)
    }

    fn metadata(&self, name: &str) -> Value {
        let owner = Kind::from(self.spec.names.kind);
        json!({
            "name": name,
            "labels": self.labels(None),
            "annotations": self.spec.metadata.annotations,
            "ownerReferences": [{
                "apiVersion": owner.api_version(),
                "kind": owner.to_string(),
                "name": self.spec.names.cluster,
                "uid": self.uid,
                "controller": true,
            }],
        })
    }

    fn secret(&self, name: String, secret_type: &str, data: BTreeMap<String, String>) -> Desired {
        let data: BTreeMap<_, _> = data
            .into_iter()
            .map(|(key, text)| (key, BASE64_STANDARD.encode(text)))
            .collect();
        self.object(Kind::Secret, name, json!({"type": secret_type, "data": data}))
    }
}

/// Adds a hash of the object, so that one that has a field too many no longer counts as applied.
fn stamped(kind: Kind, name: String, body: Value) -> Desired {
    let mut body = digest::without_nulls(&body);
    (body["apiVersion"], body["kind"]) = (kind.api_version().into(), kind.to_string().into());
    let mut hashed = body.clone();
    // Of a Secret only the key names count, so that its metadata gives away nothing about the values.
    if let Some(data) = hashed.get_mut("data").and_then(Value::as_object_mut) {
        data.values_mut().for_each(|value| *value = true.into());
    }
    body["metadata"]["annotations"][names::RENDERED] = digest::short(&hashed).into();
    Desired {
        kind,
        name,
        body: Some(body),
    }
}

fn absent(kind: Kind, name: String) -> Desired {
    Desired {
        kind,
        name,
        body: None,
    }
}
