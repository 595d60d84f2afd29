//! Follows a change in the resource's status, and tells its progress shard by shard.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use valkey_tls_operator::api::{Condition, NodeStatus};
use valkey_tls_operator::model::names::Names;
use valkey_tls_operator::model::reason::Reason;

use crate::args::Change;
use crate::connect::Connection;
use crate::console::Console;
use crate::goal::{Goal, Sight};
use crate::outcome::{Exit, Failure, Outcome};
use crate::output::{self, Tone, short};
use crate::summary::{Summary, describe};
use crate::switchover::NOT_TAKEN_UP;
use crate::{approve, kinds, time};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// The operator may see the new revision just before the new Secret, and still refuse an expired old one.
/// After a switchover, the roles in its status may be a moment behind.
const LOOKS_TO_BELIEVE_A_REFUSAL: u32 = 6;
/// So that the last line on a terminal never wraps.
const MOST_SHARDS_DRAWN: usize = 8;
/// A shard takes the room of one more for each so many replicas.
const REPLICAS_PER_WIDTH: usize = 3;

/// Every rollout passes through these, often between two looks. They are news only once they last.
const ROUTINE_WAITS: [Reason; 7] = [
    Reason::Issuing,
    Reason::Scaling,
    Reason::Restarting,
    Reason::Reloading,
    Reason::AwaitingShard,
    Reason::Joining,
    Reason::FailingOver,
];
const LONG_SILENCE: Duration = Duration::from_secs(15);

/// With these the operator goes on serving the old certificate until a person acts.
const REFUSALS: [Reason; 10] = [
    Reason::KeysMissing,
    Reason::InvalidPEM,
    Reason::EncryptedKey,
    Reason::KeyMismatch,
    Reason::WeakKey,
    Reason::CertificateExpired,
    Reason::UntrustedCertificate,
    Reason::NoRoot,
    Reason::WrongKeyUsage,
    Reason::MaterialTooLarge,
];

pub struct Follower<'a> {
    connection: &'a Connection,
    args: &'a Change,
    goal: Goal,
    console: Console<'a>,
    /// The lines that were true at the last look. A line is printed when it becomes true.
    told: Vec<String>,
    last_news: Option<String>,
    finished_pods: BTreeSet<String>,
    primaries: BTreeMap<i32, String>,
    /// For how many looks in a row the operator has refused the material or the switchover.
    refusals: u32,
}

impl<'a> Follower<'a> {
    pub fn new(connection: &'a Connection, args: &'a Change, goal: Goal) -> Self {
        Self {
            connection,
            args,
            goal,
            console: Console::new(args),
            told: Vec::new(),
            last_news: None,
            finished_pods: BTreeSet::new(),
            primaries: BTreeMap::new(),
            refusals: 0,
        }
    }

    pub async fn run(mut self, opening: &str, mut summary: Summary) -> Outcome<Exit> {
        self.console.tell(opening);
        self.tell_failovers(&summary);
        if self.args.wait {
            let limit = time::limit(self.args.timeout);
            let in_time = tokio::time::timeout(limit, self.follow(&summary.spec.names)).await;
            self.console.draw("");
            let Ok(outcome) = in_time else {
                return Err(self.timed_out());
            };
            summary = outcome?;
        }
        if let Some(format) = self.args.output {
            output::print(&output::serialise(format, &summary)?);
        }
        Ok(Exit::Success)
    }

    async fn follow(&mut self, names: &Names) -> Outcome<Summary> {
        loop {
            match self.goal.look(self.connection, names).await {
                Ok(sight) => {
                    if self.goal.needs_pods() {
                        sight.summary.require_awake()?;
                    }
                    self.check_renewal(&sight)?;
                    self.check_switchover(&sight.summary).await?;
                    if let Goal::Password(request) = &self.goal {
                        request.check_progress(&sight.summary)?;
                    }
                    self.tell_news(self.news(&sight));
                    self.tell_failovers(&sight.summary);
                    self.tell_finished_nodes(&sight);
                    if let Some(ending) = self.goal.ending(&sight) {
                        self.console.tell(&ending);
                        return Ok(sight.summary);
                    }
                    self.console.draw(&self.board(&sight));
                }
                Err(failure) if failure.is_transient => {
                    let mut lines = self.told.clone();
                    lines.push(format!("Trying again: {}", failure.message));
                    self.tell_news(lines);
                }
                Err(failure) => return Err(failure),
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    fn check_renewal(&mut self, sight: &Sight) -> Outcome<()> {
        let Goal::Renewal { after_revision, .. } = self.goal else {
            return Ok(());
        };
        let is_issued = sight.certificate.revision > Some(after_revision);
        if let Some(issuing) = sight.certificate.condition("Issuing")
            && issuing.status == "False"
            && !is_issued
        {
            let message = format!("cert-manager could not renew. {}", describe(issuing));
            return Err(Failure::new(Exit::Negative, message));
        }
        let Some(refusal) = refusal(&sight.summary).filter(|_| self.goal.is_noticed(&sight.summary)) else {
            self.refusals = 0;
            return Ok(());
        };
        self.refusals += 1;
        if self.refusals < LOOKS_TO_BELIEVE_A_REFUSAL {
            return Ok(());
        }
        let message = format!("the operator refused the new certificate. {}", describe(refusal));
        Err(Failure::new(Exit::Negative, message))
    }

    async fn check_switchover(&mut self, summary: &Summary) -> Outcome<()> {
        let Goal::Switchover(request) = &self.goal else {
            return Ok(());
        };
        self.refusals = if request.is_dropped(summary) {
            self.refusals + 1
        } else {
            0
        };
        if self.refusals < LOOKS_TO_BELIEVE_A_REFUSAL {
            return Ok(());
        }
        Err(request.failure(self.connection, summary).await)
    }

    fn news(&self, sight: &Sight) -> Vec<String> {
        let mut lines = Vec::new();
        if let Goal::Renewal { after_revision, .. } = self.goal
            && let Some(revision) = sight.certificate.revision
            && revision > after_revision
        {
            lines.push(format!("cert-manager issued revision {revision}"));
        }
        if let Goal::Switchover(request) = &self.goal
            && request.is_unheeded(&sight.summary)
        {
            lines.push(NOT_TAKEN_UP.to_owned());
        }
        if sight.summary.is_current {
            lines.extend(sight.summary.problems.clone());
            // Until the operator has seen an approval, status goes on asking for it.
            if !matches!(self.goal, Goal::Approval { .. }) || self.goal.is_noticed(&sight.summary) {
                lines.extend(sight.summary.waiting_for.clone());
                lines.extend(approve::reminder(&sight.summary));
            }
        }
        lines
    }

    fn tell_news(&mut self, mut lines: Vec<String>) {
        let mut seen = BTreeSet::new();
        lines.retain(|line| seen.insert(line.clone()));
        self.last_news = lines.last().cloned();
        if self.console.silent_for() < LONG_SILENCE {
            lines.retain(|line| !is_routine(line) || self.told.contains(line));
        }
        for line in &lines {
            if !self.told.contains(line) {
                self.console.tell(line);
            }
        }
        self.told = lines;
    }

    fn tell_finished_nodes(&mut self, sight: &Sight) {
        let nodes = sight.summary.nodes();
        for node in &nodes {
            if !self.goal.is_finished(node, sight) || !self.finished_pods.insert(node.pod.clone()) {
                continue;
            }
            let what = match (&self.goal, &node.fingerprint) {
                (Goal::Renewal { .. }, Some(fingerprint)) => format!("serves {}", short(fingerprint)),
                (Goal::Restart { .. }, _) => "is back".to_owned(),
                _ => continue,
            };
            let total = format!("{}/{}", self.finished_pods.len(), nodes.len());
            self.tell_of_node(
                &sight.summary,
                node,
                &format!("{what} as {} ({total})", node.role),
            );
        }
    }

    fn tell_failovers(&mut self, summary: &Summary) {
        let shards: BTreeSet<i32> = summary.status.nodes.iter().map(|node| node.shard).collect();
        for node in shards.into_iter().filter_map(|shard| summary.primary(shard)) {
            let former = self.primaries.insert(node.shard, node.pod.clone());
            if former.is_some_and(|former| former != node.pod) {
                self.tell_of_node(summary, node, "took over as primary");
            }
        }
    }

    fn tell_of_node(&mut self, summary: &Summary, node: &NodeStatus, what: &str) {
        let mut words = Vec::new();
        if kinds::has_shards(summary.kind) {
            words.push(format!("shard {}", node.shard));
        }
        if matches!(self.goal, Goal::Renewal { .. } | Goal::Restart { .. }) {
            let shard = summary
                .nodes()
                .into_iter()
                .filter(|other| other.shard == node.shard);
            words.push(marks(shard.map(|other| self.finished_pods.contains(&other.pod))));
        }
        words.push(format!("{} {what}", node.pod));
        self.console.tell(&words.join(" "));
    }

    /// The line that is redrawn on a terminal.
    fn board(&self, sight: &Sight) -> String {
        if let Goal::Switchover(request) = &self.goal {
            return format!("{}  {}", self.console.clock(), request.progress(&sight.summary));
        }
        // Only the operator knows which pods a held change has yet to reach.
        if !matches!(self.goal, Goal::Renewal { .. } | Goal::Restart { .. }) {
            return format!(
                "{}  {} nodes",
                self.console.clock(),
                sight.summary.status.updated.as_deref().unwrap_or("-")
            );
        }
        let nodes = sight.summary.nodes();
        let finished = nodes
            .iter()
            .filter(|node| self.goal.is_finished(node, sight))
            .count();
        let shards = nodes.chunk_by(|a, b| a.shard == b.shard);
        let drawn =
            shards.take(MOST_SHARDS_DRAWN / (1 + sight.summary.spec.replicas as usize / REPLICAS_PER_WIDTH));
        let marks: Vec<_> = drawn
            .map(|shard| marks(shard.iter().map(|node| self.goal.is_finished(node, sight))))
            .collect();
        format!(
            "{}  {finished}/{} nodes  {}",
            self.console.clock(),
            nodes.len(),
            marks.join(" ")
        )
    }

    fn timed_out(&self) -> Failure {
        let last = self
            .last_news
            .as_ref()
            .map(|line| format!(" Last seen: {line}"))
            .unwrap_or_default();
        let name = &self.args.name;
        let limit = match self.goal {
            Goal::Switchover(_) => " until it is 10 minutes old",
            _ => "",
        };
        Failure::new(
            Exit::TimedOut,
            format!("timed out. The request stands{limit}: see kubectl valkey status {name}.{last}"),
        )
    }
}

/// TLSReady, if it says that the operator will not use the certificate.
fn refusal(summary: &Summary) -> Option<&Condition> {
    let tls_ready = summary.status.condition("TLSReady")?;
    let is_refusal = REFUSALS.iter().any(|reason| reason.as_str() == tls_ready.reason);
    (is_refusal && !tls_ready.is_true()).then_some(tls_ready)
}

fn is_routine(line: &str) -> bool {
    line == NOT_TAKEN_UP
        || ROUTINE_WAITS
            .iter()
            .any(|reason| line.starts_with(&format!("{reason}:")))
}

/// Such as `[##.]`, for a shard with two of its three nodes finished.
fn marks(finished: impl Iterator<Item = bool>) -> String {
    let marks = finished.map(|is_finished| {
        if is_finished {
            Tone::Good.paint('#')
        } else {
            ".".into()
        }
    });
    format!("[{}]", marks.collect::<String>())
}
