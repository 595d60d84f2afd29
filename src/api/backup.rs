//! Where and when a resource is backed up, and the kind that stands for one backup.

use jiff::Timestamp;
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CaBundle, OBJECT_NAME, Passthrough, ResourceKind};

const BUCKET_NAME: &str = r"^[a-zA-Z0-9][-._a-zA-Z0-9]*$";
const ENDPOINT: &str = r"^(https?://[^\s/?#@]+(/[^\s?#]*)?)?$";
const REGION: &str = r"^[-_a-zA-Z0-9]*$";
pub(super) const OPTIONAL_NAME: &str = r"^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$";

/// Backups to a bucket. Each ValkeyBackup of this resource goes there.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Backup {
    /// When to back up, as five cron fields. Default: only on demand.
    #[schemars(length(max = 256))]
    pub schedule: Option<String>,
    /// An IANA time zone. Default UTC.
    #[schemars(length(max = 64))]
    pub time_zone: Option<String>,
    /// Without it, no backup is ever deleted.
    pub retention: Option<Retention>,
    pub s3: S3,
    /// The Jobs' service account, whose cloud identity stands in for credentialsSecret.
    #[schemars(length(max = 253), regex(pattern = OPTIONAL_NAME))]
    pub service_account_name: Option<String>,
    /// Requests and limits of the Jobs' container.
    pub resources: Option<Passthrough>,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Retention {
    /// How many completed backups stay.
    #[schemars(range(min = 1, max = 10000))]
    pub keep: i32,
}

/// A bucket of Amazon S3, or of a server with its API.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct S3 {
    #[schemars(length(max = 255), regex(pattern = BUCKET_NAME))]
    pub bucket: String,
    /// The folder in the bucket.
    #[schemars(length(max = 400))]
    pub prefix: Option<String>,
    /// Such as https://s3.example.com. Default: Amazon's for the region.
    #[schemars(length(max = 400), regex(pattern = ENDPOINT))]
    pub endpoint: Option<String>,
    /// Default us-east-1.
    #[schemars(length(max = 64), regex(pattern = REGION))]
    pub region: Option<String>,
    /// A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
    #[schemars(length(max = 253), regex(pattern = OPTIONAL_NAME))]
    pub credentials_secret: Option<String>,
    /// The roots that the endpoint is verified by. Default: the public ones.
    pub ca_bundle: Option<CaBundle>,
}

/// What a resource's status says of its backups.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BackupStatus {
    /// The name of the last ValkeyBackup that completed.
    pub last_completed: Option<String>,
    #[schemars(with = "Option<String>")]
    pub last_completed_at: Option<Timestamp>,
    pub last_failed: Option<String>,
    #[schemars(with = "Option<String>")]
    pub last_failed_at: Option<Timestamp>,
    pub running: Option<String>,
    /// The next time of the schedule.
    #[schemars(with = "Option<String>")]
    pub next_at: Option<Timestamp>,
    /// The first time of the schedule since the last completed backup. One is overdue if it has passed.
    #[schemars(with = "Option<String>")]
    pub due_at: Option<Timestamp>,
}

#[derive(CustomResource, KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "valkey.io",
    version = "v1alpha1",
    kind = "ValkeyBackup",
    shortname = "vkb",
    namespaced,
    status = "ValkeyBackupStatus",
    doc = "One backup of a resource, to the bucket in its spec.backup. Deleting this deletes nothing in the bucket.",
    printcolumn = r#"{"name":"Source","type":"string","jsonPath":".spec.source.name"}"#,
    printcolumn = r#"{"name":"Phase","type":"string","jsonPath":".status.phase"}"#,
    printcolumn = r#"{"name":"Keys","type":"integer","jsonPath":".status.keys"}"#,
    printcolumn = r#"{"name":"Size","type":"integer","jsonPath":".status.size"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Path","type":"string","jsonPath":".status.path","priority":1}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.message","priority":1}"#
)]
#[x_kube(validation = Rule::new("self == oldSelf").message("a backup's spec cannot change: create another ValkeyBackup"))]
pub struct ValkeyBackupSpec {
    pub source: BackupSource,
}

/// A resource in the same namespace.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BackupSource {
    pub kind: ResourceKind,
    #[schemars(length(max = 63), regex(pattern = OBJECT_NAME))]
    pub name: String,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ValkeyBackupStatus {
    #[serde(default)]
    #[schemars(!default)]
    pub phase: BackupPhase,
    /// What it waits for, or why it failed.
    pub message: Option<String>,
    pub s3: Option<S3>,
    /// Its folder, from the root of the bucket.
    pub path: Option<String>,
    /// The Job that makes it.
    pub job: Option<String>,
    /// Tells its source from a later resource of the same name.
    #[serde(rename = "sourceUID")]
    pub source_uid: Option<String>,
    /// Of all its RDB files, in bytes.
    pub size: Option<i64>,
    pub keys: Option<i64>,
    #[schemars(with = "Option<String>")]
    pub started_at: Option<Timestamp>,
    /// When it completed or failed.
    #[schemars(with = "Option<String>")]
    pub completed_at: Option<Timestamp>,
}

#[derive(JsonSchema, Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum BackupPhase {
    #[default]
    Pending,
    Running,
    Completed,
    Failed,
}

impl BackupPhase {
    pub fn has_ended(self) -> bool {
        matches!(self, BackupPhase::Completed | BackupPhase::Failed)
    }
}

impl S3 {
    pub fn credentials_secret(&self) -> Option<&str> {
        self.credentials_secret.as_deref().filter(|name| !name.is_empty())
    }

    pub fn endpoint(&self) -> Option<&str> {
        self.endpoint.as_deref().filter(|url| !url.is_empty())
    }

    /// The full key of `path`, which may begin with the prefix already, as one from a status does.
    pub fn key_of(&self, path: &str) -> String {
        let path = path.trim_matches('/');
        if path.starts_with(&self.below_prefix("")) {
            path.to_owned()
        } else {
            self.below_prefix(path)
        }
    }

    pub fn below_prefix(&self, path: &str) -> String {
        match self.prefix.as_deref().unwrap_or_default().trim_matches('/') {
            "" => path.to_owned(),
            prefix => format!("{prefix}/{path}"),
        }
    }
}
