//! Loading the first data: no client gets in before all is there, and nothing that was there before is emptied.

use valkey_tls_operator::api::BootstrapPhase;
use valkey_tls_operator::model::bootstrap::{Admission, StoredBootstrap};
use valkey_tls_operator::model::job::{Failure, Progress, Success, Task};
use valkey_tls_operator::model::keyring::Keyring;
use valkey_tls_operator::model::reason::Reason;
use valkey_tls_operator::plan::plan;
use valkey_tls_operator::plan::snapshot::{Job, JobState, Origin};
use valkey_tls_operator::render::valkey_conf::main_file;

use crate::backups::at_work;
use crate::scene::Scene;
use crate::{checked, snapshot};

const NOTHING: [&str; 0] = [];
const PLAIN: &str = "{shards: 2, replicas: 1}";
const RESTORED: &str = "{shards: 2, replicas: 1, bootstrap: {backup: {name: nightly}}}";

/// Formed, empty and closed.
fn formed(task: Task) -> Scene {
    let mut scene = Scene::settled(RESTORED).with_addresses();
    scene.s.state.bootstrap = Some(StoredBootstrap::default());
    scene.s.jobs.origin = Some(Origin::Found(Box::new(task)));
    scene.configure_nodes();
    scene
}

fn restoring() -> Scene {
    loading(Task::Restore(Default::default()))
}

fn loading(task: Task) -> Scene {
    let mut scene = formed(task);
    scene.store();
    set_job(&mut scene, at_work());
    scene.node(0, 0).keys = 1;
    scene
}

fn following() -> Scene {
    let mut scene = loading(Task::Follow(Default::default()));
    scene.s.jobs.progress = Some(Progress {
        is_following: true,
        lag: Some(7),
        ..Progress::default()
    });
    scene.store();
    scene.configure_nodes();
    scene
}

fn set_job(scene: &mut Scene, state: JobState) {
    scene.s.jobs.load = Some(Job {
        created_at: scene.s.now,
        state,
    });
    scene.store();
}

fn fail_job(scene: &mut Scene, changed_nothing: bool) {
    let cause = "It is damaged.".into();
    set_job(
        scene,
        JobState::Ended(Err(Failure {
            cause,
            changed_nothing,
        })),
    );
    scene.s.jobs.load = None;
}

fn remove_bootstrap(scene: &mut Scene) {
    scene.change_spec(PLAIN);
    scene.s.jobs.origin = None;
}

fn ready_reason(scene: &Scene) -> String {
    let status = scene.status(&Default::default());
    status.condition("Ready").unwrap().reason.clone()
}

#[test]
fn the_first_pod_starts_with_every_user_off() {
    let state = plan(&snapshot(checked(RESTORED))).state;
    assert_eq!((state.admission(), state.format), (Admission::Closed, 2));
    let file = main_file(&state, &state.wire().unwrap(), false, &Keyring::default());
    let default = file.lines().find(|line| line.starts_with("user \"default\""));
    assert!(
        default.unwrap().ends_with(r#""off" "clearselectors" "-@all""#),
        "{default:?}"
    );
}

#[test]
fn a_resource_that_has_run_never_begins() {
    let scene = Scene::settled(RESTORED);
    assert_eq!(scene.plan().state.bootstrap, None);
    assert!(
        scene
            .status(&Default::default())
            .warnings
            .iter()
            .any(|it| it.reason == "FieldIgnored")
    );
}

#[test]
fn a_lost_state_opens_nothing_and_loads_nothing_again() {
    let mut scene = Scene::settled(RESTORED);
    scene.s.state = Default::default();
    for (phase, admission) in [
        (None, Admission::Open),
        (Some(BootstrapPhase::Completed), Admission::Open),
        (Some(BootstrapPhase::Loading), Admission::Closed),
    ] {
        scene.s.remains.bootstrap = phase;
        assert_eq!(scene.plan().state.admission(), admission, "{phase:?}");
    }
}

#[test]
fn the_attempt_is_stored_before_its_job_writes_to_the_primaries() {
    let mut scene = formed(Task::Restore(Default::default()));
    assert_eq!(scene.steps(), NOTHING);
    scene.store();
    assert_eq!(scene.steps(), ["start Job on 0-0 1-0"]);
}

#[test]
fn keys_from_a_retained_volume_are_left_alone() {
    let mut scene = formed(Task::Restore(Default::default()));
    scene.node(1, 1).keys = 5;
    scene.store();
    assert_eq!(scene.steps(), NOTHING);
    assert!(scene.problem().unwrap().message.contains("already hold keys"));
    remove_bootstrap(&mut scene);
    assert_eq!(scene.plan().state.admission(), Admission::Open);
}

#[test]
fn it_is_ready_only_once_the_nodes_have_their_users_back() {
    let mut scene = restoring();
    assert_eq!(ready_reason(&scene), "Restoring");
    let loading = scene.status(&Default::default());
    set_job(&mut scene, JobState::Ended(Ok(Success::default())));
    assert_eq!(scene.s.state.admission(), Admission::Open);
    assert!(!scene.status(&loading).condition("Ready").unwrap().is_true());
    scene.configure_nodes();
    let status = scene.status(&loading);
    assert!(status.condition("Ready").unwrap().is_true());
    assert_eq!(status.bootstrap.unwrap().phase, BootstrapPhase::Completed);
}

#[test]
fn a_primary_that_restarted_after_the_job_means_another_attempt() {
    let mut scene = restoring();
    scene.pod(1, 0).running_since = Some(scene.s.now);
    set_job(&mut scene, JobState::Ended(Ok(Success::default())));
    assert_eq!(scene.s.state.admission(), Admission::Closed);
    assert!(scene.problem().unwrap().message.contains("may lack keys"));
}

#[test]
fn a_failure_is_tried_again_later_or_after_an_edit() {
    let mut scene = restoring();
    fail_job(&mut scene, false);
    assert_eq!(ready_reason(&scene), "RestoreFailed");
    let has_attempt = |scene: &Scene| scene.plan().state.bootstrap.unwrap().attempt.is_some();
    assert!(!has_attempt(&scene));
    scene.pass_time(30);
    assert!(has_attempt(&scene));
    scene.pass_time(-30);
    scene.s.spec.generation += 1;
    assert!(has_attempt(&scene));
    scene.outdate(&[(0, 1)]);
    assert_eq!(
        (has_attempt(&scene), scene.steps()),
        (false, vec!["evict 0-1".into()])
    );
}

#[test]
fn half_the_data_is_never_served() {
    let mut scene = restoring();
    fail_job(&mut scene, false);
    remove_bootstrap(&mut scene);
    assert_eq!(scene.plan().state.admission(), Admission::Closed);
    scene.node(0, 0).keys = 0;
    assert_eq!(scene.plan().state.admission(), Admission::Open);
}

#[test]
fn another_source_stops_the_job_first() {
    let mut scene = restoring();
    scene.change_spec(&RESTORED.replace("nightly", "weekly"));
    assert_eq!(scene.steps(), ["delete Job"]);
    scene.store();
    scene.s.jobs.load = None;
    scene.store();
    scene.store();
    assert_eq!(scene.steps(), ["start Job on 0-0 1-0"]);
}

#[test]
fn a_follower_is_read_only_until_its_job_has_caught_up() {
    let mut scene = following();
    assert_eq!(scene.s.state.admission(), Admission::ReadOnly);
    let status = scene.status(&Default::default()).bootstrap.unwrap();
    assert_eq!(
        (status.phase, status.lag_bytes),
        (BootstrapPhase::Following, Some(7))
    );
    remove_bootstrap(&mut scene);
    assert_eq!(scene.steps(), ["cut over"]);
    assert_eq!(scene.plan().state.admission(), Admission::ReadOnly);
    set_job(&mut scene, JobState::Ended(Ok(Success::default())));
    assert_eq!(scene.s.state.admission(), Admission::Open);
}

#[test]
fn a_cut_over_waits_for_the_first_load() {
    let mut scene = loading(Task::Follow(Default::default()));
    remove_bootstrap(&mut scene);
    assert_eq!(
        (scene.steps(), scene.progress()),
        (vec![], Some(Reason::Restoring))
    );
}

#[test]
fn readers_are_shut_out_before_a_second_load() {
    let mut scene = following();
    fail_job(&mut scene, false);
    scene.pass_time(30);
    scene.store();
    assert_eq!(scene.s.state.admission(), Admission::Closed);
    assert!(scene.steps().iter().all(|step| step.starts_with("configure")));
    scene.configure_nodes();
    assert_eq!(scene.steps(), ["start Job on 0-0 1-0"]);
}

#[test]
fn a_copy_that_no_job_saw_catch_up_opens_only_once_that_is_accepted() {
    let mut scene = following();
    fail_job(&mut scene, false);
    scene.pass_time(30);
    scene.store();
    fail_job(&mut scene, true);
    remove_bootstrap(&mut scene);
    assert_eq!(scene.plan().state.admission(), Admission::ReadOnly);
    let asked = format!("valkey.io/acknowledge-data-loss={}.", scene.s.now);
    assert!(scene.problem().unwrap().message.ends_with(&asked));
    scene.s.spec.acknowledged_loss = Some(scene.s.now.to_string());
    assert_eq!(scene.plan().state.admission(), Admission::Open);
}

#[test]
fn restarts_wait_for_a_cut_over_and_not_for_following() {
    let mut scene = following();
    scene.outdate(&[(0, 1)]);
    assert_eq!(scene.steps(), ["evict 0-1"]);
    remove_bootstrap(&mut scene);
    assert_eq!(scene.steps(), ["cut over"]);
}

#[test]
fn a_copy_that_is_gone_is_not_served() {
    let mut scene = following();
    fail_job(&mut scene, false);
    scene.node(0, 0).keys = 0;
    assert_eq!(scene.plan().state.admission(), Admission::Closed);
}

#[test]
fn a_whole_copy_outlasts_an_edit_whose_source_does_not_answer() {
    let mut scene = following();
    scene.change_spec(&RESTORED.replace("nightly", "weekly"));
    scene.store();
    scene.s.jobs.load = None;
    scene.store();
    scene.store();
    fail_job(&mut scene, true);
    assert_eq!(scene.s.state.admission(), Admission::ReadOnly);
}

#[test]
fn a_source_that_is_lost_again_and_again_is_asked_less_and_less() {
    let mut scene = following();
    for delay in [30, 60, 120] {
        fail_job(&mut scene, false);
        scene.pass_time(delay - 1);
        assert_eq!(scene.plan().state.attempt(), None);
        scene.pass_time(1);
        scene.store();
        set_job(&mut scene, at_work());
        assert_eq!(scene.s.state.admission(), Admission::ReadOnly);
    }
}
