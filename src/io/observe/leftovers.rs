//! Finds users' Certificates and Secrets by our labels, for when the stored state no longer names them.

use k8s_openapi::api::core::v1::Secret;
use kube::api::ListParams;
use serde::Deserialize;
use tracing::warn;

use super::reader::{Reader, secret_data};
use crate::io::kube::{ApiError, RawObject};
use crate::model::kind::Kind;
use crate::pki;
use crate::plan::snapshot::ClientLeftovers;

#[derive(Deserialize)]
struct WithSpec {
    spec: WithCommonName,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WithCommonName {
    common_name: Option<String>,
}

impl Reader<'_> {
    /// A list that fails must not stop a failover, so it counts as empty.
    pub(super) async fn client_leftovers(&self) -> ClientLeftovers {
        self.list_client_objects().await.unwrap_or_else(|error| {
            warn!(%error, "could not look for the certificates of removed users");
            ClientLeftovers::default()
        })
    }

    async fn list_client_objects(&self) -> Result<ClientLeftovers, ApiError> {
        let mut leftovers = ClientLeftovers::default();
        if !self.api.is_installed(Kind::Certificate) {
            return Ok(leftovers);
        }
        let names = &self.spec.names;
        let ours = ListParams::default().labels(&names.label_selector());
        for certificate in self.controlled(Kind::Certificate, &ours).await? {
            let user = certificate.parse::<WithSpec>()?.spec.common_name;
            let is_a_users = |user: &String| certificate.metadata.name == Some(names.user_certificate(user));
            leftovers.users.extend(user.filter(is_a_users));
        }
        for copy in self
            .controlled(Kind::Secret, &ours.fields("type=kubernetes.io/tls"))
            .await?
        {
            let data = secret_data(copy.parse::<Secret>()?);
            let user = data.get("tls.crt").and_then(|pem| pki::common_name(pem));
            leftovers.copies.extend(copy.metadata.name.zip(user));
        }
        Ok(leftovers)
    }

    /// Our labels are not enough here, since the Secrets that cert-manager issues have them too.
    async fn controlled(&self, kind: Kind, filter: &ListParams) -> Result<Vec<RawObject>, ApiError> {
        let mut objects = self.api.list(kind, filter).await?;
        objects.retain(|object| {
            let mut owners = object.metadata.owner_references.iter().flatten();
            owners.any(|owner| owner.uid == self.renderer.uid)
        });
        Ok(objects)
    }
}
