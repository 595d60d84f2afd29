//! The three kinds that run Valkey: how each is spelled, and how the API server's form becomes a `Resource`.

use kube::CustomResourceExt;
use kube::core::{ApiResource, DynamicObject};
use serde::de::DeserializeOwned;
use valkey_tls_operator::api::{Resource, ResourceKind, Valkey, ValkeyCluster, ValkeyPool};

pub struct Definition {
    pub api: ApiResource,
    pub short_name: &'static str,
    pub parse: fn(DynamicObject) -> kube::Result<Resource>,
}

impl Definition {
    pub fn of(kind: ResourceKind) -> Self {
        match kind {
            ResourceKind::ValkeyCluster => Self::of_type::<ValkeyCluster>(),
            ResourceKind::Valkey => Self::of_type::<Valkey>(),
            ResourceKind::ValkeyPool => Self::of_type::<ValkeyPool>(),
        }
    }

    fn of_type<K: CustomResourceExt + DeserializeOwned + Into<Resource>>() -> Self {
        Self {
            api: K::api_resource(),
            short_name: K::shortnames()[0],
            parse: |object| typed(object).map(K::into),
        }
    }

    /// As kubectl takes them: `vk`, `valkey` or `valkeys`, perhaps with the group, or with version and group.
    fn is_spelled(&self, word: &str) -> bool {
        let api = &self.api;
        let suffixes = [
            String::new(),
            format!(".{}", api.group),
            format!(".{}.{}", api.version, api.group),
        ];
        [self.short_name, &api.kind, &api.plural].iter().any(|stem| {
            suffixes
                .iter()
                .any(|suffix| word.eq_ignore_ascii_case(&format!("{stem}{suffix}")))
        })
    }
}

pub fn typed<K: DeserializeOwned>(object: DynamicObject) -> kube::Result<K> {
    let typed = serde_json::to_value(object).and_then(serde_json::from_value);
    typed.map_err(kube::Error::SerdeError)
}

pub fn spelled(word: &str) -> Option<ResourceKind> {
    ResourceKind::ALL
        .into_iter()
        .find(|kind| Definition::of(*kind).is_spelled(word))
}

/// The kind that a person has named, or else all.
pub fn named_or_all(kind: Option<ResourceKind>) -> Vec<ResourceKind> {
    kind.map_or(ResourceKind::ALL.into(), |kind| vec![kind])
}

/// A Valkey has one shard, but its users never meet the word.
pub fn has_shards(kind: ResourceKind) -> bool {
    kind != ResourceKind::Valkey
}
