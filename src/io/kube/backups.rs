//! Which ValkeyBackups name each resource. Their watch tells, since no selector could.

use std::collections::BTreeSet;

use kube::api::DynamicObject;
use serde::Deserialize;

use crate::api::BackupSource;
use crate::model::owner::OwnerKey;

/// Each source with the name of a backup. A backup's source cannot change.
#[derive(Default)]
pub struct BackupIndex(BTreeSet<(OwnerKey, String)>);

pub fn source_of(backup: &DynamicObject) -> Option<OwnerKey> {
    let source = BackupSource::deserialize(&backup.data["spec"]["source"]).ok()?;
    Some(OwnerKey {
        kind: source.kind.into(),
        namespace: backup.metadata.namespace.clone()?,
        name: source.name,
    })
}

impl BackupIndex {
    pub fn set(&mut self, source: OwnerKey, name: String, exists: bool) {
        if exists {
            self.0.insert((source, name));
        } else {
            self.0.remove(&(source, name));
        }
    }

    /// Takes in a fresh list of one namespace or, if that is empty, of all. Returns the sources to wake.
    pub fn replace(&mut self, namespace: &str, listed: BackupIndex) -> BTreeSet<OwnerKey> {
        self.0
            .retain(|(source, _)| !namespace.is_empty() && source.namespace != namespace);
        let sources = listed.0.iter().map(|(source, _)| source.clone()).collect();
        self.0.extend(listed.0);
        sources
    }

    pub fn names_for(&self, owner: &OwnerKey) -> Vec<String> {
        let from_first = self.0.range((owner.clone(), String::new())..);
        let own = from_first.take_while(|(source, _)| source == owner);
        own.map(|(_, name)| name.clone()).collect()
    }
}
