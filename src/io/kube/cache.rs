//! The cached objects, and which clusters read each.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use super::ClusterKey;
use super::watch::is_filtered_by_label;
use crate::model::kind::Kind;
use crate::model::names::{MANAGED_BY_LABEL, OPERATOR};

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
    /// The object as JSON, if it exists.
    Hit(Option<Arc<str>>),
    Miss {
        epoch: u64,
    },
}

#[derive(Default)]
struct Entry {
    known: Option<Known>,
    /// Raised at each event, so that an answer that was under way meanwhile is not kept.
    epoch: u64,
    readers: BTreeSet<ClusterKey>,
}

struct Known {
    /// Text takes a fraction of a parsed object's memory.
    text: Option<Arc<str>>,
    version: Option<String>,
}

#[derive(Default)]
pub struct Cache {
    entries: BTreeMap<Key, Entry>,
    read_by: BTreeMap<ClusterKey, BTreeSet<Key>>,
    watches: BTreeMap<Scope, WatchState>,
    /// The taints of the Kubernetes nodes that are being drained.
    pub draining: BTreeMap<String, Vec<&'static str>>,
}

impl Cache {
    pub fn watch_of(&self, kind: Kind, namespace: &str) -> Option<WatchState> {
        [namespace, ""]
            .into_iter()
            .find_map(|namespace| self.watches.get(&(kind, namespace.to_owned())).copied())
    }

    pub fn look_up(&mut self, key: &Key, reader: &ClusterKey) -> Lookup {
        let watch = self.watch_of(key.kind, &key.namespace);
        let entry = self.entries.entry(key.clone()).or_default();
        if entry.readers.insert(reader.clone()) {
            self.read_by
                .entry(reader.clone())
                .or_default()
                .insert(key.clone());
        }
        match (watch, &entry.known) {
            (Some(WatchState::NoSuchKind), _) => Lookup::Hit(None),
            (Some(WatchState::Up), Some(known)) => Lookup::Hit(known.text.clone()),
            _ => Lookup::Miss { epoch: entry.epoch },
        }
    }

    pub fn fill(&mut self, key: &Key, epoch: u64, mut object: Option<&mut Value>) {
        object.iter_mut().for_each(|object| trim(key.kind, object));
        let metadata = object.as_ref().map(|object| &object["metadata"]);
        let unwatched = is_filtered_by_label(key.kind)
            && metadata.is_some_and(|m| m["labels"][MANAGED_BY_LABEL] != OPERATOR);
        if let Some(entry) = self
            .entries
            .get_mut(key)
            .filter(|entry| entry.epoch == epoch && !unwatched)
        {
            let version = metadata
                .and_then(|metadata| metadata["resourceVersion"].as_str())
                .map(str::to_owned);
            entry.known = Some(Known {
                text: object.map(|object| object.to_string().into()),
                version,
            });
        }
    }

    /// Returns the new epoch.
    pub fn invalidate(&mut self, key: &Key) -> u64 {
        self.entries.get_mut(key).map_or(0, Entry::invalidate)
    }

    /// Takes in a watch event, with no version for a deletion. Returns the clusters to wake.
    pub fn changed(
        &mut self,
        kind: Kind,
        namespace: &str,
        name: &str,
        version: Option<&str>,
    ) -> Vec<ClusterKey> {
        let key = |metadata_only| Key {
            kind,
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            metadata_only,
        };
        let entries = self
            .entries
            .range_mut(key(false)..=key(true))
            .map(|(_, entry)| entry);
        let stale = entries.filter(|entry| {
            entry
                .known
                .as_ref()
                .is_none_or(|known| known.version.as_deref() != version)
        });
        stale.flat_map(Entry::invalidate_for_readers).collect()
    }

    /// Events were missed whenever the state changes. Returns the clusters to wake.
    pub fn set_watch(&mut self, scope: &Scope, state: WatchState) -> BTreeSet<ClusterKey> {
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

    pub fn keep_only(&mut self, reader: &ClusterKey, keys: BTreeSet<Key>) {
        for key in self.read_by.remove(reader).unwrap_or_default().difference(&keys) {
            if self
                .entries
                .get_mut(key)
                .is_some_and(|entry| entry.readers.remove(reader) && entry.readers.is_empty())
            {
                self.entries.remove(key);
            }
        }
        if !keys.is_empty() {
            self.read_by.insert(reader.clone(), keys);
        }
    }
}

impl Entry {
    fn invalidate(&mut self) -> u64 {
        self.known = None;
        self.epoch += 1;
        self.epoch
    }

    fn invalidate_for_readers(&mut self) -> BTreeSet<ClusterKey> {
        self.invalidate();
        self.readers.clone()
    }
}

/// Drops the large parts that nothing reads.
fn trim(kind: Kind, object: &mut Value) {
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("managedFields");
    }
    if let (Kind::Pod, Some(Value::Object(spec))) = (kind, object.get_mut("spec")) {
        spec.retain(|field, _| field == "nodeName" || field == "containers");
        let containers = spec.get_mut("containers").and_then(Value::as_array_mut);
        for container in containers.into_iter().flatten().filter_map(Value::as_object_mut) {
            container.retain(|field, _| field == "name" || field == "resources");
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn watched_secret() -> (Cache, Key, ClusterKey) {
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
            ClusterKey {
                namespace: "ns".into(),
                name: "c".into(),
            },
        )
    }

    fn read(cache: &mut Cache, key: &Key, reader: &ClusterKey, version: &str) -> bool {
        let Lookup::Miss { epoch } = cache.look_up(key, reader) else {
            return false;
        };
        cache.fill(
            key,
            epoch,
            Some(&mut json!({"metadata": {"resourceVersion": version}})),
        );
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
    fn an_answer_that_an_event_overtook_is_not_kept() {
        let (mut cache, key, cluster) = watched_secret();
        let Lookup::Miss { epoch } = cache.look_up(&key, &cluster) else {
            panic!("an empty cache had a hit")
        };
        cache.changed(Kind::Secret, "ns", "tls", Some("2"));
        cache.fill(
            &key,
            epoch,
            Some(&mut json!({"metadata": {"resourceVersion": "1"}})),
        );
        assert!(read(&mut cache, &key, &cluster, "2"));
    }
}
