//! The API server, the StatefulSet controller, kubelet, disruption budgets and volumes.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use valkey_tls_operator::api::TrustedFor;
use valkey_tls_operator::model::appointment::Appointment;
use valkey_tls_operator::model::roots::marks;
use valkey_tls_operator::model::sentinel::Briefing;
use valkey_tls_operator::model::state::{Settings, StoredState};
use valkey_tls_operator::model::wire::{Files, Wire};
use valkey_tls_operator::plan::snapshot::MountRefresh;

use crate::certificates::{Loaded, index};
use crate::faults::Fault;
use crate::plain::Services;
use crate::sentinel::{MinderSettings, is_sentinel};
use crate::valkey::{Disk, Ending, Link};
use crate::world::{self, HOUR, MINUTE, Ms, Place, SECOND, World, pod_name, say, timestamp};

pub type Uid = u32;
/// The last byte of an address.
pub type Ip = u8;

const GRACE_PERIOD: Ms = 30 * SECOND;
/// How long a stopping primary waits for the operator to hand its shard over.
const HANDOVER_WAIT: Ms = 5 * SECOND;
/// A stopping Sentinel waits for its Service to drop it.
const SENTINEL_LINGERS: Ms = 2 * SECOND;

pub enum Event {
    SyncStatefulSets,
    Pod(Uid, PodEvent),
}

#[derive(Clone, Copy)]
pub enum PodEvent {
    /// It gets its volumes and its address.
    SetUp,
    StartContainer,
    ReportStatus,
    SyncMount {
        prompted: bool,
    },
    /// The stopping server looks whether it may exit.
    Stop,
    Remove,
    /// `kubectl drain` tries an eviction.
    Drain,
    /// Kubernetes notices that the machine is gone, and later deletes the pod.
    MarkUnready,
    Delete,
    KubeletReturns,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Flaw {
    #[default]
    None,
    NeverStarts,
    NeverSyncs,
}

/// A pod template.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Template {
    pub version: u32,
    pub flaw: Flaw,
}

#[derive(Clone)]
pub struct StatefulSet {
    pub size: u32,
    pub template: Template,
    /// The size and template that its controller has seen.
    pub seen: Option<(u32, Template)>,
    pub appointment: Option<Appointment>,
}

#[derive(Clone)]
pub struct Pod {
    pub place: Place,
    pub uid: Uid,
    pub template: Template,
    pub ip: Option<Ip>,
    pub mount: Option<Rc<Mount>>,
    /// The config file of its last server has the user `_replicated`.
    pub is_marked_replicated: bool,
    pub machine_is_lost: bool,
    /// Until then its server runs on, and nothing else happens to it.
    pub kubelet_stopped_until: Ms,
    /// A fault is taking its server away.
    pub is_struck: bool,
    /// When whoever removes it looked at its shard.
    pub removal_decided_at: Option<Ms>,
    /// Until when a DNS cache gives an earlier address for its name.
    pub dns_stale_until: Ms,
    pub stale_dns_was_seen: bool,
    cannot_start: bool,
    mount_sync_is_due: bool,
    // What the API server shows.
    pub reported_ip: Option<Ip>,
    pub running_since: Option<Ms>,
    pub unready_since: Option<Ms>,
    pub deleted_at: Option<Ms>,
    pub draining: bool,
    pub in_trouble: bool,
    pub refresh: Option<MountRefresh>,
}

/// One version of the serving Secret, or of the Sentinels', as files.
#[derive(Default, PartialEq)]
pub struct Mount {
    pub wire: Option<Wire>,
    pub settings: Settings,
    pub revision: String,
    /// The shards whose first pod starts as a primary.
    pub standalone: BTreeSet<u32>,
    /// How often a lost state had been made again by then.
    pub rebuilds: u32,
    /// The real files by name, in a literal world.
    pub texts: BTreeMap<String, String>,
    /// With Sentinels, a server's pod has the first and a Sentinel's the second.
    pub minder: Option<MinderSettings>,
    pub briefing: Option<Briefing>,
    leaves: Vec<usize>,
    bundles: Vec<Bundle>,
}

#[derive(PartialEq)]
struct Bundle {
    name: String,
    roots: Vec<usize>,
    marks: BTreeMap<usize, TrustedFor>,
}

/// What has become of the serving Secret.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Damage {
    /// No new pod starts. Those that run keep their mounts.
    Deleted,
    StateGarbled,
    KeysGarbled,
}

#[derive(Default)]
pub struct Kubernetes {
    /// As last stored.
    pub state: StoredState,
    pub damage: Option<Damage>,
    /// Until then the API server refuses the operator's writes of Secrets.
    pub writes_refused_until: Ms,
    /// The shards whose budget allows no eviction of a Ready pod.
    pub closed_budgets: BTreeSet<u32>,
    pub claims: BTreeSet<Place>,
    pub files: Rc<Mount>,
    /// The version before, and when it was replaced.
    earlier_files: (Rc<Mount>, Ms),
    /// The CA ConfigMap.
    pub published: Vec<usize>,
    pub sets: BTreeMap<u32, StatefulSet>,
    pub pods: Vec<Pod>,
    pub services: Services,
    /// Volumes, or else the pods' `emptyDir`s, while no server has them open.
    pub disks: BTreeMap<Place, Disk>,
    pub doomed_claims: Vec<Place>,
    /// What the spec's pod fields amount to.
    pub wanted_template: Template,
    last_ip: Ip,
}

impl Mount {
    pub fn of(state: &StoredState, rebuilds: u32) -> Mount {
        Mount {
            rebuilds,
            texts: BTreeMap::new(),
            minder: None,
            briefing: None,
            wire: state.wire(),
            standalone: state.standalone.clone(),
            settings: state.settings.clone(),
            revision: state.revision_of(&state.settings),
            leaves: state
                .identities()
                .flat_map(|id| id.leaves())
                .map(|leaf| index(&leaf.id))
                .collect(),
            bundles: state
                .bundles()
                .map(|(name, roots)| Bundle {
                    name,
                    roots: roots.iter().map(|t| index(&t.root.fingerprint)).collect(),
                    marks: marks(&roots)
                        .into_iter()
                        .map(|(root, mark)| (index(root), mark))
                        .collect(),
                })
                .collect(),
        }
    }

    /// `None` if a file is missing.
    pub fn load(&self, files: &Files) -> Option<Loaded> {
        let (server, peer) = (index(&files.server), files.peer.as_deref().map(index));
        let bundle = self.bundles.iter().find(|bundle| bundle.name == files.trust)?;
        let mounted = peer
            .iter()
            .chain([&server])
            .all(|leaf| self.leaves.contains(leaf));
        mounted.then(|| Loaded {
            server,
            peer,
            roots: bundle.roots.clone(),
            marks: bundle.marks.clone(),
        })
    }
}

impl Pod {
    pub fn deletion_deadline(&self) -> Option<Ms> {
        self.deleted_at.map(|at| at + GRACE_PERIOD)
    }

    pub fn is_healthy(&self) -> bool {
        self.unready_since.is_none() && self.deleted_at.is_none()
    }
}

impl World {
    pub fn pod(&self, place: Place) -> Option<&Pod> {
        self.kubernetes.pods.iter().find(|pod| pod.place == place)
    }

    pub fn pod_mut(&mut self, place: Place) -> Option<&mut Pod> {
        self.kubernetes.pods.iter_mut().find(|pod| pod.place == place)
    }

    pub fn tell_pod(&mut self, place: Place, soonest: Ms, latest: Ms, event: PodEvent) {
        if let Some(uid) = self.pod(place).map(|pod| pod.uid) {
            self.within(soonest, latest, world::Event::Kubernetes(Event::Pod(uid, event)));
        }
    }

    pub fn store_state(&mut self, state: &StoredState) {
        let rebuilds = self.kubernetes.files.rebuilds + u32::from(self.kubernetes.damage.is_some());
        (self.kubernetes.state, self.kubernetes.damage) = (state.clone(), None);
        self.ledger.has_formed |= state.formed;
        self.ledger.has_reported_loss |= state.data_loss.is_some();
        self.notify_operator();
        let mut files = Mount::of(state, rebuilds);
        files.minder = self.minder_settings_for(state);
        if self.literal.is_some() {
            files.texts = self.render_serving_secret(state);
        }
        if files != *self.kubernetes.files {
            // A rebuild that comes to the same files leaves nobody behind.
            let stored = files.wire.as_ref().and_then(|wire| wire.files.as_ref());
            for server in self
                .servers
                .iter_mut()
                .filter(|server| server.wire.files.as_ref() == stored)
            {
                server.rebuilds = rebuilds;
            }
            let earlier = std::mem::replace(&mut self.kubernetes.files, Rc::new(files));
            self.kubernetes.earlier_files = (earlier, self.now);
            for at in 0..self.kubernetes.pods.len() {
                self.sync_mount_eventually(at);
            }
        }
    }

    pub fn sync_mount_eventually(&mut self, at: usize) {
        let pod = &mut self.kubernetes.pods[at];
        if !std::mem::replace(&mut pod.mount_sync_is_due, true) {
            let place = pod.place;
            self.tell_pod(
                place,
                45 * SECOND,
                90 * SECOND,
                PodEvent::SyncMount { prompted: false },
            );
        }
    }

    /// The Secret that a pod mounts, and the version before.
    fn secret_of(&self, at: usize) -> (Rc<Mount>, (Rc<Mount>, Ms)) {
        let (k, sentinels) = (&self.kubernetes, &self.sentinels);
        if is_sentinel(k.pods[at].place) {
            (sentinels.files.clone(), sentinels.earlier_files.clone())
        } else {
            (k.files.clone(), k.earlier_files.clone())
        }
    }

    /// Whether the Secret that a pod mounts is gone.
    fn lacks_secret(&self, place: Place) -> bool {
        if is_sentinel(place) {
            self.sentinels.files.briefing.is_none()
        } else {
            self.kubernetes.damage == Some(Damage::Deleted)
        }
    }

    /// kubelet's copy of the Secret, which may be a moment old.
    fn sync_mount(&mut self, at: usize) {
        let (files, (earlier, replaced_at)) = self.secret_of(at);
        let is_stale = self.now < replaced_at + 2 * SECOND
            && earlier.wire.is_some()
            && self.dice.percent(self.weather.stale_mounts);
        let mount = &mut self.kubernetes.pods[at].mount;
        if is_stale {
            mount.get_or_insert(earlier);
            self.sync_mount_eventually(at);
        } else if files.wire.is_some() || mount.is_none() {
            let is_for_minder = files.minder.is_some();
            *mount = Some(files);
            self.operator.nodes_changed = true;
            if is_for_minder {
                self.stir_bus();
            }
        }
    }

    pub fn sync_stateful_sets_soon(&mut self) {
        self.notify_operator();
        self.within(20, 400, world::Event::Kubernetes(Event::SyncStatefulSets));
    }

    pub fn on_kubernetes(&mut self, event: Event) {
        match event {
            Event::SyncStatefulSets => self.sync_stateful_sets(),
            Event::Pod(uid, event) => {
                if let Some(at) = self.kubernetes.pods.iter().position(|pod| pod.uid == uid) {
                    self.on_pod(at, event);
                }
            }
        }
    }

    fn sync_stateful_sets(&mut self) {
        let mut wanted = Vec::new();
        for (shard, set) in &mut self.kubernetes.sets {
            set.seen = Some((set.size, set.template));
            wanted.extend((0..set.size).map(|ordinal| ((*shard, ordinal), set.template)));
        }
        let places = self.kubernetes.pods.iter().map(|pod| pod.place);
        let surplus: Vec<_> = places
            .filter(|place| !wanted.iter().any(|(kept, _)| kept == place))
            .collect();
        surplus.into_iter().for_each(|place| self.delete_pod(place));
        for (place, template) in wanted {
            if self.pod(place).is_none() {
                self.create_pod(place, template);
            }
        }
        self.notify_operator();
    }

    fn create_pod(&mut self, place: Place, template: Template) {
        let uid = self.serial();
        say!(
            self,
            "pod {} is created as uid-{uid} from {template:?}",
            pod_name(place)
        );
        self.kubernetes
            .claims
            .extend((self.spec.is_persistent() && !is_sentinel(place)).then_some(place));
        self.kubernetes.pods.push(Pod {
            place,
            uid,
            template,
            ip: None,
            mount: None,
            is_marked_replicated: false,
            machine_is_lost: false,
            kubelet_stopped_until: -HOUR * 2,
            is_struck: false,
            removal_decided_at: None,
            dns_stale_until: 0,
            stale_dns_was_seen: false,
            cannot_start: false,
            mount_sync_is_due: false,
            reported_ip: None,
            running_since: None,
            unready_since: Some(self.now),
            deleted_at: None,
            draining: false,
            in_trouble: false,
            refresh: None,
        });
        let latest = if self.dice.percent(self.weather.slow_pods) {
            40 * SECOND
        } else {
            SECOND
        };
        self.tell_pod(place, 300, latest, PodEvent::SetUp);
    }

    fn free_ip(&mut self) -> Ip {
        let reuses = self.dice.percent(self.weather.address_reuse);
        let k = &mut self.kubernetes;
        let first = if reuses { 1 } else { k.last_ip % 250 + 1 };
        let ip = (first..=250)
            .chain(1..first)
            .find(|ip| k.pods.iter().all(|pod| pod.ip != Some(*ip)))
            .unwrap();
        if !reuses {
            k.last_ip = ip;
        }
        ip
    }

    fn on_pod(&mut self, at: usize, event: PodEvent) {
        let pod = &self.kubernetes.pods[at];
        let (place, is_deleted) = (pod.place, pod.deleted_at.is_some());
        match event {
            PodEvent::Drain if !is_deleted => {
                if self.budget_allows(place) {
                    say!(self, "the drain evicts {}", pod_name(place));
                    self.decide_removal(place, self.now);
                    // Without its kubelet a pod is not Ready, and no budget covers it.
                    let pod = &mut self.kubernetes.pods[at];
                    pod.is_struck |= pod.kubelet_stopped_until > self.now;
                    // A budget knows only what kubelet has reported, which lags behind a fault.
                    let is_misreported = |pod: &Pod| {
                        let passes = self
                            .server_at(pod.place)
                            .is_some_and(|at| self.servers[at].passes_probe);
                        let is_stalled = |at: usize| matches!(self.servers[at].link, Link::Stalled { .. });
                        // It also counts the pods that a smaller StatefulSet has yet to delete.
                        let size = self.kubernetes.sets.get(&place.0).map_or(0, |set| set.size);
                        pod.place.0 == place.0
                            && (passes != pod.unready_since.is_none()
                                || (pod.place.1 >= size && pod.deleted_at.is_none())
                                || self.server_at(pod.place).is_some_and(is_stalled))
                    };
                    // Nor does it cover an empty node that is being given slots just then.
                    let is_new = self
                        .server_at(place)
                        .map(|at| &self.servers[at])
                        .is_some_and(|server| {
                            !server.passes_probe && (!server.is_replica() || server.data.slots.is_empty())
                        });
                    // Or a replica whose primary went before a probe had seen its first sync.
                    let is_unproven = self.is_plain()
                        && self
                            .server_at(place)
                            .map(|at| &self.servers[at])
                            .is_some_and(|server| server.has_synced && !server.was_ready);
                    if is_new || is_unproven || self.kubernetes.pods.iter().any(is_misreported) {
                        self.ledger.note_blow(place.0, self.now);
                    }
                    self.delete_pod(place);
                } else {
                    self.tell_pod(place, 5 * SECOND, 5 * SECOND, PodEvent::Drain);
                }
            }
            PodEvent::MarkUnready if !pod.machine_is_lost && pod.kubelet_stopped_until <= self.now => {}
            PodEvent::MarkUnready => {
                self.kubernetes.pods[at].unready_since.get_or_insert(self.now);
                self.notify_operator();
            }
            PodEvent::Delete if pod.machine_is_lost || pod.kubelet_stopped_until > self.now => {
                self.strike(Fault::DeletePod(place))
            }
            PodEvent::Delete | PodEvent::Drain => {}
            PodEvent::Remove if pod.machine_is_lost => self.remove_pod(place),
            _ if pod.machine_is_lost => {}
            _ if pod.kubelet_stopped_until > self.now => {
                let wait = pod.kubelet_stopped_until - self.now;
                self.tell_pod(place, wait + 1, wait + SECOND, event);
            }
            PodEvent::Remove => self.remove_pod(place),
            PodEvent::KubeletReturns => {
                self.check_others_went_on();
                // It mounts volumes again before it starts any container.
                let (files, _) = self.secret_of(at);
                if self.kubernetes.pods[at].mount.is_some() && files.wire.is_some() {
                    self.kubernetes.pods[at].mount = Some(files);
                }
                self.operator.nodes_changed = true;
                self.report_status(at);
            }
            PodEvent::SetUp if !is_deleted && self.lacks_secret(place) => {
                self.tell_pod(place, 20 * SECOND, 2 * MINUTE, PodEvent::SetUp);
            }
            PodEvent::SetUp if !is_deleted => {
                self.kubernetes.pods[at].ip = Some(self.free_ip());
                self.sync_mount(at);
                let latest = if self.dice.percent(self.weather.slow_pods) {
                    20 * SECOND
                } else {
                    SECOND
                };
                self.tell_pod(place, 200, latest, PodEvent::StartContainer);
            }
            PodEvent::StartContainer if !is_deleted && self.container_of(place).is_none() => {
                self.start_container(at);
            }
            PodEvent::ReportStatus => self.report_status(at),
            PodEvent::SyncMount { prompted } => {
                self.kubernetes.pods[at].mount_sync_is_due &= prompted;
                if self.kubernetes.pods[at].mount.is_some() {
                    self.sync_mount(at);
                }
            }
            PodEvent::Stop => self.stop_gracefully(at),
            PodEvent::SetUp | PodEvent::StartContainer => {}
        }
    }

    fn start_container(&mut self, at: usize) {
        let is_stale = self.dice.percent(self.weather.stale_dns);
        let stale_until = if is_stale {
            self.now + self.dice.between(SECOND, 30 * SECOND)
        } else {
            0
        };
        let pod = &mut self.kubernetes.pods[at];
        let has_bad_setting = pod
            .mount
            .as_ref()
            .is_some_and(|mount| crate::valkey::refuses(&mount.settings));
        pod.cannot_start = pod.template.flaw == Flaw::NeverStarts || has_bad_setting;
        if pod.reported_ip.is_none() {
            pod.dns_stale_until = stale_until;
        }
        let place = pod.place;
        if !pod.cannot_start && is_sentinel(place) {
            self.start_sentinel(place);
        } else if !pod.cannot_start {
            self.start_server(at);
        } else if has_bad_setting {
            self.tell_pod(place, 10 * SECOND, 40 * SECOND, PodEvent::StartContainer);
        }
        self.tell_pod(place, 100, SECOND, PodEvent::ReportStatus);
    }

    /// Since when a pod's container runs, and whether it passes its probe.
    fn container_of(&self, place: Place) -> Option<(Ms, bool)> {
        if let Some(at) = self.sentinel_at(place) {
            return Some((self.sentinels.running[at].container_started, true));
        }
        let server = &self.servers[self.server_at(place)?];
        Some((server.started, server.passes_probe))
    }

    fn report_status(&mut self, at: usize) {
        let container = self.container_of(self.kubernetes.pods[at].place);
        let running_since = container.map(|(started, _)| started);
        let is_ready = container.is_some_and(|(_, passes_probe)| passes_probe);
        let pod = &mut self.kubernetes.pods[at];
        let unready_since = (!is_ready).then(|| pod.unready_since.unwrap_or(self.now));
        let status = (pod.ip, running_since, unready_since, pod.cannot_start);
        if status
            != (
                pod.reported_ip,
                pod.running_since,
                pod.unready_since,
                pod.in_trouble,
            )
        {
            (
                pod.reported_ip,
                pod.running_since,
                pod.unready_since,
                pod.in_trouble,
            ) = status;
            self.notify_operator();
        }
    }

    pub fn budget_allows(&self, place: Place) -> bool {
        let pods = self.kubernetes.pods.iter().filter(|pod| pod.place.0 == place.0);
        let healthy = pods.filter(|pod| pod.is_healthy()).count() as u32;
        let size = self.kubernetes.sets.get(&place.0).map_or(0, |set| set.size);
        let least = size.saturating_sub(1).max(u32::from(!self.spec.is_persistent()));
        (healthy > least && !self.kubernetes.closed_budgets.contains(&place.0))
            || self.pod(place).is_some_and(|pod| !pod.is_healthy())
    }

    pub fn decide_removal(&mut self, place: Place, looked_at: Ms) {
        if let Some(pod) = self.pod_mut(place) {
            pod.removal_decided_at.get_or_insert(looked_at);
        }
    }

    pub fn delete_pod(&mut self, place: Place) {
        let now = self.now;
        if let Some(pod) = self.pod_mut(place).filter(|pod| pod.deleted_at.is_none()) {
            pod.deleted_at = Some(now);
            self.tell_pod(place, 50, 500, PodEvent::Stop);
            self.notify_operator();
        }
    }

    fn stop_gracefully(&mut self, at: usize) {
        let Pod {
            place, deleted_at, ..
        } = self.kubernetes.pods[at];
        if is_sentinel(place) {
            if deleted_at.is_some_and(|at| self.now < at + SENTINEL_LINGERS) {
                return self.tell_pod(place, 500, 500, PodEvent::Stop);
            }
        } else if self.is_plain() {
            if self.awaits_handover(place) {
                return self.tell_pod(place, 200, 200, PodEvent::Stop);
            }
        } else if let Some(server) = self
            .server_at(place)
            .filter(|server| self.servers[*server].owns_slots())
        {
            let link = Link::Up {
                from: self.servers[server].process,
            };
            let has_replica = self.servers.iter().any(|other| other.link == link);
            if has_replica && deleted_at.is_some_and(|at| self.now < at + HANDOVER_WAIT) {
                return self.tell_pod(place, 500, 500, PodEvent::Stop);
            }
            self.fail_over_on_shutdown(server);
        }
        self.stop_server(place, Ending::Clean);
        self.tell_pod(place, 100, 800, PodEvent::ReportStatus);
        self.tell_pod(place, 300, 1500, PodEvent::Remove);
    }

    pub fn remove_pod(&mut self, place: Place) {
        self.stop_server(place, Ending::Killed);
        say!(self, "pod {} is gone", pod_name(place));
        let k = &mut self.kubernetes;
        k.pods.retain(|pod| pod.place != place);
        if !self.spec.is_persistent() || k.doomed_claims.contains(&place) {
            k.doomed_claims.retain(|doomed| *doomed != place);
            k.disks.remove(&place);
            k.claims.remove(&place);
        }
        self.sync_stateful_sets_soon();
    }

    pub fn kill_container(&mut self, place: Place) {
        if self.container_of(place).is_some() {
            self.stop_server(place, Ending::Killed);
            let back_off = self.dice.pick(&[SECOND, SECOND, 10 * SECOND, 40 * SECOND]);
            self.tell_pod(place, 100, SECOND, PodEvent::ReportStatus);
            self.tell_pod(place, back_off / 2, back_off, PodEvent::StartContainer);
        }
    }

    /// Its pod stays in the API server until somebody removes the machine.
    pub fn lose_machine(&mut self, place: Place) {
        let Some(pod) = self.pod_mut(place) else { return };
        pod.machine_is_lost = true;
        self.stop_server(place, Ending::Vanished);
        self.tell_pod(place, 40 * SECOND, 50 * SECOND, PodEvent::MarkUnready);
        self.tell_pod(place, 5 * MINUTE, 6 * MINUTE, PodEvent::Delete);
        if self.spec.is_persistent() {
            self.tell_pod(place, MINUTE, 8 * MINUTE, PodEvent::Remove);
        }
    }

    /// Kubernetes takes that for a lost machine, but the server runs on with the mount that it has.
    pub fn stop_kubelet(&mut self, place: Place, time: Ms) {
        let until = self.now + time;
        let Some(pod) = self
            .pod_mut(place)
            .filter(|pod| pod.kubelet_stopped_until < until)
        else {
            return;
        };
        pod.kubelet_stopped_until = until;
        self.tell_pod(place, time, time, PodEvent::KubeletReturns);
        self.tell_pod(place, 40 * SECOND, 50 * SECOND, PodEvent::MarkUnready);
        // Some pods tolerate a node that is unreachable.
        if self.dice.percent(50) {
            self.tell_pod(place, 5 * MINUTE, 6 * MINUTE, PodEvent::Delete);
        }
    }

    pub fn describe_pods(&self) -> impl Iterator<Item = String> {
        self.kubernetes.pods.iter().map(|pod| {
            let since = |time: Option<Ms>| time.map(|time| timestamp(time).strftime("%T").to_string());
            let (unready, deleted) = (since(pod.unready_since), since(pod.deleted_at));
            let Pod { uid, ip, template, draining, .. } = pod;
            let name = pod_name(pod.place);
            format!("pod {name} uid-{uid} at {ip:?} {template:?} unready={unready:?} deleted={deleted:?} draining={draining}")
        })
    }
}
