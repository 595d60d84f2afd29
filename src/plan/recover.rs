//! Finds a new primary for a shard that is losing or has lost its own, and frees pods on dead machines.

use jiff::{SignedDuration, Timestamp};

use super::rollout::due;
use super::safety::Absence;
use super::workloads::claims;
use super::{Failover, Health, Plan, Step};
use crate::model::reason::Reason;
use crate::model::state::DataLoss;
use crate::model::time::{later, whole_seconds};
use crate::plan::snapshot::{Member, Shard, Snapshot};
use crate::topology::{Node, Peer};

/// How long a pod may be unreachable, or overstay its deletion, before it is taken for lost.
const LOST_AFTER: SignedDuration = SignedDuration::from_secs(30);
const REPORT_LOSS_FOR: SignedDuration = SignedDuration::from_hours(24);

pub fn plan(s: &Snapshot, health: &Health, plan: &mut Plan) {
    let over = |loss: &mut DataLoss| {
        s.now >= later(loss.at, REPORT_LOSS_FOR) || s.spec.acknowledged_loss == Some(loss.at.to_string())
    };
    plan.state.data_loss.take_if(over);
    for shard in &s.shards {
        hand_over(s, health, shard, plan);
        reunite(health, shard, plan);
        free_lost_pods(s, health, shard, plan);
    }
    for owner in health.missing_owners.values() {
        succeed(s, health, owner, plan);
    }
}

/// A primary whose pod is being deleted waits a few seconds for this before it stops.
fn hand_over(s: &Snapshot, health: &Health, shard: &Shard, plan: &mut Plan) {
    let Some((leaving, primary)) = health
        .primary(shard)
        .filter(|(member, _)| member.is_terminating())
    else {
        return;
    };
    plan.poll = true;
    if !health.is_not_overrated(primary) {
        return;
    }
    let synced = shard
        .nodes()
        .filter(|(member, node)| node.follows(primary.id()) && node.link_up && !member.is_terminating());
    if let Some((heir, _)) = synced.min_by_key(|(member, _)| !due::is_findable(s, &plan.state, member)) {
        let note = Reason::FailingOver.note(format!(
            "Promoting {}, as primary {} is stopping.",
            heir.name, leaving.name
        ));
        plan.take(
            Step::Promote {
                pod: heir.name.clone(),
                how: Failover::Graceful,
            },
            note,
        );
    }
}

/// A failover just after a migration leaves the moved slots with the former primary.
fn reunite(health: &Health, shard: &Shard, plan: &mut Plan) {
    let mut owners: Vec<_> = shard
        .nodes()
        .filter(|(_, node)| node.owns_slots() && !node.is_held() && health.is_agreed(node))
        .collect();
    owners.sort_by_key(|(_, node)| node.myself.slots.len());
    if let ([(donor, from), .., (receiver, to)], false) = (&owners[..], health.is_migrating()) {
        let note = Reason::MigratingSlots.note(format!(
            "Moving the slots of {} to {}, as their shard has two primaries.",
            donor.name, receiver.name
        ));
        plan.take(
            Step::MigrateSlots {
                pod: donor.name.clone(),
                slots: from.myself.slots.clone(),
                to: to.id().clone(),
            },
            note,
        );
    }
}

fn succeed(s: &Snapshot, health: &Health, owner: &Peer, plan: &mut Plan) {
    let name = owner.pod.as_deref().unwrap_or(&owner.id);
    let absence = health.absence(owner);
    let followers = s.nodes().filter(|(_, node)| node.follows(&owner.id));
    let heir =
        followers.max_by_key(|(member, node)| (node.holds_data(), !member.is_terminating(), node.offset));
    let how = health.failover_from(&owner.id, heir.map(|(_, node)| node));
    let shard = health
        .place_of(owner)
        .map(|(shard, _)| shard)
        .or(heir.map(|(member, _)| member.shard));
    // Slots are served empty only once the loss is on record.
    let may_give_up = plan.stores_state && !copy_may_return(s, health, shard, owner);

    // A link that is still up may belong to a primary whose pod was only removed from the API server.
    let replaced = s.member(name).is_some_and(|member| member.node.is_ok());
    let is_gone = |heir: &Node| absence == Absence::Final && (replaced || !heir.link_up);
    // With a quorum Valkey elects a successor itself. Without one, both the replica and kubelet must call it down.
    let is_down = |heir: &Node| {
        let suspected = heir.peer(&owner.id).is_some_and(|peer| peer.failing);
        how == Failover::Takeover
            && heir.has_synced
            && suspected
            && !s.member(name).is_some_and(Member::is_ready)
    };
    // Slots that had only just arrived are missing from the claim of a replica that took over by itself.
    let successor = (shard.and_then(|shard| s.shards.get(shard as usize))).and_then(|shard| {
        shard
            .nodes()
            .find(|(_, node)| node.owns_slots() && node.myself.epoch >= owner.epoch)
    });
    let left_behind = owner.slots.without(&health.claimed_slots());
    match heir {
        Some((member, node)) if !health.knows_of_moves(node) => {
            plan.wait_for_nodes(Reason::PrimaryLost.note(format!(
                "Waiting for {} to hear which slots have left primary {name}.",
                member.name
            )))
        }
        None if absence == Absence::Final
            && may_give_up
            && !left_behind.is_empty()
            && let Some((member, node)) = successor =>
        {
            let note = Reason::PrimaryLost.note(format!(
                "Giving {} the slots that had just moved to primary {name}, which is gone. Keys that had not reached it are lost.",
                member.name
            ));
            plan.take(Step::assign(s, member, node, left_behind), note);
        }
        Some((member, node)) if node.holds_data() && (is_gone(node) || is_down(node)) => {
            let note =
                Reason::PrimaryLost.note(format!("Promoting {}, as primary {name} is gone.", member.name));
            plan.take(
                Step::Promote {
                    pod: member.name.clone(),
                    how,
                },
                note,
            );
        }
        // New writes would go with a pod that is stopping.
        Some((member, node)) if is_gone(node) && may_give_up && !member.is_terminating() => {
            record_loss(s.now, [member.shard], plan);
            plan.stage([Step::Promote {
                pod: member.name.clone(),
                how,
            }]);
            plan.poll = true;
        }
        // Once it is forgotten, its slots have no owner and are assigned anew.
        None if absence == Absence::Final && may_give_up => {
            let knowing = s.nodes().filter(|(_, node)| node.peer(&owner.id).is_some());
            plan.stage(knowing.map(|(member, _)| Step::Forget {
                pod: member.name.clone(),
                node: owner.id.clone(),
            }));
            plan.poll = true;
        }
        _ => plan.wait_for_nodes(
            Reason::PrimaryLost.note(format!("Waiting for primary {name}, or for a failover.")),
        ),
    }
}

/// Whether the keys of a missing primary may still be somewhere. With no `shard`, that could be any.
fn copy_may_return(s: &Snapshot, health: &Health, shard: Option<u32>, owner: &Peer) -> bool {
    // A replica that was cut off during a failover still follows the primary from before it.
    let has_earlier_copy = |node: &Node| {
        let primary = node.myself.follows.as_deref();
        node.holds_data()
            && primary.is_some_and(|id| id != owner.id && health.missing_owners.contains_key(id))
    };
    let is_hidden =
        |member: &Member| shard.is_none_or(|shard| shard == member.shard) && health.may_hide_a_copy(member);
    s.members().any(is_hidden)
        || s.nodes()
            .any(|(member, node)| Some(member.shard) == shard && has_earlier_copy(node))
        || shard.is_some_and(|shard| claims::size_to_rescue(s, health, shard).is_some())
}

pub fn record_loss(now: Timestamp, shards: impl IntoIterator<Item = u32>, plan: &mut Plan) {
    if plan.state.formed {
        let same_incident = |loss: &DataLoss| now < later(loss.at, SignedDuration::from_mins(1));
        let earlier = plan.state.data_loss.take().filter(same_incident);
        let mut loss = earlier.unwrap_or(DataLoss {
            shards: Default::default(),
            at: whole_seconds(now),
        });
        loss.shards.extend(shards);
        plan.state.data_loss = Some(loss);
    }
}

/// A StatefulSet never replaces a pod on a dead machine. One with a volume is left to Kubernetes, which
/// alone can tell when the volume is free.
fn free_lost_pods(s: &Snapshot, health: &Health, shard: &Shard, plan: &mut Plan) {
    let primary = health.primary(shard).filter(|(_, node)| node.owns_slots());
    for member in shard
        .members
        .iter()
        .filter(|member| member.node.is_err() && !s.spec.is_persistent())
    {
        let Some(pod) = &member.pod else { continue };
        // Its kubelet may be gone while its server runs on, with keys that can still be saved.
        let is_heard =
            |peer: &Peer| peer.pod.as_ref() == Some(&member.name) && peer.ip == pod.ip && !peer.failing;
        let is_heard_by = |node: &Node| node.peers.iter().any(is_heard);
        if primary.map_or_else(
            || s.nodes().any(|(_, node)| is_heard_by(node)),
            |(_, node)| is_heard_by(node),
        ) {
            continue;
        }
        let failing =
            primary.is_some_and(|(_, node)| node.peers.iter().any(|peer| peer.ip == pod.ip && peer.failing));
        let unready = pod.unready_since.filter(|_| failing && member.is_silent());
        let Some(lost_at) = unready
            .into_iter()
            .chain(pod.deletion_deadline)
            .min()
            .map(|since| later(since, LOST_AFTER))
        else {
            continue;
        };
        plan.wake_by(s.now, lost_at);
        if s.now >= lost_at {
            let note =
                Reason::PodReplaced.note(format!("Replacing {}, which no longer answers.", member.name));
            plan.take(
                Step::ForceDelete {
                    pod: member.name.clone(),
                    uid: pod.uid.clone(),
                },
                note,
            );
        }
    }
}
