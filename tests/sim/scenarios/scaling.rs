//! Shards and replicas come and go while something else happens.

use valkey_tls_operator::api::Strategy;

use super::{play, play_with_rare_timing};
use crate::faults::Fault::*;
use crate::faults::Weather;
use crate::logins::Entry;
use crate::runner::Setup;
use crate::schedule::Schedule;
use crate::schedule::When::*;
use crate::world::SECOND;

#[test]
fn a_removed_replica_returns_if_its_volume_holds_the_last_copy() {
    play(Schedule {
        setup: Setup {
            shards: 1,
            volumes: true,
            ..Setup::default()
        },
        faults: vec![(After(0), Replicas(0)), (After(SECOND), LoseVolume((0, 0)))],
        lasts: 10 * SECOND,
        ..Schedule::default()
    });
}

/// A new shard has no slots, like one that lost its primary, but there is nothing to rescue.
#[test]
fn a_removed_replica_of_a_new_shard_stays_removed() {
    play_with_rare_timing(
        !11218,
        Schedule {
            setup: Setup {
                shards: 1,
                volumes: true,
                users: true,
                strategy: Strategy::Reload,
                ..Setup::default()
            },
            weather: Weather {
                failed_steps: 15,
                stale_reads: 10,
                stale_mounts: 10,
                slow_gossip: 30,
                address_reuse: 50,
                slowest_wake: 100,
                ..Weather::default()
            },
            faults: vec![
                (After(0), Replicas(1)),
                (AtPass(2), SwapLocks(Entry::BadRule)),
                (After(7722), Shards(4)),
                (After(10869), Replicas(0)),
            ],
            lasts: 14957,
            ..Schedule::default()
        },
    );
}

/// A primary steps down only by losing its slots, so one that has none cannot hand over.
#[test]
fn a_new_shard_gets_slots_before_its_primary_hands_over() {
    play(Schedule {
        setup: Setup {
            shards: 1,
            replicas: 2,
            ..Setup::default()
        },
        weather: Weather {
            slow_pods: 50,
            ..Weather::default()
        },
        faults: vec![(After(0), Shards(3)), (AtPass(3), Replicas(0))],
        lasts: 30 * SECOND,
        ..Schedule::default()
    });
}

/// Its replica takes over before it hears of the move, so the shard has two primaries when the old one
/// returns.
#[test]
fn a_held_primary_that_alone_has_the_moved_slots_is_released() {
    play_with_rare_timing(
        !252175,
        Schedule {
            setup: Setup {
                shards: 2,
                volumes: true,
                ..Setup::default()
            },
            weather: Weather {
                operator_deaths: 2,
                slow_gossip: 30,
                slowest_wake: 100,
                ..Weather::default()
            },
            faults: vec![(After(0), Shards(1)), (After(SECOND), LoseMachine((0, 0)))],
            lasts: 359 * SECOND,
            ..Schedule::default()
        },
    );
}

/// Some nodes still credit the giver, which no longer claims them.
#[test]
fn moved_slots_get_an_owner_when_their_only_receiver_dies() {
    play(Schedule {
        setup: Setup {
            replicas: 0,
            ..Setup::default()
        },
        weather: Weather {
            slow_gossip: 70,
            ..Weather::default()
        },
        faults: vec![(After(0), Shards(1)), (AtPass(3), KillContainer((0, 0)))],
        lasts: 30 * SECOND,
        ..Schedule::default()
    });
}

#[test]
fn moved_slots_get_an_owner_when_the_receiving_shard_dies() {
    play_with_rare_timing(
        !336014,
        Schedule {
            setup: Setup {
                shards: 2,
                issuer: false,
                ..Setup::default()
            },
            weather: Weather {
                operator_deaths: 8,
                stale_reads: 40,
                stale_dns: 60,
                slow_pods: 25,
                address_reuse: 100,
                ..Weather::default()
            },
            starts_early: true,
            faults: vec![
                (After(44141), Shards(1)),
                (After(46006), LoseMachine((0, 0))),
                (AtPass(6), FailOver((0, 0))),
                (AtPass(7), LoseMachine((0, 1))),
            ],
            lasts: 62324,
            ..Schedule::default()
        },
    );
}

/// The receiver's replica has the keys, and only their giver knows that the slots have moved.
#[test]
fn moved_slots_go_to_the_successor_before_their_last_witness_stops() {
    play(Schedule {
        setup: Setup {
            shards: 2,
            ..Setup::default()
        },
        weather: Weather {
            slow_gossip: 70,
            slowest_wake: 100,
            ..Weather::default()
        },
        faults: vec![
            (After(0), Shards(1)),
            (After(SECOND), LoseMachine((0, 0))),
            (After(55 * SECOND), DeletePod((1, 0))),
        ],
        lasts: 60 * SECOND,
        ..Schedule::default()
    });
}

#[test]
fn the_receiver_of_slots_is_lost_and_its_replica_takes_over() {
    play(Schedule {
        weather: Weather {
            slow_gossip: 70,
            ..Weather::default()
        },
        faults: vec![(After(0), Shards(1)), (AtPass(2), LoseMachine((0, 0)))],
        lasts: 30 * SECOND,
        ..Schedule::default()
    });
}

/// It would claim the slots that have left its primary, and their new owner would drop the keys.
#[test]
fn a_replica_that_missed_a_move_is_not_promoted() {
    play(Schedule {
        setup: Setup {
            shards: 2,
            ..Setup::default()
        },
        weather: Weather {
            slow_gossip: 70,
            slowest_wake: 100,
            ..Weather::default()
        },
        faults: vec![
            (After(0), Shards(1)),
            (After(1700), KillContainer((1, 0))),
            (After(10 * SECOND), HideFromOperator((0, 1), 3 * SECOND)),
        ],
        lasts: 30 * SECOND,
        ..Schedule::default()
    });
}

/// A node that missed a move would credit the heir with those slots, and tell their owner to give them up.
#[test]
fn a_stopping_primary_hands_over_only_once_all_know_of_its_moves() {
    play_with_rare_timing(
        13,
        Schedule {
            setup: Setup {
                shards: 1,
                volumes: true,
                ..Setup::default()
            },
            weather: Weather {
                slow_gossip: 70,
                ..Weather::default()
            },
            faults: vec![(After(0), Shards(3)), (After(8 * SECOND), DeletePod((0, 0)))],
            lasts: 20 * SECOND,
            ..Schedule::default()
        },
    );
}

#[test]
fn a_rolling_restart_follows_a_scale_out_while_gossip_lags() {
    play(Schedule {
        setup: Setup {
            shards: 1,
            ..Setup::default()
        },
        weather: Weather {
            slow_gossip: 70,
            ..Weather::default()
        },
        faults: vec![(After(0), Shards(3)), (After(10 * SECOND), Renew)],
        lasts: 20 * SECOND,
        ..Schedule::default()
    });
}

#[test]
fn primaries_with_volumes_stop_uncleanly_during_a_scale_in() {
    play(Schedule {
        setup: Setup {
            volumes: true,
            snapshots: true,
            ..Setup::default()
        },
        weather: Weather {
            slow_gossip: 30,
            ..Weather::default()
        },
        faults: vec![
            (After(0), Shards(1)),
            (After(8 * SECOND), KillContainer((0, 0))),
            (After(12 * SECOND), LoseMachine((1, 0))),
        ],
        lasts: 20 * SECOND,
        ..Schedule::default()
    });
}
