//! Many worlds under one operator, which paces them by the real queue. Each keeps all of its own checks.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use valkey_tls_operator::api::{
    FleetStatus, ResourceKind, ServedStatus, TlsStatus, Turn, ValkeyClusterStatus,
};
use valkey_tls_operator::model::kind::Kind;
use valkey_tls_operator::model::owner::OwnerKey;
use valkey_tls_operator::plan::fleet::{Pace, Queue, Ticket, plan_in_turn};
use valkey_tls_operator::plan::snapshot::Snapshot;
use valkey_tls_operator::plan::{Plan, plan};

use crate::dice::Dice;
use crate::faults::Fault;
use crate::runner::Setup;
use crate::sentinel::is_sentinel;
use crate::world::{DAY, MINUTE, Ms, SECOND, World, timestamp};

/// How often every resource has a pass.
const RESYNC: Ms = 30 * SECOND;
/// Between the expiries of two worlds.
pub const SPACING: Ms = 5 * MINUTE;

/// What one world has of the fleet.
pub struct Seat {
    key: OwnerKey,
    queue: Rc<RefCell<Queue>>,
    /// As much of the stored status as a new leader reads.
    stored: ValkeyClusterStatus,
    /// The pods that it had when the story began.
    first_pods: BTreeSet<String>,
    /// Somebody's PodDisruptionBudget refuses every eviction.
    is_blocked: bool,
}

impl World {
    pub fn ticket(&self) -> Ticket {
        let seat = self.operator.seat.as_ref();
        seat.map_or(Ticket::unpaced(), |seat| seat.queue.borrow().ticket(&seat.key))
    }

    pub fn plan_in_turn(&self, snapshot: &mut Snapshot) -> Plan {
        let Some(Seat { key, queue, .. }) = &self.operator.seat else {
            return plan(snapshot);
        };
        let now = snapshot.now;
        plan_in_turn(snapshot, |claim| queue.borrow_mut().ask(key, claim, now))
    }

    /// The write of status at the end of a pass.
    pub fn store_ticket(&mut self, snapshot: &Snapshot) {
        if self.operator.seat.is_none() {
            return;
        }
        if self.dice.percent(self.weather.failed_steps) {
            return self.notify_operator();
        }
        let served = ServedStatus {
            not_after: snapshot.served().filter_map(|leaf| leaf.not_after).min(),
            ..ServedStatus::default()
        };
        let seat = self.operator.seat.as_mut().unwrap();
        seat.stored.tls = Some(TlsStatus {
            served: Some(served),
            ..TlsStatus::default()
        });
        let status = &snapshot.ticket.status;
        let is_news = seat.stored.fleet.replace(status.clone()).as_ref() != Some(status);
        seat.queue.borrow_mut().note_stored(&seat.key, Some(status));
        if is_news {
            self.notify_operator();
        }
    }

    pub fn is_blocked(&self) -> bool {
        self.operator.seat.as_ref().is_some_and(|seat| seat.is_blocked)
    }

    pub fn block_evictions(&mut self, is_blocked: bool) {
        self.operator.seat.as_mut().unwrap().is_blocked = is_blocked;
    }

    pub fn stored_fleet_status(&self) -> FleetStatus {
        let seat = self.operator.seat.as_ref().unwrap();
        seat.stored.fleet.clone().unwrap_or_default()
    }

    fn server_pods(&self) -> BTreeSet<String> {
        let pods = self.kubernetes.pods.iter().filter(|pod| !is_sentinel(pod.place));
        pods.map(crate::observe::uid).collect()
    }

    /// How many of the pods that it began with are left.
    pub fn first_pods_left(&self) -> usize {
        let seat = self.operator.seat.as_ref().unwrap();
        seat.first_pods.intersection(&self.server_pods()).count()
    }

    pub fn has_restarted_a_pod(&self) -> bool {
        self.first_pods_left() < self.operator.seat.as_ref().unwrap().first_pods.len()
    }

    /// By the model's true state: a pod is stopping, missing, or not yet running a server.
    fn has_pod_down(&self) -> bool {
        let mut sets = self.kubernetes.sets.iter();
        sets.any(|(shard, set)| {
            (0..set.size).map(|ordinal| (*shard, ordinal)).any(|place| {
                let is_up = self.pod(place).is_some_and(|pod| pod.deleted_at.is_none());
                !(is_sentinel(place) || is_up && self.server_at(place).is_some())
            })
        })
    }
}

pub struct Fleet {
    pub worlds: Vec<World>,
    pub now: Ms,
    /// The worlds, in the order in which each first got its turn.
    pub order: Vec<usize>,
    /// The most that had a pod down at one time.
    pub most_at_once: usize,
    /// The most whose stored status had a turn at one time.
    pub most_turns: usize,
    queue: Rc<RefCell<Queue>>,
    next_resync: Ms,
}

impl Fleet {
    /// Settled resources of every kind. The last one's certificate expires first.
    pub fn of(count: usize, max_concurrent_restarts: usize, seed: u64) -> Fleet {
        let now = DAY + count as Ms * SPACING;
        let pace = Pace {
            max_concurrent_restarts,
            is_paused: false,
        };
        let queue = Rc::new(RefCell::new(Queue::new(pace)));
        queue.borrow_mut().open();
        let settled = |index: usize| {
            let dice = Dice::new(seed * 10_000 + index as u64);
            let mut world = setup_of(index).create(dice, false);
            world.weather.clients_write = false;
            world.run_for(now - (index as Ms + 1) * SPACING);
            world.strike(Fault::Renew);
            world.run_for(now - world.now);
            world.operator.seat = Some(Seat {
                key: key_of(index),
                queue: queue.clone(),
                stored: ValkeyClusterStatus::default(),
                first_pods: world.server_pods(),
                is_blocked: false,
            });
            world
        };
        Fleet {
            worlds: (0..count).map(settled).collect(),
            now,
            order: Vec::new(),
            most_at_once: 0,
            most_turns: 0,
            queue: queue.clone(),
            next_resync: now,
        }
    }

    pub fn strike_all(&mut self, fault: Fault) {
        self.worlds.iter_mut().for_each(|world| world.strike(fault));
    }

    pub fn is_held(&self) -> bool {
        self.queue.borrow().is_held()
    }

    pub fn count(&self, turn: Turn) -> usize {
        let statuses = self.worlds.iter().map(World::stored_fleet_status);
        statuses.filter(|status| status.turn == Some(turn)).count()
    }

    /// The operator is away for a while. The next one knows only what status says.
    pub fn change_leader(&mut self, away: Ms, is_paused: bool) {
        self.now += away;
        let mut queue = Queue::new(Pace {
            is_paused,
            ..self.queue.borrow().pace()
        });
        for world in &mut self.worlds {
            world.kill_operator(self.now - world.now);
            world.run_for((self.now - 1 - world.now).max(0));
            let seat = world.operator.seat.as_ref().unwrap();
            queue.adopt(seat.key.clone(), &seat.stored, timestamp(self.now));
        }
        queue.open();
        self.queue.replace(queue);
    }

    pub fn run_for(&mut self, time: Ms) {
        let end = self.now + time;
        while self.now < end {
            self.run_a_second();
        }
    }

    #[track_caller]
    pub fn run_until(&mut self, longest: Ms, is_done: impl Fn(&Fleet) -> bool) {
        let end = self.now + longest;
        while !is_done(self) {
            assert!(self.now < end, "it did not happen within {} s", longest / SECOND);
            self.run_a_second();
        }
    }

    pub fn have_all_restarted(&self) -> bool {
        let is_done =
            |world: &World| world.first_pods_left() == 0 && world.stored_fleet_status().turn.is_none();
        self.worlds.iter().all(is_done)
    }

    /// Every world must end as its spec asks.
    pub fn settle(mut self) {
        for world in &mut self.worlds {
            world.calm_down();
            world.settle();
        }
        self.check();
    }

    fn run_a_second(&mut self) {
        self.now += SECOND;
        let is_resync = self.now >= self.next_resync;
        if is_resync {
            self.next_resync = self.now + RESYNC;
        }
        let due = self.queue.borrow().due_for_a_pass(timestamp(self.now));
        for (index, world) in self.worlds.iter_mut().enumerate() {
            // A pass of one that has no turn would tell the queue nothing.
            let turn = world.stored_fleet_status().turn;
            if (is_resync && turn.is_some()) || due.contains(&world.operator.seat.as_ref().unwrap().key) {
                world.notify_operator();
            }
            world.run_for((self.now - world.now).max(0));
            if world.stored_fleet_status().turn == Some(Turn::Restarting) && !self.order.contains(&index) {
                self.order.push(index);
            }
        }
        self.check();
    }

    fn check(&mut self) {
        for (index, world) in self.worlds.iter().enumerate() {
            assert_eq!(world.violation, None, "in world {index}");
        }
        let disturbed = || self.worlds.iter().filter(|world| world.has_pod_down());
        for world in disturbed() {
            let stored = world.stored_fleet_status();
            assert_eq!(
                stored.turn,
                Some(Turn::Restarting),
                "a new leader would not count it"
            );
        }
        self.most_at_once = self.most_at_once.max(disturbed().count());
        self.most_turns = self.most_turns.max(self.count(Turn::Restarting));
    }
}

fn key_of(index: usize) -> OwnerKey {
    OwnerKey {
        kind: Kind::ValkeyCluster,
        namespace: format!("{index:04}"),
        name: "c".into(),
    }
}

fn setup_of(index: usize) -> Setup {
    let (kind, shards) = match index % 5 {
        0 => (ResourceKind::Valkey, 1),
        1 => (ResourceKind::ValkeyPool, 2),
        2 => (ResourceKind::ValkeyCluster, 2),
        _ => (ResourceKind::ValkeyCluster, 1),
    };
    Setup {
        kind,
        shards,
        volumes: index.is_multiple_of(3),
        client_trust_delay: "20s",
        ..Setup::default()
    }
}
