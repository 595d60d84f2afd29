//! What a Valkey server says of itself, in any topology.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::external::Announcement;
use super::names::InternalUser;
use super::version::Version;
use super::wire::Wire;

/// The share of a memory limit that data may fill. A sync needs the rest, for copied pages and buffers.
pub const MEMORY_PERCENT: u64 = 60;

/// What a topology calls a server. A server that starts again with no data gets a new one.
pub type NodeId = String;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Role {
    /// It follows nobody, and has been given no keys to serve. To clients, a node that is out of sync is so too.
    #[default]
    Unplaced,
    Primary,
    Replica {
        of: NodeId,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub id: NodeId,
    pub role: Role,
    pub version: Version,

    /// A replica's link to its primary is up, and its sync is over.
    pub link_up: bool,
    /// A replica has finished a sync since its process started.
    pub has_synced: bool,
    /// For how long the link has been down since then.
    pub link_down_for: Option<SignedDuration>,
    /// It is reading its volume, or a snapshot from its primary.
    pub loading: bool,
    /// It writes an AOF.
    pub appends: bool,
    /// It started as a primary after an unclean stop, from a volume with the data of this time.
    pub held_with_data_of: Option<Timestamp>,
    /// The start script's ACL user is still there, and the operator has yet to remove it.
    pub has_starter: bool,
    /// `master_repl_offset`.
    pub offset: u64,
    pub keys: u64,
    pub memory: Memory,
    /// Its MISCONF error, while it refuses writes because it cannot save.
    pub disk_error: Option<String>,
    pub syncs: Syncs,

    /// The leaf that it showed in this pass's handshake.
    pub served: Option<Served>,
    pub wire: Wire,
    /// `None` unless it gives an outside address.
    pub announcement: Option<Announcement>,
    pub record: Record,
    /// Its users whose names begin with `_`. Some of those names are secret.
    pub internal_users: Vec<String>,
    /// Whether it logs in to its primary by a secret name.
    pub replicates_by_secret_name: bool,
    /// A node that starts with no data has no replication user until the operator gives it one.
    pub serves_replicas: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Served {
    pub fingerprint: String,
    pub serial: String,
    pub not_after: Option<Timestamp>,
}

/// What the node was last given, at its start or since.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub revision: String,
    /// The names of all settings from the spec that this process ever had.
    pub settings: BTreeSet<String>,
    pub users: BTreeSet<String>,
}

/// In bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Memory {
    pub used: u64,
    /// The part of `used` that would move with the keys.
    pub data: u64,
    /// `maxmemory`; 0 is no limit.
    pub limit: u64,
    /// It is at that limit and can evict nothing, so it refuses writes.
    pub is_full: bool,
}

/// Counted since the process started.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Syncs {
    /// Full syncs that it has served.
    pub full: u64,
    /// Connections of any kind that it closed for `client-output-buffer-limit`.
    pub overruns: u64,
}

impl Role {
    /// As labels and status give it.
    pub fn name(&self) -> Option<&'static str> {
        match self {
            Role::Unplaced => None,
            Role::Primary => Some("primary"),
            Role::Replica { .. } => Some("replica"),
        }
    }
}

impl Node {
    pub fn is_primary(&self) -> bool {
        self.role == Role::Primary
    }

    pub fn is_replica(&self) -> bool {
        self.primary().is_some()
    }

    /// The node that it replicates.
    pub fn primary(&self) -> Option<&NodeId> {
        match &self.role {
            Role::Replica { of } => Some(of),
            Role::Primary | Role::Unplaced => None,
        }
    }

    pub fn follows(&self, id: &str) -> bool {
        self.primary().is_some_and(|primary| primary == id)
    }

    pub fn is_in_sync_with(&self, primary: &Node) -> bool {
        self.follows(&primary.id) && self.link_up
    }

    /// Whether it refuses writes and replicas until its copy has been compared with theirs.
    pub fn is_held(&self) -> bool {
        self.held_with_data_of.is_some() && self.is_primary() && !self.serves_replicas
    }

    /// Whether it has a login for Sentinels.
    pub fn knows_sentinels(&self) -> bool {
        self.internal_users
            .iter()
            .any(|user| InternalUser::Sentinel.is(user))
    }

    /// The logins that Jobs have on it.
    pub fn job_users(&self) -> impl Iterator<Item = &String> {
        let users = self.internal_users.iter();
        users.filter(|user| InternalUser::Job.is(user))
    }

    pub fn holds_data(&self) -> bool {
        self.has_synced || self.keys > 0
    }
}
