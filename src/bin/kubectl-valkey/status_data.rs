//! The lines of `status` about the data: hibernation, where it comes from, and its backups.

use jiff::Timestamp;
use valkey_tls_operator::api::{BackupStatus, BootstrapPhase, BootstrapStatus};

use crate::output::{self, Tone, field};
use crate::summary::Summary;
use crate::time;

pub fn lines(summary: &Summary, now: Timestamp) -> String {
    let mut text = String::new();
    if summary.spec.hibernates() {
        text += &field("To wake", summary.wake_command());
    }
    if let Some(status) = &summary.status.bootstrap {
        text += &field("Bootstrap", bootstrap(status, now));
    }
    if let Some(status) = &summary.status.backup {
        text += &field("Backup", backups(status, now).join("\n"));
    }
    text
}

fn bootstrap(status: &BootstrapStatus, now: Timestamp) -> String {
    let mut facts = vec![format!("{:?}", status.phase)];
    facts.extend(status.keys.map(|keys| format!("{} loaded", output::keys(keys))));
    if status.phase == BootstrapPhase::Following {
        // With the link down, the last lag that is known would look better than it is.
        match (status.source_lost_at, status.lag_bytes) {
            (Some(lost), _) => {
                facts.push(Tone::Bad.paint(format!("source lost {}", time::relative(lost, now))))
            }
            (None, Some(lag)) => facts.push(format!("{} behind the source", output::bytes(lag))),
            (None, None) => {}
        }
    }
    facts.join(", ")
}

fn backups(status: &BackupStatus, now: Timestamp) -> Vec<String> {
    let mut lines = vec![match (&status.last_completed, status.last_completed_at) {
        (Some(name), Some(at)) => format!("{name} completed {}", time::date(at, now)),
        _ => "none has completed".to_owned(),
    }];
    if let (Some(name), Some(at)) = (&status.last_failed, status.last_failed_at)
        && Some(at) > status.last_completed_at
    {
        lines.push(Tone::Bad.paint(format!("{name} failed {}", time::date(at, now))));
    }
    if let Some(name) = &status.running {
        lines.push(Tone::Busy.paint(format!("{name} is running")));
    } else if let Some(due) = status.due_at.filter(|due| *due < now) {
        lines.push(Tone::Bad.paint(format!("overdue since {}", time::date(due, now))));
    }
    lines.extend(
        status
            .next_at
            .map(|next| format!("next at {}", time::date(next, now))),
    );
    lines
}
