use serde_json::{Value, json};
use valkey_tls_operator::render::{Renderer, is_applied, requested_names};

use crate::checked;

fn pod(spec: &str) -> Value {
    let set = Renderer {
        spec: &checked(spec),
        uid: "u",
    }
    .statefulset(0, 2, Some("valkey"), None)
    .unwrap();
    set["spec"]["template"]["spec"].clone()
}

#[test]
fn a_certificate_names_both_services_and_every_pod() {
    let names = |options: &str| {
        let spec = checked(&format!(
            "{{shards: 1, tls: {{enabled: true, issuerRef: {{name: i}}, certificate: {options}}}}}"
        ));
        requested_names(&spec, spec.issuer().unwrap(), 1)
    };
    let (common_name, all) = names("{dnsNames: [cache.example.com]}");
    assert_eq!(common_name.as_deref(), Some("valkey-c-client"));
    for name in [
        "valkey-c-client.ns.svc",
        "valkey-c",
        "*.valkey-c.ns.svc",
        "*.valkey-c.ns.svc.cluster.local",
        "cache.example.com",
    ] {
        assert!(
            all.iter().any(|requested| requested == name),
            "{name} is not in {all:?}"
        );
    }
    let (common_name, strict) = names("{omitShortNames: true, omitWildcards: true}");
    let hosts = [
        "valkey-c-client",
        "valkey-c",
        "valkey-c-0-0.valkey-c",
        "valkey-c-0-1.valkey-c",
    ];
    assert_eq!(strict, hosts.map(|host| format!("{host}.ns.svc.cluster.local")));
    assert_eq!(common_name.as_ref(), strict.first());
}

#[test]
fn containers_are_merged_by_name() {
    let pod = pod(
        "{shards: 1, containers: [{name: server, env: [{name: TZ, value: UTC}]}, {name: log, image: l}, {name: metrics-exporter}]}",
    );
    let names = |list: &Value| {
        list.as_array()
            .unwrap()
            .iter()
            .map(|item| item["name"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(names(&pod["containers"]), ["server", "log"]);
    assert_eq!(
        names(&pod["containers"][0]["env"]),
        ["POD_NAME", "POD_IP", "SERVICE_HOST", "STARTUP_SETTINGS", "TZ"]
    );
}

#[test]
fn pods_run_as_999_unless_the_user_or_the_platform_chooses() {
    for (written, user, fs_group) in [
        ("{}", json!(999), json!(999)),
        ("{fsGroup: 5}", json!(999), json!(5)),
        ("{runAsUser: 7}", json!(7), Value::Null),
        ("{runAsNonRoot: true}", Value::Null, Value::Null),
    ] {
        let context = &pod(&format!("{{shards: 1, podSecurityContext: {written}}}"))["securityContext"];
        assert_eq!(
            [
                &context["runAsUser"],
                &context["fsGroup"],
                &context["runAsNonRoot"]
            ],
            [&user, &fs_group, &json!(true)]
        );
    }
}

#[test]
fn kubernetes_expands_nothing_in_a_setting() {
    let pod = pod("{shards: 1, config: {syslog-ident: $(POD_IP)}}");
    assert_eq!(
        pod["containers"][0]["env"][3]["value"],
        "syslog-ident \"$$(POD_IP)\"\n"
    );
}

#[test]
fn an_object_is_applied_whatever_the_server_added_or_dropped() {
    let desired = json!({"labels": {}, "ports": [{"port": 1}], "note": ""});
    assert!(is_applied(
        &desired,
        &json!({"ports": [{"port": 1, "protocol": "TCP"}], "clusterIP": "x"})
    ));
    assert!(!is_applied(&desired, &json!({"ports": [{"port": 2}]})));
    assert!(!is_applied(
        &desired,
        &json!({"ports": [{"port": 1}, {"port": 2}]})
    ));
}

#[test]
fn a_volume_gets_the_group_of_a_chosen_user() {
    let group = |context: &str| {
        pod(&format!(
            "{{shards: 1, persistence: {{size: 1Gi}}, podSecurityContext: {context}}}"
        ))["securityContext"]["fsGroup"]
            .clone()
    };
    assert_eq!(
        [
            "{runAsUser: 7}",
            "{runAsUser: 7, runAsGroup: 8}",
            "{runAsUser: 7, fsGroup: 9}"
        ]
        .map(group),
        [7, 8, 9]
    );
}
