//! Stopping every pod, and starting them again.

use valkey_tls_operator::api::State;
use valkey_tls_operator::model::reason::Reason;
use valkey_tls_operator::plan::snapshot::Volume;

use crate::scene::Scene;

const NOTHING: [&str; 0] = [];
const AWAKE: &str = "{shards: 2, replicas: 1, persistence: {size: 1Gi}}";

fn asked() -> Scene {
    Scene::settled(&AWAKE.replace("shards", "hibernate: true, shards"))
}

fn asleep() -> Scene {
    let mut scene = asked();
    scene.store();
    for shard in &mut scene.s.shards {
        shard.workload.as_mut().unwrap().size = 0;
        shard.members.clear();
    }
    scene.roster = Default::default();
    scene
}

#[test]
fn every_pod_stops_and_no_primary_is_replaced_meanwhile() {
    let mut scene = asked();
    assert_eq!(scene.steps(), ["resize 0 to 0", "resize 1 to 0"]);
    scene.store();
    assert_eq!(scene.s.state.format, 2);
    scene.pod(0, 0).deletion_deadline = Some(scene.s.now);
    assert_eq!(scene.steps(), ["resize 0 to 0", "resize 1 to 0"]);
}

#[test]
fn sentinels_stop_first() {
    let mut scene = asked();
    scene.s.sentinels.workload = Some(Default::default());
    assert_eq!(scene.steps(), ["DeleteSentinels"]);
}

#[test]
fn no_pod_stops_while_a_key_could_be_lost() {
    let mut scene = asked();
    scene.roster.is_moving_keys = true;
    assert_eq!(scene.plan().state.hibernated_sizes, None);

    let mut scene = asked();
    scene.s.shards[1].workload = None;
    assert_eq!(scene.plan().state.hibernated_sizes, None);

    let mut scene = asked();
    scene.s.spec.lacks_volumes = true;
    scene.pod(0, 0).volume = Volume::Missing;
    assert_eq!(scene.plan().state.hibernated_sizes, None);

    for spec in [
        "{shards: 1, hibernate: true}",
        "{shards: 1, hibernate: true, persistence: {size: 1Gi}, config: {appendonly: 'no'}}",
    ] {
        let scene = Scene::settled(spec);
        assert_eq!(scene.plan().state.hibernated_sizes, None);
        assert_eq!(scene.problem().unwrap().reason, Reason::InvalidSpec);
    }
}

#[test]
fn asleep_it_is_at_rest_and_no_fault() {
    let scene = asleep();
    assert_eq!((scene.steps(), scene.plan().poll), (vec![], false));
    let status = scene.status(&Default::default());
    assert_eq!(
        (status.state, status.reason.as_deref()),
        (Some(State::Hibernated), Some("Hibernated"))
    );
    assert!(
        status
            .conditions
            .iter()
            .all(|it| it.is_true() == (it.kind == "TLSReady"))
    );
}

#[test]
fn a_shard_that_the_spec_has_lost_meanwhile_wakes_too() {
    let mut scene = asleep();
    scene.change_spec(&AWAKE.replace("shards: 2, replicas: 1", "shards: 1"));
    assert_eq!(scene.steps(), ["resize 0 to 2", "resize 1 to 2"]);
    for shard in &mut scene.s.shards {
        shard.workload.as_mut().unwrap().size = 2;
    }
    assert_eq!(scene.steps(), NOTHING);
    assert_eq!(scene.plan().state.hibernated_sizes, None);
}
