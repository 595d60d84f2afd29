//! One metadata watch for each kind. Each retries by itself, so a missing CRD or permission delays no other.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Node;
use kube::api::{DynamicObject, ObjectMeta, PartialObjectMeta};
use kube::core::{ApiResource, DynamicResourceScope};
use kube::runtime::watcher::{self, Event};
use tokio::sync::mpsc::{self, Sender};
use tracing::{info, warn};

use super::backups::{BackupIndex, source_of};
use super::cache::{Scope, WatchState};
use super::receivers::{Wish, Wishes, address_of};
use super::{Store, code, drains, lock};
use crate::io::retry::Delay;
use crate::model::kind::Kind;
use crate::model::names::{MANAGED_BY_LABEL, OPERATOR};
use crate::model::owner::OwnerKey;

/// Metadata can hold a whole Secret, in kubectl's last-applied annotation, so pages are small.
const PAGE_SIZE: u32 = 25;
const LONGEST_RETRY_DELAY: Duration = Duration::from_secs(10);

/// Of these kinds, only objects with our label are watched.
const FILTERED_BY_LABEL: [Kind; 11] = [
    Kind::Job,
    Kind::Pod,
    Kind::StatefulSet,
    Kind::Service,
    Kind::PodDisruptionBudget,
    Kind::PersistentVolumeClaim,
    Kind::NetworkPolicy,
    Kind::Certificate,
    Kind::CertificateRequest,
    Kind::ValkeyNode,
    Kind::TLSRoute,
];

pub fn is_filtered_by_label(kind: Kind) -> bool {
    FILTERED_BY_LABEL.contains(&kind)
}

/// Starts the watches for these namespaces or, given none, for the whole Kubernetes cluster. Returns once
/// each is up or has failed.
pub async fn watch_all(store: &Arc<Store>, namespaces: &[String]) {
    let namespaced = FILTERED_BY_LABEL.into_iter().chain([
        Kind::Secret,
        Kind::ConfigMap,
        Kind::Issuer,
        Kind::ValkeyBackup,
    ]);
    let scopes: Vec<Scope> = match namespaces {
        [] => namespaced
            .chain([Kind::ClusterIssuer, Kind::Node])
            .chain([
                Kind::ValidatingAdmissionPolicy,
                Kind::ValidatingAdmissionPolicyBinding,
            ])
            .map(|kind| (kind, String::new()))
            .collect(),
        _ => namespaced
            .flat_map(|kind| namespaces.iter().map(move |namespace| (kind, namespace.clone())))
            .collect(),
    };
    let (started, mut all_started) = mpsc::channel::<()>(1);
    for scope in scopes {
        lock(&store.cache).set_watch(&scope, WatchState::Down);
        tokio::spawn(keep_watching(store.clone(), scope, Some(started.clone())));
    }
    drop(started);
    all_started.recv().await;
}

/// `starting` is dropped at the first result.
async fn keep_watching(store: Arc<Store>, scope: Scope, mut starting: Option<Sender<()>>) {
    let kind = scope.0;
    let mut delay = Delay::for_errors(LONGEST_RETRY_DELAY);
    let mut last_status = None;
    loop {
        let failure = follow(&store, &scope, &mut starting).await.err();
        let status = failure.as_ref().and_then(status_code);
        let state = match status {
            Some(code::NOT_FOUND) => WatchState::NoSuchKind,
            _ => WatchState::Down,
        };
        set_state(&store, &scope, state);
        starting.take();
        let is_repeated = last_status.replace(status) == Some(status);
        match (status, failure) {
            // The version that was watched from has expired, which is routine.
            (Some(code::GONE), _) => delay.reset(),
            _ if is_repeated => {}
            (Some(code::NOT_FOUND), _) => info!(%kind, "the API server has no such kind; waiting for it"),
            (_, Some(error)) => warn!(%kind, %error, "a watch failed; retrying"),
            (_, None) => {}
        }
        tokio::time::sleep(delay.advance()).await;
    }
}

/// Lists, and then passes events to the cache until the watch ends.
async fn follow(store: &Store, scope: &Scope, starting: &mut Option<Sender<()>>) -> watcher::Result<()> {
    let kind = scope.0;
    let mut events = events(store, scope);
    let mut draining = BTreeMap::new();
    let mut wishes = Wishes::default();
    let mut backups = BackupIndex::default();
    while let Some(event) = events.try_next().await? {
        match event {
            Event::Init => {}
            Event::InitApply(Sighting {
                metadata,
                taints,
                source,
            }) => {
                if let Some((source, name)) = source.zip(metadata.name.clone()) {
                    backups.set(source, name, true);
                }
                wishes.set(address_of(kind, &metadata), Wish::of(kind, &metadata));
                if let Some(name) = metadata.name.filter(|_| !taints.is_empty()) {
                    draining.insert(name, taints);
                }
            }
            Event::InitDone => {
                if kind == Kind::Node {
                    lock(&store.cache).draining = std::mem::take(&mut draining);
                }
                if kind == Kind::ValkeyBackup {
                    let sources = lock(&store.cache)
                        .backups
                        .replace(&scope.1, std::mem::take(&mut backups));
                    wake(store, sources);
                }
                let asked = lock(&store.cache)
                    .wishes
                    .replace(kind, &scope.1, std::mem::take(&mut wishes));
                wake(store, asked);
                set_state(store, scope, WatchState::Up);
                starting.take();
            }
            Event::Apply(object) => changed(store, kind, object, true),
            Event::Delete(object) => changed(store, kind, object, false),
        }
    }
    Ok(())
}

/// What is kept of a watched object.
#[derive(Default)]
struct Sighting {
    metadata: ObjectMeta,
    /// Only of a Node, and only those of a drain.
    taints: Vec<&'static str>,
    /// Only of a ValkeyBackup.
    source: Option<OwnerKey>,
}

/// No selector matches a taint or a source, so Nodes and ValkeyBackups alone are watched whole.
fn events(store: &Store, scope: &Scope) -> BoxStream<'static, watcher::Result<Event<Sighting>>> {
    if scope.0 == Kind::Node {
        let seen = |node: Node| Sighting {
            taints: drains::taints_of(&node),
            metadata: node.metadata,
            source: None,
        };
        let nodes = watcher::watcher(kube::Api::all(store.client.clone()), config(scope.0));
        return nodes.map_ok(move |event| map_event(event, seen)).boxed();
    }
    if scope.0 == Kind::ValkeyBackup {
        let seen = |backup: DynamicObject| Sighting {
            source: source_of(&backup),
            metadata: backup.metadata,
            taints: Vec::new(),
        };
        let backups = watcher::watcher(api(store, scope), config(scope.0));
        return backups.map_ok(move |event| map_event(event, seen)).boxed();
    }
    let seen = |object: PartialObjectMeta<DynamicObject>| Sighting {
        metadata: object.metadata,
        ..Sighting::default()
    };
    watcher::watcher(api(store, scope), config(scope.0))
        .map_ok(move |event| map_event(event, seen))
        .boxed()
}

fn map_event<K>(event: Event<K>, seen: impl Fn(K) -> Sighting) -> Event<Sighting> {
    match event {
        Event::Init => Event::Init,
        Event::InitApply(object) => Event::InitApply(seen(object)),
        Event::InitDone => Event::InitDone,
        Event::Apply(object) => Event::Apply(seen(object)),
        Event::Delete(object) => Event::Delete(seen(object)),
    }
}

fn api<K>(store: &Store, (kind, namespace): &Scope) -> kube::Api<K>
where
    K: kube::Resource<DynamicType = ApiResource, Scope = DynamicResourceScope>,
{
    let resource = kind.api_resource();
    match namespace.as_str() {
        "" => kube::Api::all_with(store.client.clone(), resource),
        namespace => kube::Api::namespaced_with(store.client.clone(), namespace, resource),
    }
}

fn config(kind: Kind) -> watcher::Config {
    let config = watcher::Config::default().page_size(PAGE_SIZE);
    if is_filtered_by_label(kind) {
        config.labels(&format!("{MANAGED_BY_LABEL}={OPERATOR}"))
    } else {
        config
    }
}

pub fn status_code(error: &watcher::Error) -> Option<u16> {
    use watcher::Error::*;
    match error {
        InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchFailed(kube::Error::Api(status))
        | WatchError(status) => Some(status.code),
        _ => None,
    }
}

fn set_state(store: &Store, scope: &Scope, state: WatchState) {
    let readers = lock(&store.cache).set_watch(scope, state);
    wake(store, readers);
}

fn changed(store: &Store, kind: Kind, sighting: Sighting, exists: bool) {
    let Sighting {
        metadata,
        taints,
        source,
    } = sighting;
    let wish = Wish::of(kind, &metadata).filter(|_| exists);
    let asked = lock(&store.cache).wishes.set(address_of(kind, &metadata), wish);
    wake(store, asked);
    let (namespace, name) = (
        metadata.namespace.unwrap_or_default(),
        metadata.name.unwrap_or_default(),
    );
    let mut cache = lock(&store.cache);
    if let Some(source) = source {
        cache.backups.set(source.clone(), name.clone(), exists);
        wake(store, [source]);
    }
    let is_news = match (kind, exists && !taints.is_empty()) {
        (Kind::Node, true) => cache.draining.insert(name.clone(), taints.clone()) != Some(taints),
        (Kind::Node, false) => cache.draining.remove(&name).is_some(),
        _ => true,
    };
    if is_news {
        wake(
            store,
            cache.changed(
                kind,
                &namespace,
                &name,
                metadata.resource_version.as_deref().filter(|_| exists),
            ),
        );
    }
}

fn wake(store: &Store, owners: impl IntoIterator<Item = OwnerKey>) {
    for owner in owners {
        // The receiver is gone only during shutdown.
        let _ = store.wake.unbounded_send(owner);
    }
}
