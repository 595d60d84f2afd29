//! What a plan decides about objects whose change needs no order. They are written beside its steps.

use std::collections::BTreeMap;

use super::snapshot::{Address, Knowledge, Shard, Snapshot};
use super::{
    Budget, CertificatePlan, EntrancePlan, Injection, ManagedCa, Plan, Roster, SentinelObjects, certificates,
    external, injections,
};
use crate::model::external::Entrance;
use crate::model::node::Role;

#[derive(Clone, Debug, Default)]
pub struct Objects {
    /// By shard.
    pub budgets: BTreeMap<u32, Budget>,
    /// Whether cluster-autoscaler is told that it may evict the pods.
    pub are_pods_safe_to_evict: bool,
    /// By pod, the role for its label. A pod that is left out keeps the labels that it has.
    pub roles: BTreeMap<String, Role>,
    /// By name. One that is left out stays as it is.
    pub certificates: BTreeMap<String, CertificatePlan>,
    pub managed_ca: ManagedCa,
    /// Whether the Services, the CA ConfigMap and the Secrets for clients follow the plan's state.
    pub informs_clients: bool,
    /// By shard, whether it is to have Services, in the kinds where each has its own.
    pub has_services: BTreeMap<u32, bool>,
    /// How many shards clients are told to spread their keys over.
    pub listed_shards: u32,
    /// By user, the id of the leaf that its client Secret is to hold.
    pub client_leaves: BTreeMap<String, String>,
    pub injections: BTreeMap<Address, Injection>,
    pub sentinels: SentinelObjects,
    /// Whether the Secret with a Job's order is to go.
    pub is_job_over: bool,
    /// One that is left out stays as it is.
    pub entrances: BTreeMap<Entrance, EntrancePlan>,
}

/// Comes last in a plan, since it tells of the phase and the progress.
pub(super) fn plan(s: &Snapshot, roster: &Roster, plan: &mut Plan) {
    let staying = s
        .holders()
        .filter(|member| member.pod.is_some() && !member.is_terminating());
    plan.objects.roles = staying
        .filter_map(|member| Some((member.name.clone(), roster.role_of(member)?)))
        .collect();
    for shard in &s.shards {
        let exists = shard.index < s.spec.shards || shard.size() > 0;
        plan.objects.has_services.insert(shard.index, exists);
    }
    let listed = s.shards.iter().take_while(|shard| is_listed(s, roster, shard));
    plan.objects.listed_shards = listed.count() as u32;
    // What clients were told stays as it is until we know again what the nodes have.
    plan.objects.informs_clients = s.knowledge() != Knowledge::Lost;
    certificates::plan(s, plan);
    external::plan_objects(plan);
    if plan.objects.informs_clients {
        plan.objects.injections = injections::plan(s, plan);
    }
}

/// A shard that is added is listed once it serves, and one that is to go until it may.
fn is_listed(s: &Snapshot, roster: &Roster, shard: &Shard) -> bool {
    let group = roster.group(shard.index);
    if shard.index < s.spec.shards {
        !(group.is_new && s.state.formed)
    } else {
        !group.is_drained
    }
}
