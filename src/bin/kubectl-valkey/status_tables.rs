//! The tables of `status` about roots, users, injections and past rotations. Each is empty if it has no row.

use jiff::Timestamp;
use valkey_tls_operator::api::{
    InjectionState, InjectionStatus, PasswordStatus, RotationCause, RotationOutcome, RotationRecord,
    TrustStatus, TrustedFor, UserCertificateStatus,
};

use crate::output::{self, Tone, section, short};
use crate::summary::Summary;
use crate::time;

pub fn roots(summary: &Summary, now: Timestamp) -> String {
    let row = |root: &TrustStatus| {
        [
            short(&root.fingerprint).to_owned(),
            output::subject(&root.subject).to_owned(),
            time::relative(root.not_after, now),
            time::cell(root.retire_at, now),
            purpose(root.trusted_for.unwrap_or_default()).to_owned(),
        ]
    };
    let heading = ["TRUSTED ROOT", "SUBJECT", "EXPIRES", "RETIRES", "FOR"];
    section(heading, summary.roots().iter().map(row))
}

pub fn purpose(trusted_for: TrustedFor) -> &'static str {
    match trusted_for {
        TrustedFor::ServersAndClients => "servers and clients",
        TrustedFor::Servers => "servers",
        TrustedFor::Clients => "clients",
    }
}

pub fn passwords(summary: &Summary, now: Timestamp) -> String {
    let row = |(user, password): (&str, &PasswordStatus)| {
        let overlap = password.overlap_until;
        [
            user.to_owned(),
            password.secret.clone(),
            time::relative(password.changed_at, now),
            overlap.map_or("-".into(), |end| Tone::Busy.paint(time::date(end, now))),
        ]
    };
    let heading = ["USER", "PASSWORD IN", "CHANGED", "OLD ONE WORKS UNTIL"];
    section(heading, summary.generated_passwords().map(row))
}

pub fn certificates(summary: &Summary, now: Timestamp) -> String {
    let row = |user: &str, certificate: &UserCertificateStatus| {
        let expiry = time::relative(certificate.not_after, now);
        [
            user.to_owned(),
            certificate.secret.clone(),
            time::relative(certificate.changed_at, now),
            if certificate.not_after <= now {
                Tone::Bad.paint(expiry)
            } else {
                expiry
            },
            short(&certificate.root).to_owned(),
        ]
    };
    let users = summary.users().iter();
    let rows = users.filter_map(|user| Some(row(&user.name, user.certificate.as_ref()?)));
    section(["USER", "CERTIFICATE IN", "CHANGED", "EXPIRES", "ROOT"], rows)
}

/// Only those that need a look, since there can be a hundred.
pub fn injections(summary: &Summary) -> String {
    let row = |injection: &InjectionStatus| {
        let tone = match injection.state {
            InjectionState::Pending => Tone::Busy,
            _ => Tone::Bad,
        };
        [
            format!("{} {}/{}", injection.kind, injection.namespace, injection.name),
            (injection.user.as_ref()).map_or("the CA".into(), |user| format!("user {user}")),
            tone.paint(format!("{:?}", injection.state)),
        ]
    };
    let all = summary.injections().iter();
    let behind = all.filter(|injection| injection.state != InjectionState::Current);
    section(["INJECTION", "ASKS FOR", "STATE"], behind.map(row))
}

pub fn history(summary: &Summary, now: Timestamp) -> String {
    let row = |record: &RotationRecord| {
        let took = |end: Timestamp| time::span(end.as_second().abs_diff(record.start.as_second()));
        let outcome = format!("{:?}", record.outcome);
        [
            time::date(record.start, now),
            record.end.map_or("-".into(), took),
            cause(record.cause).to_owned(),
            record.method.map_or("-".into(), |method| format!("{method:?}")),
            new_certificate(record),
            match record.outcome {
                RotationOutcome::InProgress => Tone::Busy.paint(outcome),
                RotationOutcome::Completed | RotationOutcome::Superseded => outcome,
            },
        ]
    };
    let records = summary.tls().and_then(|tls| tls.history.as_deref());
    let heading = ["ROTATION", "TOOK", "CAUSE", "METHOD", "CERTIFICATE", "OUTCOME"];
    section(heading, records.unwrap_or_default().iter().map(row))
}

/// As the API spells it.
fn cause(cause: RotationCause) -> &'static str {
    match cause {
        RotationCause::Renewal => "Renewal",
        RotationCause::NewNames => "NewNames",
        RotationCause::NewCa => "NewCA",
        RotationCause::PeerRenewal => "PeerRenewal",
        RotationCause::NewPeerCa => "NewPeerCA",
    }
}

fn new_certificate(record: &RotationRecord) -> String {
    match (record.cause, &record.peer_fingerprint) {
        (RotationCause::PeerRenewal | RotationCause::NewPeerCa, Some(peer)) => {
            format!("{} (peer)", short(peer))
        }
        _ => short(&record.fingerprint).to_owned(),
    }
}
