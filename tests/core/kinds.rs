//! What differs in the spec and the core for a Valkey and a pool, and a switchover on request.

use jiff::SignedDuration;
use valkey_tls_operator::api::Strategy;
use valkey_tls_operator::model::reason::Reason;
use valkey_tls_operator::plan::Budget;

use crate::scene::Scene;
use crate::{checked, replicated};

#[test]
fn only_a_cluster_restarts_for_a_certificate_by_default() {
    let tls = "tls: {enabled: true, issuerRef: {name: ca}}";
    assert_eq!(replicated(tls).tls.unwrap().strategy, Strategy::Reload);
    let cluster = checked(&format!("{{shards: 1, {tls}}}"));
    assert_eq!(cluster.tls.unwrap().strategy, Strategy::RollingRestart);
}

#[test]
fn a_password_is_generated_only_where_the_spec_gives_no_login() {
    assert!(replicated("{}").generates_password());
    assert!(!replicated("{users: [{name: app}]}").generates_password());
    assert!(!replicated("{config: {requirepass: x}}").generates_password());
    assert!(!checked("{shards: 1}").generates_password());
}

#[test]
fn settings_that_a_failover_depends_on_are_refused_outside_a_cluster() {
    for setting in [
        "min-replicas-to-write: 1",
        "repl-ping-replica-period: 10",
        "cluster-node-timeout: 5000",
        "rename-command: REPLICAOF x",
    ] {
        let spec = format!("{{shards: 1, config: {{{setting}}}}}");
        assert!(replicated(&spec).config.is_err(), "{setting}");
        assert!(checked(&spec).config.is_ok(), "{setting}");
    }
}

#[test]
fn a_shard_that_needs_every_replica_restarts_through_one_more() {
    let mut scene = Scene::of(replicated("{replicas: 1, failover: {minReplicas: 1}}"));
    assert_eq!(scene.plan().objects.budgets[&0], Budget::Closed);
    scene.outdate(&[(0, 1)]);
    assert_eq!(scene.steps(), ["resize 0 to 3"]);
}

fn asked(spec: &str, age_in_minutes: i64, shard: &str) -> Scene {
    let mut scene = Scene::settled(spec);
    let at = scene.s.now - SignedDuration::from_mins(age_in_minutes);
    scene.s.spec.switchover_request = Some(format!("{at}{shard}"));
    scene
}

#[test]
fn a_requested_switchover_is_made_once() {
    let mut scene = asked("{shards: 2, replicas: 1}", 0, " 1");
    assert_eq!(scene.steps(), ["promote 1-1"]);
    assert_eq!(
        scene.status(&Default::default()).observed_switchover_request,
        None
    );

    scene.s.state = scene.plan().state;
    scene.roster.groups[1].primary = Some(1);
    assert!(scene.steps().is_empty());
    let status = scene.status(&Default::default());
    assert_eq!(
        status.observed_switchover_request,
        scene.s.spec.switchover_request
    );
}

#[test]
fn a_request_that_is_old_or_cannot_be_met_is_refused() {
    for scene in [
        asked("{shards: 1, replicas: 1}", 11, ""),
        asked("{shards: 1, replicas: 1}", 0, " 1"),
        asked("{shards: 1, replicas: 1}", 0, " first"),
        asked("{shards: 1}", 0, ""),
    ] {
        assert!(scene.steps().is_empty());
        assert_eq!(scene.plan().news[0].reason, Reason::SwitchoverRefused);
    }
}
