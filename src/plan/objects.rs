//! What a plan decides about objects whose change needs no order. They are written beside its steps.

use std::collections::BTreeMap;

use super::snapshot::{ClientCertificate, Knowledge, Shard, Snapshot};
use super::{Budget, Plan, Roster};
use crate::api::Phase;
use crate::model::node::Role;
use crate::model::reason::Reason;

#[derive(Clone, Debug, Default)]
pub struct Objects {
    /// By shard.
    pub budgets: BTreeMap<u32, Budget>,
    /// Whether cluster-autoscaler is told that it may evict the pods.
    pub are_pods_safe_to_evict: bool,
    /// By pod, the role for its label. A pod that is left out keeps the labels that it has.
    pub roles: BTreeMap<String, Role>,
    /// By name. One that is left out stays as it is.
    pub certificates: BTreeMap<String, CertificatePlan>,
    /// Whether the Services, the CA ConfigMap and the Secrets for clients follow the plan's state.
    pub informs_clients: bool,
    /// By shard, whether it is to have Services, in the kinds where each has its own.
    pub has_services: BTreeMap<u32, bool>,
    /// How many shards clients are told to spread their keys over.
    pub listed_shards: u32,
    /// By user, the id of the leaf that its client Secret is to hold.
    pub client_leaves: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CertificatePlan {
    ForNodes(Uptake),
    ForUser(String, Uptake),
    Removed,
}

/// How far a Certificate's holders have taken it up. cert-manager calls it Ready as soon as it is issued.
#[derive(Clone, Debug, PartialEq)]
pub struct Uptake {
    /// The oldest revision that is in use.
    pub revision: Option<i64>,
    /// The phase, or the hold that keeps it from ending.
    pub rollout: String,
}

/// Comes last in a plan, since it tells of the phase and the progress.
pub(super) fn plan(s: &Snapshot, roster: &Roster, plan: &mut Plan) {
    let staying = s
        .members()
        .filter(|member| member.pod.is_some() && !member.is_terminating());
    plan.objects.roles = staying
        .filter_map(|member| Some((member.name.clone(), roster.role_of(member)?)))
        .collect();
    for shard in &s.shards {
        let exists = shard.index < s.spec.shards || shard.size() > 0;
        plan.objects.has_services.insert(shard.index, exists);
    }
    let listed = s.shards.iter().take_while(|shard| is_listed(s, roster, shard));
    plan.objects.listed_shards = listed.count() as u32;
    // What clients were told stays as it is until we know again what the nodes have.
    plan.objects.informs_clients = s.knowledge() != Knowledge::Lost;

    let mut certificates = BTreeMap::from([(s.spec.names.certificate(), for_nodes(s, plan))]);
    if plan.objects.informs_clients {
        for client in &s.clients {
            let name = s.spec.names.user_certificate(&client.user);
            certificates.extend(for_user(s, client).map(|decision| (name, decision)));
        }
    }
    // A user may pin an issued Secret by naming it as existingSecret, and it would go with its Certificate.
    let pinned = s
        .spec
        .tls
        .as_ref()
        .and_then(|tls| tls.written.existing_secret.as_ref());
    certificates.retain(|name, decision| *decision != CertificatePlan::Removed || pinned != Some(name));
    plan.objects.certificates = certificates;
}

/// A shard that is added is listed once it serves, and one that is to go until it may.
fn is_listed(s: &Snapshot, roster: &Roster, shard: &Shard) -> bool {
    let group = roster.group(shard.index);
    if shard.index < s.spec.shards {
        !(group.is_new && s.state.formed)
    } else {
        !group.is_drained
    }
}

fn for_nodes(s: &Snapshot, plan: &Plan) -> CertificatePlan {
    if s.spec.issuer().is_none() {
        return CertificatePlan::Removed;
    }
    let oldest = s.oldest_served(&plan.state);
    CertificatePlan::ForNodes(Uptake {
        revision: oldest.and_then(|leaf| plan.state.revisions.get(&leaf.fingerprint).copied()),
        rollout: match plan.progress.as_ref().map(|note| note.reason) {
            Some(hold @ (Reason::Paused | Reason::OutsideWindow)) if plan.phase == Phase::ReplacingLeaves => {
                hold.to_string()
            }
            _ => format!("{:?}", plan.phase),
        },
    })
}

fn for_user(s: &Snapshot, client: &ClientCertificate) -> Option<CertificatePlan> {
    if !client.wanted || s.spec.issuer().is_none() {
        // A user whose copy has only moved to another Secret keeps its Certificate.
        let is_still_wanted = s
            .clients
            .iter()
            .any(|other| other.wanted && other.user == client.user);
        return (!is_still_wanted).then_some(CertificatePlan::Removed);
    }
    let phase = match (&client.copied, &client.issued) {
        (None, _) => Phase::Pending,
        (Some(copied), Some(issued)) if issued.id != copied.id => Phase::AddingTrust,
        (Some(_), _) => Phase::Current,
    };
    let latest = client
        .certificate
        .as_ref()
        .and_then(|certificate| certificate.status.revision);
    let uptake = Uptake {
        revision: latest.filter(|_| phase == Phase::Current),
        rollout: format!("{phase:?}"),
    };
    Some(CertificatePlan::ForUser(client.user.clone(), uptake))
}
