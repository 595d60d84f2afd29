//! Words for `status.fleet`: the operator's pause of all restarts, and a resource's turn to restart.

use valkey_tls_operator::api::Turn;

use crate::summary::Summary;

fn is_paused(summary: &Summary) -> bool {
    let fleet = summary.status.fleet.as_ref();
    fleet.is_some_and(|fleet| fleet.paused == Some(true))
}

pub fn turn(summary: &Summary) -> Option<Turn> {
    summary.status.fleet.as_ref()?.turn
}

fn position(summary: &Summary) -> Option<i32> {
    summary.status.fleet.as_ref()?.position
}

pub fn pause_note(summary: &Summary) -> Option<String> {
    is_paused(summary).then(|| "The operator's fleet.paused holds the restarts of every resource.".into())
}

pub fn turn_note(summary: &Summary) -> Option<String> {
    let place = position(summary).map_or(String::new(), |position| format!(" at place {position}"));
    Some(match turn(summary)? {
        Turn::Queued => format!("Queued{place} to restart for its certificate."),
        Turn::Held => {
            format!("Held{place}: the queue stands still, since several others in a row got stuck.")
        }
        Turn::Restarting => "It has its turn to restart for its certificate.".into(),
        Turn::Stuck => "Its restarts got stuck, so it gave up its turn.".into(),
    })
}

/// The same, but only if the turn holds it up.
pub fn delay_note(summary: &Summary) -> Option<String> {
    turn_note(summary).filter(|_| turn(summary) != Some(Turn::Restarting))
}

/// Both in short, such as `queued #3`.
pub fn tags(summary: &Summary) -> impl Iterator<Item = String> {
    let place = position(summary).map_or(String::new(), |position| format!(" #{position}"));
    let turn = turn(summary).and_then(|turn| match turn {
        Turn::Queued => Some(format!("queued{place}")),
        Turn::Held => Some(format!("held{place}")),
        Turn::Stuck => Some("stuck".into()),
        Turn::Restarting => None,
    });
    is_paused(summary)
        .then(|| "fleet paused".into())
        .into_iter()
        .chain(turn)
}
