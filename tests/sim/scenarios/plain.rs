//! A Valkey or a ValkeyPool loses its primary, or changes it.

use valkey_tls_operator::api::ResourceKind;

use super::play;
use crate::faults::Fault::*;
use crate::kubernetes::Flaw;
use crate::runner::Setup;
use crate::schedule::Schedule;
use crate::schedule::When::*;
use crate::world::SECOND;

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
