//! A resource's Sentinels taken together: who is in touch with whom, and whether that is enough.

use std::collections::BTreeMap;

use jiff::SignedDuration;

use super::{Entry, View, Watch};
use crate::api::FEWEST_SENTINELS;
use crate::model::node::Node;
use crate::model::time::later;
use crate::plan::repairs::Hearsay;
use crate::plan::snapshot::{Member, Pod, Snapshot};
use crate::spec::sentinel::{majority, needed};

/// Longer than DNS keeps an old address, and than Sentinel then waits to dial again.
const STUCK_AFTER: SignedDuration = SignedDuration::from_secs(60);
/// A pod that takes longer holds up no planned switch.
const STARTS_WITHIN: SignedDuration = SignedDuration::from_secs(30);

#[derive(Clone, Copy)]
pub struct Panel<'a> {
    pub s: &'a Snapshot,
    /// By pod, for each Sentinel that answered.
    pub views: &'a BTreeMap<String, View>,
}

impl Watch {
    /// How many Sentinels a failover takes, by this one's count. Dead entries count too.
    fn needed(&self) -> usize {
        needed(self.quorum, 1 + self.fellows.len() as u32) as usize
    }
}

impl<'a> Panel<'a> {
    pub fn members(self) -> impl Iterator<Item = &'a Member> {
        self.s.sentinels.members.iter()
    }

    /// Those that the StatefulSet keeps.
    pub fn staying(self) -> impl Iterator<Item = &'a Member> {
        self.members().take(self.s.sentinels.size() as usize)
    }

    pub fn view(self, sentinel: &Member) -> Option<&'a View> {
        self.views.get(&sentinel.name)
    }

    pub fn watches(self, shard: u32) -> impl Iterator<Item = (&'a Member, &'a Watch)> {
        self.members()
            .filter_map(move |sentinel| Some((sentinel, self.view(sentinel)?.watches.get(&shard)?)))
    }

    /// One link serves all shards, so any watch tells of the other Sentinels.
    fn any_watch(self, sentinel: &Member) -> Option<&'a Watch> {
        self.watches_of(sentinel).next()
    }

    fn watches_of(self, sentinel: &Member) -> impl Iterator<Item = &'a Watch> + use<'a> {
        self.view(sentinel)
            .into_iter()
            .flat_map(|view| view.watches.values())
    }

    /// No other Sentinel knows yet whom it has promoted.
    pub fn leads_a_failover(self, sentinel: &Member) -> bool {
        self.watches_of(sentinel).any(|watch| watch.is_failing_over)
    }

    /// Of those that answered.
    pub fn all_ran_for(self, time: SignedDuration) -> bool {
        self.views.values().all(|view| view.uptime >= time)
    }

    /// Whether every Sentinel that may be running counts at least so many, itself included.
    pub fn all_count(self, size: u32) -> bool {
        let counts_all = |watch: &Watch| 1 + watch.fellows.len() >= size as usize;
        self.members()
            .all(|sentinel| !sentinel.may_run_unseen() && self.watches_of(sentinel).all(counts_all))
    }

    /// Those that only the operator may be unable to reach.
    pub fn unseen(self) -> usize {
        let may_work = |sentinel: &&Member| sentinel.may_run_unseen() && sentinel.is_ready();
        self.members().filter(may_work).count()
    }

    pub fn may_have_unseen_quorum(self) -> bool {
        self.unseen() >= majority(self.lowest_count()) as usize
    }

    /// How many Sentinels they may think there are. They do not count one that was added and has never started.
    fn lowest_count(self) -> u32 {
        let members = &self.s.sentinels.members;
        let count = members.len() as u32;
        let may_be_unknown = members.last().is_some_and(|last| last.running_since().is_none());
        count - u32::from(may_be_unknown && count > FEWEST_SENTINELS)
    }

    /// Whether enough for a failover could not be told of a new primary: they are out of reach, or about to start
    /// from a briefing that names the present one.
    pub fn may_have_untold_quorum(self) -> bool {
        let now = self.s.now;
        let is_starting = |sentinel: &&Member| {
            let is_new = |pod: &Pod| {
                pod.unready_since
                    .is_some_and(|since| now < later(since, STARTS_WITHIN))
            };
            sentinel.node.is_err() && !sentinel.is_failing(now) && sentinel.pod.as_ref().is_none_or(is_new)
        };
        let untold = self.unseen() + self.staying().filter(is_starting).count();
        self.may_have_unseen_quorum() || untold >= majority(self.s.sentinels.members.len() as u32) as usize
    }

    /// As `SENTINEL CKQUORUM` has it, but with no wait for a Sentinel whose pod is known not to run.
    pub fn has_quorum(self, watch: &Watch) -> bool {
        let may_run = |fellow: &Entry| {
            fellow.is_up
                || self
                    .s
                    .member(&fellow.pod)
                    .and_then(Member::running_since)
                    .is_some()
        };
        let usable = watch
            .fellows
            .iter()
            .filter(|fellow| fellow.down_for.is_none() && may_run(fellow));
        1 + usable.count() >= watch.needed()
    }

    pub fn may_have_quorum(self) -> bool {
        let mut watches = self.members().filter_map(|sentinel| self.any_watch(sentinel));
        watches.any(|watch| self.has_quorum(watch)) || self.may_have_unseen_quorum()
    }

    /// Whether it hears from enough others for a failover.
    pub fn is_in_touch(self, sentinel: &Member) -> bool {
        let has_enough = |watch: &Watch| self.circle(watch, None) >= watch.needed();
        !sentinel.is_terminating() && self.any_watch(sentinel).is_some_and(has_enough)
    }

    /// Whether enough others for a failover all hear from each other.
    pub fn can_spare(self, spared: &Member) -> bool {
        let (leaders, needed) = self.leaders_without(spared);
        leaders >= needed
    }

    /// Whether at least one other could win a vote. A link is one Sentinel's own, so it may ask those that cannot ask it.
    pub fn has_leader_without(self, spared: &Member) -> bool {
        let (leaders, _) = self.leaders_without(spared);
        leaders > 0
    }

    /// How many others could lead a failover, and how many votes that takes. Where it takes all, all others must do.
    fn leaders_without(self, spared: &Member) -> (usize, usize) {
        let size = self.s.sentinels.size();
        let others = Vec::from_iter(
            self.staying()
                .filter(|other| other.name != spared.name && !other.is_terminating())
                .filter_map(|other| self.any_watch(other)),
        );
        // It comes back with the count and the quorum of the spec.
        let quorum = self.s.spec.sentinel.as_ref().map_or(0, |wanted| wanted.quorum);
        let votes = others
            .iter()
            .map(|watch| watch.needed())
            .fold(needed(quorum, size) as usize, usize::max)
            .min(size.saturating_sub(1) as usize);
        let leaders = others
            .iter()
            .filter(|watch| self.circle(watch, Some(spared)) >= votes);
        (leaders.count(), votes)
    }

    /// How many Sentinels the owner of this watch can count on, itself included.
    fn circle(self, watch: &Watch, without: Option<&Member>) -> usize {
        let counts = |fellow: &&Entry| {
            let is_staying = self
                .s
                .member(&fellow.pod)
                .is_some_and(|member| !member.is_terminating());
            fellow.is_up && is_staying && without.is_none_or(|spared| spared.name != fellow.pod)
        };
        1 + watch.fellows.iter().filter(counts).count()
    }

    /// What the others know of a Sentinel that did not answer.
    pub fn hearsay(self, sentinel: &Member) -> Hearsay {
        let watches = self.members().filter_map(|other| self.any_watch(other));
        let fellows = watches.flat_map(|watch| &watch.fellows);
        let entries = Vec::from_iter(fellows.filter(|fellow| fellow.pod == sentinel.name));
        if entries.iter().any(|entry| entry.is_up) {
            Hearsay::Alive
        } else if entries.iter().any(|entry| entry.down_for.is_some()) {
            Hearsay::Down
        } else {
            Hearsay::Nothing
        }
    }

    /// Those that did not answer, though their pods are Ready and the others have not given them up.
    pub fn restarting(self) -> impl Iterator<Item = &'a Member> {
        self.members().filter(move |sentinel| {
            sentinel.node.is_err()
                && sentinel.is_ready()
                && !self.views.is_empty()
                && self.hearsay(sentinel) != Hearsay::Down
        })
    }

    /// Whether a Sentinel hears from this server.
    pub fn hears(self, server: &Member) -> bool {
        let mut entries = self.watches(server.shard).flat_map(|(_, watch)| watch.servers());
        entries.any(|entry| entry.pod == server.name && entry.is_up)
    }

    /// A Sentinel that could not send clients to this replica yet, or promote it. One that missed its time as a replica
    /// would take it for a primary that has long been astray, and undo its promotion at once.
    pub fn blind_to(self, replica: &Member) -> Option<&'a Member> {
        let sees = |watch: &Watch| {
            watch
                .replicas
                .iter()
                .any(|entry| entry.pod == replica.name && entry.is_up && !entry.was_primary)
        };
        let (sentinel, _) = self.watches(replica.shard).find(|(_, watch)| !sees(watch))?;
        Some(sentinel)
    }

    /// Whether enough for a failover do not hear from this replica, and so would replace it as a primary.
    pub fn would_call_down(self, replica: &Member) -> bool {
        let hears = |watch: &Watch| {
            watch
                .servers()
                .any(|entry| entry.pod == replica.name && entry.is_up)
        };
        let deaf = || self.watches(replica.shard).filter(|(_, watch)| !hears(watch));
        deaf().any(|(_, watch)| deaf().count() >= watch.quorum as usize)
    }

    /// Whether it has long called a sound server or Sentinel down. It logs in once on each connection, and keeps
    /// one on which that failed, as at an address that has passed to a stranger.
    pub fn has_stuck_link(self, sentinel: &Member) -> bool {
        let works = |(member, node): (&Member, &Node)| {
            let admits = member.is_sentinel() || (node.serves_replicas && node.knows_sentinels());
            let has_run = member
                .running_since()
                .is_some_and(|since| self.s.now > later(since, STUCK_AFTER));
            admits && has_run && member.is_ready()
        };
        let is_stuck = |entry: &Entry| {
            let member = self.s.member(&entry.pod).and_then(Member::answered);
            entry.down_for.is_some_and(|time| time > STUCK_AFTER) && member.is_some_and(works)
        };
        self.watches_of(sentinel)
            .flat_map(|watch| watch.servers().chain(&watch.fellows))
            .any(is_stuck)
    }

    /// Whether it lists a pod of ours that is gone for good. Sentinel never forgets one by itself.
    pub fn has_dead_entry(self, sentinel: &Member) -> bool {
        let (s, names) = (self.s, &self.s.spec.names);
        let is_dead = |entry: &Entry| match names.place_of(&entry.pod) {
            Some((_, ordinal)) => ordinal > s.spec.replicas && s.member(&entry.pod).is_none(),
            None => names.place_of_sentinel(&entry.pod).is_some() && s.member(&entry.pod).is_none(),
        };
        self.watches_of(sentinel)
            .flat_map(|watch| watch.replicas.iter().chain(&watch.fellows))
            .any(is_dead)
    }
}
