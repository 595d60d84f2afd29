//! Valkey's cluster mode: each shard's primary owns hash slots, and nodes learn of each other by gossip.

mod commands;
mod gossip;
mod held;
mod membership;
mod migrate;
mod recover;
mod replies;
mod roster;
mod slots;
mod survey;
mod view;

use std::collections::BTreeMap;

pub use self::commands::Failover;
pub use self::replies::{Description, describe, questions};
pub(crate) use self::replies::{Replies, parse_node};
pub use self::slots::{SLOT_COUNT, Slots};
use self::survey::Survey;
pub use self::view::{Migration, Peer, Peers, View};
use crate::model::job::KeyRanges;
use crate::plan::snapshot::{Member, Snapshot};
use crate::plan::{Assessment, Plan, Roster, Step, Topology};

#[derive(Debug, Default)]
pub struct Cluster {
    /// By pod, for each node that answered.
    pub views: BTreeMap<String, View>,
}

impl Topology for Cluster {
    fn assess<'a>(&'a self, s: &'a Snapshot) -> Box<dyn Assessment + 'a> {
        let survey = Survey::of(s, &self.views);
        Box::new(Assessed {
            roster: roster::of(&survey),
            survey,
        })
    }
}

struct Assessed<'a> {
    survey: Survey<'a>,
    roster: Roster,
}

impl Assessment for Assessed<'_> {
    fn roster(&self) -> &Roster {
        &self.roster
    }

    fn repair(&self, plan: &mut Plan) {
        held::plan(&self.survey, plan);
        recover::plan(&self.survey, self, plan);
        membership::plan(&self.survey, &self.roster, plan);
    }

    fn reshape(&self, plan: &mut Plan) {
        migrate::plan(&self.survey, &self.roster, plan);
    }

    fn key_ranges(&self, shard: u32) -> Option<KeyRanges> {
        let slots = Slots::union(self.survey.nodes_of(shard).map(|node| node.slots()));
        Some(slots.ranges().to_vec())
    }

    fn switch_over(&self, heir: &Member) -> Step {
        commands::promote(heir, Failover::Graceful)
    }
}
