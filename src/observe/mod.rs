//! Fills a [`Snapshot`]. It only reads.

mod hindrances;
mod issuance;
mod material;
mod nodes;
mod platform;
mod pods;
mod remains;
mod serving;
mod trouble;
mod users;
mod volumes;

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::Value;

use crate::api::{ValkeyCluster, ValkeyClusterStatus};
use crate::dns::Resolver;
use crate::history::History;
use crate::keyring::Keyring;
use crate::kind::Kind;
use crate::reason::{Note, Reason};
use crate::render::{self, Renderer};
use crate::snapshot::{Rejection, Remains, Snapshot};
use crate::source::SecretData;
use crate::spec::{Defaults, Spec};
use crate::store::{Api, ApiError};
use crate::valkey::{Connection, Dialer};

/// A snapshot, and what acting on it takes.
pub struct Observation {
    pub snapshot: Snapshot,
    pub keyring: Keyring,
    /// By pod.
    pub connections: BTreeMap<String, Connection>,
    pub dialer: Dialer,
    /// The version of the serving Secret that the snapshot describes, if there is one.
    pub serving_version: Option<String>,
}

/// What earlier passes learned. Losing it costs a retry at most.
#[derive(Clone, Default)]
pub struct Recollection {
    pub rejections: Vec<Rejection>,
    pub failed_reloads: BTreeMap<String, Timestamp>,
    pub history: History,
    pub hindrances: hindrances::Hindrances,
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
    status: &ValkeyClusterStatus,
    defaults: &Defaults,
    resolver: &Resolver,
    recollection: &mut Recollection,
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
    let mut serving = stored.serving;
    let mut spec = Spec::check(cluster, serving.tls.as_ref(), defaults);
    spec.hides_users |= serving.hides_users;
    let reader = Reader { api, renderer: Renderer { spec: &spec, uid }, spec: &spec, now: Timestamp::now() };
    if serving.transport.is_none() {
        reader.ours(Kind::Service, &spec.names.headless_service()).await?;
        reader.ours(Kind::Service, &spec.names.client_service()).await?;
    }

    let offer = reader.offer(&mut keyring).await;
    let published = reader.published_roots(&mut keyring).await;
    serving::drop_missing_files(&mut serving, &keyring);
    let from_cert_manager = async {
        Ok::<_, Note>((
            reader.issuance(defaults).await?,
            reader.client_certificates(&serving, &mut keyring).await?,
        ))
    };
    let ((issuance, clients), unread) = match from_cert_manager.await {
        Ok(objects) => (objects, None),
        Err(failure) if serving.transport.is_some() => (Default::default(), Some(failure)),
        Err(failure) => return Err(failure),
    };
    let remains = match serving.transport {
        Some(_) => Remains::default(),
        None => reader.remains(status, &published).await?,
    };
    let mut snapshot = Snapshot {
        users: reader.users().await,
        published_roots: published.into_iter().map(|root| root.fingerprint).collect(),
        shards: reader.shards(&serving).await?,
        claims_left: reader.claims_left(&serving).await?,
        pod_inputs: render::pod_inputs(&spec, spec.image(&serving)),
        sees_drains: api.watches(Kind::Node, ""),
        rejections: recollection.rejections.clone(),
        failed_reloads: recollection.failed_reloads.clone(),
        history: recollection.history.clone(),
        file_sizes: keyring.file_sizes(),
        credentials: stored.credentials,
        now: reader.now,
        spec: spec.clone(),
        issuance,
        clients,
        unread,
        offer,
        remains,
        serving,
    };
    snapshot.spec.platform_assigns_ids = reader.platform_assigns_ids(&snapshot).await?;
    reader.add_hindrances(&mut snapshot.shards, &mut recollection.hindrances).await;
    let dialer = nodes::dialer(&snapshot, &keyring);
    let connections = nodes::ask_all(&mut snapshot, &dialer, resolver).await;
    snapshot.now = Timestamp::now();
    Ok(Observation { snapshot, keyring, connections, dialer, serving_version: stored.version })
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
