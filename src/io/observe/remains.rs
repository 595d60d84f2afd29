//! Gathers what tells of a cluster's stored state once that is lost.

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::Service;

use super::pods::pod_spec;
use super::reader::{Reader, parsed};
use crate::api::{TlsMode, TrustStatus, ValkeyClusterStatus};
use crate::model::kind::Kind;
use crate::model::names::SERVER_CONTAINER;
use crate::model::reason::Note;
use crate::model::state::TrustedRoot;
use crate::model::time::later;
use crate::pki::Root;
use crate::plan::snapshot::Remains;
use crate::status;

impl Reader<'_> {
    pub(super) async fn remains(
        &self,
        status: &ValkeyClusterStatus,
        published: &[Root],
    ) -> Result<Remains, Note> {
        let tls = status.tls.clone().unwrap_or_default();
        let root = |shown: &TrustStatus| {
            let trusted_for = shown.trusted_for.unwrap_or_default();
            let retire_after = self
                .spec
                .tls
                .as_ref()
                .map(|tls| tls.retire_after_for(trusted_for));
            Some(TrustedRoot {
                root: published
                    .iter()
                    .find(|root| root.fingerprint == shown.fingerprint)?
                    .clone(),
                unused_since: shown
                    .retire_at
                    .map(|at| later(at, -retire_after.unwrap_or_default())),
                trusted_for,
                published_at: shown.published_at,
                ..TrustedRoot::default()
            })
        };
        let shown = status.holders().filter_map(|node| node.fingerprint.clone());
        let mut leaves: Vec<String> = shown.chain(tls.fingerprint).collect();
        leaves.sort();
        leaves.dedup();
        let service = self
            .owned_or_conflict(Kind::Service, &self.spec.names.client_service())
            .await?;
        let image = self.running_image().await?;
        // A cluster with no StatefulSet yet has lost nothing.
        let clients = if image.is_some() {
            self.client_leftovers().await
        } else {
            Default::default()
        };
        Ok(Remains {
            clients,
            listed_shards: if image.is_some() { listed_shards(status) } else { 0 },
            had_tls: tls.mode.is_some_and(|mode| mode != TlsMode::Plaintext),
            had_plaintext: matches!(tls.mode, Some(TlsMode::Plaintext | TlsMode::Mixed)),
            port: parsed(service)?.and_then(first_port),
            had_forward_secrecy: tls.forward_secrecy == Some(true),
            bootstrap: status.bootstrap.as_ref().map(|bootstrap| bootstrap.phase),
            had_formed: status::has_served(status),
            roots: tls.trust.iter().filter_map(root).collect(),
            image: image.unwrap_or_default(),
            leaves,
        })
    }

    /// Without it the operator's default would take its place, and might restart every pod.
    async fn running_image(&self) -> Result<Option<String>, Note> {
        let set = self
            .owned_or_conflict(Kind::StatefulSet, &self.spec.names.shard(0))
            .await?;
        Ok(parsed(set)?.as_ref().and_then(server_image))
    }
}

/// Only a pool has a list. A Valkey is one shard.
fn listed_shards(status: &ValkeyClusterStatus) -> u32 {
    match &status.shards {
        _ if !status::has_served(status) => 0,
        Some(shards) => shards.len() as u32,
        None => 1,
    }
}

fn first_port(service: Service) -> Option<u16> {
    service.spec?.ports?.first()?.port.try_into().ok()
}

fn server_image(set: &StatefulSet) -> Option<String> {
    let mut containers = pod_spec(set)?.containers.iter();
    containers
        .find(|container| container.name == SERVER_CONTAINER)?
        .image
        .clone()
}
