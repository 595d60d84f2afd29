//! Uploads one file in parts, with a bounded amount in memory. The bucket shows nothing until it is completed.

use object_store::path::Path;
use object_store::{MultipartUpload, ObjectStoreExt};
use tokio::task::JoinSet;

use super::bucket::Bucket;
use super::{Context, MIB};

const SMALLEST_PART: u64 = 8 * MIB;
/// S3 takes 10,000. A file is seldom larger than the memory that its keys fill.
const PLANNED_PARTS: u64 = 5000;
const PARTS_IN_FLIGHT: usize = 2;

pub struct Upload<'a> {
    context: &'a Context,
    bucket: &'a Bucket,
    path: Path,
    parts: Box<dyn MultipartUpload>,
    part_size: usize,
    next_part: Vec<u8>,
    in_flight: JoinSet<object_store::Result<()>>,
}

impl<'a> Upload<'a> {
    pub fn begin(
        context: &'a Context,
        bucket: &'a Bucket,
        path: Path,
        used_memory: u64,
    ) -> Result<Upload<'a>, String> {
        let begun = async {
            let parts = bucket.store.put_multipart(&path).await;
            parts.map_err(|error| bucket.explain("write", &path, &error))
        };
        Ok(Upload {
            parts: context.wait_for(begun)?,
            part_size: SMALLEST_PART.max(used_memory / PLANNED_PARTS) as usize,
            next_part: Vec::new(),
            in_flight: JoinSet::new(),
            context,
            bucket,
            path,
        })
    }

    /// Some servers need all parts but the last to be of one size.
    pub fn write(&mut self, mut bytes: &[u8]) -> Result<(), String> {
        while !bytes.is_empty() {
            let room = self.part_size - self.next_part.len();
            self.next_part.reserve_exact(room);
            let (fitting, rest) = bytes.split_at(room.min(bytes.len()));
            self.next_part.extend_from_slice(fitting);
            bytes = rest;
            if self.next_part.len() == self.part_size {
                self.send_part()?;
            }
        }
        Ok(())
    }

    /// Returns once the bucket has every part.
    pub fn flush(&mut self) -> Result<(), String> {
        if !self.next_part.is_empty() {
            self.send_part()?;
        }
        self.await_parts(0)
    }

    fn send_part(&mut self) -> Result<(), String> {
        self.await_parts(PARTS_IN_FLIGHT - 1)?;
        let part = self.parts.put_part(std::mem::take(&mut self.next_part).into());
        self.in_flight.spawn_on(part, self.context.runtime.handle());
        Ok(())
    }

    fn await_parts(&mut self, left: usize) -> Result<(), String> {
        self.context.wait_for(async {
            while self.in_flight.len() > left
                && let Some(sent) = self.in_flight.join_next().await
            {
                let sent = sent.unwrap_or_else(|error| Err(error.into()));
                sent.map_err(|error| self.bucket.explain("write", &self.path, &error))?;
            }
            Ok(())
        })
    }

    pub fn complete(&mut self) -> Result<(), String> {
        self.context.wait_for(async {
            let completed = self.parts.complete().await.map(drop);
            completed.map_err(|error| self.bucket.explain("write", &self.path, &error))
        })
    }

    /// Whichever of the two applies: a completion may have gone through unanswered.
    pub async fn undo(mut self) {
        self.in_flight.shutdown().await;
        let _ = futures::join!(self.parts.abort(), self.bucket.store.delete(&self.path));
    }
}
