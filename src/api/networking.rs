use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CaBundle, External, OBJECT_NAME, Passthrough};

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Networking {
    /// The Kubernetes cluster's DNS domain. Default: the operator's own.
    #[schemars(length(max = 128), regex(pattern = r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?\.?$"))]
    pub cluster_domain: Option<String>,
    pub discovery: Option<Discovery>,
    pub external: Option<External>,
    pub tls: Option<UpstreamTls>,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Discovery {
    /// What redirects name. Default Hostname.
    pub preferred_endpoint_type: Option<EndpointType>,
}

#[derive(JsonSchema, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EndpointType {
    #[serde(rename = "IP")]
    Ip,
    Hostname,
}

/// TLS as valkey-io/valkey-operator 0.5 and later spell it. Its presence turns TLS on.
#[derive(KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[x_kube(validation = Rule::new("has(self.certificate) != has(self.certificates)")
    .message("set exactly one of certificate.secretName and certificates.server.secretName"))]
#[serde(rename_all = "camelCase")]
pub struct UpstreamTls {
    pub certificate: Option<SecretName>,
    pub certificates: Option<UpstreamCertificates>,
    /// A name that the certificate must hold.
    pub server_name: Option<String>,
    pub client_auth: Option<ClientAuth>,
}

/// What becomes of clients' certificates.
#[derive(KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[x_kube(
    validation = Rule::new("self.?certificateUser.orValue('Disabled') != 'URI'")
        .message("certificateUser: URI is not supported; use CN"),
    validation = Rule::new("self.?certificateUser.orValue('Disabled') != 'CN' || self.?mode.orValue('Optional') != 'Disabled'")
        .message("certificateUser: CN needs clients' certificates; set mode to Optional or Required"),
    validation = Rule::new("!has(self.ca)")
        .message("ca is not supported: move to spec.tls, and give more roots in its caBundle"),
)]
#[serde(rename_all = "camelCase")]
pub struct ClientAuth {
    /// Default Optional.
    pub mode: Option<ClientAuthMode>,
    /// CN logs a client in as the user that its certificate's common name gives. Default Disabled.
    pub certificate_user: Option<CertificateUser>,
    /// Not supported; declared so that it is refused and not dropped.
    #[schemars(length(max = 16))]
    pub ca: Option<Vec<CaBundle>>,
}

#[derive(JsonSchema, Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ClientAuthMode {
    #[default]
    Optional,
    Required,
    Disabled,
}

#[derive(JsonSchema, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CertificateUser {
    #[serde(rename = "CN")]
    CommonName,
    #[serde(rename = "URI")]
    Uri,
    Disabled,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct UpstreamCertificates {
    pub server: SecretName,
}

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SecretName {
    #[schemars(length(max = 253), regex(pattern = OBJECT_NAME))]
    pub secret_name: String,
}

/// A NetworkPolicy that keeps the cluster bus to the cluster's own pods.
#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NetworkPolicy {
    pub enabled: Option<bool>,
    /// More ingress rules, as in a NetworkPolicy, for the ports of sidecars.
    pub extra_ingress: Option<Vec<Passthrough>>,
    /// Limits what the pods reach to each other and DNS, and lets them do so where egress is denied by default.
    pub egress: Option<bool>,
    /// More egress rules, as in a NetworkPolicy.
    pub extra_egress: Option<Vec<Passthrough>>,
}
