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
    pub use crate::model::node::{Memory, NodeId, Record, Served};
    pub use crate::topology::cluster::{
        Description as Node, Migration, Peer, Peers, Replies, SLOT_COUNT, Slots, parse_node,
    };
}

pub mod from_render {
    pub use crate::model::names::{EXPORTER_PASSWORD_KEY, PASSWORD_KEY, PASSWORDS_KEY, STATE_KEY};
}
