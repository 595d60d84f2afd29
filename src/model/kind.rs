//! The kinds of Kubernetes object that the operator reads or writes.

use std::sync::LazyLock;

use k8s_openapi::api::admissionregistration::v1::{
    ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
};
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Node, PersistentVolumeClaim, Pod, Secret, Service};
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::core::{ApiResource, DynamicObject, Resource};
use serde::de::DeserializeOwned;

use crate::api::cert_manager::{Certificate, CertificateRequest, ClusterIssuer, Issuer};
use crate::api::gateway::{Gateway, TLSRoute};
use crate::api::{ResourceKind, Valkey, ValkeyBackup, ValkeyCluster, ValkeyNode, ValkeyPool};

/// The Rust type of a [`Kind`].
pub(crate) trait Typed: DeserializeOwned {
    const KIND: Kind;
}

/// Makes a [`Kind`] of each type, under the type's name.
macro_rules! kinds {
    ($($kind:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind {
            $($kind,)*
        }

        impl Kind {
            pub(crate) fn api_resource(self) -> &'static ApiResource {
                match self {
                    $(Kind::$kind => {
                        static RESOURCE: LazyLock<ApiResource> =
                            LazyLock::new(|| ApiResource::erase::<$kind>(&()));
                        &RESOURCE
                    })*
                }
            }
        }

        $(impl Typed for $kind {
            const KIND: Kind = Kind::$kind;
        })*
    };
}

kinds! {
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
    Valkey,
    ValkeyPool,
    ValkeyNode,
    Gateway,
    TLSRoute,
    ValkeyBackup,
    Job,
    ValidatingAdmissionPolicy,
    ValidatingAdmissionPolicyBinding,
}

impl From<ResourceKind> for Kind {
    fn from(kind: ResourceKind) -> Kind {
        match kind {
            ResourceKind::ValkeyCluster => Kind::ValkeyCluster,
            ResourceKind::Valkey => Kind::Valkey,
            ResourceKind::ValkeyPool => Kind::ValkeyPool,
        }
    }
}

impl Kind {
    /// Group, version and plural.
    pub fn resource(self) -> (&'static str, &'static str, &'static str) {
        let resource = self.api_resource();
        (&resource.group, &resource.version, &resource.plural)
    }

    pub fn api_version(self) -> String {
        self.api_resource().api_version.clone()
    }

    pub fn is_namespaced(self) -> bool {
        !matches!(
            self,
            Kind::Node
                | Kind::Namespace
                | Kind::ClusterIssuer
                | Kind::ValidatingAdmissionPolicy
                | Kind::ValidatingAdmissionPolicyBinding
        )
    }

    /// Where the API server has the objects of this kind. The namespace is empty for a kind that has none.
    pub(crate) fn url_path(self, namespace: &str) -> String {
        DynamicObject::url_path(self.api_resource(), (!namespace.is_empty()).then_some(namespace))
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Debug::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kinds_are_as_released() {
        for (kind, group, version, plural) in [
            (Kind::Secret, "", "v1", "secrets"),
            (Kind::ConfigMap, "", "v1", "configmaps"),
            (Kind::Service, "", "v1", "services"),
            (Kind::Pod, "", "v1", "pods"),
            (Kind::PersistentVolumeClaim, "", "v1", "persistentvolumeclaims"),
            (Kind::Node, "", "v1", "nodes"),
            (Kind::Namespace, "", "v1", "namespaces"),
            (Kind::StatefulSet, "apps", "v1", "statefulsets"),
            (Kind::PodDisruptionBudget, "policy", "v1", "poddisruptionbudgets"),
            (Kind::NetworkPolicy, "networking.k8s.io", "v1", "networkpolicies"),
            (Kind::Event, "events.k8s.io", "v1", "events"),
            (Kind::Certificate, "cert-manager.io", "v1", "certificates"),
            (
                Kind::CertificateRequest,
                "cert-manager.io",
                "v1",
                "certificaterequests",
            ),
            (Kind::Issuer, "cert-manager.io", "v1", "issuers"),
            (Kind::ClusterIssuer, "cert-manager.io", "v1", "clusterissuers"),
            (Kind::ValkeyCluster, "valkey.io", "v1alpha1", "valkeyclusters"),
        ] {
            assert_eq!(kind.resource(), (group, version, plural));
            assert_eq!(
                kind.api_version(),
                format!("{group}/{version}").trim_start_matches('/')
            );
            assert_eq!(kind.to_string(), kind.api_resource().kind);
        }
    }

    #[test]
    fn a_path_has_a_namespace_only_if_one_is_given() {
        assert_eq!(Kind::Pod.url_path("ns"), "/api/v1/namespaces/ns/pods");
        assert_eq!(
            Kind::ClusterIssuer.url_path(""),
            "/apis/cert-manager.io/v1/clusterissuers"
        );
    }
}
