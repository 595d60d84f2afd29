//! The queue's answer to one resource, and what that means for its plan.

use super::STUCK_IN_A_ROW;
use crate::api::{FleetStatus, Turn};
use crate::model::reason::Reason;
use crate::model::state::StoredState;
use crate::plan::Plan;
use crate::plan::rollout::due;
use crate::plan::snapshot::Snapshot;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ticket {
    pub status: FleetStatus,
    /// It has its turn, and its stored status says so. A new leader therefore counts it.
    pub may_restart: bool,
}

impl Ticket {
    /// For a resource that is planned with no queue.
    pub fn unpaced() -> Ticket {
        Ticket {
            may_restart: true,
            ..Ticket::default()
        }
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.status.paused == Some(true)
    }

    /// Like a pause, the queue holds all of a resource's restarts, so that they keep their order.
    pub(crate) fn holds_restarts(&self, s: &Snapshot, state: &StoredState) -> bool {
        self.is_paused() || (!self.may_restart && due::identities_to_restart_for(s, state).next().is_some())
    }

    /// Says why so many pods do not restart yet.
    pub(crate) fn report_wait(&self, pods: usize, plan: &mut Plan) {
        let wait = format!("{pods} pods wait to restart");
        if self.is_paused() {
            plan.progress =
                Some(Reason::Paused.note(format!("{wait}, as the operator's fleet.paused is set.")));
            return;
        }
        let (Some(turn), Some(position)) = (self.status.turn, self.status.position) else {
            // Its turn has come, and this pass writes that down.
            plan.poll = true;
            return;
        };
        let mut message = format!("{wait}, at position {position} in the fleet's queue.");
        if turn == Turn::Held {
            message += &format!(" The queue is held, since {STUCK_IN_A_ROW} resources in a row got stuck.");
        }
        plan.progress = Some(Reason::Queued.note(message));
        if let Some(time) = self.status.stuck_at {
            plan.problems.push(Reason::Stalled.note(format!(
                "Its restarts got stuck at {time}, so it went to the back of the fleet's queue. Look for a pod \
                 that is not in sync, or for another PodDisruptionBudget that selects the pods."
            )));
        }
    }
}
