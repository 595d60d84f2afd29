//! The core's rules, one at a time. The simulator has their combinations, and the rules of TLS.

use jiff::SignedDuration;
use valkey_tls_operator::model::reason::Reason;
use valkey_tls_operator::model::state::StoredState;

use valkey_tls_operator::model::node::Role;
use valkey_tls_operator::plan::{Budget, CertificatePlan};

use crate::scene::Scene;

const NOTHING: [&str; 0] = [];

#[test]
fn a_settled_cluster_is_left_alone() {
    let scene = Scene::settled("{shards: 2, replicas: 1}");
    assert_eq!(scene.steps(), NOTHING);
    assert_eq!(scene.progress(), None);
}

#[test]
fn a_replica_restarts_before_its_primary_hands_over() {
    let mut scene = Scene::settled("{shards: 1, replicas: 1}");
    scene.outdate(&[(0, 0), (0, 1)]);
    assert_eq!(scene.steps(), ["evict 0-1"]);
}

#[test]
fn a_primary_hands_over_and_is_never_evicted() {
    let mut scene = Scene::settled("{shards: 1, replicas: 1}");
    scene.outdate(&[(0, 0)]);
    assert_eq!(scene.steps(), ["promote 0-1"]);
}

#[test]
fn nothing_restarts_in_a_shard_that_is_not_whole() {
    let mut scene = Scene::settled("{shards: 1, replicas: 2}");
    scene.outdate(&[(0, 1)]);
    scene.standing(0, 2).is_sound = false;
    assert_eq!(scene.steps(), NOTHING);
    assert_eq!(scene.progress(), Some(Reason::AwaitingShard));
}

#[test]
fn no_more_shards_are_disturbed_than_the_spec_allows() {
    let mut scene = Scene::settled("{shards: 3, replicas: 1, rollout: {maxParallelShards: 2}}");
    scene.outdate(&[(0, 1), (1, 1), (2, 1)]);
    assert_eq!(scene.steps(), ["evict 0-1", "evict 1-1"]);
}

#[test]
fn a_new_template_goes_to_one_pod_first() {
    let mut scene = Scene::settled("{shards: 2, replicas: 1, rollout: {maxParallelShards: 2}}");
    scene.outdate(&[(0, 0), (0, 1), (1, 0), (1, 1)]);
    assert_eq!(scene.steps(), ["evict 0-1"]);
}

#[test]
fn a_pause_holds_restarts() {
    let mut scene = Scene::settled("{shards: 1, replicas: 1, rollout: {paused: true}}");
    scene.outdate(&[(0, 1)]);
    assert_eq!(scene.steps(), NOTHING);
    assert_eq!(scene.progress(), Some(Reason::Paused));
}

#[test]
fn nothing_restarts_while_keys_move() {
    let mut scene = Scene::settled("{shards: 1, replicas: 1}");
    scene.outdate(&[(0, 1)]);
    scene.roster.is_moving_keys = true;
    assert_eq!(scene.steps(), NOTHING);
}

#[test]
fn a_planned_switch_waits_for_dns_and_a_stopping_primary_does_not() {
    let mut scene = Scene::settled("{shards: 1, replicas: 1}");
    scene.outdate(&[(0, 0)]);
    scene.leave_old_address_in_dns(0, 1);
    assert_eq!(scene.steps(), NOTHING);
    assert_eq!(scene.progress(), Some(Reason::AwaitingDNS));

    scene.pod(0, 0).deletion_deadline = Some(scene.s.now);
    assert_eq!(scene.steps(), ["promote 0-1"]);
}

#[test]
fn a_planned_switch_waits_while_a_name_in_another_shard_misleads() {
    let mut scene = Scene::settled("{shards: 2, replicas: 1}");
    scene.outdate(&[(1, 0)]);
    scene.leave_old_address_in_dns(0, 1);
    assert_eq!(scene.steps(), NOTHING);
    assert_eq!(scene.progress(), Some(Reason::AwaitingDNS));
}

#[test]
fn in_a_cluster_all_switches_go_before_a_former_primary_restarts() {
    let mut scene = Scene::settled("{shards: 2, replicas: 1}");
    scene.outdate(&[(0, 1), (1, 0)]);
    assert_eq!(scene.steps(), ["promote 1-1"]);
}

#[test]
fn with_sentinels_they_do_where_dns_is_cached() {
    let mut scene = Scene::of(crate::replicated("{shards: 2, replicas: 1}"));
    scene.s.sentinels.workload = Some(Default::default());
    scene.outdate(&[(0, 1), (1, 0)]);
    assert_eq!(scene.steps(), ["evict 0-1"]);

    let expired = scene.s.now;
    scene
        .s
        .state
        .dns_stale_until
        .insert("valkey-c-1-1".into(), expired);
    assert_eq!(scene.steps(), ["promote 1-1"]);
}

#[test]
fn a_stopping_primary_prefers_an_heir_that_clients_can_find() {
    let mut scene = Scene::settled("{shards: 1, replicas: 2}");
    scene.leave_old_address_in_dns(0, 1);
    scene.pod(0, 0).deletion_deadline = Some(scene.s.now);
    assert_eq!(scene.steps(), ["promote 0-2"]);
}

#[test]
fn a_planned_switch_waits_for_what_the_topology_waits_for() {
    let mut scene = Scene::settled("{shards: 1, replicas: 1}");
    scene.outdate(&[(0, 0)]);
    scene.standing(0, 1).may_not_lead = Some(Reason::Joining.note("Not yet."));
    assert_eq!(scene.steps(), NOTHING);
    assert_eq!(scene.progress(), Some(Reason::Joining));
}

fn budgets(scene: &Scene) -> Vec<Budget> {
    scene.plan().objects.budgets.into_values().collect()
}

#[test]
fn a_drain_waits_for_an_only_copy_where_the_operator_can_see_it_coming() {
    let mut scene = Scene::settled("{shards: 1}");
    assert_eq!(budgets(&scene), [Budget::KeepsOnePod]);
    assert!(scene.plan().objects.are_pods_safe_to_evict);

    scene.s.sees_drains = false;
    assert_eq!(budgets(&scene), [Budget::OneAtATime]);
    assert!(!scene.plan().objects.are_pods_safe_to_evict);
}

#[test]
fn a_drain_may_first_evict_the_only_copy_that_has_handed_over() {
    let mut scene = Scene::settled("{shards: 1, replicas: 1}");
    scene.change_spec("{shards: 1}");
    let [first, second] = [0, 1].map(|ordinal| scene.node(0, ordinal).clone());
    (*scene.node(0, 0), *scene.node(0, 1)) = (second, first);
    scene.roster.groups[0].primary = Some(1);
    scene.pod(0, 0).draining = true;
    scene.s.state = scene.plan().state;

    scene.s.now += SignedDuration::from_secs(7);
    assert_eq!(scene.steps(), NOTHING);
    assert_eq!(budgets(&scene), [Budget::KeepsOnePod]);
    scene.s.now += SignedDuration::from_secs(2);
    assert_eq!(scene.steps(), ["evict 0-0"]);
}

#[test]
fn only_a_pod_that_answers_and_stays_gets_a_role_label() {
    let mut scene = Scene::settled("{shards: 1, replicas: 2}");
    scene.member(0, 1).node = Err("no answer".into());
    scene.pod(0, 2).deletion_deadline = Some(scene.s.now);
    assert_eq!(
        scene.plan().objects.roles,
        [("valkey-c-0-0".into(), Role::Primary)].into()
    );
}

#[test]
fn a_certificate_goes_with_its_issuer_unless_its_secret_is_pinned() {
    let certificates = |secret: &str| {
        let scene = Scene::settled(&format!(
            "{{shards: 1, tls: {{enabled: true, existingSecret: {secret}}}}}"
        ));
        scene.plan().objects.certificates.remove("valkey-c-tls")
    };
    assert_eq!(certificates("other"), Some(CertificatePlan::Removed));
    assert_eq!(certificates("valkey-c-tls"), None);
}

#[test]
fn the_budget_of_a_shard_with_no_heir_closes() {
    let mut scene = Scene::settled("{shards: 3, replicas: 1}");
    scene.standing(0, 1).is_cut_off = true;
    scene.leave_old_address_in_dns(2, 1);
    assert_eq!(
        budgets(&scene),
        [Budget::Closed, Budget::OneAtATime, Budget::Closed]
    );
}

#[test]
fn an_only_copy_restarts_through_a_temporary_replica() {
    let mut scene = Scene::settled("{shards: 1}");
    scene.outdate(&[(0, 0)]);
    assert_eq!(scene.steps(), ["resize 0 to 2"]);
}

#[test]
fn a_shard_goes_only_once_it_is_drained() {
    let mut scene = Scene::settled("{shards: 2}");
    scene.change_spec("{shards: 1}");
    assert_eq!(scene.steps(), NOTHING);

    scene.roster.groups[1].is_drained = true;
    assert_eq!(scene.steps(), ["resize 1 to 0"]);
}

#[test]
fn a_new_setting_is_tried_on_one_replica() {
    let mut scene = Scene::settled("{shards: 2, replicas: 1}");
    scene.change_spec("{shards: 2, replicas: 1, config: {hz: 20}}");
    assert_eq!(scene.steps(), ["try on 0-1"]);
    assert!(scene.plan().state.settings.config.is_empty());
}

#[test]
fn a_lost_state_that_lacks_a_password_changes_no_node() {
    let mut scene = Scene::settled("{shards: 1, replicas: 1}");
    scene.outdate(&[(0, 1)]);
    scene.s.state = StoredState::default();
    scene
        .s
        .users
        .insert("app".into(), Err(Reason::UserSecretMissing.note("")));
    assert_eq!(scene.steps(), NOTHING);
    let plan = scene.plan();
    assert!(!plan.stores_state && !plan.objects.informs_clients);
    assert_eq!(plan.problems[0].reason, Reason::StateLost);
}

#[test]
fn a_rebuilt_state_names_the_certificates_of_removed_users() {
    let mut scene = Scene::settled("{shards: 1}");
    scene.s.state = StoredState::default();
    scene.s.remains.clients.users = vec!["copied".into(), "uncopied".into()];
    scene.s.remains.clients.copies = [("app".into(), "copied".into())].into();
    let uncopied = scene.s.spec.names.user_certificate("uncopied");
    let expected = [("app".into(), "copied".into()), (uncopied, "uncopied".into())];
    assert_eq!(scene.plan().state.client_secrets, expected.into());
}
