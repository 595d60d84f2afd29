//! Writes keys to the primaries in pipelines, and checks every reply.

use std::time::Duration;

use redis::{Cmd, Parser, Value};

use super::link::{Link, refusal};
use super::{Context, LOG_PERIOD, MIB, Ticker};
use crate::backup::placement::{self, Placement};
use crate::backup::rdb::{Key, Visitor};
use crate::model::job::{KeyRanges, Progress, Target};
use crate::topology::replies::Info;
use crate::topology::values::text;

/// Emptying a large node blocks it for a while.
const PATIENCE: Duration = Duration::from_secs(600);
const BATCH: usize = 64 << 10;
/// Enough that a node never waits for the next batch.
const MOST_UNREAD_REPLIES: usize = 2048;
const PROGRESS_PERIOD: Duration = Duration::from_secs(1);
const REPLICA_WAIT_MILLISECONDS: u32 = 60_000;
/// Valkey's default `proto-max-bulk-len`.
const LARGE_VALUE: usize = 512 * MIB as usize;

pub struct Loader<'a> {
    context: &'a Context,
    pub nodes: Vec<Pipeline<'a>>,
    placement: Placement,
    pub progress: Progress,
    progress_ticker: Ticker,
    log_ticker: Ticker,
}

pub struct Pipeline<'a> {
    target: &'a Target,
    link: Link,
    parser: Parser,
    batch: Vec<u8>,
    /// Of the commands that were sent, and those in the batch.
    unread_replies: usize,
    database: u64,
    has_large_value: bool,
}

impl<'a> Loader<'a> {
    /// It changes nothing yet.
    pub fn connect(context: &'a Context, placement: Placement) -> Result<Loader<'a>, String> {
        let nodes = context
            .order
            .nodes
            .iter()
            .map(|target| Pipeline::open(context, target));
        Ok(Loader {
            nodes: nodes.collect::<Result<_, _>>()?,
            progress: Progress::default(),
            progress_ticker: Ticker::new(PROGRESS_PERIOD),
            log_ticker: Ticker::new(LOG_PERIOD),
            context,
            placement,
        })
    }

    /// Of what an earlier attempt has left. The operator starts no first one on nodes that hold keys.
    pub fn empty_nodes(&mut self) -> Result<(), String> {
        self.nodes.iter_mut().try_for_each(Pipeline::empty)
    }

    /// After a failure, so that no volume keeps a part. On new connections, since the old ones may be in any state.
    pub fn clean_up(self) {
        drop(self.nodes);
        for target in &self.context.order.nodes {
            let _ = Pipeline::open(self.context, target).and_then(|mut node| node.empty());
        }
    }

    /// `slots` are those that the file's shard had, if it was a cluster's.
    pub fn file<'b>(&'b mut self, index: usize, slots: Option<&'b KeyRanges>) -> FileLoader<'a, 'b> {
        FileLoader {
            loader: self,
            index,
            slots,
        }
    }

    /// Returns once the primaries are known to hold every key that was sent.
    pub fn check(&mut self) -> Result<(), String> {
        let (held, sent) = (self.count_keys()?, self.progress.keys);
        if held != sent {
            return Err(format!(
                "The nodes hold {held} keys, and {sent} were sent to them."
            ));
        }
        println!("Loaded {sent} keys");
        self.await_replicas()
    }

    pub fn count_keys(&mut self) -> Result<u64, String> {
        self.nodes.iter_mut().map(Pipeline::count_keys).sum()
    }

    /// One that is still behind afterwards is the operator's to wait for.
    pub fn await_replicas(&mut self) -> Result<(), String> {
        for node in &mut self.nodes {
            let replicas = node.target.replicas;
            node.ask(redis::cmd("WAIT").arg(replicas).arg(REPLICA_WAIT_MILLISECONDS))?;
        }
        Ok(())
    }

    pub fn show_progress(&mut self) -> Result<(), String> {
        let name = self.progress.to_client_name();
        let first = self.nodes.first_mut().ok_or("The Job has no node.")?;
        first.ask(redis::cmd("CLIENT").arg("SETNAME").arg(name)).map(drop)
    }
}

/// Takes the keys of one RDB file.
pub struct FileLoader<'a, 'b> {
    loader: &'b mut Loader<'a>,
    index: usize,
    slots: Option<&'b KeyRanges>,
}

impl Visitor for FileLoader<'_, '_> {
    const TAKES_KEYS: bool = true;

    fn bytes(&mut self, _: &[u8]) -> Result<(), String> {
        let loader = &mut self.loader;
        loader.context.check_not_stopped()?;
        if loader.log_ticker.is_due() {
            println!("Loaded {} keys so far", loader.progress.keys);
        }
        if loader.progress_ticker.is_due() {
            loader.show_progress()?;
        }
        Ok(())
    }

    fn key(&mut self, key: Key) -> Result<(), String> {
        if placement::is_stray(self.slots, key.name) {
            return Ok(());
        }
        self.loader.progress.keys += 1;
        let node = &mut self.loader.nodes[self.loader.placement.node_of(self.index, key.name)];
        node.select(key.database)?;
        node.has_large_value |= key.payload.len() > LARGE_VALUE;
        // To RESTORE, 0 is no expiry.
        let expiry = key.expires_at.map_or(0, |at| at.max(1));
        node.push(
            redis::cmd("RESTORE")
                .arg(key.name)
                .arg(expiry)
                .arg(key.payload)
                .arg("ABSTTL"),
        )
    }

    fn library(&mut self, code: &[u8]) -> Result<(), String> {
        for (place, node) in self.loader.nodes.iter_mut().enumerate() {
            if self.loader.placement.gets_libraries_of(self.index, place) {
                node.push(redis::cmd("FUNCTION").arg(&["LOAD", "REPLACE"]).arg(code))?;
            }
        }
        Ok(())
    }
}

impl<'a> Pipeline<'a> {
    fn open(context: &Context, target: &'a Target) -> Result<Pipeline<'a>, String> {
        let mut pipeline = Pipeline {
            link: context.dial(target, PATIENCE)?,
            parser: Parser::new(),
            batch: Vec::new(),
            unread_replies: 0,
            database: 0,
            has_large_value: false,
            target,
        };
        // So that it sees a key that has expired by our clock, until the source deletes it.
        pipeline.ask(redis::cmd("CLIENT").arg(&["IMPORT-SOURCE", "ON"]))?;
        Ok(pipeline)
    }

    fn empty(&mut self) -> Result<(), String> {
        // A spec may have hidden this command, and a first attempt does without.
        if self.count_keys()? > 0 {
            self.ask(redis::cmd("FLUSHALL").arg("SYNC"))?;
        }
        self.ask(redis::cmd("FUNCTION").arg("FLUSH")).map(drop)
    }

    fn count_keys(&mut self) -> Result<u64, String> {
        let keyspace = self.ask(redis::cmd("INFO").arg("keyspace"))?;
        Ok(Info::parse(&text(&keyspace)).keys())
    }

    /// It waits for the reply, or the next keys could land in the wrong database.
    pub fn select(&mut self, database: u64) -> Result<(), String> {
        if std::mem::replace(&mut self.database, database) != database {
            self.ask(redis::cmd("SELECT").arg(database))?;
        }
        Ok(())
    }

    fn push(&mut self, command: &Cmd) -> Result<(), String> {
        command.write_packed_command(&mut self.batch);
        self.pushed(1)
    }

    pub fn push_packed(&mut self, commands: &[u8], replies: usize) -> Result<(), String> {
        self.batch.extend_from_slice(commands);
        self.pushed(replies)
    }

    fn pushed(&mut self, replies: usize) -> Result<(), String> {
        self.unread_replies += replies;
        if self.batch.len() >= BATCH {
            self.send_and_read_down_to(MOST_UNREAD_REPLIES)?;
        }
        Ok(())
    }

    /// Returns once the node has applied all that was pushed.
    pub fn flush(&mut self) -> Result<(), String> {
        self.send_and_read_down_to(0).map(drop)
    }

    fn ask(&mut self, command: &Cmd) -> Result<Value, String> {
        command.write_packed_command(&mut self.batch);
        self.unread_replies += 1;
        self.send_and_read_down_to(0)
    }

    /// Returns the last reply that it has read.
    fn send_and_read_down_to(&mut self, left: usize) -> Result<Value, String> {
        self.link.write(&self.batch).map_err(|error| self.lost(error))?;
        self.batch.clear();
        self.batch.shrink_to(2 * BATCH);
        let mut last = Value::Nil;
        while self.unread_replies > left {
            self.unread_replies -= 1;
            let reply = self
                .parser
                .parse_value(&mut self.link.input)
                .map_err(|error| self.lost(error))?;
            last = reply.extract_error().map_err(|error| {
                self.refused(&format!(
                    "{} {}",
                    error.code().unwrap_or("ERR"),
                    error.detail().unwrap_or_default()
                ))
            })?;
        }
        Ok(last)
    }

    fn lost(&self, error: impl std::fmt::Display) -> String {
        let advice = if self.has_large_value {
            "One value has more than 512 MiB: raise config.proto-max-bulk-len and config.client-query-buffer-limit."
        } else {
            "If its pod was killed for too little memory, raise resources.limits.memory."
        };
        format!("The connection to {} broke: {error}. {advice}", self.target.pod)
    }

    fn refused(&self, error: &str) -> String {
        let (pod, version, error) = (&self.target.pod, &self.target.version, refusal(error));
        if error.starts_with("OOM") {
            format!(
                "{pod} has too little memory for the data. Raise resources.limits.memory or config.maxmemory, or use more shards."
            )
        } else if error.contains("payload version") {
            format!(
                "The data has a newer format than Valkey {version} reads. Set spec.image to the version that wrote it."
            )
        } else if error.contains("Bad data format") {
            format!("{pod} cannot read a value: the data is damaged, or needs a module in config.loadmodule.")
        } else if error.starts_with("BUSYKEY") {
            "One key is in the data twice: it is damaged, or two of its shards have the same key and cannot be merged.".into()
        } else if error.contains("DB index") || error.contains("SELECT is not allowed") {
            format!(
                "The data has keys in database {}, which {pod} lacks. Raise config.cluster-databases in a cluster, and \
                 otherwise config.databases.",
                self.database
            )
        } else {
            format!("{pod} refuses a command: {error}.")
        }
    }
}
