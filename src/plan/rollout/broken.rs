//! Replaces pods that never came up on a template that has since been mended or reverted. They are of no use
//! to their shard, so nothing delays that.

use jiff::SignedDuration;

use super::due::{self, Cause};
use crate::model::reason::Reason;
use crate::model::time::later;
use crate::plan::snapshot::{Member, Shard, Snapshot};
use crate::plan::{Plan, Roster, Step};

/// How long a replica on an old template may take to sync before the template is blamed.
const SYNC_PATIENCE: SignedDuration = SignedDuration::from_mins(1);

pub fn replace(s: &Snapshot, roster: &Roster, plan: &mut Plan) {
    if !due::templates_are_known(s) {
        return;
    }
    for shard in &s.shards {
        for member in shard.staying() {
            let is_outdated = due::restart_cause(s, &plan.state, member) == Some(Cause::Template);
            if is_outdated && (cannot_start(member) || cannot_sync(s, roster, shard, member)) {
                let message = format!(
                    "Replacing {}, which never came up on its old template.",
                    member.name
                );
                plan.take(Step::evict(member), Reason::Restarting.note(message));
            }
        }
    }
}

fn cannot_start(member: &Member) -> bool {
    member.trouble().is_some() && member.node.is_err() && !member.is_silent()
}

fn cannot_sync(s: &Snapshot, roster: &Roster, shard: &Shard, member: &Member) -> bool {
    let Some((leader, primary)) = roster.sound_primary(shard) else {
        return false;
    };
    let Some(unready_since) = member.pod.as_ref().and_then(|pod| pod.unready_since) else {
        return false;
    };
    let is_spare = primary.is_primary() || member.node.as_ref().is_ok_and(|node| node.keys == 0);
    leader.name != member.name && is_spare && s.now >= later(unready_since, SYNC_PATIENCE)
}
