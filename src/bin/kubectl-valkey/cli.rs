//! `cli`: runs valkey-cli inside a pod, so that no key leaves the cluster.

use std::io::{self, IsTerminal};
use std::process::Command;

use jiff::Timestamp;
use valkey_tls_operator::model::names::{SERVER_CONTAINER, SERVING_MOUNT};

use crate::args::{Cli, Target};
use crate::connect::Connection;
use crate::outcome::{Exit, Failure, Outcome};
use crate::summary::Summary;

pub async fn run(connection: &Connection, target: &Target, args: &Cli) -> Outcome<Exit> {
    let summary = Summary::new(&connection.get(&args.name).await?, Timestamp::now());
    let pod = choose_pod(&summary, args.pod.as_deref())?;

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

fn choose_pod<'a>(summary: &'a Summary, named: Option<&'a str>) -> Outcome<&'a str> {
    let cluster = &summary.name;
    match named {
        Some(pod) if summary.spec.names.place_of(pod).is_some() => Ok(pod),
        Some(pod) => Err(Failure::error(format!("{pod} is not a pod of {cluster}"))),
        None => {
            let nodes = summary.nodes();
            let primary = nodes.iter().find(|node| node.role == "primary");
            let answering = nodes.iter().find(|node| node.role != "unknown");
            match primary.or(answering).or(nodes.first()) {
                Some(node) => Ok(&node.pod),
                None => Err(Failure::error(format!(
                    "{cluster} has no pod yet: see kubectl valkey status {cluster}"
                ))),
            }
        }
    }
}
