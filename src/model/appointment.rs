//! Who leads a shard that has no election of its own, and where its clients are sent.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The operator's record of a shard's primary, written before that node is promoted. It is an annotation of the
/// shard's StatefulSet, so that a failover needs no Secret.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Appointment {
    /// The ordinal of its pod.
    pub primary: u32,
    /// The server's `run_id`. A server that starts again in that pod may have lost data, and is not the primary.
    pub process: String,
    pub at: Timestamp,
    /// When the operator made this pod the primary, which its restarts do not change. `None` if another did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub promoted_at: Option<Timestamp>,
    /// The replicas that have lately been in sync with this primary. Any other may be far behind.
    #[serde(default)]
    pub in_sync: BTreeSet<u32>,
    /// Clients have been able to reach the shard, under this primary or an earlier one.
    #[serde(default)]
    pub has_served: bool,
    #[serde(flatten)]
    pub switchover: Option<Switchover>,
    /// When the clients of the former primary were last disconnected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disconnected_at: Option<Timestamp>,
    /// When a former primary was last made a replica.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub demoted_at: Option<Timestamp>,
    /// The config epoch under which Sentinels are to know this primary. `None` with no Sentinels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub epoch: Option<u64>,
    /// When that was last raised, for a Sentinel that named another pod under it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raised_at: Option<Timestamp>,
}

/// A planned change of primary that is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Switchover {
    pub successor: u32,
    pub switching_since: Timestamp,
}

/// A shard's client Service.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Route {
    /// The ordinal of the one pod that it selects. A new Service selects none.
    pub to: Option<u32>,
    pub since: Timestamp,
}

impl Appointment {
    /// One that cannot be read counts as none.
    pub fn parse(annotation: &str) -> Option<Appointment> {
        serde_json::from_str(annotation).ok()
    }

    pub fn to_annotation(&self) -> String {
        serde_json::json!(self).to_string()
    }
}
