//! Where pods may run.

use serde_json::{Value, json};

use super::Renderer;
use crate::api::SpreadMode;

impl Renderer<'_> {
    /// The scheduling fields of a pod's spec.
    pub(super) fn scheduling(&self, shard: u32) -> Value {
        let written = self.spec.written.scheduling.clone().unwrap_or_default();
        let mut affinity = json!(written.affinity.unwrap_or_default());
        let mut constraints: Vec<Value> = written
            .topology_spread_constraints
            .iter()
            .flatten()
            .map(|c| json!(c))
            .collect();
        let (of_shard, of_cluster) = (
            json!({"matchLabels": self.selector(Some(shard))}),
            json!({"matchLabels": self.selector(None)}),
        );

        for (topology, axis) in [
            ("kubernetes.io/hostname", written.node),
            ("topology.kubernetes.io/zone", written.zone),
        ] {
            let spread = axis.and_then(|axis| axis.spread).unwrap_or_default();
            let apart = json!({"topologyKey": topology, "labelSelector": of_shard});
            match spread
                .shard
                .and_then(|rule| rule.mode)
                .unwrap_or(SpreadMode::Preferred)
            {
                SpreadMode::Disabled => {}
                SpreadMode::Preferred => avoid(
                    &mut affinity,
                    "preferred",
                    json!({"weight": 100, "podAffinityTerm": apart}),
                ),
                SpreadMode::Required if topology == "kubernetes.io/hostname" => {
                    avoid(&mut affinity, "required", apart)
                }
                // A shard may have more pods than there are zones.
                SpreadMode::Required => constraints.push(even(topology, &of_shard, "DoNotSchedule")),
            }
            match spread
                .pods
                .and_then(|rule| rule.mode)
                .unwrap_or(SpreadMode::Disabled)
            {
                SpreadMode::Disabled => {}
                SpreadMode::Preferred => constraints.push(even(topology, &of_cluster, "ScheduleAnyway")),
                SpreadMode::Required => constraints.push(even(topology, &of_cluster, "DoNotSchedule")),
            }
        }
        json!({
            "affinity": affinity,
            "topologySpreadConstraints": constraints,
            "tolerations": written.tolerations,
            "nodeSelector": written.node_selector,
            "priorityClassName": written.priority_class_name,
        })
    }
}

fn even(topology: &str, pods: &Value, otherwise: &str) -> Value {
    json!({"topologyKey": topology, "labelSelector": pods, "maxSkew": 1, "whenUnsatisfiable": otherwise})
}

/// Adds an anti-affinity term to the user's. A malformed one of theirs is left for the API server to name.
fn avoid(affinity: &mut Value, strength: &str, term: Value) {
    let terms = (affinity.as_object_mut())
        .and_then(|affinity| {
            affinity
                .entry("podAntiAffinity")
                .or_insert(json!({}))
                .as_object_mut()
        })
        .map(|anti| {
            anti.entry(format!("{strength}DuringSchedulingIgnoredDuringExecution"))
                .or_insert(json!([]))
        });
    if let Some(Value::Array(terms)) = terms {
        terms.push(term);
    }
}
