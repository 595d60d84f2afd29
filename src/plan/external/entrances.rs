//! Which Services and TLSRoutes there are to be, and which of them have an address.

use std::collections::BTreeSet;

use crate::api::{External, ExternalMode};
use crate::model::external::{Entrance, StoredExternal};
use crate::model::reason::{Note, Reason};
use crate::plan::snapshot::{Acceptance, Snapshot};
use crate::plan::{Plan, Step};

/// What becomes of an entrance's objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntrancePlan {
    Written,
    TlsRouteRemoved,
    Removed,
}

/// One for each shard and server that exists or that the spec asks for.
pub fn wanted(s: &Snapshot) -> BTreeSet<Entrance> {
    let spec = &s.spec;
    let in_use = s.shards.iter().filter(|shard| shard.size() > 0);
    let shards = (0..spec.shards).chain(in_use.clone().map(|shard| shard.index));
    let asked_for =
        (0..spec.shards).flat_map(|shard| (0..=spec.replicas).map(move |n| spec.names.pod(shard, n)));
    let staying = in_use.flat_map(|shard| shard.staying());
    let existing = staying.chain(s.members().filter(|member| member.pod.is_some()));
    let pods = asked_for.chain(existing.map(|member| member.name.clone()));
    spec.entrances(shards, pods).into_iter().collect()
}

/// Brings them in line with the stored block, and says which is still waited for.
pub fn keep(s: &Snapshot, stored: &mut StoredExternal, plan: &mut Plan) {
    let wanted = wanted(s);
    stored.entrances.retain(|entrance| s.outside.has(entrance));
    for entrance in stored.entrances.difference(&wanted) {
        plan.objects
            .entrances
            .insert(entrance.clone(), EntrancePlan::Removed);
    }
    for entrance in &wanted {
        plan.objects
            .entrances
            .insert(entrance.clone(), EntrancePlan::Written);
    }
    let mut awaited = Vec::from_iter(
        wanted
            .iter()
            .filter_map(|it| why_no_address(s, it, &stored.block)),
    );
    stored.entrances.extend(wanted);
    if let Some(fault) = awaited.iter().find(|note| note.reason.is_warning()) {
        plan.poll = true;
        plan.problems.push(fault.clone());
    } else if !awaited.is_empty() {
        let first = awaited.swap_remove(0);
        let more = match awaited.len() {
            0 => String::new(),
            count => format!(" So far {count} more have none."),
        };
        plan.progress_unless_told(first.reason, format_args!("{first}{more}"));
    }
}

/// `None` if it has one.
pub fn why_no_address(s: &Snapshot, entrance: &Entrance, block: &External) -> Option<Note> {
    if s.outside.address_of(entrance, block).is_some() {
        return None;
    }
    let name = entrance.service(&s.spec.names);
    let Some(gateway) = &block.gateway_ref else {
        return Some(
            Reason::AwaitingAddress.note(format!("Waiting for Service {name} to get its outside address.")),
        );
    };
    if let Some(Err(missing)) = s.outside.gateways.get(gateway) {
        return Some(missing.clone());
    }
    let gateway = &gateway.name;
    Some(match s.outside.tls_routes.get(entrance) {
        Some(Acceptance::Refused(why)) => Reason::RouteRefused.note(format!(
            "Gateway {gateway} refuses TLSRoute {name}: {why:.300}. Check its listener's allowedRoutes and hostname."
        )),
        _ => Reason::AwaitingAddress.note(format!("Waiting for Gateway {gateway} to accept TLSRoute {name}.")),
    })
}

/// Removes what the `next` block has no use for. Returns whether any of that is still there.
pub fn remove_what_goes(
    s: &Snapshot,
    stored: &StoredExternal,
    next: Option<&External>,
    plan: &mut Plan,
) -> bool {
    let mut is_any_left = false;
    for entrance in &stored.entrances {
        let decision = match next {
            None if s.outside.has(entrance) => EntrancePlan::Removed,
            Some(next)
                if next.mode != ExternalMode::TlsRoute && s.outside.tls_routes.contains_key(entrance) =>
            {
                EntrancePlan::TlsRouteRemoved
            }
            _ => continue,
        };
        plan.objects.entrances.insert(entrance.clone(), decision);
        is_any_left = true;
    }
    is_any_left
}

/// Those that a lost state has left. The first goes last, since the others are looked for only while it is there.
pub fn remove_leftovers(s: &Snapshot, plan: &mut Plan) {
    let found = &s.outside.services;
    for entrance in found.keys().skip(usize::from(found.len() > 1)) {
        plan.objects
            .entrances
            .insert(entrance.clone(), EntrancePlan::Removed);
    }
}

/// A step that moves a shard's client Service moves its entrance too, and no write beside it may undo that.
pub fn plan_objects(plan: &mut Plan) {
    let moved = Vec::from_iter(plan.steps().filter_map(|step| match step {
        Step::Route { shard, .. } => Some(Entrance::Primary(*shard)),
        _ => None,
    }));
    for entrance in moved {
        plan.objects.entrances.remove(&entrance);
    }
}
