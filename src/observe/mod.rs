//! Fills a [`Snapshot`]. It only reads.

mod issuance;
mod material;
mod nodes;
mod pods;
mod serving;
mod users;

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::Value;

use crate::api::ValkeyCluster;
use crate::dns::Resolver;
use crate::keyring::Keyring;
use crate::kind::Kind;
use crate::reason::{Note, Reason};
use crate::render::{self, Renderer};
use crate::snapshot::{Rejection, Snapshot};
use crate::source::SecretData;
use crate::spec::{Defaults, Spec};
use crate::store::{Api, ApiError};
use crate::valkey::Connection;

/// A snapshot, and what acting on it takes.
pub struct Observation {
    pub snapshot: Snapshot,
    pub keyring: Keyring,
    /// By pod.
    pub connections: BTreeMap<String, Connection>,
    /// The version of the serving Secret that the snapshot describes, if there is one.
    pub serving_version: Option<String>,
}

/// What earlier passes learned. Losing it costs a retry at most.
#[derive(Clone, Default)]
pub struct Recollection {
    pub rejection: Option<Rejection>,
    /// The serving Secret as last rendered, from which a deleted one is restored.
    pub serving: Option<Arc<str>>,
}

impl From<ApiError> for Note {
    fn from(error: ApiError) -> Note {
        error.note()
    }
}

pub async fn observe(
    api: &Api<'_>,
    cluster: &ValkeyCluster,
    defaults: &Defaults,
    resolver: &Resolver,
    recollection: &Recollection,
) -> Result<Observation, Note> {
    let uid = cluster.metadata.uid.as_deref().unwrap_or_default();
    let mut keyring = Keyring::default();
    let stored = serving::read(
        api,
        Renderer { spec: &Spec::check(cluster, None, defaults), uid },
        recollection,
        &mut keyring,
    )
    .await?;
    let serving = stored.serving;
    let spec = Spec::check(cluster, serving.tls.as_ref(), defaults);
    let reader = Reader { api, renderer: Renderer { spec: &spec, uid }, spec: &spec, now: Timestamp::now() };
    if serving.transport.is_none() {
        reader.ours(Kind::Service, &spec.names.headless_service()).await?;
        reader.ours(Kind::Service, &spec.names.client_service()).await?;
    }

    let issuance = reader.issuance(defaults).await?;
    let offer = reader.offer(&mut keyring).await?;
    let mut snapshot = Snapshot {
        clients: reader.client_certificates(&serving, &mut keyring).await?,
        settings: reader.settings().await?,
        published_roots: reader.published_roots().await?,
        shards: reader.shards(&serving).await?,
        pod_inputs: render::pod_inputs(&spec, spec.image(&serving)),
        sees_drains: api.watches(Kind::Node, ""),
        rejection: recollection.rejection.clone(),
        credentials: stored.credentials,
        now: reader.now,
        spec: spec.clone(),
        issuance,
        offer,
        serving,
    };
    let connections = nodes::ask_all(&mut snapshot, cluster.status.as_ref(), &keyring, resolver).await;
    snapshot.now = Timestamp::now();
    Ok(Observation { snapshot, keyring, connections, serving_version: stored.version })
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    api: &'a Api<'a>,
    renderer: Renderer<'a>,
    spec: &'a Spec,
    now: Timestamp,
}

impl Reader<'_> {
    async fn ours(&self, kind: Kind, name: &str) -> Result<Option<Value>, Note> {
        ours(self.api, self.renderer, kind, name).await
    }

    async fn secret(&self, name: &str) -> Result<Option<SecretData>, ApiError> {
        Ok(self.api.get(Kind::Secret, name).await?.as_ref().map(secret_data))
    }
}

/// Reads an object that, if it exists, must be one that we made.
async fn ours(api: &Api<'_>, renderer: Renderer<'_>, kind: Kind, name: &str) -> Result<Option<Value>, Note> {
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

fn secret_data(secret: &Value) -> SecretData {
    decoded(&secret["data"])
}

fn decoded(entries: &Value) -> SecretData {
    let entry =
        |(key, value): (&String, &Value)| Some((key.clone(), BASE64_STANDARD.decode(value.as_str()?).ok()?));
    entries.as_object().into_iter().flatten().filter_map(entry).collect()
}

fn text_of(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

fn time_of(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

fn list_of(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
