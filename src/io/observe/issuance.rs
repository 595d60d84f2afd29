//! Reads cert-manager's objects.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::reader::{Reader, list_of, secret_data, text_of, time_of};
use crate::api::Condition;
use crate::api::cert_manager::{CertificateStatus, GROUP};
use crate::model::digest;
use crate::model::kind::Kind;
use crate::model::names::{CA_KEY, ISSUER_VERSION, REISSUED_FOR};
use crate::model::reason::Note;
use crate::plan::snapshot::{Certificate, Issuance, IssuerCheck, IssuerState, Request};
use crate::spec::{Defaults, Issuer};

impl Reader<'_> {
    pub(super) async fn issuance(&self, defaults: &Defaults) -> Result<Option<Issuance>, Note> {
        let Some(issuer) = self.spec.issuer() else {
            return Ok(None);
        };
        let name = self.spec.names.certificate();
        let (issuer, issuer_version) = self.issuer(issuer, defaults).await?;
        let certificate = self.certificate(&name).await?;
        let issued = self.secret(&name).await?;
        let check = self
            .api
            .get(Kind::CertificateRequest, &self.spec.names.issuer_check())
            .await?;
        Ok(Some(Issuance {
            installed: self.api.is_installed(Kind::Certificate),
            issued_ca: issued.and_then(|data| Some(signer(data.get(CA_KEY)?, data.get("tls.crt")?))),
            check: check
                .filter(|check| self.renderer.owns(check))
                .map(|check| issuer_check(&check)),
            issuer_version: Some(issuer_version),
            issuer,
            certificate,
        }))
    }

    async fn issuer(
        &self,
        issuer: &Issuer,
        defaults: &Defaults,
    ) -> Result<(IssuerState, Result<String, String>), Note> {
        let unknown = |why: &str| Ok((IssuerState::NoKnownFault, Err(why.to_owned())));
        let (kind, secret_namespace) = match (issuer.group.as_str(), issuer.kind.as_str()) {
            (GROUP, "Issuer") => (Kind::Issuer, &self.spec.names.namespace),
            (GROUP, "ClusterIssuer") if self.api.watches(Kind::ClusterIssuer, "") => {
                (Kind::ClusterIssuer, &defaults.cluster_resource_namespace)
            }
            (GROUP, "ClusterIssuer") => {
                return unknown("in namespaced mode the operator cannot read a ClusterIssuer");
            }
            _ => return unknown("it is an external issuer"),
        };
        let Some(object) = self.api.get(kind, &issuer.name).await? else {
            return Ok((IssuerState::Missing, Err("it does not exist".into())));
        };
        let unready = conditions(&object)
            .into_iter()
            .find(|condition| condition.kind == "Ready" && !condition.is_true());
        let state = unready.map_or(IssuerState::NoKnownFault, |condition| {
            IssuerState::NotReady(condition.message)
        });
        let Some(name) = object["spec"]["ca"]["secretName"].as_str() else {
            return Ok((state, Err("it is not a CA issuer".into())));
        };
        let secret = self.api.get_secret_metadata(secret_namespace, name).await?;
        let version = secret.map(|secret| {
            digest::short(&[&secret["metadata"]["uid"], &secret["metadata"]["resourceVersion"]])
        });
        Ok((
            state,
            version.ok_or_else(|| format!("its Secret {name} is not in namespace {secret_namespace}")),
        ))
    }

    pub(super) async fn certificate(&self, name: &str) -> Result<Option<Certificate>, Note> {
        let Some(object) = self
            .api
            .get(Kind::Certificate, name)
            .await?
            .filter(|object| self.renderer.owns(object))
        else {
            return Ok(None);
        };
        let status: CertificateStatus = serde_json::from_value(object["status"].clone()).unwrap_or_default();
        let mut request = None;
        if status.condition("Issuing").is_some() {
            let next = format!("{name}-{}", status.revision.unwrap_or(0).saturating_add(1));
            request = self
                .api
                .get(Kind::CertificateRequest, &next)
                .await?
                .as_ref()
                .map(self::request);
        }
        let is_unowned = |secret: &Value| {
            self.renderer.is_labelled(secret) && list_of(&secret["metadata"]["ownerReferences"]).is_empty()
        };
        let generation = object["metadata"]["generation"].as_i64();
        Ok(Some(Certificate {
            name: name.to_owned(),
            uid: text_of(&object["metadata"]["uid"]).unwrap_or_default(),
            unanswered: !status
                .condition("Ready")
                .is_some_and(|ready| ready.is_true() && ready.observed_generation == generation),
            reissued_for: text_of(&object["metadata"]["annotations"][REISSUED_FOR]),
            secret_is_unowned: self
                .api
                .get(Kind::Secret, name)
                .await?
                .as_ref()
                .is_some_and(is_unowned),
            request,
            status,
        }))
    }

    /// The Secret of one of our Certificates.
    pub(super) async fn issued_secret(
        &self,
        name: &str,
    ) -> Result<Option<crate::spec::material::SecretData>, Note> {
        Ok(self
            .api
            .get(Kind::Secret, name)
            .await?
            .filter(|secret| self.renderer.is_labelled(secret))
            .as_ref()
            .map(secret_data))
    }
}

fn conditions(object: &Value) -> Vec<Condition> {
    serde_json::from_value(object["status"]["conditions"].clone()).unwrap_or_default()
}

fn request(object: &Value) -> Request {
    Request {
        name: text_of(&object["metadata"]["name"]).unwrap_or_default(),
        created: time_of(&object["metadata"]["creationTimestamp"]).unwrap_or_default(),
        conditions: conditions(object),
    }
}

fn issuer_check(object: &Value) -> IssuerCheck {
    let field = |name: &str| BASE64_STANDARD.decode(object["status"][name].as_str()?).ok();
    IssuerCheck {
        version: text_of(&object["metadata"]["annotations"][ISSUER_VERSION]).unwrap_or_default(),
        request: request(object),
        ca: field("ca")
            .zip(field("certificate"))
            .map(|(ca, chain)| signer(&ca, &chain)),
    }
}

/// A hash of all that an issuer returned but the leaf. cert-manager writes the same bytes to a request and to a Secret.
fn signer(ca: &[u8], chain: &[u8]) -> String {
    let chain = String::from_utf8_lossy(chain);
    let intermediates = chain
        .split_once("-----END CERTIFICATE-----")
        .map_or("", |(_, rest)| rest);
    digest::short(&(String::from_utf8_lossy(ca).trim(), intermediates.trim()))
}
