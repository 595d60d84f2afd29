//! Opens, changes and closes the ways in from outside Kubernetes.
//!
//! Every node serves the outside names, then the entrances are made, and only then are clients sent to them.
//! Closing goes backwards.

mod announce;
mod entrances;
mod locks;
mod readiness;

use jiff::SignedDuration;

pub(crate) use self::announce::{PROXY_LAG, unreachable};
pub use self::entrances::EntrancePlan;
pub(super) use self::entrances::plan_objects;
pub(super) use self::locks::holds_locks;
use super::Plan;
use super::snapshot::Snapshot;
use crate::api::External;
use crate::model::external::StoredExternal;
use crate::model::reason::Reason;
use crate::model::time::{later, whole_seconds};

/// Cluster clients inside keep the outside names until they read the nodes again, which most do within a minute.
const CLIENTS_NOTICE_WITHIN: SignedDuration = SignedDuration::from_secs(90);

pub(super) fn plan(s: &Snapshot, plan: &mut Plan) {
    if let Some(unread) = &s.outside.unread {
        return plan.problems.push(unread.clone());
    }
    let wanted = wanted_block(s, plan);
    plan.state.external = match (plan.state.external.clone(), wanted) {
        (Some(stored), wanted) => follow(s, stored, wanted, plan),
        (None, Some(wanted)) if readiness::is_ready_for(s, wanted, plan) => {
            follow(s, as_found(s, wanted), Some(wanted), plan)
        }
        // What a lost state has left open stays so, while the spec asks for it.
        (None, Some(_)) => return,
        (None, None) if matches!(s.spec.external, Some(Err(_))) => return,
        (None, None) => {
            entrances::remove_leftovers(s, plan);
            None
        }
    };
    announce::tell_nodes(s, plan);
}

/// Keeps the entrances as the `wanted` block has them, or takes the next step from the stored one towards it.
fn follow(
    s: &Snapshot,
    mut stored: StoredExternal,
    wanted: Option<&External>,
    plan: &mut Plan,
) -> Option<StoredExternal> {
    match wanted {
        Some(wanted) if wanted.has_addresses_of(&stored.block) => stored.block = wanted.clone(),
        // A block that cannot be served yet takes nothing away from the present one.
        Some(wanted) if !readiness::is_ready_for(s, wanted, plan) => {}
        next => return withdraw(s, stored, next, plan),
    }
    stored.used_until = None;
    entrances::keep(s, &mut stored, plan);
    announce::decide(s, &mut stored, plan);
    Some(stored)
}

/// `None` if nothing is to be exposed. A block with a mistake leaves the present one in force.
fn wanted_block<'a>(s: &'a Snapshot, plan: &mut Plan) -> Option<&'a External> {
    let present = s.state.external.as_ref().map(|stored| &stored.block);
    let wanted = s.spec.external.as_ref()?.as_ref().ok().or(present)?;
    match locks::refusal(s, wanted) {
        Some(refusal) => {
            plan.problems.push(refusal);
            None
        }
        None => Some(wanted),
    }
}

/// Nothing is found, unless the stored state was lost.
fn as_found(s: &Snapshot, block: &External) -> StoredExternal {
    StoredExternal {
        block: block.clone(),
        entrances: s.outside.services.keys().cloned().collect(),
        announced: announce::found_on_nodes(s, &block.domain),
        ..StoredExternal::default()
    }
}

/// Stops sending clients to the present addresses, and then gives those up for the `next` block's, or for none.
fn withdraw(
    s: &Snapshot,
    mut stored: StoredExternal,
    next: Option<&External>,
    plan: &mut Plan,
) -> Option<StoredExternal> {
    stored.announced.clear();
    stored.waits.clear();
    if announce::is_any_node_announcing(s) {
        stored.used_until = Some(whole_seconds(later(s.now, CLIENTS_NOTICE_WITHIN)));
    }
    if let Some(until) = stored.used_until.filter(|until| s.now < *until) {
        plan.wake_by(s.now, until);
        plan.progress_unless_told(
            Reason::Exposing,
            format_args!("Nodes give their inside names again. Clients have until {until} to notice."),
        );
        return Some(stored);
    }
    if entrances::remove_what_goes(s, &stored, next, plan) {
        plan.progress_unless_told(
            Reason::Exposing,
            "Waiting for the former outside addresses to go.",
        );
        return Some(stored);
    }
    let block = next?.clone();
    plan.poll = true;
    plan.progress_unless_told(Reason::Exposing, "Changing the outside addresses.");
    let addresses = stored.entrances.iter();
    let addresses = addresses.filter_map(|entrance| s.outside.address_of(entrance, &stored.block));
    Some(StoredExternal {
        block,
        former_addresses: addresses.flat_map(|address| address.ips.clone()).collect(),
        entrances: stored.entrances,
        ..StoredExternal::default()
    })
}
