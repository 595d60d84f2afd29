//! Keeps the record of the last rotations, for status. No step depends on it.

use super::retire;
use crate::api::{RotationMethod, RotationOutcome, RotationRecord};
use crate::model::state::{Identity, StoredState};
use crate::model::time::whole_seconds;
use crate::plan::rollout::due::{self, Delivery};
use crate::plan::snapshot::Snapshot;

const REMEMBERED_ROTATIONS: usize = 5;

/// Comes before the pass takes up another offer, which would make a finished rotation look overtaken.
pub fn note_end(s: &Snapshot, state: &mut StoredState) {
    let Some(present) = state.identity.clone() else {
        return;
    };
    let has_pods = state.hibernated_sizes.is_none();
    if has_pods && is_any_open(state) && retire::leaves_are_current(s, state) {
        end(s, state, RotationOutcome::Completed, |record| {
            is_about(record, &present)
        });
    }
}

pub fn note_progress(s: &Snapshot, state: &mut StoredState) {
    let (Some(before), Some(present)) = (&s.state.identity, state.identity.clone()) else {
        return;
    };
    if let Some(offered) = s.valid_offer().map(|offer| &offer.identity) {
        let new = RotationRecord {
            start: whole_seconds(s.now),
            cause: before.change_to(offered),
            fingerprint: offered.server.fingerprint.clone(),
            peer_fingerprint: offered.peer.as_ref().map(|leaf| leaf.fingerprint.clone()),
            ..RotationRecord::default()
        };
        if !is_about(&new, before) && !open(state).any(|record| is_about(record, offered)) {
            state.rotations.insert(0, new);
            state.rotations.truncate(REMEMBERED_ROTATIONS);
        }
        end(s, state, RotationOutcome::Superseded, |record| {
            !is_about(record, offered) && !is_about(record, &present)
        });
    }
    if is_any_open(state) {
        let method = method(s, state);
        for record in open(state).filter(|record| is_about(record, &present)) {
            record.method = record.method.max(Some(method));
        }
    }
}

/// For when TLS is switched off.
pub fn abandon(s: &Snapshot, state: &mut StoredState) {
    end(s, state, RotationOutcome::Superseded, |_| true);
}

fn method(s: &Snapshot, state: &StoredState) -> RotationMethod {
    let methods = s
        .nodes()
        .map(|(member, node)| match due::delivery(s, state, member, node) {
            Delivery::Restart => RotationMethod::RollingRestart,
            Delivery::ReloadInstead(_) => RotationMethod::ReloadedInPlace,
            Delivery::Done | Delivery::Reload | Delivery::ReloadNow => RotationMethod::Reload,
        });
    methods.max().unwrap_or(RotationMethod::Reload)
}

fn end(
    s: &Snapshot,
    state: &mut StoredState,
    outcome: RotationOutcome,
    has_ended: impl Fn(&RotationRecord) -> bool,
) {
    for record in open(state).filter(|record| has_ended(record)) {
        (record.end, record.outcome) = (Some(whole_seconds(s.now)), outcome);
    }
}

fn is_any_open(state: &StoredState) -> bool {
    state.rotations.iter().any(|record| record.end.is_none())
}

fn open(state: &mut StoredState) -> impl Iterator<Item = &mut RotationRecord> {
    state.rotations.iter_mut().filter(|record| record.end.is_none())
}

fn is_about(record: &RotationRecord, identity: &Identity) -> bool {
    record.fingerprint == identity.server.fingerprint
        && record.peer_fingerprint.as_ref() == identity.peer.as_ref().map(|leaf| &leaf.fingerprint)
}
