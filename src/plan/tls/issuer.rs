//! Asks cert-manager for what it would not do by itself: a new leaf when the CA has changed or nears its
//! end. Also decides when a user's copy may take a newly issued client certificate.

use jiff::{SignedDuration, Timestamp};

use crate::model::reason::Reason;
use crate::model::state::{Identity, Reissues, StoredState};
use crate::model::time::{later, whole_seconds};
use crate::pki::{Leaf, Validity};
use crate::plan::snapshot::{Certificate, ClientCertificate, Issuance, IssuerState, Snapshot};
use crate::plan::{Plan, Step};

const MINUTE: SignedDuration = SignedDuration::from_mins(1);
/// So many reissues of one Certificate may follow each other at once. Each further one waits twice as long.
const PROMPT_REISSUES: u32 = 4;
const LONGEST_DELAY: SignedDuration = SignedDuration::from_mins(30);
const COUNT_ANEW_AFTER: SignedDuration = SignedDuration::from_hours(2);

/// Why a certificate should be reissued: a token that is the same whenever the cause is, and a phrase.
type Cause = (String, &'static str);

pub fn plan(s: &Snapshot, plan: &mut Plan) {
    if s.unread.is_some() {
        return plan.poll = true;
    }
    plan.state.client_secrets = (s.clients.iter())
        .filter(|client| client.wanted || client.copy_exists || client.certificate.is_some())
        .map(|client| (client.secret.clone(), client.user.clone()))
        .collect();
    for client in s.clients.iter().filter(|client| client.wanted) {
        plan_client(s, client, plan);
    }
    let Some(issuance) = &s.issuance else { return };
    let version = issuer_version(s, issuance, plan);
    let ca_changed = follow(issuance, version.as_ref(), plan);
    if let Some(certificate) = &issuance.certificate {
        let cause = ca_changed
            .or_else(|| ca_behind_clients(s))
            .or_else(|| ca_nears_expiry(s, issuance, plan));
        tend(s, certificate, cause, plan);
        note_revision(s, certificate, &mut plan.state);
    }
}

/// A Certificate tells only its latest revision, and nodes may serve an earlier one for long.
fn note_revision(s: &Snapshot, certificate: &Certificate, state: &mut StoredState) {
    let Some(issued) = s.valid_offer().map(|offer| &offer.identity.server) else {
        return;
    };
    let deployed = &state.deployed;
    state
        .revisions
        .retain(|leaf, _| *leaf == issued.fingerprint || deployed.contains(leaf));
    // The Secret and the Certificate's status are written apart.
    let is_about_it =
        !certificate.is_issuing() && certificate.status.not_after == Some(issued.validity.not_after);
    if let Some(revision) = certificate.status.revision.filter(|_| is_about_it) {
        state
            .revisions
            .entry(issued.fingerprint.clone())
            .or_insert(revision);
    }
}

fn tend(s: &Snapshot, certificate: &Certificate, cause: Option<Cause>, plan: &mut Plan) {
    let name = &certificate.name;
    plan.stage(certificate.secret_is_unowned.then(|| Step::AdoptSecret {
        certificate: name.clone(),
    }));
    let is_new =
        |(cause, _): &Cause| !certificate.is_issuing() && certificate.reissued_for.as_ref() != Some(cause);
    let Some((cause, why)) = cause.filter(is_new) else {
        return;
    };
    let reissues = &mut plan.state.reissues;
    reissues.retain(|_, past| s.now < later(past.at, COUNT_ANEW_AFTER));
    let past = reissues.entry(name.clone()).or_default();
    // The same cause again is a request that did not get through.
    if past.cause != cause {
        let due = next_reissue(past);
        if s.now < due {
            plan.problems.push(Reason::ReissueDelayed.note(format!(
                "Certificate {name} should be reissued, as {why}. That has happened {} times in a row, so the next \
                 waits until {due}. Check that the issuer signs with one CA.",
                past.count
            )));
            return plan.wake_by(s.now, due);
        }
        *past = Reissues {
            count: past.count.saturating_add(1),
            cause: cause.clone(),
            at: whole_seconds(s.now),
        };
    }
    let note = Reason::ReissueRequested.note(format!("Asked cert-manager to reissue {name}, as {why}."));
    plan.stage([Step::Reissue {
        certificate: name.clone(),
        cause,
    }
    .announced(note)]);
}

fn next_reissue(past: &Reissues) -> Timestamp {
    let Some(excess) = past.count.checked_sub(PROMPT_REISSUES) else {
        return past.at;
    };
    later(past.at, (MINUTE * (1 << excess.min(8))).min(LONGEST_DELAY))
}

/// Changes whenever the issuer's CA is worth a check. For an issuer that we cannot watch, that is again and
/// again while its CA nears expiry, since somebody is about to renew it.
fn issuer_version(s: &Snapshot, issuance: &Issuance, plan: &mut Plan) -> Option<String> {
    if let Ok(version) = issuance.issuer_version.as_ref()? {
        return Some(version.clone());
    }
    let ca = ending_ca(s).filter(|ca| s.now >= renewal_of(ca) && issuance.issuer != IssuerState::Missing)?;
    let shortest = if s.now > later(ca.not_after, 10 * MINUTE) {
        MINUTE
    } else {
        SignedDuration::from_secs(5)
    };
    let period = (ca.not_after.duration_since(renewal_of(ca)) / 16).clamp(shortest, 60 * MINUTE);
    plan.wake_by(s.now, later(s.now, period));
    // A slow issuer gets the time to answer.
    let pending = issuance
        .check
        .as_ref()
        .filter(|check| s.now < later(check.request.created, MINUTE));
    let round = || format!("round {}", s.now.as_second() / period.as_secs());
    Some(pending.map_or_else(round, |check| check.version.clone()))
}

/// When the issuer or its Secret changes, a throwaway request shows its CA without our reading the CA's key.
fn follow(issuance: &Issuance, version: Option<&String>, plan: &mut Plan) -> Option<Cause> {
    let unchecked = version.filter(|version| plan.state.issuer_checked.as_ref() != Some(version));
    if issuance
        .check
        .as_ref()
        .is_some_and(|check| Some(&check.version) != unchecked)
    {
        plan.stage([Step::EndIssuerCheck]);
        return None;
    }
    let version = unchecked?;
    let (Some(certificate), Some(issued_ca)) = (&issuance.certificate, &issuance.issued_ca) else {
        // Whatever is issued from now on comes from this version or a later one.
        if issuance.certificate.is_none() && issuance.issued_ca.is_none() {
            plan.state.issuer_checked = Some(version.clone());
        }
        return None;
    };
    let Some(check) = &issuance.check else {
        plan.stage((!certificate.is_issuing()).then(|| Step::StartIssuerCheck {
            version: version.clone(),
        }));
        return None;
    };
    if check.ca.as_ref()? == issued_ca {
        plan.state.issuer_checked = Some(version.clone());
        plan.stage([Step::EndIssuerCheck]);
        return None;
    }
    Some((format!("issuer {version}"), "the issuer's CA has changed"))
}

/// A client certificate that was issued later under another root shows a change that we cannot follow otherwise.
fn ca_behind_clients(s: &Snapshot) -> Option<Cause> {
    let server = &s.valid_offer()?.identity.server;
    let mut issued = s.clients.iter().filter_map(|client| client.issued.as_ref());
    let newer = issued.find(|leaf| is_under_newer_ca(leaf, server))?;
    Some((
        format!("root {}", newer.root.authority),
        "the issuer now signs with another CA",
    ))
}

/// A self-signed leaf is its own root, and says nothing of a CA.
fn is_under_newer_ca(leaf: &Leaf, other: &Leaf) -> bool {
    !leaf.is_self_signed()
        && leaf.root.authority != other.root.authority
        && leaf.validity.not_before >= other.validity.not_before
}

/// The leaf in the issued Secret. Once its chain has expired that is refused, and the nodes' stands in.
fn issued_identity(s: &Snapshot) -> Option<&Identity> {
    match s.offer.as_ref()? {
        Ok(offer) => Some(&offer.identity),
        Err(refusal) => s
            .state
            .identity
            .as_ref()
            .filter(|_| refusal.note.reason == Reason::CertificateExpired),
    }
}

/// cert-manager times a renewal by the leaf alone, which may outlive its CA.
fn ending_ca(s: &Snapshot) -> Option<&Validity> {
    let leaf = &issued_identity(s)?.server;
    Some(&leaf.expires_first).filter(|first| first.not_after < leaf.validity.not_after)
}

/// Later than the two thirds at which a CA renews itself, so that the new leaf gets the new CA.
fn renewal_of(ca: &Validity) -> Timestamp {
    later(
        ca.not_after,
        -(ca.not_after.duration_since(ca.not_before) / 4).min(SignedDuration::from_hours(24 * 30)),
    )
}

fn ca_nears_expiry(s: &Snapshot, issuance: &Issuance, plan: &mut Plan) -> Option<Cause> {
    let (ca, identity) = ending_ca(s).zip(issued_identity(s))?;
    plan.wake_by(s.now, renewal_of(ca));
    // Nobody may be approving our checks, so an issuer that we cannot watch is asked outright once more.
    let is_last_chance = matches!(issuance.issuer_version, Some(Err(_))) && s.now >= identity.last_call();
    let occasion = if is_last_chance { "last call" } else { "expiry" };
    (s.now >= renewal_of(ca)).then(|| (format!("{occasion} {}", ca.not_after), "its CA nears expiry"))
}

fn plan_client(s: &Snapshot, client: &ClientCertificate, plan: &mut Plan) {
    let accepted = |leaf: &&Leaf| {
        plan.state
            .trusted(&leaf.root)
            .is_some_and(|trusted| trusted.trusted_since.is_some())
    };
    match client.issued.as_ref().filter(accepted).or(client.copied.as_ref()) {
        Some(leaf) => drop(
            plan.objects
                .client_leaves
                .insert(client.user.clone(), leaf.id.clone()),
        ),
        None if client.issued.as_ref().is_some_and(Leaf::is_self_signed) => {
            plan.problems.push(Reason::ClientCertificatePending.note(format!(
                "The certificate of user {:?} signs itself, so no node trusts it. Use a CA issuer in place of a \
                 SelfSigned one, or give the user a password.",
                client.user
            )));
        }
        None => {
            let message = format!("Waiting for the client certificate of user {:?}.", client.user);
            plan.progress
                .get_or_insert(Reason::ClientCertificatePending.note(message));
        }
    }
    let server = s.valid_offer().map(|offer| &offer.identity.server);
    let cause = server
        .zip(client.issued.as_ref())
        .filter(|(server, leaf)| is_under_newer_ca(server, leaf));
    let cause = cause.map(|(server, _)| {
        (
            format!("root {}", server.root.authority),
            "the cluster is moving to another CA",
        )
    });
    if let Some(certificate) = &client.certificate {
        tend(s, certificate, cause, plan);
    }
}
