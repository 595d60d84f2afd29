//! `backup`, and what `status` and `report` say of backups and of `bootstrap`.

use serde_json::{Value, json};

use crate::harness::*;
use crate::replicated::*;

const BACKUPS: &str = "/apis/valkey.io/v1alpha1/namespaces/shop/valkeybackups";
const BACKUP: &str = "/apis/valkey.io/v1alpha1/namespaces/shop/valkeybackups/c-x1";
const LOG: &str = "/api/v1/namespaces/shop/pods/job-pod/log";
const JOB: &str = "valkey-c-backup-0a1b2c3d";

fn with_bucket(resource: Value) -> Value {
    with(resource, [("/spec/backup", json!({"s3": {"bucket": "b"}}))])
}

fn backup(status: Value) -> Value {
    json!({"apiVersion": "valkey.io/v1alpha1", "kind": "ValkeyBackup", "metadata": {"name": "c-x1"},
           "spec": {"source": {"kind": "ValkeyCluster", "name": "c"}}, "status": status})
}

fn running() -> Value {
    backup(json!({"phase": "Running", "job": JOB}))
}

fn completed() -> Value {
    let status = json!({"phase": "Completed", "job": JOB, "keys": 20001, "size": 1_572_864, "s3": {"bucket": "b"}, "path": "shop/c-1/x"});
    backup(status)
}

/// Reads of the new ValkeyBackup go through the story.
fn backing_up(story: &[Value]) -> World {
    let world = world_with(CLUSTER, &[with_bucket(cluster())]);
    world.on("POST", BACKUPS, [backup(Value::Null)]);
    world.on("GET", BACKUP, story.to_vec());
    world.on("GET", PODS, [list([json!({"metadata": {"name": "job-pod"}})])]);
    world
}

#[test]
fn backup_tells_the_wait_then_each_line_of_the_log_once_then_the_result() {
    let pending = backup(json!({"phase": "Pending", "message": "Slots are moving."}));
    let world = backing_up(&[
        backup(Value::Null),
        pending.clone(),
        pending,
        failure(500, "etcd is away"),
        running(),
        running(),
        completed(),
    ]);
    let first = "2027-01-04T03:00:01.7Z Shard 0: 10 keys\n2027-01-04T03:00:01.7Z Shard 1:\x1b[2J 20 keys\n";
    let all = format!("{first}2027-01-04T03:00:01.9Z Shard 2: 30 keys\n");
    world.on(
        "GET",
        LOG,
        [failure(400, "is waiting to start"), json!(first), json!(all)],
    );
    let phrases = [
        "Made ValkeyBackup c-x1 of c",
        "Pending: Slots are moving.",
        "Trying again",
        "Running as Job valkey-c-backup-0a1b2c3d",
        "Shard 0: 10 keys",
        "Shard 1:",
        "Shard 2: 30 keys",
        "Done: 20001 keys, 1.5 MiB, in s3://b/shop/c-1/x",
    ];
    let run = world.run("backup c").expect(0, &phrases);
    assert_eq!(run.stdout.lines().count(), phrases.len(), "{}", run.stdout);
    assert_eq!(world.writes()[0]["metadata"], json!({"generateName": "c-"}));
    let uris = world.uris().join("\n");
    assert!(uris.contains(&format!("job-name%3D{JOB}")), "{uris}");
    assert!(uris.contains("sinceTime=2027-01-04T03%3A00%3A01Z"), "{uris}");
}

#[test]
fn backup_names_its_source_by_kind_and_need_not_wait() {
    for (path, resource) in [(CLUSTER, cluster()), (VALKEY, valkey()), (POOL, pool())] {
        let world = world_with(path, &[with_bucket(resource.clone())]);
        world.on("POST", BACKUPS, [backup(Value::Null)]);
        world
            .run("backup c --dry-run")
            .expect(0, &["would back up c to bucket b"]);
        world
            .run("backup c --wait=false")
            .expect(0, &["Made ValkeyBackup"]);
        let run = world.run("backup c --name mine --no-wait -o json").expect(0, &[]);
        assert_eq!(run.json()["kind"], "ValkeyBackup");
        let writes = world.writes();
        assert_eq!(writes.len(), 2);
        assert_eq!(writes[1]["metadata"], json!({"name": "mine"}));
        assert_eq!(
            writes[1]["spec"],
            json!({"source": {"kind": resource["kind"], "name": "c"}})
        );
    }
}

#[test]
fn backup_goes_on_without_a_log_that_it_may_not_read() {
    let retention_failed = with(completed(), [("/status/message", json!("Old backups stay."))]);
    let world = backing_up(&[running(), retention_failed]);
    world.on("GET", LOG, [failure(403, "not for you")]);
    let run = world
        .run("backup c")
        .expect(0, &["pods/log", "Old backups stay.", "Done"]);
    assert_eq!(run.stdout.matches("pods/log").count(), 1);
}

#[test]
fn a_cause_that_is_in_the_log_too_is_told_once() {
    let failed = backup(json!({"phase": "Failed", "job": JOB, "message": "The bucket is full."}));
    let world = backing_up(&[failed]);
    let log = "2027-01-04T03:00:01Z Shard 0\n2027-01-04T03:00:02Z error: The bucket is full.\n";
    world.on("GET", LOG, [json!(log)]);
    let run = world
        .run("backup c")
        .expect(1, &["Shard 0", "The bucket is full."]);
    assert!(!run.stdout.contains("full"), "{}", run.stdout);
}

#[test]
fn a_backup_that_fails_vanishes_or_lasts_is_no_success() {
    let failed = backup(json!({"phase": "Failed", "message": "The bucket is full."}));
    let run = backing_up(&[failed])
        .run("backup c -o json")
        .expect(1, &["backup c-x1 failed. The bucket is full."]);
    assert_eq!(run.json()["status"]["phase"], "Failed");
    backing_up(&[running(), failure(404, "\"c-x1\" not found")])
        .run("backup c")
        .expect(2, &["\"c-x1\" not found"]);
    backing_up(&[running()])
        .run("backup c --timeout 1s")
        .expect(3, &["The backup goes on: see kubectl get vkb c-x1"]);

    let world = backing_up(&[completed()]);
    world.on("POST", BACKUPS, [failure(409, "\"c-x1\" already exists")]);
    world.run("backup c --name c-x1").expect(2, &["already exists"]);
}

#[test]
fn backup_with_no_bucket_writes_nothing_and_names_the_fix() {
    let world = world_with(VALKEY, &[valkey()]);
    world.run("backup c").expect(
        2,
        &["c has no spec.backup", "kubectl -n shop patch vk c", "bucket"],
    );
    world.run("backup c --name Not/A/Name").expect(2, &["lower-case"]);
    assert!(world.writes().is_empty());
}

#[test]
fn status_shows_the_last_good_backup_and_only_a_later_failure() {
    let status_with = |failed_days_ago: i64, due_in_days| {
        let status = json!({"lastCompleted": "good", "lastCompletedAt": in_days(-6), "lastFailed": "bad",
            "lastFailedAt": in_days(-failed_days_ago), "dueAt": in_days(due_in_days), "nextAt": in_days(3)});
        world_with(CLUSTER, &[with(cluster(), [("/status/backup", status)])]).run("status c")
    };
    let phrases = [
        "Backup good completed",
        "bad failed",
        "overdue since",
        "next at",
        "(in 3d)",
    ];
    status_with(4, -4).expect(0, &phrases);
    let said = status_with(9, 3).expect(0, &["Backup good completed"]).stdout;
    assert!(!said.contains("failed") && !said.contains("overdue"), "{said}");

    let first = json!({"running": "first", "dueAt": in_days(-1)});
    let world = world_with(CLUSTER, &[with(cluster(), [("/status/backup", first)])]);
    let run = world
        .run("status c")
        .expect(0, &["none has completed", "first is running"]);
    assert!(!run.stdout.contains("overdue"), "{}", run.stdout);
}

#[test]
fn status_shows_the_lag_only_while_the_source_is_there() {
    let status_with =
        |status| world_with(VALKEY, &[with(valkey(), [("/status/bootstrap", status)])]).run("status c");
    status_with(json!({"phase": "Following", "keys": 7, "lagBytes": 12}))
        .expect(0, &["Bootstrap Following, 7 keys loaded, 12 B behind the source"]);
    status_with(json!({"phase": "Following", "lagBytes": 0, "sourceLostAt": in_days(-4)}))
        .expect(0, &["Bootstrap Following, source lost 3d ago\n"]);
}

#[test]
fn a_report_has_the_resources_own_backups_and_jobs() {
    let world = world_with(CLUSTER, &[with_bucket(cluster())]);
    let of_another_kind = with(
        completed(),
        [
            ("/metadata/name", json!("other")),
            ("/spec/source/kind", json!("Valkey")),
        ],
    );
    world.on("GET", BACKUPS, [list([completed(), of_another_kind])]);
    let ended = json!({"name": "job", "state": {"terminated": {"exitCode": 1, "message": "hunter2"}}});
    let pod = json!({"metadata": {"name": "job-pod"}, "status": {"containerStatuses": [ended]}});
    world.on("GET", PODS, [list([]), list([pod])]);
    let event = |kind, name: &str| json!({"metadata": {}, "involvedObject": {"kind": kind, "name": name}});
    let events = [
        event("Job", JOB),
        event("Pod", "valkey-c-load-0a1b2c3d-x7k2p"),
        event("Job", "valkey-c-backup-two-backup-0a1b2c3d"),
    ];
    world.on("GET", "/api/v1/namespaces/shop/events", [list(events)]);

    let run = world.run("report c --file - -o json").expect(0, &[]);
    assert!(!run.stdout.contains("hunter2"), "{}", run.stdout);
    let report = run.json();
    assert_eq!(report["spec"]["backup"]["s3"]["bucket"], "b");
    assert_eq!(report["backups"].as_object().unwrap().len(), 1);
    assert_eq!(report["backups"]["c-x1"]["keys"], 20001);
    assert!(report["jobPods"]["job-pod"].is_object(), "{report}");
    assert_eq!(report["events"].as_array().unwrap().len(), 2);
}

#[test]
fn kubectl_is_offered_backup_with_its_flags_and_names() {
    let world = World::new();
    world.on("GET", CLUSTERS, [list([cluster()])]);
    assert_eq!(world.run("__complete ba").stdout, "backup\n:4\n");
    assert_eq!(world.run("__complete backup --no").stdout, "--no-wait\n:4\n");
    assert_eq!(world.run("__complete backup --name mine c").stdout, "c\n:4\n");
}
