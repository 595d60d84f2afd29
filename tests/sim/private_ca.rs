//! `internalCA`, `clientCABundle` and manual approval, and the schedules that turn them on and off among all
//! the other faults.

use std::collections::BTreeSet;

use valkey_tls_operator::api::{Approval, CaBundle, InternalCa};
use valkey_tls_operator::model::reason::Reason;
use valkey_tls_operator::model::state::StoredState;
use valkey_tls_operator::plan::snapshot::Offer;
use valkey_tls_operator::spec::material::Refusal;

use crate::certificates::{self, CA_LIFE, CaChange};
use crate::dice::Dice;
use crate::faults::Fault;
use crate::logins::Entry;
use crate::runner::Setup;
use crate::schedule::{Schedule, When};
use crate::world::{Event, SECOND, World, say, timestamp};
use crate::{run_schedules, setting};

/// The CAs that sign no server's certificate.
#[derive(Default)]
pub struct PrivateCas {
    pub is_on: bool,
    /// The internal CA that signs now.
    pub internal: Option<usize>,
    /// Every one so far, and every CA that only the client bundle has held.
    pub all: BTreeSet<usize>,
    pub client_bundle: Vec<usize>,
    bundle_is_missing: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum PrivateChange {
    InternalCa(bool),
    /// One edit that turns it on and gives `admin` a certificate, or turns it off and gives `admin` this.
    InternalCaWithUser(Entry),
    NewInternalCa,
    NewCasAtOnce,
    RenewPeer,
    ClientBundle(Bundle),
    Approval(Approval),
}

#[derive(Clone, Copy, Debug)]
pub enum Bundle {
    Empty,
    Missing,
    OwnRoot,
    ServerRoot,
}

#[test]
fn every_schedule_with_a_private_ca_is_safe_and_settles() {
    run_schedules(run, setting("SIM_PRIVATE_SCHEDULES").unwrap_or(600));
}

/// Each of these once broke a check. A change to how the model rolls its dice can blunt them.
#[test]
fn every_schedule_that_found_a_fault_with_a_private_ca_is_safe() {
    let seeds = [
        417,   // A rebuilt state opened the server's root to logins that had counted on the internal CA.
        564,   // So did a reload, on a node that had started with earlier users.
        1196,  // A login was granted just after the server's root had left the client bundle.
        6553,  // With the state lost, new logins were tried on a node that had no internal CA yet.
        10110, // Logins waited for a restart, and that for the logins.
        32835, // A new root of the client bundle admitted to a password that the spec no longer had.
        42091, // So it did while users were replacing `requirepass`.
    ];
    for seed in seeds {
        assert_eq!(run(seed, false).violation, None, "seed {seed}");
    }
}

/// A random schedule, with changes of the private CAs in place of those of `peerSecret`, and some more.
fn run(seed: u64, keep_transcript: bool) -> World {
    let dice = &mut Dice::new(seed);
    let setup = Setup {
        internal_ca: dice.percent(50),
        ..Setup::random(dice)
    };
    let mut schedule = Schedule::random_for(setup, dice);
    schedule
        .faults
        .retain(|(_, fault)| !matches!(fault, Fault::PeerSecret(_)));
    for _ in 0..dice.between(1, 4) {
        let when = if dice.percent(50) {
            When::After(dice.between(0, schedule.lasts))
        } else {
            When::AtPass(dice.between(0, 15) as u32)
        };
        schedule
            .faults
            .push((when, Fault::Private(PrivateChange::random(dice))));
    }
    let mut world = setup.create(Dice::new(!seed), keep_transcript);
    schedule.play(&mut world);
    world
}

impl PrivateChange {
    fn random(dice: &mut Dice) -> PrivateChange {
        use PrivateChange::*;
        let entry = dice.pick(&[Entry::Password, Entry::NoSecret, Entry::Absent]);
        let bundle = dice.pick(&[
            Bundle::Empty,
            Bundle::Missing,
            Bundle::OwnRoot,
            Bundle::ServerRoot,
        ]);
        dice.pick(&[
            InternalCa(true),
            InternalCa(true),
            InternalCa(false),
            InternalCaWithUser(entry),
            InternalCaWithUser(entry),
            NewInternalCa,
            NewCasAtOnce,
            RenewPeer,
            ClientBundle(bundle),
            Approval(valkey_tls_operator::api::Approval::Manual),
        ])
    }
}

impl World {
    /// Before the operator's first pass, so that no spec without it counts.
    pub fn begin_with_internal_ca(&mut self, is_on: bool) {
        if is_on {
            self.set_internal_ca(true);
        }
        self.note_client_roots();
    }

    pub fn change_private_cas(&mut self, change: PrivateChange) {
        match change {
            PrivateChange::InternalCa(is_on) => self.set_internal_ca(is_on),
            PrivateChange::InternalCaWithUser(entry) => self.in_one_edit(|world| {
                let is_on = !world.pki.private.is_on;
                world.set_internal_ca(is_on);
                world.set_user("admin", if is_on { Entry::Certificate } else { entry });
            }),
            PrivateChange::NewInternalCa => self.replace_internal_ca(),
            PrivateChange::NewCasAtOnce => {
                self.replace_internal_ca();
                self.change_ca(CaChange::Unrelated);
            }
            PrivateChange::RenewPeer => self.renew_peer(),
            PrivateChange::ClientBundle(bundle) => self.set_client_bundle(bundle),
            PrivateChange::Approval(approval) => {
                self.edit_tls(|tls| tls.rotation.get_or_insert_default().approval = Some(approval))
            }
        }
    }

    fn set_internal_ca(&mut self, is_on: bool) {
        if std::mem::replace(&mut self.pki.private.is_on, is_on) == is_on {
            return;
        }
        self.pki.peer = None;
        self.pki.publish_again();
        self.ledger.allow_restart();
        if self.pki.private.internal.is_none() {
            self.replace_internal_ca();
        } else {
            self.renew_peer();
        }
        let managed = InternalCa {
            managed: Some(true),
            issuer_ref: None,
        };
        self.edit_tls(|tls| tls.internal_ca = is_on.then_some(managed));
    }

    fn new_private_ca(&mut self) -> usize {
        let ca = self.pki.add_unrelated_ca(self.now);
        self.pki.private.all.insert(ca);
        ca
    }

    fn replace_internal_ca(&mut self) {
        self.pki.private.internal = Some(self.new_private_ca());
        self.note_client_roots();
        self.renew_peer();
    }

    fn renew_peer(&mut self) {
        self.within(
            200,
            3 * SECOND,
            Event::Certificates(certificates::Event::IssuePeer),
        );
    }

    pub fn issue_peer(&mut self) {
        if let Some(ca) = self.pki.private.internal.filter(|_| self.pki.private.is_on) {
            let leaf = self.sign(ca, CA_LIFE);
            say!(self, "the peer's Secret now holds leaf-{leaf} under root-{ca}");
            self.pki.peer = Some(leaf);
            self.pki.publish_again();
        }
    }

    fn set_client_bundle(&mut self, bundle: Bundle) {
        self.pki.private.bundle_is_missing = matches!(bundle, Bundle::Missing);
        match bundle {
            Bundle::Missing => {}
            Bundle::Empty => self.pki.private.client_bundle.clear(),
            Bundle::OwnRoot => self.pki.private.client_bundle = vec![self.new_private_ca()],
            Bundle::ServerRoot => self.pki.private.client_bundle = vec![self.pki.issuer],
        }
        self.edit_tls(|tls| tls.client_ca_bundle = Some(CaBundle::default()));
    }

    /// Mends what only a person can.
    pub fn restore_client_bundle(&mut self) {
        let private = &mut self.pki.private;
        // One from the server's issuer is for a move, and is taken out after it.
        let listed = private.client_bundle.len();
        private.client_bundle.retain(|root| private.all.contains(root));
        if std::mem::take(&mut private.bundle_is_missing) || private.client_bundle.len() < listed {
            self.notify_operator();
        }
    }

    pub fn offer_with_client_bundle(&self, state: &StoredState) -> Result<Offer, Refusal> {
        let (mut offer, private) = (self.pki.offer(self.now)?, &self.pki.private);
        let roots = if private.bundle_is_missing {
            Err(Reason::SecretMissing.note("the client bundle is missing"))
        } else {
            Ok(private
                .client_bundle
                .iter()
                .map(|root| self.pki.root(*root))
                .collect())
        };
        offer.add_client_bundle(roots, state, timestamp(self.now));
        Ok(offer)
    }
}
