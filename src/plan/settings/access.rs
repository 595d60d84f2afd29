//! Who may log in. While one spec replaces another, nobody gets in whom both keep out: a lock goes only
//! once its successor is on every node, and a revocation waits for nothing.

use crate::model::node::Node;
use crate::model::roots::are_private;
use crate::model::state::{DISABLED, REQUIREPASS, Settings, StoredState, TrustedRoot};
use crate::pki::Root;
use crate::plan::external;
use crate::plan::snapshot::{Member, Offer, Snapshot};

/// Removes and disables users as the spec asks. Valkey cannot refuse that, so it needs no trial.
pub fn revoke(s: &Snapshot, settings: &mut Settings) {
    let had_users = !settings.users.is_empty();
    settings.users.retain(|name, _| s.users.contains_key(name));
    for (name, rules) in &s.users {
        if let Some(disabled) = rules.as_ref().ok().filter(|rules| **rules == DISABLED) {
            settings.users.insert(name.clone(), disabled.clone());
        }
    }
    // With no user left, `default` would let anyone in.
    if had_users && settings.users.is_empty() {
        switch_default_off(settings);
    }
}

fn switch_default_off(settings: &mut Settings) {
    settings
        .users
        .insert("default".into(), DISABLED.map(String::from).into());
}

/// The users that a node was given, and that have since been removed or disabled.
pub fn revoked_on(node: &Node, stored: &Settings) -> Vec<String> {
    let is_revoked = |name: &&String| stored.users.get(*name).is_none_or(|rules| *rules == DISABLED);
    node.record
        .users
        .iter()
        .filter(|name| !name.starts_with('_'))
        .filter(is_revoked)
        .cloned()
        .collect()
}

/// Whether new logins may be given out: not while the spec counts on a lock that the transport lacks so far,
/// or on entrances having gone.
pub fn may_grant(s: &Snapshot, state: &StoredState) -> bool {
    state
        .transport
        .is_none_or(|present| !present.admits_more_than(&s.spec.transport()))
        && !awaits_private_ca(s, state)
        && !external::holds_locks(s)
}

/// Whether the spec counts on `internalCA` to keep strangers out, and a server's root still lets them in.
pub fn awaits_private_ca(s: &Snapshot, state: &StoredState) -> bool {
    let is_in_client_bundle = |trusted: &TrustedRoot| {
        let mut listed = s.valid_offer().into_iter().flat_map(|offer| &offer.client_roots);
        listed.any(|root| root.is_same_as(&trusted.root))
    };
    let is_to_close = |trusted: &TrustedRoot| trusted.is_open_server_root() && !is_in_client_bundle(trusted);
    s.spec.internal_ca().is_some()
        && s.spec.transport().relies_on_certificates()
        && state.roots.iter().any(is_to_close)
}

/// The other way round: whether the offer would have a server's root admit clients to logins that counted on
/// `internalCA`, and that the spec no longer has.
pub fn must_keep_private_ca(s: &Snapshot, offer: &Offer, state: &StoredState) -> bool {
    are_private(&state.roots) && !are_private(&offer.trust()) && certificates_guard_former_logins(s, state)
}

/// The roots of `clientCABundle` that admit nobody so far, and would admit to logins that the spec no longer has.
pub fn early_client_roots<'a>(s: &Snapshot, offer: &'a Offer, state: &StoredState) -> Vec<&'a Root> {
    let admits_clients = |root: &Root| {
        let trusted = state.trusted(root);
        trusted.is_some_and(|trusted| trusted.trusted_for.has_clients())
    };
    let new = Vec::from_iter(offer.client_roots.iter().filter(|root| !admits_clients(root)));
    if !new.is_empty() && certificates_guard_former_logins(s, state) {
        new
    } else {
        Vec::new()
    }
}

/// Whether a node may have a login that the spec lacks, where it matters who signed a client's certificate.
fn certificates_guard_former_logins(s: &Snapshot, state: &StoredState) -> bool {
    let wanted = s.spec.transport();
    let of_nodes = s.nodes().map(|(_, node)| node.wire.transport);
    let mut relying = of_nodes
        .chain(state.transport)
        .filter(|present| present.relies_on_certificates())
        .peekable();
    let may_have_former_login = has_former_login(s, &state.settings)
        || !s.all_have_settings_of(state)
        || s.members().any(Member::is_silent);
    relying.peek().is_some()
        && (may_have_former_login || relying.any(|present| present.admits_more_than(&wanted)))
}

/// A user that is only still to come is no such login.
fn has_former_login(s: &Snapshot, stored: &Settings) -> bool {
    if stored.users.is_empty() {
        return !logins_are_stored(s, stored);
    }
    let mut enabled = stored.users.iter().filter(|(_, rules)| **rules != DISABLED);
    enabled.any(|(name, rules)| s.users.get(name).and_then(|wanted| wanted.as_ref().ok()) != Some(rules))
}

/// Gives `default` what the spec asks for it outside `users`: `requirepass`, or no password at all.
/// A password that is missing from a config with a fault may be a slip, so that opens nothing.
pub fn grant_default(s: &Snapshot, config_is_accepted: bool, settings: &mut Settings) {
    let has_password = s
        .spec
        .requirepass
        .as_ref()
        .is_some_and(|password| !password.is_empty());
    let is_replaced_by_users = s.users.is_empty() || !settings.users.is_empty();
    if !(has_password || config_is_accepted && is_replaced_by_users) {
        return;
    }
    // Beside users the new password opens nothing, so only the end of the old one counts.
    let replaces_password = settings
        .requirepass()
        .is_some_and(|old| Some(old) != s.spec.requirepass.as_ref());
    if replaces_password && !is_replaced_by_users {
        switch_default_off(settings);
    }
    settings.config.remove(REQUIREPASS);
    settings.config.extend(
        s.spec
            .requirepass
            .clone()
            .map(|password| (REQUIREPASS.to_owned(), password)),
    );
    if s.users.is_empty() {
        settings.users.clear();
    }
}

/// Whether the stored logins are just those of the spec.
pub fn logins_are_stored(s: &Snapshot, stored: &Settings) -> bool {
    let wanted = s.users.iter().map(|(name, rules)| (name, rules.as_ref().ok()));
    wanted.eq(stored.users.iter().map(|(name, rules)| (name, Some(rules))))
        && (!s.users.is_empty() || s.spec.requirepass.as_ref() == stored.config.get(REQUIREPASS))
}
