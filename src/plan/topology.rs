//! What the core asks of a topology. Only a topology knows how its shards elect, heal and hand over.

use std::fmt::Debug;

use super::snapshot::{Member, Snapshot};
use super::{Plan, Roster, Step};
use crate::model::job::KeyRanges;

/// What the nodes said in this pass that only their topology can read.
pub trait Topology: Debug + Send + Sync {
    fn assess<'a>(&'a self, s: &'a Snapshot) -> Box<dyn Assessment + 'a>;
}

/// A topology's judgement of one snapshot.
pub trait Assessment {
    fn roster(&self) -> &Roster;

    /// Keeps every shard served, and places new nodes. It runs in every pass, also while the stored
    /// state is lost, so it must need no users, settings or files.
    fn repair(&self, plan: &mut Plan);

    /// Moves keys after a change in the number of shards. It must start nothing unless the plan is quiet.
    fn reshape(&self, plan: &mut Plan);

    /// Starts, restarts and removes the Sentinels, where there can be any. It comes last in a plan.
    fn tend_sentinels(&self, _plan: &mut Plan) {}

    /// Which keys a shard has, where the topology decides that.
    fn key_ranges(&self, _shard: u32) -> Option<KeyRanges> {
        None
    }

    /// The step that makes a replica the primary with no write lost, while the primary still runs.
    fn switch_over(&self, heir: &Member) -> Step;
}
