//! Decides what to do next. Everything here is a pure function of a [`Snapshot`].
//!
//! This is the core, which every topology shares. It sees shards with one primary each, through a [`Roster`].

mod certificates;
mod data;
pub(crate) mod external;
pub mod fleet;
pub mod history;
mod injections;
mod objects;
mod rebuild;
pub mod repairs;
mod rollout;
mod roster;
mod sentinels;
mod settings;
pub mod snapshot;
mod step;
mod tls;
mod topology;
mod workloads;

use std::collections::BTreeSet;
use std::fmt::Display;

use jiff::Timestamp;

pub use self::certificates::{CertificatePlan, ManagedCa, Uptake};
pub use self::data::backups::{failure_message as backup_failure_message, without_source};
use self::data::{bootstrap, hibernation};
pub use self::external::EntrancePlan;
use self::fleet::Claim;
pub use self::injections::Injection;
pub use self::objects::Objects;
pub use self::rollout::budget::Budget;
pub(crate) use self::rollout::budget::wants_budgets;
pub(crate) use self::rollout::due::{Delivery, delivery};
pub use self::rollout::due::{Hold, hold, restarts_for_certificate};
pub(crate) use self::rollout::heir;
use self::rollout::{broken, budget, dns, requested, roll};
pub use self::roster::{Group, Place, Roster, Standing};
pub use self::sentinels::SentinelObjects;
use self::settings::{access, passwords, trial};
use self::snapshot::{Knowledge, Snapshot};
pub use self::step::{Action, Effect, Setup, Step};
pub(crate) use self::tls::reload::refresh_mounts;
pub use self::tls::stale_mount::failed_reloads;
pub(crate) use self::tls::stale_mount::problem as stale_mount_problem;
use self::tls::{issuer, reload, stale_mount, transport, trust};
pub use self::topology::{Assessment, Topology};
pub(crate) use self::workloads::claims::size_to_rescue;
use self::workloads::{claims, storage_class, volumes};
use crate::api::Phase;
use crate::model::reason::{Note, Reason};
use crate::model::state::{LATEST_FORMAT, StoredState};
#[doc(hidden)]
pub use crate::released::from_plan::*;

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// Stored before any step is taken, if `stores_state`.
    pub state: StoredState,
    /// Without it, no step is planned that relies on something having been written down.
    pub stores_state: bool,
    /// What storing it means, for events.
    pub news: Vec<Note>,
    /// One stage after another, and the actions of a stage all at once.
    pub stages: Vec<Vec<Action>>,
    pub objects: Objects,

    pub phase: Phase,
    /// The fingerprint of a root that waits for a person's approval.
    pub awaited_root: Option<String>,
    /// What is under way, or what that waits for. `None` when settled.
    pub progress: Option<Note>,
    /// What needs a person.
    pub problems: Vec<Note>,
    /// Pods that still have to be restarted, reloaded or configured.
    pub outdated: BTreeSet<String>,
    /// Whether the wait is for nodes, which send no watch event.
    pub poll: bool,
    /// When the clock alone will change this plan.
    pub wake_at: Option<Timestamp>,
    /// Replicas to keep asking until the next pass, which is due as soon as one loses touch with its primary.
    pub witnesses: BTreeSet<String>,
    /// What it asks of the fleet's queue. `None` where too little is known.
    pub claim: Option<Claim>,
}

pub fn plan(s: &Snapshot) -> Plan {
    let state = StoredState {
        hides_users: s.state.hides_users || s.spec.hides_users,
        ..s.state.clone()
    };
    let mut plan = Plan {
        state,
        stores_state: true,
        ..Plan::default()
    };
    let topology = &*s.assess();
    sentinels::adopt(s, &mut plan.state);
    bootstrap::adopt(s, &mut plan.state);
    if s.knowledge() == Knowledge::Lost {
        rebuild::plan(s, topology.roster(), &mut plan);
        keep_available(s, topology, &mut plan);
    } else {
        update_in_place(s, topology.roster(), &mut plan);
        data::plan(s, topology, &mut plan);
        hibernation::plan(s, topology.roster(), &mut plan);
        keep_available(s, topology, &mut plan);
        if !hibernation::is_in_charge(s, &plan.state) {
            undo_harm(s, topology, &mut plan);
            disrupt(s, topology, &mut plan);
            external::plan(s, &mut plan);
            topology.tend_sentinels(&mut plan);
        }
        plan.claim = Some(Claim::of(s, topology.roster(), &plan.state));
    }
    plan.state.format = format_needed(s, &plan.state);
    objects::plan(s, topology.roster(), &mut plan);
    plan
}

/// The state may not show yet what release 0.1.0 would undo: it would drop outside names from the certificate, take
/// a pod with no volume for one that has, and ignore the other two.
fn format_needed(s: &Snapshot, state: &StoredState) -> u32 {
    let spec = &s.spec;
    if spec.external.is_some() || spec.lacks_volumes || spec.bootstrap().is_some() || spec.hibernates() {
        LATEST_FORMAT
    } else {
        state.format_needed()
    }
}

/// For when the API server refuses to store the state: all that can go on from what is stored already.
pub fn plan_without_storing(s: &Snapshot, refusal: Note) -> Plan {
    let mut plan = Plan {
        state: s.state.clone(),
        problems: vec![refusal],
        poll: true,
        ..Plan::default()
    };
    let assessment = s.assess();
    let (topology, roster) = (&*assessment, assessment.roster());
    if s.knowledge() == Knowledge::Known {
        access::revoke(s, &mut plan.state.settings);
        reload::plan(s, &mut plan);
        // Nodes must not get a password of ours that is written down nowhere.
        if s.state.passwords.first() == Some(&s.credentials.password) {
            settings::apply(s, roster, None, &mut plan);
        }
    }
    plan.phase = trust::phase(s, &plan.state);
    keep_available(s, topology, &mut plan);
    objects::plan(s, roster, &mut plan);
    plan
}

/// What pods start with, and the same on running nodes. None of this disturbs a client.
fn update_in_place(s: &Snapshot, roster: &Roster, plan: &mut Plan) {
    let candidate = settings::adopt(s, plan);
    trust::plan(s, plan);
    transport::plan(s, plan);
    reload::plan(s, plan);
    issuer::plan(s, plan);
    let canary = candidate.and_then(|candidate| trial::start(s, roster, candidate, plan));
    settings::apply(s, roster, canary, plan);
    passwords::plan(s, plan);
}

/// Keeps every shard served. It needs no users, settings or files.
fn keep_available(s: &Snapshot, topology: &dyn Assessment, plan: &mut Plan) {
    dns::note_stale_answers(s, &mut plan.state);
    budget::plan(s, topology.roster(), plan);
    repairs::forget_loss(s, &mut plan.state);
    if !hibernation::is_in_charge(s, &plan.state) {
        topology.repair(plan);
    }
}

/// For nodes that a stale mount, a setting or a template has harmed. No pause or window holds this back.
fn undo_harm(s: &Snapshot, topology: &dyn Assessment, plan: &mut Plan) {
    stale_mount::hand_over(s, topology, plan);
    trial::replace_locked_out(s, topology.roster(), plan);
    broken::replace(s, topology.roster(), plan);
}

/// In order of rank. Each starts a disruption only while the plan is still quiet, so one pass has one kind.
fn disrupt(s: &Snapshot, topology: &dyn Assessment, plan: &mut Plan) {
    claims::plan(s, topology.roster(), plan);
    if !storage_class::replace_claims(s, plan) {
        volumes::plan(s, topology, plan);
        workloads::plan(s, topology, plan);
    }
    topology.reshape(plan);
    requested::plan(s, topology, plan);
    roll::plan(s, topology, plan);
}

impl Plan {
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.stages
            .iter()
            .flatten()
            .flat_map(|action| action.step.parts())
    }

    /// Adds steps that are taken all at once, after those before them.
    pub fn stage(&mut self, actions: impl IntoIterator<Item = impl Into<Action>>) {
        let stage: Vec<Action> = actions.into_iter().map(Into::into).collect();
        if !stage.is_empty() {
            self.stages.push(stage);
        }
    }

    /// Takes a step that the user should hear of.
    pub fn take(&mut self, step: Step, note: Note) {
        self.wait_for_nodes(note.clone());
        self.stage([step.announced(note)]);
    }

    /// Says what is under way, unless something more pressing has been said.
    pub fn progress_unless_told(&mut self, reason: Reason, message: impl Display) {
        self.progress
            .get_or_insert_with(|| reason.note(message.to_string()));
    }

    pub fn wait_for_nodes(&mut self, note: Note) {
        self.progress = Some(note);
        self.poll = true;
    }

    /// The Job's end is a watch event, so this needs no poll. `copying` is from [`Snapshot::copying`].
    pub fn await_job(&mut self, copying: &str, what: &str) {
        self.progress =
            Some(Reason::AwaitingJob.note(format!("Waiting for {copying} to end before {what}.")));
    }

    pub fn wake_by(&mut self, now: Timestamp, time: Timestamp) {
        if time > now {
            self.wake_at = Some(self.wake_at.map_or(time, |earlier| earlier.min(time)));
        }
    }

    /// Whether no step so far changes a role, a link or a pod.
    pub fn is_quiet(&self) -> bool {
        !self.steps().any(Step::changes_the_picture)
    }
}
