//! Sentinels and the operator decide about one shard, or the Sentinels themselves change.

use valkey_tls_operator::api::ResourceKind;

use super::{TIMINGS, play};
use crate::certificates::CaChange;
use crate::dice::Dice;
use crate::faults::Fault::{self, *};
use crate::faults::{Listening, Weather};
use crate::kubernetes::Flaw;
use crate::runner::Setup;
use crate::schedule::When::{self, *};
use crate::schedule::{NearExpiry, Obstacle, Schedule};
use crate::sentinel::{self, Count, NO_SHARD};
use crate::world::{HOUR, MINUTE, Ms, SECOND};

fn watched(replicas: u32) -> Setup {
    Setup {
        kind: ResourceKind::Valkey,
        shards: 1,
        replicas,
        sentinels: Some(Count(3, None)),
        ..Setup::default()
    }
}

#[track_caller]
fn play_for_a_minute(setup: Setup, faults: &[(When, Fault)]) {
    play(Schedule {
        setup,
        faults: faults.into(),
        lasts: MINUTE,
        ..Schedule::default()
    });
}

/// The masks have a bit for each ordinal that is parted from the operator.
fn split(sentinels: u32, servers: u32, lasts: Ms) -> Fault {
    Split(sentinel::Split {
        sentinels,
        servers,
        operator_sees_both: false,
        lasts,
    })
}

#[test]
fn a_primary_is_killed_under_both_deciders() {
    play_for_a_minute(watched(2), &[(After(0), KillContainer((0, 0)))]);
}

#[test]
fn a_primary_is_cut_off_while_the_operator_is_away() {
    let faults = [
        (After(0), KillOperator(20 * SECOND)),
        (After(0), split(0b001, 0b01, 30 * SECOND)),
    ];
    play_for_a_minute(watched(1), &faults);
}

/// The operator reaches the primary all the while, and sees the Sentinels' heir become a second one.
#[test]
fn the_sentinels_replace_a_primary_that_the_operator_still_reaches() {
    let split = Split(sentinel::Split {
        sentinels: 0b111,
        servers: 0b10,
        operator_sees_both: true,
        lasts: 30 * SECOND,
    });
    play_for_a_minute(watched(1), &[(After(0), split)]);
}

#[test]
fn the_operator_dies_at_each_step_of_a_switchover() {
    for steps in 2..=6 {
        let faults = [
            (After(0), Switchover(None)),
            (AfterStep(steps), KillOperator(MINUTE)),
        ];
        play_for_a_minute(watched(1), &faults);
    }
}

#[test]
fn a_switchover_is_asked_for_while_most_sentinels_are_beyond_a_partition() {
    let faults = [
        (After(0), split(0b110, 0b100, 40 * SECOND)),
        (After(0), DeletePod((0, 0))),
        (After(0), Switchover(None)),
    ];
    play_for_a_minute(watched(2), &faults);
}

/// The Service still leads to the former primary, and the Sentinels' clients have written to its successor.
#[test]
fn the_operator_returns_and_cannot_reach_the_sentinels_choice() {
    let faults = [
        (After(0), KillOperator(40 * SECOND)),
        (After(0), CutOff((0, 0), 39 * SECOND)),
        (After(30 * SECOND), CutOff((NO_SHARD, 2), MINUTE)),
        (After(35 * SECOND), CutOff((0, 1), 20 * SECOND)),
        (After(35 * SECOND), CutOff((0, 2), 20 * SECOND)),
    ];
    // With one of them cut off they cannot decide again.
    let setup = Setup {
        sentinels: Some(Count(3, Some(3))),
        ..watched(2)
    };
    play_for_a_minute(setup, &faults);
}

/// The Sentinels must not hold against the new primary that they saw its pod as a replica for long.
#[test]
fn every_copy_restarts_while_the_operator_is_away() {
    for away in [100, 106, 112] {
        let faults = [
            (After(0), KillOperator(away * SECOND)),
            (After(0), KillContainer((0, 0))),
            (After(0), KillContainer((0, 1))),
        ];
        play_for_a_minute(watched(1), &faults);
    }
}

#[test]
fn a_sentinel_is_down_during_a_renewal_and_a_new_image() {
    for change in [Renew, NewImage(Flaw::None)] {
        let faults = [
            (After(0), CutOff((NO_SHARD, 2), MINUTE)),
            (After(10 * SECOND), change),
        ];
        play_for_a_minute(watched(1), &faults);
    }
}

#[test]
fn a_sentinel_gets_no_files_during_a_change_of_ca() {
    let setup = Setup {
        client_trust_delay: "0s",
        ..watched(1)
    };
    let faults = [
        (After(0), StopKubelet((NO_SHARD, 1), 2 * MINUTE)),
        (After(0), ChangeCa(CaChange::Unrelated)),
    ];
    play_for_a_minute(setup, &faults);
}

#[test]
fn the_image_changes_when_the_certificates_of_the_sentinels_have_expired() {
    play(Schedule {
        setup: watched(1),
        near_expiry: Some(NearExpiry {
            life_left: -HOUR,
            obstacle: Obstacle::NoOperator,
            ca_changed_meanwhile: false,
            stopped_kubelet: None,
        }),
        faults: vec![(After(0), NewImage(Flaw::None))],
        lasts: MINUTE,
        ..Schedule::default()
    });
}

#[test]
fn sentinels_and_replicas_are_scaled_in() {
    let setup = Setup {
        sentinels: Some(Count(7, None)),
        ..watched(2)
    };
    let fewer = Sentinels(Some(Count(3, None)));
    play_for_a_minute(setup, &[(After(0), fewer), (After(0), Replicas(1))]);
}

#[test]
fn tls_goes_off_as_the_sentinels_are_removed() {
    let faults = [
        (After(0), Sentinels(None)),
        (After(0), Listen(Listening::Plaintext)),
    ];
    play_for_a_minute(watched(1), &faults);
}

#[test]
fn two_sentinels_are_stuck_on_the_third() {
    let stuck = (After(0), Misdirect((NO_SHARD, 2)));
    play_for_a_minute(watched(1), &[stuck]);
    play_for_a_minute(watched(1), &[stuck, (After(10 * SECOND), NewImage(Flaw::None))]);
}

/// To the operator, which reaches all three, it looks like links that are stuck.
#[test]
fn a_sentinel_is_parted_from_the_others_for_minutes() {
    let split = Split(sentinel::Split {
        sentinels: 0b100,
        servers: 0,
        operator_sees_both: true,
        lasts: 4 * MINUTE,
    });
    play_for_a_minute(watched(1), &[(After(0), split)]);
}

/// The primary would have no user for them.
#[test]
fn sentinels_are_added_while_the_operator_cannot_reach_the_primary() {
    let setup = Setup {
        sentinels: None,
        ..watched(1)
    };
    // Later than the operator doubts a new pod's name.
    let time = 2 * MINUTE;
    play(Schedule {
        setup,
        faults: vec![
            (After(time), HideFromOperator((0, 0), 20 * SECOND)),
            (After(time), Sentinels(Some(Count(3, None)))),
        ],
        lasts: time + MINUTE,
        ..Schedule::default()
    });
}

#[test]
fn sentinels_are_to_start_while_the_name_of_the_primary_is_stale() {
    let schedule = Schedule {
        setup: watched(2),
        weather: Weather {
            stale_dns: 60,
            clients_write: true,
            ..Weather::default()
        },
        starts_early: true,
        lasts: MINUTE,
        ..Schedule::default()
    };
    super::play_under(0..5 * TIMINGS, &schedule);
}

#[test]
fn sentinels_are_removed_after_a_failover_beyond_a_partition() {
    let faults = [
        (After(0), split(0b011, 0b10, 30 * SECOND)),
        (After(15 * SECOND), Sentinels(None)),
    ];
    play_for_a_minute(watched(2), &faults);
}

#[test]
fn sentinels_are_removed_just_before_they_call_the_primary_down() {
    let setup = Setup {
        volumes: true,
        ..watched(1)
    };
    for time in [3500, 4000, 4500] {
        let faults = [(After(0), KillContainer((0, 0))), (After(time), Sentinels(None))];
        play_for_a_minute(setup, &faults);
    }
}

/// A Sentinel reads roles once in ten seconds, so it may have seen the heir as a primary both times.
#[test]
fn a_switch_is_reversed_at_once_while_a_sentinel_cannot_be_told() {
    for again in [8500, 9000, 9500, 10_000] {
        let faults = [
            (After(0), Switchover(None)),
            (After(5 * SECOND), HideFromOperator((NO_SHARD, 2), MINUTE)),
            (After(again), Switchover(None)),
        ];
        play_for_a_minute(watched(1), &faults);
    }
}

/// The root that all began with stays trusted, so the old certificates look as if they could wait.
#[test]
fn a_ca_is_replaced_in_one_step_during_a_change_of_ca() {
    let faults = [
        (After(0), ChangeCa(CaChange::Unrelated)),
        (After(20 * SECOND), ChangeCa(CaChange::Indistinct)),
    ];
    play_for_a_minute(watched(1), &faults);
}

/// The former primary is out of reach, and so does not become the replica that the heir waits for. Another failover
/// would break no check.
#[test]
fn the_fence_of_an_heir_with_too_few_replicas_does_not_outlast_the_patience_of_the_sentinels() {
    let setup = Setup {
        min_replicas: 2,
        ..watched(2)
    };
    for timing in 0..TIMINGS {
        let mut world = setup.create(Dice::new(timing), false);
        world.run_for(MINUTE);
        world
            .operator
            .tripwires
            .push((4, HideFromOperator((0, 0), MINUTE)));
        world.strike(Switchover(None));
        world.run_for(30 * SECOND);
        assert_eq!(world.violation, None);
        assert!(
            world
                .watches_of(0)
                .all(|watch| (watch.named(), watch.epoch) == ((0, 1), 2))
        );
    }
}

/// The operator records the fenced primary again, under a higher epoch, and dies before it has told anybody. The
/// Sentinels then promote the replica under a lower one.
#[test]
fn the_sentinels_replace_a_fenced_primary_whose_record_is_ahead_of_them() {
    for passes in 2..=4 {
        let faults = [
            (After(0), Switchover(None)),
            (AfterStep(3), KillOperator(SECOND)),
            (AtPass(passes), KillOperator(12 * SECOND)),
        ];
        play_for_a_minute(watched(1), &faults);
    }
}

/// The replica's new pod is in sync before its name leads to it.
#[test]
fn a_primary_is_not_ready_while_the_name_of_its_replica_is_stale() {
    let schedule = Schedule {
        setup: watched(1),
        weather: Weather {
            stale_dns: 100,
            clients_write: true,
            ..Weather::default()
        },
        faults: vec![
            (After(0), StopKubelet((0, 0), 10 * MINUTE)),
            (After(0), KillOperator(3 * MINUTE)),
            (After(0), LoseMachine((0, 1))),
        ],
        lasts: 6 * MINUTE,
        ..Schedule::default()
    };
    play(schedule);
}

/// Both decisions have the same epoch.
#[test]
fn the_sentinels_overtake_a_switchover_with_a_replica_that_the_operator_cannot_reach() {
    let faults = [
        (After(0), DeletePod((0, 0))),
        (AfterStep(4), KillOperator(25 * SECOND)),
        (After(10 * SECOND), HideFromOperator((0, 2), MINUTE)),
    ];
    play_for_a_minute(watched(2), &faults);
}

#[test]
fn the_record_is_lost_and_every_copy_restarts_after_a_failover_with_no_operator() {
    let setup = Setup {
        volumes: true,
        ..watched(1)
    };
    let faults = [
        (After(0), KillOperator(70 * SECOND)),
        (After(0), DeleteAppointment(0)),
        (After(0), CutOff((0, 0), MINUTE)),
        (After(50 * SECOND), KillContainer((0, 1))),
        (After(51 * SECOND), KillContainer((0, 0))),
    ];
    play_for_a_minute(setup, &faults);
}

#[test]
fn a_sentinel_is_added_while_most_are_beyond_a_partition_with_the_primary() {
    let faults = [
        (After(0), split(0b110, 0b011, MINUTE)),
        (After(SECOND), Sentinels(Some(Count(4, None)))),
    ];
    play_for_a_minute(watched(2), &faults);
}

/// Two of the old three are a majority, and so would be the third with two new ones.
#[test]
fn two_sentinels_are_added_as_a_partition_begins() {
    for time in [600, 1200] {
        let faults = [
            (After(0), Sentinels(Some(Count(5, None)))),
            (After(time), split(0b110, 0b10, 100 * SECOND)),
            (After(4 * SECOND), KillOperator(3 * MINUTE)),
        ];
        play_for_a_minute(watched(1), &faults);
    }
}

/// They lie beyond the seeds that `make unit` runs. A change to how the model rolls its dice can blunt them.
#[test]
fn schedules_that_once_broke_a_check_no_longer_do() {
    let seeds = [
        3297, 3633, 3919, 3959, 6633, 7453, 8097, 8767, 9116, 9220, 9913, 10093, 10531, 10741, 11492, 11967,
        12017, 12538, 13678, 13877, 14208, 14721, 17856, 17931, 18449, 19981, 21887, 22577, 22797, 24075,
        24215, 24897, 25731, 26024, 26389, 28792, 30069, 31997, 32421, 32654, 33119, 35810, 37267, 38115,
        40630, 40928, 42269, 42327, 43125, 44548, 45170, 46223, 48185, 49674,
    ];
    for seed in seeds {
        assert_eq!(sentinel::run(seed, false).violation, None, "SIM_SEED={seed}");
    }
}
