use jiff::Timestamp;
use serde_json::{Value, json};

use crate::harness::*;
use crate::replicated::*;

const ANNOTATION: &str = "valkey.io/switchover-requested";

fn asked(resource: Value) -> Value {
    with(
        resource,
        [("/metadata/annotations", json!({ANNOTATION: LAST_ANNOTATION}))],
    )
}

/// The operator has carried out or refused the request.
fn answered(resource: Value) -> Value {
    with(
        asked(resource),
        [("/status/observedSwitchoverRequest", json!(LAST_ANNOTATION))],
    )
}

fn busy(resource: Value, reason: &str) -> Value {
    with(
        asked(resource),
        [(PROGRESSING, condition("Progressing", "True", reason, "Wait."))],
    )
}

fn with_roles<const N: usize>(mut resource: Value, roles: [&str; N]) -> Value {
    for (index, role) in roles.into_iter().enumerate() {
        resource["status"]["nodes"][index]["role"] = json!(role);
    }
    resource
}

/// The annotation's value, from the only write.
fn request(world: &World) -> String {
    let [write] = &world.writes()[..] else {
        panic!("{:?}", world.writes())
    };
    write["metadata"]["annotations"][ANNOTATION]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn it_ends_once_the_service_leads_to_the_new_primary_and_the_former_has_stepped_down() {
    let routed = |roles| {
        with(
            with_roles(valkey(), roles),
            [("/status/primary", json!("valkey-c-0"))],
        )
    };
    let marked = |resource, updated| with(resource, [("/status/updated", json!(updated))]);
    let story = [
        valkey(),
        asked(valkey()),
        busy(with_roles(valkey(), ["primary", "replica"]), "FailingOver"),
        busy(routed(["primary", "primary"]), "FailingOver"),
        busy(routed(["primary", "unknown"]), "FailingOver"),
        marked(answered(routed(["primary", "replica"])), "last"),
    ];
    let world = world_with(VALKEY, &story);
    let start = Timestamp::now();
    let phrases = [
        "Asked for a switchover of c",
        "valkey-c-0 took over",
        "Done: the new primary is valkey-c-0.",
    ];
    let run = world.run("switchover c -o json").expect(0, &phrases);
    assert_eq!(run.json()["status"]["updated"], "last");
    assert!(!run.stderr.contains("shard"), "{}", run.stderr);
    let time: Timestamp = request(&world).parse().unwrap();
    assert!((start..=Timestamp::now()).contains(&time));
}

#[test]
fn it_waits_for_every_shard_of_a_cluster() {
    let story = [
        cluster(),
        busy(cluster(), "AwaitingDNS"),
        busy(with_roles(cluster(), ["replica", "primary"]), "AwaitingShard"),
        answered(with_roles(
            cluster(),
            ["replica", "primary", "primary", "replica"],
        )),
    ];
    let phrases = [
        "AwaitingDNS: Wait.",
        "shard 0 valkey-c-0-1 took over",
        "shard 1 valkey-c-1-0 took over",
        "the new primaries are valkey-c-0-1 and valkey-c-1-0.",
    ];
    world_with(CLUSTER, &story)
        .run("switchover c")
        .expect(0, &phrases);
}

#[test]
fn one_shard_switches_while_another_is_down_and_restarts_are_held() {
    let before = with_roles(pool(), ["primary", "unknown"]);
    let after = with(
        with_roles(before.clone(), ["primary", "unknown", "primary", "replica"]),
        [("/status/shards/1/primary", json!("valkey-c-1-0"))],
    );
    for hold in ["Paused", "Queued"] {
        let world = world_with(POOL, &[before.clone(), answered(busy(after.clone(), hold))]);
        world
            .run("switchover vkp/c --shard 1 --timeout 1m")
            .expect(0, &["shard 1 of c", "the new primary is valkey-c-1-0."]);
        let request = request(&world);
        let (time, shard) = request.split_once(' ').unwrap();
        assert!(time.parse::<Timestamp>().is_ok() && shard == "1", "{request}");
    }
}

#[test]
fn a_primary_that_a_rollout_moved_is_not_taken_for_the_answer() {
    let moved = with_roles(cluster(), ["replica", "primary"]);
    let story = [cluster(), busy(moved.clone(), "Restarting")];
    world_with(CLUSTER, &story)
        .run("switchover c --shard 0 --timeout 2s")
        .expect(3, &["took over", "timed out"]);

    // An earlier CRD has no field for the answer.
    world_with(CLUSTER, &[cluster(), asked(moved)])
        .run("switchover c --shard 0 --timeout 20s")
        .expect(0, &["the new primary is valkey-c-0-1."]);
}

#[test]
fn a_refusal_is_told_while_the_operator_has_other_work() {
    let story = [valkey(), answered(busy(valkey(), "AwaitingShard"))];
    world_with(VALKEY, &story)
        .run("switchover c --timeout 20s")
        .expect(1, &["c did not switch"]);
}

#[test]
fn roles_may_follow_the_answer_for_as_long_as_a_failover_runs() {
    let mut story = vec![cluster()];
    story.extend(vec![answered(busy(cluster(), "FailingOver")); 8]);
    story.push(answered(with_roles(cluster(), ["replica", "primary"])));
    world_with(CLUSTER, &story)
        .run("switchover c --shard 0")
        .expect(0, &["the new primary is valkey-c-0-1."]);
}

#[test]
fn a_long_wait_for_dns_is_not_taken_for_an_absent_operator() {
    let run = world_with(CLUSTER, &[cluster(), busy(cluster(), "AwaitingDNS")])
        .run("switchover c --timeout 17s")
        .expect(3, &["Last seen: AwaitingDNS"]);
    assert!(!run.stdout.contains("not taken up"), "{}", run.stdout);
}

#[test]
fn what_cannot_switch_is_refused_before_any_write() {
    let refuses = |path, resource, flags: &str, code, phrase| {
        let world = world_with(path, &[resource]);
        world
            .run(&format!("switchover c {flags}"))
            .expect(code, &[phrase]);
        assert!(world.writes().is_empty());
    };
    let alone = with(valkey(), [("/spec/replicas", json!(0))]);
    refuses(
        VALKEY,
        alone,
        "",
        2,
        "c has no replica to switch to. Set spec.replicas",
    );
    refuses(VALKEY, valkey(), "--shard 1", 2, "leave out --shard");
    refuses(POOL, pool(), "--shard 2", 2, "no shard 2: its shards are 0 to 1");
    refuses(CLUSTER, cluster(), "--shard=-1", 2, "invalid value");
    let replica_down = with_roles(cluster(), ["primary", "replica", "unknown"]);
    refuses(CLUSTER, replica_down, "", 1, "shard 1 of c has no replica");
    refuses(
        POOL,
        with_roles(pool(), ["unknown"]),
        "",
        1,
        "shard 0 of c has no primary",
    );
    refuses(
        POOL,
        pool(),
        "--dry-run --shard 1",
        0,
        "ACTION\n1 1 valkey-c-1-1 primary hand over",
    );
}

#[test]
fn a_dropped_request_fails_with_the_operators_words() {
    let half = with_roles(cluster(), ["replica", "primary"]);
    let run_with_event_at = |time: Timestamp| {
        let world = world_with(CLUSTER, &[cluster(), answered(half.clone())]);
        let event = json!({
            "metadata": {}, "involvedObject": {"kind": "ValkeyCluster", "name": "c"},
            "eventTime": format!("{time:.6}"), "reason": "SwitchoverRefused", "message": "It has no replica.",
        });
        world.on("GET", "/api/v1/namespaces/shop/events", [list([event])]);
        world.run("switchover c")
    };
    run_with_event_at(in_days(0)).expect(1, &["shard 1 of c did not switch", "It has no replica."]);
    run_with_event_at(in_days(-1)).expect(1, &["shard 1 of c did not switch", "dropped the request"]);
}

#[test]
fn a_request_that_is_replaced_fails_and_one_that_is_unseen_times_out() {
    let replaced = with(
        valkey(),
        [("/metadata/annotations", json!({ANNOTATION: "another"}))],
    );
    world_with(VALKEY, &[valkey(), replaced])
        .run("switchover c")
        .expect(1, &["c did not switch", "changed the annotation"]);

    let world = world_with(VALKEY, &[valkey(), asked(valkey())]);
    world
        .run("switchover c --timeout 4s")
        .expect(3, &["until it is 10 minutes old", "has not taken up the request"]);
    world.run("switchover --help").expect(0, &["[default: 11m]"]);
    world.run("switchover c --wait=false").expect(0, &["Asked"]);
}
