//! Finds the few entries in which the nodes' views part from what each node says of itself.
//!
//! Every node has a view of every other, and a large cluster's views do not fit in the CPU's cache. So each is read
//! once, here, and the rules look only at what this finds.

use std::collections::BTreeMap;

use super::Peer;
use super::survey::ClusterNode;

/// What one node and the others disagree about. Nodes are given by their index, in rising order.
#[derive(Default)]
pub struct Gossip<'a> {
    /// The answering nodes that it does not know just as they are.
    pub doubted: Vec<usize>,
    /// The nodes that do not know it just as it is.
    pub doubters: Vec<usize>,
    /// Its entries of nodes that did not answer.
    pub absent: Vec<&'a Peer>,
}

/// One for each node.
pub fn compare<'a>(nodes: &[ClusterNode<'a>]) -> Vec<Gossip<'a>> {
    let mut by_id: Vec<usize> = (0..nodes.len()).collect();
    by_id.sort_by_key(|index| nodes[*index].id());
    let indexes: BTreeMap<_, _> = nodes.iter().map(ClusterNode::id).zip(0..).collect();
    let index_of_primary = |node: &ClusterNode| indexes.get(node.view.myself.follows.as_ref()?).copied();
    let primaries: Vec<Option<usize>> = nodes.iter().map(index_of_primary).collect();

    let mut gossip: Vec<Gossip> = nodes.iter().map(|_| Gossip::default()).collect();
    for (witness, view) in nodes.iter().map(|node| node.view).enumerate() {
        let mut entries = vec![None; nodes.len()];
        gossip[witness].absent = match_up(&view.peers, nodes, &by_id, &mut entries);
        entries[witness] = Some(&view.myself);
        for (index, node) in nodes.iter().enumerate() {
            let primary = primaries[index].and_then(|primary| entries[primary]);
            if !entries[index].is_some_and(|entry| is_exact(entry, primary, *node)) {
                gossip[witness].doubted.push(index);
                gossip[index].doubters.push(witness);
            }
        }
    }
    gossip
}

/// Puts each peer at its node's index, and returns those that are left. Both lists are in order of id.
fn match_up<'a>(
    peers: &'a [Peer],
    nodes: &[ClusterNode],
    by_id: &[usize],
    entries: &mut [Option<&'a Peer>],
) -> Vec<&'a Peer> {
    let mut absent = Vec::new();
    let mut unmatched = by_id.iter().copied().peekable();
    for peer in peers {
        while unmatched.next_if(|index| *nodes[*index].id() < peer.id).is_some() {}
        match unmatched.peek().filter(|index| *nodes[**index].id() == peer.id) {
            Some(index) => entries[*index] = Some(peer),
            None => absent.push(peer),
        }
    }
    absent
}

/// `primary` is the same view's entry of the primary that the node follows.
fn is_exact(entry: &Peer, primary: Option<&Peer>, node: ClusterNode) -> bool {
    let claim = &node.view.myself;
    let is_in_its_shard =
        claim.follows.is_none() || primary.is_some_and(|primary| primary.group == entry.group);
    is_in_its_shard
        && !entry.failing
        && entry.ip == node.member.ip()
        && entry.host_hash == claim.host_hash
        && entry.follows == claim.follows
        && entry.slots == claim.slots
}
