//! Follows a change in the cluster's status, and tells its progress shard by shard.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use valkey_tls_operator::api::NodeStatus;
use valkey_tls_operator::api::cert_manager::{Certificate, CertificateStatus};
use valkey_tls_operator::model::reason::Reason;

use crate::args::Change;
use crate::connect::Connection;
use crate::outcome::{Exit, Failure, Outcome};
use crate::output::{self, Tone, count, short};
use crate::status::{Summary, describe};
use crate::time;

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// The operator may see the new revision just before the new Secret, and still refuse an expired old one.
const LOOKS_TO_BELIEVE_A_REFUSAL: u32 = 6;
/// So that the last line on a terminal never wraps.
const MOST_SHARDS_DRAWN: usize = 8;

/// Every healthy rollout passes through these, often between two looks. They are news only once they last.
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

pub enum Goal {
    Renewal {
        certificate: String,
        after_revision: i64,
        replaced: Option<String>,
    },
    Restart {
        old_pods: BTreeSet<String>,
    },
    Pause,
    Resume,
}

/// What one look at the API server showed.
struct Sight {
    summary: Summary,
    certificate: CertificateStatus,
    pods: Vec<Pod>,
}

pub struct Follower<'a> {
    connection: &'a Connection,
    args: &'a Change,
    goal: Goal,
    start: Instant,
    last_line_at: Instant,
    /// The lines that were true at the last look. A line is printed when it becomes true.
    told: Vec<String>,
    last_news: Option<String>,
    finished_pods: BTreeSet<String>,
    primaries: BTreeMap<i32, String>,
    /// For how many looks in a row the operator has refused the material.
    refusals: u32,
}

impl<'a> Follower<'a> {
    pub fn new(connection: &'a Connection, args: &'a Change, goal: Goal) -> Self {
        Self {
            connection,
            args,
            goal,
            start: Instant::now(),
            last_line_at: Instant::now(),
            told: Vec::new(),
            last_news: None,
            finished_pods: BTreeSet::new(),
            primaries: BTreeMap::new(),
            refusals: 0,
        }
    }

    pub async fn run(mut self, opening: &str, mut summary: Summary) -> Outcome<Exit> {
        self.tell(opening);
        self.tell_failovers(&summary);
        if self.args.wait {
            let outcome = tokio::time::timeout(time::limit(self.args.timeout), self.follow()).await;
            self.draw("");
            summary = outcome.map_err(|_| self.timed_out())??;
        }
        if let Some(format) = self.args.output {
            output::print(&output::serialise(format, &summary)?);
        }
        Ok(Exit::Success)
    }

    async fn follow(&mut self) -> Outcome<Summary> {
        loop {
            match self.look().await {
                Ok(sight) => {
                    self.check_for_failure(&sight)?;
                    self.tell_news(self.news(&sight));
                    self.tell_failovers(&sight.summary);
                    self.tell_finished_nodes(&sight);
                    if let Some(ending) = self.ending(&sight) {
                        self.tell(&ending);
                        return Ok(sight.summary);
                    }
                    self.draw(&self.board(&sight));
                }
                Err(failure) if failure.is_transient => {
                    let line = format!("Trying again: {}", failure.message);
                    self.tell_news([&self.told[..], &[line]].concat());
                }
                Err(failure) => return Err(failure),
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    async fn look(&self) -> Outcome<Sight> {
        let (mut certificate, mut pods) = Default::default();
        match &self.goal {
            Goal::Renewal {
                certificate: name, ..
            } => {
                certificate = self
                    .connection
                    .get::<Certificate>(name)
                    .await?
                    .status
                    .unwrap_or_default();
            }
            Goal::Restart { .. } => pods = self.connection.pods(&self.args.name).await?,
            Goal::Pause | Goal::Resume => {}
        }
        let summary = Summary::new(&self.connection.get(&self.args.name).await?, Timestamp::now());
        Ok(Sight {
            summary,
            certificate,
            pods,
        })
    }

    /// Whether the status is about our change. Until it is, it still says that all is settled.
    fn is_noticed(&self, summary: &Summary) -> bool {
        summary.is_current
            && match &self.goal {
                Goal::Renewal { after_revision, .. } => summary
                    .tls()
                    .is_some_and(|tls| tls.revision > Some(*after_revision)),
                Goal::Restart { .. } => {
                    summary.status.observed_restart_request == summary.spec.restart_request
                }
                Goal::Pause | Goal::Resume => true,
            }
    }

    fn is_finished(&self, node: &NodeStatus, sight: &Sight) -> bool {
        let served = node.fingerprint.as_deref();
        let is_up_to_date = node.role != "unknown" && served == sight.summary.fingerprint();
        is_up_to_date
            && match &self.goal {
                Goal::Renewal { replaced, .. } => served.is_some() && served != replaced.as_deref(),
                Goal::Restart { old_pods } => sight.pods.iter().any(|pod| {
                    pod.name_any() == node.pod
                        && is_ready(pod)
                        && pod.uid().is_some_and(|uid| !old_pods.contains(&uid))
                }),
                Goal::Pause | Goal::Resume => true,
            }
    }

    fn ending(&self, sight: &Sight) -> Option<String> {
        let Sight { summary, .. } = sight;
        let (status, nodes) = (&summary.status, &summary.status.nodes);
        let is_settled = status.condition("Progressing").is_some_and(|c| !c.is_true())
            && status.condition("Ready").is_some_and(|c| c.is_true())
            && nodes.len() >= (summary.spec.shards * (1 + summary.spec.replicas)) as usize
            && nodes.iter().all(|node| self.is_finished(node, sight));
        let all = count(nodes.len(), "node");
        match &self.goal {
            _ if !self.is_noticed(summary) => None,
            Goal::Pause => Some("The operator has seen it. A restart that has begun still finishes.".into()),
            _ if !is_settled => None,
            Goal::Renewal { .. } => Some(format!(
                "Done: {all} showed certificate {} in a fresh handshake.",
                short(summary.fingerprint()?)
            )),
            Goal::Restart { .. } => Some(format!("Done: {all} restarted.")),
            Goal::Resume => Some(format!("Done: {all} up to date.")),
        }
    }

    fn check_for_failure(&mut self, sight: &Sight) -> Outcome<()> {
        let Goal::Renewal { after_revision, .. } = &self.goal else {
            return Ok(());
        };
        let is_issued = sight.certificate.revision > Some(*after_revision);
        if let Some(issuing) = sight
            .certificate
            .condition("Issuing")
            .filter(|c| c.status == "False" && !is_issued)
        {
            return Err(Failure::new(
                Exit::Negative,
                format!("cert-manager could not renew. {}", describe(issuing)),
            ));
        }
        let verdict = sight
            .summary
            .status
            .condition("TLSReady")
            .filter(|_| self.is_noticed(&sight.summary));
        let refusal =
            verdict.filter(|c| !c.is_true() && REFUSALS.iter().any(|reason| reason.as_str() == c.reason));
        self.refusals = if refusal.is_some() { self.refusals + 1 } else { 0 };
        match refusal.filter(|_| self.refusals >= LOOKS_TO_BELIEVE_A_REFUSAL) {
            Some(refusal) => Err(Failure::new(
                Exit::Negative,
                format!("the operator refused the new certificate. {}", describe(refusal)),
            )),
            None => Ok(()),
        }
    }

    fn news(&self, sight: &Sight) -> Vec<String> {
        let mut lines = Vec::new();
        if let Goal::Renewal { after_revision, .. } = &self.goal {
            let issued = sight
                .certificate
                .revision
                .filter(|revision| revision > after_revision);
            lines.extend(issued.map(|revision| format!("cert-manager issued revision {revision}")));
        }
        if sight.summary.is_current {
            lines.extend(
                sight
                    .summary
                    .problems
                    .iter()
                    .chain(&sight.summary.waiting_for)
                    .cloned(),
            );
        }
        lines
    }

    fn tell_news(&mut self, mut lines: Vec<String>) {
        let mut seen = BTreeSet::new();
        lines.retain(|line| seen.insert(line.clone()));
        let is_routine = |line: &str| {
            ROUTINE_WAITS
                .iter()
                .any(|reason| line.starts_with(&format!("{reason}:")))
        };
        self.last_news = lines.last().cloned();
        if self.last_line_at.elapsed() < LONG_SILENCE {
            lines.retain(|line| !is_routine(line) || self.told.contains(line));
        }
        for line in &lines {
            if !self.told.contains(line) {
                self.tell(line);
            }
        }
        self.told = lines;
    }

    fn tell_finished_nodes(&mut self, sight: &Sight) {
        let nodes = sight.summary.nodes();
        for node in &nodes {
            if !self.is_finished(node, sight) || !self.finished_pods.insert(node.pod.clone()) {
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
        let mut primaries = summary.nodes();
        primaries.retain(|node| node.role == "primary");
        // For an instant, both ends of a failover can claim the role.
        for claimants in primaries.chunk_by(|a, b| a.shard == b.shard) {
            if let [node] = claimants
                && self
                    .primaries
                    .insert(node.shard, node.pod.clone())
                    .is_some_and(|before| before != node.pod)
            {
                self.tell_of_node(summary, node, "took over as primary");
            }
        }
    }

    fn tell_of_node(&mut self, summary: &Summary, node: &NodeStatus, what: &str) {
        if matches!(self.goal, Goal::Pause | Goal::Resume) {
            return self.tell(&format!("shard {} {} {what}", node.shard, node.pod));
        }
        let shard = summary
            .nodes()
            .into_iter()
            .filter(|other| other.shard == node.shard);
        let marks = marks(shard.map(|other| self.finished_pods.contains(&other.pod)));
        self.tell(&format!("shard {} {marks} {} {what}", node.shard, node.pod));
    }

    fn board(&self, sight: &Sight) -> String {
        // Only the operator knows which pods a held change has yet to reach.
        if matches!(self.goal, Goal::Pause | Goal::Resume) {
            return format!(
                "{}  {} nodes",
                self.clock(),
                sight.summary.status.updated.as_deref().unwrap_or("-")
            );
        }
        let nodes = sight.summary.nodes();
        let finished = nodes.iter().filter(|node| self.is_finished(node, sight)).count();
        let shards = nodes.chunk_by(|a, b| a.shard == b.shard);
        let drawn = shards.take(MOST_SHARDS_DRAWN / (1 + sight.summary.spec.replicas as usize / 3));
        let marks: Vec<_> = drawn
            .map(|shard| marks(shard.iter().map(|node| self.is_finished(node, sight))))
            .collect();
        format!(
            "{}  {finished}/{} nodes  {}",
            self.clock(),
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
        Failure::new(
            Exit::TimedOut,
            format!("timed out. The request stands: see kubectl valkey status {name}.{last}"),
        )
    }

    fn clock(&self) -> String {
        let seconds = self.start.elapsed().as_secs();
        Tone::Faint.paint(format!("{:>2}:{:02}", seconds / 60, seconds % 60))
    }

    fn tell(&mut self, line: &str) {
        self.last_line_at = Instant::now();
        self.draw("");
        let line = if self.args.wait {
            format!("{}  {line}", self.clock())
        } else {
            line.to_owned()
        };
        match self.args.output {
            Some(_) => output::remark(&line),
            None => output::print(&line),
        }
    }

    /// Replaces a terminal's last line.
    fn draw(&self, line: &str) {
        if self.args.output.is_none() && output::is_terminal() {
            let _ = write!(io::stdout(), "\r\x1b[K{line}").and_then(|()| io::stdout().flush());
        }
    }
}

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

fn is_ready(pod: &Pod) -> bool {
    let mut conditions = pod
        .status
        .iter()
        .flat_map(|status| status.conditions.iter().flatten());
    conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True")
}
