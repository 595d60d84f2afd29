//! A shard with two deciders. Sentinels decide after a crash, and the operator makes planned switches.
//!
//! Each decision has an epoch, and the higher one stands. The operator follows a newer decision of theirs, and
//! tells them of a newer one of its own.

use std::collections::BTreeSet;

use jiff::SignedDuration;

use super::commands;
use super::survey::{Reign, Server, Survey};
use crate::model::appointment::Appointment;
use crate::model::command::Command;
use crate::model::names::SENTINEL_PORT;
use crate::model::reason::{Note, Reason};
use crate::model::time::later;
use crate::plan::snapshot::Member;
use crate::plan::{Effect, Plan, Step};
use crate::topology::sentinel::Watch;

/// Sentinels that have called a primary down for so many times `failover-timeout` have had two attempts.
const STALLED_AFTER: i32 = 3;
/// A Sentinel that cannot resolve a name takes the epoch without it, and is told again after this long.
const RAISE_AGAIN_AFTER: SignedDuration = SignedDuration::from_secs(2);
/// Sentinel reads a primary's role once in ten seconds.
const ROLE_SEEN_AFTER: SignedDuration = SignedDuration::from_secs(15);
const HELLO_CHANNEL: &str = "__sentinel__:hello";

impl<'a> Survey<'a> {
    fn watches(&self) -> impl Iterator<Item = &'a Watch> {
        self.panel.watches(self.shard.index).map(|(_, watch)| watch)
    }

    fn epoch_of_sentinels(&self) -> Option<u64> {
        self.watches().map(|watch| watch.epoch).max()
    }

    fn epoch_of_record(&self) -> Option<u64> {
        self.last.as_ref()?.epoch
    }

    /// Those of the Sentinels that have heard the latest.
    fn newest_watches(&self) -> impl Iterator<Item = &'a Watch> {
        let epoch = self.epoch_of_sentinels();
        self.watches().filter(move |watch| Some(watch.epoch) == epoch)
    }

    /// For a decision of the operator's. `None` with no Sentinels.
    pub fn next_epoch(&self) -> Option<u64> {
        let highest = self.epoch_of_record().max(self.epoch_of_sentinels());
        let has_sentinels = self.s.spec.sentinel.is_some() || self.s.sentinels.exist();
        has_sentinels.then(|| highest.unwrap_or(0).saturating_add(1))
    }

    fn named_by(&self, watch: &Watch) -> Option<&'a Member> {
        let mut members = self.shard.members.iter();
        members.find(|member| member.name == watch.primary.pod)
    }

    /// Whether the Sentinels would replace a dead primary: they have a quorum and a replica, and are not stuck.
    fn sentinels_can_decide(&self) -> bool {
        let mut able = self
            .newest_watches()
            .filter(|watch| self.panel.has_quorum(watch))
            .peekable();
        if able.peek().is_none() {
            return self.has_served() && self.panel.may_have_unseen_quorum();
        }
        able.any(|watch| watch.has_candidate() && !has_stalled(watch))
    }

    /// Whether a failover of theirs is under way, or about to be. Its new primary must not be taken for a stray.
    pub fn sentinels_are_deciding(&self) -> bool {
        let unseen = self.panel.unseen();
        let accusers = self
            .newest_watches()
            .filter(|watch| watch.primary.down_for.is_some() && (unseen > 0 || !has_stalled(watch)))
            .count();
        let has_begun = self.newest_watches().any(|watch| {
            watch.is_failing_over || (accusers > 0 && accusers + unseen >= watch.quorum as usize)
        });
        let writers = self.servers().filter(|server| takes_writes(*server));
        let may_have_begun_unseen = self.panel.may_have_unseen_quorum() && writers.count() > 1;
        self.sentinels_can_decide() && (has_begun || may_have_begun_unseen)
    }

    /// Whether the operator must promote nobody. A promotion of its own that was cut short, it may finish.
    pub fn is_left_to_sentinels(&self) -> bool {
        let is_ahead = self
            .epoch_of_sentinels()
            .is_some_and(|theirs| Some(theirs) < self.epoch_of_record());
        self.sentinels_are_deciding() || (self.sentinels_can_decide() && !is_ahead)
    }

    /// Their clients do not wait for the Service. An appointment with no process follows a decision of theirs.
    pub fn sentinels_sent_clients_to(&self, appointment: &Appointment) -> bool {
        let pod = self.s.spec.names.pod(self.shard.index, appointment.primary);
        let names_it = |watch: &Watch| watch.primary.pod == pod && Some(watch.epoch) >= appointment.epoch;
        appointment.epoch.is_some() && (appointment.process.is_empty() || self.watches().any(names_it))
    }

    /// With the record lost, whom they name. The Service may still lead to a primary that they have replaced.
    pub fn unrecorded_choice_of_sentinels(&self) -> Option<u32> {
        let named = self.newest_watches().find_map(|watch| self.named_by(watch))?;
        self.recorded.is_none().then_some(named.ordinal)
    }

    pub fn awaiting_sentinels(&self) -> Note {
        Reason::AwaitingSentinels.note(format!(
            "Waiting for the Sentinels to decide who leads {}.",
            self.s.spec.names.monitored(self.shard.index)
        ))
    }

    /// Sentinel takes a fenced primary for dead, so a fence must not last as long as this.
    pub fn patience_of_sentinels(&self) -> Option<SignedDuration> {
        self.watches().map(|watch| watch.down_after).min()
    }

    /// Sentinels write to every server, so behind a fence they wait as clients do.
    pub fn sentinels_waiting_on(&self, server: Server) -> u64 {
        let entries = self.watches().flat_map(Watch::servers);
        entries
            .filter(|entry| entry.pod == server.name() && entry.is_awaited)
            .count() as u64
    }
}

fn has_stalled(watch: &Watch) -> bool {
    let patience = watch.failover_timeout.saturating_mul(STALLED_AFTER);
    watch.primary.down_for.is_some_and(|time| time > patience)
}

fn takes_writes(server: Server) -> bool {
    server.is_placed_primary() && !server.view.is_fenced
}

/// The steps that record a failover of the Sentinels, and send clients after it. `None` if there is no news.
pub fn follow(survey: &Survey) -> Option<Step> {
    let recorded = survey.recorded.map(|recorded| recorded.primary);
    let (watch, named) = survey
        .newest_watches()
        .filter_map(|watch| Some((watch, survey.named_by(watch)?)))
        .max_by_key(|(_, named)| Some(named.ordinal) != recorded)?;
    let (theirs, ours) = (Some(watch.epoch), survey.epoch_of_record());
    let is_other = Some(named.ordinal) != recorded;
    let primary = survey
        .server(named.ordinal)
        .filter(|server| takes_writes(*server));
    // The record runs ahead of Sentinels that were never told, but behind a fence it has no write that they lack.
    let is_ours_fenced = survey.reign().is_some_and(|reign| reign.leader.view.is_fenced);
    let is_news = match primary {
        Some(_) if is_other && is_ours_fenced => true,
        Some(_) if is_other && has_replaced_a_lost_primary(survey, named) => true,
        Some(_) if is_other && theirs == ours && is_record_upheld(survey) => false,
        Some(_) => theirs >= ours && (is_other || survey.reign().is_none()),
        None if theirs == ours => is_other && has_overtaken_a_switch(survey, named),
        None if is_fenced_primary(survey, named) => false,
        None => is_other && theirs > ours && survey.recorded.is_some(),
    };
    if !is_news {
        return route_to_unseen(survey, watch, named);
    }
    let followers = survey.servers().filter(|server| {
        server.node.has_synced
            && survey
                .upstream_of(*server)
                .is_some_and(|it| it.name == named.name)
    });
    let appointment = Appointment {
        primary: named.ordinal,
        process: primary
            .map(|server| server.view.process.clone())
            .unwrap_or_default(),
        at: survey.s.now,
        in_sync: followers.map(|server| server.ordinal()).collect(),
        has_served: true,
        // Two decisions under one epoch would part the Sentinels for good. But only a primary that is seen is
        // announced to them, and until then a higher epoch would outrank their word.
        epoch: if is_other && theirs <= ours && primary.is_some() {
            survey.next_epoch()
        } else {
            theirs
        },
        ..Appointment::default()
    };
    let mut steps = vec![commands::appoint(survey, appointment)];
    steps.extend(primary.and_then(|server| commands::route(survey, server)));
    Some(Step::InOrder(steps))
}

/// Sentinels can choose a former primary that still waits to be demoted. Only the operator fences a server, and only
/// to keep writes from it, so the record stands.
fn is_fenced_primary(survey: &Survey, named: &Member) -> bool {
    survey
        .server(named.ordinal)
        .is_some_and(|server| server.is_placed_primary() && server.view.is_fenced)
}

/// Settles a dispute under one epoch, which a Sentinel can take without the name that goes with it. The record
/// stands if most Sentinels name its primary, or if one does and a replica follows.
fn is_record_upheld(survey: &Survey) -> bool {
    let recorded = survey.recorded.map(|recorded| recorded.primary);
    let named = survey.newest_watches().filter_map(|watch| survey.named_by(watch));
    let supporters = named.filter(|member| Some(member.ordinal) == recorded).count();
    let is_followed = |Reign { leader, .. }| {
        survey
            .others(leader)
            .any(|other| survey.is_in_sync(other, leader))
    };
    2 * supporters > survey.panel.members().count()
        || (supporters > 0 && survey.reign().is_some_and(is_followed))
}

/// Whether their choice stands against a record that they were never told of, and whose server has restarted. It
/// does if it cannot be a former primary, or if that server's promotion was cut short.
fn has_replaced_a_lost_primary(survey: &Survey, named: &Member) -> bool {
    let is_newer = |recorded: &Appointment| {
        recorded.in_sync.contains(&named.ordinal) || named.running_since() > Some(recorded.at)
    };
    let is_lost = |recorded: &Appointment| {
        survey
            .server(recorded.primary)
            .is_some_and(|it| !it.is_live_copy())
    };
    let is_unpromoted =
        |recorded: &Appointment| survey.servers().any(|it| it.view.process == recorded.process);
    survey
        .recorded
        .is_some_and(|recorded| is_lost(recorded) && (is_newer(recorded) || is_unpromoted(recorded)))
}

/// For the first record of a primary that leads already. They may promote one of these before they are told of that
/// record, and only this list then shows that their choice is the newer one.
pub fn possible_heirs(survey: &Survey, primary: Server) -> BTreeSet<u32> {
    if !survey.s.sentinels.exist() {
        return BTreeSet::new();
    }
    let replicas = survey
        .others(primary)
        .filter(|other| survey.is_in_sync(*other, primary));
    replicas.map(|replica| replica.ordinal()).collect()
}

/// Whether they chose a third server while a switchover was left unfinished, whose heir no client was sent to.
fn has_overtaken_a_switch(survey: &Survey, named: &Member) -> bool {
    let (Some(heir), Some(former)) = (survey.recorded, survey.route.and_then(|route| route.to)) else {
        return false;
    };
    former != heir.primary && former != named.ordinal && !survey.sentinels_sent_clients_to(heir)
}

/// For a primary of their choice that only the operator cannot reach.
fn route_to_unseen(survey: &Survey, watch: &Watch, named: &Member) -> Option<Step> {
    let recorded = survey
        .recorded
        .filter(|recorded| recorded.primary == named.ordinal)?;
    let route = commands::route_to(survey, named).filter(|_| named.node.is_err() && watch.primary.is_up)?;
    Some(Step::InOrder(vec![
        commands::appoint(survey, recorded.clone()),
        route,
    ]))
}

/// Gives the appointment an epoch under which no Sentinel names another pod.
pub fn settle_epoch(survey: &Survey, reign: Reign, next: &mut Appointment) {
    next.epoch = next.epoch.max(survey.epoch_of_sentinels());
    let is_disputed = survey
        .watches()
        .any(|watch| Some(watch.epoch) == next.epoch && watch.primary.pod != reign.leader.name());
    if is_disputed && survey.s.now >= later(next.raised_at.unwrap_or_default(), RAISE_AGAIN_AFTER) {
        (next.epoch, next.raised_at) = (survey.next_epoch(), Some(survey.s.now));
    }
}

/// Tells each Sentinel that is behind, as another Sentinel would. Unlike `SENTINEL REMOVE` and `MONITOR`, that
/// keeps its replicas and the order of decisions, and its subscribers get `+switch-master`.
pub fn tell(survey: &Survey, primary: Server, epoch: Option<u64>) -> Vec<Step> {
    let names = &survey.s.spec.names;
    let hello = |(sentinel, watch): (&Member, &Watch)| {
        let epoch = epoch.filter(|epoch| watch.epoch < *epoch)?;
        let ours = watch
            .fellows
            .iter()
            .filter(|fellow| names.place_of_sentinel(&fellow.pod).is_some());
        let sender = &ours.max_by_key(|fellow| fellow.is_up)?.pod;
        let message = format!(
            "{},{SENTINEL_PORT},{},{epoch},{},{},{},{epoch}",
            names.pod_host(sender),
            names.sentinel_id(sender),
            names.monitored(survey.shard.index),
            names.pod_host(primary.name()),
            primary.address().port,
        );
        Some(Step::Send {
            pod: sentinel.name.clone(),
            commands: vec![Command::new(["PUBLISH", HELLO_CHANNEL, &message])],
            effect: Effect::Announces,
        })
    };
    survey
        .panel
        .watches(survey.shard.index)
        .filter_map(hello)
        .collect()
}

/// For Sentinels that are about to replace a primary which the operator has replaced already. Their choice would
/// lack the last writes of its successor.
pub fn head_off(survey: &Survey, reign: Reign) -> Option<Step> {
    let (leader, epoch) = (reign.leader, reign.appointment.epoch);
    let is_behind = |watch: &Watch| Some(watch.epoch) < epoch && watch.primary.pod != leader.name();
    if !takes_writes(leader) || !survey.watches().all(is_behind) {
        return None;
    }
    let hellos = tell(survey, leader, epoch);
    let check = commands::appoint(survey, reign.appointment.clone());
    (!hellos.is_empty()).then(|| Step::InOrder([vec![check], hellos].concat()))
}

/// Whether they have yet to hear from a primary that is new, or in a new pod. With a replica they would replace it.
pub fn would_depose(survey: &Survey, reign: Reign) -> bool {
    let now = survey.s.now;
    let is_new =
        now < later(reign.appointment.at, ROLE_SEEN_AFTER) || reign.leader.member.started_lately(now);
    let hears = |watch: &Watch| watch.primary.pod == reign.leader.name() && watch.primary.is_up;
    let deaf = || survey.watches().filter(|watch| !hears(watch));
    is_new && deaf().any(|watch| survey.panel.has_quorum(watch) && deaf().count() >= watch.quorum as usize)
}

/// Whether enough for a failover have long called the primary down, and are due to restart for that.
pub fn are_stuck_on(survey: &Survey, reign: Reign) -> bool {
    let is_stuck = |(sentinel, watch): &(&Member, &Watch)| {
        watch.primary.pod == reign.leader.name()
            && watch.primary.down_for.is_some()
            && survey.panel.has_stuck_link(sentinel)
    };
    let stuck = Vec::from_iter(survey.panel.watches(survey.shard.index).filter(is_stuck));
    stuck
        .iter()
        .any(|(_, watch)| stuck.len() >= watch.quorum as usize)
}

/// Whether none hears from the primary while its name may lead elsewhere. One more of them may make a quorum.
pub fn cannot_find(survey: &Survey, reign: Reign, plan: &Plan) -> bool {
    let leader = reign.leader.member;
    survey.watches().next().is_some()
        && !survey.panel.hears(leader)
        && !plan.sentinels_would_find(survey.s, leader)
}

/// Why the Sentinels are not ready for this replica to lead.
pub fn obstacle(survey: &Survey, replica: &Member) -> Option<Note> {
    if survey.panel.may_have_untold_quorum() {
        return Some(Reason::AwaitingSentinels.note(
            "Waiting until most Sentinels answer the operator, which must tell them of a new primary.",
        ));
    }
    // It may stop in the middle of being told, and writers would wait for that.
    let is_stopping = |sentinel: &&Member| sentinel.is_terminating() && sentinel.node.is_ok();
    if let Some(stopping) = survey.panel.members().find(is_stopping) {
        return Some(
            Reason::AwaitingSentinels.note(format!("Waiting for Sentinel {} to stop.", stopping.name)),
        );
    }
    let demoted_at = survey.recorded.and_then(|recorded| recorded.demoted_at);
    if survey.panel.unseen() > 0 && demoted_at.is_some_and(|at| survey.s.now < later(at, ROLE_SEEN_AFTER)) {
        return Some(Reason::AwaitingSentinels.note(
            "Waiting for the Sentinels that do not answer the operator to see the roles of the last switch.",
        ));
    }
    let sentinel = survey.panel.blind_to(replica)?;
    Some(Reason::AwaitingSentinels.note(format!(
        "Waiting for Sentinel {} to hear from {}.",
        sentinel.name, replica.name
    )))
}
