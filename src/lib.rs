//! A Kubernetes operator that runs Valkey clusters and rotates their TLS certificates.
//!
//! One pass is `observe` (I/O), `plan` (pure), `act` (I/O), `status` (pure); see `pass`.

// Pure: no I/O, clock or randomness, but for the keys that `pki` generates.
pub mod api;
pub mod digest;
pub mod history;
pub mod keyring;
pub mod kind;
pub mod manifests;
pub mod names;
pub mod pki;
pub mod plan;
pub mod reason;
pub mod render;
pub mod serving;
pub mod snapshot;
pub mod source;
pub mod spec;
pub mod status;
pub mod topology;
pub mod wire;

// I/O.
mod act;
pub mod cli;
mod controller;
mod dns;
mod health;
mod leader;
mod memory;
mod metrics;
mod observe;
mod pass;
mod publish;
mod quantity;
mod retry;
mod store;
mod valkey;

pub use act::renewal_patch;
