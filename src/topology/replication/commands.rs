//! The steps that change a shard's roles. Commands for one node go in a transaction, so that an operator that
//! dies leaves no node half changed.

use super::replies::{MAX_LAG, MIN_REPLICAS};
use super::survey::{Server, Survey};
use crate::model::appointment::Appointment;
use crate::model::command::Command;
use crate::model::names::REPLICATED_USER;
use crate::plan::snapshot::Member;
use crate::plan::{Effect, Step};

/// Ten years, in milliseconds. A pause that ran out while the operator was away would let two nodes take writes.
const UNTIL_LIFTED: &str = "315360000000";

/// Whether a new primary takes writes at once.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Opening {
    Open,
    Fenced,
}

/// It comes first in every sequence, and fails unless the record is still the one that was observed.
pub fn appoint(survey: &Survey, next: Appointment) -> Step {
    Step::Appoint {
        shard: survey.shard.index,
        previous: survey.recorded.cloned(),
        next: Box::new(next),
    }
}

/// A new appointment. Its replicas count as in sync once they have been seen to follow it.
pub fn appointment_of(survey: &Survey, primary: Server) -> Appointment {
    let promoted_at = match &survey.last {
        Some(last) if last.primary == primary.ordinal() => last.promoted_at,
        _ => Some(survey.s.now),
    };
    Appointment {
        primary: primary.ordinal(),
        process: primary.view.process.clone(),
        at: survey.s.now,
        promoted_at,
        has_served: survey.has_served(),
        epoch: survey.next_epoch(),
        ..Appointment::default()
    }
}

/// `None` if the client Service leads there already, or does not exist.
pub fn route(survey: &Survey, to: Server) -> Option<Step> {
    route_to(survey, to.member)
}

/// The same for a member that need not have answered.
pub fn route_to(survey: &Survey, to: &Member) -> Option<Step> {
    survey.route.filter(|route| route.to != Some(to.ordinal))?;
    Some(Step::Route {
        shard: survey.shard.index,
        pod: to.name.clone(),
    })
}

pub fn promote(survey: &Survey, heir: Server, opening: Opening) -> Step {
    let mut commands = vec![Command::new(["REPLICAOF", "NO", "ONE"])];
    commands.extend(match opening {
        Opening::Open => opening_commands(survey),
        Opening::Fenced => fencing_commands(),
    });
    transaction(heir, Effect::MakesPrimary, commands)
}

pub fn fence(primary: Server) -> Step {
    transaction(primary, Effect::ChangesLinks, fencing_commands())
}

pub fn lift_fence(survey: &Survey, primary: Server) -> Step {
    transaction(primary, Effect::ChangesLinks, opening_commands(survey))
}

pub fn set_min_replicas(survey: &Survey, primary: Server) -> Step {
    transaction(primary, Effect::Harmless, [min_replicas(survey)])
}

/// Has a server note in its config file whether it may have replicas. Unlike the start script, that file changes at
/// once. `None` if it is right already.
pub fn mark(server: Server, is_replicated: bool) -> Option<Step> {
    let change = if is_replicated {
        Command::new(["ACL", "SETUSER", REPLICATED_USER, "off"])
    } else {
        Command::new(["ACL", "DELUSER", REPLICATED_USER])
    };
    let commands = [change, Command::new(["CONFIG", "REWRITE"])];
    (server.view.is_marked_replicated != is_replicated)
        .then(|| transaction(server, Effect::Harmless, commands))
}

/// `None` if the leader has no address.
pub fn follow(replica: Server, leader: Server) -> Option<Step> {
    Some(transaction(replica, Effect::ChangesLinks, [replica_of(leader)?]))
}

pub fn disconnect_clients(former: Server) -> Step {
    transaction(former, Effect::ChangesLinks, closing_commands())
}

/// Its clients go first, or their waiting writes would get `READONLY`.
pub fn demote(former: Server, leader: Server) -> Option<Step> {
    let mut commands = Vec::from(closing_commands());
    commands.extend([replica_of(leader)?, unpause()]);
    Some(transaction(former, Effect::ChangesLinks, commands))
}

/// Valkey answers `NOREPLICAS` before a pause can hold a write, so the minimum goes for that time.
fn fencing_commands() -> [Command; 2] {
    [
        Command::new(["CLIENT", "PAUSE", UNTIL_LIFTED, "WRITE"]),
        Command::config_set([(MIN_REPLICAS, 0)]),
    ]
}

fn opening_commands(survey: &Survey) -> [Command; 2] {
    [min_replicas(survey), unpause()]
}

/// Subscribers are of a type of their own.
fn closing_commands() -> [Command; 2] {
    ["normal", "pubsub"].map(|client_type| Command::new(["CLIENT", "KILL", "TYPE", client_type]))
}

fn min_replicas(survey: &Survey) -> Command {
    let failover = survey.s.spec.failover;
    Command::config_set([
        (MIN_REPLICAS, i64::from(failover.min_replicas)),
        (MAX_LAG, failover.after.as_secs()),
    ])
}

fn unpause() -> Command {
    Command::new(["CLIENT", "UNPAUSE"])
}

/// By address, since a name may be cached with that of an earlier pod.
fn replica_of(leader: Server) -> Option<Command> {
    let address = leader.address();
    Some(Command::new(["REPLICAOF"]).with(address.ip?).with(address.port))
}

fn transaction(to: Server, effect: Effect, queued: impl IntoIterator<Item = Command>) -> Step {
    let mut commands = vec![Command::new(["MULTI"])];
    commands.extend(queued);
    commands.push(Command::new(["EXEC"]));
    Step::Send {
        pod: to.name().to_owned(),
        commands,
        effect,
    }
}
