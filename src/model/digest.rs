//! Content hashes, which name files and tell whether something changed.

use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// 64 bits of a value's hash. Unset fields do not count, so a release that adds one changes no hash.
pub fn short(value: &impl Serialize) -> String {
    hex::encode(&Sha256::digest(without_nulls(value).to_string())[..8])
}

/// A value as JSON with sorted keys, less the fields that are null.
pub fn without_nulls(value: &impl Serialize) -> Value {
    fn prune(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.retain(|_, field| !field.is_null());
                fields.sort_keys();
                fields.values_mut().for_each(prune);
            }
            Value::Array(items) => items.iter_mut().for_each(prune),
            _ => {}
        }
    }
    let mut value = serde_json::to_value(value).unwrap_or_default();
    prune(&mut value);
    value
}
