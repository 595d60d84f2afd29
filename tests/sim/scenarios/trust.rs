//! Certificates, changes of CA, and switches between plaintext and TLS.

use valkey_tls_operator::api::Strategy;

use super::{MUTUAL_TLS, play, play_with_rare_timing};
use crate::certificates::CaChange;
use crate::faults::Fault;
use crate::faults::Fault::*;
use crate::faults::{Listening, Weather};
use crate::logins::Entry;
use crate::runner::Setup;
use crate::schedule::When::*;
use crate::schedule::{NearExpiry, Obstacle, Schedule};
use crate::valkey::BAD_SETTING;
use crate::world::{MINUTE, SECOND};

/// A pod that was just made may have mounted the bundle from before the new root.
#[test]
fn new_leaves_wait_for_pods_that_the_cache_does_not_show_yet() {
    play_with_rare_timing(
        !277768,
        Schedule {
            setup: Setup {
                shards: 2,
                replicas: 0,
                volumes: true,
                snapshots: true,
                listening: Listening::Both,
                issuer: false,
                client_trust_delay: "20s",
                ..Setup::default()
            },
            weather: Weather {
                stale_reads: 10,
                stale_mounts: 60,
                ..Weather::default()
            },
            faults: vec![
                (
                    After(0),
                    Listen(Listening::Tls {
                        port: 6379,
                        mutual: false,
                    }),
                ),
                (AtPass(15), Fault::Strategy(Strategy::RollingRestart)),
                (After(SECOND), SwapSource),
                (AtPass(8), ChangeCa(CaChange::Unrelated)),
                (AtPass(12), ChangeCa(CaChange::Indistinct)),
                (AtPass(13), Replicas(2)),
                (After(2 * SECOND), User("admin", Entry::Certificate)),
                (AtPass(14), Set("hz", None)),
                (AtPass(12), Renew),
                (AtPass(14), Replicas(2)),
                (AtPass(10), Renew),
            ],
            lasts: 35 * SECOND,
            ..Schedule::default()
        },
    );
}

/// A container that restarts from an old mount serves TLS again, and clients must still be able to verify it.
#[test]
fn the_roots_stay_until_no_container_can_restart_with_tls() {
    play_with_rare_timing(
        !234620,
        Schedule {
            setup: Setup {
                shards: 1,
                volumes: true,
                issuer: false,
                ..Setup::default()
            },
            weather: Weather {
                operator_deaths: 8,
                failed_steps: 3,
                stale_mounts: 60,
                slowest_wake: 100,
                ..Weather::default()
            },
            faults: vec![
                (After(0), Listen(Listening::Plaintext)),
                (After(5 * SECOND), KillContainer((0, 1))),
            ],
            lasts: 128 * SECOND,
            ..Schedule::default()
        },
    );
}

/// A node keeps mutual TLS until it has the users that replace it, so the operator must remember how to dial
/// it.
#[test]
fn a_node_that_is_kept_on_an_earlier_transport_stays_in_reach() {
    play_with_rare_timing(
        !706571,
        Schedule {
            setup: Setup {
                shards: 1,
                listening: MUTUAL_TLS,
                issuer: false,
                ..Setup::default()
            },
            weather: Weather {
                operator_deaths: 2,
                stale_reads: 10,
                slow_pods: 25,
                address_reuse: 100,
                slowest_wake: 2 * SECOND,
                ..Weather::default()
            },
            starts_early: true,
            faults: vec![
                (AtPass(0), User("admin", Entry::Absent)),
                (After(10 * SECOND), Listen(Listening::Plaintext)),
                (AtPass(4), Renew),
                (AtPass(10), Renew),
                (AtPass(12), User("admin", Entry::BadRule)),
                (After(13 * SECOND), Set(BAD_SETTING, Some(1))),
                (AtPass(11), User("admin", Entry::Disabled)),
            ],
            lasts: 346 * SECOND,
            ..Schedule::default()
        },
    );
}

/// The pods mount their files before either switch, and start after both.
#[test]
fn a_node_that_starts_two_switches_behind_is_reached() {
    play(Schedule {
        setup: Setup {
            shards: 2,
            replicas: 0,
            listening: Listening::Plaintext,
            ..Setup::default()
        },
        weather: Weather {
            stale_reads: 40,
            slow_pods: 25,
            slowest_wake: 100,
            ..Weather::default()
        },
        starts_early: true,
        faults: vec![
            (After(2 * SECOND), Listen(MUTUAL_TLS)),
            (
                After(6 * SECOND),
                Listen(Listening::Tls {
                    port: 6380,
                    mutual: false,
                }),
            ),
        ],
        lasts: 8 * SECOND,
        ..Schedule::default()
    });
}

#[test]
fn the_ca_changes_before_the_first_pods_run() {
    play(Schedule {
        setup: Setup {
            shards: 1,
            issuer: false,
            ..Setup::default()
        },
        weather: Weather {
            stale_reads: 10,
            stale_mounts: 60,
            slow_pods: 25,
            slowest_wake: 2 * SECOND,
            ..Weather::default()
        },
        starts_early: true,
        faults: vec![
            (After(SECOND), ChangeCa(CaChange::Indistinct)),
            (After(9 * SECOND), ChangeCa(CaChange::NewKey)),
        ],
        lasts: 10 * SECOND,
        ..Schedule::default()
    });
}

#[test]
fn tls_goes_and_returns_around_two_changes_of_ca() {
    play(Schedule {
        setup: Setup {
            shards: 2,
            replicas: 0,
            issuer: false,
            strategy: Strategy::Reload,
            client_trust_delay: "20s",
            ..Setup::default()
        },
        weather: Weather {
            slow_pods: 25,
            ..Weather::default()
        },
        starts_early: true,
        faults: vec![
            (After(0), ChangeCa(CaChange::NewKey)),
            (After(3 * SECOND), Listen(Listening::Plaintext)),
            (After(167 * SECOND), Listen(Listening::Both)),
            (After(169 * SECOND), ChangeCa(CaChange::Unrelated)),
        ],
        lasts: 3 * MINUTE,
        ..Schedule::default()
    });
}

#[test]
fn the_ca_changes_twice_while_dns_and_the_cache_lag() {
    play(Schedule {
        setup: Setup {
            shards: 1,
            issuer: false,
            client_trust_delay: "0s",
            ..Setup::default()
        },
        weather: Weather {
            stale_reads: 40,
            stale_dns: 60,
            address_reuse: 100,
            ..Weather::default()
        },
        faults: vec![
            (After(0), ChangeCa(CaChange::NewKey)),
            (After(100), ChangeCa(CaChange::Unrelated)),
        ],
        lasts: 3 * SECOND,
        ..Schedule::default()
    });
}

#[test]
fn a_kubelet_stops_just_before_expiry_in_a_pause() {
    play(Schedule {
        setup: Setup {
            shards: 1,
            issuer: false,
            ..Setup::default()
        },
        weather: Weather {
            stale_mounts: 60,
            ..Weather::default()
        },
        near_expiry: Some(NearExpiry {
            life_left: 20 * SECOND,
            obstacle: Obstacle::Pause,
            ca_changed_meanwhile: true,
            stopped_kubelet: Some(1),
        }),
        faults: vec![
            (After(0), Drain((0, 1))),
            (After(4 * SECOND), KillContainer((0, 0))),
        ],
        lasts: 20 * SECOND,
        ..Schedule::default()
    });
}

#[test]
fn the_operator_returns_just_before_expiry_to_a_new_ca() {
    play(Schedule {
        setup: Setup {
            shards: 2,
            replicas: 0,
            issuer: false,
            client_trust_delay: "0s",
            ..Setup::default()
        },
        near_expiry: Some(NearExpiry {
            life_left: 20 * SECOND,
            obstacle: Obstacle::NoOperator,
            ca_changed_meanwhile: true,
            stopped_kubelet: None,
        }),
        faults: vec![
            (After(0), KillOperator(100 * SECOND)),
            (After(7 * SECOND), Renew),
            (AtPass(3), Replicas(2)),
        ],
        lasts: 2 * MINUTE,
        ..Schedule::default()
    });
}
