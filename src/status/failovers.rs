//! Tells of the failovers that Valkey or a person made.

use jiff::SignedDuration;

use crate::api::ValkeyClusterStatus;
use crate::model::reason::{Note, Reason};
use crate::model::time::later;
use crate::plan::history::Roles;
use crate::plan::snapshot::{Shard, Snapshot};
use crate::plan::{Effect, Plan, Step};

/// A failover that we ordered has happened or failed by then.
const ORDER_LASTS: SignedDuration = SignedDuration::from_mins(1);

/// The next snapshot's roles, and an event for each change that we did not order.
pub fn follow(s: &Snapshot, plan: &Plan, before: &ValkeyClusterStatus) -> (Roles, Vec<Note>) {
    let Roles {
        primaries: known,
        mut promoted,
    } = s.history.roles.clone();
    promoted.retain(|_, at| s.now < later(*at, ORDER_LASTS));
    let mut roles = Roles::default();
    let mut events = Vec::new();
    for shard in &s.shards {
        // A new operator has only the last status to go by.
        let former = known
            .get(&shard.index)
            .or_else(|| primary_in(before, shard.index));
        let present = only_primary(shard);
        let was_ordered = present.is_some_and(|pod| promoted.remove(pod).is_some());
        if let Some((former, present)) = former
            .zip(present)
            .filter(|(former, present)| former != present && !was_ordered)
        {
            events.push(Reason::FailedOver.note(format!(
                "{present} took over from {former} as the primary of shard {}, with no order from this operator.",
                shard.index
            )));
        }
        roles.primaries.extend(
            present
                .or(former)
                .filter(|_| shard.size() > 0)
                .map(|pod| (shard.index, pod.clone())),
        );
    }
    promoted.extend(
        plan.steps()
            .filter_map(|step| Some((made_primary(s, step)?, s.now))),
    );
    (Roles { promoted, ..roles }, events)
}

fn made_primary(s: &Snapshot, step: &Step) -> Option<String> {
    match step {
        Step::Promote { pod, .. }
        | Step::Send {
            pod,
            effect: Effect::MakesPrimary,
            ..
        } => Some(pod.clone()),
        Step::MoveKeys { to, .. } => {
            let (_, receiver) = s.member(to)?.answered()?;
            (!receiver.is_primary()).then(|| to.clone())
        }
        _ => None,
    }
}

fn only_primary(shard: &Shard) -> Option<&String> {
    let mut owners = shard.nodes().filter(|(_, node)| node.is_primary());
    owners
        .next()
        .filter(|_| owners.next().is_none())
        .map(|(member, _)| &member.name)
}

fn primary_in(status: &ValkeyClusterStatus, shard: u32) -> Option<&String> {
    let mut primaries = status
        .nodes
        .iter()
        .filter(|node| node.shard.unsigned_abs() == shard && node.role == "primary");
    primaries
        .next()
        .filter(|_| primaries.next().is_none())
        .map(|node| &node.pod)
}
