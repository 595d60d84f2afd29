//! Puts a new StatefulSet over the running pods of one whose claims are not the spec's.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{Actor, Failure};
use crate::io::observe::appointment_in;
use crate::model::kind::Kind;

/// The garbage collector takes well under a second to let go of the pods.
const RELEASE_WAIT: Duration = Duration::from_secs(10);
const RELEASE_POLL: Duration = Duration::from_millis(50);

impl Actor<'_> {
    /// If this is cut short, the next plan creates the StatefulSet, and finds the primary by its Service.
    pub(super) async fn replace_shard(
        &self,
        shard: u32,
        size: u32,
        new_template: bool,
    ) -> Result<(), Failure> {
        let name = self.renderer.spec.names.shard(shard);
        let not_yet = || Failure::NotYet(format!("StatefulSet {name} is changing"));
        let former = self.api.get_uncached(Kind::StatefulSet, &name).await?;
        let former = former
            .filter(|set| self.renderer.is_owner_of(&set.metadata))
            .ok_or_else(not_yet)?;
        let image = new_template.then(|| self.renderer.spec.image(&self.plan.state));
        let successor = self.renderer.successor(shard, size, image, former.json.clone());
        let successor = successor.ok_or_else(not_yet)?;

        let uid = former.metadata.uid.as_deref().unwrap_or_default();
        self.api
            .delete_leaving_dependents(Kind::StatefulSet, &name, uid)
            .await?;
        let deadline = Instant::now() + RELEASE_WAIT;
        while self.api.get_uncached(Kind::StatefulSet, &name).await?.is_some() {
            if Instant::now() > deadline {
                return Err(not_yet());
            }
            sleep(RELEASE_POLL).await;
        }
        self.api.apply(Kind::StatefulSet, &name, &successor).await?;
        match appointment_in(&former) {
            Some(appointment) => self.appoint(shard, None, &appointment).await,
            None => Ok(()),
        }
    }
}
