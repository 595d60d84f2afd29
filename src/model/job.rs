//! What the operator and its Jobs tell each other. A Job has no access to the API server.
//!
//! The [`Order`] goes in a mounted Secret, the [`Report`] comes back as the container's termination message, and a
//! Job that loads data shows its [`Progress`] as the name of its connection to the first node.

use std::net::SocketAddr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::{self, ResourceKind};

pub const ORDER_MOUNT: &str = "/etc/job";
pub const ORDER_FILE: &str = "order.json";
pub const SIGNAL_MOUNT: &str = "/run/job";
/// Empty until the Job is to cut over.
pub const CUT_OVER_FILE: &str = "cut-over";
/// The variable with the password of a server that is followed.
pub const SOURCE_PASSWORD: &str = "SOURCE_PASSWORD";

/// Of hash slots, each with both ends included.
pub type KeyRanges = Vec<(u32, u32)>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Order {
    /// The Job's name.
    pub job: String,
    pub resource: Source,
    /// One for each shard that has keys, in order.
    pub nodes: Vec<Target>,
    /// The fingerprints of the leaves that a node may show. `None` with TLS off.
    pub leaves: Option<Vec<String>>,
    pub needs_certificate: bool,
    pub task: Task,
}

/// The resource that a Job works for. A manifest has it too, so these fields are part of that format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub kind: ResourceKind,
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

/// A node that a Job reads from or writes to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub pod: String,
    pub address: SocketAddr,
    pub version: String,
    /// Those of its shard. `None` outside a cluster.
    pub ranges: Option<KeyRanges>,
    /// In bytes.
    pub used_memory: u64,
    /// The sound replicas of its shard.
    pub replicas: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Task {
    Backup(BackupTask),
    Restore(Location),
    Follow(Upstream),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BackupTask {
    /// Of the ValkeyBackup.
    pub name: String,
    pub uid: String,
    pub started_at: Timestamp,
    pub location: Location,
    pub keep: Option<usize>,
}

/// A folder or a file in a bucket.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Location {
    pub s3: api::S3,
    /// From the root of the bucket.
    pub path: String,
    /// The PEM that `s3.caBundle` names.
    pub roots: Option<String>,
}

/// A server to follow.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Upstream {
    pub server: api::ReplicaOf,
    /// The PEM that `tls.caBundle` names.
    pub roots: Option<String>,
}

pub type Report = Result<Success, Failure>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Success {
    pub keys: Option<u64>,
    pub bytes: Option<u64>,
    /// Retention has deleted this resource's backups that started before this time.
    pub kept_since: Option<Timestamp>,
    /// A sentence on what fell short, though the task is done.
    pub remark: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Failure {
    /// Sentences for a person.
    pub cause: String,
    /// The nodes are known to hold what they held before the Job.
    pub changed_nothing: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    pub keys: u64,
    /// The source's snapshot is loaded, and its writes are being relayed.
    pub is_following: bool,
    /// In bytes. `None` if the source does not tell its offset.
    pub lag: Option<u64>,
    pub source_lost_at: Option<Timestamp>,
}

impl Task {
    pub fn bucket(&self) -> Option<&api::S3> {
        match self {
            Task::Backup(BackupTask { location, .. }) | Task::Restore(location) => Some(&location.s3),
            Task::Follow(_) => None,
        }
    }

    pub fn writes_keys(&self) -> bool {
        !matches!(self, Task::Backup(_))
    }
}

impl Failure {
    pub fn before_any_change(cause: impl Into<String>) -> Failure {
        Failure {
            cause: cause.into(),
            changed_nothing: true,
        }
    }

    /// For when the nodes may have been written to.
    pub fn midway(cause: impl Into<String>) -> Failure {
        Failure {
            cause: cause.into(),
            changed_nothing: false,
        }
    }
}

impl Progress {
    /// It has no space, which Valkey would refuse in a name.
    pub fn to_client_name(&self) -> String {
        serde_json::json!(self).to_string()
    }

    /// From the reply to `CLIENT LIST`.
    pub fn in_client_list(list: &str) -> Option<Progress> {
        let mut names = list.split(' ').filter_map(|field| field.strip_prefix("name="));
        names.find_map(|name| serde_json::from_str(name).ok())
    }
}
