//! Notices a replica whose full sync is cut off again and again, because writes outrun its primary's buffer.

use std::collections::BTreeMap;

use jiff::SignedDuration;

use crate::model::node::NodeId;
use crate::model::reason::{Note, Reason};
use crate::model::time::later;
use crate::plan::history::Overruns;
use crate::plan::snapshot::Snapshot;

/// Ordinary clients are counted too, so it takes this many overruns and as many full syncs.
const LEAST_ROUNDS: u64 = 2;
const FORGET_AFTER: SignedDuration = SignedDuration::from_mins(10);
/// A replica that has caught up for an instant may be cut off again.
const OVER_AFTER: SignedDuration = SignedDuration::from_secs(15);

/// The next snapshot's history of overruns.
pub fn count(s: &Snapshot) -> BTreeMap<NodeId, Overruns> {
    let mut counts = BTreeMap::new();
    for shard in &s.shards {
        let is_in_sync = shard.nodes().all(|(_, node)| node.link_up || !node.is_replica());
        let patience = if is_in_sync { OVER_AFTER } else { FORGET_AFTER };
        for (_, primary) in shard.nodes().filter(|(_, node)| !node.is_replica()) {
            let latest = primary.syncs;
            let afresh = Overruns {
                baseline: latest,
                latest,
                rose_at: s.now,
            };
            let overruns = match s.history.overruns.get(&primary.id) {
                Some(past) if latest.overruns > past.latest.overruns => Overruns {
                    baseline: past.baseline,
                    ..afresh
                },
                Some(past)
                    if latest.overruns == past.latest.overruns && s.now < later(past.rose_at, patience) =>
                {
                    Overruns { latest, ..*past }
                }
                _ => afresh,
            };
            counts.insert(primary.id.clone(), overruns);
        }
    }
    counts
}

pub fn fault(s: &Snapshot, counts: &BTreeMap<NodeId, Overruns>) -> Option<Note> {
    let (primary, _) = s
        .nodes()
        .find(|(_, node)| counts.get(&node.id).is_some_and(is_outrun))?;
    Some(Reason::SyncOutrun.note(format!(
        "Primary {} cuts its replica off before the sync ends, and it starts again, since writes outrun the \
         buffer. Raise the replica class of config.client-output-buffer-limit, such as to \
         \"replica 1gb 512mb 120\".",
        primary.name
    )))
}

fn is_outrun(Overruns { baseline, latest, .. }: &Overruns) -> bool {
    let overruns = latest.overruns.saturating_sub(baseline.overruns);
    let full_syncs = latest.full.saturating_sub(baseline.full);
    overruns >= LEAST_ROUNDS && full_syncs >= LEAST_ROUNDS
}
