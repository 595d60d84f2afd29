//! A Kubernetes operator that runs Valkey clusters and rotates their TLS certificates.

pub mod api;
pub mod manifests;
pub mod pki;
pub mod reason;
