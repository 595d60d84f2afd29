//! Plain replication: the operator appoints each shard's primary, and a Service leads clients to that pod alone.
//!
//! A server starts as a replica of nothing and with no user for replicas, so it takes no write and is not
//! copied until the operator has placed it. Only a standalone one starts as a primary.
//!
//! With Sentinels, a crash is theirs to judge.

mod commands;
mod copies;
mod election;
mod pool;
mod replies;
mod roster;
mod sentinels;
mod survey;
mod switchover;
mod upkeep;

use std::collections::BTreeMap;

pub use self::replies::{Follower, Upstream, View, describe, has_lost_touch, questions};
use self::survey::Survey;
use super::sentinel::{self, Panel, rollout};
use crate::model::appointment::{Appointment, Route};
use crate::model::reason::Reason;
use crate::model::sentinel::Lead;
use crate::plan::snapshot::{Member, Snapshot};
use crate::plan::{Assessment, Plan, Roster, Step, Topology, repairs};

#[derive(Debug, Default)]
pub struct Replication {
    /// By pod, for each node that answered.
    pub views: BTreeMap<String, View>,
    /// By shard.
    pub leadership: BTreeMap<u32, Leadership>,
    /// By pod, for each Sentinel that answered.
    pub sentinels: BTreeMap<String, sentinel::View>,
}

/// What Kubernetes holds of one shard's primary.
#[derive(Clone, Debug, Default)]
pub struct Leadership {
    pub appointment: Option<Appointment>,
    /// `None` while there is no client Service.
    pub route: Option<Route>,
}

impl Replication {
    fn panel<'a>(&'a self, s: &'a Snapshot) -> Panel<'a> {
        Panel {
            s,
            views: &self.sentinels,
        }
    }
}

impl Topology for Replication {
    fn assess<'a>(&'a self, s: &'a Snapshot) -> Box<dyn Assessment + 'a> {
        let surveys: Vec<Survey> = s.shards.iter().map(|shard| Survey::of(s, shard, self)).collect();
        Box::new(Assessed {
            s,
            roster: roster::of(s, &surveys, self.panel(s)),
            panel: self.panel(s),
            surveys,
        })
    }
}

struct Assessed<'a> {
    s: &'a Snapshot,
    /// One for each shard of the snapshot.
    surveys: Vec<Survey<'a>>,
    roster: Roster,
    panel: Panel<'a>,
}

impl Assessment for Assessed<'_> {
    fn roster(&self) -> &Roster {
        &self.roster
    }

    fn repair(&self, plan: &mut Plan) {
        plan.state.formed |= self.roster.is_formed;
        self.note_standalone_shards(plan);
        self.note_served_shards(plan);
        for survey in &self.surveys {
            if survey.shard.size() > 0 {
                self.keep_served(survey, plan);
            }
            // In a removed shard too, where a pod on a lost machine would hold up every change of CA.
            for member in survey.shard.members.iter().filter(|member| member.node.is_err()) {
                repairs::replace_if_lost(self.s, member, survey.hearsay(member), plan);
            }
        }
    }

    /// No key ever moves between shards.
    fn reshape(&self, plan: &mut Plan) {
        plan.problems.extend(pool::refusal(self.s, &self.roster));
    }

    fn tend_sentinels(&self, plan: &mut Plan) {
        let in_use = || self.surveys.iter().filter(|survey| survey.shard.size() > 0);
        let lead = |survey: &Survey| {
            let last = survey.last.as_ref().filter(|last| last.has_served)?;
            let (primary, epoch) = (last.primary, last.epoch.unwrap_or(0));
            Some((survey.shard.index, Lead { primary, epoch }))
        };
        let is_changing = |survey: &Survey| match survey.reign() {
            _ if sentinels::follow(survey).is_some() => true,
            Some(reign) => !roster::is_steady(survey, reign) || sentinels::would_depose(survey, reign),
            None => survey.sentinels_are_deciding(),
        };
        let shards = rollout::Shards {
            leads: in_use().filter_map(lead).collect(),
            are_changing: in_use().any(is_changing),
        };
        rollout::plan(self.panel, &shards, plan);
    }

    fn switch_over(&self, heir: &Member) -> Step {
        let survey = self.surveys.get(heir.shard as usize);
        let steps = survey.and_then(|survey| Some(switchover::begin(survey, survey.reign()?, heir)));
        Step::InOrder(steps.unwrap_or_default())
    }
}

impl Assessed<'_> {
    fn keep_served(&self, survey: &Survey, plan: &mut Plan) {
        if let Some(step) = sentinels::follow(survey) {
            plan.wait_for_nodes(Reason::FailingOver.note("Following the Sentinels' choice of primary."));
            return plan.stage([step]);
        }
        match survey.reign() {
            Some(reign) if survey.sentinels_are_deciding() => {
                plan.wait_for_nodes(survey.awaiting_sentinels());
                plan.stage(sentinels::head_off(survey, reign));
            }
            Some(reign) => upkeep::plan(survey, reign, self, plan),
            None => election::plan(survey, plan),
        }
    }

    /// A shard that is removed and added again is a new one.
    fn note_served_shards(&self, plan: &mut Plan) {
        let groups = (0..).zip(&self.roster.groups);
        let served = groups.filter(|(_, group)| !group.is_new && !group.is_drained);
        plan.state.served = served.map(|(shard, _)| shard).collect();
    }

    fn note_standalone_shards(&self, plan: &mut Plan) {
        let standalone = self.surveys.iter().filter(|survey| survey.is_standalone());
        plan.state.standalone = standalone.map(|survey| survey.shard.index).collect();
        // The next pass has kubelet refresh the start script.
        plan.poll |= plan.state.standalone != self.s.state.standalone;
    }
}
