//! Says what is wrong with a pod or a node, and how to mend it.

use jiff::{SignedDuration, Timestamp};

use super::warnings::MIB;
use crate::model::names::claim_of;
use crate::model::node::Node;
use crate::model::reason::{Note, Reason};
use crate::model::time::later;
use crate::plan::Roster;
use crate::plan::snapshot::{Hindrance, Member, SETTLING, Snapshot, TURNS_AWAY};

const LONG_UNREADY: SignedDuration = SignedDuration::from_mins(5);
const MOST_NAMED: usize = 3;

/// Primaries that fail their clients come first.
pub fn of_members(s: &Snapshot, roster: &Roster) -> Vec<Note> {
    let full = full_primaries(s, roster).map(clients_refused);
    let refusing = s
        .nodes()
        .filter_map(|(member, node)| writes_refused(member, node));
    let is_named = |member: &Member| full_primaries(s, roster).any(|full| full.name == member.name);
    let down = s
        .holders()
        .filter(|member| !roster.is_sound(member) && !is_named(member))
        .filter(|member| !roster.restarting_sentinels.contains(&member.name))
        .filter_map(|member| why_down(s, member));
    let mut notes: Vec<Note> = full
        .chain(refusing)
        .take(MOST_NAMED)
        .chain(down.take(MOST_NAMED))
        .collect();
    // These have one cause, however many pods they hold.
    notes.dedup_by(|note, first| {
        note.reason == first.reason && matches!(note.reason, Reason::PodRefused | Reason::VolumeUnbound)
    });
    notes
}

/// The primaries that turn new connections away.
pub fn full_primaries<'a>(s: &'a Snapshot, roster: &Roster) -> impl Iterator<Item = &'a Member> {
    s.members().filter(|member| {
        let running_since = member.pod.as_ref().and_then(|pod| pod.running_since);
        member.is_full()
            && roster.standing(member).may_lead_unseen
            && !member.is_terminating()
            && is_older_than(s, running_since, SETTLING)
    })
}

pub fn clients_refused(member: &Member) -> Note {
    Reason::ClientsRefused.note(format!(
        "No new client gets into {}: {TURNS_AWAY}. Close connections, and then raise config.maxclients.",
        member.name
    ))
}

fn writes_refused(member: &Member, node: &Node) -> Option<Note> {
    let name = &member.name;
    let message = match &node.disk_error {
        _ if !node.is_primary() => return None,
        Some(error) => format!(
            "Primary {name} refuses writes: \"{:.300}\". Free or grow its volume; its log says why \
             it cannot save.",
            error.split(". ").next().unwrap_or_default()
        ),
        None if node.memory.is_full => format!(
            "Primary {name} refuses writes: it has reached maxmemory ({} MiB) and can evict nothing. Raise \
             config.maxmemory or the memory limit, set config.maxmemory-policy, or remove keys.",
            node.memory.limit / MIB
        ),
        None => return None,
    };
    Some(Reason::WritesRefused.note(message))
}

/// Why a member is down, if that is more than a restart taking its time.
pub fn why_down(s: &Snapshot, member: &Member) -> Option<Note> {
    if let Some(hindrance) = &member.hindrance {
        return Some(hindered(s, member, hindrance));
    }
    let name = &member.name;
    let pod = member.pod.as_ref()?;
    let has_run_a_while = is_older_than(s, pod.running_since, SETTLING) && !member.is_terminating();
    let is_long_unready = is_older_than(s, pod.unready_since, LONG_UNREADY)
        && member.node.as_ref().map_or(true, Node::is_replica);
    match (&pod.trouble, &member.node) {
        (Some(trouble), _) if member.is_failing(s.now) => {
            Some(Reason::PodFailing.note(format!("Pod {name} {trouble}")))
        }
        (_, Err(why)) if has_run_a_while => Some(Reason::NodeUnavailable.note(format!(
            "Pod {name} is running but does not answer the operator: {why}."
        ))),
        _ if is_long_unready => Some(Reason::NodeUnavailable.note(format!(
            "Pod {name} has not been Ready for five minutes; see its events and log."
        ))),
        _ => None,
    }
}

fn hindered(s: &Snapshot, member: &Member, hindrance: &Hindrance) -> Note {
    let name = &member.name;
    match hindrance {
        Hindrance::Refused(why) => {
            let what = if member.ordinal > s.spec.replicas && !member.is_sentinel() {
                "the temporary replica"
            } else {
                "pod"
            };
            let fix = if why.contains("quota") {
                "Raise the ResourceQuota, or mend spec.resources"
            } else {
                "Mend the spec, or the policy that refuses it"
            };
            Reason::PodRefused.note(format!("Kubernetes refuses {what} {name}: {why}. {fix}."))
        }
        Hindrance::NoVolume(why) => Reason::VolumeUnbound.note(format!(
            "Claim {} gets no volume: {why}. Create or mend its storage class, or change \
                 spec.persistence.storageClassName.",
            claim_of(name)
        )),
        Hindrance::CannotStart(why) => Reason::PodFailing.note(format!(
            "Pod {name} does not start: {why}. Mend what it names; the pod's events say more."
        )),
    }
}

/// When a member that is down now would have been so for too long.
pub fn next_deadline(s: &Snapshot, roster: &Roster) -> Option<Timestamp> {
    let is_unexplained = |member: &Member| !roster.is_sound(member) && why_down(s, member).is_none();
    s.members().any(is_unexplained).then(|| later(s.now, SETTLING))
}

fn is_older_than(s: &Snapshot, since: Option<Timestamp>, span: SignedDuration) -> bool {
    since.is_some_and(|since| s.now.duration_since(since) > span)
}
