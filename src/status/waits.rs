//! Gives every wait a deadline.

use jiff::Timestamp;

use super::{Before, issuance};
use crate::model::digest;
use crate::model::reason::{Note, Reason};
use crate::model::time::{later, whole_seconds};
use crate::plan::Plan;
use crate::plan::history::{PATIENCE, Wait};
use crate::plan::snapshot::Snapshot;

const MOST_POINTS: usize = 4096;

/// The next snapshot's wait. A pause, a closed window, the queue, and the time promised to clients or to an issuer do not count.
pub fn follow(s: &Snapshot, plan: &Plan, under_way: Option<&Note>, before: Before) -> Option<Wait> {
    let note = under_way.filter(|note| !is_intended(s, note.reason))?;
    let certificate = plan.state.identity.as_ref().map(|identity| &identity.server.id);
    // Only a point not reached before is progress, so that going in circles stalls too.
    let point = digest::short(&(&note.message, before.generation, certificate, plan.outdated.len()));
    let mut wait = s
        .history
        .wait
        .clone()
        .filter(|wait| wait.reached.len() < MOST_POINTS)
        .unwrap_or_default();
    if wait.reached.insert(point) {
        wait.progressed_at = s.now;
    }
    Some(wait)
}

fn is_intended(s: &Snapshot, wait: Reason) -> bool {
    use Reason::*;
    match wait {
        Paused | OutsideWindow | Queued | AwaitingClients => true,
        // A Job has deadlines of its own.
        AwaitingJob | Restoring => true,
        Issuing | AwaitingCertificate | ClientCertificatePending => issuance::is_in_time(s),
        _ => false,
    }
}

pub fn deadline(wait: &Wait) -> Timestamp {
    later(wait.progressed_at, PATIENCE)
}

pub fn stalled(s: &Snapshot, wait: &Wait, under_way: &Note) -> Option<Note> {
    (s.now >= deadline(wait)).then(|| {
        Reason::Stalled.note(format!(
            "No progress since {}. {under_way} {}",
            whole_seconds(wait.progressed_at),
            advice(under_way.reason)
        ))
    })
}

fn advice(awaited: Reason) -> &'static str {
    use Reason::*;
    match awaited {
        Issuing | AwaitingCertificate | ClientCertificatePending => {
            "See TLSReady, and check that cert-manager and the issuer run."
        }
        Restarting => "Look for another PodDisruptionBudget that selects the pod.",
        UpdatingWorkloads | Scaling => "See the events of the StatefulSets and their claims.",
        UpdatingSentinels | AwaitingSentinels => {
            "See the Sentinels' pods and logs, and check that they reach the nodes and DNS."
        }
        AwaitingAddress => "See its events, and check that a load balancer's or Gateway's controller runs.",
        AwaitingDNS => "Check the name's records, and that the cluster's DNS reaches its zone.",
        MigratingSlots => "A large move may only be slow; both primaries' logs show it.",
        PrimaryLost | ComparingCopies => {
            "If that pod's volume will never return, delete its claim and the pod."
        }
        _ => {
            "A large sync may only be slow. Otherwise see the pod's events and log, and check that pods \
             reach each other."
        }
    }
}
