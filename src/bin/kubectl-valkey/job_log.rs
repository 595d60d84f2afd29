//! Reads what a Job has printed since the last look.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::{ListParams, LogParams};
use valkey_tls_operator::model::names::JOB_CONTAINER;
use valkey_tls_operator::model::time::whole_seconds;

use crate::connect::Connection;
use crate::outcome::{Obstacle, Outcome};
use crate::output;

/// Kubernetes puts it on each pod of a Job.
const JOB_NAME_LABEL: &str = "batch.kubernetes.io/job-name";
/// How the last line of a Job that fails begins. Status has the same cause, and the command ends with that.
const FAILURE: &str = "error: ";

#[derive(Default)]
pub struct JobLog {
    /// The time of the last line that was given.
    read_up_to: Option<Timestamp>,
    is_forbidden: bool,
}

impl JobLog {
    /// Never fails: the log is absent until the pod starts, and the Job does not depend on its being read.
    pub async fn new_lines(&mut self, connection: &Connection, job: &str) -> Vec<String> {
        if self.is_forbidden {
            return Vec::new();
        }
        match self.fetch(connection, job).await {
            Ok(text) => self.unseen_lines(&text),
            Err(failure) if failure.obstacle == Some(Obstacle::Forbidden) => {
                self.is_forbidden = true;
                vec!["No progress is shown: that needs list on pods, and get on pods/log.".into()]
            }
            Err(_) => Vec::new(),
        }
    }

    async fn fetch(&self, connection: &Connection, job: &str) -> Outcome<String> {
        let of_job = ListParams::default().labels(&format!("{JOB_NAME_LABEL}={job}"));
        let Some(pod) = connection.list::<Pod>(&of_job).await?.pop() else {
            return Ok(String::new());
        };
        let params = LogParams {
            container: Some(JOB_CONTAINER.into()),
            timestamps: true,
            // Rounded down, where the request would round to the nearest second and so skip lines.
            since_time: self.read_up_to.map(whole_seconds),
            ..LogParams::default()
        };
        let api = connection.api::<Pod>();
        connection
            .call("read the Job's log", api.logs(&pod.name_any(), &params))
            .await
    }

    fn unseen_lines(&mut self, text: &str) -> Vec<String> {
        // Lines that were written together can share a time, so all are compared with the look before.
        let seen_up_to = self.read_up_to;
        let mut lines = Vec::new();
        for (time, line) in text.lines().filter_map(split_time) {
            if Some(time) > seen_up_to && !line.starts_with(FAILURE) {
                self.read_up_to = Some(time);
                // A line may quote a bucket's answer.
                lines.push(output::harmless(line));
            }
        }
        lines
    }
}

fn split_time(line: &str) -> Option<(Timestamp, &str)> {
    let (time, rest) = line.split_once(' ')?;
    Some((time.parse().ok()?, rest))
}
