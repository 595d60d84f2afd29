//! Reads the entrances, their Gateway, and what DNS says of their names.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use futures::future::join_all;
use k8s_openapi::api::core::v1::Service;

use super::reader::{Reader, parsed};
use crate::api::gateway::{Gateway, TLSRoute};
use crate::api::{ExternalMode, GatewayRef};
use crate::io::dns::Resolver;
use crate::io::kube::ApiError;
use crate::model::external::{Entrance, StoredExternal};
use crate::model::kind::Kind;
use crate::model::names::POD_NAME_LABEL;
use crate::model::reason::{Note, Reason};
use crate::model::state::StoredState;
use crate::plan::snapshot::{Acceptance, DnsAnswer, ExternalService, Outside, OutsideAddress};

impl Reader<'_> {
    /// What cannot be read holds up nothing else.
    pub(super) async fn outside(&self, state: &StoredState, resolver: &Resolver) -> Outside {
        let mut outside = Outside::default();
        if let Err(error) = self.read_entrances(state, &mut outside).await {
            outside.unread = Some(error.note());
        }
        for gateway in self.spec.external_blocks().flat_map(|block| &block.gateway_ref) {
            if !outside.gateways.contains_key(gateway) {
                outside
                    .gateways
                    .insert(gateway.clone(), self.gateway(gateway).await);
            }
        }
        if let Some(stored) = &state.external {
            outside.answers = look_up(stored, resolver).await;
        }
        outside
    }

    async fn read_entrances(&self, state: &StoredState, outside: &mut Outside) -> Result<(), ApiError> {
        let names = &self.spec.names;
        for entrance in self.known_entrances(state).await? {
            let name = entrance.service(names);
            if let Some(service) = parsed::<Service>(self.owned(Kind::Service, &name).await?)? {
                outside.services.insert(entrance.clone(), describe(&service));
            }
            if self.may_have_tls_routes(state)
                && let Some(route) = parsed::<TLSRoute>(self.owned(Kind::TLSRoute, &name).await?)?
            {
                outside.tls_routes.insert(entrance, acceptance(&route));
            }
        }
        let has_own_primaries = !self.spec.is_cluster() && self.spec.external_blocks().next().is_some();
        for shard in (0..state.shards).filter(|_| has_own_primaries) {
            let service =
                parsed::<Service>(self.owned(Kind::Service, &names.client_service_of(shard)).await?)?;
            let pod = service.and_then(|service| service.spec?.selector?.remove(POD_NAME_LABEL));
            outside.primaries.extend(pod.map(|pod| (shard, pod)));
        }
        Ok(())
    }

    /// With none stored, the first tells whether any were left by a state that is lost.
    async fn known_entrances(&self, state: &StoredState) -> Result<Vec<Entrance>, ApiError> {
        if let Some(stored) = &state.external {
            return Ok(stored.entrances.iter().cloned().collect());
        }
        let first = self.spec.entrances(0..1, std::iter::empty()).swap_remove(0);
        let service = self
            .owned(Kind::Service, &first.service(&self.spec.names))
            .await?;
        Ok(service.map_or(Vec::new(), |_| self.spec.possible_entrances(state.shards)))
    }

    /// An operator that may not read routes has made none.
    fn may_have_tls_routes(&self, state: &StoredState) -> bool {
        let is_routed = |stored: &StoredExternal| stored.block.mode == ExternalMode::TlsRoute;
        state.external.as_ref().is_some_and(is_routed) || self.api.is_watch_up(Kind::TLSRoute)
    }

    async fn gateway(&self, reference: &GatewayRef) -> Result<OutsideAddress, Note> {
        let missing = |message: String| Reason::GatewayMissing.note(message);
        if !self.api.is_installed(Kind::TLSRoute) {
            return Err(missing(
                "The API server has no TLSRoute of gateway.networking.k8s.io/v1. Install the CRDs of Gateway API 1.5 \
                 or later, or take another networking.external.mode."
                    .into(),
            ));
        }
        let namespace = reference.namespace.as_ref().unwrap_or(&self.spec.names.namespace);
        let which = format!("Gateway {namespace}/{}", reference.name);
        let gateway: Gateway = self
            .api
            .get_in(namespace, &reference.name)
            .await?
            .ok_or_else(|| {
                missing(format!(
                    "There is no {which}. Make it, or mend networking.external.gatewayRef."
                ))
            })?;
        let section = reference.section_name.as_ref();
        let mut listeners = gateway.spec.listeners.iter();
        let listener = listeners
            .find(|listener| {
                listener.passes_tls_through() && section.is_none_or(|name| *name == listener.name)
            })
            .ok_or_else(|| {
                missing(format!(
                    "{which} has no listener{} with protocol TLS and tls.mode Passthrough. Add one, or mend \
                     networking.external.gatewayRef.",
                    section.map(|name| format!(" {name}")).unwrap_or_default()
                ))
            })?;
        let addresses = gateway
            .status
            .iter()
            .flat_map(|status| status.addresses.iter().flatten());
        Ok(OutsideAddress {
            port: listener.port,
            ips: ips(addresses.map(|address| &address.value)),
        })
    }
}

/// A name is asked for only once it has an address, since caches keep the lack of one too.
async fn look_up(stored: &StoredExternal, resolver: &Resolver) -> BTreeMap<String, DnsAnswer> {
    let ask = async |pod: &String| Some((pod.clone(), resolver.look_up(&stored.host_of(pod)).await?));
    let answers = join_all(stored.waits.keys().map(ask)).await;
    answers.into_iter().flatten().collect()
}

fn describe(service: &Service) -> ExternalService {
    let spec = service.spec.clone().unwrap_or_default();
    ExternalService {
        address: address(service).filter(|_| service.metadata.deletion_timestamp.is_none()),
        cluster_ips: ips(spec.cluster_ips.iter().flatten()),
        service_type: spec.type_.unwrap_or_default(),
    }
}

fn address(service: &Service) -> Option<OutsideAddress> {
    let spec = service.spec.as_ref()?;
    let port = spec.ports.as_ref()?.first()?;
    if spec.type_.as_deref() == Some(ExternalMode::NodePort.service_type()) {
        return Some(OutsideAddress {
            port: port.node_port?.try_into().ok()?,
            ips: BTreeSet::new(),
        });
    }
    let ingress = service.status.as_ref()?.load_balancer.as_ref()?.ingress.as_ref();
    Some(OutsideAddress {
        port: port.port.try_into().ok()?,
        ips: ips(ingress
            .filter(|all| !all.is_empty())?
            .iter()
            .flat_map(|one| &one.ip)),
    })
}

/// Names are left out.
fn ips<'a>(addresses: impl Iterator<Item = &'a String>) -> BTreeSet<IpAddr> {
    addresses.filter_map(|address| address.parse().ok()).collect()
}

fn acceptance(route: &TLSRoute) -> Acceptance {
    match route.acceptance() {
        Some(condition) if condition.is_true() => Acceptance::Accepted,
        Some(condition) if condition.status == "False" && condition.reason != "Pending" => {
            let why = format!("{} {}", condition.reason, condition.message);
            Acceptance::Refused(why.trim_end_matches([' ', '.']).to_owned())
        }
        _ => Acceptance::Pending,
    }
}
