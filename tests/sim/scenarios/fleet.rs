//! Many resources, and one queue.

use valkey_tls_operator::api::{Strategy, Turn};
use valkey_tls_operator::model::reason::Reason;

use crate::certificates::{CaChange, LEAF_LIFE};
use crate::dice::Dice;
use crate::faults::Fault;
use crate::fleet::{Fleet, SPACING};
use crate::setting;
use crate::world::{DAY, HOUR, MINUTE, SECOND, World};

/// `SIM_FLEET` gives its size.
#[test]
fn a_whole_fleet_follows_its_ca_ten_at_a_time_under_changing_leaders() {
    let count = setting("SIM_FLEET").unwrap_or(60) as usize;
    let mut fleet = Fleet::of(count, 10, 0);
    let (start, mut dice, mut leaders) = (fleet.now, Dice::new(1), 1);
    for world in &mut fleet.worlds {
        world.weather.failed_steps = dice.pick(&[0, 0, 15]);
    }

    fleet.strike_all(Fault::ChangeCa(CaChange::NewKey));
    while !fleet.have_all_restarted() {
        assert!(fleet.now < start + DAY && !fleet.is_held());
        fleet.run_for(dice.between(5 * SECOND, count as i64 * SECOND));
        fleet.change_leader(dice.between(SECOND, 20 * SECOND), false);
        leaders += 1;
    }

    // Only those with a turn have a pod down, but seldom all of them in the same second.
    assert_eq!(fleet.most_turns, 10);
    // The first places go to whoever asks first, before the others have their certificates.
    let later = &fleet.order[count / 2..];
    let overtook = |(nth, index): (usize, &usize)| later[nth..].iter().filter(|after| *after > index).count();
    assert!(
        later.iter().enumerate().map(overtook).max() < Some(10),
        "{later:?}"
    );
    println!(
        "{count} resources took {} min under {leaders} leaders",
        (fleet.now - start) / MINUTE
    );
    fleet.settle();
}

#[test]
fn a_freeze_holds_all_restarts_and_then_the_soonest_expiry_goes_first() {
    let mut fleet = Fleet::of(8, 1, 0);
    fleet.change_leader(SECOND, true);
    fleet.strike_all(Fault::Renew);
    fleet.run_for(10 * MINUTE);
    assert!(!fleet.worlds.iter().any(World::has_restarted_a_pod));
    let positions = fleet
        .worlds
        .iter()
        .map(|world| world.stored_fleet_status().position);
    assert!(positions.eq((1..=8).rev().map(Some)));

    fleet.change_leader(SECOND, false);
    fleet.run_until(HOUR, Fleet::have_all_restarted);

    assert_eq!(fleet.order, [7, 6, 5, 4, 3, 2, 1, 0]);
    assert_eq!(fleet.most_at_once, 1);
    fleet.settle();
}

#[test]
fn a_leader_that_dies_at_any_moment_leaves_the_count_behind() {
    for seed in 0..4 {
        let mut fleet = Fleet::of(6, 2, seed);
        for world in &mut fleet.worlds {
            world.weather.failed_steps = 30;
        }
        fleet.strike_all(Fault::Renew);
        for _ in 0..200 {
            fleet.run_for(2 * SECOND);
            fleet.change_leader(SECOND, false);
        }
        fleet.run_until(HOUR, Fleet::have_all_restarted);
        assert_eq!(fleet.most_at_once, 2);
    }
}

#[test]
fn with_no_limit_nobody_waits() {
    let mut fleet = Fleet::of(15, 0, 0);
    fleet.strike_all(Fault::Renew);
    fleet.run_until(10 * SECOND, |fleet| fleet.count(Turn::Restarting) == 15);
    fleet.run_until(10 * MINUTE, Fleet::have_all_restarted);
}

/// All are renewed during a freeze, and those that go first can evict no pod.
fn queued_behind(blocked: usize, count: usize) -> Fleet {
    let mut fleet = Fleet::of(count, 1, 0);
    for world in fleet.worlds.iter_mut().rev().take(blocked) {
        world.block_evictions(true);
    }
    fleet.change_leader(SECOND, true);
    fleet.strike_all(Fault::Renew);
    fleet.run_for(MINUTE);
    fleet.change_leader(SECOND, false);
    fleet
}

#[test]
fn two_that_are_stuck_give_up_their_places_and_finish_once_mended() {
    let mut fleet = queued_behind(2, 5);
    fleet.run_until(20 * MINUTE, |fleet| {
        fleet.worlds[..3].iter().all(|world| world.first_pods_left() == 0)
    });
    fleet.run_for(20 * MINUTE);
    assert!(!fleet.is_held());

    // It gets its turn again, though the other one expires sooner and is still stuck.
    fleet.worlds[3].block_evictions(false);
    fleet.run_until(10 * MINUTE, |fleet| fleet.worlds[3].first_pods_left() == 0);
    fleet.worlds[4].block_evictions(false);
    fleet.run_until(10 * MINUTE, Fleet::have_all_restarted);
    fleet.settle();
}

#[test]
fn three_in_a_row_hold_the_rest_until_one_of_them_gets_through() {
    let mut fleet = queued_behind(3, 6);
    fleet.run_until(20 * MINUTE, Fleet::is_held);
    fleet.run_for(MINUTE);
    fleet.change_leader(SECOND, false);
    fleet.run_for(30 * MINUTE);
    assert_eq!(fleet.count(Turn::Held), 3);
    assert!(!fleet.worlds.iter().any(World::has_restarted_a_pod));

    fleet.worlds[4].block_evictions(false);
    fleet.run_until(30 * MINUTE, |fleet| {
        fleet.worlds[..3].iter().all(|world| world.first_pods_left() == 0)
    });
}

#[test]
fn pausing_a_stuck_resource_lifts_the_hold() {
    let mut fleet = queued_behind(3, 4);
    fleet.run_until(20 * MINUTE, Fleet::is_held);
    fleet.worlds[3].strike(Fault::Pause(true));
    fleet.run_until(10 * MINUTE, |fleet| fleet.worlds[0].first_pods_left() == 0);
}

/// Each world's own checks fail if a certificate expires.
#[test]
fn the_last_call_beats_a_held_queue_and_a_freeze() {
    for is_paused in [false, true] {
        let mut fleet = Fleet::of(4, 1, 0);
        fleet
            .worlds
            .iter_mut()
            .for_each(|world| world.block_evictions(true));
        // The first last call is then 20 minutes away.
        fleet.change_leader(LEAF_LIFE - DAY - 4 * SPACING - 20 * MINUTE, is_paused);
        fleet.run_for(18 * MINUTE);
        assert_eq!(fleet.is_held(), !is_paused);

        fleet.run_for(4 * SPACING);

        for world in &fleet.worlds {
            assert!(!world.has_restarted_a_pod());
            assert_eq!(world.stored_fleet_status().turn, None);
        }
        fleet.settle();
    }
}

#[test]
fn one_that_is_not_whole_says_what_it_waits_for() {
    let mut fleet = queued_behind(1, 2);
    let world = &mut fleet.worlds[0];
    world.strike(Fault::HideFromOperator((0, 1), HOUR));
    world.run_for(MINUTE);
    let progress = world.operator.last_plan.progress.as_ref();
    assert_eq!(progress.unwrap().reason, Reason::AwaitingShard);
}

#[test]
fn drains_reloads_and_new_images_do_not_queue() {
    let mut fleet = queued_behind(1, 5);
    fleet.run_for(10 * SECOND);
    assert_eq!(fleet.count(Turn::Queued), 4);
    let [_, drained, reloaded, upgraded, _] = &mut fleet.worlds[..] else {
        unreachable!()
    };
    drained.strike(Fault::Drain((0, 0)));
    reloaded.strike(Fault::Strategy(Strategy::Reload));
    upgraded.strike(Fault::NewImage(Default::default()));

    // Each runs by itself, since the fleet's check would take these restarts for a certificate's.
    for world in [&mut *drained, reloaded, upgraded] {
        world.run_for(100 * SECOND);
        assert_eq!(world.violation, None);
    }

    assert!(drained.has_restarted_a_pod());
    assert_eq!(drained.stored_fleet_status().turn, Some(Turn::Queued));
    assert!(reloaded.operator.last_plan.outdated.is_empty());
    assert_eq!(upgraded.first_pods_left(), 0);
}
