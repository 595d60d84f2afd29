//! A benchmark: how long one plan takes as a cluster grows. `make bench` runs it.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;
use std::time::Instant;

use valkey_tls_operator::plan::snapshot::{Member, Shard, Snapshot};
use valkey_tls_operator::plan::{Step, plan};
use valkey_tls_operator::topology::cluster::{Cluster, Peer, SLOT_COUNT, Slots, View};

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

    let model = s.shards[0].clone();
    let model_view = world.views_of(&s.shards).views.into_values().next().unwrap();
    s.shards = (0..shards)
        .map(|index| Shard {
            index,
            ..model.clone()
        })
        .collect();
    let (mut claims, mut free) = (Vec::new(), Slots::all());
    for shard in &mut s.shards {
        let share = free.take(SLOT_COUNT / shards + u32::from(shard.index < SLOT_COUNT % shards));
        free = free.without(&share);
        for member in &mut shard.members {
            claims.push(move_to_shard(member, shard.index, &share));
        }
    }
    let view = |myself: &Peer| View {
        myself: myself.clone(),
        peers: claims
            .iter()
            .filter(|peer| peer.id != myself.id)
            .cloned()
            .collect(),
        ..model_view.clone()
    };
    let views = claims
        .iter()
        .map(|claim| (claim.pod.clone().unwrap(), view(claim)))
        .collect();
    s.topology = Arc::new(Cluster { views });
    s
}

/// Gives a copied member a name, an id and an address of its own, and an old template.
fn move_to_shard(member: &mut Member, shard: u32, share: &Slots) -> Peer {
    let id = |ordinal: u32| {
        format!(
            "{:040x}",
            (u128::from(2 * shard + ordinal) + 1) * (u128::MAX / 1009)
        )
    };
    (member.shard, member.name) = (shard, pod_name((shard, member.ordinal)));
    let (pod, node) = (member.pod.as_mut().unwrap(), member.node.as_mut().unwrap());
    let claim = Peer {
        id: id(member.ordinal),
        ip: Some(IpAddr::V4(Ipv4Addr::from_bits(2 * shard + member.ordinal))),
        pod: Some(member.name.clone()),
        follows: node.is_replica().then(|| id(1 - member.ordinal)),
        slots: if node.is_replica() {
            Slots::default()
        } else {
            share.clone()
        },
        ..Peer::default()
    };
    (pod.uid, pod.ip, pod.template_current) = (claim.id.clone(), claim.ip, false);
    (node.id, node.role) = (claim.id.clone(), claim.role());
    claim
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
