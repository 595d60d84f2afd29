//! Derives the resource's status, and the events that a change in it deserves.

mod access;
mod conditions;
mod data;
mod external;
mod failovers;
mod faults;
mod injections;
mod issuance;
mod logins;
mod members;
mod requests;
mod sentinels;
mod syncs;
mod tls;
mod tls_ready;
mod verdict;
mod waits;
mod warnings;

use std::collections::BTreeMap;

use jiff::Timestamp;

pub(crate) use self::conditions::has_served;
use self::verdict::{Verdict, Verdicts};
use crate::api::{Binding, Condition, FleetStatus, State, TlsStatus, ValkeyClusterStatus, Warning};
use crate::model::reason::{Note, Reason};
use crate::plan::history::History;
use crate::plan::snapshot::{Address, Knowledge, Snapshot};
use crate::plan::{Plan, Roster};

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
    pub injection_failures: BTreeMap<Address, Note>,
}

pub struct Report {
    pub status: ValkeyClusterStatus,
    pub events: Vec<Note>,
    /// When the clock alone may change a condition.
    pub wake_at: Option<Timestamp>,
    /// The name and UID of the nodes' Certificate, which gets the start and end of a rollout as events too.
    pub certificate: Option<(String, String)>,
    /// Nodes that are down, or have work due now. `None` if the pass could not look.
    pub out_of_date: Option<usize>,
    /// For the next snapshot.
    pub history: History,
}

/// The resource before this pass.
#[derive(Clone, Copy)]
pub struct Before<'a> {
    pub status: &'a ValkeyClusterStatus,
    pub generation: Option<i64>,
    pub now: Timestamp,
}

pub fn report(s: &Snapshot, plan: &Plan, outcome: &Outcome, before: Before) -> Report {
    let assessment = s.assess();
    let roster = assessment.roster();
    let was_ready = has_served(before.status);
    let served = tls::served(s, &plan.state);
    let under_way = conditions::under_way(s, plan, outcome);
    let warnings = warnings::all(s, plan, outcome);

    let (roles, mut events) = failovers::follow(s, plan, before.status);
    let history = History {
        wait: waits::follow(s, plan, under_way.as_ref(), before),
        roles,
        overruns: syncs::count(s),
    };

    let mut faults = conditions::faults(s, plan, outcome, roster);
    faults.extend(syncs::fault(s, &history.overruns));
    // A long wait is a fault of its own only if no other explains it.
    if faults.is_empty()
        && let Some(wait) = &history.wait
        && let Some(under_way) = &under_way
    {
        faults.extend(waits::stalled(s, wait, under_way));
    }
    let bootstrap = data::bootstrap(s, plan, before.status);
    let withheld = data::obstacle(s, plan, bootstrap.as_ref());
    let verdicts = Verdicts {
        ready: conditions::ready(s, plan, roster, served.as_ref(), withheld, was_ready),
        tls_ready: tls_ready::verdict(s, plan, outcome, served.as_ref()),
        progressing: conditions::progressing(under_way),
        degraded: conditions::degraded(faults, &warnings),
    };
    events.extend_from_slice(&outcome.events);
    verdicts.add_news(&mut events, before);

    let mut status = ValkeyClusterStatus {
        state: Some(state(s, plan, outcome, roster, &verdicts, was_ready)),
        reason: verdicts.most_telling().reason().map(|reason| reason.to_string()),
        version: members::oldest_version(s),
        observed_generation: before.generation,
        ready_shards: Some(members::ready_shards(s, roster)),
        primary: members::primary(s, roster),
        shards: members::shards(s, roster, plan),
        sentinel: sentinels::status(s, roster),
        external_endpoints: external::endpoints(s, plan, before.status),
        updated: Some(members::updated(s, plan)),
        observed_restart_request: s.spec.restart_request.clone(),
        observed_switchover_request: observed_switchover_request(plan, before),
        observed_password_request: logins::observed_request(s, plan, before.status),
        users: logins::users(s, plan, before.status),
        injections: injections::status(s, plan, outcome),
        conditions: verdicts.to_conditions(before),
        warnings: warnings.into_iter().map(warning).collect(),
        tls: Some(tls::status(s, plan, served)),
        fleet: Some(s.ticket.status.clone()).filter(|fleet| *fleet != FleetStatus::default()),
        bound_volumes: members::bound_volumes(s),
        backup: data::backups(s, plan, before.status),
        bootstrap,
        binding: Some(Binding {
            name: s.spec.names.binding_secret(),
        }),
        nodes: s
            .members()
            .map(|member| members::node_status(member, roster))
            .collect(),
    };
    if s.knowledge() == Knowledge::Lost {
        keep_remains(before.status, &mut status);
    }
    let certificate = issuance::certificate(s);
    Report {
        status,
        events,
        wake_at: next_deadline(s, plan, roster, &history),
        certificate: certificate.map(|certificate| (certificate.name.clone(), certificate.uid.clone())),
        out_of_date: Some(members::out_of_date(s, plan)),
        history,
    }
}

/// A request counts once it has been carried out or refused.
fn observed_switchover_request(plan: &Plan, before: Before) -> Option<String> {
    match &plan.state.requested_switchover {
        Some(requested) if requested.pending.is_empty() => Some(requested.request.clone()),
        _ => before.status.observed_switchover_request.clone(),
    }
}

fn warning(note: Note) -> Warning {
    Warning {
        reason: note.reason.to_string(),
        message: note.message,
    }
}

fn state(
    s: &Snapshot,
    plan: &Plan,
    outcome: &Outcome,
    roster: &Roster,
    verdicts: &Verdicts,
    was_ready: bool,
) -> State {
    let is_ready = verdicts.ready.holds;
    let is_degraded = verdicts.degraded.holds;
    let is_starting = !is_ready && !was_ready;
    let is_blocked = s.spec.problems().next().is_some() || !outcome.failures.is_empty();
    let cannot_form = is_blocked && !plan.state.formed;

    if s.is_asleep() && s.spec.hibernates() {
        State::Hibernated
    } else if verdicts.ready.reason() == Some(Reason::Hibernated) {
        State::Reconciling
    } else if is_starting && !is_degraded {
        State::Initializing
    } else if is_starting && !cannot_form {
        State::Degraded
    } else if !is_ready && !roster.is_available {
        State::Failed
    } else if is_degraded || !verdicts.tls_ready.holds {
        State::Degraded
    } else if verdicts.progressing.holds || !is_ready {
        State::Reconciling
    } else {
        State::Ready
    }
}

fn next_deadline(s: &Snapshot, plan: &Plan, roster: &Roster, history: &History) -> Option<Timestamp> {
    let deadlines = [
        issuance::next_deadline(s),
        faults::next_deadline(s, roster),
        history.wait.as_ref().map(waits::deadline),
        conditions::hidden_primary(s, plan).map(|primary| primary.until),
    ];
    deadlines
        .into_iter()
        .flatten()
        .filter(|deadline| *deadline > s.now)
        .min()
}

/// While the stored state is lost, the last status is all that says which certificates and roots are ours.
fn keep_remains(before: &ValkeyClusterStatus, status: &mut ValkeyClusterStatus) {
    status.users.clone_from(&before.users);
    status.bootstrap.clone_from(&before.bootstrap);
    status.injections.clone_from(&before.injections);
    let served = status.tls.take().and_then(|tls| tls.served);
    status.tls = Some(TlsStatus {
        served,
        ..before.tls.clone().unwrap_or_default()
    });
    for node in status.nodes.iter_mut().filter(|node| node.fingerprint.is_none()) {
        node.fingerprint = before
            .nodes
            .iter()
            .find(|old| old.pod == node.pod)
            .and_then(|old| old.fingerprint.clone());
    }
}

/// For a pass that could not even observe. What was known of the nodes stays as it was.
pub fn report_failure(failure: &Note, before: Before) -> Report {
    let mut status = before.status.clone();
    let was_ready = status.condition("Ready").is_some_and(Condition::is_true);
    let is_news = status
        .condition("Degraded")
        .is_none_or(|old| old.message != failure.message);
    let degraded = Verdict::new(true, failure.clone());
    set_condition(&mut status, degraded.to_condition("Degraded", before));
    if !was_ready {
        let ready = Verdict::new(false, failure.clone());
        set_condition(&mut status, ready.to_condition("Ready", before));
    }
    status.state = Some(if was_ready { State::Degraded } else { State::Failed });
    status.observed_generation = before.generation;
    status.reason = Some(failure.reason.to_string());
    let events = is_news.then(|| failure.clone()).into_iter().collect();
    Report {
        status,
        events,
        wake_at: None,
        certificate: None,
        out_of_date: None,
        history: History::default(),
    }
}

fn set_condition(status: &mut ValkeyClusterStatus, new: Condition) {
    match status.conditions.iter_mut().find(|old| old.kind == new.kind) {
        Some(old) => *old = new,
        None => status.conditions.push(new),
    }
}
