//! What goes wrong, and what people change meanwhile.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use valkey_tls_operator::api::cert_manager::IssuerRef;
use valkey_tls_operator::api::{Rollout, Strategy, Tls, Window};
use valkey_tls_operator::model::names::{APPROVE_ROOT, DISCARD_SHARDS, SWITCHOVER_REQUESTED};
use valkey_tls_operator::topology::cluster::Failover;

use crate::certificates::CaChange;
use crate::dice::Dice;
use crate::kubernetes::{Damage, Flaw, PodEvent, Template};
use crate::logins::Entry;
use crate::observe::MAXMEMORY;
use crate::private_ca::PrivateChange;
use crate::sentinel::{Count, Split};
use crate::valkey::{BAD_SETTING, LOCKING_SETTING, Server, locks_out};
use crate::world::{Event, Ms, Place, SECOND, World, say, timestamp};

/// How unreliable everything is. A `u32` is a chance in percent.
#[derive(Clone, Debug)]
pub struct Weather {
    /// At each step.
    pub operator_deaths: u32,
    /// The request is lost, or its reply is.
    pub failed_steps: u32,
    /// The operator dies between a setting that shuts it out and the undo.
    pub failed_undos: u32,
    pub stale_reads: u32,
    pub stale_mounts: u32,
    pub stale_dns: u32,
    pub slow_gossip: u32,
    pub slow_pods: u32,
    pub address_reuse: u32,
    pub longest_sync: Ms,
    pub slowest_wake: Ms,
    pub clients_write: bool,
}

impl Default for Weather {
    fn default() -> Weather {
        Weather {
            operator_deaths: 0,
            failed_steps: 0,
            failed_undos: 0,
            stale_reads: 0,
            stale_mounts: 0,
            stale_dns: 0,
            slow_gossip: 0,
            slow_pods: 0,
            address_reuse: 0,
            longest_sync: SECOND,
            slowest_wake: SECOND,
            clients_write: true,
        }
    }
}

impl Weather {
    pub fn random(dice: &mut Dice) -> Weather {
        Weather {
            operator_deaths: dice.pick(&[0, 0, 2, 8]),
            failed_steps: dice.pick(&[0, 0, 3, 15]),
            failed_undos: dice.pick(&[0, 100]),
            stale_reads: dice.pick(&[0, 0, 10, 40]),
            stale_mounts: dice.pick(&[0, 10, 60]),
            stale_dns: dice.pick(&[0, 0, 60]),
            slow_gossip: dice.pick(&[0, 0, 30, 70]),
            slow_pods: dice.pick(&[0, 0, 25]),
            address_reuse: dice.pick(&[0, 50, 100]),
            longest_sync: dice.pick(&[SECOND, SECOND, 20 * SECOND]),
            slowest_wake: dice.pick(&[100, SECOND, 2 * SECOND]),
            clients_write: dice.percent(90),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Listening {
    Plaintext,
    Tls { port: i32, mutual: bool },
    Both,
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    DeletePod(Place),
    KillContainer(Place),
    LoseMachine(Place),
    LoseVolume(Place),
    DeleteAllPods,
    Drain(Place),
    /// From every other node and from the operator.
    CutOff(Place, Ms),
    HideFromOperator(Place, Ms),
    Split(Split),
    /// The other Sentinels' links to this one lead to a stranger.
    Misdirect(Place),
    /// Somebody runs `CLUSTER FAILOVER` or, outside cluster mode, `FAILOVER`.
    FailOver(Place),
    KillOperator(Ms),
    StallCache,
    StopKubelet(Place, Ms),
    /// While no operator runs, since one that does restores it from memory.
    DamageState(Damage),
    RefuseWrites(Ms),
    /// Outside cluster mode: the annotation of a shard's StatefulSet, or its client Service.
    DeleteAppointment(u32),
    DeleteService(u32),

    Renew,
    ChangeCa(CaChange),
    GarbleSource,
    SwapSource,
    PeerSecret(bool),
    Private(PrivateChange),
    Listen(Listening),
    Strategy(Strategy),

    Shards(i32),
    Replicas(i32),
    MinReplicas(u32),
    Sentinels(Option<Count>),
    /// Somebody asks the operator for one, in one shard or in all.
    Switchover(Option<u32>),
    NewImage(Flaw),
    /// To the last image without a flaw.
    RevertImage,
    Set(&'static str, Option<i32>),
    User(&'static str, Entry),
    /// One edit that changes both locks: mutual TLS in place of all users, or the other way round.
    SwapLocks(Entry),
    Pause(bool),
    Windows(bool),
}

impl Fault {
    /// Something that a person, or cert-manager, does on purpose.
    pub fn random_change(dice: &mut Dice) -> Fault {
        use CaChange::*;
        let tls = Listening::Tls {
            port: dice.pick(&[6379, 6379, 6380]),
            mutual: dice.percent(30),
        };
        let entry = dice.pick(&[
            Entry::Password,
            Entry::Password,
            Entry::NoSecret,
            Entry::BadRule,
            Entry::Certificate,
        ]);
        match dice.between(0, 30) {
            0..=3 => Fault::Renew,
            4..=8 => Fault::ChangeCa(dice.pick(&[Unrelated, Unrelated, NewKey, NewKey, SameKey, Indistinct])),
            9 => dice.pick(&[Fault::GarbleSource, Fault::SwapSource]),
            10 => Fault::PeerSecret(dice.percent(70)),
            11..=13 => Fault::Listen(dice.pick(&[Listening::Plaintext, Listening::Both, tls, tls])),
            14 => Fault::Strategy(dice.pick(&[Strategy::Reload, Strategy::RollingRestart])),
            15 | 16 => Fault::Shards(dice.between(1, 4) as i32),
            17 | 18 => Fault::Replicas(dice.between(0, 2) as i32),
            19 | 20 => {
                Fault::NewImage(dice.pick(&[Flaw::None, Flaw::None, Flaw::NeverStarts, Flaw::NeverSyncs]))
            }
            21 => dice.pick(&[
                Fault::RevertImage,
                Fault::Set(BAD_SETTING, Some(1)),
                Fault::Set(BAD_SETTING, None),
            ]),
            22 => dice.pick(&[
                Fault::Set("hz", Some(20)),
                Fault::Set("hz", None),
                Fault::Set(MAXMEMORY, Some(7000)),
            ]),
            23 => dice.pick(&[
                Fault::Set(LOCKING_SETTING, Some(1)),
                Fault::Set(BAD_SETTING, Some(1)),
            ]),
            24 => Fault::Set("requirepass", dice.pick(&[None, Some(1), Some(2)])),
            25 | 26 => Fault::User(dice.pick(&["admin", "app", "default"]), entry),
            27 => Fault::User(
                dice.pick(&["admin", "admin", "app"]),
                dice.pick(&[Entry::Absent, Entry::Disabled]),
            ),
            28 | 29 => Fault::SwapLocks(entry),
            _ => dice.pick(&[
                Fault::Pause(true),
                Fault::Pause(true),
                Fault::Pause(false),
                Fault::Windows(true),
            ]),
        }
    }

    pub fn random_accident(dice: &mut Dice, shards: u32, replicas: u32) -> Fault {
        let place = (
            dice.between(0, i64::from(shards) - 1) as u32,
            dice.between(0, replicas.into()) as u32,
        );
        let time = dice.pick(&[3, 10, 25, 100]) * SECOND;
        match dice.between(0, 22) {
            0..=2 => Fault::DeletePod(place),
            3..=5 => Fault::KillContainer(place),
            6 | 7 => Fault::LoseMachine(place),
            8 => dice.pick(&[Fault::LoseVolume(place), Fault::DeleteAllPods]),
            9 | 10 => Fault::Drain(place),
            11 => Fault::CutOff(place, time),
            12 | 13 => Fault::HideFromOperator(place, time),
            14 | 15 => Fault::FailOver(place),
            16 | 17 => Fault::KillOperator(time),
            18 => Fault::StopKubelet(place, time * 6),
            19 | 20 => Fault::DamageState(dice.pick(&[
                Damage::Deleted,
                Damage::Deleted,
                Damage::StateGarbled,
                Damage::KeysGarbled,
            ])),
            21 => Fault::RefuseWrites(time * 3),
            _ => Fault::StallCache,
        }
    }
}

pub fn listen(tls: &mut Tls, how: Listening) {
    tls.enabled = Some(how != Listening::Plaintext);
    tls.allow_plaintext = Some(how == Listening::Both);
    (tls.port, tls.require_client_certificate) = match how {
        Listening::Tls { port, mutual } => (Some(port), Some(mutual)),
        Listening::Plaintext | Listening::Both => (Some(6380), None),
    };
}

pub fn swap_source(tls: &mut Tls) {
    tls.issuer_ref = tls.issuer_ref.is_none().then(|| IssuerRef {
        name: "ca".into(),
        kind: None,
        group: None,
    });
    tls.existing_secret = tls.issuer_ref.is_none().then(|| "tls".into());
}

impl World {
    pub fn edit_tls(&mut self, change: impl FnOnce(&mut Tls)) {
        self.edit(|cluster| change(cluster.spec.tls.get_or_insert_default()));
    }

    fn edit_rollout(&mut self, change: impl FnOnce(&mut Rollout)) {
        self.edit(|cluster| change(cluster.spec.rollout.get_or_insert_default()));
    }

    fn want_template(&mut self, template: Template) {
        self.kubernetes.wanted_template = template;
        self.ledger.allow_restart();
        self.notify_operator();
    }

    fn mark_struck(&mut self, place: Place, is_struck: bool) {
        self.pod_mut(place)
            .into_iter()
            .for_each(|pod| pod.is_struck = is_struck);
    }

    /// The operator sees all of these changes at once, and the checks must not take a step between for a spec.
    pub fn in_one_edit(&mut self, changes: impl FnOnce(&mut World)) {
        let ledger = &self.ledger;
        let before = (
            ledger.admitted.clone(),
            ledger.admitted_by_server_root.clone(),
            ledger.client_roots.clone(),
        );
        changes(self);
        let ledger = &mut self.ledger;
        (
            ledger.admitted,
            ledger.admitted_by_server_root,
            ledger.client_roots,
        ) = before;
        self.note_spec();
    }

    fn swap_locks(&mut self, entry: Entry) {
        self.in_one_edit(|world| world.swap_locks_in_steps(entry));
    }

    fn swap_locks_in_steps(&mut self, entry: Entry) {
        let has_users = !self.logins.entries.is_empty();
        for name in self.logins.entries.clone().into_keys() {
            self.set_user(name, Entry::Absent);
        }
        if !has_users {
            self.set_user("admin", entry);
        }
        self.edit_tls(|tls| {
            listen(
                tls,
                Listening::Tls {
                    port: 6379,
                    mutual: has_users,
                },
            )
        });
    }

    pub fn strike(&mut self, fault: Fault) {
        use Fault::*;
        say!(self, "=== {fault:?}");
        if let DeletePod(place)
        | KillContainer(place)
        | LoseMachine(place)
        | LoseVolume(place)
        | CutOff(place, _) = fault
        {
            self.ledger.note_blow(place.0, self.now);
        }
        if let DeletePod(place) | LoseMachine(place) | LoseVolume(place) = fault {
            self.mark_struck(place, true);
        }
        match fault {
            DeletePod(place) => self.delete_pod(place),
            KillContainer(place) => {
                let was_struck = self.pod(place).is_some_and(|pod| pod.is_struck);
                self.mark_struck(place, true);
                self.kill_container(place);
                self.mark_struck(place, was_struck);
            }
            LoseMachine(place) => self.lose_machine(place),
            LoseVolume(place) if self.pod(place).is_some() => {
                self.kubernetes.doomed_claims.push(place);
                self.remove_pod(place);
            }
            LoseVolume(_) => {}
            DeleteAllPods => {
                for place in self
                    .kubernetes
                    .pods
                    .iter()
                    .map(|pod| pod.place)
                    .collect::<Vec<_>>()
                {
                    self.strike(DeletePod(place));
                }
            }
            Drain(place) => {
                self.pod_mut(place)
                    .into_iter()
                    .for_each(|pod| pod.draining = true);
                self.tell_pod(place, 100, 2 * SECOND, PodEvent::Drain);
                self.ledger.allow_restart();
                self.notify_operator();
            }
            Split(split) => self.split(split),
            Misdirect(place) => self.misdirect_fellows(place),
            CutOff(place, time) => {
                if let Some(at) = self.sentinel_at(place) {
                    self.sentinels.running[at].reach.cut_off_until = self.now + time;
                    self.stir_bus();
                }
                if let Some(at) = self.server_at(place) {
                    self.servers[at].cut_off_until = self.now + time;
                    if self.is_plain() {
                        self.silence_links(at);
                    } else {
                        self.break_links_from(self.servers[at].process, true);
                    }
                    self.stir_bus();
                }
            }
            HideFromOperator(place, time) => {
                if let Some(at) = self.sentinel_at(place) {
                    self.sentinels.running[at].hidden_until = self.now + time;
                    self.stir_bus();
                }
                if let Some(at) = self.server_at(place) {
                    self.servers[at].hidden_until = self.now + time;
                    self.stir_bus();
                }
            }
            FailOver(place) if self.is_plain() => {
                if let Some(at) = self.server_at(place) {
                    self.fail_over_by_hand(at).ok();
                }
            }
            FailOver(place) => {
                self.spread_last_import();
                if let Some(at) = self.server_at(place) {
                    self.fail_over(at, Failover::Graceful).ok();
                }
            }
            KillOperator(time) => self.kill_operator(time),
            StallCache => self.stall_a_cache(),
            StopKubelet(place, time) => self.stop_kubelet(place, time),
            DamageState(_) if self.kubernetes.sets.is_empty() || self.kubernetes.damage.is_some() => {}
            DamageState(damage) => {
                self.kill_operator(5 * SECOND);
                (self.kubernetes.damage, self.ledger.has_lost_state) = (Some(damage), true);
            }
            RefuseWrites(time) => {
                self.kubernetes.writes_refused_until = self.now + time;
                self.at(self.now + time, Event::Bus);
            }
            DeleteAppointment(shard) => {
                self.note_lost_record(shard);
                if let Some(set) = self.kubernetes.sets.get_mut(&shard) {
                    set.appointment = None;
                }
                self.notify_operator();
            }
            DeleteService(shard) => {
                self.kubernetes.services.remove(&shard);
                self.notify_operator();
            }

            Renew => self.renew(),
            ChangeCa(change) => self.change_ca(change),
            GarbleSource => {
                self.pki.source_is_garbled = true;
                self.notify_operator();
            }
            SwapSource => {
                self.edit_tls(swap_source);
                self.change_ca(CaChange::Unrelated);
                self.renew();
            }
            PeerSecret(present) => self.change_peer_leaf(present),
            Private(change) => self.change_private_cas(change),
            Listen(how) => self.edit_tls(|tls| listen(tls, how)),
            Strategy(strategy) => {
                self.edit_tls(|tls| tls.rotation.get_or_insert_default().strategy = Some(strategy))
            }

            Shards(shards) => self.edit(|cluster| cluster.spec.shards = shards),
            Replicas(replicas) => self.edit(|cluster| cluster.spec.replicas = Some(replicas)),
            MinReplicas(count) => {
                self.min_replicas = count;
                self.edit(|_| {});
            }
            Sentinels(count) => self.want_sentinels(count),
            Switchover(shard) => {
                let shard = shard.map_or(String::new(), |shard| format!(" {shard}"));
                self.annotate(SWITCHOVER_REQUESTED, format!("{}{shard}", timestamp(self.now)));
            }
            NewImage(flaw) => {
                let template = Template {
                    version: self.serial(),
                    flaw,
                };
                self.ledger.templates.push(template);
                self.want_template(template);
            }
            RevertImage if self.kubernetes.wanted_template.flaw == Flaw::None => {}
            RevertImage => {
                let sound = self
                    .ledger
                    .templates
                    .iter()
                    .rfind(|template| template.flaw == Flaw::None);
                self.want_template(sound.copied().unwrap_or_default());
            }
            Set(name, value) => {
                self.ledger.allow_restart();
                self.edit(|cluster| {
                    let config = cluster.spec.config.get_or_insert_default();
                    config.remove(name);
                    config.extend(value.map(|value| (name.into(), IntOrString::Int(value))));
                });
            }
            User(name, entry) => self.set_user(name, entry),
            SwapLocks(entry) => self.swap_locks(entry),
            Pause(paused) => self.edit_rollout(|rollout| rollout.paused = Some(paused)),
            Windows(limited) => {
                let window = Window {
                    schedule: "0 2 * * *".into(),
                    duration: "2h".into(),
                    time_zone: None,
                };
                self.edit_rollout(|rollout| rollout.windows = limited.then(|| vec![window]));
            }
        }
    }

    pub fn end_bad_weather(&mut self) {
        say!(self, "=== faults stop");
        self.weather = Weather {
            operator_deaths: 0,
            failed_steps: 0,
            failed_undos: 0,
            stale_reads: 0,
            ..self.weather.clone()
        };
    }

    /// Ends the faults, and mends what only a person can.
    pub fn calm_down(&mut self) {
        self.restore_client_bundle();
        self.end_bad_weather();
        let (config, rollout) = (
            self.wanted_config().clone(),
            self.resource.spec.rollout.clone().unwrap_or_default(),
        );
        let mends = [
            (
                self.kubernetes.wanted_template.flaw != Flaw::None,
                Fault::RevertImage,
            ),
            (self.pki.source_is_garbled, Fault::Renew),
            (config.contains_key(BAD_SETTING), Fault::Set(BAD_SETTING, None)),
            (
                config.contains_key(LOCKING_SETTING),
                Fault::Set(LOCKING_SETTING, None),
            ),
            (config.contains_key(MAXMEMORY), Fault::Set(MAXMEMORY, Some(20000))),
            (rollout.paused == Some(true), Fault::Pause(false)),
            (rollout.windows.is_some(), Fault::Windows(false)),
        ];
        mends
            .into_iter()
            .filter(|(needed, _)| *needed)
            .for_each(|(_, mend)| self.strike(mend));
        for (name, rules) in self.read_users() {
            let Some((&name, &entry)) = self.logins.entries.get_key_value(name.as_str()) else {
                continue;
            };
            if rules.is_err() || entry == Entry::BadRule {
                self.strike(Fault::User(name, Entry::Password));
            }
        }
    }

    /// A node on a port that nothing remembers, since the state was lost in the middle of a switch.
    fn left_behind(&self) -> Option<Place> {
        let stored = self
            .kubernetes
            .state
            .transport
            .filter(|_| self.ledger.has_lost_state)?;
        let is_left = |server: &&Server| {
            server.wire.transport != stored
                && !self.operator_reaches(server)
                && self.pod(server.place).is_some_and(|pod| pod.deleted_at.is_none())
        };
        self.servers.iter().find(is_left).map(|server| server.place)
    }

    /// Does what status asks of a person, where the operator will not act. Returns whether there was anything.
    pub fn follow_advice(&mut self) -> bool {
        let problems = self.operator.last_plan.problems.clone();
        let advises = |words: &str| problems.iter().any(|note| note.message.contains(words));
        if advises("Undo them over its unix socket")
            || self.ledger.has_lost_state && self.servers.iter().any(|server| locks_out(&server.settings))
        {
            say!(self, "=== somebody undoes the setting by hand");
            self.servers
                .iter_mut()
                .for_each(|server| drop(server.settings.config.remove(LOCKING_SETTING)));
        } else if advises("Take both changes back") {
            say!(self, "=== somebody restores the serving Secret");
            self.kubernetes.damage = None;
        } else if advises("Remove spec.sentinel") {
            self.strike(Fault::Sentinels(None));
        } else if advises(DISCARD_SHARDS) {
            say!(self, "=== somebody lets the surplus shards go with their keys");
            self.annotate(DISCARD_SHARDS, self.spec.discard.token.clone());
        } else if let Some(root) = self.operator.last_plan.awaited_root.clone() {
            say!(self, "=== somebody approves {root}");
            self.annotate(APPROVE_ROOT, root);
        } else if let Some(place) = self.left_behind() {
            self.strike(Fault::DeletePod(place));
        } else {
            return false;
        }
        self.notify_operator();
        true
    }
}
