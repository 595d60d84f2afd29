//! The Services and TLSRoutes by which clients come from outside Kubernetes.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::merge::overlay;
use super::{Desired, Renderer, absent};
use crate::api::{External, ExternalMode, GatewayRef};
use crate::model::external::Entrance;
use crate::model::kind::Kind;
use crate::model::names::{
    EXTERNAL_DNS_HOSTNAME, OUTWARD_SENTINEL_PORT, POD_NAME_LABEL, SENTINEL, SENTINEL_PORT,
};
use crate::plan::snapshot::Snapshot;
use crate::plan::{EntrancePlan, Plan};

impl Renderer<'_> {
    pub(super) fn entrances(&self, s: &Snapshot, plan: &Plan) -> Vec<Desired> {
        let block = plan.state.external.as_ref().map(|stored| &stored.block);
        let port = plan.state.transport.map(|transport| transport.client_port());
        let mut objects = Vec::new();
        for (entrance, decision) in &plan.objects.entrances {
            let name = entrance.service(&self.spec.names);
            if let (EntrancePlan::Written, Some(block), Some(port)) = (decision, block, port) {
                objects.push(self.external_service(s, entrance, block, port));
                let gateway = block.gateway_ref.as_ref();
                objects.extend(gateway.map(|gateway| self.tls_route(entrance, block, gateway, port)));
                continue;
            }
            if s.outside.tls_routes.contains_key(entrance) {
                objects.push(absent(Kind::TLSRoute, name.clone()));
            }
            if *decision == EntrancePlan::Removed {
                objects.push(absent(Kind::Service, name));
            }
        }
        objects
    }

    /// It names no node port, so the one that it has been given stays.
    fn external_service(
        &self,
        s: &Snapshot,
        entrance: &Entrance,
        block: &External,
        client_port: u16,
    ) -> Desired {
        let names = &self.spec.names;
        let (name, port, target) = ports(entrance, client_port);
        let spec = json!({
            "type": block.mode.service_type(),
            "selector": self.selector_of(s, entrance),
            "ports": [{"name": name, "port": port, "targetPort": target, "protocol": "TCP"}],
            "publishNotReadyAddresses": keeps_unready_pods(entrance, block.mode).then_some(true),
            "loadBalancerSourceRanges": block.source_ranges.as_ref().filter(|ranges| !ranges.is_empty()),
        });
        let mut annotations = self.entrance_annotations(entrance, block);
        // Behind a Gateway, external-dns reads the name from the route.
        if block.mode != ExternalMode::TlsRoute {
            let host = entrance.host(names, &block.domain);
            annotations.entry(EXTERNAL_DNS_HOSTNAME.into()).or_insert(host);
        }
        self.annotated(Kind::Service, entrance.service(names), spec, annotations)
    }

    /// `None` for a shard that has no primary yet.
    fn selector_of(&self, s: &Snapshot, entrance: &Entrance) -> Option<BTreeMap<String, String>> {
        let (shard, pod) = match entrance {
            Entrance::AnyNode => return Some(self.selector(None)),
            Entrance::Sentinels => return Some(self.sentinel_selector()),
            Entrance::Primary(shard) => (Some(*shard), s.outside.primaries.get(shard)?),
            Entrance::Pod(pod) => (None, pod),
        };
        let mut selector = self.selector(shard);
        selector.insert(POD_NAME_LABEL.into(), pod.clone());
        Some(selector)
    }

    fn tls_route(
        &self,
        entrance: &Entrance,
        block: &External,
        gateway: &GatewayRef,
        client_port: u16,
    ) -> Desired {
        let names = &self.spec.names;
        let (_, port, _) = ports(entrance, client_port);
        let spec = json!({
            "parentRefs": [gateway],
            "hostnames": [entrance.host(names, &block.domain)],
            "rules": [{"backendRefs": [{"name": entrance.service(names), "port": port}]}],
        });
        let annotations = self.entrance_annotations(entrance, block);
        self.annotated(Kind::TLSRoute, entrance.service(names), spec, annotations)
    }

    fn entrance_annotations(&self, entrance: &Entrance, block: &External) -> BTreeMap<String, String> {
        let names = &self.spec.names;
        let (pod, host) = (entrance.stem(names), entrance.host(names, &block.domain));
        let written = block.service_annotations.iter().flatten();
        written
            .map(|(key, value)| {
                (
                    key.clone(),
                    value.replace("${pod}", &pod).replace("${host}", &host),
                )
            })
            .collect()
    }

    /// These annotations win over those of `spec.metadata`.
    fn annotated(
        &self,
        kind: Kind,
        name: String,
        spec: Value,
        annotations: BTreeMap<String, String>,
    ) -> Desired {
        let mut body = json!({"metadata": self.metadata(&name), "spec": spec});
        overlay(&mut body, &json!({"metadata": {"annotations": annotations}}));
        super::stamped(kind, name, body)
    }
}

/// The name and number of an entrance's only port, and the pod's port behind it.
fn ports(entrance: &Entrance, client_port: u16) -> (&'static str, u16, u16) {
    match entrance {
        Entrance::Sentinels => (SENTINEL, SENTINEL_PORT, OUTWARD_SENTINEL_PORT),
        _ => ("valkey", client_port, client_port),
    }
}

fn keeps_unready_pods(entrance: &Entrance, mode: ExternalMode) -> bool {
    match entrance {
        // Redirects name pods that are not Ready yet.
        Entrance::Pod(_) => true,
        // A Gateway would drop a primary that is stopping at once, and may learn of its heir seconds later.
        Entrance::Primary(_) => mode == ExternalMode::TlsRoute,
        Entrance::AnyNode | Entrance::Sentinels => false,
    }
}
