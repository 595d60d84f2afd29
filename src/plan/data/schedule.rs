//! Makes a ValkeyBackup at each time of `spec.backup.schedule`.

use super::backups;
use crate::api::BackupPhase;
use crate::model::state::StoredSchedule;
use crate::model::time::whole_seconds;
use crate::plan::snapshot::Snapshot;
use crate::plan::{Plan, Step};

const FAILURES_KEPT: usize = 3;

pub fn plan(s: &Snapshot, plan: &mut Plan) {
    let failed = s.jobs.backups.iter().rev();
    let failed = failed.filter(|backup| backup.is_scheduled && backup.status.phase == BackupPhase::Failed);
    plan.stage(failed.skip(FAILURES_KEPT).map(backups::delete));

    let stored = plan.state.backup_schedule.take();
    let schedule = s.spec.valid_backup_schedule();
    let Some(schedule) = schedule.filter(|_| !s.spec.hibernates() && !s.state.is_bootstrapping()) else {
        return;
    };
    let mut stored = stored
        .filter(|stored| stored.text == schedule.text)
        .unwrap_or(StoredSchedule {
            text: schedule.text.clone(),
            since: whole_seconds(s.now),
            handled_until: whole_seconds(s.now),
        });
    // Of the times that were missed with no operator, only the last is made up.
    if let Some(due) = schedule
        .last_until(s.now)
        .filter(|due| *due > stored.handled_until)
    {
        let name = format!("{}-{}", s.spec.names.cluster, due.strftime("%Y%m%d-%H%M%S"));
        let mut backups = s.jobs.backups.iter();
        // The state is stored before any step, so a time counts as handled only once its backup is seen.
        if backups.any(|backup| backup.name == name || !backup.status.phase.has_ended()) {
            stored.handled_until = due;
        } else {
            plan.stage([Step::ScheduleBackup { name }]);
        }
    }
    plan.state.backup_schedule = Some(stored);
    if let Some(next) = schedule.first_after(s.now) {
        plan.wake_by(s.now, next);
    }
}
