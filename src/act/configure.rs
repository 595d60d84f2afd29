//! Gives a running node its settings and users.

use std::collections::BTreeMap;

use super::nodes::Target;
use super::{Actor, Failure};
use crate::keyring::Keyring;
use crate::names::{self, HELD_USER, InternalUser, RECORD_USER};
use crate::reason::Reason;
use crate::render::valkey_conf::{self, AclUser};
use crate::serving::{DISABLED, REQUIREPASS, Settings};
use crate::snapshot::Rejection;
use crate::valkey::{CONNECT_TIMEOUT, CommandError};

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
        target.complete_record(setup).await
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
            target.connection.set_config(before).await.map_err(|error| target.not_yet(error))?;
            return Err(self.rejection(&target, setup.settings.config_id(), message, true));
        }
        target.complete_record(setup).await
    }

    /// Revocations come first, so that no refusal holds them back.
    async fn set_all(&self, target: &Target<'_>, setup: Setup<'_>) -> Result<(), Failure> {
        let Setup { settings, serve_replicas, .. } = setup;
        let keyring = &self.seen.keyring;
        target.record(["resetpass".into()].into_iter().chain(valkey_conf::recorded_users(settings))).await?;
        target.delete_users_not_in(settings).await?;
        for user in users_of(target, setup, keyring) {
            let (name, rules) = &user;
            if name == "default" && rules.iter().any(|rule| rule == "nopass") {
                target.close_connections_without_login().await?;
            }
            let what = format!("user {:?} in spec.users", name.trim_end_matches('.'));
            let result = target.set_user(&user).await;
            result.map_err(|error| self.refusal(target, Settings::user_id(name, rules), &what, error))?;
        }
        let mut config = valkey_conf::live_settings(settings, keyring);
        let held = target.node.held_with_data_of;
        if held.is_some() && serve_replicas {
            let defaults = HOLDING_SETTINGS.map(|(name, value)| (name, value.to_owned()));
            target.connection.set_config(defaults).await.map_err(|error| target.not_yet(error))?;
        } else if held.is_some() {
            config.retain(|name, _| !name.starts_with("min-replicas-") && !name.starts_with("min-slaves-"));
        }
        let result = target.connection.set_config(config).await;
        result.map_err(|error| self.refusal(target, settings.config_id(), "spec.config", error))?;
        match held.filter(|_| serve_replicas) {
            Some(time) => target.delete_user(&format!("{HELD_USER}{}", time.as_second())).await,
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

fn users_of(target: &Target, setup: Setup, keyring: &Keyring) -> Vec<AclUser> {
    let mut users = valkey_conf::users(setup.settings, keyring);
    users.extend(setup.serve_replicas.then(|| valkey_conf::replication_user(target.member.shard, keyring)));
    users.sort_by_key(|(_, rules)| *rules != DISABLED);
    users
}

impl Target<'_> {
    /// With its record cleared, the node gets everything again once it can.
    pub(super) async fn revoke(&self, users: &[String]) -> Result<(), Failure> {
        self.record(["resetpass".to_owned()].into_iter()).await?;
        for name in users {
            let disabled = (name.clone(), DISABLED.map(String::from).into());
            self.set_user(&disabled).await.map_err(|error| self.not_yet(error))?;
        }
        Ok(())
    }

    /// The start script's user goes too, so that the script cannot put back what it read at the start.
    async fn delete_users_not_in(&self, settings: &Settings) -> Result<(), Failure> {
        let replication = names::replication_user(self.member.shard);
        let mut unwanted = self.node.record.users.clone();
        unwanted
            .retain(|user| user != "default" && *user != replication && !settings.users.contains_key(user));
        unwanted.extend(self.node.has_starter.then(|| InternalUser::Starter.name()));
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
        self.connection.run(["ACL", "DELUSER", name]).await.map(drop).map_err(|error| self.not_yet(error))
    }

    pub(super) async fn set_user(&self, (name, rules): &AclUser) -> Result<(), CommandError> {
        let words: Vec<&str> =
            ["ACL", "SETUSER", name, "reset"].into_iter().chain(rules.iter().map(String::as_str)).collect();
        self.connection.run(words).await.map(drop)
    }

    async fn complete_record(&self, Setup { settings, revision, .. }: Setup<'_>) -> Result<(), Failure> {
        self.record(["resetchannels".into()].into_iter().chain(valkey_conf::record_rules(settings, revision)))
            .await
    }

    pub(super) async fn record(&self, rules: impl Iterator<Item = String>) -> Result<(), Failure> {
        let words: Vec<String> =
            ["ACL", "SETUSER", RECORD_USER].map(String::from).into_iter().chain(rules).collect();
        self.connection.run(words).await.map(drop).map_err(|error| self.not_yet(error))
    }
}
