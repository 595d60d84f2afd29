//! `spec.failover`, with its defaults.

use jiff::SignedDuration;

use super::duration;
use crate::api;

const DEFAULT_AFTER: &str = "5s";
/// In seconds. Valkey takes no more for `min-replicas-max-lag`.
const LONGEST_AFTER: i64 = i32::MAX as i64;
const SHORTEST_AFTER: i64 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Failover {
    /// In whole seconds, as Valkey counts silence.
    pub after: SignedDuration,
    /// Always 0 for a cluster.
    pub min_replicas: u32,
}

impl Failover {
    pub(super) fn check(written: Option<&api::Failover>) -> Failover {
        let written = written.cloned().unwrap_or_default();
        let after = duration(written.after.as_deref().unwrap_or(DEFAULT_AFTER));
        let seconds = after.as_secs() + i64::from(after.subsec_nanos() > 0);
        Failover {
            after: SignedDuration::from_secs(seconds.clamp(SHORTEST_AFTER, LONGEST_AFTER)),
            min_replicas: written.min_replicas.unwrap_or(0).max(0).unsigned_abs(),
        }
    }
}
