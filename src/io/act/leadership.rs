//! Records a shard's primary, and sends its clients there.

use jiff::Timestamp;
use serde_json::json;
use tracing::debug;

use super::{Actor, Failure};
use crate::io::observe::appointment_in;
use crate::model::appointment::Appointment;
use crate::model::external::Entrance;
use crate::model::kind::Kind;
use crate::model::names::APPOINTMENT;

impl Actor<'_> {
    /// It reads past the cache even to change nothing, so that a plan from an old record goes no further.
    pub(super) async fn appoint(
        &self,
        shard: u32,
        previous: Option<&Appointment>,
        next: &Appointment,
    ) -> Result<(), Failure> {
        let name = self.renderer.spec.names.shard(shard);
        let set = self.api.get_uncached(Kind::StatefulSet, &name).await?;
        let set = set
            .filter(|set| {
                self.renderer.is_owner_of(&set.metadata) && appointment_in(set).as_ref() == previous
            })
            .ok_or_else(|| Failure::NotYet(format!("the appointment on StatefulSet {name} has changed")))?;
        if previous == Some(next) {
            return Ok(());
        }
        let patch = json!({"metadata": {
            "resourceVersion": set.metadata.resource_version,
            "annotations": {APPOINTMENT: next.to_annotation()},
        }});
        Ok(self.api.merge(Kind::StatefulSet, &name, &patch).await?)
    }

    /// The shard's entrance moves with its client Service. The next pass makes up for a write to it that fails.
    pub(super) async fn route(&self, shard: u32, pod: &str) -> Result<(), Failure> {
        let names = &self.renderer.spec.names;
        let patch = self.renderer.route(shard, pod, Timestamp::now());
        self.api
            .merge(Kind::Service, &names.client_service_of(shard), &patch)
            .await?;
        let entrance = Entrance::Primary(shard);
        if self.seen.snapshot.outside.services.contains_key(&entrance)
            && let Err(error) = self
                .api
                .merge(Kind::Service, &entrance.service(names), &patch)
                .await
        {
            debug!(%error, "could not move an outside address");
        }
        Ok(())
    }
}
