//! What one resource has to do with one root.

use jiff::Timestamp;
use serde::Serialize;
use valkey_tls_operator::api::{ResourceKind, RootInUse, TrustedFor};

use super::root::Root;
use crate::summary::{Summary, by_name};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Stake {
    #[serde(serialize_with = "by_name")]
    pub kind: ResourceKind,
    pub namespace: String,
    pub name: String,
    /// Both count Sentinels too.
    pub serving_nodes: usize,
    pub peer_nodes: usize,
    /// Those whose client certificate is under it.
    pub users: Vec<String>,
    /// When the last certificate under it expires. `None` if it has none, and is about to get none.
    pub leaves_not_after: Option<Timestamp>,
    /// Whether its newest certificate is under it.
    pub offered: bool,
    /// `None` if nodes do not trust it.
    pub trusted_for: Option<TrustedFor>,
    pub retire_at: Option<Timestamp>,
}

impl Stake {
    /// `None` if the resource's status does not name the root.
    pub fn of(summary: &Summary, root: &Root, now: Timestamp) -> Option<Self> {
        let mut trust = summary.roots().iter();
        let trusted = trust.find(|it| root.is(&it.fingerprint, it.authority.as_deref()));
        let in_use = summary.roots_in_use().unwrap_or_default().iter();
        let in_use: Vec<&RootInUse> = in_use
            .filter(|it| root.is(&it.fingerprint, Some(&it.authority)))
            .collect();
        let is_ours = |fingerprint: &str| {
            root.is(fingerprint, None) || in_use.iter().any(|it| it.fingerprint == fingerprint)
        };
        let (users, users_ends): (Vec<_>, Vec<_>) = (summary.users().iter())
            .filter_map(|user| Some((user, user.certificate.as_ref()?)))
            .filter(|(_, certificate)| is_ours(&certificate.root) && now < certificate.not_after)
            .map(|(user, certificate)| (user.name.clone(), certificate.not_after))
            .unzip();
        let leaves_not_after = in_use
            .iter()
            .map(|it| it.leaves_not_after)
            .chain(users_ends)
            .max();
        (trusted.is_some() || leaves_not_after.is_some()).then(|| Self {
            kind: summary.kind,
            namespace: summary.namespace.clone(),
            name: summary.name.clone(),
            serving_nodes: total(in_use.iter().map(|it| it.serving_nodes)),
            peer_nodes: total(in_use.iter().map(|it| it.peer_nodes)),
            users,
            leaves_not_after,
            offered: in_use.iter().any(|it| it.offered),
            trusted_for: trusted.map(|it| it.trusted_for.unwrap_or_default()),
            retire_at: trusted.and_then(|it| it.retire_at),
        })
    }

    /// Whether a node or a user was seen with a certificate under the root.
    pub fn is_in_use(&self) -> bool {
        self.serving_nodes > 0 || self.peer_nodes > 0 || !self.users.is_empty()
    }
}

pub fn total(counts: impl Iterator<Item = i32>) -> usize {
    counts.map(|count| usize::try_from(count).unwrap_or(0)).sum()
}
