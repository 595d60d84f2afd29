//! What a resource's status comes to: its problems, its warnings and what it waits for.

use jiff::Timestamp;
use serde::{Serialize, Serializer};
use valkey_tls_operator::api::{
    Condition, InjectionStatus, NodeStatus, PasswordStatus, Resource, ResourceKind, RootInUse, TlsStatus,
    TrustStatus, UserStatus, ValkeyClusterStatus,
};
use valkey_tls_operator::model::reason::Reason;
use valkey_tls_operator::spec::{Defaults, Spec};

use crate::outcome::{Exit, Failure, Outcome};
use crate::{kinds, lookup, output, time};

/// One resource, as `-o json` gives it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    #[serde(serialize_with = "by_name")]
    pub kind: ResourceKind,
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

pub fn by_name<S: Serializer>(kind: &ResourceKind, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(kind)
}

impl Summary {
    pub fn new(resource: &Resource, now: Timestamp) -> Self {
        let status = resource.status.clone().unwrap_or_default();
        let spec = Spec::of(resource, None, &Defaults::default());
        let is_current =
            resource.status.is_some() && status.observed_generation >= resource.metadata.generation;
        let expires = first_expiry(&status);
        let problems = problems(resource.kind, &status, expires, now);
        Self {
            kind: resource.kind,
            name: spec.names.cluster.clone(),
            namespace: spec.names.namespace.clone(),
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

    /// For a command that needs a running pod.
    pub fn require_awake(&self) -> Outcome<()> {
        if !self.spec.hibernates() {
            return Ok(());
        }
        let message = format!("{} is hibernated. To wake it: {}", self.name, self.wake_command());
        Err(Failure::new(Exit::Negative, message))
    }

    pub fn wake_command(&self) -> String {
        self.patch_command(r#"{"hibernate":false}"#)
    }

    /// What a person types to merge this JSON into the spec.
    pub fn patch_command(&self, spec: &str) -> String {
        let Self { namespace, name, .. } = self;
        let kind = kinds::Definition::of(self.kind).short_name;
        format!(r#"kubectl -n {namespace} patch {kind} {name} --type merge -p '{{"spec":{spec}}}'"#)
    }

    pub fn full_name(&self) -> String {
        full_name(self.kind, &self.namespace, &self.name)
    }

    /// The condition of this type, if it has one of these reasons.
    pub fn condition_with(&self, kind: &str, reasons: &[Reason]) -> Option<&Condition> {
        let condition = self.status.condition(kind)?;
        reasons
            .iter()
            .any(|reason| reason.as_str() == condition.reason)
            .then_some(condition)
    }

    pub fn tls(&self) -> Option<&TlsStatus> {
        self.status.tls.as_ref()
    }

    /// Of the certificate that nodes are to serve.
    pub fn fingerprint(&self) -> Option<&str> {
        self.tls()?.fingerprint.as_deref()
    }

    pub fn roots(&self) -> &[TrustStatus] {
        self.tls().map_or(&[], |tls| &tls.trust)
    }

    /// `None` under an earlier operator, which after a rollback leaves a later one's list behind.
    pub fn roots_in_use(&self) -> Option<&[RootInUse]> {
        let is_kept_up = self.roots().first()?.authority.is_some();
        self.tls()?.roots_in_use.as_deref().filter(|_| is_kept_up)
    }

    /// The fingerprint of the root that waits for `approve`.
    pub fn awaited_root(&self) -> Option<&str> {
        self.tls()?.awaited_root.as_deref()
    }

    /// With its whole fingerprint, for a person to compare.
    pub fn describe_root(&self, fingerprint: &str) -> String {
        match self.roots().iter().find(|root| root.fingerprint == fingerprint) {
            Some(root) => format!("root {fingerprint} ({})", output::subject(&root.subject)),
            None => format!("root {fingerprint}"),
        }
    }

    pub fn users(&self) -> &[UserStatus] {
        self.status.users.as_deref().unwrap_or_default()
    }

    /// Each with its user's name.
    pub fn generated_passwords(&self) -> impl Iterator<Item = (&str, &PasswordStatus)> {
        let users = self.users().iter();
        users.filter_map(|user| Some((user.name.as_str(), user.password.as_ref()?)))
    }

    pub fn injections(&self) -> &[InjectionStatus] {
        self.status.injections.as_deref().unwrap_or_default()
    }

    pub fn nodes(&self) -> Vec<&NodeStatus> {
        let mut nodes: Vec<_> = self.status.nodes.iter().collect();
        nodes.sort_by_key(|node| (node.shard, node.pod.len(), &node.pod));
        nodes
    }

    /// The pod that a shard's client Service leads to. A cluster has no such Service.
    pub fn routed_pod(&self, shard: i32) -> Option<&str> {
        match &self.status.shards {
            Some(shards) => shards.iter().find(|own| own.index == shard)?.primary.as_deref(),
            None => self.status.primary.as_deref(),
        }
    }

    /// None while it is in doubt: for an instant, both ends of a failover can claim the role, and a Service
    /// can lead to the former one.
    pub fn primary(&self, shard: i32) -> Option<&NodeStatus> {
        let nodes = self.status.nodes.iter();
        let mut claimants = nodes.filter(|node| node.shard == shard && node.role == "primary");
        let first = claimants.next()?;
        let is_routed = self.routed_pod(shard).is_none_or(|pod| pod == first.pod);
        (is_routed && claimants.next().is_none()).then_some(first)
    }

    /// The value of `--shard`, if there is such a shard.
    pub fn checked_shard(&self, shard: u16) -> Outcome<i32> {
        let existing = match self.spec.shards {
            shards if u32::from(shard) < shards => return Ok(shard.into()),
            _ if !kinds::has_shards(self.kind) => "a Valkey has one primary, so leave out --shard".to_owned(),
            1 => "its only shard is 0".to_owned(),
            shards => format!("its shards are 0 to {}", shards - 1),
        };
        Err(Failure::error(format!(
            "{} has no shard {shard}: {existing}",
            self.name
        )))
    }

    pub fn name_of_shard(&self, shard: i32) -> String {
        if kinds::has_shards(self.kind) {
            format!("shard {shard} of {}", self.name)
        } else {
            self.name.clone()
        }
    }

    /// The column that tables of this resource's nodes leave out.
    pub fn needless_column(&self) -> Option<&'static str> {
        (!kinds::has_shards(self.kind)).then_some("SHARD")
    }
}

/// Such as `shop/vk/sessions`, which tells a resource from every other in a list.
pub fn full_name(kind: ResourceKind, namespace: &str, name: &str) -> String {
    format!("{namespace}/{}", lookup::qualified(kind, name))
}

pub fn describe(condition: &Condition) -> String {
    format!("{}: {}", condition.reason, condition.message)
}

fn first_expiry(status: &ValkeyClusterStatus) -> Option<Timestamp> {
    let tls = status.tls.as_ref();
    let served = tls.and_then(|tls| tls.served.as_ref()?.not_after);
    let wanted = tls.and_then(|tls| tls.not_after);
    let of_nodes = status.holders().filter_map(|node| node.not_after);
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
        "Ready" if is(Reason::Hibernating) || is(Reason::Hibernated) => Severity::Fine,
        "Ready" | "TLSReady" if !condition.is_true() => Severity::Problem,
        "Degraded" if condition.is_true() => Severity::Problem,
        _ => Severity::Fine,
    }
}

/// A cause goes before its effects, since the list of resources shows only the first.
fn causes_first(status: &ValkeyClusterStatus) -> Vec<&Condition> {
    let mut conditions: Vec<_> = status.conditions.iter().collect();
    conditions.sort_by_key(|condition| {
        let gives_the_reason = Some(&condition.reason) == status.reason.as_ref();
        (!gives_the_reason, condition.kind == "Ready")
    });
    conditions
}

fn problems(
    kind: ResourceKind,
    status: &ValkeyClusterStatus,
    expires: Option<Timestamp>,
    now: Timestamp,
) -> Vec<String> {
    let mut problems: Vec<String> = causes_first(status)
        .into_iter()
        .filter(|condition| matches!(severity(condition), Severity::Problem))
        .map(|condition| without_warnings(condition, status))
        .collect();
    problems.dedup();
    if status.condition("Ready").is_none() {
        let noun = if kind.is_cluster() {
            "cluster".to_owned()
        } else {
            kind.to_string()
        };
        problems.push(format!(
            "The operator has not reported on this {noun}. Is it running, and watching this namespace?"
        ));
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
    let mut others: Vec<String> = (status.warnings.iter())
        .map(|warning| format!("{}: {}", warning.reason, warning.message))
        .collect();
    // The list of resources shows only the first.
    others.sort_by_key(|warning| !is_about_access(warning));
    warnings.extend(others);
    warnings
}

/// Whether a warning says that strangers can get in.
pub fn is_about_access(warning: &str) -> bool {
    [Reason::NoLoginNeeded, Reason::SharedIssuerAdmitsClients]
        .iter()
        .any(|reason| warning.starts_with(&format!("{reason}:")))
}

fn waiting_for(status: &ValkeyClusterStatus, is_current: bool) -> Option<String> {
    let progressing = status.condition("Progressing")?;
    if !is_current {
        return Some("The operator has not yet seen the latest spec.".into());
    }
    let at_rest = [Reason::Settled, Reason::Hibernated].map(Reason::as_str);
    (!at_rest.contains(&progressing.reason.as_str())).then(|| describe(progressing))
}
