//! Says why a container does not run.

use serde_json::Value;

use super::reader::text_of;

const NEWER_FORMAT: &str = "cannot read its volume, which a newer Valkey wrote. Set spec.image to that version again. \
    If its shard has a working primary on this version, delete the pod and its volume claim instead.";

/// Worded to stay the same while kubelet goes round its retries, so that it makes one event.
pub fn trouble(container: &Value) -> Option<String> {
    let text = |value: &Value| text_of(value).unwrap_or_default();
    let (name, state) = (text(&container["name"]), &container["state"]);
    let exit = match state["waiting"]["reason"].as_str() {
        Some("ContainerCreating" | "PodInitializing") => return None,
        Some("ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" | "InvalidImageName") => {
            return Some(format!(
                "cannot pull image {}. Check its name and imagePullSecrets.",
                text(&container["image"])
            ));
        }
        Some("CrashLoopBackOff") => &container["lastState"]["terminated"],
        Some(reason) => {
            return Some(format!(
                "cannot start {name}: {reason}: {:.400}",
                text(&state["waiting"]["message"])
            ));
        }
        None => {
            Some(&state["terminated"]).filter(|exit| exit.is_object() && container["restartCount"] != 0)?
        }
    };
    if text(&exit["message"]).contains("Can't handle RDB format version") {
        return Some(NEWER_FORMAT.into());
    }
    Some(format!(
        "keeps exiting ({name}: {}): {:.500}",
        text(&exit["reason"]),
        last_words(&text(&exit["message"]))
    ))
}

/// The end of a log, without Valkey's process id and time on each line.
fn last_words(log: &str) -> String {
    let without_prefix = |line| match str::splitn(line, 7, ' ').collect::<Vec<_>>()[..] {
        [process, _, _, _, _, "#" | "*" | "-" | ".", rest] if process.contains(':') => rest,
        _ => line,
    };
    // Valkey quotes a line of configuration that it refuses; only its first word is safe to repeat.
    let redacted = |line: &str| match line.strip_prefix(">>> '") {
        Some(quoted) => format!("{}:", quoted.split(' ').next().unwrap_or_default()),
        None => line.to_owned(),
    };
    let lines: Vec<_> = log
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(without_prefix)
        .map(redacted)
        .collect();
    lines[lines.len().saturating_sub(2)..].join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_volume_from_a_newer_valkey_is_named_with_its_fix() {
        let log = "1:M 01 Jan 2030 10:00:00.000 # Can't handle RDB format version 81\nReading\nExiting\n";
        let container = serde_json::json!({
            "state": {"waiting": {"reason": "CrashLoopBackOff"}},
            "lastState": {"terminated": {"message": log}},
        });
        assert_eq!(trouble(&container).as_deref(), Some(NEWER_FORMAT));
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
