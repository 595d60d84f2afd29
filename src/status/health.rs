//! The conditions Ready, Progressing and Degraded.

use jiff::SignedDuration;

use super::{Outcome, Verdict, issuance};
use crate::api::ValkeyClusterStatus;
use crate::names::ACKNOWLEDGE_DATA_LOSS;
use crate::plan::{Health, Plan};
use crate::reason::{Note, Reason};
use crate::render::valkey_conf::MEMORY_PERCENT;
use crate::snapshot::{Member, Snapshot, State};
use crate::wire::{ClientCertificates, Transport};

/// A pod that has just been made often cannot be scheduled or reached for a moment.
const SETTLING: SignedDuration = SignedDuration::from_secs(10);
const LONG_UNREADY: SignedDuration = SignedDuration::from_mins(5);

/// Whether the cluster has ever been Ready.
pub fn has_served(status: &ValkeyClusterStatus) -> bool {
    status.condition("Ready").is_some_and(|ready| ready.is_true() || !is_startup(&ready.reason))
}

/// Whether Ready has this reason only before the cluster first served.
fn is_startup(reason: &str) -> bool {
    use Reason::*;
    [Forming, AwaitingCertificate, InvalidSpec, UserSecretMissing, NameConflict, Forbidden, ApiError]
        .map(Reason::as_str)
        .contains(&reason)
}

pub fn ready(s: &Snapshot, plan: &Plan, health: &Health, was_ready: bool) -> Verdict {
    let mode =
        |t: &Transport| (t.plain_port, t.tls_port, t.client_certificates == ClientCertificates::Required);
    let wanted = mode(&s.spec.transport());
    let serves = plan.serving.formed && health.serves_all_slots();
    // The first Ready waits for the replicas too, unless one of them cannot come.
    let is_complete = |member: &Member| health.is_sound(member) || fault(s, member).is_some();
    let expired = s.nodes().find(|(_, node)| {
        node.served.as_ref().and_then(|leaf| leaf.not_after).is_some_and(|end| end < s.now)
    });
    let obstacle = if plan.serving.transport.is_none() && s.state() == State::New {
        let waiting = Reason::AwaitingCertificate
            .note("No pod starts until there is a valid certificate; TLSReady says why.");
        s.settings().err().unwrap_or(waiting)
    } else if !(was_ready || serves && s.members().all(is_complete)) {
        Reason::Forming.note("The cluster is being formed.")
    } else if !serves {
        Reason::SlotsUnserved.note("Some slots are not served; Progressing and Degraded say why.")
    } else if s.nodes().any(|(_, node)| mode(&node.wire.transport) != wanted) {
        Reason::SwitchingTransport
            .note("All slots are served, but not yet in the TLS mode that the spec asks for.")
    } else if expired.is_some() {
        Reason::CertificateExpired
            .note("Nodes serve an expired certificate, so new connections fail; TLSReady says why.")
    } else {
        return Verdict::new(true, Reason::Serving.note("All slots are served."));
    };
    Verdict::new(false, obstacle)
}

pub fn progressing(s: &Snapshot, plan: &Plan, outcome: &Outcome) -> Verdict {
    let unobserved =
        s.shards.iter().filter_map(|shard| shard.workload.as_ref()).any(|workload| !workload.observed);
    let under_way = (plan.progress.clone())
        .or_else(|| unobserved.then(|| Reason::UpdatingWorkloads.note("Updating the StatefulSets.")))
        .or_else(|| {
            issuance::is_under_way(s, outcome)
                .then(|| Reason::Issuing.note("cert-manager is issuing a certificate."))
        })
        .or_else(|| {
            let unverified =
                plan.serving.earlier.first().map(|_| "Waiting for every node to show the new certificate.");
            unverified.map(|message| Reason::ReplacingLeaves.note(message))
        });
    match under_way {
        Some(note) => Verdict::new(true, note),
        None => Verdict::new(false, Reason::Settled.note("Nothing is under way.")),
    }
}

pub fn degraded(s: &Snapshot, plan: &Plan, outcome: &Outcome, health: &Health) -> Verdict {
    let loss = plan.serving.data_loss.as_ref().map(|loss| {
        let shards = loss.shards.iter().map(u32::to_string).collect::<Vec<_>>().join(", ");
        Reason::DataLost.note(format!(
            "Data was lost: every copy of shard {shards} was gone at {at}, and its slots are served again, empty. Restore \
             its keys, then annotate this resource with {ACKNOWLEDGE_DATA_LOSS}={at}.",
            at = loss.at
        ))
    });
    let (lost_state, problems): (Vec<&Note>, Vec<&Note>) =
        plan.problems.iter().partition(|note| note.reason == Reason::StateLost);
    let users = s.users.values().filter_map(|rules| rules.as_ref().err()).take(3);
    let mut notes: Vec<Note> = loss.into_iter().collect();
    notes.extend(lost_state.into_iter().chain(s.spec.problems()).chain(users).cloned());
    notes.extend(s.unread.iter().chain(problems).chain(&outcome.failures).cloned());
    notes.extend(issuance::client_faults(s));
    notes.extend(
        s.members().filter(|member| !health.is_sound(member)).filter_map(|member| fault(s, member)).take(3),
    );
    let holds = !notes.is_empty();
    notes.extend((!holds).then(|| Reason::Healthy.note("No fault is known.")));
    notes.extend(unlimited_memory(s));
    Verdict { holds, notes }
}

/// A warning, for a cluster from before the default. Setting one unasked could evict keys or refuse writes.
fn unlimited_memory(s: &Snapshot) -> Option<Note> {
    if s.spec.config.as_ref().ok()?.live.contains_key("maxmemory") {
        return None;
    }
    let unlimited = s.nodes().filter(|(_, node)| node.memory.limit == 0);
    let limit = unlimited.filter_map(|(member, _)| member.pod.as_ref()?.memory_limit).min()?;
    Some(Reason::MaxmemoryUnset.note(format!(
        "Pods have a memory limit and no maxmemory, so a full node is killed and evicts nothing. \
         Set config.maxmemory to {}mb, or to \"0\" if this is meant.",
        (limit / 100 * MEMORY_PERCENT) >> 20
    )))
}

/// Why a member is down, if that is more than a restart taking its time.
fn fault(s: &Snapshot, member: &Member) -> Option<Note> {
    let (name, pod) = (&member.name, member.pod.as_ref()?);
    let for_longer_than =
        |since: Option<jiff::Timestamp>, span| since.is_some_and(|since| s.now.duration_since(since) > span);
    match (&pod.trouble, &member.node) {
        (Some(trouble), _) if for_longer_than(pod.unready_since, SETTLING) => {
            Some(Reason::PodFailing.note(format!("Pod {name} {trouble}")))
        }
        (_, Err(why)) if for_longer_than(pod.running_since, SETTLING) && !member.is_terminating() => Some(
            Reason::NodeUnavailable
                .note(format!("Pod {name} is running but does not answer the operator: {why}.")),
        ),
        _ if for_longer_than(pod.unready_since, LONG_UNREADY)
            && member.node.as_ref().map_or(true, |node| node.is_replica()) =>
        {
            Some(
                Reason::NodeUnavailable
                    .note(format!("Pod {name} has not been Ready for five minutes; see its events and log.")),
            )
        }
        _ => None,
    }
}
