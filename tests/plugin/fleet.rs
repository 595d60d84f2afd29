//! What the commands for one resource say of `status.fleet`.

use serde_json::{Value, json};

use crate::harness::*;
use crate::rollout::{certificate, renewal, rotating};

/// It has its new certificate, and waits for its turn.
pub fn queued(turn: &str, position: u32) -> Value {
    let changes = [
        ("/status/state", json!("Reconciling")),
        ("/status/fleet", json!({"turn": turn, "position": position})),
        (
            PROGRESSING,
            condition("Progressing", "True", "Queued", "4 pods wait."),
        ),
    ];
    with(rotating(&[], "True"), changes)
}

fn world_of(cluster: Value) -> World {
    let world = World::new();
    world.on("GET", CLUSTERS, [list([cluster.clone()])]);
    world.on("GET", CLUSTER, [cluster.clone()]);
    world.on("PATCH", CLUSTER, [cluster]);
    world
}

#[test]
fn status_shows_the_turn_and_the_place() {
    for (fleet, tag, line) in [
        (
            json!({"turn": "Queued", "position": 3}),
            " (queued #3)",
            "Queued at place 3",
        ),
        (
            json!({"turn": "Held", "position": 1}),
            " (held #1)",
            "Held at place 1",
        ),
        (json!({"turn": "Stuck"}), " (stuck)", "Its restarts got stuck"),
        (json!({"turn": "Restarting"}), "", "It has its turn"),
        (
            json!({"paused": true}),
            " (fleet paused)",
            "The operator's fleet.paused",
        ),
    ] {
        let world = world_of(with(queued("Queued", 1), [("/status/fleet", fleet)]));
        world
            .run("status c")
            .expect(0, &[&format!("Reconciling{tag}, "), &format!("Fleet {line}")]);
        world.run("status").expect(0, &[&format!("Reconciling{tag} 2/2")]);
    }
}

#[test]
fn rotate_waits_in_the_queue_and_tells_each_place() {
    let story = [
        cluster(),
        queued("Queued", 2),
        queued("Queued", 1),
        rotating(&[0, 1, 2, 3], "False"),
    ];
    let world = renewal(&[certificate(1, None), certificate(2, None)], &story);
    world.run("rotate c").expect(
        0,
        &[
            "Queued: 4 pods wait.",
            "Queued at place 2",
            "Queued at place 1",
            "Done",
        ],
    );
}

#[test]
fn the_queue_holds_only_restarts_for_a_certificate() {
    let world = world_of(queued("Queued", 2));
    world.run("rotate c --dry-run").expect(0, &["Queued at place 2"]);
    let restart = world.run("restart c --dry-run").expect(0, &["restart"]);
    assert!(!restart.stdout.contains("Queued"), "{}", restart.stdout);
}

#[test]
fn a_pause_of_the_fleet_is_told_wherever_pods_would_restart() {
    let paused = with(cluster(), [("/status/fleet", json!({"paused": true}))]);
    let world = world_of(paused.clone());
    for line in [
        "rotate c --dry-run",
        "restart c --dry-run",
        "restart c --wait=false",
        "resume c --wait=false",
    ] {
        world.run(line).expect(0, &["fleet.paused holds"]);
    }
    let reloading = world_of(with(
        paused,
        [("/spec/tls/rotation", json!({"strategy": "Reload"}))],
    ));
    for line in ["rotate c --dry-run", "switchover c --wait=false"] {
        let run = reloading.run(line).expect(0, &[]);
        assert!(!run.stdout.contains("fleet"), "{}", run.stdout);
    }
}
