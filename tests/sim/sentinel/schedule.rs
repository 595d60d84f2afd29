//! Random schedules with Sentinels: those of a Valkey or a pool, with faults and changes for the Sentinels too.

use valkey_tls_operator::api::{self, ResourceKind};

use super::{NO_SHARD, Split};
use crate::certificates::CaChange;
use crate::dice::Dice;
use crate::faults::{Fault, Listening};
use crate::plain;
use crate::runner::Setup;
use crate::schedule::{Schedule, When};
use crate::world::{MINUTE, SECOND, World};

/// `spec.sentinel`: how many there are, and a quorum other than their majority.
#[derive(Clone, Copy, Debug)]
pub struct Count(pub i32, pub Option<i32>);

impl Count {
    fn random(dice: &mut Dice) -> Count {
        let replicas = dice.pick(&[3, 3, 3, 3, 4, 5]);
        let (all, one) = (Some(replicas), Some(1));
        Count(
            replicas,
            dice.pick(&[None, None, None, None, None, None, all, one]),
        )
    }
}

impl World {
    pub fn want_sentinels(&mut self, count: Option<Count>) {
        let wanted = count.map(|Count(replicas, quorum)| api::Sentinel {
            replicas: Some(replicas),
            quorum,
            ..api::Sentinel::default()
        });
        if wanted.is_none() || self.can_have_sentinels() {
            self.sentinels.wanted = wanted;
            self.edit(|resource| *resource.metadata.generation.get_or_insert(0) += 1);
        }
    }

    /// What admission asks of a resource with Sentinels.
    pub fn can_have_sentinels(&self) -> bool {
        let spec = &self.resource.spec;
        spec.replicas > Some(0)
            && spec
                .tls
                .as_ref()
                .is_none_or(|tls| tls.allow_plaintext != Some(true))
    }
}

fn random_setup(dice: &mut Dice) -> Setup {
    let shards = dice.pick(&[None, None, None, None, Some(1), Some(2)]);
    let mut setup = Setup {
        kind: shards.map_or(ResourceKind::Valkey, |_| ResourceKind::ValkeyPool),
        shards: shards.unwrap_or(1),
        replicas: dice.pick(&[1, 1, 2]),
        min_replicas: dice.pick(&[0, 0, 0, 1]),
        sentinels: dice.percent(90).then(|| Count::random(dice)),
        ..Setup::random(dice)
    };
    if setup.listening == Listening::Both {
        setup.listening = Setup::default().listening;
    }
    setup
}

fn random_schedule(dice: &mut Dice) -> Schedule {
    let setup = random_setup(dice);
    let mut schedule = plain::random_schedule_for(setup, dice);
    if setup.sentinels.is_none() {
        let added = Fault::Sentinels(Some(Count::random(dice)));
        schedule.faults.insert(0, (When::After(0), added));
    }
    schedule.lasts = schedule.lasts.max(30 * SECOND);
    // Close together, so that they fall within one failover or one round of restarts.
    let mut time = dice.between(0, schedule.lasts);
    for _ in 0..dice.between(1, 5) {
        let when = if dice.percent(25) {
            When::AtPass(dice.between(0, 10) as u32)
        } else {
            When::After(time)
        };
        schedule.faults.push((when, random_fault(dice, setup)));
        let longest_gap = dice.pick(&[SECOND, 8 * SECOND, 30 * SECOND]);
        time += dice.between(0, longest_gap);
    }
    schedule.lasts = schedule.lasts.max(time);
    schedule
}

fn random_fault(dice: &mut Dice, setup: Setup) -> Fault {
    let sentinel = (NO_SHARD, dice.between(0, 2) as u32);
    let server = (0, dice.pick(&[0, 0, 1, setup.replicas]));
    let time = dice.pick(&[3, 10, 25, 100]) * SECOND;
    match dice.between(0, 19) {
        0..=2 => Fault::KillOperator(dice.pick(&[1, 3, 10]) * MINUTE),
        3..=6 => Fault::Split(Split {
            sentinels: dice.between(1, 7) as u32,
            servers: dice.between(0, 3) as u32,
            operator_sees_both: dice.percent(30),
            lasts: time,
        }),
        7 | 8 => dice.pick(&[Fault::KillContainer(sentinel), Fault::DeletePod(sentinel)]),
        9 | 10 => dice.pick(&[
            Fault::LoseMachine(sentinel),
            Fault::Drain(sentinel),
            Fault::CutOff(sentinel, time),
            Fault::HideFromOperator(sentinel, time),
            Fault::StopKubelet(sentinel, time * 6),
        ]),
        11 | 12 => Fault::Sentinels(dice.percent(70).then(|| Count::random(dice))),
        13 | 14 => dice.pick(&[
            Fault::Renew,
            Fault::ChangeCa(CaChange::Unrelated),
            Fault::ChangeCa(CaChange::NewKey),
        ]),
        15 | 16 => Fault::Switchover(None),
        _ => dice.pick(&[
            Fault::KillContainer(server),
            Fault::KillContainer(server),
            Fault::DeletePod(server),
            Fault::LoseMachine(server),
        ]),
    }
}

pub fn run(seed: u64, keep_transcript: bool) -> World {
    let dice = &mut Dice::new(seed);
    let schedule = random_schedule(dice);
    let mut world = schedule.setup.create(Dice::new(!seed), keep_transcript);
    schedule.play(&mut world);
    if dice.percent(30) {
        world.check_failover_with_no_operator();
    }
    world
}

/// `SIM_SEED` replays one schedule. `SIM_SENTINEL_SCHEDULES` and `SIM_FIRST` choose many.
#[test]
fn every_schedule_with_sentinels_is_safe_and_settles() {
    crate::run_schedules(run, crate::setting("SIM_SENTINEL_SCHEDULES").unwrap_or(300));
}
