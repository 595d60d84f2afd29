//! Reads the Sentinels' StatefulSet and pods.

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::Pod;

use super::pods::describe::{TemplateHashes, describe};
use super::pods::plain_workload;
use super::reader::Reader;
use crate::api::MOST_SENTINELS;
use crate::model::kind::Kind;
use crate::model::reason::Note;
use crate::model::state::StoredState;
use crate::plan::snapshot::{Member, NO_SHARD, Sentinels, Workload};
use crate::render::{is_applied, sentinel_pod_inputs};

impl Reader<'_> {
    pub(super) async fn sentinels(&self, state: &StoredState) -> Result<Sentinels, Note> {
        let mut sentinels = Sentinels::default();
        if self.spec.is_cluster() {
            return Ok(sentinels);
        }
        let (names, mut hashes) = (&self.spec.names, TemplateHashes::default());
        if let Some(raw) = self.owned(Kind::StatefulSet, &names.sentinels()).await? {
            let set: StatefulSet = raw.parse()?;
            sentinels.workload = Some(Workload {
                outdated: !is_applied(&self.renderer.sentinel_shell(), &raw.json),
                ..plain_workload(&set)
            });
            hashes.current = set.status.and_then(|status| status.update_revision);
        }
        // The state has them from before the first starts until the last pod has gone.
        if self.spec.sentinel.is_none() && state.sentinels.is_none() && sentinels.workload.is_none() {
            return Ok(sentinels);
        }
        sentinels.pod_inputs = sentinel_pod_inputs(self.spec, self.spec.image(state));
        let mut count = sentinels.size();
        for ordinal in 0..count.max(MOST_SENTINELS) {
            let name = names.sentinel_pod(ordinal);
            let pod = self.labelled::<Pod>(&name).await?;
            if pod.is_some() {
                count = count.max(ordinal + 1);
            }
            let pod = pod.map(|pod| describe(&pod, &hashes, false, self.now));
            sentinels
                .members
                .push(Member::unasked(name, NO_SHARD, ordinal, pod));
        }
        sentinels.members.truncate(count as usize);
        Ok(sentinels)
    }
}
