//! The `kubectl-valkey` binary, on files and on a scripted API server that plays the states which a
//! real cluster passes through too quickly or too rarely. `e2e/plugin_test.go` runs it on a real one.

mod harness;
mod replicated;

mod approve;
mod backup;
mod check;
mod cli;
mod consumers;
mod fleet;
mod hibernation;
mod kinds;
mod password;
mod rollout;
mod roots;
mod rotate_many;
mod status;
mod support;
mod switchover;
