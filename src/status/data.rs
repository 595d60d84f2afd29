//! What status says of backups, of the first data, and of hibernation.

use jiff::Timestamp;

use crate::api::{BackupPhase, BackupStatus, BootstrapPhase, BootstrapStatus, ValkeyClusterStatus};
use crate::model::bootstrap::{Admission, Loaded};
use crate::model::names::DELETION_POLICY;
use crate::model::reason::{Note, Reason};
use crate::plan::snapshot::{Backup, Policy, Snapshot};
use crate::plan::{Plan, backup_failure_message};

/// What keeps the resource from being Ready, though its pods may be.
pub fn obstacle(s: &Snapshot, plan: &Plan, bootstrap: Option<&BootstrapStatus>) -> Option<Note> {
    let state = &plan.state;
    // Nodes get their users back in the pass after the load has ended.
    let is_opening = bootstrap
        .is_some_and(|status| matches!(status.phase, BootstrapPhase::Pending | BootstrapPhase::Loading));
    if state.hibernated_sizes.is_some() && s.spec.hibernates() {
        Some(Reason::Hibernated.note("No pod is to run. To wake it, set spec.hibernate to false."))
    } else if state.hibernated_sizes.is_some() {
        Some(Reason::Waking.note("The pods are being started again."))
    } else if state.admission() == Admission::Closed || is_opening {
        let loading =
            Reason::Restoring.note("No user may log in until the first data is loaded and checked.");
        Some(failure(plan).cloned().unwrap_or(loading))
    } else {
        None
    }
}

fn failure(plan: &Plan) -> Option<&Note> {
    plan.problems
        .iter()
        .find(|note| note.reason == Reason::RestoreFailed)
}

pub fn bootstrap(s: &Snapshot, plan: &Plan, before: &ValkeyClusterStatus) -> Option<BootstrapStatus> {
    let stored = plan.state.bootstrap.as_ref()?;
    let earlier = before.bootstrap.as_ref();
    let is_behind_its_nodes = earlier.is_some_and(|it| it.phase != BootstrapPhase::Completed)
        && !s.all_have_settings_of(&plan.state);
    let phase = match (&stored.attempt, stored.loaded) {
        // A client that reads the phase is to find the nodes as it says.
        _ if is_behind_its_nodes && plan.state.admission() != Admission::Closed => return earlier.cloned(),
        _ if stored.has_ended => BootstrapPhase::Completed,
        (Some(_), Loaded::Whole) => BootstrapPhase::Following,
        (Some(_), _) => BootstrapPhase::Loading,
        (None, _) if failure(plan).is_some() => BootstrapPhase::Failed,
        (None, _) => BootstrapPhase::Pending,
    };
    let progress = s.jobs.progress.as_ref().filter(|_| stored.attempt.is_some());
    Some(BootstrapStatus {
        phase,
        keys: stored.keys.or(progress.map(|it| it.keys)).map(u64::cast_signed),
        lag_bytes: progress.and_then(|it| it.lag).map(u64::cast_signed),
        source_lost_at: progress.and_then(|it| it.source_lost_at),
    })
}

/// The last status counts too, since a ValkeyBackup may be deleted while its files stay.
pub fn backups(s: &Snapshot, plan: &Plan, before: &ValkeyClusterStatus) -> Option<BackupStatus> {
    s.spec.written.backup.as_ref()?;
    let before = before.backup.clone().unwrap_or_default();
    let latest = |phase, earlier: Option<(Timestamp, String)>| {
        let backup = last_ended(s, |backup| backup.status.phase == phase);
        let seen = backup.and_then(|backup| Some((backup.status.completed_at?, backup.name.clone())));
        let both = earlier.into_iter().chain(seen);
        both.max_by_key(|(at, _)| *at).unzip()
    };
    let (last_completed_at, last_completed) = latest(
        BackupPhase::Completed,
        before.last_completed_at.zip(before.last_completed),
    );
    let (last_failed_at, last_failed) =
        latest(BackupPhase::Failed, before.last_failed_at.zip(before.last_failed));

    let schedule = s.spec.valid_backup_schedule();
    let schedule = schedule.zip(plan.state.backup_schedule.as_ref());
    Some(BackupStatus {
        running: s.jobs.running_backup().map(|backup| backup.name.clone()),
        next_at: schedule.and_then(|(schedule, _)| schedule.first_after(s.now)),
        due_at: schedule
            .and_then(|(schedule, stored)| schedule.first_after(last_completed_at.max(Some(stored.since))?)),
        last_completed,
        last_completed_at,
        last_failed,
        last_failed_at,
    })
}

/// Those of an earlier resource of this name do not count.
fn last_ended(s: &Snapshot, is_wanted: impl Fn(&Backup) -> bool) -> Option<&Backup> {
    let ours = s.jobs.backups.iter().filter(|backup| {
        backup.status.source_uid.as_ref() == Some(&s.spec.uid)
            && backup.status.phase.has_ended()
            && is_wanted(backup)
    });
    ours.max_by_key(|backup| backup.status.completed_at)
}

pub fn warnings(s: &Snapshot, plan: &Plan) -> impl Iterator<Item = Note> {
    let last = last_ended(s, |_| true).filter(|backup| backup.status.phase == BackupPhase::Failed);
    let failed = last.map(|backup| {
        let cause = backup.status.message.as_deref().unwrap_or_default();
        Reason::BackupFailed.note(backup_failure_message(&backup.name, cause))
    });
    let following = (plan.state.admission() == Admission::ReadOnly).then(|| {
        Reason::Following
            .note("Users may only read this copy of another server. To cut over, remove spec.bootstrap.")
    });
    let ignored = (s.spec.bootstrap().is_some() && plan.state.bootstrap.is_none()).then(|| {
        Reason::FieldIgnored.note("spec.bootstrap has no effect on a resource that began without it.")
    });
    [failed, following, ignored, unprotected(s)].into_iter().flatten()
}

fn unprotected(s: &Snapshot) -> Option<Note> {
    let what = match s.deletion_policy {
        Policy::Present => return None,
        Policy::Missing => "is not enforced, as the cluster lacks",
        Policy::Unseen => "may not be enforced, as the operator did not install and cannot see",
    };
    Some(Reason::DeletionUnprotected.note(format!(
        "spec.deletionProtection {what} the ValidatingAdmissionPolicy {DELETION_POLICY} or its binding. They come \
         with the chart's crds.install."
    )))
}
