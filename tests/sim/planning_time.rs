//! A benchmark: how long one plan takes as a cluster grows. `make bench` runs it.

use std::net::{IpAddr, Ipv4Addr};
use std::time::Instant;

use valkey_tls_operator::plan::snapshot::{Shard, Snapshot};
use valkey_tls_operator::plan::{Step, plan};
use valkey_tls_operator::topology::{Peer, SLOT_COUNT, Slots};

use crate::dice::Dice;
use crate::runner::Setup;
use crate::world::pod_name;

const RUNS: usize = 9;

/// The model has too few addresses for a large cluster, so this repeats the one shard of a settled one.
fn due_to_restart(shards: u32) -> Snapshot {
    let mut world = Setup {
        shards: 1,
        ..Setup::default()
    }
    .create(Dice::new(0), false);
    world.settle();
    world.edit(|cluster| cluster.spec.shards = shards as i32);
    let mut s = world.observe();
    (s.state.shards, s.state.balanced_for) = (shards, shards);

    let (model, mut free) = (s.shards[0].clone(), Slots::all());
    s.shards = (0..shards)
        .map(|index| Shard {
            index,
            ..model.clone()
        })
        .collect();
    for member in s
        .shards
        .iter_mut()
        .flat_map(|shard| shard.members.iter_mut().map(|m| (shard.index, m)))
    {
        let (shard, member) = member;
        let id = |ordinal: u32| {
            format!(
                "{:040x}",
                (u128::from(2 * shard + ordinal) + 1) * (u128::MAX / 1009)
            )
        };
        let ip = Some(IpAddr::V4(Ipv4Addr::from_bits(2 * shard + member.ordinal)));
        (member.shard, member.name) = (shard, pod_name((shard, member.ordinal)));
        let (pod, node) = (member.pod.as_mut().unwrap(), member.node.as_mut().unwrap());
        (pod.uid, pod.ip, pod.template_current) = (id(member.ordinal), ip, false);
        let share = SLOT_COUNT / shards + u32::from(shard < SLOT_COUNT % shards);
        let slots = if node.is_replica() {
            Slots::default()
        } else {
            free.take(share)
        };
        free = free.without(&slots);
        let follows = node.is_replica().then(|| id(1 - member.ordinal));
        let (id, pod) = (id(member.ordinal), Some(member.name.clone()));
        node.myself = Peer {
            id,
            ip,
            pod,
            follows,
            slots,
            ..node.myself.clone()
        };
    }
    let all: Vec<Peer> = s.nodes().map(|(_, node)| node.myself.clone()).collect();
    for member in s.shards.iter_mut().flat_map(|shard| &mut shard.members) {
        let node = member.node.as_mut().unwrap();
        node.peers = all
            .iter()
            .filter(|peer| peer.id != node.myself.id)
            .cloned()
            .collect();
    }
    s
}

#[test]
#[ignore = "a benchmark"]
fn planning_time() {
    println!("\n| Shards, with 1 replica each | One plan |\n|---|---|");
    for shards in [5, 50, 500] {
        let snapshot = due_to_restart(shards);
        let mut times = [0.0; RUNS].map(|_| {
            let start = Instant::now();
            let plan = plan(&snapshot);
            let took = start.elapsed();
            // Only a whole cluster gets this far, so every check has run.
            assert!(
                plan.steps().any(|step| matches!(step, Step::Evict { .. })),
                "{:?}",
                plan.progress
            );
            took.as_secs_f64() * 1000.0
        });
        times.sort_by(f64::total_cmp);
        println!(
            "| {shards} | {:.2} ms ({:.2}-{:.2}) |",
            times[RUNS / 2],
            times[0],
            times[RUNS - 1]
        );
    }
}
