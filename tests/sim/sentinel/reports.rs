//! What a Sentinel reads in a server's `INFO`, and how it corrects a server that is out of line.

use super::watch::{Entry, Report, Watch};
use crate::plain::{Node, Upstream};
use crate::valkey::Server;
use crate::world::{Ms, Place, SECOND, World, pod_name, say};

const INFO_PERIOD: Ms = 10 * SECOND;
/// Four periods of the hello, in which it would have heard of a failover.
const STRAY_PATIENCE: Ms = 8 * SECOND;

impl Watch {
    fn primary_looks_sane(&self, now: Ms) -> bool {
        let Entry { report, is_down, .. } = self.primary;
        report.from.is_some() && report.is_primary && !is_down && now - report.at < 2 * INFO_PERIOD
    }

    /// `+convert-to-slave` and `+fix-slave-config`.
    fn must_correct(&self, replica: &Entry, now: Ms) -> bool {
        let report = replica.report;
        let (since, patience) = if report.is_primary && self.heir() != Some(replica.place) {
            (report.role_since, STRAY_PATIENCE)
        } else if !report.is_primary && report.upstream != Some(self.primary.place) {
            (report.upstream_since, self.failover_timeout)
        } else {
            return false;
        };
        self.primary_looks_sane(now) && now - since.max(replica.down_at.unwrap_or(since)) > patience
    }
}

impl World {
    /// A server refuses `INFO` until it has admitted Sentinels.
    pub(super) fn read_reports(&mut self, at: usize, shard: u32) {
        for place in self.watch(at, shard).places() {
            let entry = self.watch(at, shard).entry(place);
            if let Some(server) = self.linked_server(at, &entry)
                && self.servers[server].plain.admits_sentinels
                && self.is_report_due(at, place)
            {
                self.read_report(at, place, server);
            }
        }
    }

    fn is_report_due(&mut self, at: usize, place: Place) -> bool {
        let (watch, now) = (self.watch(at, place.0), self.now);
        let entry = watch.entry(place);
        // No rounds run while all is calm, so the last report is taken to be of some time within the period.
        if entry.report.from.is_some() && now > entry.report_due + 2 * INFO_PERIOD && entry.connected_at < now
        {
            let age = self.dice.between(0, INFO_PERIOD);
            let entry = self.watch_mut(at, place.0).entry_mut(place);
            (entry.report.at, entry.report_due) = (now - age, now - age + INFO_PERIOD);
            return false;
        }
        let is_urgent = place != watch.primary.place
            && (watch.is_agreed_down || watch.failover.is_some() || entry.report.link_down_for != 0);
        now >= entry.report_due || (is_urgent && now - entry.report.at >= SECOND)
    }

    fn read_report(&mut self, at: usize, place: Place, server: usize) {
        let (shard, now) = (place.0, self.now);
        let before = self.watch(at, shard).entry(place).report;
        let report = self.report_of(&self.servers[server], before);
        let gist = |report: Report| (report.from, report.is_primary, report.upstream, report.link_is_up);
        if gist(report) != gist(before) {
            self.note_news();
        }
        self.operator.nodes_changed |= report.link_down_for > 0;
        let watch = self.watch_mut(at, shard);
        let entry = watch.entry_mut(place);
        (entry.report, entry.report_due) = (report, now + INFO_PERIOD);
        let (entry, primary) = (*entry, watch.primary.place);
        if place == primary {
            self.discover_replicas(at, server);
        } else if watch.must_correct(&entry, now) {
            self.send_replicaof(at, place, Some(primary));
        } else if report.is_primary {
            self.see_promotion(at, server);
        }
    }

    fn report_of(&self, server: &Server, before: Report) -> Report {
        let (node, now, is_primary) = (&server.plain, self.now, !server.is_replica());
        let upstream = node.upstream.and_then(|(upstream, _)| match upstream {
            Upstream::Name(place) => Some(place),
            Upstream::Address(ip) => Some(self.servers[self.server_with_ip(ip)?].place),
        });
        let keeps_role = is_primary == before.is_primary;
        let keeps_upstream = keeps_role && upstream == before.upstream;
        Report {
            from: Some(server.process),
            at: now,
            is_primary,
            role_since: if keeps_role { before.role_since } else { now },
            upstream,
            upstream_since: if keeps_upstream {
                before.upstream_since
            } else {
                now
            },
            link_is_up: server.link_is_up(),
            link_down_for: match node.down_since {
                _ if is_primary || server.link_is_up() => 0,
                Some(since) => (now - since) / SECOND * SECOND,
                None => -SECOND,
            },
            offset: if is_primary {
                before.offset
            } else {
                node.dataset.offset()
            },
        }
    }

    fn discover_replicas(&mut self, at: usize, primary: usize) {
        let (server, now) = (&self.servers[primary], self.now);
        for place in Vec::from_iter(server.plain.followers.values().map(|(place, _)| *place)) {
            if self.has_name(place) && !self.watch(at, place.0).places().contains(&place) {
                let replicas = &mut self.watch_mut(at, place.0).replicas;
                replicas.push(Entry::new(place, false, now));
                self.note_news();
            }
        }
    }

    /// One transaction with `REPLICAOF` and `CLIENT KILL`. A server that has not admitted Sentinels refuses it.
    pub(super) fn send_replicaof(&mut self, at: usize, place: Place, primary: Option<Place>) {
        let linked = self.linked_server(at, &self.watch(at, place.0).entry(place));
        let obeys = |node: &Node| node.admits_sentinels && !node.refuses_demotion;
        let Some(server) = linked.filter(|it| obeys(&self.servers[*it].plain)) else {
            return;
        };
        let sentinel = &self.sentinels.running[at];
        let (name, port) = (sentinel.name(), sentinel.briefing.wire.transport.bus_port());
        let target = primary.map_or("NO ONE".into(), pod_name);
        say!(self, "{name} sends {}: REPLICAOF {target}", pod_name(place));
        match primary {
            Some(primary) => self.follow_address(server, (Upstream::Name(primary), port)),
            None => {
                self.check_heir_of_sentinels(server);
                self.stop_following(server);
            }
        }
        self.close_clients(server);
        self.stir_bus();
    }
}
