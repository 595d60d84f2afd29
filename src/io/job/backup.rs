//! Streams each shard's snapshot into the bucket, writes the manifest, and then applies retention.

use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use tokio::time::timeout;

use super::bucket::{self, Bucket};
use super::upload::Upload;
use super::{Context, LOG_PERIOD, MIB, Ticker, leave_report};
use crate::backup::manifest::{self, Manifest, ShardFile};
use crate::backup::rdb::Visitor;
use crate::backup::retention::{self, Folder};
use crate::model::digest::without_nulls;
use crate::model::job::{BackupTask, Success, Target};
use crate::model::time::whole_seconds;

/// A node that prepares a snapshot says so once a second.
const PATIENCE: Duration = Duration::from_secs(60);
/// Within a pod's default grace period.
const TIME_TO_UNDO: Duration = Duration::from_secs(10);

pub fn run(context: &Context, task: &BackupTask) -> Result<Success, String> {
    let bucket = Bucket::open(&task.location)?;
    let mut backup = Backup {
        folder: bucket::path(&task.location.path)?,
        bucket: &bucket,
        uploads: Vec::new(),
        context,
    };
    let manifest = backup.write(task).inspect_err(|_| backup.undo())?;
    let total = |of: fn(&ShardFile) -> Option<u64>| manifest.shards.iter().map(of).sum();
    let mut success = Success {
        keys: total(|shard| shard.keys),
        bytes: total(|shard| shard.size),
        ..Success::default()
    };
    // From here on the backup is complete, even if the Job is killed.
    leave_report(&Ok(success.clone()))?;
    if let Some(keep) = task.keep
        && let Err(why) = context.wait_for(backup.prune(&manifest, keep, &mut success))
    {
        success.remark = Some(format!(
            "Retention failed, and is tried with the next backup. {why}"
        ));
    }
    Ok(success)
}

struct Backup<'a> {
    context: &'a Context,
    bucket: &'a Bucket,
    folder: Path,
    uploads: Vec<Upload<'a>>,
}

impl Backup<'_> {
    /// No file is completed until all are sent, so a Job that is killed leaves none to be seen.
    fn write(&mut self, task: &BackupTask) -> Result<Manifest, String> {
        let order = &self.context.order;
        let shards = order.nodes.iter().enumerate();
        let shards = shards
            .map(|(index, node)| self.send_shard(index, node))
            .collect::<Result<_, _>>()?;
        self.uploads.iter_mut().try_for_each(Upload::complete)?;
        let manifest = Manifest {
            format: manifest::FORMAT,
            source: Some(order.resource.clone()),
            name: Some(task.name.clone()),
            started_at: Some(task.started_at),
            completed_at: Some(whole_seconds(Timestamp::now())),
            shards,
        };
        let (path, text) = (
            self.path_of(manifest::FILE),
            format!("{:#}\n", without_nulls(&manifest)),
        );
        self.context.wait_for(async {
            let written = self.bucket.store.put(&path, text.into()).await;
            written.map_err(|error| self.bucket.explain("write", &path, &error))
        })?;
        Ok(manifest)
    }

    fn send_shard(&mut self, index: usize, node: &Target) -> Result<ShardFile, String> {
        let (context, file) = (self.context, manifest::file_of(index));
        let label = format!(
            "Shard {} of {}, from {}",
            index + 1,
            context.order.nodes.len(),
            node.pod
        );
        println!("{label}");
        let upload = Upload::begin(context, self.bucket, self.path_of(&file), node.used_memory)?;
        let mut passage = Passage {
            upload: self.uploads.push_mut(upload),
            size: 0,
            ticker: Ticker::new(LOG_PERIOD),
            label: &label,
            context,
        };

        let subject = format!("The stream from {}", node.pod);
        let mut link = context.dial(node, PATIENCE)?;
        let taken_at = whole_seconds(Timestamp::now());
        let asked = link
            .introduce_as_replica(&node.version)
            .and_then(|()| link.ask(redis::cmd("REPLCONF").arg(&["rdb-only", "1"])))
            .and_then(|_| link.ask(&redis::cmd("SYNC")));
        let head = asked.map_err(|error| format!("{subject} was cut: {error}."))?;
        let summary = link
            .read_snapshot(head, &mut passage)
            .map_err(|error| error.explain(&subject))?;
        passage.upload.flush()?;
        println!("{label}: {} keys in {} MiB", summary.keys, passage.size / MIB);
        Ok(ShardFile {
            file,
            size: Some(passage.size),
            crc64: Some(summary.crc64),
            keys: Some(summary.keys),
            slots: node.ranges.clone(),
            taken_at: Some(taken_at),
            version: Some(node.version.clone()),
        })
    }

    /// As far as the bucket allows. The next backup's retention deletes what is left.
    fn undo(&mut self) {
        let (uploads, manifest) = (std::mem::take(&mut self.uploads), self.path_of(manifest::FILE));
        if uploads.is_empty() {
            return;
        }
        let undone = async {
            let files = join_all(uploads.into_iter().map(Upload::undo));
            timeout(TIME_TO_UNDO, async {
                futures::join!(self.bucket.store.delete(&manifest), files)
            })
            .await
        };
        let _ = self.context.runtime.block_on(undone);
    }

    /// The report follows each deletion, so that no ValkeyBackup outlives its files.
    async fn prune(&self, newest: &Manifest, keep: usize, success: &mut Success) -> Result<(), String> {
        let parent = self.folder.parent().unwrap_or_default();
        let mut others = Vec::new();
        for path in self.list(&parent).await?.common_prefixes {
            if path != self.folder {
                others.push(self.describe(path).await?);
            }
        }
        for removal in retention::prune(newest, &others, keep) {
            for path in &removal.paths {
                let path = bucket::path(path)?;
                println!("Deleting {path}");
                let deleted = self.bucket.store.delete(&path).await;
                deleted.map_err(|error| self.bucket.explain("delete", &path, &error))?;
                success.kept_since = removal.kept_since.or(success.kept_since);
                leave_report(&Ok(success.clone()))?;
            }
        }
        Ok(())
    }

    async fn describe(&self, path: Path) -> Result<Folder, String> {
        let objects = self.list(&path).await?.objects;
        let files = objects.iter().filter_map(|object| object.location.filename());
        let files: Vec<String> = files.map(str::to_owned).collect();
        let manifest = match files.iter().any(|file| file == manifest::FILE) {
            true => self
                .bucket
                .manifest(&path.clone().join(manifest::FILE))
                .await?
                .ok(),
            false => None,
        };
        Ok(Folder {
            path: path.to_string(),
            files,
            manifest,
        })
    }

    async fn list(&self, folder: &Path) -> Result<object_store::ListResult, String> {
        let listed = self.bucket.store.list_with_delimiter(Some(folder)).await;
        listed.map_err(|error| self.bucket.explain("list", folder, &error))
    }

    fn path_of(&self, file: &str) -> Path {
        self.folder.clone().join(file)
    }
}

/// Passes a snapshot on to its upload.
struct Passage<'a, 'b> {
    context: &'a Context,
    upload: &'a mut Upload<'b>,
    size: u64,
    ticker: Ticker,
    label: &'a str,
}

impl Visitor for Passage<'_, '_> {
    const TAKES_KEYS: bool = false;

    fn bytes(&mut self, bytes: &[u8]) -> Result<(), String> {
        self.context.check_not_stopped()?;
        self.size += bytes.len() as u64;
        if self.ticker.is_due() {
            println!("{}: {} MiB", self.label, self.size / MIB);
        }
        self.upload.write(bytes)
    }
}
