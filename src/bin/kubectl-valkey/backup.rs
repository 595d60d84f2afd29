//! `backup`: makes a ValkeyBackup, and follows it to its end.

use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use kube::api::PostParams;
use valkey_tls_operator::api::{
    BackupPhase, BackupSource, ValkeyBackup, ValkeyBackupSpec, ValkeyBackupStatus,
};

use crate::args::{Backup, Manner};
use crate::connect::{Connection, as_plugin};
use crate::console::Console;
use crate::job_log::JobLog;
use crate::order::Order;
use crate::outcome::{Exit, Failure, Outcome};
use crate::summary::Summary;
use crate::{lookup, output, time};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// A running operator writes a status well within this.
const LONG_SILENCE: Duration = Duration::from_secs(10);
const NOT_TAKEN_UP: &str = "The operator has not taken it up. Is it running, and watching this namespace?";

pub async fn run(connection: &Connection, args: &Backup) -> Outcome<Exit> {
    let manner = Manner {
        wait: args.change.manner.wait && !args.no_wait,
        ..args.change.manner
    };
    let summary = Summary::new(
        &lookup::find(connection, &args.change.name).await?,
        Timestamp::now(),
    );
    let bucket = bucket_of(&summary)?;
    summary.require_awake()?;
    if manner.dry_run {
        return Order::only(format!("back up {} to bucket {bucket}", summary.name)).print(manner.output);
    }

    let mut backup = create(connection, &summary, args.backup_name.as_deref()).await?;
    let name = backup.name_any();
    let mut console = Console::new(&manner);
    console.tell(&format!("Made ValkeyBackup {name} of {}", summary.name));
    if manner.wait {
        let following = follow(connection, &name, &mut console);
        let in_time = tokio::time::timeout(time::limit(manner.timeout), following).await;
        backup = in_time.map_err(|_| timed_out(&name))??;
    }
    if let Some(format) = manner.output {
        output::print(&output::serialise(format, &backup)?);
    }
    match backup.status {
        Some(status) if status.phase == BackupPhase::Failed => {
            let cause = status.message.unwrap_or_default();
            Err(Failure::new(
                Exit::Negative,
                format!("backup {name} failed. {cause}"),
            ))
        }
        _ => Ok(Exit::Success),
    }
}

fn bucket_of(summary: &Summary) -> Outcome<&str> {
    match &summary.spec.written.backup {
        Some(backup) => Ok(&backup.s3.bucket),
        None => Err(Failure::error(format!(
            "{} has no spec.backup, which says where backups go. Add it: {}",
            summary.name,
            summary.patch_command(r#"{"backup":{"s3":{"bucket":"BUCKET","credentialsSecret":"SECRET"}}}"#)
        ))),
    }
}

async fn create(connection: &Connection, summary: &Summary, name: Option<&str>) -> Outcome<ValkeyBackup> {
    let source = BackupSource {
        kind: summary.kind,
        name: summary.name.clone(),
    };
    let mut backup = ValkeyBackup::new("", ValkeyBackupSpec { source });
    backup.metadata.name = name.map(str::to_owned);
    backup.metadata.generate_name = name.is_none().then(|| format!("{}-", summary.name));
    let params = PostParams {
        field_manager: as_plugin().field_manager,
        ..PostParams::default()
    };
    let action = format!("make a ValkeyBackup in {}", connection.namespace);
    connection
        .call(&action, connection.api().create(&params, &backup))
        .await
}

/// Gives the backup once it has completed or failed.
async fn follow(connection: &Connection, name: &str, console: &mut Console<'_>) -> Outcome<ValkeyBackup> {
    let mut log = JobLog::default();
    let mut last_news = None;
    loop {
        let backup = match connection.get::<ValkeyBackup>(name).await {
            Ok(backup) => backup,
            Err(failure) if failure.is_transient => {
                tell_once(
                    console,
                    &mut last_news,
                    format!("Trying again: {}", failure.message),
                );
                tokio::time::sleep(POLL_INTERVAL).await;
                continue;
            }
            Err(failure) => return Err(failure),
        };
        if let Some(line) = news(backup.status.as_ref(), console.silent_for()) {
            tell_once(console, &mut last_news, line);
        }
        let status = backup.status.clone().unwrap_or_default();
        if let Some(job) = &status.job {
            for line in log.new_lines(connection, job).await {
                console.tell(&line);
            }
        }
        if status.phase == BackupPhase::Completed {
            tell_result(console, &status);
        }
        if status.phase.has_ended() {
            return Ok(backup);
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

/// What is true of a backup that has not ended.
fn news(status: Option<&ValkeyBackupStatus>, silence: Duration) -> Option<String> {
    let Some(status) = status else {
        return (silence >= LONG_SILENCE).then(|| NOT_TAKEN_UP.to_owned());
    };
    match (status.phase, &status.message, &status.job) {
        (BackupPhase::Pending | BackupPhase::Running, Some(message), _) => {
            Some(format!("{:?}: {message}", status.phase))
        }
        (BackupPhase::Running, None, Some(job)) => Some(format!("Running as Job {job}")),
        _ => None,
    }
}

fn tell_once(console: &mut Console, last: &mut Option<String>, line: String) {
    if last.as_ref() != Some(&line) {
        console.tell(&line);
        *last = Some(line);
    }
}

fn tell_result(console: &mut Console, status: &ValkeyBackupStatus) {
    // Such as that retention failed.
    if let Some(message) = &status.message {
        console.tell(message);
    }
    console.tell(&format!(
        "Done: {}, {}, in s3://{}/{}",
        output::keys(status.keys.unwrap_or(0)),
        output::bytes(status.size.unwrap_or(0)),
        status.s3.as_ref().map_or("", |s3| &s3.bucket),
        status.path.as_deref().unwrap_or_default(),
    ));
}

fn timed_out(name: &str) -> Failure {
    let message = format!("timed out. The backup goes on: see kubectl get vkb {name} -o wide");
    Failure::new(Exit::TimedOut, message)
}
