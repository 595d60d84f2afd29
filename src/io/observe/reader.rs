//! What every read of a resource's objects shares.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::Value;

use crate::io::kube::{Api, ApiError};
use crate::model::kind::Kind;
use crate::model::reason::{Note, Reason};
use crate::render::Renderer;
use crate::spec::Spec;
use crate::spec::material::SecretData;

impl From<ApiError> for Note {
    fn from(error: ApiError) -> Note {
        error.note()
    }
}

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
        self.ours(Kind::Service, &self.spec.names.headless_service())
            .await?;
        self.ours(Kind::Service, &self.spec.names.client_service())
            .await?;
        Ok(())
    }

    pub fn sees_drains(&self) -> bool {
        self.api.watches(Kind::Node, "")
    }

    pub async fn ours(&self, kind: Kind, name: &str) -> Result<Option<Value>, Note> {
        ours(self.api, self.renderer, kind, name).await
    }

    pub async fn secret(&self, name: &str) -> Result<Option<SecretData>, ApiError> {
        Ok(self.api.get(Kind::Secret, name).await?.as_ref().map(secret_data))
    }
}

/// Reads an object that, if it exists, must be one that we made.
pub async fn ours(
    api: &Api<'_>,
    renderer: Renderer<'_>,
    kind: Kind,
    name: &str,
) -> Result<Option<Value>, Note> {
    match api.get(kind, name).await? {
        Some(object) if !renderer.owns(&object) => Err(name_conflict(kind, name)),
        object => Ok(object),
    }
}

pub fn name_conflict(kind: Kind, name: &str) -> Note {
    Reason::NameConflict.note(format!(
        "{kind} {name} exists and does not belong to this cluster, so it is left alone. Remove it, or use another name."
    ))
}

pub fn secret_data(secret: &Value) -> SecretData {
    decoded(&secret["data"])
}

pub fn decoded(entries: &Value) -> SecretData {
    let entry =
        |(key, value): (&String, &Value)| Some((key.clone(), BASE64_STANDARD.decode(value.as_str()?).ok()?));
    entries
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(entry)
        .collect()
}

pub fn text_of(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

pub fn time_of(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

pub fn list_of(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
