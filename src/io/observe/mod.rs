//! Fills a [`Snapshot`]. It only reads.

mod data;
mod hindrances;
mod issuance;
mod jobs;
mod leadership;
mod leftovers;
mod material;
mod nodes;
mod outside;
mod platform;
mod pods;
mod reader;
mod receivers;
mod remains;
mod sentinels;
mod state;
mod trouble;
mod users;
mod volumes;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

pub use self::data::backups;
pub use self::leadership::appointment_in;
use self::reader::Reader;
pub use self::reader::{check_claims_are_free, name_conflict};
use crate::api::{Resource, ValkeyClusterStatus};
use crate::io::dns::Resolver;
use crate::io::kube::{Api, Packed};
use crate::io::valkey::{Connection, Dialer};
use crate::model::keyring::Keyring;
use crate::model::names::Signer;
use crate::model::reason::Note;
use crate::plan::fleet::Ticket;
use crate::plan::history::History;
use crate::plan::snapshot::{Address, Receiver, Rejection, Remains, Shard, Snapshot};
use crate::render::{self, Renderer};
use crate::spec::stored::without_missing_files;
use crate::spec::{Defaults, Spec};
use crate::topology::cluster::Cluster;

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
    pub receivers: BTreeMap<Address, Receiver>,
    /// The serving Secret as last stored, from which a deleted one is restored.
    pub serving_secret: Option<Packed>,
}

pub async fn observe(
    api: &Api<'_>,
    resource: &Resource,
    status: &ValkeyClusterStatus,
    ticket: Ticket,
    defaults: &Defaults,
    resolver: &Resolver,
    recollection: &mut Recollection,
) -> Result<Observation, Note> {
    let uid = resource.metadata.uid.as_deref().unwrap_or_default();
    let mut keyring = Keyring::default();
    let stored = state::read(
        api,
        Renderer {
            spec: &Spec::of(resource, None, defaults),
            uid,
        },
        recollection,
        &mut keyring,
    )
    .await?;
    let state = stored.state;
    let mut spec = Spec::of(resource, state.tls.as_ref(), defaults);
    spec.hides_users |= state.hides_users;
    spec.exposed = state.external.as_ref().map(|stored| stored.block.clone());
    let reader = Reader {
        api,
        renderer: Renderer { spec: &spec, uid },
        spec: &spec,
        now: Timestamp::now(),
    };
    if state.transport.is_none() {
        reader.check_names_are_free().await?;
    }

    let published = reader.published_roots(&mut keyring).await;
    let offer = reader.offer(&state, &mut keyring).await;
    let state = without_missing_files(state, &keyring);
    let default_password = keyring.default_password.clone();
    let passwords = reader.passwords(&state.generated, &mut keyring).await?;
    let mut credentials = stored.credentials;
    credentials.stored &= keyring.default_password == default_password;
    let receivers = reader.receivers(&recollection.receivers).await;
    recollection.receivers = receivers.served.clone();
    let from_cert_manager = async {
        Ok::<_, Note>((
            reader.issuance(Signer::Server, defaults).await?,
            reader.issuance(Signer::Internal, defaults).await?,
            reader.client_certificates(&state, &mut keyring).await?,
        ))
    };
    let ((issuance, internal_issuance, clients), unread) = match from_cert_manager.await {
        Ok(objects) => (objects, None),
        Err(failure) if state.transport.is_some() => (Default::default(), Some(failure)),
        Err(failure) => return Err(failure),
    };
    let remains = match state.transport {
        Some(_) => Remains::default(),
        None => reader.remains(status, &published).await?,
    };
    let mut snapshot = Snapshot {
        users: reader.users(&passwords.generated).await,
        published_roots: published.into_iter().map(|root| root.fingerprint).collect(),
        shards: reader.shards(&state).await?,
        sentinels: reader.sentinels(&state).await?,
        outside: reader.outside(&state, resolver).await,
        jobs: reader.jobs(&state).await,
        deletion_policy: reader.deletion_policy(defaults).await,
        claims_left: reader.claims_left(&state).await?,
        pod_inputs: render::pod_inputs(&spec, spec.image(&state)),
        topology: Arc::new(Cluster::default()),
        sees_drains: reader.sees_drains(),
        rejections: recollection.rejections.clone(),
        failed_reloads: recollection.failed_reloads.clone(),
        history: recollection.history.clone(),
        ticket,
        file_sizes: keyring.file_sizes(),
        credentials,
        now: reader.now,
        spec: spec.clone(),
        issuance,
        internal_issuance,
        passwords,
        receivers,
        clients,
        unread,
        offer,
        remains,
        state,
    };
    snapshot.spec.platform_assigns_ids = reader.platform_assigns_ids(&snapshot).await?;
    snapshot.spec.lacks_volumes = snapshot.shards.iter().any(Shard::lacks_volumes);
    reader
        .add_hindrances(&mut snapshot, &mut recollection.hindrances)
        .await;
    let dialers = nodes::Dialers::new(&snapshot, &keyring);
    let leadership = reader.leadership(&snapshot.shards).await?;
    let connections = nodes::ask_all(&mut snapshot, leadership, &dialers, resolver).await;
    snapshot.jobs.progress = data::progress(&snapshot, &keyring, &connections).await;
    snapshot.now = Timestamp::now();
    Ok(Observation {
        snapshot,
        keyring,
        connections,
        dialer: dialers.for_nodes,
        serving_version: stored.version,
    })
}
