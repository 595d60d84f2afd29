//! What we ask of cert-manager, and the Secrets and ConfigMap in which applications find the results.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::{Desired, Renderer, absent};
use crate::api::cert_manager::{CertificateRequestSpec, CertificateSpec, SecretTemplate};
use crate::model::keyring::KeyPair;
use crate::model::kind::Kind;
use crate::model::names::{CA_KEY, ISSUER_VERSION, ROLLOUT_LABEL, SERVED_REVISION_LABEL, Signer};
use crate::pki::Applicant;
use crate::plan::CertificatePlan;
use crate::plan::snapshot::ClientCertificate;
use crate::spec::{Issuer, Spec, Tls};

const LONGEST_COMMON_NAME: usize = 64;

/// The common name and DNS names of the nodes' certificate.
pub fn requested_names(spec: &Spec, issuer: &Issuer, shards: u32) -> (Option<String>, Vec<String>) {
    let options = &issuer.options;
    let (mut fits, mut dns_names) = if issuer.asks_for_cluster_names() {
        cluster_names(spec, issuer, shards)
    } else {
        Default::default()
    };
    let outside = spec.outside_names(shards, options.omit_wildcards != Some(true));
    for extra in options.dns_names.iter().flatten().chain(&outside) {
        if !dns_names.contains(extra) {
            dns_names.push(extra.clone());
        }
    }
    if !issuer.asks_for_cluster_names() {
        fits = first_to_fit(&dns_names);
    }
    let written = options.common_name.clone().filter(|name| !name.is_empty());
    (written.or(fits), dns_names)
}

fn first_to_fit(dns_names: &[String]) -> Option<String> {
    dns_names
        .iter()
        .find(|name| name.len() <= LONGEST_COMMON_NAME)
        .cloned()
}

/// Those of the Services and pods, and the first Service's name that can be a common name.
fn cluster_names(spec: &Spec, issuer: &Issuer, shards: u32) -> (Option<String>, Vec<String>) {
    let (names, options) = (&spec.names, &issuer.options);
    let (namespace, headless) = (&names.namespace, names.headless_service());
    let short = options.omit_short_names != Some(true);
    let mut dns_names = Vec::new();
    let for_clients = spec.services(shards.max(spec.shards));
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
    let fits = first_to_fit(&dns_names);
    if options.omit_wildcards == Some(true) {
        dns_names.extend(spec.possible_pods(shards).map(|pod| names.pod_host(&pod)));
    } else {
        dns_names.extend(short.then(|| format!("*.{headless}.{namespace}.svc")));
        dns_names.push(names.pod_host("*"));
    }
    (fits, dns_names)
}

const SERVER_AUTH: &str = "server auth";
const CLIENT_AUTH: &str = "client auth";
const KEY_USAGES: [&str; 2] = ["digital signature", "key encipherment"];

/// cert-manager's default has neither server nor client authentication.
fn server_usages(issuer: &Issuer, has_peer_certificate: bool) -> Vec<String> {
    let as_client = (!has_peer_certificate).then_some(CLIENT_AUTH);
    let ours = KEY_USAGES.into_iter().chain(as_client).chain([SERVER_AUTH]);
    written_usages(issuer).unwrap_or_else(|| ours.map(str::to_owned).collect())
}

fn client_usages(issuer: &Issuer) -> Vec<String> {
    let mut usages = written_usages(issuer).unwrap_or_else(|| KEY_USAGES.map(str::to_owned).into());
    usages.retain(|usage| usage != SERVER_AUTH && usage != CLIENT_AUTH);
    usages.push(CLIENT_AUTH.into());
    usages
}

fn written_usages(issuer: &Issuer) -> Option<Vec<String>> {
    issuer.options.usages.clone().filter(|usages| !usages.is_empty())
}

impl Renderer<'_> {
    pub(super) fn certificate(&self, name: &str, decision: &CertificatePlan, shards: u32) -> Option<Desired> {
        let (spec, uptake) = match decision {
            CertificatePlan::Removed => return Some(absent(Kind::Certificate, name.to_owned())),
            CertificatePlan::ForNodes(uptake) => (self.for_nodes(self.spec.issuer()?, shards), uptake),
            CertificatePlan::ForOtherNodes(uptake) => (
                self.for_nodes(self.spec.issuer_of(Signer::Internal)?, shards),
                uptake,
            ),
            CertificatePlan::ForUser(user, uptake) => {
                (self.for_client(self.spec.issuer_of_users()?, name, user), uptake)
            }
        };
        let revision = uptake.revision.map(|revision| revision.to_string());
        let labels = json!({SERVED_REVISION_LABEL: revision, ROLLOUT_LABEL: uptake.rollout});
        let body = json!({"metadata": {"labels": labels}, "spec": spec});
        Some(self.object(Kind::Certificate, name.to_owned(), body))
    }

    fn for_nodes(&self, issuer: &Issuer, shards: u32) -> CertificateSpec {
        let name = self.spec.names.certificate_from(issuer.signer);
        if issuer.signer == Signer::Internal {
            return self.for_client(issuer, &name, &name);
        }
        let (common_name, dns_names) = requested_names(self.spec, issuer, shards);
        let has_peer_certificate = self.spec.tls.as_ref().is_some_and(Tls::has_peer_certificate);
        CertificateSpec {
            common_name,
            dns_names: Some(dns_names),
            usages: Some(server_usages(issuer, has_peer_certificate)),
            ..self.issued_by(issuer, &name)
        }
    }

    fn for_client(&self, issuer: &Issuer, name: &str, common_name: &str) -> CertificateSpec {
        CertificateSpec {
            common_name: Some(common_name.to_owned()),
            usages: Some(client_usages(issuer)),
            ..self.issued_by(issuer, name)
        }
    }

    fn issued_by(&self, issuer: &Issuer, name: &str) -> CertificateSpec {
        let options = issuer.options.clone();
        let mut private_key = options.private_key.unwrap_or_default();
        private_key.rotation_policy.get_or_insert_with(|| "Always".into());
        CertificateSpec {
            secret_name: name.to_owned(),
            issuer_ref: issuer.reference(),
            duration: options.duration,
            renew_before: options.renew_before,
            renew_before_percentage: options.renew_before_percentage,
            private_key: Some(private_key),
            subject: options.subject,
            secret_template: Some(self.secret_template()),
            ..CertificateSpec::default()
        }
    }

    pub(super) fn secret_template(&self) -> SecretTemplate {
        let mut annotations = self.spec.metadata.annotations.clone();
        // cert-manager refuses its own prefix in a template.
        annotations.retain(|key, _| !key.starts_with("cert-manager.io/"));
        SecretTemplate {
            labels: Some(self.labels(None)),
            // Applied over earlier entries, an empty map becomes null, which the CRD refuses.
            annotations: Some(annotations).filter(|annotations| !annotations.is_empty()),
        }
    }

    /// The names, subject and type of key of the nodes' Certificate from this issuer.
    pub fn applicant(&self, issuer: &Issuer, shards: u32) -> Applicant {
        let real = self.for_nodes(issuer, shards);
        Applicant {
            common_name: real.common_name,
            dns_names: real.dns_names.unwrap_or_default(),
            subject: real.subject.unwrap_or_default(),
            key: real.private_key.unwrap_or_default(),
        }
    }

    /// Asks for what the real certificate does, so that an approval policy treats the two alike.
    pub fn issuer_check(&self, issuer: &Issuer, version: &str, request_pem: &str) -> Desired {
        let spec = CertificateRequestSpec {
            request: BASE64_STANDARD.encode(request_pem),
            issuer_ref: issuer.reference(),
            duration: issuer.options.duration.clone(),
            usages: self.for_nodes(issuer, 0).usages,
        };
        let body = json!({"metadata": {"annotations": {ISSUER_VERSION: version}}, "spec": spec});
        self.object(
            Kind::CertificateRequest,
            self.spec.names.check_of(issuer.signer),
            body,
        )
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
