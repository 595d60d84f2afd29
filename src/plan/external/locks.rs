//! Nothing is exposed without TLS and a login, unless `allowInsecure` says that this is meant.

use crate::api::{External, ExternalMode};
use crate::model::reason::{Note, Reason};
use crate::model::state::{StoredState, takes_any_password};
use crate::plan::settings::access;
use crate::plan::snapshot::{Member, Snapshot};

/// Why the spec may not be exposed in this way.
pub fn refusal(s: &Snapshot, block: &External) -> Option<Note> {
    let transport = s.spec.transport();
    let why = if block.mode == ExternalMode::TlsRoute && !transport.has_tls() {
        "a Gateway routes by the name in the TLS handshake. Turn spec.tls on, or take another mode".to_owned()
    } else if s.spec.is_cluster() && transport.has_tls() && transport.plain_port != 0 {
        "redirects would send plaintext clients to the outside TLS port. Remove spec.tls.allowPlaintext"
            .to_owned()
    } else {
        let lack = missing_lock(s).filter(|_| !block.allows_insecure())?;
        format!("{lack}, or set networking.external.allowInsecure if that is meant")
    };
    Some(Reason::ExposureRefused.note(format!("Nothing is exposed, since {why}.")))
}

/// The lock that the spec lacks, and how to add it.
fn missing_lock(s: &Snapshot) -> Option<String> {
    let transport = s.spec.transport();
    if !transport.has_tls() {
        return Some("there is no TLS. Turn spec.tls on".into());
    }
    if transport.needs_certificate() {
        return None;
    }
    if s.users.is_empty() && s.spec.requirepass.as_ref().is_none_or(String::is_empty) {
        return Some("there is no login. Add a user with generatedSecret to spec.users".into());
    }
    let is_open = |rules: &Result<Vec<String>, Note>| rules.as_deref().is_ok_and(takes_any_password);
    let (user, _) = s.users.iter().find(|(_, rules)| is_open(rules))?;
    Some(format!(
        "user {user:?} needs no password. Give it generatedSecret in place of nopass"
    ))
}

/// Whether every node has the spec's ports and logins, so that judging the spec is judging them.
pub fn are_in_place(s: &Snapshot, state: &StoredState) -> bool {
    let wanted = s.spec.transport();
    state.transport == Some(wanted)
        && access::logins_are_stored(s, &state.settings)
        && s.all_have_settings_of(state)
        && s.nodes().all(|(_, node)| node.wire.transport == wanted)
        && !s.members().any(Member::is_silent)
}

/// Whether TLS and the logins must stay as they are until the entrances have gone.
pub fn holds_locks(s: &Snapshot) -> bool {
    s.outside.is_open()
        && missing_lock(s).is_some()
        && !s.spec.external_blocks().any(External::allows_insecure)
}
