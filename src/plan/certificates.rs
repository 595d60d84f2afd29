//! Which of cert-manager's objects a resource is to have.

use std::collections::BTreeMap;

use super::Plan;
use super::snapshot::{Certificate, ClientCertificate, Issuance, IssuerState, Snapshot};
use crate::api::Phase;
use crate::model::reason::Reason;

#[derive(Clone, Debug, PartialEq)]
pub enum CertificatePlan {
    ForNodes(Uptake),
    ForOtherNodes(Uptake),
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

/// What becomes of the Issuers and the Certificate that make a managed internal CA.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ManagedCa {
    #[default]
    LeftAlone,
    /// Its Issuer waits for the certificate, or it would first report a missing Secret.
    Requested,
    Signing,
    Removed,
}

pub(super) fn plan(s: &Snapshot, plan: &mut Plan) {
    let names = &s.spec.names;
    let mut certificates = BTreeMap::from([(names.certificate(), for_nodes(s, plan))]);
    plan.objects.managed_ca = managed_ca(s, plan);
    let internal = s.internal_issuance.as_ref();
    let can_be_signed = !s.spec.has_managed_ca() || internal.is_some_and(is_ready);
    if can_be_signed {
        certificates.insert(names.peer_certificate(), for_other_nodes(s, plan));
    }
    for client in s.clients.iter().filter(|_| plan.objects.informs_clients) {
        let decision =
            for_user(s, client).filter(|decision| can_be_signed || *decision == CertificatePlan::Removed);
        certificates.extend(decision.map(|decision| (names.user_certificate(&client.user), decision)));
    }
    certificates.retain(|name, decision| *decision != CertificatePlan::Removed || !is_pinned(s, name));
    plan.objects.certificates = certificates;
}

/// A user may pin an issued Secret by naming it in the spec, and it would go with its Certificate.
fn is_pinned(s: &Snapshot, secret: &str) -> bool {
    let named = s
        .spec
        .tls
        .iter()
        .flat_map(|tls| [&tls.written.existing_secret, &tls.peer_secret]);
    named.flatten().any(|name| name == secret)
}

fn is_ready(issuance: &Issuance) -> bool {
    issuance.issuer == IssuerState::NoKnownFault
}

/// Its key cannot be made again, so it stays for as long as nodes trust it.
fn managed_ca(s: &Snapshot, plan: &Plan) -> ManagedCa {
    let name = s.spec.names.internal_ca();
    let issued = s
        .internal_issuance
        .as_ref()
        .and_then(|issuance| issuance.managed_ca.as_ref());
    let is_trusted = plan
        .state
        .roots
        .iter()
        .any(|trusted| trusted.root.validity.subject.contains(&name));
    let is_named = s.spec.internal_ca().is_some_and(|ca| ca.issuer.name == name);
    if !s.spec.has_managed_ca() {
        let stays = is_trusted || is_named || !plan.objects.informs_clients;
        if stays {
            ManagedCa::LeftAlone
        } else {
            ManagedCa::Removed
        }
    } else if issued.is_some_and(|ca| ca.status.not_after.is_some()) {
        ManagedCa::Signing
    } else {
        ManagedCa::Requested
    }
}

fn for_other_nodes(s: &Snapshot, plan: &Plan) -> CertificatePlan {
    if s.spec.internal_ca().is_none() {
        return CertificatePlan::Removed;
    }
    let is_taken = s.valid_offer().map(|offer| &offer.identity) == plan.state.identity.as_ref()
        && plan.state.earlier.is_empty();
    let certificate = s
        .internal_issuance
        .as_ref()
        .and_then(|issuance| issuance.certificate.as_ref());
    CertificatePlan::ForOtherNodes(Uptake {
        revision: latest_revision(certificate).filter(|_| is_taken),
        rollout: format!("{:?}", plan.phase),
    })
}

fn latest_revision(certificate: Option<&Certificate>) -> Option<i64> {
    certificate?.status.revision
}

fn for_nodes(s: &Snapshot, plan: &Plan) -> CertificatePlan {
    if s.spec.issuer().is_none() {
        return CertificatePlan::Removed;
    }
    let oldest = s.oldest_served(&plan.state);
    CertificatePlan::ForNodes(Uptake {
        revision: oldest.and_then(|leaf| plan.state.revisions.get(&leaf.fingerprint).copied()),
        rollout: match plan.progress.as_ref().map(|note| note.reason) {
            Some(hold @ (Reason::Paused | Reason::OutsideWindow | Reason::Queued))
                if plan.phase == Phase::ReplacingLeaves =>
            {
                hold.to_string()
            }
            _ => format!("{:?}", plan.phase),
        },
    })
}

fn for_user(s: &Snapshot, client: &ClientCertificate) -> Option<CertificatePlan> {
    if !client.wanted || s.spec.issuer_of_users().is_none() {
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
    let uptake = Uptake {
        revision: latest_revision(client.certificate.as_ref()).filter(|_| phase == Phase::Current),
        rollout: format!("{phase:?}"),
    };
    Some(CertificatePlan::ForUser(client.user.clone(), uptake))
}
