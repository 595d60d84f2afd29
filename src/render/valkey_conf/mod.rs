//! Valkey's configuration files.

mod acl;
pub(super) mod sentinel;

use std::collections::BTreeMap;

use self::acl::admitting;
pub use self::acl::{
    AclUser, SENTINEL_RULES_ON_A_COPY, Sender, job_user, migration_user, minder_name, own_users,
    record_rules, recorded_user, recorded_users, replication_user, senders, sentinel_name, sentinel_users,
    users, users_of_spec,
};
use crate::api::ResourceKind;
use crate::model::keyring::Keyring;
use crate::model::names::{BUS_PORT, Naming, RECORD_USER};
use crate::model::state::{DISABLED, REQUIREPASS, Settings, StoredState};
use crate::model::wire::Wire;

pub const SOCKET: &str = "/run/valkey/valkey.sock";
pub const AOF_FOLDER: &str = "appendonlydir";

/// Valkey before 9.1.2 replays the transactions in an AOF with the rights of `default`.
/// Nobody can log in with these.
const RULES_FOR_LOADING: [&str; 4] = ["off", "~*", "&*", "+@all"];

/// Every cipher of TLS 1.3 has it already.
const FORWARD_SECRECY: [(&str, &str); 2] = [
    ("tls-protocols", "TLSv1.2 TLSv1.3"),
    ("tls-ciphers", "ECDHE+AESGCM:ECDHE+CHACHA20"),
];

pub fn live_settings(settings: &Settings, keyring: &Keyring) -> BTreeMap<String, String> {
    let mut live = settings.config.clone();
    // It would overwrite the passwords that the users give `default`.
    if !settings.users.is_empty() {
        live.remove(REQUIREPASS);
    }
    live.insert("primaryauth".into(), keyring.replication_password());
    live
}

/// Our defaults, which `spec.config` may override.
fn defaults(persistent: bool) -> BTreeMap<String, String> {
    let defaults = [
        ("appendonly", if persistent { "yes" } else { "no" }),
        ("save", ""),
        ("repl-diskless-sync-delay", "0"),
    ];
    defaults
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .into()
}

/// What a topology starts with. The spec refuses those that it may not change.
/// `force` keeps a node that is writing its first AOF from refusing to stop.
fn topology_settings(kind: ResourceKind) -> Vec<(&'static str, String)> {
    if kind.is_cluster() {
        vec![
            ("shutdown-on-sigterm", "failover force".into()),
            ("cluster-enabled", "yes".into()),
            // Left unset, the bus port would follow the client port when TLS is switched on.
            ("cluster-port", BUS_PORT.to_string()),
            ("cluster-allow-replica-migration", "no".into()),
        ]
    } else {
        vec![
            ("shutdown-on-sigterm", "force".into()),
            // Replicas tell a lost primary by its silence.
            ("repl-ping-replica-period", "1".into()),
            // Or a node that has restarted empty would answer reads with nil.
            ("replica-serve-stale-data", "no".into()),
        ]
    }
}

/// What must exist in the data directory for a node to start with its data, or "" if it never does.
pub fn data_file(settings: &Settings, persistent: bool) -> &'static str {
    let mut all = defaults(persistent);
    all.extend(settings.config.clone());
    let setting = |name: &str| all.get(name).map_or("", String::as_str);
    if setting("appendonly").eq_ignore_ascii_case("yes") {
        AOF_FOLDER
    } else if persistent && !setting("save").trim().is_empty() {
        "dump.rdb"
    } else {
        ""
    }
}

/// Of a cluster.
pub fn main_file(state: &StoredState, wire: &Wire, persistent: bool, keyring: &Keyring) -> String {
    main_file_of(ResourceKind::ValkeyCluster, state, wire, persistent, keyring)
}

pub fn main_file_of(
    kind: ResourceKind,
    state: &StoredState,
    wire: &Wire,
    persistent: bool,
    keyring: &Keyring,
) -> String {
    let settings = settings_at_start(kind, state, wire, persistent, keyring);
    settings_file(&settings) + &users_file(users_at_start(state, persistent, keyring))
}

/// Our defaults, then the spec's settings, then those that the spec may not change.
fn settings_at_start(
    kind: ResourceKind,
    state: &StoredState,
    wire: &Wire,
    persistent: bool,
    keyring: &Keyring,
) -> BTreeMap<String, String> {
    let fixed = [
        ("protected-mode", "no".to_owned()),
        ("dir", "/data".into()),
        ("unixsocket", SOCKET.into()),
        ("unixsocketperm", "777".into()),
    ];
    let mut settings = defaults(persistent);
    settings.extend(
        topology_settings(kind)
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value)),
    );
    if state.forward_secrecy {
        settings.extend(FORWARD_SECRECY.map(|(name, value)| (name.to_owned(), value.to_owned())));
    }
    settings.extend(live_settings(&state.settings, keyring));
    for (name, value) in fixed.into_iter().chain(wire.to_settings()) {
        settings.insert(name.to_owned(), value);
    }
    settings
}

fn users_at_start(state: &StoredState, persistent: bool, keyring: &Keyring) -> Vec<AclUser> {
    let naming = if state.hides_users {
        Naming::Secret
    } else {
        Naming::Padded
    };
    let mut users = own_users(naming, keyring);

    let default_gets_rules_later = default_user_file(state, persistent).is_some();
    for (name, mut rules) in users_of_spec(&admitting(&state.settings, state.admission())) {
        if name == "default" && (default_gets_rules_later || rules == DISABLED) {
            rules = RULES_FOR_LOADING.map(str::to_owned).into();
        }
        users.push((name, rules));
    }

    let revision = state.revision_of(&state.settings);
    users.push((RECORD_USER.to_owned(), record_rules(&state.settings, &revision)));
    users
}

/// The commands that give `default` its own rules once the data is loaded, if an AOF could not be replayed
/// with those.
pub fn default_user_file(state: &StoredState, persistent: bool) -> Option<String> {
    let users = admitting(&state.settings, state.admission()).users;
    let rules = users.get("default").filter(|rules| **rules != DISABLED)?;
    if data_file(&state.settings, persistent).is_empty() || may_do_everything(rules) {
        return None;
    }
    // The script may have read this file just before the others changed, so the record says which it was.
    let revision = format!("#{}", state.revision_of(&state.settings));
    let mut set_rules = vec!["SETUSER", "default", "reset"];
    set_rules.extend(rules.iter().map(String::as_str));
    let commands = [
        directive("MULTI", []),
        directive("ACL", set_rules),
        directive("ACL", ["SETUSER", RECORD_USER, "resetpass", &revision]),
        directive("EXEC", []),
    ];
    Some(commands.concat())
}

fn may_do_everything(rules: &[String]) -> bool {
    let only_grants =
        |rule: &String| rule.starts_with(['#', '+', '~', '&']) || rule == "on" || rule == "nopass";
    let has = |needed: &str| rules.iter().any(|rule| rule == needed);
    rules.iter().all(only_grants) && has("~*") && has("+@all")
}

/// The start script fills in the shard.
pub fn replication_file(keyring: &Keyring) -> String {
    user_line(replication_user("@SHARD@", keyring))
}

/// The same under both names. The start script keeps only the last line on a node that must not have
/// the padded one.
pub fn hidden_replication_file(keyring: &Keyring) -> String {
    users_file(senders(Sender::Replica, "@SHARD@", Naming::Both, keyring))
}

/// For a server that has just started. The start script fills in the shard.
pub fn sentinel_users_file(keyring: &Keyring) -> String {
    users_file(sentinel_users("@SHARD@", false, keyring).into())
}

/// For nodes that cut names, where the main file has only the secret ones.
pub fn padded_users_file(keyring: &Keyring) -> String {
    users_file(own_users(Naming::Padded, keyring))
}

pub fn settings_file(settings: &BTreeMap<String, String>) -> String {
    let line = |(name, value): (&String, &String)| match name.as_str() {
        // Valkey splits other values that hold a list by itself.
        "loadmodule" | "rename-command" => {
            directive(name, value.split_whitespace().map(|word| word.trim_matches('"')))
        }
        _ => directive(name, [value.as_str()]),
    };
    settings.iter().map(line).collect()
}

fn users_file(users: Vec<AclUser>) -> String {
    users.into_iter().map(user_line).collect()
}

fn user_line((name, rules): AclUser) -> String {
    let mut arguments = vec![name.as_str(), "reset"];
    arguments.extend(rules.iter().map(String::as_str));
    directive("user", arguments)
}

/// Every argument is quoted, so that a user's text stays one value.
fn directive<'a>(name: &str, arguments: impl IntoIterator<Item = &'a str>) -> String {
    let mut line = name.to_owned();
    for argument in arguments {
        let text: String = argument.bytes().map(escaped).collect();
        line += &format!(" \"{text}\"");
    }
    line + "\n"
}

/// As Valkey reads it between double quotes.
fn escaped(byte: u8) -> String {
    match byte {
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\x{byte:02x}"),
    }
}
