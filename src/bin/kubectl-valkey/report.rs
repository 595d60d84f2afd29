//! `report`: one file for a bug report. It reads no Secret and no log, and blanks free-form values.

use std::path::PathBuf;

use jiff::Timestamp;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{Event, Pod};
use kube::ResourceExt;
use kube::api::ListParams;
use serde::Serialize;
use serde_json::{Value, json};
use valkey_tls_operator::api::ValkeyCluster;
use valkey_tls_operator::api::cert_manager::{Certificate, CertificateRequest};
use valkey_tls_operator::model::names::Names;

use crate::args::{Format, Report};
use crate::connect::{Connection, Kind, of_cluster};
use crate::outcome::{Exit, Failure, Outcome};
use crate::output;
use crate::status::Summary;

const REDACTED: &str = "(redacted)";
const MOST_EVENTS: usize = 200;

pub async fn run(connection: &Connection, args: &Report) -> Outcome<Exit> {
    let now = Timestamp::now();
    let cluster: ValkeyCluster = connection.get(&args.name).await?;
    let summary = Summary::new(&cluster, now);
    let version = connection
        .call("read the version", connection.client.apiserver_version())
        .await;
    let mut spec = json!(cluster.spec);
    let passwords = redact(&mut spec);
    let ours = of_cluster(&args.name);

    let mut report = json!({
        "time": now,
        "pluginVersion": env!("CARGO_PKG_VERSION"),
        "kubernetesVersion": part(version.map(|version| version.git_version)),
        "generation": cluster.metadata.generation,
        "spec": spec,
        "summary": summary,
        "statefulSets": objects(connection, &ours, |set: &StatefulSet| json!({"status": set.status})).await,
        "pods": objects(connection, &ours, describe_pod).await,
        "events": part(events(connection, &summary.spec.names).await),
    });
    if summary.spec.issuer().is_some() {
        let certificate =
            |certificate: &Certificate| json!({"spec": certificate.spec, "status": certificate.status});
        let request = |request: &CertificateRequest| json!({"conditions": request.status.as_ref().map(|s| &s.conditions)});
        report["certificates"] = objects(connection, &ours, certificate).await;
        report["certificateRequests"] = objects(connection, &ours, request).await;
    }
    tidy(&mut report, &passwords);
    write(args, &output::serialise(args.output, &report)?, now)
}

fn write(args: &Report, text: &str, now: Timestamp) -> Outcome<Exit> {
    let extension = match args.output {
        Format::Json => "json",
        Format::Yaml => "yaml",
    };
    let default = || {
        format!(
            "valkey-report-{}-{}.{extension}",
            args.name,
            now.strftime("%Y%m%dT%H%M%SZ")
        )
        .into()
    };
    let path: PathBuf = args.file.clone().unwrap_or_else(default);
    if path.as_os_str() == "-" {
        output::print(text);
    } else {
        let file = path.display();
        std::fs::write(&path, text)
            .map_err(|error| Failure::error(format!("cannot write {file}: {error}")))?;
        output::print(&format!(
            "Wrote {file}. It holds names and addresses, so read it before you share it."
        ));
    }
    Ok(Exit::Success)
}

/// A part that cannot be read, say for want of a permission, does not cost the rest.
fn part(outcome: Outcome<impl Serialize>) -> Value {
    outcome.map_or_else(|failure| json!({"error": failure.message}), |value| json!(value))
}

async fn objects<K: Kind>(
    connection: &Connection,
    filter: &ListParams,
    describe: impl Fn(&K) -> Value,
) -> Value {
    let by_name =
        |items: Vec<K>| Value::from_iter(items.iter().map(|item| (item.name_any(), describe(item))));
    part(connection.list(filter).await.map(by_name))
}

fn describe_pod(pod: &Pod) -> Value {
    let mut status = json!(pod.status);
    // A container's last words can be the end of its log.
    for list in [
        "containerStatuses",
        "initContainerStatuses",
        "ephemeralContainerStatuses",
    ] {
        for container in status
            .get_mut(list)
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            for path in ["/state/terminated/message", "/lastState/terminated/message"] {
                container.pointer_mut(path).into_iter().for_each(blank);
            }
        }
    }
    json!({
        "created": pod.metadata.creation_timestamp,
        "deleted": pod.metadata.deletion_timestamp,
        "labels": pod.labels(),
        "node": pod.spec.as_ref().map(|spec| &spec.node_name),
        "status": status,
    })
}

async fn events(connection: &Connection, names: &Names) -> Outcome<Vec<String>> {
    let is_ours = |event: &Event| {
        let name = event.involved_object.name.as_deref().unwrap_or_default();
        match event.involved_object.kind.as_deref() {
            Some("ValkeyCluster") => name == names.cluster,
            Some("Pod") => names.place_of(name).is_some(),
            Some("PersistentVolumeClaim") => name
                .strip_prefix("data-")
                .is_some_and(|pod| names.place_of(pod).is_some()),
            Some("StatefulSet") => names.place_of(&format!("{name}-0")).is_some(),
            Some("Certificate") => name == names.certificate(),
            _ => false,
        }
    };
    let line = |event: Event| {
        let time = event
            .last_timestamp
            .map(|time| time.0)
            .or(event.event_time.map(|time| time.0));
        let words = [
            event.type_,
            event.involved_object.name,
            event.reason,
            event.message,
        ];
        (
            time.unwrap_or_default(),
            words.map(Option::unwrap_or_default).join(" "),
        )
    };
    let all = connection.list::<Event>(&ListParams::default()).await?;
    let mut lines: Vec<_> = all.into_iter().filter(is_ours).map(line).collect();
    lines.sort_by_key(|(time, _)| *time);
    let newest = &lines[lines.len().saturating_sub(MOST_EVENTS)..];
    Ok(newest
        .iter()
        .map(|(time, words)| format!("{time:.0} {words}"))
        .collect())
}

/// Blanks the parts of a spec where people put passwords, and gives those that surely are.
fn redact(spec: &mut Value) -> Vec<String> {
    let mut passwords = Vec::new();
    for (name, value) in spec
        .get_mut("config")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flatten()
    {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let name = name.to_ascii_lowercase();
        if ["pass", "auth", "secret", "token"]
            .iter()
            .any(|word| name.contains(word))
            && !is_switch(&text)
        {
            passwords.push(text);
            blank(value);
        } else if !(is_switch(&text) || is_quantity(&text) || name == "maxmemory-policy") {
            blank(value);
        }
    }
    for container in spec
        .get_mut("containers")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        let fields = container.as_object_mut().into_iter().flatten();
        let is_safe = |name: &str| ["name", "image", "resources", "securityContext"].contains(&name);
        fields
            .filter(|(name, _)| !is_safe(name))
            .for_each(|(_, value)| blank(value));
    }
    for user in spec
        .get_mut("users")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        user.get_mut("permissions").into_iter().for_each(blank);
    }
    for path in ["/exporter/args", "/metadata/annotations"] {
        spec.pointer_mut(path).into_iter().for_each(blank);
    }
    passwords.retain(|password| !password.is_empty());
    passwords
}

fn is_switch(text: &str) -> bool {
    ["yes", "no"].contains(&text)
}

fn is_quantity(text: &str) -> bool {
    text.to_ascii_lowercase()
        .trim_end_matches(['k', 'm', 'g', 'b'])
        .parse::<i64>()
        .is_ok()
}

fn blank(value: &mut Value) {
    if !value.is_null() {
        *value = REDACTED.into();
    }
}

/// Drops nulls, and takes the passwords out of any message that quotes one.
fn tidy(value: &mut Value, passwords: &[String]) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(|field| tidy(field, passwords));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| tidy(item, passwords)),
        Value::String(text) => passwords
            .iter()
            .for_each(|password| *text = text.replace(password, REDACTED)),
        _ => {}
    }
}
