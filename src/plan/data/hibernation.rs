//! Stops every pod and starts them again. To a topology that is the same as all its pods being replaced at once,
//! so it only has to keep out until they are back.

use crate::model::reason::Reason;
use crate::model::sentinel::Quorum;
use crate::model::state::StoredState;
use crate::plan::snapshot::{Shard, Snapshot};
use crate::plan::{Plan, Roster, Step};

/// Whether no repair, restart or resize may be planned. The snapshot's state counts too, since it shows the pods.
pub fn is_in_charge(s: &Snapshot, state: &StoredState) -> bool {
    state.hibernated_sizes.is_some() || s.state.hibernated_sizes.is_some()
}

pub fn plan(s: &Snapshot, roster: &Roster, plan: &mut Plan) {
    match (plan.state.hibernated_sizes.clone(), s.spec.hibernates()) {
        (None, false) => {}
        (None, true) => begin(s, roster, plan),
        (Some(_), true) => stop(s, plan),
        (Some(sizes), false) => wake(s, &sizes, plan),
    }
}

fn begin(s: &Snapshot, roster: &Roster, plan: &mut Plan) {
    if !s.spec.is_persistent() || !s.spec.volumes_keep_data() {
        return plan.problems.push(Reason::InvalidSpec.note(
            "spec.hibernate would lose every key, so the pods run on. Set spec.persistence, and leave \
             config.appendonly on or set config.save.",
        ));
    }
    if let Some(awaited) = obstacle(s, roster, plan) {
        plan.poll = true;
        return plan.progress_unless_told(
            Reason::Hibernating,
            format_args!("Waiting for {awaited}, before the pods stop."),
        );
    }
    plan.state.hibernated_sizes = Some(s.shards.iter().map(Shard::size).collect());
    plan.news
        .push(Reason::Hibernating.note("Stopping every pod. Volumes, Secrets and the CA ConfigMap stay."));
    stop(s, plan);
}

fn obstacle(s: &Snapshot, roster: &Roster, plan: &Plan) -> Option<String> {
    let has_orphans = |shard: &Shard| shard.workload.is_none() && !shard.members.is_empty();
    let awaited = match s.copying() {
        Some(copying) => return Some(format!("{copying} to end")),
        None if plan.state.attempt().is_some() => "the cut-over from bootstrap.replicaOf",
        None if s.shards.iter().any(has_orphans) => "every pod to have its StatefulSet",
        None if !s.state.formed => return None,
        None if s.spec.lacks_volumes => "every pod to have its volume",
        None if !do_nodes_save_as_asked(s) => "every node to have the appendonly and save of spec.config",
        None if roster.is_moving_keys || !roster.is_at_rest(s) => "every pod to be up and in sync",
        None => return None,
    };
    Some(awaited.into())
}

/// Until then a node may write nothing to its volume.
fn do_nodes_save_as_asked(s: &Snapshot) -> bool {
    let is_stored = |name: &str| {
        let wanted = s.spec.config.as_ref();
        wanted.is_ok_and(|wanted| wanted.live.get(name) == s.state.settings.config.get(name))
    };
    is_stored("appendonly") && is_stored("save") && s.all_have_settings_of(&s.state)
}

/// Sentinels go first, or they would promote a replica that is stopping.
fn stop(s: &Snapshot, plan: &mut Plan) {
    if let Some(sentinels) = &mut plan.state.sentinels {
        sentinels.quorum = Quorum::NotExpected;
    }
    if s.sentinels.workload.is_some() {
        plan.stage([Step::DeleteSentinels]);
    } else if !s.sentinels.exist() {
        let running = s.shards.iter().filter(|shard| shard.size() > 0);
        plan.stage(running.map(|shard| resize(s, shard, 0)));
    }
    if s.is_asleep() {
        // A new CA goes through its phases with no pod to wait for. Only an approval or clients' time still shows.
        plan.progress
            .take_if(|note| note.reason != Reason::AwaitingClients);
        plan.poll = false;
    } else {
        plan.wait_for_nodes(Reason::Hibernating.note("Waiting for the pods to stop."));
    }
}

/// With the sizes of before, since a shard or a pod that the spec no longer has may still hold keys.
fn wake(s: &Snapshot, sizes: &[u32], plan: &mut Plan) {
    let identity = plan.state.identity.as_ref().filter(|_| s.spec.tls.is_some());
    if identity.is_some_and(|identity| identity.leaves().any(|leaf| leaf.not_after() <= s.now)) {
        let message =
            "The certificate has expired, so no pod starts until there is a valid one; TLSReady says why.";
        plan.progress = Some(Reason::AwaitingCertificate.note(message));
        return;
    }
    let can_grow = |shard: &Shard| shard.workload.is_some() || s.pod_inputs.is_some();
    let too_small = s
        .shards
        .iter()
        .zip(sizes)
        .filter(|(shard, size)| shard.size() < **size && can_grow(shard));
    let steps: Vec<Step> = too_small.map(|(shard, size)| resize(s, shard, *size)).collect();
    let note = Reason::Waking.note("Starting the pods again.");
    if steps.is_empty() {
        plan.state.hibernated_sizes = None;
        plan.news.push(note.clone());
    }
    plan.stage(steps);
    plan.wait_for_nodes(note);
}

fn resize(s: &Snapshot, shard: &Shard, size: u32) -> Step {
    Step::ApplyShard {
        shard: shard.index,
        size,
        new_template: s.needs_new_template(shard),
    }
}
