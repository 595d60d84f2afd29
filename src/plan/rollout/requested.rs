//! A switchover that a user asks for. It restarts nothing, so no pause or window holds it.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::roll::planned_heir;
use crate::model::names::SWITCHOVER_REQUESTED;
use crate::model::reason::Reason;
use crate::model::state::RequestedSwitchover;
use crate::model::time::later;
use crate::plan::snapshot::{Shard, Snapshot};
use crate::plan::{Assessment, Plan, Roster};

/// So that a request that could not be met, or one in a restored manifest, surprises nobody later.
const REQUEST_LASTS: SignedDuration = SignedDuration::from_mins(10);

struct Request {
    at: Timestamp,
    /// `None` for all.
    shard: Option<u32>,
}

pub fn plan(s: &Snapshot, topology: &dyn Assessment, plan: &mut Plan) {
    let roster = topology.roster();
    let known = plan.state.requested_switchover.take();
    let Some(text) = &s.spec.switchover_request else {
        return;
    };
    let pending = match known.filter(|known| known.request == *text) {
        Some(known) => still_pending(s, roster, text, known.pending),
        None => primaries_named_by(s, roster, text),
    };
    let pending = pending.unwrap_or_else(|why| {
        plan.news.push(Reason::SwitchoverRefused.note(why));
        BTreeMap::new()
    });
    let shards: Vec<&Shard> = pending.keys().filter_map(|index| s.shard(*index)).collect();
    plan.state.requested_switchover = Some(RequestedSwitchover {
        request: text.clone(),
        pending,
    });
    let Some(first) = shards.first() else { return };
    if let Some(copying) = s.copying() {
        return plan.await_job(&copying, "the switchover");
    }
    plan.poll = true;
    let message = format!("Waiting for shard {} to be ready for a switchover.", first.index);
    plan.progress_unless_told(Reason::AwaitingShard, message);
    if plan.is_quiet() && !roster.is_moving_keys && shards.iter().all(|shard| roster.is_whole(shard)) {
        hand_over(s, topology, first, plan);
    }
}

fn hand_over(s: &Snapshot, topology: &dyn Assessment, shard: &Shard, plan: &mut Plan) {
    if let Some(heir) = planned_heir(s, topology.roster(), shard, plan) {
        let message = format!("Promoting {}, as a switchover was requested.", heir.name);
        plan.take(topology.switch_over(heir), Reason::FailingOver.note(message));
    }
}

/// The error is a sentence that says why the request is refused.
fn primaries_named_by(s: &Snapshot, roster: &Roster, text: &str) -> Result<BTreeMap<u32, u32>, String> {
    let request = parse(text).filter(|request| is_current(s, request)).ok_or(format!(
        "{SWITCHOVER_REQUESTED} must be the present time, such as 2030-01-31T12:00:00Z, and may go on with a \
         space and a shard. Use kubectl valkey switchover."
    ))?;
    let shards = match request.shard {
        None => 0..s.spec.shards,
        Some(shard) if shard < s.spec.shards => shard..shard + 1,
        Some(shard) => return Err(format!("There is no shard {shard} to switch over.")),
    };
    if s.spec.replicas == 0 {
        return Err("There is no replica to switch over to. Set spec.replicas to 1 or more.".into());
    }
    let primary_of = |shard: u32| match roster.group(shard).primary {
        Some(ordinal) => Ok((shard, ordinal)),
        None => Err(format!(
            "Shard {shard} has no primary to switch over from. Ask again once it has."
        )),
    };
    shards.map(primary_of).collect()
}

/// A shard is done once another member leads it soundly, for whatever cause.
fn still_pending(
    s: &Snapshot,
    roster: &Roster,
    text: &str,
    mut pending: BTreeMap<u32, u32>,
) -> Result<BTreeMap<u32, u32>, String> {
    pending.retain(|index, former| {
        let primary = s.shard(*index).and_then(|shard| roster.sound_primary(shard));
        *index < s.spec.shards && primary.is_none_or(|(member, _)| member.ordinal == *former)
    });
    match pending.keys().next() {
        Some(shard) if !parse(text).is_some_and(|request| is_current(s, &request)) => Err(format!(
            "Shard {shard} was not ready for a switchover within {REQUEST_LASTS:#}. Ask again once its pods are in sync."
        )),
        _ => Ok(pending),
    }
}

/// The clock of whoever asked may be ahead.
fn is_current(s: &Snapshot, request: &Request) -> bool {
    (later(request.at, -REQUEST_LASTS)..later(request.at, REQUEST_LASTS)).contains(&s.now)
}

fn parse(text: &str) -> Option<Request> {
    let (time, shard) = match text.split_once(' ') {
        Some((time, shard)) => (time, Some(shard.parse().ok()?)),
        None => (text, None),
    };
    Some(Request {
        at: time.parse().ok()?,
        shard,
    })
}
