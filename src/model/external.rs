//! The ways in from outside Kubernetes, and what is stored about them.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::names::{Names, SENTINEL};
use crate::api::External;

/// One outside address, by where it leads. It is a Service and, behind a Gateway, a TLSRoute of the same name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Entrance {
    /// Of a cluster.
    AnyNode,
    /// Of a shard, outside cluster mode.
    Primary(u32),
    Sentinels,
    Pod(String),
}

/// There from before the first entrance is made until the last has gone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct StoredExternal {
    /// The block that the entrances follow. The spec's replaces it once that is safe.
    pub block: External,
    /// All that may exist.
    pub entrances: BTreeSet<Entrance>,
    /// By pod, the outside port of each that redirects or Sentinels send clients to.
    pub announced: BTreeMap<String, u16>,
    /// The pods that have an address, and are not announced yet.
    pub waits: BTreeMap<String, Wait>,
    /// Until when clients may still come by addresses that are no longer announced.
    pub used_until: Option<Timestamp>,
    /// Where the names led under the block before.
    pub former_addresses: BTreeSet<IpAddr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wait {
    /// Its name does not lead there yet, and caches keep that answer for so many seconds.
    Unresolved(u32),
    Until(Timestamp),
}

/// The outside address that a node of a cluster gives in redirects.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Announcement {
    pub host: String,
    pub port: u16,
}

const HOSTNAME: &str = "cluster-announce-hostname";
const PLAIN_PORT: &str = "cluster-announce-client-port";
const TLS_PORT: &str = "cluster-announce-client-tls-port";

impl Entrance {
    /// The name of its Service, less the suffix.
    pub fn stem(&self, names: &Names) -> String {
        match self {
            Entrance::AnyNode => names.headless_service(),
            Entrance::Primary(shard) => names.shard(*shard),
            Entrance::Sentinels => names.sentinels(),
            Entrance::Pod(pod) => pod.clone(),
        }
    }

    pub fn service(&self, names: &Names) -> String {
        format!("{}-external", self.stem(names))
    }

    pub fn host(&self, names: &Names, domain: &str) -> String {
        match self {
            Entrance::Primary(shard) if names.has_shards() => format!("{shard}.{domain}"),
            Entrance::AnyNode | Entrance::Primary(_) => domain.to_owned(),
            Entrance::Sentinels => format!("{SENTINEL}.{domain}"),
            Entrance::Pod(pod) => host_of_pod(pod, domain),
        }
    }

    pub fn pod(&self) -> Option<&String> {
        match self {
            Entrance::Pod(pod) => Some(pod),
            _ => None,
        }
    }
}

fn host_of_pod(pod: &str, domain: &str) -> String {
    format!("{pod}.{domain}")
}

impl StoredExternal {
    /// `None` unless clients are sent there.
    pub fn announcement(&self, pod: &str) -> Option<Announcement> {
        Some(Announcement {
            host: self.host_of(pod),
            port: *self.announced.get(pod)?,
        })
    }

    pub fn host_of(&self, pod: &str) -> String {
        host_of_pod(pod, &self.block.domain)
    }
}

impl Announcement {
    pub const SETTINGS: [&str; 2] = [HOSTNAME, TLS_PORT];

    /// What a node is set to when it announces its inside name. With port 0 it gives the one that it listens on.
    pub fn inside(names: &Names, pod: &str) -> Announcement {
        Announcement {
            host: names.pod_host(pod),
            port: 0,
        }
    }

    /// An entrance has one port, whether it speaks TLS or not.
    pub fn to_settings(&self) -> [(&'static str, String); 3] {
        [
            (HOSTNAME, self.host.clone()),
            (PLAIN_PORT, self.port.to_string()),
            (TLS_PORT, self.port.to_string()),
        ]
    }

    /// `None` for a node that announces its inside name.
    pub fn from_settings(settings: &BTreeMap<String, String>) -> Option<Announcement> {
        Some(Announcement {
            host: settings.get(HOSTNAME)?.clone(),
            port: settings.get(TLS_PORT)?.parse().ok().filter(|port| *port != 0)?,
        })
    }
}
