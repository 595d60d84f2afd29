//! Deletes the volume claims of pods that a scale-in has removed. They are stored before the StatefulSet
//! shrinks, since afterwards nothing tells them from those of a stray `kubectl scale`.

use crate::api::{MOST_REPLICAS, MOST_SHARDS};
use crate::model::reason::Reason;
use crate::model::state::StoredState;
use crate::plan::snapshot::{Shard, Snapshot};
use crate::plan::{Place, Plan, Roster, Step};

pub fn plan(s: &Snapshot, roster: &Roster, plan: &mut Plan) {
    let claims = &mut plan.state.claims_to_drop;
    claims.retain(|pod| s.claims_left.contains(pod) && is_surplus(s, pod));
    let leaving = Vec::from_iter(claims.iter().filter(|pod| !is_absent_primary(s, roster, pod)));
    let Some(first) = leaving.first() else { return };
    let message = format!("Removing {first} and its volume.");
    let steps: Vec<Step> = leaving
        .into_iter()
        .filter(|pod| may_drop_now(s, roster, pod))
        .map(|pod| Step::DropClaim { pod: pod.clone() })
        .collect();
    plan.stage(steps);
    plan.progress_unless_told(Reason::Scaling, message);
}

fn is_surplus(s: &Snapshot, pod: &str) -> bool {
    s.place_of(pod).is_some_and(|place| {
        s.shard(place.shard)
            .is_none_or(|shard| place.ordinal >= shard.size())
    })
}

/// It may have become the primary just as it was removed. Its claim then goes only if another takes over.
fn is_absent_primary(s: &Snapshot, roster: &Roster, pod: &str) -> bool {
    primaries_on_volumes(s, roster).any(|primary| Some(primary) == s.place_of(pod))
}

fn may_drop_now(s: &Snapshot, roster: &Roster, pod: &str) -> bool {
    let is_spare = s
        .place_of(pod)
        .is_some_and(|place| size_to_rescue(s, roster, place.shard).is_none());
    is_spare && s.member(pod).is_none_or(|member| member.pod.is_none())
}

/// The absent primaries that can come back from a volume, such as one retained from a larger cluster.
pub fn primaries_on_volumes<'a>(s: &'a Snapshot, roster: &'a Roster) -> impl Iterator<Item = Place> + 'a {
    let places = roster.absent_primaries.iter().copied();
    places
        .filter(|place| s.spec.is_persistent() && place.shard < MOST_SHARDS && place.ordinal <= MOST_REPLICAS)
}

/// If a shard has just lost its primary, a volume that was about to go may hold its last copy.
/// This is the size that brings those pods back.
pub fn size_to_rescue(s: &Snapshot, roster: &Roster, shard: u32) -> Option<u32> {
    // A pool's surplus shard stays for as long as it may have keys.
    let is_kept = !s.spec.is_cluster()
        && s.shard(shard).is_some_and(|it| it.size() > 0)
        && !roster.group(shard).is_drained;
    if (shard >= s.spec.shards && !is_kept) || !s.state.formed || !roster.group(shard).lacks_its_keys {
        return None;
    }
    s.claims_left
        .iter()
        .filter_map(|pod| s.place_of(pod))
        .filter(|place| place.shard == shard)
        .map(|place| place.ordinal.saturating_add(1))
        .max()
}

/// Notes the claims of the pods that go when a shard shrinks to `size`.
pub fn note(s: &Snapshot, shard: &Shard, size: u32, state: &mut StoredState) {
    if s.spec.is_persistent() {
        let leaving = (size..shard.size()).map(|ordinal| s.spec.names.pod(shard.index, ordinal));
        state.claims_to_drop.extend(leaving);
    }
}

/// A pod that came back before its claim had gone would start from a former node's data.
pub fn are_gone(s: &Snapshot, roster: &Roster, shard: &Shard, size: u32, state: &StoredState) -> bool {
    let mut coming = (shard.size()..size).map(|ordinal| s.spec.names.pod(shard.index, ordinal));
    size_to_rescue(s, roster, shard.index).is_some()
        || coming.all(|pod| !state.claims_to_drop.contains(&pod) || is_absent_primary(s, roster, &pod))
}
