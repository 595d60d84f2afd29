//! JSON that is kept between passes. Over a fleet that is most of the operator's memory.
//!
//! The objects of one resource differ little from those of the next, so each is compressed against a sample of its like.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex, Weak};

use serde_json::Value;
use zstd_safe::{CCtx, CLEVEL_DEFAULT, DCtx, compress_bound};

use super::lock;

/// Objects of one kind count as alike if their lengths fall in the same step of so many bytes.
const LENGTH_STEP: usize = 1024;

static PACKER: LazyLock<Mutex<Packer>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Packer {
    /// By kind and step of length. Each is the first such object, and goes with the last that was packed against it.
    samples: BTreeMap<(String, usize), Weak<Vec<u8>>>,
    compressor: CCtx<'static>,
    decompressor: DCtx<'static>,
}

/// It is not `Debug`, since it may be a Secret.
#[derive(Clone)]
pub struct Packed {
    sample: Arc<Vec<u8>>,
    compressed: Arc<[u8]>,
    length: usize,
}

impl Packer {
    fn sample_for(&mut self, kind: &str, text: &[u8]) -> Arc<Vec<u8>> {
        let known = self
            .samples
            .entry((kind.to_owned(), text.len() / LENGTH_STEP))
            .or_default();
        let sample = known.upgrade().unwrap_or_else(|| Arc::new(text.to_vec()));
        *known = Arc::downgrade(&sample);
        sample
    }
}

impl Packed {
    /// `None` only if there is no memory for it.
    pub fn new(json: &Value) -> Option<Packed> {
        let text = json.to_string().into_bytes();
        let mut packer = lock(&PACKER);
        let sample = packer.sample_for(json["kind"].as_str().unwrap_or_default(), &text);
        let mut compressed = Vec::with_capacity(compress_bound(text.len()));
        packer
            .compressor
            .compress_using_dict(&mut compressed, &text, &sample, CLEVEL_DEFAULT)
            .ok()?;
        Some(Packed {
            sample,
            compressed: compressed.into(),
            length: text.len(),
        })
    }

    pub fn unpack(&self) -> Option<Value> {
        let mut text = Vec::with_capacity(self.length);
        lock(&PACKER)
            .decompressor
            .decompress_using_dict(&mut text, &self.compressed, &self.sample)
            .ok()?;
        serde_json::from_slice(&text).ok()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::digest::sha256;

    /// Its script does not compress by itself.
    fn object(kind: &str, name: &str) -> Value {
        let script: String = (0..100).map(|line| sha256([line])).collect();
        json!({"kind": kind, "metadata": {"name": name}, "data": {"start.sh": script}})
    }

    #[test]
    fn an_object_takes_little_more_than_what_sets_it_apart() {
        let objects = [object("Alike", "one"), object("Alike", "two")];
        let [one, two] = objects.each_ref().map(|json| Packed::new(json).unwrap());
        assert!(two.length > 6000 && two.compressed.len() < 100);
        assert_eq!([one.unpack().unwrap(), two.unpack().unwrap()], objects);
    }

    #[test]
    fn a_sample_goes_with_the_last_object_that_needs_it() {
        let packed = Packed::new(&object("Passing", "one")).unwrap();
        let sample = Arc::downgrade(&packed.sample);
        drop(packed);
        assert!(sample.upgrade().is_none());
        let next = object("Passing", "two");
        assert_eq!(Packed::new(&next).unwrap().unpack(), Some(next));
    }
}
