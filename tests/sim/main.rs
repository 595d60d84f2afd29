//! The real planner against a model of Kubernetes, cert-manager and Valkey, with seeded faults.
//! `docs/simulator.md` says what is modelled.

mod bus;
mod certificates;
mod checks;
mod dice;
mod faults;
mod kubernetes;
mod logins;
mod observe;
mod operator;
mod planning_time;
mod replication;
mod runner;
mod valkey;
mod world;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Default)]
struct Totals {
    passes: u64,
    evictions: u64,
    losses: u64,
    /// By seed.
    failures: BTreeMap<u64, (checks::Rule, String)>,
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

#[test]
fn schedules_that_once_found_a_fault_pass() {
    for seed in [
        1232, 2265, 2971, 3767, 3775, 4570, 5602, 8298, 11218, 14635, 16316, 21528, 26102, 29528, 30764,
        40327, 72523, 74232, 77331, 140485, 142364, 43568, 61486, 92267, 176217, 179403, 184721, 234620,
        247007, 252175, 253402, 277768, 288679, 336014, 357538, 434065, 518572, 556070, 592271, 602121,
        706571, 790993, 949781,
    ] {
        assert_eq!(runner::run(seed, false).violation, None, "SIM_SEED={seed}");
    }
}

/// Seen in most clusters of 24 real nodes. Messages never overtake each other in the model, so this sets the scene.
#[test]
fn a_replica_that_a_peer_ignores_is_heard_again() {
    let mut world = runner::Setup::default().create(dice::Dice::new(0), true);
    world.settle();
    let [replica, witness] = [(0, 1), (1, 0)].map(|place| world.server_at(place).unwrap());
    let (id, epoch) = (world.servers[replica].myself.id, world.next_epoch(witness));
    let view = world.servers[witness].peers.iter_mut().find(|view| view.id == id).unwrap();
    (view.follows, view.epoch, view.is_late, view.heard) = (None, epoch, true, 0);
    world.notify_operator();
    world.settle();
    assert_eq!(world.violation, None, "{}", world.story());
}

/// `SIM_SEED` replays one schedule. `SIM_SCHEDULES` and `SIM_FIRST` choose many.
#[test]
fn every_schedule_is_safe_and_settles() {
    if let Some(seed) = setting("SIM_SEED") {
        let world = runner::run(seed, true);
        println!("{}", world.story());
        return assert_eq!(world.violation, None);
    }
    let (first, count) = (setting("SIM_FIRST").unwrap_or(0), setting("SIM_SCHEDULES").unwrap_or(2000));
    let most_failures = setting("SIM_FAILURES").unwrap_or(1) as usize;
    let (next, totals) = (AtomicU64::new(first), Mutex::new(Totals::default()));
    let work = || {
        loop {
            let seed = next.fetch_add(1, Ordering::Relaxed);
            if seed >= first + count || totals.lock().unwrap().failures.len() >= most_failures {
                return;
            }
            let world = runner::run(seed, false);
            let mut totals = totals.lock().unwrap();
            totals.passes += u64::from(world.operator.passes);
            totals.evictions += u64::from(world.ledger.evictions);
            totals.losses += u64::from(world.ledger.losses > 0);
            totals.failures.extend(world.violation.map(|violation| (seed, violation)));
        }
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| (0..cores).for_each(|_| drop(scope.spawn(work))));
    let Totals { passes, evictions, losses, failures } = totals.into_inner().unwrap();
    if let Some(seed) = failures.keys().next().filter(|_| most_failures == 1) {
        println!("{}", runner::run(*seed, true).story());
    }
    for (seed, (rule, what)) in &failures {
        println!("SIM_SEED={seed} breaks {rule:?}: {what}");
    }
    assert!(failures.is_empty(), "set SIM_SEED to replay a schedule");
    println!(
        "{count} schedules, {passes} passes, {evictions} restarts; faults took every copy of a shard in {losses}"
    );
}
