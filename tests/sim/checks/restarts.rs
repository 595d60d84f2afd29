//! Restarts and failovers come in order, one for each change, and only when allowed.

use valkey_tls_operator::plan::snapshot::Snapshot;
use valkey_tls_operator::topology::cluster::Failover;

use super::Rule;
use crate::kubernetes::{Flaw, Pod};
use crate::sentinel::is_sentinel;
use crate::valkey::{Link, Server};
use crate::world::{DAY, HOUR, Place, SECOND, World, millis, pod_name};

impl World {
    /// Whether a restart would change anything.
    pub(super) fn is_outdated(&self, place: Place) -> bool {
        let (k, pod) = (&self.kubernetes, self.pod(place));
        let has_old_template = pod
            .zip(k.sets.get(&place.0))
            .is_some_and(|(pod, set)| pod.template != set.template);
        let has_old_state = |server: &Server| {
            let leaves = |wire: &valkey_tls_operator::model::wire::Wire| {
                wire.files.clone().map(|f| (f.server, f.peer))
            };
            k.files
                .wire
                .as_ref()
                .is_some_and(|wire| leaves(wire) != leaves(&server.wire))
                || server
                    .record
                    .settings
                    .iter()
                    .any(|name| !k.files.settings.config.contains_key(name))
        };
        has_old_template
            || self
                .server_at(place)
                .is_some_and(|at| has_old_state(&self.servers[at]))
    }

    fn has_full_copy(&self, place: Place) -> bool {
        let is_full = |server: &Server| !server.is_replica() || server.link_is_up();
        self.pod(place).is_some_and(|pod| pod.deleted_at.is_none())
            && self.server_at(place).is_some_and(|at| is_full(&self.servers[at]))
    }

    /// Whether all that the operator read was true, and still is.
    pub(super) fn picture_is_true(&self, snapshot: &Snapshot) -> bool {
        let stale = &self.operator.stale;
        let is_unchanged = |pod: &Pod| {
            let member = snapshot.member(&self.name_of(pod.place));
            !self.changed_since_observed(pod.place.0)
                && member.is_some_and(|member| member.uid() == crate::observe::uid(pod))
        };
        stale.pods.is_none() && stale.sets.is_none() && self.kubernetes.pods.iter().all(is_unchanged)
    }

    /// The windows in the model open at 02:00 for two hours.
    fn restarts_are_held(&self, snapshot: &Snapshot) -> bool {
        let rollout = snapshot.spec.written.rollout.clone().unwrap_or_default();
        let is_outside =
            rollout.windows.is_some() && !(2 * HOUR..=4 * HOUR).contains(&(self.operator.observed_at % DAY));
        rollout.paused == Some(true) || is_outside
    }

    pub fn check_eviction(&mut self, snapshot: &Snapshot, place: Place) {
        let (pod, name) = (self.pod(place).unwrap().clone(), pod_name(place));
        if pod.deleted_at.is_some() {
            return;
        }
        self.ledger.evictions += 1;
        self.decide_removal(place, self.operator.observed_at);
        let restarts = self.ledger.restarts.entry(place).or_default();
        *restarts += 1;
        let is_needless = *restarts > self.ledger.changes
            || (self.picture_is_true(snapshot) && !pod.draining && !self.is_outdated(place));
        if is_needless {
            return self.fail(
                Rule::OneRestartPerChange,
                format!("{name} restarts with no change left to take"),
            );
        }
        if !self.spec.is_persistent() {
            self.check_removal(place);
        }
        let Some(server) = self.server_at(place).map(|at| &self.servers[at]) else {
            return;
        };
        if self.changed_since_observed(place.0) {
            return;
        }
        if self.is_rightful_owner(server) {
            return self.fail(Rule::ReplicasFirst, format!("{name} is evicted as a primary"));
        }
        let was_ready =
            pod.unready_since.is_none() && snapshot.member(&name).is_some_and(|seen| seen.is_ready());
        if !matches!(server.link, Link::Up { .. }) || !server.passes_probe || !was_ready {
            return;
        }
        if self.restarts_are_held(snapshot) && !pod.draining {
            return self.fail(
                Rule::RestartsAreHeld,
                format!("{name} restarts while restarts are held"),
            );
        }
        if self.picture_is_true(snapshot) {
            self.check_disruption(snapshot, place);
        }
    }

    fn check_disruption(&mut self, snapshot: &Snapshot, place: Place) {
        let k = &self.kubernetes;
        let is_short = |shard: u32, size: u32| (0..size).any(|ordinal| !self.has_full_copy((shard, ordinal)));
        let was_short = |shard: u32| {
            snapshot
                .shards
                .get(shard as usize)
                .is_some_and(|seen| seen.size() > 0)
        };
        let short: Vec<u32> = (k.sets.iter())
            .filter(|(shard, set)| was_short(**shard) && is_short(**shard, set.size))
            .map(|(shard, _)| *shard)
            .collect();
        let evicted_by_drain = k
            .pods
            .iter()
            .any(|pod| pod.draining && pod.deleted_at >= Some(self.operator.observed_at));
        let written = snapshot
            .spec
            .written
            .rollout
            .as_ref()
            .and_then(|rollout| rollout.max_parallel_shards.as_ref());
        let most = if written.is_some() { 2 } else { 1 };
        let template = k.sets[&place.0].template;
        let spreads_flaw = template.flaw != Flaw::None
            && k.pods
                .iter()
                .filter(|pod| !is_sentinel(pod.place))
                .filter(|pod| k.sets.get(&pod.place.0).is_some_and(|set| pod.place.1 < set.size))
                .any(|pod| pod.template == template || pod.deleted_at >= Some(self.operator.observed_at))
            && !self
                .servers
                .iter()
                .any(|server| server.flaw == template.flaw && !server.is_replica());
        if !evicted_by_drain && (short.contains(&place.0) || short.len() >= most || spreads_flaw) {
            let what = format!(
                "{} restarts into {template:?} while shards {short:?} lack a copy",
                pod_name(place)
            );
            self.fail(Rule::LimitedDisruption, what);
        }
    }

    /// After the budgets are written. An eviction of a primary must wait for an heir that clients can find.
    pub fn check_budgets(&mut self, snapshot: &Snapshot) {
        let is_findable = |heir: &Server| {
            self.pod(heir.place)
                .is_some_and(|pod| pod.dns_stale_until <= self.now)
        };
        let is_exposed = |primary: &&Server| {
            let mut heirs = self
                .servers
                .iter()
                .filter(|heir| heir.myself.follows == Some(primary.myself.id))
                .peekable();
            primary.wire.transport.hostnames
                && (!self.is_plain() || !self.sentinels.running.is_empty())
                && self.is_rightful_owner(primary)
                && self.operator.observed.contains(&(primary.place, primary.process))
                && heirs.peek().is_some()
                && !heirs.any(is_findable)
                && self.budget_allows(primary.place)
                && self
                    .kubernetes
                    .pods
                    .iter()
                    .filter(|pod| pod.place.0 == primary.place.0)
                    .all(|pod| {
                        let is_kept = self
                            .kubernetes
                            .sets
                            .get(&pod.place.0)
                            .is_some_and(|set| pod.place.1 < set.size);
                        is_kept && pod.is_healthy() && self.has_full_copy(pod.place)
                    })
        };
        if let Some(primary) = self
            .servers
            .iter()
            .find(is_exposed)
            .filter(|_| self.picture_is_true(snapshot))
        {
            let what = format!(
                "{} may be evicted while DNS has its heir's old address",
                primary.name()
            );
            self.fail(Rule::PromotedNameResolves, what);
        }
    }

    /// A node that still credits this primary with slots that have moved. After a failover it would credit the
    /// heir with them, under a newer epoch, and could make their owner drop their keys.
    fn stale_witness(&self, place: Place) -> Option<String> {
        let primary = &self.servers[self.server_at(place)?].myself;
        let is_stale = |server: &&Server| {
            self.operator.observed.contains(&(server.place, server.process))
                && self.pod(server.place).is_some_and(|pod| pod.deleted_at.is_none())
                && server
                    .view(primary.id)
                    .is_some_and(|view| !view.slots.without(&primary.slots).is_empty())
        };
        self.servers
            .iter()
            .find(is_stale)
            .filter(|_| !self.operator.saw_migration)
            .map(Server::name)
    }

    pub fn check_promotion(&mut self, snapshot: &Snapshot, at: usize, how: Failover) {
        let heir = &self.servers[at];
        let (shard, name) = (heir.place.0, heir.name());
        if self.changed_since_observed(shard) {
            return;
        }
        let old = self
            .servers
            .iter()
            .find(|old| Some(old.myself.id) == heir.myself.follows);
        if how != Failover::Graceful {
            let is_ahead = |other: &&Server| {
                other.myself.follows == heir.myself.follows
                    && self.operator.observed.contains(&(other.place, other.process))
                    && !other.data.slots.is_empty()
                    && other.data.as_of > heir.as_of(self.now)
            };
            // A primary takes no write in its first two seconds.
            let is_working = |old: &&Server| {
                old.started < self.operator.observed_at.min(self.now - 2 * SECOND)
                    && heir.link == Link::Up { from: old.process }
                    && old.owns_slots()
            };
            if let Some(better) = old.filter(is_working).or(self.servers.iter().find(is_ahead)) {
                self.fail(
                    Rule::NoNeedlessTakeover,
                    format!("{name} is forced in, and {} has more", better.name()),
                );
            }
            return;
        }
        let Some(old) = old
            .and_then(|old| self.pod(old.place))
            .filter(|old| old.deleted_at.is_none())
        else {
            return;
        };
        // A primary that cannot load its files gives way when its certificate is about to expire.
        let seen = snapshot
            .member(&pod_name(old.place))
            .and_then(|member| member.node.as_ref().ok());
        let expires = seen.and_then(|node| node.served.as_ref()?.not_after).map(millis);
        if !self.picture_is_true(snapshot) || expires.is_some_and(|expires| self.now >= expires - DAY) {
            return;
        }
        if heir.wire.transport.hostnames
            && self
                .pod(heir.place)
                .is_some_and(|pod| pod.dns_stale_until > self.now)
        {
            return self.fail(
                Rule::PromotedNameResolves,
                format!("{name} is promoted while DNS has its old address"),
            );
        }
        if let Some(witness) = self.stale_witness(old.place) {
            return self.fail(
                Rule::NoStaleWitness,
                format!("{name} is promoted before {witness} has heard of a move"),
            );
        }
        if old.draining || old.place.1 > snapshot.spec.replicas {
            return;
        }
        if self.restarts_are_held(snapshot) {
            return self.fail(
                Rule::RestartsAreHeld,
                format!("{name} is promoted while restarts are held"),
            );
        }
        let has_old_primary = |shard: u32| {
            self.servers.iter().enumerate().any(|(at, other)| {
                let leads = other.owns_slots() && (!self.is_plain() || self.is_leader(at));
                other.place.0 == shard && leads && self.is_outdated(other.place)
            })
        };
        let is_left = |other: &&Server| {
            let stays = self
                .kubernetes
                .sets
                .get(&other.place.0)
                .is_some_and(|set| other.place.1 < set.size);
            other.is_replica()
                && stays
                && self.operator.observed.contains(&(other.place, other.process))
                && self.is_outdated(other.place)
                && has_old_primary(other.place.0)
        };
        if let Some(left) = self.servers.iter().find(is_left) {
            self.fail(
                Rule::ReplicasFirst,
                format!("{name} takes over before replica {} has restarted", left.name()),
            );
        }
    }
}
