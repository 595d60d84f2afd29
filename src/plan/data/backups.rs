//! Takes each ValkeyBackup from Pending to Completed or Failed, oldest first.

use jiff::{SignedDuration, Timestamp};

use super::orders::{self, Choice, NO_IMAGE};
use super::{give_up, watch_start};
use crate::api::{BackupPhase, ValkeyBackupStatus};
use crate::model::job::{BackupTask, Location, Success, Target, Task};
use crate::model::reason::Reason;
use crate::model::time::{later, whole_seconds};
use crate::plan::snapshot::{Backup, JobState, Snapshot};
use crate::plan::{Action, Assessment, Plan, Step};

/// A backup is worth most when the replicas are down, so then the primary gives it.
const WAIT_FOR_REPLICA: SignedDuration = SignedDuration::from_mins(1);
/// No restart begins beside a try, so one that a quota or a policy refuses must not go on.
const TIME_TO_MAKE_JOB: SignedDuration = SignedDuration::from_mins(1);
const LONGEST_PENDING: SignedDuration = SignedDuration::from_hours(1);

pub fn plan(s: &Snapshot, topology: &dyn Assessment, plan: &mut Plan) {
    let mut ahead = s.jobs.running_backup();
    if let Some(running) = ahead {
        follow(s, running, plan);
    }
    for backup in s.jobs.pending_backups() {
        let action = match (bucket(s), ahead) {
            (Err(cause), _) => Some(fail(s, backup, cause)),
            (Ok(_), Some(ahead)) => say(backup, format!("Waiting for backup {} to end.", ahead.name)),
            (Ok(bucket), None) => start_or_wait(s, topology, backup, bucket, plan),
        };
        plan.stage(action);
        ahead = ahead.or(Some(backup));
    }
}

/// The error says why no backup can be made.
fn bucket(s: &Snapshot) -> Result<&Location, &str> {
    match &s.jobs.bucket {
        None => Err("Its source has no bucket. Set spec.backup.s3 on it."),
        _ if s.spec.hibernates() => Err("Its source is hibernated. Wake it, and back it up again."),
        _ if s.spec.job_image.is_none() => Err(NO_IMAGE),
        Some(bucket) => bucket.as_ref().map_err(String::as_str),
    }
}

fn start_or_wait(
    s: &Snapshot,
    topology: &dyn Assessment,
    backup: &Backup,
    bucket: &Location,
    plan: &mut Plan,
) -> Option<Action> {
    if backup
        .status
        .started_at
        .is_some_and(|first_try| s.now >= later(first_try, TIME_TO_MAKE_JOB))
    {
        return Some(fail(
            s,
            backup,
            "Its Job could not be created. The events of its source say why.",
        ));
    }
    let waits_for_replica = s.spec.replicas > 0 && s.now < later(backup.created_at, WAIT_FOR_REPLICA);
    let targets = if s.state.is_bootstrapping() {
        Err("its source's bootstrap to end".into())
    } else if waits_for_replica {
        orders::targets(s, topology, Choice::Replica)
    } else {
        orders::targets(s, topology, Choice::ReplicaIfAny)
    };
    match targets {
        Ok(nodes) => Some(start(s, backup, bucket, nodes)),
        Err(awaited) if s.now >= later(backup.created_at, LONGEST_PENDING) => {
            let cause = format!("It waited an hour for {awaited}. See the status of its source.");
            Some(fail(s, backup, &cause))
        }
        Err(awaited) => {
            plan.poll = true;
            say(backup, format!("Waiting for {awaited}."))
        }
    }
}

/// Its place is recorded before the Job can write there. It is Running only afterwards, so that a Running backup
/// with no Job has lost it.
fn start(s: &Snapshot, backup: &Backup, bucket: &Location, nodes: Vec<Target>) -> Action {
    let job = s.spec.names.backup_job(&backup.uid);
    let retention = s
        .spec
        .written
        .backup
        .as_ref()
        .and_then(|it| it.retention.as_ref());
    let task = BackupTask {
        name: backup.name.clone(),
        uid: backup.uid.clone(),
        started_at: backup.status.started_at.unwrap_or(whole_seconds(s.now)),
        location: Location {
            path: bucket.s3.below_prefix(&folder(s, backup)),
            ..bucket.clone()
        },
        keep: retention.map(|retention| retention.keep.max(1) as usize),
    };
    let status = ValkeyBackupStatus {
        s3: Some(bucket.s3.clone()),
        path: Some(task.location.path.clone()),
        job: Some(job.clone()),
        source_uid: Some(s.spec.uid.clone()),
        started_at: Some(task.started_at),
        ..ValkeyBackupStatus::default()
    };
    let steps = vec![
        record(backup, status.clone()),
        Step::StartJob(orders::order(s, job.clone(), nodes, Task::Backup(task))),
        record(backup, running(status)),
    ];
    let message = format!("Making backup {}, by Job {job}.", backup.name);
    Step::InOrder(steps).announced(Reason::BackingUp.note(message))
}

/// The UID keeps a later resource of the same name, and its retention, out of this one's folder.
fn folder(s: &Snapshot, backup: &Backup) -> String {
    let names = &s.spec.names;
    let time = backup.created_at.strftime("%Y%m%d-%H%M%S");
    format!(
        "{}/{}-{:.8}/{time}-{}",
        names.namespace, names.cluster, s.spec.uid, backup.name
    )
}

fn follow(s: &Snapshot, backup: &Backup, plan: &mut Plan) {
    let Some(job) = &backup.job else {
        return plan.stage([fail(s, backup, "Its Job was deleted before it ended.")]);
    };
    match job.report(s.now) {
        Some(Ok(success)) => plan.stage([complete(s, backup, &success)]),
        Some(Err(failure)) => plan.stage([fail(s, backup, &failure.cause)]),
        None if backup.status.phase == BackupPhase::Pending => {
            plan.stage([record(backup, running(backup.status.clone()))]);
        }
        None => watch_start(s, job, plan),
    }
}

/// The ValkeyBackups of what retention has deleted go first, since only this Job's report tells of them.
fn complete(s: &Snapshot, backup: &Backup, success: &Success) -> Action {
    let is_pruned = |other: &&Backup| {
        other.status.phase == BackupPhase::Completed
            && is_in_same_folder(&other.status, &backup.status)
            && other.status.started_at < success.kept_since
    };
    let mut steps = Vec::from_iter(s.jobs.backups.iter().filter(is_pruned).map(delete));
    steps.push(record(backup, backup.status.completed(success, s.now)));
    let path = backup.status.path.as_deref().unwrap_or_default();
    let remark = success.remark.as_deref().unwrap_or_default();
    let message = format!("Backup {} is complete, in {path}. {remark}", backup.name);
    Step::InOrder(steps).announced(Reason::BackupCompleted.note(message.trim_end()))
}

fn is_in_same_folder(one: &ValkeyBackupStatus, other: &ValkeyBackupStatus) -> bool {
    fn place(status: &ValkeyBackupStatus) -> Option<(Option<&str>, &str, &str)> {
        let (s3, (folder, _)) = (status.s3.as_ref()?, status.path.as_ref()?.rsplit_once('/')?);
        Some((s3.endpoint(), &s3.bucket, folder))
    }
    place(one).is_some() && place(one) == place(other)
}

fn fail(s: &Snapshot, backup: &Backup, cause: &str) -> Action {
    let mut status = backup.status.failed(cause, s.now);
    status.source_uid.get_or_insert_with(|| s.spec.uid.clone());
    let mut steps = vec![record(backup, status)];
    steps.extend(give_up(
        &s.spec.names.backup_job(&backup.uid),
        backup.job.as_ref(),
    ));
    Step::InOrder(steps).announced(Reason::BackupFailed.note(failure_message(&backup.name, cause)))
}

/// Status repeats it as a warning, which then makes no second event.
pub fn failure_message(backup: &str, cause: &str) -> String {
    format!("Backup {backup} failed. {cause}")
}

/// `None` if its status says so already.
fn say(backup: &Backup, message: String) -> Option<Action> {
    let status = ValkeyBackupStatus {
        message: Some(message),
        ..backup.status.clone()
    };
    (status != backup.status).then(|| record(backup, status).into())
}

fn running(status: ValkeyBackupStatus) -> ValkeyBackupStatus {
    ValkeyBackupStatus {
        phase: BackupPhase::Running,
        message: None,
        ..status
    }
}

fn record(backup: &Backup, status: ValkeyBackupStatus) -> Step {
    Step::RecordBackup {
        name: backup.name.clone(),
        uid: backup.uid.clone(),
        status: Box::new(status),
    }
}

pub(super) fn delete(backup: &Backup) -> Step {
    Step::DeleteBackup {
        name: backup.name.clone(),
        uid: backup.uid.clone(),
    }
}

impl ValkeyBackupStatus {
    fn completed(&self, success: &Success, now: Timestamp) -> ValkeyBackupStatus {
        ValkeyBackupStatus {
            phase: BackupPhase::Completed,
            message: success.remark.clone(),
            size: success.bytes.map(u64::cast_signed),
            keys: success.keys.map(u64::cast_signed),
            completed_at: Some(whole_seconds(now)),
            ..self.clone()
        }
    }

    fn failed(&self, cause: &str, now: Timestamp) -> ValkeyBackupStatus {
        ValkeyBackupStatus {
            phase: BackupPhase::Failed,
            message: Some(cause.to_owned()),
            completed_at: Some(whole_seconds(now)),
            ..self.clone()
        }
    }
}

/// The status of a backup whose source does not exist. `None` while its Job may still complete it.
pub fn without_source(backup: &Backup, source: &str, now: Timestamp) -> Option<ValkeyBackupStatus> {
    Some(match backup.job.as_ref().map(|job| &job.state) {
        Some(JobState::Running { .. }) => return None,
        Some(JobState::Ended(Ok(success))) => backup.status.completed(success, now),
        None if backup.status.phase == BackupPhase::Pending => ValkeyBackupStatus {
            message: Some(format!(
                "Waiting for {source}, which does not exist in this namespace."
            )),
            ..backup.status.clone()
        },
        _ => backup
            .status
            .failed(&format!("{source} was deleted while it ran."), now),
    })
}
