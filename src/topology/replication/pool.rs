//! When a shard that a pool no longer wants may go. Its keys move nowhere, so they go with it.

use super::survey::Survey;
use crate::model::names::DISCARD_SHARDS;
use crate::model::reason::{Note, Reason};
use crate::plan::Roster;
use crate::plan::snapshot::Snapshot;

pub fn may_remove(survey: &Survey) -> bool {
    let has_volume = survey.shard.members.iter().any(|member| member.has_bound_claim);
    let is_empty = match survey.reign() {
        Some(reign) => reign.leader.node.keys == 0,
        None => !survey.has_served() && !has_volume,
    };
    is_empty || survey.shard.size() == 0 || survey.s.spec.discard.is_allowed
}

pub fn refusal(s: &Snapshot, roster: &Roster) -> Option<Note> {
    let mut surplus = s.shards.iter().skip(s.spec.shards as usize);
    let kept = surplus.rfind(|shard| !roster.group(shard.index).is_drained)?;
    Some(Reason::ScaleInRefused.note(format!(
        "Shard {} holds keys, or does not answer, and a pool moves no key. Set shards back to {}, or delete the \
         keys of every surplus shard by annotating this resource with {DISCARD_SHARDS}={}.",
        kept.index,
        kept.index + 1,
        s.spec.discard.token
    )))
}
