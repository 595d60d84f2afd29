//! The hello message, by which Sentinels find each other and the higher config epoch wins.

use super::watch::Entry;
use crate::world::{Ms, Place, SECOND, World, pod_name, say};

const HELLO_PERIOD: Ms = 2 * SECOND;

#[derive(Clone, Copy)]
pub struct Hello {
    pub sender: Place,
    pub current_epoch: u64,
    pub primary: Place,
    pub config_epoch: u64,
}

impl World {
    pub(super) fn say_hello(&mut self, at: usize) {
        if self.now < self.sentinels.running[at].hello_due {
            return;
        }
        self.sentinels.running[at].hello_due = self.now + HELLO_PERIOD;
        for shard in self.sentinels.running[at].shards() {
            self.block_behind_pauses(at, shard);
            let (sentinel, watch) = (&self.sentinels.running[at], self.watch(at, shard));
            let hello = Hello {
                sender: sentinel.place,
                current_epoch: sentinel.current_epoch,
                primary: watch.named(),
                config_epoch: watch.epoch,
            };
            for other in 0..self.sentinels.running.len() {
                if other != at && self.carries_hello(at, other, shard) {
                    self.hear_hello(other, hello);
                }
            }
        }
    }

    /// `PUBLISH` counts as a write. A refusal comes before the pause can hold it.
    fn block_behind_pauses(&mut self, at: usize, shard: u32) {
        for place in self.watch(at, shard).places() {
            let server = self.linked_server(at, &self.watch(at, shard).entry(place));
            let server = server.map(|it| &self.servers[it]);
            if server.is_some_and(|server| server.holds_writes(self.now) && !server.plain.refuses_hellos) {
                self.watch_mut(at, shard).entry_mut(place).is_blocked = true;
            }
        }
    }

    /// It goes to each fellow that is known, and through every server to whoever listens there.
    fn carries_hello(&self, from: usize, to: usize, shard: u32) -> bool {
        let Some(listener) = self.sentinels.running[to].watches.get(&shard) else {
            return false;
        };
        let mut fellows = self.sentinels.running[from].fellows.iter();
        let servers = self.watch(from, shard).servers();
        let mut relays = servers
            .filter_map(|entry| self.linked_server(from, entry))
            .filter(|relay| !self.servers[*relay].plain.refuses_hellos);
        let is_heard = |relay| {
            listener
                .servers()
                .any(|entry| self.linked_server(to, entry) == Some(relay))
        };
        fellows.any(|entry| self.linked_fellow(from, entry) == Some(to)) || relays.any(is_heard)
    }

    /// `sentinelProcessHelloMessage`
    pub(super) fn hear_hello(&mut self, at: usize, hello: Hello) {
        let (now, [has_sender, has_primary]) = (
            self.now,
            [hello.sender, hello.primary].map(|it| self.has_name(it)),
        );
        let sentinel = &mut self.sentinels.running[at];
        let Some(watch) = sentinel.watches.get_mut(&hello.primary.0) else {
            return;
        };
        let is_stranger = has_sender && sentinel.fellows.iter().all(|fellow| fellow.place != hello.sender);
        if is_stranger {
            sentinel.fellows.push(Entry::new(hello.sender, false, now));
        }
        sentinel.current_epoch = sentinel.current_epoch.max(hello.current_epoch);
        let knows_sender = sentinel.fellows.iter().any(|fellow| fellow.place == hello.sender);
        let is_newer = knows_sender && hello.config_epoch > watch.epoch;
        if is_newer {
            // It takes the epoch even if it cannot resolve the name. With the same name, its own failover goes on.
            watch.epoch = hello.config_epoch;
            if watch.primary.place != hello.primary && has_primary {
                watch.switch_to(hello.primary, now);
            }
            let (named, name) = (watch.named(), sentinel.name());
            say!(
                self,
                "{name} hears of epoch {}, and names {}",
                hello.config_epoch,
                pod_name(named)
            );
        }
        if is_stranger || is_newer {
            self.note_news();
            self.bus_round_by(now + 100);
        }
    }
}
