//! The scripts that pods run. Each is one shared text, with a part for the topology in its middle.

use std::collections::BTreeMap;

use super::{Renderer, valkey_conf};
use crate::model::keyring::Keyring;
use crate::model::names::{
    DEFAULT_PASSWORD_KEY, HELD_USER, InternalUser, LED_USER, REPLICATED_USER, SENTINEL_PORT, SERVING_MOUNT,
    VOLUME_USER,
};
use crate::model::node::MEMORY_PERCENT;
use crate::model::sentinel::{Login, Quorum};
use crate::model::state::StoredState;
use crate::model::wire::{Transport, certificate_file, key_file};

/// A pod mounts each script as one file, so that it never runs parts of two releases.
const PLACE_OF_PART: &str = "# shellcheck source=cluster/@SCRIPT@\n. \"@TOPOLOGY@\"\n";

impl Renderer<'_> {
    /// By file name.
    pub(super) fn scripts(
        &self,
        state: &StoredState,
        transport: Transport,
        keyring: &Keyring,
    ) -> [(&str, String); 3] {
        let (start, probe) = if self.spec.is_cluster() {
            (include_str!("cluster/start.sh"), include_str!("cluster/probe.sh"))
        } else {
            (
                include_str!("replication/start.sh"),
                include_str!("replication/probe.sh"),
            )
        };
        let blanks = self.blanks(state, keyring);
        let assembled = |name: &'static str, shared: &str, part: &str| {
            let mut script = shared.replace(&PLACE_OF_PART.replace("@SCRIPT@", name), part);
            for (blank, value) in &blanks {
                script = script.replace(blank, value);
            }
            (name, script)
        };
        [
            assembled("start.sh", include_str!("start.sh"), start),
            assembled("probe.sh", include_str!("probe.sh"), probe),
            ("cli.sh", self.cli_script(state, transport)),
        ]
    }

    fn blanks(&self, state: &StoredState, keyring: &Keyring) -> Vec<(&'static str, String)> {
        let (names, persistent) = (&self.spec.names, self.spec.is_persistent());
        let data_file = valkey_conf::data_file(&state.settings, persistent);
        let resumes = persistent && data_file == valkey_conf::AOF_FOLDER;
        let secret_replication_user = InternalUser::Replication.secret_name(&keyring.replication_password());
        let standalone: Vec<String> = state
            .standalone
            .iter()
            .map(|shard| names.pod(*shard, 0))
            .collect();
        let external = state.external.clone().unwrap_or_default();
        vec![
            ("@ANNOUNCED@", with_ports(&external.announced)),
            ("@OUTSIDE_DOMAIN@", external.block.domain),
            ("@DATA_FILE@", data_file.to_owned()),
            ("@RESUMES@", resumes.to_string()),
            ("@HAS_SHARDS@", names.has_shards().to_string()),
            ("@STANDALONE_PODS@", standalone.join(" ")),
            ("@REPLICATION_USER@", InternalUser::Replication.name()),
            ("@SECRET_REPLICATION_USER@", secret_replication_user),
            ("@HIDES_USERS@", state.hides_users.to_string()),
            ("@PROBE_USER@", InternalUser::Probe.name()),
            ("@RESUME_USER@", InternalUser::Resume.name()),
            ("@STARTER_USER@", InternalUser::Starter.name()),
            ("@HELD_USER@", HELD_USER.to_owned()),
            ("@LED_USER@", LED_USER.to_owned()),
            ("@REPLICATED_USER@", REPLICATED_USER.to_owned()),
            ("@VOLUME_USER@", VOLUME_USER.to_owned()),
            ("@LIMITS_MEMORY@", state.limits_memory.to_string()),
            ("@MEMORY_PERCENT@", MEMORY_PERCENT.to_string()),
        ]
    }

    /// What a server's pod has only with Sentinels, by file name.
    pub(super) fn minder_files(
        &self,
        state: &StoredState,
        transport: Transport,
        keyring: &Keyring,
    ) -> Vec<(&str, String)> {
        let Some(stored) = &state.sentinels else {
            return Vec::new();
        };
        let seed = &keyring.sentinel_seed;
        // DNS would remember for a while that a name did not exist yet.
        let sentinels = self
            .spec
            .sentinel_pods()
            .filter(|_| stored.quorum != Quorum::NotExpected);
        let settings = [
            ("user", valkey_conf::minder_name(seed)),
            ("password", Login::MinderAtNode.password(seed)),
            ("port", transport.bus_port().to_string()),
            ("replicas", self.spec.replicas.to_string()),
            ("has_quorum", (stored.quorum == Quorum::Reached).to_string()),
            ("sentinels", Vec::from_iter(sentinels).join(" ")),
            (
                "sentinel_options",
                format!("-p {SENTINEL_PORT}{}", tls_options(state, transport)),
            ),
            ("sentinel_password", Login::ClientAtSentinel.password(seed)),
            ("sentinel_user", valkey_conf::sentinel_name(seed, "")),
            (
                "sentinel_rights",
                valkey_conf::SENTINEL_RULES_ON_A_COPY.to_owned(),
            ),
        ];
        let has_shards = self.spec.names.has_shards().to_string();
        vec![
            (
                "minder.sh",
                include_str!("replication/minder.sh").replace("@HAS_SHARDS@", &has_shards),
            ),
            (
                "minder.env",
                settings
                    .map(|(name, value)| format!("{name}='{value}'\n"))
                    .concat(),
            ),
            ("sentinel-users.conf", valkey_conf::sentinel_users_file(keyring)),
        ]
    }

    /// valkey-cli as a client of this resource, for `kubectl valkey cli`.
    fn cli_script(&self, state: &StoredState, transport: Transport) -> String {
        let follows_redirects = if self.spec.is_cluster() { "-c " } else { "" };
        let mut options = format!("{follows_redirects}-h \"$POD_IP\" -p {}", transport.client_port());
        options += &tls_options(state, transport);
        let mut script = String::new();
        if self.spec.generates_password() {
            script += &format!("export REDISCLI_AUTH=\"$(cat {SERVING_MOUNT}/{DEFAULT_PASSWORD_KEY})\"\n");
        }
        script + &format!("exec valkey-cli {options} \"$@\"\n")
    }
}

/// As the scripts take them: `pod:port`, with spaces between.
pub(super) fn with_ports(pods: &BTreeMap<String, u16>) -> String {
    Vec::from_iter(pods.iter().map(|(pod, port)| format!("{pod}:{port}"))).join(" ")
}

/// For valkey-cli in a server's pod. Each begins with a space.
fn tls_options(state: &StoredState, transport: Transport) -> String {
    let Some(identity) = state.identity.as_ref().filter(|_| transport.has_tls()) else {
        return String::new();
    };
    let leaf = &identity.as_client().id;
    format!(
        " --tls --cacert {SERVING_MOUNT}/{} --cert {SERVING_MOUNT}/{} --key {SERVING_MOUNT}/{}",
        certificate_file(&state.bundle_id()),
        certificate_file(leaf),
        key_file(leaf)
    )
}
