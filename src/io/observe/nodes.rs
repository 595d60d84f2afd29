//! Asks every node about itself, all at once.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;

use crate::io::dns::Resolver;
use crate::io::valkey::{CONNECT_TIMEOUT, Connection, Dialer};
use crate::model::keyring::Keyring;
use crate::model::node::Node;
use crate::plan::snapshot::{Dns, Member, Snapshot};
use crate::topology::cluster::{self, Cluster, Description};

/// The address of a pod that is stopping or starting often leads nowhere, and a rollout should not wait on it.
const CONNECT_TIMEOUT_IN_TRANSIT: Duration = Duration::from_millis(300);

/// What came of asking one member.
struct Visit {
    connection: Connection,
    description: Description,
    dns: Dns,
}

/// Fills in each member's node and the topology, and returns the connections.
pub async fn ask_all(
    snapshot: &mut Snapshot,
    dialer: &Dialer,
    resolver: &Resolver,
) -> BTreeMap<String, Connection> {
    let visits = join_all(
        snapshot
            .members()
            .map(|member| ask(snapshot, member, dialer, resolver)),
    )
    .await;
    let mut connections = BTreeMap::new();
    let mut topology = Cluster::default();
    let members = snapshot.shards.iter_mut().flat_map(|shard| &mut shard.members);
    for (member, visit) in members.zip(visits) {
        match visit {
            Ok(Visit {
                connection,
                description,
                dns,
            }) => {
                connections.insert(member.name.clone(), connection);
                topology.views.insert(member.name.clone(), description.view);
                member.node = Ok(description.node);
                member.dns = dns;
            }
            Err(why) => member.node = Err(why),
        }
    }
    snapshot.topology = Arc::new(topology);
    connections
}

async fn ask(s: &Snapshot, member: &Member, dialer: &Dialer, resolver: &Resolver) -> Result<Visit, String> {
    let ip = member.ip().ok_or("it is not running")?;
    let is_running = member.running_since().is_some();
    if !is_running && member.is_terminating() {
        return Err("it has stopped".into());
    }
    let in_transit = !is_running || member.is_terminating();
    let connection = dialer
        .dial(
            ip,
            if in_transit {
                CONNECT_TIMEOUT_IN_TRANSIT
            } else {
                CONNECT_TIMEOUT
            },
        )
        .await?;
    let is_new = member.started_lately(s.now) || !member.is_ready();
    let answers = connection
        .ask(cluster::questions(is_new))
        .await
        .map_err(|error| error.to_string())?;
    let mut description = cluster::describe(&answers, member.shard)?;
    // The password has shown that it is of this cluster, but an address may have passed to a sibling.
    if !description.view.myself.is_in_pod(&member.name) {
        return Err("another node has its address".into());
    }
    description.node.served = connection.served();
    let dns = if is_newly_named_to_clients(s, member, &description.node) {
        resolver.check(&s.spec.names.pod_host(&member.name), ip).await
    } else {
        Dns::Unknown
    };
    Ok(Visit {
        connection,
        description,
        dns,
    })
}

/// Asking DNS any earlier would itself put the old address into a cache.
fn is_newly_named_to_clients(s: &Snapshot, member: &Member, node: &Node) -> bool {
    (node.link_up || node.is_primary())
        && member.is_ready()
        && member.started_lately(s.now)
        && node.wire.transport.hostnames
}

pub fn dialer(s: &Snapshot, keyring: &Keyring) -> Dialer {
    let mut certificates = vec![&keyring.operator_identity];
    certificates.extend(s.borrowed_leaves().filter_map(|id| keyring.leaves.get(id)));
    let logins = keyring.operator_logins(s.state.hides_users);
    Dialer::new(
        s.endpoints(),
        s.known_leaves().cloned().collect(),
        &certificates,
        logins,
    )
}
