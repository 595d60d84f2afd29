//! The things that the operator can do. Each is safe to repeat.
//!
//! A step for a node goes down the connection on which this pass checked that node's identity, so it
//! cannot reach another process that has since taken the address.

use super::snapshot::{Member, MountRefresh};
use crate::api::ValkeyBackupStatus;
use crate::model::appointment::Appointment;
use crate::model::command::Command;
use crate::model::job::Order;
use crate::model::names::Signer;
use crate::model::reason::Note;
use crate::model::state::Settings;
use crate::model::wire::Wire;

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Creates or updates a StatefulSet. Its pod template is left alone unless `new_template`.
    ApplyShard {
        shard: u32,
        size: u32,
        new_template: bool,
    },
    /// Makes a StatefulSet anew with the spec's claims, which cannot be changed. Its pods run on.
    ReplaceShard {
        shard: u32,
        size: u32,
        new_template: bool,
    },
    DropClaim {
        pod: String,
    },
    DeleteShard {
        shard: u32,
    },
    GrowClaim {
        pod: String,
    },
    RefreshMount {
        pod: String,
        mount: MountRefresh,
    },
    /// Marks a pod as made from the template of this hash.
    Relabel {
        pod: String,
        uid: String,
        hash: String,
    },
    Evict {
        pod: String,
        uid: String,
    },
    /// Like `Evict`, but whatever the disruption budget says.
    Delete {
        pod: String,
        uid: String,
    },
    /// For a pod whose kubelet is gone.
    ForceDelete {
        pod: String,
        uid: String,
    },

    SetWire {
        pod: String,
        wire: Wire,
    },
    Configure {
        pod: String,
        setup: Setup,
    },
    /// For a node that cannot have all of `Configure` yet.
    Revoke {
        pod: String,
        users: Vec<String>,
    },
    /// As `Configure`, but undone unless a new connection then logs in.
    Try {
        pod: String,
        setup: Setup,
    },

    /// Commands of the topology's, in order. They stop at the first that fails.
    Send {
        pod: String,
        commands: Vec<Command>,
        effect: Effect,
    },
    /// Gives `to` a login for `from` and the function libraries that it lacks, then sends `from` the command.
    MoveKeys {
        from: String,
        to: String,
        command: Command,
    },
    /// Sends a replica the command that makes it the primary, and waits until it is.
    Promote {
        pod: String,
        command: Command,
    },

    /// Replaces a shard's record of its primary, and fails unless that still is `previous`.
    Appoint {
        shard: u32,
        previous: Option<Appointment>,
        next: Box<Appointment>,
    },
    /// Has a shard's client Service select this pod alone.
    Route {
        shard: u32,
        pod: String,
    },
    /// One after another, until one fails. The next plan goes on from what it observes.
    InOrder(Vec<Step>),

    /// Creates or updates the Sentinels' StatefulSet, as `ApplyShard` does a shard's.
    ApplySentinels {
        size: u32,
        new_template: bool,
    },
    DeleteSentinels,
    /// Has a Sentinel start again inside its container, once its mount holds this revision.
    RestartSentinel {
        pod: String,
        revision: String,
    },

    /// Gives the Job a login on its nodes, stores its order, and creates it.
    StartJob(Box<Order>),
    DeleteJob {
        job: String,
    },
    /// Takes from a node the login of a Job that has ended.
    DismissJob {
        pod: String,
    },
    /// Tells the pod of a Job that follows a source to catch up and end.
    CutOver {
        pod: String,
    },
    ScheduleBackup {
        name: String,
    },
    RecordBackup {
        name: String,
        uid: String,
        status: Box<ValkeyBackupStatus>,
    },
    /// Deletes a ValkeyBackup, and nothing in a bucket.
    DeleteBackup {
        name: String,
        uid: String,
    },

    /// As `cmctl renew` does. `cause` is recorded on the Certificate, so that it is asked for once.
    Reissue {
        certificate: String,
        cause: String,
    },
    /// Makes the Certificate the owner of its Secret, so that the key goes when it does.
    AdoptSecret {
        certificate: String,
    },
    StartIssuerCheck {
        signer: Signer,
        version: String,
    },
    EndIssuerCheck {
        signer: Signer,
    },
}

/// What a node is to have.
#[derive(Clone, Debug, PartialEq)]
pub struct Setup {
    pub settings: Settings,
    /// What the node records once it has them.
    pub revision: String,
    pub serve_replicas: bool,
}

/// What the core must know of a topology's commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// No role or link changes.
    Harmless,
    ChangesLinks,
    MakesPrimary,
    /// Clients learn of a new primary by it. Such steps go out together where they stand side by side, or a client
    /// that has the news from one would be sent back by another.
    Announces,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Action {
    pub step: Step,
    /// Published once the step has succeeded.
    pub event: Option<Note>,
}

impl From<Step> for Action {
    fn from(step: Step) -> Action {
        Action { step, event: None }
    }
}

impl Step {
    pub(crate) fn evict(member: &Member) -> Step {
        Step::Evict {
            pod: member.name.clone(),
            uid: member.uid().to_owned(),
        }
    }

    pub(crate) fn delete(member: &Member) -> Step {
        Step::Delete {
            pod: member.name.clone(),
            uid: member.uid().to_owned(),
        }
    }

    /// The steps of a sequence, or else this one.
    pub fn parts(&self) -> &[Step] {
        match self {
            Step::InOrder(steps) => steps,
            step => std::slice::from_ref(step),
        }
    }

    /// Whether a sequence takes the two at once.
    pub fn goes_with(&self, next: &Step) -> bool {
        let announces = |step: &Step| {
            matches!(
                step,
                Step::Send {
                    effect: Effect::Announces,
                    ..
                }
            )
        };
        announces(self) && announces(next)
    }

    pub fn announced(self, note: Note) -> Action {
        Action {
            step: self,
            event: Some(note),
        }
    }

    /// Whether the snapshot no longer shows the roles, links and pods once this is done.
    pub(super) fn changes_the_picture(&self) -> bool {
        use Step::*;
        !matches!(
            self,
            GrowClaim { .. }
                | DropClaim { .. }
                | RefreshMount { .. }
                | Relabel { .. }
                | Send {
                    effect: Effect::Harmless,
                    ..
                }
                | ApplySentinels { .. }
                | DeleteSentinels
                | DeleteJob { .. }
                | DismissJob { .. }
                | CutOver { .. }
                | ScheduleBackup { .. }
                | RecordBackup { .. }
                | DeleteBackup { .. }
                | Reissue { .. }
                | AdoptSecret { .. }
                | StartIssuerCheck { .. }
                | EndIssuerCheck { .. }
        )
    }
}
