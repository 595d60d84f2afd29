//! Brings running nodes in line with the serving Secret, with `CONFIG SET` and no restart.

use jiff::SignedDuration;

use super::stale_mount;
use crate::model::digest;
use crate::model::node::Node;
use crate::model::reason::Reason;
use crate::model::state::StoredState;
use crate::model::wire::Wire;
use crate::plan::rollout::due::{self, Delivery};
use crate::plan::snapshot::{Member, MountRefresh, Snapshot};
use crate::plan::{Action, Plan, Step};

/// kubelet may refresh a mount just before its own copy of the Secret changes, and then needs asking again.
const REFRESH_AGAIN_AFTER: SignedDuration = SignedDuration::from_millis(1500);

pub fn plan(s: &Snapshot, plan: &mut Plan) {
    let Some(wire) = plan.state.wire() else { return };
    if s.state.wire().as_ref() != Some(&wire) {
        plan.state.files_changed_at = Some(s.now);
    }
    let has_files_to_drop = !wire.transport.has_tls() && !plan.state.roots.is_empty();
    if has_files_to_drop || !stale_mount::none_can_start_behind(s) {
        plan.wake_by(s.now, stale_mount::all_mounted_at(&plan.state));
    }
    let state = &plan.state;
    let revision = state.revision_of(&state.settings);
    let nodes: Vec<_> = s
        .nodes()
        .map(|(member, node)| (member, node, due::delivery(s, state, member, node)))
        .collect();
    let all_at_once = nodes.iter().any(|(_, node, delivery)| {
        node.wire.transport != wire.transport
            || matches!(delivery, Delivery::ReloadNow | Delivery::ReloadInstead(_))
    });
    let replicas_first = nodes
        .iter()
        .any(|(_, node, delivery)| node.is_replica() && *delivery == Delivery::Reload);

    let mut actions = Vec::new();
    let mut behind = Vec::new();
    for (member, node, delivery) in nodes {
        let waits = delivery == Delivery::Restart || (replicas_first && !all_at_once && !node.is_replica());
        let mut target = if waits {
            keeping_leaves(&wire, node)
        } else {
            wire.clone()
        };
        // The stored transport is safe only in front of the stored users.
        if node.record.revision != revision {
            target.transport = target.transport.keeping_locks_of(&node.wire.transport);
        }
        if target != node.wire && (target.files.is_some() || !target.transport.has_tls()) {
            behind.push(member.name.clone());
            plan.problems.extend(stale_mount::problem(s, member));
            let step = Step::SetWire {
                pod: member.name.clone(),
                wire: target,
            };
            actions.push(announce(
                step,
                member,
                node,
                if waits { Delivery::Restart } else { delivery },
            ));
        }
        if delivery != Delivery::Done {
            plan.outdated.insert(member.name.clone());
        }
    }
    actions.extend(refresh_mounts(s, state, &wire, &behind));
    plan.stage(actions);
    if !behind.is_empty() {
        plan.poll = true;
        plan.progress.get_or_insert_with(|| {
            Reason::Reloading.note(format!("Reloading TLS settings on {} nodes.", behind.len()))
        });
        plan.outdated.extend(behind);
    }
}

fn keeping_leaves(wire: &Wire, node: &Node) -> Wire {
    let mut wire = wire.clone();
    if let (Some(files), Some(loaded)) = (&mut wire.files, &node.wire.files) {
        (files.server, files.peer) = (loaded.server.clone(), loaded.peer.clone());
    }
    wire
}

fn announce(step: Step, member: &Member, node: &Node, delivery: Delivery) -> Action {
    let role = if node.is_replica() { "replica" } else { "primary" };
    let done = format!("Reloaded the certificate on {role} {}", member.name);
    match delivery {
        Delivery::ReloadInstead(why) => {
            step.announced(Reason::ReloadedInPlace.note(format!("{done} with no restart: {why}.")))
        }
        Delivery::Reload | Delivery::ReloadNow => step.announced(Reason::Reloading.note(format!("{done}."))),
        Delivery::Done | Delivery::Restart => step.into(),
    }
}

/// Every pod's mount is kept fresh, so that a container that restarts comes back in step with its peers.
fn refresh_mounts(s: &Snapshot, state: &StoredState, wire: &Wire, behind: &[String]) -> Vec<Action> {
    let revision = digest::short(&(wire, state.revision_of(&state.settings)));
    let needs_refresh = |member: &&Member| match member
        .pod
        .as_ref()
        .filter(|pod| pod.ip.is_some())
        .map(|pod| &pod.mount)
    {
        None => false,
        Some(None) => true,
        Some(Some(last)) => {
            last.revision != revision
                || (behind.contains(&member.name)
                    && stale_mount::is_worth_prompting(s, member)
                    && s.now.duration_since(last.at).abs() >= REFRESH_AGAIN_AFTER)
        }
    };
    let mount = MountRefresh {
        revision: revision.clone(),
        at: s.now,
    };
    let refresh = |member: &Member| {
        Step::RefreshMount {
            pod: member.name.clone(),
            mount: mount.clone(),
        }
        .into()
    };
    s.members().filter(needs_refresh).map(refresh).collect()
}
