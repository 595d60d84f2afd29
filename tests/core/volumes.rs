//! Adding `persistence` to running pods, and changing its class.

use valkey_tls_operator::model::node::Role;
use valkey_tls_operator::plan::snapshot::{Claims, Volume};
use valkey_tls_operator::render::Renderer;

use crate::checked;
use crate::scene::Scene;

fn spec(replicas: usize) -> String {
    format!("{{shards: 1, replicas: {replicas}, persistence: {{size: 1Gi, storageClassName: fast}}}}")
}

fn with_volumes(volumes: &[Volume], primary: usize) -> Scene {
    let mut scene = Scene::settled(&spec(volumes.len() - 1));
    scene.roster.groups[0].primary = Some(primary as u32);
    for (ordinal, volume) in volumes.iter().enumerate() {
        scene.pod(0, ordinal).volume = *volume;
        scene.member(0, ordinal).has_bound_claim = *volume != Volume::Missing;
        scene.node(0, ordinal).role = Role::Replica {
            of: format!("valkey-c-0-{primary}"),
        };
    }
    scene.node(0, primary).role = Role::Primary;
    scene.s.spec.lacks_volumes = volumes.contains(&Volume::Missing);
    scene
}

fn before_any_claim(replicas: usize, primary: usize) -> Scene {
    let mut scene = with_volumes(&vec![Volume::Missing; replicas + 1], primary);
    scene.s.shards[0].workload.as_mut().unwrap().lacks_claims = true;
    scene
}

#[test]
fn pods_get_their_first_volumes_in_order_of_ordinal() {
    use Volume::{AsAsked, Missing};
    assert_eq!(before_any_claim(2, 0).steps(), ["promote 0-1"]);
    assert_eq!(before_any_claim(2, 1).steps(), ["replace shard 0", "evict 0-0"]);
    assert_eq!(
        with_volumes(&[AsAsked, Missing, Missing], 1).steps(),
        ["promote 0-0"]
    );
    assert_eq!(
        with_volumes(&[AsAsked, Missing, Missing], 0).steps(),
        ["evict 0-1"]
    );
}

#[test]
fn an_only_pod_gets_a_temporary_replica_first() {
    assert_eq!(before_any_claim(0, 0).steps(), ["resize 0 to 2"]);
}

#[test]
fn a_pod_that_keeps_a_later_one_from_being_made_gives_way() {
    let lose_last = |primary| {
        let mut scene = with_volumes(&[Volume::Missing; 3], primary);
        (scene.member(0, 2).pod, scene.member(0, 2).node) = (None, Err("it is not running".into()));
        scene.standing(0, 2).is_sound = false;
        scene.steps()
    };
    assert_eq!(lose_last(0), ["promote 0-1"]);
    assert_eq!(lose_last(1), ["delete 0-0"]);
}

#[test]
fn a_claim_goes_only_after_its_replica_has_been_evicted() {
    let mut scene = with_volumes(&[Volume::OfFormerClass; 2], 0);
    assert_eq!(scene.steps(), ["evict 0-1", "drop claim of 0-1"]);
    scene.standing(0, 0).is_sound = false;
    assert_eq!(scene.steps(), [""; 0]);
}

#[test]
fn no_pod_restarts_until_its_statefulset_has_the_class() {
    let mut scene = with_volumes(&[Volume::OfFormerClass; 2], 0);
    scene.s.shards[0].workload.as_mut().unwrap().claims_of_other_class = Some(Claims::default());
    assert_eq!(scene.steps(), ["replace shard 0"]);
    assert_eq!(scene.plan().state.class_changed_at, Some(scene.s.now));
}

#[test]
fn a_statefulset_that_is_made_anew_takes_over_every_pod() {
    let mut scene = with_volumes(&[Volume::AsAsked; 2], 1);
    scene.change_spec(&spec(0));
    scene.s.shards[0].workload = None;
    assert_eq!(scene.steps(), ["resize 0 to 2"]);
}

#[test]
fn a_template_has_a_scratch_volume_for_as_long_as_its_statefulset_has_no_claim() {
    let render = |spec| Renderer { spec, uid: "u" };
    let (before, after) = (checked("{shards: 1}"), checked(&spec(0)));
    let former = render(&before).statefulset(0, 1, Some("a"), None).unwrap();
    let has_scratch = |set: &serde_json::Value| {
        let volumes = set["spec"]["template"]["spec"]["volumes"].as_array().unwrap();
        volumes.iter().any(|volume| volume["name"] == "data")
    };
    assert!(has_scratch(
        &render(&after)
            .statefulset(0, 1, Some("b"), Some(&former))
            .unwrap()
    ));
    let successor = render(&after).successor(0, 1, Some("b"), former).unwrap();
    assert!(!has_scratch(&successor));
    assert_eq!(
        successor["spec"]["volumeClaimTemplates"][0]["spec"]["storageClassName"],
        "fast"
    );
}
