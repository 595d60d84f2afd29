//! `status`: what the operator last saw. Each node's fingerprint comes from its own handshake.

use std::cmp::Ordering;

use jiff::Timestamp;
use serde::Serialize;
use valkey_tls_operator::api::{
    InjectionState, NodeStatus, Phase, ResourceKind, ServedStatus, ShardStatus, TlsMode, TlsStatus,
};
use valkey_tls_operator::spec::{InternalCa, Source, Spec};

use crate::connect::Connection;
use crate::outcome::{Exit, Outcome};
use crate::output::{self, Tone, field, short, table, table_without};
use crate::summary::{Summary, is_about_access};
use crate::{approve, args, fleet, kinds, lookup, status_data, status_tables, time};

#[derive(Serialize)]
struct List {
    items: Vec<Summary>,
}

pub async fn run(connection: &Connection, args: &args::Status) -> Outcome<Exit> {
    let now = Timestamp::now();
    if let Some(name) = &args.name {
        let summary = Summary::new(&lookup::find(connection, name).await?, now);
        output::print(&match args.output {
            Some(format) => output::serialise(format, &summary)?,
            None => details(&summary, now),
        });
        return Ok(Exit::success_if(summary.healthy));
    }
    list(connection, args, now).await
}

async fn list(connection: &Connection, args: &args::Status, now: Timestamp) -> Outcome<Exit> {
    let selection = args::Selection {
        selector: None,
        all_namespaces: args.all_namespaces,
    };
    let place = if args.all_namespaces {
        String::new()
    } else {
        format!(" {}", connection.describe(&selection))
    };
    let lists = lookup::list(connection, &ResourceKind::ALL, &selection).await?;
    let mut items: Vec<_> = lists
        .resources()
        .map(|resource| Summary::new(resource, now))
        .collect();
    items.sort_by(soonest_expiry_first);
    let exit = Exit::success_if(items.iter().all(|item| item.healthy));
    match args.output {
        Some(format) => output::print(&output::serialise(format, &List { items })?),
        None if !items.is_empty() => output::print(&overview(&items, now)),
        None => output::remark(&format!("No {} found{place}.", lists.any_kind())),
    }
    lists.remark_on_forbidden(&place);
    Ok(exit)
}

/// Resources with no certificate go last.
fn soonest_expiry_first(a: &Summary, b: &Summary) -> Ordering {
    (a.expires.is_none().cmp(&b.expires.is_none()))
        .then(a.expires.cmp(&b.expires))
        .then(a.namespace.cmp(&b.namespace))
        .then(a.name.cmp(&b.name))
}

fn state(summary: &Summary) -> String {
    let tone = if !summary.healthy {
        Tone::Bad
    } else if summary.waiting_for.is_some() {
        Tone::Busy
    } else {
        Tone::Good
    };
    let state = match summary.status.state {
        Some(state) => format!("{state:?}"),
        None => "Unknown".to_owned(),
    };
    let paused = summary.paused.then(|| "paused".to_owned());
    let holds: Vec<_> = paused.into_iter().chain(fleet::tags(summary)).collect();
    tone.paint(if holds.is_empty() {
        state
    } else {
        format!("{state} ({})", holds.join(", "))
    })
}

fn ready_shards(summary: &Summary) -> String {
    format!(
        "{}/{}",
        summary.status.ready_shards.unwrap_or(0),
        summary.spec.shards
    )
}

fn tls_mode(summary: &Summary) -> &'static str {
    match summary.tls().and_then(|tls| tls.mode) {
        Some(TlsMode::Plaintext) => "Plaintext",
        Some(TlsMode::Mixed) => "Mixed",
        Some(TlsMode::Tls) => "TLS",
        Some(TlsMode::Mutual) => "mTLS",
        None => "-",
    }
}

fn overview(items: &[Summary], now: Timestamp) -> String {
    let row = |item: &Summary| {
        let note = item
            .problems
            .first()
            .or(item.waiting_for.as_ref())
            .or(item.warnings.first());
        [
            item.namespace.clone(),
            item.name.clone(),
            state(item),
            ready_shards(item),
            tls_mode(item).into(),
            item.status.updated.clone().unwrap_or("-".into()),
            time::cell(item.tls().and_then(|tls| tls.renewal_time), now),
            time::cell(item.expires, now),
            item.kind.to_string(),
            note.cloned().unwrap_or_default(),
        ]
    };
    let heading = [
        "NAMESPACE",
        "NAME",
        "STATE",
        "SHARDS",
        "TLS",
        "UPDATED",
        "RENEWS",
        "EXPIRES",
        "KIND",
        "NOTE",
    ];
    table(heading, items.iter().map(row))
}

fn heading(summary: &Summary) -> String {
    let Summary {
        kind,
        namespace,
        name,
        ..
    } = summary;
    let label = if kind.is_cluster() {
        "Cluster".to_owned()
    } else {
        kind.to_string()
    };
    let mut text = field(&label, format!("{namespace}/{name}"));
    if kinds::has_shards(*kind) {
        let shards = ready_shards(summary);
        text += &field("State", format!("{}, {shards} shards serving", state(summary)));
    } else {
        let service = summary.spec.names.client_service();
        let primary = match summary.routed_pod(0) {
            Some(pod) => format!("{pod}, behind Service {service}"),
            None => format!("none, so Service {service} does not serve"),
        };
        text += &field("State", state(summary));
        text += &field("Primary", primary);
    }
    text
}

fn details(summary: &Summary, now: Timestamp) -> String {
    let mut text = heading(summary);
    for problem in &summary.problems {
        text += &field("Problem", Tone::Bad.paint(problem));
    }
    for warning in &summary.warnings {
        let tone = if is_about_access(warning) {
            Tone::Bad
        } else {
            Tone::Busy
        };
        text += &field("Warning", tone.paint(warning));
    }
    if let Some(waiting_for) = &summary.waiting_for {
        text += &field("In progress", Tone::Busy.paint(waiting_for));
    }
    for line in [fleet::pause_note(summary), fleet::turn_note(summary)]
        .into_iter()
        .flatten()
    {
        text += &field("Fleet", Tone::Busy.paint(line));
    }
    if let Some(reminder) = approve::reminder(summary) {
        text += &field("To do", Tone::Busy.paint(reminder));
    }
    text += &status_data::lines(summary, now);
    text += &field("TLS", format!("{}{}", tls_mode(summary), source(&summary.spec)));
    if let Some(tls) = summary.tls() {
        text += &certificate(tls, now);
    }
    if let Some(InternalCa { issuer, is_managed }) = summary.spec.internal_ca() {
        let managed = if *is_managed { ", managed" } else { "" };
        text += &field("Internal CA", format!("{} {}{managed}", issuer.kind, issuer.name));
    }
    if let Some(sentinels) = &summary.status.sentinel {
        let needed = sentinels.needed;
        text += &field(
            "Sentinels",
            format!("{} in touch, and a failover takes {needed}", sentinels.ready),
        );
    }
    for endpoint in summary.status.external_endpoints.iter().flatten() {
        text += &field("Outside", format!("{}:{}", endpoint.host, endpoint.port));
    }
    if !summary.injections().is_empty() {
        text += &field("Injections", current_injections(summary));
    }
    if let Some(shards) = summary
        .status
        .shards
        .as_deref()
        .filter(|shards| !shards.is_empty())
    {
        text += &format!("\n{}", services(shards));
    }
    if !summary.status.nodes.is_empty() {
        text += &format!("\n{}", nodes(summary, now));
    }
    text += &status_tables::roots(summary, now);
    text += &status_tables::passwords(summary, now);
    text += &status_tables::certificates(summary, now);
    text += &status_tables::injections(summary);
    text + &status_tables::history(summary, now)
}

fn current_injections(summary: &Summary) -> String {
    let all = summary.injections();
    let current = all
        .iter()
        .filter(|injection| injection.state == InjectionState::Current);
    format!("{}/{} current", current.count(), all.len())
}

fn source(spec: &Spec) -> String {
    match spec.tls.as_ref().map(|tls| &tls.source) {
        Some(Source::Issuer(issuer)) => format!(", from {} {}", issuer.kind, issuer.name),
        Some(Source::Secret { name, .. }) => format!(", from Secret {name}"),
        None => String::new(),
    }
}

fn certificate(tls: &TlsStatus, now: Timestamp) -> String {
    let Some(wanted) = &tls.fingerprint else {
        return String::new();
    };
    // While no node answers, or under an earlier operator, status has only what nodes are to serve.
    let served = tls.served.clone().unwrap_or_else(|| ServedStatus {
        fingerprint: wanted.clone(),
        serial: String::new(),
        revision: tls.revision,
        not_before: tls.not_before,
        not_after: tls.not_after,
    });
    let next = next_certificate(tls, &served, now);
    let renewal = tls.renewal_time.filter(|_| next.is_none());

    let mut text = String::new();
    if let Some(issuer) = &tls.issuer {
        text += &field("Issuer", issuer);
    }
    text += &field("Certificate", served_certificate(tls, &served));
    if let (Some(start), Some(end)) = (served.not_before, served.not_after) {
        let is_renewing = next.is_some() || renewal.is_some_and(|renewal| renewal <= now);
        let tone = if end <= now {
            Tone::Bad
        } else if is_renewing {
            Tone::Busy
        } else {
            Tone::Good
        };
        text += &field("Life", tone.paint(time::life_bar(start, end, renewal, now)));
    }
    if let Some(renewal) = renewal {
        text += &field("Renewal", time::date(renewal, now));
    }
    if let Some(expiry) = served.not_after {
        text += &field("Expiry", time::date(expiry, now));
    }
    if let Some(next) = next {
        text += &field("Next", next);
    }
    text
}

fn served_certificate(tls: &TlsStatus, served: &ServedStatus) -> String {
    let mut facts = vec![short(&served.fingerprint).to_owned()];
    if let Some(revision) = served.revision {
        facts.push(format!("revision {revision}"));
    }
    if let Some(phase) = tls.phase.filter(|phase| *phase != Phase::Current) {
        facts.push(format!("phase {phase:?}"));
    }
    facts.join(", ")
}

/// A newer certificate than the served one. While its CA is being trusted, status has only its revision.
fn next_certificate(tls: &TlsStatus, served: &ServedStatus, now: Timestamp) -> Option<String> {
    let mut facts = Vec::new();
    if let Some(wanted) = &tls.fingerprint
        && *wanted != served.fingerprint
    {
        facts.push(short(wanted).to_owned());
        facts.extend(tls.revision.map(|revision| format!("revision {revision}")));
        if let Some(end) = tls.not_after {
            facts.push(format!("expires {}", time::relative(end, now)));
        }
    } else if let Some(latest) = tls.revision
        && served.revision.is_some_and(|own| own < latest)
    {
        facts.push(format!("revision {latest}"));
    }
    (!facts.is_empty()).then(|| format!("{}, not on every node yet", facts.join(", ")))
}

fn services(shards: &[ShardStatus]) -> String {
    let rows = shards.iter().map(|shard| {
        [
            shard.index.to_string(),
            shard.service.clone(),
            shard.primary.clone().unwrap_or("-".into()),
        ]
    });
    table(["SHARD", "SERVICE", "PRIMARY"], rows)
}

fn nodes(summary: &Summary, now: Timestamp) -> String {
    let is_next_waiting = summary
        .tls()
        .is_some_and(|tls| tls.phase == Some(Phase::AwaitingClients));
    let row = |node: &NodeStatus| {
        let serves = match node.fingerprint.as_deref() {
            Some(own) if Some(own) == summary.fingerprint() && !is_next_waiting => {
                Tone::Good.paint(format!("{} current", short(own)))
            }
            Some(own) => Tone::Busy.paint(format!("{} old", short(own))),
            None => "-".into(),
        };
        [
            shard_cell(node.shard),
            node.pod.clone(),
            node.role.clone(),
            serves,
            time::cell(node.not_after, now),
        ]
    };
    table_without(
        summary.needless_column(),
        ["SHARD", "POD", "ROLE", "SERVES", "EXPIRES"],
        summary
            .nodes()
            .into_iter()
            .chain(summary.status.sentinels())
            .map(row),
    )
}

/// A Sentinel is of no shard.
fn shard_cell(shard: i32) -> String {
    if shard < 0 { "-".into() } else { shard.to_string() }
}
