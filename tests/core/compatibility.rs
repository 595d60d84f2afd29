//! A change that fails one of these would restart or reconfigure users' pods at an upgrade.

use kube::CustomResourceExt;
use serde_json::Value;
use valkey_tls_operator::api::ValkeyCluster;
use valkey_tls_operator::model::digest::without_nulls;
use valkey_tls_operator::model::state::StoredState;
use valkey_tls_operator::render::{is_applied, pod_inputs};

use crate::checked;

#[test]
fn the_hash_of_a_pod_spec_never_changes() {
    let spec = checked(
        "{shards: 1, resources: {limits: {memory: 1Gi}}, config: {databases: '2', hz: '20'}, exporter: {enabled: true},
          scheduling: {nodeSelector: {a: b}}}",
    );
    assert_eq!(
        pod_inputs(&spec, "valkey/valkey:9.1.0").unwrap(),
        "ba69cb965dab0cc5"
    );
}

/// Stored by the operator in the middle of a change of CA.
#[test]
fn state_of_format_1_opens_whole() {
    let stored: Value = serde_json::from_str(include_str!("format-1.json")).unwrap();
    let state: StoredState = serde_json::from_value(stored.clone()).unwrap();
    assert!(is_applied(&stored, &without_nulls(&state)));
    assert_eq!(state.bundle_id(), "trust-ae7fcd8e804c36df");
}

#[test]
fn no_new_field_is_required() {
    let crd = serde_json::json!(ValkeyCluster::crd());
    let parts = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"];
    assert_eq!(parts["spec"]["required"], serde_json::json!(["shards"]));
    assert_eq!(
        parts["status"]["required"],
        serde_json::json!(["conditions", "nodes"])
    );
}

/// Release 0.1.0 offered these paths. Those in `api` and `pki` have not moved.
#[allow(unused_imports)]
mod released_paths {
    use valkey_tls_operator::cli::Cli;
    use valkey_tls_operator::digest::{sha256, short, without_nulls};
    use valkey_tls_operator::keyring::{KeyPair, Keyring};
    use valkey_tls_operator::kind::Kind;
    use valkey_tls_operator::manifests::{crd, to_yaml, vendored_crds};
    use valkey_tls_operator::names::{
        ACKNOWLEDGE_DATA_LOSS, BUS_PORT, CA_KEY, CLIENT_PORT, CLUSTER_LABEL, EXPORTER_PORT, ISSUER_VERSION,
        InternalUser, MANAGED_BY_LABEL, MOUNT_REFRESHED, Names, OPERATOR, PING_INTERVAL, POD_INPUTS,
        RECORD_USER, REISSUED_FOR, RENDERED, RESTART_REQUESTED, ROLE_LABEL, SCRATCH_PORT, SERVER_CONTAINER,
        SERVING_MOUNT, SHARD_LABEL, claim_of, replication_user,
    };
    use valkey_tls_operator::plan::{Action, Failover, Plan, Step, plan};
    use valkey_tls_operator::reason::{Note, Reason};
    use valkey_tls_operator::render::valkey_conf::{
        AOF_FOLDER, AclUser, SOCKET, data_file, live_settings, main_file, migration_user, record_rules,
        recorded_user, recorded_users, replication_file, replication_user as _, settings_file, users,
    };
    use valkey_tls_operator::render::{
        Desired, EXPORTER_PASSWORD_KEY, PASSWORD_KEY, PASSWORDS_KEY, Renderer, STATE_KEY, is_applied,
        pod_inputs, requested_names,
    };
    use valkey_tls_operator::renewal_patch;
    use valkey_tls_operator::serving::{
        DataLoss, FORMAT, Identity, Serving, Settings, Staged, TrustedRoot, later, whole_seconds,
    };
    use valkey_tls_operator::snapshot::{
        Certificate, ClientCertificate, Credentials, DNS_PATIENCE, Dns, Issuance, IssuerCheck, IssuerState,
        Member, MountRefresh, Offer, Pod, Rejection, Request, Shard, Snapshot, Workload,
    };
    use valkey_tls_operator::source::{KeyNames, Refusal, SecretData, judge, missing_keys};
    use valkey_tls_operator::spec::{
        Config, Defaults, Issuer, Metadata, Passwords, REFUSED_SETTINGS, Rollout, Source, Spec, Tls, User,
    };
    use valkey_tls_operator::status::{Before, Outcome, Report, report, report_failure};
    use valkey_tls_operator::topology::{
        Memory, Migration, Node, NodeId, Peer, Peers, Record, Replies, SLOT_COUNT, Served, Slots, parse_node,
    };
    use valkey_tls_operator::wire::{ClientCertificates, Files, Transport, Wire, certificate_file, key_file};
}

#[test]
fn a_node_is_parsed_as_released() {
    use valkey_tls_operator::names::replication_user;
    use valkey_tls_operator::topology::{Replies, parse_node};

    let replies = Replies {
        cluster_nodes: "a 10.0.0.1:0@1,valkey-c-3-0.x myself,master - 0 0 1 connected 0-9\n".into(),
        info: "cluster_state:ok\r\ndb0:keys=4,expires=0\r\n".into(),
        users: vec![replication_user(3)],
        ..Replies::default()
    };
    let node = parse_node(&replies).unwrap();
    assert_eq!(
        (node.role(), node.keys, node.myself.epoch),
        (Some("primary"), 4, 1)
    );
    assert!(node.cluster_ok && node.serves_replicas);
}
