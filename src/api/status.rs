use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    BackupStatus, BootstrapStatus, ExternalEndpoint, FleetStatus, InjectionStatus, RotationRecord,
    SentinelStatus, UserStatus,
};

/// The length at which `status.tls.trust` is cut.
pub const MOST_ROOTS_SHOWN: usize = 20;

// The status of a Valkey and of a ValkeyPool too.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ValkeyClusterStatus {
    pub state: Option<State>,
    /// The reason of the condition that says most about the state.
    pub reason: Option<String>,
    /// The oldest version of Valkey that a node runs.
    pub version: Option<String>,
    pub observed_generation: Option<i64>,
    /// Shards whose primary serves clients.
    pub ready_shards: Option<i32>,
    /// Of a Valkey: the pod that its client Service leads to.
    pub primary: Option<String>,
    /// Of a ValkeyPool, in order.
    pub shards: Option<Vec<ShardStatus>>,
    /// Of a Valkey or a ValkeyPool that has Sentinels.
    pub sentinel: Option<SentinelStatus>,
    /// The addresses outside Kubernetes that exist.
    pub external_endpoints: Option<Vec<ExternalEndpoint>>,
    /// Nodes that have the newest good certificate, template and settings, of all nodes.
    pub updated: Option<String>,
    /// The value of the annotation valkey.io/restart-requested that this status has taken into account.
    pub observed_restart_request: Option<String>,
    /// The same for valkey.io/switchover-requested.
    pub observed_switchover_request: Option<String>,
    /// The same for valkey.io/password-requested.
    pub observed_password_request: Option<String>,
    /// Ready, TLSReady, Progressing and Degraded.
    #[serde(default)]
    #[schemars(!default, extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// What is worth knowing, and is no fault.
    #[serde(default)]
    #[schemars(!default, with = "Option<Vec<Warning>>")]
    pub warnings: Vec<Warning>,
    pub tls: Option<TlsStatus>,
    /// Its turn among the resources that restart for a certificate.
    pub fleet: Option<FleetStatus>,
    /// Volume claims that are bound. Absent without persistence.
    pub bound_volumes: Option<i32>,
    pub backup: Option<BackupStatus>,
    pub bootstrap: Option<BootstrapStatus>,
    /// The Secret that tells applications how to connect, per the Service Binding specification.
    pub binding: Option<Binding>,
    /// The users whose password or certificate the operator keeps.
    pub users: Option<Vec<UserStatus>>,
    /// The ConfigMaps and Secrets that ask for the CA or a login by an annotation. At most 100.
    pub injections: Option<Vec<InjectionStatus>>,
    #[serde(default)]
    #[schemars(!default)]
    pub nodes: Vec<NodeStatus>,
}

impl ValkeyClusterStatus {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|c| c.kind == kind)
    }

    pub fn sentinels(&self) -> &[NodeStatus] {
        self.sentinel.as_ref().map_or(&[], |sentinel| &sentinel.nodes)
    }

    /// Every pod that shows the certificate: the nodes, then the Sentinels.
    pub fn holders(&self) -> impl Iterator<Item = &NodeStatus> {
        self.nodes.iter().chain(self.sentinels())
    }
}

#[derive(JsonSchema, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    Initializing,
    Reconciling,
    Ready,
    Degraded,
    Failed,
    Hibernated,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    #[serde(default)]
    #[schemars(!default)]
    pub reason: String,
    #[serde(default)]
    #[schemars(!default)]
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    #[schemars(with = "Option<String>")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_transition_time: Option<Timestamp>,
}

impl Condition {
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TlsStatus {
    pub mode: Option<TlsMode>,
    pub served: Option<ServedStatus>,
    /// The Certificate's revision. Absent with existingSecret.
    pub revision: Option<i64>,
    /// When cert-manager will renew. Absent with existingSecret.
    #[schemars(with = "Option<String>")]
    pub renewal_time: Option<Timestamp>,
    /// SHA-256 of the certificate that nodes are to serve now.
    pub fingerprint: Option<String>,
    #[schemars(with = "Option<String>")]
    pub not_before: Option<Timestamp>,
    /// The earliest expiry in that certificate's chain.
    #[schemars(with = "Option<String>")]
    pub not_after: Option<Timestamp>,
    /// Nodes that showed that certificate in a fresh handshake.
    pub updated_nodes: Option<i32>,
    pub phase: Option<Phase>,
    /// Whether a change of the issuer's CA is noticed before the next renewal.
    pub issuer: Option<String>,
    /// The roots that nodes trust: those in use or retiring first, and at most 20.
    #[serde(default)]
    #[schemars(!default)]
    pub trust: Vec<TrustStatus>,
    /// The roots of all certificates that nodes and users have, or are about to get.
    pub roots_in_use: Option<Vec<RootInUse>>,
    /// SHA-256 of the root that valkey.io/approve-root is awaited for.
    pub awaited_root: Option<String>,
    /// Whether nodes offer only ciphers with forward secrecy, unless spec.config says otherwise.
    pub forward_secrecy: Option<bool>,
    /// The last five rotations, newest first.
    pub history: Option<Vec<RotationRecord>>,
}

// Whose certificates a root vouches for.
#[derive(JsonSchema, Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum TrustedFor {
    #[default]
    ServersAndClients,
    Servers,
    Clients,
}

impl TrustedFor {
    pub fn has_clients(self) -> bool {
        self != TrustedFor::Servers
    }

    pub fn has_servers(self) -> bool {
        self != TrustedFor::Clients
    }

    pub fn has_both(&self) -> bool {
        *self == TrustedFor::ServersAndClients
    }

    pub fn with(self, other: TrustedFor) -> TrustedFor {
        if self == other {
            self
        } else {
            TrustedFor::ServersAndClients
        }
    }
}

/// What clients meet, from a fresh handshake with each node. Absent while none answers over TLS.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ServedStatus {
    /// SHA-256 of the oldest certificate that a node showed.
    pub fingerprint: String,
    /// Its serial number, in hex.
    pub serial: String,
    /// Its revision of the Certificate. Absent with existingSecret.
    pub revision: Option<i64>,
    /// The start of the life that ends at notAfter.
    #[schemars(with = "Option<String>")]
    pub not_before: Option<Timestamp>,
    /// The earliest expiry in any node's chain.
    #[schemars(with = "Option<String>")]
    pub not_after: Option<Timestamp>,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Warning {
    pub reason: String,
    pub message: String,
}

#[derive(JsonSchema, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TlsMode {
    Plaintext,
    /// TLS and plaintext ports both, with a plaintext bus.
    Mixed,
    #[serde(rename = "TLS")]
    Tls,
    #[serde(rename = "mTLS")]
    Mutual,
}

#[derive(JsonSchema, Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    #[default]
    Pending,
    Current,
    AddingTrust,
    AwaitingClients,
    ReplacingLeaves,
    RetiringTrust,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TrustStatus {
    pub fingerprint: String,
    /// A hash of its subject and key. A CA that is renewed with its old key keeps it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub authority: Option<String>,
    pub subject: String,
    #[schemars(with = "String")]
    pub not_after: Timestamp,
    /// When nodes stop trusting this root.
    #[schemars(with = "Option<String>")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retire_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trusted_for: Option<TrustedFor>,
    /// Since when the CA ConfigMap holds it. Absent for a root that signs only clients.
    #[schemars(with = "Option<String>")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub published_at: Option<Timestamp>,
}

// An earlier release's merge patch leaves these behind, but replaces `trust`. So they are current only while
// the entries of `trust` have an `authority`.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RootInUse {
    pub fingerprint: String,
    /// As in trust.
    pub authority: String,
    pub subject: String,
    /// For an intermediate that stands in for a root, the subject of the CA above it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub issuer: Option<String>,
    #[schemars(with = "String")]
    pub not_after: Timestamp,
    /// Nodes and Sentinels that showed a certificate under it in the last handshake.
    pub serving_nodes: i32,
    /// Nodes and Sentinels that have a separate certificate for each other under it.
    pub peer_nodes: i32,
    /// When the last of the certificates under it expires.
    #[schemars(with = "String")]
    pub leaves_not_after: Timestamp,
    /// Whether the newest certificate from an issuer or Secret is under it.
    pub offered: bool,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ShardStatus {
    pub index: i32,
    /// The pod that its client Service leads to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub primary: Option<String>,
    /// The name of its client Service.
    pub service: String,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    pub name: String,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeStatus {
    pub pod: String,
    pub shard: i32,
    /// primary, replica, or unknown while the node does not answer or has not joined.
    pub role: String,
    /// The version of Valkey.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// SHA-256 of the certificate that the node showed in the last handshake.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    #[schemars(with = "Option<String>")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_after: Option<Timestamp>,
}
