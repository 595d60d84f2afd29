//! A resource of any kind that runs Valkey, as its watch keeps it. Parsed, it would take several times the memory, and
//! one that cannot be parsed would break the watch of all.

use std::borrow::Cow;
use std::fmt;

use kube::core::{DynamicResourceScope, ObjectMeta};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::api::{Resource, ResourceKind, Valkey, ValkeyCluster, ValkeyClusterStatus, ValkeyPool};
use crate::io::kube::Packed;
use crate::model::kind::Kind;
use crate::model::reason::{Note, Reason};

const LONGEST_PATH: usize = 200;

#[derive(Clone)]
pub struct Watched {
    /// Only what tells one resource or version from another.
    pub metadata: ObjectMeta,
    whole: Packed,
}

/// A resource whose spec has a value that does not fit its type.
pub struct Unreadable {
    /// With its metadata and status alone.
    pub resource: Resource,
    pub why: Note,
}

impl Watched {
    /// One that cannot be read counts as missing, since it is ours to write anew.
    pub fn status(&self) -> Option<ValkeyClusterStatus> {
        take_status(&mut self.whole.unpack()?)
    }

    pub fn parse(&self, kind: ResourceKind) -> Result<Resource, Box<Unreadable>> {
        let mut json = self.whole.unpack().unwrap_or_default();
        let status = take_status(&mut json);
        let parsed = match kind {
            ResourceKind::ValkeyCluster => parse_as::<ValkeyCluster>(json),
            ResourceKind::Valkey => parse_as::<Valkey>(json),
            ResourceKind::ValkeyPool => parse_as::<ValkeyPool>(json),
        };
        match parsed {
            Ok(resource) => Ok(Resource { status, ..resource }),
            Err(path) => Err(Box::new(Unreadable {
                resource: Resource {
                    metadata: self.metadata.clone(),
                    status,
                    ..Resource::default()
                },
                why: Reason::InvalidSpec.note(format!(
                    "{path:.LONGEST_PATH$} has a value that the operator cannot read, so nothing is renewed or \
                     repaired. Mend it, or install the CRD of this release."
                )),
            })),
        }
    }
}

fn take_status(resource: &mut Value) -> Option<ValkeyClusterStatus> {
    serde_json::from_value(resource.get_mut("status")?.take()).ok()
}

/// The error is only the path, since serde's own quotes the value, which may be a password.
fn parse_as<K: DeserializeOwned + Into<Resource>>(json: Value) -> Result<Resource, String> {
    serde_path_to_error::deserialize(&json)
        .map(K::into)
        .map_err(|error| error.path().to_string())
}

impl<'de> Deserialize<'de> for Watched {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Watched, D::Error> {
        let mut json = Value::deserialize(deserializer)?;
        if let Some(Value::Object(metadata)) = json.get_mut("metadata") {
            metadata.remove("managedFields");
        }
        let all = ObjectMeta::deserialize(&json["metadata"]).map_err(D::Error::custom)?;
        Ok(Watched {
            metadata: ObjectMeta {
                namespace: all.namespace,
                name: all.name,
                uid: all.uid,
                resource_version: all.resource_version,
                generation: all.generation,
                deletion_timestamp: all.deletion_timestamp,
                ..ObjectMeta::default()
            },
            whole: Packed::new(&json).ok_or_else(|| D::Error::custom("there is no memory for it"))?,
        })
    }
}

impl fmt::Debug for Watched {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.metadata.fmt(f)
    }
}

impl kube::Resource for Watched {
    type DynamicType = Kind;
    type Scope = DynamicResourceScope;

    fn kind(kind: &Kind) -> Cow<'_, str> {
        kind.api_resource().kind.as_str().into()
    }

    fn group(kind: &Kind) -> Cow<'_, str> {
        kind.api_resource().group.as_str().into()
    }

    fn version(kind: &Kind) -> Cow<'_, str> {
        kind.api_resource().version.as_str().into()
    }

    fn plural(kind: &Kind) -> Cow<'_, str> {
        kind.api_resource().plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn watched(spec: Value, status: Value) -> Watched {
        let metadata =
            json!({"name": "v", "generation": 3, "annotations": {"a": "b"}, "managedFields": [{}]});
        let json = json!({"apiVersion": "valkey.io/v1alpha1", "kind": "Valkey", "metadata": metadata, "spec": spec, "status": status});
        serde_json::from_value(json).unwrap()
    }

    #[test]
    fn a_pass_gets_the_whole_resource() {
        let watched = watched(json!({"replicas": 2}), json!({"observedGeneration": 2}));
        let Ok(resource) = watched.parse(ResourceKind::Valkey) else {
            panic!("it was not parsed")
        };
        assert_eq!(resource.kind, ResourceKind::Valkey);
        assert_eq!(resource.metadata.annotations.unwrap()["a"], "b");
        assert!(resource.metadata.managed_fields.is_none());
        assert_eq!(resource.status.unwrap().observed_generation, Some(2));
    }

    #[test]
    fn a_status_that_cannot_be_read_is_dropped() {
        let watched = watched(json!({}), json!({"conditions": 7}));
        assert!(
            watched
                .parse(ResourceKind::Valkey)
                .is_ok_and(|resource| resource.status.is_none())
        );
    }

    #[test]
    fn a_value_that_cannot_be_read_is_named_but_not_quoted() {
        let watched = watched(json!({"replicas": "hunter2"}), json!({"observedGeneration": 2}));
        let Err(unreadable) = watched.parse(ResourceKind::Valkey) else {
            panic!("it was parsed")
        };
        let message = &unreadable.why.message;
        assert!(message.starts_with("spec.replicas has a value") && !message.contains("hunter2"));
        assert_eq!(unreadable.resource.metadata.generation, Some(3));
        assert!(unreadable.resource.status.is_some());
    }
}
