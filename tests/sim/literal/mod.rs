//! A second family of schedules, which also runs the real rendering, commands, reply parsing and status.
//!
//! The model still applies each step by its meaning, and stays the truth. Beside it each server has a
//! [`Process`], which knows only the files and commands that the operator really makes. The planner sees what
//! the real parser reads from that, and a check fails wherever the two part.

mod access;
mod acl;
mod answers;
pub mod clients;
mod commands;
mod files;
mod objects;
mod process;
mod questions;
mod start;

use std::collections::BTreeMap;

use serde_json::Value;

use self::clients::Clients;
use self::process::Process;
use crate::dice::Dice;
use crate::logins::Entry;
use crate::schedule::Schedule;
use crate::world::World;

/// What only a literal world has.
#[derive(Default)]
pub struct Literal {
    /// By `Server::process`.
    processes: BTreeMap<u32, Process>,
    /// By shard, as last applied.
    stateful_sets: BTreeMap<u32, Value>,
    clients: Clients,
}

impl World {
    fn literal(&self) -> &Literal {
        self.literal.as_ref().expect("the world is literal")
    }

    fn literal_mut(&mut self) -> &mut Literal {
        self.literal.as_mut().expect("the world is literal")
    }

    fn process(&self, at: usize) -> &Process {
        &self.literal().processes[&self.servers[at].process]
    }

    fn process_mut(&mut self, at: usize) -> &mut Process {
        let process = self.servers[at].process;
        self.literal_mut().processes.get_mut(&process).unwrap()
    }
}

/// Plays the random schedule of a seed in a literal world.
fn run(seed: u64, keep_transcript: bool) -> World {
    let schedule = Schedule::random(seed);
    let mut world = schedule.setup.create(Dice::new(!seed), keep_transcript);
    world.literal = Some(Literal::default());
    world.start_reporting();
    // Faults alone would seldom bring such a user and a change of CA together.
    if schedule.setup.issuer && seed.is_multiple_of(2) {
        // No node ever ran with the spec that lacked it.
        world.ledger.admitted.clear();
        world.set_user("app", Entry::Certificate);
    }
    schedule.play(&mut world);
    world.check_clients_settled();
    world
}

/// `SIM_SEED` replays one schedule. `SIM_LITERAL_SCHEDULES` and `SIM_FIRST` choose many.
#[test]
fn files_commands_and_replies_agree_with_the_model() {
    crate::run_schedules(run, crate::setting("SIM_LITERAL_SCHEDULES").unwrap_or(150));
}
