//! Carries out a [`Plan`]. It decides nothing.

mod cert_manager;
mod configure;
mod injections;
mod jobs;
mod leadership;
mod nodes;
mod objects;
mod sentinels;
mod successor;

use futures::future::{BoxFuture, join_all};
use tracing::debug;

pub use self::cert_manager::renewal_patch;
pub use self::jobs::{delete_job, record_backup};
use crate::io::kube::{Api, ApiError};
use crate::io::observe::{Observation, Recollection};
use crate::model::kind::Kind;
use crate::model::names;
use crate::model::reason::Note;
use crate::plan::snapshot::Rejection;
use crate::plan::{Action, Plan, Step, failed_reloads};
use crate::render::Renderer;
use crate::status::Outcome;

/// The HTTP code of an eviction that the disruption budget does not allow yet.
const BUDGET_FORBIDS: u16 = 429;
const REMEMBERED_REJECTIONS: usize = 256;

/// Why a write or a command did not go through.
#[derive(Debug)]
pub enum Failure {
    /// The world moved on, or is not ready. The next pass plans again.
    NotYet(String),
    Fault(Note),
    /// A node does not take a setting or a user.
    Rejected(Rejection),
}

impl From<ApiError> for Failure {
    fn from(error: ApiError) -> Failure {
        if error.is_race() || error.code == BUDGET_FORBIDS {
            Failure::NotYet(error.to_string())
        } else {
            Failure::Fault(error.note())
        }
    }
}

pub struct Actor<'a> {
    api: &'a Api<'a>,
    renderer: Renderer<'a>,
    seen: &'a Observation,
    plan: &'a Plan,
}

impl<'a> Actor<'a> {
    pub fn new(api: &'a Api<'a>, seen: &'a Observation, plan: &'a Plan) -> Actor<'a> {
        let renderer = Renderer {
            spec: &seen.snapshot.spec,
            uid: &api.owner().uid,
        };
        Actor {
            api,
            renderer,
            seen,
            plan,
        }
    }

    /// Stores what pods start with. No step of the plan may be taken unless this succeeds.
    pub async fn store(&self, recollection: &mut Recollection) -> Result<(), Failure> {
        if !self.plan.stores_state {
            return Ok(());
        }
        self.store_credentials().await?;
        self.store_state(recollection).await
    }

    pub async fn act(&self, recollection: &mut Recollection) -> Outcome {
        let (snapshot, keyring) = (&self.seen.snapshot, &self.seen.keyring);
        let objects = self.renderer.supporting_objects(snapshot, self.plan, keyring);
        let writes = join_all(objects.iter().map(|object| self.ensure(object)));
        // Side by side, so that nothing stands between storing a bus switch and making it.
        let (written, injected, taken) = futures::join!(writes, self.inject(), self.take_stages());

        let mut outcome = Outcome {
            events: self.plan.news.clone(),
            ..Outcome::default()
        };
        for (object, result) in objects.iter().zip(written) {
            match result {
                Ok(changed) => outcome.asked_for_certificate |= changed && object.kind == Kind::Certificate,
                Err(failure) => note_failure(failure, &mut outcome, recollection),
            }
        }
        injections::note(injected, &mut outcome, recollection);
        let mut failed = Vec::new();
        for (action, result) in taken {
            match result {
                Ok(()) => {
                    outcome.asked_for_certificate |= matches!(action.step, Step::Reissue { .. });
                    outcome.events.extend(action.event.clone());
                }
                Err(failure) => {
                    failed.push(&action.step);
                    note_failure(failure, &mut outcome, recollection);
                }
            }
        }
        recollection.failed_reloads = failed_reloads(snapshot, failed.into_iter());
        outcome
    }

    async fn take_stages(&self) -> Vec<(&'a Action, Result<(), Failure>)> {
        let mut results = Vec::new();
        for stage in &self.plan.stages {
            results.extend(
                stage
                    .iter()
                    .zip(join_all(stage.iter().map(|action| self.take(&action.step))).await),
            );
        }
        results
    }

    fn take_in_order<'b>(&'b self, steps: &'b [Step]) -> BoxFuture<'b, Result<(), Failure>> {
        Box::pin(async move {
            for together in steps.chunk_by(Step::goes_with) {
                let results = join_all(together.iter().map(|step| self.take(step))).await;
                results.into_iter().collect::<Result<(), Failure>>()?;
            }
            Ok(())
        })
    }

    async fn take(&self, step: &Step) -> Result<(), Failure> {
        debug!(step = summary(step), "taking a step");
        match step {
            Step::ApplyShard {
                shard,
                size,
                new_template,
            } => self.apply_shard(*shard, *size, *new_template).await,
            Step::ReplaceShard {
                shard,
                size,
                new_template,
            } => self.replace_shard(*shard, *size, *new_template).await,
            Step::DropClaim { pod } => {
                self.delete(Kind::PersistentVolumeClaim, &names::claim_of(pod))
                    .await
            }
            Step::DeleteShard { shard } => {
                self.delete(Kind::StatefulSet, &self.renderer.spec.names.shard(*shard))
                    .await
            }
            Step::GrowClaim { pod } => self.grow_claim(pod).await,
            Step::RefreshMount { pod, mount } => self.refresh_mount(pod, mount).await,
            Step::Relabel { pod, uid, hash } => self.relabel(pod, uid, hash).await,
            Step::Evict { pod, uid } => Ok(self.api.evict(pod, uid).await?),
            Step::Delete { pod, uid } => Ok(self.api.delete(Kind::Pod, pod, uid, None).await?),
            Step::ForceDelete { pod, uid } => Ok(self.api.delete(Kind::Pod, pod, uid, Some(0)).await?),

            Step::SetWire { pod, wire } => self.node(pod)?.set_wire(wire).await,
            Step::Configure { pod, setup } => self.configure(pod, setup).await,
            Step::Revoke { pod, users } => self.node(pod)?.revoke(users).await,
            Step::Try { pod, setup } => self.try_out(pod, setup).await,
            Step::Send { pod, commands, .. } => self.node(pod)?.send_all(commands).await,
            Step::MoveKeys { from, to, command } => self.move_keys(from, to, command).await,
            Step::Promote { pod, command } => self.node(pod)?.promote(command).await,

            Step::Appoint {
                shard,
                previous,
                next,
            } => self.appoint(*shard, previous.as_ref(), next).await,
            Step::Route { shard, pod } => self.route(*shard, pod).await,
            Step::InOrder(steps) => self.take_in_order(steps).await,

            Step::ApplySentinels { size, new_template } => self.apply_sentinels(*size, *new_template).await,
            Step::DeleteSentinels => {
                self.delete(Kind::StatefulSet, &self.renderer.spec.names.sentinels())
                    .await
            }
            Step::RestartSentinel { pod, revision } => self.node(pod)?.restart_sentinel(revision).await,

            Step::StartJob(order) => self.start_job(order).await,
            Step::DeleteJob { job } => Ok(delete_job(self.api, job).await?),
            Step::DismissJob { pod } => self.dismiss_job(pod).await,
            Step::CutOver { pod } => self.cut_over(pod).await,
            Step::ScheduleBackup { name } => self.schedule_backup(name).await,
            Step::RecordBackup { name, uid, status } => Ok(record_backup(self.api, name, uid, status).await?),
            Step::DeleteBackup { name, uid } => {
                Ok(self.api.delete(Kind::ValkeyBackup, name, uid, None).await?)
            }

            Step::Reissue { certificate, cause } => self.reissue(certificate, cause).await,
            Step::AdoptSecret { certificate } => self.adopt_secret(certificate).await,
            Step::StartIssuerCheck { signer, version } => self.start_issuer_check(*signer, version).await,
            Step::EndIssuerCheck { signer } => {
                self.delete(
                    Kind::CertificateRequest,
                    &self.renderer.spec.names.check_of(*signer),
                )
                .await
            }
        }
    }
}

fn note_failure(failure: Failure, outcome: &mut Outcome, recollection: &mut Recollection) {
    match failure {
        Failure::NotYet(why) => {
            debug!(why, "a step has to wait");
            outcome.retry = true;
        }
        Failure::Fault(note) => outcome.failures.push(note),
        Failure::Rejected(rejection) => {
            outcome.failures.push(rejection.note.clone());
            let rejections = &mut recollection.rejections;
            rejections.retain(|earlier| earlier.subject != rejection.subject);
            rejections.insert(0, rejection);
            rejections.truncate(REMEMBERED_REJECTIONS);
        }
    }
}

/// For the log. Settings may hold a password.
fn summary(step: &Step) -> String {
    match step {
        Step::Configure { pod, setup } => format!("Configure {pod} with {:.16}", setup.revision),
        Step::Try { pod, setup } => format!("Try {:.16} on {pod}", setup.revision),
        Step::StartJob(order) => format!("Start Job {}", order.job),
        Step::InOrder(steps) => format!("{} in order", steps.len()),
        step => format!("{step:?}"),
    }
}
