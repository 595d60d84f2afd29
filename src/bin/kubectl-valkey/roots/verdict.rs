//! Judges each root by all that the resources say.

use jiff::Timestamp;
use serde::Serialize;
use valkey_tls_operator::api::ResourceKind;

use super::doubts::{self, Doubt};
use super::root::Root;
use super::stake::Stake;
use crate::summary::Summary;

/// What `-o json` gives.
#[derive(Serialize)]
pub struct Report {
    /// Words for where the resources were looked for.
    pub scope: String,
    /// How many were found.
    pub resources: usize,
    pub roots: Vec<Judged>,
    /// Those that hold for every root.
    pub doubts: Vec<Doubt>,
}

#[derive(Serialize)]
pub struct Judged {
    #[serde(flatten)]
    pub root: Root,
    pub verdict: Verdict,
    pub resources: Vec<Stake>,
    /// Those that hold for this root alone.
    pub doubts: Vec<Doubt>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
pub enum Verdict {
    InUse,
    Unknown,
    MayRetire,
}

pub struct Survey<'a> {
    summaries: &'a [Summary],
    scope: String,
    doubts: Vec<Doubt>,
    now: Timestamp,
}

impl<'a> Survey<'a> {
    pub fn new(summaries: &'a [Summary], forbidden: &[ResourceKind], scope: String, now: Timestamp) -> Self {
        Self {
            summaries,
            scope,
            doubts: doubts::general(summaries, forbidden, now),
            now,
        }
    }

    pub fn report(self, roots: Vec<Root>) -> Report {
        Report {
            roots: roots.into_iter().map(|root| self.judge(root)).collect(),
            scope: self.scope,
            resources: self.summaries.len(),
            doubts: self.doubts,
        }
    }

    fn judge(&self, root: Root) -> Judged {
        let mut doubts = Vec::from_iter(doubts::about_intermediate(&root));
        let mut resources = Vec::new();
        for summary in self.summaries {
            let stake = Stake::of(summary, &root, self.now);
            doubts.extend(doubts::about_root(summary, stake.as_ref(), self.now));
            resources.extend(stake);
        }
        let verdict = if resources.iter().any(Stake::is_in_use) {
            Verdict::InUse
        } else if doubts.is_empty() && self.doubts.is_empty() {
            Verdict::MayRetire
        } else {
            Verdict::Unknown
        };
        Judged {
            root,
            verdict,
            resources,
            doubts,
        }
    }
}
