//! Says why cert-manager has not delivered. Its own Ready condition stays True while a renewal fails,
//! and a request for a missing issuer waits with no error on the Certificate.

use jiff::{SignedDuration, Timestamp};

use super::Outcome;
use crate::model::reason::{Note, Reason};
use crate::model::time::later;
use crate::plan::snapshot::{Certificate, ClientCertificate, Issuance, IssuerState, Request, Snapshot};
use crate::spec::Issuer;

/// How long an approval or a signature may take before we speak of it.
const PATIENCE: SignedDuration = SignedDuration::from_secs(15);
/// The same for a renewal of which cert-manager says nothing.
const RENEWAL_PATIENCE: SignedDuration = SignedDuration::from_mins(1);
const MOST_USERS_NAMED: usize = 3;

/// The nodes' Certificate.
pub fn certificate(s: &Snapshot) -> Option<&Certificate> {
    s.issuance.as_ref()?.certificate.as_ref()
}

pub fn is_under_way(s: &Snapshot, outcome: &Outcome) -> bool {
    outcome.asked_for_certificate
        || certificate(s).is_some_and(|certificate| certificate.is_issuing() || certificate.unanswered)
}

/// What keeps the nodes' certificate from being issued or renewed.
pub fn fault(s: &Snapshot) -> Option<Note> {
    let (issuance, issuer) = s.issuance.as_ref().zip(s.spec.issuer())?;
    if !issuance.installed {
        return Some(Reason::CertManagerMissing.note(
            "cert-manager is not installed: the API server has no Certificate kind. Install it, or use \
             existingSecret.",
        ));
    }
    let certificate = issuance.certificate.as_ref()?;
    let cause = cause(s, issuance, issuer, certificate);
    let (Some(due), Some(offer)) = (certificate.status.renewal_time, s.valid_offer()) else {
        return cause;
    };
    if s.now < due {
        return cause;
    }
    // The Secret is written before the Certificate's status, so a leaf from after that time is the renewal.
    let is_renewed = offer.identity.server.validity.not_before >= due;
    let why = match cause {
        Some(note) => note.message,
        None if !is_renewed && s.now >= later(due, RENEWAL_PATIENCE) => format!(
            "Check that cert-manager is running, and see Certificate {}.",
            certificate.name
        ),
        None => return None,
    };
    Some(Reason::RenewalOverdue.note(format!("The certificate was due for renewal at {due}. {why}")))
}

pub fn client_faults(s: &Snapshot) -> Vec<Note> {
    let Some((issuance, issuer)) = s.issuance.as_ref().zip(s.spec.issuer()) else {
        return Vec::new();
    };
    let fault = |client: &ClientCertificate| {
        let why = cause(s, issuance, issuer, client.certificate.as_ref()?)?;
        Some(Reason::ClientCertificatePending.note(format!(
            "The certificate of user {:?} is not being issued. {why}",
            client.user
        )))
    };
    s.clients
        .iter()
        .filter(|client| client.wanted)
        .filter_map(fault)
        .take(MOST_USERS_NAMED)
        .collect()
}

fn cause(s: &Snapshot, issuance: &Issuance, issuer: &Issuer, certificate: &Certificate) -> Option<Note> {
    let issuing = certificate
        .status
        .condition("Issuing")
        .filter(|issuing| issuing.reason != "Issued")?;
    let Issuer { kind, name, .. } = issuer;
    match &issuance.issuer {
        IssuerState::Missing => Some(missing_issuer(issuer)),
        IssuerState::NotReady(why) => {
            Some(Reason::IssuerNotReady.note(format!("{kind} {name} is not ready: {why:.400}")))
        }
        IssuerState::NoKnownFault => {
            let request = certificate.request.as_ref();
            if let Some(fault) = request.and_then(|request| request_fault(s.now, request)) {
                return Some(fault);
            }
            let message = format!(
                "cert-manager could not issue {}: {:.500}",
                certificate.name, issuing.message
            );
            (!issuing.is_true()).then(|| Reason::IssuanceFailed.note(message))
        }
    }
}

fn missing_issuer(Issuer { kind, name, .. }: &Issuer) -> Note {
    let fix = "Create it, or mend the name and kind in spec.tls.issuerRef.";
    Reason::IssuerNotFound.note(if kind == "Issuer" {
        format!(
            "{kind} {name} does not exist in this namespace. {fix} A ClusterIssuer needs \
             kind: ClusterIssuer there."
        )
    } else {
        format!("{kind} {name} does not exist. {fix}")
    })
}

pub fn request_fault(now: Timestamp, request: &Request) -> Option<Note> {
    let condition = |kind: &str| request.conditions.iter().find(|condition| condition.kind == kind);
    let name = &request.name;
    let ready = condition("Ready");
    if let Some(denied) = condition("Denied").filter(|denied| denied.is_true()) {
        let fix = "Mend the approval policy or spec.tls.certificate";
        Some(Reason::RequestDenied.note(format!(
            "CertificateRequest {name} was denied: {:.400}. {fix}.",
            denied.message
        )))
    } else if let Some(failed) = ready.filter(|ready| ready.reason == "Failed") {
        Some(Reason::IssuanceFailed.note(format!(
            "CertificateRequest {name} failed: {:.600}",
            failed.message
        )))
    } else if now < later(request.created, PATIENCE) || ready.is_some_and(|ready| ready.is_true()) {
        None
    } else if condition("Approved").is_none() {
        Some(Reason::RequestNotApproved.note(format!(
            "Nobody has approved CertificateRequest {name}. Approve it, or let cert-manager approve this \
             issuer's requests (approveSignerNames in its chart)."
        )))
    } else {
        let said = ready.map_or(
            "no issuer has answered; check that its controller runs.",
            |ready| &ready.message,
        );
        Some(Reason::IssuerNotReady.note(format!("CertificateRequest {name} is still waiting: {said:.600}")))
    }
}

/// When silence from cert-manager would next become a fault.
pub fn next_deadline(s: &Snapshot) -> Option<Timestamp> {
    let certificate = certificate(s)?;
    let request = certificate
        .request
        .as_ref()
        .map(|request| later(request.created, PATIENCE));
    let renewal = certificate
        .status
        .renewal_time
        .into_iter()
        .flat_map(|due| [due, later(due, RENEWAL_PATIENCE)]);
    renewal.chain(request).filter(|deadline| *deadline > s.now).min()
}

/// For `status.tls.issuer`.
pub fn following(s: &Snapshot) -> Option<String> {
    let issuance = s.issuance.as_ref()?;
    let stuck = issuance
        .check
        .as_ref()
        .and_then(|check| request_fault(s.now, &check.request));
    Some(match (issuance.issuer_version.as_ref()?, stuck) {
        (Ok(_), None) => "Followed: a change of its CA is noticed at once.".into(),
        (Ok(_), Some(fault)) => format!("Not followed: {fault}"),
        (Err(why), _) => format!("Not followed: {why}. A new CA arrives with the next renewal."),
    })
}
