//! The events of a resource and of its objects.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event;
use kube::api::ListParams;
use valkey_tls_operator::model::names::Names;

use crate::connect::Connection;
use crate::outcome::Outcome;

/// Oldest first.
pub async fn about(connection: &Connection, names: &Names) -> Outcome<Vec<Event>> {
    let mut events = connection.list::<Event>(&ListParams::default()).await?;
    events.retain(|event| is_ours(event, names));
    events.sort_by_key(time_of);
    Ok(events)
}

fn is_ours(event: &Event, names: &Names) -> bool {
    let name = event.involved_object.name.as_deref().unwrap_or_default();
    let is_our_pod = |pod: &str| names.place_of(pod).is_some();
    match event.involved_object.kind.as_deref() {
        Some("Pod") => {
            is_our_pod(name)
                || name
                    .rsplit_once('-')
                    .is_some_and(|(job, _)| is_our_job(job, names))
        }
        Some("Job") => is_our_job(name, names),
        Some("PersistentVolumeClaim") => name.strip_prefix("data-").is_some_and(is_our_pod),
        Some("StatefulSet") => is_our_pod(&format!("{name}-0")),
        Some("Certificate") => {
            [names.certificate(), names.peer_certificate(), names.internal_ca()].contains(&name.to_owned())
        }
        Some("Issuer") => name == names.internal_ca(),
        Some(kind) => kind == names.kind.to_string() && name == names.cluster,
        None => false,
    }
}

/// Such as `valkey-c-backup-0a1b2c3d`.
fn is_our_job(name: &str, names: &Names) -> bool {
    // The names of two Jobs of one task differ only in the id at their end.
    fn shape(job: &str) -> Option<(&str, usize)> {
        job.rsplit_once('-').map(|(stem, id)| (stem, id.len()))
    }
    let samples = [names.backup_job(""), names.load_job(Timestamp::UNIX_EPOCH)];
    samples.iter().any(|sample| shape(sample) == shape(name))
}

pub fn time_of(event: &Event) -> Timestamp {
    let last = event.last_timestamp.as_ref().map(|time| time.0);
    let first = event.event_time.as_ref().map(|time| time.0);
    last.or(first).unwrap_or_default()
}
