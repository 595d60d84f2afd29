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
