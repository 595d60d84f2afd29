//! Closes a shard's disruption budget while no replica could take over, or clients could not find it by its
//! name. It closes as soon as a replica goes, since a drain would be through before we saw the next one turn Ready.

use super::due;
use crate::plan::snapshot::{Member, Snapshot};
use crate::plan::{Health, Plan};
use crate::topology::Node;

pub fn plan(s: &Snapshot, health: &Health, plan: &mut Plan) {
    for shard in s.shards.iter().filter(|shard| shard.size() > 1) {
        let primary = health.primary(shard);
        let is_heir = |member: &Member| {
            primary.is_none_or(|(leader, node)| leader.name != member.name && !is_cut_off(member, node))
                && member.is_ready()
                && !member.is_terminating()
                && due::is_findable(s, &plan.state, member)
        };
        if !shard.staying().any(is_heir) {
            plan.without_heir.insert(shard.index);
            // No watch event marks the end of a cached answer.
            plan.poll |= shard.staying().all(Member::is_ready);
        }
    }
}

/// A replica that has lost sight of its primary stays Ready, as it cannot tell whether that one is dead.
fn is_cut_off(replica: &Member, primary: &Node) -> bool {
    match &replica.node {
        Ok(node) => !node.link_up,
        Err(_) => primary
            .peers
            .iter()
            .any(|peer| peer.pod.as_ref() == Some(&replica.name) && peer.failing),
    }
}
