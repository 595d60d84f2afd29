//! One pass over one resource: observe, plan, store, act, and say what came of it.

use std::sync::Arc;

use jiff::Timestamp;
use tokio::task::JoinSet;
use tracing::debug;

use crate::api::{Resource, ValkeyClusterStatus};
use crate::io::act::{Actor, Failure};
use crate::io::dns::Resolver;
use crate::io::kube::Api;
use crate::io::observe::{Observation, observe};
use crate::model::reason::{Note, Reason};
use crate::plan::fleet::{Pace, plan_in_turn};
use crate::plan::snapshot::{Knowledge, Rejection};
use crate::plan::{Plan, plan_without_storing};
use crate::runtime::fleet::Fleet;
use crate::runtime::memory::{Memory, Next};
use crate::runtime::metrics::Metrics;
use crate::runtime::publish::publish;
use crate::spec::Defaults;
use crate::status::{self, Before, Report};

pub struct Options {
    /// Empty for all.
    pub namespaces: Vec<String>,
    pub selector: Option<String>,
    pub identity: String,
    pub defaults: Defaults,
    pub resolver: Resolver,
    pub pace: Pace,
}

/// What all passes share.
pub struct Context {
    pub options: Options,
    pub metrics: Arc<Metrics>,
    pub fleet: Fleet,
}

pub async fn pass(context: &Context, api: &Api<'_>, resource: &Resource, memory: &mut Memory) -> Next {
    let previous = previous_status(resource, memory);
    let (options, recollection) = (&context.options, &mut memory.recollection);
    let (fleet, key) = (&context.fleet, api.owner().key());
    let observed = observe(
        api,
        resource,
        &previous,
        fleet.ticket(&key),
        &options.defaults,
        &options.resolver,
        recollection,
    );
    // Boxed, since it is over half of a pass's memory, and a pass waits longest for its writes.
    let mut seen = match Box::pin(observed).await {
        Ok(seen) => seen,
        Err(failure) => return fail(context, api, resource, &failure, memory).await,
    };
    let mut plan = plan_in_turn(&mut seen.snapshot, |claim| fleet.ask(&key, claim));
    match Actor::new(api, &seen, &plan).store(recollection).await {
        Ok(()) => {}
        Err(Failure::NotYet(why)) => return plan_again(why),
        Err(Failure::Fault(refusal) | Failure::Rejected(Rejection { note: refusal, .. })) => {
            if seen.snapshot.knowledge() == Knowledge::New {
                return fail(context, api, resource, &refusal, memory).await;
            }
            context.metrics.record_failure(api.owner(), refusal.reason);
            plan = plan_without_storing(&seen.snapshot, refusal);
        }
    }
    let actor = Actor::new(api, &seen, &plan);
    let outcome = actor.act(recollection).await;
    let before = Before {
        status: &previous,
        generation: resource.metadata.generation,
        now: seen.snapshot.now,
    };
    let report = status::report(&seen.snapshot, &plan, &outcome, before);
    recollection.history = report.history.clone();
    let next = Next::after(&plan, &outcome, report.wake_at);
    // A step can fail in a pass that goes on polling, as in every rotation.
    if let Some(failure) = outcome.failures.first().filter(|_| next.failure().is_none()) {
        context.metrics.record_failure(api.owner(), failure.reason);
    }
    memory.heartbeats = start_heartbeats(api, &seen, &plan);
    actor.write_valkey_nodes(&report.status).await;
    match tell(context, api, resource, report, memory).await {
        Ok(()) => next,
        Err(reason) => Next::Failed(reason),
    }
}

/// A primary on a lost machine causes no watch event for most of a minute, but its replicas notice at once.
fn start_heartbeats(api: &Api<'_>, seen: &Observation, plan: &Plan) -> JoinSet<()> {
    let mut heartbeats = JoinSet::new();
    for connection in plan.witnesses.iter().filter_map(|pod| seen.connections.get(pod)) {
        let (connection, wake) = (connection.clone(), api.waker());
        heartbeats.spawn(async move {
            connection.until_out_of_touch().await;
            wake();
        });
    }
    heartbeats
}

fn plan_again(why: String) -> Next {
    debug!(why, "planning again");
    Next::Poll {
        subject: why,
        until: None,
    }
}

fn previous_status(resource: &Resource, memory: &mut Memory) -> ValkeyClusterStatus {
    memory.latest_status(
        resource.metadata.resource_version.as_ref(),
        resource.status.as_ref(),
    )
}

/// Ends a pass that could do nothing, and says why.
pub async fn fail(
    context: &Context,
    api: &Api<'_>,
    resource: &Resource,
    why: &Note,
    memory: &mut Memory,
) -> Next {
    let previous = previous_status(resource, memory);
    let before = Before {
        status: &previous,
        generation: resource.metadata.generation,
        now: Timestamp::now(),
    };
    let told = tell(
        context,
        api,
        resource,
        status::report_failure(why, before),
        memory,
    )
    .await;
    Next::Failed(told.err().unwrap_or(why.reason))
}

async fn tell(
    context: &Context,
    api: &Api<'_>,
    resource: &Resource,
    report: Report,
    memory: &mut Memory,
) -> Result<(), Reason> {
    context.metrics.record(api.owner(), &report);
    let previous = previous_status(resource, memory);
    publish(api, &context.options.identity, &previous, report, memory).await?;
    let stored = previous_status(resource, memory);
    let (before, after) = (previous.fleet.as_ref(), stored.fleet.as_ref());
    context.fleet.note_stored(&api.owner().key(), before, after);
    Ok(())
}
