//! Runs a pass over a cluster whenever it, or anything that it read, changes.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::channel::mpsc;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use kube::Resource as _;
use kube::core::{DeserializeGuard, ObjectMeta};
use kube::runtime::controller::{self, Action, Controller};
use kube::runtime::reflector::ObjectRef;
use kube::runtime::watcher;
use tracing::{Instrument, debug, info_span, warn};

use crate::act::{Failure, act, store};
use crate::api::ValkeyCluster;
use crate::dns::Resolver;
use crate::kind::Kind;
use crate::memory::{Memory, Next};
use crate::metrics::Metrics;
use crate::observe::observe;
use crate::plan::{plan, plan_without_storing};
use crate::publish::publish;
use crate::reason::{Note, Reason};
use crate::snapshot::{Rejection, State};
use crate::spec::Defaults;
use crate::status::{self, Before, Report};
use crate::store::{Api, ClusterKey, Store, lock, watch_all};

/// A pass mostly waits on the network, and one whose nodes are unreachable waits for seconds.
const CONCURRENT_PASSES: u16 = 128;

pub struct Options {
    /// Empty for all.
    pub namespaces: Vec<String>,
    pub selector: Option<String>,
    pub identity: String,
    pub defaults: Defaults,
    pub resolver: Resolver,
}

struct Context {
    options: Options,
    store: Arc<Store>,
    metrics: Arc<Metrics>,
    memories: Mutex<BTreeMap<ClusterKey, Memory>>,
}

type Resource = DeserializeGuard<ValkeyCluster>;

async fn pass(context: &Context, api: &Api<'_>, cluster: &ValkeyCluster, memory: &mut Memory) -> Next {
    let Options { defaults, resolver, .. } = &context.options;
    let previous = memory.status_of(cluster);
    let seen = match observe(api, cluster, &previous, defaults, resolver, &memory.recollection).await {
        Ok(seen) => seen,
        Err(failure) => return fail(context, api, cluster, &failure, memory).await,
    };
    let mut plan = plan(&seen.snapshot);
    match store(api, &memory.uid, &seen, &plan, &mut memory.recollection).await {
        Ok(()) => {}
        Err(Failure::NotYet(why)) => {
            debug!(why, "planning again");
            return Next::Poll { subject: why, until: None };
        }
        Err(Failure::Fault(refusal) | Failure::Rejected(Rejection { note: refusal, .. })) => {
            if seen.snapshot.state() == State::New {
                return fail(context, api, cluster, &refusal, memory).await;
            }
            context.metrics.record_failure(api.cluster(), refusal.reason);
            plan = plan_without_storing(&seen.snapshot, refusal);
        }
    }
    let outcome = act(api, &memory.uid, &seen, &plan, &mut memory.recollection).await;
    let before =
        Before { status: &previous, generation: cluster.metadata.generation, now: seen.snapshot.now };
    let report = status::report(&seen.snapshot, &plan, &outcome, before);
    let next = Next::after(&plan, &outcome, report.wake_at);
    // A step can fail in a pass that goes on polling, as in every rotation.
    if let (Some(failure), None) = (outcome.failures.first(), next.failure()) {
        context.metrics.record_failure(api.cluster(), failure.reason);
    }
    tell(context, api, cluster, report, memory).await.map_or_else(Next::Failed, |()| next)
}

/// Ends a pass that could do nothing, and says why.
async fn fail(
    context: &Context,
    api: &Api<'_>,
    cluster: &ValkeyCluster,
    why: &Note,
    memory: &mut Memory,
) -> Next {
    let previous = memory.status_of(cluster);
    let before = Before { status: &previous, generation: cluster.metadata.generation, now: Timestamp::now() };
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
    context.metrics.record(api.cluster(), &report);
    let previous = memory.status_of(cluster);
    publish(api, cluster, &context.options.identity, &previous, report, memory).await
}

/// For a resource that the watch could not parse. Its status may be the cause, and that is ours to write anew.
async fn pass_over_unparsed(
    context: &Context,
    api: &Api<'_>,
    metadata: &ObjectMeta,
    memory: &mut Memory,
) -> Next {
    let mut cluster = ValkeyCluster { metadata: metadata.clone(), spec: Default::default(), status: None };
    let stored = match api.get_uncached(Kind::ValkeyCluster, &api.cluster().name).await {
        Ok(Some(stored)) => stored,
        Ok(None) => return Next::Rest { until: None },
        Err(error) => return Next::Failed(error.note().reason),
    };
    cluster.status = serde_json::from_value(stored["status"].clone()).ok();
    match serde_path_to_error::deserialize(&stored["spec"]) {
        Ok(spec) => pass(context, api, &ValkeyCluster { spec, ..cluster }, memory).await,
        Err(error) => {
            // Only the path, since the error quotes the value, which may be a password.
            let why = Reason::InvalidSpec.note(format!(
                "spec.{:.200} has a value that the operator cannot read, so nothing is renewed or repaired. \
                 Mend it, or install the CRD of this release.",
                error.path().to_string()
            ));
            fail(context, api, &cluster, &why, memory).await
        }
    }
}

async fn reconcile(resource: Arc<Resource>, context: Arc<Context>) -> Result<Action, Infallible> {
    let metadata = resource.meta();
    if metadata.deletion_timestamp.is_some() {
        return Ok(Action::requeue(Duration::from_secs(30)));
    }
    let text = |field: &Option<String>| field.clone().unwrap_or_default();
    let key = ClusterKey { namespace: text(&metadata.namespace), name: text(&metadata.name) };
    let uid = text(&metadata.uid);
    let remembered = lock(&context.memories).remove(&key).filter(|memory| memory.uid == uid);
    let mut memory = remembered.unwrap_or_else(|| {
        // A cluster that was deleted and made again at once must not inherit its namesake's rotation.
        context.metrics.forget(&key);
        Memory::new(uid)
    });

    let (api, started) = (context.store.for_pass(key.clone()), Instant::now());
    let span = info_span!("pass", namespace = key.namespace, cluster = key.name);
    let next = match &resource.0 {
        Ok(cluster) => pass(&context, &api, cluster, &mut memory).instrument(span).await,
        Err(_) => Box::pin(pass_over_unparsed(&context, &api, metadata, &mut memory)).instrument(span).await,
    };
    context.metrics.record_pass(started.elapsed());
    match next.failure() {
        Some(reason) => context.metrics.record_failure(&key, reason),
        None => api.finish(),
    }
    let delay = memory.delay_before(next, Timestamp::now());
    lock(&context.memories).insert(key, memory);
    Ok(Action::requeue(delay))
}

/// Never returns.
pub async fn run(client: kube::Client, options: Options, metrics: Arc<Metrics>) {
    let (wake, mut woken) = mpsc::unbounded::<ClusterKey>();
    let store = Store::new(client.clone(), wake);
    watch_all(&store, &options.namespaces).await;
    let context = Arc::new(Context { options, store, metrics, memories: Mutex::default() });

    let scopes = if context.options.namespaces.is_empty() {
        vec![String::new()]
    } else {
        context.options.namespaces.clone()
    };
    let (mut inboxes, mut controllers) = (BTreeMap::new(), Vec::new());
    for namespace in scopes {
        let api = if namespace.is_empty() {
            kube::Api::<Resource>::all(client.clone())
        } else {
            kube::Api::namespaced(client.clone(), &namespace)
        };
        let config = watcher::Config {
            label_selector: context.options.selector.clone(),
            ..watcher::Config::default()
        };
        let (inbox, triggers) = mpsc::unbounded();
        inboxes.insert(namespace, inbox);
        let controller = Controller::new(api, config).reconcile_on(triggers);
        let controller = controller.with_config(controller::Config::default().concurrency(CONCURRENT_PASSES));
        controllers
            .push(controller.run(reconcile, |_, _, _| Action::await_change(), context.clone()).boxed());
    }
    tokio::spawn(async move {
        while let Some(key) = woken.next().await {
            if let Some(inbox) = inboxes.get(&key.namespace).or(inboxes.get("")) {
                let _ = inbox.unbounded_send(ObjectRef::new(&key.name).within(&key.namespace));
            }
        }
    });
    let mut results = stream::select_all(controllers);
    while let Some(result) = results.next().await {
        match result {
            Err(controller::Error::ObjectNotFound(gone)) => {
                let key = ClusterKey {
                    namespace: gone.namespace.clone().unwrap_or_default(),
                    name: gone.name.clone(),
                };
                lock(&context.memories).remove(&key);
                context.store.forget(&key);
                context.metrics.forget(&key);
            }
            Err(controller::Error::QueueError(error)) => {
                warn!(%error, "cannot watch ValkeyClusters; check that the CRD is installed and that the operator may list them");
            }
            _ => {}
        }
    }
}
