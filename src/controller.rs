//! Runs a pass over a cluster whenever it, or anything that it read, changes.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::channel::mpsc;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use kube::core::DeserializeGuard;
use kube::runtime::controller::{self, Action, Controller};
use kube::runtime::reflector::ObjectRef;
use kube::runtime::watcher;
use tracing::{Instrument, debug, info_span, warn};

use crate::act::{Failure, act};
use crate::api::ValkeyCluster;
use crate::dns::Resolver;
use crate::memory::{Memory, Next};
use crate::metrics::Metrics;
use crate::observe::observe;
use crate::plan::plan;
use crate::publish::publish;
use crate::spec::Defaults;
use crate::status::{self, Before};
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
    let Options { defaults, resolver, identity, .. } = &context.options;
    let previous = memory.status_of(cluster);
    let before = |now| Before { status: &previous, generation: cluster.metadata.generation, now };

    let (report, next) = match observe(api, cluster, defaults, resolver, &memory.recollection).await {
        Err(failure) => {
            (status::report_failure(&failure, before(Timestamp::now())), Next::Failed(failure.reason))
        }
        Ok(seen) => {
            let plan = plan(&seen.snapshot);
            match act(api, &memory.uid, &seen, &plan, &mut memory.recollection).await {
                Ok(outcome) => {
                    let report = status::report(&seen.snapshot, &plan, &outcome, before(seen.snapshot.now));
                    let next = Next::after(&plan, &outcome, report.wake_at);
                    // A step can fail in a pass that goes on polling, as in every rotation.
                    if let (Some(failure), None) = (outcome.failures.first(), next.failure()) {
                        context.metrics.record_failure(api.cluster(), failure.reason);
                    }
                    (report, next)
                }
                Err(Failure::Fault(failure)) => {
                    (status::report_failure(&failure, before(Timestamp::now())), Next::Failed(failure.reason))
                }
                Err(Failure::NotYet(why)) => {
                    debug!(why, "planning again");
                    return Next::Poll { subject: why, until: None };
                }
            }
        }
    };
    context.metrics.record(api.cluster(), &report);
    publish(api, cluster, identity, &previous, report, memory).await.map_or_else(Next::Failed, |()| next)
}

async fn reconcile(resource: Arc<Resource>, context: Arc<Context>) -> Result<Action, Infallible> {
    let cluster = match &resource.0 {
        Ok(cluster) if cluster.metadata.deletion_timestamp.is_none() => cluster,
        Ok(_) => return Ok(Action::requeue(Duration::from_secs(30))),
        Err(invalid) => {
            warn!(
                cluster = invalid.metadata.name,
                namespace = invalid.metadata.namespace,
                "cannot read this resource; upgrade the CRD"
            );
            return Ok(Action::await_change());
        }
    };
    let text = |field: &Option<String>| field.clone().unwrap_or_default();
    let key = ClusterKey { namespace: text(&cluster.metadata.namespace), name: text(&cluster.metadata.name) };
    let uid = text(&cluster.metadata.uid);
    let remembered = lock(&context.memories).remove(&key).filter(|memory| memory.uid == uid);
    let mut memory = remembered.unwrap_or_else(|| {
        // A cluster that was deleted and made again at once must not inherit its namesake's rotation.
        context.metrics.forget(&key);
        Memory::new(uid)
    });

    let (api, started) = (context.store.for_pass(key.clone()), Instant::now());
    let span = info_span!("pass", namespace = key.namespace, cluster = key.name);
    let next = pass(&context, &api, cluster, &mut memory).instrument(span).await;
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
