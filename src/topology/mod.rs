//! What one Valkey node says of itself and of its peers.

mod parse;
mod slots;

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::ops::Deref;

use jiff::{SignedDuration, Timestamp};

pub use crate::model::version::Version;
pub use parse::{Replies, parse_node};
pub use slots::{SLOT_COUNT, Slots};

use crate::model::wire::Wire;

pub type NodeId = String;

/// One line of `CLUSTER NODES`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Peer {
    pub id: NodeId,
    pub ip: Option<IpAddr>,
    /// From the host name that it announces.
    pub pod: Option<String>,
    /// The primary that it replicates.
    pub follows: Option<NodeId>,
    pub slots: Slots,
    pub epoch: u64,
    /// Suspected or agreed to be down.
    pub failing: bool,
    /// The same number for all that the node takes for one shard. 0 if it was not asked.
    pub group: usize,
    /// Being met: its id is a placeholder.
    pub handshake: bool,
}

/// In order of id, since a plan looks up every node in the view of every other.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Peers(Vec<Peer>);

impl FromIterator<Peer> for Peers {
    fn from_iter<I: IntoIterator<Item = Peer>>(peers: I) -> Peers {
        let mut peers = Vec::from_iter(peers);
        peers.sort_unstable_by(|a, b| a.id.cmp(&b.id));
        Peers(peers)
    }
}

impl Deref for Peers {
    type Target = [Peer];

    fn deref(&self) -> &[Peer] {
        &self.0
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub myself: Peer,
    pub peers: Peers,
    pub cluster_ok: bool,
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
    /// The start script has left something for the operator to finish.
    pub has_starter: bool,
    pub offset: u64,
    pub keys: u64,
    pub memory: Memory,
    pub migration: Option<Migration>,
    /// Its MISCONF error, while it refuses writes because it cannot save.
    pub disk_error: Option<String>,
    pub syncs: Syncs,

    /// The leaf that it showed in this pass's handshake.
    pub served: Option<Served>,
    pub wire: Wire,
    pub record: Record,
    /// Its users whose names begin with `_`. Some of those names are secret.
    pub internal_users: Vec<String>,
    /// Whether it logs in to its primary by a secret name.
    pub replicates_by_secret_name: bool,
    /// A node that starts with no identity refuses replicas until we let it serve them.
    pub serves_replicas: bool,
    /// It pings its peers far more often than usual.
    pub pings_eagerly: bool,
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

/// The node's latest slot migration, unless it succeeded.
#[derive(Clone, Debug, PartialEq)]
pub enum Migration {
    Running,
    Failed { at: Timestamp, message: String },
}

impl Node {
    pub fn id(&self) -> &NodeId {
        &self.myself.id
    }

    pub fn is_replica(&self) -> bool {
        self.myself.follows.is_some()
    }

    pub fn owns_slots(&self) -> bool {
        !self.myself.slots.is_empty()
    }

    /// `None` until it has a part in the cluster.
    pub fn role(&self) -> Option<&'static str> {
        if self.is_replica() {
            Some("replica")
        } else {
            self.owns_slots().then_some("primary")
        }
    }

    pub fn follows(&self, id: &str) -> bool {
        self.myself.follows.as_deref() == Some(id)
    }

    /// Whether it refuses writes and replicas until its copy has been compared with theirs.
    pub fn is_held(&self) -> bool {
        self.held_with_data_of.is_some() && self.owns_slots() && !self.serves_replicas
    }

    pub fn holds_data(&self) -> bool {
        self.has_synced || self.keys > 0
    }

    /// Whether it takes this replica to be in another shard than its primary, as a new node may for some seconds.
    pub fn splits(&self, replica: &Peer) -> bool {
        let seen = |id: &NodeId| {
            if id == self.id() {
                Some(&self.myself)
            } else {
                self.peer(id)
            }
        };
        let pair = seen(&replica.id).zip(replica.follows.as_ref().and_then(seen));
        pair.is_some_and(|(replica, primary)| replica.group != primary.group)
    }

    /// The slots that have an owner in its view.
    pub fn assigned_slots(&self) -> Slots {
        Slots::union(self.peers.iter().chain([&self.myself]).map(|peer| &peer.slots))
    }

    pub fn peer(&self, id: &str) -> Option<&Peer> {
        self.peers.get(
            self.peers
                .binary_search_by(|peer| peer.id.as_str().cmp(id))
                .ok()?,
        )
    }
}
