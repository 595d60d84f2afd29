//! A schedule is a cluster, the weather, and what befalls it. A seed makes a random one.

use crate::certificates::{CaChange, LEAF_LIFE};
use crate::dice::Dice;
use crate::faults::{Fault, Weather};
use crate::runner::Setup;
use crate::world::{DAY, Event, HOUR, MINUTE, Ms, SECOND, World, say};

#[derive(Clone, Debug, Default)]
pub struct Schedule {
    pub setup: Setup,
    pub weather: Weather,
    /// The faults begin while the cluster is still forming.
    pub starts_early: bool,
    pub near_expiry: Option<NearExpiry>,
    pub faults: Vec<(When, Fault)>,
    /// How long the faults go on.
    pub lasts: Ms,
    /// The user's mistakes stay for half an hour before they are mended.
    pub is_left_alone: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum When {
    /// So long after the faults begin.
    After(Ms),
    /// The moment that so many more passes have changed something.
    AtPass(u32),
    /// Right after so many more steps of ordered sequences.
    AfterStep(u32),
}

/// The faults begin at the end of the first leaf's life, with something in the way of its renewal.
#[derive(Clone, Copy, Debug)]
pub struct NearExpiry {
    pub life_left: Ms,
    pub obstacle: Obstacle,
    pub ca_changed_meanwhile: bool,
    /// The ordinal of the pod in shard 0 whose kubelet then stops.
    pub stopped_kubelet: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub enum Obstacle {
    Pause,
    Windows,
    NoOperator,
}

/// Plays the random schedule of a seed.
pub fn run(seed: u64, keep_transcript: bool) -> World {
    let schedule = Schedule::random(seed);
    let mut world = schedule.setup.create(Dice::new(!seed), keep_transcript);
    schedule.play(&mut world);
    world
}

impl Schedule {
    pub fn random(seed: u64) -> Schedule {
        let dice = &mut Dice::new(seed);
        Schedule::random_for(Setup::random(dice), dice)
    }

    pub fn random_for(setup: Setup, dice: &mut Dice) -> Schedule {
        let mut schedule = Schedule {
            setup,
            weather: Weather::random(dice),
            starts_early: !dice.percent(85),
            near_expiry: dice.percent(8).then(|| NearExpiry::random(dice)),
            ..Schedule::default()
        };
        schedule.add_random_faults(dice);
        schedule.is_left_alone = dice.percent(10);
        schedule
    }

    fn add_random_faults(&mut self, dice: &mut Dice) {
        let accidents = dice.pick(&[0, 40, 60, 80]);
        // Faults that all hit one shard are the likeliest to find a way to its last copy.
        let shards = dice.pick(&[1, self.setup.shards, self.setup.shards]);
        let most = dice.pick(&[3, 6, 6, 12]);
        for nth in 0..dice.between(1, most) {
            let fault = if dice.percent(if nth == 0 { accidents / 2 } else { accidents }) {
                Fault::random_accident(dice, shards, self.setup.replicas.max(1))
            } else {
                Fault::random_change(dice)
            };
            if nth > 0 && dice.percent(40) {
                self.faults
                    .push((When::AtPass(dice.between(0, 15) as u32), fault));
            } else {
                self.faults.push((When::After(self.lasts), fault));
                let longest_gap =
                    dice.pick(&[SECOND, 5 * SECOND, 5 * SECOND, 20 * SECOND, MINUTE, 6 * MINUTE]);
                self.lasts += dice.between(0, longest_gap);
            }
        }
    }

    /// In a world that was just made from `setup`. Its dice choose the timing of all else.
    pub fn play(&self, world: &mut World) {
        say!(world, "{:?}", self.weather);
        if !self.starts_early {
            world.weather.clients_write = self.weather.clients_write;
            world.run_for(MINUTE);
        }
        world.weather = self.weather.clone();
        if let Some(near_expiry) = self.near_expiry {
            near_expiry.approach(world);
        }
        for &(when, fault) in &self.faults {
            match when {
                When::After(time) => world.at(world.now + time, Event::Fault(fault)),
                When::AtPass(passes) => world.operator.ambushes.push((passes, fault)),
                When::AfterStep(steps) => world.operator.tripwires.push((steps, fault)),
            }
        }
        world.run_for(self.lasts);
        world.operator.ambushes.clear();
        world.operator.tripwires.clear();
        world.run_for(3 * SECOND);
        world.await_revocations();
        if self.is_left_alone {
            world.leave_alone();
        }
        world.calm_down();
        world.settle();
    }
}

impl NearExpiry {
    fn random(dice: &mut Dice) -> NearExpiry {
        NearExpiry {
            life_left: dice.pick(&[DAY + 10 * SECOND, DAY / 2 + MINUTE, 20 * SECOND, -HOUR]),
            obstacle: dice.pick(&[Obstacle::Pause, Obstacle::Windows, Obstacle::NoOperator]),
            ca_changed_meanwhile: dice.percent(50),
            stopped_kubelet: dice.percent(30).then(|| dice.between(0, 1) as u32),
        }
    }

    fn approach(self, world: &mut World) {
        world.run_for(10 * MINUTE);
        let wait = LEAF_LIFE - self.life_left - world.now;
        world.strike(match self.obstacle {
            Obstacle::Pause => Fault::Pause(true),
            Obstacle::Windows => Fault::Windows(true),
            Obstacle::NoOperator => Fault::KillOperator(wait),
        });
        if self.ca_changed_meanwhile {
            world.at(LEAF_LIFE / 2, Event::Fault(Fault::ChangeCa(CaChange::NewKey)));
        }
        world.run_for(wait);
        if let Some(ordinal) = self.stopped_kubelet {
            world.strike(Fault::StopKubelet((0, ordinal), 15 * MINUTE));
        }
    }
}
