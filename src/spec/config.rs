//! Sorts `spec.config` into what is set live, what needs a restart, and what is refused.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::invalid;
use crate::api::{REFUSED_SETTINGS, ResourceKind};
use crate::model::quantity;
use crate::model::reason::Note;
use crate::model::state::REQUIREPASS;

/// What `CONFIG SET` refuses on Valkey 9.0 to 9.2.
const STARTUP_ONLY: &[&str] = &[
    "always-show-logo",
    "aof-rewrite-cpulist",
    "aof_rewrite_cpulist",
    "bgsave-cpulist",
    "bgsave_cpulist",
    "bio-cpulist",
    "bio_cpulist",
    "cluster-databases",
    "databases",
    "disable-thp",
    "enable-debug-command",
    "enable-module-command",
    "enable-protected-configs",
    "forkless-infrastructure-enabled",
    "hash-seed",
    "loadmodule",
    "logfile",
    "mptcp",
    "pidfile",
    "rdbchecksum",
    "rdma-completion-vector",
    "rdma-rx-size",
    "rename-command",
    "repl-mptcp",
    "server-cpulist",
    "server_cpulist",
    "set-proc-title",
    "socket-mark-id",
    "supervised",
    "syslog-enabled",
    "syslog-facility",
    "syslog-ident",
    "tcp-backlog",
];

/// Valkey 9.1 accepts any text for these and writes it to `nodes.conf` unescaped, which it then cannot read.
const IN_NODES_FILE: &[&str] = &["availability-zone", "cluster-announce-human-nodename"];
const BREAKS_NODES_FILE: &str = " \t\x0b\x0c,=\"'!#$%&()*+;<>?@[]^{|}~";

/// Settings whose values are sizes. Only these are rewritten, so that any other text stays as it is.
const SIZES: &[&str] = &[
    "active-defrag-ignore-bytes",
    "auto-aof-rewrite-min-size",
    "client-output-buffer-limit",
    "client-query-buffer-limit",
    "cluster-link-sendbuf-limit",
    "hll-sparse-max-bytes",
    "maxmemory",
    "maxmemory-clients",
    "proto-max-bulk-len",
    "repl-backlog-size",
    "stream-node-max-bytes",
];

/// A larger size is left as written, for Valkey to refuse.
const SIZE_LIMIT: f64 = 1e18;

const HIDES_A_COMMAND: &str = "would hide a command that the operator needs; deny it in spec.users instead";

const COMMANDS_IN_USE: &[&str] = &[
    "acl", "auth", "cluster", "config", "info", "ping", "psync", "replconf",
];

const COMMANDS_FOR_FAILOVER: &[&str] = &["client", "exec", "multi", "replicaof"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config {
    pub live: BTreeMap<String, String>,
    pub startup: BTreeMap<String, String>,
}

impl Config {
    pub(super) fn check(
        written: Option<&BTreeMap<String, IntOrString>>,
        kind: ResourceKind,
    ) -> Result<Config, Note> {
        let mut config = Config::default();
        for (written_name, value) in written.into_iter().flatten() {
            let name = written_name.to_ascii_lowercase();
            let value = as_valkey_spells_it(&name, as_text(value));
            let refuse = |why: &str| invalid(format!("spec.config: {written_name:?} {why}."));
            let outside_cluster = objection_outside_cluster(&name, &value).filter(|_| !kind.is_cluster());
            if let Some(why) = objection(&name, &value).or(outside_cluster) {
                return Err(refuse(why));
            }
            let part = if STARTUP_ONLY.contains(&name.as_str()) {
                &mut config.startup
            } else {
                &mut config.live
            };
            if part.insert(name, value).is_some() {
                return Err(refuse("is set twice, since names ignore case; remove one"));
            }
        }
        Ok(config)
    }
}

/// Read apart from the rest, so that a mistake in another setting does not keep an old password valid.
pub(super) fn requirepass(written: Option<&BTreeMap<String, IntOrString>>) -> Option<String> {
    let named = written
        .into_iter()
        .flatten()
        .find(|(name, _)| name.eq_ignore_ascii_case(REQUIREPASS));
    named
        .map(|(_, value)| as_text(value))
        .filter(|password| objection(REQUIREPASS, password).is_none())
}

fn as_text(value: &IntOrString) -> String {
    match value {
        IntOrString::Int(number) => number.to_string(),
        IntOrString::String(text) => text.clone(),
    }
}

/// Takes the spellings that have only one meaning.
fn as_valkey_spells_it(name: &str, value: String) -> String {
    if name == "maxmemory-policy" {
        value.replace('_', "-")
    } else if SIZES.contains(&name) {
        let words = value
            .split(' ')
            .map(|word| from_quantity(word).unwrap_or_else(|| word.to_owned()));
        words.collect::<Vec<_>>().join(" ")
    } else {
        value
    }
}

/// The bytes in a Kubernetes quantity such as 256Mi or 1.5Gi.
fn from_quantity(word: &str) -> Option<String> {
    let bytes =
        quantity::bytes(word).filter(|bytes| word.ends_with('i') && (0.0..SIZE_LIMIT).contains(bytes))?;
    Some((bytes as u64).to_string())
}

fn objection(name: &str, value: &str) -> Option<&'static str> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if name.is_empty() || !name.chars().all(is_word) {
        Some("is not the name of a setting; use one word, and put its arguments in the value")
    } else if REFUSED_SETTINGS.contains(&name) {
        Some("is set by the operator; remove it")
    } else if name.starts_with("tls-alt-") {
        Some(
            "would have nodes show a second certificate, which the operator neither renews nor checks; remove it",
        )
    } else if value.contains(['\0', '\n', '\r']) {
        Some("is a list or a map, or has a line break or NUL; write its value as one line of text")
    } else if IN_NODES_FILE.contains(&name) && value.contains(|c| BREAKS_NODES_FILE.contains(c)) {
        Some("has a character with which Valkey could not start again; use letters, digits and - _ . : /")
    } else if renames_one_of(COMMANDS_IN_USE, name, value) {
        Some(HIDES_A_COMMAND)
    } else {
        None
    }
}

fn objection_outside_cluster(name: &str, value: &str) -> Option<&'static str> {
    if name.starts_with("cluster-") {
        Some("is for cluster mode; remove it, or use a ValkeyCluster")
    } else if name.starts_with("min-replicas-") || name.starts_with("min-slaves-") {
        Some("is set by the operator; use spec.failover.minReplicas and spec.failover.after")
    } else if name == "repl-ping-replica-period" || name == "repl-ping-slave-period" {
        Some("is set by the operator, which tells a lost primary by its silence; remove it")
    } else if renames_one_of(COMMANDS_FOR_FAILOVER, name, value) {
        Some(HIDES_A_COMMAND)
    } else {
        None
    }
}

fn renames_one_of(commands: &[&str], name: &str, value: &str) -> bool {
    let renamed = value.split_whitespace().next().unwrap_or_default();
    name == "rename-command" && commands.contains(&renamed.to_ascii_lowercase().as_str())
}
