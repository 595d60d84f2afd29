//! Who can reach whom: partitions, names and TLS.

use std::ops::RangeInclusive;

use super::{NO_SHARD, Sentinel};
use crate::certificates::Loaded;
use crate::valkey::{Link, Server};
use crate::world::{Ms, Place, World};

/// A partition with two sides. Each mask has a bit for every ordinal on the far one.
#[derive(Clone, Copy, Debug)]
pub struct Split {
    pub sentinels: u32,
    /// Of every shard.
    pub servers: u32,
    /// Otherwise the operator is on the near side.
    pub operator_sees_both: bool,
    pub lasts: Ms,
}

/// Until when a process is alone, and until when it is on the far side of a split.
#[derive(Clone, Copy, Default)]
pub struct Reach {
    pub cut_off_until: Ms,
    pub far_until: Ms,
}

impl Reach {
    pub fn meets(self, other: Reach, now: Ms) -> bool {
        self.cut_off_until.max(other.cut_off_until) <= now
            && (self.far_until > now) == (other.far_until > now)
    }

    /// Whether a partition ended for it in that time.
    pub fn returned_within(self, time: RangeInclusive<Ms>) -> bool {
        time.contains(&self.cut_off_until) || time.contains(&self.far_until)
    }
}

impl Server {
    pub fn reach(&self) -> Reach {
        Reach {
            cut_off_until: self.cut_off_until,
            far_until: self.plain.far_until,
        }
    }
}

impl World {
    pub fn split(&mut self, split: Split) {
        let (now, until) = (self.now, self.now + split.lasts);
        let hidden_until = if split.operator_sees_both { 0 } else { until };
        for sentinel in &mut self.sentinels.running {
            if split.sentinels & (1 << sentinel.place.1) != 0 {
                sentinel.reach.far_until = until;
                sentinel.hidden_until = sentinel.hidden_until.max(hidden_until);
            }
        }
        for server in &mut self.servers {
            if split.servers & (1 << server.place.1) != 0 {
                server.plain.far_until = until;
                server.hidden_until = server.hidden_until.max(hidden_until);
            }
        }
        for at in 0..self.servers.len() {
            let replica = &self.servers[at];
            self.ledger.note_blow(replica.place.0, now);
            if let Link::Up { from } = replica.link
                && let Some(source) = self.server_of(from)
                && !replica.reach().meets(self.servers[source].reach(), now)
            {
                self.break_link(at, true);
            }
        }
        self.ledger.note_blow(NO_SHARD, now);
        self.stir_bus();
    }

    /// The others have dialled a stranger under this Sentinel's name, and keep the links on which it refused them.
    pub fn misdirect_fellows(&mut self, place: Place) {
        let stranger = self.serial();
        let entries = self
            .sentinels
            .running
            .iter_mut()
            .flat_map(|other| &mut other.fellows);
        for entry in entries.filter(|entry| entry.place == place) {
            (entry.connection, entry.is_refused) = (Some(stranger), true);
        }
        self.ledger.note_blow(NO_SHARD, self.now);
        self.stir_bus();
    }

    /// Whether a fault has struck the Sentinels since then, or one has changed sides as its partition ended.
    pub fn was_regrouped_since(&self, time: Ms) -> bool {
        let mut running = self.sentinels.running.iter();
        self.was_struck_since(NO_SHARD, time) || running.any(|one| one.reach.returned_within(time..=self.now))
    }

    /// Whether DNS has any address for this pod, if only an old one.
    pub fn has_name(&self, place: Place) -> bool {
        self.pod(place).is_some_and(|pod| pod.reported_ip.is_some())
    }

    /// Whether a pod's name leads to it.
    pub fn resolves(&self, place: Place) -> bool {
        self.pod(place)
            .is_some_and(|pod| pod.reported_ip.is_some() && pod.dns_stale_until <= self.now)
    }

    /// `None` stands for plaintext.
    pub(super) fn shake_hands(&self, a: Option<&Loaded>, b: Option<&Loaded>) -> bool {
        match (a, b) {
            (Some(a), Some(b)) => {
                self.pki.trust_each_other(a, b) && self.now < self.pki.expiry(a).min(self.pki.expiry(b))
            }
            _ => a.is_none() && b.is_none(),
        }
    }

    /// Whether a new connection gets through.
    pub(super) fn can_dial_server(&self, sentinel: &Sentinel, server: &Server) -> bool {
        let transport = server.wire.transport;
        sentinel.reach.meets(server.reach(), self.now)
            && self.resolves(server.place)
            && transport.bus_port() == sentinel.briefing.wire.transport.bus_port()
            && self.shake_hands(
                sentinel.loaded.as_ref(),
                server.loaded.as_ref().filter(|_| transport.bus_tls),
            )
    }

    pub fn can_dial_fellow(&self, sentinel: &Sentinel, fellow: &Sentinel) -> bool {
        sentinel.reach.meets(fellow.reach, self.now)
            && self.resolves(fellow.place)
            && self.shake_hands(sentinel.loaded.as_ref(), fellow.loaded.as_ref())
    }
}
