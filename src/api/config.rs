//! The schema of `spec.config`, and how its values are read.

use std::borrow::Cow;
use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value, json};

pub const REQUIREPASS: &str = "requirepass";

/// Settings that would break the operator.
pub const REFUSED_SETTINGS: &[&str] = &[
    "aclfile",
    "appenddirname",
    "appendfilename",
    "bind",
    "bind-source-addr",
    "cluster-allow-replica-migration",
    "cluster-announce-bus-port",
    "cluster-announce-client-ipv4",
    "cluster-announce-client-ipv6",
    "cluster-announce-client-port",
    "cluster-announce-client-tls-port",
    "cluster-announce-hostname",
    "cluster-announce-ip",
    "cluster-announce-port",
    "cluster-announce-tls-port",
    "cluster-config-file",
    "cluster-enabled",
    "cluster-ping-interval",
    "cluster-port",
    "cluster-preferred-endpoint-type",
    "daemonize",
    "dbfilename",
    "dir",
    "include",
    "masterauth",
    "masteruser",
    "port",
    "primaryauth",
    "primaryuser",
    "protected-mode",
    "replica-announce-ip",
    "replica-announce-port",
    "replicaof",
    "slave-announce-ip",
    "slave-announce-port",
    "slaveof",
    "tls-auth-clients",
    "tls-auth-clients-user",
    "tls-auto-reload-interval",
    "tls-ca-cert-dir",
    "tls-ca-cert-file",
    "tls-cert-file",
    "tls-client-cert-file",
    "tls-client-key-file",
    "tls-client-key-file-pass",
    "tls-cluster",
    "tls-key-file",
    "tls-key-file-pass",
    "tls-port",
    "tls-replication",
    "unixsocket",
    "unixsocketgroup",
    "unixsocketperm",
    "user",
];

/// YAML reads an unquoted `yes` as a boolean, and a schema has no type for "text, number or boolean".
/// So values are untyped, and CEL sees only the settings that are declared.
pub struct Values;

impl JsonSchema for Values {
    fn schema_name() -> Cow<'static, str> {
        "Config".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": declared_settings()})
    }
}

fn declared_settings() -> Map<String, Value> {
    let mut declared = Map::new();
    for name in REFUSED_SETTINGS {
        let rule =
            json!({"rule": "false", "message": format!("config: {name} is set by the operator; remove it")});
        let refused = json!({"x-kubernetes-int-or-string": true, "x-kubernetes-validations": [rule]});
        declared.insert((*name).to_owned(), refused);
    }
    // As a boolean, a password would have lost its spelling.
    declared.insert(
        REQUIREPASS.to_owned(),
        json!({"x-kubernetes-int-or-string": true}),
    );
    declared
}

/// Reads any value, since a resource that cannot be read gets no renewal. The spec's check refuses the bad ones.
pub fn values<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<Option<BTreeMap<String, IntOrString>>, D::Error> {
    let setting = |(name, value): (String, Value)| Some((name, as_setting(value)?));
    let written = Option::<BTreeMap<String, Value>>::deserialize(input)?;
    Ok(written.map(|written| written.into_iter().filter_map(setting).collect()))
}

fn as_setting(value: Value) -> Option<IntOrString> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(on) => IntOrString::String(if on { "yes" } else { "no" }.to_owned()),
        Value::String(text) => IntOrString::String(text),
        Value::Number(number) => super::numbers::fitting(&number),
        Value::Array(_) | Value::Object(_) => IntOrString::String(format!("{value}\n")),
    })
}
