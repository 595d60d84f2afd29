//! What a cluster's status comes to: its problems, its warnings and what it waits for.

use jiff::Timestamp;
use kube::ResourceExt;
use serde::Serialize;
use valkey_tls_operator::api::{Condition, NodeStatus, TlsStatus, ValkeyCluster, ValkeyClusterStatus};
use valkey_tls_operator::model::reason::Reason;
use valkey_tls_operator::spec::{Defaults, Spec};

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

impl Summary {
    pub fn new(cluster: &ValkeyCluster, now: Timestamp) -> Self {
        let status = cluster.status.clone().unwrap_or_default();
        let spec = Spec::check(cluster, None, &Defaults::default());
        let is_current =
            cluster.status.is_some() && status.observed_generation >= cluster.metadata.generation;
        let expires = first_expiry(&status);
        let problems = problems(&status, expires, now);
        Self {
            name: cluster.name_any(),
            namespace: cluster.namespace().unwrap_or_default(),
            healthy: problems.is_empty(),
            paused: spec.rollout.paused,
            problems,
            warnings: warnings(&status),
            waiting_for: waiting_for(&status, is_current),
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
}

pub fn describe(condition: &Condition) -> String {
    format!("{}: {}", condition.reason, condition.message)
}

fn first_expiry(status: &ValkeyClusterStatus) -> Option<Timestamp> {
    let tls = status.tls.as_ref();
    let served = tls.and_then(|tls| tls.served.as_ref()?.not_after);
    let wanted = tls.and_then(|tls| tls.not_after);
    let of_nodes = status.nodes.iter().filter_map(|node| node.not_after);
    served.or(of_nodes.chain(wanted).min())
}

enum Severity {
    Fine,
    Warning,
    Problem,
}

fn severity(condition: &Condition) -> Severity {
    let is = |reason: Reason| condition.reason == reason.as_str();
    match condition.kind.as_str() {
        "TLSReady" if is(Reason::TLSDisabled) || is(Reason::CertificateValid) => Severity::Fine,
        "TLSReady" if condition.is_true() => Severity::Warning,
        "Ready" | "TLSReady" if !condition.is_true() => Severity::Problem,
        "Degraded" if condition.is_true() => Severity::Problem,
        _ => Severity::Fine,
    }
}

/// A cause goes before its effects, since the list of clusters shows only the first.
fn causes_first(status: &ValkeyClusterStatus) -> Vec<&Condition> {
    let mut conditions: Vec<_> = status.conditions.iter().collect();
    conditions.sort_by_key(|condition| {
        let gives_the_reason = Some(&condition.reason) == status.reason.as_ref();
        (!gives_the_reason, condition.kind == "Ready")
    });
    conditions
}

fn problems(status: &ValkeyClusterStatus, expires: Option<Timestamp>, now: Timestamp) -> Vec<String> {
    let mut problems: Vec<String> = causes_first(status)
        .into_iter()
        .filter(|condition| matches!(severity(condition), Severity::Problem))
        .map(|condition| without_warnings(condition, status))
        .collect();
    problems.dedup();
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
    problems
}

/// Degraded's message ends with the warnings, which get lines of their own.
fn without_warnings(condition: &Condition, status: &ValkeyClusterStatus) -> String {
    let mut text = describe(condition);
    for warning in &status.warnings {
        text = text.replace(&format!(" {}", warning.message), "");
    }
    text
}

fn warnings(status: &ValkeyClusterStatus) -> Vec<String> {
    let mut warnings: Vec<String> = causes_first(status)
        .into_iter()
        .filter(|condition| matches!(severity(condition), Severity::Warning))
        .map(describe)
        .collect();
    for warning in &status.warnings {
        warnings.push(format!("{}: {}", warning.reason, warning.message));
    }
    warnings
}

fn waiting_for(status: &ValkeyClusterStatus, is_current: bool) -> Option<String> {
    let progressing = status.condition("Progressing")?;
    if !is_current {
        return Some("The operator has not yet seen the latest spec.".into());
    }
    (progressing.reason != Reason::Settled.as_str()).then(|| describe(progressing))
}
