//! A primary that starts after an unclean stop is held: its volume may lack writes that its replicas have.
//! It leads again only once the copies are compared.

use jiff::{SignedDuration, Timestamp};

use super::commands;
use super::survey::{ClusterNode, Survey};
use crate::model::node::Node;
use crate::model::reason::{Note, Reason};
use crate::model::time::{CLOCK_SLACK, later};
use crate::plan::Plan;
use crate::plan::heir::Urgency;
use crate::plan::snapshot::Member;

/// An AOF lacks a second or two at most, which is not worth a longer outage.
const PATIENCE_WITH_AOF: SignedDuration = SignedDuration::from_mins(1);

pub enum Comparison<'a> {
    Leads,
    YieldsTo(ClusterNode<'a>),
    /// This member may have a newer copy, and did not answer.
    WaitsFor(&'a Member),
    /// A node is still loading, or the shard's roles are not clear.
    TooEarly,
}

pub fn plan(survey: &Survey, plan: &mut Plan) {
    for held in survey.nodes().filter(|any| any.node.is_held()) {
        match compare(survey, held) {
            Comparison::YieldsTo(heir) if knows_as_it_is(heir, held) && survey.knows_of_moves(heir) => {
                let note = Reason::PrimaryLost.note(format!(
                    "Promoting {}, as primary {} stopped uncleanly and its volume may be behind.",
                    heir.name(),
                    held.name()
                ));
                plan.take(
                    commands::promote(heir.member, survey.failover_from(held.id(), heir)),
                    note,
                );
            }
            Comparison::WaitsFor(other) => {
                let until = format!(
                    "{0} answers, which may have newer keys. If that copy is lost, delete the pod {0} and its \
                     volume claim",
                    other.name
                );
                plan.wait_for_nodes(waiting(held, &until));
            }
            _ => plan.wait_for_nodes(waiting(held, "its keys are compared with those of its replicas")),
        }
    }
}

fn waiting(held: ClusterNode, until: &str) -> Note {
    let name = held.name();
    Reason::ComparingCopies.note(format!(
        "Primary {name} stopped uncleanly, and takes no write until {until}."
    ))
}

/// The vote needs the two to have found each other, and an heir takes only the slots that it has heard of.
/// While the primary loads there may be no vote, and the heir then goes beyond only the epoch that it has heard of.
fn knows_as_it_is(heir: ClusterNode, held: ClusterNode) -> bool {
    heir.sees(held).is_some_and(|seen| {
        let knows_epoch = !held.node.loading || seen.epoch >= held.epoch();
        seen.ip == held.member.ip() && seen.slots == *held.slots() && knows_epoch
    })
}

pub fn compare<'a>(survey: &Survey<'a>, held: ClusterNode<'a>) -> Comparison<'a> {
    let (shard, now) = (held.member.shard, survey.s.now);
    // A failover just after a migration leaves it the moved slots, which nobody else claims.
    let keeps_a_part = survey.is_agreed(held) && !survey.misses_owner(shard);
    let is_other_loading = survey
        .nodes_of(shard)
        .any(|any| any.node.loading && any.id() != held.id());
    if !(survey.is_primary_of_its_shard(held) || keeps_a_part) || is_other_loading {
        return Comparison::TooEarly;
    }
    let mut members = survey.s.shard(shard).into_iter().flat_map(|shard| &shard.members);
    let unseen = members.find(|other| may_be_newer(survey, other, held));
    let replicas = || survey.nodes_of(shard).filter(|any| any.node.follows(held.id()));
    let yields = replicas()
        .filter(|replica| is_newer(now, replica.node, held.node))
        .any(|replica| replica.node.has_synced || unseen.is_none());
    let with_data =
        replicas().filter(|replica| replica.node.keys > 0 || is_newer(now, replica.node, held.node));
    if yields && let Some(heir) = survey.choose_heir(with_data, Urgency::Behind) {
        return Comparison::YieldsTo(heir);
    }
    if held.node.loading {
        return Comparison::TooEarly;
    }
    unseen.map_or(Comparison::Leads, Comparison::WaitsFor)
}

/// A replica that was still linked at the volume's last write has all that WAIT confirmed. Offsets tell
/// only where both come from snapshots, since an AOF holds none.
fn is_newer(now: Timestamp, replica: &Node, primary: &Node) -> bool {
    let linked_until = later(now, CLOCK_SLACK - replica.link_down_for.unwrap_or_default());
    let outlasted_volume = replica.has_synced && Some(linked_until) >= primary.held_with_data_of;
    // Its keys and offset are not known yet. The time of its volume is, so a large one is not waited for.
    if primary.loading {
        return outlasted_volume && replica.keys > 0;
    }
    let is_further = !primary.appends && replica.offset > primary.offset;
    // A full sync that broke off leaves a replica empty.
    (outlasted_volume || is_further) && (replica.keys > 0 || primary.keys == 0)
}

fn may_be_newer(survey: &Survey, other: &Member, held: ClusterNode) -> bool {
    let mut peers = held.view.peers.iter();
    if !peers.any(|peer| peer.is_in_pod(&other.name) && peer.follows.as_ref() == Some(held.id())) {
        return false;
    }
    if held.node.appends {
        let started = held.member.running_since();
        other.is_silent() && started.is_none_or(|at| survey.s.now < later(at, PATIENCE_WITH_AOF))
    } else {
        survey.may_hide_a_copy(other)
    }
}
