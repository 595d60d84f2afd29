//! All that talks to Kubernetes, Valkey or DNS.

pub mod act;
pub mod dns;
pub mod gate;
pub mod job;
pub mod kube;
mod mint;
pub mod observe;
pub mod retry;
pub mod valkey;
