//! Reads a resource's backups, and what its Jobs need. It dials no bucket and no source: a tenant wrote those addresses.

use std::collections::BTreeMap;

use kube::ResourceExt;
use kube::api::ListParams;

use super::jobs;
use super::reader::{Reader, timestamp};
use crate::api::{self, BackupPhase, ValkeyBackup};
use crate::io::kube::{Api, ApiError};
use crate::io::valkey::Connection;
use crate::model::job::{Location, Progress, Task, Upstream};
use crate::model::keyring::Keyring;
use crate::model::kind::Kind;
use crate::model::names::{DELETION_POLICY, InternalUser, Names, SCHEDULED_LABEL};
use crate::model::reason::{Note, Reason};
use crate::model::state::StoredState;
use crate::plan::snapshot::{Backup, Jobs, Origin, Policy, Snapshot};
use crate::spec::Defaults;
use crate::topology::values::text;

impl Reader<'_> {
    /// What cannot be read here holds back no repair.
    pub(super) async fn jobs(&self, state: &StoredState) -> Jobs {
        self.read_jobs(state).await.unwrap_or_else(|unread| Jobs {
            unread: Some(unread),
            ..Jobs::default()
        })
    }

    async fn read_jobs(&self, state: &StoredState) -> Result<Jobs, Note> {
        let written = self.spec.written.backup.as_ref();
        let mut jobs = Jobs {
            backups: backups(self.api, &self.spec.names, self.backup_names().await?).await?,
            lacks_crd: !self.api.is_installed(Kind::ValkeyBackup),
            ..Jobs::default()
        };
        if let Some(written) = written.filter(|_| jobs.pending_backups().next().is_some()) {
            jobs.bucket = Some(fault_apart(
                self.location(&written.s3, String::new(), "spec.backup.s3").await,
            )?);
        }
        if let Some(written) = self.spec.bootstrap().filter(|_| state.is_bootstrapping()) {
            jobs.origin = Some(fault_apart(self.origin(written).await)?.unwrap_or_else(Origin::Faulty));
        }
        if let Some(attempt) = state.attempt() {
            jobs.load = jobs::read(self.api, &attempt.job).await?;
        }
        Ok(jobs)
    }

    /// While their watch is down, those of the whole namespace, or what is denied.
    async fn backup_names(&self) -> Result<Vec<String>, ApiError> {
        let kind = Kind::ValkeyBackup;
        if self.spec.written.backup.is_none() || self.api.is_watch_up(kind) || !self.api.is_installed(kind) {
            return Ok(self.api.backup_names());
        }
        let all = self.api.list(kind, &ListParams::default()).await?;
        Ok(all
            .into_iter()
            .filter_map(|backup| backup.metadata.name)
            .collect())
    }

    async fn origin(&self, written: &api::Bootstrap) -> Result<Origin, Note> {
        let task = if let Some(server) = &written.replica_of {
            let password = server.password_secret.as_ref().map(|secret| secret.name.as_str());
            self.check_secret(password, "spec.bootstrap.replicaOf.passwordSecret")
                .await?;
            let bundle = server.tls().and_then(|tls| tls.ca_bundle.as_ref());
            Task::Follow(Upstream {
                roots: self
                    .pem_of(bundle, "spec.bootstrap.replicaOf.tls.caBundle")
                    .await?,
                server: server.clone(),
            })
        } else if let Some(api::S3Path { s3, path }) = &written.s3 {
            Task::Restore(self.location(s3, s3.key_of(path), "spec.bootstrap.s3").await?)
        } else {
            return self
                .origin_in(&written.backup.clone().unwrap_or_default().name)
                .await;
        };
        Ok(Origin::Found(Box::new(task)))
    }

    async fn origin_in(&self, name: &str) -> Result<Origin, Note> {
        let Some(backup) = self.api.get::<ValkeyBackup>(name).await? else {
            return Ok(Origin::Faulty(format!(
                "ValkeyBackup {name} does not exist in this namespace. Mend spec.bootstrap.backup, or name its \
                 bucket and path in spec.bootstrap.s3."
            )));
        };
        let status = backup.status.unwrap_or_default();
        Ok(match (status.phase, status.s3.zip(status.path)) {
            (BackupPhase::Completed, Some((s3, path))) => {
                let location = self
                    .location(&s3, path, &format!("ValkeyBackup {name}'s status.s3"))
                    .await?;
                Origin::Found(Box::new(Task::Restore(location)))
            }
            (BackupPhase::Pending | BackupPhase::Running, _) => {
                Origin::Awaited(format!("Waiting for ValkeyBackup {name} to complete."))
            }
            _ => Origin::Faulty(format!(
                "ValkeyBackup {name} has failed. Name another in spec.bootstrap.backup."
            )),
        })
    }

    async fn location(&self, s3: &api::S3, path: String, field: &str) -> Result<Location, Note> {
        self.check_secret(s3.credentials_secret(), &format!("{field}.credentialsSecret"))
            .await?;
        Ok(Location {
            roots: self
                .pem_of(s3.ca_bundle.as_ref(), &format!("{field}.caBundle"))
                .await?,
            s3: s3.clone(),
            path,
        })
    }

    /// Only its metadata is read.
    async fn check_secret(&self, name: Option<&str>, field: &str) -> Result<(), Note> {
        let Some(name) = name else { return Ok(()) };
        match self
            .api
            .get_secret_metadata(&self.spec.names.namespace, name)
            .await?
        {
            Some(_) => Ok(()),
            None => Err(Reason::SecretMissing.note(format!(
                "Secret {name} does not exist. Create it, or mend {field}."
            ))),
        }
    }

    pub(super) async fn deletion_policy(&self, defaults: &Defaults) -> Policy {
        if self.spec.written.deletion_protection != Some(true) {
            return Policy::Present;
        }
        let unseen = if defaults.has_deletion_policy {
            Policy::Present
        } else {
            Policy::Unseen
        };
        for kind in [
            Kind::ValidatingAdmissionPolicy,
            Kind::ValidatingAdmissionPolicyBinding,
        ] {
            if !self.api.watches(kind, "") {
                return unseen;
            }
            match self.api.get_raw(kind, DELETION_POLICY).await {
                Ok(Some(_)) => {}
                Ok(None) => return Policy::Missing,
                Err(_) => return unseen,
            }
        }
        Policy::Present
    }
}

/// Tells what a person must mend from an API server that is away, which must fail no backup.
fn fault_apart<T>(result: Result<T, Note>) -> Result<Result<T, String>, Note> {
    match result {
        Err(note) if matches!(note.reason, Reason::ApiError | Reason::Forbidden) => Err(note),
        result => Ok(result.map_err(|note| note.message)),
    }
}

/// Those of the `candidates` that name this resource, oldest first.
pub async fn backups(api: &Api<'_>, names: &Names, candidates: Vec<String>) -> Result<Vec<Backup>, ApiError> {
    let mut backups = Vec::new();
    for name in candidates {
        let is_ours = |backup: &ValkeyBackup| {
            let source = &backup.spec.source;
            source.kind == names.kind && source.name == names.cluster
        };
        let Some(backup) = api.get::<ValkeyBackup>(&name).await?.filter(is_ours) else {
            continue;
        };
        let (uid, status) = (
            backup.uid().unwrap_or_default(),
            backup.status.clone().unwrap_or_default(),
        );
        // The status names its Job before that is made.
        let job = match status.job.as_ref().filter(|_| !status.phase.has_ended()) {
            Some(job) => jobs::read(api, job).await?,
            None => None,
        };
        backups.push(Backup {
            created_at: timestamp(&backup.metadata.creation_timestamp).unwrap_or_default(),
            is_scheduled: backup.labels().contains_key(SCHEDULED_LABEL),
            name,
            uid,
            status,
            job,
        });
    }
    backups.sort_by_key(|backup| backup.created_at);
    Ok(backups)
}

/// Of the Job that loads the first data, from the node that it shows that on.
pub(super) async fn progress(
    s: &Snapshot,
    keyring: &Keyring,
    connections: &BTreeMap<String, Connection>,
) -> Option<Progress> {
    let attempt = s.state.attempt()?;
    let user = InternalUser::Job.secret_name(&keyring.job_password(&attempt.job));
    let (member, _) = s.nodes().find(|(_, node)| node.internal_users.contains(&user))?;
    let clients = connections
        .get(&member.name)?
        .run(["CLIENT", "LIST", "USER", &user])
        .await;
    Progress::in_client_list(&text(&clients.ok()?))
}
