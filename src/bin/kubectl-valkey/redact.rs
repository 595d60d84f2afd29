//! Takes passwords, and free-form values that may hold one, out of a report.

use serde_json::Value;

const REDACTED: &str = "(redacted)";
/// A setting with one of these in its name holds a password, unless it is a switch.
const PASSWORD_WORDS: [&str; 4] = ["pass", "auth", "secret", "token"];
const SAFE_CONTAINER_FIELDS: [&str; 4] = ["name", "image", "resources", "securityContext"];

/// Blanks the parts of a spec where people put passwords, and gives those that surely are.
pub fn spec(spec: &mut Value) -> Vec<String> {
    let passwords = config(spec);
    for container in items(spec, "containers") {
        for (name, value) in container.as_object_mut().into_iter().flatten() {
            if !SAFE_CONTAINER_FIELDS.contains(&name.as_str()) {
                blank(value);
            }
        }
    }
    for user in items(spec, "users") {
        blank_at(user, "/permissions");
    }
    blank_at(spec, "/exporter/args");
    blank_at(spec, "/metadata/annotations");
    passwords
}

fn config(spec: &mut Value) -> Vec<String> {
    let mut passwords = Vec::new();
    let settings = spec.get_mut("config").and_then(Value::as_object_mut);
    for (name, value) in settings.into_iter().flatten() {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let name = name.to_ascii_lowercase();
        if is_switch(&text) {
            continue;
        }
        if PASSWORD_WORDS.iter().any(|word| name.contains(word)) {
            passwords.push(text);
            blank(value);
        } else if !is_quantity(&text) && name != "maxmemory-policy" {
            blank(value);
        }
    }
    passwords.retain(|password| !password.is_empty());
    passwords
}

/// A container's termination message can be the end of its log.
pub fn pod_status(status: &mut Value) {
    for list in [
        "containerStatuses",
        "initContainerStatuses",
        "ephemeralContainerStatuses",
    ] {
        for container in items(status, list) {
            blank_at(container, "/state/terminated/message");
            blank_at(container, "/lastState/terminated/message");
        }
    }
}

/// Drops nulls, and takes the passwords out of any message that quotes one.
pub fn tidy(value: &mut Value, passwords: &[String]) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            for field in fields.values_mut() {
                tidy(field, passwords);
            }
        }
        Value::Array(items) => {
            for item in items {
                tidy(item, passwords);
            }
        }
        Value::String(text) => {
            for password in passwords {
                *text = text.replace(password, REDACTED);
            }
        }
        _ => {}
    }
}

fn items<'a>(object: &'a mut Value, list: &str) -> &'a mut [Value] {
    match object.get_mut(list) {
        Some(Value::Array(items)) => items,
        _ => &mut [],
    }
}

fn is_switch(text: &str) -> bool {
    ["yes", "no"].contains(&text)
}

fn is_quantity(text: &str) -> bool {
    text.to_ascii_lowercase()
        .trim_end_matches(['k', 'm', 'g', 'b'])
        .parse::<i64>()
        .is_ok()
}

fn blank_at(object: &mut Value, path: &str) {
    if let Some(value) = object.pointer_mut(path) {
        blank(value);
    }
}

fn blank(value: &mut Value) {
    if !value.is_null() {
        *value = REDACTED.into();
    }
}
