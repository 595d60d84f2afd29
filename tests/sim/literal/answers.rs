//! What a server answers, in Valkey's own formats and RESP2's shapes.

use std::collections::BTreeSet;

use redis::Value;
use valkey_tls_operator::model::names::{BUS_PORT, CLIENT_PORT};
use valkey_tls_operator::topology::cluster::Migration;

use super::acl::User;
use crate::observe::node_id;
use crate::valkey::{Server, View};
use crate::world::{SECOND, World, pod_name};

impl World {
    pub(super) fn answer(&self, at: usize, question: &[&str]) -> Result<Value, String> {
        let (server, process) = (&self.servers[at], self.process(at));
        Ok(match question {
            ["PING"] => Value::SimpleString("PONG".into()),
            ["INFO", sections @ ..] => {
                let texts: Vec<_> = sections.iter().map(|name| self.info(at, name)).collect();
                bulk(texts.join("\r\n"))
            }
            ["CONFIG", "GET", names @ ..] => {
                let known = names.iter().filter(|name| process.config.contains_key(**name));
                map(known.map(|name| (*name, bulk(process.setting(name)))))
            }
            ["ACL", "USERS"] => list(process.users.keys()),
            ["ACL", "GETUSER", name] => process.users.get(*name).map_or(Value::Nil, get_user),
            ["CLUSTER", "NODES"] => bulk(cluster_nodes(server)),
            ["CLUSTER", "INFO"] => {
                let state = if server.cluster_is_ok() { "ok" } else { "fail" };
                let known = server.peers.len() + 1;
                bulk(format!(
                    "cluster_state:{state}\r\ncluster_known_nodes:{known}\r\n"
                ))
            }
            ["CLUSTER", "GETSLOTMIGRATIONS"] => Value::Array(self.slot_migrations(server)),
            _ => return Err(format!("ERR unknown command {question:?}")),
        })
    }

    fn info(&self, at: usize, section: &str) -> String {
        let (server, process) = (&self.servers[at], self.process(at));
        let keys = server.data.slots.len();
        let fields = match section {
            "server" => "redis_version:7.2.4\nserver_name:valkey\nvalkey_version:9.1.1\n".into(),
            "replication" => self.replication_info(server),
            // The model's nodes never refuse a write for want of memory.
            "memory" => format!(
                "used_memory:{keys}\nmaxmemory:{}\nmaxmemory_policy:allkeys-lru\n",
                process.setting("maxmemory")
            ),
            "keyspace" if keys > 0 => format!("db0:keys={keys},expires=0,avg_ttl=0\n"),
            "persistence" => {
                let appends = u8::from(process.setting("appendonly") == "yes");
                format!("loading:0\nasync_loading:0\naof_enabled:{appends}\n")
            }
            "stats" => "sync_full:0\nclient_output_buffer_limit_disconnections:0\n".into(),
            _ => String::new(),
        };
        format!("# {section}\n{fields}").replace('\n', "\r\n")
    }

    fn replication_info(&self, server: &Server) -> String {
        let role = if !server.is_replica() {
            "role:master".into()
        } else if server.link_is_up() {
            "role:slave\nmaster_link_status:up".into()
        } else {
            let seconds = if server.has_synced {
                (self.now - server.data.as_of) / SECOND
            } else {
                -1
            };
            format!("role:slave\nmaster_link_status:down\nmaster_link_down_since_seconds:{seconds}")
        };
        let offset = if server.data.slots.is_empty() {
            0
        } else {
            server.as_of(self.now)
        };
        format!("{role}\nmaster_repl_offset:{offset}\n")
    }

    /// Newest first.
    fn slot_migrations(&self, server: &Server) -> Vec<Value> {
        let mut jobs = Vec::new();
        if server.export.is_some() {
            jobs.push(job("EXPORT", "replicating", 0, ""));
        }
        let exports = self.servers.iter().filter_map(|other| other.export.as_ref());
        for _ in exports.filter(|export| export.to == server.process) {
            jobs.push(job("IMPORT", "receiving-snapshot", 0, ""));
        }
        if let Some(Migration::Failed { at, message }) = &server.failed_export {
            jobs.push(job("EXPORT", "failed", at.as_second(), message));
        }
        jobs
    }
}

fn job(operation: &str, state: &str, updated: i64, message: &str) -> Value {
    map([
        ("operation", bulk(operation)),
        ("last_update_time", Value::Int(updated)),
        ("state", bulk(state)),
        ("message", bulk(message)),
    ])
}

fn get_user(user: &User) -> Value {
    let joined = |rules: &BTreeSet<String>| bulk(Vec::from_iter(rules.iter().cloned()).join(" "));
    let mut flags = vec![if user.is_on { "on" } else { "off" }];
    flags.extend(user.needs_no_password.then_some("nopass"));
    map([
        ("flags", list(flags)),
        ("passwords", list(&user.passwords)),
        ("commands", joined(&user.commands)),
        ("keys", joined(&user.keys)),
        ("channels", joined(&user.channels)),
        ("selectors", Value::Array(Vec::new())),
    ])
}

fn cluster_nodes(server: &Server) -> String {
    let mut text = String::new();
    for view in server.views() {
        text += &node_line(view, view.id == server.myself.id);
    }
    for (ip, _) in &server.meeting {
        let id = format!("meeting-{}-{ip}", server.process);
        text += &format!("{id} 10.0.0.{ip}:{CLIENT_PORT}@{BUS_PORT} handshake - 0 0 0 disconnected\n");
    }
    text
}

fn node_line(view: &View, is_myself: bool) -> String {
    let mut address = view.ip.map_or(":0@0".into(), |ip| {
        format!("10.0.0.{ip}:{CLIENT_PORT}@{BUS_PORT}")
    });
    if let Some(place) = view.place {
        address += &format!(",{}.valkey-c.default.svc.cluster.local", pod_name(place));
    }
    let mut flags = Vec::from_iter(is_myself.then_some("myself"));
    flags.push(if view.follows.is_some() { "slave" } else { "master" });
    flags.extend(view.failing.then_some("fail"));
    flags.extend(view.ip.is_none().then_some("noaddr"));
    let (id, flags, epoch) = (node_id(view.id), flags.join(","), view.epoch);
    let primary = view.follows.map_or("-".into(), node_id);
    let mut line = format!("{id} {address} {flags} {primary} 0 0 {epoch} connected");
    for (first, last) in view.slots.ranges() {
        line += &if first == last {
            format!(" {first}")
        } else {
            format!(" {first}-{last}")
        };
    }
    line + "\n"
}

fn bulk(text: impl AsRef<str>) -> Value {
    Value::BulkString(text.as_ref().into())
}

fn list(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Value {
    Value::Array(texts.into_iter().map(bulk).collect())
}

/// RESP2 has names and values by turns.
fn map<'a>(fields: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    Value::Array(
        fields
            .into_iter()
            .flat_map(|(name, value)| [bulk(name), value])
            .collect(),
    )
}
