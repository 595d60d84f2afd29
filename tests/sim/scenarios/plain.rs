//! A Valkey or a ValkeyPool loses its primary, or changes it.

use valkey_tls_operator::api::ResourceKind;

use super::{play, play_under};
use crate::faults::Fault::*;
use crate::faults::{Listening, Weather};
use crate::kubernetes::{Damage, Flaw};
use crate::plain;
use crate::runner::Setup;
use crate::schedule::Schedule;
use crate::schedule::When::*;
use crate::world::SECOND;

/// For a fault that must fall within a pass or two.
const MORE_TIMINGS: u64 = 20;

fn valkey(replicas: u32) -> Setup {
    Setup {
        kind: ResourceKind::Valkey,
        shards: 1,
        replicas,
        ..Setup::default()
    }
}

#[test]
fn every_copy_is_lost_while_nothing_can_be_stored() {
    play(Schedule {
        setup: valkey(1),
        faults: vec![
            (After(0), RefuseWrites(30 * SECOND)),
            (After(SECOND), KillContainer((0, 1))),
            (After(SECOND), DeletePod((0, 1))),
            (After(SECOND), LoseVolume((0, 0))),
        ],
        lasts: 40 * SECOND,
        ..Schedule::default()
    });
}

/// It was Ready as a primary and stays so, which hides that it never syncs.
#[test]
fn a_former_primary_cannot_sync_on_an_image_that_was_taken_back() {
    play(Schedule {
        setup: valkey(0),
        starts_early: true,
        faults: vec![(After(0), NewImage(Flaw::NeverSyncs))],
        lasts: 10 * SECOND,
        ..Schedule::default()
    });
}

/// The record still calls the replica in sync.
#[test]
fn a_replica_falls_behind_and_then_its_primary_dies_while_the_operator_is_away() {
    for (killed_at, away) in [(30, 31), (50, 65), (70, 72), (70, 100)] {
        play(Schedule {
            setup: Setup {
                volumes: true,
                ..valkey(1)
            },
            faults: vec![
                (After(0), KillOperator(away * SECOND)),
                (After(SECOND), CutOff((0, 1), killed_at * SECOND)),
                (After(killed_at * SECOND), KillContainer((0, 0))),
            ],
            lasts: 110 * SECOND,
            ..Schedule::default()
        });
    }
}

/// Its start script still says that it is standalone.
#[test]
fn a_primary_restarts_just_after_it_got_its_first_replica() {
    for pass in 0..6 {
        play(Schedule {
            setup: valkey(0),
            weather: Weather {
                stale_mounts: 60,
                ..Weather::default()
            },
            faults: vec![
                (After(0), Replicas(1)),
                (AtPass(pass), KillOperator(60 * SECOND)),
                (After(10 * SECOND), KillContainer((0, 0))),
            ],
            lasts: 90 * SECOND,
            ..Schedule::default()
        });
    }
}

/// The operator is away for two minutes, after each of its steps in turn.
#[test]
fn the_operator_dies_in_a_switchover_while_replicas_and_the_service_lag() {
    for (min_replicas, step) in [0, 1]
        .into_iter()
        .flat_map(|least| (1..=9).map(move |step| (least, step)))
    {
        play(Schedule {
            setup: Setup {
                min_replicas,
                ..valkey(2)
            },
            weather: Weather {
                slow_gossip: 100,
                stale_dns: 100,
                slowest_wake: 100,
                ..Weather::default()
            },
            faults: vec![
                (After(0), Switchover(None)),
                (AfterStep(step), KillOperator(120 * SECOND)),
            ],
            lasts: 150 * SECOND,
            ..Schedule::default()
        });
    }
}

#[test]
fn a_primary_is_cut_off_and_returns() {
    play(Schedule {
        setup: valkey(2),
        weather: Weather {
            slow_gossip: 100,
            ..Weather::default()
        },
        faults: vec![(After(0), CutOff((0, 0), 40 * SECOND))],
        lasts: 60 * SECOND,
        ..Schedule::default()
    });
}

#[test]
fn only_the_operator_loses_touch_with_a_primary() {
    play(Schedule {
        setup: valkey(1),
        faults: vec![(After(0), HideFromOperator((0, 0), 100 * SECOND))],
        lasts: 110 * SECOND,
        ..Schedule::default()
    });
}

#[test]
fn a_primary_dies_long_after_its_replica_was_cut_off() {
    for snapshots in [false, true] {
        play(Schedule {
            setup: Setup {
                volumes: true,
                snapshots,
                ..valkey(1)
            },
            faults: vec![
                (After(0), CutOff((0, 1), 100 * SECOND)),
                (After(90 * SECOND), DeletePod((0, 0))),
                (After(90 * SECOND), HideFromOperator((0, 0), 20 * SECOND)),
                (After(102 * SECOND), KillContainer((0, 0))),
            ],
            lasts: 150 * SECOND,
            ..Schedule::default()
        });
    }
}

/// The other replica has all the writes, but the operator cannot reach it just then.
#[test]
fn a_primary_dies_as_a_replica_that_fell_behind_returns() {
    play(Schedule {
        setup: valkey(2),
        faults: vec![
            (After(0), CutOff((0, 1), 40 * SECOND)),
            (After(39 * SECOND), HideFromOperator((0, 2), 30 * SECOND)),
            (After(39 * SECOND), KillContainer((0, 0))),
        ],
        lasts: 100 * SECOND,
        ..Schedule::default()
    });
}

#[test]
fn a_replica_comes_back_empty_as_its_primary_dies() {
    play(Schedule {
        setup: valkey(2),
        faults: vec![
            (After(0), KillOperator(60 * SECOND)),
            (After(SECOND), KillContainer((0, 1))),
            (After(2 * SECOND), KillContainer((0, 0))),
            (After(3 * SECOND), HideFromOperator((0, 2), 90 * SECOND)),
        ],
        lasts: 100 * SECOND,
        ..Schedule::default()
    });
}

#[test]
fn all_pods_come_back_from_volumes_after_a_switchover() {
    for snapshots in [false, true] {
        play(Schedule {
            setup: Setup {
                volumes: true,
                snapshots,
                ..valkey(2)
            },
            weather: Weather {
                slow_pods: 50,
                ..Weather::default()
            },
            faults: vec![
                (After(0), Switchover(None)),
                (After(20 * SECOND), KillOperator(45 * SECOND)),
                (After(21 * SECOND), CutOff((0, 0), 60 * SECOND)),
                (After(50 * SECOND), DeleteAllPods),
            ],
            lasts: 150 * SECOND,
            ..Schedule::default()
        });
    }
}

#[test]
fn a_standalone_server_restarts_with_no_volume() {
    play(Schedule {
        setup: valkey(0),
        faults: vec![(After(0), KillContainer((0, 0)))],
        lasts: 60 * SECOND,
        ..Schedule::default()
    });
}

#[test]
fn a_pool_is_scaled_in_while_its_shards_hold_keys() {
    play(Schedule {
        setup: Setup {
            kind: ResourceKind::ValkeyPool,
            shards: 3,
            ..valkey(1)
        },
        faults: vec![(After(0), Shards(1))],
        lasts: 60 * SECOND,
        ..Schedule::default()
    });
}

/// No shard may restart its replica until it has a temporary one, and they get those in turn.
#[test]
fn a_pool_restarts_whose_shards_need_every_replica() {
    play(Schedule {
        setup: Setup {
            kind: ResourceKind::ValkeyPool,
            shards: 3,
            min_replicas: 1,
            ..valkey(1)
        },
        faults: vec![(After(0), NewImage(Flaw::None))],
        lasts: 60 * SECOND,
        ..Schedule::default()
    });
}

/// The former primary is fenced and has every write, and the Service still leads to it.
#[test]
fn a_successor_is_lost_between_its_appointment_and_its_promotion() {
    play(Schedule {
        setup: Setup {
            volumes: true,
            ..valkey(1)
        },
        faults: vec![(After(0), Switchover(None)), (AfterStep(3), LoseMachine((0, 1)))],
        lasts: 60 * SECOND,
        ..Schedule::default()
    });
}

#[test]
fn the_only_volume_that_stays_is_lost_during_a_scale_in() {
    for (lost_at, away) in [(1500, 0), (1500, 10), (2500, 10)] {
        play(Schedule {
            setup: Setup {
                volumes: true,
                ..valkey(1)
            },
            weather: Weather {
                slowest_wake: 100,
                ..Weather::default()
            },
            faults: vec![
                (After(0), Replicas(0)),
                (After(lost_at), LoseVolume((0, 0))),
                (After(lost_at), KillOperator(away * SECOND)),
            ],
            lasts: 60 * SECOND,
            ..Schedule::default()
        });
    }
}

/// The primary that was cut off comes back, and its other replica follows it again.
#[test]
fn the_heir_of_a_primary_that_is_cut_off_dies_before_its_promotion() {
    for step in [1, 2] {
        play(Schedule {
            setup: valkey(2),
            faults: vec![
                (After(0), CutOff((0, 0), 25 * SECOND)),
                (AfterStep(step), LoseMachine((0, 2))),
            ],
            lasts: 60 * SECOND,
            ..Schedule::default()
        });
    }
}

/// The new primary has no replica yet, so its stop hook hardly waits.
#[test]
fn a_drain_takes_the_successor_just_after_a_switchover() {
    let schedule = Schedule {
        setup: valkey(1),
        faults: vec![(After(0), Switchover(None)), (AtPass(0), Drain((0, 1)))],
        lasts: 60 * SECOND,
        ..Schedule::default()
    };
    play_under(0..MORE_TIMINGS, &schedule);
}

/// It serves, though it cannot be appointed until its loss can be recorded.
#[test]
fn a_standalone_server_restarts_while_the_state_is_lost() {
    play(Schedule {
        setup: valkey(0),
        faults: vec![
            (After(0), GarbleSource),
            (After(0), DamageState(Damage::Deleted)),
            (After(10 * SECOND), KillContainer((0, 0))),
        ],
        lasts: 60 * SECOND,
        is_left_alone: true,
        ..Schedule::default()
    });
}

/// Its former primary is still fenced, and no replica.
#[test]
fn a_drain_waits_while_the_operator_cannot_reach_a_new_primary() {
    play(Schedule {
        setup: valkey(1),
        weather: Weather {
            slowest_wake: 100,
            ..Weather::default()
        },
        faults: vec![
            (After(0), Switchover(None)),
            (After(800), HideFromOperator((0, 1), 20 * SECOND)),
            (After(3 * SECOND), Drain((0, 1))),
        ],
        lasts: 60 * SECOND,
        ..Schedule::default()
    });
}

/// The stored start script would go on saying that it is standalone, and a new pod has no mark that knows better.
#[test]
fn a_primary_gets_its_first_replica_while_nothing_can_be_stored() {
    for blow in [KillContainer((0, 0)), DeletePod((0, 0))] {
        let schedule = Schedule {
            setup: valkey(0),
            weather: Weather {
                slowest_wake: 100,
                ..Weather::default()
            },
            faults: vec![
                (After(0), NewImage(Flaw::None)),
                (AtPass(1), RefuseWrites(60 * SECOND)),
                (After(20 * SECOND), KillOperator(60 * SECOND)),
                (After(21 * SECOND), blow),
            ],
            lasts: 120 * SECOND,
            ..Schedule::default()
        };
        play_under(0..MORE_TIMINGS, &schedule);
    }
}

/// The Service has moved, but the primary that was cut off is back, and its clients never left.
#[test]
fn an_heir_that_never_led_comes_back_from_its_volume() {
    play(Schedule {
        setup: Setup {
            volumes: true,
            ..valkey(1)
        },
        faults: vec![
            (After(0), CutOff((0, 0), 25 * SECOND)),
            (AfterStep(2), DeletePod((0, 1))),
            (AfterStep(2), KillOperator(30 * SECOND)),
        ],
        lasts: 60 * SECOND,
        ..Schedule::default()
    });
}

#[test]
fn the_operator_dies_in_a_failover() {
    for step in 1..=5 {
        play(Schedule {
            setup: valkey(2),
            faults: vec![
                (After(0), KillContainer((0, 0))),
                (AfterStep(step), KillOperator(120 * SECOND)),
            ],
            lasts: 150 * SECOND,
            ..Schedule::default()
        });
    }
}

/// With its replica told to reconnect, the primary's stop hook would wait for nobody.
#[test]
fn the_port_changes_while_a_drained_primary_waits_to_hand_over() {
    let other_port = Listening::Tls {
        port: 6380,
        mutual: false,
    };
    play(Schedule {
        setup: valkey(1),
        faults: vec![
            (After(0), KillOperator(3 * SECOND)),
            (After(0), Drain((0, 0))),
            (After(0), Listen(other_port)),
            (AfterStep(1), KillOperator(SECOND)),
        ],
        lasts: 60 * SECOND,
        ..Schedule::default()
    });
}

fn with_snapshots(replicas: u32) -> Setup {
    Setup {
        volumes: true,
        snapshots: true,
        ..valkey(replicas)
    }
}

/// The link closes a minute after it fell silent, so the replica seems to have heard more than the snapshot has.
#[test]
fn a_replica_is_cut_off_and_then_its_primary_saves_and_stops() {
    for away in [0, 120] {
        play(Schedule {
            setup: with_snapshots(1),
            faults: vec![
                (After(0), KillOperator(away * SECOND)),
                (After(SECOND), CutOff((0, 1), 100 * SECOND)),
                (After(20 * SECOND), DeletePod((0, 0))),
            ],
            lasts: 130 * SECOND,
            ..Schedule::default()
        });
    }
}

/// Their histories differ, so no offset tells that the one that was cut off is behind.
#[test]
fn one_replica_misses_a_failover_and_the_other_is_not_recorded_yet() {
    play(Schedule {
        setup: valkey(2),
        faults: vec![
            (After(0), CutOff((0, 2), 100 * SECOND)),
            (After(0), KillContainer((0, 0))),
            (AfterStep(5), KillOperator(110 * SECOND)),
            (After(40 * SECOND), KillContainer((0, 1))),
        ],
        lasts: 130 * SECOND,
        ..Schedule::default()
    });
}

/// The record names only the replica that was cut off. The other one is live, or back from its snapshot.
#[test]
fn a_replica_overtakes_the_recorded_one_while_the_operator_is_away() {
    for restart in [None, Some((After(45 * SECOND), DeletePod((0, 1))))] {
        let faults = [
            (After(0), CutOff((0, 1), 20 * SECOND)),
            (After(15 * SECOND), KillOperator(100 * SECOND)),
            (After(16 * SECOND), CutOff((0, 2), 80 * SECOND)),
            (After(44 * SECOND), LoseMachine((0, 0))),
        ];
        play(Schedule {
            setup: with_snapshots(2),
            faults: faults.into_iter().chain(restart).collect(),
            lasts: 140 * SECOND,
            ..Schedule::default()
        });
    }
}

/// No server is left that follows the new primary.
#[test]
fn a_person_fails_over_and_the_former_primary_is_lost_while_the_operator_is_away() {
    play(Schedule {
        setup: valkey(2),
        faults: vec![
            (After(0), KillOperator(60 * SECOND)),
            (After(SECOND), CutOff((0, 1), 40 * SECOND)),
            (After(30 * SECOND), FailOver((0, 2))),
            (After(35 * SECOND), DeletePod((0, 0))),
        ],
        lasts: 90 * SECOND,
        ..Schedule::default()
    });
}

/// Only the last status tells that the shard had served.
#[test]
fn every_copy_and_every_record_of_a_shard_is_lost() {
    play(Schedule {
        setup: valkey(1),
        faults: vec![
            (After(0), KillOperator(30 * SECOND)),
            (After(SECOND), DeleteService(0)),
            (After(SECOND), DeleteAppointment(0)),
            (After(SECOND), DamageState(Damage::Deleted)),
            (After(2 * SECOND), KillContainer((0, 0))),
            (After(2 * SECOND), KillContainer((0, 1))),
        ],
        lasts: 90 * SECOND,
        ..Schedule::default()
    });
}

/// As it stops again, it saves its old data under a new date.
#[test]
fn a_stale_replica_restarts_twice_while_its_shard_has_no_primary() {
    play(Schedule {
        setup: with_snapshots(1),
        faults: vec![
            (After(0), DeletePod((0, 1))),
            (AfterStep(1), KillOperator(100 * SECOND)),
            (After(40 * SECOND), DeletePod((0, 0))),
            (After(70 * SECOND), DeletePod((0, 1))),
        ],
        lasts: 110 * SECOND,
        ..Schedule::default()
    });
}

/// It took writes for longest, and so has the newest snapshot.
#[test]
fn a_replaced_primary_stops_after_its_heir() {
    play(Schedule {
        setup: with_snapshots(1),
        faults: vec![
            (After(0), CutOff((0, 0), 60 * SECOND)),
            (After(35 * SECOND), KillOperator(50 * SECOND)),
            (After(36 * SECOND), DeletePod((0, 1))),
            (After(50 * SECOND), DeletePod((0, 0))),
        ],
        lasts: 100 * SECOND,
        ..Schedule::default()
    });
}

/// Kubernetes never finishes deleting that pod.
#[test]
fn a_pool_discards_a_shard_whose_machine_is_lost() {
    play(Schedule {
        setup: Setup {
            kind: ResourceKind::ValkeyPool,
            shards: 2,
            ..valkey(0)
        },
        faults: vec![(After(0), Shards(1)), (After(SECOND), LoseMachine((1, 0)))],
        lasts: 10 * SECOND,
        ..Schedule::default()
    });
}

#[test]
fn the_record_of_a_new_standalone_primary_is_deleted_at_once() {
    play(Schedule {
        setup: valkey(0),
        starts_early: true,
        faults: vec![(AfterStep(3), DeleteAppointment(0))],
        lasts: 20 * SECOND,
        ..Schedule::default()
    });
}

/// The heir was appointed, and the operator died before it moved the Service.
#[test]
fn a_primary_that_was_cut_off_returns_before_its_heir_is_promoted() {
    play(Schedule {
        setup: Setup {
            volumes: true,
            ..valkey(1)
        },
        faults: vec![
            (After(0), CutOff((0, 0), 25 * SECOND)),
            (AfterStep(1), KillOperator(40 * SECOND)),
            (After(17 * SECOND), KillContainer((0, 0))),
        ],
        lasts: 60 * SECOND,
        ..Schedule::default()
    });
}

/// They lie beyond the seeds that `make unit` runs. A change to how the model rolls its dice can blunt them.
#[test]
fn schedules_that_once_broke_a_check_no_longer_do() {
    let seeds = [
        46802, 49921, 107398, 109919, 113546, 145597, 157736, 166488, 174766, 187557, 207918, 262801, 274210,
        283040, 293079, 334107, 357354, 389674, 425111, 436357, 460509, 493504, 510569, 512390, 565192,
        582916, 594785, 621265, 637010, 673329, 747133, 780094, 793751, 818994, 820106, 835919, 846183,
        847477, 862942, 910167, 944280, 951710, 973118, 986145, 995631, 997461,
    ];
    for seed in seeds {
        assert_eq!(plain::run(seed, false).violation, None, "SIM_SEED={seed}");
    }
}
