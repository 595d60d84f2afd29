//! Runs a pass over a cluster whenever it, or anything that it read, changes.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::channel::mpsc;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use kube::Resource as _;
use kube::core::DeserializeGuard;
use kube::runtime::controller::{self, Action, Controller};
use kube::runtime::reflector::ObjectRef;
use kube::runtime::watcher;
use tracing::{Instrument, info_span, warn};

use crate::api::ValkeyCluster;
use crate::io::kube::{Store, lock, watch_all};
use crate::model::kind::Typed;
use crate::model::owner::{Owner, OwnerKey};
use crate::runtime::memory::Memory;
use crate::runtime::metrics::Metrics;
use crate::runtime::pass::{self, Options, pass, pass_over_unparsed};

/// A pass mostly waits on the network, and one whose nodes are unreachable waits for seconds.
const CONCURRENT_PASSES: u16 = 128;
/// How often a resource that is being deleted is looked at, so that its memory goes when it does.
const WHILE_DELETING: Duration = Duration::from_secs(30);

struct Context {
    shared: pass::Context,
    store: Arc<Store>,
    memories: Mutex<BTreeMap<OwnerKey, Memory>>,
}

impl Context {
    /// A resource that was deleted and made again at once must not inherit its namesake's rotation.
    fn take_memory(&self, owner: &Owner) -> Memory {
        let remembered = lock(&self.memories).remove(&owner.key());
        remembered
            .filter(|memory| memory.is_of(owner))
            .unwrap_or_else(|| {
                self.shared.metrics.forget(&owner.key());
                Memory::new(owner.clone())
            })
    }

    fn forget(&self, deleted: &OwnerKey) {
        lock(&self.memories).remove(deleted);
        self.store.forget(deleted);
        self.shared.metrics.forget(deleted);
    }
}

type Resource = DeserializeGuard<ValkeyCluster>;

async fn reconcile(resource: Arc<Resource>, context: Arc<Context>) -> Result<Action, Infallible> {
    let metadata = resource.meta();
    if metadata.deletion_timestamp.is_some() {
        return Ok(Action::requeue(WHILE_DELETING));
    }
    let owner = Owner::new(ValkeyCluster::KIND, metadata);
    let mut memory = context.take_memory(&owner);
    let (api, started) = (context.store.for_pass(owner.clone()), Instant::now());
    let span = info_span!("pass", namespace = owner.namespace, cluster = owner.name);
    let next = match &resource.0 {
        Ok(cluster) => {
            pass(&context.shared, &api, cluster, &mut memory)
                .instrument(span)
                .await
        }
        Err(_) => {
            Box::pin(pass_over_unparsed(&context.shared, &api, metadata, &mut memory))
                .instrument(span)
                .await
        }
    };
    context.shared.metrics.record_pass(started.elapsed());
    match next.failure() {
        Some(reason) => context.shared.metrics.record_failure(&owner, reason),
        None => api.finish(),
    }
    let delay = memory.delay_before(next, Timestamp::now());
    lock(&context.memories).insert(owner.key(), memory);
    Ok(Action::requeue(delay))
}

/// Never returns.
pub async fn run(client: kube::Client, options: Options, metrics: Arc<Metrics>) {
    let (wake, mut woken) = mpsc::unbounded::<OwnerKey>();
    let store = Store::new(client.clone(), wake);
    watch_all(&store, &options.namespaces).await;
    let context = Arc::new(Context {
        shared: pass::Context { options, metrics },
        store,
        memories: Mutex::default(),
    });

    let scopes = if context.shared.options.namespaces.is_empty() {
        vec![String::new()]
    } else {
        context.shared.options.namespaces.clone()
    };
    let (mut inboxes, mut controllers) = (BTreeMap::new(), Vec::new());
    for namespace in scopes {
        let api = if namespace.is_empty() {
            kube::Api::<Resource>::all(client.clone())
        } else {
            kube::Api::namespaced(client.clone(), &namespace)
        };
        let config = watcher::Config {
            label_selector: context.shared.options.selector.clone(),
            ..watcher::Config::default()
        };
        let (inbox, triggers) = mpsc::unbounded();
        inboxes.insert(namespace, inbox);
        let controller = Controller::new(api, config).reconcile_on(triggers);
        let controller = controller.with_config(controller::Config::default().concurrency(CONCURRENT_PASSES));
        controllers.push(
            controller
                .run(reconcile, |_, _, _| Action::await_change(), context.clone())
                .boxed(),
        );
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
            Err(controller::Error::ObjectNotFound(gone)) => context.forget(&OwnerKey {
                kind: ValkeyCluster::KIND,
                namespace: gone.namespace.clone().unwrap_or_default(),
                name: gone.name.clone(),
            }),
            Err(controller::Error::QueueError(error)) => {
                warn!(%error, "cannot watch ValkeyClusters; check that the CRD is installed and that the operator may list them");
            }
            _ => {}
        }
    }
}
