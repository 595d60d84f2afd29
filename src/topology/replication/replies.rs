//! What a node outside cluster mode is asked, and how its replies are read.

use std::net::IpAddr;

use jiff::{SignedDuration, Timestamp};

use crate::model::command::Command;
use crate::model::names::{LED_USER, REPLICATED_USER, VOLUME_USER};
use crate::model::node::{Node, Role};
use crate::model::version::Version;
use crate::topology::replies::{Info, Questions};
use crate::topology::values::{Answers, answer_to, fields, pod_of};

pub(super) const MIN_REPLICAS: &str = "min-replicas-to-write";
pub(super) const MAX_LAG: &str = "min-replicas-max-lag";
/// The start script sets it to the pod's DNS name.
const ANNOUNCED_NAME: &str = "replica-announce-ip";
const OLDEST_VERSION: &str = "9.0.0";
/// Only the operator pauses writes for longer than this.
const LONGEST_OTHER_PAUSE: SignedDuration = SignedDuration::from_hours(365 * 24);
/// A primary pings once a second, and `INFO` rounds to seconds.
const USUAL_SILENCE: u64 = 1;

/// What one node says of its place in replication.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct View {
    pub pod: String,
    /// Its `run_id`.
    pub process: String,
    /// Its `master_replid`: the line of writes that its offset counts along.
    pub history: String,
    /// What it replicates, or tries to. `None` on a primary, and on a node that has not been placed.
    pub upstream: Option<Upstream>,
    /// The pod there, if it was given by name, as a Sentinel or the minder gives it.
    pub upstream_pod: Option<String>,
    /// For how long it has heard nothing from there. `None` if it never has.
    pub silence: Option<SignedDuration>,
    /// The replicas that have finished their sync with it.
    pub followers: Vec<Follower>,
    /// The operator has paused its writes, until it says otherwise.
    pub is_fenced: bool,
    /// Clients that wait for an answer, as a writer does on a fenced node.
    pub blocked_clients: u64,
    pub min_replicas: u32,
    pub max_lag: SignedDuration,
    /// The time of the data on the volume that it started from. `None` if it started empty.
    pub volume_time: Option<Timestamp>,
    /// If that volume was last a primary's, when the probe first saw it lead.
    pub led_since: Option<Timestamp>,
    /// Its config file keeps the next server in its pod from starting as a primary.
    pub is_marked_replicated: bool,
}

impl View {
    pub fn volume_led(&self) -> bool {
        self.led_since.is_some()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Upstream {
    /// `None` for a name, which the operator never gives.
    pub ip: Option<IpAddr>,
    pub port: u16,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Follower {
    pub pod: String,
    /// Since its last acknowledgement.
    pub lag: SignedDuration,
}

pub fn questions() -> Vec<Command> {
    let mut questions = Vec::from(Questions::default().all());
    questions.push(settings());
    questions
}

fn settings() -> Command {
    Command::new(["CONFIG", "GET", ANNOUNCED_NAME, MIN_REPLICAS, MAX_LAG])
}

/// The error says why the node counts as not having answered.
pub fn describe(answers: &Answers, shard: u32) -> Result<(Node, View), String> {
    let replies = Questions::default().read(answers)?;
    let settings = fields(answer_to(answers, &settings())?);
    let setting = |name: &str| settings.get(name).map_or("", String::as_str);
    let info = Info::parse(&replies.info);
    let time_after = |prefix: &str| {
        let mut users = replies.users.iter();
        let seconds = users.find_map(|user| user.strip_prefix(prefix)?.parse().ok())?;
        Timestamp::from_second(seconds).ok()
    };
    let pause = SignedDuration::from_millis(info.text("paused_timeout_milliseconds").parse().unwrap_or(0));
    let view = View {
        pod: pod_of(setting(ANNOUNCED_NAME)),
        process: info.text("run_id").to_owned(),
        history: info.text("master_replid").to_owned(),
        upstream: upstream(&info),
        upstream_pod: upstream(&info)
            .filter(|it| it.ip.is_none())
            .map(|_| pod_of(info.text("master_host"))),
        silence: seconds(info.text("master_last_io_seconds_ago"))
            .or(seconds(info.text("master_link_down_since_seconds"))),
        followers: followers(&info),
        is_fenced: pause > LONGEST_OTHER_PAUSE,
        blocked_clients: info.number("blocked_clients"),
        min_replicas: setting(MIN_REPLICAS).parse().unwrap_or(0),
        max_lag: seconds(setting(MAX_LAG)).unwrap_or_default(),
        volume_time: time_after(VOLUME_USER),
        led_since: time_after(LED_USER),
        is_marked_replicated: replies.users.iter().any(|user| user == REPLICATED_USER),
    };
    // A replica takes on the replication id of its primary, so that id tells who follows whom.
    let history = view.history.clone();
    let (id, role) = match view.upstream {
        _ if info.text("role") == "master" => (history, Role::Primary),
        Some(_) => (view.process.clone(), Role::Replica { of: history }),
        None => (view.process.clone(), Role::Unplaced),
    };
    let node = replies.node(id, role, shard);
    if Some(node.version) < Version::parse(OLDEST_VERSION) {
        return Err("it is older than Valkey 9.0; set a newer spec.image".into());
    }
    Ok((node, view))
}

/// Whether a replica's `INFO replication` shows anything but a live link to its primary.
pub fn has_lost_touch(reply: &str) -> bool {
    let info = Info::parse(reply);
    info.text("master_link_status") != "up" || info.number("master_last_io_seconds_ago") > USUAL_SILENCE
}

/// Valkey gives -1 for a time that it does not have.
fn seconds(text: &str) -> Option<SignedDuration> {
    let seconds: u32 = text.parse().ok()?;
    Some(SignedDuration::from_secs(seconds.into()))
}

/// A node starts as a replica of port 0.
fn upstream(info: &Info) -> Option<Upstream> {
    Some(Upstream {
        ip: info.text("master_host").parse().ok(),
        port: info.text("master_port").parse().ok().filter(|port| *port != 0)?,
    })
}

fn followers(info: &Info) -> Vec<Follower> {
    let lines = (0..).map(|index| info.text(&format!("slave{index}")));
    lines
        .take_while(|line| !line.is_empty())
        .filter_map(follower)
        .collect()
}

/// `ip=<name>,port=<port>,state=online,offset=<offset>,lag=<seconds>`
fn follower(line: &str) -> Option<Follower> {
    let field = |prefix: &str| line.split(',').find_map(|field| field.strip_prefix(prefix));
    field("state=").filter(|state| *state == "online")?;
    Some(Follower {
        pod: pod_of(field("ip=")?),
        lag: seconds(field("lag=")?)?,
    })
}
