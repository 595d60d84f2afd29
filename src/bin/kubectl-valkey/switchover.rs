//! `switchover`: asks the operator for new primaries, and tells from the status how the request fares.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::json;
use valkey_tls_operator::model::names::SWITCHOVER_REQUESTED;
use valkey_tls_operator::model::reason::Reason;

use crate::args::Switchover;
use crate::connect::Connection;
use crate::follow::Follower;
use crate::goal::Goal;
use crate::order::Order;
use crate::outcome::{Exit, Failure, Outcome};
use crate::output::series;
use crate::summary::Summary;
use crate::{events, kinds, lookup};

/// With these the operator is at rest, though it has work left.
const HELD: [Reason; 3] = [Reason::Paused, Reason::OutsideWindow, Reason::Queued];

/// The operator gives up after 10 minutes, and then says why.
pub const DEFAULT_TIMEOUT: &str = "11m";
pub const NOT_TAKEN_UP: &str =
    "The operator has not taken up the request. It refuses one that is 10 minutes old by its own clock.";

pub struct Request {
    time: Timestamp,
    /// The annotation's value.
    value: String,
    /// The primary from before, of each shard that is to switch.
    former: BTreeMap<i32, String>,
}

pub async fn run(connection: &Connection, args: &Switchover) -> Outcome<Exit> {
    let change = &args.change;
    let resource = lookup::find(connection, &change.name).await?;
    let now = Timestamp::now();
    let summary = Summary::new(&resource, now);
    summary.require_awake()?;
    let request = Request::new(&summary, args.shard, now)?;
    if change.manner.dry_run {
        let words = format!("set the annotation {SWITCHOVER_REQUESTED}");
        return Order::of_switchover(words, &summary, &request.former).print(change.manner.output);
    }
    let patch = json!({"metadata": {"annotations": {SWITCHOVER_REQUESTED: request.value}}});
    let patched = connection
        .patch_resource(summary.kind, &summary.name, patch)
        .await?;
    let subject = match args.shard {
        Some(shard) => summary.name_of_shard(shard.into()),
        None => summary.name.clone(),
    };
    Follower::new(connection, change, Goal::Switchover(request))
        .run(
            &format!("Asked for a switchover of {subject}"),
            Summary::new(&patched, now),
        )
        .await
}

impl Request {
    /// Fails unless every shard that it asks for can switch.
    fn new(summary: &Summary, shard: Option<u16>, now: Timestamp) -> Outcome<Self> {
        let (shards, value) = match shard {
            Some(shard) => (vec![summary.checked_shard(shard)?], format!("{now} {shard}")),
            None => (
                (0..).take(summary.spec.shards as usize).collect(),
                now.to_string(),
            ),
        };
        if summary.spec.replicas == 0 {
            return Err(Failure::error(format!(
                "{} has no replica to switch to. Set spec.replicas to 1 or more.",
                summary.name
            )));
        }
        let former = shards
            .into_iter()
            .map(|shard| Ok((shard, replaceable_primary(summary, shard)?)));
        Ok(Self {
            time: now,
            value,
            former: former.collect::<Outcome<_>>()?,
        })
    }

    /// Whether the operator has carried out or refused the request, or never will because it is gone.
    pub fn is_over(&self, summary: &Summary) -> bool {
        summary.status.observed_switchover_request.as_ref() == Some(&self.value) || self.is_replaced(summary)
    }

    /// An operator that knows of an open request does not call the resource settled.
    pub fn is_unheeded(&self, summary: &Summary) -> bool {
        !self.is_over(summary) && is_progressing_for(summary, &[Reason::Settled])
    }

    fn is_replaced(&self, summary: &Summary) -> bool {
        summary.spec.switchover_request.as_ref() != Some(&self.value)
    }

    fn successor<'a>(&self, summary: &'a Summary, shard: i32) -> Option<&'a str> {
        summary
            .primary(shard)
            .map(|node| node.pod.as_str())
            .filter(|pod| *pod != self.former[&shard])
    }

    fn shards_left(&self, summary: &Summary) -> Vec<i32> {
        let shards = self.former.keys().copied();
        shards
            .filter(|shard| self.successor(summary, *shard).is_none())
            .collect()
    }

    /// Such as `1/3 switched`.
    pub fn progress(&self, summary: &Summary) -> String {
        let all = self.former.len();
        format!("{}/{all} switched", all - self.shards_left(summary).len())
    }

    /// Names the new primaries, once there are all. A rollout moves primaries too, so the request must be
    /// over. Under an earlier CRD the API server drops the field that says so, and rest has to do.
    pub fn ending(&self, summary: &Summary) -> Option<String> {
        if !self.is_over(summary) && !is_at_rest(summary) {
            return None;
        }
        let successors = self.former.keys().map(|shard| self.successor(summary, *shard));
        Some(match &successors.collect::<Option<Vec<_>>>()?[..] {
            [pod] => format!("Done: the new primary is {pod}."),
            pods => format!("Done: the new primaries are {}.", series(pods, "and")),
        })
    }

    /// Whether the request is over with a shard that has not switched, and is not about to.
    pub fn is_dropped(&self, summary: &Summary) -> bool {
        self.is_over(summary)
            && !is_progressing_for(summary, &[Reason::FailingOver])
            && !self.shards_left(summary).is_empty()
    }

    /// Words for a request that was dropped.
    pub async fn failure(&self, connection: &Connection, summary: &Summary) -> Failure {
        let left = self.shards_left(summary);
        let subject = if kinds::has_shards(summary.kind) {
            let noun = if left.len() == 1 { "shard" } else { "shards" };
            format!("{noun} {} of {}", series(left, "and"), summary.name)
        } else {
            summary.name.clone()
        };
        let cause = if self.is_replaced(summary) {
            format!("Something else has changed the annotation {SWITCHOVER_REQUESTED}.")
        } else if let Some(refusal) = self.refusal(connection, summary).await {
            format!("{}: {refusal}", Reason::SwitchoverRefused)
        } else {
            "The operator dropped the request: see the resource's events.".to_owned()
        };
        Failure::new(Exit::Negative, format!("{subject} did not switch. {cause}"))
    }

    /// The operator's own words, if the user may read events.
    async fn refusal(&self, connection: &Connection, summary: &Summary) -> Option<String> {
        let events = events::about(connection, &summary.spec.names).await.ok()?;
        let latest = events
            .into_iter()
            .rfind(|event| event.reason.as_deref() == Some(Reason::SwitchoverRefused.as_str()))?;
        (events::time_of(&latest) >= self.time).then_some(latest.message?)
    }
}

fn replaceable_primary(summary: &Summary, shard: i32) -> Outcome<String> {
    let refuse = |lack: &str| {
        let (subject, name) = (summary.name_of_shard(shard), &summary.name);
        let message = format!("{subject} has no {lack} now: see kubectl valkey status {name}");
        Failure::new(Exit::Negative, message)
    };
    let primary = summary.primary(shard).ok_or_else(|| refuse("primary"))?;
    let mut nodes = summary.status.nodes.iter();
    if !nodes.any(|node| node.shard == shard && node.role == "replica") {
        return Err(refuse("replica to switch to"));
    }
    Ok(primary.pod.clone())
}

fn is_at_rest(summary: &Summary) -> bool {
    let progressing = summary.status.condition("Progressing");
    progressing.is_some_and(|condition| !condition.is_true()) || is_progressing_for(summary, &HELD)
}

fn is_progressing_for(summary: &Summary, reasons: &[Reason]) -> bool {
    summary.condition_with("Progressing", reasons).is_some()
}
