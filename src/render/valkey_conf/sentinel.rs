//! A Sentinel's start script, with its settings, and its users.

use std::collections::BTreeMap;

use super::acl::{internal, sentinel_name};
use super::{FORWARD_SECRECY, directive, settings_file};
use crate::model::names::{Names, OUTWARD_SENTINEL_PORT, SENTINEL_PORT, SERVING_MOUNT};
use crate::model::sentinel::{
    Briefing, FELLOW_USER, Login, MOUNTED_USER, OPERATOR_USER, Outward, mount_mark,
};
use crate::model::wire::{Transport, Wire};
use crate::render::scripts::with_ports;

pub const FOLDER: &str = "/run/sentinel";
pub const SOCKET: &str = "/run/sentinel/sentinel.sock";
pub const USERS_FILE: &str = "users.acl";
pub const OUTWARD_SCRIPT: &str = "outward.sh";

const BY_NAME: [(&str, &str); 2] = [("resolve-hostnames", "yes"), ("announce-hostnames", "yes")];

/// Libraries use the old and the new names of the commands.
const CLIENT_RULES: &str = "&* +ping +hello +auth +info +role +command +client|setname +client|getname \
    +client|setinfo +client|id +client|tracking +subscribe +psubscribe +unsubscribe +punsubscribe +sentinel|myid \
    +sentinel|ckquorum +sentinel|sentinels +sentinel|replicas +sentinel|slaves +sentinel|primary +sentinel|primaries \
    +sentinel|master +sentinel|masters +sentinel|get-primary-addr-by-name +sentinel|get-master-addr-by-name";
const FELLOW_RULES: &str = "&__sentinel__:hello +auth +ping +publish +client|setname \
    +sentinel|is-master-down-by-addr +sentinel|is-primary-down-by-addr +subscribe &+switch-master &+promoted-slave";
/// With the same login, the script that runs the outward Sentinel tells it who leads.
const REPEATER_RULES: &str = "&__sentinel__:hello +ping +publish +sentinel|remove +sentinel|monitor +sentinel|reset \
    +sentinel|set +sentinel|debug";
const OPERATOR_RULES: &str = "&__sentinel__:hello +ping +info +publish +shutdown +acl|load +acl|getuser \
    +sentinel|myid +sentinel|primary +sentinel|get-primary-addr-by-name +sentinel|replicas +sentinel|sentinels";

/// An ACL file, since a Sentinel can read that again while it runs, and so show what its mount holds.
pub fn users_file(briefing: &Briefing, seed: &str) -> String {
    let users = [
        ("default", Login::ClientAtSentinel, CLIENT_RULES),
        (FELLOW_USER, Login::SentinelAtSentinel, FELLOW_RULES),
        (OPERATOR_USER, Login::OperatorAtSentinel, OPERATOR_RULES),
    ];
    let lines = users.map(|(name, login, rules)| {
        let (name, rules) = internal(name.to_owned(), &login.password(seed), rules);
        format!("user {name} {}\n", rules.join(" "))
    });
    format!(
        "{}user {MOUNTED_USER} off #{}\n",
        lines.concat(),
        mount_mark(&briefing.revision())
    )
}

pub fn start_script(names: &Names, briefing: &Briefing, forward_secrecy: bool, seed: &str) -> String {
    let pods = (0..briefing.size).map(|ordinal| names.sentinel_pod(ordinal));
    let sentinels = Vec::from_iter(pods.map(|pod| format!("{pod}:{}", names.sentinel_id(&pod))));
    let watches = briefing.leads.iter().map(|(shard, lead)| {
        let pods = Vec::from_iter((0..=briefing.replicas).map(|ordinal| names.pod(*shard, ordinal)));
        let (name, primary) = (names.monitored(*shard), names.pod(*shard, lead.primary));
        format!("watch {name} {primary} {} {}", lead.epoch, pods.join(" "))
    });
    let mut process = process_settings(briefing, SENTINEL_PORT, forward_secrecy);
    process.insert("unixsocket".into(), SOCKET.into());
    process.insert("aclfile".into(), format!("{SERVING_MOUNT}/{USERS_FILE}"));
    let settings = settings_file(&process) + &directives(names, briefing, seed);
    // The settings come last, since they may hold a user's text.
    include_str!("../scripts/sentinel.sh")
        .replace("@SENTINELS@", &sentinels.join(" "))
        .replace("@PORT@", &briefing.wire.transport.bus_port().to_string())
        .replace("@SENTINEL_PORT@", &SENTINEL_PORT.to_string())
        .replace("@QUORUM@", &briefing.quorum.to_string())
        .replace("@FILE_NAME@", &briefing.file_name())
        .replace("# @WATCHES@", &Vec::from_iter(watches).join("\n  "))
        .replace("@SETTINGS@", settings.trim_end())
}

pub fn outward_script(briefing: &Briefing, outward: &Outward, forward_secrecy: bool, seed: &str) -> String {
    let mut process = process_settings(briefing, OUTWARD_SENTINEL_PORT, forward_secrecy);
    process.insert("unixsocket".into(), format!("{FOLDER}/outward.sock"));
    // From there it reaches nothing outside its pod, so no server or Sentinel ever hears of it.
    process.insert("bind-source-addr".into(), "127.0.0.1".into());
    let password = Login::SentinelAtSentinel.password(seed);
    let users = vec![
        internal(
            "default".into(),
            &Login::ClientAtSentinel.password(seed),
            CLIENT_RULES,
        ),
        internal(FELLOW_USER.into(), &password, REPEATER_RULES),
    ];
    let by_name = BY_NAME.map(|(name, value)| directive("sentinel", [name, value]));
    let settings = settings_file(&process) + &super::users_file(users) + &by_name.concat();
    include_str!("../scripts/outward.sh")
        .replace("@USER@", FELLOW_USER)
        .replace("@PASSWORD@", &password)
        .replace("@SOCKET@", SOCKET)
        .replace("@ANNOUNCED@", &with_ports(&outward.ports))
        .replace("@DOMAIN@", &outward.domain)
        .replace("@SETTINGS@", settings.trim_end())
}

/// A Sentinel speaks TLS exactly if the nodes do.
fn wire_of_sentinel(of_nodes: &Wire, port: u16) -> Wire {
    let has_tls = of_nodes.transport.bus_tls;
    Wire {
        transport: Transport {
            plain_port: if has_tls { 0 } else { port },
            tls_port: if has_tls { port } else { 0 },
            certificate_users: false,
            ..of_nodes.transport
        },
        files: of_nodes.files.clone().filter(|_| has_tls),
    }
}

fn process_settings(briefing: &Briefing, port: u16, forward_secrecy: bool) -> BTreeMap<String, String> {
    let mut settings = BTreeMap::new();
    if forward_secrecy {
        settings.extend(FORWARD_SECRECY.map(|(name, value)| (name.to_owned(), value.to_owned())));
    }
    settings.extend(briefing.process_config.clone());
    let fixed = [("protected-mode", "no".to_owned()), ("dir", FOLDER.into())];
    for (name, value) in fixed
        .into_iter()
        .chain(wire_of_sentinel(&briefing.wire, port).to_settings())
    {
        settings.insert(name.to_owned(), value);
    }
    settings
}

/// The lines that begin with `sentinel`.
fn directives(names: &Names, briefing: &Briefing, seed: &str) -> String {
    let general = [
        ("announce-port", &*SENTINEL_PORT.to_string()),
        ("sentinel-user", FELLOW_USER),
        ("sentinel-pass", &Login::SentinelAtSentinel.password(seed)),
    ];
    let mut lines: String = BY_NAME
        .into_iter()
        .chain(general)
        .map(|(name, value)| directive("sentinel", [name, value]))
        .collect();
    for shard in briefing.leads.keys() {
        let mut settings = briefing.watch_config.clone();
        settings.insert("auth-user".into(), sentinel_name(seed, shard));
        settings.insert("auth-pass".into(), Login::SentinelAtNode.password(seed));
        for (name, value) in &settings {
            lines += &directive(
                "sentinel",
                [name, &names.monitored(*shard), value].map(String::as_str),
            );
        }
    }
    lines
}
