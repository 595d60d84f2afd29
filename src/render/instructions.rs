//! The commands that give a running node its settings and users. They hold secrets, so a plan names only
//! the step, and they are made from it here.

use super::valkey_conf::{self, AclUser, Sender};
use crate::model::bootstrap::Admission;
use crate::model::command::Command;
use crate::model::job::Order;
use crate::model::keyring::Keyring;
use crate::model::names::{self, HELD_USER, InternalUser, Naming, RECORD_USER};
use crate::model::node::Node;
use crate::model::state::{DISABLED, Settings, StoredState};
use crate::plan::Setup;
use crate::plan::snapshot::{Member, Snapshot, naming};

/// With these the start script keeps a held primary from taking writes. The values are Valkey's defaults.
const HOLDING_SETTINGS: [(&str, &str); 2] = [("min-replicas-to-write", "0"), ("min-replicas-max-lag", "10")];

/// With it on, a primary expires and evicts nothing, so a Job can count what it has loaded.
const IMPORT_MODE: &str = "import-mode";

/// One of a sequence that stops at its first failure. It has no `Debug`, so that it cannot reach a log.
pub enum Instruction {
    Send(Command),
    /// A command that carries the user's own text, so that a refusal counts against that.
    Offer {
        command: Command,
        /// [`Settings::config_id`] or [`Settings::user_id`].
        subject: String,
        /// The part of the spec, for a message.
        what: String,
    },
    /// Sent unless `default` lets anyone in already.
    WhileDefaultIsLocked(Command),
}

/// Writes the instructions for one node.
pub struct Instructor<'a> {
    member: &'a Member,
    node: &'a Node,
    naming: Naming,
    replicates_by_secret_name: bool,
    has_sentinels: bool,
    admission: Admission,
    keyring: &'a Keyring,
}

impl<'a> Instructor<'a> {
    /// `None` if the pod did not answer. `state` is the plan's.
    pub fn of(
        pod: &str,
        s: &'a Snapshot,
        state: &StoredState,
        keyring: &'a Keyring,
    ) -> Option<Instructor<'a>> {
        let (member, node) = s.member(pod)?.answered()?;
        Some(Instructor {
            member,
            node,
            naming: naming(state, node),
            replicates_by_secret_name: s.replicates_by_secret_name(state),
            has_sentinels: state.sentinels.is_some(),
            admission: state.admission(),
            keyring,
        })
    }

    /// The node's record is cleared first, so one that is left half done gets it all again.
    /// Revocations come next, so that no refusal holds them back.
    pub fn give(&self, setup: &Setup) -> Vec<Instruction> {
        let cleared = record(["resetpass"]).with_all(valkey_conf::recorded_users(&setup.settings));
        let mut instructions = vec![Instruction::Send(cleared)];
        instructions.extend(self.users_to_delete(&setup.settings).into_iter().map(delete_user));
        for user in self.users_to_set(setup) {
            instructions.extend(self.close_connections_before(&user));
            instructions.push(offer_user(&user, self.admission));
        }
        // With no reset, since the minder may just have given the Sentinels the rest of their rights.
        for (name, rules) in self.sentinel_users(setup.serve_replicas) {
            instructions.push(Instruction::Send(
                Command::new(["ACL", "SETUSER", &name]).with_all(rules),
            ));
        }
        instructions.extend(self.config(setup));
        instructions
    }

    /// Follows `give`. Deleting the operator's former name closes its connection, and the next pass then
    /// completes the record.
    pub fn confirm(&self, setup: &Setup) -> Vec<Instruction> {
        let rules = valkey_conf::record_rules(&setup.settings, &setup.revision);
        let mut instructions: Vec<_> = self.former_names().into_iter().map(delete_user).collect();
        instructions.push(Instruction::Send(record(["resetchannels"]).with_all(rules)));
        instructions
    }

    /// With its record cleared, the node gets everything again once it can.
    pub fn revoke(&self, users: &[String]) -> Vec<Instruction> {
        let disabled = users
            .iter()
            .map(|name| set_user(&(name.clone(), DISABLED.map(String::from).into())));
        [record(["resetpass"])]
            .into_iter()
            .chain(disabled)
            .map(Instruction::Send)
            .collect()
    }

    /// Lets the primary of a shard write the keys that it moves here.
    pub fn admit_keys_from(&self, shard: u32) -> Vec<Instruction> {
        let sender = if shard == self.member.shard {
            Sender::SameShard
        } else {
            Sender::OtherShard
        };
        let mut commands = Vec::new();
        for user in valkey_conf::senders(sender, shard, self.naming, self.keyring) {
            if let Sender::OtherShard = sender {
                // Recorded, so that it goes with the next change of users or of our password.
                commands.push(record([valkey_conf::recorded_user(&user.0)]));
            }
            commands.push(set_user(&user));
        }
        commands.into_iter().map(Instruction::Send).collect()
    }

    /// The user comes before the mode and goes after it, since only the user is seen in a snapshot.
    pub fn admit_job(&self, order: &Order) -> Vec<Instruction> {
        let user = valkey_conf::job_user(order, self.keyring);
        let earlier = self.node.job_users().filter(|name| **name != user.0);
        let mut instructions = vec![Instruction::Send(set_user(&user))];
        instructions.extend(earlier.map(delete_user));
        if order.task.writes_keys() {
            instructions.push(Instruction::Send(Command::config_set([(IMPORT_MODE, "yes")])));
        }
        instructions
    }

    pub fn dismiss_job(&self, settings: &Settings) -> Vec<Instruction> {
        let mode = settings.config.get(IMPORT_MODE).map_or("no", String::as_str);
        let mut instructions = vec![Instruction::Send(Command::config_set([(IMPORT_MODE, mode)]))];
        instructions.extend(self.node.job_users().map(delete_user));
        instructions
    }

    /// The start script's user goes too, so that the script cannot put back what it read at the start.
    fn users_to_delete(&self, settings: &Settings) -> Vec<&'a String> {
        let removed = self.node.record.users.iter().filter(|user| {
            *user != "default" && !self.is_for_own_replicas(user) && !settings.users.contains_key(*user)
        });
        let starters = self
            .node
            .internal_users
            .iter()
            .filter(|user| InternalUser::Starter.is(user));
        let mut users: Vec<&String> = removed.chain(starters).collect();
        users.sort();
        users.dedup();
        users
    }

    fn is_for_own_replicas(&self, user: &str) -> bool {
        names::shard_of_replication_user(user) == Some(self.member.shard)
    }

    fn users_for_replicas(&self) -> Vec<AclUser> {
        valkey_conf::senders(Sender::Replica, self.member.shard, self.naming, self.keyring)
    }

    fn sentinel_users(&self, is_copy: bool) -> Vec<AclUser> {
        if self.has_sentinels {
            valkey_conf::sentinel_users(self.member.shard, is_copy, self.keyring).into()
        } else {
            Vec::new()
        }
    }

    /// Disabled users come first.
    fn users_to_set(&self, setup: &Setup) -> Vec<AclUser> {
        let mut users = valkey_conf::own_users(self.naming, self.keyring);
        users.extend(valkey_conf::users_of_spec(&setup.settings));
        if setup.serve_replicas {
            users.extend(self.users_for_replicas());
        }
        users.sort_by_key(|(_, rules)| *rules != DISABLED);
        users
    }

    /// A connection from before certificates were required stays open, and would be logged in once `default`
    /// loses its password.
    fn close_connections_before(&self, (name, rules): &AclUser) -> Option<Instruction> {
        let opens_default = name == "default" && rules.iter().any(|rule| rule == "nopass");
        (opens_default && self.node.wire.transport.needs_certificate())
            .then(|| Instruction::WhileDefaultIsLocked(Command::new(["CLIENT", "KILL", "USER", "default"])))
    }

    /// A held primary is released in the same go, if it is to serve replicas.
    fn config(&self, setup: &Setup) -> Vec<Instruction> {
        let mut config = valkey_conf::live_settings(&setup.settings, self.keyring);
        config.insert("primaryuser".into(), self.primary_user());
        let held = self.node.held_with_data_of;
        if held.is_some() && !setup.serve_replicas {
            config.retain(|name, _| !name.starts_with("min-replicas-") && !name.starts_with("min-slaves-"));
        }
        let offer = Instruction::Offer {
            command: Command::config_set(config),
            subject: setup.settings.config_id(),
            what: "spec.config".into(),
        };
        match held {
            Some(time) if setup.serve_replicas => vec![
                Instruction::Send(Command::config_set(HOLDING_SETTINGS)),
                offer,
                delete_user(format!("{HELD_USER}{}", time.as_second())),
            ],
            _ => vec![offer],
        }
    }

    fn primary_user(&self) -> String {
        let shard = self.member.shard;
        if self.replicates_by_secret_name {
            let name = InternalUser::Replication.secret_name(&self.keyring.replication_password());
            format!("{name}{shard}")
        } else {
            names::replication_user(shard)
        }
    }

    /// The names of internal users that the node is no longer to have, the operator's own last.
    fn former_names(&self) -> Vec<&'a String> {
        let wanted = [
            valkey_conf::own_users(self.naming, self.keyring),
            self.users_for_replicas(),
            self.sentinel_users(true),
        ]
        .concat();
        let present = &self.node.internal_users;
        let mut former: Vec<&String> = present
            .iter()
            .filter(|user| self.is_set_by_operator(user) && !wanted.iter().any(|(name, _)| name == *user))
            .collect();
        if self.naming == Naming::Secret {
            former.extend(present.iter().filter(|user| self.is_spare_padded_name(user)));
        }
        former.sort_by_key(|user| InternalUser::Operator.is(user));
        former
    }

    fn is_set_by_operator(&self, user: &str) -> bool {
        use InternalUser::*;
        [Operator, Exporter, Sentinel, Minder]
            .iter()
            .any(|ours| ours.is(user))
            || self.is_for_own_replicas(user)
    }

    /// Of the start script's users. A server that an earlier release started has no other name for its probes.
    fn is_spare_padded_name(&self, user: &str) -> bool {
        let probes = self
            .node
            .internal_users
            .iter()
            .filter(|user| InternalUser::Probe.is(user));
        (user == InternalUser::Probe.name() && probes.count() > 1)
            || (user == InternalUser::Resume.name() && self.node.appends)
    }
}

fn record(rules: impl IntoIterator<Item = impl ToString>) -> Command {
    Command::new(["ACL", "SETUSER", RECORD_USER]).with_all(rules)
}

fn set_user((name, rules): &AclUser) -> Command {
    Command::new(["ACL", "SETUSER", name, "reset"]).with_all(rules)
}

fn offer_user(user: &AclUser, admission: Admission) -> Instruction {
    let (name, rules) = user;
    // What follows the padding in one of our names is secret.
    let (shown, admission) = if name.starts_with('_') {
        (name.split('.').next().unwrap_or_default(), Admission::Open)
    } else {
        (name.as_str(), admission)
    };
    Instruction::Offer {
        command: set_user(user).with_all(admission.rules()),
        subject: Settings::user_id(name, rules),
        what: format!("user {shown:?} in spec.users"),
    }
}

fn delete_user(name: impl ToString) -> Instruction {
    Instruction::Send(Command::new(["ACL", "DELUSER"]).with(name))
}
