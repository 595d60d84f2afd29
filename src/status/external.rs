//! The addresses outside Kubernetes.

use crate::api::{ExternalEndpoint, ValkeyClusterStatus};
use crate::model::external::Entrance;
use crate::plan::Plan;
use crate::plan::snapshot::{Knowledge, Snapshot};

/// Where the pass could not look, they stay as they were.
pub fn endpoints(s: &Snapshot, plan: &Plan, before: &ValkeyClusterStatus) -> Option<Vec<ExternalEndpoint>> {
    if s.outside.unread.is_some() || s.knowledge() == Knowledge::Lost {
        return before.external_endpoints.clone();
    }
    let stored = plan.state.external.as_ref()?;
    let endpoint = |entrance: &Entrance| {
        Some(ExternalEndpoint {
            port: s.outside.address_of(entrance, &stored.block)?.port.into(),
            host: entrance.host(&s.spec.names, &stored.block.domain),
            pod: entrance.pod().cloned(),
        })
    };
    Some(Vec::from_iter(stored.entrances.iter().filter_map(endpoint))).filter(|all| !all.is_empty())
}
