//! Reaches the API server as kubectl would, and words its failures.

use std::error::Error;
use std::fmt::Debug;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ListParams, Patch, PatchParams};
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::core::{ApiResource, DynamicObject};
use kube::{Api, Client, Config};
use serde::de::DeserializeOwned;
use serde_json::Value;
use valkey_tls_operator::api::{Resource, ResourceKind};
use valkey_tls_operator::model::names::Names;

use crate::args::{Selection, Target};
use crate::kinds::Definition;
use crate::outcome::{Failure, Obstacle, Outcome};

/// As in kubectl.
const PAGE_SIZE: u32 = 500;

const HTTP_FORBIDDEN: u16 = 403;
const HTTP_NOT_FOUND: u16 = 404;
pub const HTTP_CONFLICT: u16 = 409;
const HTTP_TOO_MANY_REQUESTS: u16 = 429;
const HTTP_SERVER_ERROR: u16 = 500;

pub trait Kind:
    kube::Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + Debug + DeserializeOwned
{
}

impl<K> Kind for K where
    K: kube::Resource<Scope = NamespaceResourceScope, DynamicType = ()> + Clone + Debug + DeserializeOwned
{
}

#[derive(Clone)]
pub struct Connection {
    pub client: Client,
    pub namespace: String,
    server: String,
    request_timeout: std::time::Duration,
}

impl Connection {
    pub async fn open(target: &Target) -> Outcome<Self> {
        let mut config = load_config(target).await.map_err(|error| match error {
            // The parser's own message quotes the file, and so perhaps a token.
            KubeconfigError::Parse(_) => {
                Failure::error("the kubeconfig cannot be parsed; try kubectl config view")
            }
            error => Failure::error(format!("the kubeconfig is not usable: {error}")),
        })?;
        config.default_retry = false;
        let namespace = target
            .namespace
            .clone()
            .unwrap_or_else(|| config.default_namespace.clone());
        let server = config.cluster_url.to_string();
        let client = Client::try_from(config)
            .map_err(|error| Failure::error(format!("cannot connect to {server}: {error}")))?;
        Ok(Self {
            client,
            namespace,
            server,
            request_timeout: crate::time::limit(target.request_timeout),
        })
    }

    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            ..self.clone()
        }
    }

    /// Such as `in namespace shop with the labels team=a`.
    pub fn describe(&self, selection: &Selection) -> String {
        let place = if selection.all_namespaces {
            "in all namespaces".to_owned()
        } else {
            format!("in namespace {}", self.namespace)
        };
        match &selection.selector {
            Some(selector) => format!("{place} with the labels {selector}"),
            None => place,
        }
    }

    pub fn api<K: Kind>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    /// `action` completes "cannot ...".
    pub async fn call<T>(&self, action: &str, request: impl Future<Output = kube::Result<T>>) -> Outcome<T> {
        let failure = |cause: String, is_transient| Failure {
            is_transient,
            ..Failure::error(format!("cannot {action}: {cause}"))
        };
        let Ok(result) = tokio::time::timeout(self.request_timeout, request).await else {
            return Err(failure(format!("{} did not answer in time", self.server), true));
        };
        result.map_err(|error| Failure {
            obstacle: obstacle(&error),
            ..failure(self.cause_of(&error), is_transient(&error))
        })
    }

    fn cause_of(&self, error: &kube::Error) -> String {
        match error {
            _ if obstacle(error) == Some(Obstacle::NoCrd) => {
                "this Kubernetes cluster does not have that CRD".to_owned()
            }
            kube::Error::Api(status) => status.message.clone(),
            _ => format!("{}: {}", self.server, root_cause(error)),
        }
    }

    pub async fn get<K: Kind>(&self, name: &str) -> Outcome<K> {
        let action = format!("read {} {}/{name}", K::kind(&()), self.namespace);
        self.call(&action, self.api().get(name)).await
    }

    pub async fn list<K: Kind>(&self, filter: &ListParams) -> Outcome<Vec<K>> {
        let action = format!("list {} in {}", K::plural(&()), self.namespace);
        Ok(self.call(&action, self.api().list(filter)).await?.items)
    }

    pub async fn pods(&self, names: &Names) -> Outcome<Vec<Pod>> {
        self.list(&belonging_to(names)).await
    }

    /// All of them, whoever owns them.
    pub async fn pods_in(&self, namespace: &str) -> Outcome<Vec<Pod>> {
        let api = Api::<Pod>::namespaced(self.client.clone(), namespace);
        let action = format!("list pods in {namespace}");
        Ok(self.call(&action, api.list(&ListParams::default())).await?.items)
    }

    /// Page by page, so that no answer is large.
    pub async fn select<T>(
        &self,
        kind: &ApiResource,
        selection: &Selection,
        parse: impl Fn(DynamicObject) -> kube::Result<T>,
    ) -> Outcome<Vec<T>> {
        let client = self.client.clone();
        let (api, place) = if selection.all_namespaces {
            (Api::all_with(client, kind), "all namespaces")
        } else {
            (
                Api::namespaced_with(client, &self.namespace, kind),
                self.namespace.as_str(),
            )
        };
        let action = format!("list {} in {place}", kind.plural);
        let mut params = ListParams {
            label_selector: selection.selector.clone(),
            limit: Some(PAGE_SIZE),
            ..ListParams::default()
        };
        let mut all = Vec::new();
        loop {
            let request = async {
                let page = api.list(&params).await?;
                for object in page.items {
                    all.push(parse(object)?);
                }
                Ok(page.metadata.continue_.filter(|token| !token.is_empty()))
            };
            params.continue_token = self.call(&action, request).await?;
            if params.continue_token.is_none() {
                return Ok(all);
            }
        }
    }

    fn api_of(&self, definition: &Definition) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), &self.namespace, &definition.api)
    }

    pub async fn resource(&self, kind: ResourceKind, name: &str) -> Outcome<Resource> {
        let definition = Definition::of(kind);
        let api = self.api_of(&definition);
        let action = format!("read {kind} {}/{name}", self.namespace);
        self.call(&action, async { api.get(name).await.and_then(definition.parse) })
            .await
    }

    pub async fn resources(&self, kind: ResourceKind, selection: &Selection) -> Outcome<Vec<Resource>> {
        let definition = Definition::of(kind);
        self.select(&definition.api, selection, definition.parse).await
    }

    pub async fn patch_resource(&self, kind: ResourceKind, name: &str, patch: Value) -> Outcome<Resource> {
        let definition = Definition::of(kind);
        let api = self.api_of(&definition);
        let request = async {
            let patched = api.patch(name, &as_plugin(), &Patch::Merge(patch)).await;
            patched.and_then(definition.parse)
        };
        self.call(&format!("change {kind} {}/{name}", self.namespace), request)
            .await
    }
}

pub fn belonging_to(names: &Names) -> ListParams {
    ListParams::default().labels(&names.label_selector())
}

pub fn as_plugin() -> PatchParams {
    PatchParams {
        field_manager: Some("kubectl-valkey".into()),
        ..PatchParams::default()
    }
}

async fn load_config(target: &Target) -> Result<Config, KubeconfigError> {
    let file = match &target.kubeconfig {
        Some(path) => Kubeconfig::read_from(path)?,
        None => match Kubeconfig::read() {
            // In a pod there is no file, but a service account.
            Err(absent @ (KubeconfigError::FindPath | KubeconfigError::ReadConfig(..)))
                if target.context.is_none() && std::env::var_os("KUBECONFIG").is_none() =>
            {
                return Config::incluster().map_err(|_| absent);
            }
            file => file?,
        },
    };
    let options = KubeConfigOptions {
        context: target.context.clone(),
        ..KubeConfigOptions::default()
    };
    Config::from_custom_kubeconfig(file, &options).await
}

fn obstacle(error: &kube::Error) -> Option<Obstacle> {
    let kube::Error::Api(status) = error else {
        return None;
    };
    // For an object that is missing, the API server gives its name.
    let names_an_object = status
        .details
        .as_ref()
        .is_some_and(|details| !details.name.is_empty());
    match status.code {
        HTTP_FORBIDDEN => Some(Obstacle::Forbidden),
        HTTP_NOT_FOUND if names_an_object => Some(Obstacle::NoObject),
        HTTP_NOT_FOUND => Some(Obstacle::NoCrd),
        _ => None,
    }
}

fn is_transient(error: &kube::Error) -> bool {
    match error {
        kube::Error::Api(status) => matches!(
            status.code,
            HTTP_CONFLICT | HTTP_TOO_MANY_REQUESTS | HTTP_SERVER_ERROR..
        ),
        _ => true,
    }
}

fn root_cause(mut error: &dyn Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
