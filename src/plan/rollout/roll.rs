//! The ordered restart: every shard's replicas first; then each primary hands over and restarts as a replica.

use jiff::SignedDuration;

use super::due::{self, Cause, Hold};
use crate::model::reason::{Note, Reason};
use crate::model::time::later;
use crate::plan::snapshot::{DNS_PATIENCE, Knowledge, Member, Shard, Snapshot};
use crate::plan::{Failover, Health, Plan, Step};

/// How long a replica on an old template may take to sync before the template is blamed.
const SYNC_PATIENCE: SignedDuration = SignedDuration::from_mins(1);

/// Cluster DNS has several caches, and a fresh answer from one says nothing of the one that gave a stale answer.
pub fn note_stale_dns(s: &Snapshot, plan: &mut Plan) {
    let stale = &mut plan.state.dns_stale_until;
    stale.retain(|pod, _| s.member(pod).is_some());
    // What DNS had answered was lost with the state.
    if s.knowledge() == Knowledge::Lost {
        for member in s.members().filter(|member| member.started_lately(s.now)) {
            let started = member
                .pod
                .as_ref()
                .and_then(|pod| pod.running_since)
                .unwrap_or(s.now);
            stale
                .entry(member.name.clone())
                .or_insert(later(started, DNS_PATIENCE));
        }
    }
    for (member, until) in s
        .members()
        .filter_map(|member| Some((member, due::stale_until(s, member)?)))
    {
        let known = stale.entry(member.name.clone()).or_insert(until);
        if until > later(*known, SignedDuration::from_secs(1)) {
            *known = until;
        }
    }
}

/// A pod that does not come up on a template since mended or reverted is no use to its shard, so nothing delays it.
pub fn replace_broken(s: &Snapshot, health: &Health, plan: &mut Plan) {
    if !due::templates_are_known(s) {
        return;
    }
    for shard in &s.shards {
        let primary = health
            .primary(shard)
            .filter(|(primary, _)| health.is_sound(primary));
        let outdated = |member: &&Member| due::restart_cause(s, &plan.state, member) == Some(Cause::Template);
        for member in shard.staying().filter(outdated).collect::<Vec<_>>() {
            let cannot_start = member.trouble().is_some() && member.node.is_err() && !member.is_silent();
            let unready_since = member.pod.as_ref().and_then(|pod| pod.unready_since);
            let cannot_sync = primary
                .zip(unready_since)
                .is_some_and(|((primary, node), since)| {
                    let is_spare = node.owns_slots() || member.node.as_ref().is_ok_and(|own| own.keys == 0);
                    primary.name != member.name && is_spare && s.now >= later(since, SYNC_PATIENCE)
                });
            if cannot_start || cannot_sync {
                let note = Reason::Restarting.note(format!(
                    "Replacing {}, which never came up on its old template.",
                    member.name
                ));
                plan.take(Step::evict(member), note);
            }
        }
    }
}

pub fn plan(s: &Snapshot, health: &Health, plan: &mut Plan) {
    let state = plan.state.clone();
    let cause = |member: &Member| due::restart_cause(s, &state, member);
    let shards: Vec<&Shard> = s.shards.iter().filter(|shard| shard.size() > 0).collect();
    let all_due = || {
        shards
            .iter()
            .flat_map(|shard| shard.staying())
            .filter(|member| cause(member).is_some())
    };
    plan.outdated.extend(all_due().map(|member| member.name.clone()));
    let Some(first) = all_due().next() else { return };
    plan.progress
        .get_or_insert_with(|| Reason::Restarting.note(format!("{} is due to restart.", first.name)));

    let hold = due::hold(s);
    let is_due = |member: &Member| cause(member).is_some_and(|cause| hold.is_none() || cause == Cause::Drain);
    if let (Some(hold), false) = (&hold, all_due().any(is_due)) {
        return report_hold(s, hold, all_due().count(), plan);
    }
    plan.poll = true;
    if !plan.is_quiet() || health.is_migrating() || !due::templates_are_known(s) {
        return;
    }

    // A shard that only waits for a restarted replica uses up a place. Any other fault holds back all restarts.
    let (whole, disturbed): (Vec<&Shard>, Vec<&Shard>) =
        shards.iter().partition(|shard| health.is_whole(shard));
    let is_recovering = |shard: &Shard| {
        health
            .primary(shard)
            .is_some_and(|(primary, _)| health.is_sound(primary))
            && shard.members.iter().all(|member| {
                health.is_sound(member) || (cause(member).is_none() && member.trouble().is_none())
            })
    };
    let room = due::parallel_shards(s, |member| health.is_sound(member)).saturating_sub(disturbed.len());
    if let Some(shard) = disturbed.iter().find(|shard| room == 0 || !is_recovering(shard)) {
        plan.progress = Some(awaiting(health, shard));
        return;
    }

    let due_replica = |shard: &'_ Shard| health.successors(shard).find(|member| is_due(member)).cloned();
    let restarts: Vec<_> = whole
        .iter()
        .filter_map(|shard| due_replica(shard))
        .take(room)
        .collect();
    let has_due_primary = |shard: &&&Shard| health.primary(shard).is_some_and(|(primary, _)| is_due(primary));
    let replicas_are_done = whole
        .iter()
        .filter(has_due_primary)
        .all(|shard| due_replica(shard).is_none());
    if let Some(shard) = disturbed.iter().find(has_due_primary) {
        plan.progress = Some(awaiting(health, shard));
    } else if replicas_are_done && restarts.len() < room {
        // A pod that is joining holds up every failover, so all that there is room for go before the restarts.
        hand_over(s, health, whole.iter().filter(has_due_primary).copied(), plan);
    }
    if plan.is_quiet() {
        for member in &restarts {
            let why = cause(member).map(|cause| cause.to_string()).unwrap_or_default();
            plan.take(
                Step::evict(member),
                Reason::Restarting.note(format!("Restarting replica {}: {why}.", member.name)),
            );
        }
    }
}

fn hand_over<'a>(
    s: &Snapshot,
    health: &Health<'a>,
    shards: impl Iterator<Item = &'a Shard>,
    plan: &mut Plan,
) {
    for shard in shards {
        let Some((primary, _)) = health.primary(shard) else {
            continue;
        };
        if let Some(heir) = health
            .successors(shard)
            .find(|member| due::is_findable(s, &plan.state, member))
        {
            if !health.can_succeed(heir) {
                let message = format!("Waiting for every node to know the shard of {}.", heir.name);
                plan.progress = Some(Reason::AwaitingShard.note(message));
                continue;
            }
            let note = Reason::FailingOver.note(format!(
                "Promoting {}, so that {} can restart.",
                heir.name, primary.name
            ));
            return plan.take(
                Step::Promote {
                    pod: heir.name.clone(),
                    how: Failover::Graceful,
                },
                note,
            );
        }
        if let Some(heir) = health.successors(shard).next() {
            plan.progress = Some(Reason::AwaitingDNS.note(format!(
                "Waiting until DNS gives the new address of {}.",
                heir.name
            )));
        }
    }
}

fn awaiting(health: &Health, shard: &Shard) -> Note {
    let unsound = shard.members.iter().filter(|member| !health.is_sound(member));
    let pods = unsound
        .map(|member| member.name.as_str())
        .collect::<Vec<_>>()
        .join(", ");
    Reason::AwaitingShard.note(format!(
        "Waiting for {pods} to be up and in sync before the next restart."
    ))
}

fn report_hold(s: &Snapshot, hold: &Hold, pods: usize, plan: &mut Plan) {
    plan.progress = Some(match hold {
        Hold::Paused => {
            Reason::Paused.note(format!("{pods} pods wait to restart, as the rollout is paused."))
        }
        Hold::Until(opening) => {
            plan.wake_by(s.now, *opening);
            Reason::OutsideWindow.note(format!(
                "{pods} pods wait to restart until the window opens at {opening}."
            ))
        }
    });
}
