//! Where a new resource gets its first data.

use jiff::Timestamp;
use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::backup::OPTIONAL_NAME;
use super::{CaBundle, DATA_KEY, OBJECT_NAME, Passthrough, S3};

const HOST: &str = r"^[-_.:a-zA-Z0-9]+$";

/// Where a new resource gets its first data. No client gets in until that is loaded, and it is loaded only once.
#[derive(KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[x_kube(validation = Rule::new("[has(self.backup), has(self.s3), has(self.replicaOf)].filter(set, set).size() <= 1")
    .message("set only one of backup, s3 and replicaOf"))]
#[serde(rename_all = "camelCase")]
pub struct Bootstrap {
    pub backup: Option<BackupRef>,
    pub s3: Option<S3Path>,
    pub replica_of: Option<ReplicaOf>,
    /// The Job's service account. Default: that of spec.backup.
    #[schemars(length(max = 253), regex(pattern = OPTIONAL_NAME))]
    pub service_account_name: Option<String>,
    /// Requests and limits of the Job's container.
    pub resources: Option<Passthrough>,
}

/// A ValkeyBackup in the same namespace.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BackupRef {
    #[schemars(length(max = 253), regex(pattern = OBJECT_NAME))]
    pub name: String,
}

/// A backup, or one RDB file, in a bucket.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct S3Path {
    #[serde(flatten)]
    pub s3: S3,
    /// A backup's folder, or a file that ends in .rdb. It is below the prefix, unless it begins with that.
    #[schemars(length(min = 1, max = 1024))]
    pub path: String,
}

/// A running Redis or Valkey to follow. Removing this cuts over.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReplicaOf {
    #[schemars(length(max = 253), regex(pattern = HOST))]
    pub host: String,
    /// Default 6379.
    #[schemars(range(min = 1, max = 65535))]
    pub port: Option<i32>,
    #[schemars(length(max = 256))]
    pub username: Option<String>,
    pub password_secret: Option<SourcePassword>,
    pub tls: Option<SourceTls>,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SourcePassword {
    #[schemars(length(max = 253), regex(pattern = OBJECT_NAME))]
    pub name: String,
    /// Default password.
    #[schemars(length(max = 253), regex(pattern = DATA_KEY))]
    pub key: Option<String>,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SourceTls {
    /// Default: true if there is a caBundle.
    pub enabled: Option<bool>,
    /// The roots that the server is verified by. Default: the public ones.
    pub ca_bundle: Option<CaBundle>,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BootstrapStatus {
    pub phase: BootstrapPhase,
    /// How many keys have been loaded.
    pub keys: Option<i64>,
    /// With replicaOf: how much of the source's stream of writes has yet to be applied here.
    pub lag_bytes: Option<i64>,
    /// With replicaOf: since when the link to the source is down.
    #[schemars(with = "Option<String>")]
    pub source_lost_at: Option<Timestamp>,
}

#[derive(JsonSchema, Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum BootstrapPhase {
    #[default]
    Pending,
    Loading,
    Following,
    Completed,
    Failed,
}

impl Bootstrap {
    /// An empty block is what removing `replicaOf` leaves.
    pub fn names_a_source(&self) -> bool {
        self.backup.is_some() || self.s3.is_some() || self.replica_of.is_some()
    }
}

impl ReplicaOf {
    /// `None` for plaintext.
    pub fn tls(&self) -> Option<&SourceTls> {
        let tls = self.tls.as_ref();
        tls.filter(|tls| tls.enabled.unwrap_or(tls.ca_bundle.is_some()))
    }
}
