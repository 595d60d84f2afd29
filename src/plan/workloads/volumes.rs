//! Gives running pods their first volumes, or volumes of another class. A StatefulSet's claims cannot change, so it
//! is made anew under its pods, and the ordered restart does the rest.
//!
//! Kubernetes goes through a StatefulSet's pods in batches of 1, 2, 4 and so on, and stops after a batch with a pod
//! that lacks its claim. So pods get their first volumes in order of ordinal, or a later one would not come back.

use crate::model::reason::Reason;
use crate::plan::rollout::dns::Directory;
use crate::plan::rollout::heir::{self, Urgency};
use crate::plan::snapshot::{Member, Shard, Snapshot, Volume};
use crate::plan::{Assessment, Plan, Step};

pub fn plan(s: &Snapshot, topology: &dyn Assessment, plan: &mut Plan) {
    change_class(s, plan);
    for shard in &s.shards {
        if !s.state.formed {
            start_again_with_volumes(s, shard, plan);
        } else if let Some(blocker) = blocker_of_missing_pod(shard) {
            make_way(s, topology, shard, blocker, plan);
        }
    }
    for member in s
        .members()
        .filter(|member| has_empty_claim_of_former_class(member))
    {
        let message = format!("Replacing {} and its claim, which got no volume.", member.name);
        let steps = vec![drop_claim(member), Step::delete(member)];
        plan.take(Step::InOrder(steps), Reason::Restarting.note(message));
    }
}

/// Whether no earlier pod of its shard has yet to get its first volume.
pub fn has_its_turn(s: &Snapshot, member: &Member) -> bool {
    let shard = s.shard(member.shard).filter(|_| s.spec.lacks_volumes);
    let first = shard.and_then(Shard::first_without_volume);
    first.is_none_or(|first| member.ordinal <= first.ordinal)
}

/// The step that restarts a replica of a shard that can spare it.
pub fn restart(s: &Snapshot, replica: &Member) -> Step {
    let evict = Step::evict(replica);
    let without_claims = s.shard(replica.shard).filter(|shard| shard.lacks_claims());
    match without_claims {
        // Only now, since from then on no pod is made until this one has gone.
        Some(shard) if replica.ordinal == 0 => Step::InOrder(vec![replace(shard, true), evict]),
        // Only after the eviction, which may be refused.
        _ if replica.volume() == Volume::OfFormerClass => Step::InOrder(vec![evict, drop_claim(replica)]),
        _ => evict,
    }
}

fn change_class(s: &Snapshot, plan: &mut Plan) {
    let mut is_changing = false;
    for shard in s.shards.iter().filter(|shard| has_former_class(shard)) {
        is_changing = true;
        let message = format!(
            "Replacing the StatefulSet of shard {}, for its storage class.",
            shard.index
        );
        plan.take(
            replace(shard, s.needs_new_template(shard)),
            Reason::UpdatingWorkloads.note(message),
        );
    }
    let has_moved = |member: &Member| member.pod.is_some() && member.volume() == Volume::AsAsked;
    if is_changing {
        plan.state.class_changed_at = Some(s.now);
    } else if s.members().all(has_moved) {
        plan.state.class_changed_at = None;
    }
}

/// No client has had these pods, so they need no order.
fn start_again_with_volumes(s: &Snapshot, shard: &Shard, plan: &mut Plan) {
    let mut steps = Vec::from_iter(shard.lacks_claims().then(|| replace(shard, true)));
    let members = shard.members.iter().filter(|member| !member.is_terminating());
    steps.extend(
        members
            .filter(|member| member.volume() == Volume::Missing)
            .map(Step::delete),
    );
    if !steps.is_empty() && s.pod_inputs.is_some() {
        let message = format!("Starting the pods of shard {} again, with volumes.", shard.index);
        plan.take(Step::InOrder(steps), Reason::Restarting.note(message));
    }
}

/// The pod that keeps Kubernetes from making a later one that is missing.
fn blocker_of_missing_pod(shard: &Shard) -> Option<&Member> {
    let batch = |member: &Member| (member.ordinal + 1).ilog2();
    let first = shard.first_without_volume().filter(|_| !shard.lacks_claims())?;
    let mut missing = shard.staying().filter(|member| member.pod.is_none());
    missing
        .any(|member| batch(member) > batch(first) && !first.is_terminating())
        .then_some(first)
}

/// The shard will not be whole until the blocker has gone, so this waits for no budget, pause or window.
fn make_way(s: &Snapshot, topology: &dyn Assessment, shard: &Shard, blocker: &Member, plan: &mut Plan) {
    let roster = topology.roster();
    let Some((primary, _)) = roster.sound_primary(shard).filter(|_| plan.is_quiet()) else {
        return;
    };
    let urgency = Urgency::Stopping(Directory::of(s, &plan.state));
    if primary.name != blocker.name {
        let message = format!(
            "Restarting replica {} with its volume, so that later pods can be made.",
            blocker.name
        );
        plan.take(Step::delete(blocker), Reason::Restarting.note(message));
    } else if roster.group(shard.index).may_switch_at_once
        && let Some(heir) = heir::choose(roster.sound_replicas(shard), urgency)
    {
        let message = format!("Promoting {}, so that {} can restart.", heir.name, blocker.name);
        plan.take(topology.switch_over(heir), Reason::FailingOver.note(message));
    }
}

fn has_empty_claim_of_former_class(member: &Member) -> bool {
    member.volume() == Volume::OfFormerClass
        && !member.has_bound_claim
        && member.ip().is_none()
        && !member.is_terminating()
}

fn has_former_class(shard: &Shard) -> bool {
    let workload = shard.workload.as_ref();
    workload.is_some_and(|workload| workload.claims_of_other_class.is_some())
}

fn replace(shard: &Shard, new_template: bool) -> Step {
    Step::ReplaceShard {
        shard: shard.index,
        size: shard.size(),
        new_template,
    }
}

fn drop_claim(member: &Member) -> Step {
    Step::DropClaim {
        pod: member.name.clone(),
    }
}
