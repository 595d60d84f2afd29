//! Merges and compares objects as JSON.

use serde_json::Value;

/// Whether `actual` has all of `desired`. The API server adds defaults and drops empty values.
pub fn is_applied(desired: &Value, actual: &Value) -> bool {
    match (desired, actual) {
        (Value::Object(fields), _) => fields.iter().all(|(key, field)| is_applied(field, &actual[key])),
        (Value::Array(items), Value::Array(others)) => {
            items.len() == others.len()
                && items
                    .iter()
                    .zip(others)
                    .all(|(item, other)| is_applied(item, other))
        }
        (Value::Array(items), Value::Null) => items.is_empty(),
        (Value::String(text), Value::Null) => text.is_empty(),
        _ => desired == actual,
    }
}

/// Merges `patch` onto `base` as a strategic merge does for containers: some lists by a key, the rest replaced.
pub fn overlay(base: &mut Value, patch: &Value) {
    let (Value::Object(base_fields), Value::Object(patch_fields)) = (&mut *base, patch) else {
        return *base = patch.clone();
    };
    for (name, patch) in patch_fields {
        let key = match name.as_str() {
            "containers" | "env" => Some("name"),
            "ports" => Some("containerPort"),
            "volumeMounts" => Some("mountPath"),
            _ => None,
        };
        match (base_fields.entry(name).or_insert(Value::Null), patch, key) {
            (Value::Array(items), Value::Array(patches), Some(key)) => {
                for patch in patches {
                    match items.iter_mut().find(|item| item[key] == patch[key]) {
                        Some(item) => overlay(item, patch),
                        None => items.push(patch.clone()),
                    }
                }
            }
            (field, ..) => overlay(field, patch),
        }
    }
}
