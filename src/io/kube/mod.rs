//! Reads and writes Kubernetes objects, through a cache that holds only what some owner has asked for.
//!
//! Watches carry metadata alone. An event drops the cached object and wakes the owners that read it, so
//! an unrelated Secret costs no memory, and an unchanged one is never read twice.

mod backups;
mod cache;
mod drains;
mod error;
mod object;
mod packed;
mod receivers;
mod watch;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::channel::mpsc::UnboundedSender;
use k8s_openapi::List;
use k8s_openapi::api::core::v1::Event;
use kube::Resource as _;
use kube::api::{
    DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions, PropagationPolicy,
};
use kube::core::{ObjectMeta, Request, subresource::EvictParams};
use serde_json::Value;

pub use self::cache::Scope;
use self::cache::{Cache, Key, Lookup};
pub use self::drains::CORDON;
pub use self::error::{ApiError, code};
pub use self::object::RawObject;
pub use self::packed::Packed;
pub use self::receivers::Wish;
pub use self::watch::{status_code, watch_all};
use crate::io::gate::Gate;
use crate::model::kind::{Kind, Typed};
use crate::model::names::OPERATOR;
use crate::model::owner::{Owner, OwnerKey};
use crate::plan::snapshot::Address;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
/// Each takes a connection of its own, and a burst of hundreds can make the API server answer 429.
const CONCURRENT_REQUESTS: usize = 24;
const MOST_EVENTS: u32 = 100;
const NOT_JSON: &str = "the answer is not JSON";

pub struct Store {
    client: kube::Client,
    requests: Gate,
    cache: Mutex<Cache>,
    wake: UnboundedSender<OwnerKey>,
}

/// Locks a mutex whose data stays consistent even if a holder panicked.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Store {
    pub fn new(client: kube::Client, wake: UnboundedSender<OwnerKey>) -> Arc<Store> {
        Arc::new(Store {
            client,
            requests: Gate::new(CONCURRENT_REQUESTS),
            cache: Mutex::default(),
            wake,
        })
    }

    pub fn for_pass(&self, owner: Owner) -> Api<'_> {
        Api {
            store: self,
            owner,
            read: Mutex::default(),
        }
    }

    pub fn forget(&self, owner: &OwnerKey) {
        lock(&self.cache).keep_only(owner, BTreeSet::new());
    }
}

/// The API as one pass uses it. Names are in the owner's namespace.
pub struct Api<'a> {
    store: &'a Store,
    owner: Owner,
    read: Mutex<BTreeSet<Key>>,
}

impl Api<'_> {
    fn key(&self, kind: Kind, name: &str) -> Key {
        let namespace = if kind.is_namespaced() {
            self.owner.namespace.clone()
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

    pub fn owner(&self) -> &Owner {
        &self.owner
    }

    /// Stops following whatever this pass did not read. For a pass that ran to its end.
    pub fn finish(self) {
        lock(&self.store.cache).keep_only(&self.owner.key(), std::mem::take(&mut lock(&self.read)));
    }

    pub async fn get<K: Typed>(&self, name: &str) -> Result<Option<K>, ApiError> {
        self.get_raw(K::KIND, name)
            .await?
            .as_ref()
            .map(RawObject::parse)
            .transpose()
    }

    /// In any namespace. It is neither cached nor watched.
    pub async fn get_in<K: Typed>(&self, namespace: &str, name: &str) -> Result<Option<K>, ApiError> {
        let key = Key {
            namespace: namespace.to_owned(),
            ..self.key(K::KIND, name)
        };
        self.fetch(&key).await?.as_ref().map(RawObject::parse).transpose()
    }

    /// It is neither cached nor watched.
    pub async fn exists(&self, kind: Kind, name: &str) -> Result<bool, ApiError> {
        Ok(self.fetch(&self.key(kind, name)).await?.is_some())
    }

    pub async fn get_raw(&self, kind: Kind, name: &str) -> Result<Option<RawObject>, ApiError> {
        self.read_through(self.key(kind, name)).await
    }

    /// The cache's own copy of an object that this pass has read or written. Keeping it takes no more memory.
    pub fn cached(&self, kind: Kind, name: &str) -> Option<Packed> {
        lock(&self.store.cache).packed(&self.key(kind, name))
    }

    /// For before a creation: an object without our labels sends no event.
    pub async fn get_uncached(&self, kind: Kind, name: &str) -> Result<Option<RawObject>, ApiError> {
        lock(&self.store.cache).invalidate(&self.key(kind, name));
        self.get_raw(kind, name).await
    }

    /// Never transfers the data, which for a CA's Secret is its private key.
    pub async fn get_secret_metadata(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<Option<ObjectMeta>, ApiError> {
        let key = Key {
            namespace: namespace.to_owned(),
            metadata_only: true,
            ..self.key(Kind::Secret, name)
        };
        Ok(self.read_through(key).await?.map(|secret| secret.metadata))
    }

    /// The objects, in any namespace that is watched, that ask for something of this owner's.
    pub fn wishes(&self) -> Vec<(Address, Wish)> {
        lock(&self.store.cache).wishes.for_owner(&self.owner.key())
    }

    /// The ValkeyBackups that name this owner, as far as their watch has told.
    pub fn backup_names(&self) -> Vec<String> {
        lock(&self.store.cache).backups.names_for(&self.owner.key())
    }

    /// It is not cached, since anybody may have made it, and it may be large.
    pub async fn get_receiver(&self, address: &Address) -> Result<Option<RawObject>, ApiError> {
        self.fetch(&address.into()).await
    }

    /// A merge never creates.
    pub async fn merge_into_receiver(&self, address: &Address, patch: &Value) -> Result<(), ApiError> {
        let key = Key::from(address);
        let request = request_for(&key).patch(&key.name, &PatchParams::default(), &Patch::Merge(patch));
        self.send("patch", &key, request).await.map(drop)
    }

    /// The Warning events of one object, in the core API's form. They are not cached.
    pub async fn warnings_about(&self, uid: &str) -> Result<Vec<Event>, ApiError> {
        let filter = ListParams::default()
            .fields(&format!("involvedObject.uid={uid},type=Warning"))
            .limit(MOST_EVENTS);
        let request = Request::new(Event::url_path(&(), Some(&self.owner.namespace))).list(&filter);
        let answer = self.send("list", &self.key(Kind::Event, ""), request).await?;
        let list: List<Event> = object::parse(Kind::Event, &format!("about {uid}"), &answer)?;
        Ok(list.items)
    }

    /// In the owner's namespace. The answer is not cached.
    pub async fn list(&self, kind: Kind, filter: &ListParams) -> Result<Vec<RawObject>, ApiError> {
        let key = self.key(kind, "");
        let mut answer = self.send("list", &key, request_for(&key).list(filter)).await?;
        let items = answer.get_mut("items").and_then(Value::as_array_mut);
        items
            .into_iter()
            .flatten()
            .map(|item| RawObject::new(kind, "", item.take()))
            .collect()
    }

    /// Whether the operator watches this kind there. In namespaced mode it watches little else.
    pub fn watches(&self, kind: Kind, namespace: &str) -> bool {
        lock(&self.store.cache).watch_of(kind, namespace).is_some()
    }

    pub fn is_installed(&self, kind: Kind) -> bool {
        lock(&self.store.cache).watch_of(kind, &self.owner.namespace) != Some(cache::WatchState::NoSuchKind)
    }

    pub fn is_watch_up(&self, kind: Kind) -> bool {
        lock(&self.store.cache).watch_of(kind, &self.owner.namespace) == Some(cache::WatchState::Up)
    }

    /// Gives a call that asks for another pass over this owner.
    pub fn waker(&self) -> impl FnOnce() + Send + 'static {
        let (wake, owner) = (self.store.wake.clone(), self.owner.key());
        // The receiver is gone only during shutdown.
        move || drop(wake.unbounded_send(owner))
    }

    pub fn drain_taints(&self, node: &str) -> Vec<&'static str> {
        let key = self.key(Kind::Node, node);
        let mut cache = lock(&self.store.cache);
        cache.look_up(&key, &self.owner.key());
        lock(&self.read).insert(key);
        cache.draining.get(node).cloned().unwrap_or_default()
    }

    async fn read_through(&self, key: Key) -> Result<Option<RawObject>, ApiError> {
        lock(&self.read).insert(key.clone());
        let lookup = lock(&self.store.cache).look_up(&key, &self.owner.key());
        match lookup {
            Lookup::Hit(None) => Ok(None),
            Lookup::Hit(Some(packed)) => {
                let json = packed.unpack().ok_or_else(|| {
                    ApiError::new("get", key.kind, &key.name, code::NO_USABLE_ANSWER, NOT_JSON)
                })?;
                RawObject::new(key.kind, &key.name, json).map(Some)
            }
            Lookup::Miss { epoch } => {
                let object = self.fetch(&key).await?;
                lock(&self.store.cache).fill(&key, epoch, object.as_ref());
                Ok(object)
            }
        }
    }

    async fn fetch(&self, key: &Key) -> Result<Option<RawObject>, ApiError> {
        let (request, any) = (request_for(key), GetParams::default());
        let request = if key.metadata_only {
            request.get_metadata(&key.name, &any)
        } else {
            request.get(&key.name, &any)
        };
        match self.send("get", key, request).await {
            Err(error) if error.code == code::NOT_FOUND => Ok(None),
            answer => RawObject::new(key.kind, &key.name, answer?).map(Some),
        }
    }

    /// A server-side apply, whose answer is cached so that the next pass sees it.
    pub async fn apply(&self, kind: Kind, name: &str, body: &Value) -> Result<(), ApiError> {
        let key = self.key(kind, name);
        let epoch = lock(&self.store.cache).invalidate(&key);
        let request =
            request_for(&key).patch(name, &PatchParams::apply(OPERATOR).force(), &Patch::Apply(body));
        let object = RawObject::new(kind, name, self.send("apply", &key, request).await?)?;
        lock(&self.store.cache).fill(&key, epoch, Some(&object));
        Ok(())
    }

    pub async fn merge(&self, kind: Kind, name: &str, patch: &Value) -> Result<(), ApiError> {
        let request = |r: Request| r.patch(name, &PatchParams::default(), &Patch::Merge(patch));
        self.write("patch", kind, name, request).await.map(drop)
    }

    /// Returns the metadata that the object has afterwards.
    pub async fn merge_status(&self, kind: Kind, name: &str, patch: &Value) -> Result<ObjectMeta, ApiError> {
        let request =
            |r: Request| r.patch_subresource("status", name, &PatchParams::default(), &Patch::Merge(patch));
        let answer = self.write("patch the status of", kind, name, request).await?;
        Ok(RawObject::new(kind, name, answer)?.metadata)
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
            ..only_with_uid(uid)
        };
        self.write("delete", kind, name, |r| r.delete(name, &options))
            .await
            .map(drop)
    }

    /// The object stays until Kubernetes has taken it out of its dependents' owners.
    pub async fn delete_leaving_dependents(&self, kind: Kind, name: &str, uid: &str) -> Result<(), ApiError> {
        let options = DeleteParams {
            propagation_policy: Some(PropagationPolicy::Orphan),
            ..only_with_uid(uid)
        };
        self.write("delete", kind, name, |r| r.delete(name, &options))
            .await
            .map(drop)
    }

    pub async fn evict(&self, pod: &str, uid: &str) -> Result<(), ApiError> {
        let options = EvictParams {
            delete_options: Some(only_with_uid(uid)),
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
        let fail = |code, message: &str| ApiError::new(verb, key.kind, &key.name, code, message);
        let request = request.map_err(|error| fail(code::BAD_REQUEST, &error.to_string()))?;
        // As text, since kube logs a body that it cannot parse, and that may be a Secret.
        let answer = self.store.requests.admit(self.store.client.request_text(request));
        match tokio::time::timeout(REQUEST_TIMEOUT, answer).await {
            Ok(Ok(text)) => serde_json::from_str(&text).map_err(|_| fail(code::NO_USABLE_ANSWER, NOT_JSON)),
            Ok(Err(kube::Error::Api(status))) => Err(fail(status.code, &status.message)),
            Ok(Err(error)) => Err(fail(code::NO_USABLE_ANSWER, &error.to_string())),
            Err(_) => Err(fail(
                code::NO_USABLE_ANSWER,
                "the API server did not answer in time",
            )),
        }
    }
}

impl From<&Address> for Key {
    fn from(address: &Address) -> Key {
        Key {
            kind: address.kind,
            namespace: address.namespace.clone(),
            name: address.name.clone(),
            metadata_only: false,
        }
    }
}

type HttpRequest = Result<axum::http::Request<Vec<u8>>, kube::core::request::Error>;

/// Spares a namesake that has taken the place of the object meant.
fn only_with_uid(uid: &str) -> DeleteParams {
    DeleteParams::background().preconditions(Preconditions {
        uid: Some(uid.to_owned()),
        resource_version: None,
    })
}

fn request_for(key: &Key) -> Request {
    Request::new(key.kind.url_path(&key.namespace))
}
