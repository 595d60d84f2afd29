use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use serde_json::{Value, json};
use valkey_tls_operator::pki::{self, Entry};

use crate::harness::*;
use crate::replicated::{POOLS, VALKEYS, pool, valkey};

const FORMER: &str = "aaaaaaaaaaaa0000";
const PRESENT: &str = "bbbbbbbbbbbb0000";
const IN_USE: &str = "/status/tls/rootsInUse";
const DEGRADED: &str = "/status/conditions/3";

fn trusted(root: &str) -> Value {
    json!({"fingerprint": root, "authority": format!("key of {root}"), "subject": format!("CN={root:.1}"), "notAfter": in_days(300)})
}

fn used(root: &str, serving: usize, peers: usize) -> Value {
    let changes = [
        ("/servingNodes", json!(serving)),
        ("/peerNodes", json!(peers)),
        ("/leavesNotAfter", json!(in_days(60))),
        ("/offered", json!(true)),
    ];
    with(trusted(root), changes)
}

/// All its nodes have left the former root, which they trust for nine more days.
fn moved(resource: Value) -> Value {
    let nodes = resource["status"]["nodes"].as_array().unwrap().len();
    let former = with(trusted(FORMER), [("/retireAt", json!(in_days(9)))]);
    with(
        resource,
        [
            ("/status/tls/trust", json!([trusted(PRESENT), former])),
            (IN_USE, json!([used(PRESENT, nodes, 0)])),
        ],
    )
}

fn world_of(cluster: Value) -> World {
    let world = World::new();
    world.on("GET", CLUSTERS, [list([cluster])]);
    world
}

/// The exit code, the verdict and the reason of each doubt.
fn answer(world: &World, question: &str) -> String {
    let run = world.run(&format!("roots {question} -o json"));
    let report = run.json();
    let root = &report["roots"][0];
    let doubts = [&report, root]
        .into_iter()
        .flat_map(|it| it["doubts"].as_array().unwrap());
    let words = [&root["verdict"]]
        .into_iter()
        .chain(doubts.map(|doubt| &doubt["reason"]));
    format!(
        "{} {}",
        run.code,
        Vec::from_iter(words.map(|word| word.as_str().unwrap())).join(" ")
    )
}

/// About the former root, once the cluster has these changes.
fn answer_with<const N: usize>(changes: [(&str, Value); N]) -> String {
    answer(&world_of(with(moved(cluster()), changes)), FORMER)
}

#[test]
fn each_root_has_its_users_in_all_kinds_and_a_verdict() {
    let world = world_of(moved(cluster()));
    world.on("GET", POOLS, [list([moved(pool())])]);
    let halfway = with(
        moved(valkey()),
        [(IN_USE, json!([used(FORMER, 1, 0), used(PRESENT, 1, 0)]))],
    );
    world.on(
        "GET",
        VALKEYS,
        [list([halfway.clone()]), list([halfway]), list([moved(valkey())])],
    );
    let run = world.run("roots").expect(0, &["3 resources in namespace shop"]);
    let run = run.expect(
        0,
        &["aaaaaaaaaaaa CN=a in 300d shop/vk/c in 60d 3 resources in 9d In use"],
    );
    run.expect(
        0,
        &["bbbbbbbbbbbb CN=b in 300d 3 resources in 60d 3 resources - In use"],
    );
    let phrases = [
        "In use",
        "shop/vk/c 1 pod - - in 60d yes servers and clients in 9d",
        "shop/vkc/c - - - - no",
    ];
    world.run("roots AA:AA:AA:AA:AA:AA").expect(1, &phrases);
    world
        .run("roots aaaaaaaaaaaa")
        .expect(0, &[FORMER, "May retire", "still trust it"]);
    world
        .run("roots cccccccccccc")
        .expect(0, &["May retire: no resource names a root with this fingerprint"]);
    assert!(world.uris().iter().all(|uri| uri.starts_with("/apis/valkey.io/")));
}

#[test]
fn peers_and_users_keep_a_root_in_use() {
    assert_eq!(answer_with([]), "0 MayRetire");
    assert_eq!(
        answer_with([(IN_USE, json!([used(PRESENT, 4, 0), used(FORMER, 0, 4)]))]),
        "1 InUse"
    );
    let user = |days| {
        let certificate = json!({"secret": "s", "fingerprint": OLD, "root": FORMER, "notAfter": in_days(days),
                                 "notBefore": in_days(-9), "changedAt": in_days(-9)});
        [(
            "/status/users",
            json!([{"name": "app", "certificate": certificate}]),
        )]
    };
    assert_eq!(answer_with(user(5)), "1 InUse");
    assert_eq!(answer_with(user(-1)), "0 MayRetire");
}

#[test]
fn a_status_that_may_hide_a_use_gives_no_verdict() {
    let degraded = |reason| condition("Degraded", "True", reason, "");
    let sentinel = |fingerprint| json!({"nodes": [{"pod": "s", "shard": -1, "role": "sentinel", "fingerprint": fingerprint}]});
    for (path, value, reason) in [
        ("/status", Value::Null, "NoStatus"),
        ("/status/tls/trust", json!([]), "NoStatus"),
        ("/metadata/generation", json!(2), "StaleStatus"),
        (DEGRADED, degraded("StateLost"), "StaleStatus"),
        (DEGRADED, degraded("Forbidden"), "StaleStatus"),
        (IN_USE, Value::Null, "OlderOperator"),
        // After a rollback.
        ("/status/tls/trust/0/authority", Value::Null, "OlderOperator"),
        ("/status/nodes/1/fingerprint", Value::Null, "NodesUnseen"),
        ("/status/sentinel", sentinel(None), "NodesUnseen"),
        ("/status/sentinel", sentinel(Some("strange")), "NodesUnseen"),
        (
            TLS_READY,
            condition("TLSReady", "False", "CertificateNotYetValid", ""),
            "NextCertificateUnknown",
        ),
        (
            PROGRESSING,
            condition("Progressing", "True", "Issuing", ""),
            "NextCertificateUnknown",
        ),
        (
            "/status/tls/renewalTime",
            json!(in_days(-1)),
            "NextCertificateUnknown",
        ),
        (
            IN_USE,
            json!([used(PRESENT, 4, 0), used(FORMER, 0, 0)]),
            "AboutToUse",
        ),
        (
            "/status/tls/rootsInUse/0/issuer",
            json!("CN=other"),
            "RootlessChain",
        ),
        ("/status/tls/mode", json!("mTLS"), "ClientCertificates"),
        ("/spec/tls", Value::Null, "ClientCertificates"),
    ] {
        assert_eq!(
            answer_with([(path, value)]),
            format!("1 Unknown {reason}"),
            "{path}"
        );
    }
}

#[test]
fn a_doubt_about_one_root_leaves_the_others_alone() {
    let asleep = |root| {
        [
            ("/spec/hibernate", json!(true)),
            ("/status/nodes", json!([])),
            (IN_USE, json!([used(root, 0, 0)])),
        ]
    };
    assert_eq!(answer_with(asleep(FORMER)), "1 Unknown Hibernated");
    assert_eq!(answer_with(asleep(PRESENT)), "0 MayRetire");
    let for_servers = [
        ("/status/tls/mode", json!("mTLS")),
        ("/status/tls/trust/1/trustedFor", json!("Servers")),
    ];
    assert_eq!(answer_with(for_servers), "0 MayRetire");

    let trust = |length| {
        [(
            "/status/tls/trust",
            Value::from_iter((0..length).map(|n| trusted(&format!("{n:016}")))),
        )]
    };
    assert_eq!(answer_with(trust(20)), "1 Unknown TrustListCut");
    assert_eq!(answer_with(trust(19)), "0 MayRetire");
}

#[test]
fn a_resource_without_tls_uses_no_root() {
    let plain = [
        ("/spec/tls", Value::Null),
        ("/status/tls", json!({"mode": "Plaintext"})),
    ];
    assert_eq!(
        answer_with(plain.clone()),
        "1 Unknown NoStatus",
        "its nodes still show a certificate"
    );
    let plain = with(
        with(cluster(), plain),
        [(
            "/status/nodes",
            json!([{"pod": "p", "shard": 0, "role": "primary"}]),
        )],
    );
    assert_eq!(answer(&world_of(plain), FORMER), "0 MayRetire");
}

#[test]
fn doubts_are_named_and_steer_no_terminal() {
    let changes = [
        (
            DEGRADED,
            condition("Degraded", "True", "StateLost", "It is\x1b[2J gone."),
        ),
        ("/status/tls/trust/1/subject", json!("CN=\x1b[2J")),
    ];
    let world = world_of(with(moved(cluster()), changes));
    world.on("GET", VALKEYS, [failure(403, "no")]);
    let phrases = [
        "Unknown",
        "You may not list the kind Valkey.",
        "shop/vkc/c StateLost: It is",
    ];
    world.run("roots").expect(0, &phrases);
    world.run(&format!("roots {FORMER}")).expect(1, &phrases);
}

#[test]
fn a_search_that_misses_resources_gives_no_verdict() {
    let world = world_of(moved(cluster()));
    world.on("GET", POOLS, [failure(403, "no")]);
    assert_eq!(answer(&world, FORMER), "1 Unknown KindForbidden");
    world.on("GET", POOLS, [failure(500, "etcd is down")]);
    world.run(&format!("roots {FORMER}")).expect(2, &["etcd is down"]);
    world.on("GET", POOLS, [list([])]);
    world.on("GET", CLUSTERS, [list([])]);
    assert_eq!(answer(&world, FORMER), "1 Unknown NothingFound");
}

#[test]
fn the_last_of_a_thousand_resources_counts() {
    let page = |last: Value, token: &str| {
        let items = std::iter::repeat_n(moved(cluster()), 499).chain([last]);
        with(list(items), [("/metadata/continue", json!(token))])
    };
    let behind = with(moved(cluster()), [(IN_USE, json!([used(FORMER, 4, 0)]))]);
    let world = World::new();
    world.on(
        "GET",
        "/apis/valkey.io/v1alpha1/valkeyclusters",
        [page(moved(cluster()), "more"), page(behind, "")],
    );
    world
        .run(&format!("roots -A -l a=b {FORMER}"))
        .expect(1, &["1000 resources in all namespaces", "In use"]);
    let last = world
        .uris()
        .into_iter()
        .rfind(|uri| uri.contains("valkeyclusters"))
        .unwrap();
    assert!(
        ["limit=500", "continue=more", "labelSelector=a%3Db"]
            .iter()
            .all(|part| last.contains(part)),
        "{last}"
    );
}

fn ca(name: &str, serial: u64) -> CertificateParams {
    let mut ca = CertificateParams::default();
    ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    ca.serial_number = Some(serial.into());
    ca.distinguished_name.push(DnType::CommonName, name);
    ca
}

#[test]
fn a_file_finds_a_ca_that_was_renewed_with_its_old_key() {
    let (key, other_key) = (KeyPair::generate().unwrap(), KeyPair::generate().unwrap());
    let [first, renewed] = [1, 2].map(|serial| ca("root", serial).self_signed(&key).unwrap().pem());
    let entry = Entry {
        label: String::new(),
        bytes: renewed.as_bytes(),
    };
    let (root, _) = pki::read_roots(&entry).unwrap().remove(0);
    let in_use = with(
        used(&root.fingerprint, 4, 0),
        [("/authority", json!(root.authority))],
    );
    let world = world_of(with(moved(cluster()), [(IN_USE, json!([in_use]))]));
    let intermediate = ca("below", 3).signed_by(&other_key, &Issuer::from_params(&ca("root", 1), &key));
    world.write("first", &first);
    world.write("rekeyed", ca("root", 4).self_signed(&other_key).unwrap().pem());
    world.write("intermediate", intermediate.unwrap().pem());
    world.write("both", first + &renewed);
    world.write("empty", "");

    assert_eq!(answer(&world, "--ca first"), "1 InUse");
    assert_eq!(answer(&world, "--ca rekeyed"), "0 MayRetire");
    assert_eq!(answer(&world, "--ca intermediate"), "1 Unknown Intermediate");
    world.run("roots --ca both").expect(2, &["2 CA certificates"]);
    world.run("roots --ca empty").expect(2, &["no CA certificate"]);
    world.run("roots --ca kubeconfig").expect(2, &["file kubeconfig"]);
}

#[test]
fn a_fingerprint_must_name_one_root() {
    let world = world_of(with(
        moved(cluster()),
        [("/status/tls/trust/0", trusted("aaaaaaaaaaaa1111"))],
    ));
    world.run("roots aaaaaaaaaaaa").expect(2, &["Give more digits"]);
    world.run("roots aaaa").expect(2, &["12 to 64"]);
    world.run("roots my-cluster-name").expect(2, &["hexadecimal"]);
}
