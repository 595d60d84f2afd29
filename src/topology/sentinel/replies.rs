//! What a Sentinel is asked, and how its replies are read.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use redis::Value;

use crate::model::command::Command;
use crate::model::names::Names;
use crate::model::node::{Node, Record};
use crate::model::sentinel::Briefing;
use crate::model::version::Version;
use crate::model::wire::Wire;
use crate::topology::replies::Info;
use crate::topology::values::{Answers, answer_to, fields, items, pod_of, text};

/// A Sentinel pings once a second.
const USUAL_PING_WAIT: SignedDuration = SignedDuration::from_secs(2);
const SAME_MOMENT: SignedDuration = SignedDuration::from_millis(20);
/// Sentinel promotes no replica whose link broke so many times `down-after-milliseconds` before its primary did.
const LONGEST_BREAK: i32 = 10;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct View {
    pub uptime: SignedDuration,
    /// By shard.
    pub watches: BTreeMap<u32, Watch>,
}

/// What one Sentinel knows of one shard.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Watch {
    /// The pod that it gives to clients.
    pub primary: Entry,
    pub epoch: u64,
    pub quorum: u32,
    /// It leads a failover, and has not seen the promotion yet.
    pub is_failing_over: bool,
    pub down_after: SignedDuration,
    pub failover_timeout: SignedDuration,
    pub replicas: Vec<Entry>,
    /// The other Sentinels.
    pub fellows: Vec<Entry>,
}

/// What a Sentinel knows of one server or Sentinel.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    pub pod: String,
    /// It is connected, and answers.
    pub is_up: bool,
    /// Since when it is called down. One that has only just gone silent is neither that nor up.
    pub down_for: Option<SignedDuration>,
    /// A command to it has had no answer yet.
    pub is_awaited: bool,
    /// Of a server: it was a primary when the Sentinel last asked.
    pub was_primary: bool,
    /// Of a replica: `replica-priority 0`.
    pub refuses_promotion: bool,
    /// Of a replica: for how long it has had no link to its primary.
    pub link_down_for: SignedDuration,
}

impl Watch {
    /// Whether it has a replica that it would promote.
    pub fn has_candidate(&self) -> bool {
        let longest = self.down_after.saturating_mul(LONGEST_BREAK);
        let longest = longest.saturating_add(self.primary.down_for.unwrap_or_default());
        let is_fit = |replica: &Entry| {
            replica.down_for.is_none() && !replica.refuses_promotion && replica.link_down_for <= longest
        };
        self.replicas.iter().any(is_fit)
    }

    /// The primary and the replicas.
    pub fn servers(&self) -> impl Iterator<Item = &Entry> {
        std::iter::once(&self.primary).chain(&self.replicas)
    }
}

fn info() -> Command {
    Command::new(["INFO", "server"])
}

fn own_id() -> Command {
    Command::new(["SENTINEL", "MYID"])
}

/// The address is asked for after the epoch, so it is never the older of the two.
fn about_shard(names: &Names, shard: u32) -> [Command; 4] {
    let subjects = ["PRIMARY", "GET-PRIMARY-ADDR-BY-NAME", "REPLICAS", "SENTINELS"];
    subjects.map(|subject| Command::new(["SENTINEL", subject]).with(names.monitored(shard)))
}

pub fn questions(names: &Names, shards: u32) -> Vec<Command> {
    let about_shards = (0..shards).flat_map(|shard| about_shard(names, shard));
    [info(), own_id()].into_iter().chain(about_shards).collect()
}

/// The error says why the Sentinel counts as not having answered.
pub fn describe(answers: &Answers, names: &Names, shards: u32, pod: &str) -> Result<(Node, View), String> {
    let id = text(answer_to(answers, &own_id())?);
    // The password has shown that it is of this resource, but an address may have passed to a sibling.
    if id != names.sentinel_id(pod) {
        return Err("another Sentinel has its address".into());
    }
    let reply = text(answer_to(answers, &info())?);
    let info = Info::parse(&reply);
    let (revision, files) = Briefing::read_file_name(info.text("config_file")).unwrap_or_default();
    let node = Node {
        id,
        version: Version::parse(info.text("valkey_version")).unwrap_or_default(),
        wire: Wire {
            files,
            ..Wire::default()
        },
        record: Record {
            revision,
            ..Record::default()
        },
        ..Node::default()
    };
    let watches = (0..shards).filter_map(|shard| Some((shard, watch(answers, names, shard)?)));
    let view = View {
        uptime: SignedDuration::from_secs(info.text("uptime_in_seconds").parse().unwrap_or(0)),
        watches: watches.collect(),
    };
    Ok((node, view))
}

/// `None` for a shard that it does not watch.
fn watch(answers: &Answers, names: &Names, shard: u32) -> Option<Watch> {
    let [watched, address, replicas, fellows] =
        about_shard(names, shard).map(|question| answer_to(answers, &question).ok());
    let watched = Fields::of(watched?);
    let named = pod_of(&text(items(address?).first()?));
    let replicas = entries(replicas?);
    // Until the other replicas have followed, the leader of a failover lists the new primary among them.
    let promoted = replicas.iter().find(|replica| replica.pod == named).cloned();
    Some(Watch {
        epoch: watched.text("config-epoch").parse().ok()?,
        quorum: watched.text("quorum").parse().ok()?,
        is_failing_over: watched.has_flag("failover_in_progress") && promoted.is_none(),
        down_after: watched.time("down-after-milliseconds")?,
        failover_timeout: watched.time("failover-timeout")?,
        primary: promoted.unwrap_or_else(|| Entry {
            pod: named,
            ..watched.entry()
        }),
        replicas,
        fellows: entries(fellows?),
    })
}

fn entries(list: &Value) -> Vec<Entry> {
    items(list).iter().map(|one| Fields::of(one).entry()).collect()
}

struct Fields(BTreeMap<String, String>);

impl Fields {
    fn of(value: &Value) -> Fields {
        Fields(fields(value))
    }

    fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    fn time(&self, name: &str) -> Option<SignedDuration> {
        self.text(name).parse().ok().map(SignedDuration::from_millis)
    }

    fn has_flag(&self, flag: &str) -> bool {
        self.text("flags").split(',').any(|any| any == flag)
    }

    /// A new entry counts as both pinged and answered at the moment when it was made.
    fn answers_pings(&self) -> bool {
        let ago = |field| self.time(field).unwrap_or(SignedDuration::MAX);
        let (waiting, answered) = (ago("last-ping-sent"), ago("last-ok-ping-reply"));
        waiting.is_zero() || (waiting < USUAL_PING_WAIT && answered.saturating_sub(waiting) > SAME_MOMENT)
    }

    fn entry(&self) -> Entry {
        let down_for = self.time("s-down-time");
        let is_linked = !self.has_flag("disconnected") && !self.text("runid").is_empty();
        Entry {
            pod: pod_of(self.text("ip")),
            is_up: is_linked && self.answers_pings() && down_for.is_none(),
            down_for,
            is_awaited: self.text("link-pending-commands") != "0",
            was_primary: self.text("role-reported") == "master",
            refuses_promotion: self.text("slave-priority") == "0",
            link_down_for: self.time("master-link-down-time").unwrap_or_default(),
        }
    }
}
