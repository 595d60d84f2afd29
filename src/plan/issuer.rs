//! Asks cert-manager for what it would not do by itself: a new leaf when the CA has changed or nears its
//! end. Also decides when a user's copy may take a newly issued client certificate.

use super::{Plan, Step};
use crate::pki::Leaf;
use crate::reason::Reason;
use crate::serving::later;
use crate::snapshot::{Certificate, ClientCertificate, Issuance, Snapshot};

/// Why a certificate should be reissued: a token that is the same whenever the cause is, and a phrase.
type Cause = (String, &'static str);

pub fn plan(s: &Snapshot, plan: &mut Plan) {
    plan.serving.client_secrets = (s.clients.iter())
        .filter(|client| client.wanted || client.copy_exists || client.certificate.is_some())
        .map(|client| (client.secret.clone(), client.user.clone()))
        .collect();
    for client in s.clients.iter().filter(|client| client.wanted) {
        plan_client(s, client, plan);
    }
    let Some(issuance) = &s.issuance else { return };
    let ca_changed = follow(issuance, plan);
    if let Some(certificate) = &issuance.certificate {
        let cause = ca_changed.or_else(|| ca_behind_clients(s)).or_else(|| ca_nears_expiry(s, plan));
        tend(certificate, cause, plan);
    }
}

fn tend(certificate: &Certificate, cause: Option<Cause>, plan: &mut Plan) {
    let name = &certificate.name;
    plan.stage(certificate.secret_is_unowned.then(|| Step::AdoptSecret { certificate: name.clone() }));
    let is_new =
        |(cause, _): &Cause| !certificate.is_issuing() && certificate.reissued_for.as_ref() != Some(cause);
    plan.stage(cause.filter(is_new).map(|(cause, why)| {
        let note = Reason::ReissueRequested.note(format!("Asked cert-manager to reissue {name}, as {why}."));
        Step::Reissue { certificate: name.clone(), cause }.announced(note)
    }));
}

/// When the issuer or its Secret changes, a throwaway request shows its CA without our reading the CA's key.
fn follow(issuance: &Issuance, plan: &mut Plan) -> Option<Cause> {
    let unchecked = match &issuance.issuer_version {
        Some(Ok(version)) if plan.serving.issuer_checked.as_ref() != Some(version) => Some(version),
        _ => None,
    };
    if issuance.check.as_ref().is_some_and(|check| Some(&check.version) != unchecked) {
        plan.stage([Step::EndIssuerCheck]);
        return None;
    }
    let version = unchecked?;
    let (Some(certificate), Some(issued_ca)) = (&issuance.certificate, &issuance.issued_ca) else {
        // Whatever is issued from now on comes from this version or a later one.
        if issuance.certificate.is_none() && issuance.issued_ca.is_none() {
            plan.serving.issuer_checked = Some(version.clone());
        }
        return None;
    };
    let Some(check) = &issuance.check else {
        plan.stage((!certificate.is_issuing()).then(|| Step::StartIssuerCheck { version: version.clone() }));
        return None;
    };
    if check.ca.as_ref()? == issued_ca {
        plan.serving.issuer_checked = Some(version.clone());
        plan.stage([Step::EndIssuerCheck]);
        return None;
    }
    Some((format!("issuer {version}"), "the issuer's CA has changed"))
}

/// A client certificate that was issued later under another root shows a change that we cannot follow otherwise.
fn ca_behind_clients(s: &Snapshot) -> Option<Cause> {
    let server = &s.valid_offer()?.identity.server;
    let mut issued = s.clients.iter().filter_map(|client| client.issued.as_ref());
    let newer =
        issued.find(|leaf| leaf.root.authority != server.root.authority && !predates(leaf, server))?;
    Some((format!("root {}", newer.root.authority), "the issuer now signs with another CA"))
}

fn predates(leaf: &Leaf, other: &Leaf) -> bool {
    leaf.validity.not_before < other.validity.not_before
}

/// cert-manager times a renewal by the leaf alone, which may outlive its CA.
fn ca_nears_expiry(s: &Snapshot, plan: &mut Plan) -> Option<Cause> {
    let leaf = &s.valid_offer()?.identity.server;
    let ca = Some(&leaf.expires_first).filter(|first| first.not_after < leaf.validity.not_after)?;
    // Later than the two thirds at which a CA renews itself, so that the new leaf gets the new CA.
    let due = later(
        ca.not_after,
        -(ca.not_after.duration_since(ca.not_before) / 4).min(jiff::SignedDuration::from_hours(24 * 30)),
    );
    plan.wake_by(s.now, due);
    (s.now >= due).then(|| (format!("expiry {}", ca.not_after), "its CA nears expiry"))
}

fn plan_client(s: &Snapshot, client: &ClientCertificate, plan: &mut Plan) {
    let accepted = |leaf: &&Leaf| {
        plan.serving.trusted(&leaf.root).is_some_and(|trusted| trusted.trusted_since.is_some())
    };
    match client.issued.as_ref().filter(accepted).or(client.copied.as_ref()) {
        Some(leaf) => drop(plan.client_leaves.insert(client.user.clone(), leaf.id.clone())),
        None => {
            let message = format!("Waiting for the client certificate of user {:?}.", client.user);
            plan.progress.get_or_insert(Reason::ClientCertificatePending.note(message));
        }
    }
    let server = s.valid_offer().map(|offer| &offer.identity.server);
    let left_behind = |(server, leaf): &(&Leaf, &Leaf)| {
        leaf.root.authority != server.root.authority && !predates(server, leaf)
    };
    let cause = server.zip(client.issued.as_ref()).filter(left_behind);
    let cause = cause.map(|(server, _)| {
        (format!("root {}", server.root.authority), "the cluster is moving to another CA")
    });
    if let Some(certificate) = &client.certificate {
        tend(certificate, cause, plan);
    }
}
