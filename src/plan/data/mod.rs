//! The life of the data: its first load, its backups, and its sleep. Jobs move it, one at a time for a resource.

pub mod backups;
pub mod bootstrap;
pub mod hibernation;
mod orders;
mod schedule;

use super::snapshot::{Job, Snapshot};
use super::{Assessment, Plan, Step};
use crate::model::reason::Reason;

/// Comes before every disruption, which a Job that starts then holds back.
pub fn plan(s: &Snapshot, topology: &dyn Assessment, plan: &mut Plan) {
    if let Some(unread) = &s.jobs.unread {
        return plan.problems.push(unread.clone());
    }
    bootstrap::plan(s, topology, plan);
    if s.jobs.lacks_crd && s.spec.written.backup.is_some() {
        let message = "No backup can be made, as the CRD of ValkeyBackup is missing. Install it.";
        plan.problems.push(Reason::ApiError.note(message));
    } else {
        schedule::plan(s, plan);
    }
    backups::plan(s, topology, plan);
    clear_up(s, plan);
}

/// A Job's login lasts no longer than the Job.
fn clear_up(s: &Snapshot, plan: &mut Plan) {
    let has_job = plan.state.attempt().is_some()
        || s.jobs.running_backup().is_some()
        || plan.steps().any(|step| matches!(step, Step::StartJob(_)));
    if has_job {
        return;
    }
    plan.objects.is_job_over =
        plan.state.bootstrap.is_some() || s.spec.written.backup.is_some() || !s.jobs.backups.is_empty();
    let with_login = s.nodes().filter(|(_, node)| node.job_users().next().is_some());
    plan.stage(with_login.map(|(member, _)| Step::DismissJob {
        pod: member.name.clone(),
    }));
}

/// No watch event tells that a Job's pod cannot be made.
fn watch_start(s: &Snapshot, job: &Job, plan: &mut Plan) {
    if let Some(deadline) = job.deadline() {
        plan.poll = true;
        plan.wake_by(s.now, deadline);
    }
}

/// One that has ended stays for its log.
fn give_up(name: &str, job: Option<&Job>) -> Option<Step> {
    job.filter(|job| !job.has_ended())?;
    Some(Step::DeleteJob { job: name.to_owned() })
}
