//! Loads a backup, or one RDB file, from a bucket.

use std::io::{self, BufRead, ErrorKind};

use futures::StreamExt;
use object_store::ObjectStoreExt;
use object_store::path::Path;
use sha2::{Digest, Sha256};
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

        let (sender, mut receiver) = tokio::sync::mpsc::channel(PIECES_AHEAD);
        let download = self.context.runtime.spawn(async move {
            let (mut pieces, mut hash) = (object.into_stream(), Sha256::new());
            while let Some(piece) = pieces.next().await {
                piece.iter().for_each(|bytes| hash.update(bytes));
                let piece = piece
                    .map_err(|error| io::Error::new(ErrorKind::ConnectionAborted, bucket::cause_of(&error)));
                if sender.send(piece).await.is_err() {
                    break;
                }
            }
            hex::encode(hash.finalize())
        });
        let pieces = StreamReader::new(futures::stream::poll_fn(move |waker| receiver.poll_recv(waker)));
        let bridge = SyncIoBridge::new_with_handle(pieces, self.context.runtime.handle().clone());
        let mut input = io::BufReader::with_capacity(BUFFER, bridge);

        let summary = read_to_end(&mut input, &mut self.loader.file(index, file.slots.as_ref()));
        let summary = summary.map_err(|error| error.explain(path.as_ref()))?;
        let sha256 = self
            .context
            .runtime
            .block_on(download)
            .map_err(|error| error.to_string())?;
        if file
            .sha256
            .as_ref()
            .is_some_and(|stated| !stated.eq_ignore_ascii_case(&sha256))
        {
            damaged("its SHA-256 is not the manifest's")
        } else if file.keys.is_some_and(|keys| keys != summary.keys) {
            damaged("its number of keys is not the manifest's")
        } else {
            Ok(summary)
        }
    }
}

/// `valkey-cli --rdb -` leaves a mark after the end, which does no harm.
fn read_to_end(input: &mut impl BufRead, visitor: &mut impl rdb::Visitor) -> Result<Summary, rdb::Error> {
    let summary = rdb::read(input, visitor)?;
    io::copy(input, &mut io::sink()).map_err(rdb::Error::Cut)?;
    Ok(summary)
}
