use std::collections::BTreeMap;

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::OBJECT_NAME;

/// The longest that leaves room for a pod's name before it.
const LONGEST_DOMAIN: usize = 189;
const DNS_NAME: &str = r"^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?\.)+[a-z]([-a-z0-9]{0,61}[a-z0-9])?$";

/// Access from outside Kubernetes. TLS passes through to the nodes.
#[derive(KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[x_kube(
    validation = Rule::new("has(self.gatewayRef) == (self.mode == 'TLSRoute')")
        .message("gatewayRef and mode: TLSRoute go together: set both, or neither"),
    validation = Rule::new("!has(self.sourceRanges) || size(self.sourceRanges) == 0 || self.mode == 'LoadBalancer'")
        .message("only a LoadBalancer enforces sourceRanges: remove them, and limit clients at the Gateway or a firewall"),
)]
#[serde(rename_all = "camelCase")]
pub struct External {
    pub mode: ExternalMode,
    /// The outside name. A node is <pod>.<domain>, and a pool's shard <index>.<domain>.
    #[schemars(length(max = LONGEST_DOMAIN), regex(pattern = DNS_NAME))]
    pub domain: String,
    /// For each Service and route. ${pod} and ${host} are filled in.
    pub service_annotations: Option<BTreeMap<String, String>>,
    /// The CIDR ranges that a load balancer admits. Default: all.
    #[schemars(length(max = 64), inner(length(max = 43)))]
    pub source_ranges: Option<Vec<String>>,
    /// Permits exposure with no TLS, or no login.
    pub allow_insecure: Option<bool>,
    pub gateway_ref: Option<GatewayRef>,
}

#[derive(JsonSchema, Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ExternalMode {
    #[default]
    LoadBalancer,
    NodePort,
    #[serde(rename = "TLSRoute")]
    TlsRoute,
}

/// A Gateway with a listener that passes TLS through.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GatewayRef {
    #[schemars(length(max = 253), regex(pattern = OBJECT_NAME))]
    pub name: String,
    /// Default: the resource's own.
    #[schemars(length(max = 63), regex(pattern = OBJECT_NAME))]
    pub namespace: Option<String>,
    /// The listener. Default: the first that passes TLS through.
    #[schemars(length(max = 253), regex(pattern = OBJECT_NAME))]
    pub section_name: Option<String>,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ExternalEndpoint {
    pub host: String,
    pub port: i32,
    /// Set where the address leads to one pod alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<String>,
}

impl External {
    /// Whether clients come by the same names and ways under both.
    pub fn has_addresses_of(&self, other: &External) -> bool {
        (self.mode, &self.domain, &self.gateway_ref) == (other.mode, &other.domain, &other.gateway_ref)
    }

    pub fn allows_insecure(&self) -> bool {
        self.allow_insecure == Some(true)
    }
}

impl ExternalMode {
    pub fn service_type(self) -> &'static str {
        match self {
            ExternalMode::LoadBalancer => "LoadBalancer",
            ExternalMode::NodePort => "NodePort",
            ExternalMode::TlsRoute => "ClusterIP",
        }
    }
}
