//! Arithmetic on times.

use jiff::{SignedDuration, Timestamp};

/// Adds without overflow: certificates may name the year 9999.
pub fn later(time: Timestamp, by: SignedDuration) -> Timestamp {
    time.saturating_add(by).unwrap_or(time)
}

/// Without the fraction of a second, for people to read.
pub fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

/// For the rounding of two times to seconds, on the clocks of different machines.
pub const CLOCK_SLACK: SignedDuration = SignedDuration::from_secs(3);
