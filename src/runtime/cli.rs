//! The operator's command line, and its life from start to SIGTERM.

use std::error::Error;
use std::io::{IsTerminal, Write};
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use clap::{Parser, Subcommand, ValueEnum};
use tokio::signal::unix::{SignalKind, signal};
use tracing::{Level, info};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::api::manifests;
use crate::io::dns::Resolver;
use crate::io::job;
use crate::model::names::OPERATOR;
use crate::plan::fleet::Pace;
use crate::runtime::controller;
use crate::runtime::http;
use crate::runtime::leader::Elector;
use crate::runtime::metrics::Metrics;
use crate::spec::Defaults;

const LEASE_SECONDS: RangeInclusive<u64> = 2..=3600;

/// Runs Valkey and rotates its TLS certificates.
#[derive(Parser)]
#[command(name = OPERATOR, version)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Manage only these namespaces, which needs no ClusterRole [default: all]
    #[arg(long, env = "VALKEY_OPERATOR_WATCH_NAMESPACES", value_delimiter = ',')]
    watch_namespaces: Vec<String>,
    /// Manage only the resources, of any kind, that match this label selector
    #[arg(long, env = "VALKEY_OPERATOR_CLUSTER_SELECTOR")]
    cluster_selector: Option<String>,
    /// The image of a new cluster that names none
    #[arg(
        long,
        env = "VALKEY_OPERATOR_DEFAULT_IMAGE",
        default_value = "docker.io/valkey/valkey:9.1.4"
    )]
    default_image: String,
    /// This program's own image, for the Jobs that back up and restore
    #[arg(long, env = "VALKEY_OPERATOR_IMAGE")]
    operator_image: Option<String>,
    /// The admission policy for deletionProtection is installed, for an operator that cannot see it
    #[arg(long, env = "VALKEY_OPERATOR_HAS_DELETION_POLICY")]
    has_deletion_policy: bool,
    /// The Kubernetes cluster's DNS domain [default: from /etc/resolv.conf, or else cluster.local]
    #[arg(long, env = "VALKEY_OPERATOR_CLUSTER_DOMAIN")]
    cluster_domain: Option<String>,
    /// Where cert-manager keeps the Secrets of ClusterIssuers
    #[arg(
        long,
        env = "VALKEY_OPERATOR_CLUSTER_RESOURCE_NAMESPACE",
        default_value = "cert-manager"
    )]
    cluster_resource_namespace: String,
    /// How many resources may restart for a certificate at once; 0 is no limit
    #[arg(long, env = "VALKEY_OPERATOR_MAX_CONCURRENT_RESTARTS", default_value = "10")]
    max_concurrent_restarts: usize,
    /// Hold restarts, as rollout.paused on every resource would
    #[arg(long, env = "VALKEY_OPERATOR_FLEET_PAUSED")]
    fleet_paused: bool,
    /// The Lease that replicas compete for
    #[arg(long, env = "VALKEY_OPERATOR_LEASE_NAME", default_value = OPERATOR)]
    lease_name: String,
    /// The Lease's namespace [default: the operator's own]
    #[arg(long, env = "VALKEY_OPERATOR_LEASE_NAMESPACE")]
    lease_namespace: Option<String>,
    /// How long a standby waits for a leader that died
    #[arg(long, env = "VALKEY_OPERATOR_LEASE_DURATION", default_value = "15s", value_parser = lease_duration)]
    lease_duration: Duration,
    /// This replica's name in the Lease [default: the host name and process id]
    #[arg(long, env = "VALKEY_OPERATOR_IDENTITY")]
    identity: Option<String>,
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, env = "VALKEY_OPERATOR_HTTP_ADDRESS", default_value = "[::]:8080")]
    http_address: SocketAddr,
    #[arg(long, env = "VALKEY_OPERATOR_LOG_FORMAT", value_enum, default_value = "json")]
    log_format: LogFormat,
    /// error, warn, info, debug or trace
    #[arg(long, env = "VALKEY_OPERATOR_LOG_LEVEL", default_value = "info")]
    log_level: Level,
}

#[derive(Subcommand)]
enum Command {
    /// Print a CRD
    Crd {
        /// valkeyclusters, valkeys, valkeypools, valkeynodes or valkeybackups
        #[arg(default_value = "valkeyclusters")]
        plural: String,
    },
    /// Print the part of cert-manager's CRDs that the operator depends on
    VendoredCrds,
    /// Carry out the order that the operator has mounted for this Job
    #[command(hide = true)]
    Job { name: String },
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Json,
    Text,
}

fn lease_duration(text: &str) -> Result<Duration, String> {
    let duration = text
        .parse::<jiff::SignedDuration>()
        .ok()
        .and_then(|duration| Duration::try_from(duration).ok());
    duration
        .filter(|duration| LEASE_SECONDS.contains(&duration.as_secs()))
        .ok_or_else(|| "give a duration from 2s to 1h, such as 15s".into())
}

fn crd_of(plural: &str) -> Result<String, Box<dyn Error>> {
    let mut all = manifests::all().into_iter();
    let crd = all
        .find(|crd| crd.spec.names.plural == plural)
        .ok_or("no such CRD; name valkeyclusters, valkeys, valkeypools, valkeynodes or valkeybackups")?;
    Ok(manifests::file_of(&crd)?)
}

impl Cli {
    pub fn run(self) -> Result<(), Box<dyn Error>> {
        let manifest = match &self.command {
            Some(Command::Crd { plural }) => crd_of(plural)?,
            Some(Command::VendoredCrds) => manifests::vendored_crds()?,
            Some(Command::Job { name }) => return Ok(job::run(name)?),
            // Passes wait on the network, so one thread serves many clusters, in less memory.
            None => {
                return tokio::runtime::Builder::new_current_thread()
                    .enable_all()
                    .build()?
                    .block_on(self.operate());
            }
        };
        Ok(std::io::stdout().write_all(manifest.as_bytes())?)
    }

    fn start_logging(&self) {
        // Libraries stay at warn: at their finer levels some log what they send and receive.
        let filter = Targets::new()
            .with_default(self.log_level.min(Level::WARN))
            .with_target(env!("CARGO_CRATE_NAME"), self.log_level);
        let format = tracing_subscriber::fmt::layer()
            .with_target(false)
            .with_ansi(std::io::stdout().is_terminal());
        let format = match self.log_format {
            LogFormat::Json => format.json().flatten_event(true).with_span_list(false).boxed(),
            LogFormat::Text => format.boxed(),
        };
        tracing_subscriber::registry().with(format).with(filter).init();
    }

    async fn operate(self) -> Result<(), Box<dyn Error>> {
        self.start_logging();
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let mut config = kube::Config::infer().await?;
        // A retried eviction would act on an old snapshot. A failed request leads to a new pass instead.
        config.default_retry = false;
        let client = kube::Client::try_from(config)?;

        let set = |text: Option<String>| text.filter(|text| !text.is_empty());
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| OPERATOR.into());
        let identity = set(self.identity).unwrap_or_else(|| format!("{host}-{}", std::process::id()));
        let leases = kube::Api::namespaced(
            client.clone(),
            set(self.lease_namespace)
                .as_deref()
                .unwrap_or(client.default_namespace()),
        );
        let mut elector = Elector::new(leases, self.lease_name, identity.clone(), self.lease_duration);
        let resolver = Resolver::from_system();
        let options = crate::runtime::pass::Options {
            namespaces: self
                .watch_namespaces
                .into_iter()
                .filter(|namespace| !namespace.is_empty())
                .collect(),
            selector: set(self.cluster_selector),
            defaults: Defaults {
                image: self.default_image,
                cluster_domain: set(self.cluster_domain)
                    .or(resolver.cluster_domain.clone())
                    .unwrap_or_else(|| "cluster.local".into()),
                cluster_resource_namespace: self.cluster_resource_namespace,
                job_image: set(self.operator_image),
                has_deletion_policy: self.has_deletion_policy,
            },
            identity,
            resolver,
            pace: Pace {
                max_concurrent_restarts: self.max_concurrent_restarts,
                is_paused: self.fleet_paused,
            },
        };

        let (metrics, ready) = (Metrics::new(), Arc::new(AtomicBool::new(false)));
        let listener = http::bind(self.http_address)
            .await
            .map_err(|error| format!("cannot listen on {}: {error}", self.http_address))?;
        tokio::spawn(http::serve(listener, metrics.clone(), ready.clone()));
        info!(version = env!("CARGO_PKG_VERSION"), "started");
        let lead = async {
            elector.acquire(|| ready.store(true, Ordering::Relaxed)).await;
            metrics.set_leading();
            tokio::select! {
                () = elector.hold() => "lost the Lease",
                () = controller::run(client, options, metrics.clone()) => "the controller stopped",
            }
        };
        tokio::select! {
            why = lead => return Err(why.into()),
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        // A pass may be cut at any point, so there is nothing to wait for.
        info!("stopping");
        elector.release().await;
        Ok(())
    }
}
