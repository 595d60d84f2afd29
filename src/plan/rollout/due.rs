//! Whether a member needs work. Whether it is safe to touch is another question, for the roster.

use std::fmt;

use jiff::Timestamp;

use crate::api::Strategy;
use crate::model::node::Node;
use crate::model::state::{Identity, StoredState};
use crate::plan::Roster;
use crate::plan::snapshot::{Member, Shard, Snapshot, Volume};
use crate::spec::Spec;

/// How the current certificate is to reach a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    Done,
    Restart,
    Reload,
    /// A reload in place of the restart that the spec asks for, and why.
    ReloadInstead(&'static str),
    /// Its present certificate will soon fail, or does already.
    ReloadNow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Drain,
    Volume,
    Template,
    Certificate,
    RemovedSetting,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Cause::Drain => "its Kubernetes node is being drained",
            Cause::Volume => "it is to get the volume that persistence asks for",
            Cause::Template => "its pod template changed, or a restart was requested",
            Cause::Certificate => "the certificate changed",
            Cause::RemovedSetting => "a setting was removed, and only a restart brings back its default",
        })
    }
}

/// The one of our identities that a node has loaded.
pub fn identity_of<'a>(state: &'a StoredState, node: &Node) -> Option<&'a Identity> {
    let files = node.wire.files.as_ref()?;
    state
        .identity
        .iter()
        .chain(&state.earlier)
        .find(|identity| identity.is_in(files))
}

pub fn delivery(s: &Snapshot, state: &StoredState, member: &Member, node: &Node) -> Delivery {
    let Some(wanted) = &state.identity else {
        return Delivery::Done;
    };
    let Some(present) = identity_of(state, node) else {
        return Delivery::ReloadNow;
    };
    if present.has_files_of(wanted) {
        return Delivery::Done;
    }
    if present.leaves().any(|leaf| state.trusted(&leaf.root).is_none()) {
        return Delivery::ReloadNow;
    }
    let is_last_call = s.now >= present.last_call();
    let asks_for_restart = has_restart_strategy(&s.spec)
        && node.wire.transport.has_tls()
        && state.predating_pods.contains(member.uid());
    if asks_for_restart {
        obstacle_to_restart(s, present).map_or(Delivery::Restart, Delivery::ReloadInstead)
    } else if is_last_call {
        Delivery::ReloadNow
    } else {
        Delivery::Reload
    }
}

fn has_restart_strategy(spec: &Spec) -> bool {
    spec.tls
        .as_ref()
        .is_some_and(|tls| tls.strategy == Strategy::RollingRestart)
}

/// Whether a new certificate reaches nodes by restarts, while nothing is wrong and there is time.
pub fn restarts_for_certificate(spec: &Spec) -> bool {
    has_restart_strategy(spec) && spec.replicas > 0
}

/// Why a node that presents this identity cannot wait for its restart.
fn obstacle_to_restart(s: &Snapshot, present: &Identity) -> Option<&'static str> {
    if s.now >= present.last_call() {
        Some("the old one has expired or is about to")
    } else if s.spec.internal_ca().is_some() && present.peer.is_none() {
        Some("internalCA keeps nobody out until every node has it")
    } else if !restarts_for_certificate(&s.spec) {
        Some("its shard has no replica to keep the data during a restart")
    } else if s.members().any(|member| member.is_failing(s.now)) {
        Some("a pod is failing, which holds all restarts")
    } else if s.spec.rollout.next_opening(s.now) >= present.last_call() {
        Some("no restart window opens before the old one expires")
    } else {
        None
    }
}

pub fn restart_cause(s: &Snapshot, state: &StoredState, member: &Member) -> Option<Cause> {
    let pod = member
        .pod
        .as_ref()
        .filter(|pod| pod.deletion_deadline.is_none())?;
    if pod.draining && member.ordinal <= s.spec.replicas && s.spec.drains_through_temporary_replica() {
        return Some(Cause::Drain);
    }
    if !pod.template_current {
        return Some(Cause::Template);
    }
    if pod.volume != Volume::AsAsked {
        return Some(Cause::Volume);
    }
    let node = member.node.as_ref().ok()?;
    let has_extra_setting = node
        .record
        .settings
        .iter()
        .any(|name| !state.settings.config.contains_key(name));
    if delivery(s, state, member, node) == Delivery::Restart {
        Some(Cause::Certificate)
    } else if has_extra_setting && node.record.revision == state.revision_of(&state.settings) {
        Some(Cause::RemovedSetting)
    } else {
        None
    }
}

/// What the nodes that are to restart for a certificate have now.
pub fn identities_to_restart_for<'a>(
    s: &'a Snapshot,
    state: &'a StoredState,
) -> impl Iterator<Item = &'a Identity> {
    let staying = s.shards.iter().flat_map(Shard::staying);
    staying
        .filter(|member| restart_cause(s, state, member) == Some(Cause::Certificate))
        .filter_map(|member| identity_of(state, member.node.as_ref().ok()?))
}

/// Whether the spec or the fleet keeps restarts from starting now.
pub fn restarts_must_wait(s: &Snapshot, state: &StoredState) -> bool {
    hold(&s.spec, s.now).is_some() || s.ticket.holds_restarts(s, state)
}

/// What in the spec keeps restarts from starting now.
pub enum Hold {
    Paused,
    Until(Timestamp),
}

pub fn hold(spec: &Spec, now: Timestamp) -> Option<Hold> {
    if spec.rollout.paused {
        return Some(Hold::Paused);
    }
    let opening = spec.rollout.next_opening(now);
    (opening > now).then_some(Hold::Until(opening))
}

/// How many shards may be disturbed at once. A new template or storage class must first prove itself on one pod.
pub fn parallel_shards(s: &Snapshot, roster: &Roster) -> usize {
    let mut has_outdated = false;
    let mut is_proven = false;
    for member in s.members() {
        let Some(pod) = &member.pod else { continue };
        let is_current = pod.template_current && pod.volume == Volume::AsAsked;
        has_outdated |= !is_current;
        is_proven |= is_current && roster.is_sound(member);
    }
    if has_outdated && !is_proven {
        1
    } else {
        s.spec.rollout.max_parallel_shards
    }
}

/// Whether every StatefulSet has its final template. A pod restarted before then would restart twice.
pub fn templates_are_known(s: &Snapshot) -> bool {
    s.shards.iter().all(|shard| match &shard.workload {
        Some(workload) => workload.observed && !s.needs_new_template(shard),
        None => true,
    })
}

pub fn has_replica_to_restart(s: &Snapshot, roster: &Roster, state: &StoredState, shard: &Shard) -> bool {
    let mut replicas = roster.sound_replicas(shard);
    replicas.any(|(member, _)| restart_cause(s, state, member).is_some())
}

/// Whether some shard cannot restart its replicas until it gets its temporary one. Every primary waits for that,
/// unless pods are getting their first volumes: then a primary may have to go before a replica.
pub fn replicas_await_their_turn(s: &Snapshot, roster: &Roster, state: &StoredState) -> bool {
    let has_primary_to_restart = |shard: &Shard| {
        let primary = roster.primary(shard);
        primary.is_some_and(|(member, _)| restart_cause(s, state, member).is_some())
    };
    s.spec.restarts_through_temporary_replica()
        && !s.spec.lacks_volumes
        && s.shards.iter().any(|shard| {
            shard.size() <= 1 + s.spec.replicas
                && has_primary_to_restart(shard)
                && has_replica_to_restart(s, roster, state, shard)
        })
}
