//! What a snapshot holds of the ways in from outside Kubernetes.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use crate::api::{External, GatewayRef};
use crate::model::external::Entrance;
use crate::model::reason::Note;

#[derive(Clone, Debug, Default)]
pub struct Outside {
    pub services: BTreeMap<Entrance, ExternalService>,
    pub tls_routes: BTreeMap<Entrance, Acceptance>,
    /// For the present block and the spec's. The error says what is missing.
    pub gateways: BTreeMap<GatewayRef, Result<OutsideAddress, Note>>,
    /// By shard, the pod that its client Service selects.
    pub primaries: BTreeMap<u32, String>,
    /// By pod, what DNS inside says of each name that is waiting to be announced.
    pub answers: BTreeMap<String, DnsAnswer>,
    /// Why these could not be read, if they could not.
    pub unread: Option<Note>,
}

#[derive(Clone, Debug, Default)]
pub struct ExternalService {
    pub service_type: String,
    /// `None` while it is pending, and once it is being deleted.
    pub address: Option<OutsideAddress>,
    pub cluster_ips: BTreeSet<IpAddr>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct OutsideAddress {
    pub port: u16,
    /// Empty for a node port, and for a load balancer that has only a name.
    pub ips: BTreeSet<IpAddr>,
}

/// What the Gateway says of a TLSRoute.
#[derive(Clone, Debug, PartialEq)]
pub enum Acceptance {
    Pending,
    Accepted,
    Refused(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct DnsAnswer {
    /// Empty if there is no such name.
    pub ips: BTreeSet<IpAddr>,
    /// For how many seconds a cache keeps it.
    pub ttl: u32,
}

impl Outside {
    /// Whether a client may still get in.
    pub fn is_open(&self) -> bool {
        !self.services.is_empty() || !self.tls_routes.is_empty() || self.unread.is_some()
    }

    pub fn has(&self, entrance: &Entrance) -> bool {
        self.services.contains_key(entrance) || self.tls_routes.contains_key(entrance)
    }

    /// `None` until it exists in the way that the block asks for.
    pub fn address_of(&self, entrance: &Entrance, block: &External) -> Option<&OutsideAddress> {
        let service = self.services.get(entrance)?;
        if service.service_type != block.mode.service_type() {
            return None;
        }
        let Some(gateway) = &block.gateway_ref else {
            return service.address.as_ref();
        };
        let listener = self.gateways.get(gateway)?.as_ref().ok();
        listener.filter(|_| self.tls_routes.get(entrance) == Some(&Acceptance::Accepted))
    }
}
