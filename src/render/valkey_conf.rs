//! Valkey's configuration files, and the same settings and users as commands.

use std::collections::BTreeMap;

use crate::model::digest::sha256;
use crate::model::keyring::Keyring;
use crate::model::names::{self, BUS_PORT, InternalUser, Naming, RECORD_USER};
use crate::model::state::{DISABLED, REQUIREPASS, Settings, StoredState};
use crate::model::wire::Wire;

pub const SOCKET: &str = "/run/valkey/valkey.sock";
pub const AOF_FOLDER: &str = "appendonlydir";

// Running nodes get a change to these rules only if `RULES_VERSION` in `model/state.rs` changes too.
const OPERATOR_RULES: &str = "+ping +info +config|get +config|set +acl|setuser +acl|deluser +acl|getuser +acl|users \
    +cluster|info +cluster|nodes +cluster|shards +cluster|meet +cluster|replicate +cluster|forget +cluster|failover \
    +cluster|addslotsrange +cluster|delslotsrange +cluster|set-config-epoch +cluster|bumpepoch \
    +cluster|migrateslots +cluster|getslotmigrations +function|list +function|load +client|kill";
const REPLICATION_RULES: &str = "+ping +psync +sync +replconf";
/// All that a primary may pass on. PFCOUNT and the two that publish do not count as writes.
const MIGRATION_RULES: &str =
    "+ping +cluster|syncslots +select +multi +exec +@write +pfcount +publish +spublish ~* &*";
/// Valkey before 9.1.2 replays the transactions in an AOF with the rights of `default`. Nobody can log in with these.
const RULES_FOR_LOADING: [&str; 4] = ["off", "~*", "&*", "+@all"];
/// Without `config|get`, which would show it the replication password.
const EXPORTER_RULES: &str = "+ping +info +select +client|setname +cluster|info +slowlog|len +slowlog|get \
    +command|info +commandlog|len +latency|latest +latency|histogram";

/// A user's name and its complete rules.
pub type AclUser = (String, Vec<String>);

fn internal(name: String, password: &str, rules: &str) -> AclUser {
    let login = ["on".to_owned(), format!("#{}", sha256(password))];
    (
        name,
        login
            .into_iter()
            .chain(rules.split(' ').map(str::to_owned))
            .collect(),
    )
}

/// One user under each of its names. `shard` ends those of a replication user.
fn named(naming: Naming, user: InternalUser, shard: &str, password: &str, rules: &str) -> Vec<AclUser> {
    naming
        .names_of(user, password)
        .into_iter()
        .map(|name| internal(name + shard, password, rules))
        .collect()
}

/// What a shard's replication user may do on a node.
#[derive(Clone, Copy)]
pub enum Sender {
    Replica,
    /// A primary sends slots as its shard's replication user, which in another shard may write but not replicate.
    OtherShard,
    /// For slots that move within a shard, where the receiver's replicas log in as the same user.
    SameShard,
}

pub fn senders(sender: Sender, shard: impl ToString, naming: Naming, keyring: &Keyring) -> Vec<AclUser> {
    let rules = match sender {
        Sender::Replica => REPLICATION_RULES.to_owned(),
        Sender::OtherShard => MIGRATION_RULES.to_owned(),
        Sender::SameShard => format!("{REPLICATION_RULES} {MIGRATION_RULES}"),
    };
    named(
        naming,
        InternalUser::Replication,
        &shard.to_string(),
        &keyring.replication_password(),
        &rules,
    )
}

/// Under its padded name.
pub fn replication_user(shard: impl std::fmt::Display, keyring: &Keyring) -> AclUser {
    internal(
        names::replication_user(shard),
        &keyring.replication_password(),
        REPLICATION_RULES,
    )
}

/// Under its padded name.
pub fn migration_user(from_shard: u32, keyring: &Keyring) -> AclUser {
    internal(
        names::replication_user(from_shard),
        &keyring.replication_password(),
        MIGRATION_RULES,
    )
}

/// The operator's user and the exporter's.
pub fn own_users(naming: Naming, keyring: &Keyring) -> Vec<AclUser> {
    let operator = named(
        naming,
        InternalUser::Operator,
        "",
        &keyring.operator_password,
        OPERATOR_RULES,
    );
    [
        operator,
        named(
            naming,
            InternalUser::Exporter,
            "",
            &keyring.exporter_password,
            EXPORTER_RULES,
        ),
    ]
    .concat()
}

/// All but the replication user and the record, with ours under their padded names.
pub fn users(settings: &Settings, keyring: &Keyring) -> Vec<AclUser> {
    [own_users(Naming::Padded, keyring), users_of_spec(settings)].concat()
}

/// With `default`, which a spec need not list.
pub fn users_of_spec(settings: &Settings) -> Vec<AclUser> {
    let mut users = settings.users.clone();
    let default = if users.is_empty() {
        let login = settings
            .requirepass()
            .map_or("nopass".to_owned(), |password| format!("#{}", sha256(password)));
        ["on", &login, "~*", "&*", "+@all"].map(str::to_owned).to_vec()
    } else {
        vec!["off".to_owned()]
    };
    users.entry("default".to_owned()).or_insert(default);
    users.into_iter().collect()
}

/// The record keeps the revision as its password, setting names as key patterns and user names as channels.
pub fn record_rules(settings: &Settings, revision: &str) -> Vec<String> {
    let names = settings.config.keys().map(|name| format!("~{name}"));
    names
        .chain(recorded_users(settings))
        .chain([format!("#{revision}")])
        .collect()
}

pub fn recorded_users(settings: &Settings) -> impl Iterator<Item = String> {
    settings.users.keys().map(|name| recorded_user(name))
}

/// In hex, since Valkey gives `&*` a meaning.
pub fn recorded_user(name: &str) -> String {
    format!("&{}", hex::encode(name))
}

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
        // `force` keeps a node that is writing its first AOF from refusing to stop.
        ("shutdown-on-sigterm", "failover force"),
    ];
    defaults
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .into()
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

pub fn main_file(state: &StoredState, wire: &Wire, persistent: bool, keyring: &Keyring) -> String {
    let fixed = [
        ("cluster-enabled", "yes".to_owned()),
        // Left unset, the bus port would follow the client port when TLS is switched on.
        ("cluster-port", BUS_PORT.to_string()),
        ("cluster-allow-replica-migration", "no".into()),
        ("protected-mode", "no".into()),
        ("dir", "/data".into()),
        ("unixsocket", SOCKET.into()),
        ("unixsocketperm", "777".into()),
    ];
    let mut settings = defaults(persistent);
    settings.extend(live_settings(&state.settings, keyring));
    settings.extend(
        fixed
            .into_iter()
            .chain(wire.to_settings())
            .map(|(name, value)| (name.to_owned(), value)),
    );
    let record = (
        RECORD_USER.to_owned(),
        record_rules(&state.settings, &state.revision_of(&state.settings)),
    );
    let waits = default_user_file(state, persistent).is_some();
    let at_start = |(name, rules): AclUser| {
        let is_for_loading = name == "default" && (waits || rules == DISABLED);
        (
            name,
            if is_for_loading {
                RULES_FOR_LOADING.map(str::to_owned).into()
            } else {
                rules
            },
        )
    };
    let ours = own_users(
        if state.hides_users {
            Naming::Secret
        } else {
            Naming::Padded
        },
        keyring,
    );
    let users = ours
        .into_iter()
        .chain(users_of_spec(&state.settings).into_iter().map(at_start))
        .chain([record]);
    settings_file(&settings) + &users.map(user_line).collect::<String>()
}

/// The commands that give `default` its own rules once the data is loaded, if an AOF could not be replayed with those.
pub fn default_user_file(state: &StoredState, persistent: bool) -> Option<String> {
    let rules = state
        .settings
        .users
        .get("default")
        .filter(|rules| **rules != DISABLED)?;
    if data_file(&state.settings, persistent).is_empty() || may_do_everything(rules) {
        return None;
    }
    // The script may have read this file just before the others changed, so the record says which it was.
    let revision = format!("#{}", state.revision_of(&state.settings));
    let commands = [
        directive("MULTI", []),
        directive(
            "ACL",
            ["SETUSER", "default", "reset"]
                .into_iter()
                .chain(rules.iter().map(String::as_str)),
        ),
        directive("ACL", ["SETUSER", RECORD_USER, "resetpass", &revision]),
        directive("EXEC", []),
    ];
    Some(commands.concat())
}

fn may_do_everything(rules: &[String]) -> bool {
    let only_grants =
        |rule: &String| rule.starts_with(['#', '+', '~', '&']) || rule == "on" || rule == "nopass";
    rules.iter().all(only_grants)
        && ["~*", "+@all"]
            .iter()
            .all(|needed| rules.iter().any(|rule| rule == needed))
}

/// The start script fills in the shard.
pub fn replication_file(keyring: &Keyring) -> String {
    user_line(replication_user("@SHARD@", keyring))
}

/// The same under both names. The start script keeps only the last line on a node that must not have the padded one.
pub fn hidden_replication_file(keyring: &Keyring) -> String {
    senders(Sender::Replica, "@SHARD@", Naming::Both, keyring)
        .into_iter()
        .map(user_line)
        .collect()
}

/// For nodes that cut names, where the main file has only the secret ones.
pub fn padded_users_file(keyring: &Keyring) -> String {
    own_users(Naming::Padded, keyring)
        .into_iter()
        .map(user_line)
        .collect()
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

fn user_line((name, rules): AclUser) -> String {
    directive(
        "user",
        [&*name, "reset"]
            .into_iter()
            .chain(rules.iter().map(String::as_str)),
    )
}

/// Every argument is quoted, so that a user's text stays one value.
fn directive<'a>(name: &str, arguments: impl IntoIterator<Item = &'a str>) -> String {
    let escaped = |byte: u8| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\x{byte:02x}"),
    };
    let quoted = |argument: &str| format!(" \"{}\"", argument.bytes().map(escaped).collect::<String>());
    format!(
        "{name}{}\n",
        arguments.into_iter().map(quoted).collect::<String>()
    )
}
