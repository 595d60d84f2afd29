//! Gives a status to the ValkeyBackups whose source does not exist, and so has no pass.

use std::sync::Arc;

use jiff::Timestamp;
use tracing::warn;

use crate::api::ResourceKind;
use crate::io::act::{delete_job, record_backup};
use crate::io::kube::{Api, ApiError, Store};
use crate::io::observe::backups;
use crate::model::kind::Kind;
use crate::model::names::Names;
use crate::model::owner::{Owner, OwnerKey};
use crate::plan::without_source;

/// A change in a backup or its Job wakes the source, which is then not found, and that leads here again.
pub async fn settle(store: Arc<Store>, source: OwnerKey) {
    let api = store.for_pass(Owner {
        kind: source.kind,
        namespace: source.namespace.clone(),
        name: source.name.clone(),
        uid: String::new(),
    });
    if api.backup_names().is_empty() {
        return;
    }
    match settle_each(&api).await {
        Ok(Left::Nothing) => store.forget(&source),
        Ok(Left::ToWatch) => {}
        Err(error) => warn!(%error, "could not write the status of a backup whose source is gone"),
    }
}

/// Whether what was read must stay cached, so that a change in it is noticed.
enum Left {
    Nothing,
    ToWatch,
}

async fn settle_each(api: &Api<'_>) -> Result<Left, ApiError> {
    let source = api.owner();
    // It may be another operator's, by the selector.
    if api.exists(source.kind, &source.name).await? {
        return Ok(Left::ToWatch);
    }
    let mut kinds = ResourceKind::ALL.into_iter();
    let names = Names {
        kind: kinds
            .find(|kind| Kind::from(*kind) == source.kind)
            .unwrap_or_default(),
        cluster: source.name.clone(),
        ..Names::default()
    };
    let described = format!("{} {}", source.kind, source.name);
    let mut left = Left::Nothing;
    let all = backups(api, &names, api.backup_names()).await?;
    for backup in all.iter().filter(|backup| !backup.status.phase.has_ended()) {
        match without_source(backup, &described, Timestamp::now()) {
            None => left = Left::ToWatch,
            Some(status) if status == backup.status => {}
            Some(status) => {
                record_backup(api, &backup.name, &backup.uid, &status).await?;
                if backup.job.as_ref().is_some_and(|job| !job.has_ended()) {
                    delete_job(api, &names.backup_job(&backup.uid)).await?;
                }
            }
        }
    }
    Ok(left)
}
