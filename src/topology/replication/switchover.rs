//! A planned change of primary, which loses no write and shows no client `READONLY`.
//!
//! 1. The successor is recorded, and the primary is fenced: its writers wait.
//! 2. Once the successor has every write, it is appointed and promoted. Any Sentinels are told, and the Service moves.
//! 3. The former primary's clients are disconnected, until none comes back. Then it is demoted.
//!
//! Each part is taken up from what is observed, and the fence never runs out, so the operator may die anywhere.

use jiff::{SignedDuration, Timestamp};

use super::commands::{self, Opening};
use super::sentinels;
use super::survey::{Reign, Server, Survey};
use crate::model::appointment::{Appointment, Switchover};
use crate::model::reason::Reason;
use crate::model::time::later;
use crate::plan::external::PROXY_LAG;
use crate::plan::snapshot::Member;
use crate::plan::{Plan, Step};

/// The longest that a working operator keeps writers waiting for one part.
pub const LONGEST_WAIT: SignedDuration = SignedDuration::from_secs(10);
/// A kube-proxy that is idle applies a change within about this time.
const USUAL_SERVICE_LAG: SignedDuration = SignedDuration::from_millis(200);
/// One that has just applied another change takes up to this much longer.
const SERVICE_LAG: SignedDuration = SignedDuration::from_secs(1);

/// What is due for a primary that has been replaced.
pub enum Retirement {
    WaitUntil(Timestamp),
    DisconnectClients,
    Demote,
}

/// How long a successor has to catch up, while its primary is fenced.
fn time_to_catch_up(survey: &Survey) -> SignedDuration {
    let patience = survey.patience_of_sentinels();
    patience.map_or(LONGEST_WAIT, |patience| LONGEST_WAIT.min(patience / 2))
}

/// How long a new primary stays fenced for want of replicas. After that its writers are refused, so it is the longer.
pub fn time_to_gain_replicas(survey: &Survey) -> SignedDuration {
    let patience = survey.patience_of_sentinels();
    patience.map_or(LONGEST_WAIT, |patience| LONGEST_WAIT.min(patience / 4 * 3))
}

pub fn begin(survey: &Survey, reign: Reign, heir: &Member) -> Vec<Step> {
    let switchover = Switchover {
        successor: heir.ordinal,
        switching_since: survey.s.now,
    };
    let appointment = Appointment {
        switchover: Some(switchover),
        ..reign.appointment.clone()
    };
    vec![
        commands::appoint(survey, appointment),
        commands::fence(reign.leader),
    ]
}

pub fn advance(survey: &Survey, reign: Reign, switchover: Switchover, plan: &mut Plan) {
    let leader = reign.leader;
    let heir = survey
        .server(switchover.successor)
        .filter(|heir| heir.node.is_in_sync_with(leader.node) && !heir.member.is_terminating());
    let deadline = later(switchover.switching_since, time_to_catch_up(survey));
    plan.poll = true;
    // Sentinels that cannot be told may choose another heir, under the same epoch.
    let may_go_on = leader.view.is_fenced && !survey.panel.may_have_untold_quorum();
    match heir.filter(|_| may_go_on) {
        Some(heir) if heir.node.offset >= leader.node.offset => {
            plan.progress = Some(Reason::FailingOver.note(format!("Sending clients to {}.", heir.name())));
            plan.stage([hand_over(survey, heir)]);
        }
        Some(heir) if survey.s.now < deadline => {
            let message = format!("Waiting for {} to have the last writes.", heir.name());
            plan.progress = Some(Reason::FailingOver.note(message));
        }
        _ => call_off(survey, reign, plan),
    }
}

fn hand_over(survey: &Survey, heir: Server) -> Step {
    // It has no replica yet, and its writers are to wait for one and not be refused.
    let opening = match survey.s.spec.failover.min_replicas {
        0 => Opening::Open,
        _ => Opening::Fenced,
    };
    let mut steps = vec![
        commands::appoint(survey, commands::appointment_of(survey, heir)),
        commands::promote(survey, heir, opening),
    ];
    steps.extend(sentinels::tell(survey, heir, survey.next_epoch()));
    steps.extend(commands::route(survey, heir));
    // At once, since a replica that gets one more ping from the former primary needs a full sync.
    let replicas = survey.others(heir).filter(|other| other.node.link_up);
    steps.extend(replicas.filter_map(|replica| commands::follow(replica, heir)));
    Step::InOrder(steps)
}

fn call_off(survey: &Survey, reign: Reign, plan: &mut Plan) {
    let appointment = Appointment {
        switchover: None,
        ..reign.appointment.clone()
    };
    let steps = vec![
        commands::appoint(survey, appointment),
        commands::lift_fence(survey, reign.leader),
    ];
    let message = format!(
        "{} stays the primary for now, as the switchover was cut short or its replica did not catch up.",
        reign.leader.name()
    );
    plan.take(Step::InOrder(steps), Reason::AwaitingShard.note(message));
}

/// A client that reconnects before the Service has moved comes back to the former primary. There it waits
/// behind the fence, where a replica would refuse it.
pub fn retirement(survey: &Survey, reign: Reign, former: Server) -> Retirement {
    let now = survey.s.now;
    // Without a fence it is taking writes that will be lost.
    let Some(route) = survey.route.filter(|_| former.view.is_fenced) else {
        return Retirement::Demote;
    };
    if route.to != Some(reign.leader.ordinal()) {
        return Retirement::WaitUntil(later(now, SERVICE_LAG));
    }
    let disconnected_at = reign.appointment.disconnected_at;
    let quiet_until = match disconnected_at {
        None => later(route.since, USUAL_SERVICE_LAG),
        Some(time) => later(time, SERVICE_LAG),
    };
    if now >= later(route.since, LONGEST_WAIT) {
        Retirement::Demote
    } else if now < quiet_until {
        Retirement::WaitUntil(quiet_until)
    } else if disconnected_at.is_none() || former.view.blocked_clients > survey.sentinels_waiting_on(former) {
        Retirement::DisconnectClients
    } else if survey.s.outside.is_open() && now < later(route.since, PROXY_LAG) {
        Retirement::WaitUntil(later(route.since, PROXY_LAG).min(later(now, USUAL_SERVICE_LAG)))
    } else {
        Retirement::Demote
    }
}
