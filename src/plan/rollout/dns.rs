//! Whether clients can find a member by its name. A replaced pod's name leads to its old address for as
//! long as DNS caches keep that.

use jiff::{SignedDuration, Timestamp};

use crate::model::state::StoredState;
use crate::model::time::{later, whole_seconds};
use crate::plan::external;
use crate::plan::snapshot::{DNS_PATIENCE, Dns, Knowledge, Member, Snapshot};

/// Both a TTL and the time that is stored are rounded down to seconds.
const ROUNDING: SignedDuration = SignedDuration::from_secs(2);
/// A deadline that moves by no more than this is not worth a write.
const JITTER: SignedDuration = SignedDuration::from_secs(1);

/// What DNS is known to tell clients.
#[derive(Clone, Copy)]
pub struct Directory<'a> {
    s: &'a Snapshot,
    state: &'a StoredState,
}

impl<'a> Directory<'a> {
    pub fn of(s: &'a Snapshot, state: &'a StoredState) -> Directory<'a> {
        Directory { s, state }
    }

    /// Whether clients that are sent to this member will find it.
    pub fn leads_to(&self, member: &Member) -> bool {
        let now = self.s.now;
        let stale_until = self.state.dns_stale_until.get(&member.name);
        let caches_expired = stale_until.is_none_or(|until| now >= *until);
        let answer_is_right = member.dns == Dns::Fresh || !member.started_lately(now);
        let is_found_inside = !self.is_used_by_clients() || (caches_expired && answer_is_right);
        is_found_inside && external::unreachable(self.s, self.state, member).is_none()
    }

    /// A member whose name is known to lead to its old address. After a switch, a client asks any member for
    /// the new roles. If it dials that name, it hangs while the former primary goes.
    pub fn misleading_name(&self) -> Option<&'a str> {
        let mut stale = self.state.dns_stale_until.iter();
        let (pod, _) = stale.find(|(_, until)| self.s.now < **until)?;
        self.is_used_by_clients().then_some(pod)
    }

    /// Whether DNS has been seen to keep an old address, so that each restart will make a name mislead.
    pub fn is_cached(&self) -> bool {
        self.is_used_by_clients() && !self.state.dns_stale_until.is_empty()
    }

    fn is_used_by_clients(&self) -> bool {
        let transport = self.state.transport;
        transport.unwrap_or_else(|| self.s.spec.transport()).hostnames || self.s.sentinels.exist()
    }
}

/// Cluster DNS has several caches, and a fresh answer from one says nothing of one that gave a stale answer.
/// So each stale answer is stored, with the time at which it expires.
pub fn note_stale_answers(s: &Snapshot, state: &mut StoredState) {
    let stale = &mut state.dns_stale_until;
    stale.retain(|pod, _| s.member(pod).is_some());
    // What DNS had answered was lost with the state.
    if s.knowledge() == Knowledge::Lost {
        for member in s.members().filter(|member| member.started_lately(s.now)) {
            let started = member.running_since().unwrap_or(s.now);
            stale
                .entry(member.name.clone())
                .or_insert(later(started, DNS_PATIENCE));
        }
    }
    for member in s.members() {
        let Some(until) = stale_until(s.now, member) else {
            continue;
        };
        let known = stale.entry(member.name.clone()).or_insert(until);
        if until > later(*known, JITTER) {
            *known = until;
        }
    }
}

/// Until when a cache may hold the wrong answer that was just seen.
fn stale_until(now: Timestamp, member: &Member) -> Option<Timestamp> {
    match member.dns {
        Dns::Stale { ttl } => Some(whole_seconds(later(now, ttl + ROUNDING))),
        Dns::Fresh | Dns::Unknown => None,
    }
}
