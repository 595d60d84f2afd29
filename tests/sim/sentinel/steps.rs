//! What the operator's writes and steps do to the Sentinels.

use std::rc::Rc;

use valkey_tls_operator::model::command::Command;
use valkey_tls_operator::plan::snapshot::Snapshot;
use valkey_tls_operator::plan::{Plan, SentinelObjects, Step};
use valkey_tls_operator::topology::values::pod_of;

use super::gossip::Hello;
use super::{NO_SHARD, is_sentinel};
use crate::kubernetes::Mount;
use crate::valkey::Outcome;
use crate::world::{World, place, say};

impl World {
    /// Returns whether the pass goes on.
    pub fn write_sentinel_secret(&mut self, plan: &Plan) -> bool {
        let files = match &plan.objects.sentinels {
            SentinelObjects::Unchanged => return true,
            SentinelObjects::Removed => Mount::default(),
            SentinelObjects::Written(briefing, _) => {
                let mut files = Mount::of(&plan.state, self.kubernetes.files.rebuilds);
                (files.settings, files.revision) = Default::default();
                files.briefing = Some(briefing.as_ref().clone());
                files
            }
        };
        if files == *self.sentinels.files {
            return true;
        }
        self.notify_operator();
        if self.dice.percent(self.weather.failed_steps) {
            return false;
        }
        let summary = files
            .briefing
            .as_ref()
            .map(|it| (it.revision(), it.size, &it.leads));
        say!(self, "  the Sentinels' Secret holds {summary:?}");
        self.operator.writes += 1;
        let earlier = std::mem::replace(&mut self.sentinels.files, Rc::new(files));
        self.sentinels.earlier_files = (earlier, self.now);
        for at in 0..self.kubernetes.pods.len() {
            if is_sentinel(self.kubernetes.pods[at].place) {
                self.sync_mount_eventually(at);
            }
        }
        true
    }

    /// `None` for a step that is not about a Sentinel, or is the same as for any pod.
    pub fn take_for_sentinels(&mut self, snapshot: &Snapshot, step: &Step) -> Option<Outcome> {
        Some(match step {
            Step::ApplySentinels { size, new_template } => {
                self.check_quorum_stays(snapshot, |place| place.1 >= *size);
                let template = self.ledger.template(&snapshot.sentinels.pod_inputs);
                self.write_stateful_set(NO_SHARD, *size, *new_template, template);
                Ok(())
            }
            Step::DeleteSentinels => {
                self.kubernetes.sets.remove(&NO_SHARD);
                self.wrote_stateful_set(NO_SHARD);
                Ok(())
            }
            Step::RestartSentinel { pod, revision } => self.shut_down(snapshot, pod, revision),
            Step::Send { pod, commands, .. } if is_sentinel(place(pod)) => self.publish(pod, commands),
            Step::Evict { pod, uid } | Step::Delete { pod, uid } | Step::ForceDelete { pod, uid }
                if is_sentinel(place(pod)) =>
            {
                self.remove_sentinel_pod(snapshot, step, pod, uid)
            }
            _ => return None,
        })
    }

    pub fn note_observed_sentinels(&mut self, snapshot: &Snapshot) {
        let answered = snapshot
            .sentinels
            .members
            .iter()
            .filter(|member| member.node.is_ok());
        let found = answered.filter_map(|member| self.sentinel_at((NO_SHARD, member.ordinal)));
        self.sentinels.observed = found.map(|at| self.sentinels.running[at].process).collect();
    }

    /// The Sentinel at the other end of the connection that this pass opened.
    fn connected_sentinel(&self, pod: &str) -> Result<usize, &'static str> {
        let at = self.sentinel_at(place(pod)).ok_or("the connection is closed")?;
        let sentinel = &self.sentinels.running[at];
        if !self.sentinels.observed.contains(&sentinel.process) {
            Err("the connection is closed")
        } else if sentinel.reach.cut_off_until.max(sentinel.hidden_until) > self.now {
            Err("timed out")
        } else {
            Ok(at)
        }
    }

    fn shut_down(&mut self, snapshot: &Snapshot, pod: &str, revision: &str) -> Outcome {
        let place = self.sentinels.running[self.connected_sentinel(pod)?].place;
        let mount = self.pod(place).and_then(|pod| pod.mount.as_ref());
        let mounted = mount.and_then(|mount| mount.briefing.as_ref());
        if mounted.is_none_or(|briefing| briefing.revision() != revision) {
            return Err("its new files are not mounted");
        }
        self.check_quorum_stays(snapshot, |other| other == place);
        self.restart_sentinel(place);
        Ok(())
    }

    fn remove_sentinel_pod(&mut self, snapshot: &Snapshot, step: &Step, pod: &str, uid: &str) -> Outcome {
        let place = self.pod_with_uid(pod, uid)?;
        if matches!(step, Step::Evict { .. }) && !self.budget_allows(place) {
            return Err("the disruption budget forbids it");
        }
        // One that neither Kubernetes nor the operator hears from cannot be told from a lost one.
        let is_unheard = snapshot
            .member(pod)
            .is_some_and(|it| it.is_silent() && !it.is_ready());
        if !is_unheard {
            self.check_quorum_stays(snapshot, |other| other == place);
        }
        if matches!(step, Step::ForceDelete { .. }) {
            self.remove_pod(place);
        } else {
            self.delete_pod(place);
        }
        Ok(())
    }

    fn publish(&mut self, pod: &str, commands: &[Command]) -> Outcome {
        let at = self.connected_sentinel(pod)?;
        for command in commands {
            let hello = self.read_hello(command);
            self.note_confirmed_promotion(at, hello);
            self.hear_hello(at, hello);
        }
        Ok(())
    }

    /// The operator's word for the very server that this Sentinel has just promoted decides, as its `INFO` would have.
    fn note_confirmed_promotion(&mut self, at: usize, hello: Hello) {
        let watch = self.sentinels.running[at].watches.get(&hello.primary.0);
        let is_awaited = watch
            .is_some_and(|watch| watch.heir() == Some(hello.primary) && watch.epoch < hello.config_epoch);
        if let Some(heir) = self.server_at(hello.primary)
            && is_awaited
            && !self.servers[heir].is_replica()
            && !self.is_leader(heir)
        {
            self.note_decision_of_sentinels(heir, hello.config_epoch);
        }
    }

    fn read_hello(&self, command: &Command) -> Hello {
        let words: Vec<&str> = command.words().iter().map(String::as_str).collect();
        let ["PUBLISH", "__sentinel__:hello", message] = words[..] else {
            panic!("nothing in the model calls for {command}");
        };
        let [
            sender,
            "26379",
            id,
            current_epoch,
            monitored,
            primary,
            _port,
            config_epoch,
        ] = Vec::from_iter(message.split(','))[..]
        else {
            panic!("a Sentinel ignores this hello: {message}");
        };
        let (names, sender, primary) = (&self.spec.names, pod_of(sender), place(&pod_of(primary)));
        assert_eq!(
            id,
            names.sentinel_id(&sender),
            "it would replace the sender's entry"
        );
        assert_eq!(monitored, names.monitored(primary.0));
        Hello {
            sender: place(&sender),
            current_epoch: current_epoch.parse().unwrap(),
            primary,
            config_epoch: config_epoch.parse().unwrap(),
        }
    }
}
