//! The conditions Ready, Progressing and Degraded.

use jiff::Timestamp;

use super::{Outcome, Verdict, faults, issuance};
use crate::api::{ServedStatus, ValkeyClusterStatus};
use crate::model::names::ACKNOWLEDGE_DATA_LOSS;
use crate::model::reason::{Note, Reason};
use crate::model::wire::{ClientCertificates, Transport};
use crate::plan::snapshot::{Knowledge, Member, Snapshot};
use crate::plan::{Plan, Roster};

/// Whether the cluster has ever been Ready.
pub fn has_served(status: &ValkeyClusterStatus) -> bool {
    status
        .condition("Ready")
        .is_some_and(|ready| ready.is_true() || !is_startup(&ready.reason))
}

/// Whether Ready has this reason only before the cluster first served.
fn is_startup(reason: &str) -> bool {
    use Reason::*;
    [
        Forming,
        AwaitingCertificate,
        InvalidSpec,
        UserSecretMissing,
        NameConflict,
        Forbidden,
        ApiError,
    ]
    .map(Reason::as_str)
    .contains(&reason)
}

pub fn ready(
    s: &Snapshot,
    plan: &Plan,
    roster: &Roster,
    served: Option<&ServedStatus>,
    was_ready: bool,
) -> Verdict {
    let mode = |t: &Transport| {
        (
            t.plain_port,
            t.tls_port,
            t.client_certificates == ClientCertificates::Required,
        )
    };
    let wanted = mode(&s.spec.transport());
    let serves = plan.state.formed && roster.is_available;
    // The first Ready waits for the replicas too, unless one of them cannot come.
    let is_complete = |member: &Member| roster.is_sound(member) || faults::why_down(s, member).is_some();
    let has_expired = served
        .and_then(|served| served.not_after)
        .is_some_and(|end| end <= s.now);
    let has_endpoint = s
        .members()
        .any(|member| member.pod.as_ref().is_some_and(|pod| pod.is_in_service));
    let obstacle = if plan.state.transport.is_none() && s.knowledge() == Knowledge::New {
        let waiting = Reason::AwaitingCertificate
            .note("No pod starts until there is a valid certificate; TLSReady says why.");
        s.settings().err().unwrap_or(waiting)
    } else if !(was_ready || serves && s.members().all(is_complete)) {
        Reason::Forming.note("The cluster is being formed.")
    } else if let Some(full) = faults::full_primaries(s, roster).next() {
        faults::clients_refused(full)
    } else if !serves {
        Reason::SlotsUnserved.note("Some slots are not served; Progressing and Degraded say why.")
    } else if !has_endpoint {
        Reason::NoEndpoints.note(format!(
            "No pod is Ready, so Service {} leads nowhere; Progressing and Degraded say why.",
            s.spec.names.client_service()
        ))
    } else if s.nodes().any(|(_, node)| mode(&node.wire.transport) != wanted) {
        Reason::SwitchingTransport
            .note("All slots are served, but not yet in the TLS mode that the spec asks for.")
    } else if has_expired {
        Reason::CertificateExpired
            .note("Nodes serve an expired certificate, so new connections fail; TLSReady says why.")
    } else {
        return Verdict::new(true, Reason::Serving.note("All slots are served."));
    };
    Verdict::new(false, obstacle)
}

/// What the operator is doing or waiting for. `None` when settled.
pub fn under_way(s: &Snapshot, plan: &Plan, outcome: &Outcome) -> Option<Note> {
    let unobserved = s
        .shards
        .iter()
        .filter_map(|shard| shard.workload.as_ref())
        .any(|workload| !workload.observed);
    (plan.progress.clone())
        .or_else(|| unobserved.then(|| Reason::UpdatingWorkloads.note("Updating the StatefulSets.")))
        .or_else(|| {
            issuance::is_under_way(s, outcome)
                .then(|| Reason::Issuing.note("cert-manager is issuing a certificate."))
        })
        .or_else(|| {
            let unverified = plan
                .state
                .earlier
                .first()
                .map(|_| "Waiting for every node to show the new certificate.");
            unverified.map(|message| Reason::ReplacingLeaves.note(message))
        })
        .or_else(|| {
            let (primary, _) = hidden_primary(s, plan)?;
            let message = format!("Waiting until DNS gives the new address of primary {primary}.");
            Some(Reason::AwaitingDNS.note(message))
        })
}

/// A primary whose name may still lead to its old address, and until when.
pub fn hidden_primary<'a>(s: &'a Snapshot, plan: &Plan) -> Option<(&'a str, Timestamp)> {
    let named = s
        .nodes()
        .filter(|(_, node)| node.is_primary() && node.wire.transport.hostnames);
    let mut stale =
        named.filter_map(|(member, _)| Some((&*member.name, *plan.state.dns_stale_until.get(&member.name)?)));
    stale.find(|(_, until)| s.now < *until)
}

/// All that needs a person, the gravest first.
pub fn faults(s: &Snapshot, plan: &Plan, outcome: &Outcome, roster: &Roster) -> Vec<Note> {
    let loss = plan.state.data_loss.as_ref().map(|loss| {
        let shards = loss.shards.iter().map(u32::to_string).collect::<Vec<_>>().join(", ");
        Reason::DataLost.note(format!(
            "Data was lost: every copy of shard {shards} was gone at {at}, and its slots are served again, empty. Restore \
             its keys, then annotate this resource with {ACKNOWLEDGE_DATA_LOSS}={at}.",
            at = loss.at
        ))
    });
    let (lost_state, problems): (Vec<&Note>, Vec<&Note>) = plan
        .problems
        .iter()
        .partition(|note| note.reason == Reason::StateLost);
    let users = s.users.values().filter_map(|rules| rules.as_ref().err()).take(3);
    let mut notes: Vec<Note> = loss.into_iter().collect();
    notes.extend(
        lost_state
            .into_iter()
            .chain(s.spec.problems())
            .chain(users)
            .cloned(),
    );
    notes.extend(s.unread.iter().chain(problems).chain(&outcome.failures).cloned());
    notes.extend(issuance::client_faults(s));
    notes.extend(faults::of_members(s, roster));
    notes
}
