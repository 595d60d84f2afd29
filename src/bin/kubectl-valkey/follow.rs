//! Follows a change in the resource's status, and tells its progress shard by shard.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use valkey_tls_operator::api::NodeStatus;
use valkey_tls_operator::model::names::Names;
use valkey_tls_operator::model::reason::Reason;
use valkey_tls_operator::plan::restarts_for_certificate;

use crate::args::Change;
use crate::connect::Connection;
use crate::console::Console;
use crate::goal::{Goal, Refusals, Sight};
use crate::outcome::{Exit, Failure, Outcome};
use crate::output::{self, Tone, short};
use crate::summary::Summary;
use crate::switchover::NOT_TAKEN_UP;
use crate::{approve, fleet, kinds, renewal, time};

pub const POLL_INTERVAL: Duration = Duration::from_millis(500);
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
pub const LONG_SILENCE: Duration = Duration::from_secs(15);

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
    refusals: Refusals,
}

impl<'a> Follower<'a> {
    pub fn new(connection: &'a Connection, args: &'a Change, goal: Goal) -> Self {
        Self {
            connection,
            args,
            goal,
            console: Console::new(&args.manner),
            told: Vec::new(),
            last_news: None,
            finished_pods: BTreeSet::new(),
            primaries: BTreeMap::new(),
            refusals: Refusals::default(),
        }
    }

    pub async fn run(mut self, opening: &str, mut summary: Summary) -> Outcome<Exit> {
        self.console.tell(opening);
        self.tell_news(Vec::from_iter(self.fleet_pause(&summary)));
        self.tell_failovers(&summary);
        if self.args.manner.wait {
            let limit = time::limit(self.args.manner.timeout);
            let in_time = tokio::time::timeout(limit, self.follow(&summary.spec.names)).await;
            self.console.draw("");
            let Ok(outcome) = in_time else {
                return Err(self.timed_out());
            };
            summary = outcome?;
        }
        if let Some(format) = self.args.manner.output {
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
                    renewal::check(&self.goal, &sight, &mut self.refusals)?;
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

    async fn check_switchover(&mut self, summary: &Summary) -> Outcome<()> {
        let Goal::Switchover(request) = &self.goal else {
            return Ok(());
        };
        if !self.refusals.look(request.is_dropped(summary)) {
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
        lines.extend(self.fleet_pause(&sight.summary));
        if sight.summary.is_current {
            lines.extend(sight.summary.problems.clone());
            // Until the operator has seen an approval, status goes on asking for it.
            if !matches!(self.goal, Goal::Approval { .. }) || self.goal.is_noticed(&sight.summary) {
                lines.extend(sight.summary.waiting_for.clone());
                lines.extend(approve::reminder(&sight.summary));
            }
            // The queue holds only restarts for a certificate.
            if matches!(self.goal, Goal::Renewal { .. } | Goal::Resume) {
                lines.extend(fleet::delay_note(&sight.summary));
            }
        }
        lines
    }

    fn fleet_pause(&self, summary: &Summary) -> Option<String> {
        let restarts = match self.goal {
            Goal::Renewal { .. } => restarts_for_certificate(&summary.spec),
            Goal::Restart { .. } | Goal::Resume => true,
            _ => false,
        };
        fleet::pause_note(summary).filter(|_| restarts)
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
