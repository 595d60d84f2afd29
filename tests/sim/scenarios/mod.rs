//! Schedules that once found a fault.

use crate::{dice, runner, schedule};

#[test]
fn schedules_that_once_found_a_fault_pass() {
    for seed in [
        1232, 2265, 2971, 3767, 3775, 4570, 5602, 8298, 11218, 14635, 16316, 21528, 26102, 29528, 30764,
        40327, 72523, 74232, 77331, 140485, 142364, 43568, 61486, 92267, 176217, 179403, 184721, 234620,
        247007, 252175, 253402, 277768, 288679, 336014, 357538, 434065, 518572, 556070, 592271, 602121,
        706571, 790993, 949781,
    ] {
        assert_eq!(schedule::run(seed, false).violation, None, "SIM_SEED={seed}");
    }
}

/// Seen in most clusters of 24 real nodes. Messages never overtake each other in the model, so this sets the scene.
#[test]
fn a_replica_that_a_peer_ignores_is_heard_again() {
    let mut world = runner::Setup::default().create(dice::Dice::new(0), true);
    world.settle();
    let [replica, witness] = [(0, 1), (1, 0)].map(|place| world.server_at(place).unwrap());
    let (id, epoch) = (world.servers[replica].myself.id, world.next_epoch(witness));
    let view = world.servers[witness]
        .peers
        .iter_mut()
        .find(|view| view.id == id)
        .unwrap();
    (view.follows, view.epoch, view.is_late, view.heard) = (None, epoch, true, 0);
    world.notify_operator();
    world.settle();
    assert_eq!(world.violation, None, "{}", world.story());
}
