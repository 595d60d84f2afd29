//! The ordered restart: every shard's replicas first; then each primary hands over and restarts as a replica.

use std::collections::BTreeMap;

use jiff::SignedDuration;

use super::dns::Directory;
use super::due::{self, Cause, Hold};
use super::heir::{self, Urgency};
use crate::model::reason::{Note, Reason};
use crate::model::state::StoredState;
use crate::model::time::{later, whole_seconds};
use crate::plan::snapshot::{Member, Shard, Snapshot};
use crate::plan::workloads::volumes;
use crate::plan::{Assessment, Plan, Roster, external};

/// `kubectl drain` tries again every 5 s, by name. If the pod were replaced between two tries, it would go on with the
/// new one, which the budget guards for good.
const LEFT_TO_DRAIN: SignedDuration = SignedDuration::from_secs(9);

pub fn plan(s: &Snapshot, topology: &dyn Assessment, plan: &mut Plan) {
    let roll = Roll::of(s, topology, &plan.state);
    let outdated = roll.outdated_members();
    let is_outdated = |uid: &String| outdated.iter().any(|member| member.uid() == uid);
    plan.state.left_to_drain_until.retain(|uid, _| is_outdated(uid));
    let Some(first) = outdated.first() else {
        return;
    };
    plan.outdated
        .extend(outdated.iter().map(|member| member.name.clone()));
    plan.progress_unless_told(
        Reason::Restarting,
        format_args!("{} is due to restart.", first.name),
    );

    if !outdated.iter().any(|member| roll.is_due(member)) {
        if let Some(hold) = due::hold(&s.spec, s.now) {
            return report_hold(s, &hold, outdated.len(), plan);
        }
        if let Some(copying) = &roll.copying {
            return plan.await_job(copying, "pods restart");
        }
        if roll.must_wait {
            return roll.report_fleet_wait(outdated.len(), plan);
        }
    }
    plan.poll = true;
    if plan.is_quiet() && !roll.roster.is_moving_keys && due::templates_are_known(s) {
        roll.advance(plan);
    }
}

struct Roll<'a> {
    s: &'a Snapshot,
    topology: &'a dyn Assessment,
    roster: &'a Roster,
    /// By pod, why it has to restart.
    causes: BTreeMap<&'a str, Cause>,
    must_wait: bool,
    copying: Option<String>,
}

impl<'a> Roll<'a> {
    fn of(s: &'a Snapshot, topology: &'a dyn Assessment, state: &StoredState) -> Roll<'a> {
        let causes = s
            .members()
            .filter_map(|member| Some((member.name.as_str(), due::restart_cause(s, state, member)?)))
            .collect();
        Roll {
            s,
            topology,
            roster: topology.roster(),
            causes,
            must_wait: due::restarts_must_wait(s, state),
            copying: s.copying(),
        }
    }

    fn cause(&self, member: &Member) -> Option<Cause> {
        self.causes.get(member.name.as_str()).copied()
    }

    fn outdated_members(&self) -> Vec<&'a Member> {
        let staying = self.s.shards.iter().flat_map(Shard::staying);
        staying.filter(|member| self.cause(member).is_some()).collect()
    }

    /// Whether it is to restart now. A drain waits for no pause, window, queue or Job.
    fn is_due(&self, member: &Member) -> bool {
        let must_wait = self.must_wait || self.copying.is_some();
        self.cause(member).is_some_and(|cause| {
            cause == Cause::Drain || (!must_wait && volumes::has_its_turn(self.s, member))
        })
    }

    fn due_replica(&self, shard: &'a Shard) -> Option<&'a Member> {
        let mut replicas = self.roster.sound_replicas(shard).map(|(member, _)| member);
        replicas.find(|member| self.is_due(member))
    }

    fn has_due_primary(&self, shard: &Shard) -> bool {
        let primary = self.roster.primary(shard);
        primary.is_some_and(|(member, _)| self.is_due(member))
    }

    fn has_draining_primary(&self, shard: &Shard) -> bool {
        let primary = self.roster.primary(shard);
        primary.is_some_and(|(member, _)| self.cause(member) == Some(Cause::Drain))
    }

    /// Whether the shard only waits for replicas that have restarted.
    fn is_recovering(&self, shard: &Shard) -> bool {
        let is_coming_back = |member: &Member| self.cause(member).is_none() && member.trouble().is_none();
        let mut unsound = shard
            .members
            .iter()
            .filter(|member| !self.roster.is_sound(member));
        self.roster.sound_primary(shard).is_some() && unsound.all(is_coming_back)
    }

    /// Takes the next handover or, with none to take, the next restarts.
    fn advance(&self, plan: &mut Plan) {
        let shards = self.s.shards.iter().filter(|shard| shard.size() > 0);
        let (mut whole, disturbed): (Vec<&Shard>, Vec<&Shard>) =
            shards.partition(|shard| self.roster.is_whole(shard));
        whole.retain(|shard| shard.size() > self.s.spec.smallest_working_size());

        // A shard that is recovering uses up a place. Any other fault holds back all restarts.
        let room = due::parallel_shards(self.s, self.roster).saturating_sub(disturbed.len());
        if let Some(shard) = disturbed
            .iter()
            .find(|shard| room == 0 || !self.is_recovering(shard))
        {
            plan.progress = Some(self.awaiting(shard));
            return;
        }

        let due_replicas = whole.iter().filter_map(|shard| self.due_replica(shard));
        let restarts: Vec<&Member> = due_replicas.take(room).collect();
        let mut to_hand_over = whole;
        to_hand_over.retain(|shard| self.has_due_primary(shard));
        if due::replicas_await_their_turn(self.s, self.roster, &plan.state) {
            to_hand_over.retain(|shard| self.has_draining_primary(shard));
        }
        let replicas_are_done = to_hand_over.iter().all(|shard| self.due_replica(shard).is_none());
        // A pod that is joining holds up every switch, so those go before the next restarts. So does a name
        // that misleads, and for longer: where DNS is cached, all switches go first. They do in a cluster too,
        // where the former primaries then see off their clients side by side.
        let switches_go_first = self.s.spec.is_cluster() || Directory::of(self.s, &plan.state).is_cached();
        let has_room_for_switch = restarts.len() < room || switches_go_first;

        if let Some(shard) = disturbed.iter().find(|shard| self.has_due_primary(shard)) {
            plan.progress = Some(self.awaiting(shard));
        } else if replicas_are_done && has_room_for_switch {
            self.hand_over_one(&to_hand_over, plan);
        }
        if plan.is_quiet() {
            for member in restarts {
                self.restart(member, plan);
            }
        }
    }

    fn restart(&self, replica: &Member, plan: &mut Plan) {
        if self.cause(replica) == Some(Cause::Drain) {
            let deadline = whole_seconds(later(self.s.now, LEFT_TO_DRAIN));
            let until = plan.state.left_to_drain_until.entry(replica.uid().to_owned());
            if self.s.now < *until.or_insert(deadline) && plan.stores_state {
                let message = format!("Waiting for the drain to evict {}.", replica.name);
                plan.progress = Some(Reason::Restarting.note(message));
                return;
            }
        }
        if let Some(cause) = self.cause(replica) {
            let message = format!("Restarting replica {}: {cause}.", replica.name);
            plan.take(
                volumes::restart(self.s, replica),
                Reason::Restarting.note(message),
            );
        }
    }

    /// In the first of these shards that has an heir. For those before it, progress says what is missing.
    fn hand_over_one(&self, shards: &[&Shard], plan: &mut Plan) {
        for shard in shards {
            let Some((primary, _)) = self.roster.primary(shard) else {
                continue;
            };
            let Some(heir) = planned_heir(self.s, self.roster, shard, plan) else {
                continue;
            };
            let message = format!("Promoting {}, so that {} can restart.", heir.name, primary.name);
            return plan.take(self.topology.switch_over(heir), Reason::FailingOver.note(message));
        }
    }

    /// The queue passes over a resource that is not whole. That wait must be able to stall, as one in the queue cannot.
    fn report_fleet_wait(&self, pods: usize, plan: &mut Plan) {
        let ticket = &self.s.ticket;
        match self.s.shards.iter().find(|shard| !self.roster.is_whole(shard)) {
            Some(shard) if !ticket.is_paused() => plan.wait_for_nodes(self.awaiting(shard)),
            _ => ticket.report_wait(pods, plan),
        }
    }

    fn awaiting(&self, shard: &Shard) -> Note {
        let unsound = shard
            .members
            .iter()
            .filter(|member| !self.roster.is_sound(member));
        let pods: Vec<&str> = unsound.map(|member| member.name.as_str()).collect();
        Reason::AwaitingShard.note(format!(
            "Waiting for {} to be up and in sync before the next restart.",
            pods.join(", ")
        ))
    }
}

/// The replica for a switch that can wait. If there is none yet, progress says what is missing.
pub fn planned_heir<'a>(
    s: &Snapshot,
    roster: &Roster,
    shard: &'a Shard,
    plan: &mut Plan,
) -> Option<&'a Member> {
    let directory = Directory::of(s, &plan.state);
    let Some(heir) = heir::choose(roster.sound_replicas(shard), Urgency::Planned(directory)) else {
        let (replica, _) = roster.sound_replicas(shard).next()?;
        let pod = directory.misleading_name().unwrap_or(&replica.name);
        let message = format!("Waiting until DNS gives the new address of {pod}.");
        let from_outside = external::unreachable(s, &plan.state, replica);
        plan.progress = Some(from_outside.unwrap_or_else(|| Reason::AwaitingDNS.note(message)));
        return None;
    };
    if let Some(obstacle) = &roster.standing(heir).may_not_lead {
        plan.progress = Some(obstacle.clone());
        return None;
    }
    Some(heir)
}

fn report_hold(s: &Snapshot, hold: &Hold, pods: usize, plan: &mut Plan) {
    plan.progress = Some(match hold {
        Hold::Paused => {
            Reason::Paused.note(format!("{pods} pods wait to restart, as the rollout is paused."))
        }
        Hold::Until(opening) => {
            plan.wake_by(s.now, *opening);
            Reason::OutsideWindow.note(format!(
                "{pods} pods wait to restart until the window opens at {opening}."
            ))
        }
    });
}
