use serde_json::{Value, json};

use crate::fleet::queued;
use crate::harness::*;
use crate::replicated::{POOLS, VALKEYS, pool, valkey};
use crate::rollout::{certificate, rotating};

const CERTIFICATES: &str = "/apis/cert-manager.io/v1/namespaces/shop/certificates";

fn named(name: &str, resource: Value) -> Value {
    with(
        resource,
        [("/metadata/name", json!(name)), ("/metadata/uid", json!(name))],
    )
}

fn renewed(mut resource: Value) -> Value {
    for node in resource["status"]["nodes"].as_array_mut().unwrap() {
        node["fingerprint"] = json!(NEW);
    }
    with(
        resource,
        [
            ("/status/tls/revision", json!(2)),
            ("/status/tls/fingerprint", json!(NEW)),
        ],
    )
}

/// Each name has a Certificate in namespace shop. Each inner array is one answer to a list of the clusters.
fn world_of(names: &[&str], story: &[&[Value]]) -> World {
    let world = World::new();
    for name in names {
        add_certificate(&world, "shop", name);
    }
    world.on("GET", CERTIFICATES, [list([])]);
    world.on(
        "GET",
        CLUSTERS,
        story.iter().map(|clusters| list(clusters.to_vec())),
    );
    world
}

fn add_certificate(world: &World, namespace: &str, name: &str) {
    let path = format!("/apis/cert-manager.io/v1/namespaces/{namespace}/certificates/valkey-{name}-tls");
    world.on("GET", &path, [certificate(1, None)]);
    world.on("PATCH", &format!("{path}/status"), [certificate(1, None)]);
}

fn outcomes(run: &Run) -> Vec<String> {
    let items = run.json()["items"].as_array().unwrap().clone();
    let outcome = |item: &Value| {
        format!(
            "{} {}",
            item["name"].as_str().unwrap(),
            item["outcome"].as_str().unwrap()
        )
    };
    items.iter().map(outcome).collect()
}

#[test]
fn all_kinds_are_followed_by_lists_alone() {
    let c = |cluster| named("c", cluster);
    let story: [&[Value]; 5] = [
        &[c(cluster())],
        &[c(queued("Queued", 2))],
        &[c(queued("Queued", 1))],
        &[c(rotating(&[0, 1, 2], "False"))],
        &[c(renewed(cluster()))],
    ];
    let world = world_of(&["c", "v", "p"], &story);
    let (v, p) = (named("v", valkey()), named("p", pool()));
    world.on("GET", VALKEYS, [list([v.clone()]), list([renewed(v)])]);
    world.on(
        "GET",
        POOLS,
        [
            list([p.clone()]),
            list([p.clone()]),
            failure(503, "etcd is restarting"),
            list([renewed(p)]),
        ],
    );
    let phrases = [
        "renew 3 Certificates",
        "shop/vk/v Done: 2 nodes showed certificate 2e32e32e32e3 in a fresh handshake. (1/3)",
        "shop/vkc/c Queued at place 2",
        "Trying again",
        "shop/vkp/p Done",
        "shop/vkc/c Done",
        "3 resources: 3 done.",
    ];
    world.run("rotate -l team=a").expect(0, &phrases);
    assert_eq!(world.writes().len(), 3);
    let uris = world.uris();
    let of_resources: Vec<_> = uris.iter().filter(|uri| uri.contains("/valkey.io/")).collect();
    assert!(
        of_resources
            .iter()
            .all(|uri| uri.contains("labelSelector=team%3Da")),
        "{uris:?}"
    );
    assert_eq!(
        uris.iter().filter(|uri| uri.starts_with(VALKEYS)).count(),
        2,
        "a kind that is done is left alone"
    );
}

#[test]
fn a_moving_queue_is_told_once_and_a_timeout_has_the_last_place() {
    let story = [cluster(), queued("Queued", 3), queued("Queued", 2)].map(|cluster| [named("c", cluster)]);
    let world = world_of(&["c"], &story.each_ref().map(|clusters| &clusters[..]));
    let phrases = [
        "at place 3",
        "shop/vkc/c timed out",
        "at place 2",
        "1 timed out. The requests stand",
    ];
    let run = world.run("rotate -l a --timeout 5s").expect(3, &phrases);
    assert_eq!(run.stdout.matches("at place").count(), 2, "{}", run.stdout);
}

#[test]
fn those_that_cannot_be_rotated_are_named_and_stop_no_other() {
    let changed = |name, path, value| named(name, with(cluster(), [(path, value)]));
    let all = [
        changed("asleep", "/spec/hibernate", json!(true)),
        named("c", cluster()),
        named("denied", cluster()),
        changed(
            "own",
            "/spec/tls",
            json!({"enabled": true, "existingSecret": "mine"}),
        ),
        changed("plain", "/spec/tls", json!({"enabled": false})),
    ];
    let world = world_of(&["c"], &[&all, &all, &[named("c", renewed(cluster()))]]);
    world.on(
        "GET",
        &format!("{CERTIFICATES}/valkey-denied-tls"),
        [failure(403, "not\x1b[2J yours")],
    );

    let phrases = [
        "Dry run",
        "asleep refused",
        "shop/vkc/c planned Restart 4 pods.",
        "2 planned, 3 refused",
    ];
    world.run("rotate -l a --dry-run").expect(1, &phrases);
    assert!(world.writes().is_empty());

    let phrases = [
        "is hibernated",
        "yours",
        "from Secret mine",
        "does not turn TLS on",
        "shop/vkc/c Done",
        "1 done, 4 refused",
    ];
    world.run("rotate -l a").expect(1, &phrases);
    assert_eq!(world.writes().len(), 1);
}

#[test]
fn each_failure_ends_only_its_own_rotation() {
    let names = ["bad", "c", "gone", "unissued"];
    let refusing = with(
        rotating(&[], "True"),
        [(TLS_READY, condition("TLSReady", "False", "WeakKey", "Too short."))],
    );
    let after = [
        named("bad", refusing),
        named("c", renewed(cluster())),
        named("unissued", cluster()),
    ];
    let world = world_of(&names, &[&names.map(|name| named(name, cluster())), &after]);
    let metadata = json!({"name": "valkey-unissued-tls", "namespace": "shop"});
    world.on(
        "GET",
        CERTIFICATES,
        [list([with(
            certificate(1, Some(("False", "Failed"))),
            [("/metadata", metadata)],
        )])],
    );
    let phrases = [
        "gone Failed: it was deleted",
        "Vault is sealed.",
        "refused the new certificate. WeakKey",
    ];
    let run = world.run("rotate -l a -o json").expect(1, &[]);
    assert_eq!(
        outcomes(&run),
        ["bad Failed", "c Done", "gone Failed", "unissued Failed"]
    );
    run.expect(1, &phrases);
}

#[test]
fn each_certificate_is_renewed_in_its_own_namespace() {
    let world = World::new();
    let in_web = with(named("w", cluster()), [("/metadata/namespace", json!("web"))]);
    world.on(
        "GET",
        "/apis/valkey.io/v1alpha1/valkeyclusters",
        [list([in_web, named("c", cluster())])],
    );
    world.on("GET", "/apis/valkey.io/v1alpha1/valkeys", [failure(403, "no")]);
    add_certificate(&world, "shop", "c");
    add_certificate(&world, "web", "w");
    let run = world
        .run("rotate -A -l a --wait=false -o json")
        .expect(0, &["Any Valkey is left out"]);
    assert_eq!(outcomes(&run), ["c Requested", "w Requested"]);
}

#[test]
fn the_right_to_list_certificates_is_not_needed() {
    let world = world_of(
        &["c"],
        &[&[named("c", cluster())], &[named("c", renewed(cluster()))]],
    );
    world.on("GET", CERTIFICATES, [failure(403, "no")]);
    world
        .run("rotate -l a")
        .expect(0, &["may not list Certificates", "1 done"]);
}

#[test]
fn a_wrong_selection_is_an_error_and_writes_nothing() {
    let world = world_of(&[], &[&[]]);
    world.run("rotate -l team=a").expect(
        2,
        &["no ValkeyCluster was found in namespace shop with the labels team=a"],
    );
    world.run("rotate c -l a").expect(2, &["cannot be used with"]);
    world.run("rotate c -A").expect(2, &["cannot be used with"]);
    world.run("rotate -A").expect(2, &["required"]);
    world.run("rotate").expect(2, &["required", "NAME"]);
    for empty in ["", " "] {
        Run::of(world.command("rotate -l").arg(empty)).expect(2, &["at least one label"]);
    }
    world.on("GET", CLUSTERS, [failure(400, "unable to parse requirement")]);
    world
        .run("rotate -l ==")
        .expect(2, &["unable to parse requirement"]);
    assert!(world.writes().is_empty());
}
