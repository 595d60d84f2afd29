//! Where one of many rotations stands, and what is worth a line.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;
use valkey_tls_operator::api::cert_manager::CertificateStatus;
use valkey_tls_operator::api::{Resource, Turn};
use valkey_tls_operator::model::reason::Reason;
use valkey_tls_operator::plan::restarts_for_certificate;

use crate::goal::{Goal, Refusals, Sight};
use crate::order::{self, Order};
use crate::outcome::Outcome;
use crate::output::{count, harmless};
use crate::summary::{Summary, describe};
use crate::{approve, fleet, renewal};

/// Somebody has asked for these waits, and they can be long.
const INTENDED_WAITS: [Reason; 4] = [
    Reason::Paused,
    Reason::OutsideWindow,
    Reason::Queued,
    Reason::AwaitingClients,
];

/// One item of `-o json`.
#[derive(Serialize)]
pub struct Rotation {
    #[serde(rename = "outcome")]
    pub stage: Stage,
    pub message: String,
    /// Only in a dry run.
    #[serde(skip_serializing_if = "Option::is_none")]
    order: Option<Order>,
    /// From the last look.
    #[serde(flatten)]
    pub summary: Summary,
    #[serde(skip)]
    pub uid: Option<String>,
    /// `None` until cert-manager has been asked.
    #[serde(skip)]
    goal: Option<Goal>,
    #[serde(skip)]
    refusals: Refusals,
    /// Each kind of news is told once, or a long queue would fill the screen whenever it moves.
    #[serde(skip)]
    told: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Stage {
    Planned,
    /// Nothing was written for it.
    Refused,
    Requested,
    Done,
    Failed,
    TimedOut,
}

impl Rotation {
    pub fn new(resource: &Resource, now: Timestamp) -> Self {
        Self {
            stage: Stage::Planned,
            message: String::new(),
            order: None,
            summary: Summary::new(resource, now),
            uid: resource.metadata.uid.clone(),
            goal: None,
            refusals: Refusals::default(),
            told: BTreeSet::new(),
        }
    }

    pub fn is_under_way(&self) -> bool {
        self.stage == Stage::Requested
    }

    pub fn awaits_certificate(&self) -> bool {
        self.is_under_way()
            && self
                .goal
                .as_ref()
                .is_some_and(|goal| !goal.is_noticed(&self.summary))
    }

    pub fn is_queued(&self) -> bool {
        matches!(fleet::turn(&self.summary), Some(Turn::Queued | Turn::Held))
    }

    pub fn waits_on_purpose(&self) -> bool {
        self.summary
            .condition_with("Progressing", &INTENDED_WAITS)
            .is_some()
    }

    /// For a dry run.
    pub fn plan(&mut self, now: Timestamp) {
        match renewal::order(&self.summary, now) {
            Ok(order) => {
                let pods = count(order.steps.len(), "pod");
                self.message = if restarts_for_certificate(&self.summary.spec) {
                    let holds = order::hold_notes(&self.summary, now).chain(fleet::delay_note(&self.summary));
                    Vec::from_iter([format!("Restart {pods}.")].into_iter().chain(holds)).join(" ")
                } else {
                    format!("Reload {pods} in place.")
                };
                self.order = Some(order);
            }
            Err(failure) => (self.stage, self.message) = (Stage::Refused, failure.message),
        }
    }

    /// Takes what came of the request, and gives a line if it was refused.
    pub fn begin(&mut self, answer: Outcome<(Goal, String)>) -> Option<String> {
        match answer {
            Ok((goal, opening)) => {
                (self.stage, self.message, self.goal) = (Stage::Requested, opening, Some(goal));
                None
            }
            Err(failure) => {
                (self.stage, self.message) = (Stage::Refused, failure.message);
                Some(self.line(&format!("Refused: {}", self.message)))
            }
        }
    }

    /// Takes what the lists showed, and gives the lines to print.
    pub fn look(
        &mut self,
        resource: Option<&Resource>,
        certificate: Option<CertificateStatus>,
        now: Timestamp,
    ) -> Vec<String> {
        let Some(goal) = &self.goal else {
            return Vec::new();
        };
        let Some(resource) = resource else {
            return self.fail("it was deleted, or no longer has the labels".into());
        };
        let sight = Sight {
            summary: Summary::new(resource, now),
            certificate: certificate.unwrap_or_default(),
            pods: Vec::new(),
        };
        let checked =
            (sight.summary.require_awake()).and_then(|()| renewal::check(goal, &sight, &mut self.refusals));
        let ending = checked.map(|()| goal.ending(&sight));
        self.summary = sight.summary;
        match ending {
            Err(failure) => self.fail(failure.message),
            Ok(Some(ending)) => {
                (self.stage, self.message) = (Stage::Done, ending);
                vec![self.line(&self.message)]
            }
            Ok(None) => {
                let mut news = self.news();
                news.retain(|(topic, _)| self.told.insert(topic.clone()));
                news.iter().map(|(_, text)| self.line(text)).collect()
            }
        }
    }

    /// Does nothing to one that has ended.
    pub fn time_out(&mut self) {
        if !self.is_under_way() {
            return;
        }
        let summary = &self.summary;
        let waits = summary
            .waiting_for
            .iter()
            .cloned()
            .chain(fleet::delay_note(summary));
        let seen: Vec<_> = summary.problems.iter().take(1).cloned().chain(waits).collect();
        self.stage = Stage::TimedOut;
        self.message = if seen.is_empty() {
            "Status shows no new certificate yet.".into()
        } else {
            seen.join(" ")
        };
    }

    fn fail(&mut self, message: String) -> Vec<String> {
        (self.stage, self.message) = (Stage::Failed, message);
        vec![self.line(&format!("Failed: {}", self.message))]
    }

    /// What holds it up now, each with its topic.
    fn news(&self) -> Vec<(String, String)> {
        let summary = &self.summary;
        if !summary.is_current {
            return Vec::new();
        }
        let with_reason = |text: String| (text.split(':').next().unwrap_or_default().to_owned(), text);
        let turn = fleet::turn(summary);
        let turn = turn
            .map(|turn| format!("{turn:?}"))
            .zip(fleet::delay_note(summary));
        let wait = summary.condition_with("Progressing", &INTENDED_WAITS);
        // The turn says the same, with the place.
        let wait = wait.filter(|wait| turn.is_none() || wait.reason != Reason::Queued.as_str());
        let fault = ["TLSReady", "Ready"]
            .into_iter()
            .filter_map(|kind| summary.status.condition(kind));
        let degraded = summary
            .status
            .condition("Degraded")
            .filter(|degraded| degraded.is_true());
        let conditions = fault
            .filter(|condition| !condition.is_true())
            .chain(degraded)
            .chain(wait);
        let texts = conditions.map(describe).chain(approve::reminder(summary));
        texts.map(with_reason).chain(turn).collect()
    }

    fn line(&self, text: &str) -> String {
        harmless(&format!("{}  {text}", self.summary.full_name()))
    }
}
