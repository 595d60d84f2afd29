//! A shard's StatefulSet and disruption budget.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::merge::overlay;
use super::{Desired, Renderer, absent, pod_inputs};
use crate::model::digest::without_nulls;
use crate::model::kind::Kind;
use crate::model::names::{DATA_VOLUME, POD_INPUTS, SAME_TEMPLATES};
use crate::plan::Budget;

impl Renderer<'_> {
    /// The part of a StatefulSet that can change with no restart.
    pub fn shard_shell(&self, shard: u32) -> Value {
        let when_deleted = self
            .spec
            .written
            .persistence
            .as_ref()
            .and_then(|p| p.reclaim_policy)
            .unwrap_or_default();
        let shell = json!({
            "metadata": {"labels": self.selector(Some(shard))},
            // We delete a claim ourselves when we remove its pod, so that a stray `kubectl scale` loses nothing.
            "spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": when_deleted, "whenScaled": "Retain"}},
        });
        self.object(Kind::StatefulSet, self.spec.names.shard(shard), shell)
            .body
            .unwrap_or_default()
    }

    /// The template is the `existing` one unless `image` is given. `None` if that is gone, or cannot be changed yet.
    pub fn statefulset(
        &self,
        shard: u32,
        size: u32,
        image: Option<&str>,
        existing: Option<&Value>,
    ) -> Option<Value> {
        // These cannot change; claims are grown one by one.
        let claims = existing.map_or_else(
            || self.claims(shard),
            |set| set["spec"]["volumeClaimTemplates"].clone(),
        );
        let (template, same_templates) = match image {
            Some(image) => (
                self.pod_template(shard, image, self.spec.config.as_ref().ok()?, !claims.is_null()),
                None,
            ),
            None => self.kept_template(shard, existing?)?,
        };
        let inputs = match image {
            Some(image) => json!(pod_inputs(self.spec, image)),
            None => existing?["metadata"]["annotations"][POD_INPUTS].clone(),
        };
        let mut set = self.shard_shell(shard);
        let rest = json!({
            "metadata": {
                "annotations": {POD_INPUTS: inputs, SAME_TEMPLATES: same_templates},
                // A copied template must not overwrite a `kubectl rollout restart` that came since.
                "resourceVersion": existing.filter(|_| image.is_none()).map(|set| &set["metadata"]["resourceVersion"]),
            },
            "spec": self.statefulset_spec(size, self.selector(Some(shard)), template),
        });
        set["spec"]["volumeClaimTemplates"] = claims;
        overlay(&mut set, &rest);
        Some(without_nulls(&set))
    }

    /// What takes the place of a StatefulSet whose claims are not the spec's.
    pub fn successor(&self, shard: u32, size: u32, image: Option<&str>, mut former: Value) -> Option<Value> {
        former["spec"]["volumeClaimTemplates"] = self.claims(shard);
        former["metadata"]["resourceVersion"] = Value::Null;
        self.statefulset(shard, size, image, Some(&former))
    }

    pub(super) fn statefulset_spec(
        &self,
        size: u32,
        pods: BTreeMap<String, String>,
        template: Value,
    ) -> Value {
        json!({
            "replicas": size,
            "serviceName": self.spec.names.headless_service(),
            "selector": {"matchLabels": pods},
            // Kubernetes replaces a lost pod, and only we choose an order.
            "podManagementPolicy": "Parallel",
            "updateStrategy": {"type": "OnDelete"},
            "template": template,
        })
    }

    fn claims(&self, shard: u32) -> Value {
        let Some(persistence) = &self.spec.written.persistence else {
            return Value::Null;
        };
        json!([{
            "metadata": {"name": DATA_VOLUME, "labels": self.labels(Some(shard))},
            "spec": {
                "accessModes": ["ReadWriteOnce"],
                "storageClassName": persistence.storage_class_name,
                "resources": {"requests": {"storage": persistence.size}},
            },
        }])
    }

    pub(super) fn disruption_budget(&self, shard: u32, budget: Budget) -> Desired {
        self.budget_of(self.spec.names.shard(shard), self.selector(Some(shard)), budget)
    }

    pub(super) fn budget_of(
        &self,
        name: String,
        selector: BTreeMap<String, String>,
        budget: Budget,
    ) -> Desired {
        let (limit, pods) = match budget {
            Budget::Absent => return absent(Kind::PodDisruptionBudget, name),
            Budget::OneAtATime => ("maxUnavailable", 1),
            Budget::KeepsOnePod => ("minAvailable", 1),
            Budget::Closed => ("maxUnavailable", 0),
        };
        let spec = json!({
            "selector": {"matchLabels": selector},
            "unhealthyPodEvictionPolicy": "AlwaysAllow",
            limit: pods,
        });
        self.object(Kind::PodDisruptionBudget, name, json!({"spec": spec}))
    }
}
