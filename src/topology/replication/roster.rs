//! Tells the core what appointments and links mean for each shard and member.

use super::survey::{Reign, Server, Survey};
use super::switchover::LONGEST_WAIT;
use super::{pool, sentinels};
use crate::model::reason::{Note, Reason};
use crate::model::time::{later, whole_seconds};
use crate::plan::repairs::Hearsay;
use crate::plan::snapshot::{Member, Snapshot};
use crate::plan::{Group, Place, Roster, Standing};
use crate::topology::sentinel::Panel;

/// Writers wait while a successor catches up, so it may not start further behind than this, in bytes.
const LONGEST_CATCH_UP: u64 = 32 << 20;

pub fn of(s: &Snapshot, surveys: &[Survey], panel: Panel) -> Roster {
    let mut groups: Vec<Group> = surveys.iter().map(group).collect();
    // From the last shard down, so that the shards that clients are told of have no gap.
    let surplus = groups.iter_mut().zip(surveys).skip(s.spec.shards as usize).rev();
    for (group, _) in surplus.take_while(|(_, survey)| pool::may_remove(survey)) {
        group.is_drained = true;
    }
    let mut in_use = groups.iter().filter(|group| !group.is_new && !group.is_drained);
    let staying = surveys.iter().zip(&groups).filter(|(_, group)| !group.is_drained);
    Roster {
        is_formed: groups
            .iter()
            .take(s.spec.shards as usize)
            .all(|group| !group.is_new),
        is_available: groups.iter().any(|group| !group.is_new) && in_use.all(|group| group.is_available),
        is_moving_keys: false,
        absent_primaries: staying.filter_map(|(survey, _)| absent_primary(survey)).collect(),
        sentinels_in_touch: panel
            .staying()
            .filter(|sentinel| panel.is_in_touch(sentinel))
            .count() as u32,
        restarting_sentinels: panel.restarting().map(|sentinel| sentinel.name.clone()).collect(),
        groups,
    }
}

fn group(survey: &Survey) -> Group {
    let reign = survey.reign();
    let members = survey.shard.members.iter();
    Group {
        primary: reign.map(|reign| reign.leader.ordinal()),
        members: members.map(|member| standing(survey, reign, member)).collect(),
        is_available: is_available(survey),
        may_switch_at_once: reign.is_some_and(|reign| is_steady(survey, reign))
            && !survey.panel.may_have_untold_quorum(),
        lacks_its_keys: reign.is_none() && survey.has_served(),
        is_drained: false,
        is_new: !survey.has_served(),
    }
}

fn standing(survey: &Survey, reign: Option<Reign>, member: &Member) -> Standing {
    let Some(server) = survey.server(member.ordinal) else {
        let is_unheard = survey.hearsay(member) != Hearsay::Alive;
        return Standing {
            is_cut_off: is_unheard,
            has_no_role: is_unheard && reign.is_some(),
            may_lead_unseen: survey
                .last
                .as_ref()
                .is_some_and(|last| last.primary == member.ordinal),
            has_answered_before: survey.recorded.is_some_and(|recorded| {
                let ran_then = member
                    .running_since()
                    .is_some_and(|since| since < whole_seconds(recorded.at));
                recorded.primary == member.ordinal && !recorded.process.is_empty() && ran_then
            }),
            ..Standing::default()
        };
    };
    let leads = reign.is_some_and(|reign| reign.leader.ordinal() == member.ordinal);
    let follows = reign.is_some_and(|reign| survey.is_in_sync(server, reign.leader));
    let is_in_order = follows || (leads && reign.is_some_and(|reign| is_at_rest(survey, reign)));
    // A successor is about to be a primary with no replica, so the budget must close before that.
    let is_switching = reign.is_some_and(|reign| reign.appointment.switchover.is_some());
    Standing {
        is_sound: is_in_order && member.is_ready() && !member.is_terminating(),
        may_not_lead: reign.and_then(|reign| obstacle_to_leading(survey, reign, server)),
        is_cut_off: !leads && (!follows || is_switching),
        has_no_role: !leads && !follows,
        // A replica takes any server at its primary's address for that primary, an empty one too.
        may_serve_replicas: leads || follows || server.node.serves_replicas,
        ..Standing::default()
    }
}

/// No part of a switchover is left to do, and no Sentinel is about to make one.
pub fn is_steady(survey: &Survey, reign: Reign) -> bool {
    reign.appointment.switchover.is_none()
        && !survey.sentinels_are_deciding()
        && !reign.leader.view.is_fenced
        && !survey.others(reign.leader).any(|other| other.node.is_primary())
}

fn is_at_rest(survey: &Survey, reign: Reign) -> bool {
    is_steady(survey, reign) && survey.is_routed_to(reign.leader.ordinal()) && reign.appointment.has_served
}

fn obstacle_to_leading(survey: &Survey, reign: Reign, heir: Server) -> Option<Note> {
    let is_behind = reign.leader.node.offset.saturating_sub(heir.node.offset) > LONGEST_CATCH_UP;
    let own = (is_behind || !is_steady(survey, reign)).then(|| {
        Reason::AwaitingShard.note(format!(
            "Waiting for {} to catch up with its primary.",
            heir.name()
        ))
    });
    own.or_else(|| sentinels::obstacle(survey, heir.member))
}

/// A primary that only the operator cannot reach still serves.
fn is_available(survey: &Survey) -> bool {
    let Some(last) = &survey.last else {
        return false;
    };
    if !survey.is_routed_to(last.primary) {
        return is_handing_over(survey);
    }
    let unseen = survey.member(last.primary).filter(|member| member.node.is_err());
    // A standalone server that has restarted serves before it is appointed.
    let is_primary = survey
        .server(last.primary)
        .is_some_and(|server| server.node.is_primary());
    is_primary || unseen.is_some_and(|member| survey.hearsay(member) == Hearsay::Alive)
}

/// The heir leads, and writers wait behind the former primary's fence for the Service to move.
fn is_handing_over(survey: &Survey) -> bool {
    let routed = survey.route.and_then(|route| survey.server(route.to?));
    let is_recent = |reign: Reign| survey.s.now < later(reign.appointment.at, LONGEST_WAIT);
    survey.reign().is_some_and(is_recent) && routed.is_some_and(|former| former.view.is_fenced)
}

fn absent_primary(survey: &Survey) -> Option<Place> {
    let ordinal = survey.last.as_ref()?.primary;
    survey.server(ordinal).is_none().then_some(Place {
        shard: survey.shard.index,
        ordinal,
    })
}
