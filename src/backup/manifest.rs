//! The file that lists a backup's RDB files. It is written last, so a folder without one is no backup.
//!
//! This is a stored format: every later release must open `tests/core/backup-format-1/`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::job::{KeyRanges, Source};

pub const FILE: &str = "manifest.json";
pub const FORMAT: u64 = 1;
/// That of 500 shards whose slots are all apart is under 1 MiB.
pub const LARGEST: u64 = 4 << 20;

/// One that is written by hand, for RDB files from elsewhere, needs only the format and the files' names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub format: u64,
    pub source: Option<Source>,
    /// That of the ValkeyBackup.
    pub name: Option<String>,
    pub started_at: Option<Timestamp>,
    pub completed_at: Option<Timestamp>,
    pub shards: Vec<ShardFile>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ShardFile {
    /// Its name in the manifest's folder.
    pub file: String,
    pub size: Option<u64>,
    /// The RDB format's own checksum, which reading the file gives at no cost.
    pub crc64: Option<String>,
    pub keys: Option<u64>,
    /// Absent outside a cluster.
    pub slots: Option<KeyRanges>,
    pub taken_at: Option<Timestamp>,
    /// Of the Valkey that wrote it.
    pub version: Option<String>,
}

pub fn file_of(shard: usize) -> String {
    format!("shard-{shard}.rdb")
}

pub fn is_shard_file(name: &str) -> bool {
    let index = name
        .strip_prefix("shard-")
        .and_then(|rest| rest.strip_suffix(".rdb"));
    index.is_some_and(|index| index.parse::<u32>().is_ok())
}

impl Manifest {
    /// The error goes on from the file's name, as in "is damaged".
    pub fn parse(bytes: &[u8]) -> Result<Manifest, String> {
        let json: serde_json::Value =
            serde_json::from_slice(bytes).map_err(|error| format!("is damaged: it is not JSON ({error})"))?;
        if let Some(format) = json["format"].as_u64().filter(|format| *format > FORMAT) {
            return Err(format!(
                "has a newer format, {format}, than this operator's {FORMAT}. Upgrade the operator"
            ));
        }
        let manifest: Manifest = serde_path_to_error::deserialize(&json).map_err(|error| {
            format!(
                "is damaged: it has a wrong or missing value at {:.100}",
                error.path().to_string()
            )
        })?;
        let is_in_folder = |shard: &ShardFile| !shard.file.is_empty() && !shard.file.contains('/');
        if manifest.shards.is_empty() || !manifest.shards.iter().all(is_in_folder) {
            return Err("is damaged: it must name one file of its own folder for each shard".into());
        }
        Ok(manifest)
    }
}
