use kube::KubeSchema;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{OBJECT_NAME, Passthrough};

#[derive(JsonSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Networking {
    /// The Kubernetes cluster's DNS domain. Default: the operator's own.
    #[schemars(length(max = 128), regex(pattern = r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?\.?$"))]
    pub cluster_domain: Option<String>,
    pub discovery: Option<Discovery>,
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
}
