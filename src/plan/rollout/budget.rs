//! Which evictions a shard's disruption budget allows.

use super::dns::Directory;
use crate::api::BudgetMode;
use crate::plan::snapshot::{Member, Shard, Snapshot};
use crate::plan::{Plan, Roster};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Budget {
    /// The shard has no pod, or the spec wants no budgets.
    Absent,
    OneAtATime,
    /// A drain waits for an only copy, which then moves through a temporary replica.
    KeepsOnePod,
    /// No replica could take over, or clients could not find it by its name. This holds as soon as a replica
    /// goes, since a drain would be through before the operator saw the next one turn Ready.
    Closed,
}

pub fn plan(s: &Snapshot, roster: &Roster, plan: &mut Plan) {
    for shard in &s.shards {
        let lacks_heir = shard.size() > 1 && !has_heir(shard, roster, Directory::of(s, &plan.state));
        // No watch event marks the end of a cached answer.
        plan.poll |= lacks_heir && shard.staying().all(Member::is_ready);
        plan.objects
            .budgets
            .insert(shard.index, budget(s, shard, lacks_heir));
    }
    plan.objects.are_pods_safe_to_evict = budgets_guard_data(s);
}

fn budget(s: &Snapshot, shard: &Shard, lacks_heir: bool) -> Budget {
    let has_only_copy = (s.spec.replicas == 0 || shard.size() == 1) && !s.spec.has_volumes();
    if shard.size() == 0 || !wants_budgets(s) {
        Budget::Absent
    } else if lacks_heir || (needs_every_replica(s, shard) && s.sees_drains) {
        Budget::Closed
    } else if has_only_copy && s.sees_drains {
        Budget::KeepsOnePod
    } else {
        Budget::OneAtATime
    }
}

/// An eviction would have the primary refuse writes, so a drain waits for a temporary replica.
fn needs_every_replica(s: &Snapshot, shard: &Shard) -> bool {
    s.spec.failover.min_replicas > 0
        && s.spec.drains_through_temporary_replica()
        && shard.size() <= s.spec.smallest_working_size()
}

pub fn wants_budgets(s: &Snapshot) -> bool {
    let written = s.spec.written.pod_disruption_budget.as_ref();
    written.and_then(|budget| budget.mode) != Some(BudgetMode::Disabled)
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

/// Whether no eviction that the budgets allow can take a shard's data.
fn budgets_guard_data(s: &Snapshot) -> bool {
    let guards_only_copy = if s.spec.has_volumes() {
        s.spec.volumes_keep_data()
    } else {
        s.sees_drains
    };
    wants_budgets(s) && (s.spec.replicas > 0 || guards_only_copy)
}
