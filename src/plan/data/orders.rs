//! Chooses the nodes that a Job works on.

use crate::model::job::{Order, Source, Target, Task};
use crate::model::node::Node;
use crate::model::wire::ClientCertificates;
use crate::plan::snapshot::{Member, Shard, Snapshot};
use crate::plan::{Assessment, Roster};

pub const NO_IMAGE: &str =
    "The operator does not know its own image, which its Jobs run. Start it with --operator-image.";

/// Which node of a shard a Job uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    Primary,
    Replica,
    ReplicaIfAny,
}

/// One node of each shard that has keys. The error says what is waited for.
pub fn targets(s: &Snapshot, topology: &dyn Assessment, choice: Choice) -> Result<Vec<Target>, String> {
    let roster = topology.roster();
    let is_served = roster.is_available && (roster.is_formed || !s.spec.is_cluster());
    if !s.state.formed || !is_served {
        return Err("every shard to have a primary".into());
    }
    if roster.is_moving_keys {
        return Err("keys to stop moving between shards".into());
    }
    let has_keys = |shard: &&Shard| {
        let group = roster.group(shard.index);
        let ranges = topology.key_ranges(shard.index);
        !group.is_new && !group.is_drained && ranges.is_none_or(|ranges| !ranges.is_empty())
    };
    let shards = s.shards.iter().filter(has_keys);
    shards.map(|shard| target(s, topology, shard, choice)).collect()
}

fn target(s: &Snapshot, topology: &dyn Assessment, shard: &Shard, choice: Choice) -> Result<Target, String> {
    let roster = topology.roster();
    let awaited = |role: &str| format!("shard {} to have a sound {role}", shard.index);
    let (member, node) = choose(roster, shard, choice).map_err(awaited)?;
    let transport = s.state.transport.filter(|stored| *stored == node.wire.transport);
    let (Some(ip), Some(transport)) = (member.ip(), transport) else {
        return Err(format!("{} to have the TLS settings of the spec", member.name));
    };
    Ok(Target {
        pod: member.name.clone(),
        address: (ip, transport.client_port()).into(),
        version: node.version.to_string(),
        ranges: topology.key_ranges(shard.index),
        used_memory: node.memory.used,
        replicas: roster.sound_replicas(shard).count(),
    })
}

/// The error is the role that is missing.
fn choose<'a>(
    roster: &Roster,
    shard: &'a Shard,
    choice: Choice,
) -> Result<(&'a Member, &'a Node), &'static str> {
    let primary = roster.sound_primary(shard).ok_or("primary")?;
    let replica = roster.sound_replicas(shard).max_by_key(|(_, node)| node.offset);
    match choice {
        Choice::Primary => Ok(primary),
        Choice::Replica => replica.ok_or("replica"),
        Choice::ReplicaIfAny => Ok(replica.unwrap_or(primary)),
    }
}

pub fn order(s: &Snapshot, job: String, nodes: Vec<Target>, task: Task) -> Box<Order> {
    let names = &s.spec.names;
    let tls = s.state.transport.filter(|transport| transport.has_tls());
    Box::new(Order {
        job,
        resource: Source {
            kind: names.kind,
            namespace: names.namespace.clone(),
            name: names.cluster.clone(),
            uid: s.spec.uid.clone(),
        },
        nodes,
        leaves: tls.map(|_| s.known_leaves().cloned().collect()),
        needs_certificate: tls.is_some_and(|tls| tls.client_certificates == ClientCertificates::Required),
        task,
    })
}
