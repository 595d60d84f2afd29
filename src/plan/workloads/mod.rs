//! Keeps a StatefulSet of the right size and template for each shard.

pub mod claims;
mod sizes;
pub mod storage_class;
pub mod volumes;

use self::sizes::Sizes;
use super::rollout::due;
use super::snapshot::{Member, Shard, Snapshot, Volume};
use super::{Action, Assessment, Plan, Roster, Step};
use crate::model::reason::{Note, Reason};
use crate::model::state::StoredState;

pub fn plan(s: &Snapshot, topology: &dyn Assessment, plan: &mut Plan) {
    remember_image(s, topology.roster(), &mut plan.state);
    plan.state.shards = shards_that_may_exist(s, topology.roster());
    if plan.state.transport.is_none() {
        return;
    }
    let sizes = Sizes::of(s, topology, &plan.state);
    let mut actions = Vec::new();
    for shard in &s.shards {
        let size = sizes.next(shard, plan);
        claims::note(s, shard, size, &mut plan.state);
        if let Some(step) = update(s, shard, size) {
            let event = resize_event(s, shard, size, sizes.has_temporary_replica(shard));
            actions.push(Action { step, event });
        }
    }
    // Until Kubernetes has seen a new template, no pod looks outdated.
    if !actions.is_empty() || !due::templates_are_known(s) {
        let reason = if s.state.formed {
            Reason::UpdatingWorkloads
        } else {
            Reason::Forming
        };
        plan.progress_unless_told(reason, "Updating the StatefulSets.");
    }
    plan.stage(actions);
    plan.stage(s.members().filter_map(relabel));
    plan.stage(
        s.members()
            .filter(|member| member.claim_too_small && member.volume() == Volume::AsAsked)
            .map(grow_claim),
    );
}

/// An image that the spec names is remembered only once it runs, so that removing a bad one undoes it.
fn remember_image(s: &Snapshot, roster: &Roster, state: &mut StoredState) {
    if s.spec.written.image.as_deref().is_none_or(str::is_empty) || runs_its_template(s, roster) {
        state.image = s.spec.image(&s.state).to_owned();
    }
}

fn runs_its_template(s: &Snapshot, roster: &Roster) -> bool {
    let mut pods = s.members().filter_map(|member| member.pod.as_ref());
    s.pod_inputs.is_some()
        && due::templates_are_known(s)
        && pods.all(|pod| pod.template_current)
        && s.members().any(|member| roster.is_sound(member))
}

fn shards_that_may_exist(s: &Snapshot, roster: &Roster) -> u32 {
    let in_use = s
        .shards
        .iter()
        .filter(|shard| shard.workload.is_some())
        .map(|shard| shard.index);
    let on_volumes = claims::primaries_on_volumes(s, roster).map(|place| place.shard);
    let counts = in_use.chain(on_volumes).map(|index| index.saturating_add(1));
    counts.fold(s.spec.shards, u32::max)
}

/// The step that brings a shard's StatefulSet to this size and to the spec, if it needs one.
fn update(s: &Snapshot, shard: &Shard, size: u32) -> Option<Step> {
    let new_template = s.needs_new_template(shard);
    let apply = Step::ApplyShard {
        shard: shard.index,
        size,
        new_template,
    };
    let Some(workload) = &shard.workload else {
        return (size > 0 && new_template).then_some(apply);
    };
    if size == 0 && workload.size == 0 && shard.index >= s.spec.shards {
        // From the last one down: with the stored state lost, none is found beyond a gap.
        let is_last = s
            .shards
            .iter()
            .all(|other| other.index <= shard.index || other.workload.is_none());
        return (is_last && shard.members.is_empty()).then_some(Step::DeleteShard { shard: shard.index });
    }
    (new_template || workload.outdated || workload.size != size).then_some(apply)
}

fn resize_event(s: &Snapshot, shard: &Shard, size: u32, is_temporary: bool) -> Option<Note> {
    let (index, before) = (shard.index, shard.size());
    if size == before || !s.state.formed {
        None
    } else if shard.workload.is_some() && size > before && is_temporary {
        let message =
            format!("Adding a replica to shard {index}, which can spare none of its pods for a restart.");
        Some(Reason::TemporaryReplica.note(message))
    } else {
        Some(Reason::Scaling.note(format!("Resizing shard {index} from {before} to {size} pods.")))
    }
}

/// An earlier release would restart a pod whose hash is not the current one.
fn relabel(member: &Member) -> Option<Step> {
    let hash = member.pod.as_ref()?.due_hash.clone()?;
    Some(Step::Relabel {
        pod: member.name.clone(),
        uid: member.uid().to_owned(),
        hash,
    })
}

fn grow_claim(member: &Member) -> Action {
    let note = Reason::GrowingVolume.note(format!("Growing the volume of {}.", member.name));
    Step::GrowClaim {
        pod: member.name.clone(),
    }
    .announced(note)
}
