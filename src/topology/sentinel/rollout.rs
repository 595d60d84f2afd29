//! Starts the Sentinels, keeps them as the spec has them, and removes them.
//!
//! No command changes a Sentinel's TLS or makes it forget one entry. So every change is a restart from a new
//! [`Briefing`], inside the running container: it takes a moment, and the address stays.

use std::collections::BTreeMap;

use jiff::SignedDuration;

use super::Panel;
use crate::model::digest;
use crate::model::node::Node;
use crate::model::reason::Reason;
use crate::model::sentinel::{Briefing, Lead, Outward, Quorum};
use crate::model::state::StoredState;
use crate::plan::snapshot::{Member, Snapshot};
use crate::plan::{
    Action, Budget, Delivery, Plan, SentinelObjects, Step, delivery, refresh_mounts, repairs,
    stale_mount_problem, wants_budgets,
};
use crate::spec::Sentinel;
use crate::spec::sentinel::{DOWN_AFTER, FAILOVER_TIMEOUT, OF_A_WATCH};

/// After a split vote Sentinel waits twice this long, in milliseconds. Its own default is three minutes.
const DEFAULT_FAILOVER_TIMEOUT: &str = "10000";
/// The others have found a restarted Sentinel again by then.
const RECONNECTION: SignedDuration = SignedDuration::from_secs(2);
/// Sentinels that have had no quorum for this long will not find one by waiting.
const HOPELESS_AFTER: SignedDuration = SignedDuration::from_mins(1);

/// What the shards mean for their Sentinels.
pub struct Shards {
    /// By shard, for those that have had a primary.
    pub leads: BTreeMap<u32, Lead>,
    /// A primary is changing, by a failover or a planned switch.
    pub are_changing: bool,
}

impl Shards {
    /// By shard, the recorded primaries.
    fn primaries<'a>(&self, s: &'a Snapshot) -> impl Iterator<Item = (u32, &'a Member)> {
        self.leads.iter().filter_map(|(shard, lead)| {
            let members = &s.shards.get(*shard as usize)?.members;
            Some((*shard, members.get(lead.primary as usize)?))
        })
    }

    /// A Sentinel that starts while a primary's name leads elsewhere calls it down.
    fn have_names(&self, s: &Snapshot, plan: &Plan) -> bool {
        self.primaries(s)
            .all(|(_, primary)| plan.sentinels_would_find(s, primary))
    }
}

/// How a change is to reach a Sentinel.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Cause {
    Template,
    Briefing,
    DeadEntry,
    StuckLink,
}

pub fn plan(panel: Panel, shards: &Shards, plan: &mut Plan) {
    let s = panel.s;
    for sentinel in panel.members().filter(|sentinel| sentinel.node.is_err()) {
        repairs::replace_if_lost(s, sentinel, panel.hearsay(sentinel), plan);
    }
    let Some(wanted) = &s.spec.sentinel else {
        return remove(panel, shards, plan);
    };
    let can_start =
        s.sentinels.exist() || (are_nodes_ready(s, shards, &plan.state) && shards.have_names(s, plan));
    let Some(mut briefing) = briefing(s, wanted, shards, &plan.state).filter(|_| can_start) else {
        return wait(plan, "Waiting for the nodes, before the Sentinels start.");
    };
    let is_reachable = |(_, primary)| has_usable_files(s, &plan.state, primary);
    if !s.sentinels.exist() && !shards.primaries(s).all(is_reachable) {
        // Their Secret keeps up with a rotation meanwhile, since a new pod may mount the version before the last.
        plan.objects.sentinels = SentinelObjects::Written(Box::new(briefing), budget(panel));
        return wait(
            plan,
            "Waiting for the primaries to load their certificates, before the Sentinels start.",
        );
    }
    note_quorum(panel, wanted, plan);
    briefing.size = next_size(panel, wanted, shards);
    briefing.quorum = wanted.quorum.min(briefing.size);
    let action = match workload_step(s, briefing.size) {
        Some(step) => {
            wait(plan, "Updating the Sentinels' StatefulSet.");
            Some(step.into())
        }
        None => restart_one(panel, &briefing.revision(), shards, plan),
    };
    // In one stage, since a restart waits for the mount.
    let prompts = mount_prompts(panel, &briefing, action.as_ref());
    plan.stage(prompts.into_iter().chain(action));
    await_contact(panel, wanted, plan);
    plan.objects.sentinels = SentinelObjects::Written(Box::new(briefing), budget(panel));
}

fn mount_prompts(panel: Panel, briefing: &Briefing, action: Option<&Action>) -> Vec<Action> {
    let restarted = match action.map(|action| &action.step) {
        Some(Step::RestartSentinel { pod, .. }) => std::slice::from_ref(pod),
        _ => &[],
    };
    // With the leads, so that a container that restarts is told of the present primaries.
    let mount = digest::short(&(briefing.revision(), &briefing.leads));
    refresh_mounts(panel.s, panel.members(), mount, restarted)
}

fn wait(plan: &mut Plan, message: impl std::fmt::Display) {
    plan.poll = true;
    plan.progress_unless_told(Reason::UpdatingSentinels, message);
}

/// The nodes first stop counting on a quorum. A failover that is under way may end.
fn remove(panel: Panel, shards: &Shards, plan: &mut Plan) {
    let s = panel.s;
    if !s.sentinels.exist() {
        plan.objects.sentinels = SentinelObjects::Removed;
        return;
    }
    wait(plan, "Removing the Sentinels.");
    let is_calm = !shards.are_changing && !may_take_a_decision_along(panel, shards);
    if s.sentinels.workload.is_some() && s.state.sentinels == plan.state.sentinels && is_calm {
        plan.stage([Step::DeleteSentinels]);
    }
}

/// Whether they may have promoted a server that the operator cannot see, or may do so while they stop.
fn may_take_a_decision_along(panel: Panel, shards: &Shards) -> bool {
    let is_hidden = |server: &Member| server.may_run_unseen() && server.is_ready();
    let would_replace = |shard| {
        let mut watches = panel.watches(shard);
        watches.any(|(_, watch)| panel.has_quorum(watch) && watch.has_candidate())
    };
    let mut primaries = shards.primaries(panel.s);
    (panel.may_have_unseen_quorum() && panel.s.members().any(is_hidden))
        || primaries.any(|(shard, primary)| !is_seen_to_lead(primary) && would_replace(shard))
}

fn is_seen_to_lead(server: &Member) -> bool {
    let node = server.node.as_ref();
    node.is_ok_and(|node| node.is_primary() && node.serves_replicas)
}

/// A Sentinel that cannot log in to a primary calls it down.
fn are_nodes_ready(s: &Snapshot, shards: &Shards, state: &StoredState) -> bool {
    let wanted = s.spec.transport();
    state.formed
        && state.transport.is_some_and(|stored| stored.has_ports_of(&wanted))
        && shards.primaries(s).all(|(_, primary)| is_seen_to_lead(primary))
        && s.nodes()
            .all(|(_, node)| node.knows_sentinels() && node.wire.transport.has_ports_of(&wanted))
}

/// Whether a Sentinel that starts with the stored certificates could shake hands with this server.
fn has_usable_files(s: &Snapshot, state: &StoredState, server: &Member) -> bool {
    server.node.as_ref().is_ok_and(|node| {
        !has_old_trust(state, node) && delivery(s, state, server, node) != Delivery::ReloadNow
    })
}

fn has_old_trust(state: &StoredState, node: &Node) -> bool {
    let files = node.wire.files.as_ref();
    files.is_some_and(|files| files.trust != state.bundle_id())
}

/// `None` while there is nothing to watch.
fn briefing(s: &Snapshot, wanted: &Sentinel, shards: &Shards, state: &StoredState) -> Option<Briefing> {
    let defaults = [
        (
            DOWN_AFTER,
            s.spec.failover.after.as_millis().min(i32::MAX.into()).to_string(),
        ),
        (FAILOVER_TIMEOUT, DEFAULT_FAILOVER_TIMEOUT.to_owned()),
    ];
    let mut config = BTreeMap::from(defaults.map(|(name, value)| (name.to_owned(), value)));
    config.extend(state.sentinels.as_ref()?.config.clone());
    let of_nodes = state.settings.config.clone().into_iter();
    config.extend(of_nodes.filter(|(name, _)| name.starts_with("tls-")));
    let (watch_config, process_config) = config
        .into_iter()
        .partition(|(name, _)| OF_A_WATCH.contains(&name.as_str()));
    Some(Briefing {
        wire: state.wire()?,
        size: wanted.replicas,
        quorum: wanted.quorum,
        replicas: s.spec.replicas,
        process_config,
        watch_config,
        leads: Some(shards.leads.clone()).filter(|leads| !leads.is_empty())?,
        outward: state.external.as_ref().and_then(Outward::of),
    })
}

fn note_quorum(panel: Panel, wanted: &Sentinel, plan: &mut Plan) {
    let Some(stored) = &mut plan.state.sentinels else {
        return;
    };
    let before = stored.quorum;
    let has_met = before != Quorum::NotExpected || panel.members().any(|one| panel.is_in_touch(one));
    if has_met {
        stored.quorum = if panel.may_have_quorum() {
            Quorum::Reached
        } else {
            Quorum::Lost
        };
    }
    // The next pass has kubelet tell the nodes.
    let quorum = stored.quorum;
    if quorum != before {
        wait(plan, "Telling the nodes whether the Sentinels have a quorum.");
    }
    if quorum == Quorum::Lost {
        plan.problems.push(Reason::NoQuorum.note(format!(
            "Fewer than {} Sentinels are in touch, so only the operator can replace a primary. See the pods of \
             StatefulSet {}, and check that they reach each other.",
            wanted.needed(),
            panel.s.spec.names.sentinels()
        )));
    }
}

/// They come and go one at a time, so that a majority by the old count and one by the new always share a Sentinel.
fn next_size(panel: Panel, wanted: &Sentinel, shards: &Shards) -> u32 {
    let size = panel.s.sentinels.size();
    // Those out of reach would keep a quorum by their own count, and lose it by the operator's.
    if panel.may_have_unseen_quorum() {
        return size;
    }
    let Some(last) = panel.staying().last() else {
        return wanted.replicas;
    };
    if size < wanted.replicas && panel.all_count(size) {
        size + 1
    } else if size > wanted.replicas && may_leave(panel, last, shards) {
        size - 1
    } else {
        size
    }
}

/// A Sentinel that has gone stays in the others' count until they restart.
fn may_leave(panel: Panel, last: &Member, shards: &Shards) -> bool {
    let size = panel.s.sentinels.size();
    let is_settled = panel.members().count() == size as usize
        && !panel.views.is_empty()
        && !panel.members().any(|sentinel| panel.has_dead_entry(sentinel));
    // One that has just started answers the operator before the others hear from it.
    let is_alive = last.node.is_ok() || panel.hearsay(last) == repairs::Hearsay::Alive;
    let is_missed = is_alive && !panel.can_spare(last);
    is_settled && !is_missed && !shards.are_changing
}

fn workload_step(s: &Snapshot, size: u32) -> Option<Step> {
    let new_template = s.sentinels.need_new_template();
    let is_outdated = s
        .sentinels
        .workload
        .as_ref()
        .is_some_and(|workload| workload.outdated);
    (new_template || is_outdated || size != s.sentinels.size())
        .then_some(Step::ApplySentinels { size, new_template })
}

fn cause(panel: Panel, sentinel: &Member, revision: &str) -> Option<Cause> {
    let pod = sentinel.pod.as_ref().filter(|_| !sentinel.is_terminating())?;
    let loaded = sentinel.node.as_ref().map(|node| &node.record.revision);
    // A new pod comes after these two, since it needs a quorum that a stuck link or old certificates may rule out.
    if panel.has_stuck_link(sentinel) {
        Some(Cause::StuckLink)
    } else if loaded.is_ok_and(|loaded| loaded != revision) {
        Some(Cause::Briefing)
    } else if !pod.template_current {
        Some(Cause::Template)
    } else {
        panel.has_dead_entry(sentinel).then_some(Cause::DeadEntry)
    }
}

fn restart_one(panel: Panel, revision: &str, shards: &Shards, plan: &mut Plan) -> Option<Action> {
    let s = panel.s;
    let due = Vec::from_iter(
        panel
            .staying()
            .filter_map(|sentinel| Some((sentinel, cause(panel, sentinel, revision)?))),
    );
    let (first, _) = due.first()?;
    wait(plan, format_args!("Sentinel {} is due to restart.", first.name));
    plan.outdated
        .extend(due.iter().map(|(sentinel, _)| sentinel.name.clone()));
    let is_observed = s
        .sentinels
        .workload
        .as_ref()
        .is_some_and(|workload| workload.observed);
    // New pods come last, since a pod that is stopping still answers, and the next pass may not know yet that it is.
    let is_any_due_in_place = due.iter().any(|(_, cause)| *cause != Cause::Template);
    let has_its_turn =
        |sentinel: &Member, cause| cause != Cause::Template || !is_any_due_in_place || sentinel.node.is_err();
    // One whose kubelet has stopped must not keep the others waiting.
    let (sentinel, cause) = due
        .into_iter()
        .filter(|(sentinel, cause)| has_its_turn(sentinel, *cause))
        .filter(|(sentinel, cause)| is_observed && may_restart(panel, sentinel, *cause, shards, plan))
        .min_by_key(|(sentinel, _)| s.failed_reloads.contains_key(sentinel.uid()))?;
    let pod = sentinel.name.clone();
    let in_place = Step::RestartSentinel {
        pod: pod.clone(),
        revision: revision.to_owned(),
    };
    let (step, why) = match cause {
        Cause::Template if panel.is_in_touch(sentinel) => (Step::evict(sentinel), "its pod template changed"),
        // The budget is waiting for this very pod.
        Cause::Template => (Step::delete(sentinel), "its pod template changed"),
        Cause::Briefing => (in_place, "its certificates or settings changed"),
        Cause::DeadEntry => (in_place, "it lists a pod that is gone"),
        Cause::StuckLink => (in_place, "it calls a pod down that works"),
    };
    let note = Reason::UpdatingSentinels.note(format!("Restarting Sentinel {pod}: {why}."));
    plan.problems.extend(stale_mount_problem(s, sentinel));
    Some(step.announced(note))
}

fn may_restart(panel: Panel, sentinel: &Member, cause: Cause, shards: &Shards, plan: &Plan) -> bool {
    // It would learn again of one that is leaving.
    let none_is_leaving = panel.members().count() == panel.s.sentinels.size() as usize;
    let is_calm =
        plan.is_quiet() && !shards.are_changing && shards.have_names(panel.s, plan) && none_is_leaving;
    cannot_wait(panel, sentinel, cause, &plan.state) || (is_calm && costs_no_quorum(panel, sentinel, cause))
}

/// It is of no use as it is, or soon will be.
fn cannot_wait(panel: Panel, sentinel: &Member, cause: Cause, state: &StoredState) -> bool {
    let Ok(node) = &sentinel.node else {
        return cause == Cause::Template && !sentinel.is_ready();
    };
    let needs_files_now = match delivery(panel.s, state, sentinel, node) {
        Delivery::Done => false,
        Delivery::ReloadNow => true,
        // After a CA was replaced in one step, those with the old files have a quorum that reaches no server.
        _ => has_old_trust(state, node) && cause == Cause::StuckLink && serves_ahead_of_trust(state),
    };
    needs_files_now
        && cause != Cause::Template
        && panel.all_ran_for(RECONNECTION)
        && !panel.leads_a_failover(sentinel)
}

/// Whether the leaves went out before every holder had their root.
fn serves_ahead_of_trust(state: &StoredState) -> bool {
    let mut leaves = state.identity.iter().flat_map(|identity| identity.leaves());
    leaves.any(|leaf| {
        state
            .trusted(&leaf.root)
            .is_some_and(|root| root.trusted_since.is_none())
    })
}

fn costs_no_quorum(panel: Panel, sentinel: &Member, cause: Cause) -> bool {
    let has_none_to_lose = !panel.may_have_quorum() && panel.all_ran_for(HOPELESS_AFTER);
    match cause {
        Cause::Template => panel.can_spare(sentinel) && panel.all_ran_for(RECONNECTION),
        Cause::Briefing | Cause::DeadEntry => panel.can_spare(sentinel) || has_none_to_lose,
        // If two are stuck on the third, neither can be spared. But the third hears both, unless it is a partition.
        Cause::StuckLink => panel.has_leader_without(sentinel) || has_none_to_lose,
    }
}

fn await_contact(panel: Panel, wanted: &Sentinel, plan: &mut Plan) {
    let is_awaited = |sentinel: &&Member| {
        !sentinel.is_in_service() || !panel.is_in_touch(sentinel) || sentinel.ordinal >= wanted.replicas
    };
    let unheard = || panel.members().find(|sentinel| !panel.can_spare(sentinel));
    if let Some(sentinel) = panel.members().find(is_awaited) {
        let what = if sentinel.ordinal >= wanted.replicas {
            "stop"
        } else {
            "be up and in touch"
        };
        wait(
            plan,
            format_args!("Waiting for Sentinel {} to {what}.", sentinel.name),
        );
    } else if unheard().is_some() {
        wait(plan, "Waiting for the Sentinels to hear from each other.");
    }
}

/// A new pod is Ready before the others find its address.
fn budget(panel: Panel) -> Budget {
    if !wants_budgets(panel.s) {
        Budget::Absent
    } else if panel.staying().all(|sentinel| panel.can_spare(sentinel)) {
        Budget::OneAtATime
    } else {
        Budget::Closed
    }
}
