use std::process::ExitCode;

use clap::Parser;
use valkey_tls_operator::runtime::cli::Cli;

fn main() -> ExitCode {
    // The only error is that a provider is installed already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let Err(error) = Cli::parse().run() else {
        return ExitCode::SUCCESS;
    };
    if tracing::dispatcher::has_been_set() {
        tracing::error!("{error}")
    } else {
        eprintln!("error: {error}")
    }
    ExitCode::FAILURE
}
