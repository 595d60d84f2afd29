//! All that the core knows of roles and safety: plain data, from the topology.

use super::snapshot::{Member, Shard, Snapshot};
use crate::model::node::{Node, Role};
use crate::model::reason::Note;

#[derive(Clone, Debug, Default)]
pub struct Roster {
    /// One for each shard of the snapshot.
    pub groups: Vec<Group>,
    /// Every key has a primary among the nodes that answered.
    pub is_formed: bool,
    /// Clients can use every key.
    pub is_available: bool,
    /// Keys are on their way from one primary to another.
    pub is_moving_keys: bool,
    /// Where primaries were that did not answer, and that nobody has succeeded. They may lie beyond the shards.
    pub absent_primaries: Vec<Place>,
    /// How many Sentinels are in touch with enough others for a failover.
    pub sentinels_in_touch: u32,
    /// Those that did not answer, and may only be starting again inside their containers.
    pub restarting_sentinels: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub shard: u32,
    pub ordinal: u32,
}

/// The topology's verdict on one shard.
#[derive(Clone, Debug, Default)]
pub struct Group {
    /// The ordinal of its one primary or, in a new shard, of the node that will be.
    pub primary: Option<u32>,
    /// One for each member.
    pub members: Vec<Standing>,
    /// Clients can use it.
    pub is_available: bool,
    /// A switch that cannot wait would do no harm now.
    pub may_switch_at_once: bool,
    /// It has no primary, while keys are missing that may be its own.
    pub lacks_its_keys: bool,
    /// The spec no longer has it, and it has no keys that must be kept.
    pub is_drained: bool,
    /// It has an address of its own, at which no client could reach it yet.
    pub is_new: bool,
}

/// The topology's verdict on one member.
#[derive(Clone, Debug, Default)]
pub struct Standing {
    /// It has a full copy of its shard, is not stopping, and is known as such to all who must know.
    pub is_sound: bool,
    /// Why a planned switch to this sound replica has to wait.
    pub may_not_lead: Option<Note>,
    /// It is out of touch with its primary, though its pod may be Ready.
    pub is_cut_off: bool,
    /// Whatever it says of itself, clients are not to take it for a primary or a replica.
    pub has_no_role: bool,
    /// Copying it would cost no replica its data.
    pub may_serve_replicas: bool,
    /// It did not answer, and may be a primary.
    pub may_lead_unseen: bool,
    /// It did not answer, but this very server has answered before.
    pub has_answered_before: bool,
}

/// For what the topology says nothing of. Unknown never counts as safe.
static UNKNOWN_GROUP: Group = Group {
    primary: None,
    members: Vec::new(),
    is_available: false,
    may_switch_at_once: false,
    lacks_its_keys: false,
    is_drained: false,
    is_new: false,
};
static UNKNOWN_MEMBER: Standing = Standing {
    is_sound: false,
    may_not_lead: None,
    is_cut_off: false,
    has_no_role: false,
    may_serve_replicas: false,
    may_lead_unseen: false,
    has_answered_before: false,
};

impl Roster {
    pub fn group(&self, shard: u32) -> &Group {
        self.groups.get(shard as usize).unwrap_or(&UNKNOWN_GROUP)
    }

    pub fn standing(&self, member: &Member) -> &Standing {
        let members = &self.group(member.shard).members;
        members.get(member.ordinal as usize).unwrap_or(&UNKNOWN_MEMBER)
    }

    pub fn is_sound(&self, member: &Member) -> bool {
        self.standing(member).is_sound
    }

    /// What clients may take it for. `None` if that is not known.
    pub fn role_of(&self, member: &Member) -> Option<Role> {
        if self.standing(member).has_no_role || member.is_sentinel() {
            return Some(Role::Unplaced);
        }
        Some(member.node.as_ref().ok()?.role.clone())
    }

    /// Whether the shard can spare any one of its members, given that it has more than one.
    pub fn is_whole(&self, shard: &Shard) -> bool {
        shard.members.iter().all(|member| self.is_sound(member))
    }

    /// Whether every member is sound, but for those that cannot come.
    pub fn is_at_rest(&self, s: &Snapshot) -> bool {
        s.members()
            .all(|member| self.is_sound(member) || member.is_failing(s.now))
    }

    pub fn primary<'a>(&self, shard: &'a Shard) -> Option<(&'a Member, &'a Node)> {
        let ordinal = self.group(shard.index).primary?;
        shard.members.get(ordinal as usize)?.answered()
    }

    pub fn sound_primary<'a>(&self, shard: &'a Shard) -> Option<(&'a Member, &'a Node)> {
        self.primary(shard).filter(|(member, _)| self.is_sound(member))
    }

    /// The sound replicas that are staying, by ordinal.
    pub fn sound_replicas<'a>(&self, shard: &'a Shard) -> impl Iterator<Item = (&'a Member, &'a Node)> {
        shard
            .staying()
            .filter_map(Member::answered)
            .filter(|(member, node)| node.is_replica() && self.is_sound(member))
    }
}
