//! Deletes the volume claims of pods that a scale-in has removed. They are stored before the StatefulSet
//! shrinks, since afterwards nothing tells them from those of a stray `kubectl scale`.

use crate::model::reason::Reason;
use crate::model::state::StoredState;
use crate::plan::snapshot::{Shard, Snapshot};
use crate::plan::{Health, Plan, Step, workloads};

pub fn plan(s: &Snapshot, health: &Health, plan: &mut Plan) {
    let is_surplus = |(shard, ordinal): (u32, u32)| {
        let is_kept = s
            .shards
            .get(shard as usize)
            .is_some_and(|shard| ordinal < shard.size());
        // It may have become the primary just as it was removed.
        !is_kept && !workloads::owners_on_volumes(s, health).any(|owner| owner == (shard, ordinal))
    };
    let claims = &mut plan.state.claims_to_drop;
    claims.retain(|pod| s.claims_left.contains(pod) && s.spec.names.place_of(pod).is_some_and(is_surplus));
    let Some(first) = claims.first() else { return };
    let note = Reason::Scaling.note(format!("Removing {first} and its volume."));
    let is_spare = |pod: &str| {
        s.spec
            .names
            .place_of(pod)
            .is_some_and(|(shard, _)| size_to_rescue(s, health, shard).is_none())
    };
    let gone = claims
        .iter()
        .filter(|pod| is_spare(pod) && s.member(pod).is_none_or(|member| member.pod.is_none()));
    let steps: Vec<_> = gone.map(|pod| Step::DropClaim { pod: pod.clone() }).collect();
    plan.stage(steps);
    plan.progress.get_or_insert(note);
}

/// If a shard has just lost its primary, a volume that was about to go may hold its last copy.
/// This is the size that brings those pods back.
pub fn size_to_rescue(s: &Snapshot, health: &Health, index: u32) -> Option<u32> {
    let shard = s
        .shards
        .get(index as usize)
        .filter(|_| index < s.spec.shards && s.state.formed)?;
    let places = s.claims_left.iter().filter_map(|pod| s.spec.names.place_of(pod));
    let size = places
        .filter(|(shard, _)| *shard == index)
        .map(|(_, ordinal)| ordinal.saturating_add(1))
        .max();
    let lacks_slots = !shard.nodes().any(|(_, node)| node.owns_slots());
    // A new shard has no slots either, but then none are missing.
    size.filter(|_| lacks_slots && (health.misses_owner(shard) || !health.unowned_slots().is_empty()))
}

/// Notes the claims of the pods that go when a shard shrinks to `size`.
pub fn note(s: &Snapshot, shard: &Shard, size: u32, state: &mut StoredState) {
    if s.spec.is_persistent() {
        state
            .claims_to_drop
            .extend((size..shard.size()).map(|ordinal| s.spec.names.pod(shard.index, ordinal)));
    }
}

/// A pod that came back before its claim had gone would start from a former node's data.
pub fn are_gone(s: &Snapshot, health: &Health, shard: &Shard, size: u32, state: &StoredState) -> bool {
    size_to_rescue(s, health, shard.index).is_some()
        || (shard.size()..size).all(|ordinal| {
            !state
                .claims_to_drop
                .contains(&s.spec.names.pod(shard.index, ordinal))
        })
}
