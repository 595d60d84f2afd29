//! `rotate`, `restart`, `pause` and `resume`. Each makes one write, and the operator does the rest.

use jiff::Timestamp;
use kube::ResourceExt;
use kube::api::Patch;
use serde_json::{Value, json};
use valkey_tls_operator::api::cert_manager::Certificate;
use valkey_tls_operator::api::{Condition, ResourceKind};
use valkey_tls_operator::model::names::RESTART_REQUESTED;
use valkey_tls_operator::spec::Source;

use crate::args::Change;
use crate::connect::{Connection, HTTP_CONFLICT, as_plugin};
use crate::follow::Follower;
use crate::goal::Goal;
use crate::order::{Cause, Order};
use crate::outcome::{Exit, Failure, Outcome};
use crate::summary::Summary;
use crate::{kinds, lookup};

/// How often to ask again for a renewal, when cert-manager has written in between.
const RETRIES_ON_CONFLICT: u32 = 5;

/// A renewal that cert-manager has been asked for.
struct Renewal {
    /// The Certificate's revision until now.
    after_revision: i64,
    /// Words for what was done.
    opening: String,
}

pub async fn rotate(connection: &Connection, args: &Change) -> Outcome<Exit> {
    let summary = summarise(connection, args).await?;
    summary.require_awake()?;
    let name = certificate_name(&summary)?;
    if args.dry_run {
        let request = format!("ask cert-manager to renew Certificate {name}");
        return Order::new(request, &summary, Cause::Certificate, Timestamp::now()).print(args.output);
    }
    let Renewal {
        after_revision,
        opening,
    } = request_renewal(connection, summary.kind, &name).await?;
    let replaced = summary.fingerprint().map(str::to_owned);
    let goal = Goal::Renewal {
        certificate: name,
        after_revision,
        replaced,
    };
    Follower::new(connection, args, goal).run(&opening, summary).await
}

pub async fn restart(connection: &Connection, args: &Change) -> Outcome<Exit> {
    let summary = summarise(connection, args).await?;
    summary.require_awake()?;
    let now = Timestamp::now();
    if args.dry_run {
        let request = format!("set the annotation {RESTART_REQUESTED}");
        return Order::new(request, &summary, Cause::Restart, now).print(args.output);
    }
    let pods = if args.wait {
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
    if args.dry_run {
        let mut summary = summarise(connection, args).await?;
        // The order is that of the spec as it would be after the patch.
        summary.spec.rollout.paused = paused;
        let request = format!("set spec.rollout.paused to {paused}");
        let mut order = Order::new(request, &summary, Cause::Certificate, now);
        order.keep_stale(&summary);
        if paused || order.steps.is_empty() {
            order = Order::only(order.request);
        }
        return order.print(args.output);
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

fn certificate_name(summary: &Summary) -> Outcome<String> {
    let resource = &summary.name;
    match summary.spec.tls.as_ref().map(|tls| &tls.source) {
        Some(Source::Issuer(_)) => Ok(summary.spec.names.certificate()),
        Some(Source::Secret { name, .. }) => Err(Failure::error(format!(
            "{resource} takes its certificate from Secret {name}, not from an issuerRef. \
             Put a new certificate in that Secret, and the operator rotates to it."
        ))),
        None => Err(Failure::error(format!(
            "the spec of {resource} does not turn TLS on, so there is nothing to rotate"
        ))),
    }
}

/// Two kinds of one name derive the same name for their Certificate, and only the first gets it.
fn check_owner(certificate: &Certificate, kind: ResourceKind) -> Outcome<()> {
    let mut owners = certificate.owner_references().iter();
    match owners.find(|owner| kinds::spelled(&owner.kind).is_some_and(|other| other != kind)) {
        Some(owner) => Err(Failure::error(format!(
            "Certificate {} belongs to {} {}, not to the {kind} of that name",
            certificate.name_any(),
            owner.kind,
            owner.name
        ))),
        None => Ok(()),
    }
}

/// Sets `Issuing`, as `cmctl renew` does.
async fn request_renewal(connection: &Connection, kind: ResourceKind, name: &str) -> Outcome<Renewal> {
    let mut retries_left = RETRIES_ON_CONFLICT;
    loop {
        let certificate: Certificate = connection.get(name).await?;
        check_owner(&certificate, kind)?;
        let status = certificate.status.clone().unwrap_or_default();
        let after_revision = status.revision.unwrap_or(0);
        if status.condition("Issuing").is_some_and(Condition::is_true) {
            let opening = format!("cert-manager is renewing Certificate {name} already");
            return Ok(Renewal {
                after_revision,
                opening,
            });
        }
        let patch = issuing_patch(&certificate, status.conditions.unwrap_or_default());
        let attempt = async {
            let api = connection.api::<Certificate>();
            match api.patch_status(name, &as_plugin(), &patch).await {
                Err(kube::Error::Api(status)) if status.code == HTTP_CONFLICT && retries_left > 0 => {
                    Ok(false)
                }
                result => result.map(|_| true),
            }
        };
        let what = format!("ask for a renewal of Certificate {name}");
        let is_written = connection.call(&what, attempt).await?;
        if is_written {
            let opening = format!("Asked cert-manager to renew Certificate {name}");
            return Ok(Renewal {
                after_revision,
                opening,
            });
        }
        retries_left -= 1;
    }
}

fn issuing_patch(certificate: &Certificate, mut conditions: Vec<Condition>) -> Patch<Value> {
    conditions.retain(|condition| condition.kind != "Issuing");
    conditions.push(Condition {
        kind: "Issuing".into(),
        status: "True".into(),
        reason: "ManuallyTriggered".into(),
        message: "Renewal requested with kubectl valkey rotate".into(),
        observed_generation: certificate.metadata.generation,
        // cert-manager discards a failed request only if it failed before this time.
        last_transition_time: Timestamp::from_second(Timestamp::now().as_second()).ok(),
    });
    // The patch replaces the whole list, so it must fail if cert-manager wrote in between.
    let version = json!({"resourceVersion": certificate.resource_version()});
    Patch::Merge(json!({"metadata": version, "status": {"conditions": conditions}}))
}
