//! Dates the copies of a shard's data that no offset compares, as after a restart.

use jiff::{SignedDuration, Timestamp};

use super::survey::{Server, Survey};
use crate::model::appointment::Appointment;
use crate::model::time::{CLOCK_SLACK, later};
use crate::plan::snapshot::Member;

/// Valkey's `repl-timeout`. A replica closes a silent link after this long, and counts its silence anew from then.
const LINK_TIMEOUT: SignedDuration = SignedDuration::from_mins(1);

/// Up to when a server has the shard's writes. `None` if it has none.
pub fn copy_time(survey: &Survey, last: &Appointment, server: Server) -> Option<Timestamp> {
    match server.view.silence {
        Some(_) => Some(silent_since(survey, server)),
        None if has_led_on(survey, last, server) => Some(later(survey.s.now, CLOCK_SLACK)),
        // It led before the last primary did.
        None if server.is_live_copy() => Some(last.at),
        None => server.view.volume_time,
    }
}

/// Whether this is a former primary that still takes writes, and whose heir's volume shows no sign of having led.
fn has_led_on(survey: &Survey, last: &Appointment, server: Server) -> bool {
    let has_never_led = |heir: Server| heir.view.volume_time.is_some() && !heir.view.volume_led;
    let is_open = server.is_placed_primary() && !server.view.is_fenced;
    is_open && last.in_sync.is_empty() && survey.server(last.primary).is_some_and(has_never_led)
}

/// While the operator is away, the record goes on naming a replica that has lost its link.
pub fn has_missed_writes(survey: &Survey, replica: Server, primary: Server) -> bool {
    primary.view.volume_time.is_some_and(|time| {
        // A snapshot may be from long before the primary stopped.
        let linked_until = if primary.node.appends {
            linked_until(survey, replica, time)
        } else {
            silent_since(survey, replica)
        };
        time > later(linked_until, CLOCK_SLACK)
    })
}

/// The same before the primary is back: it ran on after the replica had lost it, and will start from its volume.
pub fn returns_with_more(survey: &Survey, last: &Appointment, replica: Server) -> bool {
    survey.member(last.primary).is_some_and(|member| {
        let unready_since = member.pod.as_ref().and_then(|pod| pod.unready_since);
        let stopped_at = unready_since.unwrap_or(survey.s.now);
        !member.may_run_unseen()
            && may_hide_a_copy(survey, member)
            && !member.is_failing(survey.s.now)
            && stopped_at
                > later(
                    linked_until(survey, replica, stopped_at),
                    survey.patience() + CLOCK_SLACK,
                )
    })
}

/// A link that outlasted its primary was not closed by it, and may have been silent for the whole timeout.
fn linked_until(survey: &Survey, replica: Server, primary_stopped_at: Timestamp) -> Timestamp {
    let since = silent_since(survey, replica);
    if !replica.node.link_up && since > later(primary_stopped_at, CLOCK_SLACK) {
        later(since, -LINK_TIMEOUT)
    } else {
        since
    }
}

fn silent_since(survey: &Survey, replica: Server) -> Timestamp {
    later(survey.s.now, -replica.view.silence.unwrap_or_default())
}

pub fn may_hide_a_copy(survey: &Survey, member: &Member) -> bool {
    let has_volume = member.has_bound_claim && survey.s.spec.volumes_keep_data();
    member.node.is_err() && (member.may_run_unseen() || has_volume)
}
