//! The serving Secret, the operator's own, and the binding.

use std::collections::BTreeMap;

use super::{Desired, Renderer, valkey_conf};
use crate::model::keyring::Keyring;
use crate::model::names::{
    CA_KEY, EXPORTER_PASSWORD_KEY, EXPORTER_USER_KEY, HELD_USER, InternalUser, OPERATOR, PASSWORD_KEY,
    PASSWORDS_KEY, SERVING_MOUNT, STATE_KEY,
};
use crate::model::node::MEMORY_PERCENT;
use crate::model::state::{Identity, StoredState};
use crate::model::wire::{Transport, certificate_file, key_file};

impl Renderer<'_> {
    /// `None` if the keyring lacks a file that the state names.
    pub fn serving_secret(&self, state: &StoredState, keyring: &Keyring) -> Option<Desired> {
        let passwords: Vec<_> = state
            .passwords
            .iter()
            .filter_map(|hash| keyring.passwords.get(hash))
            .collect();
        let mut files = BTreeMap::from([
            (
                STATE_KEY.to_owned(),
                crate::model::digest::without_nulls(state).to_string(),
            ),
            (PASSWORDS_KEY.to_owned(), serde_json::to_string(&passwords).ok()?),
            (
                EXPORTER_PASSWORD_KEY.to_owned(),
                keyring.exporter_password.clone(),
            ),
        ]);
        for leaf in state.identities().flat_map(Identity::leaves) {
            let pair = keyring.leaves.get(&leaf.id)?;
            files.insert(certificate_file(&leaf.id), pair.chain_pem.clone());
            files.insert(key_file(&leaf.id), pair.key_pem.clone());
        }
        for (name, roots) in state.bundles() {
            files.insert(certificate_file(&name), keyring.bundle(state.bundle(&roots))?);
        }
        if let Some(wire) = state.wire() {
            if wire.transport.has_tls() && wire.files.is_none() {
                return None;
            }
            let persistent = self.spec.is_persistent();
            let data_file = valkey_conf::data_file(&state.settings, persistent);
            let blanks = [
                ("@DATA_FILE@", data_file.to_owned()),
                (
                    "@RESUMES@",
                    (persistent && data_file == valkey_conf::AOF_FOLDER).to_string(),
                ),
                ("@REPLICATION_USER@", InternalUser::Replication.name()),
                (
                    "@SECRET_REPLICATION_USER@",
                    InternalUser::Replication.secret_name(&keyring.replication_password()),
                ),
                ("@HIDES_USERS@", state.hides_users.to_string()),
                ("@PROBE_USER@", InternalUser::Probe.name()),
                ("@RESUME_USER@", InternalUser::Resume.name()),
                ("@STARTER_USER@", InternalUser::Starter.name()),
                ("@HELD_USER@", HELD_USER.to_owned()),
                ("@LIMITS_MEMORY@", state.limits_memory.to_string()),
                ("@MEMORY_PERCENT@", MEMORY_PERCENT.to_string()),
            ];
            let filled = |script: &str| {
                blanks.iter().fold(script.to_owned(), |script, (blank, value)| {
                    script.replace(blank, value)
                })
            };
            files.extend([
                (
                    "valkey.conf".to_owned(),
                    valkey_conf::main_file(state, &wire, persistent, keyring),
                ),
                (
                    "replication.conf".to_owned(),
                    valkey_conf::replication_file(keyring),
                ),
                ("start.sh".to_owned(), filled(include_str!("scripts/start.sh"))),
                ("probe.sh".to_owned(), filled(include_str!("scripts/probe.sh"))),
                ("cli.sh".to_owned(), cli_script(state, wire.transport)),
            ]);
            if state.hides_users {
                files.extend([
                    (
                        "replication.conf".to_owned(),
                        valkey_conf::hidden_replication_file(keyring),
                    ),
                    (
                        "padded-users.conf".to_owned(),
                        valkey_conf::padded_users_file(keyring),
                    ),
                    (
                        EXPORTER_USER_KEY.to_owned(),
                        InternalUser::Exporter.secret_name(&keyring.exporter_password),
                    ),
                ]);
            }
            let default_user = valkey_conf::default_user_file(state, persistent);
            files.extend(default_user.map(|commands| ("default-user".to_owned(), commands)));
        }
        Some(self.secret(self.spec.names.serving_secret(), "Opaque", files))
    }

    pub fn operator_secret(&self, keyring: &Keyring) -> Desired {
        let identity = &keyring.operator_identity;
        let data = [
            (PASSWORD_KEY, &keyring.operator_password),
            // A copy, since running exporters cannot be told a new one.
            (EXPORTER_PASSWORD_KEY, &keyring.exporter_password),
            ("tls.crt", &identity.chain_pem),
            ("tls.key", &identity.key_pem),
        ];
        let data = data.map(|(key, text)| (key.to_owned(), text.clone()));
        self.secret(self.spec.names.operator_secret(), "Opaque", data.into())
    }

    /// The type is `redis` because that is what binding libraries look for.
    pub(super) fn binding(&self, transport: Transport, ca: Option<&str>) -> Desired {
        let names = &self.spec.names;
        let (host, port, tls) = (
            names.host(&names.client_service()),
            transport.client_port(),
            transport.has_tls(),
        );
        let entries = [
            ("type", "redis".to_owned()),
            ("provider", OPERATOR.to_owned()),
            (
                "uri",
                format!("{}://{host}:{port}", if tls { "rediss" } else { "redis" }),
            ),
            ("cluster.nodes", format!("{host}:{port}")),
            ("host", host),
            ("port", port.to_string()),
            ("ssl", tls.to_string()),
        ];
        let entries = entries
            .into_iter()
            .chain(ca.filter(|_| tls).map(|ca| (CA_KEY, ca.to_owned())));
        let data = entries.map(|(key, text)| (key.to_owned(), text)).collect();
        self.secret(names.binding_secret(), "servicebinding.io/redis", data)
    }
}

/// valkey-cli as a client of this cluster, for `kubectl valkey cli`.
fn cli_script(state: &StoredState, transport: Transport) -> String {
    let tls = state.identity.as_ref().filter(|_| transport.has_tls()).map(|identity| {
        let id = &identity.peer.as_ref().unwrap_or(&identity.server).id;
        let [ca, cert, key] = [certificate_file(&state.bundle_id()), certificate_file(id), key_file(id)];
        format!(
            " --tls --cacert {SERVING_MOUNT}/{ca} --cert {SERVING_MOUNT}/{cert} --key {SERVING_MOUNT}/{key}"
        )
    });
    format!(
        "exec valkey-cli -c -h \"$POD_IP\" -p {}{} \"$@\"\n",
        transport.client_port(),
        tls.unwrap_or_default()
    )
}
