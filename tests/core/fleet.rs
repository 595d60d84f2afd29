//! The queue's corners. `tests/sim/scenarios/fleet.rs` has it with whole resources.

use jiff::{SignedDuration, Timestamp};
use valkey_tls_operator::api::{FleetStatus, Turn, ValkeyClusterStatus};
use valkey_tls_operator::model::kind::Kind;
use valkey_tls_operator::model::owner::OwnerKey;
use valkey_tls_operator::model::reason::Reason;
use valkey_tls_operator::plan::fleet::{Claim, Need, Pace, Queue};

use crate::scene::Scene;

const FINISHED: Claim = Claim {
    need: Need::Nothing,
    is_whole: true,
    is_failing: false,
    old_pods: 0,
};
/// Its certificate is then reloaded in place, so it needs no more restarts.
const FAILING: Claim = Claim {
    is_whole: false,
    is_failing: true,
    ..FINISHED
};

fn expiring_in(days: i64) -> Claim {
    Claim {
        need: Need::Restart {
            expiry: Timestamp::UNIX_EPOCH + SignedDuration::from_hours(24 * days),
        },
        old_pods: 2,
        ..FINISHED
    }
}

fn key(name: &str) -> OwnerKey {
    OwnerKey {
        kind: Kind::Valkey,
        namespace: "ns".into(),
        name: name.into(),
    }
}

struct Fleet {
    queue: Queue,
    now: Timestamp,
}

impl Fleet {
    fn closed() -> Fleet {
        let pace = Pace {
            max_concurrent_restarts: 1,
            is_paused: false,
        };
        Fleet {
            queue: Queue::new(pace),
            now: Timestamp::UNIX_EPOCH,
        }
    }

    fn with_one_place() -> Fleet {
        let mut fleet = Fleet::closed();
        fleet.queue.open();
        fleet
    }

    /// A second later, and its status is stored.
    fn pass(&mut self, name: &str, claim: &Claim) -> Option<Turn> {
        self.now += SignedDuration::from_secs(1);
        let status = self.queue.ask(&key(name), claim, self.now).status;
        self.queue.note_stored(&key(name), Some(&status));
        status.turn
    }

    fn take_turn(&mut self, name: &str, end: &Claim) {
        assert_eq!(self.pass(name, &expiring_in(1)), Some(Turn::Restarting));
        self.pass(name, end);
    }
}

#[test]
fn a_new_leader_gives_no_turn_before_it_has_seen_every_status() {
    let mut fleet = Fleet::closed();
    assert_eq!(fleet.pass("a", &expiring_in(1)), Some(Turn::Queued));

    let stored = ValkeyClusterStatus {
        fleet: Some(FleetStatus {
            turn: Some(Turn::Restarting),
            ..FleetStatus::default()
        }),
        ..ValkeyClusterStatus::default()
    };
    fleet.queue.adopt(key("b"), &stored, fleet.now);
    fleet.queue.open();
    assert_eq!(fleet.pass("a", &expiring_in(1)), Some(Turn::Queued));
    assert!(fleet.queue.ticket(&key("b")).may_restart);
}

#[test]
fn a_place_is_free_only_once_the_stored_status_has_given_it_up() {
    let mut fleet = Fleet::with_one_place();
    fleet.pass("a", &expiring_in(1));
    fleet.queue.ask(&key("a"), &FINISHED, fleet.now);
    assert_eq!(fleet.pass("b", &expiring_in(1)), Some(Turn::Queued));
    assert_eq!(fleet.queue.due_for_a_pass(fleet.now), []);

    fleet.pass("a", &FINISHED);
    assert_eq!(fleet.queue.due_for_a_pass(fleet.now), [key("b")]);
}

#[test]
fn one_that_is_deleted_or_whose_passes_fail_is_in_nobodys_way() {
    let mut fleet = Fleet::with_one_place();
    fleet.pass("deleted", &expiring_in(1));
    fleet.queue.forget(&key("deleted"));
    assert_eq!(fleet.pass("silent", &expiring_in(1)), Some(Turn::Restarting));
    assert_eq!(fleet.pass("silent too", &expiring_in(1)), Some(Turn::Queued));

    fleet.now += SignedDuration::from_mins(2);
    assert_eq!(fleet.pass("next", &expiring_in(2)), Some(Turn::Restarting));
    assert_eq!(fleet.pass("silent", &expiring_in(1)), Some(Turn::Queued));
}

#[test]
fn one_that_is_not_whole_is_passed_over_and_is_no_failure() {
    let mut fleet = Fleet::with_one_place();
    let broken = Claim {
        is_whole: false,
        ..expiring_in(1)
    };
    for name in ["a", "b", "c"] {
        assert_eq!(fleet.pass(name, &broken), Some(Turn::Queued));
    }
    assert_eq!(fleet.pass("d", &expiring_in(2)), Some(Turn::Restarting));
}

#[test]
fn a_window_that_closes_frees_the_place_once_the_pod_is_back() {
    let mut fleet = Fleet::with_one_place();
    let later = |is_whole| Claim {
        need: Need::Later,
        is_whole,
        ..expiring_in(1)
    };
    fleet.pass("a", &expiring_in(1));
    assert_eq!(fleet.pass("a", &later(false)), Some(Turn::Restarting));
    assert_eq!(fleet.pass("a", &later(true)), None);
    assert_eq!(fleet.queue.ticket(&key("a")).status.completed_at, None);
}

#[test]
fn only_failures_with_no_success_between_them_hold_the_queue() {
    let mut fleet = Fleet::with_one_place();
    fleet.take_turn("a", &FAILING);
    fleet.take_turn("b", &FAILING);
    fleet.take_turn("good", &FINISHED);
    fleet.take_turn("c", &FAILING);
    // Its next rotation does not wipe out its success.
    fleet.take_turn(
        "good",
        &Claim {
            need: Need::Later,
            ..FINISHED
        },
    );
    fleet.take_turn("d", &FAILING);
    assert!(!fleet.queue.is_held());

    fleet.take_turn("e", &FAILING);
    assert_eq!(fleet.pass("f", &expiring_in(1)), Some(Turn::Held));

    assert_eq!(fleet.pass("a", &FINISHED), None);
    assert_eq!(fleet.pass("f", &expiring_in(1)), Some(Turn::Restarting));
}

#[test]
fn a_turn_that_makes_progress_is_never_stuck() {
    let mut fleet = Fleet::with_one_place();
    for minute in 0..20 {
        let claim = Claim {
            old_pods: 6 - minute / 4,
            ..expiring_in(1)
        };
        assert_eq!(fleet.pass("slow", &claim), Some(Turn::Restarting));
        assert_eq!(fleet.pass("next", &expiring_in(2)), Some(Turn::Queued));
        fleet.now += SignedDuration::from_mins(1);
    }
}

#[test]
fn a_freeze_holds_a_new_template_and_a_queue_does_not() {
    let mut scene = Scene::settled("{shards: 1, replicas: 1}");
    scene.outdate(&[(0, 1)]);
    scene.s.ticket.may_restart = false;
    assert_eq!(scene.steps(), ["evict 0-1"]);

    scene.s.ticket.status.paused = Some(true);
    assert_eq!(scene.steps(), [""; 0]);
    assert_eq!(scene.progress(), Some(Reason::Paused));
    let status = scene.status(&ValkeyClusterStatus::default());
    assert_eq!(status.fleet.unwrap().paused, Some(true));
}
