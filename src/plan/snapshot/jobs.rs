//! What a snapshot holds of a resource's backups, and of the Jobs that move its data.

use jiff::{SignedDuration, Timestamp};

use crate::api::{BackupPhase, ValkeyBackupStatus};
use crate::model::job::{Failure, Location, Progress, Report, Task};
use crate::model::reason::Note;
use crate::model::time::later;

/// For a pod that cannot be made or started until a person mends something.
const PATIENCE_WHEN_BLOCKED: SignedDuration = SignedDuration::from_mins(1);
/// An autoscaler may have to add a machine for it.
const PATIENCE_WHEN_WAITING: SignedDuration = SignedDuration::from_mins(15);

#[derive(Clone, Debug, Default)]
pub struct Jobs {
    /// The ValkeyBackups that name this resource, oldest first.
    pub backups: Vec<Backup>,
    /// Where the next goes, with no path yet, or why none can be made. `None` unless one is pending.
    pub bucket: Option<Result<Location, String>>,
    /// What `spec.bootstrap` comes to. `None` once that has ended.
    pub origin: Option<Origin>,
    /// The Job of the stored attempt at it.
    pub load: Option<Job>,
    pub progress: Option<Progress>,
    /// The CRD of ValkeyBackup is not installed.
    pub lacks_crd: bool,
    /// Why none of this could be read, if it could not.
    pub unread: Option<Note>,
}

#[derive(Clone, Debug, Default)]
pub struct Backup {
    pub name: String,
    pub uid: String,
    pub created_at: Timestamp,
    pub is_scheduled: bool,
    pub status: ValkeyBackupStatus,
    /// Not read once the backup has ended.
    pub job: Option<Job>,
}

#[derive(Clone, Debug)]
pub enum Origin {
    Found(Box<Task>),
    /// A sentence on what may still come by itself.
    Awaited(String),
    /// A sentence on what a person must mend.
    Faulty(String),
}

#[derive(Clone, Debug)]
pub struct Job {
    pub created_at: Timestamp,
    pub state: JobState,
}

#[derive(Clone, Debug, PartialEq)]
pub enum JobState {
    /// With what the scheduler says, if anything.
    Waiting(Option<String>),
    /// With what keeps its pod from being made or started.
    Blocked(String),
    Running {
        pod: String,
        is_told_to_cut_over: bool,
    },
    Ended(Report),
}

impl Jobs {
    pub fn running_backup(&self) -> Option<&Backup> {
        self.backups
            .iter()
            .find(|backup| backup.has_begun() && !backup.status.phase.has_ended())
    }

    pub fn pending_backups(&self) -> impl Iterator<Item = &Backup> {
        self.backups.iter().filter(|backup| !backup.has_begun())
    }
}

impl Backup {
    /// Its status may not say so yet.
    fn has_begun(&self) -> bool {
        self.status.phase != BackupPhase::Pending || self.job.is_some()
    }
}

impl Job {
    /// When it is given up, unless it has started by then.
    pub fn deadline(&self) -> Option<Timestamp> {
        match self.state {
            JobState::Waiting(_) => Some(later(self.created_at, PATIENCE_WHEN_WAITING)),
            JobState::Blocked(_) => Some(later(self.created_at, PATIENCE_WHEN_BLOCKED)),
            JobState::Running { .. } | JobState::Ended(_) => None,
        }
    }

    /// `None` while it runs, or may yet.
    pub fn report(&self, now: Timestamp) -> Option<Report> {
        let trouble = match &self.state {
            JobState::Ended(report) => return Some(report.clone()),
            _ if self.deadline().is_none_or(|deadline| now < deadline) => return None,
            JobState::Blocked(trouble) | JobState::Waiting(Some(trouble)) => trouble.trim_end_matches('.'),
            _ => "did not start; see its events",
        };
        Some(Err(Failure::before_any_change(format!(
            "The Job's pod {trouble}."
        ))))
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.state, JobState::Ended(_))
    }
}
