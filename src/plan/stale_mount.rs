//! A pod sees new files only once its kubelet has refreshed the mount. If that kubelet has stopped, the node
//! runs on without them, and must not take its shard with it when its certificate expires.

use jiff::{SignedDuration, Timestamp};

use super::{Failover, Health, Plan, Step, due};
use crate::reason::{Note, Reason};
use crate::serving::{Serving, later};
use crate::snapshot::{Member, Snapshot};
use crate::topology::Node;

/// A working kubelet takes about a second.
const SHORTEST_WAIT: SignedDuration = SignedDuration::from_secs(3);
/// Unprompted, it takes up to 90 s.
pub const UNPROMPTED_WAIT: SignedDuration = SignedDuration::from_mins(2);
const REPORT_AFTER: SignedDuration = SignedDuration::from_secs(30);

/// Whether a container that starts now would see the stored files. One that does not answer may be about
/// to start, from a mount that kubelet has yet to refresh.
pub fn none_can_start_behind(s: &Snapshot) -> bool {
    s.members().all(|member| member.node.is_ok()) || s.now >= all_mounted_at(&s.serving)
}

pub fn all_mounted_at(serving: &Serving) -> Timestamp {
    later(serving.files_changed_at.unwrap_or_default(), UNPROMPTED_WAIT)
}

/// Once kubelet has had the time to refresh a mount by itself, prompting it again is of no use.
pub fn is_worth_prompting(s: &Snapshot, serving: &Serving, member: &Member) -> bool {
    s.now < later(offered_since(serving, member), UNPROMPTED_WAIT)
}

/// For a member that has yet to load its files. Kubernetes calls a pod not Ready once its kubelet is silent.
pub fn problem(s: &Snapshot, serving: &Serving, member: &Member) -> Option<Note> {
    (!member.is_ready() && s.now >= later(offered_since(serving, member), REPORT_AFTER)).then(|| {
        Reason::MountStale.note(format!(
            "{} runs, but does not see the new files of Secret {}. Check the kubelet of its Kubernetes node. \
             The other nodes go on without it before their certificate expires.",
            member.name,
            s.spec.names.serving_secret()
        ))
    })
}

/// From the last call on, a primary that cannot load its files gives way to a replica that has.
pub fn hand_over(s: &Snapshot, health: &Health, plan: &mut Plan) {
    let Some(files) = plan.serving.wire().filter(|wire| wire.transport.has_tls()).map(|wire| wire.files)
    else {
        return;
    };
    for shard in &s.shards {
        let Some((member, primary)) = health.primary(shard).filter(|(_, node)| node.wire.files != files)
        else {
            continue;
        };
        let Some(identity) = due::identity_of(&plan.serving, primary) else { continue };
        let due = later(identity.last_call().max(offered_since(&plan.serving, member)), SHORTEST_WAIT);
        plan.wake_by(s.now, due);
        let can_lead = |(heir, node): &(&Member, &Node)| {
            node.wire.files == files && node.follows(primary.id()) && node.link_up && !heir.is_terminating()
        };
        let is_safe = s.now >= due && !member.is_terminating() && health.is_not_overrated(primary);
        if let Some((heir, _)) = shard.nodes().find(can_lead).filter(|_| is_safe) {
            let note = Reason::FailingOver.note(format!(
                "Promoting {}, as {} does not load the files that replace its certificate.",
                heir.name, member.name
            ));
            plan.take(Step::Promote { pod: heir.name.clone(), how: Failover::Graceful }, note);
        }
    }
}

/// Since when the member could have loaded the present files.
fn offered_since(serving: &Serving, member: &Member) -> Timestamp {
    serving.files_changed_at.max(member.pod.as_ref().and_then(|pod| pod.running_since)).unwrap_or_default()
}
