//! `networking.external`: the order in which entrances open and close, and what is rendered for them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;
use serde_json::{Value, json};
use valkey_tls_operator::api::GatewayRef;
use valkey_tls_operator::model::external::{Announcement, Entrance};
use valkey_tls_operator::model::keyring::Keyring;
use valkey_tls_operator::model::node::Served;
use valkey_tls_operator::model::reason::Reason;
use valkey_tls_operator::model::state::Identity;
use valkey_tls_operator::plan::snapshot::{Acceptance, DnsAnswer, ExternalService, Offer, OutsideAddress};
use valkey_tls_operator::plan::{EntrancePlan, Plan, Step};
use valkey_tls_operator::render::{Renderer, requested_names};
use valkey_tls_operator::spec::Spec;
use valkey_tls_operator::spec::material::drops_outside_names;

use crate::scene::Scene;
use crate::{checked, replicated};

const BALANCED: &str = "mode: LoadBalancer, domain: x.test";
const PODS: [&str; 2] = ["valkey-c-0-0", "valkey-c-0-1"];

/// A plaintext cluster of two pods.
fn spec_with(external: &str) -> String {
    format!("{{shards: 1, replicas: 1, networking: {{external: {{allowInsecure: true, {external}}}}}}}")
}

fn address(port: u16) -> OutsideAddress {
    OutsideAddress {
        port,
        ips: ["192.0.2.1".parse().unwrap()].into(),
    }
}

fn pod(name: &str) -> Entrance {
    Entrance::Pod(name.into())
}

impl Scene {
    /// Plans, and plays the API server and the nodes. No Service gets an address.
    fn pass(&mut self) -> Plan {
        let plan = self.plan();
        self.s.state = plan.state.clone();
        self.s.spec.exposed = plan.state.external.as_ref().map(|stored| stored.block.clone());
        for (entrance, decision) in &plan.objects.entrances {
            let outside = &mut self.s.outside;
            if let (EntrancePlan::Written, Some(block)) = (decision, &self.s.spec.exposed) {
                outside.services.entry(entrance.clone()).or_default().service_type =
                    block.mode.service_type().into();
                continue;
            }
            outside.tls_routes.remove(entrance);
            if *decision == EntrancePlan::Removed {
                outside.services.remove(entrance);
            }
        }
        for step in plan.steps() {
            if let Step::Send { pod, commands, .. } = step {
                let settings = commands[0].words()[2..].chunks(2);
                let settings = settings.map(|pair| (pair[0].clone(), pair[1].clone())).collect();
                let place = self.s.place_of(pod).unwrap();
                self.node(place.shard as usize, place.ordinal as usize)
                    .announcement = Announcement::from_settings(&settings);
            }
        }
        plan
    }

    fn wait(&mut self, seconds: i64) -> Plan {
        self.s.now += SignedDuration::from_secs(seconds);
        self.pass()
    }

    fn give_addresses(&mut self) {
        for service in self.s.outside.services.values_mut() {
            service.address = Some(address(6379));
        }
    }

    fn resolve(&mut self, pod: &str, to: &[&str], ttl: u32) {
        let ips = to.iter().map(|ip| ip.parse().unwrap()).collect();
        self.s.outside.answers.insert(pod.into(), DnsAnswer { ips, ttl });
    }

    fn announced(&self) -> Vec<String> {
        let all = self.s.nodes().filter_map(|(_, node)| node.announcement.as_ref());
        all.map(|it| format!("{}:{}", it.host, it.port)).collect()
    }

    fn edit(&mut self, spec: &str) {
        let exposed = self.s.spec.exposed.take();
        self.change_spec(spec);
        self.s.spec.exposed = exposed;
    }

    /// By kind and name, the entrances' objects that the next pass writes.
    fn rendered(&self) -> BTreeMap<String, Value> {
        let renderer = Renderer {
            spec: &self.s.spec,
            uid: "u",
        };
        let objects = renderer.supporting_objects(&self.s, &self.plan(), &Keyring::default());
        let external = objects
            .into_iter()
            .filter(|object| object.name.ends_with("-external"));
        external
            .filter_map(|object| Some((format!("{} {}", object.kind, object.name), object.body?)))
            .collect()
    }

    /// Has the source offer a leaf with these names, which the nodes serve already.
    fn serve(&mut self, names: &[&str]) {
        let mut identity = Identity::default();
        identity.server.dns_names = names.iter().map(|name| name.to_string()).collect();
        identity.server.fingerprint = names.concat();
        let end = self.s.now + SignedDuration::from_hours(1000);
        (
            identity.server.validity.not_after,
            identity.server.expires_first.not_after,
        ) = (end, end);
        self.s.offer = Some(Ok(Offer {
            identity: identity.clone(),
            ..Offer::default()
        }));
        self.s.state.identity = Some(identity);
        for ordinal in 0..2 {
            let wire = self.s.state.wire().unwrap();
            let node = self.node(0, ordinal);
            node.wire = wire;
            node.served = Some(Served {
                fingerprint: names.concat(),
                ..Served::default()
            });
        }
    }
}

fn announcing() -> Scene {
    let mut scene = Scene::settled(&spec_with(BALANCED));
    scene.pass();
    scene.give_addresses();
    PODS.into_iter()
        .for_each(|pod| scene.resolve(pod, &["192.0.2.1"], 30));
    scene.pass();
    scene.wait(5);
    assert_eq!(
        scene.announced(),
        ["valkey-c-0-0.x.test:6379", "valkey-c-0-1.x.test:6379"]
    );
    scene
}

/// Mutual TLS is its login.
fn with_tls(external: &str, names: &[&str]) -> Scene {
    let mut scene = Scene::settled(&format!(
        "{{shards: 1, replicas: 1, tls: {{enabled: true, existingSecret: s, requireClientCertificate: true}}, \
         networking: {{external: {{{external}}}}}}}"
    ));
    scene.serve(names);
    scene
}

fn problem(plan: &Plan, reason: Reason) -> &str {
    let found = plan.problems.iter().find(|note| note.reason == reason);
    &found
        .unwrap_or_else(|| panic!("no {reason} in {:?}", plan.problems))
        .message
}

#[test]
fn nodes_announce_once_every_name_has_an_address_and_no_cache_can_deny_it() {
    let mut scene = Scene::settled(&spec_with(BALANCED));
    let pending = scene.pass().progress.unwrap();
    assert_eq!(pending.reason, Reason::AwaitingAddress);
    assert!(pending.message.contains("valkey-c-external"), "{pending}");

    scene.give_addresses();
    scene.resolve(PODS[0], &["192.0.2.1"], 30);
    for wrong in [&[][..], &["198.51.100.9"]] {
        scene.resolve(PODS[1], wrong, 30);
        let unresolved = scene.wait(600).progress.unwrap();
        assert!(
            unresolved.message.starts_with("valkey-c-0-1.x.test is not"),
            "{unresolved}"
        );
    }
    scene.resolve(PODS[1], &["192.0.2.1"], 30);
    scene.pass();
    scene.wait(29);
    assert_eq!(scene.announced(), [""; 0]);
    scene.wait(2);
    assert_eq!(scene.announced().len(), 2);
    assert_eq!((scene.progress(), scene.steps()), (None, Vec::new()));
    assert_eq!(scene.s.state.format, 2);
    let endpoints = scene.status(&Default::default()).external_endpoints;
    assert_eq!(
        json!(endpoints),
        json!([
            {"host": "x.test", "port": 6379},
            {"host": "valkey-c-0-0.x.test", "port": 6379, "pod": PODS[0]},
            {"host": "valkey-c-0-1.x.test", "port": 6379, "pod": PODS[1]},
        ])
    );
}

#[test]
fn a_replica_with_no_outside_address_does_not_take_over() {
    let mut scene = announcing();
    scene.outdate(&[(0, 0)]);
    assert_eq!(scene.steps(), ["promote 0-1"]);
    scene.s.outside.services.get_mut(&pod(PODS[1])).unwrap().address = None;
    assert_eq!(
        (scene.steps(), scene.progress()),
        (Vec::new(), Some(Reason::AwaitingAddress))
    );

    scene.give_addresses();
    scene.pod(0, 1).running_since = Some(scene.s.now);
    scene.member(0, 1).dns = valkey_tls_operator::plan::snapshot::Dns::Fresh;
    assert_eq!(scene.steps(), [""; 0], "a proxy may not know the new pod yet");
    scene.s.now += SignedDuration::from_secs(3);
    assert_eq!(scene.steps(), ["promote 0-1"]);
}

#[test]
fn entrances_outlast_the_announcement_by_the_time_that_clients_need() {
    let mut scene = announcing();
    scene.edit("{shards: 1, replicas: 1}");
    scene.pass();
    assert_eq!(scene.announced(), [""; 0]);
    scene.wait(89);
    assert_eq!(scene.s.outside.services.len(), 3);
    assert_eq!(scene.s.spec.outside_names(1, true), ["x.test", "*.x.test"]);
    scene.wait(1);
    assert!(scene.s.outside.services.is_empty());
    scene.pass();
    assert_eq!((&scene.s.state.external, scene.s.state.format), (&None, 1));
}

#[test]
fn after_a_change_of_mode_a_name_that_leads_to_the_former_address_is_not_announced() {
    let mut scene = announcing();
    scene.edit(&spec_with("mode: NodePort, domain: x.test"));
    for seconds in [0, 90, 1] {
        scene.wait(seconds);
    }
    for service in scene.s.outside.services.values_mut() {
        assert_eq!(service.service_type, "NodePort");
        service.address = Some(OutsideAddress {
            port: 30001,
            ips: BTreeSet::new(),
        });
    }
    scene.pass();
    scene.wait(600);
    assert_eq!(scene.announced(), [""; 0]);
    PODS.into_iter()
        .for_each(|pod| scene.resolve(pod, &["198.51.100.9"], 30));
    scene.pass();
    scene.wait(31);
    assert_eq!(scene.announced()[0], "valkey-c-0-0.x.test:30001");
}

#[test]
fn a_lost_state_changes_nothing_that_the_spec_still_asks_for() {
    let mut scene = announcing();
    scene.s.state.external = None;
    assert_eq!(scene.steps(), [""; 0]);
    assert_eq!(scene.plan().state.external.unwrap().announced.len(), 2);

    scene.change_spec("{shards: 1, replicas: 1}");
    scene.pass();
    assert_eq!(
        Vec::from_iter(scene.s.outside.services.keys()),
        [&Entrance::AnyNode]
    );
    scene.pass();
    assert!(scene.s.outside.services.is_empty() && scene.announced().is_empty());
}

#[test]
fn a_block_with_a_mistake_leaves_the_present_one() {
    for (mistake, named) in [
        ("sourceRanges: [10.0.0.0/33]", "10.0.0.0/33"),
        ("sourceRanges: [10.0.0.1]", "10.0.0.1"),
        ("serviceAnnotations: {a b: c}", "a b"),
        (
            "serviceAnnotations: {valkey.io/rendered: c}",
            "valkey.io/rendered",
        ),
        (
            &format!("serviceAnnotations: {{a: {}}}", "b".repeat(16 << 10)),
            "16 KiB",
        ),
    ] {
        let mut scene = announcing();
        let before = scene.rendered();
        scene.edit(&spec_with(&format!(
            "mode: LoadBalancer, domain: y.test, {mistake}"
        )));
        let fault = scene.s.spec.problems().next().unwrap();
        assert!(fault.message.contains(named), "{fault}");
        assert_eq!((scene.rendered(), scene.steps()), (before, Vec::new()));
    }
}

#[test]
fn nothing_is_exposed_without_tls_and_a_login() {
    let tls = "tls: {enabled: true, existingSecret: s}";
    let mixed = "tls: {enabled: true, existingSecret: s, allowPlaintext: true, port: 6380}";
    let routed = "mode: TLSRoute, domain: x.test, gatewayRef: {name: g}, allowInsecure: true";
    for (spec, external, open_user, named) in [
        ("config: {requirepass: p}", BALANCED, false, "no TLS"),
        (tls, BALANCED, false, "no login"),
        (tls, BALANCED, true, "\"app\" needs no password"),
        (mixed, BALANCED, false, "allowPlaintext"),
        ("image: i", routed, false, "TLS handshake"),
    ] {
        let mut scene = Scene::settled(&format!(
            "{{shards: 1, replicas: 1, {spec}, networking: {{external: {{{external}}}}}}}"
        ));
        scene.serve(&["x.test", "*.x.test"]);
        let rules = Ok(vec!["on".into(), "nopass".into()]);
        scene.s.users.extend(open_user.then(|| ("app".into(), rules)));
        let plan = scene.plan();
        assert!(problem(&plan, Reason::ExposureRefused).contains(named), "{named}");
        assert!(plan.objects.entrances.is_empty());
    }
}

#[test]
fn a_lock_goes_only_after_the_entrances() {
    let mut scene = with_tls(BALANCED, &["x.test", "*.x.test"]);
    scene.pass();
    scene.edit("{shards: 1, replicas: 1, tls: {enabled: true, existingSecret: s}}");
    assert!(scene.pass().state.transport.unwrap().needs_certificate());
    assert!(scene.s.outside.services.is_empty());
    assert!(!scene.pass().state.transport.unwrap().needs_certificate());
}

#[test]
fn no_entrance_is_made_before_every_node_serves_its_name() {
    let mut scene = with_tls(BALANCED, &["x.test", "valkey-c-0-0.x.test"]);
    let plan = scene.plan();
    assert!(problem(&plan, Reason::NamesMissing).contains("that has valkey-c-0-1.x.test. "));
    assert_eq!(plan.state.format, 2);
    assert!(plan.objects.entrances.is_empty());

    scene.serve(&["x.test", "*.x.test"]);
    let new = scene.node(0, 1).served.replace(Served::default());
    assert!(scene.plan().objects.entrances.is_empty());
    scene.node(0, 1).served = new;
    assert_eq!(scene.plan().objects.entrances.len(), 3);
}

#[test]
fn a_certificate_that_drops_a_name_in_use_waits_for_the_last_call() {
    let mut scene = with_tls(BALANCED, &["x.test", "*.x.test"]);
    scene.pass();
    let present = scene.s.state.identity.clone().unwrap();
    let mut narrower = present.server.clone();
    narrower.dns_names.pop();
    let refusal = |leaf, now| drops_outside_names("s", leaf, &scene.s.spec, &scene.s.state, now);
    let held = refusal(&narrower, scene.s.now).unwrap();
    assert!(held.note.message.contains("valkey-c-0-0.x.test"), "{}", held.note);
    assert_eq!(refusal(&narrower, present.last_call()), None);
    assert_eq!(refusal(&present.server, scene.s.now), None);
}

#[test]
fn the_certificate_gains_names_that_scaling_leaves_alone() {
    let outside = |spec: Spec| {
        let (_, names) = requested_names(&spec, spec.issuer().unwrap(), spec.shards);
        Vec::from_iter(names.into_iter().filter(|name| name.ends_with("x.test")))
    };
    let with = |more: &str, options: &str| {
        format!(
            "{{{more}, tls: {{enabled: true, issuerRef: {{name: i}}, certificate: {{{options}}}}}, \
             networking: {{external: {{{BALANCED}}}}}}}"
        )
    };
    assert_eq!(outside(checked(&with("shards: 9", ""))), ["x.test", "*.x.test"]);
    assert_eq!(outside(replicated(&with("replicas: 1", ""))), ["x.test"]);
    assert_eq!(outside(replicated(&with("shards: 2", ""))), ["*.x.test"]);
    assert_eq!(
        outside(replicated(&with(
            "replicas: 1, sentinel: {}",
            "omitWildcards: true"
        ))),
        [
            "x.test",
            "sentinel.x.test",
            "valkey-c-0.x.test",
            "valkey-c-1.x.test"
        ]
    );
}

#[test]
fn a_service_has_the_client_port_alone_and_what_the_block_adds() {
    let scene = Scene::settled(&spec_with(&format!(
        "{BALANCED}, sourceRanges: [203.0.113.0/24], serviceAnnotations: {{a: '${{pod}} at ${{host}}'}}"
    )));
    let service = &scene.rendered()["Service valkey-c-0-1-external"];
    let annotations = &service["metadata"]["annotations"];
    assert_eq!(annotations["a"], "valkey-c-0-1 at valkey-c-0-1.x.test");
    assert_eq!(
        annotations["external-dns.alpha.kubernetes.io/hostname"],
        "valkey-c-0-1.x.test"
    );
    let spec = &service["spec"];
    assert_eq!(spec["selector"]["statefulset.kubernetes.io/pod-name"], PODS[1]);
    assert_eq!(spec["loadBalancerSourceRanges"], json!(["203.0.113.0/24"]));
    assert_eq!(
        spec["ports"],
        json!([{"name": "valkey", "port": 6379, "targetPort": 6379, "protocol": "TCP"}])
    );
}

#[test]
fn a_route_needs_its_gateway_and_gets_the_listeners_port() {
    let gateway = GatewayRef {
        name: "edge".into(),
        namespace: Some("infra".into()),
        section_name: Some("tls".into()),
    };
    let routed = format!("mode: TLSRoute, domain: x.test, gatewayRef: {}", json!(gateway));
    let mut scene = with_tls(&routed, &["x.test", "*.x.test"]);
    let missing = Err(Reason::GatewayMissing.note("none"));
    scene.s.outside.gateways.insert(gateway.clone(), missing);
    assert!(scene.rendered().is_empty());

    scene
        .s
        .outside
        .gateways
        .insert(gateway.clone(), Ok(address(8443)));
    let route = &scene.rendered()["TLSRoute valkey-c-external"]["spec"];
    assert_eq!(
        (&route["parentRefs"], &route["hostnames"]),
        (&json!([gateway]), &json!(["x.test"]))
    );
    scene.pass();
    let refused = Acceptance::Refused("NotAllowedByListeners".into());
    scene.s.outside.tls_routes = [(Entrance::AnyNode, Acceptance::Accepted), (pod(PODS[0]), refused)].into();
    assert!(problem(&scene.plan(), Reason::RouteRefused).contains("valkey-c-0-0-external"));
    let endpoints = scene.status(&Default::default()).external_endpoints;
    assert_eq!(json!(endpoints), json!([{"host": "x.test", "port": 8443}]));
}

#[test]
fn a_primarys_entrance_selects_what_the_client_service_does() {
    let spec = replicated(&spec_with(BALANCED).replace("shards: 1", "shards: 2"));
    let mut scene = Scene::of(spec);
    scene.s.outside.primaries.insert(1, "valkey-c-1-1".into());
    scene
        .s
        .outside
        .services
        .insert(Entrance::Primary(0), ExternalService::default());
    let objects = scene.rendered();
    let selector = |name: &str| &objects[name]["spec"]["selector"];
    assert_eq!(objects.len(), 2);
    assert_eq!(selector("Service valkey-c-0-external"), &Value::Null);
    assert_eq!(
        selector("Service valkey-c-1-external")["statefulset.kubernetes.io/pod-name"],
        "valkey-c-1-1"
    );
}
