//! Forms the cluster and keeps it formed: every node knows the others, has its role, and forgets the dead.

use std::collections::BTreeSet;

use jiff::SignedDuration;

use super::safety::Absence;
use super::workloads::claims;
use super::{Health, Plan, Step, recover};
use crate::model::reason::Reason;
use crate::model::time::later;
use crate::plan::snapshot::{Member, Shard, Snapshot};
use crate::topology::{Node, Peer, Slots};

const MOST_EAGER_NODES: usize = 12;
const GOSSIP_PATIENCE: SignedDuration = SignedDuration::from_secs(5);

pub fn plan(s: &Snapshot, health: &Health, plan: &mut Plan) {
    plan.state.formed |= health.claimed_slots() == Slots::all();
    let unowned = health.unowned_slots();
    let assigning = plan.stores_state && !unowned.is_empty() && assign(s, health, &unowned, plan);
    // Only a node that knows no other can be given its epoch, so the first slots come before any meeting.
    if assigning || unowned != Slots::all() {
        plan.stage(meetings(s));
        plan.stage(s.shards.iter().flat_map(|shard| replications(health, shard)));
        plan.stage(forgettings(s, health));
        plan.stage(eager_pings(s));
        // Two that bump at once would collide.
        plan.stage(s.shards.iter().find_map(|shard| epoch_bump(s, health, shard)));
    }
    describe(s, health, plan);
}

/// Gives slots that nobody owns to the shards that have none.
fn assign(s: &Snapshot, health: &Health, unowned: &Slots, plan: &mut Plan) -> bool {
    let wanted = s.shards.iter().take(s.spec.shards as usize);
    let Some(mut primaries) = wanted
        .map(|shard| health.primary(shard))
        .collect::<Option<Vec<_>>>()
    else {
        return false;
    };
    // Pod 0 is worth a moment's wait, so that a new cluster's roles are the ones that people expect.
    let first_pod_is_coming =
        |member: &Member| member.ordinal == 0 && member.node.is_err() && member.trouble().is_none();
    if s.members()
        .any(|member| health.may_remember_peers(member) || first_pod_is_coming(member))
        || s.shards
            .iter()
            .any(|shard| claims::size_to_rescue(s, health, shard.index).is_some())
    {
        return false;
    }
    primaries.sort_by_key(|(_, node)| node.myself.slots.len());
    primaries.truncate(
        primaries
            .iter()
            .filter(|(_, node)| !node.owns_slots())
            .count()
            .max(1),
    );
    if primaries.iter().any(|(_, node)| is_meeting_owners(s, node)) {
        return false;
    }
    recover::record_loss(s.now, primaries.iter().map(|(member, _)| member.shard), plan);

    let mut rest = unowned.clone();
    let mut steps = Vec::new();
    for (done, (member, node)) in primaries.iter().enumerate() {
        let slots = rest.take(rest.len().div_ceil((primaries.len() - done) as u32));
        rest = rest.without(&slots);
        steps.extend((!slots.is_empty()).then(|| Step::assign(s, member, node, slots)));
    }
    plan.stage(steps);
    true
}

/// Such a node can no longer be given an epoch, and does not yet know which one to go beyond.
fn is_meeting_owners(s: &Snapshot, node: &Node) -> bool {
    let mut owners = s
        .nodes()
        .filter(|(_, owner)| owner.owns_slots() && owner.id() != node.id());
    let is_heard = |owner: &Node| {
        node.peer(owner.id())
            .is_some_and(|seen| seen.epoch >= owner.myself.epoch)
    };
    !node.peers.is_empty() && !owners.all(|(_, owner)| is_heard(owner))
}

/// Of two strangers, the one that knows fewer nodes calls. A node that has another at an old address calls too.
fn meetings(s: &Snapshot) -> Vec<Step> {
    let staying = || s.nodes().filter(|(member, _)| !member.is_terminating());
    let mut steps = Vec::new();
    for (member, node) in staying() {
        for (other_member, other) in staying().filter(|(_, other)| other.id() != node.id()) {
            let Some(ip) = other_member.pod.as_ref().and_then(|pod| pod.ip) else {
                continue;
            };
            let calls = match node.peer(other.id()) {
                Some(peer) => peer.ip != Some(ip) || has_news_for(node, other),
                None => {
                    other.peer(node.id()).is_some()
                        || (node.peers.len(), &member.name) < (other.peers.len(), &other_member.name)
                }
            };
            if calls
                && !node
                    .peers
                    .iter()
                    .any(|peer| peer.handshake && peer.ip == Some(ip))
            {
                steps.push(Step::Meet {
                    pod: member.name.clone(),
                    ip,
                });
            }
        }
    }
    steps
}

/// A new replica's announcement misses the nodes that it had no link to yet, and the next ping may be
/// seconds away. A MEET carries its role too.
fn has_news_for(node: &Node, other: &Node) -> bool {
    node.link_up
        && other
            .peer(node.id())
            .is_some_and(|seen| seen.follows != node.myself.follows)
}

/// A new node learns its peers' shards and host names only from pings, which may be seven seconds apart.
fn eager_pings(s: &Snapshot) -> Vec<Step> {
    let has_much_to_learn = |node: &Node| node.peers.iter().any(|peer| !peer.failing && node.splits(peer));
    let mut room = MOST_EAGER_NODES;
    let change = |(member, node): (&Member, &Node)| {
        let on = room > 0 && has_much_to_learn(node);
        room -= usize::from(on);
        (on != node.pings_eagerly).then(|| Step::PingEagerly {
            pod: member.name.clone(),
            on,
        })
    };
    s.nodes().filter_map(change).collect()
}

/// A late message from a replica's time as an empty primary can leave a peer with that role and epoch, and the
/// peer then ignores the replica for good. A replica speaks with its primary's epoch, so raising that is the cure.
fn epoch_bump(s: &Snapshot, health: &Health, shard: &Shard) -> Option<Step> {
    let (leader, primary) = health
        .primary(shard)
        .filter(|(member, _)| health.is_sound(member))?;
    let is_ignored = |(member, node): (&Member, &Node)| {
        let has_had_time = (member.pod.as_ref().and_then(|pod| pod.running_since))
            .is_some_and(|since| s.now >= later(since, GOSSIP_PATIENCE));
        let is_stale = |seen: &Peer| {
            seen.follows.is_none() && seen.slots.is_empty() && seen.epoch > primary.myself.epoch
        };
        has_had_time
            && node.link_up
            && node.follows(primary.id())
            && !health.is_agreed(node)
            && s.nodes()
                .any(|(_, witness)| witness.peer(node.id()).is_some_and(is_stale))
    };
    (shard.nodes().any(is_ignored) && !health.is_migrating()).then(|| Step::BumpEpoch {
        pod: leader.name.clone(),
    })
}

/// Replicating drops a node's data, so only a node with none, or with a spare copy, is told to.
fn replications(health: &Health, shard: &Shard) -> Vec<Step> {
    let Some((_, primary)) = health.primary(shard) else {
        return Vec::new();
    };
    let has_nothing_to_lose = |node: &Node| match &node.myself.follows {
        None => !node.owns_slots() && node.keys == 0,
        Some(id) => {
            let hands_over = shard
                .nodes()
                .any(|(_, other)| other.id() == id && !other.is_replica());
            id != primary.id() && !hands_over && (primary.owns_slots() || node.keys == 0)
        }
    };
    let knows_primary = |node: &Node| node.peer(primary.id()).is_some_and(|peer| peer.follows.is_none());
    let joining = shard.nodes().filter(|(member, node)| {
        !member.is_terminating() && knows_primary(node) && has_nothing_to_lose(node)
    });
    joining
        .map(|(member, _)| Step::Replicate {
            pod: member.name.clone(),
            primary: primary.id().clone(),
        })
        .collect()
}

fn forgettings(s: &Snapshot, health: &Health) -> Vec<Step> {
    let followed: BTreeSet<&str> = s
        .nodes()
        .filter_map(|(_, node)| node.myself.follows.as_deref())
        .collect();
    // A container that restarts keeps a replica's id, so a pod that is merely down is not enough.
    let is_dead = |peer: &Peer| match peer.pod.as_ref().map(|pod| s.member(pod)) {
        Some(Some(member)) => member.node.is_ok(),
        Some(None) => true,
        None => health.absence(peer) == Absence::Final,
    };
    let is_needed =
        |id: &str| health.is_live(id) || health.missing_owners.contains_key(id) || followed.contains(id);
    let dead_peers = |(member, node): (&Member, &Node)| -> Vec<Step> {
        let dead = node
            .peers
            .iter()
            .filter(|peer| !peer.handshake && !is_needed(&peer.id) && peer.slots.is_empty() && is_dead(peer));
        dead.map(|peer| Step::Forget {
            pod: member.name.clone(),
            node: peer.id.clone(),
        })
        .collect()
    };
    s.nodes().flat_map(dead_peers).collect()
}

/// Says which member the cluster is waiting for, unless something more telling has been said.
fn describe(s: &Snapshot, health: &Health, plan: &mut Plan) {
    plan.poll |= !plan.is_quiet() || s.nodes().any(|(_, node)| node.pings_eagerly);
    let reason = if plan.state.formed {
        Reason::Joining
    } else {
        Reason::Forming
    };
    let unsound = || s.members().filter(|member| !health.is_sound(member));
    let Some(member) = unsound()
        .find(|member| member.node.is_err())
        .or_else(|| unsound().next())
    else {
        // A new primary waits two seconds before it serves, and no watch event marks their end.
        if let Some((member, _)) = s.nodes().find(|(_, node)| node.owns_slots() && !node.cluster_ok) {
            plan.poll = true;
            plan.progress
                .get_or_insert_with(|| reason.note(format!("Waiting for {} to serve.", member.name)));
        }
        return;
    };
    plan.poll |= s
        .members()
        .any(|member| member.node.is_ok() || member.is_silent());
    let what = match &member.node {
        _ if member.is_terminating() => "to stop".into(),
        Err(why) if member.is_silent() => format!("to answer ({why})"),
        Err(_) => "to start".into(),
        Ok(node) if !node.is_replica() && !node.owns_slots() && node.keys > 0 => {
            "to be emptied by hand: it holds keys but no slot, and a node that holds data is never reset"
                .into()
        }
        Ok(_) => "to join and sync".into(),
    };
    plan.progress
        .get_or_insert_with(|| reason.note(format!("Waiting for {} {what}.", member.name)));
}
