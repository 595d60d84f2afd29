//! The real planner against a model of Kubernetes, cert-manager and Valkey, with seeded faults.
//! `docs/simulator.md` says what is modelled.

mod bus;
mod certificates;
mod checks;
mod dice;
mod faults;
mod fleet;
mod kubernetes;
mod literal;
mod logins;
mod observe;
mod operator;
mod orders;
mod pair;
mod plain;
mod planning_time;
mod private_ca;
mod replication;
mod rules;
mod runner;
mod scenarios;
mod schedule;
mod sentinel;
mod valkey;
mod world;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

/// A schedule is mostly small allocations, and the system's allocator is slow at those.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Default)]
struct Totals {
    passes: u64,
    evictions: u64,
    losses: u64,
    /// By seed.
    failures: BTreeMap<u64, (checks::Rule, String)>,
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name)
        .ok()
        .map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// `SIM_SEED` replays one schedule. `SIM_SCHEDULES` and `SIM_FIRST` choose many.
#[test]
fn every_schedule_is_safe_and_settles() {
    run_schedules(schedule::run, setting("SIM_SCHEDULES").unwrap_or(2000));
}

/// Runs `count` schedules of one family on all cores. `run` takes a seed, and whether to keep a transcript.
fn run_schedules(run: fn(u64, bool) -> world::World, count: u64) {
    if let Some(seed) = setting("SIM_SEED") {
        let world = run(seed, true);
        println!("{}", world.story());
        return assert_eq!(world.violation, None);
    }
    let first = setting("SIM_FIRST").unwrap_or(0);
    let most_failures = setting("SIM_FAILURES").unwrap_or(1) as usize;
    let (next, totals) = (AtomicU64::new(first), Mutex::new(Totals::default()));
    let work = || {
        loop {
            let seed = next.fetch_add(1, Ordering::Relaxed);
            if seed >= first + count || totals.lock().unwrap().failures.len() >= most_failures {
                return;
            }
            let world = run(seed, false);
            let mut totals = totals.lock().unwrap();
            totals.passes += u64::from(world.operator.passes);
            totals.evictions += u64::from(world.ledger.evictions);
            totals.losses += u64::from(world.ledger.losses > 0);
            totals
                .failures
                .extend(world.violation.map(|violation| (seed, violation)));
        }
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| (0..cores).for_each(|_| drop(scope.spawn(work))));
    let Totals {
        passes,
        evictions,
        losses,
        failures,
    } = totals.into_inner().unwrap();
    if let Some(seed) = failures.keys().next().filter(|_| most_failures == 1) {
        println!("{}", run(*seed, true).story());
    }
    for (seed, (rule, what)) in &failures {
        println!("SIM_SEED={seed} breaks {rule:?}: {what}");
    }
    assert!(failures.is_empty(), "set SIM_SEED to replay a schedule");
    println!(
        "{count} schedules, {passes} passes, {evictions} restarts; faults took every copy of a shard in {losses}"
    );
}
