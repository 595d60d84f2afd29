//! Finds out whether the platform chooses the pods' user, as OpenShift does.

use super::reader::Reader;
use crate::model::kind::Kind;
use crate::model::reason::Note;
use crate::plan::snapshot::{Shard, Snapshot};
use crate::render::VALKEY_USER;

const UID_RANGE: &str = "openshift.io/sa.scc.uid-range";

impl Reader<'_> {
    /// Namespaces are not watched, so this is asked only when a template is about to be rendered.
    pub(super) async fn platform_assigns_ids(&self, s: &Snapshot) -> Result<bool, Note> {
        let needs_template = |shard: &Shard| match &shard.workload {
            Some(workload) => s
                .pod_inputs
                .as_ref()
                .is_some_and(|inputs| *inputs != workload.pod_inputs),
            None => shard.index < s.spec.shards,
        };
        if !s.shards.iter().any(needs_template) {
            return Ok(false);
        }
        // Somebody has let these pods run as our user, and their volumes belong to it.
        let first = self
            .api
            .get(Kind::StatefulSet, &self.spec.names.shard(0))
            .await?
            .unwrap_or_default();
        if s.state.formed && first["spec"]["template"]["spec"]["securityContext"]["runAsUser"] == VALKEY_USER
        {
            return Ok(false);
        }
        match self.api.get(Kind::Namespace, &self.spec.names.namespace).await {
            Ok(namespace) => {
                Ok(namespace.is_some_and(|found| found["metadata"]["annotations"][UID_RANGE].is_string()))
            }
            // The chart of an earlier release gives no right to it.
            Err(error) if error.code == 403 => Ok(false),
            Err(error) => Err(error.into()),
        }
    }
}
