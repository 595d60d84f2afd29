//! Writes Kubernetes objects.

use futures::future::join_all;
use serde_json::{Value, json};
use tracing::debug;

use super::{Actor, Failure};
use crate::api::ValkeyClusterStatus;
use crate::io::kube::{ApiError, Packed, RawObject, code};
use crate::io::observe::{Recollection, check_claims_are_free, name_conflict};
use crate::model::kind::Kind;
use crate::model::names::{self, MOUNT_REFRESHED, TEMPLATE_HASH_LABEL};
use crate::model::reason::Reason;
use crate::plan::snapshot::MountRefresh;
use crate::render::{Desired, is_applied};

impl Actor<'_> {
    pub(super) async fn store_credentials(&self) -> Result<(), Failure> {
        let secret = self.renderer.operator_secret(&self.seen.keyring);
        let Some(mut body) = secret.body else {
            return Ok(());
        };
        let existing = self.api.get_raw(Kind::Secret, &secret.name).await?;
        if self.seen.snapshot.credentials.stored {
            // Only its metadata may be out of date. The data is the user's to change.
            let Some(existing) =
                existing.filter(|existing| !is_applied(&body["metadata"], &existing.json["metadata"]))
            else {
                return Ok(());
            };
            body["data"] = existing.json["data"].clone();
            body["metadata"]["resourceVersion"] = existing.metadata.resource_version.into();
        }
        self.ensure(&Desired {
            body: Some(body),
            ..secret
        })
        .await
        .map(drop)
    }

    /// The write names the version that was observed, so a former leader's late plan changes nothing.
    pub(super) async fn store_state(&self, recollection: &mut Recollection) -> Result<(), Failure> {
        let Some(Desired {
            kind,
            name,
            body: Some(mut body),
        }) = self.renderer.serving_secret(&self.plan.state, &self.seen.keyring)
        else {
            let name = self.renderer.spec.names.serving_secret();
            let message = format!(
                "Secret {name} has lost its certificate, and the TLS source has no valid one. Mend the source."
            );
            return Err(Failure::Fault(Reason::SecretMissing.note(message)));
        };
        let existing = self.api.get_raw(kind, &name).await?;
        let version = existing
            .as_ref()
            .and_then(|secret| secret.metadata.resource_version.as_deref());
        if version != self.seen.serving_version.as_deref() {
            return Err(Failure::NotYet(
                "the serving Secret changed during the pass".into(),
            ));
        }
        if !existing
            .as_ref()
            .is_some_and(|existing| is_applied(&body, &existing.json))
        {
            if let Some(version) = version {
                body["metadata"]["resourceVersion"] = version.into();
            } else if self.api.get_uncached(kind, &name).await?.is_some() {
                return Err(Failure::NotYet(
                    "the serving Secret appeared during the pass".into(),
                ));
            }
            self.api.apply(kind, &name, &body).await?;
        }
        recollection.serving_secret = self.api.cached(kind, &name).or_else(|| Packed::new(&body));
        Ok(())
    }

    /// Writes only if the object differs, and never one that is not ours. Returns whether its spec changed.
    pub(super) async fn ensure(&self, desired: &Desired) -> Result<bool, Failure> {
        let Desired { kind, name, body } = desired;
        let Some(body) = body else {
            return self.delete(*kind, name).await.map(|()| false);
        };
        if *kind == Kind::Pod {
            return self.ensure_pod_metadata(name, body).await.map(|()| false);
        }
        let existing = match self.api.get_raw(*kind, name).await? {
            None if !self.api.is_installed(*kind) => return Ok(false),
            None => self.api.get_uncached(*kind, name).await?,
            existing => existing,
        };
        match &existing {
            Some(object) if !self.renderer.is_owner_of(&object.metadata) => {
                return Err(Failure::Fault(name_conflict(*kind, name)));
            }
            Some(object) if is_applied(body, &object.json) => return Ok(false),
            None if *kind == Kind::Certificate => self.check_secret_is_free(name).await?,
            _ => {}
        }
        match self.api.apply(*kind, name, body).await {
            Ok(()) => Ok(existing.is_none_or(|before| !is_applied(&body["spec"], &before.json["spec"]))),
            Err(error) if *kind == Kind::Certificate && is_invalid_certificate(&error) => Err(
                Failure::Fault(Reason::IssuanceFailed.note(format!("{error}. Mend spec.tls.certificate."))),
            ),
            Err(error) => Err(error.into()),
        }
    }

    /// Nothing depends on them, so a missing CRD or right, as under an earlier chart, is no fault.
    pub async fn write_valkey_nodes(&self, status: &ValkeyClusterStatus) {
        if !self.api.is_watch_up(Kind::ValkeyNode) {
            return;
        }
        let members = self.seen.snapshot.holders().zip(status.holders());
        let nodes = members.filter_map(|(member, shown)| self.renderer.valkey_node(member, shown));
        for result in join_all(nodes.map(|node| self.write_valkey_node(node))).await {
            if let Err(error) = result {
                debug!(%error, "could not write a ValkeyNode");
            }
        }
    }

    /// valkey-io/valkey-operator has a kind of this name too, and its objects are left alone.
    async fn write_valkey_node(&self, Desired { kind, name, body }: Desired) -> Result<(), ApiError> {
        let body = body.unwrap_or_default();
        let existing = match self.api.get_raw(kind, &name).await? {
            None => self.api.get_uncached(kind, &name).await?,
            existing => existing,
        };
        if existing
            .is_none_or(|node| self.renderer.has_our_labels(&node.metadata) && !is_applied(&body, &node.json))
        {
            self.api.apply(kind, &name, &body).await?;
        }
        Ok(())
    }

    /// A pod is its StatefulSet's to create, so only the one with the body's UID is written.
    async fn ensure_pod_metadata(&self, name: &str, body: &Value) -> Result<(), Failure> {
        let is_meant = |pod: &RawObject| pod.metadata.uid.as_deref() == body["metadata"]["uid"].as_str();
        let pod = self.api.get_raw(Kind::Pod, name).await?.filter(is_meant);
        if pod.is_none_or(|pod| is_applied(body, &pod.json)) {
            return Ok(());
        }
        let Err(error) = self.api.apply(Kind::Pod, name, body).await else {
            return Ok(());
        };
        match self.api.get_uncached(Kind::Pod, name).await?.filter(is_meant) {
            Some(_) => Err(error.into()),
            // Applying to a pod that has just gone is taken for a creation, which is rightly refused.
            None => Err(Failure::NotYet(error.to_string())),
        }
    }

    /// cert-manager would overwrite a Secret of the Certificate's name, whoever made it.
    async fn check_secret_is_free(&self, name: &str) -> Result<(), Failure> {
        let namespace = &self.renderer.spec.names.namespace;
        match self.api.get_secret_metadata(namespace, name).await? {
            Some(secret) if !self.renderer.has_our_labels(&secret) => {
                Err(Failure::Fault(name_conflict(Kind::Secret, name)))
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn delete(&self, kind: Kind, name: &str) -> Result<(), Failure> {
        let Some(RawObject { metadata, .. }) = self.api.get_raw(kind, name).await? else {
            return Ok(());
        };
        // A claim's owner, if it has one, is its StatefulSet.
        let is_ours = self.renderer.is_owner_of(&metadata)
            || (kind == Kind::PersistentVolumeClaim && self.renderer.has_our_labels(&metadata));
        match metadata.uid {
            Some(uid) if is_ours && metadata.deletion_timestamp.is_none() => {
                Ok(self.api.delete(kind, name, &uid, None).await?)
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn apply_shard(&self, shard: u32, size: u32, new_template: bool) -> Result<(), Failure> {
        check_claims_are_free(self.api, self.renderer, shard, size)
            .await
            .map_err(Failure::Fault)?;
        let name = self.renderer.spec.names.shard(shard);
        let image = new_template.then(|| self.renderer.spec.image(&self.plan.state));
        self.apply_statefulset(&name, |existing| {
            self.renderer.statefulset(shard, size, image, existing)
        })
        .await
    }

    /// It is rendered from the one that exists now, whatever the cache has.
    pub(super) async fn apply_statefulset(
        &self,
        name: &str,
        render: impl FnOnce(Option<&Value>) -> Option<Value>,
    ) -> Result<(), Failure> {
        let existing = self.api.get_uncached(Kind::StatefulSet, name).await?;
        if existing
            .as_ref()
            .is_some_and(|set| !self.renderer.is_owner_of(&set.metadata))
        {
            return Err(Failure::Fault(name_conflict(Kind::StatefulSet, name)));
        }
        let set = render(existing.as_ref().map(|set| &set.json))
            .ok_or_else(|| Failure::NotYet(format!("StatefulSet {name} has gone or just changed")))?;
        Ok(self.api.apply(Kind::StatefulSet, name, &set).await?)
    }

    pub(super) async fn grow_claim(&self, pod: &str) -> Result<(), Failure> {
        let size = self
            .renderer
            .spec
            .written
            .persistence
            .as_ref()
            .map(|persistence| &persistence.size);
        let patch = json!({"spec": {"resources": {"requests": {"storage": size}}}});
        match self
            .api
            .merge(Kind::PersistentVolumeClaim, &names::claim_of(pod), &patch)
            .await
        {
            Err(error) if matches!(error.code, code::FORBIDDEN | code::UNPROCESSABLE) => Err(Failure::Fault(
                Reason::VolumeNotGrown
                    .note(format!("{error}. Set allowVolumeExpansion on its StorageClass.")),
            )),
            result => Ok(result?),
        }
    }

    pub(super) async fn relabel(&self, pod: &str, uid: &str, hash: &str) -> Result<(), Failure> {
        let patch = json!({"metadata": {"uid": uid, "labels": {TEMPLATE_HASH_LABEL: hash}}});
        match self.api.merge(Kind::Pod, pod, &patch).await {
            // A UID cannot be changed, so this is how a pod that has been replaced refuses.
            Err(error) if error.code == code::UNPROCESSABLE => Err(Failure::NotYet(error.to_string())),
            result => Ok(result?),
        }
    }

    pub(super) async fn refresh_mount(&self, pod: &str, mount: &MountRefresh) -> Result<(), Failure> {
        let patch = json!({"metadata": {"annotations": {MOUNT_REFRESHED: format!("{} {}", mount.revision, mount.at)}}});
        Ok(self.api.merge(Kind::Pod, pod, &patch).await?)
    }
}

/// The API server and cert-manager's webhook refuse with different codes.
fn is_invalid_certificate(error: &ApiError) -> bool {
    matches!(
        error.code,
        code::BAD_REQUEST | code::NOT_ACCEPTABLE | code::UNPROCESSABLE
    )
}
