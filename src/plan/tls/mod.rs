//! Which certificates nodes present and trust, and how they listen.

pub mod issuer;
pub mod reload;
mod roots;
pub mod size;
pub mod stale_mount;
pub mod transport;
pub mod trust;
