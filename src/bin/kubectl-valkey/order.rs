//! The order in which the operator would go through the nodes, given their roles now.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::Serialize;
use valkey_tls_operator::api::NodeStatus;
use valkey_tls_operator::plan::{Hold, hold, restarts_for_certificate};
use valkey_tls_operator::spec::Spec;

use crate::args::Format;
use crate::outcome::{Exit, Outcome};
use crate::output::{self, count, table_without};
use crate::summary::Summary;
use crate::{approve, fleet, kinds, time};

#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    Certificate,
    Restart,
}

#[derive(Serialize)]
pub struct Order {
    /// What the command itself would do.
    pub request: String,
    pub steps: Vec<Step>,
    pub notes: Vec<String>,
    #[serde(skip)]
    needless_column: Option<&'static str>,
}

#[derive(Serialize)]
pub struct Step {
    shard: i32,
    pod: String,
    role: String,
    action: &'static str,
}

impl Order {
    pub fn only(request: String) -> Self {
        Self {
            request,
            steps: Vec::new(),
            notes: Vec::new(),
            needless_column: None,
        }
    }

    /// `primaries` has the pod that is to step down, by shard.
    pub fn of_switchover(request: String, summary: &Summary, primaries: &BTreeMap<i32, String>) -> Self {
        let step = |(shard, pod): (&i32, &String)| Step {
            shard: *shard,
            pod: pod.clone(),
            role: "primary".into(),
            action: "hand over to a replica",
        };
        Self {
            steps: primaries.iter().map(step).collect(),
            needless_column: summary.needless_column(),
            ..Self::only(request)
        }
    }

    pub fn new(request: String, summary: &Summary, cause: Cause, now: Timestamp) -> Self {
        let spec = &summary.spec;
        // With TLS off there is no strategy. Nodes that still have a certificate are listed as restarting,
        // if they have a replica.
        let restarts = match cause {
            Cause::Restart => true,
            Cause::Certificate if spec.tls.is_none() => spec.replicas > 0,
            Cause::Certificate => restarts_for_certificate(spec),
        };
        let step = |node: &NodeStatus| Step {
            shard: node.shard,
            pod: node.pod.clone(),
            role: node.role.clone(),
            action: if restarts {
                restart_action(node, spec)
            } else {
                "reload in place"
            },
        };
        let mut steps: Vec<_> = summary.nodes().into_iter().map(step).collect();
        steps.sort_by_key(|step| step.role == "primary");

        let mut notes = Vec::new();
        if restarts {
            notes.extend(restart_notes(summary, now));
            // The queue holds only restarts for a certificate.
            notes.extend(fleet::delay_note(summary).filter(|_| cause == Cause::Certificate));
        }
        if spec.sentinel.is_some() {
            notes
                .push("The Sentinels restart too, one at a time, whatever the pause and the windows.".into());
        }
        if cause == Cause::Certificate {
            notes.push(
                "If the issuer's CA has changed, nodes and clients are given the new root first.".into(),
            );
            if approve::is_manual(summary) {
                notes.push(format!(
                    "A new root then waits for: kubectl valkey approve {}",
                    summary.name
                ));
            }
        }
        Self {
            request,
            steps,
            notes,
            needless_column: summary.needless_column(),
        }
    }

    pub fn print(&self, format: Option<Format>) -> Outcome<Exit> {
        output::print(&match format {
            Some(format) => output::serialise(format, self)?,
            None => self.to_string(),
        });
        Ok(Exit::Success)
    }

    /// Leaves the pods that do not yet serve the certificate.
    pub fn keep_stale(&mut self, summary: &Summary) {
        let is_stale = |node: &NodeStatus| node.fingerprint.as_deref() != summary.fingerprint();
        self.steps.retain(|step| {
            summary
                .status
                .nodes
                .iter()
                .any(|node| node.pod == step.pod && is_stale(node))
        });
    }
}

fn restart_action(node: &NodeStatus, spec: &Spec) -> &'static str {
    match node.role.as_str() {
        "primary" if spec.replicas > 0 => "hand over to a replica, then restart",
        "primary" => "hand over to a temporary replica, then restart",
        _ => "restart",
    }
}

fn restart_notes(summary: &Summary, now: Timestamp) -> Vec<String> {
    let mut pace = "Roles are read again before each step.".to_owned();
    if kinds::has_shards(summary.kind) {
        let limit = count(summary.spec.rollout.max_parallel_shards, "shard");
        pace = format!("At most {limit} at a time. {pace}");
    }
    let mut notes = vec![pace];
    if summary.spec.replicas > 0 && summary.spec.restarts_through_temporary_replica() {
        notes.push("A temporary replica joins first, since failover.minReplicas needs every replica.".into());
    }
    notes.extend(hold_notes(summary, now));
    notes
}

/// What would hold a restart now, whatever it is for.
pub fn hold_notes(summary: &Summary, now: Timestamp) -> impl Iterator<Item = String> {
    own_hold_note(summary, now)
        .into_iter()
        .chain(fleet::pause_note(summary))
}

fn own_hold_note(summary: &Summary, now: Timestamp) -> Option<String> {
    Some(match hold(&summary.spec, now)? {
        Hold::Paused => format!(
            "Restarts are paused until: kubectl valkey resume {}",
            summary.name
        ),
        Hold::Until(opening) => format!(
            "Restarts wait for the next window, at {}.",
            time::date(opening, now)
        ),
    })
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Dry run: would {}.", self.request)?;
        if !self.steps.is_empty() {
            let row = |(step, number): (&Step, usize)| {
                [
                    number.to_string(),
                    step.shard.to_string(),
                    step.pod.clone(),
                    step.role.clone(),
                    step.action.into(),
                ]
            };
            let rows = self.steps.iter().zip(1..).map(row);
            let heading = ["STEP", "SHARD", "POD", "ROLE", "ACTION"];
            writeln!(f, "\n{}", table_without(self.needless_column, heading, rows))?;
        }
        for note in &self.notes {
            writeln!(f, "{note}")?;
        }
        Ok(())
    }
}
