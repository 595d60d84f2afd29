//! What a server answers of its place in replication, and what the real parser makes of that.

use std::collections::BTreeMap;
use std::fmt::Write;

use redis::Value;
use valkey_tls_operator::model::appointment::Route;
use valkey_tls_operator::model::command::Command;
use valkey_tls_operator::model::names::{
    InternalUser, LED_USER, REPLICATED_USER, VOLUME_USER, replication_user,
};
use valkey_tls_operator::model::node::Node;
use valkey_tls_operator::plan::snapshot::Shard;
use valkey_tls_operator::topology::replication::{self, Leadership, Replication};
use valkey_tls_operator::topology::values::Answers;

use super::Upstream;
use crate::kubernetes::StatefulSet;
use crate::valkey::Server;
use crate::world::{DAY, SECOND, World, pod_name, timestamp};

impl World {
    /// Each node comes with the model's settings and certificates. All else is replaced by what it answers.
    pub fn ask_plainly(&self, shards: &mut [Shard], sets: &BTreeMap<u32, StatefulSet>) -> Replication {
        let mut topology = Replication::default();
        let questions = replication::questions();
        for shard in shards {
            let service = self.kubernetes.services.get(&shard.index);
            let leadership = Leadership {
                appointment: sets.get(&shard.index).and_then(|set| set.appointment.clone()),
                route: service.map(|service| Route {
                    to: service.to,
                    since: timestamp(service.since),
                }),
            };
            topology.leadership.insert(shard.index, leadership);
            for member in &mut shard.members {
                let Ok(node) = &mut member.node else { continue };
                let server = &self.servers[self.server_at((member.shard, member.ordinal)).unwrap()];
                let answer =
                    |question: &Command| (question.clone(), Ok(self.answer_plainly(server, question)));
                let answers: Answers = questions.iter().map(answer).collect();
                let (read, view) = replication::describe(&answers, member.shard).unwrap();
                let modelled = std::mem::take(node);
                *node = Node {
                    served: modelled.served,
                    wire: modelled.wire,
                    record: modelled.record,
                    memory: modelled.memory,
                    ..read
                };
                topology.views.insert(view.pod.clone(), view);
            }
        }
        topology
    }

    fn answer_plainly(&self, server: &Server, question: &Command) -> Value {
        let node = &server.plain;
        let words: Vec<&str> = question.words().iter().map(String::as_str).collect();
        let texts: Vec<String> = match words[..] {
            ["PING"] => return Value::SimpleString("PONG".into()),
            ["INFO", ..] => return Value::BulkString(self.plain_info(server).into()),
            ["ACL", "GETUSER", _] => return Value::Nil,
            ["ACL", "USERS"] => {
                let (time, led_since) = node.started_from;
                let users = [
                    time.map(|time| format!("{VOLUME_USER}{}", timestamp(time).as_second())),
                    led_since.map(|time| format!("{LED_USER}{}", timestamp(time).as_second())),
                    node.has_replicated_user.then(|| REPLICATED_USER.into()),
                    node.knows_sentinels
                        .then(|| InternalUser::Sentinel.secret_name("seed")),
                    server.serves_replicas.then(|| replication_user(server.place.0)),
                ];
                users.into_iter().flatten().collect()
            }
            ["CONFIG", "GET", ref names @ ..] => {
                let setting = |name: &&str| {
                    let value = match *name {
                        "primaryuser" => replication_user(server.place.0),
                        "replica-announce-ip" => format!("{}.headless", server.name()),
                        "min-replicas-to-write" => node.min_replicas.to_string(),
                        "min-replicas-max-lag" => node.max_lag.to_string(),
                        _ => return None,
                    };
                    Some([name.to_string(), value])
                };
                names.iter().filter_map(setting).flatten().collect()
            }
            _ => panic!("nothing in the model calls for {question}"),
        };
        Value::Array(
            texts
                .into_iter()
                .map(|text| Value::BulkString(text.into()))
                .collect(),
        )
    }

    fn plain_info(&self, server: &Server) -> String {
        let node = &server.plain;
        let seconds_since = |time| (self.now - time) / SECOND;
        let mut text = String::new();
        let mut field =
            |name: &str, value: &dyn std::fmt::Display| write!(text, "{name}:{value}\r\n").unwrap();
        field("valkey_version", &"9.1.1");
        field("run_id", &format_args!("p{}", server.process));
        let sentinels = self.watches_of(server.place.0).flat_map(|watch| watch.servers());
        let blocked = sentinels.filter(|entry| entry.is_blocked && entry.connection == Some(server.process));
        let clients = usize::from(server.holds_writes(self.now) && node.has_clients);
        field("blocked_clients", &(clients + blocked.count()));
        field(
            "paused_timeout_milliseconds",
            &if node.is_paused {
                1000 * DAY
            } else {
                (node.held_until - self.now).max(0)
            },
        );
        field(
            "aof_enabled",
            &u8::from(self.spec.is_persistent() && self.appends()),
        );
        field("role", &if server.is_replica() { "slave" } else { "master" });
        if server.is_replica() {
            let (host, port) = match node.upstream {
                Some((Upstream::Address(ip), port)) => (format!("10.0.0.{ip}"), port),
                Some((Upstream::Name(place), port)) => (format!("{}.headless", pod_name(place)), port),
                None => ("127.0.0.1".into(), 0),
            };
            field("master_host", &host);
            field("master_port", &port);
            if server.link_is_up() {
                field("master_link_status", &"up");
                field("master_last_io_seconds_ago", &seconds_since(node.heard_at));
            } else {
                field("master_link_status", &"down");
                field("master_last_io_seconds_ago", &-1);
                // From when the link closed, which is a minute after it fell silent.
                field(
                    "master_link_down_since_seconds",
                    &node.down_since.map_or(-1, seconds_since),
                );
            }
        }
        for (index, (place, heard)) in node.followers.values().enumerate() {
            let (pod, lag) = (pod_name(*place), seconds_since(*heard));
            let line = format!("ip={pod}.headless,port=6379,state=online,offset=0,lag={lag}");
            field(&format!("slave{index}"), &line);
        }
        field("master_replid", &format_args!("h{}", node.dataset.id));
        field("master_repl_offset", &node.dataset.offset());
        if !node.dataset.history.is_empty() {
            field("db0", &"keys=1,expires=0,avg_ttl=0");
        }
        text
    }
}
