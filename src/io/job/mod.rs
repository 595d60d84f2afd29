//! What runs in a Job: a backup, a restore, or the following of another server. Only this code touches a bucket or
//! carries data. It reads and writes in one thread that blocks, beside a runtime for the bucket and for signals.
//!
//! Every error here is a sentence for the person who reads a status.

mod backup;
mod bucket;
mod follow;
mod link;
mod loader;
mod restore;
mod source;
mod upload;

use std::fs;
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use self::link::{Link, Login};
use crate::io::valkey::client_config;
use crate::model::job::{Failure, ORDER_FILE, ORDER_MOUNT, Order, Report, Target, Task};
use crate::model::keyring::KeyPair;
use crate::model::names::{PASSWORD_KEY, USERNAME_KEY};

const TERMINATION_LOG: &str = "/dev/termination-log";
/// In characters. kubelet keeps 4096 bytes of the report.
const LONGEST_CAUSE: usize = 900;
const LOG_PERIOD: Duration = Duration::from_secs(5);
const STOPPED: &str = "The Job was stopped, as by a drain or the deletion of its pod.";
const MIB: u64 = 1 << 20;

pub struct Context {
    order: Order,
    runtime: Runtime,
    stop: CancellationToken,
}

/// `name` is the Job's own.
pub fn run(name: &str) -> Result<(), String> {
    let mut report = carry_out(name);
    match &mut report {
        Ok(success) => success.remark = success.remark.take().map(shortened),
        Err(failure) => failure.cause = shortened(std::mem::take(&mut failure.cause)),
    }
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    if let Some(peak) = status.lines().find_map(|line| line.strip_prefix("VmHWM:")) {
        println!("Peak memory: {} KiB", peak.trim_end_matches("kB").trim());
    }
    leave_report(&report)?;
    report.map(drop).map_err(|failure| failure.cause)
}

/// kubelet reads the last one, however the container ends.
fn leave_report(report: &Report) -> Result<(), String> {
    let written = fs::write(TERMINATION_LOG, serde_json::json!(report).to_string());
    written.map_err(|error| format!("The Job cannot write its report: {error}."))
}

fn shortened(text: String) -> String {
    format!("{text:.LONGEST_CAUSE$}")
}

fn carry_out(name: &str) -> Report {
    let context = Context::new(name).map_err(Failure::before_any_change)?;
    match &context.order.task {
        Task::Backup(task) => backup::run(&context, task).map_err(Failure::before_any_change),
        Task::Restore(location) => restore::run(&context, location),
        Task::Follow(upstream) => follow::run(&context, upstream),
    }
}

fn mounted(file: &str) -> Result<String, String> {
    fs::read_to_string(format!("{ORDER_MOUNT}/{file}"))
        .map_err(|error| format!("The Job cannot read {file}: {error}."))
}

impl Context {
    fn new(name: &str) -> Result<Context, String> {
        let order = serde_json::from_str(&mounted(ORDER_FILE)?).ok();
        let order = order
            .filter(|order: &Order| order.job == name)
            .ok_or("The Job's order is for another Job, or from another release of the operator.")?;
        let start = || {
            let runtime = tokio::runtime::Builder::new_multi_thread()
                .worker_threads(1)
                .enable_all()
                .build()?;
            let terminate = runtime.block_on(async { signal(SignalKind::terminate()) })?;
            Ok::<_, std::io::Error>((runtime, terminate))
        };
        let (runtime, mut terminate) = start().map_err(|error| format!("The Job cannot start: {error}."))?;
        let stop = CancellationToken::new();
        let on_signal = stop.clone();
        runtime.spawn(async move {
            terminate.recv().await;
            on_signal.cancel();
        });
        Ok(Context { order, runtime, stop })
    }

    fn check_not_stopped(&self) -> Result<(), String> {
        if self.stop.is_cancelled() {
            Err(STOPPED.into())
        } else {
            Ok(())
        }
    }

    /// Gives up on SIGTERM, so that there is time left to clean up.
    fn wait_for<T>(&self, future: impl Future<Output = Result<T, String>>) -> Result<T, String> {
        let result = self.runtime.block_on(self.stop.run_until_cancelled(future));
        result.unwrap_or_else(|| Err(STOPPED.into()))
    }

    fn dial(&self, node: &Target, patience: Duration) -> Result<Link, String> {
        let identity = match self.order.needs_certificate {
            true => Some(KeyPair {
                chain_pem: mounted("tls.crt")?,
                key_pem: mounted("tls.key")?,
            }),
            false => None,
        };
        let config = |leaves: &Vec<String>| client_config(leaves, identity.as_ref());
        let tls = self.order.leaves.as_ref().map(config);
        let tls = tls
            .map(|config| config.ok_or("The Job cannot read its client certificate."))
            .transpose()?;
        let login = Login {
            user: Some(mounted(USERNAME_KEY)?),
            password: mounted(PASSWORD_KEY)?,
        };
        let address = node.address;
        Link::open(
            &address.ip().to_string(),
            address.port(),
            tls,
            Some(&login),
            patience,
        )
        .map_err(|error| format!("The Job cannot get into {}: {error}.", node.pod))
    }
}

/// Says when something that recurs is due.
struct Ticker {
    period: Duration,
    last: Instant,
}

impl Ticker {
    fn new(period: Duration) -> Ticker {
        Ticker {
            period,
            last: Instant::now(),
        }
    }

    fn is_due(&mut self) -> bool {
        let is_due = self.last.elapsed() >= self.period;
        if is_due {
            self.last = Instant::now();
        }
        is_due
    }
}
