//! What the controller keeps between passes for one owner. No decision about its nodes depends on it.

use std::time::Duration;

use jiff::Timestamp;
use tokio::task::JoinSet;

use crate::api::ValkeyClusterStatus;
use crate::io::observe::Recollection;
use crate::io::retry::Delay;
use crate::model::owner::Owner;
use crate::model::reason::Reason;
use crate::plan::Plan;
use crate::status::Outcome;

/// How often a settled cluster's nodes are asked what they serve.
const AT_REST: Duration = Duration::from_secs(30);
const LONGEST_RETRY_DELAY: Duration = Duration::from_secs(15);

pub struct Memory {
    owner: Owner,
    pub recollection: Recollection,
    /// One task for each of the last plan's witnesses. They stop when they are dropped.
    pub heartbeats: JoinSet<()>,
    /// Our last status, and the versions of the resource from before it, which the watch may still deliver.
    written: Option<Box<ValkeyClusterStatus>>,
    superseded: Vec<String>,
    latest_version: Option<String>,
    polling_for: String,
    polls: Delay,
    errors: Delay,
}

/// When the next pass is due, unless a watch event comes first.
pub enum Next {
    Rest {
        until: Option<Timestamp>,
    },
    /// Often at first, and less so for as long as `subject` stays the same.
    Poll {
        subject: String,
        until: Option<Timestamp>,
    },
    Failed(Reason),
}

impl Next {
    pub fn after(plan: &Plan, outcome: &Outcome, status_changes_at: Option<Timestamp>) -> Next {
        let until = plan.wake_at.into_iter().chain(status_changes_at).min();
        match outcome.failures.first() {
            // Nodes that are being waited for are polled even while something else keeps failing.
            Some(failure) if !plan.poll => Next::Failed(failure.reason),
            _ if plan.poll || outcome.retry || !plan.news.is_empty() || !plan.stages.is_empty() => {
                Next::Poll {
                    subject: plan
                        .progress
                        .as_ref()
                        .map(|note| note.message.clone())
                        .unwrap_or_default(),
                    until,
                }
            }
            _ => Next::Rest { until },
        }
    }

    pub fn failure(&self) -> Option<Reason> {
        if let Next::Failed(reason) = self {
            Some(*reason)
        } else {
            None
        }
    }
}

impl Memory {
    pub fn new(owner: Owner) -> Memory {
        Memory {
            owner,
            recollection: Recollection::default(),
            heartbeats: JoinSet::new(),
            written: None,
            superseded: Vec::new(),
            latest_version: None,
            polling_for: String::new(),
            polls: Delay::for_polling(),
            errors: Delay::for_errors(LONGEST_RETRY_DELAY),
        }
    }

    /// False for a namesake with another UID.
    pub fn is_of(&self, owner: &Owner) -> bool {
        self.owner == *owner
    }

    /// The status that the watch `delivered` with this version of the resource, unless we have written a later one.
    pub fn latest_status(
        &mut self,
        version: Option<&String>,
        delivered: Option<&ValkeyClusterStatus>,
    ) -> ValkeyClusterStatus {
        if !version.is_some_and(|version| self.superseded.contains(version)) {
            self.superseded.clear();
            self.written = None;
            self.latest_version = version.cloned();
        }
        self.written.as_deref().or(delivered).cloned().unwrap_or_default()
    }

    pub fn wrote(&mut self, status: ValkeyClusterStatus, version: Option<String>) {
        self.superseded
            .extend(std::mem::replace(&mut self.latest_version, version));
        self.written = Some(Box::new(status));
    }

    pub fn delay_before(&mut self, next: Next, now: Timestamp) -> Duration {
        let (delay, until) = match next {
            Next::Failed(_) => return self.errors.advance(),
            Next::Rest { until } => {
                self.polls.reset();
                (AT_REST, until)
            }
            Next::Poll { subject, until } => {
                if subject != self.polling_for {
                    self.polls.reset();
                    self.polling_for = subject;
                }
                (self.polls.advance(), until)
            }
        };
        self.errors.reset();
        until.map_or(delay, |until| {
            until
                .duration_since(now)
                .try_into()
                .unwrap_or(Duration::ZERO)
                .min(delay)
        })
    }
}
