//! `cli`: runs valkey-cli inside a pod, so that no key leaves the cluster.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Read, Write};
use std::process::{ChildStderr, Command, Stdio};

use jiff::Timestamp;
use valkey_tls_operator::model::names::{InternalUser, SERVER_CONTAINER, SERVING_MOUNT};

use crate::args::{Cli, Target};
use crate::connect::Connection;
use crate::outcome::{Exit, Failure, Outcome};
use crate::summary::Summary;
use crate::{look, lookup, output};

/// Without it, valkey-cli prints an error reply and exits with 0.
const EXIT_ON_ERROR_REPLY: &str = "-e";
/// valkey-cli says this and goes on as `default`. If that needs no password, it still exits with 0.
const LOGIN_FAILED: &str = "AUTH failed";
const KEPT_BYTES: usize = 4096;

pub async fn run(connection: &Connection, target: &Target, args: &Cli) -> Outcome<Exit> {
    let summary = Summary::new(&lookup::find(connection, &args.name).await?, Timestamp::now());
    summary.require_awake()?;
    let pod = choose_pod(&summary, args)?;
    let is_left_open = args.pod.is_none() && args.shard.is_none();
    if is_left_open && !summary.kind.is_cluster() && summary.spec.shards > 1 {
        output::remark("This is shard 0, with only its own keys. Choose another with --shard.");
    }

    let mut kubectl = Command::new("kubectl");
    kubectl.args([
        "exec",
        "--namespace",
        &connection.namespace,
        "--container",
        SERVER_CONTAINER,
        "--stdin",
    ]);
    if let Some(context) = &target.context {
        kubectl.arg("--context").arg(context);
    }
    if let Some(file) = &target.kubeconfig {
        kubectl.arg("--kubeconfig").arg(file);
    }
    if io::stdin().is_terminal() && io::stdout().is_terminal() {
        kubectl.arg("--tty");
    }
    kubectl.args([pod, "--"]).args(command_in_pod(&args.args));
    execute(&mut kubectl).map_err(|error| Failure::error(format!("cannot run kubectl: {error}")))
}

fn command_in_pod(args: &[OsString]) -> Vec<OsString> {
    let client = format!("{SERVING_MOUNT}/cli.sh");
    let probe_user = InternalUser::Probe.name();
    let start = match look::question(args) {
        Some(question) => vec![
            "/bin/sh",
            "-c",
            look::SCRIPT,
            "look.sh",
            &client,
            &probe_user,
            question,
        ],
        None => vec!["/bin/sh", &client],
    };
    let start = start.into_iter().chain([EXIT_ON_ERROR_REPLY]);
    start.map(OsString::from).chain(args.iter().cloned()).collect()
}

fn execute(kubectl: &mut Command) -> io::Result<Exit> {
    let mut child = kubectl.stderr(Stdio::piped()).spawn()?;
    let complaints = child.stderr.take().map(pass_on).unwrap_or_default();
    Ok(match child.wait()?.code().and_then(|code| code.try_into().ok()) {
        Some(0) if complaints.contains(LOGIN_FAILED) => Exit::Negative,
        Some(code) => Exit::Passed(code),
        None => Exit::Error,
    })
}

/// Copies to our own standard error as it comes, since it may be a prompt, and gives how it began.
fn pass_on(mut stderr: ChildStderr) -> String {
    let (mut start, mut chunk) = (Vec::new(), [0; KEPT_BYTES]);
    while let Ok(length @ 1..) = stderr.read(&mut chunk) {
        let _ = io::stderr().write_all(&chunk[..length]);
        if start.len() < KEPT_BYTES {
            start.extend(&chunk[..length]);
        }
    }
    String::from_utf8_lossy(&start).into_owned()
}

fn choose_pod<'a>(summary: &'a Summary, args: &'a Cli) -> Outcome<&'a str> {
    let name = &args.name;
    if let Some(pod) = &args.pod {
        return match summary.spec.names.place_of(pod) {
            Some(_) => Ok(pod),
            None => Err(Failure::error(format!("{pod} is not a pod of {name}"))),
        };
    }
    let shard = match args.shard {
        Some(shard) => Some(summary.checked_shard(shard)?),
        // Only a cluster redirects. In a pool, another shard would answer with other keys.
        None => (!summary.kind.is_cluster()).then_some(0),
    };
    best_pod(summary, shard).ok_or_else(|| {
        let subject = shard.map_or(summary.name.clone(), |shard| summary.name_of_shard(shard));
        Failure::error(format!(
            "{subject} has no pod yet: see kubectl valkey status {name}"
        ))
    })
}

/// Of the nodes that answer: the one that clients are led to, or else a primary, or else the first.
fn best_pod(summary: &Summary, shard: Option<i32>) -> Option<&str> {
    let mut nodes = summary.nodes();
    nodes.retain(|node| shard.is_none_or(|shard| node.shard == shard));
    let best = nodes.into_iter().min_by_key(|node| {
        let is_routed = summary.routed_pod(node.shard) == Some(&node.pod);
        (node.role == "unknown", !is_routed, node.role != "primary")
    });
    best.map(|node| node.pod.as_str())
}
