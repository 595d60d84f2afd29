//! A Kubernetes operator that runs Valkey clusters and rotates their TLS certificates.
//!
//! One pass is `observe` (I/O), `plan` (pure), `act` (I/O), `status` (pure).

pub mod api;
pub mod digest;
pub mod keyring;
pub mod manifests;
pub mod names;
pub mod pki;
pub mod plan;
pub mod reason;
pub mod serving;
pub mod snapshot;
pub mod source;
pub mod spec;
pub mod topology;
pub mod wire;
