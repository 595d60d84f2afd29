//! Who may restart for a certificate now. All that must outlive a leader is in each resource's status.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::{Claim, Need, Ticket};
use crate::api::{FleetStatus, Turn, ValkeyClusterStatus};
use crate::model::owner::OwnerKey;
use crate::model::time::whole_seconds;
use crate::plan::history::PATIENCE;

/// So many resources that got stuck, with none that finished since, hold the rest.
pub const STUCK_IN_A_ROW: usize = 3;
/// A resource has a pass every 30 s. One whose passes fail makes no claim, and after this is in nobody's way.
const LONGEST_SILENCE: SignedDuration = SignedDuration::from_mins(2);
/// Only so many learn of a new position at once. For all, each finished resource would cost a write for each other.
const FRONT: usize = 10;

#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// 0 is no limit.
    pub max_concurrent_restarts: usize,
    pub is_paused: bool,
}

#[derive(Debug)]
pub struct Queue {
    pace: Pace,
    /// Until every stored status has been adopted, nobody knows how many places are free.
    is_open: bool,
    entries: BTreeMap<OwnerKey, Entry>,
}

#[derive(Debug, Default)]
struct Entry {
    /// What it was last told.
    status: FleetStatus,
    /// Its stored status says that it has its turn.
    is_recorded: bool,
    /// The expiry in its claim, if that is for a restart now.
    expiry: Option<Timestamp>,
    is_whole: bool,
    old_pods: usize,
    progressed_at: Timestamp,
    heard_at: Timestamp,
}

/// Those who wait, in order.
struct Line<'a> {
    waiting: Vec<(&'a OwnerKey, &'a Entry)>,
    free_places: usize,
    is_held: bool,
}

impl Queue {
    pub fn new(pace: Pace) -> Queue {
        Queue {
            pace,
            is_open: false,
            entries: BTreeMap::new(),
        }
    }

    pub fn pace(&self) -> Pace {
        self.pace
    }

    /// Takes over what an earlier leader wrote down.
    pub fn adopt(&mut self, key: OwnerKey, stored: &ValkeyClusterStatus, now: Timestamp) {
        let Some(status) = &stored.fleet else { return };
        let served = stored.tls.as_ref().and_then(|tls| tls.served.as_ref());
        let expiry = served.and_then(|served| served.not_after);
        self.entries.entry(key).or_insert(Entry {
            status: status.clone(),
            is_recorded: status.turn == Some(Turn::Restarting),
            expiry: expiry.filter(|_| status.position.is_some()),
            is_whole: true,
            old_pods: 0,
            progressed_at: now,
            heard_at: now,
        });
    }

    pub fn open(&mut self) {
        self.is_open = true;
    }

    pub fn forget(&mut self, key: &OwnerKey) {
        self.entries.remove(key);
    }

    /// The last answer.
    pub fn ticket(&self, key: &OwnerKey) -> Ticket {
        let entry = self.entries.get(key);
        Ticket {
            status: FleetStatus {
                paused: self.pace.is_paused.then_some(true),
                ..entry.map(|entry| entry.status.clone()).unwrap_or_default()
            },
            may_restart: entry.is_some_and(|entry| entry.has_turn() && entry.is_recorded),
        }
    }

    pub fn ask(&mut self, key: &OwnerKey, claim: &Claim, now: Timestamp) -> Ticket {
        if claim.need != Need::Nothing || self.entries.contains_key(key) {
            self.entries.entry(key.clone()).or_default().hear(claim, now);
            let (turn, position) = self.decide(key, claim, now);
            if let Some(entry) = self.entries.get_mut(key) {
                entry.tell(turn, position, now);
            }
        }
        self.ticket(key)
    }

    /// A place is taken from the answer on, and is free again only once the stored status has given it up.
    pub fn note_stored(&mut self, key: &OwnerKey, stored: Option<&FleetStatus>) {
        if let Some(entry) = self.entries.get_mut(key) {
            entry.is_recorded = stored.is_some_and(|status| status.turn == Some(Turn::Restarting));
        }
    }

    /// Those whose turn has come, and those at the front who were told another position.
    pub fn due_for_a_pass(&self, now: Timestamp) -> Vec<OwnerKey> {
        let line = self.line(now);
        let front = line.waiting.iter().zip(1..).take(FRONT);
        let moved = front.filter(|((_, entry), position)| {
            entry.status.position != Some(*position) || entry.status.turn != Some(line.turn_of(entry))
        });
        let moved = moved.map(|((key, _), _)| *key);
        line.next_up()
            .take(line.free_places)
            .chain(moved)
            .cloned()
            .collect()
    }

    pub fn is_held(&self) -> bool {
        let statuses = || self.entries.values().map(|entry| &entry.status);
        let last_success = statuses().filter_map(|status| status.completed_at).max();
        let stuck_since = statuses().filter(|status| status.stuck_at > last_success);
        stuck_since.count() >= STUCK_IN_A_ROW
    }

    fn decide(&self, key: &OwnerKey, claim: &Claim, now: Timestamp) -> (Option<Turn>, Option<i32>) {
        let entry = &self.entries[key];
        if entry.has_turn() && self.keeps_turn(entry, claim, now) {
            return (Some(Turn::Restarting), None);
        }
        if entry.expiry.is_none() {
            return (entry.status.stuck_at.map(|_| Turn::Stuck), None);
        }
        let line = self.line(now);
        if line.next_up().take(line.free_places).any(|next| next == key) {
            return (Some(Turn::Restarting), None);
        }
        let ahead = line
            .waiting
            .iter()
            .take_while(|(other, theirs)| (theirs.rank(), *other) < (entry.rank(), key));
        let position = i32::try_from(ahead.count() + 1).ok();
        (Some(line.turn_of(entry)), position)
    }

    /// A turn lasts until the last pod is back. One that is stuck goes on trying while nobody wants its place.
    fn keeps_turn(&self, entry: &Entry, claim: &Claim, now: Timestamp) -> bool {
        let has_more_to_restart = entry.expiry.is_some() && !self.pace.is_paused;
        if entry.is_stuck(claim, now) {
            let line = self.line(now);
            has_more_to_restart && line.next_up().count() <= line.free_places
        } else {
            has_more_to_restart || !claim.is_whole
        }
    }

    fn line(&self, now: Timestamp) -> Line<'_> {
        let heard = || self.entries.iter().filter(|(_, entry)| !entry.is_silent(now));
        let mut waiting: Vec<_> = heard()
            .filter(|(_, entry)| entry.expiry.is_some() && !entry.has_turn())
            .collect();
        waiting.sort_by_key(|(_, entry)| entry.rank());
        let taken = heard().filter(|(_, entry)| entry.has_turn() || entry.is_recorded);
        let free_places = match self.pace.max_concurrent_restarts {
            _ if self.pace.is_paused || !self.is_open => 0,
            0 => usize::MAX,
            places => places.saturating_sub(taken.count()),
        };
        Line {
            waiting,
            free_places,
            is_held: self.is_held(),
        }
    }
}

impl<'a> Line<'a> {
    /// Those who could start. While the rest are held, the stuck ones try again, since one success lifts the hold.
    fn next_up(&self) -> impl Iterator<Item = &'a OwnerKey> {
        let waiting = self.waiting.iter();
        waiting
            .filter(|(_, entry)| entry.is_whole && self.turn_of(entry) != Turn::Held)
            .map(|(key, _)| *key)
    }

    fn turn_of(&self, waiter: &Entry) -> Turn {
        match waiter.status.stuck_at {
            Some(_) => Turn::Stuck,
            None if self.is_held => Turn::Held,
            None => Turn::Queued,
        }
    }
}

impl Entry {
    fn has_turn(&self) -> bool {
        self.status.turn == Some(Turn::Restarting)
    }

    fn is_silent(&self, now: Timestamp) -> bool {
        now.duration_since(self.heard_at) > LONGEST_SILENCE
    }

    fn is_stuck(&self, claim: &Claim, now: Timestamp) -> bool {
        claim.is_failing || now.duration_since(self.progressed_at) >= PATIENCE
    }

    /// The soonest expiry goes first. Those that got stuck go last, and take turns.
    fn rank(&self) -> (Option<Timestamp>, Option<Timestamp>) {
        (self.status.stuck_at.map(|_| self.progressed_at), self.expiry)
    }

    fn hear(&mut self, claim: &Claim, now: Timestamp) {
        if self.is_silent(now) {
            // Another may have its place by now.
            self.status.turn = None;
        }
        if claim.old_pods != self.old_pods {
            self.progressed_at = now;
        }
        self.expiry = match claim.need {
            Need::Restart { expiry } => Some(expiry),
            _ => None,
        };
        (self.is_whole, self.old_pods, self.heard_at) = (claim.is_whole, claim.old_pods, now);
        self.note_outcome(claim, now);
    }

    fn tell(&mut self, turn: Option<Turn>, position: Option<i32>, now: Timestamp) {
        if turn == Some(Turn::Restarting) && !self.has_turn() {
            self.progressed_at = now;
        }
        (self.status.turn, self.status.position) = (turn, position);
    }

    fn note_outcome(&mut self, claim: &Claim, now: Timestamp) {
        let has_begun = self.has_turn() || self.status.stuck_at.is_some();
        if claim.need == Need::Excused {
            self.status.stuck_at = None;
        } else if has_begun && claim.need == Need::Nothing && claim.is_whole {
            self.status.stuck_at = None;
            self.status.completed_at = Some(whole_seconds(now));
        } else if self.has_turn() && self.is_stuck(claim, now) {
            self.status.stuck_at.get_or_insert(whole_seconds(now));
        }
    }
}
