//! Moves the serving Secret towards the offered material without ever parting two nodes:
//! trust the new root everywhere, let clients learn it, change the leaves, retire the old root.

use super::roots::{clashes, describe, merged, replacing};
use super::{narrow, notice, retire, rotations, size, stale_mount};
use crate::api::Phase;
use crate::model::reason::Reason;
use crate::model::state::{Identity, Staged, StoredState, TrustedRoot};
use crate::model::time::whole_seconds;
use crate::pki::Root;
use crate::plan::Plan;
use crate::plan::settings::access;
use crate::plan::snapshot::{Member, Offer, Snapshot};
use crate::spec::Tls;
use crate::spec::material::Refusal;

const REMEMBERED_LEAVES: usize = 16;

pub fn plan(s: &Snapshot, plan: &mut Plan) {
    plan.state.tls = s.spec.tls.as_ref().map(|tls| tls.written.clone());
    let Some(tls) = &s.spec.tls else {
        return rotations::abandon(s, &mut plan.state);
    };
    plan.state.operator_certificate = s.credentials.certificate.clone();
    plan.state.staged = None;
    retire::identities(s, plan);
    rotations::note_end(s, &mut plan.state);
    let waiting = size::fitting_offer(s, plan).and_then(|offer| take(s, tls, &offer, plan));
    rotations::note_progress(s, &mut plan.state);
    if let Some(Err(Refusal {
        until: Some(valid), ..
    })) = &s.offer
    {
        plan.wake_by(s.now, *valid);
    }
    retire::roots(s, tls, plan);
    retire::expired_roots(s, plan);
    plan.phase = waiting.unwrap_or_else(|| phase(s, &plan.state));
    let deadlines = plan
        .state
        .identities()
        .flat_map(|identity| [identity.last_call(), identity.cutoff()]);
    for deadline in deadlines.collect::<Vec<_>>() {
        plan.wake_by(s.now, deadline);
    }
}

/// Returns the phase in which the offer has to wait, if it does.
fn take(s: &Snapshot, tls: &Tls, offer: &Offer, plan: &mut Plan) -> Option<Phase> {
    plan.problems.extend(offer.client_bundle_fault.clone());
    if plan.state.identity.is_none() {
        start_with(s, offer, &mut plan.state);
        return None;
    }
    let early = access::early_client_roots(s, offer, &plan.state);
    if early.is_empty() {
        return move_towards(s, tls, offer, plan);
    }
    // The rest goes ahead, so that a user with a fault holds back no renewal.
    let mut rest = offer.clone();
    rest.client_roots.retain(|root| !early.contains(&root));
    let waiting = move_towards(s, tls, &rest, plan);
    plan.poll = true;
    plan.progress_unless_told(
        Reason::AddingTrust,
        format_args!(
            "Waiting for every node to have the logins of the spec, before clients are admitted by {}.",
            describe(&early)
        ),
    );
    waiting.or(Some(Phase::AddingTrust))
}

/// Returns the phase in which the offer has to wait, if it does.
fn move_towards(s: &Snapshot, tls: &Tls, offer: &Offer, plan: &mut Plan) -> Option<Phase> {
    if access::must_keep_private_ca(s, offer, &plan.state) {
        plan.wait_for_nodes(Reason::AddingTrust.note(
            "Waiting for every node to have the logins of the spec, before the server's CA admits clients again.",
        ));
        return Some(Phase::AddingTrust);
    }
    if clashes(offer, &plan.state) {
        return replace_at_once(s, tls, offer, plan);
    }
    add_roots(offer, plan);
    notice::note_published(s, &mut plan.state);
    confirm_roots(s, &mut plan.state);
    let waiting = change_leaves(s, tls, offer, plan);
    let narrowing = narrow::plan(s, tls, offer, plan);
    waiting.or(narrowing)
}

/// For nodes that have no certificate of ours to wait for.
pub fn start_with(s: &Snapshot, offer: &Offer, state: &mut StoredState) {
    state.roots = replacing(offer, state);
    for trusted in &mut state.roots {
        trusted.trusted_since = Some(whole_seconds(s.now));
    }
    serve(state, &offer.identity);
}

fn serve(state: &mut StoredState, identity: &Identity) {
    state.earlier.extend(state.identity.replace(identity.clone()));
    state.earlier.retain(|earlier| !earlier.has_files_of(identity));
    state
        .deployed
        .retain(|fingerprint| *fingerprint != identity.server.fingerprint);
    state.deployed.insert(0, identity.server.fingerprint.clone());
    state.deployed.truncate(REMEMBERED_LEAVES);
}

fn add_roots(offer: &Offer, plan: &mut Plan) {
    let is_new = |root: &&Root| !plan.state.roots.iter().any(|known| known.root.is_same_as(root));
    let new: Vec<&Root> = offer.all_roots().filter(is_new).collect();
    if !new.is_empty() {
        plan.news
            .push(Reason::AddingTrust.note(format!("Adding {} to every node's trust.", describe(&new))));
    }
    plan.state.roots = merged(&plan.state.roots, offer);
}

/// A node that lacks the bundle holds the phases back, until waiting would let the certificate expire.
/// After that no node is asked to load the old one again, which Valkey may refuse.
fn all_have_bundle(s: &Snapshot, state: &StoredState) -> bool {
    let bundle = state.bundle_id();
    let out_of_time = state
        .identity
        .as_ref()
        .is_some_and(|identity| s.now >= identity.last_call());
    let all_loaded = s.answering_holders().all(|(_, node)| {
        node.wire
            .files
            .as_ref()
            .is_some_and(|files| files.trust == bundle)
    });
    let is_mounted = bundle == s.state.bundle_id() && stale_mount::none_can_start_behind(s);
    let none_left_out = !s.holders().any(Member::is_silent) && (is_mounted || s.state.transport.is_none());
    s.is_asleep() || is_past_cutoff(s, state) || (all_loaded && (out_of_time || none_left_out))
}

fn has_holder_with_another_bundle(s: &Snapshot, state: &StoredState) -> bool {
    let bundle = state.bundle_id();
    let mut loaded = s
        .answering_holders()
        .filter_map(|(_, node)| node.wire.files.as_ref());
    loaded.any(|files| files.trust != bundle)
}

fn is_past_cutoff(s: &Snapshot, state: &StoredState) -> bool {
    state
        .identity
        .as_ref()
        .is_some_and(|identity| s.now >= identity.cutoff())
}

fn confirm_roots(s: &Snapshot, state: &mut StoredState) {
    if all_have_bundle(s, state) {
        let cannot_wait = is_past_cutoff(s, state);
        let known = |trusted: &&mut TrustedRoot| {
            cannot_wait || trusted.peers_only || notice::is_published(s, &s.state, &trusted.root)
        };
        for trusted in state.roots.iter_mut().filter(known) {
            trusted.trusted_since.get_or_insert(s.now);
        }
    }
}

/// Returns the phase in which the new leaves have to wait, if they do.
fn change_leaves(s: &Snapshot, tls: &Tls, offer: &Offer, plan: &mut Plan) -> Option<Phase> {
    let present = plan.state.identity.clone()?;
    let authorities =
        |identity: &Identity| Vec::from_iter(identity.leaves().map(|leaf| leaf.root.authority.clone()));
    if present.has_files_of(&offer.identity) && authorities(&present) == authorities(&offer.identity) {
        // The same leaves, perhaps under a root with new dates.
        plan.state.identity = Some(offer.identity.clone());
        return None;
    }
    let trusted_since = |root| plan.state.trusted(root).and_then(|trusted| trusted.trusted_since);
    let root = &offer.identity.server.root;
    let changes_root = root.authority != present.server.root.authority;
    let is_trusted = offer
        .identity
        .leaves()
        .all(|leaf| trusted_since(&leaf.root).is_some());
    let Some(since) = trusted_since(root).filter(|_| is_trusted) else {
        plan.wait_for_nodes(Reason::AddingTrust.note("Waiting for every node to trust the new CA."));
        return Some(Phase::AddingTrust);
    };
    if changes_root && let Some(note) = notice::wait(s, tls, &present, root, since, plan) {
        if s.state
            .trusted(root)
            .is_none_or(|trusted| trusted.trusted_since.is_none())
        {
            plan.news.push(note.clone());
        }
        plan.progress = Some(note);
        return Some(Phase::AwaitingClients);
    }
    // A pod that was made since the root was confirmed may have mounted the bundle from before it.
    let may_have_unseen_pod = s.holders().any(|member| member.pod.is_none())
        && s.now < stale_mount::all_mounted_at(&s.state).min(present.last_call());
    let changes_client_root = present.as_client().root.authority != offer.identity.as_client().root.authority;
    let has_late_pod = s.now < present.last_call() && has_holder_with_another_bundle(s, &s.state);
    if (changes_root || changes_client_root) && (may_have_unseen_pod || has_late_pod) {
        plan.wait_for_nodes(
            Reason::AddingTrust.note("Waiting for the new pods, which must trust the new CA too."),
        );
        return Some(Phase::AddingTrust);
    }
    if awaits_copy(s, &present, plan) {
        return Some(Phase::ReplacingLeaves);
    }
    serve(&mut plan.state, &offer.identity);
    // No client meets the leaf from the internal CA, so that one alone is worth no restart.
    let is_for_peers = offer.is_split && present.server.id == offer.identity.server.id;
    if !is_for_peers {
        let pods = s.members().filter_map(|member| member.pod.as_ref());
        plan.state.predating_pods = pods.map(|pod| pod.uid.clone()).collect();
    }
    let leaf = if is_for_peers {
        offer.identity.as_client()
    } else {
        &offer.identity.server
    };
    let message = format!(
        "Rolling out certificate {:.16}, valid until {}.",
        leaf.fingerprint,
        leaf.not_after()
    );
    plan.news.push(Reason::ReplacingLeaves.note(message));
    None
}

/// A Job knows only the leaves from when it started.
fn awaits_copy(s: &Snapshot, present: &Identity, plan: &mut Plan) -> bool {
    let copying = s.copying().filter(|_| s.now < present.last_call());
    if let Some(copying) = &copying {
        plan.await_job(copying, "the new certificate is rolled out");
    }
    copying.is_some()
}

fn replace_at_once(s: &Snapshot, tls: &Tls, offer: &Offer, plan: &mut Plan) -> Option<Phase> {
    let (present, root) = (plan.state.identity.clone()?, &offer.identity.server.root);
    let situation = "The new CA cannot be trusted beside the old one, and will replace it at once.";
    if !present.server.is_verified_by(root)
        && let Some(note) = notice::approval(s, tls, &present, root, situation, plan)
    {
        plan.progress = Some(note);
        return Some(Phase::AwaitingClients);
    }
    if awaits_copy(s, &present, plan) {
        return Some(Phase::AddingTrust);
    }
    let state = &mut plan.state;
    let roots = replacing(offer, state);
    state.staged = Some(Staged {
        identity: offer.identity.clone(),
        roots: roots.clone(),
    });
    if !all_have_bundle(s, state) {
        plan.wait_for_nodes(
            Reason::AddingTrust.note("Waiting for the new certificate to be mounted in every pod."),
        );
        return Some(Phase::AddingTrust);
    }
    state.staged = None;
    state.roots = roots;
    state.predating_pods.clear();
    serve(state, &offer.identity);
    plan.news.push(Reason::RootsReplacedAtOnce.note(
        "The new root has the old one's subject and nothing to tell them apart, so all nodes reload at once, and \
         clients must load the new CA now. A CA issuer in place of a SelfSigned one avoids this.",
    ));
    None
}

pub fn phase(s: &Snapshot, state: &StoredState) -> Phase {
    if state.identity.is_none() {
        Phase::Pending
    } else if !retire::leaves_are_current(s, state) {
        Phase::ReplacingLeaves
    } else if state
        .roots
        .iter()
        .any(|trusted| trusted.offered && trusted.trusted_since.is_none())
    {
        Phase::AddingTrust
    } else if has_holder_with_another_bundle(s, state) || state.roots.iter().any(|trusted| !trusted.offered) {
        Phase::RetiringTrust
    } else {
        Phase::Current
    }
}
