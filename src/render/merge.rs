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

/// Merges `patch` onto `base` as a strategic merge does for containers: some lists by a key, the
/// rest replaced.
pub fn overlay(base: &mut Value, patch: &Value) {
    let (Value::Object(base_fields), Value::Object(patch_fields)) = (&mut *base, patch) else {
        *base = patch.clone();
        return;
    };
    for (name, patch) in patch_fields {
        let field = base_fields.entry(name).or_insert(Value::Null);
        if let Some(key) = merge_key(name)
            && let Value::Array(items) = field
            && let Value::Array(patches) = patch
        {
            overlay_items(items, patches, key);
        } else {
            overlay(field, patch);
        }
    }
}

/// The field that tells the items of a list apart.
fn merge_key(list: &str) -> Option<&'static str> {
    match list {
        "containers" | "env" => Some("name"),
        "ports" => Some("containerPort"),
        "volumeMounts" => Some("mountPath"),
        _ => None,
    }
}

fn overlay_items(items: &mut Vec<Value>, patches: &[Value], key: &str) {
    for patch in patches {
        match items.iter_mut().find(|item| item[key] == patch[key]) {
            Some(item) => overlay(item, patch),
            None => items.push(patch.clone()),
        }
    }
}
