//! When a backup starts, what waits for it, and how it ends.

use jiff::Timestamp;
use serde_json::json;
use valkey_tls_operator::api::{BackupPhase, S3, ValkeyBackupStatus};
use valkey_tls_operator::model::job::{Failure, Location, Success, Task};
use valkey_tls_operator::model::keyring::Keyring;
use valkey_tls_operator::model::names::InternalUser;
use valkey_tls_operator::model::reason::Reason;
use valkey_tls_operator::plan::snapshot::{Backup, Job, JobState, Policy};
use valkey_tls_operator::plan::{Step, without_source};
use valkey_tls_operator::render::Renderer;

use crate::checked;
use crate::scene::Scene;

const NOTHING: [&str; 0] = [];
const BUCKET: &str = "s3: {bucket: b, prefix: p, credentialsSecret: keys}";

fn spec(more: &str) -> String {
    format!("{{shards: 2, replicas: 1, backup: {{{BUCKET}, {more}}}}}")
}

/// With the Pending backup `one`.
fn asked(more: &str) -> Scene {
    let mut scene = Scene::settled(&spec(more)).with_addresses();
    scene.s.spec.uid = "0123456789".into();
    scene.s.jobs.bucket = Some(Ok(Location {
        s3: scene.s.spec.written.backup.clone().unwrap().s3,
        ..Location::default()
    }));
    scene.s.jobs.backups = vec![Backup {
        name: "one".into(),
        uid: "uid of one".into(),
        created_at: scene.s.now,
        ..Backup::default()
    }];
    scene
}

fn running(state: JobState) -> Scene {
    let mut scene = asked("");
    scene.s.jobs.backups[0].status = recorded(&scene);
    scene.s.jobs.backups[0].job = Some(Job {
        created_at: scene.s.now,
        state,
    });
    scene
}

pub fn at_work() -> JobState {
    JobState::Running {
        pod: "pod".into(),
        is_told_to_cut_over: false,
    }
}

/// The last status that the plan gives a backup.
fn recorded(scene: &Scene) -> ValkeyBackupStatus {
    let plan = scene.plan();
    let statuses = plan.steps().filter_map(|step| match step {
        Step::RecordBackup { status, .. } => Some(ValkeyBackupStatus::clone(status)),
        _ => None,
    });
    statuses.last().unwrap()
}

#[test]
fn a_backup_comes_from_replicas_and_goes_to_a_folder_of_its_own() {
    let scene = asked("retention: {keep: 3}");
    assert_eq!(
        scene.steps(),
        ["one is Pending", "start Job on 0-1 1-1", "one is Running"]
    );
    let Task::Backup(task) = scene.order().task else {
        panic!()
    };
    assert_eq!(task.location.path, "p/ns/c-01234567/19700101-010000-one");
    assert_eq!(task.keep, Some(3));
    assert_eq!(recorded(&scene).path, Some(task.location.path));
}

#[test]
fn the_primary_gives_it_only_once_a_replica_has_been_waited_for() {
    let mut scene = asked("");
    scene.standing(1, 1).is_sound = false;
    assert_eq!(
        recorded(&scene).message.unwrap(),
        "Waiting for shard 1 to have a sound replica."
    );
    scene.pass_time(60);
    assert_eq!(scene.steps()[1], "start Job on 0-1 1-0");
}

#[test]
fn it_waits_for_keys_to_stop_moving_but_not_for_ever() {
    let mut scene = asked("");
    scene.roster.is_moving_keys = true;
    assert_eq!(scene.steps(), ["one is Pending"]);
    scene.pass_time(3600);
    assert_eq!(scene.steps(), ["one is Failed"]);
}

#[test]
fn one_runs_at_a_time() {
    let mut scene = asked("");
    scene.s.jobs.backups.push(Backup {
        name: "two".into(),
        ..Backup::default()
    });
    assert_eq!(scene.steps().last().unwrap(), "two is Pending");
    assert_eq!(
        recorded(&scene).message.unwrap(),
        "Waiting for backup one to end."
    );
}

#[test]
fn restarts_and_a_scale_in_wait_for_it() {
    let mut scene = running(at_work());
    scene.outdate(&[(0, 1)]);
    assert_eq!(
        (scene.steps(), scene.progress()),
        (vec![], Some(Reason::AwaitingJob))
    );
    scene.change_spec(&spec("").replace("replicas: 1", "replicas: 0"));
    assert_eq!(scene.steps(), NOTHING);
    scene.s.jobs.backups.clear();
    assert_eq!(scene.steps()[0], "resize 0 to 1");
}

#[test]
fn a_backup_that_cannot_be_read_may_be_running() {
    let mut scene = Scene::settled(&spec(""));
    scene.outdate(&[(0, 1)]);
    scene.s.jobs.unread = Some(Reason::ApiError.note("The API server did not answer."));
    assert_eq!(
        (scene.steps(), scene.progress()),
        (vec![], Some(Reason::AwaitingJob))
    );
}

#[test]
fn a_restart_does_not_begin_beside_it() {
    let mut scene = asked("");
    scene.outdate(&[(0, 1)]);
    assert!(!scene.steps().contains(&"evict 0-1".to_owned()));
}

#[test]
fn a_job_that_is_lost_or_cannot_start_fails_it() {
    let mut scene = running(JobState::Blocked("cannot pull image x.".into()));
    assert_eq!(scene.steps(), NOTHING);
    scene.pass_time(60);
    assert_eq!(scene.steps(), ["one is Failed", "delete Job"]);
    assert_eq!(
        recorded(&scene).message.unwrap(),
        "The Job's pod cannot pull image x."
    );
    scene.s.jobs.backups[0].job = None;
    assert_eq!(
        recorded(&scene).message.unwrap(),
        "Its Job was deleted before it ended."
    );
}

#[test]
fn a_job_that_kubernetes_refuses_is_given_up() {
    let mut scene = asked("");
    let first_try = ValkeyBackupStatus {
        phase: BackupPhase::Pending,
        ..recorded(&scene)
    };
    scene.s.jobs.backups[0].status = first_try.clone();
    scene.pass_time(59);
    assert_eq!(recorded(&scene).started_at, first_try.started_at);
    scene.pass_time(1);
    assert_eq!(scene.steps(), ["one is Failed"]);
}

#[test]
fn an_operator_that_died_after_making_the_job_makes_no_second() {
    let mut scene = running(at_work());
    scene.s.jobs.backups[0].status.phase = BackupPhase::Pending;
    assert_eq!(scene.steps(), ["one is Running"]);
}

#[test]
fn only_the_backups_whose_files_retention_deleted_go() {
    let mut scene = running(JobState::Ended(Ok(Success {
        kept_since: Timestamp::from_second(20).ok(),
        ..Success::default()
    })));
    let one = scene.s.jobs.backups[0].status.clone();
    let earlier = |name: &str, second, path: &str, bucket: &str| Backup {
        name: name.into(),
        status: ValkeyBackupStatus {
            phase: BackupPhase::Completed,
            started_at: Timestamp::from_second(second).ok(),
            path: Some(path.into()),
            s3: Some(S3 {
                bucket: bucket.into(),
                ..S3::default()
            }),
            ..one.clone()
        },
        ..Backup::default()
    };
    scene.s.jobs.backups.extend([
        earlier("pruned", 10, "p/ns/c-01234567/x", "b"),
        earlier("kept", 20, "p/ns/c-01234567/y", "b"),
        earlier("of-a-namesake", 10, "p/ns/c-76543210/x", "b"),
        earlier("in-another-bucket", 10, "p/ns/c-01234567/x", "other"),
    ]);
    assert_eq!(scene.steps(), ["delete backup pruned", "one is Completed"]);
}

#[test]
fn a_failure_is_a_warning_until_a_backup_completes() {
    let mut scene = running(JobState::Ended(Err(Failure {
        cause: "The bucket is full.".into(),
        changed_nothing: true,
    })));
    scene.s.jobs.backups[0].status = recorded(&scene);
    let status = scene.status(&Default::default());
    assert!(
        status
            .warnings
            .iter()
            .any(|it| it.message == "Backup one failed. The bucket is full.")
    );

    scene.pass_time(1);
    scene.s.jobs.backups[0].status.phase = BackupPhase::Completed;
    scene.s.jobs.backups[0].status.completed_at = Some(scene.s.now);
    let status = scene.status(&status);
    assert!(status.warnings.iter().all(|it| it.reason != "BackupFailed"));
    scene.s.jobs.backups.clear();
    assert_eq!(
        scene.status(&status).backup.unwrap().last_completed_at,
        Some(scene.s.now)
    );
}

#[test]
fn a_login_lasts_as_long_as_its_job() {
    let mut scene = running(at_work());
    scene.node(0, 1).internal_users = vec![InternalUser::Job.secret_name("x")];
    assert!(scene.steps().is_empty() && !scene.plan().objects.is_job_over);
    scene.s.jobs.backups.clear();
    assert_eq!(scene.steps(), ["dismiss Job from 0-1"]);
    assert!(scene.plan().objects.is_job_over);
}

#[test]
fn a_job_has_no_password_of_the_operators_and_no_label_that_a_service_selects() {
    let scene = asked("serviceAccountName: backups, resources: {limits: {memory: 1Gi}}");
    let renderer = Renderer {
        spec: &scene.s.spec,
        uid: "u",
    };
    let keyring = Keyring {
        operator_password: "of the operator".into(),
        ..Keyring::default()
    };
    let secret = renderer.job_secret(&scene.order(), &keyring).body.unwrap();
    let keys = Vec::from_iter(secret["data"].as_object().unwrap().keys().cloned());
    assert_eq!(keys, ["order.json", "password", "username"]);
    assert!(
        ![&keyring.operator_password, &keyring.replication_password()].contains(&&keyring.job_password("j"))
    );

    let template = &renderer.job(&scene.order())["spec"]["template"];
    let labels = json!({"app.kubernetes.io/managed-by": "valkey-tls-operator", "valkey.io/job-of": "c"});
    assert_eq!(template["metadata"]["labels"], labels);
    assert_eq!(template["spec"]["serviceAccountName"], "backups");
    let container = &template["spec"]["containers"][0];
    assert_eq!(container["resources"], json!({"limits": {"memory": "1Gi"}}));
    assert_eq!(container["env"][0]["valueFrom"]["secretKeyRef"]["name"], "keys");
}

#[test]
fn a_schedule_makes_up_only_the_last_time_that_was_missed() {
    let mut scene = Scene::settled(&spec("schedule: '0 3 * * *', timeZone: Asia/Tokyo"));
    assert_eq!(scene.steps(), NOTHING);
    scene.store();
    let first = "1970-01-01T18:00:00Z".parse().ok();
    assert_eq!(scene.plan().wake_at, first);

    scene.pass_time(3 * 86400);
    scene.store();
    assert_eq!(scene.steps(), ["schedule c-19700103-180000"]);
    assert_eq!(scene.status(&Default::default()).backup.unwrap().due_at, first);

    let mut made = Backup {
        name: "c-19700103-180000".into(),
        ..Backup::default()
    };
    made.status.phase = BackupPhase::Completed;
    scene.s.jobs.backups = vec![made];
    scene.store();
    scene.s.jobs.backups.clear();
    assert_eq!(scene.steps(), NOTHING);
}

#[test]
fn a_schedule_with_a_mistake_is_named() {
    for (more, named) in [
        ("schedule: nightly", "is not cron"),
        (
            "schedule: '0 3 * * *', timeZone: Mars",
            "timeZone \"Mars\" is unknown",
        ),
        ("schedule: '0 3 30 2 *'", "names no day that exists"),
    ] {
        let spec = checked(&spec(more));
        let problem = spec.problems().next().unwrap();
        assert!(
            problem.message.starts_with("spec.backup: ") && problem.message.contains(named),
            "{problem}"
        );
    }
}

#[test]
fn a_backup_with_no_source_waits_unless_it_had_begun() {
    let phase =
        |scene: Scene| without_source(&scene.s.jobs.backups[0], "Valkey c", scene.s.now).map(|it| it.phase);
    assert_eq!(phase(asked("")), Some(BackupPhase::Pending));
    assert_eq!(phase(running(at_work())), None);
    assert_eq!(phase(running(JobState::Waiting(None))), Some(BackupPhase::Failed));
    assert_eq!(
        phase(running(JobState::Ended(Ok(Success::default())))),
        Some(BackupPhase::Completed)
    );
}

#[test]
fn a_path_from_a_status_is_not_put_below_the_prefix_twice() {
    let s3 = S3 {
        prefix: Some("/p/".into()),
        ..S3::default()
    };
    assert_eq!(
        ["p/x", "x", "pp/x"].map(|path| s3.key_of(path)),
        ["p/x", "p/x", "p/pp/x"]
    );
    assert_eq!(S3::default().key_of("/x/"), "x");
}

#[test]
fn a_protection_that_nothing_enforces_is_named() {
    let mut scene = Scene::settled("{shards: 1, deletionProtection: true}");
    for (policy, is_named) in [
        (Policy::Present, false),
        (Policy::Missing, true),
        (Policy::Unseen, true),
    ] {
        scene.s.deletion_policy = policy;
        let warnings = scene.status(&Default::default()).warnings;
        assert_eq!(
            warnings.iter().any(|it| it.reason == "DeletionUnprotected"),
            is_named
        );
    }
}
