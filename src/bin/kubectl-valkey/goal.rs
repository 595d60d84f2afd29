//! What a command waits for, and how to tell from the API server that it has happened.

use std::collections::BTreeSet;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use valkey_tls_operator::api::cert_manager::{Certificate, CertificateStatus};
use valkey_tls_operator::api::{Condition, NodeStatus};
use valkey_tls_operator::model::names::Names;

use crate::connect::Connection;
use crate::outcome::Outcome;
use crate::output::{count, short};
use crate::summary::Summary;
use crate::{password, switchover};

/// The operator may see the new revision just before the new Secret, and still refuse an expired old one.
/// After a switchover, the roles in its status may be a moment behind.
const LOOKS_TO_BELIEVE_A_REFUSAL: u32 = 6;

pub enum Goal {
    Renewal {
        certificate: String,
        after_revision: i64,
        /// The fingerprint of the certificate from before.
        replaced: Option<String>,
    },
    Restart {
        /// By UID.
        old_pods: BTreeSet<String>,
    },
    Pause,
    Resume,
    Switchover(switchover::Request),
    Approval {
        /// By fingerprint.
        root: String,
    },
    Password(password::Request),
}

/// What one look at the API server showed.
pub struct Sight {
    pub summary: Summary,
    /// Read only for a renewal.
    pub certificate: CertificateStatus,
    /// Read only for a restart.
    pub pods: Vec<Pod>,
}

/// For how many looks in a row the operator has refused the material or the switchover.
#[derive(Default)]
pub struct Refusals(u32);

impl Refusals {
    /// Counts one more look, and says whether the refusal is to be believed.
    pub fn look(&mut self, is_refused: bool) -> bool {
        self.0 = if is_refused { self.0 + 1 } else { 0 };
        self.0 >= LOOKS_TO_BELIEVE_A_REFUSAL
    }
}

impl Goal {
    pub async fn look(&self, connection: &Connection, names: &Names) -> Outcome<Sight> {
        let certificate = match self {
            Goal::Renewal { certificate, .. } => connection.get::<Certificate>(certificate).await?.status,
            _ => None,
        };
        let pods = match self {
            Goal::Restart { .. } => connection.pods(names).await?,
            _ => Vec::new(),
        };
        let resource = connection.resource(names.kind, &names.cluster).await?;
        Ok(Sight {
            summary: Summary::new(&resource, Timestamp::now()),
            certificate: certificate.unwrap_or_default(),
            pods,
        })
    }

    /// Whether it cannot be reached while the resource is hibernated.
    pub fn needs_pods(&self) -> bool {
        !matches!(self, Goal::Pause | Goal::Resume | Goal::Approval { .. })
    }

    /// Whether the status is about our change. Until it is, it still says that all is settled.
    pub fn is_noticed(&self, summary: &Summary) -> bool {
        if !summary.is_current {
            return false;
        }
        match self {
            Goal::Renewal { after_revision, .. } => summary
                .tls()
                .is_some_and(|tls| tls.revision > Some(*after_revision)),
            Goal::Restart { .. } => summary.status.observed_restart_request == summary.spec.restart_request,
            Goal::Switchover(request) => request.is_over(summary),
            Goal::Approval { root } => summary.awaited_root() != Some(root),
            Goal::Password(request) => request.is_observed(summary),
            Goal::Pause | Goal::Resume => true,
        }
    }

    pub fn is_finished(&self, node: &NodeStatus, sight: &Sight) -> bool {
        let served = node.fingerprint.as_deref();
        if node.role == "unknown" || served != sight.summary.fingerprint() {
            return false;
        }
        match self {
            Goal::Renewal { replaced, .. } => served.is_some() && served != replaced.as_deref(),
            Goal::Restart { old_pods } => sight.pods.iter().any(|pod| {
                let is_new = pod.uid().is_some_and(|uid| !old_pods.contains(&uid));
                pod.name_any() == node.pod && is_new && is_ready(pod)
            }),
            Goal::Pause | Goal::Resume | Goal::Switchover(_) | Goal::Approval { .. } | Goal::Password(_) => {
                true
            }
        }
    }

    /// The last line to print, once the goal is reached.
    pub fn ending(&self, sight: &Sight) -> Option<String> {
        let summary = &sight.summary;
        let mut all = count(summary.status.nodes.len(), "node");
        if let sentinels @ [_, ..] = summary.status.sentinels() {
            all += &format!(" and {}", count(sentinels.len(), "Sentinel"));
        }
        match self {
            Goal::Switchover(request) => request.ending(summary),
            _ if !self.is_noticed(summary) => None,
            Goal::Pause => Some("The operator has seen it. A restart that has begun still finishes.".into()),
            Goal::Approval { .. } => Some(format!(
                "The operator no longer waits for that approval. To follow the rest: kubectl valkey status {}",
                summary.name
            )),
            Goal::Password(request) => Some(request.ending(summary, Timestamp::now())),
            Goal::Resume if summary.spec.hibernates() => Some(format!(
                "{} is hibernated, so nothing restarts now.",
                summary.name
            )),
            _ if !self.is_settled(sight) => None,
            Goal::Renewal { .. } => Some(format!(
                "Done: {all} showed certificate {} in a fresh handshake.",
                short(summary.fingerprint()?)
            )),
            Goal::Restart { .. } => Some(format!("Done: {all} restarted.")),
            Goal::Resume => Some(format!("Done: {all} up to date.")),
        }
    }

    fn is_settled(&self, sight: &Sight) -> bool {
        let Summary { status, spec, .. } = &sight.summary;
        let members = spec.shards * (1 + spec.replicas);
        status
            .condition("Progressing")
            .is_some_and(|progressing| !progressing.is_true())
            && status.condition("Ready").is_some_and(Condition::is_true)
            && status.nodes.len() >= members as usize
            && status.holders().all(|node| self.is_finished(node, sight))
    }
}

fn is_ready(pod: &Pod) -> bool {
    let mut conditions = pod
        .status
        .iter()
        .flat_map(|status| status.conditions.iter().flatten());
    conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True")
}
