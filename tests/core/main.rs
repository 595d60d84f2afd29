//! The spec, what is rendered from it, and what must stay the same from one release to the next.

mod backup_files;
mod backups;
mod bootstrap;
mod compatibility;
mod docs;
mod external;
mod fields;
mod fleet;
mod hibernation;
mod issuers;
mod kinds;
mod layout;
mod logins;
mod plan;
mod render;
mod replication;
mod scene;
mod sentinel;
mod server;
mod spec;
mod status;
mod valkey_conf;
mod volumes;

use std::sync::Arc;

use serde_json::json;
use valkey_tls_operator::api::{Valkey, ValkeyCluster, ValkeyPool};
use valkey_tls_operator::plan::fleet::Ticket;
use valkey_tls_operator::plan::snapshot::Snapshot;
use valkey_tls_operator::spec::{Defaults, Spec};
use valkey_tls_operator::topology::cluster::Cluster;

fn cluster(spec: &str) -> ValkeyCluster {
    let spec: serde_json::Value = serde_yaml::from_str(spec).unwrap();
    serde_json::from_value(json!({"metadata": {"name": "c", "namespace": "ns"}, "spec": spec})).unwrap()
}

fn defaults() -> Defaults {
    Defaults {
        image: "valkey/valkey:9.1.0".into(),
        cluster_domain: "cluster.local".into(),
        job_image: Some("operator".into()),
        ..Defaults::default()
    }
}

fn checked(spec: &str) -> Spec {
    Spec::check(&cluster(spec), None, &defaults())
}

/// Of a pool if it has `shards`, and otherwise of a Valkey.
fn replicated(spec: &str) -> Spec {
    let spec: serde_json::Value = serde_yaml::from_str(spec).unwrap();
    let object = json!({"metadata": {"name": "c", "namespace": "ns"}, "spec": spec});
    let resource = match spec.get("shards") {
        Some(_) => serde_json::from_value::<ValkeyPool>(object).unwrap().into(),
        None => serde_json::from_value::<Valkey>(object).unwrap().into(),
    };
    Spec::of(&resource, None, &defaults())
}

/// Of a cluster for which nothing has been made yet.
fn snapshot(spec: Spec) -> Snapshot {
    Snapshot {
        spec,
        now: Default::default(),
        state: Default::default(),
        remains: Default::default(),
        pod_inputs: None,
        credentials: Default::default(),
        offer: None,
        published_roots: Default::default(),
        issuance: None,
        internal_issuance: None,
        passwords: Default::default(),
        receivers: Default::default(),
        clients: Vec::new(),
        file_sizes: Default::default(),
        users: Default::default(),
        rejections: Vec::new(),
        failed_reloads: Default::default(),
        history: Default::default(),
        ticket: Ticket::unpaced(),
        unread: None,
        claims_left: Default::default(),
        shards: Vec::new(),
        sentinels: Default::default(),
        outside: Default::default(),
        topology: Arc::new(Cluster::default()),
        sees_drains: true,
        jobs: Default::default(),
        deletion_policy: Default::default(),
    }
}
