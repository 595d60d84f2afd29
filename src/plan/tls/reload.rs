//! Brings running nodes in line with the serving Secret, with `CONFIG SET` and no restart.

use jiff::SignedDuration;

use super::stale_mount;
use crate::model::digest;
use crate::model::node::Node;
use crate::model::reason::{Note, Reason};
use crate::model::state::StoredState;
use crate::model::wire::Wire;
use crate::plan::rollout::due::{self, Delivery};
use crate::plan::snapshot::{Member, MountRefresh, Snapshot};
use crate::plan::{Action, Plan, Step};

/// kubelet may refresh a mount just before its own copy of the Secret changes, and then needs asking again.
const REFRESH_AGAIN_AFTER: SignedDuration = SignedDuration::from_millis(1500);

pub fn plan(s: &Snapshot, plan: &mut Plan) {
    let Some(wire) = plan.state.wire() else { return };
    follow_mounts(s, &wire, plan);
    let revision = plan.state.revision_of(&plan.state.settings);
    let mut actions = Vec::new();
    let mut behind = Vec::new();
    for reload in reloads(s, &wire, plan) {
        if reload.delivery != Delivery::Done {
            plan.outdated.insert(reload.member.name.clone());
        }
        if let Some(action) = reload.action(&wire, &revision) {
            actions.push(action);
            behind.push(reload.member.name.clone());
            plan.problems.extend(stale_mount::problem(s, reload.member));
        }
    }
    actions.extend(refresh_mounts(
        s,
        s.members(),
        mount_revision(s, &wire, &revision, &plan.state),
        &behind,
    ));
    plan.stage(actions);
    if !behind.is_empty() {
        plan.poll = true;
        plan.progress_unless_told(
            Reason::Reloading,
            format_args!("Reloading TLS settings on {} nodes.", behind.len()),
        );
        plan.outdated.extend(behind);
    }
}

/// Names what a pod starts with. For a cluster it is as an earlier release has it.
fn mount_revision(s: &Snapshot, wire: &Wire, settings: &str, state: &StoredState) -> String {
    let announced = state.external.as_ref().map(|external| &external.announced);
    if let Some(sentinels) = &state.sentinels {
        digest::short(&(wire, settings, sentinels.quorum, s.spec.replicas))
    } else if let Some(announced) = announced.filter(|announced| !announced.is_empty()) {
        digest::short(&(wire, settings, announced))
    } else if state.standalone.is_empty() {
        digest::short(&(wire, settings))
    } else {
        digest::short(&(wire, settings, &state.standalone))
    }
}

/// Notes when the files changed, and wakes once every kubelet has had the time to mount them.
fn follow_mounts(s: &Snapshot, wire: &Wire, plan: &mut Plan) {
    if s.state.wire().as_ref() != Some(wire) {
        plan.state.files_changed_at = Some(s.now);
    }
    let has_files_to_drop = !wire.transport.has_tls() && !plan.state.roots.is_empty();
    if has_files_to_drop || !stale_mount::none_can_start_behind(s) {
        plan.wake_by(s.now, stale_mount::all_mounted_at(&plan.state));
    }
}

/// One node's part in this pass.
struct Reload<'a> {
    member: &'a Member,
    node: &'a Node,
    delivery: Delivery,
    /// It takes all but the new leaves, which come with its restart or after the replicas' reload.
    keeps_leaves: bool,
}

/// Replicas reload before primaries, unless a switch of transport or an expiry needs all at once.
fn reloads<'a>(s: &'a Snapshot, wire: &Wire, plan: &Plan) -> Vec<Reload<'a>> {
    let mut reloads = Vec::new();
    for (member, node) in s.nodes() {
        let delivery = due::delivery(s, &plan.state, member, node);
        reloads.push(Reload {
            member,
            node,
            delivery,
            keeps_leaves: delivery == Delivery::Restart,
        });
    }
    let all_at_once = reloads.iter().any(|reload| {
        reload.node.wire.transport != wire.transport
            || matches!(reload.delivery, Delivery::ReloadNow | Delivery::ReloadInstead(_))
    });
    let replicas_are_due = reloads
        .iter()
        .any(|reload| reload.node.is_replica() && reload.delivery == Delivery::Reload);
    if replicas_are_due && !all_at_once {
        for reload in &mut reloads {
            reload.keeps_leaves |= !reload.node.is_replica();
        }
    }
    reloads
}

impl Reload<'_> {
    /// `None` if the node has all that it is to have now. `revision` is that of the stored users.
    fn action(&self, stored: &Wire, revision: &str) -> Option<Action> {
        let wire = self.target(stored, revision);
        let lacks_files = wire.transport.has_tls() && wire.files.is_none();
        let must_wait = lacks_files || self.awaits_users(&wire, revision);
        (wire != self.node.wire && !must_wait).then(|| Action {
            step: Step::SetWire {
                pod: self.member.name.clone(),
                wire,
            },
            event: self.event(),
        })
    }

    /// Its users may count on the internal CA, so the stored ones must come before a server's root admits clients.
    /// They cannot while it lacks a lock that they need.
    fn awaits_users(&self, target: &Wire, revision: &str) -> bool {
        let present = &self.node.wire;
        present.has_private_bundle()
            && target.relies_on_server_root()
            && self.node.record.revision != revision
            && !present.transport.admits_more_than(&target.transport)
    }

    fn target(&self, stored: &Wire, revision: &str) -> Wire {
        let present = &self.node.wire;
        let mut wire = stored.clone();
        if self.keeps_leaves
            && let Some(files) = &mut wire.files
            && let Some(loaded) = &present.files
        {
            files.server.clone_from(&loaded.server);
            files.peer.clone_from(&loaded.peer);
        }
        // The stored transport is safe only in front of the stored users.
        if self.node.record.revision != revision {
            wire.transport = wire.transport.keeping_locks_of(&present.transport);
        }
        wire
    }

    fn event(&self) -> Option<Note> {
        let role = if self.node.is_replica() {
            "replica"
        } else {
            "primary"
        };
        let done = format!("Reloaded the certificate on {role} {}", self.member.name);
        match self.delivery {
            _ if self.keeps_leaves => None,
            Delivery::Done | Delivery::Restart => None,
            Delivery::Reload | Delivery::ReloadNow => Some(Reason::Reloading.note(format!("{done}."))),
            Delivery::ReloadInstead(why) => {
                Some(Reason::ReloadedInPlace.note(format!("{done} with no restart: {why}.")))
            }
        }
    }
}

/// Every pod's mount is kept fresh, so that a container that restarts comes back in step with its peers.
pub fn refresh_mounts<'a>(
    s: &Snapshot,
    members: impl Iterator<Item = &'a Member>,
    revision: String,
    behind: &[String],
) -> Vec<Action> {
    let mount = MountRefresh { revision, at: s.now };
    members
        .filter(|member| needs_refresh(s, member, &mount.revision, behind.contains(&member.name)))
        .map(|member| {
            Action::from(Step::RefreshMount {
                pod: member.name.clone(),
                mount: mount.clone(),
            })
        })
        .collect()
}

fn needs_refresh(s: &Snapshot, member: &Member, revision: &str, is_behind: bool) -> bool {
    // A pod gets its address once its volumes are mounted.
    let Some(pod) = member.pod.as_ref().filter(|pod| pod.ip.is_some()) else {
        return false;
    };
    let Some(last) = pod.mount.as_ref().filter(|last| last.revision == revision) else {
        return true;
    };
    is_behind
        && stale_mount::is_worth_prompting(s, member)
        && s.now.duration_since(last.at).abs() >= REFRESH_AGAIN_AFTER
}
