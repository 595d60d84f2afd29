//! Gives a running node its settings and users.

use std::collections::BTreeMap;

use super::nodes::Target;
use super::{Actor, Failure};
use crate::io::valkey::{CONNECT_TIMEOUT, CommandError};
use crate::model::reason::Reason;
use crate::model::state::REQUIREPASS;
use crate::plan::Setup;
use crate::plan::snapshot::Rejection;
use crate::render::instructions::Instruction;

impl Actor<'_> {
    pub(super) async fn configure(&self, pod: &str, setup: &Setup) -> Result<(), Failure> {
        let target = self.node(pod)?;
        target.follow(target.instructor.give(setup)).await?;
        target.follow(target.instructor.confirm(setup)).await
    }

    /// The open connection outlives a setting that refuses new ones, and is the only way to undo it.
    pub(super) async fn try_out(&self, pod: &str, setup: &Setup) -> Result<(), Failure> {
        let target = self.node(pod)?;
        let address = target
            .member
            .ip()
            .ok_or_else(|| Failure::NotYet(format!("{pod} has no address")))?;
        let before = target.values_replaced_by(&setup.settings.config).await?;
        target.follow(target.instructor.give(setup)).await?;
        if !before.is_empty()
            && let Err(why) = self.seen.dialer.dial(address, CONNECT_TIMEOUT).await
        {
            let changed = before.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            let message = format!(
                "With the change to spec.config ({changed:.300}), {pod} let no new connection in: {why}. \
                 It has its old values back, and no other node gets the new ones. Take the change back."
            );
            target
                .connection
                .set_config(before)
                .await
                .map_err(|error| target.not_yet(error))?;
            let rejection = target.rejection(setup.settings.config_id(), message);
            return Err(Failure::Rejected(Rejection {
                locked_out: true,
                ..rejection
            }));
        }
        target.follow(target.instructor.confirm(setup)).await
    }
}

impl Target<'_> {
    pub(super) async fn revoke(&self, users: &[String]) -> Result<(), Failure> {
        self.follow(self.instructor.revoke(users)).await
    }

    pub(super) async fn follow(&self, instructions: Vec<Instruction>) -> Result<(), Failure> {
        for instruction in instructions {
            match instruction {
                Instruction::Send(command) => self.send(&command).await?,
                Instruction::Offer {
                    command,
                    subject,
                    what,
                } => {
                    let answer = self.connection.send(&command).await;
                    answer.map_err(|error| self.refusal(subject, &what, error))?;
                }
                Instruction::WhileDefaultIsLocked(command) => {
                    let is_open = self.connection.default_is_open().await;
                    if !is_open.map_err(|error| self.not_yet(error))? {
                        self.send(&command).await?;
                    }
                }
            }
        }
        Ok(())
    }

    /// The node's present values of the settings that `config` changes.
    async fn values_replaced_by(
        &self,
        config: &BTreeMap<String, String>,
    ) -> Result<BTreeMap<String, String>, Failure> {
        if config.is_empty() {
            return Ok(BTreeMap::new());
        }
        let names: Vec<&str> = config.keys().map(String::as_str).collect();
        let mut present = self
            .connection
            .get_config(&names)
            .await
            .map_err(|error| self.not_yet(error))?;
        present.retain(|name, value| name != REQUIREPASS && config.get(name) != Some(value));
        Ok(present)
    }

    fn refusal(&self, subject: String, what: &str, error: CommandError) -> Failure {
        match error {
            CommandError::Refused(why) if !why.starts_with("BUSY") && !why.starts_with("LOADING") => {
                let message = format!("Valkey refuses {what}: {why}. Nodes keep what they had.");
                Failure::Rejected(self.rejection(subject, message))
            }
            error => self.not_yet(error),
        }
    }

    fn rejection(&self, subject: String, message: String) -> Rejection {
        Rejection {
            subject,
            locked_out: false,
            pod_uid: self.member.uid().to_owned(),
            note: Reason::SettingRejected.note(message),
            at: self.observed_at,
        }
    }
}
