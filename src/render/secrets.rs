//! The serving Secret, the operator's own, and the binding.

use std::collections::BTreeMap;

use super::{Desired, Renderer, valkey_conf};
use crate::model::digest;
use crate::model::keyring::Keyring;
use crate::model::names::{
    CA_KEY, EXPORTER_PASSWORD_KEY, EXPORTER_USER_KEY, HELD_USER, InternalUser, OPERATOR, PASSWORD_KEY,
    PASSWORDS_KEY, SERVING_MOUNT, STATE_KEY,
};
use crate::model::node::MEMORY_PERCENT;
use crate::model::state::{Identity, StoredState};
use crate::model::wire::{Transport, Wire, certificate_file, key_file};

/// A Secret's entries, by key.
#[derive(Default)]
struct Entries(BTreeMap<String, String>);

impl Entries {
    fn set(&mut self, key: impl Into<String>, text: impl Into<String>) {
        self.0.insert(key.into(), text.into());
    }
}

impl Renderer<'_> {
    /// `None` if the keyring lacks a file that the state names.
    pub fn serving_secret(&self, state: &StoredState, keyring: &Keyring) -> Option<Desired> {
        let passwords: Vec<_> = state
            .passwords
            .iter()
            .filter_map(|hash| keyring.passwords.get(hash))
            .collect();
        let mut entries = Entries::default();
        entries.set(STATE_KEY, digest::without_nulls(state).to_string());
        entries.set(PASSWORDS_KEY, serde_json::to_string(&passwords).ok()?);
        entries.set(EXPORTER_PASSWORD_KEY, &keyring.exporter_password);
        for leaf in state.identities().flat_map(Identity::leaves) {
            let pair = keyring.leaves.get(&leaf.id)?;
            entries.set(certificate_file(&leaf.id), &pair.chain_pem);
            entries.set(key_file(&leaf.id), &pair.key_pem);
        }
        for (name, roots) in state.bundles() {
            entries.set(certificate_file(&name), keyring.bundle(state.bundle(&roots))?);
        }
        if let Some(wire) = state.wire() {
            if wire.transport.has_tls() && wire.files.is_none() {
                return None;
            }
            self.add_configuration(&mut entries, state, &wire, keyring);
            self.add_scripts(&mut entries, state, wire.transport, keyring);
        }
        Some(self.secret(self.spec.names.serving_secret(), "Opaque", entries.0))
    }

    fn add_configuration(&self, entries: &mut Entries, state: &StoredState, wire: &Wire, keyring: &Keyring) {
        let persistent = self.spec.is_persistent();
        entries.set(
            "valkey.conf",
            valkey_conf::main_file(state, wire, persistent, keyring),
        );
        if state.hides_users {
            let exporter_user = InternalUser::Exporter.secret_name(&keyring.exporter_password);
            entries.set("replication.conf", valkey_conf::hidden_replication_file(keyring));
            entries.set("padded-users.conf", valkey_conf::padded_users_file(keyring));
            entries.set(EXPORTER_USER_KEY, exporter_user);
        } else {
            entries.set("replication.conf", valkey_conf::replication_file(keyring));
        }
        if let Some(commands) = valkey_conf::default_user_file(state, persistent) {
            entries.set("default-user", commands);
        }
    }

    fn add_scripts(
        &self,
        entries: &mut Entries,
        state: &StoredState,
        transport: Transport,
        keyring: &Keyring,
    ) {
        let persistent = self.spec.is_persistent();
        let data_file = valkey_conf::data_file(&state.settings, persistent);
        let resumes = persistent && data_file == valkey_conf::AOF_FOLDER;
        let secret_replication_user = InternalUser::Replication.secret_name(&keyring.replication_password());
        let blanks = [
            ("@DATA_FILE@", data_file.to_owned()),
            ("@RESUMES@", resumes.to_string()),
            ("@REPLICATION_USER@", InternalUser::Replication.name()),
            ("@SECRET_REPLICATION_USER@", secret_replication_user),
            ("@HIDES_USERS@", state.hides_users.to_string()),
            ("@PROBE_USER@", InternalUser::Probe.name()),
            ("@RESUME_USER@", InternalUser::Resume.name()),
            ("@STARTER_USER@", InternalUser::Starter.name()),
            ("@HELD_USER@", HELD_USER.to_owned()),
            ("@LIMITS_MEMORY@", state.limits_memory.to_string()),
            ("@MEMORY_PERCENT@", MEMORY_PERCENT.to_string()),
        ];
        entries.set("start.sh", filled(include_str!("scripts/start.sh"), &blanks));
        entries.set("probe.sh", filled(include_str!("scripts/probe.sh"), &blanks));
        entries.set("cli.sh", cli_script(state, transport));
    }

    pub fn operator_secret(&self, keyring: &Keyring) -> Desired {
        let mut entries = Entries::default();
        entries.set(PASSWORD_KEY, &keyring.operator_password);
        // A copy, since running exporters cannot be told a new one.
        entries.set(EXPORTER_PASSWORD_KEY, &keyring.exporter_password);
        entries.set("tls.crt", &keyring.operator_identity.chain_pem);
        entries.set("tls.key", &keyring.operator_identity.key_pem);
        self.secret(self.spec.names.operator_secret(), "Opaque", entries.0)
    }

    /// The type is `redis` because that is what binding libraries look for.
    pub(super) fn binding(&self, transport: Transport, ca: Option<&str>) -> Desired {
        let names = &self.spec.names;
        let host = names.host(&names.client_service());
        let port = transport.client_port();
        let scheme = if transport.has_tls() { "rediss" } else { "redis" };

        let mut entries = Entries::default();
        entries.set("type", "redis");
        entries.set("provider", OPERATOR);
        entries.set("uri", format!("{scheme}://{host}:{port}"));
        entries.set("cluster.nodes", format!("{host}:{port}"));
        entries.set("host", host);
        entries.set("port", port.to_string());
        entries.set("ssl", transport.has_tls().to_string());
        if let Some(ca) = ca
            && transport.has_tls()
        {
            entries.set(CA_KEY, ca);
        }
        self.secret(names.binding_secret(), "servicebinding.io/redis", entries.0)
    }
}

fn filled(script: &str, blanks: &[(&str, String)]) -> String {
    let mut script = script.to_owned();
    for (blank, value) in blanks {
        script = script.replace(blank, value);
    }
    script
}

/// valkey-cli as a client of this cluster, for `kubectl valkey cli`.
fn cli_script(state: &StoredState, transport: Transport) -> String {
    let mut options = format!("-c -h \"$POD_IP\" -p {}", transport.client_port());
    if let Some(identity) = &state.identity
        && transport.has_tls()
    {
        let leaf = identity.peer.as_ref().unwrap_or(&identity.server);
        options += " --tls";
        options += &format!(
            " --cacert {SERVING_MOUNT}/{}",
            certificate_file(&state.bundle_id())
        );
        options += &format!(" --cert {SERVING_MOUNT}/{}", certificate_file(&leaf.id));
        options += &format!(" --key {SERVING_MOUNT}/{}", key_file(&leaf.id));
    }
    format!("exec valkey-cli {options} \"$@\"\n")
}
