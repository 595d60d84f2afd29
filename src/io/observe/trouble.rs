//! Says why a pod does not run.

use k8s_openapi::api::core::v1::{ContainerStateTerminated, ContainerStatus, PodCondition};

const LONGEST_SCHEDULER_MESSAGE: usize = 500;
const LONGEST_KUBELET_MESSAGE: usize = 400;
const LONGEST_LAST_WORDS: usize = 500;
const LAST_LINES: usize = 2;

const NEWER_FORMAT: &str = "cannot read its volume, which a newer Valkey wrote. Set spec.image to that version again. \
    If its shard has a working primary on this version, delete the pod and its volume claim instead.";

pub(super) fn scheduling_trouble(scheduled: &PodCondition) -> Option<String> {
    (text(&scheduled.reason) == "Unschedulable").then(|| {
        format!(
            "cannot be scheduled: {:.LONGEST_SCHEDULER_MESSAGE$}",
            text(&scheduled.message)
        )
    })
}

/// Worded to stay the same while kubelet goes round its retries, so that it makes one event.
pub(super) fn container_trouble(container: &ContainerStatus) -> Option<String> {
    let ContainerStatus { name, image, .. } = container;
    let state = container.state.as_ref()?;
    let waiting = state.waiting.clone().unwrap_or_default();
    match waiting.reason.as_deref() {
        Some("ContainerCreating" | "PodInitializing") => None,
        Some("ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" | "InvalidImageName") => Some(
            format!("cannot pull image {image}. Check its name and imagePullSecrets."),
        ),
        Some("CrashLoopBackOff") => {
            let exit = container
                .last_state
                .as_ref()
                .and_then(|last| last.terminated.clone());
            Some(keeps_exiting(name, &exit.unwrap_or_default()))
        }
        Some(reason) => Some(format!(
            "cannot start {name}: {reason}: {:.LONGEST_KUBELET_MESSAGE$}",
            text(&waiting.message)
        )),
        None if container.restart_count == 0 => None,
        None => Some(keeps_exiting(name, state.terminated.as_ref()?)),
    }
}

fn keeps_exiting(container: &str, exit: &ContainerStateTerminated) -> String {
    let log = text(&exit.message);
    if log.contains("Can't handle RDB format version") {
        return NEWER_FORMAT.into();
    }
    format!(
        "keeps exiting ({container}: {}): {:.LONGEST_LAST_WORDS$}",
        text(&exit.reason),
        last_words(log)
    )
}

fn text(field: &Option<String>) -> &str {
    field.as_deref().unwrap_or_default()
}

/// The end of a log.
fn last_words(log: &str) -> String {
    let lines: Vec<_> = log
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(without_prefix)
        .map(redacted)
        .collect();
    lines[lines.len().saturating_sub(LAST_LINES)..].join(" ")
}

/// Valkey starts a line with its process id and role, four words of date and time, and a level.
fn without_prefix(line: &str) -> &str {
    match line.splitn(7, ' ').collect::<Vec<_>>()[..] {
        [process, _, _, _, _, "#" | "*" | "-" | ".", rest] if process.contains(':') => rest,
        _ => line,
    }
}

/// Valkey quotes a line of configuration that it refuses; only its first word is safe to repeat.
fn redacted(line: &str) -> String {
    match line.strip_prefix(">>> '") {
        Some(quoted) => format!("{}:", quoted.split(' ').next().unwrap_or_default()),
        None => line.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn trouble(container: Value) -> Option<String> {
        container_trouble(&serde_json::from_value(container).unwrap())
    }

    #[test]
    fn only_a_repeated_exit_is_trouble() {
        let exited = |restarts: i32| {
            let exit = json!({"reason": "Error", "message": "bye"});
            trouble(json!({"name": "c", "restartCount": restarts, "state": {"terminated": exit}}))
        };
        assert_eq!(exited(0), None);
        assert_eq!(exited(1).as_deref(), Some("keeps exiting (c: Error): bye"));
    }

    #[test]
    fn a_volume_from_a_newer_valkey_is_named_with_its_fix() {
        let log = "1:M 01 Jan 2030 10:00:00.000 # Can't handle RDB format version 81\nReading\nExiting\n";
        let container = json!({
            "state": {"waiting": {"reason": "CrashLoopBackOff"}},
            "lastState": {"terminated": {"message": log}},
        });
        assert_eq!(trouble(container).as_deref(), Some(NEWER_FORMAT));
    }

    #[test]
    fn a_refused_line_is_named_but_not_repeated() {
        let log = "\n*** FATAL CONFIG FILE ERROR ***\nat line 2\n>>> 'requirepass \"hunter2\" x'\nwrong number of arguments\n";
        assert_eq!(last_words(log), "requirepass: wrong number of arguments");
        assert_eq!(
            last_words("1:M 01 Jan 2030 10:00:00.000 # Can't open the log file"),
            "Can't open the log file"
        );
    }
}
