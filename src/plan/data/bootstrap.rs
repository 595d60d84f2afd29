//! Loads a new resource's first data, from a bucket or from a running server.
//!
//! The pods start empty, with every user switched off. A Job then writes the keys to the primaries, as a client would,
//! so no topology knows of it and no pod does it again. Users are let in once all is there.

use jiff::{SignedDuration, Timestamp};

use super::orders::{self, Choice, NO_IMAGE};
use super::{give_up, watch_start};
use crate::api::BootstrapPhase;
use crate::model::bootstrap::{Attempt, Loaded, Setback, StoredBootstrap};
use crate::model::digest;
use crate::model::job::{Failure, Success, Target, Task};
use crate::model::names::ACKNOWLEDGE_DATA_LOSS;
use crate::model::reason::Reason;
use crate::model::state::StoredState;
use crate::model::time::{later, whole_seconds};
use crate::plan::rollout::due;
use crate::plan::snapshot::{Job, JobState, Knowledge, Origin, Snapshot};
use crate::plan::{Assessment, Plan, Step};

const FIRST_RETRY: SignedDuration = SignedDuration::from_secs(30);
const LONGEST_RETRY: SignedDuration = SignedDuration::from_hours(1);
/// No watch event tells of a Job's progress.
const PROGRESS_PERIOD: SignedDuration = SignedDuration::from_secs(2);

/// Only a resource that has never had a pod begins one. Where the state is lost, the last status tells how far it was.
pub fn adopt(s: &Snapshot, state: &mut StoredState) {
    let is_unfinished = match (s.knowledge(), s.remains.bootstrap) {
        _ if s.state.transport.is_some() => return,
        (Knowledge::New, None | Some(BootstrapPhase::Pending)) => s.spec.bootstrap().is_some(),
        (_, phase) => phase.is_some_and(|phase| phase != BootstrapPhase::Completed),
    };
    state.bootstrap = (is_unfinished || s.remains.bootstrap.is_some()).then(|| StoredBootstrap {
        has_ended: !is_unfinished,
        ..StoredBootstrap::default()
    });
}

pub fn plan(s: &Snapshot, topology: &dyn Assessment, plan: &mut Plan) {
    let Some(stored) = plan.state.bootstrap.clone().filter(|stored| !stored.has_ended) else {
        return;
    };
    let mut load = Load { s, topology, stored };
    load.notice_lost_copy();
    match load.stored.attempt.clone() {
        Some(attempt) => load.follow(&attempt, plan),
        None if s.spec.bootstrap().is_some() => load.begin(plan),
        None => load.end_with_no_source(plan),
    }
    if let Some(setback) = load
        .stored
        .setback
        .as_ref()
        .filter(|_| s.spec.bootstrap().is_some())
    {
        plan.problems.push(Reason::RestoreFailed.note(format!(
            "Loading the first data failed. {} It is tried again, and at once after an edit of the spec.",
            setback.cause
        )));
    }
    plan.poll |= plan.state.bootstrap.as_ref() != Some(&load.stored);
    plan.state.bootstrap = Some(load.stored);
}

struct Load<'a> {
    s: &'a Snapshot,
    topology: &'a dyn Assessment,
    stored: StoredBootstrap,
}

impl Load<'_> {
    /// With no Job, nothing tells that a primary has come back empty.
    fn notice_lost_copy(&mut self) {
        let is_unwatched = self.stored.loaded == Loaded::Whole && self.stored.attempt.is_none();
        if is_unwatched && self.primaries().is_some() && !self.has_keys() {
            self.stored.loaded = Loaded::Part;
        }
    }

    fn begin(&mut self, plan: &mut Plan) {
        let (s, stored) = (self.s, &mut self.stored);
        if stored
            .setback
            .take_if(|setback| setback.generation != s.spec.generation)
            .is_some()
        {
            stored.failures = 0;
        }
        if let Some(retry_at) = retry_time(stored).filter(|at| s.now < *at) {
            return plan.wake_by(s.now, retry_at);
        }
        let (Some(task), Some(nodes)) = (self.task(plan), self.steady_primaries(plan)) else {
            return;
        };
        if self.stored.loaded == Loaded::Nothing && self.has_keys() {
            return plan.problems.push(Reason::RestoreFailed.note(
                "The nodes already hold keys, as from volumes that an earlier resource of this name has left, so \
                 nothing is loaded. To serve those keys, remove spec.bootstrap. To load the others, delete this \
                 resource and its volume claims, and create it again.",
            ));
        }
        self.stored.attempt = Some(Attempt {
            job: s.spec.names.load_job(s.now),
            source: digest::short(&s.spec.bootstrap()),
            follows: matches!(task, Task::Follow(_)),
            primaries: self.processes(&nodes),
            loaded_before: self.stored.loaded,
            has_seen_job: false,
        });
        self.stored.loaded = Loaded::Part;
    }

    /// If there is none, the plan says why.
    fn task(&self, plan: &mut Plan) -> Option<Task> {
        let fault = match self.s.jobs.origin.as_ref()? {
            _ if self.s.spec.job_image.is_none() => NO_IMAGE,
            Origin::Found(task) => return Some(Task::clone(task)),
            Origin::Faulty(fault) => fault,
            Origin::Awaited(what) => {
                plan.progress_unless_told(Reason::Restoring, what);
                return None;
            }
        };
        plan.problems.push(Reason::RestoreFailed.note(fault));
        None
    }

    /// `None` while something is about to disturb them, as the restart after a raise of their memory.
    fn steady_primaries(&self, plan: &Plan) -> Option<Vec<Target>> {
        let (s, roster) = (self.s, self.topology.roster());
        let is_due = |member| due::restart_cause(s, &plan.state, member).is_some();
        let restarts = !due::restarts_must_wait(s, &plan.state) && s.members().any(is_due);
        let is_resizing = s.spec.is_cluster() && s.state.balanced_for != s.spec.shards;
        let is_steady = due::templates_are_known(s) && roster.is_at_rest(s) && !s.spec.hibernates();
        let nodes = self.primaries()?;
        (is_steady && !restarts && !is_resizing && nodes.len() == s.spec.shards as usize).then_some(nodes)
    }

    fn follow(&mut self, attempt: &Attempt, plan: &mut Plan) {
        let s = self.s;
        let has_other_source =
            s.spec.bootstrap().is_some() && digest::short(&s.spec.bootstrap()) != attempt.source;
        let Some(job) = &s.jobs.load else {
            return if attempt.has_seen_job {
                self.fail(attempt, &Failure::midway("Its Job was deleted."));
            } else {
                self.start(attempt, has_other_source, plan);
            };
        };
        if has_other_source {
            return self.abandon(attempt, plan);
        }
        self.stored.attempt = Some(Attempt {
            has_seen_job: true,
            ..attempt.clone()
        });
        match job.report(s.now) {
            None => self.watch(job, plan),
            Some(Ok(success)) => self.conclude(attempt, success, plan),
            Some(Err(failure)) => {
                plan.stage(give_up(&attempt.job, Some(job)));
                self.fail(attempt, &failure);
            }
        }
    }

    /// The attempt stays until its Job has gone, or a step that failed would leave that running.
    fn abandon(&mut self, attempt: &Attempt, plan: &mut Plan) {
        self.stored.attempt = Some(Attempt {
            has_seen_job: false,
            loaded_before: self.stored.loaded,
            ..attempt.clone()
        });
        plan.stage([Step::DeleteJob {
            job: attempt.job.clone(),
        }]);
    }

    /// The Job empties the nodes, so first none may admit a client.
    fn start(&mut self, attempt: &Attempt, has_other_source: bool, plan: &mut Plan) {
        let nodes = self.same_primaries(attempt).filter(|_| !has_other_source);
        let Some((task, nodes)) = self.task(plan).zip(nodes) else {
            self.stored.attempt = None;
            self.stored.loaded = attempt.loaded_before;
            return;
        };
        plan.poll = true;
        if self.s.all_have_settings_of(&plan.state) {
            let note = Reason::Restoring.note(format!("Loading the first data, by Job {}.", attempt.job));
            plan.take(
                Step::StartJob(orders::order(self.s, attempt.job.clone(), nodes, task)),
                note,
            );
        }
    }

    fn watch(&mut self, job: &Job, plan: &mut Plan) {
        let s = self.s;
        watch_start(s, job, plan);
        plan.wake_by(s.now, later(s.now, PROGRESS_PERIOD));
        if let Some(progress) = s.jobs.progress.as_ref().filter(|progress| progress.is_following) {
            self.stored.loaded = Loaded::Whole;
            self.stored.setback = None;
            if s.now >= later(job.created_at, LONGEST_RETRY) {
                self.stored.failures = 0;
            }
            if let Some(since) = progress.source_lost_at {
                plan.problems.push(Reason::SourceLost.note(format!(
                    "The link to the server in bootstrap.replicaOf is down since {since}, so the copy here falls \
                     behind. The Job's log says why."
                )));
            }
        }
        match &job.state {
            _ if self.stored.loaded != Loaded::Whole => {
                plan.progress_unless_told(Reason::Restoring, "Loading the first data.");
            }
            JobState::Running {
                pod,
                is_told_to_cut_over,
            } if s.spec.bootstrap().is_none() => {
                plan.progress_unless_told(Reason::CutOver, "Applying the last writes of the source.");
                plan.stage((!is_told_to_cut_over).then(|| Step::CutOver { pod: pod.clone() }));
            }
            _ => {}
        }
    }

    fn conclude(&mut self, attempt: &Attempt, success: Success, plan: &mut Plan) {
        let (s, roster) = (self.s, self.topology.roster());
        let Some(nodes) = self.primaries() else {
            return plan.wait_for_nodes(
                Reason::Restoring.note("Waiting for every primary, to check the loaded data."),
            );
        };
        if self.processes(&nodes) != attempt.primaries {
            return self.fail(
                attempt,
                &Failure::midway("A primary restarted or changed meanwhile, and may lack keys."),
            );
        }
        if !roster.is_at_rest(s) {
            return plan
                .wait_for_nodes(Reason::Restoring.note("Waiting for the replicas to have the loaded data."));
        }
        let (reason, done) = if attempt.follows {
            (
                Reason::CutOver,
                "The source is no longer followed, and users may write.",
            )
        } else {
            (
                Reason::Restored,
                "All data is loaded and checked, and users may log in.",
            )
        };
        let remark = success.remark.unwrap_or_default();
        plan.news.push(reason.note(format!("{done} {remark}").trim_end()));
        self.end(success.keys);
    }

    /// A copy that was whole stays open for reading, and for a cut-over, since its source may be gone for good.
    fn fail(&mut self, attempt: &Attempt, failure: &Failure) {
        let stored = &mut self.stored;
        if failure.changed_nothing && stored.loaded != Loaded::Whole {
            stored.loaded = attempt.loaded_before;
        }
        stored.attempt = None;
        stored.failures = stored.failures.saturating_add(1);
        stored.setback = Some(setback(self.s, &failure.cause));
    }

    fn end_with_no_source(&mut self, plan: &mut Plan) {
        match self.stored.loaded {
            Loaded::Nothing => {}
            Loaded::Whole => {
                if !self.is_gap_accepted(plan) {
                    return;
                }
                let message =
                    "Users may write. The last writes of the source may be missing, as was accepted.";
                plan.news.push(Reason::CutOver.note(message));
            }
            Loaded::Part if self.primaries().is_none() => return,
            Loaded::Part if self.has_keys() => {
                return plan.problems.push(Reason::RestoreFailed.note(
                    "spec.bootstrap has gone with only part of its data loaded, so no user may log in. Put it \
                     back, or delete this resource and its volume claims.",
                ));
            }
            Loaded::Part => {}
        }
        self.end(None);
    }

    /// No Job has seen the copy catch up, so a person must say that it will do. Until then the plan asks for that.
    fn is_gap_accepted(&mut self, plan: &mut Plan) -> bool {
        let stopped = || setback(self.s, "Its Job was stopped.");
        let Setback { cause, at, .. } = self.stored.setback.get_or_insert_with(stopped);
        let is_accepted = self.s.spec.acknowledged_loss == Some(at.to_string());
        if !is_accepted {
            plan.problems.push(Reason::SourceLost.note(format!(
                "The source was not being followed at the cut-over, so its last writes may be missing, and users may \
                 still only read. {cause} Put bootstrap.replicaOf back to load it again, or go on with this copy by \
                 annotating this resource with {ACKNOWLEDGE_DATA_LOSS}={at}."
            )));
        }
        is_accepted
    }

    fn end(&mut self, keys: Option<u64>) {
        self.stored = StoredBootstrap {
            has_ended: true,
            keys,
            ..StoredBootstrap::default()
        };
    }

    fn has_keys(&self) -> bool {
        self.s.nodes().any(|(_, node)| node.keys > 0)
    }

    fn primaries(&self) -> Option<Vec<Target>> {
        orders::targets(self.s, self.topology, Choice::Primary).ok()
    }

    fn same_primaries(&self, attempt: &Attempt) -> Option<Vec<Target>> {
        let nodes = self.primaries()?;
        (self.processes(&nodes) == attempt.primaries).then_some(nodes)
    }

    fn processes(&self, nodes: &[Target]) -> String {
        let members = nodes.iter().filter_map(|node| self.s.member(&node.pod));
        let processes = members.map(|member| (member.uid(), member.running_since()));
        digest::short(&Vec::from_iter(processes))
    }
}

fn setback(s: &Snapshot, cause: &str) -> Setback {
    Setback {
        cause: cause.to_owned(),
        at: whole_seconds(s.now),
        generation: s.spec.generation,
    }
}

/// Each attempt costs a download, or a fork of somebody's production server.
fn retry_time(stored: &StoredBootstrap) -> Option<Timestamp> {
    let doublings = stored.failures.saturating_sub(1).min(10);
    let delay = (FIRST_RETRY * (1 << doublings)).min(LONGEST_RETRY);
    Some(later(stored.setback.as_ref()?.at, delay))
}
