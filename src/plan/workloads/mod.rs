//! Keeps a StatefulSet of the right size and template for each shard. No pod goes while it owns slots
//! or is a primary.

pub mod claims;
pub mod storage_class;

use std::collections::BTreeSet;

use crate::model::reason::Reason;
use crate::pki;
use crate::plan::rollout::due::{self, Cause};
use crate::plan::snapshot::{Member, Shard, Snapshot};
use crate::plan::{Failover, Health, Plan, Step};
use crate::topology::Slots;

pub fn plan(s: &Snapshot, health: &Health, plan: &mut Plan) {
    let state = &mut plan.state;
    // An image that the spec names is remembered only once it runs, so that removing a bad one undoes it.
    if s.spec.written.image.as_deref().is_none_or(str::is_empty) || runs_its_template(s, health) {
        state.image = s.spec.image(&s.state).to_owned();
    }
    let in_use = s
        .shards
        .iter()
        .filter(|shard| shard.workload.is_some())
        .map(|shard| shard.index);
    let on_volumes = owners_on_volumes(s, health).map(|(shard, _)| shard);
    state.shards = in_use
        .chain(on_volumes)
        .map(|index| index.saturating_add(1))
        .fold(s.spec.shards, u32::max);
    if state.transport.is_none() {
        return;
    }
    let (may_shrink, temporary) = (plan.is_quiet(), temporary_replicas(s, health, plan));
    let mut actions = Vec::new();
    for shard in &s.shards {
        let wanted = wanted_size(s, health, shard, temporary.contains(&shard.index));
        let size = match wanted.cmp(&shard.size()) {
            std::cmp::Ordering::Greater
                if claims::are_gone(s, health, shard, wanted, &plan.state)
                    && has_names_for(s, shard, wanted, plan) =>
            {
                wanted
            }
            std::cmp::Ordering::Less if may_shrink && plan.is_quiet() => {
                shrink(s, health, shard, wanted, plan)
            }
            _ => shard.size(),
        };
        claims::note(s, shard, size, &mut plan.state);
        if wanted != size {
            plan.progress.get_or_insert_with(|| {
                Reason::Scaling.note(format!("Resizing shard {} to {wanted} pods.", shard.index))
            });
        }
        actions.extend(apply(s, shard, size).map(|step| match shard.workload {
            _ if size == shard.size() || !s.state.formed => step.into(),
            Some(_) if size > shard.size() && temporary.contains(&shard.index) => {
                step.announced(Reason::TemporaryReplica.note(format!(
                    "Adding a replica to shard {}, to keep its data while its only pod restarts.",
                    shard.index
                )))
            }
            _ => step.announced(Reason::Scaling.note(format!(
                "Resizing shard {} from {} to {size} pods.",
                shard.index,
                shard.size()
            ))),
        }));
    }
    // Until Kubernetes has seen a new template, no pod looks outdated.
    if !actions.is_empty() || !due::templates_are_known(s) {
        let reason = if s.state.formed {
            Reason::UpdatingWorkloads
        } else {
            Reason::Forming
        };
        plan.progress
            .get_or_insert_with(|| reason.note("Updating the StatefulSets."));
    }
    plan.stage(actions);
    plan.stage(s.members().filter_map(relabel));
    plan.stage(s.members().filter(|member| member.claim_too_small).map(|member| {
        Step::GrowClaim {
            pod: member.name.clone(),
        }
        .announced(Reason::GrowingVolume.note(format!("Growing the volume of {}.", member.name)))
    }));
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

fn runs_its_template(s: &Snapshot, health: &Health) -> bool {
    s.pod_inputs.is_some()
        && due::templates_are_known(s)
        && s.members()
            .filter_map(|member| member.pod.as_ref())
            .all(|pod| pod.template_current)
        && s.members().any(|member| health.is_sound(member))
}

fn apply(s: &Snapshot, shard: &Shard, size: u32) -> Option<Step> {
    let new_template = s
        .pod_inputs
        .as_ref()
        .is_some_and(|inputs| shard.workload.as_ref().is_none_or(|w| w.pod_inputs != *inputs));
    let step = Step::ApplyShard {
        shard: shard.index,
        size,
        new_template,
    };
    match &shard.workload {
        None => (size > 0 && new_template).then_some(step),
        Some(workload) if size == 0 && workload.size == 0 && shard.index >= s.spec.shards => {
            // From the last one down: with the stored state lost, none is found beyond a gap.
            let is_last = s
                .shards
                .iter()
                .all(|other| other.index <= shard.index || other.workload.is_none());
            (is_last && shard.members.is_empty()).then_some(Step::DeleteShard { shard: shard.index })
        }
        Some(workload) => (new_template || workload.outdated || workload.size != size).then_some(step),
    }
}

/// The places of primaries that can come back from a volume, such as one retained from a larger cluster.
pub fn owners_on_volumes<'a>(s: &Snapshot, health: &'a Health) -> impl Iterator<Item = (u32, u32)> + use<'a> {
    let persistent = s.spec.is_persistent();
    let places = health
        .missing_owners
        .values()
        .filter_map(|owner| health.place_of(owner));
    places.filter(move |(shard, ordinal)| persistent && *shard < 500 && *ordinal <= 16)
}

fn wanted_size(s: &Snapshot, health: &Health, shard: &Shard, temporary: bool) -> u32 {
    let to_reach_owner = owners_on_volumes(s, health)
        .filter(|(index, _)| *index == shard.index)
        .map(|(_, n)| n + 1)
        .max();
    let to_reach_data = to_reach_owner.max(claims::size_to_rescue(s, health, shard.index));
    let full = (1 + s.spec.replicas + u32::from(temporary)).max(to_reach_data.unwrap_or(0));
    if shard.index < s.spec.shards || to_reach_owner.is_some() {
        return full;
    }
    let elsewhere = s
        .nodes()
        .filter(|(member, node)| member.shard != shard.index && health.is_agreed(node));
    let drained =
        Slots::union(elsewhere.map(|(_, node)| &node.myself.slots)) == Slots::all() && !health.is_migrating();
    if drained || shard.size() == 0 || is_unformed_and_empty(s, shard) {
        0
    } else {
        full
    }
}

fn is_unformed_and_empty(s: &Snapshot, shard: &Shard) -> bool {
    !s.state.formed
        && !s.spec.is_persistent()
        && !shard.members.iter().any(|m| m.is_silent())
        && shard.nodes().all(|(_, node)| !node.owns_slots())
}

/// The shards that have no replica and must restart, as many as may be disturbed at once.
fn temporary_replicas(s: &Snapshot, health: &Health, plan: &Plan) -> BTreeSet<u32> {
    if s.spec.replicas > 0 {
        return BTreeSet::new();
    }
    let cause =
        |shard: &Shard| due::restart_cause(s, &plan.state, shard.members.first().filter(|m| m.node.is_ok())?);
    let (enlarged, single): (Vec<&Shard>, Vec<&Shard>) = s.shards.iter().partition(|shard| shard.size() > 1);
    let room = due::parallel_shards(s, |member| health.is_sound(member)).saturating_sub(enlarged.len());
    let is_held = due::hold(s).is_some() || !due::templates_are_known(s);
    let starts = |shard: &&Shard| {
        cause(shard).is_some_and(|cause| cause == Cause::Drain || !is_held) && health.is_whole(shard)
    };
    let starting = single.into_iter().filter(starts).take(room);
    enlarged
        .into_iter()
        .filter(|shard| cause(shard).is_some())
        .chain(starting)
        .map(|shard| shard.index)
        .collect()
}

/// Returns the size that is safe now, and hands over first if a pod that must go is the primary.
fn shrink(s: &Snapshot, health: &Health, shard: &Shard, wanted: u32, plan: &mut Plan) -> u32 {
    if wanted == 0 {
        return 0;
    }
    plan.poll = true;
    let remaining_are_sound = shard
        .members
        .iter()
        .take(wanted as usize)
        .all(|member| health.is_sound(member));
    let Some((primary, node)) = health
        .primary(shard)
        .filter(|_| remaining_are_sound && !health.is_migrating())
    else {
        // Before the cluster has formed there is nothing to protect.
        return if is_unformed_and_empty(s, shard) {
            wanted
        } else {
            shard.size()
        };
    };
    if primary.ordinal < wanted {
        return wanted;
    }
    // A primary steps down only by losing its slots, so a new shard must get some first.
    if !node.owns_slots() {
        return shard.size();
    }
    // A replica takes over only the slots that it knows its primary to have.
    let mut heirs = health
        .successors(shard)
        .filter(|heir| health.is_sound(primary) && health.can_succeed(heir));
    if let Some(heir) = heirs.find(|m| m.ordinal < wanted && due::is_findable(s, &plan.state, m)) {
        let note = Reason::FailingOver.note(format!(
            "Promoting {}, so that {} can be removed.",
            heir.name, primary.name
        ));
        plan.take(
            Step::Promote {
                pod: heir.name.clone(),
                how: Failover::Graceful,
            },
            note,
        );
    }
    shard.size()
}

/// A certificate that names each pod is reissued before a new pod starts.
fn has_names_for(s: &Snapshot, shard: &Shard, size: u32, plan: &mut Plan) -> bool {
    let names_each_pod = s
        .spec
        .issuer()
        .is_some_and(|issuer| issuer.options.omit_wildcards == Some(true));
    let Some(identity) = plan.state.identity.as_ref().filter(|_| names_each_pod) else {
        return true;
    };
    let hosts: Vec<_> = (0..size)
        .map(|n| s.spec.names.pod_host(&s.spec.names.pod(shard.index, n)))
        .collect();
    let named = pki::missing_names(&identity.server, &hosts).is_empty();
    if !named {
        plan.progress.get_or_insert_with(|| {
            Reason::AwaitingCertificate.note("Waiting for a certificate that names the new pods.")
        });
    }
    named
}
