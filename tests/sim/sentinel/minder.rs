//! The loop of `minder.sh`, which runs beside each server and needs no operator.

use valkey_tls_operator::model::sentinel::Quorum;
use valkey_tls_operator::model::state::StoredState;

use super::{NO_SHARD, Watch};
use crate::plain::Upstream;
use crate::valkey::Link;
use crate::world::{Ms, Place, SECOND, World, pod_name, say};

const DOUBTS_TO_STEP_DOWN: u32 = 3;
const DOUBTS_IN_A_SWITCH: u32 = 12;
const ASSURANCES_TO_RESUME: u32 = 4;
/// After so many turns with no link, a replica asks whether it has missed a failover.
const PATIENCE: u32 = 10;
/// It sleeps for a second, and rounds come a little less than that apart.
const TURN: Ms = 600;
const HOLD: Ms = 2500;

/// `minder.env`
#[derive(Clone, Copy, PartialEq)]
pub struct MinderSettings {
    pub replicas: usize,
    pub has_quorum: bool,
    sentinels: u32,
    port: u16,
}

#[derive(Clone, Copy, Default)]
pub struct Minder {
    due: Ms,
    /// It has spent this turn's time on Sentinels that do not answer.
    has_waited: bool,
    has_admitted: bool,
    is_holding: bool,
    /// The Sentinel with the highest epoch that it has heard names another primary.
    is_replaced: bool,
    newest_epoch: u64,
    pub had_replica: bool,
    most_in_reach: usize,
    /// The settings that it last read, and since when they are those.
    pub settings: Option<(MinderSettings, Ms)>,
    doubts: u32,
    assurances: u32,
    turns_unlinked: u32,
}

enum Answer<'a> {
    Given { watch: &'a Watch, has_quorum: bool },
    Refusal,
    Silence,
}

/// What `find_primary` comes to.
#[derive(Clone, Copy, PartialEq)]
enum Finding {
    NoQuorum,
    Itself,
    Other(Place),
    /// It names another, and does not hear from that.
    Unclear,
}

impl Minder {
    fn note_decision(&mut self, epoch: u64, finding: Finding) {
        (self.is_replaced, self.newest_epoch) = match finding {
            Finding::Itself if epoch > self.newest_epoch => (false, epoch),
            Finding::Other(_) if epoch >= self.newest_epoch => (true, epoch),
            _ => return,
        };
    }
}

impl World {
    /// What the operator would write into the serving Secret now.
    pub fn minder_settings_for(&self, state: &StoredState) -> Option<MinderSettings> {
        let quorum = state.sentinels.as_ref()?.quorum;
        let asked = self
            .spec
            .sentinel
            .as_ref()
            .filter(|_| quorum != Quorum::NotExpected);
        Some(MinderSettings {
            has_quorum: quorum == Quorum::Reached,
            replicas: self.spec.replicas as usize,
            sentinels: asked.map_or(0, |wanted| wanted.replicas),
            port: state.transport?.bus_port(),
        })
    }

    fn mounted_minder_settings(&self, place: Place) -> Option<MinderSettings> {
        self.pod(place)?.mount.as_ref()?.minder
    }

    /// It runs while its settings are mounted, and can do nothing until the server has its user.
    pub(super) fn run_minders(&mut self) {
        for at in 0..self.servers.len() {
            let Some(settings) = self.mounted_minder_settings(self.servers[at].place) else {
                self.servers[at].plain.minder = None;
                continue;
            };
            let node = &mut self.servers[at].plain;
            let mut minder = *node.minder.get_or_insert_default();
            if self.now >= minder.due && node.knows_sentinels {
                minder.due = self.now + TURN;
                node.refuses_hellos &= node.held_until > self.now && !node.is_paused;
                minder.settings.take_if(|(read, _)| *read != settings);
                minder.settings.get_or_insert((settings, self.now));
                if self.servers[at].is_replica() {
                    self.mind_replica(at, &mut minder, settings);
                    minder.is_replaced = false;
                } else {
                    self.mind_primary(at, &mut minder, settings);
                }
                self.servers[at].plain.minder = Some(minder);
            }
        }
    }

    /// Each Sentinel in turn, as a server's minder meets it.
    fn answers_to_minder(&self, at: usize, settings: MinderSettings) -> Vec<Answer<'_>> {
        let server = &self.servers[at];
        let mount = self.pod(server.place).unwrap().mount.as_ref().unwrap();
        let wire = mount.wire.as_ref().filter(|wire| wire.transport.has_tls());
        let loaded = wire.and_then(|wire| mount.load(wire.files.as_ref()?));
        let ask = |place: Place| {
            let Some(sentinel) = self.sentinel_at(place).map(|it| &self.sentinels.running[it]) else {
                return Answer::Refusal;
            };
            if !self.resolves(place) || !server.reach().meets(sentinel.reach, self.now) {
                return Answer::Silence;
            }
            let watch = sentinel.watches.get(&server.place.0);
            match watch.filter(|_| self.shake_hands(loaded.as_ref(), sentinel.loaded.as_ref())) {
                Some(watch) => Answer::Given {
                    watch,
                    has_quorum: sentinel.has_quorum(),
                },
                None => Answer::Refusal,
            }
        };
        (0..settings.sentinels)
            .map(|ordinal| ask((NO_SHARD, ordinal)))
            .collect()
    }

    /// The first Sentinel with a quorum has the word. Also returns how long the silent ones before it took.
    fn find_primary(&self, at: usize, minder: &mut Minder, settings: MinderSettings) -> (Finding, Ms) {
        let mut waited = 0;
        for answer in self.answers_to_minder(at, settings) {
            match answer {
                Answer::Refusal => {}
                Answer::Silence => waited += SECOND,
                Answer::Given { watch, has_quorum } => {
                    let finding = finding_in(watch, self.servers[at].place);
                    minder.note_decision(watch.epoch, finding);
                    let is_behind = matches!(finding, Finding::Other(_)) && watch.epoch < minder.newest_epoch;
                    if has_quorum && !is_behind {
                        return (finding, waited);
                    }
                }
            }
        }
        (Finding::NoQuorum, waited)
    }

    fn is_named_by_most(&self, at: usize, settings: MinderSettings) -> bool {
        let place = self.servers[at].place;
        let names_it =
            |answer: &&Answer| matches!(answer, Answer::Given { watch, .. } if watch.primary.place == place);
        let answers = self.answers_to_minder(at, settings);
        2 * answers.iter().filter(names_it).count() > answers.len()
    }

    fn mind_primary(&mut self, at: usize, minder: &mut Minder, settings: MinderSettings) {
        let (node, now) = (&self.servers[at].plain, self.now);
        let followers = node.followers.values();
        let in_reach = followers.filter(|(_, heard)| now - heard < 3 * SECOND).count();
        minder.had_replica |= in_reach > 0;
        let limit = if node.is_paused || !minder.had_replica {
            DOUBTS_IN_A_SWITCH
        } else {
            DOUBTS_TO_STEP_DOWN
        };
        minder.most_in_reach = minder.most_in_reach.max(in_reach);
        let has_all_replicas = in_reach >= settings.replicas.max(minder.most_in_reach);
        self.servers[at].plain.refuses_demotion |= !has_all_replicas;
        let (finding, wait) = if has_all_replicas {
            (Finding::Itself, 0)
        } else {
            self.find_primary(at, minder, settings)
        };
        minder.has_waited = wait > 0 && !minder.has_waited;
        if minder.has_waited {
            minder.due = now + wait.max(TURN);
        } else {
            minder.assurances = match finding {
                _ if has_all_replicas => 0,
                Finding::Itself => minder.assurances + 1,
                Finding::Unclear => minder.assurances,
                Finding::NoQuorum | Finding::Other(_) => 0,
            };
            let is_assured = has_all_replicas || minder.assurances >= ASSURANCES_TO_RESUME;
            if is_assured {
                (minder.is_replaced, minder.most_in_reach) = (false, in_reach);
            }
            (minder.is_holding, minder.doubts) = match finding {
                Finding::NoQuorum => (
                    minder.is_replaced || (minder.had_replica && settings.has_quorum),
                    0,
                ),
                Finding::Itself | Finding::Unclear => (minder.is_holding && !is_assured, 0),
                Finding::Other(_) => (true, minder.doubts + 1),
            };
        }
        if let Finding::Other(primary) = finding
            && minder.doubts >= limit
        {
            self.step_down(at, primary, settings);
        } else if minder.is_holding {
            self.hold_writes(at, now + HOLD + if minder.has_waited { wait } else { 0 });
        }
    }

    fn hold_writes(&mut self, at: usize, until: Ms) {
        if self.servers[at].plain.held_until <= self.now {
            say!(self, "the minder of {} holds writes", self.servers[at].name());
            self.note_news();
        }
        let node = &mut self.servers[at].plain;
        (node.held_until, node.refuses_hellos) = (until, !node.is_paused);
    }

    fn step_down(&mut self, at: usize, primary: Place, settings: MinderSettings) {
        self.close_clients(at);
        self.follow_name(at, primary, settings);
        let node = &mut self.servers[at].plain;
        (node.is_paused, node.held_until) = (false, 0);
    }

    fn follow_name(&mut self, at: usize, primary: Place, settings: MinderSettings) {
        let upstream = (Upstream::Name(primary), settings.port);
        if self.servers[at].plain.upstream != Some(upstream) {
            say!(
                self,
                "the minder of {} follows {}",
                self.servers[at].name(),
                pod_name(primary)
            );
            self.follow_address(at, upstream);
        }
    }

    fn mind_replica(&mut self, at: usize, minder: &mut Minder, settings: MinderSettings) {
        (minder.is_holding, minder.had_replica, minder.doubts) = (false, false, 0);
        minder.most_in_reach = 0;
        let server = &mut self.servers[at];
        server.plain.refuses_demotion = false;
        if std::mem::take(&mut server.plain.is_paused) {
            server.plain.held_until = 0;
        }
        let turns_unlinked = std::mem::take(&mut minder.turns_unlinked);
        let asks = if server.link_is_up() {
            if !std::mem::replace(&mut minder.has_admitted, true) {
                (server.serves_replicas, server.plain.admits_sentinels) = (true, true);
                self.stir_bus();
            }
            false
        } else if matches!(server.link, Link::Syncing { .. }) {
            false
        } else if server.plain.upstream.is_none() {
            true
        } else {
            minder.turns_unlinked = turns_unlinked + 1;
            minder.turns_unlinked.is_multiple_of(PATIENCE)
        };
        if asks
            && let (Finding::Other(primary), _) = self.find_primary(at, minder, settings)
            && !self.is_named_by_most(at, settings)
        {
            self.follow_name(at, primary, settings);
        }
    }
}

/// Another server counts if its flags are `master` alone, it has a run id, and it reports that role.
fn finding_in(watch: &Watch, own: Place) -> Finding {
    let primary = &watch.primary;
    let has_no_flag = !primary.is_down && primary.connection.is_some() && watch.failover.is_none();
    if primary.place == own {
        Finding::Itself
    } else if has_no_flag && primary.report.from.is_some() && primary.report.is_primary {
        Finding::Other(primary.place)
    } else {
        Finding::Unclear
    }
}
