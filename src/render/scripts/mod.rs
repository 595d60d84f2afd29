//! The scripts that pods run. Each is one shared text, with a part for the topology in its middle.

use super::{Renderer, valkey_conf};
use crate::model::keyring::Keyring;
use crate::model::names::{
    DEFAULT_PASSWORD_KEY, HELD_USER, InternalUser, LED_USER, REPLICATED_USER, SERVING_MOUNT, VOLUME_USER,
};
use crate::model::node::MEMORY_PERCENT;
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
        vec![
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

    /// valkey-cli as a client of this resource, for `kubectl valkey cli`.
    fn cli_script(&self, state: &StoredState, transport: Transport) -> String {
        let follows_redirects = if self.spec.is_cluster() { "-c " } else { "" };
        let mut options = format!("{follows_redirects}-h \"$POD_IP\" -p {}", transport.client_port());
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
        let mut script = String::new();
        if self.spec.generates_password() {
            script += &format!("export REDISCLI_AUTH=\"$(cat {SERVING_MOUNT}/{DEFAULT_PASSWORD_KEY})\"\n");
        }
        script + &format!("exec valkey-cli {options} \"$@\"\n")
    }
}
