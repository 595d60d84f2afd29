//! The parts of a repair that are the same in every topology. The topology says when each is due.

use jiff::{SignedDuration, Timestamp};

use super::rollout::dns::Directory;
use super::rollout::heir::{self, Urgency};
use super::snapshot::{Member, Shard, Snapshot, Volume};
use super::{Assessment, Plan, Step};
use crate::model::reason::Reason;
use crate::model::state::{DataLoss, StoredState};
use crate::model::time::{later, whole_seconds};

/// How long a pod may be unreachable, or overstay its deletion, before it is taken for lost.
pub const LOST_AFTER: SignedDuration = SignedDuration::from_secs(30);
const REPORT_LOSS_FOR: SignedDuration = SignedDuration::from_hours(24);
/// Shards that lose their data within this time of each other are reported together.
const ONE_INCIDENT: SignedDuration = SignedDuration::from_mins(1);

/// A primary whose pod is being deleted waits a few seconds for this before it stops.
pub fn relieve_stopping_primary(s: &Snapshot, topology: &dyn Assessment, shard: &Shard, plan: &mut Plan) {
    let roster = topology.roster();
    let Some((leaving, primary)) = roster
        .primary(shard)
        .filter(|(member, _)| member.is_terminating())
    else {
        return;
    };
    plan.poll = true;
    if !roster.group(shard.index).may_switch_at_once {
        return;
    }
    let urgency = Urgency::Stopping(Directory::of(s, &plan.state));
    if let Some(heir) = heir::choose(shard.replicas_in_sync_with(primary), urgency) {
        let message = format!(
            "Promoting {}, as primary {} is stopping.",
            heir.name, leaving.name
        );
        plan.take(topology.switch_over(heir), Reason::FailingOver.note(message));
    }
}

/// What the other nodes know of a member that did not answer the operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hearsay {
    /// They hear from it. Its kubelet may be gone while its server runs on, with keys that can still be saved.
    Alive,
    /// Its primary, or another Sentinel, calls it down.
    Down,
    Nothing,
}

/// A StatefulSet never replaces a pod on a dead machine. One with a volume is left to Kubernetes, which
/// alone can tell when the volume is free.
pub fn replace_if_lost(s: &Snapshot, member: &Member, hearsay: Hearsay, plan: &mut Plan) {
    let Some(pod) = &member.pod else { return };
    let has_volume = s.spec.is_persistent() && !member.is_sentinel() && pod.volume != Volume::Missing;
    if has_volume || hearsay == Hearsay::Alive {
        return;
    }
    let down_since = pod
        .unready_since
        .filter(|_| hearsay == Hearsay::Down && member.is_silent());
    let Some(since) = down_since.into_iter().chain(pod.deletion_deadline).min() else {
        return;
    };
    let lost_at = later(since, LOST_AFTER);
    plan.wake_by(s.now, lost_at);
    if s.now >= lost_at {
        let step = Step::ForceDelete {
            pod: member.name.clone(),
            uid: pod.uid.clone(),
        };
        let message = format!("Replacing {}, which no longer answers.", member.name);
        plan.take(step, Reason::PodReplaced.note(message));
    }
}

/// For before a shard that has lost every copy is served again, empty.
pub fn record_loss(now: Timestamp, shards: impl IntoIterator<Item = u32>, state: &mut StoredState) {
    if !state.formed {
        return;
    }
    let same_incident = state
        .data_loss
        .take()
        .filter(|loss| now < later(loss.at, ONE_INCIDENT));
    let mut loss = same_incident.unwrap_or(DataLoss {
        shards: Default::default(),
        at: whole_seconds(now),
    });
    loss.shards.extend(shards);
    state.data_loss = Some(loss);
}

/// Once it is old, or the user has acknowledged it.
pub(super) fn forget_loss(s: &Snapshot, state: &mut StoredState) {
    state.data_loss.take_if(|loss| {
        s.now >= later(loss.at, REPORT_LOSS_FOR) || s.spec.acknowledged_loss == Some(loss.at.to_string())
    });
}
