//! A new primary has every acknowledged write that no fault took, and no better copy was passed over.

use valkey_tls_operator::model::appointment::Appointment;
use valkey_tls_operator::plan::snapshot::Snapshot;
use valkey_tls_operator::topology::cluster::Failover;

use super::Line;
use crate::checks::Rule;
use crate::valkey::{Link, Server};
use crate::world::{MINUTE, Ms, Place, SECOND, World, pod_name, say};

/// Copies that no offset compares are told apart by clocks and by the record of who was in sync. Neither is
/// finer than this.
const COARSEST_COMPARISON: Ms = 15 * SECOND;

struct Takeover<'a> {
    heir: &'a Server,
    /// The last primary, if it still runs as one.
    former: Option<&'a Server>,
    line: &'a Line,
    /// The acknowledged writes that the heir lacks.
    lost: Ms,
}

impl World {
    /// Before the operator makes a server the primary.
    pub fn check_takeover(&mut self, at: usize) {
        let (shard, name) = (self.servers[at].place.0, self.servers[at].name());
        let record = self.ledger.replaced_appointments.get(&shard);
        let is_planned = record.is_some_and(|record| record.switchover.is_some());
        self.check_sentinels_cannot_decide(at, is_planned);
        if !self.is_leader(at) {
            self.begin_reign(at, true);
        }
        if std::mem::take(&mut self.line(shard).owes_report) && self.hides_losses() {
            self.fail(
                Rule::LossIsReported,
                format!("{name} leads with no keys, and nothing says so"),
            );
        }
    }

    pub(super) fn begin_reign(&mut self, at: usize, by_operator: bool) {
        let shard = self.servers[at].place.0;
        let former = self.line(shard).leader.and_then(|leader| self.server_of(leader));
        if by_operator {
            self.note_unheard_deletion(shard);
        }
        // A fault since the operator looked has it choose blindly.
        let is_blind = by_operator && self.was_struck_since(shard, self.operator.observed_at);
        let former = former.filter(|former| !self.servers[*former].is_replica());
        if let Some((rule, what)) = self.fault_in_takeover(at, former).filter(|_| !is_blind) {
            self.fail(rule, what);
        }
        let unseen = former
            .map(|former| &self.servers[former])
            .filter(|former| is_blind || !self.was_observed(former))
            .map(|former| former.process);
        let history = self.servers[at].plain.dataset.history.clone();
        let line = self.line(shard);
        line.deposed.extend(unseen);
        line.was_handed_over = former.is_some() && unseen.is_none();
        let lost = line.acknowledged.missing_from(&history);
        if lost > 0 && lost == line.acknowledged.len() {
            // Nothing tells an older copy from the newest, be it a volume, a replica or a former primary.
            let has_led = self.servers[at].myself.epoch > 0;
            let owes_report = self.ledger.has_formed
                && self.line(shard).is_known_to_serve
                && history.is_empty()
                && self.servers[at].plain.started_from.0.is_none()
                && !self.servers[at].has_synced
                && !has_led;
            let line = self.line(shard);
            (line.has_lost_keys, line.owes_report) = (true, owes_report);
            self.ledger.losses += 1;
        }
        // A volume that has been written since shows nothing of an earlier loss.
        if self.servers[at].plain.started_from.0.is_some() {
            self.line(shard).owes_report = false;
        }
        if lost > 0 {
            say!(self, "{lost} acknowledged writes of shard {shard} are lost");
        }
        self.crown(at);
    }

    pub(super) fn crown(&mut self, at: usize) {
        self.servers[at].myself.epoch = self.serial().into();
        let server = &self.servers[at];
        let (shard, process, history) = (
            server.place.0,
            server.process,
            server.plain.dataset.history.clone(),
        );
        self.ledger.note_role_change(shard, self.now);
        self.line(shard).led_since = self.now;
        let line = self.line(shard);
        line.chosen_predecessor = line.leader.filter(|_| line.was_chosen_by_sentinels);
        (line.was_chosen_by_sentinels, line.replaced_unseen) = (false, None);
        line.deposed.retain(|deposed| *deposed != process);
        (line.leader, line.acknowledged) = (Some(process), history);
    }

    /// `former` is the last primary, if it still runs as one.
    fn fault_in_takeover(&self, at: usize, former: Option<usize>) -> Option<(Rule, String)> {
        let heir = &self.servers[at];
        let line = self.ledger.lines.get(&heir.place.0)?;
        let takeover = Takeover {
            heir,
            former: former.map(|former| &self.servers[former]),
            line,
            lost: line.acknowledged.missing_from(&heir.plain.dataset.history),
        };
        let needless = self.needless_takeover(&takeover);
        if needless.is_some() || takeover.lost == 0 {
            return needless;
        }
        self.loss_without_a_fault(&takeover)
            .or_else(|| self.better_copy(&takeover))
    }

    fn needless_takeover(&self, takeover: &Takeover) -> Option<(Rule, String)> {
        let Takeover { heir, line, .. } = takeover;
        let former = takeover
            .former
            .filter(|former| !self.was_observed(former) && !former.plain.is_paused)?;
        let link = Link::Up { from: former.process };
        let hears_it = |replica: &&Server| {
            replica.link == link
                && self.was_observed(replica)
                && !self.were_parted_lately(replica, former)
                && line.led_since < self.operator.observed_at - SECOND
        };
        let witness = self.servers.iter().find(hears_it)?;
        let [heir, former, witness] = [heir, former, witness].map(Server::name);
        let what = format!("{heir} replaces {former}, which {witness} hears");
        Some((Rule::NoNeedlessTakeover, what))
    }

    fn loss_without_a_fault(&self, takeover: &Takeover) -> Option<(Rule, String)> {
        let Takeover { heir, line, lost, .. } = takeover;
        let (shard, name) = (heir.place.0, heir.name());
        // One that the Service left in an earlier pass was given up, with all that it took since.
        let service = self.kubernetes.services.get(&shard);
        let is_just_routed = service.is_some_and(|service| service.since >= self.operator.observed_at);
        let is_planned = takeover
            .former
            .is_some_and(|former| self.was_observed(former) && (heir.has_synced || is_just_routed));
        let complete_until = (heir.plain.dataset.history.last_write()).min(line.acknowledged.last_write());
        let has_fault = self.was_struck_since(shard, complete_until.map_or(0, |time| time - 2 * MINUTE));
        (is_planned || !has_fault).then(|| {
            let what = format!("{name} leads without {lost} acknowledged writes, though no fault took them");
            (Rule::AcknowledgedWritesStay, what)
        })
    }

    fn better_copy(&self, takeover: &Takeover) -> Option<(Rule, String)> {
        let Takeover { heir, line, lost, .. } = takeover;
        self.copies(heir.place.0).find_map(|(place, server, history)| {
            let is_excused = takeover.former.is_some_and(|former| former.place == place)
                || self.is_given_up(takeover, place)
                || server.is_some_and(|other| self.were_both_replaced(takeover, other));
            let lead = lost - line.acknowledged.missing_from(history);
            (!is_excused && lead > self.largest_unseen_lead(takeover, server)).then(|| {
                let (heir, other) = (heir.name(), pod_name(place));
                let what = format!("{heir} leads, and {other} has {lead} more writes");
                (Rule::NoStalePrimary, what)
            })
        })
    }

    /// A replica that the record calls in sync does not wait for a machine that may never return.
    fn is_given_up(&self, takeover: &Takeover, place: Place) -> bool {
        let is_beyond_a_partition = self.server_at(place).is_some_and(|at| {
            let other = &self.servers[at];
            other.plain.far_until.max(other.cut_off_until) > self.operator.observed_at
                && !self.was_observed(other)
        });
        let is_lost = self.pod(place).is_some_and(|pod| pod.machine_is_lost);
        // A promotion that was cut short is finished, unless the writes since are on a server that answers.
        let replaced = takeover.line.replaced_unseen;
        let is_replaced =
            replaced.is_some_and(|former| !self.has_answered_at(former) && !self.has_answered_at(place));
        is_replaced || (self.was_recorded_in_sync(takeover.heir) && (is_lost || is_beyond_a_partition))
    }

    /// Nothing tells which of two replaced primaries led last.
    fn were_both_replaced(&self, takeover: &Takeover, other: &Server) -> bool {
        let has_run_on =
            |server: &Server| !server.is_replica() && takeover.line.deposed.contains(&server.process);
        let (shard, ordinal) = other.place;
        let record = self.ledger.replaced_appointments.get(&shard);
        let is_last_recorded = record.is_some_and(|record| record.primary == ordinal);
        let is_from_a_primarys_volume = other.plain.started_from.1.is_some() && !other.has_synced;
        has_run_on(takeover.heir) && (has_run_on(other) || (is_from_a_primarys_volume && !is_last_recorded))
    }

    /// By how many writes another copy may be ahead before the operator can tell. `other` is `None` for a volume.
    fn largest_unseen_lead(&self, takeover: &Takeover, other: Option<&Server>) -> Ms {
        let Takeover { heir, former, .. } = takeover;
        let is_comparable = other.is_some_and(|other| {
            self.was_observed(other)
                && (other.has_synced && heir.has_synced && other.plain.dataset.id == heir.plain.dataset.id)
                && self.was_recorded_in_sync(other)
                && self.seems_to_stay(other.place)
                && !former.is_some_and(|former| self.has_just_rejoined(other, former))
        });
        let is_empty = heir.plain.dataset.history.is_empty() && !heir.has_synced;
        if is_comparable || is_empty {
            0
        } else {
            COARSEST_COMPARISON
        }
    }

    /// Whether a replica has been getting writes again since the operator read its offset.
    fn has_just_rejoined(&self, replica: &Server, primary: &Server) -> bool {
        replica.link
            == (Link::Up {
                from: primary.process,
            })
            && self.were_parted_lately(replica, primary)
    }

    /// Whether either was cut off when the operator looked, or just before.
    fn were_parted_lately(&self, one: &Server, other: &Server) -> bool {
        one.cut_off_until.max(other.cut_off_until) >= self.operator.observed_at - SECOND
    }

    fn has_answered_at(&self, place: Place) -> bool {
        self.operator.observed.iter().any(|(seen, _)| *seen == place)
    }

    /// The operator's cache may still show the pod before this one, as it stopped.
    fn seems_to_stay(&self, place: Place) -> bool {
        let cached = self.operator.stale.pods.iter().flat_map(|(_, pods)| pods);
        let mut pods = cached.filter(|pod| pod.place == place).chain(self.pod(place));
        self.pod(place).is_some() && pods.all(|pod| pod.deleted_at.is_none())
    }

    fn was_recorded_in_sync(&self, replica: &Server) -> bool {
        let (shard, ordinal) = replica.place;
        let record = self.ledger.replaced_appointments.get(&shard);
        // A promotion that was cut short has left a record with no replicas.
        let is_appointee = |record: &Appointment| record.primary == ordinal && replica.has_synced;
        record.is_some_and(|record| record.in_sync.contains(&ordinal) || is_appointee(record))
    }

    /// After the record of a shard's primary changes.
    pub fn check_appointment(
        &mut self,
        snapshot: &Snapshot,
        shard: u32,
        previous: Option<&Appointment>,
        next: &Appointment,
    ) {
        let appointee = self
            .server_at((shard, next.primary))
            .filter(|at| self.was_observed(&self.servers[*at]));
        // A record moves no client, so it does not undo what the Sentinels have decided since the operator looked.
        let observed_at = self.operator.observed_at;
        let line = self.line(shard);
        let is_overtaken = line.was_chosen_by_sentinels && line.led_since > observed_at;
        // One that is a primary already needs no command to lead.
        if let Some(at) = appointee.filter(|at| !self.servers[*at].is_replica() && !self.is_leader(*at))
            && !is_overtaken
            && previous.is_none_or(|previous| previous.process != next.process)
        {
            // A Sentinel promoted it, and heard it named by another before it had seen that through.
            let (place, process) = (self.servers[at].place, self.servers[at].process);
            let is_their_choice = self.line(shard).deposed.contains(&process)
                && self.is_named_by_a_sentinel(place)
                && !self.is_selected(&self.servers[at]);
            self.begin_reign(at, true);
            let line = self.line(shard);
            (line.was_handed_over, line.was_chosen_by_sentinels) = (false, is_their_choice);
        }
        self.line(shard).is_known_to_serve |= next.has_served;
        let Some(previous) = previous else { return };
        self.ledger.replaced_appointments.insert(shard, previous.clone());
        let former = (shard, previous.primary);
        let leads_unseen = |at: usize| self.is_leader(at) && !self.was_observed(&self.servers[at]);
        let disk = self.kubernetes.disks.get(&former);
        let has_just_stopped =
            disk.is_some_and(|disk| disk.volume.time > Some(observed_at)) && !self.has_answered_at(former);
        if next.primary != previous.primary
            && (has_just_stopped || self.server_at(former).is_some_and(leads_unseen))
        {
            self.line(shard).replaced_unseen = Some(former);
        }
        // Neither a request nor a primary that is stopping, or that the Service leaves out, has to wait for a rollout's turn.
        let is_for_restart = snapshot.spec.switchover_request.is_none()
            && snapshot
                .member(&pod_name((shard, next.primary)))
                .is_some_and(|primary| primary.is_ready() && !primary.is_terminating());
        if let Some(switchover) = next
            .switchover
            .filter(|_| previous.switchover.is_none() && is_for_restart)
            && let Some(heir) = self.server_at((shard, switchover.successor))
        {
            self.check_promotion(snapshot, heir, Failover::Graceful);
        }
    }
}
