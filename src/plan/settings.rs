//! Live settings and users. One node must accept them before the serving Secret holds them, so that a
//! bad value can never keep a pod from starting.

use jiff::SignedDuration;

use super::{Health, Plan, Step};
use crate::reason::Reason;
use crate::serving::{Serving, Settings, later};
use crate::snapshot::{Member, Shard, Snapshot};
use crate::topology::Node;

const REMEMBERED_PASSWORDS: usize = 3;
const RETRY_REJECTED_AFTER: SignedDuration = SignedDuration::from_mins(5);

pub fn adopt(s: &Snapshot, plan: &mut Plan) {
    let serving = &mut plan.serving;
    serving.passwords.retain(|hash| *hash != s.credentials.password);
    serving.passwords.insert(0, s.credentials.password.clone());
    serving.passwords.truncate(REMEMBERED_PASSWORDS);

    let Some(wanted) = s.settings.as_ref().ok().filter(|wanted| **wanted != serving.settings) else { return };
    let revision = serving.revision_of(wanted);
    let nobody_to_ask = serving.transport.is_none() || (!serving.formed && s.nodes().next().is_none());
    if nobody_to_ask || s.nodes().any(|(_, node)| node.record.revision == revision) {
        serving.settings = wanted.clone();
        if !nobody_to_ask {
            plan.news.push(
                Reason::ApplyingSettings
                    .note("One node accepted the new settings and users; applying them to all."),
            );
        }
    }
}

pub fn apply(s: &Snapshot, health: &Health, plan: &mut Plan) {
    // A TLS setting makes Valkey read its files again, so they must be the mounted ones.
    let wire_is_changing = plan.steps().any(|step| matches!(step, Step::SetWire { .. }));
    let trial = on_trial(s, plan)
        .filter(|_| !wire_is_changing)
        .zip(s.nodes().min_by_key(|(_, node)| !node.is_replica()));

    let serving: &Serving = &plan.serving;
    let revision = serving.revision_of(&serving.settings);
    let (mut steps, mut behind) = (Vec::new(), Vec::new());
    for (member, node) in s.nodes() {
        let (pod, serve_replicas) = (member.name.clone(), may_serve_replicas(s, health, member, node));
        let (settings, revision) = match trial {
            Some((wanted, (canary, _))) if canary.name == member.name => {
                (wanted, serving.revision_of(wanted))
            }
            _ => (&serving.settings, revision.clone()),
        };
        if node.record.revision != revision {
            behind.push(pod.clone());
        }
        if (node.record.revision != revision && !wire_is_changing) || serve_replicas != node.serves_replicas {
            steps.push(Step::Configure { pod, settings: settings.clone(), revision, serve_replicas });
        }
    }
    plan.stage(steps);
    if !behind.is_empty() {
        plan.poll = true;
        plan.progress.get_or_insert_with(|| {
            Reason::ApplyingSettings.note("Applying settings and users to the nodes.")
        });
        plan.outdated.extend(behind);
    }
}

/// A replica whose primary died would take an empty node at the same address for that primary, and copy it.
fn may_serve_replicas(s: &Snapshot, health: &Health, member: &Member, node: &Node) -> bool {
    let leads_empty_shard = |shard: &Shard| {
        health.primary(shard).is_some_and(|(primary, _)| primary.name == member.name)
            && !shard.members.iter().any(|other| health.may_remember_peers(other))
    };
    node.serves_replicas
        || node.owns_slots()
        || node.is_replica()
        || s.shards.get(member.shard as usize).is_some_and(leads_empty_shard)
}

/// Settings that the spec asks for and no node has accepted yet.
fn on_trial<'a>(s: &'a Snapshot, plan: &mut Plan) -> Option<&'a Settings> {
    let wanted = s.settings.as_ref().ok().filter(|wanted| **wanted != plan.serving.settings)?;
    let revision = plan.serving.revision_of(wanted);
    let Some(rejection) = s.rejection.as_ref().filter(|rejection| rejection.revision == revision) else {
        return Some(wanted);
    };
    plan.problems.push(rejection.note.clone());
    let same_pod = s.members().any(|member| member.uid() == rejection.pod_uid);
    (!same_pod || s.now >= later(rejection.at, RETRY_REJECTED_AFTER)).then_some(wanted)
}
