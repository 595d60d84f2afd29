//! The conditions Ready, Progressing and Degraded.

use jiff::Timestamp;

use super::{Outcome, Verdict, faults, issuance, members, sentinels};
use crate::api::{ServedStatus, ValkeyClusterStatus};
use crate::model::names::ACKNOWLEDGE_DATA_LOSS;
use crate::model::reason::{Note, Reason};
use crate::model::state::StoredState;
use crate::model::wire::{ClientCertificates, Transport};
use crate::plan::snapshot::{Knowledge, Member, Snapshot};
use crate::plan::{Plan, Roster};

const MOST_USERS_NAMED: usize = 3;

/// Whether the cluster has been Ready since it was made, or last woke.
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
        Restoring,
        RestoreFailed,
        Hibernated,
        Waking,
    ]
    .map(Reason::as_str)
    .contains(&reason)
}

pub fn ready(
    s: &Snapshot,
    plan: &Plan,
    roster: &Roster,
    served: Option<&ServedStatus>,
    withheld: Option<Note>,
    was_ready: bool,
) -> Verdict {
    let wanted = s.spec.transport();
    let serves = plan.state.formed && roster.is_available;
    // The first Ready waits for the replicas too, unless one of them cannot come.
    let is_complete = |member: &Member| roster.is_sound(member) || faults::why_down(s, member).is_some();
    let has_expired = served
        .and_then(|served| served.not_after)
        .is_some_and(|end| end <= s.now);
    let words = Words::of(s);
    let obstacle = if plan.state.transport.is_none() && s.knowledge() == Knowledge::New {
        let waiting = Reason::AwaitingCertificate
            .note("No pod starts until there is a valid certificate; TLSReady says why.");
        s.settings().err().unwrap_or(waiting)
    } else if let Some(withheld) = withheld {
        withheld
    } else if !(was_ready
        || serves && s.members().all(is_complete) && sentinels::are_complete(s, plan, roster))
    {
        Reason::Forming.note(words.forming)
    } else if let Some(full) = faults::full_primaries(s, roster).next() {
        faults::clients_refused(full)
    } else if !serves {
        words
            .unserved_reason
            .note(format!("{}; Progressing and Degraded say why.", words.unserved))
    } else if let Some(service) = service_without_endpoint(s, roster) {
        Reason::NoEndpoints.note(format!(
            "{} Ready, so Service {service} leads nowhere; Progressing and Degraded say why.",
            words.no_endpoint
        ))
    } else if s
        .nodes()
        .any(|(_, node)| !is_same_mode(node.wire.transport, wanted))
    {
        Reason::SwitchingTransport.note(format!(
            "{}, but not yet in the TLS mode that the spec asks for.",
            words.served
        ))
    } else if has_expired {
        Reason::CertificateExpired
            .note("Nodes serve an expired certificate, so new connections fail; TLSReady says why.")
    } else {
        return Verdict::new(true, Reason::Serving.note(format!("{}.", words.served)));
    };
    Verdict::new(false, obstacle)
}

/// How the conditions speak of a kind's keys.
struct Words {
    forming: &'static str,
    served: &'static str,
    unserved: &'static str,
    unserved_reason: Reason,
    no_endpoint: &'static str,
    served_again: &'static str,
}

impl Words {
    fn of(s: &Snapshot) -> Words {
        if s.spec.is_cluster() {
            Words {
                forming: "The cluster is being formed.",
                served: "All slots are served",
                unserved: "Some slots are not served",
                unserved_reason: Reason::SlotsUnserved,
                no_endpoint: "No pod is",
                served_again: "its slots are served again",
            }
        } else {
            Words {
                forming: "The pods are being started and given their roles.",
                served: "Every shard has a primary that serves",
                unserved: "A shard has no primary",
                unserved_reason: Reason::NoPrimary,
                no_endpoint: "The primary's pod is not",
                served_again: "it is served again",
            }
        }
    }
}

/// A cluster's Service selects every pod, and any other one primary.
fn service_without_endpoint(s: &Snapshot, roster: &Roster) -> Option<String> {
    let names = &s.spec.names;
    if s.spec.is_cluster() {
        return (!s.members().any(Member::is_in_service)).then(|| names.client_service());
    }
    let in_use = s.shards.iter().filter(|shard| {
        let group = roster.group(shard.index);
        !group.is_new && !group.is_drained
    });
    let mut primaries = in_use.filter_map(|shard| members::serving_primary(s, roster, shard.index));
    let unready = primaries.find(|primary| !primary.is_in_service())?;
    Some(names.client_service_of(unready.shard))
}

/// Whether a client connects to both in the same way.
fn is_same_mode(a: Transport, b: Transport) -> bool {
    let is_mutual = |transport: Transport| transport.client_certificates == ClientCertificates::Required;
    a.plain_port == b.plain_port && a.tls_port == b.tls_port && is_mutual(a) == is_mutual(b)
}

pub fn progressing(under_way: Option<Note>) -> Verdict {
    match under_way {
        Some(note) => Verdict::new(true, note),
        None => Verdict::new(false, Reason::Settled.note("Nothing is under way.")),
    }
}

/// What the operator is doing or waiting for. `None` when settled.
pub fn under_way(s: &Snapshot, plan: &Plan, outcome: &Outcome) -> Option<Note> {
    let mut workloads = s.shards.iter().filter_map(|shard| shard.workload.as_ref());
    if let Some(progress) = &plan.progress {
        Some(progress.clone())
    } else if workloads.any(|workload| !workload.observed) {
        Some(Reason::UpdatingWorkloads.note("Updating the StatefulSets."))
    } else if issuance::is_under_way(s, outcome) {
        Some(Reason::Issuing.note("cert-manager is issuing a certificate."))
    } else if !plan.state.earlier.is_empty() && !s.is_asleep() {
        Some(Reason::ReplacingLeaves.note("Waiting for every node to show the new certificate."))
    } else {
        let primary = hidden_primary(s, plan)?.name;
        let message = format!("Waiting until DNS gives the new address of primary {primary}.");
        Some(Reason::AwaitingDNS.note(message))
    }
}

/// A primary whose DNS name may still lead to its old address.
pub struct HiddenPrimary<'a> {
    pub name: &'a str,
    pub until: Timestamp,
}

pub fn hidden_primary<'a>(s: &'a Snapshot, plan: &Plan) -> Option<HiddenPrimary<'a>> {
    s.nodes().find_map(|(member, node)| {
        let until = *plan.state.dns_stale_until.get(&member.name)?;
        let is_hidden = node.is_primary() && node.wire.transport.hostnames && s.now < until;
        is_hidden.then_some(HiddenPrimary {
            name: &member.name,
            until,
        })
    })
}

/// Warnings are part of its message, whether it holds or not.
pub fn degraded(faults: Vec<Note>, warnings: &[Note]) -> Verdict {
    let holds = !faults.is_empty();
    let mut notes = faults;
    if !holds {
        notes.push(Reason::Healthy.note("No fault is known."));
    }
    notes.extend_from_slice(warnings);
    Verdict { holds, notes }
}

/// All that needs a person, the gravest first.
pub fn faults(s: &Snapshot, plan: &Plan, outcome: &Outcome, roster: &Roster) -> Vec<Note> {
    let (lost_state, other_problems): (Vec<Note>, Vec<Note>) = plan
        .problems
        .iter()
        .cloned()
        .partition(|note| note.reason == Reason::StateLost);
    let user_problems = s.users.values().filter_map(|rules| rules.as_ref().err());

    let mut notes = Vec::from_iter(data_loss(s, &plan.state));
    notes.extend(lost_state);
    notes.extend(s.spec.problems().cloned());
    notes.extend(user_problems.take(MOST_USERS_NAMED).cloned());
    notes.extend(s.unread.iter().cloned());
    notes.extend(other_problems);
    notes.extend_from_slice(&outcome.failures);
    notes.extend(issuance::client_faults(s));
    notes.extend(faults::of_members(s, roster));
    notes
}

fn data_loss(s: &Snapshot, state: &StoredState) -> Option<Note> {
    let loss = state.data_loss.as_ref()?;
    let shards: Vec<String> = loss.shards.iter().map(u32::to_string).collect();
    Some(Reason::DataLost.note(format!(
        "Data was lost: every copy of shard {shards} was gone at {at}, and {served_again}, \
         empty. Write its keys again, or restore a backup into a new resource. Then annotate this one with \
         {ACKNOWLEDGE_DATA_LOSS}={at}.",
        shards = shards.join(", "),
        served_again = Words::of(s).served_again,
        at = loss.at
    )))
}
