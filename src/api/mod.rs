//! Our resources as users write them, and the parts of cert-manager's API and the Gateway API that we use.
//!
//! Doc comments on these types become the CRD's descriptions.

mod backup;
mod bootstrap;
pub mod cert_manager;
mod config;
mod external;
mod failover;
mod fleet;
pub mod gateway;
mod history;
mod kinds;
mod logins;
#[doc(hidden)]
pub mod manifests;
mod networking;
mod node;
mod numbers;
mod pods;
mod resource;
mod sentinel;
mod status;
mod tls;
mod users;

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

pub use backup::*;
pub use bootstrap::*;
pub use config::{REFUSED_SETTINGS, REQUIREPASS};
pub use external::*;
pub use failover::*;
pub use fleet::*;
pub use history::*;
pub use kinds::*;
pub use logins::*;
pub use networking::*;
pub use node::*;
pub use pods::*;
pub use resource::*;
pub use sentinel::*;
pub use status::*;
pub use tls::*;
pub use users::*;

const DURATION: &str = r"^([0-9]+(\.[0-9]+)?(d|h|m|s))+$";
const OBJECT_NAME: &str = r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$";
const DATA_KEY: &str = r"^[-._a-zA-Z0-9]*$";

/// A Kubernetes structure that is passed on as written. The API server checks it where it ends up,
/// which keeps the CRD small enough for a client-side apply.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Passthrough(pub serde_json::Map<String, serde_json::Value>);

impl JsonSchema for Passthrough {
    fn schema_name() -> Cow<'static, str> {
        "Passthrough".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
    }
}
