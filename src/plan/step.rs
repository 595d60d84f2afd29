//! The things that the operator can do. Each is safe to repeat.
//!
//! A step for a node goes down the connection on which this pass checked that node's identity, so it
//! cannot reach another process that has since taken the address.

use std::net::IpAddr;

use crate::model::reason::Note;
use crate::model::state::Settings;
use crate::model::wire::Wire;
use crate::plan::snapshot::{Member, MountRefresh, Snapshot};
use crate::topology::{Node, NodeId, Slots};

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Creates or updates a StatefulSet. Its pod template is left alone unless `new_template`.
    ApplyShard {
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
        settings: Settings,
        revision: String,
        serve_replicas: bool,
    },
    /// For a node that cannot have all of `Configure` yet.
    Revoke {
        pod: String,
        users: Vec<String>,
    },
    /// As `Configure`, but undone unless a new connection then logs in.
    Try {
        pod: String,
        settings: Settings,
        revision: String,
        serve_replicas: bool,
    },
    Meet {
        pod: String,
        ip: IpAddr,
    },
    Replicate {
        pod: String,
        primary: NodeId,
    },
    Forget {
        pod: String,
        node: NodeId,
    },
    /// `miscredited` are those of the slots that the node still takes for another's.
    /// `epoch` is for a node that knows no other yet. Any other raises its own.
    AssignSlots {
        pod: String,
        slots: Slots,
        miscredited: Slots,
        epoch: Option<u64>,
    },
    PingEagerly {
        pod: String,
        on: bool,
    },
    BumpEpoch {
        pod: String,
    },
    /// The receiver first gets the function libraries that it lacks.
    MigrateSlots {
        pod: String,
        slots: Slots,
        to: NodeId,
    },
    /// Makes a replica its shard's primary.
    Promote {
        pod: String,
        how: Failover,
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
        version: String,
    },
    EndIssuerCheck,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failover {
    /// The primary pauses writes until the replica has them all.
    Graceful,
    /// The primary is gone, and the other primaries vote.
    Force,
    /// Too few primaries are left to vote.
    Takeover,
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
    /// The claim needs the newest epoch, or a peer that has missed a migration would take the slots away again.
    pub(super) fn assign(s: &Snapshot, member: &Member, node: &Node, slots: Slots) -> Step {
        let views = s
            .nodes()
            .flat_map(|(_, any)| any.peers.iter().chain([&any.myself]));
        let newest = views.map(|view| view.epoch).max().unwrap_or(0);
        let epoch = (node.peers.is_empty() && node.myself.epoch == 0)
            .then(|| newest.saturating_add(u64::from(member.shard) + 1));
        let miscredited = slots.within(&node.assigned_slots());
        Step::AssignSlots {
            pod: member.name.clone(),
            slots,
            miscredited,
            epoch,
        }
    }

    pub(super) fn evict(member: &Member) -> Step {
        Step::Evict {
            pod: member.name.clone(),
            uid: member.uid().to_owned(),
        }
    }

    pub(super) fn announced(self, note: Note) -> Action {
        Action {
            step: self,
            event: Some(note),
        }
    }

    pub(super) fn changes_the_picture(&self) -> bool {
        use Step::*;
        !matches!(
            self,
            GrowClaim { .. }
                | DropClaim { .. }
                | RefreshMount { .. }
                | Relabel { .. }
                | PingEagerly { .. }
                | Reissue { .. }
                | AdoptSecret { .. }
                | StartIssuerCheck { .. }
                | EndIssuerCheck
        )
    }
}
