//! What the core stores and writes for Sentinels. Their topology decides all else about them.

use super::rollout::dns::Directory;
use super::snapshot::{Member, Snapshot};
use super::{Budget, Plan};
use crate::model::sentinel::{Briefing, Quorum};
use crate::model::state::StoredState;

/// What becomes of the Sentinels' Secret, Service and budget.
#[derive(Clone, Debug, Default)]
pub enum SentinelObjects {
    #[default]
    Unchanged,
    Removed,
    Written(Box<Briefing>, Budget),
}

impl Plan {
    /// Sentinels dial a server by its name, as their clients do.
    pub(crate) fn sentinels_would_find(&self, s: &Snapshot, server: &Member) -> bool {
        Directory::of(s, &self.state).leads_to(server)
    }
}

/// Nodes have a login for Sentinels from before the first starts until the last has gone.
pub(super) fn adopt(s: &Snapshot, state: &mut StoredState) {
    if let Some(wanted) = &s.spec.sentinel {
        let stored = state.sentinels.get_or_insert_default();
        stored.seed.clone_from(&s.credentials.sentinel_seed);
        if let Ok(config) = &wanted.config {
            stored.config.clone_from(config);
        }
    } else if let Some(stored) = state.sentinels.as_mut().filter(|_| s.sentinels.exist()) {
        stored.quorum = Quorum::NotExpected;
    } else {
        state.sentinels = None;
    }
}
