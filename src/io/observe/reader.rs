//! What every read of a resource's objects shares.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::core::ObjectMeta;

use crate::io::kube::{Api, ApiError, RawObject};
use crate::model::kind::{Kind, Typed};
use crate::model::reason::{Note, Reason};
use crate::render::Renderer;
use crate::spec::Spec;
use crate::spec::material::SecretData;

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub api: &'a Api<'a>,
    pub renderer: Renderer<'a>,
    pub spec: &'a Spec,
    pub now: Timestamp,
}

impl Reader<'_> {
    /// A new cluster starts nothing while another object has the name of one of its Services.
    pub async fn check_services_are_free(&self) -> Result<(), Note> {
        for name in [
            self.spec.names.headless_service(),
            self.spec.names.client_service(),
        ] {
            self.owned_or_conflict(Kind::Service, &name).await?;
        }
        Ok(())
    }

    pub fn sees_drains(&self) -> bool {
        self.api.watches(Kind::Node, "")
    }

    /// A stranger's object counts as absent.
    pub(super) async fn owned(&self, kind: Kind, name: &str) -> Result<Option<RawObject>, ApiError> {
        let object = self.api.get_raw(kind, name).await?;
        Ok(object.filter(|object| self.renderer.is_owner_of(&object.metadata)))
    }

    pub(super) async fn owned_or_conflict(&self, kind: Kind, name: &str) -> Result<Option<RawObject>, Note> {
        owned_or_conflict(self.api, self.renderer, kind, name).await
    }

    /// For what another controller makes for us, with our labels. An object without them counts as absent.
    pub(super) async fn labelled<K: Typed>(&self, name: &str) -> Result<Option<K>, ApiError> {
        let object = self.api.get_raw(K::KIND, name).await?;
        parsed(object.filter(|object| self.renderer.has_our_labels(&object.metadata)))
    }

    /// Whoever made it.
    pub(super) async fn secret(&self, name: &str) -> Result<Option<SecretData>, ApiError> {
        Ok(self.api.get::<Secret>(name).await?.map(secret_data))
    }
}

/// Reads an object that, if it exists, must be one that we made.
pub(super) async fn owned_or_conflict(
    api: &Api<'_>,
    renderer: Renderer<'_>,
    kind: Kind,
    name: &str,
) -> Result<Option<RawObject>, Note> {
    match api.get_raw(kind, name).await? {
        Some(object) if !renderer.is_owner_of(&object.metadata) => Err(name_conflict(kind, name)),
        object => Ok(object),
    }
}

pub fn name_conflict(kind: Kind, name: &str) -> Note {
    Reason::NameConflict.note(format!(
        "{kind} {name} exists and does not belong to this cluster, so it is left alone. Remove it, or use another name."
    ))
}

pub(super) fn parsed<K: Typed>(object: Option<RawObject>) -> Result<Option<K>, ApiError> {
    object.as_ref().map(RawObject::parse).transpose()
}

pub(super) fn secret_data(secret: Secret) -> SecretData {
    binary_entries(secret.data)
}

pub(super) fn binary_entries(entries: Option<BTreeMap<String, ByteString>>) -> SecretData {
    entries
        .into_iter()
        .flatten()
        .map(|(key, bytes)| (key, bytes.0))
        .collect()
}

pub(super) fn annotation<'a>(metadata: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    metadata.annotations.as_ref()?.get(key).map(String::as_str)
}

pub(super) fn timestamp(time: &Option<Time>) -> Option<Timestamp> {
    time.as_ref().map(|time| time.0)
}
