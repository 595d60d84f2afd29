//! Tells people what happened: status, events and the log.

use jiff::Timestamp;
use serde_json::json;
use tracing::{info, warn};

use crate::api::ValkeyClusterStatus;
use crate::io::kube::Api;
use crate::model::kind::Kind;
use crate::model::names::OPERATOR;
use crate::model::reason::{Note, Reason};
use crate::runtime::memory::Memory;
use crate::status::Report;

const LONGEST_NOTE: usize = 1024;

/// Writes the status only if it changed.
pub async fn publish(
    api: &Api<'_>,
    instance: &str,
    previous: &ValkeyClusterStatus,
    report: Report,
    memory: &mut Memory,
) -> Result<(), Reason> {
    let owner = api.owner();
    // Events first, so that whoever sees a condition finds its event.
    for note in &report.events {
        log(note);
        let subject = Subject {
            kind: owner.kind,
            name: &owner.name,
            uid: &owner.uid,
        };
        announce(api, subject, instance, note).await;
        if let Some((name, uid)) = &report.certificate
            && starts_or_ends_rotation(note.reason)
        {
            let subject = Subject {
                kind: Kind::Certificate,
                name,
                uid,
            };
            announce(api, subject, instance, note).await;
        }
    }
    if report.status == *previous {
        return Ok(());
    }
    let patch = json!({"metadata": {"uid": owner.uid}, "status": report.status});
    match api.merge_status(owner.kind, &owner.name, &patch).await {
        Ok(written) => memory.wrote(report.status, written.resource_version),
        Err(error) if error.is_race() => {}
        Err(error) => {
            warn!(%error, "could not write the status");
            return Err(error.note().reason);
        }
    }
    Ok(())
}

/// The object that an event is about.
struct Subject<'a> {
    kind: Kind,
    name: &'a str,
    uid: &'a str,
}

fn starts_or_ends_rotation(reason: Reason) -> bool {
    matches!(
        reason,
        Reason::ReplacingLeaves | Reason::RootsReplacedAtOnce | Reason::RotationComplete
    )
}

fn log(Note { reason, message }: &Note) {
    if reason.is_warning() {
        warn!(%reason, "{message}")
    } else {
        info!(%reason, "{message}")
    }
}

/// kube's recorder would fold different notes of one reason into a series, and lose the story.
async fn announce(api: &Api<'_>, subject: Subject<'_>, instance: &str, Note { reason, message }: &Note) {
    let now = Timestamp::now();
    let name = format!("{}.{:x}", subject.name, now.as_nanosecond());
    let event = json!({
        "apiVersion": Kind::Event.api_version(),
        "kind": "Event",
        "metadata": {"name": name},
        "eventTime": format!("{now:.6}"),
        "type": if reason.is_warning() { "Warning" } else { "Normal" },
        "reason": reason,
        "action": "Reconcile",
        "note": message[..message.floor_char_boundary(LONGEST_NOTE)],
        "reportingController": format!("valkey.io/{OPERATOR}"),
        "reportingInstance": instance,
        "regarding": {
            "apiVersion": subject.kind.api_version(),
            "kind": subject.kind.to_string(),
            "namespace": api.owner().namespace,
            "name": subject.name,
            "uid": subject.uid,
        },
    });
    if let Err(error) = api.create(Kind::Event, &name, &event).await {
        warn!(%error, "could not publish an event");
    }
}
