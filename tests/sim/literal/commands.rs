//! Takes a step twice: by its real commands, as `io/act` sends them, and by its meaning. Both must end alike.

use std::rc::Rc;

use valkey_tls_operator::model::command::Command;
use valkey_tls_operator::model::state::StoredState;
use valkey_tls_operator::model::wire::Wire;
use valkey_tls_operator::plan::snapshot::Snapshot;
use valkey_tls_operator::plan::{Setup, Step};
use valkey_tls_operator::render::instructions::{Instruction, Instructor};

use super::process::{Reply, Surroundings, words};
use crate::checks::Rule;
use crate::kubernetes::Mount;
use crate::valkey::{Outcome, locks_out};
use crate::world::{World, place};

impl World {
    /// `state` is the plan's.
    pub fn take_literally(&mut self, snapshot: &Snapshot, state: &StoredState, step: &Step) -> Outcome {
        let keyring = self.keyring();
        let instructor = |pod| Instructor::of(pod, snapshot, state, &keyring).ok_or("no connection");
        match step {
            Step::Configure { pod, setup } | Step::Try { pod, setup } => {
                return self.configure(snapshot, step, self.connected(pod)?, &instructor(pod)?, setup);
            }
            Step::SetWire { pod, wire } => return self.reload(snapshot, step, self.connected(pod)?, wire),
            Step::Revoke { pod, users } => self.revoke(self.connected(pod)?, &instructor(pod)?, users),
            Step::MoveKeys { from, to, command } => {
                let (donor, receiver) = (self.connected(from)?, self.connected(to)?);
                self.admit_keys(donor, receiver, instructor(to)?.admit_keys_from(place(from).0));
                self.check_permission(donor, command);
            }
            Step::Send { pod, commands, .. } => {
                for command in commands {
                    self.check_permission(self.connected(pod)?, command);
                }
            }
            Step::Promote { pod, command } => self.check_permission(self.connected(pod)?, command),
            Step::ApplyShard {
                shard,
                size,
                new_template,
            } => {
                let image = new_template.then(|| snapshot.spec.image(state));
                self.apply_stateful_set(&snapshot.spec, *shard, *size, image);
            }
            Step::DeleteShard { shard } => drop(self.literal_mut().stateful_sets.remove(shard)),
            Step::Reissue { certificate, cause }
                if *certificate != crate::certificates::NODES_CERTIFICATE =>
            {
                return self.reissue_for_client(certificate, cause);
            }
            _ => {}
        }
        self.take(snapshot, step)
    }

    fn reload(&mut self, snapshot: &Snapshot, step: &Step, at: usize, wire: &Wire) -> Outcome {
        let reply = self.send(at, &Command::config_set(wire.to_settings()));
        let outcome = self.take(snapshot, step);
        if reply.is_ok() != outcome.is_ok() {
            let what = format!("a reload gets {reply:?}, and in the model {outcome:?}");
            self.fail(Rule::CommandsDoAsMeant, what);
        }
        self.check_process(at, Rule::CommandsDoAsMeant);
        outcome
    }

    fn configure(
        &mut self,
        snapshot: &Snapshot,
        step: &Step,
        at: usize,
        instructor: &Instructor,
        setup: &Setup,
    ) -> Outcome {
        // A person lifts a lockout in the model alone.
        if !locks_out(&self.servers[at].settings) {
            self.process_mut(at).lift_lockout();
        }
        let undo = self.undo_of(at, setup);
        let mut rejected = self.follow(at, instructor.give(setup)).err();
        let outcome = self.take(snapshot, step);
        if rejected.is_none() && matches!(step, Step::Try { .. }) && self.process(at).takes_no_connection() {
            if self.operator.down_until > self.now {
                return outcome;
            }
            self.insist(at, vec![Instruction::Send(undo)]);
            rejected = Some(setup.settings.config_id());
        }
        if rejected.is_none() {
            self.insist(at, instructor.confirm(setup));
        }
        let meant = self.operator.rejections.last().filter(|_| outcome.is_err());
        let meant = meant.map(|rejection| rejection.subject.clone());
        if rejected != meant {
            let what = format!("the node rejects {rejected:?}, and in the model {meant:?}");
            self.fail(Rule::CommandsDoAsMeant, what);
        }
        self.check_process(at, Rule::CommandsDoAsMeant);
        outcome
    }

    /// Puts back the values that `setup` is about to replace.
    fn undo_of(&self, at: usize, setup: &Setup) -> Command {
        let present = self.process(at).config.iter();
        let is_replaced = |name: &String| name != "requirepass" && setup.settings.config.contains_key(name);
        Command::config_set(present.filter(|(name, _)| is_replaced(name)))
    }

    fn revoke(&mut self, at: usize, instructor: &Instructor, users: &[String]) {
        self.insist(at, instructor.revoke(users));
        let table = &self.process(at).users;
        let is_on = |name: &&String| table.get(*name).is_some_and(|user| user.is_on);
        if let Some(name) = users.iter().find(is_on) {
            self.fail(
                Rule::CommandsDoAsMeant,
                format!("user {name} is revoked, and still on"),
            );
        }
    }

    fn admit_keys(&mut self, donor: usize, receiver: usize, instructions: Vec<Instruction>) {
        self.insist(receiver, instructions);
        // Within a shard, that login is the replicas' too.
        let is_same_shard = self.servers[donor].place.0 == self.servers[receiver].place.0;
        self.servers[receiver].serves_replicas |= is_same_shard;
        if !self
            .process(receiver)
            .lets_node_run(self.process(donor), &["CLUSTER", "SYNCSLOTS"])
        {
            let what = format!(
                "{} has no login for the keys' sender",
                self.servers[receiver].name()
            );
            self.fail(Rule::CommandsDoAsMeant, what);
        }
    }

    /// For instructions without the user's text, which a node has no reason to refuse.
    fn insist(&mut self, at: usize, instructions: Vec<Instruction>) {
        if let Err(subject) = self.follow(at, instructions) {
            self.fail(Rule::CommandsDoAsMeant, format!("the node rejects {subject}"));
        }
    }

    /// The error is the subject of the offer that the node refused.
    fn follow(&mut self, at: usize, instructions: Vec<Instruction>) -> Result<(), String> {
        for instruction in instructions {
            match instruction {
                Instruction::Offer { command, subject, .. } => {
                    self.send(at, &command).map_err(|_| subject)?
                }
                Instruction::WhileDefaultIsLocked(_) if self.process(at).users["default"].is_open() => {}
                Instruction::Send(command) | Instruction::WhileDefaultIsLocked(command) => {
                    if let Err(why) = self.send(at, &command) {
                        self.fail(Rule::CommandsDoAsMeant, format!("{command} gets {why}"));
                    }
                }
            }
        }
        Ok(())
    }

    fn send(&mut self, at: usize, command: &Command) -> Reply {
        self.check_permission(at, command);
        let mount = self.mount_of(at);
        let around = Surroundings {
            mount: &mount.texts,
            pki: &self.pki,
            now: self.now,
        };
        let processes = &mut self.literal.as_mut().unwrap().processes;
        let process = processes.get_mut(&self.servers[at].process).unwrap();
        let reply = process.execute(&words(command), &around);
        self.check_acl(at);
        reply
    }

    pub(super) fn check_permission(&mut self, at: usize, command: &Command) {
        if !self.process(at).lets_operator_run(&words(command)) {
            let what = format!(
                "{} does not let the operator run {command}",
                self.servers[at].name()
            );
            self.fail(Rule::CommandsDoAsMeant, what);
        }
    }

    pub(super) fn mount_of(&self, at: usize) -> Rc<Mount> {
        self.pod(self.servers[at].place).unwrap().mount.clone().unwrap()
    }
}
