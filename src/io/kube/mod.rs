//! Reads and writes Kubernetes objects, through a cache that holds only what some cluster has asked for.
//!
//! Watches carry metadata alone. An event drops the cached object and wakes the clusters that read it, so
//! an unrelated Secret costs no memory, and an unchanged one is never read twice.

mod cache;
mod drains;
mod watch;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::channel::mpsc::UnboundedSender;
use kube::api::{DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::{Request, subresource::EvictParams};
use serde_json::Value;

use self::cache::{Cache, Key, Lookup};
pub use self::drains::CORDON;
pub use self::watch::watch_all;
use crate::model::kind::Kind;
use crate::model::names::OPERATOR;
use crate::model::reason::{Note, Reason};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClusterKey {
    pub namespace: String,
    pub name: String,
}

pub struct Store {
    client: kube::Client,
    cache: Mutex<Cache>,
    wake: UnboundedSender<ClusterKey>,
}

#[derive(Debug, thiserror::Error)]
#[error("Could not {verb} {kind} {name}: {message}")]
pub struct ApiError {
    verb: &'static str,
    kind: Kind,
    name: String,
    /// 0 if the API server did not answer.
    pub code: u16,
    message: String,
}

impl ApiError {
    /// Another writer was first, or the object has just gone: the next pass sees to it.
    pub fn is_race(&self) -> bool {
        matches!(self.code, 404 | 409)
    }

    pub fn note(&self) -> Note {
        if self.code == 403 && self.message.contains(" cannot ") {
            Reason::Forbidden.note(format!(
                "{self}. Give the operator's ServiceAccount this permission."
            ))
        } else {
            Reason::ApiError.note(self.to_string())
        }
    }
}

/// Locks a mutex whose data stays consistent even if a holder panicked.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Store {
    pub fn new(client: kube::Client, wake: UnboundedSender<ClusterKey>) -> Arc<Store> {
        Arc::new(Store {
            client,
            cache: Mutex::default(),
            wake,
        })
    }

    pub fn for_pass(&self, cluster: ClusterKey) -> Api<'_> {
        Api {
            store: self,
            cluster,
            read: Mutex::default(),
        }
    }

    pub fn forget(&self, cluster: &ClusterKey) {
        lock(&self.cache).keep_only(cluster, BTreeSet::new());
    }
}

/// The API as one pass over one cluster uses it. Names are in the cluster's namespace.
pub struct Api<'a> {
    store: &'a Store,
    cluster: ClusterKey,
    read: Mutex<BTreeSet<Key>>,
}

impl Api<'_> {
    fn key(&self, kind: Kind, name: &str) -> Key {
        let namespace = if kind.is_namespaced() {
            self.cluster.namespace.clone()
        } else {
            String::new()
        };
        Key {
            kind,
            namespace,
            name: name.to_owned(),
            metadata_only: false,
        }
    }

    pub fn cluster(&self) -> &ClusterKey {
        &self.cluster
    }

    /// Stops following whatever this pass did not read. For a pass that ran to its end.
    pub fn finish(self) {
        lock(&self.store.cache).keep_only(&self.cluster, std::mem::take(&mut lock(&self.read)));
    }

    pub async fn get(&self, kind: Kind, name: &str) -> Result<Option<Value>, ApiError> {
        self.read_through(self.key(kind, name)).await
    }

    /// For before a creation: an object without our labels sends no event.
    pub async fn get_uncached(&self, kind: Kind, name: &str) -> Result<Option<Value>, ApiError> {
        lock(&self.store.cache).invalidate(&self.key(kind, name));
        self.get(kind, name).await
    }

    /// Never transfers the data, which for a CA's Secret is its private key.
    pub async fn get_secret_metadata(&self, namespace: &str, name: &str) -> Result<Option<Value>, ApiError> {
        let key = Key {
            namespace: namespace.to_owned(),
            metadata_only: true,
            ..self.key(Kind::Secret, name)
        };
        self.read_through(key).await
    }

    /// The Warning events of one object, in the core API's form. They are not cached.
    pub async fn warnings_about(&self, uid: &str) -> Result<Vec<Value>, ApiError> {
        let filter = ListParams::default()
            .fields(&format!("involvedObject.uid={uid},type=Warning"))
            .limit(100);
        let request =
            Request::new(format!("/api/v1/namespaces/{}/events", self.cluster.namespace)).list(&filter);
        let list = self.send("list", &self.key(Kind::Event, ""), request).await?;
        Ok(list["items"].as_array().cloned().unwrap_or_default())
    }

    /// Whether the operator watches this kind there. In namespaced mode it watches little else.
    pub fn watches(&self, kind: Kind, namespace: &str) -> bool {
        lock(&self.store.cache).watch_of(kind, namespace).is_some()
    }

    pub fn is_installed(&self, kind: Kind) -> bool {
        lock(&self.store.cache).watch_of(kind, &self.cluster.namespace) != Some(cache::WatchState::NoSuchKind)
    }

    pub fn drain_taints(&self, node: &str) -> Vec<&'static str> {
        let key = self.key(Kind::Node, node);
        let mut cache = lock(&self.store.cache);
        cache.look_up(&key, &self.cluster);
        lock(&self.read).insert(key);
        cache.draining.get(node).cloned().unwrap_or_default()
    }

    async fn read_through(&self, key: Key) -> Result<Option<Value>, ApiError> {
        lock(&self.read).insert(key.clone());
        let epoch = match lock(&self.store.cache).look_up(&key, &self.cluster) {
            Lookup::Hit(text) => return Ok(text.and_then(|text| serde_json::from_str(&text).ok())),
            Lookup::Miss { epoch } => epoch,
        };
        let (request, any) = (request_for(&key), GetParams::default());
        let request = if key.metadata_only {
            request.get_metadata(&key.name, &any)
        } else {
            request.get(&key.name, &any)
        };
        let mut object = match self.send("get", &key, request).await {
            Err(error) if error.code == 404 => None,
            answer => Some(answer?),
        };
        lock(&self.store.cache).fill(&key, epoch, object.as_mut());
        Ok(object)
    }

    /// A server-side apply, whose answer is cached so that the next pass sees it.
    pub async fn apply(&self, kind: Kind, name: &str, body: &Value) -> Result<(), ApiError> {
        let key = self.key(kind, name);
        let epoch = lock(&self.store.cache).invalidate(&key);
        let request =
            request_for(&key).patch(name, &PatchParams::apply(OPERATOR).force(), &Patch::Apply(body));
        let mut object = self.send("apply", &key, request).await?;
        lock(&self.store.cache).fill(&key, epoch, Some(&mut object));
        Ok(())
    }

    pub async fn merge(&self, kind: Kind, name: &str, patch: &Value) -> Result<(), ApiError> {
        let request = |r: Request| r.patch(name, &PatchParams::default(), &Patch::Merge(patch));
        self.write("patch", kind, name, request).await.map(drop)
    }

    pub async fn merge_status(&self, kind: Kind, name: &str, patch: &Value) -> Result<Value, ApiError> {
        let request =
            |r: Request| r.patch_subresource("status", name, &PatchParams::default(), &Patch::Merge(patch));
        self.write("patch the status of", kind, name, request).await
    }

    pub async fn create(&self, kind: Kind, name: &str, body: &Value) -> Result<(), ApiError> {
        self.write("create", kind, name, |r| {
            r.create(&PostParams::default(), body.to_string().into())
        })
        .await
        .map(drop)
    }

    pub async fn delete(
        &self,
        kind: Kind,
        name: &str,
        uid: &str,
        grace_seconds: Option<u32>,
    ) -> Result<(), ApiError> {
        let options = DeleteParams {
            grace_period_seconds: grace_seconds,
            ..only(uid)
        };
        self.write("delete", kind, name, |r| r.delete(name, &options))
            .await
            .map(drop)
    }

    pub async fn evict(&self, pod: &str, uid: &str) -> Result<(), ApiError> {
        let options = EvictParams {
            delete_options: Some(only(uid)),
            ..EvictParams::default()
        };
        self.write("evict", Kind::Pod, pod, |r| r.evict(pod, &options))
            .await
            .map(drop)
    }

    async fn write(
        &self,
        verb: &'static str,
        kind: Kind,
        name: &str,
        request: impl FnOnce(Request) -> HttpRequest,
    ) -> Result<Value, ApiError> {
        let key = self.key(kind, name);
        let answer = self.send(verb, &key, request(request_for(&key))).await;
        lock(&self.store.cache).invalidate(&key);
        answer
    }

    async fn send(&self, verb: &'static str, key: &Key, request: HttpRequest) -> Result<Value, ApiError> {
        let fail = |code, message: &str| ApiError {
            verb,
            kind: key.kind,
            name: key.name.clone(),
            code,
            message: format!("{message:.700}"),
        };
        let request = request.map_err(|error| fail(400, &error.to_string()))?;
        // As text, since kube logs a body that it cannot parse, and that may be a Secret.
        match tokio::time::timeout(REQUEST_TIMEOUT, self.store.client.request_text(request)).await {
            Ok(Ok(text)) => serde_json::from_str(&text).map_err(|_| fail(0, "the answer is not JSON")),
            Ok(Err(kube::Error::Api(status))) => Err(fail(status.code, &status.message)),
            Ok(Err(error)) => Err(fail(0, &error.to_string())),
            Err(_) => Err(fail(0, "the API server did not answer in time")),
        }
    }
}

type HttpRequest = Result<axum::http::Request<Vec<u8>>, kube::core::request::Error>;

fn only(uid: &str) -> DeleteParams {
    DeleteParams::background().preconditions(Preconditions {
        uid: Some(uid.to_owned()),
        resource_version: None,
    })
}

fn request_for(key: &Key) -> Request {
    let (group, _, plural) = key.kind.resource();
    let root = if group.is_empty() { "api" } else { "apis" };
    let scope = if key.namespace.is_empty() {
        String::new()
    } else {
        format!("namespaces/{}/", key.namespace)
    };
    Request::new(format!("/{root}/{}/{scope}{plural}", key.kind.api_version()))
}
