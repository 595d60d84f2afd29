//! The operator around the real planner: when a pass runs, and what its steps do to the model.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use valkey_tls_operator::api::{Condition, ValkeyClusterStatus};
use valkey_tls_operator::model::appointment::Appointment;
use valkey_tls_operator::model::reason::Reason;
use valkey_tls_operator::model::state::Settings;
use valkey_tls_operator::plan::history::History;
use valkey_tls_operator::plan::snapshot::{Dns, Knowledge, Member, Rejection, Snapshot};
use valkey_tls_operator::plan::{
    Budget, Plan, SentinelObjects, Setup, Step, failed_reloads, plan_without_storing,
};
use valkey_tls_operator::status::{self, Before};

use crate::certificates::index;
use crate::checks::Rule;
use crate::faults::Fault;
use crate::fleet::Seat;
use crate::kubernetes::{PodEvent, StatefulSet, Template};
use crate::observe::{StaleCaches, uid};
use crate::orders::Order;
use crate::sentinel::NO_SHARD;
use crate::valkey::{Outcome, locks_out};
use crate::world::{Event, Ms, Place, SECOND, World, millis, place, say};

/// How often an operator with nothing to do looks at the nodes.
const RESYNC: Ms = 30 * SECOND;

#[derive(Default)]
pub struct Operator {
    pub down_until: Ms,
    pub stale: StaleCaches,
    pub rejections: Vec<Rejection>,
    pub failed_reloads: BTreeMap<String, Timestamp>,
    /// Whether a pass might see something new on the nodes.
    pub nodes_changed: bool,
    /// Faults that strike the moment that so many more passes have changed something.
    pub ambushes: Vec<(u32, Fault)>,
    /// The same for steps of ordered sequences.
    pub tripwires: Vec<(u32, Fault)>,
    pub last_plan: Plan,
    /// Set in a world that is one of a fleet.
    pub seat: Option<Seat>,
    /// Status is slow to make and no step depends on it, so it is made only while it is checked, and in
    /// literal worlds.
    pub status: Option<ValkeyClusterStatus>,
    pub history: History,
    status_changes_at: Option<Timestamp>,
    pub passes: u32,
    pub writes: u32,
    /// When the pass that is running, or the last one, looked.
    pub observed_at: Ms,
    /// The processes that it saw then.
    pub observed: Vec<(Place, u32)>,
    /// Whether one of them was moving slots.
    pub saw_migration: bool,
    woken_at: Option<Ms>,
    /// How long it waits to poll while nothing changes. It grows only to keep the simulation short.
    patience: Ms,
}

impl World {
    /// A watch event.
    pub fn notify_operator(&mut self) {
        if self.operator.woken_at.is_none() {
            self.operator.woken_at = Some(self.now + self.dice.between(50, self.weather.slowest_wake));
        }
    }

    pub fn next_pass(&self) -> Option<Ms> {
        let Operator {
            last_plan,
            observed_at,
            nodes_changed,
            ..
        } = &self.operator;
        let polled = match (last_plan.poll, nodes_changed) {
            (true, true) => Some(SECOND),
            (true, false) => Some(self.operator.patience),
            (false, true) => Some(RESYNC),
            (false, false) => None,
        };
        let stale = &self.operator.stale;
        let caught_up = [
            stale.pods.as_ref().map(|pods| pods.0),
            stale.sets.as_ref().map(|sets| sets.0),
        ];
        let times = [
            self.operator.woken_at,
            polled.map(|wait| observed_at + wait),
            last_plan.wake_at.map(|at| millis(at) + 1),
            self.operator.status_changes_at.map(|at| millis(at) + 1),
        ];
        times
            .into_iter()
            .chain(caught_up)
            .flatten()
            .min()
            .map(|time| time.max(self.operator.down_until))
    }

    pub fn kill_operator(&mut self, away: Ms) {
        say!(self, "the operator dies for {} s", away / SECOND);
        let operator = &mut self.operator;
        operator.down_until = operator.down_until.max(self.now + away);
        operator.rejections.clear();
        operator.failed_reloads.clear();
        operator.stale = StaleCaches::default();
        self.notify_operator();
    }

    /// Whether the operator is dead, perhaps from this moment.
    fn operator_dies(&mut self) -> bool {
        if self.dice.percent(self.weather.operator_deaths) {
            let away = self.dice.between(SECOND, 20 * SECOND);
            self.kill_operator(away);
        }
        self.operator.down_until > self.now
    }

    pub fn pass(&mut self) {
        let mut snapshot = self.observe();
        if self.literal.is_some() {
            self.observe_literally(&mut snapshot);
        }
        let mut plan = self.plan_in_turn(&mut snapshot);
        if self.needs_storing(&plan) && self.now < self.kubernetes.writes_refused_until {
            plan = plan_without_storing(&snapshot, Reason::ApiError.note("the write is refused"));
        }
        let answered = snapshot.nodes().map(|(member, _)| (member.shard, member.ordinal));
        let observed = answered
            .map(|place| (place, self.servers[self.server_at(place).unwrap()].process))
            .collect();
        self.note_observed_sentinels(&snapshot);
        self.note_who_can_decide(&snapshot);
        let operator = &mut self.operator;
        let is_idle = operator.woken_at.take().is_none() && !operator.nodes_changed;
        operator.patience = if is_idle {
            (operator.patience * 2).clamp(SECOND, 20 * SECOND.max(operator.patience / 16))
        } else {
            2 * SECOND
        };
        (operator.observed_at, operator.observed, operator.nodes_changed) = (self.now, observed, false);
        operator.passes += 1;
        if plan.progress != operator.last_plan.progress {
            say!(
                self,
                "  progress: {}",
                plan.progress.as_ref().map_or("none", |note| &note.message)
            );
        }
        self.check_verdict(&snapshot, &plan);
        if !plan.stages.is_empty() || plan.state != snapshot.state {
            self.spring_ambushes();
        }
        self.act(&snapshot, &plan);
        self.report(&snapshot, &plan);
        self.store_ticket(&snapshot);
        self.operator.last_plan = plan;
    }

    pub fn start_reporting(&mut self) {
        let ready = Condition {
            kind: "Ready".into(),
            status: "True".into(),
            ..Condition::default()
        };
        let conditions = Vec::from_iter(self.ledger.has_formed.then_some(ready));
        self.operator.status.get_or_insert(ValkeyClusterStatus {
            conditions,
            ..Default::default()
        });
    }

    fn report(&mut self, snapshot: &Snapshot, plan: &Plan) {
        let operator = &mut self.operator;
        let Some(status) = &operator.status else { return };
        let before = Before {
            status,
            generation: None,
            now: snapshot.now,
        };
        let report = status::report(snapshot, plan, &status::Outcome::default(), before);
        (operator.status, operator.history, operator.status_changes_at) =
            (Some(report.status), report.history, report.wake_at);
    }

    fn needs_storing(&self, plan: &Plan) -> bool {
        let k = &self.kubernetes;
        let has_other_minder = self.minder_settings_for(&plan.state) != k.files.minder;
        plan.stores_state && (plan.state != k.state || k.damage.is_some() || has_other_minder)
    }

    /// By shard, the Sentinels' among them.
    fn budgets_to_close(&self, plan: &Plan) -> BTreeSet<u32> {
        let is_closed_for_sentinels = match &plan.objects.sentinels {
            SentinelObjects::Unchanged => self.kubernetes.closed_budgets.contains(&NO_SHARD),
            SentinelObjects::Removed => false,
            SentinelObjects::Written(_, budget) => *budget == Budget::Closed,
        };
        let budgets = plan.objects.budgets.iter();
        budgets
            .filter(|(_, budget)| **budget == Budget::Closed)
            .map(|(shard, _)| *shard)
            .chain(is_closed_for_sentinels.then_some(NO_SHARD))
            .collect()
    }

    fn spring_ambushes(&mut self) {
        for (passes, fault) in std::mem::take(&mut self.operator.ambushes) {
            let latest = self.dice.pick(&[60, 2 * SECOND]);
            match passes {
                0 => self.within(0, latest, Event::Fault(fault)),
                _ => self.operator.ambushes.push((passes - 1, fault)),
            }
        }
    }

    fn act(&mut self, snapshot: &Snapshot, plan: &Plan) {
        self.pass_time(5, 60);
        if self.needs_storing(plan) {
            if self.operator_dies() || self.dice.percent(self.weather.failed_steps) {
                return self.notify_operator();
            }
            plan.news
                .iter()
                .for_each(|note| say!(self, "  news: {}", note.message));
            self.check_store(snapshot, &plan.state);
            self.store_state(&plan.state);
            self.operator.writes += 1;
            self.stir_bus();
            if self.operator_dies() {
                return;
            }
        }
        let is_noted = |member: &&Member| plan.stores_state && matches!(member.dns, Dns::Stale { .. });
        for member in snapshot.members().filter(is_noted) {
            let pod = self.pod_mut((member.shard, member.ordinal));
            pod.into_iter().for_each(|pod| pod.stale_dns_was_seen = true);
        }
        let for_clients = plan.state.roots.iter().filter(|trusted| !trusted.peers_only);
        let roots: Vec<_> = for_clients
            .map(|trusted| index(&trusted.root.fingerprint))
            .collect();
        if roots != self.kubernetes.published && snapshot.knowledge() != Knowledge::Lost {
            self.notify_operator();
            if self.dice.percent(self.weather.failed_steps) {
                return;
            }
            say!(self, "  the CA ConfigMap holds roots {roots:?}");
            self.kubernetes.published = roots;
            self.operator.writes += 1;
            self.check_published();
        }
        let closed = self.budgets_to_close(plan);
        if closed != self.kubernetes.closed_budgets {
            self.notify_operator();
            if self.dice.percent(self.weather.failed_steps) {
                return;
            }
            say!(self, "  the budgets of shards {closed:?} are closed");
            self.kubernetes.closed_budgets = closed;
            self.operator.writes += 1;
        }
        self.check_budgets(snapshot);
        if self.is_plain() && !(self.write_services(plan) && self.write_sentinel_secret(plan)) {
            return;
        }
        if self.literal.is_some() {
            self.write_objects(snapshot, plan);
        }
        let mut given_up = Vec::new();
        for stage in &plan.stages {
            let mut waiting: Vec<&Step> = stage.iter().map(|action| &action.step).collect();
            // A reload tries for a second and a half, while the mount catches up.
            for tries_left in (0..3).rev() {
                let mut failed = Vec::new();
                while !waiting.is_empty() {
                    if self.violation.is_some() || self.operator_dies() {
                        return;
                    }
                    let step = waiting.swap_remove(self.dice.between(0, waiting.len() as i64 - 1) as usize);
                    let outcome = self.attempt(snapshot, plan, step);
                    if outcome.is_err() && awaits_mount(step) && tries_left > 0 {
                        failed.push(step);
                    } else if !matches!(step, Step::RefreshMount { .. }) {
                        given_up.extend(outcome.is_err().then_some(step));
                        say!(
                            self,
                            "  {}{}",
                            describe(step),
                            outcome
                                .err()
                                .map_or(String::new(), |why| format!(" FAILS: {why}"))
                        );
                    }
                }
                waiting = failed;
                if !waiting.is_empty() {
                    self.pass_time(750, 750);
                }
            }
            self.pass_time(2, 40);
        }
        if self.operator.down_until <= self.operator.observed_at {
            self.operator.failed_reloads = failed_reloads(snapshot, given_up.into_iter());
        }
    }

    fn attempt(&mut self, snapshot: &Snapshot, plan: &Plan, step: &Step) -> Outcome {
        if let Step::InOrder(steps) = step {
            return self.attempt_in_order(snapshot, plan, steps);
        }
        self.operator.writes += 1;
        // A reload that goes through says so itself, and one that cannot would be tried for days.
        self.operator.nodes_changed |= !awaits_mount(step);
        if self.dice.percent(self.weather.stale_reads) {
            self.stall_a_cache();
        }
        let is_troubled = self.dice.percent(self.weather.failed_steps);
        let outcome = if is_troubled && self.dice.percent(50) {
            Err("the request is lost")
        } else if self.literal.is_some() {
            self.take_literally(snapshot, &plan.state, step)
        } else {
            self.take(snapshot, step)
        };
        // A pass that fails is tried again.
        if is_troubled {
            self.notify_operator();
        }
        outcome.and(if is_troubled {
            Err("the reply is lost")
        } else {
            Ok(())
        })
    }

    /// Time passes between any two, and the operator may die there.
    fn attempt_in_order(&mut self, snapshot: &Snapshot, plan: &Plan, steps: &[Step]) -> Outcome {
        for (nth, step) in steps.iter().enumerate() {
            if nth > 0 {
                self.pass_time(2, 40);
                if self.violation.is_some() || self.operator_dies() {
                    return Err("the operator has died");
                }
            }
            say!(self, "    {}", describe(step));
            self.attempt(snapshot, plan, step)?;
            for (steps, fault) in std::mem::take(&mut self.operator.tripwires) {
                match steps {
                    0 | 1 => self.strike(fault),
                    _ => self.operator.tripwires.push((steps - 1, fault)),
                }
            }
        }
        Ok(())
    }

    pub fn stall_a_cache(&mut self) {
        let longest = self.dice.pick(&[SECOND, SECOND, 5 * SECOND, 30 * SECOND]);
        let until = self.now + self.dice.between(200, longest);
        let (stale, k) = (&mut self.operator.stale, &self.kubernetes);
        let what = if self.dice.percent(50) {
            stale.pods.get_or_insert_with(|| (until, k.pods.clone()));
            "pods"
        } else {
            stale.sets.get_or_insert_with(|| (until, k.sets.clone()));
            "StatefulSets"
        };
        say!(self, "the cache of {what} stalls for {} ms", until - self.now);
    }

    /// The server at the other end of the connection that this pass opened.
    pub fn connected(&self, pod: &str) -> Result<usize, &'static str> {
        let place = place(pod);
        let (_, process) = self
            .operator
            .observed
            .iter()
            .find(|(seen, _)| *seen == place)
            .ok_or("no connection")?;
        let at = self.server_of(*process).ok_or("the connection is closed")?;
        let server = &self.servers[at];
        if server.cut_off_until.max(server.hidden_until) > self.now {
            Err("timed out")
        } else {
            Ok(at)
        }
    }

    pub fn pod_with_uid(&self, pod: &str, wanted: &str) -> Result<Place, &'static str> {
        self.pod(place(pod))
            .filter(|pod| uid(pod) == wanted)
            .map(|pod| pod.place)
            .ok_or("no such pod")
    }

    /// By its meaning.
    pub fn take(&mut self, snapshot: &Snapshot, step: &Step) -> Outcome {
        let changes_a_node = matches!(
            step,
            Step::SetWire { .. } | Step::Configure { .. } | Step::Evict { .. }
        );
        if changes_a_node && snapshot.state.transport.is_none() {
            self.fail(Rule::LostStateChangesNothing, describe(step));
        }
        if let Some(outcome) = self.take_for_sentinels(snapshot, step) {
            return outcome;
        }
        match step {
            Step::ApplyShard {
                shard,
                size,
                new_template,
            } => self.apply_shard(*shard, *size, *new_template, snapshot),
            Step::DropClaim { pod } => self.drop_claim(place(pod)),
            Step::DeleteShard { shard } => {
                self.check_resize(*shard, 0);
                self.kubernetes.sets.remove(shard);
                self.wrote_stateful_set(*shard);
            }
            Step::RefreshMount { pod, mount } => {
                self.pod_mut(place(pod)).ok_or("no such pod")?.refresh = Some(mount.clone());
                self.tell_pod(place(pod), 200, 1200, PodEvent::SyncMount { prompted: true });
                self.notify_operator();
            }
            Step::Evict { pod, uid } => {
                let place = self.pod_with_uid(pod, uid)?;
                if !self.budget_allows(place) || self.is_blocked() {
                    return Err("the disruption budget forbids it");
                }
                self.check_eviction(snapshot, place);
                self.delete_pod(place);
            }
            Step::Delete { pod, uid } => {
                let place = self.pod_with_uid(pod, uid)?;
                self.decide_removal(place, self.operator.observed_at);
                self.note_unheard_deletion(place.0);
                if !self.spec.is_persistent() {
                    self.check_removal(place);
                }
                self.delete_pod(place);
            }
            Step::ForceDelete { pod, uid } => {
                let place = self.pod_with_uid(pod, uid)?;
                self.decide_removal(place, self.operator.observed_at);
                // A pod that is being deleted, on a machine that nobody hears from, cannot be told from a lost one.
                if !self.is_cut_off_and_deleted(place) {
                    self.check_removal(place);
                }
                self.remove_pod(place);
            }
            Step::SetWire { pod, wire } => self.set_wire(self.connected(pod)?, wire)?,
            Step::Configure {
                pod,
                setup:
                    Setup {
                        settings,
                        revision,
                        serve_replicas,
                    },
            } => {
                let at = self.connected(pod)?;
                self.take_settings(at, settings, *serve_replicas)
                    .map_err(|subject| self.reject(snapshot, pod, subject, false))?;
                self.complete_record(at, settings, revision);
            }
            Step::Revoke { pod, users } => {
                let at = self.connected(pod)?;
                self.disable_users(at, |name| users.iter().any(|user| user == name));
            }
            Step::Try {
                pod,
                setup:
                    Setup {
                        settings,
                        revision,
                        serve_replicas,
                    },
            } => {
                let at = self.connected(pod)?;
                self.try_settings(snapshot, at, settings, *serve_replicas)?;
                self.complete_record(at, settings, revision);
            }
            Step::Send { pod, commands, .. } if self.is_plain() => self.transact(pod, commands)?,
            Step::Appoint {
                shard,
                previous,
                next,
            } => self.appoint(snapshot, *shard, previous.as_ref(), next)?,
            Step::Route { pod, .. } => self.route(place(pod))?,
            Step::Send { .. } | Step::MoveKeys { .. } | Step::Promote { .. } => {
                self.obey(snapshot, Order::of(step).unwrap())?
            }
            Step::Reissue { cause, .. } => self.reissue(cause),
            Step::StartIssuerCheck { version, .. } => self.set_issuer_check(Some(version)),
            Step::EndIssuerCheck { .. } => self.set_issuer_check(None),
            Step::GrowClaim { .. }
            | Step::Relabel { .. }
            | Step::AdoptSecret { .. }
            | Step::InOrder(_)
            | Step::ApplySentinels { .. }
            | Step::DeleteSentinels
            | Step::RestartSentinel { .. }
            | Step::ReplaceShard { .. }
            | Step::StartJob(_)
            | Step::DeleteJob { .. }
            | Step::DismissJob { .. }
            | Step::CutOver { .. }
            | Step::ScheduleBackup { .. }
            | Step::RecordBackup { .. }
            | Step::DeleteBackup { .. } => {
                panic!("nothing in the model calls for {step:?}")
            }
        }
        Ok(())
    }

    fn try_settings(
        &mut self,
        snapshot: &Snapshot,
        at: usize,
        settings: &Settings,
        serve_replicas: bool,
    ) -> Outcome {
        let (pod, before) = (self.servers[at].name(), self.servers[at].settings.config.clone());
        self.take_settings(at, settings, serve_replicas)
            .map_err(|subject| self.reject(snapshot, &pod, subject, false))?;
        if !locks_out(settings) {
            return Ok(());
        }
        if self.dice.percent(self.weather.failed_undos) {
            self.kill_operator(SECOND);
            return Err("the operator dies before the undo");
        }
        let requirepass = settings.config.iter().filter(|(name, _)| *name == "requirepass");
        let others = before.iter().filter(|(name, _)| *name != "requirepass");
        self.servers[at].settings.config = others
            .chain(requirepass)
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        Err(self.reject(snapshot, &pod, settings.config_id(), true))
    }

    fn reject(&mut self, snapshot: &Snapshot, pod: &str, subject: String, locked_out: bool) -> &'static str {
        const WHY: &str = "the node does not take it";
        self.operator
            .rejections
            .retain(|earlier| earlier.subject != subject);
        self.operator.rejections.push(Rejection {
            subject,
            locked_out,
            pod_uid: snapshot.member(pod).unwrap().uid().into(),
            note: Reason::SettingRejected.note(WHY),
            at: snapshot.now,
        });
        WHY
    }

    fn apply_shard(&mut self, shard: u32, size: u32, new_template: bool, snapshot: &Snapshot) {
        if self.is_plain() {
            self.check_discarding(snapshot, shard, size);
        }
        self.check_resize(shard, size);
        let template = self.ledger.template(snapshot.pod_inputs.as_ref().unwrap());
        self.write_stateful_set(shard, size, new_template, template);
    }

    pub fn write_stateful_set(&mut self, shard: u32, size: u32, new_template: bool, template: Template) {
        let set = self.kubernetes.sets.entry(shard).or_insert(StatefulSet {
            size,
            template,
            seen: None,
            appointment: None,
        });
        set.size = size;
        if new_template {
            set.template = template;
        }
        self.wrote_stateful_set(shard);
    }

    /// The operator's cache is never older than its own writes of a StatefulSet.
    pub fn wrote_stateful_set(&mut self, shard: u32) {
        if let Some((_, cached)) = &mut self.operator.stale.sets {
            cached.remove(&shard);
            cached.extend(self.kubernetes.sets.get(&shard).map(|set| (shard, set.clone())));
        }
        self.sync_stateful_sets_soon();
    }

    /// A claim that a pod uses goes when the pod does.
    fn drop_claim(&mut self, place: Place) {
        self.check_removal(place);
        self.notify_operator();
        if self.pod(place).is_some() {
            self.kubernetes.doomed_claims.push(place);
        } else {
            self.kubernetes.claims.remove(&place);
            self.kubernetes.disks.remove(&place);
        }
    }
}

fn awaits_mount(step: &Step) -> bool {
    matches!(step, Step::SetWire { .. } | Step::RestartSentinel { .. })
}

fn describe(step: &Step) -> String {
    match step {
        Step::SetWire { pod, wire } => {
            let (transport, files) = (wire.transport, wire.files.clone().unwrap_or_default());
            let bus = if transport.bus_tls { "TLS" } else { "plain" };
            let ports = format!("ports {}/{} {bus} bus", transport.plain_port, transport.tls_port);
            format!(
                "SetWire {pod}: {ports}, {} {} {:.10}",
                files.server,
                files.peer.unwrap_or_default(),
                files.trust
            )
        }
        Step::Configure {
            pod,
            setup:
                Setup {
                    settings,
                    serve_replicas,
                    ..
                },
        } => {
            format!(
                "Configure {pod}: {:?} {:?}, serve_replicas={serve_replicas}",
                settings.config, settings.users
            )
        }
        Step::Try { pod, setup } => {
            let Setup {
                settings,
                revision,
                serve_replicas,
            } = setup;
            format!("Try {{ pod: {pod}, settings: {settings:?}, revision: {revision}, serve_replicas: {serve_replicas} }}").replace('"', "")
        }
        Step::InOrder(steps) => format!("{} steps in order", steps.len()),
        Step::Appoint { shard, next, .. } => {
            let Appointment {
                primary,
                process,
                in_sync,
                switchover,
                epoch,
                ..
            } = next.as_ref();
            let successor = switchover.map(|switchover| switchover.successor);
            let epoch = epoch.map_or(String::new(), |epoch| format!(" in epoch {epoch}"));
            format!(
                "Appoint {shard}-{primary} {process}{epoch}: in sync {in_sync:?}, successor {successor:?}"
            )
        }
        Step::Send { pod, commands, .. } if commands[0].words() == ["MULTI"] => {
            let texts: Vec<_> = commands.iter().map(|command| command.words().join(" ")).collect();
            format!("Send {pod}: {}", texts.join("; "))
        }
        Step::Send { pod, commands, .. } if commands[0].words()[0] == "PUBLISH" => {
            format!("Hello to {pod}")
        }
        step => Order::of(step)
            .map_or(format!("{step:?}"), |order| format!("{order:?}"))
            .replace('"', ""),
    }
}
