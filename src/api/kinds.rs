//! The three kinds that run Valkey. They share all but a few fields, so one macro declares them.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Backup, Bootstrap, DURATION, DisruptionBudget, Exporter, Failover, NetworkPolicy, Networking,
    Passthrough, Persistence, Scheduling, Sentinel, Tls, User, ValkeyClusterStatus,
};

pub(crate) const MOST_SHARDS: u32 = 500;
/// One certificate names the Services of every shard of a pool.
pub(crate) const MOST_POOL_SHARDS: u32 = 64;
pub(crate) const MOST_REPLICAS: u32 = 16;

/// Adds the shared columns, rules and fields to those of one kind.
macro_rules! kind {
    ($(#[$attribute:meta])* pub struct $spec:ident { $($own_fields:tt)* }) => {
        #[derive(CustomResource, KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[kube(
            group = "valkey.io",
            version = "v1alpha1",
            namespaced,
            status = "ValkeyClusterStatus",
            printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.state"}"#,
        )]
        $(#[$attribute])*
        #[kube(
            printcolumn = r#"{"name":"TLS","type":"string","jsonPath":".status.tls.mode"}"#,
            printcolumn = r#"{"name":"Revision","type":"integer","jsonPath":".status.tls.served.revision"}"#,
            printcolumn = r#"{"name":"Updated","type":"string","jsonPath":".status.updated"}"#,
            printcolumn = r#"{"name":"Expires","type":"string","jsonPath":".status.tls.served.notAfter"}"#,
            printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
            printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.reason","priority":1}"#,
            printcolumn = r#"{"name":"Version","type":"string","jsonPath":".status.version","priority":1}"#,
            validation = Rule::new("!self.metadata.name.contains('.')")
                .message("the name must be a DNS label: use - in place of ."),
            validation = Rule::new(BOOTSTRAP_IS_OPEN).message(BOOTSTRAP_IS_OVER),
        )]
        #[x_kube(
            validation = Rule::new("!(has(self.tls) && has(self.networking) && has(self.networking.tls))")
                .message("TLS is set twice: keep either spec.tls or spec.networking.tls"),
            validation = Rule::new("has(self.persistence) || !has(oldSelf.persistence)")
                .message("persistence cannot be removed: back up this resource, and restore it into a new one"),
            validation = Rule::new("!self.?hibernate.orValue(false) || has(self.persistence)")
                .message("hibernate would lose every key without persistence: add spec.persistence first"),
            validation = Rule::new("!has(self.workloadType) || self.workloadType == 'StatefulSet'")
                .message("workloadType: only StatefulSet is supported; remove the field"),
        )]
        #[serde(rename_all = "camelCase")]
        pub struct $spec {
            $($own_fields)*
            /// Replicas of each shard, besides its primary. Default 0.
            #[schemars(range(min = 0, max = MOST_REPLICAS))]
            pub replicas: Option<i32>,
            /// A Valkey image, 9.0 or later. Unset, a cluster keeps the operator's default from the day it was made.
            pub image: Option<String>,
            /// As in a pod.
            pub image_pull_secrets: Option<Vec<Passthrough>>,
            /// Requests and limits of the `server` container.
            pub resources: Option<Passthrough>,
            /// Replaces the pod's default security context, which runs as user and group 999, or as OpenShift chooses.
            pub pod_security_context: Option<Passthrough>,
            /// Valkey settings. They are set live where Valkey allows it, and otherwise by an ordered restart.
            /// Any setting is taken but those listed here, which are the operator's, `requirepass` aside.
            #[serde(default, deserialize_with = "super::config::values")]
            #[schemars(!default, with = "Option<super::config::Values>")]
            pub config: Option<BTreeMap<String, IntOrString>>,
            pub tls: Option<Tls>,
            pub rollout: Option<Rollout>,
            pub persistence: Option<Persistence>,
            pub backup: Option<Backup>,
            pub bootstrap: Option<Bootstrap>,
            /// Stops all pods, and keeps volumes, Secrets and the CA ConfigMap. It needs persistence.
            pub hibernate: Option<bool>,
            /// Refuses a delete, by the admission policy that comes with the CRDs.
            pub deletion_protection: Option<bool>,
            pub scheduling: Option<Scheduling>,
            pub pod_disruption_budget: Option<DisruptionBudget>,
            /// How long a pod may take to hand over and stop. Default 30.
            #[schemars(range(min = 1))]
            pub termination_grace_period_seconds: Option<i64>,
            /// ACL users. Once there is any, `default` is off unless it is listed too.
            #[schemars(length(max = 128), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
            pub users: Option<Vec<User>>,
            pub exporter: Option<Exporter>,
            /// Merged onto the containers `server` and `metrics-exporter`. Any other name adds a sidecar.
            pub containers: Option<Vec<Passthrough>>,
            pub networking: Option<Networking>,
            pub network_policy: Option<NetworkPolicy>,
            pub metadata: Option<GeneratedMetadata>,
            /// Only StatefulSet. Accepted for manifests written for valkey-io/valkey-operator.
            #[schemars(length(max = 32))]
            pub workload_type: Option<String>,
        }

        impl $spec {
            /// The fields that all kinds have, in the one form that the operator reads.
            pub(super) fn shared(self, shards: i32) -> ValkeyClusterSpec {
                ValkeyClusterSpec {
                    shards,
                    replicas: self.replicas,
                    image: self.image,
                    image_pull_secrets: self.image_pull_secrets,
                    resources: self.resources,
                    pod_security_context: self.pod_security_context,
                    config: self.config,
                    tls: self.tls,
                    rollout: self.rollout,
                    persistence: self.persistence,
                    backup: self.backup,
                    bootstrap: self.bootstrap,
                    hibernate: self.hibernate,
                    deletion_protection: self.deletion_protection,
                    scheduling: self.scheduling,
                    pod_disruption_budget: self.pod_disruption_budget,
                    termination_grace_period_seconds: self.termination_grace_period_seconds,
                    users: self.users,
                    exporter: self.exporter,
                    containers: self.containers,
                    networking: self.networking,
                    network_policy: self.network_policy,
                    metadata: self.metadata,
                    workload_type: self.workload_type,
                }
            }
        }
    };
}

kind! {
    /// A sharded Valkey cluster, and the life of its TLS certificates.
    #[kube(
        kind = "ValkeyCluster",
        shortname = "vkc",
        doc = "A sharded Valkey cluster, and the life of its TLS certificates.",
        printcolumn = r#"{"name":"Ready shards","type":"integer","jsonPath":".status.readyShards"}"#,
        validation = Rule::new("size(self.metadata.name) <= 40")
            .message("the name must be at most 40 characters, since pod and Service names are made from it"),
        validation = Rule::new(FOLLOWS_NOBODY).message(ONLY_A_VALKEY_FOLLOWS),
    )]
    pub struct ValkeyClusterSpec {
        /// How many shards share the key space.
        #[schemars(range(min = 1, max = MOST_SHARDS))]
        pub shards: i32,
    }
}

kind! {
    /// One Valkey primary behind one address, its replicas, and the life of their TLS certificates.
    #[kube(
        kind = "Valkey",
        plural = "valkeys",
        shortname = "vk",
        doc = "One Valkey primary behind one address, its replicas, and the life of their TLS certificates.",
        printcolumn = r#"{"name":"Primary","type":"string","jsonPath":".status.primary"}"#,
        validation = Rule::new("size(self.metadata.name) <= 36").message(NAME_TOO_LONG),
        validation = Rule::new(ENOUGH_REPLICAS).message(TOO_FEW_REPLICAS),
        validation = Rule::new(SENTINEL_HAS_HEIR).message(NOBODY_TO_PROMOTE),
        validation = Rule::new(SENTINEL_HAS_ONE_PORT).message(TWO_PORTS),
        validation = Rule::new(SENTINEL_KEEPS_PORT).message(PORT_CHANGED),
    )]
    pub struct ValkeySpec {
        pub failover: Option<Failover>,
        pub sentinel: Option<Sentinel>,
    }
}

kind! {
    /// Independent Valkey shards for clients that spread keys themselves, with one certificate and one rollout.
    #[kube(
        kind = "ValkeyPool",
        shortname = "vkp",
        doc = "Independent Valkey shards for clients that spread keys themselves, with one certificate and one rollout.",
        printcolumn = r#"{"name":"Ready shards","type":"integer","jsonPath":".status.readyShards"}"#,
        validation = Rule::new("size(self.metadata.name) <= 36").message(NAME_TOO_LONG),
        validation = Rule::new(ENOUGH_REPLICAS).message(TOO_FEW_REPLICAS),
        validation = Rule::new(SENTINEL_HAS_HEIR).message(NOBODY_TO_PROMOTE),
        validation = Rule::new(SENTINEL_HAS_ONE_PORT).message(TWO_PORTS),
        validation = Rule::new(SENTINEL_KEEPS_PORT).message(PORT_CHANGED),
        validation = Rule::new(FOLLOWS_NOBODY).message(ONLY_A_VALKEY_FOLLOWS),
    )]
    pub struct ValkeyPoolSpec {
        /// How many shards there are. No key moves when this changes.
        #[schemars(range(min = 1, max = MOST_POOL_SHARDS))]
        pub shards: i32,
        pub failover: Option<Failover>,
        pub sentinel: Option<Sentinel>,
    }
}

/// A source may be mended, or put back, until its data is loaded.
const BOOTSTRAP_IS_OPEN: &str = "!has(self.spec.bootstrap) \
    || !(has(self.spec.bootstrap.backup) || has(self.spec.bootstrap.s3) || has(self.spec.bootstrap.replicaOf)) \
    || (has(oldSelf.spec.bootstrap) && self.spec.bootstrap == oldSelf.spec.bootstrap) \
    || oldSelf.?status.?bootstrap.?phase.orValue(has(oldSelf.spec.bootstrap) ? 'Pending' : 'Completed') != 'Completed'";
const BOOTSTRAP_IS_OVER: &str = "bootstrap works only at creation: restore into a new resource";
const FOLLOWS_NOBODY: &str = "!self.spec.?bootstrap.?replicaOf.hasValue()";
const ONLY_A_VALKEY_FOLLOWS: &str =
    "bootstrap.replicaOf is only for a Valkey: move into one, or restore an RDB file by bootstrap.s3";
const NAME_TOO_LONG: &str =
    "the name must be at most 36 characters, since pod and Service names are made from it";
const ENOUGH_REPLICAS: &str = "self.spec.?failover.?minReplicas.orValue(0) <= self.spec.?replicas.orValue(0)";
const TOO_FEW_REPLICAS: &str =
    "failover.minReplicas is above replicas, so every write would be refused: lower it, or add replicas";
const SENTINEL_HAS_HEIR: &str = "!has(self.spec.sentinel) || self.spec.?replicas.orValue(0) > 0";
const NOBODY_TO_PROMOTE: &str = "sentinel needs replicas to promote: set spec.replicas to 1 or more";
const SENTINEL_HAS_ONE_PORT: &str = "!has(self.spec.sentinel) || !self.spec.?tls.?enabled.orValue(true) \
    || !self.spec.?tls.?allowPlaintext.orValue(false)";
const TWO_PORTS: &str =
    "Sentinel tells all clients one port, so it cannot go with tls.allowPlaintext: remove one of the two";
/// Each side is the TLS port, or 0 with TLS off.
const SENTINEL_KEEPS_PORT: &str = "!has(self.spec.sentinel) || !has(oldSelf.spec.sentinel) \
    || (self.spec.?tls.?enabled.orValue(has(self.spec.tls) || self.spec.?networking.?tls.hasValue()) \
        ? self.spec.?tls.?port.orValue(6379) : 0) \
    == (oldSelf.spec.?tls.?enabled.orValue(has(oldSelf.spec.tls) || oldSelf.spec.?networking.?tls.hasValue()) \
        ? oldSelf.spec.?tls.?port.orValue(6379) : 0)";
const PORT_CHANGED: &str = "Sentinels would take a primary for dead if TLS went on or off, or changed its port: \
    remove spec.sentinel, make the change, and add it again";

/// When, and how many at once, pods may be restarted.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rollout {
    /// A count, or a percentage of the shards rounded down; at least 1. Default 25%.
    #[serde(default, deserialize_with = "super::numbers::int_or_string")]
    #[schemars(!default)]
    pub max_parallel_shards: Option<IntOrString>,
    /// Holds restarts. A certificate that would expire meanwhile is reloaded in place.
    pub paused: Option<bool>,
    /// Restarts begin only in these windows.
    #[schemars(length(max = 16))]
    pub windows: Option<Vec<Window>>,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Window {
    /// When the window opens, as five cron fields.
    pub schedule: String,
    /// How long it stays open, such as 2h.
    #[schemars(regex(pattern = DURATION))]
    pub duration: String,
    /// An IANA time zone. Default UTC.
    pub time_zone: Option<String>,
}

/// Added to the pods and other objects that the operator makes. A change restarts nothing.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GeneratedMetadata {
    pub labels: Option<BTreeMap<String, String>>,
    pub annotations: Option<BTreeMap<String, String>>,
}
