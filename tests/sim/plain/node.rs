//! A server outside cluster mode: what the start script, the probe and the stop hook make of it and its volume.

use std::collections::BTreeMap;

use valkey_tls_operator::topology::cluster::Slots;

use super::history::History;
use crate::kubernetes::{Ip, PodEvent};
use crate::sentinel::Minder;
use crate::valkey::{Ending, Link, Server, View};
use crate::world::{MINUTE, Ms, Place, SECOND, World, say};

const LONGEST_LAG: Ms = 2 * SECOND;
const PROBE_PERIOD: Ms = 5 * SECOND;
/// How long the stop hook waits for the operator to hand the shard over.
const HANDOVER_WAIT: Ms = 10 * SECOND;
/// How long it waits for a replica that is reconnecting.
const RECONNECT_WAIT: Ms = 1500;

/// A shard's keys, as one server or volume has them.
#[derive(Clone, Debug, Default)]
pub struct Dataset {
    pub history: History,
    /// `master_replid`.
    pub id: u32,
    /// The writes that its offset does not count, since an AOF holds no offset.
    pub uncounted: Ms,
}

#[derive(Clone, Debug, Default)]
pub struct Volume {
    pub dataset: Dataset,
    /// That of its newest file. `None` if it has none.
    pub time: Option<Ms>,
    /// The date of the probe's file `led`.
    pub led_since: Option<Ms>,
    /// The start script's file `data-time`.
    pub kept_time: Option<Ms>,
}

/// The operator gives an address. A Sentinel and the minder give a pod's name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Upstream {
    Address(Ip),
    Name(Place),
}

#[derive(Default)]
pub struct Node {
    pub dataset: Dataset,
    /// As it started, and as the probe and its last sync have left it.
    pub volume: Volume,
    /// What the start script found on the volume.
    pub started_from: (Option<Ms>, Option<Ms>),
    /// What `REPLICAOF` last named.
    pub upstream: Option<(Upstream, u16)>,
    /// The process at the other end of its link, and when that was last heard.
    pub source: u32,
    pub heard_at: Ms,
    /// How much longer a write takes to reach it while the network is slow.
    pub lag: Ms,
    /// When its link last closed. `None` until it has had one, and again once it has been a primary.
    pub down_since: Option<Ms>,
    pub is_in_full_sync: bool,
    /// By process, the replicas that have synced with it, each with the time of its last acknowledgement.
    pub followers: BTreeMap<u32, (Place, Ms)>,
    pub has_replicated_user: bool,
    pub is_paused: bool,
    pub min_replicas: usize,
    /// In seconds.
    pub max_lag: i64,
    /// Connections stay open when the Service moves on.
    pub has_clients: bool,
    /// It has the users for Sentinels and the minder, and whether the first may ping and promote it.
    pub knows_sentinels: bool,
    pub admits_sentinels: bool,
    /// The minder has taken `REPLICAOF` from their user.
    pub refuses_demotion: bool,
    /// The same for `PUBLISH`, while it holds writes.
    pub refuses_hellos: bool,
    pub minder: Option<Minder>,
    /// The minder's pause of writes, which runs out.
    pub held_until: Ms,
    /// It is on the far side of a split until then.
    pub far_until: Ms,
    probe_at: Option<Ms>,
}

impl Dataset {
    pub fn offset(&self) -> Ms {
        (self.history.len() - self.uncounted).max(0)
    }

    /// The slot that stands for its keys, if it has any.
    pub fn slots(&self, shard: u32) -> Slots {
        (!self.history.is_empty())
            .then_some((shard, shard))
            .into_iter()
            .collect()
    }
}

impl Server {
    pub(super) fn become_primary(&mut self, id: u32) {
        self.myself.follows = None;
        self.myself.slots = [(self.place.0, self.place.0)].into_iter().collect();
        (self.link, self.has_synced) = (Link::Down, false);
        let node = &mut self.plain;
        (node.dataset.id, node.upstream, node.down_since) = (id, None, None);
    }

    pub fn takes_writes(&self, now: Ms) -> bool {
        let node = &self.plain;
        let in_reach = node
            .followers
            .values()
            .filter(|(_, heard)| (now - heard) / SECOND <= node.max_lag);
        !self.is_replica() && !self.holds_writes(now) && in_reach.count() >= node.min_replicas
    }

    pub fn holds_writes(&self, now: Ms) -> bool {
        self.plain.is_paused || self.plain.held_until > now
    }

    pub(super) fn note_keys(&mut self) {
        if self.data.slots.is_empty() != self.plain.dataset.history.is_empty() {
            self.data.slots = self.plain.dataset.slots(self.place.0);
        }
    }

    /// What the probe and the stop hook do to the volume.
    fn mark_volume(&mut self, now: Ms) {
        let led_since = has_led(self).then(|| self.plain.volume.led_since.unwrap_or(now));
        (self.plain.volume.led_since, self.plain.volume.kept_time) = (led_since, kept_time(self));
    }

    pub fn describe_plainly(&self) -> String {
        let node = &self.plain;
        let role = match node.upstream {
            _ if !self.is_replica() => "primary".into(),
            None => "unplaced".into(),
            Some((upstream, _)) => format!("replica of {upstream:?} {:?}", self.link),
        };
        format!(
            "server {} p{}@{} {role} paused={} volume={:?} {:?}",
            self.name(),
            self.process,
            self.ip,
            node.is_paused,
            node.started_from,
            node.dataset.history
        )
    }
}

impl World {
    /// What the start script does. It lists the pods that are standalone.
    pub fn start_plainly(&mut self, server: &mut Server, mut volume: Volume, is_listed: bool) {
        volume.kept_time = volume.kept_time.or(volume.time);
        volume.time = volume.kept_time;
        let is_standalone = is_listed && !self.pod(server.place).unwrap().is_marked_replicated;
        // A node that follows nobody is a replica all the same.
        server.myself = View {
            id: server.process,
            follows: Some(0),
            ..View::default()
        };
        (server.held, server.serves_replicas) = (None, false);
        server.plain = Node {
            dataset: volume.dataset.clone(),
            started_from: (volume.kept_time, volume.led_since),
            volume,
            max_lag: 10,
            has_replicated_user: !is_standalone,
            lag: self.dice.between(0, LONGEST_LAG),
            ..Node::default()
        };
        if self.appends() {
            server.plain.volume.time.get_or_insert(self.now);
        }
        if server.plain.dataset.id == 0 {
            server.plain.dataset.id = server.process;
        }
        if is_standalone {
            server.become_primary(server.process);
        }
        server.note_keys();
        self.write_config(server.place, !is_standalone);
    }

    pub(super) fn write_config(&mut self, place: Place, has_replicated_user: bool) {
        for pod in self.kubernetes.pods.iter_mut().filter(|pod| pod.place == place) {
            pod.is_marked_replicated = has_replicated_user;
        }
    }

    /// Whether the stop hook still holds this server up.
    pub fn awaits_handover(&self, place: Place) -> bool {
        let deleted_at = self.pod(place).and_then(|pod| pod.deleted_at);
        self.server_at(place)
            .map(|at| &self.servers[at])
            .is_some_and(|server| {
                let node = &server.plain;
                let wait = if node.is_paused || !node.followers.is_empty() {
                    HANDOVER_WAIT
                } else if node.has_replicated_user {
                    RECONNECT_WAIT
                } else {
                    0
                };
                !server.is_replica() && deleted_at.is_some_and(|at| self.now < at + wait)
            })
    }

    /// Just before a server stops. Returns what it leaves on its volume.
    pub fn stop_plainly(&mut self, at: usize, ending: Ending) -> Volume {
        if ending == Ending::Clean {
            self.let_replicas_catch_up(at);
            self.servers[at].mark_volume(self.now);
        }
        if ending != Ending::Vanished {
            self.leave_source(at);
            self.close_links_of_sentinels(self.servers[at].process);
        }
        if !self.spec.is_persistent() {
            return Volume::default();
        }
        let server = &self.servers[at];
        let Node { dataset, volume, .. } = &server.plain;
        let mut left = Volume {
            dataset: dataset.clone(),
            ..volume.clone()
        };
        if ending == Ending::Clean && (!self.appends() || server.link_is_up()) {
            left.time = Some(self.now);
        } else if self.appends() {
            let unsaved = if ending == Ending::Vanished { 2 * SECOND } else { 0 };
            let saved_at = (self.now - self.dice.between(0, unsaved)).max(server.started);
            let history = dataset.history.as_of(saved_at);
            left.time = volume.time.max(history.last_write());
            left.dataset = Dataset {
                id: 0,
                uncounted: history.len(),
                history,
            };
        } else {
            // A snapshot is taken once an hour, if there was a write.
            let saved_at = self.now - self.dice.between(0, 60 * MINUTE);
            left.dataset.history = dataset.history.as_of(saved_at);
            left.time = Some(saved_at);
            if saved_at < server.started
                || left.time < volume.time
                || dataset.history.last_write() <= volume.time
            {
                left = volume.clone();
            }
        }
        left.led_since = left.time.and(left.led_since);
        left
    }

    /// It waits for a new server to be ready, and after that comes by once in a period.
    pub(super) fn probe_plainly(&mut self, at: usize) {
        let server = &self.servers[at];
        let is_syncing = matches!(server.link, Link::Syncing { .. }) && server.plain.is_in_full_sync;
        let passes = !server.is_replica() || server.link_is_up() || (server.passes_probe && !is_syncing);
        let (place, led) = (server.place, has_led(server));
        let volume = &server.plain.volume;
        let is_marked = (led, kept_time(server)) == (volume.led_since.is_some(), volume.kept_time);
        if passes == server.passes_probe && is_marked {
            self.servers[at].plain.probe_at = None;
            return;
        }
        let longest = if server.was_ready { PROBE_PERIOD } else { 200 };
        let kubelet_returns = self.pod(place).map_or(0, |pod| pod.kubelet_stopped_until);
        let next = self.now + self.dice.between(0, longest);
        let server = &mut self.servers[at];
        let due = kubelet_returns.max(*server.plain.probe_at.get_or_insert(next));
        if due > self.now {
            return self.bus_round_by(due);
        }
        (server.passes_probe, server.plain.probe_at) = (passes, None);
        server.mark_volume(self.now);
        server.was_ready |= passes;
        say!(
            self,
            "the probe of {} says ready={passes} led={led}",
            self.servers[at].name()
        );
        self.tell_pod(place, 100, 1500, PodEvent::ReportStatus);
    }
}

/// Whether the probe would leave the file `led` now.
fn has_led(server: &Server) -> bool {
    !server.is_replica() || (server.plain.volume.led_since.is_some() && !server.link_is_up())
}

/// What the probe would leave in the file `data-time` now.
fn kept_time(server: &Server) -> Option<Ms> {
    let takes_no_writes = server.is_replica() && !server.link_is_up();
    server.plain.volume.kept_time.filter(|_| takes_no_writes)
}
