//! Which roots a bundle holds once an offer is taken in.

use crate::model::state::{Identity, StoredState, TrustedRoot};
use crate::pki::Root;
use crate::plan::snapshot::Offer;

/// The roots that can share a bundle with the offered ones, and those.
pub fn replacing(offer: &Offer, state: &StoredState) -> Vec<TrustedRoot> {
    let kept = state
        .roots
        .iter()
        .filter(|old| !clashes_with(offer, state, &old.root));
    merged(&kept.cloned().collect::<Vec<_>>(), offer)
}

/// The trusted roots with the offered ones added. A root that was renewed with its old key replaces its twin.
pub fn merged(trusted: &[TrustedRoot], offer: &Offer) -> Vec<TrustedRoot> {
    let mut roots: Vec<_> = trusted
        .iter()
        .map(|root| TrustedRoot {
            offered: false,
            ..root.clone()
        })
        .collect();
    let offered = offer
        .peer_roots
        .iter()
        .map(|root| (root, true))
        .chain(offer.roots.iter().map(|root| (root, false)));
    for (root, peers_only) in offered {
        let entry = TrustedRoot {
            root: root.clone(),
            offered: true,
            peers_only,
            ..TrustedRoot::default()
        };
        match roots
            .iter()
            .position(|known| known.root.authority == root.authority)
        {
            Some(at) => {
                let new_to_clients = !peers_only && trusted.get(at).is_some_and(|known| known.peers_only);
                roots[at] = TrustedRoot {
                    trusted_since: roots[at].trusted_since.filter(|_| !new_to_clients),
                    ..entry
                };
            }
            None => roots.push(entry),
        }
    }
    roots
}

/// Whether old and new roots in one bundle would make OpenSSL pick the wrong one.
pub fn clashes(offer: &Offer, state: &StoredState) -> bool {
    state
        .roots
        .iter()
        .any(|trusted| clashes_with(offer, state, &trusted.root))
}

fn clashes_with(offer: &Offer, state: &StoredState, old: &Root) -> bool {
    let offered = || offer.roots.iter().chain(&offer.peer_roots);
    let mut leaves_under_old = state
        .identities()
        .flat_map(Identity::leaves)
        .filter(|l| l.root.authority == old.authority);
    !offered().any(|root| root.authority == old.authority)
        && (offer.identity.leaves().any(|leaf| leaf.is_shadowed_by(old))
            || leaves_under_old.any(|leaf| offered().any(|root| leaf.is_shadowed_by(root))))
}

/// For an event.
pub fn describe(roots: &[&Root]) -> String {
    match roots {
        [root] => format!("root {:.16} ({:.200})", root.fingerprint, root.validity.subject),
        _ => format!("{} roots", roots.len()),
    }
}
