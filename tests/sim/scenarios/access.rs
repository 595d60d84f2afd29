//! Who may log in while one lock replaces another.

use super::{MUTUAL_TLS, play};
use crate::dice::Dice;
use crate::faults::Fault::*;
use crate::faults::{Listening, Weather};
use crate::kubernetes::Damage;
use crate::logins::Entry;
use crate::private_ca::{Bundle, PrivateChange};
use crate::runner::Setup;
use crate::schedule::Schedule;
use crate::schedule::When::*;
use crate::world::{MINUTE, SECOND, World};

/// Mutual TLS replaces the users, but one node's mount is frozen, so it cannot load the files for that.
#[test]
fn a_node_that_cannot_get_its_lock_keeps_strangers_out_and_still_revokes() {
    play(Schedule {
        setup: Setup {
            shards: 2,
            users: true,
            ..Setup::default()
        },
        faults: vec![
            (After(3 * SECOND), DamageState(Damage::KeysGarbled)),
            (After(3 * SECOND), Renew),
            (After(8 * SECOND), StopKubelet((1, 0), 10 * MINUTE)),
            (After(44 * SECOND), SwapLocks(Entry::BadRule)),
        ],
        lasts: 48 * SECOND,
        ..Schedule::default()
    });
}

#[test]
fn the_password_changes_while_the_only_user_lacks_its_secret() {
    play(Schedule {
        setup: Setup {
            shards: 1,
            ..Setup::default()
        },
        faults: vec![
            (After(0), Set("requirepass", Some(2))),
            (After(10 * SECOND), User("app", Entry::NoSecret)),
            (After(20 * SECOND), Set("requirepass", Some(1))),
        ],
        lasts: 40 * SECOND,
        ..Schedule::default()
    });
}

#[test]
fn locks_are_swapped_before_plaintext_is_allowed_again() {
    play(Schedule {
        setup: Setup {
            shards: 1,
            listening: MUTUAL_TLS,
            ..Setup::default()
        },
        weather: Weather {
            operator_deaths: 2,
            ..Weather::default()
        },
        faults: vec![
            (After(0), User("admin", Entry::Disabled)),
            (AtPass(3), SwapLocks(Entry::Certificate)),
            (After(39 * SECOND), Listen(Listening::Both)),
            (After(59 * SECOND), SwapSource),
        ],
        lasts: MINUTE,
        ..Schedule::default()
    });
}

#[test]
fn a_new_client_root_waits_for_the_lock_that_came_with_it_and_renewals_do_not() {
    let setup = Setup {
        listening: MUTUAL_TLS,
        ..Setup::default()
    };
    let mut world = setup.create(Dice::new(1), true);
    world.settle();
    world.in_one_edit(|world| {
        world.set_user("admin", Entry::NoSecret);
        world.change_private_cas(PrivateChange::ClientBundle(Bundle::OwnRoot));
    });
    let root = world.pki.private.client_bundle[0];
    let loaded = |world: &World| Vec::from_iter(world.servers.iter().flat_map(|it| it.loaded.clone()));

    world.renew();
    world.run_for(10 * MINUTE);
    for tls in loaded(&world) {
        assert!(!tls.roots.contains(&root), "{}", world.story());
        assert_eq!(Some(tls.server), world.pki.source);
    }
    let progress = world.operator.last_plan.progress.clone().unwrap();
    assert!(progress.message.contains("logins of the spec"), "{progress:?}");

    world.set_user("admin", Entry::Password);
    world.settle();
    assert_eq!(world.violation, None, "{}", world.story());
    let admitting = loaded(&world).into_iter().filter(|tls| tls.roots.contains(&root));
    assert_eq!(admitting.count(), 6);
}
