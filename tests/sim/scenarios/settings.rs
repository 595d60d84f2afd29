//! Settings and users that Valkey refuses, or that shut the operator out.

use super::{play, play_with_rare_timing};
use crate::certificates::CaChange;
use crate::faults::Fault::*;
use crate::faults::{Listening, Weather};
use crate::kubernetes::Flaw;
use crate::logins::Entry;
use crate::runner::Setup;
use crate::schedule::Schedule;
use crate::schedule::When::*;
use crate::valkey::{BAD_SETTING, LOCKING_SETTING};
use crate::world::{MINUTE, SECOND};

/// Otherwise the setting would be tried on a second node, and shut the operator out of both.
#[test]
fn a_trial_lasts_while_its_canary_is_stopping() {
    play(Schedule {
        setup: Setup {
            shards: 1,
            ..Setup::default()
        },
        weather: Weather {
            failed_undos: 100,
            ..Weather::default()
        },
        faults: vec![
            (After(0), Set(LOCKING_SETTING, Some(1))),
            (After(2 * SECOND), DeletePod((0, 1))),
        ],
        lasts: MINUTE,
        ..Schedule::default()
    });
}

/// The trial is stored with the uid of a pod that a rolling restart has just replaced.
#[test]
fn a_canary_is_known_by_name_when_the_cache_shows_its_predecessor() {
    play_with_rare_timing(
        !74232,
        Schedule {
            setup: Setup {
                shards: 4,
                volumes: true,
                issuer: false,
                ..Setup::default()
            },
            weather: Weather {
                operator_deaths: 8,
                failed_steps: 3,
                failed_undos: 100,
                stale_reads: 40,
                address_reuse: 100,
                slowest_wake: 2 * SECOND,
                ..Weather::default()
            },
            faults: vec![
                (After(0), NewImage(Flaw::None)),
                (AtPass(4), Set(BAD_SETTING, Some(1))),
                (After(5 * SECOND), Set(LOCKING_SETTING, Some(1))),
            ],
            lasts: 9 * SECOND,
            ..Schedule::default()
        },
    );
}

/// A new cluster has no node to try its first settings on.
#[test]
fn pods_that_started_with_an_untried_lockout_are_replaced() {
    play(Schedule {
        setup: Setup {
            shards: 1,
            ..Setup::default()
        },
        weather: Weather {
            failed_undos: 100,
            ..Weather::default()
        },
        starts_early: true,
        faults: vec![(After(0), Set(LOCKING_SETTING, Some(1)))],
        lasts: 30 * SECOND,
        ..Schedule::default()
    });
}

/// The node's record still says that it runs with the setting.
#[test]
fn a_lockout_that_was_undone_by_hand_does_not_count_as_proven() {
    play_with_rare_timing(
        !518572,
        Schedule {
            setup: Setup {
                replicas: 0,
                ..Setup::default()
            },
            weather: Weather {
                operator_deaths: 2,
                failed_undos: 100,
                stale_reads: 10,
                slow_pods: 25,
                slowest_wake: 100,
                ..Weather::default()
            },
            starts_early: true,
            faults: vec![
                (After(3 * SECOND), ChangeCa(CaChange::SameKey)),
                (After(5 * SECOND), Set(LOCKING_SETTING, Some(1))),
                (AtPass(4), DeletePod((0, 0))),
            ],
            is_left_alone: true,
            lasts: 10 * SECOND,
            ..Schedule::default()
        },
    );
}

/// Settings that no node has run with may hold a bad user, on which every later trial would fail.
#[test]
fn settings_with_a_refused_part_are_not_tried_without_end() {
    play_with_rare_timing(
        !61486,
        Schedule {
            setup: Setup {
                listening: Listening::Both,
                client_trust_delay: "0s",
                two_shards_at_once: true,
                ..Setup::default()
            },
            weather: Weather {
                operator_deaths: 8,
                failed_steps: 3,
                failed_undos: 100,
                stale_reads: 40,
                stale_mounts: 60,
                address_reuse: 50,
                slowest_wake: 100,
                ..Weather::default()
            },
            starts_early: true,
            faults: vec![
                (After(0), Set(BAD_SETTING, None)),
                (After(4400), ChangeCa(CaChange::Unrelated)),
                (After(4695), SwapLocks(Entry::BadRule)),
                (After(20382), GarbleSource),
                (AtPass(15), Renew),
                (After(21059), Set("requirepass", None)),
                (After(25388), Pause(true)),
                (After(25921), Replicas(2)),
                (After(27794), Set("maxmemory", Some(7000))),
                (After(32547), NewImage(Flaw::NeverSyncs)),
                (AtPass(2), Listen(Listening::Plaintext)),
                (After(32699), Renew),
            ],
            is_left_alone: true,
            lasts: 37247,
            ..Schedule::default()
        },
    );
}

#[test]
fn a_lockout_meets_a_renewal_and_a_lost_machine() {
    play(Schedule {
        setup: Setup {
            replicas: 0,
            volumes: true,
            ..Setup::default()
        },
        weather: Weather {
            failed_undos: 100,
            ..Weather::default()
        },
        faults: vec![
            (After(0), Renew),
            (After(3500), Set(LOCKING_SETTING, Some(1))),
            (After(4 * SECOND), Replicas(2)),
            (AtPass(4), LoseMachine((2, 0))),
        ],
        lasts: 9 * SECOND,
        ..Schedule::default()
    });
}

#[test]
fn a_lockout_comes_while_the_operator_cannot_reach_the_replica() {
    play(Schedule {
        setup: Setup {
            shards: 1,
            ..Setup::default()
        },
        weather: Weather {
            failed_undos: 100,
            ..Weather::default()
        },
        faults: vec![
            (After(0), HideFromOperator((0, 1), 100 * SECOND)),
            (After(SECOND), Set(LOCKING_SETTING, Some(1))),
            (After(3 * SECOND), Shards(2)),
        ],
        lasts: 15 * SECOND,
        ..Schedule::default()
    });
}
