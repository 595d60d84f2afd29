//! Talks to one Valkey node.

mod dial;
mod verify;

use std::collections::BTreeMap;

use redis::aio::MultiplexedConnection;
use redis::{RedisError, Value};

pub use dial::{CONNECT_TIMEOUT, Dialer, Endpoint};

use crate::model::names::{PING_INTERVAL, RECORD_USER};
use crate::model::wire::Wire;
use crate::topology::{Node, Replies, Served, parse_node};

/// One connection to one process. It never reconnects, so whoever answered first is who answers later.
#[derive(Clone)]
pub struct Connection {
    inner: MultiplexedConnection,
    served: Option<Served>,
}

#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    /// The node answered with an error.
    #[error("{0}")]
    Refused(String),
    /// The command may or may not have run.
    #[error("{0}")]
    Broken(String),
}

impl From<RedisError> for CommandError {
    fn from(error: RedisError) -> Self {
        match error.code() {
            Some(code) => {
                CommandError::Refused(format!("{code} {:.500}", error.detail().unwrap_or_default()))
            }
            None => CommandError::Broken(error.to_string()),
        }
    }
}

impl Connection {
    pub async fn run<S: AsRef<str>>(
        &self,
        words: impl IntoIterator<Item = S>,
    ) -> Result<Value, CommandError> {
        let mut command = redis::Cmd::new();
        for word in words {
            command.arg(word.as_ref());
        }
        Ok(command.query_async(&mut self.inner.clone()).await?)
    }

    pub async fn set_config<N: AsRef<str>>(
        &self,
        settings: impl IntoIterator<Item = (N, String)>,
    ) -> Result<(), CommandError> {
        let pairs: Vec<String> = settings
            .into_iter()
            .flat_map(|(name, value)| [name.as_ref().to_owned(), value])
            .collect();
        self.run(["CONFIG".to_owned(), "SET".to_owned()].into_iter().chain(pairs))
            .await
            .map(drop)
    }

    pub async fn get_config(&self, names: &[&str]) -> Result<BTreeMap<String, String>, CommandError> {
        Ok(fields(&self.run([&["CONFIG", "GET"], names].concat()).await?))
    }

    /// The code of each function library, by name. A node that has the command renamed has none for us.
    pub async fn libraries(&self) -> Result<BTreeMap<String, Vec<u8>>, CommandError> {
        let listed = match self.run(["FUNCTION", "LIST", "WITHCODE"]).await {
            Err(CommandError::Refused(why)) if why.contains("unknown command") => Value::Nil,
            other => other?,
        };
        let library = |entry: &Value| match (field(entry, "library_name")?, field(entry, "library_code")?) {
            (name, Value::BulkString(code)) => Some((text(name), code.clone())),
            _ => None,
        };
        Ok(items(&listed).iter().filter_map(library).collect())
    }

    pub async fn load_library(&self, code: &[u8]) -> Result<(), CommandError> {
        Ok(redis::cmd("FUNCTION")
            .arg("LOAD")
            .arg(code)
            .exec_async(&mut self.inner.clone())
            .await?)
    }

    pub async fn default_is_open(&self) -> Result<bool, CommandError> {
        let flags = fields(&self.run(["ACL", "GETUSER", "default"]).await?)
            .remove("flags")
            .unwrap_or_default();
        Ok(["on", "nopass"]
            .iter()
            .all(|needed| flags.split(' ').any(|flag| flag == *needed)))
    }

    pub async fn is_primary(&self) -> Result<bool, CommandError> {
        Ok(text(&self.run(["INFO", "replication"]).await?).contains("role:master"))
    }

    async fn shards(&self) -> Result<Vec<Vec<String>>, CommandError> {
        let ids = |shard: &Value| {
            let nodes = field(shard, "nodes").map(items).unwrap_or_default();
            nodes
                .iter()
                .filter_map(|node| fields(node).remove("id"))
                .collect()
        };
        Ok(items(&self.run(["CLUSTER", "SHARDS"]).await?)
            .iter()
            .map(ids)
            .collect())
    }

    /// How it groups its peers is a long answer, and matters only while it `is_new`.
    pub async fn describe(&self, is_new: bool) -> Result<Node, CommandError> {
        let wire_settings = Wire::default().to_settings().into_iter().map(|(name, _)| name);
        let settings: Vec<&str> = wire_settings.chain([PING_INTERVAL, "primaryuser"]).collect();
        let (ping, nodes, shards, info, cluster_info, config, users, record, migrations) = futures::join!(
            self.run(["PING"]),
            self.run(["CLUSTER", "NODES"]),
            async {
                if is_new {
                    self.shards().await
                } else {
                    Ok(Vec::new())
                }
            },
            self.run([
                "INFO",
                "server",
                "replication",
                "memory",
                "keyspace",
                "persistence",
                "stats",
                "errorstats"
            ]),
            self.run(["CLUSTER", "INFO"]),
            self.get_config(&settings),
            self.run(["ACL", "USERS"]),
            self.run(["ACL", "GETUSER", RECORD_USER]),
            self.run(["CLUSTER", "GETSLOTMIGRATIONS"]),
        );
        let migrations = match migrations {
            Err(CommandError::Refused(why)) if why.contains("unknown subcommand") => {
                return Err(CommandError::Refused(
                    "it is older than Valkey 9.0; set a newer spec.image".into(),
                ));
            }
            Err(CommandError::Refused(why)) if why.starts_with("LOADING") => Value::Nil,
            other => other?,
        };
        let replies = Replies {
            cluster_nodes: text(&nodes?),
            shards: shards?,
            info: text(&info?) + &text(&cluster_info?),
            ping_error: ping.err().map(|error| error.to_string()),
            config: config?,
            users: items(&users?).iter().map(text).collect(),
            record: fields(&record?),
            migrations: items(&migrations).iter().map(fields).collect(),
        };
        let node = parse_node(&replies)
            .ok_or_else(|| CommandError::Broken("CLUSTER NODES does not list the node itself".into()))?;
        Ok(Node {
            served: self.served.clone(),
            ..node
        })
    }
}

fn text(value: &Value) -> String {
    match value {
        Value::BulkString(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        Value::SimpleString(text) => text.clone(),
        Value::Int(number) => number.to_string(),
        Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(" "),
        _ => String::new(),
    }
}

fn items(value: &Value) -> &[Value] {
    value.as_sequence().unwrap_or_default()
}

fn field<'a>(value: &'a Value, wanted: &str) -> Option<&'a Value> {
    items(value)
        .as_chunks()
        .0
        .iter()
        .find(|[name, _]| text(name) == wanted)
        .map(|[_, value]| value)
}

fn fields(value: &Value) -> BTreeMap<String, String> {
    items(value)
        .as_chunks()
        .0
        .iter()
        .map(|[name, value]| (text(name), text(value)))
        .collect()
}
