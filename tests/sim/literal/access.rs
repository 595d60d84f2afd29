//! Checks a server's literal config and ACL table: whom they let in, and that they are what the model has.

use std::collections::BTreeSet;

use valkey_tls_operator::model::digest::sha256;

use super::files::sorted;
use crate::certificates::Loaded;
use crate::checks::Rule;
use crate::logins::{Client, Login, admitted_by_node};
use crate::world::World;

/// Valkey 9.1.1 reads no more of a common name, so no certificate names a user with a longer one.
const LONGEST_COMMON_NAME: usize = 255;

impl World {
    /// After a start, and after each command.
    pub(super) fn check_acl(&mut self, at: usize) {
        let mut clients = self.admitted_by_acl(at);
        let process = self.process(at);
        if process.has_idle_connection && process.users["default"].is_open() {
            clients.insert(Client {
                has_certificate: false,
                login: Login::Nothing,
            });
        }
        let is_known = |client: &Client| self.ledger.admitted.iter().any(|known| client.has_all_of(known));
        if let Some(stranger) = clients.iter().find(|client| !is_known(client)) {
            let what = format!(
                "the ACL table of {} lets in {stranger:?}",
                self.servers[at].name()
            );
            self.fail(Rule::NoStrangerGetsIn, what);
        }
    }

    fn admitted_by_acl(&self, at: usize) -> BTreeSet<Client> {
        let process = self.process(at);
        let mut logins = Vec::new();
        for (name, user) in process.users.iter().filter(|(_, user)| user.is_on) {
            logins.extend(user.needs_no_password.then_some(Login::Nothing));
            // The operator's own users, whose passwords no client has.
            if name.len() > LONGEST_COMMON_NAME {
                continue;
            }
            for hash in &user.passwords {
                logins.push(Login::Password(name.clone(), self.password_behind(hash)));
            }
            if process.setting("tls-auth-clients-user") == "CN" {
                logins.push(Login::CommonName(name.clone()));
            }
        }
        let client = |login| Client::with(login, process.needs_certificate());
        logins.into_iter().map(client).collect()
    }

    /// Only `requirepass` is really hashed. In the model a user's password stands for its own hash.
    fn password_behind(&self, hash: &str) -> String {
        for client in &self.ledger.admitted {
            if let Login::Password(_, password) = &client.login
                && sha256(password) == hash
            {
                return password.clone();
            }
        }
        // A `requirepass` beside users is in no spec's logins, yet holds while those users are refused.
        let mut on_servers = self
            .servers
            .iter()
            .filter_map(|server| server.settings.requirepass());
        on_servers
            .find(|password| sha256(password) == hash)
            .map_or(hash, String::as_str)
            .into()
    }

    /// After a start or a step. It covers what no reply shows the operator.
    pub(super) fn check_process(&mut self, at: usize, rule: Rule) {
        if let Some(what) = self.difference_from_model(at) {
            self.fail(rule, format!("{} {what}", self.servers[at].name()));
        }
    }

    fn difference_from_model(&self, at: usize) -> Option<String> {
        let (server, process) = (&self.servers[at], self.process(at));
        let loaded = server.loaded.clone().map(|tls| Loaded {
            roots: sorted(tls.roots),
            ..tls
        });
        if process.loaded != loaded {
            return Some(format!("has loaded {:?}, and not {loaded:?}", process.loaded));
        }
        if process.lets_node_run(process, &["PSYNC"]) != server.serves_replicas {
            return Some(format!("belies serves_replicas={}", server.serves_replicas));
        }
        if server.held.is_none() && process.setting("min-replicas-to-write") == "1" {
            return Some("still refuses writes".into());
        }
        // A node that is left half done has some of the new users, of which the model gives it none.
        if server.record.revision.is_empty() {
            return None;
        }
        let is_spare = |name: &&String| {
            !name.starts_with('_') && *name != "default" && !server.settings.users.contains_key(*name)
        };
        if let Some(name) = process.users.keys().find(is_spare) {
            return Some(format!("still has user {name}"));
        }
        let admitted = self.admitted_by_acl(at);
        let meant = admitted_by_node(server.wire.transport, &server.settings);
        if admitted != meant {
            return Some(format!("lets in {admitted:?}, and not {meant:?}"));
        }
        // `requirepass` counts as a login.
        let mut config = server
            .settings
            .config
            .iter()
            .filter(|(name, _)| *name != "requirepass");
        let (name, value) = config.find(|(name, value)| process.setting(name) != *value)?;
        Some(format!(
            "has {name} {:?}, and not {value:?}",
            process.setting(name)
        ))
    }
}
