//! Paces the restarts that certificates cause, across all resources.
//!
//! A plan makes a [`Claim`], the [`Queue`] answers with a [`Ticket`], and that is a fact in the snapshot.

mod claim;
mod queue;
mod ticket;

pub use self::claim::{Claim, Need};
pub use self::queue::{Pace, Queue, STUCK_IN_A_ROW};
pub use self::ticket::Ticket;
use super::snapshot::Snapshot;
use super::{Plan, plan};

/// Plans, shows the claim to the queue by `ask`, and plans again if that changes the ticket.
pub fn plan_in_turn(s: &mut Snapshot, ask: impl FnOnce(&Claim) -> Ticket) -> Plan {
    let first = plan(s);
    match first.claim.as_ref().map(ask) {
        Some(ticket) if ticket != s.ticket => {
            s.ticket = ticket;
            plan(s)
        }
        _ => first,
    }
}
