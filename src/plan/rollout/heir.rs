//! The one choice of the replica that takes over from a primary.

use super::dns::Directory;
use crate::model::node::Node;
use crate::plan::snapshot::Member;

/// Why the primary is to be replaced, which decides what there is time to wait for.
#[derive(Clone, Copy)]
pub enum Urgency<'a> {
    /// Nothing forces the switch, so it waits until clients can find the replica, and no other name misleads them.
    Planned(Directory<'a>),
    /// The primary stops within seconds. A replica that clients can find is better, but any will do.
    Stopping(Directory<'a>),
    /// The primary's certificate is about to expire, so the first replica will do.
    Expiring,
    /// The primary is gone, so the replica with the most data is taken.
    Gone,
    /// The primary is back from an unclean stop, with less data than a replica may have.
    Behind,
}

/// Chooses among replicas that the caller has found fit, given in order of ordinal.
pub fn choose<'a>(
    replicas: impl IntoIterator<Item = (&'a Member, &'a Node)>,
    urgency: Urgency,
) -> Option<&'a Member> {
    let mut replicas = replicas.into_iter();
    let (heir, _) = match urgency {
        Urgency::Planned(directory) if directory.misleading_name().is_some() => None,
        Urgency::Planned(directory) => replicas.find(|(member, _)| directory.leads_to(member)),
        Urgency::Stopping(directory) => replicas.min_by_key(|(member, _)| !directory.leads_to(member)),
        Urgency::Expiring => replicas.next(),
        Urgency::Gone => {
            replicas.max_by_key(|(member, node)| (node.holds_data(), !member.is_terminating(), node.offset))
        }
        // A former primary has never synced, and may still be the furthest.
        Urgency::Behind => {
            replicas.max_by_key(|(member, node)| (node.offset, node.has_synced, !member.is_terminating()))
        }
    }?;
    Some(heir)
}
