//! The condition TLSReady, and `status.tls`.

use jiff::SignedDuration;

use super::{Outcome, Verdict, issuance};
use crate::api::{ServedStatus, TlsMode, TlsStatus, TrustStatus};
use crate::model::node::Served;
use crate::model::reason::{Note, Reason};
use crate::model::state::{StoredState, TrustedRoot};
use crate::model::time::later;
use crate::model::wire::ClientCertificates;
use crate::pki::{self, Leaf};
use crate::plan::Plan;
use crate::plan::snapshot::Snapshot;

const MOST_ROOTS_SHOWN: usize = 20;
const LONGEST_WARNING: SignedDuration = SignedDuration::from_hours(30 * 24);

pub fn ready(s: &Snapshot, plan: &Plan, outcome: &Outcome, served: Option<&ServedStatus>) -> Verdict {
    let (Some(tls), Some(offer)) = (&s.spec.tls, &s.offer) else {
        return Verdict::new(true, Reason::TLSDisabled.note("TLS is off, as the spec asks."));
    };
    let refused_by_webhook = outcome
        .failures
        .iter()
        .find(|failure| failure.reason == Reason::IssuanceFailed)
        .cloned();
    let mut faults: Vec<Note> = refused_by_webhook.into_iter().chain(issuance::fault(s)).collect();
    faults.extend(
        plan.problems
            .iter()
            .filter(|note| note.reason == Reason::MaterialTooLarge)
            .cloned(),
    );
    if let Err(refusal) = offer {
        if refusal.note.reason != Reason::Issuing || faults.is_empty() {
            faults.push(refusal.note.clone());
        }
        let kept = plan
            .state
            .identity
            .as_ref()
            .map(|identity| identity.server.not_after());
        if let Some(end) = served
            .and_then(|served| served.not_after)
            .or(kept)
            .filter(|end| *end > s.now)
        {
            let message = format!("Nodes keep the last good certificate, valid until {end}.");
            faults.push(Reason::CertificateValid.note(message));
        }
    }

    let leaves: Vec<&Leaf> = offer.iter().flat_map(|offer| offer.identity.leaves()).collect();
    let mut warnings: Vec<Note> = leaves.iter().filter_map(|leaf| expiring(s, leaf)).collect();
    warnings.extend(leaves.first().and_then(|leaf| lacking_names(s, leaf)));
    warnings.extend(s.spec.tls_is_remembered.then(|| {
        Reason::TLSSpecRemoved.note(
            "spec.tls has gone from this resource, and TLS stays on as it was. Put it back, or set spec.tls.enabled: false.",
        )
    }));
    warnings.extend(tls.allow_plaintext.then(|| {
        Reason::PlaintextAllowed
            .note("The bus, replication and port 6379 are plaintext until allowPlaintext is removed.")
    }));
    let valid = leaves.first().map(|newest| validity(newest, served));
    let holds = faults.is_empty();
    Verdict {
        holds,
        notes: faults
            .into_iter()
            .chain(warnings)
            .chain(valid.filter(|_| holds))
            .collect(),
    }
}

fn validity(newest: &Leaf, served: Option<&ServedStatus>) -> Note {
    let end = newest.not_after();
    Reason::CertificateValid.note(match served.and_then(|served| Some((&served.fingerprint, served.not_after?))) {
        None => format!("The certificate is valid until {end}."),
        Some((shown, _)) if *shown == newest.fingerprint => format!("Nodes serve a certificate that is valid until {end}."),
        Some((_, served_end)) => format!(
            "Nodes serve a certificate that is valid until {served_end}. A newer one, valid until {end}, has yet to reach them all."
        ),
    })
}

pub fn served(s: &Snapshot, state: &StoredState) -> Option<ServedStatus> {
    let oldest = s.oldest_served(state)?;
    // A handshake shows no root, so the chain that we deployed with that leaf tells its end.
    let life_of = |shown: &Served| {
        let mut deployed = state
            .identities()
            .chain(s.state.identities())
            .map(|identity| &identity.server);
        match deployed.find(|leaf| leaf.fingerprint == shown.fingerprint) {
            Some(leaf) => Some((leaf.not_after(), Some(leaf.expires_first.not_before))),
            None => Some((shown.not_after?, None)),
        }
    };
    let (not_after, not_before) = s.served().filter_map(life_of).min().unzip();
    Some(ServedStatus {
        fingerprint: oldest.fingerprint.clone(),
        serial: oldest.serial.clone(),
        revision: state
            .revisions
            .get(&oldest.fingerprint)
            .copied()
            .filter(|_| s.spec.issuer().is_some()),
        not_before: not_before.flatten(),
        not_after,
    })
}

/// In the last third of its life, or the last 30 days. cert-manager renews its own leaves.
fn expiring(s: &Snapshot, leaf: &Leaf) -> Option<Note> {
    let first = &leaf.expires_first;
    let is_issued = s.spec.issuer().is_some()
        && s.valid_offer()
            .is_some_and(|offer| offer.identity.server == *leaf);
    let is_leaf = first.not_after == leaf.validity.not_after;
    let notice = (first.not_after.duration_since(first.not_before) / 3).min(LONGEST_WARNING);
    let what = if is_leaf {
        "The certificate".into()
    } else {
        format!("CA {:.200}, in the certificate's chain,", first.subject)
    };
    let fix = if is_issued {
        "Renew the issuer's CA"
    } else {
        "Put a renewed one in the Secret"
    };
    let message = format!("{what} expires at {}. {fix} before then.", first.not_after);
    (!(is_issued && is_leaf) && s.now >= later(first.not_after, -notice))
        .then(|| Reason::ExpiringSoon.note(message))
}

fn lacking_names(s: &Snapshot, leaf: &Leaf) -> Option<Note> {
    let names = &s.spec.names;
    let mut needed = s.spec.client_facing_names();
    if !s.spec.transport().hostnames {
        needed.truncate(1);
    }
    let missing = pki::missing_names(leaf, &needed);
    let more = if missing.len() > 7 {
        format!(" and {} more", missing.len() - 7)
    } else {
        String::new()
    };
    let listed = missing
        .iter()
        .take(7)
        .map(String::as_str)
        .collect::<Vec<_>>()
        .join(", ");
    (!missing.is_empty()).then(|| {
        Reason::NamesMissing.note(format!(
            "The cluster works, but clients that verify names need the certificate to have {} and {}. It lacks {listed}{more}.",
            names.host(&names.client_service()),
            names.pod_host("*")
        ))
    })
}

pub fn status(s: &Snapshot, plan: &Plan, served: Option<ServedStatus>) -> TlsStatus {
    let transport = plan.state.transport.unwrap_or(s.spec.transport());
    let mode = Some(
        match (
            transport.plain_port,
            transport.tls_port,
            transport.client_certificates,
        ) {
            (_, 0, _) => TlsMode::Plaintext,
            (0, _, ClientCertificates::Required) => TlsMode::Mutual,
            (0, ..) => TlsMode::Tls,
            _ => TlsMode::Mixed,
        },
    );
    let Some(tls) = &s.spec.tls else {
        return TlsStatus {
            mode,
            served,
            ..TlsStatus::default()
        };
    };
    let certificate = s
        .issuance
        .as_ref()
        .and_then(|issuance| issuance.certificate.as_ref());
    let leaf = plan.state.identity.as_ref().map(|identity| &identity.server);
    let mut roots: Vec<&TrustedRoot> = plan.state.roots.iter().collect();
    let anchors =
        |trusted: &TrustedRoot| leaf.is_some_and(|leaf| leaf.root.authority == trusted.root.authority);
    roots.sort_by_key(|trusted| (!anchors(trusted), trusted.offered));
    let trust = |trusted: &TrustedRoot| TrustStatus {
        fingerprint: trusted.root.fingerprint.clone(),
        subject: trusted.root.validity.subject.clone(),
        not_after: trusted.root.validity.not_after,
        retire_at: trusted.retire_at(tls.retire_after),
    };
    TlsStatus {
        mode,
        served,
        revision: certificate.and_then(|certificate| certificate.status.revision),
        renewal_time: certificate.and_then(|certificate| certificate.status.renewal_time),
        fingerprint: leaf.map(|leaf| leaf.fingerprint.clone()),
        not_before: leaf.map(|leaf| leaf.expires_first.not_before),
        not_after: leaf.map(Leaf::not_after),
        updated_nodes: leaf.map(|leaf| {
            s.served()
                .filter(|served| served.fingerprint == leaf.fingerprint)
                .count() as i32
        }),
        phase: Some(plan.phase),
        issuer: issuance::following(s),
        trust: roots.into_iter().take(MOST_ROOTS_SHOWN).map(trust).collect(),
    }
}
