//! `rotate`, `restart`, `pause` and `resume`. Each makes one write, and the operator does the rest.

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::json;
use valkey_tls_operator::model::names::RESTART_REQUESTED;

use crate::args::Change;
use crate::connect::Connection;
use crate::follow::Follower;
use crate::goal::Goal;
use crate::order::{Cause, Order};
use crate::outcome::{Exit, Outcome};
use crate::summary::Summary;
use crate::{lookup, renewal};

pub async fn rotate(connection: &Connection, args: &Change) -> Outcome<Exit> {
    let summary = summarise(connection, args).await?;
    if args.manner.dry_run {
        return renewal::order(&summary, Timestamp::now())?.print(args.manner.output);
    }
    let (goal, opening) = renewal::request(connection, &summary).await?;
    Follower::new(connection, args, goal).run(&opening, summary).await
}

pub async fn restart(connection: &Connection, args: &Change) -> Outcome<Exit> {
    let summary = summarise(connection, args).await?;
    summary.require_awake()?;
    let now = Timestamp::now();
    if args.manner.dry_run {
        let request = format!("set the annotation {RESTART_REQUESTED}");
        return Order::new(request, &summary, Cause::Restart, now).print(args.manner.output);
    }
    let pods = if args.manner.wait {
        connection.pods(&summary.spec.names).await?
    } else {
        Vec::new()
    };
    let request = now.to_string();
    let patch = json!({"metadata": {"annotations": {RESTART_REQUESTED: request}}});
    let patched = connection
        .patch_resource(summary.kind, &summary.name, patch)
        .await?;
    let summary = Summary::new(&patched, now);
    let goal = Goal::Restart {
        old_pods: pods.iter().filter_map(ResourceExt::uid).collect(),
    };
    Follower::new(connection, args, goal)
        .run(&format!("Asked for a restart of {}", args.name), summary)
        .await
}

pub async fn set_paused(connection: &Connection, args: &Change, paused: bool) -> Outcome<Exit> {
    let now = Timestamp::now();
    if args.manner.dry_run {
        let mut summary = summarise(connection, args).await?;
        // The order is that of the spec as it would be after the patch.
        summary.spec.rollout.paused = paused;
        let request = format!("set spec.rollout.paused to {paused}");
        let mut order = Order::new(request, &summary, Cause::Certificate, now);
        order.keep_stale(&summary);
        if paused || order.steps.is_empty() {
            order = Order::only(order.request);
        }
        return order.print(args.manner.output);
    }
    // Removing the field, where `false` would do, leaves no difference from a manifest that never had it.
    let patch = json!({"spec": {"rollout": {"paused": paused.then_some(true)}}});
    let summary = Summary::new(&lookup::patch(connection, &args.name, patch).await?, now);
    let (goal, verb) = if paused {
        (Goal::Pause, "Paused")
    } else {
        (Goal::Resume, "Resumed")
    };
    Follower::new(connection, args, goal)
        .run(&format!("{verb} the restarts of {}", args.name), summary)
        .await
}

async fn summarise(connection: &Connection, args: &Change) -> Outcome<Summary> {
    Ok(Summary::new(
        &lookup::find(connection, &args.name).await?,
        Timestamp::now(),
    ))
}
