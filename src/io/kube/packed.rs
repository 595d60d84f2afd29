//! JSON that is kept between passes. Over a fleet that is most of the operator's memory, so it is compressed.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock, Mutex};

use miniz_oxide::deflate::{CompressionLevel, compress_to_vec};
use miniz_oxide::inflate::decompress_to_vec;
use serde_json::Value;

use super::lock;

/// The pods' scripts are most of a serving Secret, and are the same for most resources. Each is kept once.
static SCRIPTS: LazyLock<Mutex<HashSet<Arc<str>>>> = LazyLock::new(Mutex::default);

/// It is not `Debug`, since it may be a Secret.
#[derive(Clone)]
pub struct Packed {
    without_scripts: Arc<[u8]>,
    /// By their keys in `data`.
    scripts: Vec<(String, Arc<str>)>,
}

impl Packed {
    pub fn new(mut json: Value) -> Packed {
        let mut scripts = Vec::new();
        let data = json.get_mut("data").and_then(Value::as_object_mut);
        for (key, value) in data.into_iter().flatten() {
            if let Some(script) = value.as_str().filter(|_| key.ends_with(".sh")) {
                scripts.push((key.clone(), shared(script)));
                value.take();
            }
        }
        let level = CompressionLevel::DefaultLevel as u8;
        Packed {
            without_scripts: compress_to_vec(json.to_string().as_bytes(), level).into(),
            scripts,
        }
    }

    pub fn unpack(&self) -> Option<Value> {
        let mut json: Value = serde_json::from_slice(&decompress_to_vec(&self.without_scripts).ok()?).ok()?;
        for (key, script) in &self.scripts {
            json["data"][key] = script.as_ref().into();
        }
        Some(json)
    }
}

fn shared(script: &str) -> Arc<str> {
    let mut scripts = lock(&SCRIPTS);
    if let Some(known) = scripts.get(script) {
        return known.clone();
    }
    scripts.retain(|known| Arc::strong_count(known) > 1);
    let new = Arc::<str>::from(script);
    scripts.insert(new.clone());
    new
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_packed_comes_back_whole() {
        for json in [
            json!({"data": {"start.sh": "ZXhpdA==", "odd.sh": 7, "tls.key": "a2V5"}, "type": "Opaque"}),
            json!({"data": "start.sh"}),
            json!(["data"]),
        ] {
            assert_eq!(Packed::new(json.clone()).unpack(), Some(json));
        }
    }

    #[test]
    fn a_script_is_kept_once_and_only_while_it_is_used() {
        let secret = |script: &str| Packed::new(json!({"data": {"probe.sh": script}}));
        let (one, other) = (secret("kept once"), secret("kept once"));
        assert!(Arc::ptr_eq(&one.scripts[0].1, &other.scripts[0].1));
        drop((one, other));
        secret("its successor");
        assert!(!lock(&SCRIPTS).contains("kept once"));
    }
}
