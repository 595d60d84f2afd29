//! Keeps the serving Secret within the 1 MiB that Kubernetes allows, with room left for renewals.

use serde::Serialize;

use crate::reason::{Note, Reason};
use crate::serving::{Identity, Serving, Settings};
use crate::snapshot::Snapshot;

const KIB: usize = 1024;
pub const LIMIT: usize = 1024 * KIB;
/// Roots and settings may fill this much. The rest is for the leaves of the rotations to come.
pub const BUDGET: usize = LIMIT - 128 * KIB;
const SCRIPTS: usize = 32 * KIB;

/// At least the size of the Secret that would hold this state.
pub fn of(s: &Snapshot, serving: &Serving) -> usize {
    let size_of = |name: &str| s.file_sizes.get(name).copied().unwrap_or(0);
    let leaves = serving.identities().flat_map(Identity::leaves).map(|leaf| size_of(&leaf.id));
    let bundles = serving.bundles().map(|(_, roots)| serving.bundle(&roots).into_iter().map(size_of).sum());
    // Settings stand in the state, and again in Valkey's files with quotes and escapes.
    SCRIPTS + as_json(serving) + 2 * as_json(&serving.settings) + leaves.chain(bundles).sum::<usize>()
}

pub fn refuse_settings(s: &Snapshot, serving: &Serving, settings: &Settings) -> Option<Note> {
    let grows = as_json(settings) > as_json(&serving.settings);
    let size = grows.then(|| of(s, &Serving { settings: settings.clone(), ..serving.clone() }))?;
    (size > BUDGET).then(|| {
        Reason::SettingRejected.note(format!(
            "With these settings and users, Secret {} would have {} KiB, and there is room for {}. \
             Shorten spec.config or spec.users.",
            s.spec.names.serving_secret(),
            size / KIB,
            BUDGET / KIB
        ))
    })
}

fn as_json(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}
