//! `approve`: lets nodes serve under the new root that `approval: Manual` holds back.

use jiff::Timestamp;
use serde_json::json;
use valkey_tls_operator::api::Approval;
use valkey_tls_operator::model::names::APPROVE_ROOT;

use crate::args::Approve;
use crate::connect::Connection;
use crate::follow::Follower;
use crate::goal::Goal;
use crate::lookup;
use crate::order::Order;
use crate::outcome::{Exit, Failure, Outcome};
use crate::summary::Summary;

/// It waits only until the operator has seen the approval.
pub const DEFAULT_TIMEOUT: &str = "5m";

pub async fn run(connection: &Connection, args: &Approve) -> Outcome<Exit> {
    let change = &args.change;
    let now = Timestamp::now();
    let summary = Summary::new(&lookup::find(connection, &change.name).await?, now);
    let root = root_to_approve(&summary, args.fingerprint.as_deref())?.to_owned();
    let described = summary.describe_root(&root);
    if change.manner.dry_run {
        return Order::only(format!("approve {described}")).print(change.manner.output);
    }
    // The value names the root, so it approves no other that has come in the meantime.
    let patch = json!({"metadata": {"annotations": {APPROVE_ROOT: root}}});
    let patched = connection
        .patch_resource(summary.kind, &summary.name, patch)
        .await?;
    Follower::new(connection, change, Goal::Approval { root })
        .run(&format!("Approved {described}"), Summary::new(&patched, now))
        .await
}

/// `expected` is a fingerprint or its start.
fn root_to_approve<'a>(summary: &'a Summary, expected: Option<&str>) -> Outcome<&'a str> {
    let name = &summary.name;
    let message = match (summary.awaited_root(), expected) {
        (Some(root), Some(expected)) if !root.starts_with(expected) => format!(
            "{name} awaits approval of {}, not of {expected}. Nothing was approved.",
            summary.describe_root(root)
        ),
        (Some(root), _) => return Ok(root),
        (None, _) if is_manual(summary) => {
            format!("no root of {name} awaits approval now: see kubectl valkey status {name}")
        }
        (None, _) => format!("no root of {name} awaits approval: spec.tls.rotation.approval is not Manual"),
    };
    Err(Failure::new(Exit::Negative, message))
}

pub fn is_manual(summary: &Summary) -> bool {
    let tls = summary.spec.tls.as_ref();
    tls.is_some_and(|tls| tls.approval == Approval::Manual)
}

/// What to tell a person who watches a rotation that waits for them.
pub fn reminder(summary: &Summary) -> Option<String> {
    let root = summary.describe_root(summary.awaited_root()?);
    let name = &summary.name;
    Some(format!(
        "Approval is awaited for {root}. Once clients trust it: kubectl valkey approve {name}"
    ))
}
