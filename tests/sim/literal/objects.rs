//! Renders the real Kubernetes objects, and checks them against what the model made of the plan.

use std::collections::BTreeSet;

use serde_json::Value;
use valkey_tls_operator::model::kind::Kind;
use valkey_tls_operator::model::names::{CA_KEY, ROLE_LABEL, SHARD_LABEL};
use valkey_tls_operator::plan::Plan;
use valkey_tls_operator::plan::snapshot::{Knowledge, Snapshot};
use valkey_tls_operator::render::Desired;
use valkey_tls_operator::spec::Spec;

use super::files::{renderer, roots_in, sorted};
use crate::checks::Rule;
use crate::world::World;

impl World {
    /// Once the model has its CA ConfigMap and budgets from this plan.
    pub fn write_objects(&mut self, snapshot: &Snapshot, plan: &Plan) {
        let objects = renderer(&snapshot.spec).supporting_objects(snapshot, plan, &self.keyring());
        let faults = [
            self.fault_in_ca_config_map(snapshot, &objects),
            self.fault_in_budgets(&objects),
            fault_in_role_labels(snapshot, &objects),
        ];
        if let Some(what) = faults.into_iter().flatten().next() {
            self.fail(Rule::RendersAsMeant, what);
        }
        self.write_client_objects(snapshot, &objects);
    }

    fn fault_in_ca_config_map(&self, snapshot: &Snapshot, objects: &[Desired]) -> Option<String> {
        let config_map = find(objects, Kind::ConfigMap, &snapshot.spec.names.ca_config_map());
        let roots = config_map.map(|object| {
            let bundle = object
                .body
                .as_ref()
                .and_then(|body| body["data"][CA_KEY].as_str());
            roots_in(bundle.unwrap_or_default())
        });
        let is_written = snapshot.knowledge() != Knowledge::Lost;
        let meant = is_written.then(|| sorted(self.kubernetes.published.clone()));
        (roots != meant).then(|| format!("the CA ConfigMap gets {roots:?}, and not {meant:?}"))
    }

    fn fault_in_budgets(&self, objects: &[Desired]) -> Option<String> {
        let mut closed = BTreeSet::new();
        for budget in objects
            .iter()
            .filter(|object| object.kind == Kind::PodDisruptionBudget)
        {
            if let Some(body) = &budget.body
                && body["spec"]["maxUnavailable"] == 0
            {
                closed.extend(selected_shard(body));
            }
        }
        let meant = &self.kubernetes.closed_budgets;
        (closed != *meant).then(|| format!("the budgets of {closed:?} are closed, and not of {meant:?}"))
    }

    /// The template changes only if an `image` is given.
    pub(super) fn apply_stateful_set(&mut self, spec: &Spec, shard: u32, size: u32, image: Option<&str>) {
        let existing = self.literal().stateful_sets.get(&shard);
        let Some(set) = renderer(spec).statefulset(shard, size, image, existing) else {
            return self.fail(Rule::RendersAsMeant, format!("shard {shard} cannot be rendered"));
        };
        let (new, template) = (&set["spec"], &set["spec"]["template"]);
        let keeps_template = existing.is_some_and(|old| old["spec"]["template"] == *template);
        let is_as_modelled = new["replicas"] == size
            && new["updateStrategy"]["type"] == "OnDelete"
            && new["podManagementPolicy"] == "Parallel"
            && new["volumeClaimTemplates"].is_array() == spec.is_persistent()
            && selected_shard(&set) == Some(shard)
            && template["metadata"]["labels"][SHARD_LABEL] == shard.to_string().as_str()
            && (image.is_some() || keeps_template);
        if !is_as_modelled {
            self.fail(
                Rule::RendersAsMeant,
                format!("shard {shard} of {size} pods is {set}"),
            );
        }
        self.literal_mut().stateful_sets.insert(shard, set);
    }
}

/// The snapshot's roles were checked against the model's when they were read.
fn fault_in_role_labels(snapshot: &Snapshot, objects: &[Desired]) -> Option<String> {
    for (member, node) in snapshot.nodes().filter(|(member, _)| !member.is_terminating()) {
        let pod = find(objects, Kind::Pod, &member.name).and_then(|pod| pod.body.as_ref());
        let label = pod.and_then(|pod| pod["metadata"]["labels"][ROLE_LABEL].as_str());
        if label != node.role.name() {
            return Some(format!(
                "{} is {:?}, and labelled {label:?}",
                member.name, node.role
            ));
        }
    }
    None
}

fn selected_shard(object: &Value) -> Option<u32> {
    object["spec"]["selector"]["matchLabels"][SHARD_LABEL]
        .as_str()?
        .parse()
        .ok()
}

pub fn find<'a>(objects: &'a [Desired], kind: Kind, name: &str) -> Option<&'a Desired> {
    objects
        .iter()
        .find(|object| object.kind == kind && object.name == name)
}
