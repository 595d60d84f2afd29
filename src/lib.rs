//! A Kubernetes operator that runs Valkey and rotates its TLS certificates.
//!
//! Two modules are offered to other programs: [`api`] has the types of the CRDs, and [`pki`] checks
//! certificates as Valkey's OpenSSL would. The others are public only for the plugin and the tests.
//!
//! The modules are listed from the top down, and each imports only those above it.
//! `docs/architecture.md` says what each does.

pub mod api;

pub mod pki;

#[doc(hidden)]
pub mod model;

#[doc(hidden)]
pub mod spec;

#[doc(hidden)]
pub mod plan;

#[doc(hidden)]
pub mod topology;

#[doc(hidden)]
pub mod backup;
#[doc(hidden)]
pub mod render;
#[doc(hidden)]
pub mod status;

mod io;

#[doc(hidden)]
pub mod runtime;

mod released;

#[doc(hidden)]
pub use released::*;
