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
    let Some(mut stored) = plan.state.external.clone().or_else(|| open(s, wanted, plan)) else {
        return;
    };
    // A block that cannot be served yet takes nothing away from the present one.
    let next = wanted.map(|wanted| {
        let is_usable = wanted.has_addresses_of(&stored.block) || readiness::is_ready_for(s, wanted, plan);
        if is_usable { wanted } else { &stored.block }.clone()
    });
    plan.state.external = match next {
        Some(block) if block.has_addresses_of(&stored.block) => {
            (stored.block, stored.used_until) = (block, None);
            entrances::keep(s, &mut stored, plan);
            announce::decide(s, &mut stored, plan);
            Some(stored)
        }
        next => withdraw(s, stored, next, plan),
    };
    announce::tell_nodes(s, plan);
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

/// What is found open after a loss of state is taken up as it is, or else closed.
fn open(s: &Snapshot, wanted: Option<&External>, plan: &mut Plan) -> Option<StoredExternal> {
    let is_left_over = s.outside.is_open() || announce::is_any_node_announcing(s);
    let block = match wanted {
        Some(wanted) if readiness::is_ready_for(s, wanted, plan) => wanted.clone(),
        None if is_left_over => External::default(),
        _ => return None,
    };
    Some(StoredExternal {
        entrances: s.outside.services.keys().cloned().collect(),
        announced: announce::found_on_nodes(s, &block.domain),
        block,
        ..StoredExternal::default()
    })
}

/// Stops sending clients to the present addresses, and then gives those up for the `next` block's, or for none.
fn withdraw(
    s: &Snapshot,
    mut stored: StoredExternal,
    next: Option<External>,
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
    if entrances::remove_what_goes(s, &stored, next.as_ref(), plan) {
        plan.progress_unless_told(
            Reason::Exposing,
            "Waiting for the former outside addresses to go.",
        );
        return Some(stored);
    }
    let block = next?;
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
