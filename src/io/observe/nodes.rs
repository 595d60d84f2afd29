//! Asks every node about itself, all at once.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::join_all;

use crate::io::dns::Resolver;
use crate::io::valkey::{CONNECT_TIMEOUT, Connection, Dialer};
use crate::model::keyring::Keyring;
use crate::model::node::Node;
use crate::plan::snapshot::{Dns, Member, Snapshot};
use crate::topology::choice::{self, Opinion};
use crate::topology::replication::Leadership;

/// The address of a pod that is stopping or starting often leads nowhere, and a rollout should not wait on it.
const CONNECT_TIMEOUT_IN_TRANSIT: Duration = Duration::from_millis(300);

/// What came of asking one member.
struct Visit {
    connection: Connection,
    node: Node,
    opinion: Opinion,
    dns: Dns,
}

/// Fills in each member's node and the topology, and returns the connections.
pub async fn ask_all(
    snapshot: &mut Snapshot,
    leadership: BTreeMap<u32, Leadership>,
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
    let mut opinions = BTreeMap::new();
    let members = snapshot.shards.iter_mut().flat_map(|shard| &mut shard.members);
    for (member, visit) in members.zip(visits) {
        match visit {
            Ok(Visit {
                connection,
                node,
                opinion,
                dns,
            }) => {
                connections.insert(member.name.clone(), connection);
                opinions.insert(member.name.clone(), opinion);
                member.node = Ok(node);
                member.dns = dns;
            }
            Err(why) => member.node = Err(why),
        }
    }
    snapshot.topology = choice::assemble(snapshot.spec.names.kind, opinions, leadership);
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
        .ask(choice::questions(s.spec.names.kind, is_new))
        .await
        .map_err(|error| error.to_string())?;
    let (mut node, opinion) = choice::describe(s.spec.names.kind, member, &answers)?;
    node.served = connection.served();
    let dns = if is_newly_named_to_clients(s, member, &node) {
        resolver.check(&s.spec.names.pod_host(&member.name), ip).await
    } else {
        Dns::Unknown
    };
    Ok(Visit {
        connection,
        node,
        opinion,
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
