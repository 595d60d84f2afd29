//! Folds every spelling of TLS into one form.

use jiff::SignedDuration;

use super::duration;
use crate::api::{self, CertificateUser, ClientAuthMode, ResourceKind, Strategy, cert_manager};
use crate::model::names::CLIENT_PORT;
use crate::spec::material::KeyNames;

const DEFAULT_CLIENT_TRUST_DELAY: &str = "5m";
/// 90 days, the default life of a cert-manager certificate, which a client may hold from the old root.
const DEFAULT_RETIRE_AFTER_WITH_CLIENT_CERTIFICATES: &str = "2160h";
const DEFAULT_RETIRE_AFTER: &str = "0s";

#[derive(Clone, Debug)]
pub struct Tls {
    pub source: Source,
    pub ca_bundle: Option<api::CaBundle>,
    pub peer_secret: Option<String>,
    /// A name without which the certificate is refused.
    pub server_name: Option<String>,
    pub port: u16,
    pub allow_plaintext: bool,
    pub require_client_certificate: bool,
    /// Clients are asked for a certificate, whether or not they must have one.
    pub asks_for_certificate: bool,
    pub certificate_users: bool,
    pub strategy: api::Strategy,
    pub client_trust_delay: SignedDuration,
    pub retire_after: SignedDuration,
    /// Kept in the serving Secret, in case the block vanishes from the resource.
    pub written: api::Tls,
}

#[derive(Clone, Debug)]
pub enum Source {
    Secret { name: String, keys: KeyNames },
    Issuer(Box<Issuer>),
}

#[derive(Clone, Debug)]
pub struct Issuer {
    pub name: String,
    pub kind: String,
    pub group: String,
    pub options: api::CertificateOptions,
}

impl Issuer {
    pub fn reference(&self) -> cert_manager::IssuerRef {
        let (kind, group) = (Some(self.kind.clone()), Some(self.group.clone()));
        cert_manager::IssuerRef {
            name: self.name.clone(),
            kind,
            group,
        }
    }
}

/// The `tls` block that the resource amounts to, or `None` if it says neither on nor off.
pub(super) fn stated(spec: &api::ValkeyClusterSpec) -> Option<api::Tls> {
    let mut tls = spec.tls.clone().unwrap_or_default();
    let networking = spec
        .networking
        .as_ref()
        .and_then(|networking| networking.tls.as_ref());
    let networking = networking.and_then(|n| {
        n.certificate
            .as_ref()
            .or(n.certificates.as_ref().map(|all| &all.server))
    });
    let upstream_secret = tls
        .certificate
        .as_mut()
        .and_then(|certificate| certificate.secret_name.take());
    if let Some(secret) = upstream_secret.or(networking.map(|named| named.secret_name.clone())) {
        tls.existing_secret = Some(secret);
        tls.enabled.get_or_insert(true);
    }
    if client_auth(spec).is_some_and(|auth| auth.mode == Some(ClientAuthMode::Required)) {
        tls.require_client_certificate = Some(true);
    }
    tls.enabled.is_some().then_some(tls)
}

fn client_auth(spec: &api::ValkeyClusterSpec) -> Option<&api::ClientAuth> {
    spec.networking.as_ref()?.tls.as_ref()?.client_auth.as_ref()
}

/// cert-manager knows no days.
fn for_cert_manager(mut options: api::CertificateOptions) -> api::CertificateOptions {
    for text in [&mut options.duration, &mut options.renew_before]
        .into_iter()
        .flatten()
    {
        if text.contains('d') {
            let seconds = duration(text).as_secs();
            *text = format!("{}h{}m{}s", seconds / 3600, seconds / 60 % 60, seconds % 60);
        }
    }
    options
}

/// A restart closes connections, and many plain clients do not retry a write.
fn default_strategy(kind: ResourceKind) -> Strategy {
    if kind.is_cluster() {
        Strategy::RollingRestart
    } else {
        Strategy::Reload
    }
}

fn non_empty(text: &Option<String>) -> Option<String> {
    text.clone().filter(|text| !text.is_empty())
}

impl Tls {
    pub(super) fn check(tls: &api::Tls, spec: &api::ValkeyClusterSpec, kind: ResourceKind) -> Option<Tls> {
        if tls.enabled != Some(true) {
            return None;
        }
        let source = match &tls.issuer_ref {
            Some(issuer) => Source::Issuer(Box::new(Issuer {
                name: issuer.name.clone(),
                kind: non_empty(&issuer.kind).unwrap_or_else(|| "Issuer".into()),
                group: non_empty(&issuer.group).unwrap_or_else(|| cert_manager::GROUP.into()),
                options: for_cert_manager(tls.certificate.clone().unwrap_or_default()),
            })),
            None => Source::Secret {
                name: tls.existing_secret.clone().unwrap_or_default(),
                keys: KeyNames {
                    cert: non_empty(&tls.cert),
                    key: non_empty(&tls.key),
                    ca: non_empty(&tls.ca),
                },
            },
        };
        let require_client_certificate = tls.require_client_certificate.unwrap_or(false);
        // Without an issuer such a user is refused, and must not make common names count as logins.
        let has_certificate_user =
            tls.issuer_ref.is_some() && spec.users.iter().flatten().any(|user| user.certificate.is_some());
        let client_auth = client_auth(spec).filter(|auth| auth.mode != Some(ClientAuthMode::Disabled));
        let certificate_users = has_certificate_user
            || client_auth.is_some_and(|auth| auth.certificate_user == Some(CertificateUser::CommonName));
        let asks_for_certificate = require_client_certificate || certificate_users || client_auth.is_some();
        let rotation = tls.rotation.clone().unwrap_or_default();
        let retire_after = if asks_for_certificate {
            DEFAULT_RETIRE_AFTER_WITH_CLIENT_CERTIFICATES
        } else {
            DEFAULT_RETIRE_AFTER
        };
        Some(Tls {
            source,
            ca_bundle: tls.ca_bundle.clone(),
            peer_secret: non_empty(&tls.peer_secret),
            server_name: spec
                .networking
                .as_ref()
                .and_then(|n| non_empty(&n.tls.as_ref()?.server_name)),
            port: tls
                .port
                .and_then(|port| port.try_into().ok())
                .unwrap_or(CLIENT_PORT),
            allow_plaintext: tls.allow_plaintext.unwrap_or(false),
            require_client_certificate,
            asks_for_certificate,
            certificate_users,
            strategy: rotation.strategy.unwrap_or(default_strategy(kind)),
            client_trust_delay: duration(
                rotation
                    .client_trust_delay
                    .as_deref()
                    .unwrap_or(DEFAULT_CLIENT_TRUST_DELAY),
            ),
            retire_after: duration(rotation.retire_after.as_deref().unwrap_or(retire_after)),
            written: tls.clone(),
        })
    }
}
