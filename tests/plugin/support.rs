//! `report`, `cli` and completion.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::json;

use crate::harness::*;

#[test]
fn a_report_holds_no_password_and_survives_a_missing_permission() {
    let config = json!({"requirepass": "hunter2-a", "masterauth": 424_242_424, "loadmodule": "m hunter2-b", "maxmemory": "1gb"});
    let changes = [
        ("/spec/config", config),
        (
            "/spec/containers",
            json!([{"name": "sidecar", "env": [{"name": "A", "value": "hunter2-c"}]}]),
        ),
        ("/spec/exporter", json!({"args": ["--password=hunter2-d"]})),
        (
            "/spec/users",
            json!([{"name": "app", "permissions": ">hunter2-e"}]),
        ),
        ("/spec/metadata", json!({"annotations": {"a": "hunter2-f"}})),
        (
            "/metadata/annotations",
            json!({"kubectl.kubernetes.io/last-applied-configuration": "hunter2-g"}),
        ),
        (
            TLS_READY,
            condition("TLSReady", "False", "SettingRejected", "It refused hunter2-a."),
        ),
    ];
    let ended = json!({"terminated": {"exitCode": 1, "message": "hunter2-h"}});
    let pod = json!({
        "metadata": {"name": "valkey-c-0-0"},
        "spec": {"nodeName": "n1", "containers": [{"name": "sidecar", "args": ["hunter2-i"]}]},
        "status": {"containerStatuses": [{"name": "sidecar", "lastState": ended}]},
    });
    let event =
        |pod| json!({"metadata": {}, "involvedObject": {"kind": "Pod", "name": pod}, "reason": "BackOff"});
    let world = World::new();
    world.on("GET", CLUSTER, [with(cluster(), changes)]);
    world.on("GET", PODS, [list([pod])]);
    world.on(
        "GET",
        "/api/v1/namespaces/shop/events",
        [list([event("valkey-c-0-0"), event("valkey-c-two-0-0")])],
    );
    world.on(
        "GET",
        "/apis/apps/v1/namespaces/shop/statefulsets",
        [failure(403, "not for you")],
    );

    let run = world.run("report c --file - -o json").expect(0, &["not for you"]);
    assert!(
        !run.stdout.contains("hunter2") && !run.stdout.contains("424242424"),
        "{}",
        run.stdout
    );
    let report = run.json();
    assert_eq!(report["spec"]["config"]["maxmemory"], "1gb");
    assert_eq!(report["pods"]["valkey-c-0-0"]["node"], "n1");
    assert_eq!(report["events"].as_array().unwrap().len(), 1);

    let said = world
        .run("report c")
        .expect(0, &["Wrote valkey-report-c-"])
        .stdout;
    let file = said.split(' ').nth(1).unwrap().trim_end_matches('.');
    assert!(
        fs::read_to_string(world.directory.join(file))
            .unwrap()
            .contains("valkey-c-0-0 BackOff")
    );
}

#[test]
fn a_report_has_the_internal_ca_beside_a_secret_of_ones_own() {
    let tls = json!({"enabled": true, "existingSecret": "own", "internalCA": {"managed": true}});
    let peer = json!({"metadata": {"name": "valkey-c-peer"}, "spec": {"secretName": "valkey-c-peer", "issuerRef": {"name": "i"}}});
    let event = json!({"metadata": {}, "involvedObject": {"kind": "Certificate", "name": "valkey-c-peer"}, "reason": "Issuing"});
    let world = World::new();
    world.on("GET", CLUSTER, [with(cluster(), [("/spec/tls", tls)])]);
    world.on(
        "GET",
        "/apis/cert-manager.io/v1/namespaces/shop/certificates",
        [list([peer])],
    );
    world.on("GET", "/api/v1/namespaces/shop/events", [list([event])]);
    let report = world
        .run("report c --file - -o json")
        .expect(0, &["valkey-c-peer Issuing"])
        .json();
    assert!(report["certificates"]["valkey-c-peer"].is_object(), "{report}");
}

#[test]
fn cli_passes_the_arguments_and_the_exit_code_through_kubectl() {
    let world = World::new();
    world.on(
        "GET",
        CLUSTER,
        [with(cluster(), [("/status/nodes/0/role", json!("unknown"))])],
    );
    world.run("cli c").expect(2, &["cannot run kubectl"]);
    // A shell stands in for kubectl, and takes its first argument for the name of a script.
    symlink("/bin/sh", world.directory.join("kubectl")).unwrap();
    world.write("exec", "printf '<%s>' \"$@\"; exit 7");
    let phrases = [
        "<--namespace><shop>",
        "<--context><shop>",
        "<valkey-c-1-1><--></bin/sh></etc/valkey/cli.sh><-e><-n><a b>",
    ];
    Run::of(world.command("cli c --context shop -- -n").arg("a b")).expect(7, &phrases);
    world
        .run("cli c --pod valkey-c-0-1")
        .expect(7, &["<valkey-c-0-1>"]);
    world
        .run("cli c --pod valkey-d-0-1")
        .expect(2, &["not a pod of c"]);
}

#[test]
fn kubectl_is_offered_commands_flags_values_and_cluster_names() {
    let world = World::new();
    world.on(
        "GET",
        "/apis/valkey.io/v1alpha1/namespaces/other/valkeyclusters",
        [list([cluster()])],
    );
    let complete = |typed: &str, partial: &str| {
        Run::of(world.command(&format!("__complete {typed}")).arg(partial)).stdout
    };
    assert_eq!(complete("", "res"), "restart\nresume\n:4\n");
    assert_eq!(complete("rotate", "--d"), "--dry-run\n:4\n");
    assert_eq!(complete("status -o", ""), "json\nyaml\n:4\n");
    assert_eq!(complete("rotate -n other", ""), "c\n:4\n");
    assert_eq!(complete("rotate -n other c", ""), ":4\n");
    assert_eq!(complete("check --cert", ""), ":0\n");
    assert_eq!(complete("", "roo"), "roots\n:4\n");
    assert_eq!(complete("roots --ca", ""), ":0\n");
    assert_eq!(complete("rotate", "--se"), "--selector\n:4\n");
    assert_eq!(complete("rotate -n other -l", ""), ":4\n");
    assert_eq!(complete("rotate -n other -l team=a", ""), ":4\n");

    let link = world.directory.join("kubectl_complete-valkey");
    symlink(env!("CARGO_BIN_EXE_kubectl-valkey"), &link).unwrap();
    assert_eq!(Run::of(Command::new(link).arg("sta")).stdout, "status\n:4\n");
}

#[test]
fn bash_completes_with_the_script() {
    let world = World::new();
    world.write("script", world.run("completion bash").expect(0, &[]).stdout);
    let session = "source ./script; COMP_WORDS=(kubectl-valkey rotate --dr); COMP_CWORD=2; \
                   $(complete -p kubectl-valkey | sed 's/.*-F \\([^ ]*\\).*/\\1/') kubectl-valkey --dr rotate; echo $COMPREPLY";
    Run::of(
        Command::new("bash")
            .args(["-c", session])
            .current_dir(&world.directory),
    )
    .expect(0, &["--dry-run"]);
}
