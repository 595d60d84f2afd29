//! When the operator says that it is done, the cluster is as it was asked for.

use valkey_tls_operator::model::state::Settings;
use valkey_tls_operator::plan::Plan;
use valkey_tls_operator::plan::snapshot::Snapshot;

use super::Rule;
use crate::certificates::Loaded;
use crate::logins::admitted_by_node;
use crate::sentinel::{NO_SHARD, is_sentinel};
use crate::valkey::{Link, Server};
use crate::world::{World, pod_name};

impl World {
    /// People and scripts wait for the operator to say that nothing is under way.
    pub fn check_verdict(&mut self, snapshot: &Snapshot, plan: &Plan) {
        if self.is_plain() {
            self.check_demotions(snapshot, plan);
        }
        let is_done = plan.progress.is_none()
            && plan.problems.is_empty()
            && plan.state == snapshot.state
            && self.kubernetes.damage.is_none()
            && self.picture_is_true(snapshot);
        let is_open = |server: &&Server| self.admits_by_former_root(server);
        // While a source is refused, TLSReady says that the spec is not met.
        if is_done
            && snapshot.valid_offer().is_some()
            && snapshot.spec.written == self.spec.written
            && let Some(server) = self.servers.iter().find(is_open)
        {
            let what = format!(
                "nothing is under way, yet a server's root admits clients to {}",
                server.name()
            );
            self.fail(Rule::DoneMeansDone, what);
        }
        let left = self
            .operator
            .observed
            .iter()
            .find(|(place, _)| is_done && self.is_outdated(*place) && !self.is_discarded(place.0));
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
        let pods = k.pods.iter().filter(|pod| !is_sentinel(pod.place)).count();
        let sets = k.sets.range(..NO_SHARD).count();
        if pods as u32 != shards * size || self.servers.len() != pods || sets as u32 != shards {
            return Some(format!("{pods} pods run {} servers", self.servers.len()));
        }
        if let Some(claim) = k
            .claims
            .iter()
            .find(|place| self.pod(**place).is_none() && !self.ledger.has_lost_state)
        {
            return Some(format!("the claim of {} is left", pod_name(*claim)));
        }
        // Where a primary needs every replica, a drain goes through a temporary one.
        let needs_every_replica = size > 1 && size == self.spec.failover.min_replicas + 1;
        if let Some(shard) = k.closed_budgets.first().filter(|_| !needs_every_replica) {
            return Some(format!("the budget of shard {shard} allows no eviction"));
        }
        for shard in 0..shards {
            let members = || self.servers.iter().filter(move |server| server.place.0 == shard);
            let Some(primary) = members().find(|server| server.owns_slots()) else {
                return Some(format!("shard {shard} has no slots"));
            };
            let follows = |server: &&Server| {
                server.myself.follows == Some(primary.myself.id)
                    && server.link
                        == Link::Up {
                            from: primary.process,
                        }
            };
            if members().filter(follows).count() as u32 != size - 1 {
                return Some(format!("shard {shard} lacks a synced replica"));
            }
            if self.is_plain() {
                match self.plain_shortfall(primary) {
                    Some(what) => return Some(format!("{} {what}", primary.name())),
                    None => continue,
                }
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
            let users = self
                .read_users()
                .into_iter()
                .filter_map(|(name, rules)| Some((name, rules.ok()?)));
            let wanted = Settings {
                config: self.wanted_config().clone(),
                users: users.collect(),
            };
            let faults = [
                (!listens_as_asked, "listens otherwise"),
                (
                    tls.is_some() && !server.loaded.as_ref().is_some_and(has_material),
                    "has other certificates",
                ),
                (
                    self.admits_by_former_root(server),
                    "admits clients by a server's root",
                ),
                (
                    pod.template != k.wanted_template || pod.draining,
                    "has not been replaced",
                ),
                (
                    server.settings != wanted || !server.record.settings.iter().eq(wanted.config.keys()),
                    "has other settings",
                ),
                (
                    !self.is_plain()
                        && (!server.cluster_is_ok() || server.peers.len() + 1 != self.servers.len()),
                    "sees another cluster",
                ),
                (
                    !server.serves_replicas || server.held.is_some(),
                    "refuses replicas",
                ),
                (
                    admitted_by_node(transport, &server.settings) != self.admitted_by_spec(),
                    "lets in other clients",
                ),
            ];
            faults
                .iter()
                .find(|(found, _)| *found)
                .map(|(_, what)| format!("{} {what}", server.name()))
        };
        self.servers
            .iter()
            .find_map(fault)
            .or_else(|| self.sentinel_shortfall())
    }
}
