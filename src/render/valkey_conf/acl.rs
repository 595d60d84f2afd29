//! Valkey's ACL users: the operator's own, those of the spec, and the record.

use crate::model::bootstrap::Admission;
use crate::model::digest::sha256;
use crate::model::job::Order;
use crate::model::keyring::Keyring;
use crate::model::names::{self, InternalUser, Naming};
use crate::model::sentinel::Login;
use crate::model::state::{DISABLED, Settings};

// Running nodes get a change to these rules only if `RULES_VERSION` in `model/state.rs` changes too.
const OPERATOR_RULES: &str = "+ping +info +config|get +config|set +acl|setuser +acl|deluser +acl|getuser \
    +acl|users +cluster|info +cluster|nodes +cluster|shards +cluster|meet +cluster|replicate \
    +cluster|forget +cluster|failover +cluster|addslotsrange +cluster|delslotsrange \
    +cluster|set-config-epoch +cluster|bumpepoch +cluster|migrateslots +cluster|getslotmigrations \
    +function|list +function|load +client|kill +client|pause +client|unpause +replicaof +multi +exec \
    +config|rewrite +client|list";
const REPLICATION_RULES: &str = "+ping +psync +sync +replconf";
/// All that a primary may pass on. PFCOUNT and the two that publish do not count as writes.
const MIGRATION_RULES: &str =
    "+ping +cluster|syncslots +select +multi +exec +@write +pfcount +publish +spublish ~* &*";
/// Without `config|get`, which would show it the replication password.
const EXPORTER_RULES: &str = "+ping +info +select +client|setname +cluster|info +slowlog|len +slowlog|get \
    +command|info +commandlog|len +latency|latest +latency|histogram";

const SENTINEL_RULES: &str = "&__sentinel__:hello +role +subscribe +publish +client|setname";
/// Without these a server is down to a Sentinel, and cannot be promoted. So one that comes back empty is replaced
/// as soon as a dead one. With `INFO` they would also hold its role against it for a while after it is elected.
pub const SENTINEL_RULES_ON_A_COPY: &str =
    "+ping +info +multi +exec +slaveof +replicaof +config|rewrite +client|kill +script|kill";
const MINDER_RULES: &str = "+info +config|get +acl|users +acl|setuser +replicaof +multi +exec +client|pause \
    +client|unpause +client|kill";

const BACKUP_RULES: &str = "+ping +sync +replconf";
/// All that a primary may pass on, and what it takes to check the result.
const LOAD_RULES: &str = "+ping +info +wait +client|setname +client|import-source +select +multi +exec +@write \
    +@scripting +pfcount ~*";

/// A user's name and its complete rules.
pub type AclUser = (String, Vec<String>);

pub fn internal(name: String, password: &str, permissions: &str) -> AclUser {
    let mut rules = vec!["on".to_owned(), format!("#{}", sha256(password))];
    rules.extend(permissions.split(' ').map(str::to_owned));
    (name, rules)
}

/// What a shard's replication user may do on a node.
#[derive(Clone, Copy)]
pub enum Sender {
    Replica,
    /// A primary sends slots as its shard's replication user, which in another shard may write but not
    /// replicate.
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
    let shard = shard.to_string();
    let password = keyring.replication_password();
    let prefixes = naming.names_of(InternalUser::Replication, &password);
    prefixes
        .into_iter()
        .map(|prefix| internal(prefix + &shard, &password, &rules))
        .collect()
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
    let mut users = Vec::new();
    for name in naming.names_of(InternalUser::Operator, &keyring.operator_password) {
        users.push(internal(name, &keyring.operator_password, OPERATOR_RULES));
    }
    for name in naming.names_of(InternalUser::Exporter, &keyring.exporter_password) {
        users.push(internal(name, &keyring.exporter_password, EXPORTER_RULES));
    }
    users
}

/// Each shard has its own, so that a Sentinel with an old address never takes one shard's server for another's.
pub fn sentinel_name(seed: &str, shard: impl std::fmt::Display) -> String {
    format!(
        "{}{shard}",
        InternalUser::Sentinel.secret_name(&Login::SentinelAtNode.password(seed))
    )
}

pub fn minder_name(seed: &str) -> String {
    InternalUser::Minder.secret_name(&Login::MinderAtNode.password(seed))
}

/// The users that a server has only with Sentinels: theirs, and the minder's.
pub fn sentinel_users(shard: impl std::fmt::Display, is_copy: bool, keyring: &Keyring) -> [AclUser; 2] {
    let seed = &keyring.sentinel_seed;
    let rules = if is_copy {
        format!("{SENTINEL_RULES} {SENTINEL_RULES_ON_A_COPY}")
    } else {
        SENTINEL_RULES.to_owned()
    };
    [
        internal(
            minder_name(seed),
            &Login::MinderAtNode.password(seed),
            MINDER_RULES,
        ),
        internal(
            sentinel_name(seed, shard),
            &Login::SentinelAtNode.password(seed),
            &rules,
        ),
    ]
}

pub fn job_user(order: &Order, keyring: &Keyring) -> AclUser {
    let password = keyring.job_password(&order.job);
    let rules = if order.task.writes_keys() {
        LOAD_RULES
    } else {
        BACKUP_RULES
    };
    internal(InternalUser::Job.secret_name(&password), &password, rules)
}

/// With the spec's users held to what a resource admits while its first data is loaded.
pub fn admitting(settings: &Settings, admission: Admission) -> Settings {
    let mut limited = settings.clone();
    if admission != Admission::Open {
        limited.users = users_of_spec(settings).into_iter().collect();
        for rules in limited.users.values_mut().filter(|rules| **rules != DISABLED) {
            rules.extend(admission.rules().iter().map(|rule| rule.to_string()));
        }
    }
    limited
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
