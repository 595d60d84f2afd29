//! An object as the API server gave it, and the way from there to a type.

use kube::core::ObjectMeta;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::error::{ApiError, code};
use crate::model::kind::Kind;
use crate::model::names::DATA_VOLUME;

/// An object of any kind. It is not `Debug`, since it may be a Secret.
pub struct RawObject {
    kind: Kind,
    pub metadata: ObjectMeta,
    /// For comparing and copying, where a type would drop the fields of a newer Kubernetes.
    pub json: Value,
}

#[derive(Deserialize)]
struct WithMetadata {
    #[serde(default)]
    metadata: ObjectMeta,
}

impl RawObject {
    pub(super) fn new(kind: Kind, name: &str, mut json: Value) -> Result<RawObject, ApiError> {
        trim(kind, &mut json);
        let WithMetadata { metadata } = parse(kind, name, &json)?;
        Ok(RawObject { kind, metadata, json })
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, ApiError> {
        parse(
            self.kind,
            self.metadata.name.as_deref().unwrap_or_default(),
            &self.json,
        )
    }
}

/// The error gives only the path, since serde's own quotes the value, which may be a key.
pub(super) fn parse<T: DeserializeOwned>(kind: Kind, name: &str, json: &Value) -> Result<T, ApiError> {
    serde_path_to_error::deserialize(json).map_err(|error| {
        let message = format!("it has an unexpected value at {}", error.path());
        ApiError::new("read", kind, name, code::NO_USABLE_ANSWER, &message)
    })
}

/// Drops the large parts that nothing reads. In a typed object they are then `None`.
fn trim(kind: Kind, object: &mut Value) {
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("managedFields");
    }
    if let (Kind::Pod, Some(Value::Object(spec))) = (kind, object.get_mut("spec")) {
        spec.retain(|field, _| ["nodeName", "containers", "volumes"].contains(&field.as_str()));
        if let Some(Value::Array(volumes)) = spec.get_mut("volumes") {
            volumes.retain(|volume| volume["name"] == DATA_VOLUME);
        }
        let containers = spec.get_mut("containers").and_then(Value::as_array_mut);
        for container in containers.into_iter().flatten().filter_map(Value::as_object_mut) {
            container.retain(|field, _| field == "name" || field == "resources");
        }
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::{Pod, Secret};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_trimmed_pod_is_still_a_pod() {
        let json = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "p", "managedFields": [{}]},
            "spec": {"nodeName": "n", "volumes": [{}], "containers": [{"name": "c", "image": "i"}]},
        });
        let pod: Pod = RawObject::new(Kind::Pod, "p", json).unwrap().parse().unwrap();
        let spec = pod.spec.unwrap();
        assert_eq!(spec.node_name.as_deref(), Some("n"));
        assert_eq!(spec.containers[0].name, "c");
        assert!(pod.metadata.managed_fields.is_none() && spec.volumes == Some(Vec::new()));
    }

    #[test]
    fn an_answer_with_only_metadata_is_read() {
        let json = json!({"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata", "metadata": {"uid": "u"}});
        let secret = RawObject::new(Kind::Secret, "ca", json).unwrap();
        assert_eq!(secret.metadata.uid.as_deref(), Some("u"));
    }

    #[test]
    fn a_malformed_object_is_named_but_not_quoted() {
        let json = json!({"metadata": {"name": "tls"}, "data": "hunter2"});
        let secret = RawObject::new(Kind::Secret, "tls", json).unwrap();
        let error = secret.parse::<Secret>().map(drop).unwrap_err();
        assert_eq!(
            error.to_string(),
            "Could not read Secret tls: it has an unexpected value at data"
        );
        assert!(!error.is_race());
    }
}
