//! A resource of any of the three kinds, in one form.

use std::fmt;

use kube::core::ObjectMeta;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Failover, Sentinel, Valkey, ValkeyCluster, ValkeyClusterSpec, ValkeyClusterStatus, ValkeyPool};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, JsonSchema, Serialize, Deserialize)]
pub enum ResourceKind {
    #[default]
    ValkeyCluster,
    Valkey,
    ValkeyPool,
}

#[derive(Clone, Debug, Default)]
pub struct Resource {
    pub kind: ResourceKind,
    pub metadata: ObjectMeta,
    /// A Valkey has one shard.
    pub spec: ValkeyClusterSpec,
    pub failover: Option<Failover>,
    pub sentinel: Option<Sentinel>,
    pub status: Option<ValkeyClusterStatus>,
}

impl ResourceKind {
    pub const ALL: [ResourceKind; 3] = [Self::ValkeyCluster, Self::Valkey, Self::ValkeyPool];

    /// Whether its nodes run in cluster mode. The others use plain replication.
    pub fn is_cluster(self) -> bool {
        self == ResourceKind::ValkeyCluster
    }
}

impl fmt::Display for ResourceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl From<ValkeyCluster> for Resource {
    fn from(cluster: ValkeyCluster) -> Resource {
        let shards = cluster.spec.shards;
        Resource {
            kind: ResourceKind::ValkeyCluster,
            metadata: cluster.metadata,
            failover: None,
            sentinel: None,
            spec: cluster.spec.shared(shards),
            status: cluster.status,
        }
    }
}

impl From<Valkey> for Resource {
    fn from(valkey: Valkey) -> Resource {
        Resource {
            kind: ResourceKind::Valkey,
            metadata: valkey.metadata,
            failover: valkey.spec.failover.clone(),
            sentinel: valkey.spec.sentinel.clone(),
            spec: valkey.spec.shared(1),
            status: valkey.status,
        }
    }
}

impl From<ValkeyPool> for Resource {
    fn from(pool: ValkeyPool) -> Resource {
        let shards = pool.spec.shards;
        Resource {
            kind: ResourceKind::ValkeyPool,
            metadata: pool.metadata,
            failover: pool.spec.failover.clone(),
            sentinel: pool.spec.sentinel.clone(),
            spec: pool.spec.shared(shards),
            status: pool.status,
        }
    }
}
