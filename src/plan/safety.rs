//! Who is each shard's primary, which members are sound, and which primaries are missing.

use std::collections::BTreeMap;

use super::Failover;
use crate::plan::snapshot::{Member, Shard, Snapshot};
use crate::topology::{Migration, Node, Peer, Slots};

pub struct Health<'a> {
    live: BTreeMap<&'a str, &'a Node>,
    /// Those that all others see as they see themselves.
    agreed: BTreeMap<&'a str, &'a Node>,
    /// Nodes that did not answer, and own slots that no answering node has taken over. By id.
    pub(super) missing_owners: BTreeMap<&'a str, &'a Peer>,
    snapshot: &'a Snapshot,
}

/// What is known of a node that did not answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Absence {
    /// Its data is gone: another node has its pod, or it stopped with no volume.
    Final,
    /// It is not running, and may come back from its volume.
    Stopped,
    /// It may still be running.
    Silent,
}

fn has_joined(node: &Node) -> bool {
    node.owns_slots() || node.link_up
}

/// A node that is still joining may know too little, but must not credit a peer with slots that have moved:
/// after a failover it would tell their new owner to give them up.
fn sees_rightly(witness: &Node, own: &Peer) -> bool {
    if !has_joined(witness) {
        return credits_no_more(witness, own);
    }
    let seen = if witness.id() == &own.id {
        Some(&witness.myself)
    } else {
        witness.peer(&own.id)
    };
    seen.is_some_and(|seen| seen.follows == own.follows && seen.slots == own.slots && !seen.failing)
}

fn credits_no_more(witness: &Node, own: &Peer) -> bool {
    witness
        .peer(&own.id)
        .is_none_or(|seen| seen.slots.without(&own.slots).is_empty())
}

impl<'a> Health<'a> {
    pub fn of(s: &'a Snapshot) -> Health<'a> {
        let live: BTreeMap<&str, &Node> = s.nodes().map(|(_, node)| (node.id().as_str(), node)).collect();
        let witnesses = || {
            s.nodes()
                .filter(|(member, _)| !member.is_terminating())
                .map(|(_, node)| node)
        };
        let mut agreed = if witnesses().any(has_joined) {
            live.clone()
        } else {
            BTreeMap::new()
        };
        for witness in witnesses() {
            agreed.retain(|_, node| sees_rightly(witness, &node.myself));
        }

        // A claim with an older epoch is that of a former primary, back from its volume with stale data.
        let taken_over = |peer: &Peer| {
            let heirs = live
                .values()
                .map(|node| &node.myself)
                .filter(|heir| heir.epoch >= peer.epoch);
            peer.slots
                .without(&Slots::union(heirs.map(|heir| &heir.slots)))
                .is_empty()
        };
        let mut missing_owners = BTreeMap::new();
        for peer in live.values().flat_map(|node| node.peers.iter()) {
            let id = peer.id.as_str();
            if !peer.slots.is_empty()
                && !live.contains_key(id)
                && !missing_owners.contains_key(id)
                && !taken_over(peer)
            {
                missing_owners.insert(id, peer);
            }
        }
        Health {
            live,
            agreed,
            missing_owners,
            snapshot: s,
        }
    }

    pub(super) fn is_live(&self, id: &str) -> bool {
        self.live.contains_key(id)
    }

    pub(super) fn is_agreed(&self, node: &Node) -> bool {
        self.agreed.contains_key(node.id().as_str())
    }

    /// The shard and ordinal of the pod that a peer announced.
    pub(super) fn place_of(&self, peer: &Peer) -> Option<(u32, u32)> {
        self.snapshot.spec.names.place_of(peer.pod.as_ref()?)
    }

    pub(super) fn absence(&self, peer: &Peer) -> Absence {
        let s = self.snapshot;
        let member = peer.pod.as_ref().and_then(|pod| s.member(pod));
        match member {
            Some(member) if member.node.is_ok() => Absence::Final,
            Some(member) if member.is_silent() => Absence::Silent,
            None if peer.pod.is_none() => {
                if s.members().all(|member| member.node.is_ok()) {
                    Absence::Final
                } else {
                    Absence::Silent
                }
            }
            _ if s.spec.is_persistent() => Absence::Stopped,
            _ => Absence::Final,
        }
    }

    /// Whether a member that did not answer may hold keys, in memory or on its volume.
    pub(super) fn may_hide_a_copy(&self, member: &Member) -> bool {
        member.is_silent() || (member.node.is_err() && self.snapshot.spec.is_persistent())
    }

    /// Whether a member that did not answer may come back knowing of other nodes, with or without keys.
    pub(super) fn may_remember_peers(&self, member: &Member) -> bool {
        let has_run = member.pod.as_ref().is_some_and(|pod| pod.ip.is_some());
        member.node.is_err() && (has_run || self.snapshot.spec.is_persistent())
    }

    /// Whether no node still credits this one with slots that it has given away.
    pub(super) fn is_not_overrated(&self, node: &Node) -> bool {
        self.live
            .values()
            .all(|witness| credits_no_more(witness, &node.myself))
    }

    /// The slots that no view gives to any node, or only to one that has lost track of them itself.
    pub(super) fn unowned_slots(&self) -> Slots {
        let assigned: BTreeMap<&str, Slots> = self
            .live
            .iter()
            .map(|(id, node)| (*id, node.assigned_slots()))
            .collect();
        if assigned.values().all(|slots| *slots == Slots::all()) && !assigned.is_empty() {
            return Slots::default();
        }
        let credits = self
            .live
            .values()
            .flat_map(|node| node.peers.iter().chain([&node.myself]));
        let valid = |peer: &Peer| match assigned.get(peer.id.as_str()) {
            Some(known) => peer.slots.within(known),
            None => peer.slots.clone(),
        };
        Slots::all().without(&Slots::union(&credits.map(valid).collect::<Vec<_>>()))
    }

    pub(super) fn misses_owner(&self, shard: &Shard) -> bool {
        self.missing_owners.iter().any(|(id, peer)| {
            self.place_of(peer).is_some_and(|(index, _)| index == shard.index)
                || shard.nodes().any(|(_, node)| node.follows(id))
        })
    }

    /// Whether a member that did not answer may own slots.
    pub fn may_lead_unseen(&self, member: &Member) -> bool {
        self.live.is_empty()
            || self
                .missing_owners
                .values()
                .any(|owner| owner.pod.as_ref() == Some(&member.name))
    }

    /// The one member that owns slots or, in a shard that has none yet, the one that will.
    pub fn primary(&self, shard: &'a Shard) -> Option<(&'a Member, &'a Node)> {
        let mut owners = shard.nodes().filter(|(_, node)| node.owns_slots());
        match (owners.next(), owners.next()) {
            _ if self.misses_owner(shard) => None,
            (Some(owner), None) => Some(owner),
            (Some(_), Some(_)) => None,
            (None, _) => {
                let followed = |node: &Node| shard.nodes().any(|(_, other)| other.follows(node.id()));
                let candidates = shard
                    .nodes()
                    .filter(|(member, node)| !node.is_replica() && !member.is_terminating());
                candidates.min_by_key(|(_, node)| !followed(node))
            }
        }
    }

    /// Whether a member has a full copy of its shard, is staying, and is known as such to all.
    pub fn is_sound(&self, member: &Member) -> bool {
        let shard = self.snapshot.shards.get(member.shard as usize);
        let (Ok(node), Some((_, primary))) = (&member.node, shard.and_then(|shard| self.primary(shard)))
        else {
            return false;
        };
        let has_copy = if node.id() == primary.id() {
            // A primary with no slots is never Ready, so that no client starts there.
            (member.is_ready() && !node.is_held()) || !node.owns_slots()
        } else {
            member.is_ready() && node.follows(primary.id()) && node.link_up
        };
        has_copy && !member.is_terminating() && self.is_agreed(node)
    }

    /// Whether the shard can spare any one of its members, given that it has more than one.
    pub fn is_whole(&self, shard: &Shard) -> bool {
        shard.members.iter().all(|member| self.is_sound(member))
    }

    /// A node that sees a failover between what it takes for two shards drops their slots, and may hang.
    pub(super) fn can_succeed(&self, heir: &Member) -> bool {
        let is_split = |heir: &Node| self.live.values().any(|witness| witness.splits(&heir.myself));
        heir.node.as_ref().is_ok_and(|heir| !is_split(heir)) && !self.may_have_absent_witness()
    }

    /// A node that was away while slots moved credits their old primary, and after a failover its heir.
    /// It would then tell their owner to give them up.
    pub(super) fn may_have_absent_witness(&self) -> bool {
        let s = self.snapshot;
        s.state.balanced_for != s.spec.shards && s.members().any(|member| self.may_remember_peers(member))
    }

    /// A replica claims all that it credits its primary with, and would take back slots that have just moved away.
    pub(super) fn knows_of_moves(&self, heir: &Node) -> bool {
        let Some(credited) = heir.myself.follows.as_ref().and_then(|id| heir.peer(id)) else {
            return true;
        };
        let mut newer = self
            .live
            .values()
            .map(|node| &node.myself)
            .filter(|other| other.epoch > credited.epoch);
        !newer.any(|other| other.id != credited.id && !credited.slots.within(&other.slots).is_empty())
    }

    /// How to replace a primary without its help. A primary that has forgotten it cannot vote on its successor.
    pub(super) fn failover_from(&self, primary: &str, heir: Option<&Node>) -> Failover {
        let owners = || self.live.values().filter(|node| node.owns_slots());
        let voters = owners()
            .filter(|node| node.id() == primary || node.peer(primary).is_some())
            .count();
        // The heir counts the votes, and may still take a primary that has just lost its slots for a voter.
        let expected = heir.map_or(0, |heir| {
            heir.peers.iter().filter(|peer| !peer.slots.is_empty()).count()
        });
        if 2 * voters > expected.max(owners().count() + self.missing_owners.len()) {
            Failover::Force
        } else {
            Failover::Takeover
        }
    }

    /// The sound replicas, by ordinal.
    pub(super) fn successors(&self, shard: &'a Shard) -> impl Iterator<Item = &'a Member> {
        shard
            .staying()
            .filter(|member| member.node.as_ref().is_ok_and(Node::is_replica) && self.is_sound(member))
    }

    pub(super) fn is_migrating(&self) -> bool {
        self.live
            .values()
            .any(|node| node.migration == Some(Migration::Running))
    }

    /// Whether clients can use the shard. Its peers vouch for a primary that only we cannot reach.
    pub fn is_serving(&self, shard: &Shard) -> bool {
        let vouched_for = |(id, peer): (&&str, &&Peer)| {
            self.place_of(peer).is_some_and(|(index, _)| index == shard.index)
                && self.absence(peer) == Absence::Silent
                && self
                    .live
                    .values()
                    .all(|node| node.peer(id).is_none_or(|seen| !seen.failing))
        };
        shard
            .nodes()
            .any(|(_, node)| node.owns_slots() && node.cluster_ok && !node.is_held())
            || self.missing_owners.iter().any(vouched_for)
    }

    /// The slots that answering nodes own.
    pub fn claimed_slots(&self) -> Slots {
        Slots::union(self.live.values().map(|node| &node.myself.slots))
    }

    /// Whether every slot has an owner that serves it.
    pub fn serves_all_slots(&self) -> bool {
        let (claimed, missing) = (
            self.claimed_slots(),
            self.missing_owners.values().map(|peer| &peer.slots),
        );
        // Nodes answer at different moments, so slots that have just moved may be known only to their giver.
        let peers = self.live.values().flat_map(|node| node.peers.iter());
        let given = peers
            .filter(|peer| self.is_live(&peer.id))
            .map(|peer| &peer.slots);
        let holds_slots =
            |shard: &&Shard| self.misses_owner(shard) || shard.nodes().any(|(_, node)| node.owns_slots());
        Slots::union(missing.chain(given).chain([&claimed])) == Slots::all()
            && self
                .missing_owners
                .values()
                .all(|peer| self.absence(peer) == Absence::Silent)
            && self
                .snapshot
                .shards
                .iter()
                .filter(holds_slots)
                .all(|shard| self.is_serving(shard))
    }
}
