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
use crate::summary::Summary;
use crate::{output, redact};

const MOST_EVENTS: usize = 200;

pub async fn run(connection: &Connection, args: &Report) -> Outcome<Exit> {
    let now = Timestamp::now();
    let cluster: ValkeyCluster = connection.get(&args.name).await?;
    let summary = Summary::new(&cluster, now);
    let version = connection
        .call("read the version", connection.client.apiserver_version())
        .await;
    let mut spec = json!(cluster.spec);
    let passwords = redact::spec(&mut spec);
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
        report["certificates"] = objects(connection, &ours, describe_certificate).await;
        report["certificateRequests"] = objects(connection, &ours, describe_request).await;
    }
    redact::tidy(&mut report, &passwords);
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

async fn events(connection: &Connection, names: &Names) -> Outcome<Vec<String>> {
    let mut events = connection.list::<Event>(&ListParams::default()).await?;
    events.retain(|event| is_ours(event, names));
    events.sort_by_key(time_of);
    let too_old = events.len().saturating_sub(MOST_EVENTS);
    Ok(events.into_iter().skip(too_old).map(event_line).collect())
}

fn is_ours(event: &Event, names: &Names) -> bool {
    let name = event.involved_object.name.as_deref().unwrap_or_default();
    let is_our_pod = |pod: &str| names.place_of(pod).is_some();
    match event.involved_object.kind.as_deref() {
        Some("ValkeyCluster") => name == names.cluster,
        Some("Pod") => is_our_pod(name),
        Some("PersistentVolumeClaim") => name.strip_prefix("data-").is_some_and(is_our_pod),
        Some("StatefulSet") => is_our_pod(&format!("{name}-0")),
        Some("Certificate") => name == names.certificate(),
        _ => false,
    }
}

fn time_of(event: &Event) -> Timestamp {
    let last = event.last_timestamp.as_ref().map(|time| time.0);
    let first = event.event_time.as_ref().map(|time| time.0);
    last.or(first).unwrap_or_default()
}

fn event_line(event: Event) -> String {
    let time = time_of(&event);
    let words = [
        event.type_,
        event.involved_object.name,
        event.reason,
        event.message,
    ];
    format!("{time:.0} {}", words.map(Option::unwrap_or_default).join(" "))
}
