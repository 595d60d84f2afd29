//! In a Valkey or a ValkeyPool, one node of a shard takes writes, and what it has acknowledged stays.

mod takeover;

use valkey_tls_operator::plan::snapshot::Snapshot;
use valkey_tls_operator::plan::{Plan, Step};

use super::Rule;
use crate::plain::Upstream;
use crate::plain::history::History;
use crate::sentinel::Sentinel;
use crate::valkey::Server;
use crate::world::{MINUTE, Ms, Place, SECOND, World, say};

/// The minder stops a primary that Sentinels have replaced: it misses its replica, and asks each Sentinel for a second.
const MINDER_ACTS_WITHIN: Ms = 12 * SECOND;
/// Neither a Sentinel nor the minder demotes a fenced primary sooner.
const LEFT_TO_THE_OPERATOR: Ms = 7 * SECOND;

/// What the checks remember of one shard.
#[derive(Default)]
pub struct Line {
    /// The process that was last made the primary.
    leader: Option<u32>,
    led_since: Ms,
    /// The primary before it handed the shard over.
    was_handed_over: bool,
    /// The writes that it took over, and those that it has acknowledged since.
    acknowledged: History,
    /// Former primaries that nobody could tell to stop, and whose clients are owed nothing.
    deposed: Vec<u32>,
    /// The leader's pod, once the record has replaced it while it was out of reach.
    replaced_unseen: Option<Place>,
    /// Somebody has deleted the record.
    has_lost_record: bool,
    /// The Sentinels chose it, so the Service may lag for as long as the operator is away.
    was_chosen_by_sentinels: bool,
    /// The primary before it, if the Sentinels chose that one.
    chosen_predecessor: Option<u32>,
    /// The operator has recorded that clients could reach it.
    is_known_to_serve: bool,
    /// It once lost every key, and whether status has yet to say so.
    has_lost_keys: bool,
    owes_report: bool,
    /// It is being removed, and its keys with it.
    is_discarded: bool,
}

/// Whether a step commands this server, or first records a decision of the Sentinels about its shard.
fn is_about(step: &Step, server: &Server) -> bool {
    match step {
        Step::Send { pod, .. } => *pod == server.name(),
        Step::Appoint {
            shard,
            previous,
            next,
        } => {
            let is_news = previous
                .as_ref()
                .is_none_or(|previous| previous.process != next.process);
            let had_sentinels = previous
                .iter()
                .chain([&**next])
                .any(|record| record.epoch.is_some());
            *shard == server.place.0 && had_sentinels && is_news
        }
        _ => false,
    }
}

/// Those that the operator cannot reach may have decided again, so it leaves two primaries to their minders.
fn snapshot_lacks_most_sentinels(snapshot: &Snapshot) -> bool {
    let all = &snapshot.sentinels.members;
    let unseen = all.iter().filter(|one| one.node.is_err() && one.is_ready());
    2 * unseen.count() > all.len()
}

impl World {
    fn line(&mut self, shard: u32) -> &mut Line {
        self.ledger.lines.entry(shard).or_default()
    }

    pub fn is_leader(&self, at: usize) -> bool {
        let server = &self.servers[at];
        let line = self.ledger.lines.get(&server.place.0);
        line.is_some_and(|line| line.leader == Some(server.process)) && !server.is_replica()
    }

    pub fn is_discarded(&self, shard: u32) -> bool {
        self.ledger
            .lines
            .get(&shard)
            .is_some_and(|line| line.is_discarded)
    }

    fn was_observed(&self, server: &Server) -> bool {
        self.operator.observed.contains(&(server.place, server.process))
    }

    pub fn was_struck_since(&self, shard: u32, time: Ms) -> bool {
        self.ledger.blows.get(&shard).is_some_and(|blow| *blow >= time)
    }

    /// What each server and each volume of a shard has. A volume comes with no server.
    fn copies(&self, shard: u32) -> impl Iterator<Item = (Place, Option<&Server>, &History)> {
        let running = self.servers.iter();
        let stored = self.kubernetes.disks.iter();
        running
            .map(|server| (server.place, Some(server), &server.plain.dataset.history))
            .chain(stored.map(|(place, disk)| (*place, None, &disk.volume.dataset.history)))
            .filter(move |(place, ..)| place.0 == shard)
    }

    /// Before a server acknowledges its clients' writes, from now until `end`.
    pub fn check_writer(&mut self, at: usize, end: Ms) {
        let (shard, process, now) = (self.servers[at].place.0, self.servers[at].process, self.now);
        if !self.is_leader(at) {
            let leader = self.line(shard).leader;
            let rival = leader.and_then(|leader| self.server_of(leader));
            let is_deposed = self.line(shard).deposed.contains(&process);
            // The Sentinels have gone, and so has their choice, of which the operator never heard.
            let is_last_resort = self.line(shard).was_chosen_by_sentinels
                && rival.is_none()
                && self.spec.sentinel.is_none()
                && self.sentinels.running.is_empty();
            let is_left_open = self.is_selected(&self.servers[at]) && !self.may_write_unawares(at);
            let server = &self.servers[at];
            match rival
                .map(|rival| &self.servers[rival])
                .filter(|rival| !rival.is_replica())
            {
                Some(rival) if !is_deposed || (is_left_open && rival.takes_writes(now)) => {
                    let what = format!(
                        "{} takes clients' writes, and {} leads",
                        server.name(),
                        rival.name()
                    );
                    return self.fail(Rule::OneWriter, what);
                }
                _ if is_deposed && !is_last_resort => return,
                // It has started as a standalone primary, or leads again for want of another.
                _ => self.begin_reign(at, false),
            }
        }
        self.line(shard).acknowledged.append(process, now, end);
    }

    /// Whether a primary that the Sentinels have replaced has had no means yet of finding that out.
    fn may_write_unawares(&self, at: usize) -> bool {
        let server = &self.servers[at];
        let line = &self.ledger.lines[&server.place.0];
        let minder = server.plain.minder.filter(|minder| minder.had_replica);
        let is_minded = minder
            .and_then(|minder| minder.settings)
            .is_some_and(|(settings, since)| {
                settings.has_quorum
                    && settings.replicas >= self.spec.replicas as usize
                    && self.now >= since + MINDER_ACTS_WITHIN
            });
        // A Sentinel counts on a fellow that it has met for a moment, or was briefed on, until it calls that down.
        let since = self.now - MINDER_ACTS_WITHIN;
        let is_early = line.led_since > since
            || self.was_regrouped_since(since)
            || self
                .sentinels_naming(server.place)
                .any(|sentinel| sentinel.started > since);
        let is_misled = self.is_named_by_a_newcomer(server.place)
            && self.sentinels_naming(server.place).any(Sentinel::has_quorum);
        let is_being_promoted = self
            .watches_of(server.place.0)
            .any(|watch| watch.heir() == Some(server.place));
        is_being_promoted || (line.was_chosen_by_sentinels && (!is_minded || is_early || is_misled))
    }

    /// A Sentinel in a new pod knows only its briefing, and enough of those are a quorum of their own.
    fn is_named_by_a_newcomer(&self, former: Place) -> bool {
        let led_since = self.ledger.lines[&former.0].led_since;
        self.sentinels_naming(former)
            .any(|sentinel| sentinel.container_started > led_since)
    }

    /// By a Sentinel that answered its last pass.
    fn is_named_to_the_operator(&self, place: Place) -> bool {
        self.sentinels_naming(place)
            .any(|sentinel| self.sentinels.observed.contains(&sentinel.process))
    }

    fn sentinels_naming(&self, place: Place) -> impl Iterator<Item = &Sentinel> {
        self.sentinels.running.iter().filter(move |sentinel| {
            let watch = sentinel.watches.get(&place.0);
            watch.is_some_and(|watch| watch.named() == place)
        })
    }

    /// A replaced primary that takes writes is told to stop in the first pass that reaches it and its successor.
    pub(super) fn check_demotions(&mut self, snapshot: &Snapshot, plan: &Plan) {
        let is_left = |former: &&Server| {
            let shard = former.place.0;
            let record = self
                .kubernetes
                .sets
                .get(&shard)
                .and_then(|set| set.appointment.as_ref());
            let successor = record
                .filter(|record| record.switchover.is_none() && record.primary != former.place.1)
                .and_then(|record| self.server_at((shard, record.primary)));
            former.takes_writes(self.now)
                && self.was_observed(former)
                && successor.is_some_and(|at| self.is_leader(at) && self.was_observed(&self.servers[at]))
                && self.ledger.lines[&shard].deposed.contains(&former.process)
                && !plan.steps().any(|step| is_about(step, former))
                && self.watches_of(shard).all(|watch| watch.failover.is_none())
                && !self.may_be_chosen_next(former)
                && !snapshot_lacks_most_sentinels(snapshot)
                && self.picture_is_true(snapshot)
        };
        if let Some(former) = self.servers.iter().find(is_left) {
            self.fail(
                Rule::OneWriter,
                format!("{} is reached again, and left a primary", former.name()),
            );
        }
    }

    /// Whether the Sentinels may be about to look for a primary, and no client is sent to this server while its
    /// successor takes writes.
    fn may_be_chosen_next(&self, server: &Server) -> bool {
        let shard = server.place.0;
        let leader = self.ledger.lines[&shard]
            .leader
            .and_then(|leader| self.server_of(leader));
        let is_successor_fenced = leader.is_some_and(|at| self.servers[at].plain.is_paused);
        (is_successor_fenced || !self.is_selected(server))
            && !self.is_named_by_a_sentinel(server.place)
            && (self.watches_of(shard).any(|watch| watch.is_agreed_down) || self.may_soon_agree(shard))
    }

    /// Whether those that call the primary down are a quorum, or would be with those that the operator cannot ask.
    fn may_soon_agree(&self, shard: u32) -> bool {
        let running = self.sentinels.running.iter();
        let (seen, unseen): (Vec<_>, Vec<_>) =
            running.partition(|sentinel| self.sentinels.observed.contains(&sentinel.process));
        let watches = seen.iter().filter_map(|sentinel| sentinel.watches.get(&shard));
        let accusers = Vec::from_iter(watches.filter(|watch| watch.primary.is_down));
        let most = accusers.len() + unseen.len();
        accusers.iter().any(|watch| most >= watch.quorum)
    }

    /// When a replica refuses a client's write. Only a fault, or a primary that is gone, may lead to that.
    pub fn check_readonly(&mut self, at: usize) {
        let server = &self.servers[at];
        let Some(line) = self.ledger.lines.get(&server.place.0) else {
            return;
        };
        let is_led = line.leader.is_some_and(|leader| self.server_of(leader).is_some());
        // kube-proxy has yet to follow a failover, or the operator one of the Sentinels'.
        let lost_a_failover = !line.was_handed_over
            || line
                .chosen_predecessor
                .is_some_and(|chosen| chosen != server.process);
        let is_late = line.was_chosen_by_sentinels || (lost_a_failover && !self.is_selected(server));
        // A Sentinel or the minder ends a switchover that the operator is slow to finish.
        let is_placed_by_name = matches!(server.plain.upstream, Some((Upstream::Name(_), _)));
        let is_overdue = is_placed_by_name && self.now > line.led_since + LEFT_TO_THE_OPERATOR;
        // The minder has placed the lost primary's new pod, and the step that moves the Service is yet to come.
        let is_being_routed =
            is_placed_by_name && !line.was_handed_over && self.now < line.led_since + SECOND;
        // The same for the new pod of one that has handed over, if the operator died before that step.
        let is_left_unrouted =
            is_placed_by_name && server.started > line.led_since && self.operator.down_until > self.now;
        if is_led
            && !is_being_routed
            && !is_left_unrouted
            && !is_late
            && !is_overdue
            && !line.deposed.contains(&server.process)
            && !self.was_struck_since(server.place.0, line.led_since - MINUTE)
        {
            self.fail(Rule::NoReadonly, format!("{} answers READONLY", server.name()));
        }
    }

    /// A report goes with the stored state, if that is lost.
    fn hides_losses(&self) -> bool {
        let ledger = &self.ledger;
        ledger.has_formed
            && self.kubernetes.state.data_loss.is_none()
            && !(ledger.has_lost_state && ledger.has_reported_loss)
    }

    /// The former primary's clients meet a replica, and that is the doing of whoever ran the command.
    pub fn note_failover_by_hand(&mut self, heir: usize) {
        let shard = self.servers[heir].place.0;
        let line = self.line(shard);
        line.deposed.extend(line.leader);
        self.ledger.note_blow(shard, self.now);
        self.crown(heir);
    }

    /// Before the operator makes a server the replica of another. If both have taken writes since a failover of which
    /// no Sentinel could tell it, it keeps the one that it has on record.
    pub fn note_demotion(&mut self, at: usize, source: usize) {
        let (demoted, former) = (&self.servers[at], &self.servers[source]);
        let Some(line) = self.ledger.lines.get(&demoted.place.0) else {
            return;
        };
        let still_leads = line.deposed.contains(&former.process) && !former.is_replica();
        let has_written_on = former.plain.dataset.history.last_write() > Some(line.led_since);
        let came_too_late = self.sentinels.observed.is_empty() && line.led_since > self.operator.observed_at;
        let is_unknown = (self.is_named_by_a_newcomer(former.place) || came_too_late)
            && !self.is_named_to_the_operator(demoted.place);
        // The operator fenced their choice by a plan from before their decision.
        let is_overruled = demoted.plain.is_paused || (has_written_on && is_unknown);
        if self.is_leader(at) && line.was_chosen_by_sentinels && still_leads && is_overruled {
            say!(
                self,
                "the operator cannot know of the failover to {}",
                self.servers[at].name()
            );
            self.ledger.note_blow(self.servers[at].place.0, self.now);
            self.crown(source);
        }
    }

    /// Until a Sentinel has seen its promotion succeed, a server's clients are owed nothing.
    pub(super) fn note_undecided_primary(&mut self, at: usize) {
        let (shard, process) = (self.servers[at].place.0, self.servers[at].process);
        if !self.is_leader(at) {
            self.line(shard).deposed.push(process);
        }
    }

    /// A Sentinel has seen its promotion succeed, and names this server under that epoch.
    pub fn note_decision_of_sentinels(&mut self, at: usize, epoch: u64) {
        let heir = &self.servers[at];
        let (shard, history) = (heir.place.0, heir.plain.dataset.history.clone());
        // A newer decision has overtaken it.
        if self.watches_of(shard).any(|watch| watch.epoch > epoch) {
            return self.note_undecided_primary(at);
        }
        let is_shut_out = self.is_leader_distrusted(shard) || self.is_leader_stuck_past_expiry(shard);
        let line = self.line(shard);
        line.deposed.extend(line.leader);
        line.was_handed_over = false;
        let (lost, all) = (line.acknowledged.missing_from(&history), line.acknowledged.len());
        line.has_lost_keys |= lost > 0 && lost == all;
        let complete_until = history.last_write().min(line.acknowledged.last_write());
        say!(
            self,
            "the Sentinels' choice lacks {lost} acknowledged writes of shard {shard}"
        );
        let was_struck = self.was_struck_since(shard, complete_until.map_or(0, |time| time - 2 * MINUTE));
        if lost > 0 && !was_struck && !is_shut_out {
            let what = format!("the Sentinels drop {lost} acknowledged writes, though no fault took them");
            self.fail(Rule::AcknowledgedWritesStay, what);
        }
        self.crown(at);
        self.line(shard).was_chosen_by_sentinels = true;
    }

    /// Whether a Sentinel has restarted with certificates that do not go with the primary's. `NodesTrustEachOther` lets
    /// that pass only after the state was lost or a CA replaced in one step. It parts them as a partition does.
    fn is_leader_distrusted(&self, shard: u32) -> bool {
        let leader = self
            .ledger
            .lines
            .get(&shard)
            .and_then(|line| self.server_of(line.leader?));
        let Some(own) = leader.and_then(|at| self.servers[at].loaded.as_ref()) else {
            return false;
        };
        // Sentinels that are new to the resource must not start at all.
        let running = self.sentinels.running.iter();
        let restarted = running.filter(|one| one.started > one.container_started);
        let mut theirs = restarted.filter_map(|one| one.loaded.as_ref());
        theirs.any(|theirs| !self.pki.trust_each_other(own, theirs))
    }

    /// Whether the primary's certificate has expired, and its kubelet mounts no other. No new link to it comes about.
    fn is_leader_stuck_past_expiry(&self, shard: u32) -> bool {
        let line = self.ledger.lines.get(&shard);
        line.and_then(|line| self.server_of(line.leader?))
            .is_some_and(|at| {
                let leader = &self.servers[at];
                let has_expired = leader
                    .loaded
                    .as_ref()
                    .is_some_and(|tls| self.now >= self.pki.expiry(tls));
                let pod = self.pod(leader.place);
                let is_frozen = pod.is_some_and(|pod| pod.kubelet_stopped_until > self.now);
                // Sentinels that are new to the resource must not start at all.
                let were_there = self
                    .sentinels
                    .running
                    .iter()
                    .any(|one| one.started > one.container_started);
                has_expired && is_frozen && were_there
            })
    }

    /// Before a replica takes the keys of another server in place of its own.
    pub fn check_copying(&mut self, at: usize, source: usize) {
        let (replica, source) = (&self.servers[at], &self.servers[source]);
        let Some(line) = self.ledger.lines.get(&replica.place.0) else {
            return;
        };
        let [own, other] =
            [replica, source].map(|end| line.acknowledged.shared_with(&end.plain.dataset.history));
        // A replica of a replica may be ahead of it for a moment.
        if own <= other || source.link_is_up() {
            return;
        }
        let follows_sentinels = matches!(replica.plain.upstream, Some((Upstream::Name(_), _)))
            && line.leader != Some(source.process);
        let leader = line.leader.and_then(|leader| self.server_of(leader));
        let is_kept_by_leader = leader.is_some_and(|leader| leader != at && self.is_leader(leader));
        // The heir of a switch that no Sentinel heard of has crashed, with the only copy of its writes.
        let is_untold_heir = leader.is_none() && self.is_record_unknown_to_sentinels(replica.place);
        // The same for a choice of the Sentinels that the operator has not heard of.
        let is_unknown_choice =
            leader.is_none() && line.was_chosen_by_sentinels && !self.is_named_to_the_operator(replica.place);
        let is_misled = (follows_sentinels && is_untold_heir)
            || (self.is_named_by_a_newcomer(source.place) && (follows_sentinels || is_unknown_choice));
        // Only its minder keeps a Sentinel that has missed a failover from demoting the new primary.
        let is_unguarded = follows_sentinels && leader == Some(at) && self.lacks_a_minder(replica);
        if is_unguarded || (!replica.has_synced && is_misled) {
            let (shard, kept) = (replica.place.0, source.plain.dataset.history.clone());
            self.ledger.note_blow(shard, self.now);
            self.line(shard).acknowledged = kept;
        } else if follows_sentinels && is_kept_by_leader {
            // A Sentinel that has missed the last change of primary has misdirected a replica.
            self.ledger.note_blow(replica.place.0, self.now);
        } else {
            let what = format!(
                "{} copies {}, and drops {} writes",
                replica.name(),
                source.name(),
                own - other
            );
            self.fail(Rule::NoSyncBackwards, what);
        }
    }

    /// Whether its kubelet stopped before it could mount the minder's settings.
    fn lacks_a_minder(&self, server: &Server) -> bool {
        let is_frozen = self
            .pod(server.place)
            .is_some_and(|pod| pod.kubelet_stopped_until > self.now);
        server.plain.minder.is_none() && is_frozen
    }

    /// Whether this is the pod of the recorded primary, and no Sentinel has heard of that record's epoch.
    fn is_record_unknown_to_sentinels(&self, (shard, ordinal): Place) -> bool {
        let set = self.kubernetes.sets.get(&shard);
        set.and_then(|set| set.appointment.as_ref())
            .is_some_and(|record| {
                record.primary == ordinal
                    && self
                        .watches_of(shard)
                        .all(|watch| Some(watch.epoch) < record.epoch)
            })
    }

    /// Before a shard's StatefulSet gets this size. A pool's shard goes only if it is empty, or with consent.
    pub fn check_discarding(&mut self, snapshot: &Snapshot, shard: u32, size: u32) {
        if size > 0 {
            return self.line(shard).is_discarded = false;
        }
        let first_write = self.line(shard).acknowledged.first_write();
        let has_copy = self.copies(shard).any(|(.., history)| !history.is_empty());
        if has_copy
            && first_write.is_some_and(|time| time < self.operator.observed_at)
            && !snapshot.spec.discard.is_allowed
        {
            return self.fail(
                Rule::LastCopyStays,
                format!("shard {shard} is removed with its keys"),
            );
        }
        *self.line(shard) = Line {
            is_discarded: true,
            leader: self.line(shard).leader,
            ..Line::default()
        };
        self.ledger.note_blow(shard, self.now);
        for server in self.servers.iter_mut().filter(|server| server.place.0 == shard) {
            (server.data, server.plain.dataset.history) = Default::default();
            server.plain.volume.dataset = Default::default();
        }
        for (_, disk) in self
            .kubernetes
            .disks
            .iter_mut()
            .filter(|(place, _)| place.0 == shard)
        {
            (disk.data, disk.volume.dataset) = Default::default();
        }
    }

    /// Whether a shard has never lost its keys, and a copy of them is left.
    pub(super) fn has_kept_its_keys(&self, shard: u32) -> bool {
        self.ledger.lines.get(&shard).is_some_and(|line| {
            let has_keys = |(.., history): (_, _, &History)| history.shared_with(&line.acknowledged) > 0;
            !line.has_lost_keys
                && self.copies(shard).any(has_keys)
                && !self.seems_to_have_lost_keys(line, shard)
        })
    }

    /// Without the record, nothing shows that an earlier server behind the Service never took a write.
    fn seems_to_have_lost_keys(&self, line: &Line, shard: u32) -> bool {
        let leader = line.leader.and_then(|leader| self.server_of(leader));
        let service = self.kubernetes.services.get(&shard);
        let is_newer = leader
            .zip(service)
            .is_some_and(|(at, service)| self.servers[at].started > service.since);
        line.has_lost_record && is_newer
    }

    pub fn note_lost_record(&mut self, shard: u32) {
        self.ledger.note_blow(shard, self.now);
        self.line(shard).has_lost_record = true;
    }

    /// What a settled shard lacks, beyond its pods and their links.
    pub(super) fn plain_shortfall(&self, primary: &Server) -> Option<&'static str> {
        let line = self.ledger.lines.get(&primary.place.0);
        let has_all = |line: &Line| line.acknowledged.missing_from(&primary.plain.dataset.history) == 0;
        let faults = [
            (!self.is_selected(primary), "is not behind the Service"),
            (!primary.takes_writes(self.now), "takes no writes"),
            (!line.is_some_and(has_all), "lacks acknowledged writes"),
            (
                line.is_some_and(|line| line.owes_report) && self.hides_losses(),
                "has lost its keys unnoticed",
            ),
            (
                primary.plain.min_replicas != self.spec.failover.min_replicas as usize,
                "has another minReplicas",
            ),
        ];
        faults.into_iter().find_map(|(found, what)| found.then_some(what))
    }
}
