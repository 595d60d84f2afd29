//! Starts and stops Jobs, and writes ValkeyBackups.

use futures::future::try_join_all;
use serde_json::json;

use super::{Actor, Failure};
use crate::api::ValkeyBackupStatus;
use crate::io::kube::{Api, ApiError};
use crate::model::job::Order;
use crate::model::kind::Kind;
use crate::model::names::{CUT_OVER, JOB_OF_LABEL};

impl Actor<'_> {
    pub(super) async fn start_job(&self, order: &Order) -> Result<(), Failure> {
        try_join_all(order.nodes.iter().map(|node| async {
            let target = self.node(&node.pod)?;
            target.follow(target.instructor.admit_job(order)).await
        }))
        .await?;
        self.ensure(&self.renderer.job_secret(order, &self.seen.keyring))
            .await?;
        Ok(self
            .api
            .create(Kind::Job, &order.job, &self.renderer.job(order))
            .await?)
    }

    pub(super) async fn dismiss_job(&self, pod: &str) -> Result<(), Failure> {
        let target = self.node(pod)?;
        target
            .follow(target.instructor.dismiss_job(&self.plan.state.settings))
            .await
    }

    /// kubelet rewrites the pod's file of this annotation at once.
    pub(super) async fn cut_over(&self, pod: &str) -> Result<(), Failure> {
        let patch = json!({"metadata": {"annotations": {CUT_OVER: "now"}}});
        Ok(self.api.merge(Kind::Pod, pod, &patch).await?)
    }

    pub(super) async fn schedule_backup(&self, name: &str) -> Result<(), Failure> {
        let backup = self.renderer.scheduled_backup(name);
        Ok(self.api.create(Kind::ValkeyBackup, name, &backup).await?)
    }
}

pub async fn record_backup(
    api: &Api<'_>,
    name: &str,
    uid: &str,
    status: &ValkeyBackupStatus,
) -> Result<(), ApiError> {
    let patch = json!({"metadata": {"uid": uid}, "status": status});
    api.merge_status(Kind::ValkeyBackup, name, &patch).await.map(drop)
}

/// A backup's Job is owned by its ValkeyBackup, so the label tells whose it is.
pub async fn delete_job(api: &Api<'_>, name: &str) -> Result<(), ApiError> {
    let job = api.get_raw(Kind::Job, name).await?;
    let ours = job.filter(|job| job.json["metadata"]["labels"][JOB_OF_LABEL] == api.owner().name);
    match ours.and_then(|job| job.metadata.uid) {
        Some(uid) => api.delete(Kind::Job, name, &uid, None).await,
        None => Ok(()),
    }
}
