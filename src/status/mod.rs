//! Derives the resource's status, and the events that a change in it deserves.

mod conditions;
mod failovers;
mod faults;
mod issuance;
mod syncs;
mod tls;
mod waits;
mod warnings;

use jiff::Timestamp;

pub(crate) use self::conditions::has_served;
use crate::api::{Binding, Condition, NodeStatus, State, TlsStatus, ValkeyClusterStatus, Warning};
use crate::model::reason::{Note, Reason};
use crate::model::time::whole_seconds;
use crate::plan::history::History;
use crate::plan::snapshot::{self, Member, Snapshot};
use crate::plan::{Plan, Roster};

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

/// A condition's value, and all that there is to say about it. The first note gives the reason.
struct Verdict {
    holds: bool,
    notes: Vec<Note>,
}

impl Verdict {
    fn new(holds: bool, note: Note) -> Verdict {
        Verdict {
            holds,
            notes: vec![note],
        }
    }
}

/// The four conditions.
struct Verdicts {
    ready: Verdict,
    tls_ready: Verdict,
    progressing: Verdict,
    degraded: Verdict,
}

pub fn report(s: &Snapshot, plan: &Plan, outcome: &Outcome, before: Before) -> Report {
    let assessment = s.assess();
    let roster = assessment.roster();
    let served = tls::served(s, &plan.state);
    let under_way = conditions::under_way(s, plan, outcome);
    let (roles, failovers) = failovers::follow(s, plan, before.status);
    let wait = waits::follow(s, plan, under_way.as_ref(), before);
    let history = History {
        wait,
        roles,
        overruns: syncs::count(s),
    };
    let warnings = warnings::all(s, plan);
    let mut faults = conditions::faults(s, plan, outcome, roster);
    faults.extend(syncs::fault(s, &history.overruns));
    if let Some((wait, under_way)) = history
        .wait
        .as_ref()
        .zip(under_way.as_ref())
        .filter(|_| faults.is_empty())
    {
        faults.extend(waits::stalled(s, wait, under_way));
    }
    let verdicts = Verdicts {
        ready: conditions::ready(s, plan, roster, served.as_ref(), has_served(before.status)),
        tls_ready: tls::ready(s, plan, outcome, served.as_ref()),
        progressing: match under_way {
            Some(note) => Verdict::new(true, note),
            None => Verdict::new(false, Reason::Settled.note("Nothing is under way.")),
        },
        degraded: degraded(faults, &warnings),
    };

    let updated = s
        .members()
        .filter(|member| is_done(plan, member) && has_newest_certificate(s, member));
    let bound = s.members().filter(|member| member.has_bound_claim);
    let mut status = ValkeyClusterStatus {
        state: Some(state(
            s,
            plan,
            outcome,
            roster,
            &verdicts,
            has_served(before.status),
        )),
        reason: verdicts
            .most_telling()
            .notes
            .first()
            .map(|note| note.reason.to_string()),
        version: s
            .nodes()
            .map(|(_, node)| node.version)
            .min()
            .map(|version| version.to_string()),
        observed_generation: before.generation,
        ready_shards: Some(
            s.shards
                .iter()
                .filter(|shard| roster.group(shard.index).is_available)
                .count() as i32,
        ),
        updated: Some(format!("{}/{}", updated.count(), s.members().count())),
        observed_restart_request: s.spec.restart_request.clone(),
        conditions: verdicts
            .by_kind()
            .map(|(kind, verdict)| condition(kind, verdict, before))
            .into(),
        warnings: warnings
            .into_iter()
            .map(|note| Warning {
                reason: note.reason.to_string(),
                message: note.message,
            })
            .collect(),
        tls: Some(tls::status(s, plan, served)),
        bound_volumes: s.spec.is_persistent().then(|| bound.count() as i32),
        binding: Some(Binding {
            name: s.spec.names.binding_secret(),
        }),
        nodes: s.members().map(node_status).collect(),
    };
    if s.knowledge() == snapshot::Knowledge::Lost {
        keep_remains(before.status, &mut status);
    }
    let certificate = s
        .issuance
        .as_ref()
        .and_then(|issuance| issuance.certificate.as_ref());
    Report {
        status,
        events: with_news([failovers, outcome.events.clone()].concat(), &verdicts, before),
        wake_at: next_deadline(s, plan, roster, &history),
        certificate: certificate.map(|certificate| (certificate.name.clone(), certificate.uid.clone())),
        out_of_date: Some(s.members().filter(|member| !is_done(plan, member)).count()),
        history,
    }
}

impl Verdicts {
    fn by_kind(&self) -> [(&'static str, &Verdict); 4] {
        [
            ("Ready", &self.ready),
            ("TLSReady", &self.tls_ready),
            ("Progressing", &self.progressing),
            ("Degraded", &self.degraded),
        ]
    }

    /// A cause goes before its effects.
    fn most_telling(&self) -> &Verdict {
        let is_stalled = self
            .degraded
            .notes
            .first()
            .is_some_and(|note| note.reason == Reason::Stalled);
        if self.degraded.holds && (self.tls_ready.holds || !is_stalled) {
            &self.degraded
        } else if !self.tls_ready.holds {
            &self.tls_ready
        } else if self.progressing.holds {
            &self.progressing
        } else {
            &self.ready
        }
    }
}

fn degraded(faults: Vec<Note>, warnings: &[Note]) -> Verdict {
    let mut verdict = if faults.is_empty() {
        Verdict::new(false, Reason::Healthy.note("No fault is known."))
    } else {
        Verdict {
            holds: true,
            notes: faults,
        }
    };
    verdict.notes.extend_from_slice(warnings);
    verdict
}

fn state(
    s: &Snapshot,
    plan: &Plan,
    outcome: &Outcome,
    roster: &Roster,
    verdicts: &Verdicts,
    was_ready: bool,
) -> State {
    let Verdicts {
        ready,
        tls_ready,
        progressing,
        degraded,
    } = verdicts;
    let cannot_start = s.spec.problems().next().is_some() || !outcome.failures.is_empty();
    match (ready.holds, was_ready) {
        (false, false) if !degraded.holds => State::Initializing,
        (false, false) if !cannot_start || plan.state.formed => State::Degraded,
        (false, _) if !roster.is_available => State::Failed,
        _ if degraded.holds || !tls_ready.holds => State::Degraded,
        _ if progressing.holds || !ready.holds => State::Reconciling,
        _ => State::Ready,
    }
}

/// Adds what the conditions say for the first time.
fn with_news(mut events: Vec<Note>, verdicts: &Verdicts, before: Before) -> Vec<Note> {
    let is_news = |note: &&Note| {
        !before
            .status
            .conditions
            .iter()
            .any(|old| old.message.contains(&note.message))
    };
    let told = |note: &&Note| {
        note.reason.is_warning()
            || matches!(
                note.reason,
                Reason::Serving | Reason::Paused | Reason::OutsideWindow
            )
    };
    let Verdicts {
        ready,
        tls_ready,
        progressing,
        degraded,
    } = verdicts;
    let notes = [tls_ready, ready, degraded, progressing]
        .into_iter()
        .flat_map(|verdict| &verdict.notes);
    for note in notes.filter(told).filter(is_news) {
        // A progress note that is a warning was published when its step was taken.
        if !events.contains(note) && note.reason != Reason::PrimaryLost {
            events.push(note.clone());
        }
    }
    events
}

fn next_deadline(s: &Snapshot, plan: &Plan, roster: &Roster, history: &History) -> Option<Timestamp> {
    let deadlines = [
        issuance::next_deadline(s),
        faults::next_deadline(s, roster),
        history.wait.as_ref().map(waits::deadline),
        conditions::hidden_primary(s, plan).map(|(_, until)| until),
    ];
    deadlines
        .into_iter()
        .flatten()
        .filter(|deadline| *deadline > s.now)
        .min()
}

fn is_done(plan: &Plan, member: &Member) -> bool {
    member.node.is_ok() && !member.is_terminating() && !plan.outdated.contains(&member.name)
}

/// A node has no work due while a certificate waits for its CA to be trusted, and still lacks it.
fn has_newest_certificate(s: &Snapshot, member: &Member) -> bool {
    let shown = member.node.as_ref().ok().and_then(|node| node.served.as_ref());
    shown
        .zip(s.valid_offer())
        .is_none_or(|(shown, offer)| shown.fingerprint == offer.identity.server.fingerprint)
}

/// While the stored state is lost, the last status is all that says which certificates and roots are ours.
fn keep_remains(before: &ValkeyClusterStatus, status: &mut ValkeyClusterStatus) {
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
    let changed = [("Degraded", true)]
        .into_iter()
        .chain((!was_ready).then_some(("Ready", false)));
    for (kind, holds) in changed {
        let new = condition(kind, &Verdict::new(holds, failure.clone()), before);
        match status.conditions.iter_mut().find(|old| old.kind == kind) {
            Some(old) => *old = new,
            None => status.conditions.push(new),
        }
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
        reason: verdict
            .notes
            .first()
            .map(|note| note.reason.to_string())
            .unwrap_or_default(),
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
        role: node
            .and_then(|node| node.role.name())
            .unwrap_or("unknown")
            .to_owned(),
        version: node.map(|node| node.version.to_string()),
        fingerprint: served.map(|served| served.fingerprint.clone()),
        not_after: served.and_then(|served| served.not_after),
    }
}
