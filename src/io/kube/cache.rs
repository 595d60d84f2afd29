//! The cached objects, and which owners read each.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::backups::BackupIndex;
use super::object::RawObject;
use super::packed::Packed;
use super::receivers::Wishes;
use super::watch::is_filtered_by_label;
use crate::model::kind::Kind;
use crate::model::names::{MANAGED_BY_LABEL, OPERATOR};
use crate::model::owner::OwnerKey;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
    pub metadata_only: bool,
}

/// A kind, in one namespace or, if that is empty, in all.
pub type Scope = (Kind, String);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WatchState {
    /// Starting or failing. Reads go to the API server, so that they are never stale and name what is denied.
    Down,
    Up,
    NoSuchKind,
}

pub enum Lookup {
    /// The object, if it exists.
    Hit(Option<Packed>),
    Miss {
        epoch: u64,
    },
}

#[derive(Default)]
struct Entry {
    known: Option<Known>,
    /// Raised at each event, so that an answer that was under way meanwhile is not kept.
    epoch: u64,
    /// In order. Nearly always there is just one, for which a set would take ten times the memory.
    readers: Vec<Arc<OwnerKey>>,
}

#[derive(Default)]
struct Known {
    object: Option<Packed>,
    version: Option<String>,
}

#[derive(Default)]
pub struct Cache {
    /// The two maps share their keys.
    entries: BTreeMap<Arc<Key>, Box<Entry>>,
    read_by: BTreeMap<Arc<OwnerKey>, Vec<Arc<Key>>>,
    watches: BTreeMap<Scope, WatchState>,
    /// The taints of the Kubernetes nodes that are being drained.
    pub draining: BTreeMap<String, Vec<&'static str>>,
    pub wishes: Wishes,
    pub backups: BackupIndex,
}

impl Cache {
    pub fn watch_of(&self, kind: Kind, namespace: &str) -> Option<WatchState> {
        [namespace, ""]
            .into_iter()
            .find_map(|namespace| self.watches.get(&(kind, namespace.to_owned())).copied())
    }

    pub fn look_up(&mut self, key: &Key, reader: &OwnerKey) -> Lookup {
        let watch = self.watch_of(key.kind, &key.namespace);
        let key = shared_key(&self.entries, key);
        let entry = self.entries.entry(key.clone()).or_default();
        if let Err(at) = entry.readers.binary_search_by(|other| other.as_ref().cmp(reader)) {
            let reader = shared_key(&self.read_by, reader);
            entry.readers.reserve_exact(1);
            entry.readers.insert(at, reader.clone());
            self.read_by.entry(reader).or_default().push(key);
        }
        match (watch, &entry.known) {
            (Some(WatchState::NoSuchKind), _) => Lookup::Hit(None),
            (Some(WatchState::Up), Some(known)) => Lookup::Hit(known.object.clone()),
            _ => Lookup::Miss { epoch: entry.epoch },
        }
    }

    /// Keeps the answer to a read that began in `epoch`, unless it may be stale or could become so unseen.
    pub fn fill(&mut self, key: &Key, epoch: u64, object: Option<&RawObject>) {
        if object.is_some_and(|object| escapes_watch(key.kind, object)) {
            return;
        }
        if let Some(entry) = self.entries.get_mut(key).filter(|entry| entry.epoch == epoch) {
            entry.known = Known::of(object);
        }
    }

    /// The object as it was last read or written, unless it has changed since.
    pub fn packed(&self, key: &Key) -> Option<Packed> {
        self.entries.get(key)?.known.as_ref()?.object.clone()
    }

    /// Returns the new epoch.
    pub fn invalidate(&mut self, key: &Key) -> u64 {
        self.entries.get_mut(key).map_or(0, |entry| entry.invalidate())
    }

    /// Takes in a watch event, with no version for a deletion. Returns the owners to wake.
    pub fn changed(
        &mut self,
        kind: Kind,
        namespace: &str,
        name: &str,
        version: Option<&str>,
    ) -> Vec<OwnerKey> {
        let key = |metadata_only| Key {
            kind,
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            metadata_only,
        };
        let entries = self
            .entries
            .range_mut::<Key, _>(key(false)..=key(true))
            .map(|(_, entry)| entry);
        let stale = entries.filter(|entry| {
            entry
                .known
                .as_ref()
                .is_none_or(|known| known.version.as_deref() != version)
        });
        stale.flat_map(|entry| entry.invalidate_for_readers()).collect()
    }

    /// Events were missed whenever the state changes. Returns the owners to wake.
    pub fn set_watch(&mut self, scope: &Scope, state: WatchState) -> BTreeSet<OwnerKey> {
        if self.watches.insert(scope.clone(), state) == Some(state) || state == WatchState::Down {
            return BTreeSet::new();
        }
        let (kind, namespace) = scope;
        let covered = self
            .entries
            .iter_mut()
            .filter(|(key, _)| key.kind == *kind && (namespace.is_empty() || key.namespace == *namespace));
        covered
            .flat_map(|(_, entry)| entry.invalidate_for_readers())
            .collect()
    }

    pub fn keep_only(&mut self, reader: &OwnerKey, keys: BTreeSet<Key>) {
        let Some(read) = self.read_by.get_mut(reader) else {
            return;
        };
        for key in read.extract_if(.., |key| !keys.contains(key.as_ref())) {
            let Some(entry) = self.entries.get_mut(&key) else {
                continue;
            };
            entry.readers.retain(|other| other.as_ref() != reader);
            if entry.readers.is_empty() {
                self.entries.remove(&key);
            }
        }
        if read.is_empty() {
            self.read_by.remove(reader);
        }
    }
}

/// The map's own copy of this key, or else a new one.
fn shared_key<K: Ord + Clone, V>(map: &BTreeMap<Arc<K>, V>, key: &K) -> Arc<K> {
    map.get_key_value(key)
        .map_or_else(|| Arc::new(key.clone()), |(known, _)| known.clone())
}

impl Known {
    fn of(object: Option<&RawObject>) -> Option<Known> {
        let Some(object) = object else {
            return Some(Known::default());
        };
        Some(Known {
            object: Some(Packed::new(&object.json)?),
            version: object.metadata.resource_version.clone(),
        })
    }
}

impl Entry {
    fn invalidate(&mut self) -> u64 {
        self.known = None;
        self.epoch += 1;
        self.epoch
    }

    fn invalidate_for_readers(&mut self) -> Vec<OwnerKey> {
        self.invalidate();
        self.readers
            .iter()
            .map(|reader| OwnerKey::clone(reader))
            .collect()
    }
}

fn escapes_watch(kind: Kind, object: &RawObject) -> bool {
    let manager = object
        .metadata
        .labels
        .as_ref()
        .and_then(|labels| labels.get(MANAGED_BY_LABEL));
    is_filtered_by_label(kind) && manager.is_none_or(|manager| manager != OPERATOR)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn watched_secret() -> (Cache, Key, OwnerKey) {
        let mut cache = Cache::default();
        cache.set_watch(&(Kind::Secret, String::new()), WatchState::Up);
        let key = Key {
            kind: Kind::Secret,
            namespace: "ns".into(),
            name: "tls".into(),
            metadata_only: false,
        };
        (
            cache,
            key,
            OwnerKey {
                kind: Kind::ValkeyCluster,
                namespace: "ns".into(),
                name: "c".into(),
            },
        )
    }

    fn secret(version: &str) -> RawObject {
        RawObject::new(
            Kind::Secret,
            "tls",
            json!({"metadata": {"resourceVersion": version}}),
        )
        .unwrap()
    }

    fn read(cache: &mut Cache, key: &Key, reader: &OwnerKey, version: &str) -> bool {
        let Lookup::Miss { epoch } = cache.look_up(key, reader) else {
            return false;
        };
        cache.fill(key, epoch, Some(&secret(version)));
        true
    }

    #[test]
    fn an_object_is_read_again_only_after_it_changed() {
        let (mut cache, key, cluster) = watched_secret();
        assert!(read(&mut cache, &key, &cluster, "1"));
        assert_eq!(cache.changed(Kind::Secret, "ns", "tls", Some("1")), []);
        assert_eq!(cache.changed(Kind::Secret, "ns", "unrelated", Some("2")), []);
        assert!(!read(&mut cache, &key, &cluster, "1"));
        assert_eq!(
            cache.changed(Kind::Secret, "ns", "tls", Some("3")),
            std::slice::from_ref(&cluster)
        );
        assert!(read(&mut cache, &key, &cluster, "3"));
        cache.keep_only(&cluster, BTreeSet::new());
        assert!(cache.entries.is_empty() && cache.read_by.is_empty());
    }

    #[test]
    fn two_kinds_of_one_name_are_two_readers() {
        let (mut cache, key, cluster) = watched_secret();
        let namesake = OwnerKey {
            kind: Kind::StatefulSet,
            ..cluster.clone()
        };
        read(&mut cache, &key, &cluster, "1");
        read(&mut cache, &key, &namesake, "1");
        cache.keep_only(&namesake, BTreeSet::new());
        assert_eq!(cache.changed(Kind::Secret, "ns", "tls", Some("2")), [cluster]);
    }

    #[test]
    fn an_answer_that_an_event_overtook_is_not_kept() {
        let (mut cache, key, cluster) = watched_secret();
        let Lookup::Miss { epoch } = cache.look_up(&key, &cluster) else {
            panic!("an empty cache had a hit")
        };
        cache.changed(Kind::Secret, "ns", "tls", Some("2"));
        cache.fill(&key, epoch, Some(&secret("1")));
        assert!(read(&mut cache, &key, &cluster, "2"));
    }
}
