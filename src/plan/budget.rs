//! Closes a shard's disruption budget while clients could not find a new primary by its name. It closes
//! as soon as a replica goes, since a drain would be through before we saw the next one turn Ready.

use super::{Health, Plan, due};
use crate::snapshot::{Member, Snapshot};

pub fn plan(s: &Snapshot, health: &Health, plan: &mut Plan) {
    if !due::redirects_by_name(s, &plan.serving) {
        return;
    }
    for shard in s.shards.iter().filter(|shard| shard.size() > 1) {
        let primary = health.primary(shard).map(|(member, _)| &member.name);
        let is_heir = |member: &Member| {
            Some(&member.name) != primary
                && member.is_ready()
                && !member.is_terminating()
                && due::is_findable(s, &plan.serving, member)
        };
        if !shard.staying().any(is_heir) {
            plan.without_heir.insert(shard.index);
            // No watch event marks the end of a cached answer.
            plan.poll |= shard.staying().all(Member::is_ready);
        }
    }
}
