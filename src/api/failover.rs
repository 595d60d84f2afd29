use kube::KubeSchema;
use serde::{Deserialize, Serialize};

use super::MOST_REPLICAS;

/// When a primary is replaced, and when it stops taking writes.
#[derive(KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[x_kube(validation = Rule::new("!has(self.after) || duration(self.after) >= duration('2s')")
    .message("after must be at least 2s, since a primary pings its replicas once a second"))]
#[serde(rename_all = "camelCase")]
pub struct Failover {
    /// How long a silent primary is waited for. One that is known to be dead is not. Default 5s.
    #[schemars(length(max = 32), regex(pattern = r"^([0-9]+(\.[0-9]+)?(h|m|s))+$"))]
    pub after: Option<String>,
    /// Above 0, a primary with fewer replicas in reach refuses writes. Default 0.
    #[schemars(range(min = 0, max = MOST_REPLICAS))]
    pub min_replicas: Option<i32>,
}
