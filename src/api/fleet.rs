//! `status.fleet`.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FleetStatus {
    /// The operator's fleet.paused holds every restart.
    pub paused: Option<bool>,
    /// Absent while no pod is to restart for a certificate.
    pub turn: Option<Turn>,
    /// Its place in the queue, from 1.
    pub position: Option<i32>,
    /// When its restarts first got stuck. Absent once they have ended.
    #[schemars(with = "Option<String>")]
    pub stuck_at: Option<Timestamp>,
    /// When its restarts for a certificate last ended.
    #[schemars(with = "Option<String>")]
    pub completed_at: Option<Timestamp>,
}

#[derive(JsonSchema, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Turn {
    Queued,
    // Queued, and the queue stands still, since several others in a row got stuck.
    Held,
    Restarting,
    // It had a turn, and gave it up.
    Stuck,
}
