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
    let name = |object: &Value| {
        object["metadata"]["name"]
            .as_str()
            .unwrap_or("(unnamed)")
            .to_owned()
    };
    let secrets: Vec<_> = objects
        .iter()
        .filter(|object| object["kind"] == "Secret")
        .collect();
    let chosen: Vec<_> = secrets
        .iter()
        .filter(|secret| wanted.is_none_or(|wanted| name(secret) == wanted))
        .collect();
    let all = secrets
        .iter()
        .map(|secret| name(secret))
        .collect::<Vec<_>>()
        .join(", ");
    Err(Failure::error(match (&chosen[..], wanted) {
        ([secret], _) => return Ok((name(secret), entries(&name(secret), secret)?)),
        _ if secrets.is_empty() => format!("{file} holds no object of kind Secret. {}", instead(&objects)),
        ([], Some(wanted)) => format!("{file} holds no Secret {wanted}; it has {all}"),
        (_, Some(wanted)) => format!("{file} holds more than one Secret {wanted}"),
        (_, None) => format!("{file} holds several Secrets ({all}). Name one: check NAME -f FILE"),
    }))
}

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
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16(
            &bytes
                .as_chunks()
                .0
                .iter()
                .map(|pair| unit(*pair))
                .collect::<Vec<_>>(),
        )
        .ok()
    };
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

fn objects(file: &str, text: &str) -> Outcome<Vec<Value>> {
    let as_json: Result<Vec<Value>, _> = serde_json::Deserializer::from_str(text).into_iter().collect();
    let as_yaml = || {
        let document =
            |document| Value::deserialize(document).and_then(|mut value| value.apply_merge().map(|()| value));
        serde_yaml::Deserializer::from_str(text)
            .map(document)
            .collect::<Result<_, _>>()
    };
    let documents = as_json.or_else(|_| as_yaml()).map_err(|error| {
        let place = error.location().map(|at| {
            let line = text.lines().nth(at.line().saturating_sub(1)).unwrap_or_default();
            format!(
                " at line {}, column {}{}",
                at.line(),
                at.column(),
                syntax_hint(text, line)
            )
        });
        Failure::error(format!(
            "{file} is not valid YAML or JSON{}",
            place.unwrap_or_default()
        ))
    })?;
    let members = |document: Value| {
        document["items"]
            .as_sequence()
            .cloned()
            .unwrap_or_else(|| vec![document])
    };
    Ok(documents.into_iter().flat_map(members).collect())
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
