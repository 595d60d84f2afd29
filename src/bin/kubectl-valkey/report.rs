//! `report`: one file for a bug report. It reads no Secret and no log, and blanks free-form values.

use std::path::PathBuf;

use jiff::Timestamp;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{Event, Pod, Service};
use kube::ResourceExt;
use kube::api::ListParams;
use serde::Serialize;
use serde_json::{Value, json};
use valkey_tls_operator::api::cert_manager::{Certificate, CertificateRequest};
use valkey_tls_operator::api::{Resource, ValkeyBackup};
use valkey_tls_operator::model::names::{APPOINTMENT, JOB_OF_LABEL, Names};

use crate::args::{Format, Report};
use crate::connect::{Connection, Kind, belonging_to};
use crate::outcome::{Exit, Failure, Outcome};
use crate::summary::Summary;
use crate::{events, kinds, lookup, output, redact};

const MOST_EVENTS: usize = 200;
const MOST_BACKUPS: usize = 20;

pub async fn run(connection: &Connection, args: &Report) -> Outcome<Exit> {
    let now = Timestamp::now();
    let resource = lookup::find(connection, &args.name).await?;
    let summary = Summary::new(&resource, now);
    let version = connection
        .call("read the version", connection.client.apiserver_version())
        .await;
    let mut spec = written_spec(&resource);
    let passwords = redact::spec(&mut spec);
    let ours = belonging_to(&summary.spec.names);

    let mut report = json!({
        "time": now,
        "pluginVersion": env!("CARGO_PKG_VERSION"),
        "kubernetesVersion": part(version.map(|version| version.git_version)),
        "generation": resource.metadata.generation,
        "spec": spec,
        "summary": summary,
        "statefulSets": objects(connection, &ours, describe_stateful_set).await,
        "pods": objects(connection, &ours, describe_pod).await,
        "events": part(event_lines(connection, &summary.spec.names).await),
    });
    if !resource.kind.is_cluster() {
        report["services"] = objects(connection, &ours, describe_service).await;
    }
    if summary.spec.issuer().is_some() || summary.spec.internal_ca().is_some() {
        report["certificates"] = objects(connection, &ours, describe_certificate).await;
        report["certificateRequests"] = objects(connection, &ours, describe_request).await;
    }
    if resource.spec.backup.is_some() {
        report["backups"] = part(latest_backups(connection, &summary).await);
    }
    if resource.spec.backup.is_some() || summary.status.bootstrap.is_some() {
        let of_jobs = ListParams::default().labels(&format!("{JOB_OF_LABEL}={}", summary.name));
        report["jobPods"] = objects(connection, &of_jobs, describe_pod).await;
    }
    redact::tidy(&mut report, &passwords);
    write(args, &output::serialise(args.output, &report)?, now)
}

/// With the fields of its own kind, and no others.
fn written_spec(resource: &Resource) -> Value {
    let mut spec = json!(resource.spec);
    spec["failover"] = json!(resource.failover);
    spec["sentinel"] = json!(resource.sentinel);
    if !kinds::has_shards(resource.kind) {
        spec["shards"] = Value::Null;
    }
    spec
}

fn write(args: &Report, text: &str, now: Timestamp) -> Outcome<Exit> {
    let extension = match args.output {
        Format::Json => "json",
        Format::Yaml => "yaml",
    };
    let default = || {
        format!(
            "valkey-report-{}-{}.{extension}",
            args.name.name,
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

fn describe_stateful_set(set: &StatefulSet) -> Value {
    json!({"appointment": set.annotations().get(APPOINTMENT), "status": set.status})
}

/// Outside cluster mode, a selector is all that leads clients to the primary.
fn describe_service(service: &Service) -> Value {
    json!({"selector": service.spec.as_ref().map(|spec| &spec.selector)})
}

fn describe_pod(pod: &Pod) -> Value {
    let mut status = json!(pod.status);
    redact::pod_status(&mut status);
    json!({
        "created": pod.metadata.creation_timestamp,
        "deleted": pod.metadata.deletion_timestamp,
        "labels": pod.labels(),
        "node": pod.spec.as_ref().map(|spec| &spec.node_name),
        "status": status,
    })
}

fn describe_certificate(certificate: &Certificate) -> Value {
    json!({"spec": certificate.spec, "status": certificate.status})
}

fn describe_request(request: &CertificateRequest) -> Value {
    json!({"conditions": request.status.as_ref().map(|status| &status.conditions)})
}

/// The status of each, by its name.
async fn latest_backups(connection: &Connection, summary: &Summary) -> Outcome<Value> {
    let mut backups = connection.list::<ValkeyBackup>(&ListParams::default()).await?;
    backups
        .retain(|backup| backup.spec.source.kind == summary.kind && backup.spec.source.name == summary.name);
    backups.sort_by_key(ResourceExt::creation_timestamp);
    let latest = backups.iter().rev().take(MOST_BACKUPS);
    Ok(latest
        .map(|backup| (backup.name_any(), json!(backup.status)))
        .collect())
}

async fn event_lines(connection: &Connection, names: &Names) -> Outcome<Vec<String>> {
    let events = events::about(connection, names).await?;
    let too_old = events.len().saturating_sub(MOST_EVENTS);
    Ok(events.into_iter().skip(too_old).map(event_line).collect())
}

fn event_line(event: Event) -> String {
    let time = events::time_of(&event);
    let words = [
        event.type_,
        event.involved_object.name,
        event.reason,
        event.message,
    ];
    format!("{time:.0} {}", words.map(Option::unwrap_or_default).join(" "))
}
