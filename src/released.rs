//! The paths that release 0.1.0 gave to items that have since moved or been renamed.

pub use crate::api::manifests;
pub use crate::io::act::renewal_patch;
pub use crate::model::{digest, keyring, kind, names, reason, wire};
pub use crate::plan::snapshot;
pub use crate::runtime::cli;
pub use crate::spec::material as source;

pub mod serving {
    pub use crate::model::state::{
        DataLoss, FORMAT, Identity, Settings, Staged, StoredState as Serving, TrustedRoot,
    };
    pub use crate::model::time::{later, whole_seconds};
}

pub mod from_spec {
    pub use crate::api::REFUSED_SETTINGS;
}

pub mod from_plan {
    pub use crate::topology::cluster::Failover;
}

pub mod from_topology {
    use std::collections::BTreeMap;

    use crate::model::names::PING_INTERVAL;
    pub use crate::model::node::{Memory, NodeId, Record, Served};
    use crate::model::wire::Wire;
    use crate::topology::cluster::{self, Description, View};
    pub use crate::topology::cluster::{Migration, Peer, Peers, SLOT_COUNT, Slots};
    use crate::topology::replies;

    #[derive(Default)]
    pub struct Replies {
        pub cluster_nodes: String,
        /// `INFO` and `CLUSTER INFO`.
        pub info: String,
        pub config: BTreeMap<String, String>,
        pub users: Vec<String>,
        pub record: BTreeMap<String, String>,
        pub shards: Vec<Vec<String>>,
        pub migrations: Vec<BTreeMap<String, String>>,
    }

    /// A node and its view in one. The view's fields and methods are reached through `Deref`.
    #[derive(Clone, Debug, Default, PartialEq)]
    pub struct Node {
        pub link_up: bool,
        pub has_synced: bool,
        pub offset: u64,
        pub keys: u64,
        pub memory: Memory,
        pub served: Option<Served>,
        pub wire: Wire,
        pub record: Record,
        pub serves_replicas: bool,
        pub view: View,
    }

    pub fn parse_node(text: &Replies) -> Option<Node> {
        let mut replies = cluster::Replies {
            shard: 0,
            common: replies::Replies {
                ping_error: None,
                info: text.info.clone(),
                config: text.config.clone(),
                users: text.users.clone(),
                record: text.record.clone(),
            },
            cluster_nodes: text.cluster_nodes.clone(),
            cluster_info: text.info.clone(),
            ping_interval: text.config.get(PING_INTERVAL).cloned(),
            shards: text.shards.clone(),
            migrations: text.migrations.clone(),
        };
        let pod = cluster::parse_node(&replies)?.view.myself.pod;
        let shard = pod.and_then(|pod| pod.rsplit('-').nth(1)?.parse().ok());
        replies.shard = shard.unwrap_or_default();
        let Description { node, view } = cluster::parse_node(&replies)?;
        Some(Node {
            link_up: node.link_up,
            has_synced: node.has_synced,
            offset: node.offset,
            keys: node.keys,
            memory: node.memory,
            served: node.served,
            wire: node.wire,
            record: node.record,
            serves_replicas: node.serves_replicas && shard.is_some(),
            view,
        })
    }

    impl std::ops::Deref for Node {
        type Target = View;

        fn deref(&self) -> &View {
            &self.view
        }
    }

    impl Node {
        pub fn id(&self) -> &NodeId {
            &self.myself.id
        }

        pub fn is_replica(&self) -> bool {
            self.myself.follows.is_some()
        }

        pub fn owns_slots(&self) -> bool {
            !self.myself.slots.is_empty()
        }

        pub fn role(&self) -> Option<&'static str> {
            self.myself.role().name()
        }

        pub fn follows(&self, id: &str) -> bool {
            self.myself.follows.as_deref() == Some(id)
        }

        pub fn holds_data(&self) -> bool {
            self.has_synced || self.keys > 0
        }
    }
}

pub mod from_render {
    pub use crate::model::names::{EXPORTER_PASSWORD_KEY, PASSWORD_KEY, PASSWORDS_KEY, STATE_KEY};
}
