//! Sentinels beside a Valkey or a ValkeyPool: a second decider, which follows Valkey's `sentinel.c`.
//!
//! Their pods are those of one more StatefulSet, under the shard number [`NO_SHARD`]. The minder runs beside each server.

mod answers;
mod failover;
mod gossip;
mod links;
mod minder;
mod network;
mod process;
mod reports;
mod schedule;
mod steps;
mod watch;

use std::collections::BTreeMap;
use std::rc::Rc;

use valkey_tls_operator::api;
pub use valkey_tls_operator::plan::snapshot::NO_SHARD;

pub use self::minder::{Minder, MinderSettings};
pub use self::network::{Reach, Split};
pub use self::process::Sentinel;
pub use self::schedule::{Count, run};
pub use self::watch::Watch;
use crate::kubernetes::{Mount, Uid};
use crate::world::{Ms, Place, SECOND, World};

/// Longer than any of Sentinel's timers that run while every link is sound.
const RESTLESS_FOR: Ms = 40 * SECOND;

#[derive(Default)]
pub struct Sentinels {
    /// `spec.sentinel`.
    pub wanted: Option<api::Sentinel>,
    pub running: Vec<Sentinel>,
    /// Their Secret, and the version before with the time at which it was replaced.
    pub files: Rc<Mount>,
    pub earlier_files: (Rc<Mount>, Ms),
    /// What a pod's `emptyDir` keeps of its last process.
    stopped: BTreeMap<Uid, Sentinel>,
    /// The processes that answered the operator's last pass.
    pub observed: Vec<u32>,
    /// When anything last happened that they might react to.
    pub stirred_at: Ms,
}

pub fn is_sentinel(place: Place) -> bool {
    place.0 == NO_SHARD
}

impl World {
    /// A run of each Sentinel's timer, and of each minder's loop that is due. Rounds stop while all is calm.
    pub fn sentinel_round(&mut self) {
        for at in 0..self.sentinels.running.len() {
            self.ping_fellows(at);
            for shard in self.sentinels.running[at].shards() {
                self.ping_servers(at, shard);
                self.read_reports(at, shard);
                self.judge_primary(at, shard);
            }
            self.say_hello(at);
        }
        self.run_minders();
        for at in 0..self.sentinels.running.len() {
            self.bus_round_by(self.sentinels.running[at].hidden_until);
        }

        let running = &self.sentinels.running;
        let has_minders = self.servers.iter().any(|server| server.plain.minder.is_some());
        let is_stirred = self.now < self.sentinels.stirred_at + RESTLESS_FOR;
        let is_holding = self
            .servers
            .iter()
            .any(|server| server.plain.held_until > self.now);
        let wait = if running.iter().any(Sentinel::is_in_a_hurry) {
            self.dice.between(80, 200)
        } else if is_holding
            || running.iter().any(Sentinel::misses_somebody)
            || (is_stirred && (has_minders || !running.is_empty()))
        {
            self.dice.between(600, SECOND)
        } else {
            return;
        };
        self.bus_round_by(self.now + wait);
    }

    /// A Sentinel has learnt something, which its fellows and the operator may act on.
    fn note_news(&mut self) {
        (self.sentinels.stirred_at, self.operator.nodes_changed) = (self.now, true);
    }

    fn watch(&self, at: usize, shard: u32) -> &Watch {
        &self.sentinels.running[at].watches[&shard]
    }

    fn watch_mut(&mut self, at: usize, shard: u32) -> &mut Watch {
        self.sentinels.running[at].watches.get_mut(&shard).unwrap()
    }

    pub fn sentinel_at(&self, place: Place) -> Option<usize> {
        let mut running = self.sentinels.running.iter();
        running.position(|sentinel| sentinel.place == place)
    }

    /// Whether a Sentinel sends its clients to this place.
    pub fn is_named_by_a_sentinel(&self, place: Place) -> bool {
        self.watches_of(place.0).any(|watch| watch.named() == place)
    }

    pub fn watches_of(&self, shard: u32) -> impl Iterator<Item = &Watch> {
        let running = self.sentinels.running.iter();
        running.filter_map(move |sentinel| sentinel.watches.get(&shard))
    }
}
