//! Closes a shard's disruption budget while no replica could take over, or clients could not find it by its
//! name. It closes as soon as a replica goes, since a drain would be through before we saw the next one turn Ready.

use super::dns::Directory;
use crate::plan::snapshot::{Member, Shard, Snapshot};
use crate::plan::{Plan, Roster};

pub fn plan(s: &Snapshot, roster: &Roster, plan: &mut Plan) {
    for shard in s.shards.iter().filter(|shard| shard.size() > 1) {
        if !has_heir(shard, roster, Directory::of(s, &plan.state)) {
            plan.without_heir.insert(shard.index);
            // No watch event marks the end of a cached answer.
            plan.poll |= shard.staying().all(Member::is_ready);
        }
    }
}

fn has_heir(shard: &Shard, roster: &Roster, directory: Directory) -> bool {
    let primary = roster.group(shard.index).primary;
    shard.staying().any(|member| {
        Some(member.ordinal) != primary
            && !roster.standing(member).is_cut_off
            && member.is_ready()
            && !member.is_terminating()
            && directory.leads_to(member)
    })
}
