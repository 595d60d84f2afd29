//! Asks every node about itself, all at once.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;

use crate::io::dns::Resolver;
use crate::io::valkey::{CONNECT_TIMEOUT, Connection, Dialer, Endpoint};
use crate::model::keyring::Keyring;
use crate::model::names::{InternalUser, Naming};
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
    let state = &s.state;
    let offered = s.valid_offer().map(|offer| &offer.identity);
    let ours = state
        .identities()
        .chain(offered)
        .map(|identity| &identity.server.fingerprint);
    let deployed = state
        .deployed
        .iter()
        .chain(ours)
        .chain(&s.remains.leaves)
        .cloned()
        .collect();

    let as_a_node = state
        .identity
        .iter()
        .chain(&state.earlier)
        .chain(offered.filter(|_| state.identity.is_none()));
    let as_a_node = as_a_node.filter_map(|identity| {
        keyring
            .leaves
            .get(&identity.peer.as_ref().unwrap_or(&identity.server).id)
    });
    let identities: Vec<_> = [&keyring.operator_identity]
        .into_iter()
        .chain(as_a_node)
        .collect();
    let former = keyring
        .passwords
        .values()
        .filter(|password| **password != keyring.operator_password);
    let mut logins = Vec::new();
    for password in [&keyring.operator_password].into_iter().chain(former) {
        let mut names = Naming::Both.names_of(InternalUser::Operator, password);
        // The likelier one first, since a miss goes to the node's ACL log.
        if state.hides_users {
            names.reverse();
        }
        logins.extend(names.into_iter().map(|name| (name, password.clone())));
    }
    Dialer::new(endpoints(s), deployed, &identities, logins)
}

/// Plaintext is tried only where the cluster has lately had it.
fn endpoints(s: &Snapshot) -> Vec<Endpoint> {
    let transports: Vec<_> = match s.state.transport {
        Some(_) => s.state.possible_transports(s.now).copied().collect(),
        None => s.remains.transports(s.spec.transport()),
    };
    let mut endpoints = Vec::new();
    for transport in transports {
        for endpoint in [
            Endpoint {
                port: transport.tls_port,
                tls: true,
            },
            Endpoint {
                port: transport.plain_port,
                tls: false,
            },
        ] {
            if endpoint.port != 0 && !endpoints.contains(&endpoint) {
                endpoints.push(endpoint);
            }
        }
    }
    // In mid-switch a port may speak either. TLS turns plaintext away at once, but plaintext leaves TLS waiting.
    if s.state.switched_at.is_none() {
        let all = endpoints.clone();
        endpoints.sort_by_key(|endpoint| {
            endpoint.tls
                && all.contains(&Endpoint {
                    tls: false,
                    ..*endpoint
                })
        });
    }
    endpoints
}
