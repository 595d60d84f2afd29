//! What is stored about a resource's Sentinels, and what each of them starts with.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::digest;
use super::external::StoredExternal;
use super::wire::{Files, Wire};

/// A disabled ACL user whose password tells which [`Briefing`] a Sentinel's mount holds.
pub const MOUNTED_USER: &str = "_mounted";
/// The operator's login at a Sentinel, and the Sentinels' at each other. No certificate is a login there.
pub const OPERATOR_USER: &str = "_operator";
pub const FELLOW_USER: &str = "_sentinel";

/// There from when the spec asks for Sentinels until the last of them has gone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredSentinels {
    /// The last `sentinel.config` that had no fault.
    pub config: BTreeMap<String, String>,
    pub quorum: Quorum,
    /// A hash of the seed that their passwords are made from.
    pub seed: String,
}

/// Whether enough Sentinels are in touch for a failover, as the operator last saw it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Quorum {
    /// They are being added or removed.
    #[default]
    NotExpected,
    Reached,
    Lost,
}

/// All that a Sentinel starts with, but for keys and passwords.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Briefing {
    /// That of the nodes.
    pub wire: Wire,
    /// How many Sentinels there are.
    pub size: u32,
    pub quorum: u32,
    /// Of each shard.
    pub replicas: u32,
    /// The settings of the process, and those for each primary that it watches.
    pub process_config: BTreeMap<String, String>,
    pub watch_config: BTreeMap<String, String>,
    /// By shard.
    pub leads: BTreeMap<u32, Lead>,
    pub outward: Option<Outward>,
}

/// What the second Sentinel in each pod tells clients outside. It only repeats what the first one decides.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Outward {
    pub domain: String,
    /// The servers' outside ports, by pod.
    pub ports: BTreeMap<String, u16>,
}

impl Outward {
    /// `None` until the outside addresses are announced.
    pub fn of(external: &StoredExternal) -> Option<Outward> {
        (!external.announced.is_empty()).then(|| Outward {
            domain: external.block.domain.clone(),
            ports: external.announced.clone(),
        })
    }
}

/// Who leads a shard. Of two such claims, Sentinels believe the one with the higher epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Lead {
    pub primary: u32,
    pub epoch: u64,
}

impl Briefing {
    /// Names all that takes a restart. A running Sentinel is told of a new primary.
    pub fn revision(&self) -> String {
        let numbers = (self.size, self.quorum, self.replicas);
        let config = (&self.process_config, &self.watch_config);
        let shards = Vec::from_iter(self.leads.keys());
        match &self.outward {
            Some(outward) => digest::short(&(&self.wire, numbers, config, shards, outward)),
            None => digest::short(&(&self.wire, numbers, config, shards)),
        }
    }

    /// A Sentinel has no `CONFIG GET`, but `INFO` gives the name of its config file. So that tells what it has loaded.
    pub fn file_name(&self) -> String {
        let Files { server, peer, trust } = self.wire.files.clone().unwrap_or_default();
        format!(
            "{}_{server}_{}_{trust}.conf",
            self.revision(),
            peer.unwrap_or_default()
        )
    }

    /// The revision and the TLS files that such a name stands for.
    pub fn read_file_name(path: &str) -> Option<(String, Option<Files>)> {
        let name = path.rsplit('/').next()?.strip_suffix(".conf")?;
        let [revision, server, peer, trust] = Vec::from_iter(name.split('_')).try_into().ok()?;
        let files = (!server.is_empty()).then(|| Files {
            server: server.to_owned(),
            peer: (!peer.is_empty()).then(|| peer.to_owned()),
            trust: trust.to_owned(),
        });
        Some((revision.to_owned(), files))
    }
}

/// The password of [`MOUNTED_USER`], as Valkey stores it.
pub fn mount_mark(revision: &str) -> String {
    digest::sha256(revision)
}

/// The logins that come with Sentinels. Each has a password of its own, made from one seed.
#[derive(Clone, Copy, Debug)]
pub enum Login {
    ClientAtSentinel,
    OperatorAtSentinel,
    SentinelAtSentinel,
    SentinelAtNode,
    MinderAtNode,
}

impl Login {
    pub fn password(self, seed: &str) -> String {
        // Applications hold the first, so these words never change.
        let purpose = match self {
            Login::ClientAtSentinel => "client",
            Login::OperatorAtSentinel => "operator",
            Login::SentinelAtSentinel => "fellow",
            Login::SentinelAtNode => "node",
            Login::MinderAtNode => "minder",
        };
        digest::sha256(format!("{purpose} {seed}"))
    }
}
