use serde_json::{Value, json};

use crate::harness::*;

const CERTIFICATE: &str = "/apis/cert-manager.io/v1/namespaces/shop/certificates/valkey-c-tls";

pub fn certificate(revision: i64, issuing: Option<(&str, &str)>) -> Value {
    let issuing = issuing.map(|(status, reason)| condition("Issuing", status, reason, "Vault is sealed."));
    let conditions: Vec<_> = [condition("Ready", "True", "Ready", "")]
        .into_iter()
        .chain(issuing)
        .collect();
    json!({"metadata": {"name": "valkey-c-tls", "resourceVersion": "7"},
           "spec": {"secretName": "valkey-c-tls", "issuerRef": {"name": "ca"}},
           "status": {"revision": revision, "conditions": conditions}})
}

/// The status once revision 2 is issued, and the nodes with these indexes serve it.
pub fn rotating(updated: &[usize], progressing: &str) -> Value {
    let changes = [
        ("/status/tls/revision", json!(2)),
        ("/status/tls/fingerprint", json!(NEW)),
        (
            PROGRESSING,
            condition(
                "Progressing",
                progressing,
                "ReplacingLeaves",
                "Replicas go first.",
            ),
        ),
    ];
    let update = |cluster, index| {
        with(
            cluster,
            [(&format!("/status/nodes/{index}/fingerprint"), json!(NEW))],
        )
    };
    updated.iter().fold(with(cluster(), changes), update)
}

pub fn renewal(certificates: &[Value], clusters: &[Value]) -> World {
    let world = World::new();
    world.on("GET", CERTIFICATE, certificates.to_vec());
    world.on(
        "PATCH",
        &format!("{CERTIFICATE}/status"),
        [certificates[0].clone()],
    );
    world.on("GET", CLUSTER, clusters.to_vec());
    world
}

#[test]
fn rotate_ends_only_when_every_node_serves_the_new_certificate() {
    let failed_over = |cluster| {
        with(
            cluster,
            [
                ("/status/nodes/0/role", json!("replica")),
                ("/status/nodes/1/role", json!("primary")),
            ],
        )
    };
    let story = [
        cluster(),
        cluster(),
        with(cluster(), [("/status/tls/revision", json!(2))]),
        with(
            rotating(&[], "True"),
            [(
                TLS_READY,
                condition("TLSReady", "False", "CertificateExpired", ""),
            )],
        ),
        failure(503, "etcd is restarting"),
        rotating(&[1, 2], "True"),
        with(
            rotating(&[1, 2], "True"),
            [(
                PROGRESSING,
                condition("Progressing", "True", "AwaitingDNS", "TTL."),
            )],
        ),
        failed_over(rotating(&[1, 2], "True")),
        failed_over(rotating(&[0, 1, 2], "False")),
        failed_over(rotating(&[0, 1, 2, 3], "False")),
    ];
    let world = renewal(
        &[certificate(1, Some(("False", "Failed"))), certificate(2, None)],
        &story,
    );
    let phrases = [
        "issued revision 2",
        "Replicas go first.",
        "Trying again",
        "shard 0 [.#] valkey-c-0-1 serves 2e32e32e32e3 as replica (1/4)",
        "AwaitingDNS: TTL.",
        "shard 0 [.#] valkey-c-0-1 took over as primary",
        "shard 1 [##] valkey-c-1-1",
        "Done: 4 nodes",
    ];
    let run = world.run("rotate c").expect(0, &phrases);
    assert_eq!(
        run.stdout.matches("issued revision 2").count(),
        1,
        "{}",
        run.stdout
    );

    let [write] = &world.writes()[..] else {
        panic!("{:?}", world.writes())
    };
    assert_eq!(write["metadata"]["resourceVersion"], "7");
    let [ready, issuing] = &write["status"]["conditions"].as_array().unwrap()[..] else {
        panic!("{write}")
    };
    assert_eq!(
        [&ready["type"], &issuing["type"], &issuing["status"]],
        ["Ready", "Issuing", "True"]
    );
    assert!(issuing["lastTransitionTime"].is_string());
}

#[test]
fn rotate_fails_with_the_cause() {
    let before = certificate(1, None);
    let failed = renewal(
        &[before.clone(), certificate(1, Some(("False", "Failed")))],
        &[cluster()],
    );
    failed
        .run("rotate c")
        .expect(1, &["could not renew", "Vault is sealed."]);

    let verdict = condition("TLSReady", "False", "NoRoot", "Use caBundle.");
    let refusal = with(
        cluster(),
        [("/status/tls/revision", json!(2)), (TLS_READY, verdict)],
    );
    let refused = renewal(&[before.clone(), certificate(2, None)], &[cluster(), refusal]);
    refused.run("rotate c").expect(1, &["refused", "Use caBundle."]);

    renewal(&[before], &[cluster()])
        .run("rotate c --timeout 1s")
        .expect(3, &["timed out"]);

    let own = with(
        cluster(),
        [("/spec/tls", json!({"enabled": true, "existingSecret": "my-tls"}))],
    );
    let world = renewal(&[Value::Null], &[own]);
    world
        .run("rotate c")
        .expect(2, &["Secret my-tls", "Put a new certificate"]);
    assert!(world.writes().is_empty());
}

#[test]
fn rotate_joins_a_renewal_under_way_and_repeats_a_conflicting_write() {
    let world = renewal(&[certificate(1, Some(("True", "Renewing")))], &[cluster()]);
    world.run("rotate c --wait=false").expect(0, &["already"]);
    assert!(world.writes().is_empty());

    let world = renewal(&[certificate(1, None)], &[cluster()]);
    world.on(
        "PATCH",
        &format!("{CERTIFICATE}/status"),
        [failure(409, "modified"), certificate(1, None)],
    );
    assert_eq!(
        world
            .run("rotate c --wait=false -o json")
            .expect(0, &["Asked"])
            .json()["name"],
        "c"
    );
    assert_eq!(world.writes().len(), 2);
}

#[test]
fn a_dry_run_gives_the_order_by_role_and_writes_nothing() {
    let world = World::new();
    let dry_run = |cluster, verb: &str, phrases: &[&str]| {
        world.on("GET", CLUSTER, [cluster]);
        world.run(&format!("{verb} c --dry-run")).expect(0, phrases)
    };
    let order = [
        "0-1 replica restart",
        "1-0 replica restart",
        "0-0 primary hand over",
        "1-1 primary hand over",
    ];
    dry_run(cluster(), "rotate", &order);
    let reloading = with(cluster(), [("/spec/tls/rotation", json!({"strategy": "Reload"}))]);
    dry_run(
        reloading.clone(),
        "rotate",
        &["0-1 replica reload", "0-0 primary reload"],
    );
    dry_run(reloading, "restart", &order);
    let held = with(
        rotating(&[1], "True"),
        [("/spec/rollout", json!({"paused": true}))],
    );
    dry_run(held.clone(), "restart", &["paused"]);
    assert!(
        !dry_run(held, "resume", &order[1..])
            .stdout
            .contains("valkey-c-0-1")
    );
    dry_run(cluster(), "pause", &["paused to true"]);
    assert!(world.writes().is_empty());
}

#[test]
fn restart_waits_for_a_new_ready_pod_in_every_place() {
    let pods = |uids: [&str; 4], ready: &str| {
        list(["0-0", "0-1", "1-0", "1-1"].iter().zip(uids).map(|(place, uid)| {
            json!({"metadata": {"name": format!("valkey-c-{place}"), "uid": uid},
                   "status": {"conditions": [{"type": "Ready", "status": ready}]}})
        }))
    };
    let world = World::new();
    world.on("GET", CLUSTER, [cluster()]);
    world.on("PATCH", CLUSTER, [cluster()]);
    let (old, half, new) = (["a", "b", "c", "d"], ["a", "x", "y", "d"], ["w", "x", "y", "z"]);
    world.on(
        "GET",
        PODS,
        [
            pods(old, "True"),
            pods(new, "False"),
            pods(half, "True"),
            pods(new, "True"),
        ],
    );
    world.run("restart c").expect(
        0,
        &["0-1 is back", "1-0 is back", "0-0 is back", "1-1 is back", "Done"],
    );
    assert!(world.writes()[0]["metadata"]["annotations"]["valkey.io/restart-requested"].is_string());
}

#[test]
fn pause_and_resume_write_one_field_and_wait_for_the_operator() {
    let world = World::new();
    world.on("PATCH", CLUSTER, [cluster()]);
    world.on(
        "GET",
        CLUSTER,
        [with(cluster(), [("/metadata/generation", json!(2))])],
    );
    world.run("pause c --wait=false").expect(0, &["Paused"]);
    world.on(
        "GET",
        CLUSTER,
        [rotating(&[1], "True"), rotating(&[0, 1, 2, 3], "False")],
    );
    world
        .run("resume c")
        .expect(0, &["Resumed", "Replicas go first.", "Done"]);
    let paused = |value| json!({"spec": {"rollout": {"paused": value}}});
    assert_eq!(world.writes(), [paused(json!(true)), paused(Value::Null)]);

    world.on(
        "GET",
        CLUSTER,
        [with(cluster(), [("/metadata/generation", json!(2))])],
    );
    world.run("pause c --timeout 1s").expect(3, &["timed out"]);
}
