//! Plain data that every stage of a pass shares.

pub mod appointment;
pub mod bootstrap;
pub mod command;
pub mod digest;
pub mod external;
pub mod generated;
pub mod identity;
pub mod job;
pub mod keyring;
pub mod kind;
pub mod names;
pub mod node;
pub mod owner;
pub mod password_request;
pub(crate) mod quantity;
pub mod reason;
pub mod roots;
pub mod sentinel;
pub mod state;
pub mod time;
pub mod version;
pub mod wire;
