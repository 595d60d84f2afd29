//! Reads a Job, and tells from its pod how it stands.

use k8s_openapi::api::batch::v1 as batch;
use k8s_openapi::api::core::v1::{ContainerStateTerminated, Pod};
use kube::ResourceExt;
use kube::api::ListParams;

use super::hindrances::warnings_about;
use super::pods::describe::{condition, containers};
use super::reader::{annotation, parsed, timestamp};
use super::trouble::{container_trouble, scheduling_trouble};
use crate::io::kube::{Api, ApiError};
use crate::model::job::{Failure, Success};
use crate::model::kind::Kind;
use crate::model::names::{CUT_OVER, JOB_CONTAINER, JOB_OF_LABEL};
use crate::plan::snapshot::{Job, JobState};

const JOB_UID_LABEL: &str = "batch.kubernetes.io/controller-uid";

/// A stranger's Job counts as absent.
pub async fn read(api: &Api<'_>, name: &str) -> Result<Option<Job>, ApiError> {
    let is_ours = |job: &batch::Job| job.labels().get(JOB_OF_LABEL) == Some(&api.owner().name);
    let Some(job) = api.get::<batch::Job>(name).await?.filter(is_ours) else {
        return Ok(None);
    };
    let state = match pod_of(api, &job).await? {
        Some(pod) => state_of(&pod),
        // The Job may have counted its pod since it was cached.
        None => match parsed(api.get_uncached(Kind::Job, name).await?)? {
            Some(job) => state_with_no_pod(api, &job).await?,
            None => return Ok(None),
        },
    };
    let state = match state {
        JobState::Ended(Err(_)) if is_past_deadline(&job) => {
            failed("Its Job ran for longer than 12 hours.".into())
        }
        state => state,
    };
    Ok(Some(Job {
        created_at: timestamp(&job.metadata.creation_timestamp).unwrap_or_default(),
        state,
    }))
}

/// It is read again by name, so that a change in it wakes the owner.
async fn pod_of(api: &Api<'_>, job: &batch::Job) -> Result<Option<Pod>, ApiError> {
    let selector = format!("{JOB_UID_LABEL}={}", job.uid().unwrap_or_default());
    let pods = api
        .list(Kind::Pod, &ListParams::default().labels(&selector))
        .await?;
    match pods.first().and_then(|pod| pod.metadata.name.as_ref()) {
        Some(name) => api.get(name).await,
        None => Ok(None),
    }
}

fn state_of(pod: &Pod) -> JobState {
    let status = pod.status.clone().unwrap_or_default();
    let container = containers(pod).find(|container| container.name == JOB_CONTAINER);
    let state = container
        .and_then(|container| container.state.clone())
        .unwrap_or_default();
    if let Some(exit) = &state.terminated {
        state_after(exit)
    } else if status.phase.as_deref() == Some("Failed") {
        failed(format!(
            "The Job's pod was stopped: {:.400}",
            status.message.unwrap_or_default()
        ))
    } else if state.running.is_some() {
        JobState::Running {
            pod: pod.name_any(),
            is_told_to_cut_over: annotation(&pod.metadata, CUT_OVER).is_some(),
        }
    } else if let Some(trouble) = container.and_then(container_trouble) {
        JobState::Blocked(trouble)
    } else {
        JobState::Waiting(condition(pod, "PodScheduled").and_then(scheduling_trouble))
    }
}

fn state_after(exit: &ContainerStateTerminated) -> JobState {
    let report = exit
        .message
        .as_ref()
        .and_then(|text| serde_json::from_str(text).ok());
    match (report, exit.reason.as_deref()) {
        (Some(report), _) => JobState::Ended(report),
        (None, Some("OOMKilled")) => failed(
            "The Job was killed for too little memory. Raise its limit, in the resources beside s3.".into(),
        ),
        (None, _) => failed(format!(
            "The Job was killed, or crashed, with exit code {}. Its log may say more.",
            exit.exit_code
        )),
    }
}

async fn state_with_no_pod(api: &Api<'_>, job: &batch::Job) -> Result<JobState, ApiError> {
    let status = job.status.clone().unwrap_or_default();
    let uncounted = status.uncounted_terminated_pods.unwrap_or_default();
    let has_any = |counted: Option<i32>, uncounted: Option<Vec<String>>| {
        counted > Some(0) || uncounted.is_some_and(|pods| !pods.is_empty())
    };
    Ok(if has_any(status.succeeded, uncounted.succeeded) {
        JobState::Ended(Ok(Success {
            remark: Some(
                "The Job's pod went before its report was read, so its figures are not known.".into(),
            ),
            ..Success::default()
        }))
    } else if has_any(status.failed, uncounted.failed) {
        failed("The Job was killed: its pod was deleted.".into())
    } else {
        match warnings_about(api, &job.uid().unwrap_or_default()).await?.pop() {
            Some(refusal) => JobState::Blocked(format!("cannot be made: {refusal}")),
            None => JobState::Waiting(None),
        }
    })
}

fn is_past_deadline(job: &batch::Job) -> bool {
    let mut conditions = job.status.iter().flat_map(|status| &status.conditions).flatten();
    conditions.any(|condition| condition.reason.as_deref() == Some("DeadlineExceeded"))
}

fn failed(cause: String) -> JobState {
    JobState::Ended(Err(Failure::midway(cause)))
}
