//! Services and the NetworkPolicy.

use serde_json::{Value, json};

use super::{Desired, Renderer, absent};
use crate::model::kind::Kind;
use crate::model::names::{BUS_PORT, EXPORTER_PORT};
use crate::model::wire::Transport;

fn client_ports(transport: Transport) -> Vec<(&'static str, u16)> {
    let beside_tls =
        (transport.has_tls() && transport.plain_port != 0).then_some(("plaintext", transport.plain_port));
    [("valkey", transport.client_port())]
        .into_iter()
        .chain(beside_tls)
        .collect()
}

fn service_ports(ports: Vec<(&str, u16)>) -> Vec<Value> {
    let port = |(name, port)| json!({"name": name, "port": port, "targetPort": port, "protocol": "TCP"});
    ports.into_iter().map(port).collect()
}

impl Renderer<'_> {
    pub(super) fn client_service(&self, transport: Transport) -> Desired {
        let spec = json!({"selector": self.selector(None), "ports": service_ports(client_ports(transport))});
        self.object(
            Kind::Service,
            self.spec.names.client_service(),
            json!({"spec": spec}),
        )
    }

    pub(super) fn headless_service(&self, transport: Transport) -> Desired {
        let mut ports = self.open_ports(transport);
        ports.push(("bus", BUS_PORT));
        let spec = json!({
            "clusterIP": "None",
            // Redirects name pods that are not Ready yet.
            "publishNotReadyAddresses": true,
            "selector": self.selector(None),
            "ports": service_ports(ports),
        });
        self.object(
            Kind::Service,
            self.spec.names.headless_service(),
            json!({"spec": spec}),
        )
    }

    /// Any certificate from a trusted CA can join the bus, so only the cluster's own pods may reach it.
    pub(super) fn network_policy(&self, transport: Transport) -> Desired {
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
            .map(|(_, port)| json!({"port": port}))
            .collect();
        let mut ingress = vec![json!({"ports": open}), json!({"from": [{"podSelector": pods}]})];
        ingress.extend(policy.extra_ingress.iter().flatten().map(|rule| json!(rule)));
        let mut spec = json!({"podSelector": pods, "policyTypes": ["Ingress"], "ingress": ingress});
        if policy.egress == Some(true) {
            // A policy matches the port behind the Service, which on OpenShift is 5353.
            let ports = [(53, "UDP"), (53, "TCP"), (5353, "UDP"), (5353, "TCP")];
            let dns = ports.map(|(port, protocol)| json!({"port": port, "protocol": protocol}));
            let mut egress = vec![json!({"to": [{"podSelector": pods}]}), json!({"ports": dns})];
            egress.extend(policy.extra_egress.iter().flatten().map(|rule| json!(rule)));
            (spec["policyTypes"], spec["egress"]) = (json!(["Ingress", "Egress"]), egress.into());
        }
        self.object(Kind::NetworkPolicy, name, json!({"spec": spec}))
    }

    fn open_ports(&self, transport: Transport) -> Vec<(&'static str, u16)> {
        let mut ports = client_ports(transport);
        ports.extend(self.exporter().map(|_| ("metrics", EXPORTER_PORT)));
        ports
    }
}
