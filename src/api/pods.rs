use std::collections::BTreeMap;

use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Passthrough;

/// A volume for each pod, with the append-only file on.
#[derive(KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[x_kube(
    validation = Rule::new("!quantity(self.size).isLessThan(quantity(oldSelf.size))")
        .message("size can only grow"),
)]
#[serde(rename_all = "camelCase")]
pub struct Persistence {
    /// Such as 10Gi. It can grow if the storage class allows expansion.
    #[schemars(
        length(max = 20),
        regex(pattern = r"^[0-9]+(\.[0-9]+)?([KMGTPE]i|[kMGTPE]|[eE][0-9]{1,2})?$")
    )]
    pub size: String,
    /// A change moves each pod to a new volume, by an ordered restart.
    #[schemars(length(max = 253))]
    pub storage_class_name: Option<String>,
    /// What becomes of the volumes when the cluster is deleted. Default Retain.
    pub reclaim_policy: Option<ReclaimPolicy>,
}

#[derive(JsonSchema, Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ReclaimPolicy {
    #[default]
    Retain,
    Delete,
}

/// Where pods run. By default a shard's pods prefer different nodes and zones.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Scheduling {
    pub tolerations: Option<Vec<Passthrough>>,
    pub node_selector: Option<BTreeMap<String, String>>,
    pub affinity: Option<Passthrough>,
    pub topology_spread_constraints: Option<Vec<Passthrough>>,
    pub priority_class_name: Option<String>,
    /// Spread over Kubernetes nodes.
    pub node: Option<Axis>,
    /// Spread over zones.
    pub zone: Option<Axis>,
}

#[derive(KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[x_kube(validation = Rule::new("!has(self.pinning)")
    .message("pinning is not supported: use nodeSelector or affinity to choose zones"))]
pub struct Axis {
    pub spread: Option<Spread>,
    /// Not supported; declared so that it is refused and not dropped.
    pub pinning: Option<Pinning>,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pinning {
    pub zones: Option<Vec<String>>,
}

#[derive(KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[x_kube(validation = Rule::new("self.?primaries.?mode.orValue('Disabled') == 'Disabled'")
    .message("primaries is not supported, since roles move at each restart: spread shard or pods instead"))]
pub struct Spread {
    /// The pods of one shard. Default Preferred.
    pub shard: Option<SpreadRule>,
    /// All pods of the cluster. Default Disabled.
    pub pods: Option<SpreadRule>,
    /// Only Disabled.
    pub primaries: Option<SpreadRule>,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SpreadRule {
    pub mode: Option<SpreadMode>,
}

#[derive(JsonSchema, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SpreadMode {
    Disabled,
    Preferred,
    Required,
}

/// A budget for each shard, so that a drain takes one of its pods at a time.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DisruptionBudget {
    /// Default Cluster, which is on.
    pub mode: Option<BudgetMode>,
}

#[derive(JsonSchema, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BudgetMode {
    Cluster,
    Disabled,
}

/// A Prometheus exporter beside each server, on port 9121.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Exporter {
    /// Default false.
    pub enabled: Option<bool>,
    /// Default docker.io/oliver006/redis_exporter:v1.99.0.
    pub image: Option<String>,
    pub resources: Option<Passthrough>,
    pub security_context: Option<Passthrough>,
    pub args: Option<Vec<String>>,
}
