//! Finds a Secret in a manifest, and decodes it as the API server would.
//!
//! No message here quotes the manifest's values: they are keys and passwords.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_yaml::Value;
use valkey_tls_operator::spec::material::SecretData;

use crate::outcome::{Exit, Failure, Outcome};

/// The name and entries of the Secret called `wanted`, or of the only one.
pub fn secret(file: &str, bytes: &[u8], wanted: Option<&str>) -> Outcome<(String, SecretData)> {
    let objects = objects(file, &text(file, bytes)?)?;
    let secrets: Vec<&Value> = objects
        .iter()
        .filter(|object| object["kind"] == "Secret")
        .collect();
    let mut chosen = secrets.clone();
    if let Some(wanted) = wanted {
        chosen.retain(|secret| name_of(secret) == wanted);
    }
    if let [secret] = chosen[..] {
        let name = name_of(secret);
        return Ok((name.to_owned(), entries(name, secret)?));
    }
    let names: Vec<&str> = secrets.iter().copied().map(name_of).collect();
    let all = names.join(", ");
    Err(Failure::error(match wanted {
        _ if secrets.is_empty() => format!("{file} holds no object of kind Secret. {}", instead(&objects)),
        Some(wanted) if chosen.is_empty() => format!("{file} holds no Secret {wanted}; it has {all}"),
        Some(wanted) => format!("{file} holds more than one Secret {wanted}"),
        None => format!("{file} holds several Secrets ({all}). Name one: check NAME -f FILE"),
    }))
}

fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or("(unnamed)")
}

/// What a file with no Secret holds.
fn instead(objects: &[Value]) -> String {
    let kinds: BTreeSet<_> = objects
        .iter()
        .filter_map(|object| object["kind"].as_str())
        .collect();
    if !kinds.is_empty() {
        format!("Its kinds are {kinds:?}.")
    } else if objects.iter().all(Value::is_null) {
        "It is empty.".into()
    } else {
        "For a certificate file, use --cert.".into()
    }
}

/// kubectl reads UTF-16 too, which is what `>` writes in Windows PowerShell.
fn text(file: &str, bytes: &[u8]) -> Outcome<String> {
    // By its byte order mark.
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8(rest.to_vec()).ok(),
    };
    text.ok_or_else(|| {
        Failure::error(format!(
            "{file} is not UTF-8 text. For a certificate file, use --cert."
        ))
    })
}

fn utf16(bytes: &[u8], to_unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, _odd_byte) = bytes.as_chunks();
    let units: Vec<u16> = pairs.iter().copied().map(to_unit).collect();
    String::from_utf16(&units).ok()
}

/// Each document, or the items of one that is a list.
fn objects(file: &str, text: &str) -> Outcome<Vec<Value>> {
    let as_json: Result<Vec<Value>, _> = serde_json::Deserializer::from_str(text).into_iter().collect();
    let documents = match as_json {
        Ok(documents) => documents,
        Err(_) => yaml_documents(text).map_err(|error| syntax_failure(file, text, &error))?,
    };
    let mut objects = Vec::new();
    for document in documents {
        match document["items"].as_sequence() {
            Some(items) => objects.extend_from_slice(items),
            None => objects.push(document),
        }
    }
    Ok(objects)
}

fn yaml_documents(text: &str) -> Result<Vec<Value>, serde_yaml::Error> {
    let mut documents = Vec::new();
    for source in serde_yaml::Deserializer::from_str(text) {
        let mut document = Value::deserialize(source)?;
        document.apply_merge()?;
        documents.push(document);
    }
    Ok(documents)
}

fn syntax_failure(file: &str, text: &str, error: &serde_yaml::Error) -> Failure {
    let mut message = format!("{file} is not valid YAML or JSON");
    if let Some(at) = error.location() {
        let line = text.lines().nth(at.line().saturating_sub(1)).unwrap_or_default();
        message += &format!(" at line {}, column {}", at.line(), at.column());
        message += syntax_hint(text, line);
    }
    Failure::error(message)
}

/// Names the slips that come from copying a manifest, or that an editor does not show.
fn syntax_hint(text: &str, line: &str) -> &'static str {
    if line.starts_with("```") {
        ": remove the Markdown fence"
    } else if line.trim_start_matches(' ').starts_with('\t') {
        ": indent with spaces, not tabs"
    } else if text.contains('\u{a0}') {
        ": replace its no-break spaces with plain ones"
    } else if text.lines().any(|line| line.trim_start().starts_with("// ")) {
        ": remove its // comments"
    } else {
        ""
    }
}

fn entries(name: &str, secret: &Value) -> Outcome<SecretData> {
    let mut data = SecretData::new();
    for section in ["data", "stringData"] {
        for (key, value) in secret[section].as_mapping().into_iter().flatten() {
            let Some(key) = key.as_str() else { continue };
            let refuse = |cause| {
                Failure::new(
                    Exit::Negative,
                    format!("key {key:?} under {section} of Secret {name} {cause}"),
                )
            };
            let text = if value.is_null() { Some("") } else { value.as_str() };
            let text = text.ok_or_else(|| refuse("is not a string. Put it in quotes."))?;
            let bytes = match section {
                "data" => STANDARD.decode(text.replace(['\r', '\n'], "")),
                _ => Ok(text.into()),
            };
            let bytes = bytes.map_err(|_| refuse("is not base64. Encode it, or move it to stringData."))?;
            data.insert(key.to_owned(), bytes);
        }
    }
    Ok(data)
}
