//! What status keeps from one pass to the next, to see change over time. No step depends on it, and a
//! new operator starts it afresh.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use crate::model::node::{NodeId, Syncs};

/// How long work may go on with no progress.
pub const PATIENCE: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone, Debug, Default)]
pub struct History {
    pub wait: Option<Wait>,
    pub roles: Roles,
    /// By primary.
    pub overruns: BTreeMap<NodeId, Overruns>,
}

/// Work that is under way.
#[derive(Clone, Debug, Default)]
pub struct Wait {
    /// A hash of each point that it has been at. Coming back to one is no progress.
    pub reached: BTreeSet<String>,
    pub progressed_at: Timestamp,
}

#[derive(Clone, Debug, Default)]
pub struct Roles {
    /// By shard, the last pod that was seen as its only primary.
    pub primaries: BTreeMap<u32, String>,
    /// When each pod was told to take over, until it is seen to have.
    pub promoted: BTreeMap<String, Timestamp>,
}

/// A primary's counters when its replicas were last in no trouble, and when they last rose.
#[derive(Clone, Copy, Debug, Default)]
pub struct Overruns {
    pub baseline: Syncs,
    pub latest: Syncs,
    pub rose_at: Timestamp,
}
