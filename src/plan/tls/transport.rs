//! Decides when nodes change how they listen: TLS on or off, its port, and client certificates.

use super::stale_mount;
use crate::model::reason::Reason;
use crate::model::state::StoredState;
use crate::model::time::{later, whole_seconds};
use crate::model::wire::{ClientCertificates, Transport};
use crate::plan::settings::access;
use crate::plan::snapshot::{Member, SETTLING, Snapshot};
use crate::plan::{Plan, external};

pub fn plan(s: &Snapshot, plan: &mut Plan) {
    // A container that started from an old mount may be kept on an earlier transport, and must stay in reach.
    if s.nodes()
        .any(|(_, node)| Some(node.wire.transport) != plan.state.transport)
        || may_have_started_behind(s, &plan.state)
    {
        plan.state.switched_at = None;
    }
    let wanted = safe_transport(s, plan);
    let lacks_certificate = wanted.has_tls() && plan.state.identity.is_none();
    match plan.state.transport {
        _ if lacks_certificate => {
            plan.progress =
                Some(Reason::AwaitingCertificate.note("Waiting for a valid certificate; TLSReady says why."));
        }
        // Without its users a new cluster would start open to anyone.
        None if !access::logins_are_stored(s, &plan.state.settings) || s.spec.config.is_err() => {}
        None => {
            plan.state.transport = Some(wanted);
            plan.state.limits_memory = true;
            plan.state.forward_secrecy = true;
        }
        Some(present) if present == wanted => finish(s, present, &mut plan.state),
        Some(present) if s.sentinels.exist() && !present.has_ports_of(&wanted) => {
            await_no_sentinels(s, wanted, plan)
        }
        Some(present) => match obstacle(s, &plan.state, present, wanted) {
            Some(member) => plan.wait_for_nodes(Reason::SwitchingTransport.note(format!(
                "Waiting for {} before switching to {}.",
                member.name,
                describe(wanted)
            ))),
            None => switch(s, present, wanted, plan),
        },
    }
}

/// Whether a server has started since the last switch and stays silent, while the earlier transports are still tried.
fn may_have_started_behind(s: &Snapshot, state: &StoredState) -> bool {
    let is_unseen = |member: &Member| {
        let started = member.running_since().filter(|_| member.is_silent());
        started >= state.switched_at && started.is_some_and(|at| s.now > later(at, SETTLING))
    };
    state.possible_transports(s.now).count() > 1 && s.members().any(is_unseen)
}

/// They would go on dialling in the old way, take the primary for dead, and promote a second one.
fn await_no_sentinels(s: &Snapshot, wanted: Transport, plan: &mut Plan) {
    let wanted = describe(wanted);
    if s.spec.sentinel.is_some() {
        plan.problems.push(Reason::InvalidSpec.note(format!(
            "Nodes cannot switch to {wanted} under running Sentinels. Remove spec.sentinel, and add it again once \
             they have switched."
        )));
    } else {
        let message = format!("Waiting for the Sentinels to stop before switching to {wanted}.");
        plan.wait_for_nodes(Reason::SwitchingTransport.note(message));
    }
}

fn switch(s: &Snapshot, present: Transport, wanted: Transport, plan: &mut Plan) {
    let state = &mut plan.state;
    let mut earlier: Vec<Transport> = state.possible_transports(s.now).copied().collect();
    earlier.retain(|transport| *transport != present);
    earlier.push(present);
    state.earlier_transports = earlier;
    state.switched_at = None;
    state.transport = Some(wanted);
    let message = format!("Switching every node to {}.", describe(wanted));
    // Adding or removing Sentinels changes only how clients are told of nodes.
    if s.spec.is_cluster() || describe(wanted) != describe(present) {
        plan.news.push(Reason::SwitchingTransport.note(message));
    }
}

/// What the spec asks, but with the present locks until the users that replace them are on every node.
fn safe_transport(s: &Snapshot, plan: &mut Plan) -> Transport {
    let (wanted, state) = (s.spec.transport(), &plan.state);
    if let Some(present) = state.transport.filter(|_| external::holds_locks(s)) {
        return present;
    }
    let Some(present) = state.transport.filter(|present| wanted.admits_more_than(present)) else {
        return wanted;
    };
    if access::awaits_private_ca(s, state) {
        return without_asking_sooner(wanted.keeping_locks_of(&present), present);
    }
    if access::logins_are_stored(s, &state.settings) && s.all_have_settings_of(state) {
        return wanted;
    }
    plan.progress = Some(Reason::SwitchingTransport.note(format!(
        "Waiting for every node to have the users of the spec before switching to {}.",
        describe(wanted)
    )));
    wanted.keeping_locks_of(&present)
}

/// Clients that are not asked for a certificate yet need no time to change theirs.
fn without_asking_sooner(mut transport: Transport, present: Transport) -> Transport {
    if transport.client_certificates == ClientCertificates::Optional {
        transport.client_certificates = present.client_certificates;
    }
    transport
}

/// A member that is not ready to switch. Half a bus switch takes the cluster down, so that one needs all.
fn obstacle<'a>(
    s: &'a Snapshot,
    state: &StoredState,
    present: Transport,
    wanted: Transport,
) -> Option<&'a Member> {
    let is_undoing = state.switched_at.is_none() && state.earlier_transports.last() == Some(&wanted);
    let bundle = state.bundle_id();
    let any_running = s
        .members()
        .any(|member| member.node.is_ok() || member.is_silent());
    s.members().find(|member| match &member.node {
        Ok(node) => {
            let has_files = node
                .wire
                .files
                .as_ref()
                .is_some_and(|files| files.trust == bundle);
            (wanted.has_tls() && !has_files) || (node.wire.transport != present && !is_undoing)
        }
        Err(_) => present.bus_tls != wanted.bus_tls && any_running,
    })
}

fn finish(s: &Snapshot, present: Transport, state: &mut StoredState) {
    if s.members().any(Member::is_silent) || s.nodes().any(|(_, node)| node.wire.transport != present) {
        return;
    }
    if !state.earlier_transports.is_empty() {
        state.switched_at.get_or_insert(whole_seconds(s.now));
    }
    // A container that restarts from an old mount comes back with TLS.
    let is_mounted = s.now >= stale_mount::all_mounted_at(state) && stale_mount::none_can_start_behind(s);
    if !present.has_tls() && is_mounted {
        state.identity = None;
        state.staged = None;
        state.earlier.clear();
        state.roots.clear();
        state.predating_pods.clear();
    }
}

fn describe(transport: Transport) -> String {
    let Transport {
        plain_port, tls_port, ..
    } = transport;
    let tls = if transport.client_certificates == ClientCertificates::Required {
        "mutual TLS"
    } else {
        "TLS"
    };
    match (plain_port, tls_port) {
        (_, 0) => format!("plaintext on port {plain_port}"),
        (0, _) => format!("{tls} on port {tls_port}"),
        _ => format!("{tls} on port {tls_port} beside plaintext on {plain_port}"),
    }
}
