//! Warnings that more people can get in than the owner may think.

use crate::api::TrustedFor;
use crate::model::reason::{Note, Reason};
use crate::model::state::{StoredState, takes_any_password};
use crate::model::wire::ClientCertificates;
use crate::plan::snapshot::Snapshot;

/// It goes by what nodes are given, which a spec with a fault may not be.
pub fn no_login(state: &StoredState) -> Option<Note> {
    state
        .transport
        .filter(|transport| !transport.needs_certificate())?;
    let settings = &state.settings;
    if settings.users.is_empty() && settings.requirepass().is_none() {
        return Some(Reason::NoLoginNeeded.note(
            "Anyone who reaches the port can read and write, with no login. Add a user with generatedSecret \
             to spec.users.",
        ));
    }
    let (user, _) = settings
        .users
        .iter()
        .find(|(_, rules)| takes_any_password(rules))?;
    Some(Reason::NoLoginNeeded.note(format!(
        "Anyone who reaches the port can be user {user:?}, with no login. Give it generatedSecret in place of nopass."
    )))
}

pub fn shared_issuer(s: &Snapshot) -> Option<Note> {
    let issuer = s.spec.issuer().filter(|issuer| issuer.is_shared())?;
    let transport = s.spec.transport();
    let asks_clients = transport.client_certificates != ClientCertificates::Ignored;
    let can = match (asks_clients, s.spec.is_cluster() && transport.bus_tls) {
        (true, true) => "is accepted as a client, and can join the cluster bus",
        (true, false) => "is accepted as a client",
        (false, true) => "can join the cluster bus",
        (false, false) => return None,
    };
    let fix = match (s.spec.internal_ca(), server_root_is_for(s)) {
        (_, Some(TrustedFor::Servers)) | (Some(_), None) => return None,
        (Some(_), Some(_)) => {
            "Take its root out of spec.tls.clientCABundle once clients have moved to spec.tls.internalCA."
        }
        (None, _) => "Set spec.tls.internalCA: {managed: true}.",
    };
    Some(Reason::SharedIssuerAdmitsClients.note(format!(
        "Whoever gets a certificate from {} {}, in any namespace, {can}. {fix}",
        issuer.kind, issuer.name
    )))
}

fn server_root_is_for(s: &Snapshot) -> Option<TrustedFor> {
    let offer = s.valid_offer()?;
    let trust = offer.trust();
    let own = trust
        .iter()
        .find(|trusted| offer.identity.server.is_verified_by(&trusted.root))?;
    Some(own.trusted_for)
}
