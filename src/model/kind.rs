//! The kinds of Kubernetes object that the operator reads or writes.

use crate::api::cert_manager;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Secret,
    ConfigMap,
    Service,
    Pod,
    PersistentVolumeClaim,
    Node,
    Namespace,
    StatefulSet,
    PodDisruptionBudget,
    NetworkPolicy,
    Event,
    Certificate,
    CertificateRequest,
    Issuer,
    ClusterIssuer,
    ValkeyCluster,
}

impl Kind {
    /// Group, version and plural.
    pub fn resource(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Kind::Secret => ("", "v1", "secrets"),
            Kind::ConfigMap => ("", "v1", "configmaps"),
            Kind::Service => ("", "v1", "services"),
            Kind::Pod => ("", "v1", "pods"),
            Kind::PersistentVolumeClaim => ("", "v1", "persistentvolumeclaims"),
            Kind::Node => ("", "v1", "nodes"),
            Kind::Namespace => ("", "v1", "namespaces"),
            Kind::StatefulSet => ("apps", "v1", "statefulsets"),
            Kind::PodDisruptionBudget => ("policy", "v1", "poddisruptionbudgets"),
            Kind::NetworkPolicy => ("networking.k8s.io", "v1", "networkpolicies"),
            Kind::Event => ("events.k8s.io", "v1", "events"),
            Kind::Certificate => (cert_manager::GROUP, "v1", "certificates"),
            Kind::CertificateRequest => (cert_manager::GROUP, "v1", "certificaterequests"),
            Kind::Issuer => (cert_manager::GROUP, "v1", "issuers"),
            Kind::ClusterIssuer => (cert_manager::GROUP, "v1", "clusterissuers"),
            Kind::ValkeyCluster => ("valkey.io", "v1alpha1", "valkeyclusters"),
        }
    }

    pub fn api_version(self) -> String {
        match self.resource() {
            ("", version, _) => version.into(),
            (group, version, _) => format!("{group}/{version}"),
        }
    }

    pub fn is_namespaced(self) -> bool {
        !matches!(self, Kind::Node | Kind::Namespace | Kind::ClusterIssuer)
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Debug::fmt(self, f)
    }
}
