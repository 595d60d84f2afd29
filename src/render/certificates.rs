//! What we ask of cert-manager, and the Secrets and ConfigMap in which applications find the results.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::{Desired, Renderer, absent};
use crate::api::cert_manager::{CertificateRequestSpec, CertificateSpec, SecretTemplate};
use crate::model::keyring::KeyPair;
use crate::model::kind::Kind;
use crate::model::names::{CA_KEY, ISSUER_VERSION, ROLLOUT_LABEL, SERVED_REVISION_LABEL};
use crate::plan::CertificatePlan;
use crate::plan::snapshot::ClientCertificate;
use crate::spec::{Issuer, Spec};

const LONGEST_COMMON_NAME: usize = 64;

/// The common name and DNS names of the nodes' certificate.
pub fn requested_names(spec: &Spec, issuer: &Issuer, shards: u32) -> (Option<String>, Vec<String>) {
    let (names, options) = (&spec.names, &issuer.options);
    let (namespace, headless) = (&names.namespace, names.headless_service());
    let short = options.omit_short_names != Some(true);
    let mut dns_names = Vec::new();
    let for_clients = names.services_for_clients(shards.max(spec.shards));
    for service in for_clients.into_iter().chain([headless.clone()]) {
        if short {
            dns_names.extend([
                service.clone(),
                format!("{service}.{namespace}"),
                format!("{service}.{namespace}.svc"),
            ]);
        }
        dns_names.push(names.host(&service));
    }
    let fits = dns_names
        .iter()
        .find(|name| name.len() <= LONGEST_COMMON_NAME)
        .cloned();
    if options.omit_wildcards == Some(true) {
        dns_names.extend(spec.possible_pods(shards).map(|pod| names.pod_host(&pod)));
    } else {
        dns_names.extend(short.then(|| format!("*.{headless}.{namespace}.svc")));
        dns_names.push(names.pod_host("*"));
    }
    for extra in options.dns_names.iter().flatten() {
        if !dns_names.contains(extra) {
            dns_names.push(extra.clone());
        }
    }
    (
        options
            .common_name
            .clone()
            .filter(|name| !name.is_empty())
            .or(fits),
        dns_names,
    )
}

/// cert-manager's default has neither server nor client authentication.
fn usages(server: bool) -> Option<Vec<String>> {
    let usages = ["digital signature", "key encipherment", "client auth"].into_iter();
    Some(
        usages
            .chain(server.then_some("server auth"))
            .map(str::to_owned)
            .collect(),
    )
}

impl Renderer<'_> {
    pub(super) fn certificate(&self, name: &str, decision: &CertificatePlan, shards: u32) -> Option<Desired> {
        let (spec, uptake) = match decision {
            CertificatePlan::Removed => return Some(absent(Kind::Certificate, name.to_owned())),
            CertificatePlan::ForNodes(uptake) => (self.for_nodes(self.spec.issuer()?, name, shards), uptake),
            CertificatePlan::ForUser(user, uptake) => {
                (self.for_user(self.spec.issuer()?, name, user), uptake)
            }
        };
        let revision = uptake.revision.map(|revision| revision.to_string());
        let labels = json!({SERVED_REVISION_LABEL: revision, ROLLOUT_LABEL: uptake.rollout});
        let body = json!({"metadata": {"labels": labels}, "spec": spec});
        Some(self.object(Kind::Certificate, name.to_owned(), body))
    }

    fn for_nodes(&self, issuer: &Issuer, name: &str, shards: u32) -> CertificateSpec {
        let (common_name, dns_names) = requested_names(self.spec, issuer, shards);
        let mut spec = CertificateSpec {
            common_name,
            dns_names: Some(dns_names),
            ..self.issued_by(issuer, name)
        };
        let has_peer_certificate = self
            .spec
            .tls
            .as_ref()
            .is_some_and(|tls| tls.peer_secret.is_some());
        if has_peer_certificate && let Some(usages) = &mut spec.usages {
            usages.retain(|usage| usage != "client auth");
        }
        spec
    }

    fn for_user(&self, issuer: &Issuer, name: &str, user: &str) -> CertificateSpec {
        CertificateSpec {
            common_name: Some(user.to_owned()),
            usages: usages(false),
            ..self.issued_by(issuer, name)
        }
    }

    fn issued_by(&self, issuer: &Issuer, name: &str) -> CertificateSpec {
        let options = issuer.options.clone();
        let mut private_key = options.private_key.unwrap_or_default();
        private_key.rotation_policy.get_or_insert_with(|| "Always".into());
        let mut annotations = self.spec.metadata.annotations.clone();
        // cert-manager refuses its own prefix in a template.
        annotations.retain(|key, _| !key.starts_with("cert-manager.io/"));
        CertificateSpec {
            secret_name: name.to_owned(),
            issuer_ref: issuer.reference(),
            duration: options.duration,
            renew_before: options.renew_before,
            renew_before_percentage: options.renew_before_percentage,
            private_key: Some(private_key),
            subject: options.subject,
            usages: usages(true),
            secret_template: Some(SecretTemplate {
                labels: Some(self.labels(None)),
                // Applied over earlier entries, an empty map becomes null, which the CRD refuses.
                annotations: Some(annotations).filter(|annotations| !annotations.is_empty()),
            }),
            ..CertificateSpec::default()
        }
    }

    /// Asks for what the real certificate does, so that an approval policy treats the two alike.
    pub fn issuer_check(&self, issuer: &Issuer, version: &str, request_pem: &str) -> Desired {
        let spec = CertificateRequestSpec {
            request: BASE64_STANDARD.encode(request_pem),
            issuer_ref: issuer.reference(),
            duration: issuer.options.duration.clone(),
            usages: usages(true),
        };
        let body = json!({"metadata": {"annotations": {ISSUER_VERSION: version}}, "spec": spec});
        self.object(Kind::CertificateRequest, self.spec.names.issuer_check(), body)
    }

    /// `None` leaves the copy as it is, while there is nothing better to put in it.
    pub(super) fn client_secret(
        &self,
        client: &ClientCertificate,
        pair: Option<&KeyPair>,
        ca: Option<&str>,
    ) -> Option<Desired> {
        if !client.wanted {
            return Some(absent(Kind::Secret, client.secret.clone()));
        }
        let data = [
            ("tls.crt", &*pair?.chain_pem),
            ("tls.key", &pair?.key_pem),
            (CA_KEY, ca?),
        ];
        let data = BTreeMap::from(data.map(|(key, text)| (key.to_owned(), text.to_owned())));
        Some(self.secret(client.secret.clone(), "kubernetes.io/tls", data))
    }

    pub(super) fn ca_config_map(&self, ca: Option<&str>) -> Desired {
        let name = self.spec.names.ca_config_map();
        match ca {
            Some(ca) => self.object(Kind::ConfigMap, name, json!({"data": {CA_KEY: ca}})),
            None => absent(Kind::ConfigMap, name),
        }
    }
}
