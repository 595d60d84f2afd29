//! The running program: its command line, and the loop that makes a pass over each resource.

pub mod cli;
mod controller;
mod fleet;
mod http;
mod leader;
mod memory;
mod metrics;
mod orphans;
mod pass;
mod publish;
mod watched;
