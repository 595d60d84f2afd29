//! `status.tls`.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::issuance;
use crate::api::{MOST_ROOTS_SHOWN, RootInUse, ServedStatus, TlsMode, TlsStatus, TrustStatus};
use crate::model::node::{Node, Served};
use crate::model::state::{Identity, StoredState, TrustedRoot};
use crate::model::wire::{ClientCertificates, Transport};
use crate::pki::Leaf;
use crate::plan::Plan;
use crate::plan::snapshot::Snapshot;

pub fn served(s: &Snapshot, state: &StoredState) -> Option<ServedStatus> {
    let oldest = s.oldest_served(state)?;
    let first_to_end = s.served().filter_map(|shown| life_of(s, state, shown)).min();
    let revision = state.revisions.get(&oldest.fingerprint).copied();
    Some(ServedStatus {
        fingerprint: oldest.fingerprint.clone(),
        serial: oldest.serial.clone(),
        revision: revision.filter(|_| s.spec.issuer().is_some()),
        not_before: first_to_end.and_then(|life| life.not_before),
        not_after: first_to_end.map(|life| life.not_after),
    })
}

/// Ordered by its end.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Life {
    not_after: Timestamp,
    not_before: Option<Timestamp>,
}

/// Those that a node may have loaded: this pass may have dropped one that it saw.
fn deployed<'a>(s: &'a Snapshot, state: &'a StoredState) -> impl Iterator<Item = &'a Identity> {
    state.identities().chain(s.state.identities())
}

/// A handshake shows no root, so the chain that we deployed with that leaf tells its end.
fn life_of(s: &Snapshot, state: &StoredState, shown: &Served) -> Option<Life> {
    let mut deployed = deployed(s, state).map(|identity| &identity.server);
    Some(
        match deployed.find(|leaf| leaf.fingerprint == shown.fingerprint) {
            Some(leaf) => Life {
                not_after: leaf.not_after(),
                not_before: Some(leaf.expires_first.not_before),
            },
            None => Life {
                not_after: shown.not_after?,
                not_before: None,
            },
        },
    )
}

pub fn status(s: &Snapshot, plan: &Plan, served: Option<ServedStatus>) -> TlsStatus {
    let transport = plan.state.transport.unwrap_or(s.spec.transport());
    let mode = Some(mode(transport));
    let forward_secrecy = plan.state.forward_secrecy.then_some(true);
    let history = Some(plan.state.rotations.clone()).filter(|rotations| !rotations.is_empty());
    let Some(tls) = &s.spec.tls else {
        return TlsStatus {
            mode,
            served,
            forward_secrecy,
            history,
            ..TlsStatus::default()
        };
    };
    let certificate = issuance::certificate(s);
    let leaf = plan.state.identity.as_ref().map(|identity| &identity.server);
    let trust = |trusted: &TrustedRoot| TrustStatus {
        fingerprint: trusted.root.fingerprint.clone(),
        authority: Some(trusted.root.authority.clone()),
        subject: trusted.root.validity.subject.clone(),
        not_after: trusted.root.validity.not_after,
        retire_at: tls.retirement_of(trusted),
        trusted_for: Some(trusted.trusted_for),
        published_at: trusted.published_at,
    };
    TlsStatus {
        mode,
        served,
        revision: certificate.and_then(|certificate| certificate.status.revision),
        renewal_time: certificate.and_then(|certificate| certificate.status.renewal_time),
        fingerprint: leaf.map(|leaf| leaf.fingerprint.clone()),
        not_before: leaf.map(|leaf| leaf.expires_first.not_before),
        not_after: leaf.map(Leaf::not_after),
        updated_nodes: leaf.map(|leaf| nodes_serving(s, leaf)),
        phase: Some(plan.phase),
        issuer: issuance::following(s),
        trust: roots_to_show(&plan.state, leaf).into_iter().map(trust).collect(),
        roots_in_use: Some(roots_in_use(s, &plan.state)),
        awaited_root: plan.awaited_root.clone(),
        forward_secrecy,
        history,
    }
}

fn mode(transport: Transport) -> TlsMode {
    if transport.tls_port == 0 {
        TlsMode::Plaintext
    } else if transport.plain_port != 0 {
        TlsMode::Mixed
    } else if transport.client_certificates == ClientCertificates::Required {
        TlsMode::Mutual
    } else {
        TlsMode::Tls
    }
}

fn nodes_serving(s: &Snapshot, leaf: &Leaf) -> i32 {
    let serving = s.served().filter(|served| served.fingerprint == leaf.fingerprint);
    serving.count() as i32
}

/// The leaf's own root goes first, then those that are no longer offered, then the internal CA's.
fn roots_to_show<'a>(state: &'a StoredState, leaf: Option<&Leaf>) -> Vec<&'a TrustedRoot> {
    let mut roots: Vec<&TrustedRoot> = state.roots.iter().collect();
    roots.sort_by_key(|trusted| {
        let anchors_leaf = leaf.is_some_and(|leaf| leaf.root.authority == trusted.root.authority);
        (
            !anchors_leaf,
            trusted.offered,
            !trusted.peers_only || trusted.in_client_bundle,
        )
    });
    roots.truncate(MOST_ROOTS_SHOWN);
    roots
}

fn roots_in_use(s: &Snapshot, state: &StoredState) -> Vec<RootInUse> {
    let mut roots = BTreeMap::new();
    let clients = || s.clients.iter().filter(|client| client.wanted);
    let mounted = state.identities().flat_map(Identity::leaves);
    for leaf in mounted.chain(clients().filter_map(|client| client.copied.as_ref())) {
        note_leaf(&mut roots, leaf);
    }
    // A user's certificate that signs itself is never handed out.
    let issued = clients().filter_map(|client| client.issued.as_ref().filter(|leaf| !leaf.is_self_signed()));
    let offered = s
        .valid_offer()
        .into_iter()
        .flat_map(|offer| offer.identity.leaves());
    for leaf in offered.chain(issued) {
        note_leaf(&mut roots, leaf).offered = true;
    }
    for (_, node) in s.answering_holders() {
        if let Some((server, peer)) = leaves_of(s, state, node) {
            note_leaf(&mut roots, server).serving_nodes += 1;
            if let Some(peer) = peer {
                note_leaf(&mut roots, peer).peer_nodes += 1;
            }
        }
    }
    roots.into_values().collect()
}

/// The entry of the leaf's root, which now lasts at least as long as the leaf.
fn note_leaf<'a>(roots: &'a mut BTreeMap<String, RootInUse>, leaf: &Leaf) -> &'a mut RootInUse {
    let root = &leaf.root;
    let entry = roots
        .entry(root.fingerprint.clone())
        .or_insert_with(|| RootInUse {
            fingerprint: root.fingerprint.clone(),
            authority: root.authority.clone(),
            subject: root.validity.subject.clone(),
            issuer: root.issuer.clone(),
            not_after: root.validity.not_after,
            ..RootInUse::default()
        });
    entry.leaves_not_after = entry.leaves_not_after.max(leaf.not_after());
    entry
}

/// What a node shows to clients, and to other nodes if that differs. `None` unless we know both, so that a
/// reader who adds up the counts sees that a node is missing.
fn leaves_of<'a>(
    s: &'a Snapshot,
    state: &'a StoredState,
    node: &Node,
) -> Option<(&'a Leaf, Option<&'a Leaf>)> {
    let shown = &node.served.as_ref()?.fingerprint;
    let mut servers = deployed(s, state).map(|identity| &identity.server);
    let server = servers.find(|leaf| leaf.fingerprint == *shown)?;
    let Some(id) = node.wire.files.as_ref().and_then(|files| files.peer.as_ref()) else {
        return Some((server, None));
    };
    let peer = deployed(s, state)
        .flat_map(Identity::leaves)
        .find(|leaf| leaf.id == *id)?;
    Some((server, Some(peer)))
}
