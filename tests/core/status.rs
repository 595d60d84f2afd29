//! What status says of a spec alone, and of a wait that does not end.

use jiff::{SignedDuration, Timestamp};
use valkey_tls_operator::api::ValkeyClusterStatus;
use valkey_tls_operator::model::node::Served;
use valkey_tls_operator::model::reason::Reason;
use valkey_tls_operator::model::state::{Identity, Staged};
use valkey_tls_operator::model::wire::Files;
use valkey_tls_operator::pki::{Leaf, Root, Validity};
use valkey_tls_operator::plan::Plan;
use valkey_tls_operator::plan::snapshot::{ClientCertificate, Offer, Snapshot};
use valkey_tls_operator::status::{Before, Outcome, Report, report};

use crate::scene::Scene;
use crate::{checked, snapshot};

fn reported(s: &Snapshot, plan: &Plan) -> Report {
    let before = Before {
        status: &ValkeyClusterStatus::default(),
        generation: None,
        now: s.now,
    };
    report(s, plan, &Outcome::default(), before)
}

fn warnings(fields: &str) -> Vec<String> {
    let status = reported(
        &snapshot(checked(&format!("{{shards: 1, {fields}}}"))),
        &Plan::default(),
    )
    .status;
    status
        .warnings
        .into_iter()
        .map(|warning| warning.reason)
        .collect()
}

/// Degraded's reason after one pass a minute, each with this progress.
fn degraded_after(reason: Reason, messages: &[&str]) -> String {
    let (mut s, mut degraded) = (snapshot(checked("{shards: 1}")), String::new());
    for (minute, message) in (0..).zip(messages) {
        s.now = Timestamp::UNIX_EPOCH + SignedDuration::from_mins(minute);
        let report = reported(
            &s,
            &Plan {
                progress: Some(reason.note(*message)),
                ..Plan::default()
            },
        );
        (s.history, degraded) = (
            report.history,
            report.status.condition("Degraded").unwrap().reason.clone(),
        );
    }
    degraded
}

#[test]
fn a_wait_is_a_fault_after_five_minutes_without_progress() {
    assert_eq!(degraded_after(Reason::Joining, &["a"; 5]), "Healthy");
    assert_eq!(degraded_after(Reason::Joining, &["a"; 6]), "Stalled");
    assert_eq!(
        degraded_after(Reason::Joining, &["a", "a", "a", "b", "b", "b", "b"]),
        "Healthy"
    );
    assert_eq!(
        degraded_after(Reason::Joining, &["a", "b", "a", "b", "a", "b", "a"]),
        "Stalled"
    );
    assert_eq!(degraded_after(Reason::Paused, &["a"; 60]), "Healthy");
}

#[test]
fn a_user_who_may_not_ask_for_the_slots_gets_a_warning() {
    for (permissions, is_lost) in [
        ("+@read +@write", true),
        ("+@all -cluster", true),
        ("+cluster|slots -@all", true),
        ("+@all -@dangerous", false),
        ("+get +CLUSTER|SLOTS", false),
        ("allcommands", false),
    ] {
        let warnings = warnings(&format!("users: [{{name: a, permissions: '{permissions}'}}]"));
        assert_eq!(warnings == ["UserCannotFindSlots"], is_lost, "{permissions}");
    }
}

#[test]
fn volumes_that_keep_nothing_get_a_warning() {
    let with = |config: &str| warnings(&format!("persistence: {{size: 1Gi}}, config: {config}"));
    assert_eq!(with("{appendonly: false}"), ["VolumesKeepNothing"]);
    assert_eq!(with("{appendonly: 'no', save: ''}"), ["VolumesKeepNothing"]);
    assert!(with("{appendonly: 'no', save: '60 1'}").is_empty() && with("{}").is_empty());
}

/// The reasons of Ready and Degraded, once this has befallen a cluster that was Ready.
fn reasons_after(mishap: impl FnOnce(&mut Scene)) -> [String; 2] {
    let mut scene = Scene::settled("{shards: 1, replicas: 1}");
    let before = scene.status(&ValkeyClusterStatus::default());
    mishap(&mut scene);
    let status = scene.status(&before);
    ["Ready", "Degraded"].map(|kind| status.condition(kind).unwrap().reason.clone())
}

#[test]
fn ready_means_that_a_client_gets_in() {
    assert_eq!(reasons_after(|_| {}), ["Serving", "Healthy"]);
    assert_eq!(
        reasons_after(|scene| scene.roster.is_available = false)[0],
        "SlotsUnserved"
    );
    let empty_the_service = |scene: &mut Scene| {
        scene.pod(0, 0).is_in_service = false;
        scene.pod(0, 1).is_in_service = false;
    };
    assert_eq!(reasons_after(empty_the_service)[0], "NoEndpoints");
}

#[test]
fn a_silent_replica_is_a_fault_but_keeps_no_client_out() {
    let silence = |scene: &mut Scene| {
        scene.member(0, 1).node = Err("no answer".into());
        scene.standing(0, 1).is_sound = false;
    };
    assert_eq!(reasons_after(silence), ["Serving", "NodeUnavailable"]);
}

#[test]
fn a_full_node_is_a_fault_only_if_it_is_a_primary() {
    assert_eq!(
        reasons_after(|scene| scene.node(0, 0).memory.is_full = true)[1],
        "WritesRefused"
    );
    assert_eq!(
        reasons_after(|scene| scene.node(0, 1).memory.is_full = true)[1],
        "Healthy"
    );
}

fn leaf(name: &str, root: &str, end: i64) -> Leaf {
    Leaf {
        id: name.into(),
        fingerprint: name.into(),
        expires_first: Validity {
            not_after: Timestamp::from_second(end).unwrap(),
            ..Validity::default()
        },
        root: Root {
            fingerprint: root.into(),
            ..Root::default()
        },
        ..Leaf::default()
    }
}

/// Three nodes, of which each shows this leaf to clients and has loaded that one for its peers.
fn showing(leaves: [(&str, Option<&str>); 3]) -> Snapshot {
    let mut scene = Scene::settled("{shards: 1, replicas: 2, tls: {enabled: true, existingSecret: s}}");
    for (ordinal, (server, peer)) in leaves.into_iter().enumerate() {
        let node = scene.node(0, ordinal);
        node.served = Some(Served {
            fingerprint: server.into(),
            ..Served::default()
        });
        node.wire.files = Some(Files {
            peer: peer.map(Into::into),
            ..Files::default()
        });
    }
    let identity = |server| Identity {
        server,
        peer: Some(leaf("peer", "internal", 50)),
    };
    scene.s.state.identity = Some(identity(leaf("new", "b", 30)));
    scene.s.state.earlier = vec![identity(leaf("older", "a", 20)), identity(leaf("old", "a", 10))];
    scene.s
}

fn roots_in_use(s: &Snapshot) -> Vec<String> {
    let plan = Plan {
        state: s.state.clone(),
        ..Plan::default()
    };
    let roots = reported(s, &plan).status.tls.unwrap().roots_in_use.unwrap();
    let lines = roots.iter().map(|root| {
        let (end, offered) = (
            root.leaves_not_after.as_second(),
            if root.offered { ", offered" } else { "" },
        );
        format!(
            "{}: {}+{} until {end}{offered}",
            root.fingerprint, root.serving_nodes, root.peer_nodes
        )
    });
    lines.collect()
}

#[test]
fn each_node_counts_for_the_roots_of_the_leaves_that_it_has() {
    let s = showing([("old", None), ("older", Some("peer")), ("new", Some("peer"))]);
    assert_eq!(
        roots_in_use(&s),
        ["a: 2+0 until 20", "b: 1+0 until 30", "internal: 0+2 until 50"]
    );
}

#[test]
fn a_node_with_a_leaf_that_is_not_known_counts_for_no_root() {
    let s = showing([
        ("strange", Some("peer")),
        ("new", Some("strange")),
        ("new", Some("peer")),
    ]);
    assert_eq!(
        roots_in_use(&s),
        ["a: 0+0 until 20", "b: 1+0 until 30", "internal: 0+1 until 50"]
    );
}

#[test]
fn a_root_is_in_use_before_any_node_has_a_leaf_under_it() {
    let mut s = showing([("new", None); 3]);
    let alone = |server| Identity { server, peer: None };
    s.state.identity = Some(alone(leaf("new", "b", 30)));
    s.state.earlier.clear();
    s.state.staged = Some(Staged {
        identity: alone(leaf("staged", "c", 40)),
        roots: Vec::new(),
    });
    s.offer = Some(Ok(Offer {
        identity: alone(leaf("next", "d", 60)),
        ..Offer::default()
    }));
    s.clients = vec![ClientCertificate {
        user: "app".into(),
        secret: "app".into(),
        wanted: true,
        copy_exists: true,
        certificate: None,
        copied: Some(leaf("copied", "e", 70)),
        issued: Some(leaf("issued", "f", 80)),
    }];
    let expected = [
        "b: 3+0 until 30",
        "c: 0+0 until 40",
        "d: 0+0 until 60, offered",
        "e: 0+0 until 70",
        "f: 0+0 until 80, offered",
    ];
    assert_eq!(roots_in_use(&s), expected);
}
