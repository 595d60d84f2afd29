//! The user's labels and annotations for generated objects. One that the API server refused would
//! block every write, a renewed certificate's included, so they are checked here.

use std::collections::BTreeMap;

use super::invalid;
use crate::api::GeneratedMetadata;
use crate::model::reason::Note;

const MOST_ANNOTATION_BYTES: usize = 128 << 10;

#[derive(Clone, Debug, Default)]
pub struct Metadata {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// What was left out.
    pub problem: Option<Note>,
}

impl Metadata {
    pub(super) fn check(written: Option<&GeneratedMetadata>) -> Metadata {
        let written = written.cloned().unwrap_or_default();
        let (mut labels, mut annotations) = (
            written.labels.unwrap_or_default(),
            written.annotations.unwrap_or_default(),
        );
        let mut bytes = 0;
        let mut refused: Vec<_> = labels
            .extract_if(.., |key, value| {
                !is_key(key) || !(value.is_empty() || is_word(value))
            })
            .collect();
        refused.extend(annotations.extract_if(.., |key, value| {
            bytes += key.len() + value.len();
            !is_key(key) || bytes > MOST_ANNOTATION_BYTES
        }));
        let problem = refused.first().map(|(key, _)| {
            invalid(format!(
                "spec.metadata: {key:?} is left out. Keys and label values take at most 63 letters, digits, '-', '_' and \
                 '.', annotations take 128 KiB in all, and the prefix valkey.io/ is the operator's."
            ))
        });
        Metadata {
            labels,
            annotations,
            problem,
        }
    }
}

pub(super) fn is_key(key: &str) -> bool {
    let is_domain = |prefix: &str| {
        prefix.len() <= 253
            && prefix.split('.').all(is_word)
            && !prefix.contains(|c: char| c == '_' || c.is_uppercase())
    };
    match key.split_once('/') {
        Some((prefix, name)) => prefix != "valkey.io" && is_domain(prefix) && is_word(name),
        None => is_word(key),
    }
}

fn is_word(text: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.len() <= 63
        && text.starts_with(alphanumeric)
        && text.ends_with(alphanumeric)
        && text.chars().all(|c| alphanumeric(c) || "-_.".contains(c))
}
