//! What each command makes of a resource that has no pods, on purpose.

use serde_json::{Value, json};

use crate::harness::*;
use crate::replicated::*;

const WAKE: &str = r#"kubectl -n shop patch vkc c --type merge -p '{"spec":{"hibernate":false}}'"#;

fn hibernated() -> Value {
    let changes = [
        ("/spec/hibernate", json!(true)),
        ("/spec/backup", json!({"s3": {"bucket": "b"}})),
        ("/status/state", json!("Hibernated")),
        ("/status/nodes", json!([])),
        (
            "/status/conditions/0",
            condition("Ready", "False", "Hibernated", "No pod runs."),
        ),
    ];
    with(cluster(), changes)
}

#[test]
fn status_calls_it_healthy_and_says_how_to_wake_it() {
    let world = world_with(CLUSTER, &[hibernated()]);
    let run = world.run("status c").expect(0, &["State Hibernated", WAKE]);
    assert!(!run.stdout.contains("Problem"), "{}", run.stdout);
}

#[test]
fn commands_that_need_a_pod_refuse_before_they_write() {
    let world = world_with(CLUSTER, &[hibernated()]);
    for command in [
        "rotate",
        "restart",
        "switchover",
        "rotate-password",
        "backup",
        "cli",
    ] {
        world
            .run(&format!("{command} c"))
            .expect(1, &["c is hibernated", WAKE]);
    }
    assert!(world.writes().is_empty());
}

#[test]
fn pause_and_resume_do_not_wait_for_pods() {
    let world = world_with(CLUSTER, &[hibernated()]);
    world.run("pause c --timeout 20s").expect(0, &["Paused"]);
    world
        .run("resume c --timeout 20s")
        .expect(0, &["Resumed", "c is hibernated"]);
}

#[test]
fn a_wait_ends_when_the_resource_is_hibernated_meanwhile() {
    let world = world_with(CLUSTER, &[cluster(), hibernated()]);
    world.on("GET", PODS, [list([])]);
    world
        .run("restart c --timeout 20s")
        .expect(1, &["Asked for a restart", "c is hibernated"]);
}
