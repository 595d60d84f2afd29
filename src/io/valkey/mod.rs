//! Talks to one Valkey node.

mod dial;
mod verify;

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::join_all;
use redis::aio::MultiplexedConnection;
use redis::{RedisError, Value};

pub use dial::{CONNECT_TIMEOUT, Dialer};
pub use verify::{client_config, is_from_stranger};

use crate::model::command::Command;
use crate::model::node::Served;
use crate::topology::replication::has_lost_touch;
use crate::topology::values::{Answers, field, fields, items, text};

const HEARTBEAT: Duration = Duration::from_secs(1);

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

    pub async fn set_config(
        &self,
        settings: impl IntoIterator<Item = (impl ToString, String)>,
    ) -> Result<(), CommandError> {
        self.send(&Command::config_set(settings)).await.map(drop)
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

    /// Asks a replica once a second, and returns when it has lost touch with its primary or with us.
    pub async fn until_out_of_touch(&self) {
        loop {
            tokio::time::sleep(HEARTBEAT).await;
            let answer = self.run(["INFO", "replication"]).await;
            if answer.map_or(true, |info| has_lost_touch(&text(&info))) {
                return;
            }
        }
    }

    pub async fn send(&self, command: &Command) -> Result<Value, CommandError> {
        self.run(command.words()).await
    }

    /// Sends them all at once. A refusal is an answer like any other.
    pub async fn ask(&self, questions: Vec<Command>) -> Result<Answers, CommandError> {
        let results = join_all(questions.iter().map(|question| self.send(question))).await;
        let mut answers = Answers::new();
        for (question, result) in questions.into_iter().zip(results) {
            let answer = match result {
                Ok(value) => Ok(value),
                Err(CommandError::Refused(why)) => Err(why),
                Err(broken) => return Err(broken),
            };
            answers.insert(question, answer);
        }
        Ok(answers)
    }

    /// The leaf that the node showed in this connection's handshake.
    pub fn served(&self) -> Option<Served> {
        self.served.clone()
    }
}
