//! What a status leaves open. Any doubt keeps a root from being called safe to retire.

use jiff::Timestamp;
use serde::Serialize;
use valkey_tls_operator::api::{MOST_ROOTS_SHOWN, ResourceKind, RootInUse, TlsMode, TrustedFor};
use valkey_tls_operator::model::reason::Reason;

use super::root::Root;
use super::stake::{Stake, total};
use crate::output::{count, some_of};
use crate::summary::{Summary, describe};
use crate::time;

/// With these in Degraded, `status.tls` may be left over from an earlier pass. `DataLost` is shown in place
/// of any other.
const NOT_OBSERVED: [Reason; 6] = [
    Reason::StateLost,
    Reason::DataLost,
    Reason::InvalidSpec,
    Reason::NameConflict,
    Reason::Forbidden,
    Reason::ApiError,
];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Doubt {
    /// `None` if it is about the search as a whole.
    pub resource: Option<String>,
    pub reason: Why,
    pub message: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Why {
    KindForbidden,
    NothingFound,
    Intermediate,
    NoStatus,
    StaleStatus,
    OlderOperator,
    NodesUnseen,
    NextCertificateUnknown,
    RootlessChain,
    TrustListCut,
    Hibernated,
    AboutToUse,
    ClientCertificates,
}

impl Doubt {
    fn of_search(reason: Why, message: String) -> Self {
        Self {
            resource: None,
            reason,
            message,
        }
    }

    fn of(summary: &Summary, (reason, message): (Why, String)) -> Self {
        Self {
            resource: Some(summary.full_name()),
            reason,
            message,
        }
    }
}

/// Those that hold for every root.
pub fn general(summaries: &[Summary], forbidden: &[ResourceKind], now: Timestamp) -> Vec<Doubt> {
    let unlisted = |kind| Doubt::of_search(Why::KindForbidden, format!("You may not list the kind {kind}."));
    let mut doubts: Vec<_> = forbidden.iter().map(unlisted).collect();
    if summaries.is_empty() {
        let message = "No resource was found. Check the context, the namespace and the selector.";
        doubts.push(Doubt::of_search(Why::NothingFound, message.into()));
    }
    doubts.extend(
        summaries
            .iter()
            .filter_map(|summary| Some(Doubt::of(summary, gap(summary, now)?))),
    );
    doubts
}

/// Status names only the top of each chain, so it cannot show that an intermediate is unused.
pub fn about_intermediate(root: &Root) -> Option<Doubt> {
    let message = format!(
        "This is an intermediate of {}, and status names only the top of each chain. Ask about its root.",
        root.issuer.as_ref()?
    );
    Some(Doubt::of_search(Why::Intermediate, message))
}

/// The first reason why a resource might use any root, unseen.
fn gap(summary: &Summary, now: Timestamp) -> Option<(Why, String)> {
    let Some(tls) = summary.tls() else {
        return Some((Why::NoStatus, "The operator has not reported on its TLS.".into()));
    };
    if !summary.is_current {
        return Some((
            Why::StaleStatus,
            "The operator has not yet seen the latest spec.".into(),
        ));
    }
    if let Some(fault) = summary.condition_with("Degraded", &NOT_OBSERVED) {
        return Some((Why::StaleStatus, describe(fault)));
    }
    let shows_certificate = summary.status.holders().any(|node| node.fingerprint.is_some());
    if summary.spec.tls.is_none() && tls.mode == Some(TlsMode::Plaintext) && !shows_certificate {
        return None;
    }
    if tls.trust.is_empty() {
        let message = "Status names no root: it has no certificate yet, or TLS is being turned off.";
        return Some((Why::NoStatus, message.into()));
    }
    let Some(in_use) = summary.roots_in_use() else {
        let message = "Status does not say which roots are in use. Upgrade the operator and its CRDs.";
        return Some((Why::OlderOperator, message.into()));
    };
    let counted = total(in_use.iter().map(|root| root.serving_nodes));
    let gaps = [
        (Why::NodesUnseen, unseen_nodes(summary, counted)),
        (
            Why::NextCertificateUnknown,
            unknown_next_certificate(summary, now),
        ),
        (Why::RootlessChain, unknown_top(in_use)),
    ];
    gaps.into_iter().find_map(|(why, message)| Some((why, message?)))
}

fn unseen_nodes(summary: &Summary, counted: usize) -> Option<String> {
    let silent = summary.status.holders().filter(|node| node.fingerprint.is_none());
    let silent: Vec<_> = silent.map(|node| &node.pod).collect();
    let all = summary.status.holders().count();
    if !silent.is_empty() {
        Some(format!("No certificate was seen on {}.", some_of(&silent)))
    } else if counted < all {
        Some(format!(
            "The root is not known for {}.",
            count(all - counted, "node")
        ))
    } else {
        None
    }
}

fn unknown_next_certificate(summary: &Summary, now: Timestamp) -> Option<String> {
    let fault = summary
        .status
        .condition("TLSReady")
        .filter(|tls_ready| !tls_ready.is_true());
    let issuing = ["TLSReady", "Progressing"].map(|kind| summary.condition_with(kind, &[Reason::Issuing]));
    if let Some(condition) = fault.or(issuing.into_iter().flatten().next()) {
        return Some(describe(condition));
    }
    // A stopped operator leaves its last good status behind.
    let due = summary
        .tls()?
        .renewal_time
        .into_iter()
        .chain(summary.expires)
        .min()?;
    (due <= now).then(|| {
        format!(
            "A new certificate was due at {}. Is the operator running?",
            time::date(due, now)
        )
    })
}

/// Why a resource that was not seen to use a root may need it all the same.
pub fn about_root(summary: &Summary, stake: Option<&Stake>, now: Timestamp) -> Option<Doubt> {
    let doubt = match stake {
        Some(stake) if stake.is_in_use() => None,
        Some(stake) => unseen_use(summary, stake, now),
        None => cut_list(summary),
    };
    Some(Doubt::of(summary, doubt?))
}

fn unseen_use(summary: &Summary, stake: &Stake, now: Timestamp) -> Option<(Why, String)> {
    if stake.leaves_not_after.is_some() {
        return Some(if summary.spec.hibernates() {
            (
                Why::Hibernated,
                "It is hibernated, and will wake with a certificate under this root.".into(),
            )
        } else if stake.offered {
            (Why::AboutToUse, "Its next certificate is under this root.".into())
        } else {
            (
                Why::AboutToUse,
                "A pod may still start with a certificate under this root.".into(),
            )
        });
    }
    // The operator knows only the client certificates that it hands out, and not who still holds an earlier one.
    let admits_clients =
        stake.trusted_for.is_some_and(TrustedFor::has_clients) && asks_for_certificates(summary);
    admits_clients.then(|| {
        let end = match stake.retire_at {
            Some(end) => format!("until {}", time::date(end, now)),
            None => "with no end set".into(),
        };
        let message =
            format!("It admits client certificates under this root {end}, and cannot see who holds one.");
        (Why::ClientCertificates, message)
    })
}

/// If `spec.tls` has vanished, the operator goes on with settings that we cannot see.
fn asks_for_certificates(summary: &Summary) -> bool {
    summary
        .spec
        .tls
        .as_ref()
        .is_none_or(|tls| tls.asks_for_certificate)
        || summary.tls().is_some_and(|tls| tls.mode == Some(TlsMode::Mutual))
}

/// Status has only the subject of the next CA, and that may be an intermediate of any root.
fn unknown_top(in_use: &[RootInUse]) -> Option<String> {
    let issuer = in_use.iter().find_map(|top| top.issuer.as_ref())?;
    Some(format!(
        "Its chain has no root: it ends at an intermediate of {issuer}."
    ))
}

fn cut_list(summary: &Summary) -> Option<(Why, String)> {
    let message = || format!("Status lists only {MOST_ROOTS_SHOWN} of the roots that it trusts.");
    (summary.roots().len() >= MOST_ROOTS_SHOWN).then(|| (Why::TrustListCut, message()))
}
