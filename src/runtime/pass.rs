//! One pass over one cluster: observe, plan, store, act, and say what came of it.

use std::sync::Arc;

use jiff::Timestamp;
use kube::core::ObjectMeta;
use tracing::debug;

use crate::api::{ValkeyCluster, ValkeyClusterStatus};
use crate::io::act::{Actor, Failure};
use crate::io::dns::Resolver;
use crate::io::kube::Api;
use crate::io::observe::observe;
use crate::model::kind::Kind;
use crate::model::reason::{Note, Reason};
use crate::plan::snapshot::{Knowledge, Rejection};
use crate::plan::{plan, plan_without_storing};
use crate::runtime::memory::{Memory, Next};
use crate::runtime::metrics::Metrics;
use crate::runtime::publish::publish;
use crate::spec::Defaults;
use crate::status::{self, Before, Report};

const LONGEST_PATH: usize = 200;

pub struct Options {
    /// Empty for all.
    pub namespaces: Vec<String>,
    pub selector: Option<String>,
    pub identity: String,
    pub defaults: Defaults,
    pub resolver: Resolver,
}

/// What all passes share.
pub struct Context {
    pub options: Options,
    pub metrics: Arc<Metrics>,
}

pub async fn pass(context: &Context, api: &Api<'_>, cluster: &ValkeyCluster, memory: &mut Memory) -> Next {
    let previous = previous_status(cluster, memory);
    let (options, recollection) = (&context.options, &mut memory.recollection);
    let observed = observe(
        api,
        cluster,
        &previous,
        &options.defaults,
        &options.resolver,
        recollection,
    );
    let seen = match observed.await {
        Ok(seen) => seen,
        Err(failure) => return fail(context, api, cluster, &failure, memory).await,
    };
    let mut plan = plan(&seen.snapshot);
    match Actor::new(api, &seen, &plan).store(recollection).await {
        Ok(()) => {}
        Err(Failure::NotYet(why)) => return plan_again(why),
        Err(Failure::Fault(refusal) | Failure::Rejected(Rejection { note: refusal, .. })) => {
            if seen.snapshot.knowledge() == Knowledge::New {
                return fail(context, api, cluster, &refusal, memory).await;
            }
            context.metrics.record_failure(api.owner(), refusal.reason);
            plan = plan_without_storing(&seen.snapshot, refusal);
        }
    }
    let outcome = Actor::new(api, &seen, &plan).act(recollection).await;
    let before = Before {
        status: &previous,
        generation: cluster.metadata.generation,
        now: seen.snapshot.now,
    };
    let report = status::report(&seen.snapshot, &plan, &outcome, before);
    recollection.history = report.history.clone();
    let next = Next::after(&plan, &outcome, report.wake_at);
    // A step can fail in a pass that goes on polling, as in every rotation.
    if let Some(failure) = outcome.failures.first().filter(|_| next.failure().is_none()) {
        context.metrics.record_failure(api.owner(), failure.reason);
    }
    match tell(context, api, cluster, report, memory).await {
        Ok(()) => next,
        Err(reason) => Next::Failed(reason),
    }
}

fn plan_again(why: String) -> Next {
    debug!(why, "planning again");
    Next::Poll {
        subject: why,
        until: None,
    }
}

fn previous_status(cluster: &ValkeyCluster, memory: &mut Memory) -> ValkeyClusterStatus {
    memory.latest_status(
        cluster.metadata.resource_version.as_ref(),
        cluster.status.as_ref(),
    )
}

/// Ends a pass that could do nothing, and says why.
async fn fail(
    context: &Context,
    api: &Api<'_>,
    cluster: &ValkeyCluster,
    why: &Note,
    memory: &mut Memory,
) -> Next {
    let previous = previous_status(cluster, memory);
    let before = Before {
        status: &previous,
        generation: cluster.metadata.generation,
        now: Timestamp::now(),
    };
    let told = tell(context, api, cluster, status::report_failure(why, before), memory).await;
    Next::Failed(told.err().unwrap_or(why.reason))
}

async fn tell(
    context: &Context,
    api: &Api<'_>,
    cluster: &ValkeyCluster,
    report: Report,
    memory: &mut Memory,
) -> Result<(), Reason> {
    context.metrics.record(api.owner(), &report);
    let previous = previous_status(cluster, memory);
    publish(api, &context.options.identity, &previous, report, memory).await
}

/// For a resource that the watch could not parse. Its status may be the cause, and that is ours to write anew.
pub async fn pass_over_unparsed(
    context: &Context,
    api: &Api<'_>,
    metadata: &ObjectMeta,
    memory: &mut Memory,
) -> Next {
    let mut cluster = ValkeyCluster {
        metadata: metadata.clone(),
        spec: Default::default(),
        status: None,
    };
    let stored = match api.get_uncached(Kind::ValkeyCluster, &api.owner().name).await {
        Ok(Some(stored)) => stored.json,
        Ok(None) => return Next::Rest { until: None },
        Err(error) => return Next::Failed(error.note().reason),
    };
    cluster.status = serde_json::from_value(stored["status"].clone()).ok();
    match serde_path_to_error::deserialize(&stored["spec"]) {
        Ok(spec) => pass(context, api, &ValkeyCluster { spec, ..cluster }, memory).await,
        Err(error) => {
            // Only the path, since the error quotes the value, which may be a password.
            let why = Reason::InvalidSpec.note(format!(
                "spec.{:.LONGEST_PATH$} has a value that the operator cannot read, so nothing is renewed or repaired. \
                 Mend it, or install the CRD of this release.",
                error.path().to_string()
            ));
            fail(context, api, &cluster, &why, memory).await
        }
    }
}
