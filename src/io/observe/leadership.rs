//! Reads who is recorded as each shard's primary, and where its client Service leads.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Service;

use super::reader::{Reader, annotation, parsed};
use crate::io::kube::RawObject;
use crate::model::appointment::{Appointment, Route};
use crate::model::kind::Kind;
use crate::model::names::{APPOINTMENT, POD_NAME_LABEL, ROUTED_AT};
use crate::model::reason::Note;
use crate::plan::snapshot::Shard;
use crate::topology::replication::Leadership;

impl Reader<'_> {
    /// By shard. A cluster's nodes keep this themselves.
    pub(super) async fn leadership(&self, shards: &[Shard]) -> Result<BTreeMap<u32, Leadership>, Note> {
        let names = &self.spec.names;
        let mut all = BTreeMap::new();
        for shard in shards.iter().filter(|_| !self.spec.is_cluster()) {
            let set = self.owned(Kind::StatefulSet, &names.shard(shard.index)).await?;
            let service = self
                .owned(Kind::Service, &names.client_service_of(shard.index))
                .await?;
            let leadership = Leadership {
                appointment: set.as_ref().and_then(appointment_in),
                route: parsed(service)?.map(|service| self.route(shard.index, &service)),
            };
            all.insert(shard.index, leadership);
        }
        Ok(all)
    }

    fn route(&self, shard: u32, service: &Service) -> Route {
        let selector = service.spec.as_ref().and_then(|spec| spec.selector.as_ref());
        let place = selector.and_then(|selector| self.spec.names.place_of(selector.get(POD_NAME_LABEL)?));
        let since = annotation(&service.metadata, ROUTED_AT).and_then(|time| time.parse().ok());
        Route {
            to: place.and_then(|(of_shard, ordinal)| (of_shard == shard).then_some(ordinal)),
            since: since.unwrap_or_default(),
        }
    }
}

pub fn appointment_in(set: &RawObject) -> Option<Appointment> {
    Appointment::parse(annotation(&set.metadata, APPOINTMENT)?)
}
