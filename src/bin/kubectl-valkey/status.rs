//! `status`: what the operator last saw. Each node's fingerprint comes from its own handshake.

use jiff::Timestamp;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use serde::Serialize;
use valkey_tls_operator::api::{
    Condition, NodeStatus, Phase, ServedStatus, TlsMode, TlsStatus, ValkeyCluster, ValkeyClusterStatus,
    Warning,
};
use valkey_tls_operator::model::reason::Reason;
use valkey_tls_operator::spec::{Defaults, Source, Spec};

use crate::args;
use crate::connect::Connection;
use crate::outcome::{Exit, Outcome};
use crate::output::{self, Tone, field, short, table};
use crate::time;

/// One cluster, as `-o json` gives it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub name: String,
    pub namespace: String,
    pub healthy: bool,
    pub paused: bool,
    /// Empty when healthy.
    pub problems: Vec<String>,
    pub warnings: Vec<String>,
    pub waiting_for: Option<String>,
    /// The first expiry among the certificates that nodes serve or, while none answers, are to serve.
    pub expires: Option<Timestamp>,
    pub status: ValkeyClusterStatus,
    #[serde(skip)]
    pub spec: Spec,
    /// Whether the status is about the present spec.
    #[serde(skip)]
    pub is_current: bool,
}

#[derive(Serialize)]
struct List {
    items: Vec<Summary>,
}

impl Summary {
    pub fn new(cluster: &ValkeyCluster, now: Timestamp) -> Self {
        let status = cluster.status.clone().unwrap_or_default();
        let spec = Spec::check(cluster, None, &Defaults::default());
        let is_current =
            cluster.status.is_some() && status.observed_generation >= cluster.metadata.generation;
        let wanted = status.tls.as_ref().and_then(|tls| tls.not_after);
        let served = status.tls.as_ref().and_then(|tls| tls.served.as_ref()?.not_after);
        let expires = served.or(status
            .nodes
            .iter()
            .filter_map(|node| node.not_after)
            .chain(wanted)
            .min());

        let (mut problems, mut warnings) = (Vec::new(), Vec::new());
        // A cause goes before its effects, since the list shows only the first.
        let mut conditions: Vec<_> = status.conditions.iter().collect();
        conditions.sort_by_key(|condition| {
            (
                Some(&condition.reason) != status.reason.as_ref(),
                condition.kind == "Ready",
            )
        });
        for condition in conditions {
            let is = |reason: Reason| condition.reason == reason.as_str();
            match (condition.kind.as_str(), condition.is_true()) {
                ("TLSReady", _) if is(Reason::TLSDisabled) || is(Reason::CertificateValid) => {}
                ("Ready" | "TLSReady", false) | ("Degraded", true) => {
                    problems.push(without_warnings(condition, &status))
                }
                ("TLSReady", true) => warnings.push(describe(condition)),
                _ => {}
            }
        }
        problems.dedup();
        warnings.extend(
            status
                .warnings
                .iter()
                .map(|warning| format!("{}: {}", warning.reason, warning.message)),
        );
        if status.condition("Ready").is_none() {
            problems.push(
                "The operator has not reported on this cluster. Is it running, and watching this namespace?"
                    .into(),
            );
        }
        // A stopped operator leaves its last good status behind.
        if let Some(expiry) = expires.filter(|expiry| *expiry <= now) {
            problems.push(format!("A certificate expired at {}.", time::date(expiry, now)));
        }
        let waiting_for = match status.condition("Progressing") {
            Some(_) if !is_current => Some("The operator has not yet seen the latest spec.".into()),
            progressing => progressing
                .filter(|c| c.reason != Reason::Settled.as_str())
                .map(describe),
        };
        Self {
            name: cluster.name_any(),
            namespace: cluster.namespace().unwrap_or_default(),
            healthy: problems.is_empty(),
            paused: spec.rollout.paused,
            problems,
            warnings,
            waiting_for,
            expires,
            status,
            spec,
            is_current,
        }
    }

    pub fn tls(&self) -> Option<&TlsStatus> {
        self.status.tls.as_ref()
    }

    /// Of the certificate that nodes are to serve.
    pub fn fingerprint(&self) -> Option<&str> {
        self.tls()?.fingerprint.as_deref()
    }

    pub fn nodes(&self) -> Vec<&NodeStatus> {
        let mut nodes: Vec<_> = self.status.nodes.iter().collect();
        nodes.sort_by_key(|node| (node.shard, node.pod.len(), &node.pod));
        nodes
    }

    fn state(&self) -> String {
        let tone = match (self.healthy, &self.waiting_for) {
            (false, _) => Tone::Bad,
            (true, Some(_)) => Tone::Busy,
            (true, None) => Tone::Good,
        };
        let state = self
            .status
            .state
            .map_or("Unknown".into(), |state| format!("{state:?}"));
        tone.paint(if self.paused { state + " (paused)" } else { state })
    }

    fn shards(&self) -> String {
        format!("{}/{}", self.status.ready_shards.unwrap_or(0), self.spec.shards)
    }

    fn mode(&self) -> &'static str {
        match self.tls().and_then(|tls| tls.mode) {
            Some(TlsMode::Plaintext) => "Plaintext",
            Some(TlsMode::Mixed) => "Mixed",
            Some(TlsMode::Tls) => "TLS",
            Some(TlsMode::Mutual) => "mTLS",
            None => "-",
        }
    }
}

pub fn describe(condition: &Condition) -> String {
    format!("{}: {}", condition.reason, condition.message)
}

/// Degraded's message ends with the warnings, which get lines of their own.
fn without_warnings(condition: &Condition, status: &ValkeyClusterStatus) -> String {
    let strip = |text: String, warning: &Warning| text.replace(&format!(" {}", warning.message), "");
    status.warnings.iter().fold(describe(condition), strip)
}

pub async fn run(connection: &Connection, args: &args::Status) -> Outcome<Exit> {
    let now = Timestamp::now();
    if let Some(name) = &args.name {
        let summary = Summary::new(&connection.get(name).await?, now);
        output::print(&match args.output {
            Some(format) => output::serialise(format, &summary)?,
            None => details(&summary, now),
        });
        return Ok(Exit::success_if(summary.healthy));
    }

    let everything = ListParams::default();
    let clusters = if args.all_namespaces {
        let api = Api::<ValkeyCluster>::all(connection.client.clone());
        connection
            .call("list valkeyclusters in all namespaces", api.list(&everything))
            .await?
            .items
    } else {
        connection.list(&everything).await?
    };
    let mut items: Vec<_> = clusters
        .iter()
        .map(|cluster| Summary::new(cluster, now))
        .collect();
    items.sort_by_key(|item| {
        (
            item.expires.is_none(),
            item.expires,
            item.namespace.clone(),
            item.name.clone(),
        )
    });
    let exit = Exit::success_if(items.iter().all(|item| item.healthy));
    match args.output {
        Some(format) => output::print(&output::serialise(format, &List { items })?),
        None if !items.is_empty() => output::print(&overview(&items, now)),
        None if args.all_namespaces => output::remark("No ValkeyCluster found."),
        None => output::remark(&format!(
            "No ValkeyCluster found in namespace {}.",
            connection.namespace
        )),
    }
    Ok(exit)
}

fn overview(items: &[Summary], now: Timestamp) -> String {
    let when = |time: Option<Timestamp>| time.map_or("-".into(), |time| time::relative(time, now));
    let row = |item: &Summary| {
        let note = item
            .problems
            .first()
            .or(item.waiting_for.as_ref())
            .or(item.warnings.first());
        [
            item.namespace.clone(),
            item.name.clone(),
            item.state(),
            item.shards(),
            item.mode().into(),
            item.status.updated.clone().unwrap_or("-".into()),
            when(item.tls().and_then(|tls| tls.renewal_time)),
            when(item.expires),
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
        "NOTE",
    ];
    table(heading, items.iter().map(row))
}

fn details(summary: &Summary, now: Timestamp) -> String {
    let Summary { namespace, name, .. } = summary;
    let mut text = field("Cluster", format!("{namespace}/{name}"));
    text += &field(
        "State",
        format!("{}, {} shards serving", summary.state(), summary.shards()),
    );
    for problem in &summary.problems {
        text += &field("Problem", Tone::Bad.paint(problem));
    }
    for warning in &summary.warnings {
        text += &field("Warning", Tone::Busy.paint(warning));
    }
    if let Some(waiting_for) = &summary.waiting_for {
        text += &field("In progress", Tone::Busy.paint(waiting_for));
    }
    text += &field("TLS", format!("{}{}", summary.mode(), source(&summary.spec)));
    if let Some(tls) = summary.tls() {
        text += &certificate(tls, now);
    }
    if !summary.status.nodes.is_empty() {
        text += &format!("\n{}", nodes(summary, now));
    }
    if let Some(tls) = summary.tls().filter(|tls| !tls.trust.is_empty()) {
        text += &format!("\n{}", roots(tls, now));
    }
    text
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
    let mut text = tls
        .issuer
        .as_ref()
        .map(|issuer| field("Issuer", issuer))
        .unwrap_or_default();
    let mut facts = vec![short(&served.fingerprint).to_owned()];
    facts.extend(served.revision.map(|revision| format!("revision {revision}")));
    facts.extend(
        tls.phase
            .filter(|phase| *phase != Phase::Current)
            .map(|phase| format!("phase {phase:?}")),
    );
    text += &field("Certificate", facts.join(", "));
    if let (Some(start), Some(end)) = (served.not_before, served.not_after) {
        let tone = match () {
            _ if end <= now => Tone::Bad,
            _ if next.is_some() || renewal.is_some_and(|renewal| renewal <= now) => Tone::Busy,
            _ => Tone::Good,
        };
        text += &field("Life", tone.paint(time::life_bar(start, end, renewal, now)));
    }
    for (label, time) in [("Renewal", renewal), ("Expiry", served.not_after)] {
        text.extend(time.map(|time| field(label, time::date(time, now))));
    }
    text.extend(next.map(|next| field("Next", next)));
    text
}

/// A newer certificate than the served one. While its CA is being trusted, status has only its revision.
fn next_certificate(tls: &TlsStatus, served: &ServedStatus, now: Timestamp) -> Option<String> {
    let newer = tls
        .fingerprint
        .as_ref()
        .filter(|wanted| **wanted != served.fingerprint);
    let mut facts = Vec::from_iter(newer.map(|fingerprint| short(fingerprint).to_owned()));
    let revision = tls
        .revision
        .filter(|latest| newer.is_some() || served.revision.is_some_and(|own| own < *latest));
    facts.extend(revision.map(|revision| format!("revision {revision}")));
    facts.extend(
        newer
            .and(tls.not_after)
            .map(|end| format!("expires {}", time::relative(end, now))),
    );
    (!facts.is_empty()).then(|| format!("{}, not on every node yet", facts.join(", ")))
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
        let expires = node
            .not_after
            .map_or("-".into(), |time| time::relative(time, now));
        [
            node.shard.to_string(),
            node.pod.clone(),
            node.role.clone(),
            serves,
            expires,
        ]
    };
    table(
        ["SHARD", "POD", "ROLE", "SERVES", "EXPIRES"],
        summary.nodes().into_iter().map(row),
    )
}

fn roots(tls: &TlsStatus, now: Timestamp) -> String {
    let rows = tls.trust.iter().map(|root| {
        [
            short(&root.fingerprint).to_owned(),
            output::subject(&root.subject).to_owned(),
            time::relative(root.not_after, now),
            root.retire_at
                .map_or("-".into(), |time| time::relative(time, now)),
        ]
    });
    table(["TRUSTED ROOT", "SUBJECT", "EXPIRES", "RETIRES"], rows)
}
