//! A primary that starts after an unclean stop is held: its volume may lack writes that its replicas have.
//! It leads again only once the copies are compared.

use jiff::SignedDuration;

use super::{Health, Plan, Step};
use crate::model::reason::Reason;
use crate::model::time::later;
use crate::plan::snapshot::{Member, Snapshot};
use crate::topology::Node;

/// For the rounding of two times to seconds, on the clocks of different machines.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_secs(3);
/// An AOF lacks a second or two at most, which is not worth a longer outage.
const PATIENCE_WITH_AOF: SignedDuration = SignedDuration::from_mins(1);

pub enum Comparison<'a> {
    Leads,
    YieldsTo(&'a Member, &'a Node),
    /// For a copy that cannot be seen yet.
    WaitsFor(&'a Member),
}

pub fn plan(s: &Snapshot, health: &Health, plan: &mut Plan) {
    for (member, node) in s.nodes().filter(|(_, node)| node.is_held()) {
        let name = &member.name;
        let waiting = |for_what: &str| {
            Reason::ComparingCopies.note(format!(
                "Primary {name} stopped uncleanly, and takes no write until {for_what}."
            ))
        };
        match compare(s, health, member, node) {
            Comparison::YieldsTo(heir, replica) if is_known_to(replica, member, node) && health.knows_of_moves(replica) => {
                let note = Reason::PrimaryLost.note(format!(
                    "Promoting {}, as primary {name} stopped uncleanly and its volume may be behind.",
                    heir.name
                ));
                plan.take(Step::Promote { pod: heir.name.clone(), how: health.failover_from(node.id(), Some(replica)) }, note);
            }
            Comparison::WaitsFor(other) if other.node.is_err() => plan.wait_for_nodes(waiting(&format!(
                "{0} answers, which may have newer keys. If that copy is lost, delete the pod {0} and its volume claim",
                other.name
            ))),
            _ => plan.wait_for_nodes(waiting("its keys are compared with those of its replicas")),
        }
    }
}

/// The vote needs the two to have found each other, and an heir takes only the slots that it has heard of.
fn is_known_to(heir: &Node, held: &Member, primary: &Node) -> bool {
    let address = held.pod.as_ref().and_then(|pod| pod.ip);
    heir.peer(primary.id())
        .is_some_and(|seen| seen.ip == address && seen.slots == primary.myself.slots)
}

pub fn compare<'a>(s: &'a Snapshot, health: &Health, member: &'a Member, node: &Node) -> Comparison<'a> {
    let Some(shard) = s.shards.get(member.shard as usize) else {
        return Comparison::WaitsFor(member);
    };
    let is_only_primary = health
        .primary(shard)
        .is_some_and(|(primary, _)| primary.name == member.name);
    // A failover just after a migration leaves it the moved slots, which nobody else claims.
    let keeps_a_part = health.is_agreed(node) && !health.misses_owner(shard);
    if !(is_only_primary || keeps_a_part) || shard.nodes().any(|(_, any)| any.loading) {
        return Comparison::WaitsFor(member);
    }
    let replicas = || shard.nodes().filter(|(_, replica)| replica.follows(node.id()));
    let newer = || replicas().filter(|(_, replica)| is_newer(s, replica, node));
    // A former primary has never synced, and may still be the furthest.
    let furthest = replicas()
        .filter(|(_, replica)| replica.keys > 0 || is_newer(s, replica, node))
        .max_by_key(|(other, replica)| (replica.offset, replica.has_synced, !other.is_terminating()));
    let unseen = shard
        .members
        .iter()
        .find(|other| may_be_newer(s, health, other, member, node));
    let yields = newer().any(|(_, replica)| replica.has_synced || unseen.is_none());
    match (furthest, unseen) {
        (Some((heir, replica)), _) if yields => Comparison::YieldsTo(heir, replica),
        (_, Some(other)) => Comparison::WaitsFor(other),
        _ => Comparison::Leads,
    }
}

/// A replica that was still linked at the volume's last write has all that WAIT confirmed. Offsets tell
/// only where both come from snapshots, since an AOF holds none.
fn is_newer(s: &Snapshot, replica: &Node, primary: &Node) -> bool {
    let linked_until = later(s.now, CLOCK_SLACK - replica.link_down_for.unwrap_or_default());
    let outlasted_volume = replica.has_synced && Some(linked_until) >= primary.held_with_data_of;
    let is_further = !primary.appends && replica.offset > primary.offset;
    // A full sync that broke off leaves a replica empty.
    (outlasted_volume || is_further) && (replica.keys > 0 || primary.keys == 0)
}

fn may_be_newer(s: &Snapshot, health: &Health, other: &Member, held: &Member, primary: &Node) -> bool {
    let was_its_replica = (primary.peers.iter())
        .any(|peer| peer.pod.as_ref() == Some(&other.name) && peer.follows.as_ref() == Some(primary.id()));
    let started = held.pod.as_ref().and_then(|pod| pod.running_since);
    let is_patient = started.is_none_or(|at| s.now < later(at, PATIENCE_WITH_AOF));
    was_its_replica
        && if primary.appends {
            other.is_silent() && is_patient
        } else {
            health.may_hide_a_copy(other)
        }
}
