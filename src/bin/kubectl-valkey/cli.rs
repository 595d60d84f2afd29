//! `cli`: runs valkey-cli inside a pod, so that no key leaves the cluster.

use std::io::{self, IsTerminal};
use std::process::Command;

use jiff::Timestamp;
use valkey_tls_operator::model::names::{SERVER_CONTAINER, SERVING_MOUNT};

use crate::args::{Cli, Target};
use crate::connect::Connection;
use crate::outcome::{Exit, Failure, Outcome};
use crate::summary::Summary;
use crate::{lookup, output};

pub async fn run(connection: &Connection, target: &Target, args: &Cli) -> Outcome<Exit> {
    let summary = Summary::new(&lookup::find(connection, &args.name).await?, Timestamp::now());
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
    kubectl
        .args([pod, "--", "/bin/sh", &format!("{SERVING_MOUNT}/cli.sh")])
        .args(&args.args);
    let status = kubectl
        .status()
        .map_err(|error| Failure::error(format!("cannot run kubectl: {error}")))?;
    Ok(status
        .code()
        .and_then(|code| code.try_into().ok())
        .map_or(Exit::Error, Exit::Passed))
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
