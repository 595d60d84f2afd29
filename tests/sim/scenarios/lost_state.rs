//! The Secret that holds the operator's state is deleted or garbled.

use super::{MUTUAL_TLS, play};
use crate::faults::Fault::*;
use crate::faults::{Listening, Weather};
use crate::kubernetes::Damage;
use crate::logins::Entry;
use crate::runner::Setup;
use crate::schedule::When::*;
use crate::schedule::{NearExpiry, Obstacle, Schedule};
use crate::world::{HOUR, MINUTE, SECOND};

/// The state held the stale answers, and caches may still give them.
#[test]
fn what_dns_had_answered_is_not_taken_for_fresh_once_the_state_is_lost() {
    play(Schedule {
        weather: Weather {
            stale_mounts: 10,
            stale_dns: 60,
            address_reuse: 100,
            ..Weather::default()
        },
        faults: vec![
            (After(45 * SECOND), Renew),
            (AtPass(0), Drain((0, 0))),
            (AtPass(9), DamageState(Damage::Deleted)),
        ],
        lasts: 111 * SECOND,
        ..Schedule::default()
    });
}

/// With the state lost, no shard is found beyond a gap. The stopped kubelet makes the last one the slowest to
/// go.
#[test]
fn shards_are_deleted_from_the_last_one_down() {
    play(Schedule {
        setup: Setup {
            replicas: 0,
            ..Setup::default()
        },
        faults: vec![
            (After(0), Shards(1)),
            (After(SECOND), StopKubelet((2, 0), 150 * SECOND)),
            (After(MINUTE), DamageState(Damage::Deleted)),
        ],
        lasts: 90 * SECOND,
        ..Schedule::default()
    });
}

#[test]
fn the_state_is_lost_while_writes_are_refused_and_pods_restart() {
    play(Schedule {
        setup: Setup {
            shards: 1,
            volumes: true,
            users: true,
            ..Setup::default()
        },
        weather: Weather {
            stale_dns: 60,
            ..Weather::default()
        },
        faults: vec![
            (After(0), FailOver((0, 1))),
            (After(100), DeletePod((0, 0))),
            (After(4 * SECOND), Renew),
            (After(7 * SECOND), RefuseWrites(75 * SECOND)),
            (After(8 * SECOND), DamageState(Damage::Deleted)),
        ],
        lasts: 20 * SECOND,
        ..Schedule::default()
    });
}

#[test]
fn the_state_is_garbled_as_the_locks_are_swapped_and_the_only_node_is_lost() {
    play(Schedule {
        setup: Setup {
            shards: 1,
            replicas: 0,
            users: true,
            listening: MUTUAL_TLS,
            ..Setup::default()
        },
        faults: vec![
            (After(0), SwapLocks(Entry::BadRule)),
            (After(2 * SECOND), LoseMachine((0, 0))),
            (After(2500), DamageState(Damage::StateGarbled)),
        ],
        lasts: 30 * SECOND,
        ..Schedule::default()
    });
}

#[test]
fn the_state_is_lost_after_expiry_just_before_a_switch_to_mutual_tls() {
    play(Schedule {
        setup: Setup {
            shards: 1,
            volumes: true,
            listening: Listening::Both,
            issuer: false,
            ..Setup::default()
        },
        near_expiry: Some(NearExpiry {
            life_left: -HOUR,
            obstacle: Obstacle::NoOperator,
            ca_changed_meanwhile: true,
            stopped_kubelet: None,
        }),
        faults: vec![
            (After(0), User("app", Entry::NoSecret)),
            (After(11 * SECOND), DamageState(Damage::Deleted)),
            (
                After(11200),
                Listen(Listening::Tls {
                    port: 6380,
                    mutual: true,
                }),
            ),
        ],
        lasts: 48 * SECOND,
        ..Schedule::default()
    });
}
