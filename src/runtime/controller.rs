//! Runs a pass over a resource whenever it, or anything that it read, changes.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use futures::channel::mpsc;
use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use kube::runtime::controller::{self, Action, Controller};
use kube::runtime::reflector::ObjectRef;
use kube::runtime::reflector::store::Writer;
use kube::runtime::watcher::Event;
use kube::runtime::{WatchStreamExt, watcher};
use tokio::sync::Mutex as Turnstile;
use tracing::{Instrument, info, info_span, warn};

use crate::api::ResourceKind;
use crate::io::gate::Gate;
use crate::io::kube::{Scope, Store, code, lock, status_code, watch_all};
use crate::model::kind::Kind;
use crate::model::owner::{Owner, OwnerKey};
use crate::runtime::fleet::Fleet;
use crate::runtime::memory::Memory;
use crate::runtime::metrics::Metrics;
use crate::runtime::orphans;
use crate::runtime::pass::{self, Options, pass};
use crate::runtime::watched::Watched;

/// A pass mostly waits on the network, and one whose nodes are unreachable waits for seconds.
const CONCURRENT_PASSES: u16 = 128;
/// More of those that are not waiting would finish no sooner, and each takes memory.
const BUSY_PASSES: usize = 16;
const PAGE_SIZE: u32 = 50;
/// How often a resource that is being deleted is looked at, so that its memory goes when it does.
const WHILE_DELETING: Duration = Duration::from_secs(30);

struct Context {
    shared: pass::Context,
    store: Arc<Store>,
    passes: Gate,
    memories: Mutex<BTreeMap<OwnerKey, Box<Memory>>>,
    /// By namespace and name, while a pass is under way.
    turnstiles: Mutex<BTreeMap<String, Weak<Turnstile<()>>>>,
}

impl Context {
    /// A resource that was deleted and made again at once must not inherit its namesake's rotation.
    fn take_memory(&self, owner: &Owner) -> Box<Memory> {
        let remembered = lock(&self.memories).remove(&owner.key());
        match remembered {
            Some(memory) if memory.is_of(owner) => return memory,
            Some(_) => self.shared.fleet.forget(&owner.key()),
            None => {}
        }
        self.shared.metrics.forget(&owner.key());
        Box::new(Memory::new(owner.clone()))
    }

    /// Namesakes of two kinds take turns, or both would find their Secrets' names free.
    fn turnstile(&self, owner: &Owner) -> Arc<Turnstile<()>> {
        let mut turnstiles = lock(&self.turnstiles);
        turnstiles.retain(|_, turnstile| turnstile.strong_count() > 0);
        let entry = turnstiles
            .entry(format!("{}/{}", owner.namespace, owner.name))
            .or_default();
        let turnstile = entry.upgrade().unwrap_or_default();
        *entry = Arc::downgrade(&turnstile);
        turnstile
    }

    fn forget(&self, deleted: &OwnerKey) {
        lock(&self.memories).remove(deleted);
        self.store.forget(deleted);
        self.shared.metrics.forget(deleted);
        self.shared.fleet.forget(deleted);
        tokio::spawn(orphans::settle(self.store.clone(), deleted.clone()));
    }
}

async fn reconcile(
    kind: ResourceKind,
    watched: Arc<Watched>,
    context: Arc<Context>,
) -> Result<Action, Infallible> {
    let owner = Owner::new(kind.into(), &watched.metadata);
    if watched.metadata.deletion_timestamp.is_some() {
        context.shared.fleet.forget(&owner.key());
        return Ok(Action::requeue(WHILE_DELETING));
    }
    let _turn = context.turnstile(&owner).lock_owned().await;
    let delay = context
        .passes
        .admit(run_pass(&context, kind, owner, &watched))
        .await;
    Ok(Action::requeue(delay))
}

/// Returns how soon the next is due.
async fn run_pass(context: &Context, kind: ResourceKind, owner: Owner, watched: &Watched) -> Duration {
    let mut memory = context.take_memory(&owner);
    let (api, started) = (context.store.for_pass(owner.clone()), Instant::now());
    let span = info_span!("pass", kind = %owner.kind, namespace = owner.namespace, cluster = owner.name);
    let work = async {
        match watched.parse(kind) {
            Ok(resource) => pass(&context.shared, &api, &resource, &mut memory).await,
            Err(bad) => pass::fail(&context.shared, &api, &bad.resource, &bad.why, &mut memory).await,
        }
    };
    // Boxed, so that a pass that waits at the gate takes next to no memory.
    let next = Box::pin(work).instrument(span).await;
    context.shared.metrics.record_pass(started.elapsed());
    match next.failure() {
        Some(reason) => context.shared.metrics.record_failure(&owner, reason),
        None => api.finish(),
    }
    let delay = memory.delay_before(next, Timestamp::now());
    lock(&context.memories).insert(owner.key(), memory);
    delay
}

/// One controller for each kind in each namespace, or in all.
#[derive(Default)]
struct Controllers {
    inboxes: BTreeMap<Scope, mpsc::UnboundedSender<OwnerKey>>,
    running: Vec<BoxStream<'static, ()>>,
}

impl Controllers {
    /// The namespace is empty for all.
    fn add(&mut self, client: &kube::Client, runs: ResourceKind, namespace: &str, context: &Arc<Context>) {
        let kind = Kind::from(runs);
        let api = match namespace {
            "" => kube::Api::<Watched>::all_with(client.clone(), &kind),
            namespace => kube::Api::namespaced_with(client.clone(), namespace, &kind),
        };
        let config = watcher::Config {
            label_selector: context.shared.options.selector.clone(),
            ..watcher::Config::default().page_size(PAGE_SIZE)
        };
        let (inbox, woken) = mpsc::unbounded::<OwnerKey>();
        self.inboxes.insert((kind, namespace.to_owned()), inbox);
        let (scope, for_fleet) = ((kind, namespace.to_owned()), context.clone());
        let writer = Writer::new(kind);
        let reader = writer.as_reader();
        let resources = watcher(api, config)
            .inspect(move |event| tell_fleet(&for_fleet.shared.fleet, &scope, event))
            .reflect(writer)
            .applied_objects();
        let results = Controller::for_stream_with(resources, reader, kind)
            .reconcile_on(woken.map(|key| ObjectRef::new_with(&key.name, key.kind).within(&key.namespace)))
            .with_config(controller::Config::default().concurrency(CONCURRENT_PASSES))
            .run(
                move |watched, context| reconcile(runs, watched, context),
                |_, _, _| Action::await_change(),
                context.clone(),
            );
        let (context, mut last_status) = (context.clone(), None);
        let handled = results.map(move |result| match result {
            Err(controller::Error::ObjectNotFound(gone)) => context.forget(&OwnerKey {
                kind,
                namespace: gone.namespace.clone().unwrap_or_default(),
                name: gone.name.clone(),
            }),
            Err(controller::Error::QueueError(error)) => log_watch_failure(kind, &error, &mut last_status),
            _ => {}
        });
        self.running.push(handled.boxed());
    }
}

/// The first list shows which resources had their turn under an earlier leader.
fn tell_fleet(fleet: &Fleet, scope: &Scope, event: &watcher::Result<Event<Watched>>) {
    let key = |watched: &Watched| Owner::new(scope.0, &watched.metadata).key();
    match event {
        Ok(Event::InitApply(watched)) => {
            if let Some(status) = watched.status() {
                fleet.adopt(key(watched), &status);
            }
        }
        Ok(Event::InitDone) => fleet.note_listed(scope),
        Ok(Event::Delete(watched)) => fleet.forget(&key(watched)),
        Err(error) if matches!(status_code(error), Some(code::NOT_FOUND | code::FORBIDDEN)) => {
            fleet.note_listed(scope);
        }
        _ => {}
    }
}

/// Whoever manages the CRDs themselves may have only some of them, so that is said once.
fn log_watch_failure(kind: Kind, error: &watcher::Error, last_status: &mut Option<u16>) {
    let status = status_code(error);
    let is_repeated = std::mem::replace(last_status, status) == status;
    match status {
        Some(code::NOT_FOUND) if is_repeated => {}
        Some(code::NOT_FOUND) => info!(%kind, "the CRD of this kind is not installed; waiting for it"),
        _ => warn!(%kind, %error, "cannot watch this kind; check that the operator may list it"),
    }
}

/// Never returns.
pub async fn run(client: kube::Client, options: Options, metrics: Arc<Metrics>) {
    let (wake, mut woken) = mpsc::unbounded::<OwnerKey>();
    let store = Store::new(client.clone(), wake.clone());
    watch_all(&store, &options.namespaces).await;
    let scopes = if options.namespaces.is_empty() {
        vec![String::new()]
    } else {
        options.namespaces.clone()
    };
    let to_list = scopes
        .iter()
        .flat_map(|namespace| ResourceKind::ALL.map(|kind| (kind.into(), namespace.clone())));
    let fleet = Fleet::new(options.pace, to_list.collect(), wake, metrics.clone());
    let context = Arc::new(Context {
        shared: pass::Context {
            options,
            metrics,
            fleet,
        },
        store,
        passes: Gate::new(BUSY_PASSES),
        memories: Mutex::default(),
        turnstiles: Mutex::default(),
    });

    let mut controllers = Controllers::default();
    for namespace in &scopes {
        for kind in ResourceKind::ALL {
            controllers.add(&client, kind, namespace, &context);
        }
    }
    let Controllers { inboxes, running } = controllers;
    tokio::spawn(async move {
        while let Some(key) = woken.next().await {
            let inbox_for = |namespace: &str| inboxes.get(&(key.kind, namespace.to_owned()));
            if let Some(inbox) = inbox_for(&key.namespace).or(inbox_for("")) {
                let _ = inbox.unbounded_send(key);
            }
        }
    });
    stream::select_all(running).collect().await
}
