//! When redirects and Sentinels give out an outside name.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;

use super::{entrances, readiness};
use crate::model::command::Command;
use crate::model::external::{Announcement, Entrance, StoredExternal, Wait};
use crate::model::reason::{Note, Reason};
use crate::model::state::StoredState;
use crate::model::time::{later, whole_seconds};
use crate::plan::snapshot::{Member, OutsideAddress, Snapshot};
use crate::plan::{Effect, Plan, Step};

/// A Gateway or load balancer follows a change of its Services and their pods within about this time.
pub const PROXY_LAG: SignedDuration = SignedDuration::from_secs(3);

/// The first are announced together. One that is announced stays so, whatever becomes of its name or address.
pub fn decide(s: &Snapshot, stored: &mut StoredExternal, plan: &mut Plan) {
    let pods = BTreeSet::from_iter(entrances::wanted(s).iter().filter_map(Entrance::pod).cloned());
    stored.announced.retain(|pod, _| pods.contains(pod));
    let earlier_waits = std::mem::take(&mut stored.waits);
    let mut due = BTreeMap::new();
    for pod in &pods {
        let Some(address) = s.outside.address_of(&Entrance::Pod(pod.clone()), &stored.block) else {
            continue;
        };
        if let Some(port) = stored.announced.get_mut(pod) {
            *port = address.port;
            continue;
        }
        let wait = next_wait(s, stored, pod, address, earlier_waits.get(pod).copied());
        stored.waits.insert(pod.clone(), wait);
        match wait {
            Wait::Until(time) if s.now >= time => due.extend([(pod.clone(), address.port)]),
            Wait::Until(time) => plan.wake_by(s.now, time),
            Wait::Unresolved(_) => plan.poll = true,
        }
    }
    // A name that does not resolve is named before one that only needs time.
    let awaited = stored.waits.iter().filter(|(pod, _)| !due.contains_key(*pod));
    if let Some((pod, _)) = awaited.min_by_key(|(_, wait)| matches!(wait, Wait::Until(_))) {
        plan.progress.get_or_insert(awaiting_dns(stored, pod));
    }
    let may_announce = !stored.announced.is_empty() || due.len() == pods.len();
    let hosts = Vec::from_iter(due.keys().map(|pod| stored.host_of(pod)));
    if may_announce && !due.is_empty() && readiness::are_served(s, &hosts, plan) {
        stored.waits.retain(|pod, _| !due.contains_key(pod));
        stored.announced.extend(due);
        stored.former_addresses.clear();
    }
}

/// DNS has several caches, so the right answer from one counts only once the wrong ones have run out.
fn next_wait(
    s: &Snapshot,
    stored: &StoredExternal,
    pod: &str,
    address: &OutsideAddress,
    earlier: Option<Wait>,
) -> Wait {
    let cached_for = match earlier {
        Some(Wait::Unresolved(seconds)) => seconds,
        _ => 0,
    };
    let Some(answer) = s.outside.answers.get(pod) else {
        return earlier.unwrap_or(Wait::Unresolved(0));
    };
    // A cluster's DNS may lead straight to the Service, which spares clients inside the way out and back.
    let service = s.outside.services.get(&Entrance::Pod(pod.to_owned()));
    let is_direct = service.is_some_and(|service| !answer.ips.is_disjoint(&service.cluster_ips));
    let is_right = if address.ips.is_empty() {
        !answer.ips.is_empty() && answer.ips.is_disjoint(&stored.former_addresses)
    } else {
        !answer.ips.is_disjoint(&address.ips)
    };
    match earlier {
        _ if !is_right && !is_direct => Wait::Unresolved(answer.ttl.max(cached_for)),
        Some(Wait::Until(time)) => Wait::Until(time),
        _ => {
            let delay = SignedDuration::from_secs(cached_for.into()).max(PROXY_LAG);
            Wait::Until(whole_seconds(later(s.now, delay + SignedDuration::from_secs(1))))
        }
    }
}

fn awaiting_dns(stored: &StoredExternal, pod: &str) -> Note {
    let host = stored.host_of(pod);
    Reason::AwaitingDNS.note(match stored.waits.get(pod) {
        Some(Wait::Until(time)) => {
            format!("{host} is announced from {time} on, when DNS caches and proxies have it.")
        }
        _ => format!("{host} is not announced until DNS inside Kubernetes gives its outside address."),
    })
}

/// Has each node of a cluster give what is stored for it. Pods start with the same.
pub fn tell_nodes(s: &Snapshot, plan: &mut Plan) {
    let mut steps = Vec::new();
    for (member, node) in s.nodes().filter(|_| s.spec.is_cluster()) {
        let wanted = plan
            .state
            .external
            .as_ref()
            .and_then(|it| it.announcement(&member.name));
        if wanted != node.announcement {
            let wanted = wanted.unwrap_or_else(|| Announcement::inside(&s.spec.names, &member.name));
            steps.push(Step::Send {
                pod: member.name.clone(),
                commands: vec![Command::config_set(wanted.to_settings())],
                effect: Effect::Harmless,
            });
        }
    }
    if !steps.is_empty() {
        plan.poll = true;
        plan.progress_unless_told(Reason::Exposing, "Telling the nodes which names to announce.");
        plan.stage(steps);
    }
}

pub fn is_any_node_announcing(s: &Snapshot) -> bool {
    s.nodes().any(|(_, node)| node.announcement.is_some())
}

/// As [`StoredExternal::announced`], for what nodes announce in this domain already.
pub fn found_on_nodes(s: &Snapshot, domain: &str) -> BTreeMap<String, u16> {
    let found = s.nodes().filter_map(|(member, node)| {
        let announced = node.announcement.as_ref()?;
        let (_, its_domain) = announced.host.split_once('.')?;
        (its_domain == domain).then(|| (member.name.clone(), announced.port))
    });
    found.collect()
}

/// Why clients outside could not follow if they were sent to this member. It gets no keys and no lead till they can.
pub fn unreachable(s: &Snapshot, state: &StoredState, member: &Member) -> Option<Note> {
    let stored = state
        .external
        .as_ref()
        .filter(|stored| !stored.announced.is_empty())?;
    let entrance = Entrance::Pod(member.name.clone());
    if let Some(why) = entrances::why_no_address(s, &entrance, &stored.block) {
        return Some(why);
    }
    let Some(wanted) = stored.announcement(&member.name) else {
        return Some(awaiting_dns(stored, &member.name));
    };
    let gives_it = !s.spec.is_cluster()
        || member
            .node
            .as_ref()
            .is_ok_and(|node| node.announcement == Some(wanted));
    let is_known_to_proxies = member
        .running_since()
        .is_some_and(|since| s.now >= later(since, PROXY_LAG));
    (!gives_it || !is_known_to_proxies).then(|| {
        Reason::AwaitingAddress.note(format!(
            "Waiting until the outside address of {} leads to it.",
            member.name
        ))
    })
}
