//! Who may log in while one lock replaces another.

use super::{MUTUAL_TLS, play};
use crate::faults::Fault::*;
use crate::faults::{Listening, Weather};
use crate::kubernetes::Damage;
use crate::logins::Entry;
use crate::runner::Setup;
use crate::schedule::Schedule;
use crate::schedule::When::*;
use crate::world::{MINUTE, SECOND};

/// Mutual TLS replaces the users, but one node's mount is frozen, so it cannot load the files for that.
#[test]
fn a_node_that_cannot_get_its_lock_keeps_strangers_out_and_still_revokes() {
    play(Schedule {
        setup: Setup {
            shards: 2,
            users: true,
            ..Setup::default()
        },
        faults: vec![
            (After(3 * SECOND), DamageState(Damage::KeysGarbled)),
            (After(3 * SECOND), Renew),
            (After(8 * SECOND), StopKubelet((1, 0), 10 * MINUTE)),
            (After(44 * SECOND), SwapLocks(Entry::BadRule)),
        ],
        lasts: 48 * SECOND,
        ..Schedule::default()
    });
}

#[test]
fn the_password_changes_while_the_only_user_lacks_its_secret() {
    play(Schedule {
        setup: Setup {
            shards: 1,
            ..Setup::default()
        },
        faults: vec![
            (After(0), Set("requirepass", Some(2))),
            (After(10 * SECOND), User("app", Entry::NoSecret)),
            (After(20 * SECOND), Set("requirepass", Some(1))),
        ],
        lasts: 40 * SECOND,
        ..Schedule::default()
    });
}

#[test]
fn locks_are_swapped_before_plaintext_is_allowed_again() {
    play(Schedule {
        setup: Setup {
            shards: 1,
            listening: MUTUAL_TLS,
            ..Setup::default()
        },
        weather: Weather {
            operator_deaths: 2,
            ..Weather::default()
        },
        faults: vec![
            (After(0), User("admin", Entry::Disabled)),
            (AtPass(3), SwapLocks(Entry::Certificate)),
            (After(39 * SECOND), Listen(Listening::Both)),
            (After(59 * SECOND), SwapSource),
        ],
        lasts: MINUTE,
        ..Schedule::default()
    });
}
