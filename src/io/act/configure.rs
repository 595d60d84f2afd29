//! Gives a running node its settings and users.

use std::collections::BTreeMap;

use super::nodes::Target;
use super::{Actor, Failure};
use crate::io::valkey::{CONNECT_TIMEOUT, CommandError};
use crate::model::keyring::Keyring;
use crate::model::names::{self, HELD_USER, InternalUser, Naming, RECORD_USER};
use crate::model::reason::Reason;
use crate::model::state::{DISABLED, REQUIREPASS, Settings};
use crate::plan::snapshot::{Rejection, naming};
use crate::render::valkey_conf::{self, AclUser, Sender};

/// With these the start script keeps a held primary from taking writes. The values are Valkey's defaults.
const HOLDING_SETTINGS: [(&str, &str); 2] = [("min-replicas-to-write", "0"), ("min-replicas-max-lag", "10")];

/// What a node is to have.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub settings: &'a Settings,
    pub revision: &'a str,
    pub serve_replicas: bool,
}

impl Actor<'_> {
    /// The record is cleared first and completed last, so a node that is left half done gets it all again.
    pub(super) async fn configure(&self, pod: &str, setup: Setup<'_>) -> Result<(), Failure> {
        let target = self.node(pod)?;
        self.set_all(&target, setup).await?;
        self.finish(&target, setup).await
    }

    /// The open connection outlives a setting that refuses new ones, and is the only way to undo it.
    pub(super) async fn try_out(&self, pod: &str, setup: Setup<'_>) -> Result<(), Failure> {
        let target = self.node(pod)?;
        let address = target.member.pod.as_ref().and_then(|pod| pod.ip);
        let address = address.ok_or_else(|| Failure::NotYet(format!("{pod} has no address")))?;
        let config = &setup.settings.config;
        let mut before = BTreeMap::new();
        if !config.is_empty() {
            let names: Vec<&str> = config.keys().map(String::as_str).collect();
            let present = target.connection.get_config(&names).await;
            before = present.map_err(|error| target.not_yet(error))?;
            before.retain(|name, value| name != REQUIREPASS && config.get(name) != Some(value));
        }
        self.set_all(&target, setup).await?;
        if !before.is_empty()
            && let Err(why) = self.seen.dialer.dial(address, CONNECT_TIMEOUT).await
        {
            let changed = before.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            let message = format!(
                "With the change to spec.config ({changed:.300}), {pod} let no new connection in: {why}. \
                 It has its old values back, and no other node gets the new ones. Take the change back."
            );
            target
                .connection
                .set_config(before)
                .await
                .map_err(|error| target.not_yet(error))?;
            return Err(self.rejection(&target, setup.settings.config_id(), message, true));
        }
        self.finish(&target, setup).await
    }

    /// Former names go last, since deleting ours closes this connection. The next pass then completes the record.
    async fn finish(&self, target: &Target<'_>, setup: Setup<'_>) -> Result<(), Failure> {
        let naming = naming(&self.plan.state, target.node);
        for user in former_names(target, naming, &self.seen.keyring) {
            target.delete_user(user).await?;
        }
        target.complete_record(setup).await
    }

    fn primary_user(&self, shard: u32) -> String {
        let user = InternalUser::Replication;
        if self.seen.snapshot.replicates_by_secret_name(&self.plan.state) {
            format!(
                "{}{shard}",
                user.secret_name(&self.seen.keyring.replication_password())
            )
        } else {
            names::replication_user(shard)
        }
    }

    /// Revocations come first, so that no refusal holds them back.
    async fn set_all(&self, target: &Target<'_>, setup: Setup<'_>) -> Result<(), Failure> {
        let Setup {
            settings,
            serve_replicas,
            ..
        } = setup;
        let keyring = &self.seen.keyring;
        target
            .record(
                ["resetpass".into()]
                    .into_iter()
                    .chain(valkey_conf::recorded_users(settings)),
            )
            .await?;
        target.delete_users_not_in(settings).await?;
        for user in users_of(target, setup, naming(&self.plan.state, target.node), keyring) {
            let (name, rules) = &user;
            if name == "default" && rules.iter().any(|rule| rule == "nopass") {
                target.close_connections_without_login().await?;
            }
            // What follows the padding in one of our names is secret.
            let shown = if name.starts_with('_') {
                name.split('.').next().unwrap_or_default()
            } else {
                name
            };
            let what = format!("user {shown:?} in spec.users");
            let result = target.set_user(&user).await;
            result.map_err(|error| self.refusal(target, Settings::user_id(name, rules), &what, error))?;
        }
        let mut config = valkey_conf::live_settings(settings, keyring);
        config.insert("primaryuser".into(), self.primary_user(target.member.shard));
        let held = target.node.held_with_data_of;
        if held.is_some() && serve_replicas {
            let defaults = HOLDING_SETTINGS.map(|(name, value)| (name, value.to_owned()));
            target
                .connection
                .set_config(defaults)
                .await
                .map_err(|error| target.not_yet(error))?;
        } else if held.is_some() {
            config.retain(|name, _| !name.starts_with("min-replicas-") && !name.starts_with("min-slaves-"));
        }
        let result = target.connection.set_config(config).await;
        result.map_err(|error| self.refusal(target, settings.config_id(), "spec.config", error))?;
        match held.filter(|_| serve_replicas) {
            Some(time) => {
                target
                    .delete_user(&format!("{HELD_USER}{}", time.as_second()))
                    .await
            }
            None => Ok(()),
        }
    }

    fn refusal(&self, target: &Target, subject: String, what: &str, error: CommandError) -> Failure {
        match error {
            CommandError::Refused(why) if !why.starts_with("BUSY") && !why.starts_with("LOADING") => {
                let message = format!("Valkey refuses {what}: {why}. Nodes keep what they had.");
                self.rejection(target, subject, message, false)
            }
            error => target.not_yet(error),
        }
    }

    fn rejection(&self, target: &Target, subject: String, message: String, locked_out: bool) -> Failure {
        Failure::Rejected(Rejection {
            subject,
            locked_out,
            pod_uid: target.member.uid().to_owned(),
            note: Reason::SettingRejected.note(message),
            at: self.seen.snapshot.now,
        })
    }
}

fn users_of(target: &Target, setup: Setup, naming: Naming, keyring: &Keyring) -> Vec<AclUser> {
    let mut users = [
        valkey_conf::own_users(naming, keyring),
        valkey_conf::users_of_spec(setup.settings),
    ]
    .concat();
    if setup.serve_replicas {
        users.extend(valkey_conf::senders(
            Sender::Replica,
            target.member.shard,
            naming,
            keyring,
        ));
    }
    users.sort_by_key(|(_, rules)| *rules != DISABLED);
    users
}

/// The names of internal users that the node is no longer to have, the operator's own last.
fn former_names<'a>(target: &Target<'a>, naming: Naming, keyring: &Keyring) -> Vec<&'a String> {
    let (shard, present) = (target.member.shard, &target.node.internal_users);
    let wanted = [
        valkey_conf::own_users(naming, keyring),
        valkey_conf::senders(Sender::Replica, shard, naming, keyring),
    ]
    .concat();
    let is_set_by_us = |user: &str| {
        InternalUser::Operator.is(user)
            || InternalUser::Exporter.is(user)
            || names::shard_of_replication_user(user) == Some(shard)
    };
    let mut former: Vec<_> = present
        .iter()
        .filter(|user| is_set_by_us(user) && !wanted.iter().any(|(name, _)| name == *user))
        .collect();
    if naming == Naming::Secret {
        // A server that an earlier release started has no other name for its probes.
        let has_other_probe = present.iter().filter(|user| InternalUser::Probe.is(user)).count() > 1;
        let is_spare = |user: &&String| {
            (**user == InternalUser::Probe.name() && has_other_probe)
                || (**user == InternalUser::Resume.name() && target.node.appends)
        };
        former.extend(present.iter().filter(is_spare));
    }
    former.sort_by_key(|user| InternalUser::Operator.is(user));
    former
}

impl Target<'_> {
    /// With its record cleared, the node gets everything again once it can.
    pub(super) async fn revoke(&self, users: &[String]) -> Result<(), Failure> {
        self.record(["resetpass".to_owned()].into_iter()).await?;
        for name in users {
            let disabled = (name.clone(), DISABLED.map(String::from).into());
            self.set_user(&disabled)
                .await
                .map_err(|error| self.not_yet(error))?;
        }
        Ok(())
    }

    /// The start script's user goes too, so that the script cannot put back what it read at the start.
    async fn delete_users_not_in(&self, settings: &Settings) -> Result<(), Failure> {
        let is_for_replicas = |user: &str| names::shard_of_replication_user(user) == Some(self.member.shard);
        let mut unwanted = self.node.record.users.clone();
        unwanted
            .retain(|user| user != "default" && !is_for_replicas(user) && !settings.users.contains_key(user));
        unwanted.extend(
            self.node
                .internal_users
                .iter()
                .filter(|user| InternalUser::Starter.is(user))
                .cloned(),
        );
        for user in &unwanted {
            self.delete_user(user).await?;
        }
        Ok(())
    }

    /// For before `default` loses its password. A connection from before certificates were required stays
    /// open, and would then be logged in.
    async fn close_connections_without_login(&self) -> Result<(), Failure> {
        let close = async {
            if self.node.wire.transport.needs_certificate() && !self.connection.default_is_open().await? {
                self.connection.run(["CLIENT", "KILL", "USER", "default"]).await?;
            }
            Ok(())
        };
        close.await.map_err(|error| self.not_yet(error))
    }

    async fn delete_user(&self, name: &str) -> Result<(), Failure> {
        self.connection
            .run(["ACL", "DELUSER", name])
            .await
            .map(drop)
            .map_err(|error| self.not_yet(error))
    }

    pub(super) async fn set_user(&self, (name, rules): &AclUser) -> Result<(), CommandError> {
        let words: Vec<&str> = ["ACL", "SETUSER", name, "reset"]
            .into_iter()
            .chain(rules.iter().map(String::as_str))
            .collect();
        self.connection.run(words).await.map(drop)
    }

    async fn complete_record(
        &self,
        Setup {
            settings, revision, ..
        }: Setup<'_>,
    ) -> Result<(), Failure> {
        self.record(
            ["resetchannels".into()]
                .into_iter()
                .chain(valkey_conf::record_rules(settings, revision)),
        )
        .await
    }

    pub(super) async fn record(&self, rules: impl Iterator<Item = String>) -> Result<(), Failure> {
        let words: Vec<String> = ["ACL", "SETUSER", RECORD_USER]
            .map(String::from)
            .into_iter()
            .chain(rules)
            .collect();
        self.connection
            .run(words)
            .await
            .map(drop)
            .map_err(|error| self.not_yet(error))
    }
}
