//! Brings `spec.metadata` into a pod template with no restart. Kubernetes gives the changed template a new
//! hash, so the StatefulSet records which earlier hashes stand for the same pods.

use serde_json::{Value, json};

use super::Renderer;
use super::merge::overlay;
use crate::model::digest;
use crate::model::names::SAME_TEMPLATES;

const MOST_HASHES: usize = 8;

/// The hashes of earlier templates that differ from this StatefulSet's only in `spec.metadata`. The record
/// is void once anybody changes the template, as `kubectl rollout restart` does.
pub fn same_templates(set: &Value) -> Vec<&str> {
    let mut words = set["metadata"]["annotations"][SAME_TEMPLATES]
        .as_str()
        .unwrap_or_default()
        .split_whitespace();
    let is_valid = words
        .next()
        .is_some_and(|recorded| recorded == digest::short(&set["spec"]["template"]));
    if is_valid { words.collect() } else { Vec::new() }
}

impl Renderer<'_> {
    /// What every template must have, whenever it was rendered.
    pub(crate) fn template_metadata(&self, shard: u32) -> Value {
        json!({"labels": self.labels(Some(shard)), "annotations": self.spec.metadata.annotations})
    }

    /// The template of `set` with today's metadata, and the record to go with it. `None` until Kubernetes
    /// has given the present template its hash.
    pub(super) fn kept_template(&self, shard: u32, set: &Value) -> Option<(Value, Option<String>)> {
        let present = &set["spec"]["template"];
        let (mut template, mut hashes) = (present.clone(), same_templates(set));
        let wanted = self.template_metadata(shard);
        for part in ["labels", "annotations"] {
            // The StatefulSet's own metadata shows what `spec.metadata` had before.
            let was_removed =
                |key: &str| set["metadata"][part][key].is_string() && wanted[part][key].is_null();
            if let Some(entries) = template["metadata"].get_mut(part).and_then(Value::as_object_mut) {
                entries.retain(|key, _| !was_removed(key));
            }
            if wanted[part] != json!({}) {
                overlay(&mut template["metadata"][part], &wanted[part]);
            }
        }
        if template != *present {
            let is_observed = set["status"]["observedGeneration"] == set["metadata"]["generation"];
            hashes.insert(
                0,
                set["status"]["updateRevision"].as_str().filter(|_| is_observed)?,
            );
            hashes.truncate(MOST_HASHES);
        }
        let record =
            (!hashes.is_empty()).then(|| format!("{} {}", digest::short(&template), hashes.join(" ")));
        Some((template, record))
    }
}
