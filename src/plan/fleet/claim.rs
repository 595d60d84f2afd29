//! What one resource asks of the queue.

use jiff::Timestamp;

use crate::model::state::StoredState;
use crate::plan::Roster;
use crate::plan::rollout::due;
use crate::plan::snapshot::Snapshot;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    pub need: Need,
    /// Every node is up and in sync.
    pub is_whole: bool,
    /// A pod cannot be made or started.
    pub is_failing: bool,
    /// The pods that are older than the certificate. Any change in this is progress.
    pub old_pods: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Nothing,
    /// Pods are to restart for a certificate, and the first of those that they have ends at this time.
    Restart {
        expiry: Timestamp,
    },
    /// The same, once a window opens or a Job ends.
    Later,
    /// Its user has paused it, or put it to sleep.
    Excused,
}

impl Claim {
    pub fn of(s: &Snapshot, roster: &Roster, state: &StoredState) -> Claim {
        let pods = s.members().filter(|member| member.pod.is_some());
        Claim {
            need: need(s, state),
            is_whole: s.shards.iter().all(|shard| roster.is_whole(shard)),
            is_failing: s.members().any(|member| member.is_failing(s.now)),
            old_pods: pods
                .filter(|member| state.predating_pods.contains(member.uid()))
                .count(),
        }
    }
}

fn need(s: &Snapshot, state: &StoredState) -> Need {
    if s.spec.rollout.paused || s.spec.hibernates() {
        return Need::Excused;
    }
    let leaves = due::identities_to_restart_for(s, state).flat_map(|identity| identity.leaves());
    match leaves.map(|leaf| leaf.not_after()).min() {
        None => Need::Nothing,
        Some(_) if due::hold(&s.spec, s.now).is_some() || s.copying().is_some() => Need::Later,
        Some(expiry) => Need::Restart { expiry },
    }
}
