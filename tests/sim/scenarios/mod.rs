//! Schedules that are written out, since random ones reach these corners too rarely.
//!
//! A scenario asserts nothing itself: it passes if no check in `checks` fails. To add one, take the failing
//! `Schedule::random(seed)`, drop what does not matter, and see that it still fails without the fix.

mod access;
mod failovers;
mod fleet;
mod lost_state;
mod plain;
mod scaling;
mod sentinels;
mod settings;
mod trust;

use crate::dice::Dice;
use crate::faults::Listening;
use crate::schedule::Schedule;

/// A schedule leaves every delay to the world's dice, so one run may miss the race that it is about.
const TIMINGS: u64 = 6;

const MUTUAL_TLS: Listening = Listening::Tls {
    port: 6379,
    mutual: true,
};

#[track_caller]
fn play(schedule: Schedule) {
    play_under(0..TIMINGS, &schedule);
}

/// For a race that the usual timings miss. A change to how the model rolls its dice can make this one miss too.
#[track_caller]
fn play_with_rare_timing(timing: u64, schedule: Schedule) {
    play_under([timing, 0, 1], &schedule);
}

#[track_caller]
fn play_under(timings: impl IntoIterator<Item = u64>, schedule: &Schedule) {
    for timing in timings {
        let run = |keep_transcript| {
            let mut world = schedule.setup.create(Dice::new(timing), keep_transcript);
            schedule.play(&mut world);
            world
        };
        // A transcript is slow to make, so only a run that failed is repeated with one.
        if let Some((rule, what)) = run(false).violation {
            panic!("{}\n\ntiming {timing} breaks {rule:?}: {what}", run(true).story());
        }
    }
}
