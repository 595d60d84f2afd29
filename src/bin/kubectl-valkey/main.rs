//! `kubectl valkey`: shows and steers the certificates, logins, primaries and backups of a ValkeyCluster, Valkey or ValkeyPool.

mod approve;
mod args;
mod backup;
mod check;
mod cli;
mod complete;
mod connect;
mod console;
mod consumers;
mod events;
mod files;
mod fleet;
mod follow;
mod goal;
mod job_log;
mod kinds;
mod look;
mod lookup;
mod manifest;
mod order;
mod outcome;
mod output;
mod password;
mod redact;
mod renewal;
mod report;
mod rollout;
mod roots;
mod rotate_many;
mod status;
mod status_data;
mod status_tables;
mod summary;
mod switchover;
mod time;

use std::process::ExitCode;

use clap::Parser;

use crate::args::{Args, Change, Command, Rotate};
use crate::connect::Connection;
use crate::outcome::{Exit, Outcome};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    // This fails only if a provider is installed already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let outcome = match complete::requested_words() {
        Some(words) => complete::for_kubectl(&words).await,
        None => run(Args::parse()).await,
    };
    let exit = outcome.unwrap_or_else(|failure| {
        output::remark(&format!("error: {}", failure.message));
        failure.exit
    });
    exit.into()
}

async fn run(Args { target, command }: Args) -> Outcome<Exit> {
    let connect = || Connection::open(&target);
    match command {
        Command::Status(args) => status::run(&connect().await?, &args).await,
        Command::Roots(args) => roots::run(&connect().await?, &args).await,
        Command::Rotate(Rotate {
            name,
            selection,
            manner,
        }) => match name {
            Some(name) => rollout::rotate(&connect().await?, &Change { name, manner }).await,
            None => rotate_many::run(&connect().await?, &selection, &manner).await,
        },
        Command::Approve(args) => approve::run(&connect().await?, &args).await,
        Command::Consumers(args) => consumers::run(&connect().await?, &args).await,
        Command::RotatePassword(args) => password::run(&connect().await?, &args).await,
        Command::Restart(args) => rollout::restart(&connect().await?, &args).await,
        Command::Pause(args) => rollout::set_paused(&connect().await?, &args, true).await,
        Command::Resume(args) => rollout::set_paused(&connect().await?, &args, false).await,
        Command::Switchover(args) => switchover::run(&connect().await?, &args).await,
        Command::Backup(args) => backup::run(&connect().await?, &args).await,
        Command::Check(args) => check::run(&target, &args).await,
        Command::Cli(args) => cli::run(&connect().await?, &target, &args).await,
        Command::Report(args) => report::run(&connect().await?, &args).await,
        Command::Completion { shell } => complete::script(shell),
    }
}
