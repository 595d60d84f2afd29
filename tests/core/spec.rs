use jiff::{SignedDuration, Timestamp};
use valkey_tls_operator::spec::{Source, Spec};

use crate::{checked, cluster, defaults};

fn secret_of(spec: &Spec) -> Option<&str> {
    match &spec.tls.as_ref()?.source {
        Source::Secret { name, .. } => Some(name),
        Source::Issuer(_) => None,
    }
}

fn problem(spec: &str) -> String {
    checked(spec)
        .problems()
        .map(|note| note.message.clone())
        .collect()
}

#[test]
fn every_spelling_of_a_secret_means_the_same() {
    for tls in [
        "tls: {enabled: true, existingSecret: s}",
        "tls: {certificate: {secretName: s}}",
        "networking: {tls: {certificate: {secretName: s}}}",
        "networking: {tls: {certificates: {server: {secretName: s}}}}",
    ] {
        assert_eq!(
            secret_of(&checked(&format!("{{shards: 1, {tls}}}"))),
            Some("s"),
            "{tls}"
        );
    }
}

#[test]
fn only_enabled_false_turns_tls_off() {
    let before = checked("{shards: 1, tls: {enabled: true, existingSecret: s}}")
        .tls
        .unwrap()
        .written;
    let after = |spec| Spec::check(&cluster(spec), Some(&before), &defaults());
    for vanished in ["{shards: 1}", "{shards: 1, tls: {}}"] {
        assert_eq!(
            (secret_of(&after(vanished)), after(vanished).tls_is_remembered),
            (Some("s"), true)
        );
    }
    assert!(
        after("{shards: 1, tls: {enabled: false, certificate: {secretName: s}}}")
            .tls
            .is_none()
    );
}

#[test]
fn an_old_root_is_kept_for_clients_that_present_certificates() {
    let retire_after = |more| {
        checked(&format!(
            "{{shards: 1, tls: {{enabled: true, issuerRef: {{name: i}}{more}}}"
        ))
        .tls
        .unwrap()
        .retire_after
    };
    assert_eq!(retire_after("}"), SignedDuration::ZERO);
    assert_eq!(
        retire_after(", requireClientCertificate: true}"),
        SignedDuration::from_hours(2160)
    );
    assert_eq!(
        retire_after("}, users: [{name: a, certificate: {secretName: a}}]"),
        SignedDuration::from_hours(2160)
    );
    assert_eq!(
        retire_after(", rotation: {retireAfter: 1.5h30s}}"),
        SignedDuration::from_secs(5430)
    );
    assert_eq!(
        retire_after(", rotation: {retireAfter: 99999999999999999999h}}").as_hours(),
        876_600
    );
}

#[test]
fn parallel_shards_round_down_to_at_least_one() {
    for (shards, written, expected) in [
        (3, "null", 1),
        (12, "null", 3),
        (7, "50%", 3),
        (4, "0", 1),
        (4, "2", 2),
        (4, "900%", 4),
    ] {
        let spec = checked(&format!(
            "{{shards: {shards}, rollout: {{maxParallelShards: {written}}}}}"
        ));
        assert_eq!(
            spec.rollout.max_parallel_shards, expected,
            "{written} of {shards}"
        );
    }
}

#[test]
fn a_window_follows_its_time_zone_and_may_span_midnight() {
    let rollout = checked(
        "{shards: 1, rollout: {windows: [{schedule: 0 23 * * *, duration: 2h, timeZone: Europe/Paris}]}}",
    )
    .rollout;
    for (now, opening) in [
        ("2030-01-10T12:00:00.5Z", "2030-01-10T22:00:00Z"),
        ("2030-07-10T12:00:00Z", "2030-07-10T21:00:00Z"),
        ("2030-01-10T23:59:59Z", "2030-01-10T23:59:59Z"),
        ("2030-01-11T00:00:00Z", "2030-01-11T22:00:00Z"),
    ] {
        assert_eq!(
            rollout.next_opening(now.parse().unwrap()),
            opening.parse::<Timestamp>().unwrap(),
            "at {now}"
        );
    }
}

#[test]
fn a_rollout_block_that_cannot_be_read_holds_restarts() {
    for (rollout, named) in [
        (
            "{windows: [{schedule: nightly, duration: 1h}]}",
            "\"nightly\" is not cron",
        ),
        (
            "{windows: [{schedule: 0 2 * * *, duration: 1h, timeZone: Mars/Base}]}",
            "\"Mars/Base\" is unknown",
        ),
        ("{windows: [{schedule: 0 2 * * *, duration: 0s}]}", "never opens"),
        ("{maxParallelShards: many}", "maxParallelShards"),
    ] {
        let spec = format!("{{shards: 1, rollout: {rollout}}}");
        assert!(problem(&spec).contains(named), "{}", problem(&spec));
        assert!(checked(&spec).rollout.paused);
    }
}

#[test]
fn config_is_split_by_whether_it_needs_a_restart() {
    let config = checked("{shards: 1, config: {MaxMemory: 1gb, hz: 20, enable-debug-command: 'yes'}}")
        .config
        .unwrap();
    assert_eq!(
        Vec::from_iter(config.live),
        [("hz".into(), "20".into()), ("maxmemory".into(), "1gb".into())]
    );
    assert_eq!(
        Vec::from_iter(config.startup.into_keys()),
        ["enable-debug-command"]
    );
}

#[test]
fn text_that_could_become_a_second_directive_or_rule_is_refused() {
    for (field, named) in [
        ("config: {TLS-Port: '1'}", "\"TLS-Port\" is set by the operator"),
        ("config: {'hz 10': '1'}", "not the name of a setting"),
        (r#"config: {hz: "10\nport 1"}"#, "line break"),
        ("config: {hz: '1', HZ: '2'}", "set twice"),
        ("config: {rename-command: 'CONFIG x'}", "the operator needs"),
        (
            "users: [{name: a, keys: {readOnly: ['a* +@all']}}]",
            "keys.readOnly",
        ),
        (
            r#"users: [{name: a, commands: {allow: ["get\n+@all"]}}]"#,
            "commands.allow",
        ),
        (
            r#"users: [{name: a, permissions: "+get\nuser b on"}]"#,
            "line break",
        ),
        (
            "users: [{name: a, certificate: {secretName: a}}]",
            "needs tls.issuerRef",
        ),
    ] {
        let problem = problem(&format!("{{shards: 1, {field}}}"));
        assert!(problem.contains(named), "{field} gave {problem:?}");
    }
}

#[test]
fn a_password_in_permissions_is_hashed() {
    let users = checked("{shards: 1, users: [{name: a, permissions: '>abc +get'}]}")
        .users
        .unwrap();
    assert_eq!(
        users[0].rules,
        [
            "on",
            "#ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
            "+get"
        ]
    );
    assert_eq!(users[0].passwords, None);
}

#[test]
fn a_bad_label_is_left_out_and_named() {
    let spec =
        "{shards: 1, metadata: {labels: {example.com/team: pay, cost: 'two words', valkey.io/role: x}}}";
    assert_eq!(
        Vec::from_iter(checked(spec).metadata.labels.into_keys()),
        ["example.com/team"]
    );
    assert!(problem(spec).contains("\"cost\" is left out"));
}

#[test]
fn an_integer_past_32_bits_is_read() {
    let spec =
        checked("{shards: 2, config: {maxmemory: 4294967296}, rollout: {maxParallelShards: 4294967296}}");
    assert_eq!(spec.config.unwrap().live["maxmemory"], "4294967296");
    assert_eq!(
        (spec.rollout.max_parallel_shards, spec.rollout.problem),
        (4_294_967_296, None)
    );
}

#[test]
fn a_user_that_is_refused_makes_no_common_name_a_login() {
    let logs_in_by_name = |source: &str| {
        let users = "users: [{name: a, certificate: {secretName: a}}]";
        checked(&format!(
            "{{shards: 1, tls: {{enabled: true, {source}}}, {users}}}"
        ))
        .transport()
        .certificate_users
    };
    assert!(logs_in_by_name("issuerRef: {name: i}"));
    assert!(!logs_in_by_name("existingSecret: s"));
}

#[test]
fn a_fault_in_one_user_or_setting_leaves_the_other_logins_readable() {
    let spec = checked(
        "{shards: 1, config: {Port: '1', RequirePass: new}, users: [{name: a, keys: {readOnly: ['a b']}}, {name: b}]}",
    );
    assert_eq!(
        spec.each_user.iter().map(Result::is_ok).collect::<Vec<_>>(),
        [false, true]
    );
    assert_eq!(
        (spec.config.is_ok(), spec.requirepass.as_deref()),
        (false, Some("new"))
    );
}

#[test]
fn a_spelling_with_one_meaning_is_taken() {
    let spec = checked(
        "{shards: 1, tls: {enabled: true, issuerRef: {name: i}, certificate: {duration: 90d, renewBefore: 1.5d30m}},
          config: {maxmemory: 256Mi, maxmemory-policy: allkeys_lru, appendonly: true, requirepass: 1Gi,
                   client-output-buffer-limit: replica 1.5Gi 64mb 60}}",
    );
    let values = [
        "yes",
        "replica 1610612736 64mb 60",
        "268435456",
        "allkeys-lru",
        "1Gi",
    ];
    assert_eq!(
        Vec::from_iter(spec.config.as_ref().unwrap().live.values()),
        values
    );
    let options = &spec.issuer().unwrap().options;
    assert_eq!(
        options.duration.as_deref().zip(options.renew_before.as_deref()),
        Some(("2160h0m0s", "36h30m0s"))
    );
}

#[test]
fn what_would_not_run_as_written_is_named() {
    for (field, named) in [
        (
            "containers: [{name: server, args: [--loadmodule, /m.so]}]",
            "config.loadmodule",
        ),
        ("config: {save: [900, 1]}", "is a list or a map"),
        ("config: {tls-alt-cert-file: /a.crt}", "second certificate"),
    ] {
        let problem = problem(&format!("{{shards: 1, {field}}}"));
        assert!(problem.contains(named), "{field} gave {problem:?}");
    }
}

#[test]
fn a_setting_that_valkey_9_2_takes_only_at_its_start_needs_a_restart() {
    let config = checked("{shards: 1, config: {forkless-infrastructure-enabled: 'yes'}}")
        .config
        .unwrap();
    assert!(config.live.is_empty() && config.startup.len() == 1);
}
