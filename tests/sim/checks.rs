//! What must hold after every step. These judge the model's true state, and call nothing in `plan`.

use std::collections::BTreeMap;

use valkey_tls_operator::plan::{Failover, Plan};
use valkey_tls_operator::serving::Serving;
use valkey_tls_operator::snapshot::Snapshot;
use valkey_tls_operator::topology::Slots;

use crate::certificates::{Loaded, index};
use crate::kubernetes::{Flaw, Template};
use crate::observe::MAXMEMORY;
use crate::valkey::{Data, Id, Link, Server, refuses};
use crate::world::{DAY, HOUR, MINUTE, Ms, Place, World, pod_name, say, span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    NodesTrustEachOther,
    ClientsHadTime,
    NoExpiry,
    SwitchTogether,
    LastCopyStays,
    LossIsReported,
    OnlyLossIsReported,
    ReplicasFirst,
    OneRestartPerChange,
    LimitedDisruption,
    RestartsAreHeld,
    PromotedNameResolves,
    NoNeedlessTakeover,
    BadSettingsStayOut,
    DataFits,
    DoneMeansDone,
    Settles,
    EndsAsAsked,
    ThenWritesNothing,
}

/// What the checks remember.
#[derive(Default)]
pub struct Ledger {
    /// Slots that have held acknowledged writes.
    written: Slots,
    pub templates: Vec<Template>,
    /// How many changes so far could each call for a restart.
    changes: u32,
    restarts: BTreeMap<Place, u32>,
    /// By shard, when a fault last struck it, and when a replica last became its primary.
    blows: BTreeMap<u32, Ms>,
    role_changes: BTreeMap<u32, Ms>,
    /// By root, since when clients can load it.
    published_since: BTreeMap<usize, Ms>,
    /// The leaves that nodes have served, and whether clients were owed notice of each one's root.
    served: Vec<usize>,
    /// Leaves that the serving Secret went to in one step, for want of time or of a bundle that could hold both roots.
    unstaged: Vec<usize>,
    pub losses: u32,
    pub evictions: u32,
}

impl Ledger {
    pub fn allow_restart(&mut self) {
        self.changes += 1;
    }

    pub fn note_blow(&mut self, shard: u32, now: Ms) {
        self.blows.insert(shard, now);
    }

    pub fn note_role_change(&mut self, shard: u32, now: Ms) {
        self.role_changes.insert(shard, now);
    }

    pub fn template(&self, inputs: &str) -> Template {
        self.templates
            .iter()
            .find(|template| template.version.to_string() == inputs)
            .copied()
            .unwrap_or_default()
    }
}

fn common(a: &Slots, b: &Slots) -> Slots {
    a.without(&a.without(b))
}

/// TLS.
impl World {
    /// After a node starts or reloads.
    pub fn check_tls(&mut self, at: usize) {
        let server = &self.servers[at];
        let Some(tls) = server.loaded.clone().filter(|_| !server.started_behind) else { return };
        let on_tls_bus = |server: &Server| server.wire.transport.bus_tls && !server.started_behind;
        let is_parted = |other: &&Server| {
            let trusted =
                |theirs: &Loaded| self.pki.trust_each_other(&tls, theirs) || self.is_unstaged(&tls, theirs);
            on_tls_bus(server) && on_tls_bus(other) && !other.loaded.as_ref().is_some_and(trusted)
        };
        if let Some(other) = self.servers.iter().find(is_parted) {
            let what = format!("{} has {tls:?} and {} has {:?}", server.name(), other.name(), other.loaded);
            return self.fail(Rule::NodesTrustEachOther, what);
        }
        if server.wire.transport.tls_port != 0 && !self.ledger.served.contains(&tls.server) {
            self.ledger.served.push(tls.server);
            self.check_notice(tls.server);
        }
    }

    fn is_unstaged(&self, a: &Loaded, b: &Loaded) -> bool {
        let (older, newer) = (a.server.min(b.server), a.server.max(b.server));
        self.ledger.unstaged.iter().any(|leaf| older < *leaf && *leaf <= newer)
    }

    fn check_notice(&mut self, leaf: usize) {
        let delay = self.spec.tls.as_ref().map_or(0, |tls| span(tls.client_trust_delay));
        let published = self.ledger.published_since.iter().filter(|(root, _)| self.pki.signs(**root, leaf));
        let since = published.map(|(_, since)| *since).min();
        let others = self
            .servers
            .iter()
            .filter(|server| server.wire.transport.tls_port != 0 && !server.started_behind);
        let mut earlier = others.filter_map(|server| server.loaded.as_ref()).filter(|tls| tls.server != leaf);
        let is_owed = earlier.any(|old| {
            let is_same_root = self.pki.signs(self.pki.leaves[old.server].ca, leaf);
            let new = Loaded { server: leaf, ..old.clone() };
            !is_same_root && self.now < self.pki.expiry(old) - DAY && !self.is_unstaged(old, &new)
        });
        if is_owed && since.is_none_or(|since| self.now < since + delay) {
            self.fail(
                Rule::ClientsHadTime,
                format!("leaf-{leaf} is served, and its root was published at {since:?} ms"),
            );
        }
    }

    pub fn check_published(&mut self) {
        let (published, pki) = (&self.kubernetes.published, &self.pki);
        let mut since = std::mem::take(&mut self.ledger.published_since);
        for root in published {
            since.entry(*root).or_insert(self.now);
        }
        // A root stays known to clients through a twin that verifies the same leaves.
        let has_twin = |root: &usize| {
            (0..pki.leaves.len())
                .any(|leaf| pki.signs(*root, leaf) && published.iter().any(|new| pki.signs(*new, leaf)))
        };
        since.retain(|root, _| published.contains(root) || has_twin(root));
        self.ledger.published_since = since;
        let is_stranded = |server: &&Server| {
            let is_left = |tls: &Loaded| {
                !self.pki.verifies(published, tls.server)
                    && !self.ledger.unstaged.iter().any(|leaf| *leaf > tls.server)
            };
            server.wire.transport.tls_port != 0
                && !server.started_behind
                && server.loaded.as_ref().is_some_and(is_left)
        };
        if let Some(server) = self.servers.iter().find(is_stranded) {
            self.fail(Rule::ClientsHadTime, format!("clients can no longer verify {}", server.name()));
        }
    }

    /// Before a new serving Secret is stored.
    pub fn check_store(&mut self, snapshot: &Snapshot, new: &Serving) {
        let old = &self.kubernetes.serving;
        if new.wire() != self.kubernetes.files.wire {
            let is_known = |place: Place| {
                let member = snapshot.member(&pod_name(place));
                member.is_some_and(|m| {
                    m.node.is_ok() || m.pod.as_ref().is_some_and(|pod| pod.running_since.is_some())
                })
            };
            for server in &mut self.servers {
                server.started_behind |=
                    !is_known(server.place) || server.started > self.operator.observed_at;
            }
        }
        if let (Some(from), Some(to)) = (&old.identity, &new.identity) {
            let (from, to) = (index(&from.server.id), index(&to.server.id));
            let mounted = old.identities().map(|identity| index(&identity.server.id));
            let clashes = mounted.into_iter().any(|leaf| self.pki.misleads(self.pki.leaves[to].ca, leaf))
                || old.roots.iter().any(|trusted| self.pki.misleads(index(&trusted.root.fingerprint), to));
            if from != to && (clashes || self.now >= self.pki.leaves[from].expires - DAY) {
                self.ledger.unstaged.push(to);
            }
        }
        let switches_bus =
            old.transport.zip(new.transport).is_some_and(|(old, new)| old.bus_tls != new.bus_tls);
        let is_hidden = |server: &&Server| {
            !server.started_behind
                && !self.operator.observed.iter().any(|(_, process)| *process == server.process)
        };
        let was_split = self.servers.iter().any(|server| Some(server.wire.transport) != old.transport);
        let hidden =
            self.servers.iter().find(is_hidden).filter(|_| switches_bus && !was_split).map(Server::name);
        let adopts_bad_settings = refuses(&new.settings) && !refuses(&old.settings) && old.formed;
        let named = |serving: &Serving| {
            serving.data_loss.as_ref().map(|loss| loss.shards.clone()).unwrap_or_default()
        };
        let reports_loss = !named(new).is_subset(&named(old));

        if let Some(server) = hidden {
            self.fail(Rule::SwitchTogether, format!("the bus switches while {server} is out of reach"));
        }
        if adopts_bad_settings {
            self.fail(
                Rule::BadSettingsStayOut,
                "the serving Secret takes a setting that no node accepts".into(),
            );
        }
        let has_all =
            self.ledger.written == Slots::all() && self.without_copy(&Slots::all(), None).is_empty();
        if reports_loss && has_all && self.ledger.losses == 0 {
            self.fail(Rule::OnlyLossIsReported, format!("{:?}, yet every slot has a copy", new.data_loss));
        }
    }

    /// When a leaf expires.
    pub fn check_expiry(&mut self) {
        let has_had_time = self.operator.down_until < self.now - HOUR
            && self.pki.offer(self.now).is_ok()
            && self.pki.source.is_some_and(|leaf| self.pki.leaves[leaf].born < self.now - HOUR);
        let is_expired = |server: &&Server| {
            server.wire.transport.tls_port != 0
                && server.loaded.as_ref().is_some_and(|tls| self.pki.expiry(tls) <= self.now)
        };
        if let Some(server) = self.servers.iter().find(is_expired).filter(|_| has_had_time) {
            self.fail(Rule::NoExpiry, format!("the certificate of {} expires", server.name()));
        }
    }
}

/// Data.
impl World {
    /// Those of some slots that no server or volume has keys of, but for the one at `except`.
    fn without_copy(&self, slots: &Slots, except: Option<Place>) -> Slots {
        let running = self.servers.iter().map(|server| (server.place, &server.data));
        let stored = self.kubernetes.disks.iter().map(|(place, disk)| (*place, &disk.data));
        let copies = running.chain(stored).filter(|(place, _)| Some(*place) != except);
        slots.without(&Slots::union(copies.map(|(_, data)| &data.slots)))
    }

    /// No operator can act on what happened after it looked.
    fn changed_since_observed(&self, shard: u32) -> bool {
        let since =
            |times: &BTreeMap<u32, Ms>| times.get(&shard).is_some_and(|at| *at >= self.operator.observed_at);
        since(&self.ledger.blows) || since(&self.ledger.role_changes)
    }

    /// After a server stops. Only a fault may take a last copy.
    pub fn check_copy_left(&mut self, place: Place, data: &Data) {
        let lost = self.without_copy(&data.slots, None);
        let was_struck = self.ledger.blows.get(&place.0).is_some_and(|at| self.now < at + 10 * MINUTE);
        if !lost.is_empty() && !was_struck {
            self.fail(
                Rule::LastCopyStays,
                format!("slots {lost} go with {}, though no fault struck", pod_name(place)),
            );
        }
    }

    pub fn check_overwrite(&mut self, at: usize, dropped: &Slots) {
        if !dropped.is_empty() && !self.without_copy(dropped, None).is_empty() {
            self.fail(
                Rule::LastCopyStays,
                format!("{} drops the last copy of slots {dropped}", self.servers[at].name()),
            );
        }
    }

    /// When a node begins to serve slots of which it has no keys.
    pub fn check_served_empty(&mut self, at: usize, slots: &Slots) {
        let (lost, name) = (common(slots, &self.ledger.written), self.servers[at].name());
        self.ledger.written = Slots::union([&self.ledger.written, slots]);
        if lost.is_empty() {
            return;
        }
        say!(self, "the keys of slots {lost} are lost");
        self.ledger.losses += 1;
        if self.without_copy(&lost, None) != lost {
            self.fail(Rule::LastCopyStays, format!("{name} serves slots {lost} empty, though a copy exists"));
        } else if self.kubernetes.serving.data_loss.is_none() {
            self.fail(Rule::LossIsReported, format!("{name} serves slots {lost} empty, and nothing says so"));
        }
    }

    /// Before a pod goes for good, with its volume if it has one.
    pub fn check_removal(&mut self, place: Place) {
        let disk = self.kubernetes.disks.get(&place).map(|disk| &disk.data);
        let server = self.server_at(place).map(|at| &self.servers[at]);
        let Some(data) = server.map(|server| &server.data).or(disk) else { return };
        let lost = self.without_copy(&data.slots, Some(place));
        if !lost.is_empty() && !self.changed_since_observed(place.0) {
            self.fail(
                Rule::LastCopyStays,
                format!("{} is removed with the last copy of {lost}", pod_name(place)),
            );
        }
    }

    pub fn check_resize(&mut self, shard: u32, size: u32) {
        let before = self.kubernetes.sets.get(&shard).map_or(0, |set| set.size);
        for place in (size..before).map(|ordinal| (shard, ordinal)) {
            self.check_removal(place);
            let is_owner = self.server_at(place).is_some_and(|at| self.is_rightful_owner(&self.servers[at]));
            if is_owner && self.kubernetes.serving.formed && !self.changed_since_observed(shard) {
                self.fail(Rule::LastCopyStays, format!("{} is removed while it owns slots", pod_name(place)));
            }
        }
    }

    fn is_rightful_owner(&self, server: &Server) -> bool {
        let newer = self.servers.iter().filter(|other| other.myself.epoch > server.myself.epoch);
        !server.myself.slots.without(&Slots::union(newer.map(|other| &other.myself.slots))).is_empty()
    }

    pub fn check_migration(&mut self, snapshot: &Snapshot, slots: &Slots, to: Id) {
        let is_scale_in = self.servers.iter().any(|server| {
            server.place.0 >= snapshot.spec.shards && !common(&server.myself.slots, slots).is_empty()
        });
        let Some(target) = self.servers.iter().find(|server| server.myself.id == to) else { return };
        let limit = target.settings.config.get(MAXMEMORY).and_then(|limit| limit.parse::<u32>().ok());
        let moving = common(slots, &self.ledger.written).len();
        let is_known = snapshot.nodes().all(|(_, node)| Some(node.memory.limit) == limit.map(u64::from));
        if is_scale_in && is_known && limit.is_some_and(|limit| target.data.slots.len() + moving > limit) {
            self.fail(Rule::DataFits, format!("slots {slots} do not fit in {}", target.name()));
        }
    }
}

/// Restarts and failovers.
impl World {
    /// Whether a restart would change anything.
    fn is_outdated(&self, place: Place) -> bool {
        let (k, pod) = (&self.kubernetes, self.pod(place));
        let has_old_template =
            pod.zip(k.sets.get(&place.0)).is_some_and(|(pod, set)| pod.template != set.template);
        let has_old_state = |server: &Server| {
            let leaves =
                |wire: &valkey_tls_operator::wire::Wire| wire.files.clone().map(|f| (f.server, f.peer));
            k.files.wire.as_ref().is_some_and(|wire| leaves(wire) != leaves(&server.wire))
                || server.record.settings.iter().any(|name| !k.files.settings.config.contains_key(name))
        };
        has_old_template || self.server_at(place).is_some_and(|at| has_old_state(&self.servers[at]))
    }

    fn has_full_copy(&self, place: Place) -> bool {
        let is_full = |server: &Server| !server.is_replica() || server.link_is_up();
        self.pod(place).is_some_and(|pod| pod.deleted_at.is_none())
            && self.server_at(place).is_some_and(|at| is_full(&self.servers[at]))
    }

    /// Whether all that the operator read was true, and still is.
    fn picture_is_true(&self, snapshot: &Snapshot) -> bool {
        let stale = &self.operator.stale;
        let is_unchanged = |pod: &crate::kubernetes::Pod| {
            let member = snapshot.member(&pod_name(pod.place));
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
        let restarts = self.ledger.restarts.entry(place).or_default();
        *restarts += 1;
        let is_needless = *restarts > self.ledger.changes
            || (self.picture_is_true(snapshot) && !pod.draining && !self.is_outdated(place));
        if is_needless {
            return self
                .fail(Rule::OneRestartPerChange, format!("{name} restarts with no change left to take"));
        }
        if !self.spec.is_persistent() {
            self.check_removal(place);
        }
        let Some(server) = self.server_at(place).map(|at| &self.servers[at]) else { return };
        if self.changed_since_observed(place.0) {
            return;
        }
        if self.is_rightful_owner(server) {
            return self.fail(Rule::ReplicasFirst, format!("{name} is evicted as a primary"));
        }
        if !matches!(server.link, Link::Up { .. }) || !server.passes_probe || pod.unready_since.is_some() {
            return;
        }
        if self.restarts_are_held(snapshot) && !pod.draining {
            return self.fail(Rule::RestartsAreHeld, format!("{name} restarts while restarts are held"));
        }
        if self.picture_is_true(snapshot) {
            self.check_disruption(snapshot, place);
        }
    }

    fn check_disruption(&mut self, snapshot: &Snapshot, place: Place) {
        let k = &self.kubernetes;
        let is_short = |shard: u32, size: u32| (0..size).any(|ordinal| !self.has_full_copy((shard, ordinal)));
        let was_short = |shard: u32| snapshot.shards.get(shard as usize).is_some_and(|seen| seen.size() > 0);
        let short: Vec<u32> = (k.sets.iter())
            .filter(|(shard, set)| was_short(**shard) && is_short(**shard, set.size))
            .map(|(shard, _)| *shard)
            .collect();
        let evicted_by_drain =
            k.pods.iter().any(|pod| pod.draining && pod.deleted_at >= Some(self.operator.observed_at));
        let written =
            snapshot.spec.written.rollout.as_ref().and_then(|rollout| rollout.max_parallel_shards.as_ref());
        let most = if written.is_some() { 2 } else { 1 };
        let template = k.sets[&place.0].template;
        let spreads_flaw = template.flaw != Flaw::None
            && k.pods
                .iter()
                .any(|pod| pod.template == template || pod.deleted_at >= Some(self.operator.observed_at))
            && !self.servers.iter().any(|server| server.flaw == template.flaw && !server.is_replica());
        if !evicted_by_drain && (short.contains(&place.0) || short.len() >= most || spreads_flaw) {
            let what =
                format!("{} restarts into {template:?} while shards {short:?} lack a copy", pod_name(place));
            self.fail(Rule::LimitedDisruption, what);
        }
    }

    pub fn check_promotion(&mut self, snapshot: &Snapshot, at: usize, how: Failover) {
        let heir = &self.servers[at];
        let (shard, name) = (heir.place.0, heir.name());
        if self.changed_since_observed(shard) {
            return;
        }
        let old = self.servers.iter().find(|old| Some(old.myself.id) == heir.myself.follows);
        if how != Failover::Graceful {
            let is_ahead = |other: &&Server| {
                other.myself.follows == heir.myself.follows
                    && self.operator.observed.contains(&(other.place, other.process))
                    && !other.data.slots.is_empty()
                    && other.data.as_of > heir.as_of(self.now)
            };
            let is_working = |old: &&Server| {
                old.started < self.operator.observed_at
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
        let Some(old) = old.and_then(|old| self.pod(old.place)).filter(|old| old.deleted_at.is_none()) else {
            return;
        };
        if !self.picture_is_true(snapshot) {
            return;
        }
        if heir.wire.transport.hostnames
            && self.pod(heir.place).is_some_and(|pod| pod.dns_stale_until > self.now)
        {
            return self.fail(
                Rule::PromotedNameResolves,
                format!("{name} is promoted while DNS has its old address"),
            );
        }
        if old.draining || old.place.1 > snapshot.spec.replicas {
            return;
        }
        if self.restarts_are_held(snapshot) {
            return self.fail(Rule::RestartsAreHeld, format!("{name} is promoted while restarts are held"));
        }
        let has_old_primary = |shard: u32| {
            self.servers
                .iter()
                .any(|other| other.place.0 == shard && other.owns_slots() && self.is_outdated(other.place))
        };
        let is_left = |other: &&Server| {
            let stays = self.kubernetes.sets.get(&other.place.0).is_some_and(|set| other.place.1 < set.size);
            other.is_replica()
                && stays
                && !other.started_behind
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

/// The end.
impl World {
    /// People and scripts wait for the operator to say that nothing is under way.
    pub fn check_verdict(&mut self, snapshot: &Snapshot, plan: &Plan) {
        let is_done = plan.progress.is_none()
            && plan.problems.is_empty()
            && plan.serving == snapshot.serving
            && self.picture_is_true(snapshot);
        let left = self.operator.observed.iter().find(|(place, _)| is_done && self.is_outdated(*place));
        if let Some((place, _)) = left {
            self.fail(
                Rule::DoneMeansDone,
                format!("nothing is under way, yet {} is outdated", pod_name(*place)),
            );
        }
    }

    /// How the settled cluster differs from what was asked for, if it does.
    pub fn shortfall(&self) -> Option<String> {
        let (spec, k) = (&self.resource.spec, &self.kubernetes);
        let (shards, size) = (spec.shards as u32, spec.replicas.unwrap_or(0) as u32 + 1);
        if k.pods.len() as u32 != shards * size
            || self.servers.len() != k.pods.len()
            || k.sets.len() as u32 != shards
        {
            return Some(format!("{} pods run {} servers", k.pods.len(), self.servers.len()));
        }
        for shard in 0..shards {
            let members = || self.servers.iter().filter(move |server| server.place.0 == shard);
            let Some(primary) = members().find(|server| server.owns_slots()) else {
                return Some(format!("shard {shard} has no slots"));
            };
            let follows = |server: &&Server| {
                server.myself.follows == Some(primary.myself.id)
                    && server.link == Link::Up { from: primary.process }
            };
            if members().filter(follows).count() as u32 != size - 1 {
                return Some(format!("shard {shard} lacks a synced replica"));
            }
            if primary.myself.slots.len().abs_diff(16384 / shards) > shards {
                return Some(format!("shard {shard} has {} slots", primary.myself.slots.len()));
            }
            if self.weather.clients_write && primary.data.slots != primary.myself.slots {
                return Some(format!("shard {shard} lacks keys"));
            }
        }
        let tls = spec.tls.as_ref().filter(|tls| tls.enabled == Some(true));
        let mut roots = self.pki.offered_roots();
        roots.sort_unstable();
        let fault = |server: &Server| {
            let (pod, transport) = (self.pod(server.place)?, server.wire.transport);
            let has_material = |loaded: &Loaded| {
                let mut trusted = loaded.roots.clone();
                trusted.sort_unstable();
                (Some(loaded.server), loaded.peer, &trusted) == (self.pki.source, self.pki.peer, &roots)
                    && self.pki.signs(self.pki.issuer, loaded.server)
            };
            let listens_as_asked = match tls {
                None => transport.tls_port == 0 && !transport.bus_tls,
                Some(tls) => {
                    i32::from(transport.tls_port) == tls.port.unwrap_or(6379)
                        && (transport.plain_port != 0) == (tls.allow_plaintext == Some(true))
                        && transport.bus_tls == (transport.plain_port == 0)
                }
            };
            let wanted = self.wanted_settings();
            let faults = [
                (!listens_as_asked, "listens otherwise"),
                (
                    tls.is_some() && !server.loaded.as_ref().is_some_and(has_material),
                    "has other certificates",
                ),
                (pod.template != k.wanted_template || pod.draining, "has not been replaced"),
                (
                    server.settings != wanted || !server.record.settings.iter().eq(wanted.config.keys()),
                    "has other settings",
                ),
                (
                    !server.cluster_is_ok() || server.peers.len() + 1 != self.servers.len(),
                    "sees another cluster",
                ),
                (!server.serves_replicas, "refuses replicas"),
            ];
            faults.iter().find(|(found, _)| *found).map(|(_, what)| format!("{} {what}", server.name()))
        };
        self.servers.iter().find_map(fault)
    }
}
