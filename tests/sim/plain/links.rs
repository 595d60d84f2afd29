//! Replication links, and the writes that flow along them.

use super::node::{Upstream, Volume};
use crate::kubernetes::Flaw;
use crate::valkey::{Link, Outcome};
use crate::world::{MINUTE, Ms, SECOND, World, say};

/// After this long a silence, either end closes a link.
const REPLICATION_TIMEOUT: Ms = MINUTE;

impl World {
    /// In place of a round of the cluster bus.
    pub fn plain_round(&mut self) {
        for at in 0..self.servers.len() {
            self.keep_link(at);
        }
        for at in 0..self.servers.len() {
            self.mind_followers(at);
            self.probe_plainly(at);
            self.bus_round_by(self.servers[at].cut_off_until);
            self.bus_round_by(self.servers[at].hidden_until);
            self.bus_round_by(self.servers[at].plain.far_until);
        }
        self.sentinel_round();
    }

    /// Time passes, and nothing happens but writes.
    pub fn flow_until(&mut self, end: Ms) {
        if end <= self.now {
            return;
        }
        self.serve_clients(end);
        let is_slow = self.dice.percent(self.weather.slow_gossip);
        // Twice, for a replica of a replica.
        let count = self.servers.len();
        for at in (0..count).chain(0..count) {
            let lag = self.dice.between(0, 20) + if is_slow { self.servers[at].plain.lag } else { 0 };
            self.receive(at, end - lag, end);
        }
    }

    /// If its link is up, a replica gets the writes that were made before `sent`.
    fn receive(&mut self, at: usize, sent: Ms, now: Ms) {
        let Link::Up { from } = self.servers[at].link else {
            return;
        };
        let Some(source) = self.server_of(from) else {
            return;
        };
        let history = self.servers[source].plain.dataset.history.as_of(sent);
        let replica = &mut self.servers[at];
        if history.last_write() > replica.plain.dataset.history.last_write() {
            replica.plain.dataset.history = history;
            replica.note_keys();
        }
        replica.plain.heard_at = now;
        let (process, place) = (replica.process, replica.place);
        self.servers[source].plain.followers.insert(process, (place, now));
    }

    pub(super) fn let_replicas_catch_up(&mut self, at: usize) {
        let from = self.servers[at].process;
        for replica in 0..self.servers.len() {
            if self.servers[replica].link == (Link::Up { from }) {
                self.receive(replica, self.now, self.now);
            }
        }
    }

    /// Whoever has the address that a replica aims at, if it lets the replica in.
    fn willing_source(&self, at: usize) -> Option<usize> {
        let replica = &self.servers[at];
        let (upstream, port) = replica.plain.upstream?;
        let from = match upstream {
            Upstream::Address(ip) => self.server_with_ip(ip),
            Upstream::Name(place) => self.server_at(place).filter(|_| self.resolves(place)),
        };
        let from = from.filter(|from| *from != at)?;
        let source = &self.servers[from];
        let lets_in = source.serves_replicas
            && source.place.0 == replica.place.0
            && source.wire.transport.bus_port() == port
            && (!source.is_replica() || source.link_is_up());
        (lets_in && replica.flaw != Flaw::NeverSyncs && self.can_talk(at, from)).then_some(from)
    }

    fn keep_link(&mut self, at: usize) {
        let (replica, now) = (&self.servers[at], self.now);
        let old_source = self.server_of(replica.plain.source);
        let gets_through =
            old_source.is_some_and(|source| replica.reach().meets(self.servers[source].reach(), now));
        let is_listed = old_source.is_some_and(|source| {
            self.servers[source]
                .plain
                .followers
                .contains_key(&replica.process)
        });
        match (replica.link, self.willing_source(at)) {
            // An open link outlasts any change of certificates or ports.
            (Link::Up { .. }, _) if gets_through => {}
            (Link::Up { .. }, _) => self.break_link(at, true),
            (Link::Stalled { until }, _) if until <= now || (gets_through && !is_listed) => {
                self.break_link(at, false)
            }
            (Link::Stalled { .. }, _) if gets_through => {
                let from = replica.plain.source;
                self.servers[at].link = Link::Up { from };
                self.receive(at, now, now);
                self.stir_bus();
            }
            (Link::Stalled { until }, _) => self.bus_round_by(until),
            (Link::Syncing { from, done }, Some(source)) if self.servers[source].process == from => {
                if done > now {
                    self.bus_round_by(done);
                } else {
                    self.finish_sync(at, source);
                }
            }
            (_, Some(source)) => self.start_sync(at, source),
            (_, None) => {
                if let Some((Upstream::Name(place), _)) = replica.plain.upstream {
                    self.bus_round_by(self.pod(place).map_or(0, |pod| pod.dns_stale_until));
                }
                self.servers[at].link = Link::Down;
            }
        }
    }

    fn start_sync(&mut self, at: usize, source: usize) {
        let [own, other] = [at, source].map(|end| &self.servers[end].plain.dataset);
        let is_partial = own.offset() > 0
            && own.uncounted == other.uncounted
            && own.history.missing_from(&other.history) == 0;
        let longest = if is_partial {
            300
        } else {
            self.weather.longest_sync
        };
        let (from, done) = (
            self.servers[source].process,
            self.now + self.dice.between(50, longest),
        );
        let replica = &mut self.servers[at];
        (replica.link, replica.plain.is_in_full_sync) = (Link::Syncing { from, done }, !is_partial);
        self.bus_round_by(done);
    }

    fn finish_sync(&mut self, at: usize, source: usize) {
        let from = self.servers[source].process;
        say!(self, "server {} has synced from p{from}", self.servers[at].name());
        self.check_copying(at, source);
        self.break_plain_links_from(self.servers[at].process, false);
        let dataset = self.servers[source].plain.dataset.clone();
        let replica = &mut self.servers[at];
        (replica.link, replica.has_synced, replica.myself.follows) = (Link::Up { from }, true, Some(from));
        let node = &mut replica.plain;
        if node.is_in_full_sync {
            node.volume = Volume {
                dataset: dataset.clone(),
                time: Some(self.now),
                ..node.volume
            };
        }
        (node.dataset, node.source) = (dataset, from);
        replica.note_keys();
        self.receive(at, self.now, self.now);
        self.stir_bus();
    }

    /// A primary goes on listing a replica that has fallen silent, but soon stops counting it.
    fn mind_followers(&mut self, at: usize) {
        let (node, now) = (&mut self.servers[at].plain, self.now);
        node.followers
            .retain(|_, (_, heard)| now < *heard + REPLICATION_TIMEOUT);
        let silent = node.followers.values().filter(|(_, heard)| *heard < now);
        let waits = [(node.max_lag + 1) * SECOND, REPLICATION_TIMEOUT];
        let changes = silent.flat_map(|(_, heard)| waits.map(|wait| heard + wait));
        if let Some(next) = changes.filter(|time| *time > now).min() {
            self.operator.nodes_changed = true;
            self.bus_round_by(next);
        }
    }

    /// What was on its way is lost.
    pub fn break_link(&mut self, at: usize, silently: bool) {
        let replica = &mut self.servers[at];
        if replica.link_is_up() {
            replica.plain.down_since = Some(self.now);
        }
        if silently {
            let until = self.now + REPLICATION_TIMEOUT;
            replica.link = Link::Stalled { until };
        } else {
            replica.link = Link::Down;
        }
        if self.operator.last_plan.witnesses.contains(&replica.name()) {
            self.notify_operator();
        }
        self.stir_bus();
    }

    pub fn break_plain_links_from(&mut self, process: u32, silently: bool) {
        for at in 0..self.servers.len() {
            if self.servers[at].link == (Link::Up { from: process }) {
                self.break_link(at, silently);
            }
        }
        if let Some(source) = self.server_of(process).filter(|_| !silently) {
            self.servers[source].plain.followers.clear();
        }
    }

    /// A partition silences a server's links in both directions.
    pub fn silence_links(&mut self, at: usize) {
        self.break_plain_links_from(self.servers[at].process, true);
        if matches!(self.servers[at].link, Link::Up { .. }) {
            self.break_link(at, true);
        }
    }

    /// A replica closes its link, and its primary hears of that if it can.
    pub(super) fn leave_source(&mut self, at: usize) {
        let process = self.servers[at].process;
        if let Link::Up { from } = self.servers[at].link
            && let Some(source) = self.server_of(from)
        {
            self.servers[source].plain.followers.remove(&process);
        }
    }

    /// `REPLICAOF host port`
    pub fn follow_address(&mut self, at: usize, upstream: (Upstream, u16)) {
        if self.servers[at].plain.upstream == Some(upstream) {
            return;
        }
        self.leave_source(at);
        self.break_link(at, false);
        self.break_plain_links_from(self.servers[at].process, false);
        let server = &mut self.servers[at];
        server.plain.upstream = Some(upstream);
        (server.myself.follows, server.myself.slots) = (Some(0), Default::default());
    }

    /// `REPLICAOF NO ONE`
    pub fn stop_following(&mut self, at: usize) {
        if self.servers[at].is_replica() {
            self.leave_source(at);
            self.break_plain_links_from(self.servers[at].process, false);
            let id = self.serial();
            self.servers[at].become_primary(id);
        }
    }

    /// Somebody runs `FAILOVER TO` this replica.
    pub fn fail_over_by_hand(&mut self, heir: usize) -> Outcome {
        let Link::Up { from } = self.servers[heir].link else {
            return Err("the replica is not online");
        };
        let old = self
            .server_of(from)
            .filter(|old| self.is_leader(*old) && !self.servers[*old].plain.is_paused);
        let old = old.ok_or("its source takes no command, or is no primary")?;
        let server = &self.servers[heir];
        let address = (Upstream::Address(server.ip), server.wire.transport.bus_port());
        // The primary dials the name that the replica announces.
        if !server.serves_replicas || !self.can_talk(old, heir) || !self.has_name(server.place) {
            return Err("the replica turns its primary away");
        }
        self.let_replicas_catch_up(old);
        self.stop_following(heir);
        self.follow_address(old, address);
        self.note_failover_by_hand(heir);
        Ok(())
    }
}
