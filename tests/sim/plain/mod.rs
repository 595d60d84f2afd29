//! A third family of schedules, for a Valkey and a ValkeyPool: plain replication behind a Service.
//!
//! Kubernetes, certificates, logins, faults and the operator are those of a cluster. So are the checks, for which
//! a shard's keys count as one slot that its primary owns. Servers obey the real commands, and the planner gets
//! what the real parser reads from their answers.

mod answers;
mod commands;
pub mod history;
mod links;
mod node;
mod service;

use std::collections::BTreeMap;

use valkey_tls_operator::api::ResourceKind;

pub use self::node::{Node, Upstream, Volume};
pub use self::service::Service;
use crate::dice::Dice;
use crate::faults::Fault;
use crate::runner::Setup;
use crate::schedule::{Schedule, When};
use crate::world::{MINUTE, SECOND, World};

/// The client Services, by shard.
pub type Services = BTreeMap<u32, Service>;

impl World {
    pub fn is_plain(&self) -> bool {
        !self.kind.is_cluster()
    }
}

fn random_schedule(seed: u64) -> Schedule {
    let dice = &mut Dice::new(seed);
    let shards = dice.pick(&[None, None, None, Some(1), Some(2), Some(3)]);
    let setup = Setup {
        kind: shards.map_or(ResourceKind::Valkey, |_| ResourceKind::ValkeyPool),
        shards: shards.unwrap_or(1),
        replicas: dice.pick(&[0, 1, 1, 2]),
        min_replicas: dice.pick(&[0, 0, 0, 1]),
        ..Setup::random(dice)
    };
    random_schedule_for(setup, dice)
}

pub fn random_schedule_for(setup: Setup, dice: &mut Dice) -> Schedule {
    let mut schedule = Schedule::random_for(setup, dice);
    let own_faults = dice.pick(&[10, 20, 80]);
    for (_, fault) in &mut schedule.faults {
        let is_impossible = matches!(fault, Fault::Shards(_)) && setup.kind == ResourceKind::Valkey;
        if is_impossible || dice.percent(own_faults) {
            *fault = random_fault(dice, setup);
        }
    }
    if dice.percent(30) {
        add_storm(&mut schedule, dice);
    }
    schedule
}

/// A change of primary, with accidents in the few passes that it takes.
fn add_storm(schedule: &mut Schedule, dice: &mut Dice) {
    let replicas = schedule.setup.replicas.max(1);
    let start = dice.pick(&[
        Fault::Switchover(None),
        Fault::Drain((0, 0)),
        Fault::DeletePod((0, 0)),
        Fault::KillContainer((0, 0)),
        Fault::CutOff((0, 0), 25 * SECOND),
    ]);
    schedule.faults.push((When::After(0), start));
    for _ in 0..dice.between(1, 4) {
        let accident = Fault::random_accident(dice, 1, replicas);
        schedule
            .faults
            .push((When::AtPass(dice.between(0, 4) as u32), accident));
    }
    schedule.lasts = schedule.lasts.max(MINUTE);
}

/// Those that a cluster does not have, and those that matter more here.
fn random_fault(dice: &mut Dice, setup: Setup) -> Fault {
    let place = (0, dice.between(0, setup.replicas.into()) as u32);
    let time = dice.pick(&[3, 10, 25, 100]) * SECOND;
    match dice.between(0, 12) {
        0..=2 => Fault::Switchover(dice.pick(&[None, Some(0)])),
        3 => Fault::MinReplicas(dice.between(0, 1) as u32),
        4 => Fault::Replicas(dice.between(0, 2) as i32),
        5 | 6 => Fault::CutOff(place, time),
        7 | 8 => Fault::KillContainer(place),
        10 => dice.pick(&[Fault::DeleteAppointment(0), Fault::DeleteService(0)]),
        9 => Fault::DeletePod(place),
        _ => Fault::KillOperator(time),
    }
}

pub fn run(seed: u64, keep_transcript: bool) -> World {
    let schedule = random_schedule(seed);
    let mut world = schedule.setup.create(Dice::new(!seed), keep_transcript);
    schedule.play(&mut world);
    world
}

/// `SIM_SEED` replays one schedule. `SIM_PLAIN_SCHEDULES` and `SIM_FIRST` choose many.
#[test]
fn every_schedule_of_a_valkey_or_a_pool_is_safe_and_settles() {
    let count = crate::setting("SIM_PLAIN_SCHEDULES").or(crate::setting("SIM_SCHEDULES"));
    crate::run_schedules(run, count.unwrap_or(1000));
}
