//! Spreads the slots evenly after the number of shards changed, one atomic migration at a time.

use jiff::SignedDuration;

use super::{Health, Plan, Step};
use crate::model::reason::{Note, Reason};
use crate::model::time::later;
use crate::plan::snapshot::{Member, Snapshot};
use crate::render::valkey_conf::MEMORY_PERCENT;
use crate::topology::{Migration, Node, SLOT_COUNT, Slots};

/// A failed migration starts again from nothing, so this bounds the work that can be wasted.
const MOST_SLOTS_PER_MOVE: i64 = 2048;
const RETRY_AFTER: SignedDuration = SignedDuration::from_secs(10);

pub fn plan(s: &Snapshot, health: &Health, plan: &mut Plan) {
    let has_surplus_shard = s
        .shards
        .iter()
        .skip(s.spec.shards as usize)
        .any(|shard| shard.size() > 0);
    if !plan.state.formed || (plan.state.balanced_for == s.spec.shards && !has_surplus_shard) {
        return;
    }
    plan.state.balanced_for = 0;
    let shards = || {
        s.shards
            .iter()
            .filter(|shard| shard.index < s.spec.shards || shard.size() > 0)
    };
    let primaries = shards()
        .map(|shard| health.primary(shard))
        .collect::<Option<Vec<_>>>();
    let Some(primaries) = primaries.filter(|_| health.claimed_slots() == Slots::all()) else {
        plan.poll = true;
        plan.progress
            .get_or_insert_with(|| Reason::Scaling.note("Waiting for every shard to have a primary."));
        return;
    };
    let excess = |(member, node): &(&Member, &Node)| {
        i64::from(node.myself.slots.len()) - fair_share(member.shard, s.spec.shards)
    };
    let leaving = |(member, node): &(&Member, &Node)| member.shard >= s.spec.shards && node.owns_slots();
    let (Some(donor), Some(receiver)) = (
        primaries.iter().max_by_key(|p| (leaving(p), excess(p))),
        primaries.iter().min_by_key(|p| excess(p)),
    ) else {
        return;
    };
    if !leaving(donor) && excess(donor) <= 1 && excess(receiver) >= -1 && !health.is_migrating() {
        if !health.may_have_absent_witness() {
            plan.state.balanced_for = s.spec.shards;
        }
        return;
    }
    if let Some(refusal) = would_not_fit(s, &primaries) {
        return plan.problems.push(refusal);
    }
    let to_move: i64 = primaries.iter().map(|primary| excess(primary).max(0)).sum();
    let progress = Reason::MigratingSlots.note(format!(
        "{to_move} slots are left to move for {} shards.",
        s.spec.shards
    ));
    if let Some(Migration::Failed { at, message }) = &donor.1.migration {
        let pod = &donor.0.name;
        plan.problems.push(Reason::MigrationFailed.note(format!(
            "Moving slots from {pod} failed, and is retried: {message:.300}"
        )));
        if s.now < later(*at, RETRY_AFTER) {
            return plan.wait_for_nodes(progress);
        }
    }
    let receiver_is_current = receiver
        .1
        .peer(donor.1.id())
        .is_some_and(|seen| seen.slots == donor.1.myself.slots);
    // A node that has just started refuses clients for two seconds.
    let can_receive = receiver_is_current && receiver.1.cluster_ok;
    if health.is_migrating() {
        plan.wait_for_nodes(progress);
    } else if plan.is_quiet() && can_receive && shards().all(|shard| health.is_whole(shard)) {
        let count = excess(donor).min(-excess(receiver)).clamp(1, MOST_SLOTS_PER_MOVE);
        let slots = donor.1.myself.slots.take(count as u32);
        let event = format!(
            "Moving slots {:.600} from shard {} to shard {}.",
            slots.to_string(),
            donor.0.shard,
            receiver.0.shard
        );
        let step = Step::MigrateSlots {
            pod: donor.0.name.clone(),
            slots,
            to: receiver.1.id().clone(),
        };
        plan.stage([step.announced(Reason::MigratingSlots.note(event))]);
        plan.wait_for_nodes(progress);
    } else {
        plan.poll = true;
        plan.progress.get_or_insert(progress);
    }
}

fn fair_share(shard: u32, shards: u32) -> i64 {
    if shard < shards {
        (SLOT_COUNT / shards + u32::from(shard < SLOT_COUNT % shards)).into()
    } else {
        0
    }
}

/// Takes keys to be spread evenly over the slots that move.
fn would_not_fit(s: &Snapshot, primaries: &[(&Member, &Node)]) -> Option<Note> {
    let (leaving, staying): (Vec<_>, Vec<_>) = primaries
        .iter()
        .partition(|(member, _)| member.shard >= s.spec.shards);
    let leaving = leaving
        .into_iter()
        .filter(|(_, node): &&(&Member, &Node)| node.owns_slots());
    let (bytes, slots) = leaving.fold((0u128, 0u128), |(bytes, slots), (_, node)| {
        (
            bytes + u128::from(node.memory.data),
            slots + u128::from(node.myself.slots.len()),
        )
    });
    staying
        .into_iter()
        .filter(|_| slots > 0)
        .find_map(|(member, node)| {
            let incoming =
                (fair_share(member.shard, s.spec.shards) - i64::from(node.myself.slots.len())).max(0);
            let needed =
                u128::from(node.memory.used) + bytes * u128::from(incoming.unsigned_abs()).min(slots) / slots;
            let (room, fix) = room_for_data(s, member, node)?;
            (needed > room.into()).then(|| {
                Reason::ScaleInRefused.note(format!(
                    "The data would not fit in {} shards: shard {} has room for {} MiB. \
                 Raise {fix}, remove keys, or set shards back.",
                    s.spec.shards,
                    member.shard,
                    room >> 20
                ))
            })
        })
}

/// In bytes, with the field that sets it. It is the running pods' limit that kills, whatever the spec says by now.
fn room_for_data(s: &Snapshot, primary: &Member, node: &Node) -> Option<(u64, &'static str)> {
    const LIMIT: &str = "resources.limits.memory";
    let pods = s.members().filter(|member| member.shard == primary.shard);
    let limit = pods.filter_map(|member| member.pod.as_ref()?.memory_limit).min();
    let is_set = s.state.settings.config.contains_key("maxmemory");
    match (node.memory.limit, limit) {
        (0, None) => None,
        (maxmemory, Some(limit)) if maxmemory == 0 || maxmemory >= limit => {
            Some((limit / 100 * MEMORY_PERCENT, LIMIT))
        }
        (maxmemory, _) => Some((maxmemory, if is_set { "config.maxmemory" } else { LIMIT })),
    }
}
