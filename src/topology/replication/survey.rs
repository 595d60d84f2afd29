//! One shard's servers, beside the record of who is to lead them.

use jiff::SignedDuration;

use super::{Replication, Upstream, View};
use crate::model::appointment::{Appointment, Route};
use crate::model::node::Node;
use crate::plan::repairs::{Hearsay, LOST_AFTER};
use crate::plan::snapshot::{Member, Shard, Snapshot};
use crate::topology::sentinel::Panel;

/// A member that answered.
#[derive(Clone, Copy)]
pub struct Server<'a> {
    pub member: &'a Member,
    pub node: &'a Node,
    pub view: &'a View,
}

/// A shard whose appointed process answers, and is a primary.
#[derive(Clone, Copy)]
pub struct Reign<'a> {
    pub leader: Server<'a>,
    pub appointment: &'a Appointment,
}

pub struct Survey<'a> {
    pub s: &'a Snapshot,
    pub shard: &'a Shard,
    pub servers: Vec<Server<'a>>,
    /// The appointment that the StatefulSet has.
    pub recorded: Option<&'a Appointment>,
    /// That one or, if it is gone, what the client Service tells of it. `None` in a shard that was never led.
    pub last: Option<Appointment>,
    pub route: Option<Route>,
    pub panel: Panel<'a>,
}

impl<'a> Server<'a> {
    pub fn name(&self) -> &'a str {
        &self.member.name
    }

    pub fn ordinal(&self) -> u32 {
        self.member.ordinal
    }

    /// Where replicas reach it.
    pub fn address(&self) -> Upstream {
        Upstream {
            ip: self.member.ip(),
            port: self.node.wire.transport.bus_port(),
        }
    }

    /// Whether it was told to replicate that server, by address or by name.
    pub fn points_at(&self, other: Server) -> bool {
        let address = other.address();
        let by_name = Upstream { ip: None, ..address };
        let is_named = self.view.upstream_pod.as_deref() == Some(other.name());
        self.view.upstream == Some(if is_named { by_name } else { address })
    }

    /// Whether this process has had the shard's data as a primary or a replica, and not only from its volume.
    pub fn is_live_copy(&self) -> bool {
        self.node.has_synced || self.node.serves_replicas || self.is_placed_primary()
    }

    /// Whether it is a primary by somebody's order. One that has started as a primary, maybe empty, has neither
    /// the mark nor a user for replicas until it is appointed.
    pub fn is_placed_primary(&self) -> bool {
        self.node.is_primary() && (self.view.is_marked_replicated || self.node.serves_replicas)
    }

    pub fn has_copy(&self) -> bool {
        self.is_live_copy() || self.view.volume_time.is_some()
    }
}

impl<'a> Survey<'a> {
    pub fn of(s: &'a Snapshot, shard: &'a Shard, topology: &'a Replication) -> Survey<'a> {
        let server = |(member, node): (&'a Member, &'a Node)| {
            let view = topology.views.get(&member.name)?;
            Some(Server { member, node, view })
        };
        let leadership = topology.leadership.get(&shard.index);
        let recorded = leadership.and_then(|leadership| leadership.appointment.as_ref());
        let route = leadership.and_then(|leadership| leadership.route);
        Survey {
            s,
            shard,
            servers: shard.nodes().filter_map(server).collect(),
            recorded,
            last: recorded.cloned().or_else(|| presumed(shard, route?)),
            route,
            panel: topology.panel(s),
        }
    }

    /// How long a silent primary is waited for.
    pub fn patience(&self) -> SignedDuration {
        self.s.spec.failover.after
    }

    pub fn member(&self, ordinal: u32) -> Option<&'a Member> {
        self.shard.members.get(ordinal as usize)
    }

    pub fn server(&self, ordinal: u32) -> Option<Server<'a>> {
        self.servers().find(|server| server.ordinal() == ordinal)
    }

    pub fn servers(&self) -> impl Iterator<Item = Server<'a>> {
        self.servers.iter().copied()
    }

    pub fn others(&self, than: Server) -> impl Iterator<Item = Server<'a>> {
        let ordinal = than.ordinal();
        self.servers().filter(move |server| server.ordinal() != ordinal)
    }

    /// The member at the address that this replica follows.
    pub fn upstream_of(&self, replica: Server) -> Option<&'a Member> {
        let ip = replica.view.upstream?.ip;
        self.shard.members.iter().find(|member| {
            (ip.is_some() && member.ip() == ip) || replica.view.upstream_pod.as_ref() == Some(&member.name)
        })
    }

    pub fn reign(&self) -> Option<Reign<'a>> {
        let appointment = self.recorded?;
        let leader = self.server(appointment.primary)?;
        let is_appointed = leader.view.process == appointment.process;
        (is_appointed && leader.node.is_primary()).then_some(Reign { leader, appointment })
    }

    pub fn is_routed_to(&self, ordinal: u32) -> bool {
        self.route.is_some_and(|route| route.to == Some(ordinal))
    }

    pub fn has_served(&self) -> bool {
        self.last.as_ref().is_some_and(|last| last.has_served)
            || self.s.state.served.contains(&self.shard.index)
            || self.shard.index < self.s.remains.listed_shards
    }

    /// Whether its only pod may start as the primary, since no other can have the data.
    pub fn is_standalone(&self) -> bool {
        self.s.spec.replicas == 0
            && self.shard.members.len() <= 1
            && self.pod_of_leaving_volume().is_none()
            && self.last.as_ref().is_none_or(|last| last.primary == 0)
    }

    /// A pod that a scale-in has removed, and whose claim is still there. The core brings it back if the shard
    /// has lost its primary.
    pub fn pod_of_leaving_volume(&self) -> Option<&'a String> {
        let is_in_use = self.shard.index < self.s.spec.shards || self.shard.size() > 0;
        let is_wanted = self.s.state.formed && is_in_use && self.has_served();
        self.s.claims_left.iter().find(|pod| {
            let place = self.s.place_of(pod);
            is_wanted
                && place.is_some_and(|place| {
                    place.shard == self.shard.index && self.member(place.ordinal).is_none()
                })
        })
    }

    /// Whether a replica has lost its upstream for less than the patience, if at all.
    pub fn has_heard_lately(&self, replica: Server) -> bool {
        replica.view.silence.is_some_and(|time| time < self.patience())
    }

    /// A link that has gone silent stays up for a minute.
    pub fn hears_upstream(&self, replica: Server) -> bool {
        replica.node.link_up && self.has_heard_lately(replica)
    }

    pub fn is_in_sync(&self, replica: Server, leader: Server) -> bool {
        replica.node.is_in_sync_with(leader.node) && replica.points_at(leader) && self.hears_upstream(replica)
    }

    /// The pods that acknowledge this primary's writes.
    pub fn replicas_in_reach(&self, primary: Server<'a>) -> impl Iterator<Item = &'a str> {
        let patience = self.patience();
        let in_reach = primary
            .view
            .followers
            .iter()
            .filter(move |one| one.lag <= patience);
        in_reach.map(|follower| follower.pod.as_str())
    }

    pub fn has_enough_replicas(&self, primary: Server<'a>) -> bool {
        self.replicas_in_reach(primary).count() >= self.s.spec.failover.min_replicas as usize
    }

    /// What the servers and Sentinels know of a member that did not answer.
    pub fn hearsay(&self, member: &Member) -> Hearsay {
        let is_heard_by = |server: Server<'a>| {
            let is_upstream = self.upstream_of(server).is_some_and(|it| it.name == member.name);
            (is_upstream && self.hears_upstream(server))
                || self.replicas_in_reach(server).any(|pod| pod == member.name)
        };
        // One that has only just started is on no primary's list yet.
        let has_had_time = member
            .running_since()
            .is_some_and(|since| self.s.now.duration_since(since) > LOST_AFTER);
        if self.servers().any(is_heard_by) || self.panel.hears(member) {
            Hearsay::Alive
        } else if self.reign().is_some() && has_had_time && !member.refuses_connections() {
            Hearsay::Down
        } else {
            Hearsay::Nothing
        }
    }
}

fn presumed(shard: &Shard, route: Route) -> Option<Appointment> {
    Some(Appointment {
        primary: route.to?,
        at: route.since,
        in_sync: shard.members.iter().map(|member| member.ordinal).collect(),
        has_served: true,
        ..Appointment::default()
    })
}
