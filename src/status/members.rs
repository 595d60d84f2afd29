//! `status.nodes`, and the counts of members and shards.

use crate::api::NodeStatus;
use crate::plan::snapshot::{Member, Snapshot};
use crate::plan::{Plan, Roster};

pub fn node_status(member: &Member) -> NodeStatus {
    let node = member.node.as_ref().ok();
    let served = node.and_then(|node| node.served.as_ref());
    let role = node.and_then(|node| node.role.name());
    NodeStatus {
        pod: member.name.clone(),
        shard: member.shard as i32,
        role: role.unwrap_or("unknown").to_owned(),
        version: node.map(|node| node.version.to_string()),
        fingerprint: served.map(|served| served.fingerprint.clone()),
        not_after: served.and_then(|served| served.not_after),
    }
}

pub fn oldest_version(s: &Snapshot) -> Option<String> {
    let oldest = s.nodes().map(|(_, node)| node.version).min()?;
    Some(oldest.to_string())
}

pub fn ready_shards(s: &Snapshot, roster: &Roster) -> i32 {
    let ready = s
        .shards
        .iter()
        .filter(|shard| roster.group(shard.index).is_available);
    ready.count() as i32
}

pub fn bound_volumes(s: &Snapshot) -> Option<i32> {
    let bound = s.members().filter(|member| member.has_bound_claim);
    s.spec.is_persistent().then(|| bound.count() as i32)
}

/// Such as `4/6`.
pub fn updated(s: &Snapshot, plan: &Plan) -> String {
    let updated = s
        .members()
        .filter(|member| is_done(plan, member) && has_newest_certificate(s, member));
    format!("{}/{}", updated.count(), s.members().count())
}

pub fn out_of_date(s: &Snapshot, plan: &Plan) -> usize {
    s.members().filter(|member| !is_done(plan, member)).count()
}

fn is_done(plan: &Plan, member: &Member) -> bool {
    member.node.is_ok() && !member.is_terminating() && !plan.outdated.contains(&member.name)
}

/// A node has no work due while a certificate waits for its CA to be trusted, and still lacks it.
fn has_newest_certificate(s: &Snapshot, member: &Member) -> bool {
    let shown = member.node.as_ref().ok().and_then(|node| node.served.as_ref());
    match (shown, s.valid_offer()) {
        (Some(shown), Some(offer)) => shown.fingerprint == offer.identity.server.fingerprint,
        _ => true,
    }
}
