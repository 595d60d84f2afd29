//! Loads a backup, or one RDB file, from a bucket.

use std::io::{self, BufReader, ErrorKind, Read};

use futures::StreamExt;
use object_store::path::Path;
use object_store::{GetResult, ObjectStoreExt};
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::Context;
use super::bucket::{self, Bucket};
use super::loader::Loader;
use crate::backup::manifest::{self, ShardFile};
use crate::backup::placement::Placement;
use crate::backup::rdb::{self, Summary};
use crate::model::job::{Failure, Location, Report, Success};

/// Pieces that are downloaded ahead, while the last are being loaded.
const PIECES_AHEAD: usize = 16;
const BUFFER: usize = 64 << 10;

struct Restore<'a> {
    context: &'a Context,
    bucket: Bucket,
    folder: Path,
    files: Vec<ShardFile>,
    loader: Loader<'a>,
}

pub fn run(context: &Context, location: &Location) -> Report {
    let mut restore = Restore::prepare(context, location).map_err(Failure::before_any_change)?;
    restore.load().map_err(|cause| {
        restore.loader.clean_up();
        Failure::midway(cause)
    })
}

impl<'a> Restore<'a> {
    fn prepare(context: &'a Context, location: &Location) -> Result<Restore<'a>, String> {
        let (bucket, path) = (Bucket::open(location)?, bucket::path(&location.path)?);
        let (name, parent) = (
            path.filename().unwrap_or_default(),
            path.parent().unwrap_or_default(),
        );
        let (folder, manifest) = if name.to_ascii_lowercase().ends_with(".rdb") {
            (parent, None)
        } else {
            let folder = if name == manifest::FILE {
                parent
            } else {
                path.clone()
            };
            let manifest = context.wait_for(bucket.manifest(&folder.clone().join(manifest::FILE)))??;
            (folder, Some(manifest))
        };
        let lone_file = ShardFile {
            file: name.to_owned(),
            ..ShardFile::default()
        };
        Ok(Restore {
            loader: Loader::connect(context, Placement::of(&context.order, manifest.as_ref())?)?,
            files: manifest.map_or(vec![lone_file], |manifest| manifest.shards),
            context,
            bucket,
            folder,
        })
    }

    fn load(&mut self) -> Result<Success, String> {
        self.loader.empty_nodes()?;
        let mut has_module_data = false;
        for (index, file) in self.files.clone().iter().enumerate() {
            has_module_data |= self.load_file(index, file)?.has_module_data;
        }
        self.loader.check()?;
        Ok(Success {
            keys: Some(self.loader.progress.keys),
            remark: has_module_data.then(|| "A module's data that belongs to no key is left out.".into()),
            ..Success::default()
        })
    }

    fn load_file(&mut self, index: usize, file: &ShardFile) -> Result<Summary, String> {
        let path = bucket::path(&format!("{}/{}", self.folder, file.file))?;
        println!("File {} of {}: {path}", index + 1, self.files.len());
        let object = self.context.wait_for(async {
            let object = self.bucket.store.get(&path).await;
            object.map_err(|error| self.bucket.explain("read", &path, &error))
        })?;
        let damaged = |why: &str| Err(format!("{path} is damaged: {why}."));
        if file.size.is_some_and(|size| size != object.meta.size) {
            return damaged("its size is not the manifest's");
        }

        let mut input = BufReader::with_capacity(BUFFER, self.download(object));
        let summary = rdb::read(&mut input, &mut self.loader.file(index, file.slots.as_ref()));
        let summary = summary.map_err(|error| error.explain(path.as_ref()))?;
        if file.crc64.as_ref().is_some_and(|crc64| *crc64 != summary.crc64) {
            damaged("its checksum is not the manifest's")
        } else if file.keys.is_some_and(|keys| keys != summary.keys) {
            damaged("its number of keys is not the manifest's")
        } else {
            Ok(summary)
        }
    }

    /// It runs a little ahead of its reader, in the other thread.
    fn download(&self, object: GetResult) -> impl Read + use<> {
        let (sender, mut receiver) = tokio::sync::mpsc::channel(PIECES_AHEAD);
        let cut = |error| io::Error::new(ErrorKind::ConnectionAborted, bucket::cause_of(&error));
        self.context.runtime.spawn(async move {
            let mut pieces = object.into_stream();
            while let Some(piece) = pieces.next().await {
                if sender.send(piece.map_err(cut)).await.is_err() {
                    break;
                }
            }
        });
        let pieces = futures::stream::poll_fn(move |waker| receiver.poll_recv(waker));
        SyncIoBridge::new_with_handle(StreamReader::new(pieces), self.context.runtime.handle().clone())
    }
}
