//! Services and the NetworkPolicy.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Desired, Renderer, absent};
use crate::model::kind::Kind;
use crate::model::names::{
    BUS_PORT, EXPORTER_PORT, OUTWARD_SENTINEL_PORT, POD_NAME_LABEL, ROLE_LABEL, ROUTED_AT, SENTINEL,
    SENTINEL_PORT,
};
use crate::model::wire::Transport;

/// A policy matches the port behind the DNS Service, which on OpenShift is 5353.
const DNS_PORTS: [u16; 2] = [53, 5353];

/// The name of the exporter's port.
pub(super) const METRICS: &str = "metrics";

struct Port {
    name: &'static str,
    number: u16,
}

impl Port {
    fn new(name: &'static str, number: u16) -> Port {
        Port { name, number }
    }
}

fn client_ports(transport: Transport) -> Vec<Port> {
    let mut ports = vec![Port::new("valkey", transport.client_port())];
    if transport.has_tls() && transport.plain_port != 0 {
        ports.push(Port::new("plaintext", transport.plain_port));
    }
    ports
}

fn service_ports(ports: Vec<Port>) -> Vec<Value> {
    ports.into_iter().map(service_port).collect()
}

fn service_port(Port { name, number }: Port) -> Value {
    json!({"name": name, "port": number, "targetPort": number, "protocol": "TCP"})
}

pub(super) fn sentinel_ports() -> Vec<Value> {
    service_ports(vec![Port::new(SENTINEL, SENTINEL_PORT)])
}

fn dns_ports() -> Vec<Value> {
    let mut ports = Vec::new();
    for port in DNS_PORTS {
        ports.push(json!({"port": port, "protocol": "UDP"}));
        ports.push(json!({"port": port, "protocol": "TCP"}));
    }
    ports
}

impl Renderer<'_> {
    /// A cluster has one, and any other kind two for each shard.
    pub(super) fn client_services(&self, transport: Transport, shards: &BTreeMap<u32, bool>) -> Vec<Desired> {
        let names = &self.spec.names;
        let service = |name: String, selector: Option<BTreeMap<String, String>>| {
            let spec = json!({"selector": selector, "ports": service_ports(client_ports(transport))});
            self.object(Kind::Service, name, json!({"spec": spec}))
        };
        if self.spec.is_cluster() {
            return vec![service(names.client_service(), Some(self.selector(None)))];
        }
        let mut services = Vec::new();
        for (shard, is_wanted) in shards {
            let (client, replicas) = (names.client_service_of(*shard), names.replicas_service_of(*shard));
            if *is_wanted {
                let mut in_sync = self.selector(Some(*shard));
                in_sync.insert(ROLE_LABEL.into(), "replica".into());
                // The primary's selector is written by `route`, as a step.
                services.extend([service(client, None), service(replicas, Some(in_sync))]);
            } else {
                services.extend([absent(Kind::Service, client), absent(Kind::Service, replicas)]);
            }
        }
        services
    }

    /// The patch that has a shard's client Service select one pod. A label could be on two for a moment.
    pub fn route(&self, shard: u32, pod: &str, now: Timestamp) -> Value {
        let mut selector = self.selector(Some(shard));
        selector.insert(POD_NAME_LABEL.into(), pod.into());
        json!({"metadata": {"annotations": {ROUTED_AT: now}}, "spec": {"selector": selector}})
    }

    pub(super) fn headless_service(&self, transport: Transport, has_sentinels: bool) -> Desired {
        let mut ports = self.open_ports(transport);
        ports.extend(self.spec.is_cluster().then(|| Port::new("bus", BUS_PORT)));
        let mut ports = service_ports(ports);
        // By name it leaves out the Sentinels, whose pods have their DNS names here and no exporter.
        for port in ports
            .iter_mut()
            .filter(|port| has_sentinels && port["name"] == METRICS)
        {
            port["targetPort"] = METRICS.into();
        }
        let spec = json!({
            "clusterIP": "None",
            // Redirects name pods that are not Ready yet.
            "publishNotReadyAddresses": true,
            "selector": self.selector(None),
            "ports": ports,
        });
        self.object(
            Kind::Service,
            self.spec.names.headless_service(),
            json!({"spec": spec}),
        )
    }

    /// Any certificate from a trusted CA can join the bus, so only the cluster's own pods may reach it.
    pub(super) fn network_policy(&self, transport: Transport, has_sentinels: bool) -> Desired {
        let name = self.spec.names.headless_service();
        let Some(policy) = self
            .spec
            .written
            .network_policy
            .as_ref()
            .filter(|policy| policy.enabled == Some(true))
        else {
            return absent(Kind::NetworkPolicy, name);
        };
        let pods = json!({"matchLabels": self.selector(None)});
        let open: Vec<_> = self
            .open_ports(transport)
            .into_iter()
            .chain(has_sentinels.then(|| Port::new(SENTINEL, SENTINEL_PORT)))
            .chain(
                (has_sentinels && self.spec.exposed.is_some())
                    .then(|| Port::new(SENTINEL, OUTWARD_SENTINEL_PORT)),
            )
            .map(|port| json!({"port": port.number}))
            .collect();
        let mut ingress = vec![json!({"ports": open}), json!({"from": [{"podSelector": pods}]})];
        ingress.extend(policy.extra_ingress.iter().flatten().map(|rule| json!(rule)));
        let mut spec = json!({"podSelector": pods, "policyTypes": ["Ingress"], "ingress": ingress});
        if policy.egress == Some(true) {
            let mut egress = vec![
                json!({"to": [{"podSelector": pods}]}),
                json!({"ports": dns_ports()}),
            ];
            egress.extend(policy.extra_egress.iter().flatten().map(|rule| json!(rule)));
            spec["policyTypes"] = json!(["Ingress", "Egress"]);
            spec["egress"] = egress.into();
        }
        self.object(Kind::NetworkPolicy, name, json!({"spec": spec}))
    }

    fn open_ports(&self, transport: Transport) -> Vec<Port> {
        let mut ports = client_ports(transport);
        if self.exporter().is_some() {
            ports.push(Port::new(METRICS, EXPORTER_PORT));
        }
        ports
    }
}
