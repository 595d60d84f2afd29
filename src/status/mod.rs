//! Derives the resource's status, and the events that a change in it deserves.

mod health;
mod issuance;
mod tls;

use jiff::Timestamp;

pub(crate) use self::health::has_served;
use crate::api::{Binding, Condition, NodeStatus, State, ValkeyClusterStatus};
use crate::plan::{Health, Plan};
use crate::reason::{Note, Reason};
use crate::serving::whole_seconds;
use crate::snapshot::{self, Member, Snapshot};

const LONGEST_MESSAGE: usize = 4000;

/// What acting on a plan came to.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// What was done.
    pub events: Vec<Note>,
    /// What failed for a reason that trying again may not mend.
    pub failures: Vec<Note>,
    /// Whether something failed that the next pass may well manage.
    pub retry: bool,
    /// Whether a Certificate was written, which cert-manager has yet to answer.
    pub asked_for_certificate: bool,
}

pub struct Report {
    pub status: ValkeyClusterStatus,
    pub events: Vec<Note>,
    /// When the clock alone may change a condition.
    pub wake_at: Option<Timestamp>,
}

/// The resource before this pass.
#[derive(Clone, Copy)]
pub struct Before<'a> {
    pub status: &'a ValkeyClusterStatus,
    pub generation: Option<i64>,
    pub now: Timestamp,
}

/// A condition's value, and all that there is to say about it. The first note gives the reason.
struct Verdict {
    holds: bool,
    notes: Vec<Note>,
}

impl Verdict {
    fn new(holds: bool, note: Note) -> Verdict {
        Verdict { holds, notes: vec![note] }
    }
}

pub fn report(s: &Snapshot, plan: &Plan, outcome: &Outcome, before: Before) -> Report {
    let health = Health::of(s);
    let was_ready = has_served(before.status);
    let ready = health::ready(s, plan, &health, was_ready);
    let progressing = health::progressing(s, plan, outcome);
    let degraded = health::degraded(s, plan, outcome, &health);
    let tls_ready = tls::ready(s, plan, outcome);
    let cannot_start = s.spec.problems().next().is_some() || !outcome.failures.is_empty();
    let state = match (ready.holds, was_ready) {
        (false, false) if !cannot_start || plan.serving.formed => State::Initializing,
        (false, _) if !health.serves_all_slots() => State::Failed,
        _ if degraded.holds || !tls_ready.holds => State::Degraded,
        _ if progressing.holds || !ready.holds => State::Reconciling,
        _ => State::Ready,
    };

    let mut events = outcome.events.clone();
    let is_news =
        |note: &&Note| !before.status.conditions.iter().any(|old| old.message.contains(&note.message));
    let told = |note: &&Note| {
        note.reason.is_warning()
            || matches!(note.reason, Reason::Serving | Reason::Paused | Reason::OutsideWindow)
    };
    for note in [&tls_ready, &ready, &degraded, &progressing]
        .into_iter()
        .flat_map(|verdict| &verdict.notes)
        .filter(told)
        .filter(is_news)
    {
        // A progress note that is a warning was published when its step was taken.
        if !events.contains(note) && note.reason != Reason::PrimaryLost {
            events.push(note.clone());
        }
    }
    let up_to_date = |member: &&Member| {
        member.node.is_ok() && !member.is_terminating() && !plan.outdated.contains(&member.name)
    };
    let mut status = ValkeyClusterStatus {
        state: Some(state),
        observed_generation: before.generation,
        ready_shards: Some(s.shards.iter().filter(|shard| health.is_serving(shard)).count() as i32),
        updated: Some(format!("{}/{}", s.members().filter(up_to_date).count(), s.members().count())),
        observed_restart_request: s.spec.restart_request.clone(),
        conditions: [
            ("Ready", ready),
            ("TLSReady", tls_ready),
            ("Progressing", progressing),
            ("Degraded", degraded),
        ]
        .map(|(kind, verdict)| condition(kind, &verdict, before))
        .into(),
        tls: Some(tls::status(s, plan)),
        binding: Some(Binding { name: s.spec.names.binding_secret() }),
        nodes: s.members().map(node_status).collect(),
    };
    if s.state() == snapshot::State::Lost {
        keep_remains(before.status, &mut status);
    }
    Report { status, events, wake_at: issuance::next_deadline(s) }
}

/// While the stored state is lost, the last status is all that says which certificates and roots are ours.
fn keep_remains(before: &ValkeyClusterStatus, status: &mut ValkeyClusterStatus) {
    status.tls.clone_from(&before.tls);
    for node in status.nodes.iter_mut().filter(|node| node.fingerprint.is_none()) {
        node.fingerprint =
            before.nodes.iter().find(|old| old.pod == node.pod).and_then(|old| old.fingerprint.clone());
    }
}

/// For a pass that could not even observe. What was known of the nodes stays as it was.
pub fn report_failure(failure: &Note, before: Before) -> Report {
    let mut status = before.status.clone();
    let was_ready = status.condition("Ready").is_some_and(Condition::is_true);
    let is_news = status.condition("Degraded").is_none_or(|old| old.message != failure.message);
    let changed = [("Degraded", true)].into_iter().chain((!was_ready).then_some(("Ready", false)));
    for (kind, holds) in changed {
        let new = condition(kind, &Verdict::new(holds, failure.clone()), before);
        match status.conditions.iter_mut().find(|old| old.kind == kind) {
            Some(old) => *old = new,
            None => status.conditions.push(new),
        }
    }
    status.state = Some(if was_ready { State::Degraded } else { State::Failed });
    status.observed_generation = before.generation;
    Report { status, events: is_news.then(|| failure.clone()).into_iter().collect(), wake_at: None }
}

fn condition(kind: &str, verdict: &Verdict, before: Before) -> Condition {
    let status = if verdict.holds { "True" } else { "False" }.to_owned();
    let unchanged = before.status.condition(kind).filter(|old| old.status == status);
    let mut message = String::new();
    for note in &verdict.notes {
        if message.len() < LONGEST_MESSAGE && !message.contains(&note.message) {
            message += if message.is_empty() { "" } else { " " };
            message += &note.message;
        }
    }
    Condition {
        kind: kind.to_owned(),
        reason: verdict.notes.first().map(|note| note.reason.to_string()).unwrap_or_default(),
        observed_generation: before.generation,
        last_transition_time: unchanged
            .map_or(Some(whole_seconds(before.now)), |old| old.last_transition_time),
        status,
        message,
    }
}

fn node_status(member: &Member) -> NodeStatus {
    let node = member.node.as_ref().ok();
    let served = node.and_then(|node| node.served.as_ref());
    NodeStatus {
        pod: member.name.clone(),
        shard: member.shard as i32,
        role: node.and_then(|node| node.role()).unwrap_or("unknown").to_owned(),
        fingerprint: served.map(|served| served.fingerprint.clone()),
        not_after: served.and_then(|served| served.not_after),
    }
}
