//! Keeps a shard that has its primary in order: the Service leads to it, and every other server follows it.

use std::collections::BTreeSet;

use jiff::SignedDuration;

use super::copies::has_led_after;
use super::survey::{Reign, Server, Survey};
use super::switchover::{self, LONGEST_WAIT, Retirement};
use super::{commands, sentinels};
use crate::model::appointment::Appointment;
use crate::model::reason::{Note, Reason};
use crate::model::time::later;
use crate::plan::heir::{self, Urgency};
use crate::plan::snapshot::SETTLING;
use crate::plan::{Assessment, Plan, Roster, Step, repairs};

/// How long a former primary on an old template may fail to reach the new one before the template is blamed.
const LINK_PATIENCE: SignedDuration = SignedDuration::from_mins(1);
/// Three periods of the readiness probe.
const UNREADY_PATIENCE: SignedDuration = SignedDuration::from_secs(15);

pub fn plan(survey: &Survey, reign: Reign, topology: &dyn Assessment, plan: &mut Plan) {
    if let Some(switchover) = reign.appointment.switchover {
        return switchover::advance(survey, reign, switchover, plan);
    }
    let leader = reign.leader;
    let mut next = Appointment {
        in_sync: in_sync(survey, reign),
        has_served: reign.appointment.has_served || is_serving(survey, leader),
        ..reign.appointment.clone()
    };
    sentinels::settle_epoch(survey, reign, &mut next);
    let mut steps = sentinels::tell(survey, leader, next.epoch);
    steps.extend(commands::route(survey, leader));
    // A restarted container goes by the mark, and a new pod by the stored script. Until both have changed, the
    // primary could come back empty and take writes.
    let is_replicated = !survey.is_standalone();
    let replicas = survey.others(leader).filter(|other| !other.node.is_primary());
    for server in std::iter::once(leader).chain(replicas) {
        steps.extend(commands::mark(server, is_replicated));
    }
    let may_have_replicas = !survey.s.state.standalone.contains(&survey.shard.index);
    let is_hidden_by_dns = sentinels::cannot_find(survey, reign, plan);
    let would_be_deposed =
        is_hidden_by_dns || sentinels::would_depose(survey, reign) || sentinels::are_stuck_on(survey, reign);
    for other in survey.others(leader).filter(|other| !other.node.loading) {
        // After a change of port too. A primary that is stopping waits only while it has a replica.
        let keeps_link = leader.member.is_terminating() && other.node.is_in_sync_with(leader.node);
        // Sentinels that are out of reach may have replaced this primary, and then that volume has more.
        let may_be_their_choice =
            survey.panel.may_have_unseen_quorum() && has_led_after(reign.appointment, other);
        let is_kept_back = may_be_their_choice || (would_be_deposed && !other.node.link_up);
        if other.node.is_primary() && is_hidden_by_dns {
            // Demoted, it would be the replica with which they replace its successor.
            if !other.view.is_fenced {
                steps.extend([commands::fence(other), commands::disconnect_clients(other)]);
            }
            plan.wait_for_nodes(survey.awaiting_sentinels());
        } else if other.node.is_primary() {
            steps.extend(retire(survey, reign, other, &mut next, plan));
        } else if other.view.is_fenced {
            // A Sentinel that demotes a fenced primary leaves the fence, and then takes it for dead.
            steps.extend(commands::demote(other, leader));
        } else if may_have_replicas && !keeps_link && !is_kept_back && !other.points_at(leader) {
            steps.extend(commands::follow(other, leader));
        }
    }
    steps.extend(admit_writes(survey, reign, plan));

    if !steps.is_empty() || next != *reign.appointment {
        steps.insert(0, commands::appoint(survey, next));
        plan.stage([Step::InOrder(steps)]);
    } else if leader.member.is_terminating() {
        repairs::relieve_stopping_primary(survey.s, topology, survey.shard, plan);
    } else if let Some(stuck) = stuck_former_primary(survey, reign, topology.roster()) {
        // Not by eviction, since the budget is waiting for this very replica.
        let step = Step::delete(stuck.member);
        let message = format!(
            "Replacing {}, which does not sync on its old template.",
            stuck.name()
        );
        plan.take(step, Reason::Restarting.note(message));
    } else {
        relieve_unready_primary(survey, reign, topology, plan);
    }
    plan.problems.extend(too_few_replicas(survey, reign));
    follow_members(survey, topology.roster(), plan);
}

fn is_serving(survey: &Survey, leader: Server) -> bool {
    survey.is_routed_to(leader.ordinal()) && leader.member.is_in_service()
}

/// A replica keeps its place through a short break, since it may notice a primary's death before the operator does.
fn in_sync(survey: &Survey, reign: Reign) -> BTreeSet<u32> {
    let mut ordinals = BTreeSet::new();
    for member in &survey.shard.members {
        let was_in_sync = reign.appointment.in_sync.contains(&member.ordinal);
        let is_in_sync = match survey.server(member.ordinal) {
            Some(replica) => {
                survey.is_in_sync(replica, reign.leader) || (was_in_sync && survey.has_heard_lately(replica))
            }
            None => survey
                .replicas_in_reach(reign.leader)
                .any(|pod| pod == member.name),
        };
        ordinals.extend(is_in_sync.then_some(member.ordinal));
    }
    ordinals
}

fn retire(
    survey: &Survey,
    reign: Reign,
    former: Server,
    next: &mut Appointment,
    plan: &mut Plan,
) -> Option<Step> {
    let message = format!("Making former primary {} a replica.", former.name());
    plan.wait_for_nodes(Reason::FailingOver.note(message));
    match switchover::retirement(survey, reign, former) {
        Retirement::WaitUntil(time) => {
            plan.wake_by(survey.s.now, time);
            None
        }
        Retirement::DisconnectClients => {
            next.disconnected_at = Some(survey.s.now);
            Some(commands::disconnect_clients(former))
        }
        Retirement::Demote => {
            // A repeated attempt keeps the time, or each would write the record and so cause the next.
            let now = survey.s.now;
            let is_recent = |at: &_| now < later(*at, LONGEST_WAIT);
            next.demoted_at = next.demoted_at.filter(is_recent).or(Some(now));
            commands::demote(former, reign.leader)
        }
    }
}

/// Lifts a fence that has done its work, and applies `failover.minReplicas`. Both wait for the replicas, so
/// that neither gets a write refused.
fn admit_writes(survey: &Survey, reign: Reign, plan: &mut Plan) -> Option<Step> {
    let (leader, wanted) = (reign.leader, survey.s.spec.failover);
    let has_enough = survey.has_enough_replicas(leader);
    if leader.view.is_fenced {
        let deadline = later(reign.appointment.at, switchover::time_to_gain_replicas(survey));
        plan.wake_by(survey.s.now, deadline);
        return (has_enough || survey.s.now >= deadline).then(|| commands::lift_fence(survey, leader));
    }
    let differs = (leader.view.min_replicas, leader.view.max_lag) != (wanted.min_replicas, wanted.after);
    let is_raised = wanted.min_replicas > leader.view.min_replicas;
    (differs && (has_enough || !is_raised)).then(|| commands::set_min_replicas(survey, leader))
}

/// It stays Ready until a sync begins, so the core does not see that it is broken, and the rollout would wait for it.
fn stuck_former_primary<'a>(survey: &Survey<'a>, reign: Reign, roster: &Roster) -> Option<Server<'a>> {
    let demoted_at = reign.appointment.demoted_at.unwrap_or(reign.appointment.at);
    let is_due = survey.s.now >= later(demoted_at, LINK_PATIENCE)
        && roster.is_sound(reign.leader.member)
        && !survey.s.needs_new_template(survey.shard);
    survey.others(reign.leader).find(|other| {
        let is_outdated = other.member.pod.as_ref().is_some_and(|pod| !pod.template_current);
        is_due
            && is_outdated
            && !other.node.has_synced
            && other.member.is_ready()
            && !other.member.is_terminating()
    })
}

/// A Service leaves out a pod that is not Ready, as when its kubelet has stopped, though its server runs on.
fn relieve_unready_primary(survey: &Survey, reign: Reign, topology: &dyn Assessment, plan: &mut Plan) {
    let (leader, roster) = (reign.leader, topology.roster());
    let Some(since) = leader.member.pod.as_ref().and_then(|pod| pod.unready_since) else {
        return;
    };
    let is_overdue = survey.s.now >= later(since.max(reign.appointment.at), UNREADY_PATIENCE);
    let heirs = roster
        .sound_replicas(survey.shard)
        .filter(|(heir, _)| !survey.panel.would_call_down(heir));
    if is_overdue
        && roster.group(survey.shard.index).may_switch_at_once
        && let Some(heir) = heir::choose(heirs, Urgency::Gone)
    {
        let message = format!(
            "Promoting {}, as primary {} is not Ready.",
            heir.name,
            leader.name()
        );
        plan.take(topology.switch_over(heir), Reason::FailingOver.note(message));
    }
}

fn too_few_replicas(survey: &Survey, reign: Reign) -> Option<Note> {
    let leader = reign.leader;
    let (needed, present) = (leader.view.min_replicas, survey.replicas_in_reach(leader).count());
    let has_had_time = survey.s.now >= later(reign.appointment.at, SETTLING);
    (present < needed as usize && has_had_time).then(|| {
        Reason::WritesRefused.note(format!(
            "Primary {} refuses writes: it has {present} replicas in reach, and failover.minReplicas is {needed}. \
             Mend the replicas, or lower it.",
            leader.name()
        ))
    })
}

/// Polls for a member that is not sound yet, and has sound replicas tell when they lose their primary.
fn follow_members(survey: &Survey, roster: &Roster, plan: &mut Plan) {
    let replicas = roster.sound_replicas(survey.shard);
    for (replica, _) in replicas {
        plan.witnesses.insert(replica.name.clone());
        if let Some(note) = sentinels::obstacle(survey, replica) {
            plan.poll = true;
            plan.progress.get_or_insert(note);
        }
    }
    let Some(member) = survey
        .shard
        .members
        .iter()
        .find(|member| !roster.is_sound(member))
    else {
        return;
    };
    plan.poll = true;
    let reason = if survey.s.state.formed {
        Reason::Joining
    } else {
        Reason::Forming
    };
    let what = if member.is_terminating() || member.ordinal >= survey.shard.size() {
        "stop"
    } else {
        "be up and in sync"
    };
    plan.progress_unless_told(reason, format_args!("Waiting for {} to {what}.", member.name));
}
