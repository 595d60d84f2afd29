//! The fields of the Gateway API that the operator reads.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Condition;

#[derive(CustomResource, JsonSchema, Clone, Debug, Default, Serialize, Deserialize)]
#[kube(group = "gateway.networking.k8s.io", version = "v1", kind = "Gateway")]
#[kube(namespaced, status = "GatewayStatus")]
pub struct GatewaySpec {
    pub listeners: Vec<Listener>,
}

#[derive(JsonSchema, Clone, Debug, Default, Serialize, Deserialize)]
pub struct Listener {
    pub name: String,
    pub port: u16,
    pub protocol: String,
    pub tls: Option<ListenerTls>,
}

#[derive(JsonSchema, Clone, Debug, Default, Serialize, Deserialize)]
pub struct ListenerTls {
    pub mode: Option<String>,
}

#[derive(JsonSchema, Clone, Debug, Default, Serialize, Deserialize)]
pub struct GatewayStatus {
    pub addresses: Option<Vec<GatewayAddress>>,
}

#[derive(JsonSchema, Clone, Debug, Default, Serialize, Deserialize)]
pub struct GatewayAddress {
    pub value: String,
}

#[derive(CustomResource, JsonSchema, Clone, Debug, Default, Serialize, Deserialize)]
#[kube(group = "gateway.networking.k8s.io", version = "v1", kind = "TLSRoute")]
#[kube(namespaced, status = "RouteStatus")]
pub struct TlsRouteSpec {
    pub hostnames: Option<Vec<String>>,
}

#[derive(JsonSchema, Clone, Debug, Default, Serialize, Deserialize)]
pub struct RouteStatus {
    pub parents: Option<Vec<ParentStatus>>,
}

#[derive(JsonSchema, Clone, Debug, Default, Serialize, Deserialize)]
pub struct ParentStatus {
    pub conditions: Option<Vec<Condition>>,
}

impl Listener {
    pub fn passes_tls_through(&self) -> bool {
        let mode = self.tls.as_ref().and_then(|tls| tls.mode.as_deref());
        self.protocol == "TLS" && mode == Some("Passthrough")
    }
}

impl TLSRoute {
    /// What a Gateway has said of the route as it is now.
    pub fn acceptance(&self) -> Option<&Condition> {
        let parents = self.status.as_ref()?.parents.iter().flatten();
        let conditions = parents.flat_map(|parent| parent.conditions.iter().flatten());
        conditions
            .filter(|it| it.kind == "Accepted" && it.observed_generation == self.metadata.generation)
            .max_by_key(|it| it.is_true())
    }
}
