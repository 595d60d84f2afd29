//! What every node is asked, in any topology, and how its replies are read.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::values::{Answers, answer_to, fields, items, text};
use crate::model::command::Command;
use crate::model::external::Announcement;
use crate::model::names::{
    HELD_USER, InternalUser, RECORD_USER, replication_user, shard_of_replication_user,
};
use crate::model::node::{Memory, Node, NodeId, Record, Role, Syncs};
use crate::model::version::Version;
use crate::model::wire::Wire;

const PRIMARY_USER: &str = "primaryuser";
/// After an OOM error, a node that is this close to `maxmemory` counts as having reached it.
const NEARLY_FULL_PERCENT: u64 = 95;

pub struct Questions {
    ping: Command,
    info: Command,
    config: Command,
    users: Command,
    record: Command,
}

impl Default for Questions {
    fn default() -> Questions {
        let sections = "server clients replication memory keyspace persistence stats errorstats";
        let wire_settings = Wire::default().to_settings().into_iter().map(|(name, _)| name);
        Questions {
            ping: Command::new(["PING"]),
            info: Command::new(["INFO"]).with_all(sections.split(' ')),
            config: Command::new(["CONFIG", "GET", PRIMARY_USER])
                .with_all(wire_settings)
                .with_all(Announcement::SETTINGS),
            users: Command::new(["ACL", "USERS"]),
            record: Command::new(["ACL", "GETUSER", RECORD_USER]),
        }
    }
}

impl Questions {
    pub fn all(self) -> [Command; 5] {
        [self.ping, self.info, self.config, self.users, self.record]
    }

    pub fn read(&self, answers: &Answers) -> Result<Replies, String> {
        let users = items(answer_to(answers, &self.users)?);
        Ok(Replies {
            ping_error: answer_to(answers, &self.ping).err(),
            info: text(answer_to(answers, &self.info)?),
            config: fields(answer_to(answers, &self.config)?),
            users: users.iter().map(text).collect(),
            record: fields(answer_to(answers, &self.record)?),
        })
    }
}

/// One node's answers, as text.
#[derive(Default)]
pub struct Replies {
    pub ping_error: Option<String>,
    pub info: String,
    pub config: BTreeMap<String, String>,
    pub users: Vec<String>,
    /// `ACL GETUSER` of the record user.
    pub record: BTreeMap<String, String>,
}

/// The fields of an `INFO` reply.
pub struct Info<'a>(BTreeMap<&'a str, &'a str>);

impl<'a> Info<'a> {
    pub fn parse(reply: &'a str) -> Info<'a> {
        Info(
            reply
                .lines()
                .filter_map(|line| line.trim_end().split_once(':'))
                .collect(),
        )
    }

    pub fn text(&self, field: &str) -> &'a str {
        self.0.get(field).copied().unwrap_or_default()
    }

    pub fn number(&self, field: &str) -> u64 {
        self.text(field).parse().unwrap_or(0)
    }

    /// For each database, what follows `keys=`, as in `4,expires=0,avg_ttl=0`.
    fn databases(&self) -> impl Iterator<Item = &str> {
        self.0.values().filter_map(|value| value.strip_prefix("keys="))
    }

    pub fn keys(&self) -> u64 {
        self.databases()
            .filter_map(|counts| counts.split(',').next()?.parse().ok())
            .fold(0, u64::saturating_add)
    }
}

impl Replies {
    /// The id and the role are the topology's to tell.
    pub fn node(&self, id: NodeId, role: Role, shard: u32) -> Node {
        let info = Info::parse(&self.info);
        let record = parse_record(&self.record);
        let link_up = info.text("master_link_status") == "up";
        // The field is -1 until the link has been up once.
        let link_down_for = info.text("master_link_down_since_seconds").parse::<u32>().ok();
        Node {
            id,
            role,
            version: Version::parse(info.text("valkey_version")).unwrap_or_default(),
            link_up,
            has_synced: link_up || link_down_for.is_some(),
            link_down_for: link_down_for.map(|seconds| SignedDuration::from_secs(seconds.into())),
            loading: info.text("loading") == "1",
            appends: info.text("aof_enabled") == "1",
            held_with_data_of: self.held_with_data_of(),
            has_starter: self.users.iter().any(|user| InternalUser::Starter.is(user)),
            offset: info.number("master_repl_offset"),
            keys: info.keys(),
            memory: parse_memory(&info),
            disk_error: self
                .ping_error
                .clone()
                .filter(|error| error.starts_with("MISCONF")),
            syncs: Syncs {
                full: info.number("sync_full"),
                overruns: info.number("client_output_buffer_limit_disconnections"),
            },
            served: None,
            wire: Wire::from_settings(&self.config),
            announcement: Announcement::from_settings(&self.config),
            internal_users: self
                .users
                .iter()
                .filter(|user| user.starts_with('_'))
                .cloned()
                .collect(),
            replicates_by_secret_name: self.config.get(PRIMARY_USER) != Some(&replication_user(shard)),
            serves_replicas: self.has_user_for_replicas(shard, &record),
            record,
        }
    }

    fn held_with_data_of(&self) -> Option<Timestamp> {
        let seconds = self
            .users
            .iter()
            .find_map(|user| user.strip_prefix(HELD_USER)?.parse().ok())?;
        Timestamp::from_second(seconds).ok()
    }

    /// A replication user that is in the record may only send keys, and not replicate.
    fn has_user_for_replicas(&self, shard: u32, record: &Record) -> bool {
        self.users
            .iter()
            .any(|user| shard_of_replication_user(user) == Some(shard) && !record.users.contains(user))
    }
}

fn parse_memory(info: &Info) -> Memory {
    let overheads = [
        "used_memory_startup",
        "mem_total_replication_buffers",
        "mem_clients_normal",
        "mem_cluster_links",
    ];
    let (allocated, limit) = (info.number("used_memory"), info.number("maxmemory"));
    let used = allocated.saturating_sub(info.number("mem_not_counted_for_evict"));
    let has_expiring_keys = info.databases().any(|counts| !counts.contains(",expires=0,"));
    let can_evict = match info.text("maxmemory_policy") {
        "noeviction" => false,
        policy => policy.starts_with("allkeys") || has_expiring_keys,
    };
    // A client that was refused takes its buffers with it, which leaves the node just under the limit.
    let has_refused = !info.text("errorstat_OOM").is_empty();
    let is_at_limit = used > limit || (has_refused && used > limit / 100 * NEARLY_FULL_PERCENT);
    Memory {
        used,
        data: overheads
            .into_iter()
            .map(|field| info.number(field))
            .fold(allocated, u64::saturating_sub),
        limit,
        is_full: limit > 0 && is_at_limit && !can_evict,
    }
}

/// The record has the revision as its password, settings as key patterns, and users in hex as channels.
fn parse_record(fields: &BTreeMap<String, String>) -> Record {
    let words = |field: &str, prefix: char| {
        let words = fields.get(field).into_iter().flat_map(|text| text.split(' '));
        words.filter_map(move |word| word.strip_prefix(prefix))
    };
    Record {
        revision: fields.get("passwords").cloned().unwrap_or_default(),
        settings: words("keys", '~').map(str::to_owned).collect(),
        users: words("channels", '&')
            .filter_map(|name| String::from_utf8(hex::decode(name).ok()?).ok())
            .collect(),
    }
}
