//! CAs, cert-manager, and OpenSSL's verdict on a leaf. A certificate is its index in a list.

use std::collections::BTreeMap;

use valkey_tls_operator::api::cert_manager::CertificateStatus;
use valkey_tls_operator::api::{Condition, TrustedFor};
use valkey_tls_operator::model::reason::Reason;
use valkey_tls_operator::model::state::Identity;
use valkey_tls_operator::pki::{Leaf, Root, Validity};
use valkey_tls_operator::plan::snapshot::{Certificate, Issuance, IssuerCheck, Offer};
use valkey_tls_operator::spec::material::Refusal;

use crate::private_ca::PrivateCas;
use crate::world::{self, DAY, Ms, SECOND, World, say, timestamp};

pub const LEAF_LIFE: Ms = 90 * DAY;
pub const NODES_CERTIFICATE: &str = "tls";
pub const CA_LIFE: Ms = 3650 * DAY;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CaChange {
    /// Another subject and key, as with a new issuer.
    Unrelated,
    /// The same subject with a new key, as cert-manager renews a CA.
    NewKey,
    /// The same subject and key with new dates.
    SameKey,
    /// The same subject with a new key, and no key identifiers to tell the two apart.
    Indistinct,
}

pub enum Event {
    Issue,
    /// Two thirds of this leaf's life are over.
    RenewalTime(usize),
    SignCheck,
    IssuePeer,
    Expiry,
}

#[derive(Clone)]
pub struct Ca {
    subject: usize,
    key: usize,
    /// Its leaves name its key.
    identifies_key: bool,
    /// Its leaves name its serial number, so that no renewed twin verifies them.
    names_serial: bool,
    born: Ms,
}

pub struct Issued {
    pub ca: usize,
    pub born: Ms,
    pub expires: Ms,
}

/// What a node has read from its TLS files.
#[derive(Clone, Debug, PartialEq)]
pub struct Loaded {
    pub server: usize,
    pub peer: Option<usize>,
    pub roots: Vec<usize>,
    /// The roots that are marked with a purpose.
    pub marks: BTreeMap<usize, TrustedFor>,
}

impl Loaded {
    /// The order of a bundle's roots means nothing.
    pub fn sorted(&self) -> Loaded {
        let mut sorted = self.clone();
        sorted.roots.sort_unstable();
        sorted
    }

    pub fn is_for(&self, root: usize) -> TrustedFor {
        self.marks.get(&root).copied().unwrap_or_default()
    }
}

#[derive(Default)]
pub struct Pki {
    pub cas: Vec<Ca>,
    pub leaves: Vec<Issued>,
    /// The CA that signs now.
    pub issuer: usize,
    issuer_version: u32,
    /// The leaf in the source Secret.
    pub source: Option<usize>,
    /// The leaf in the `peerSecret`, or the one from the internal CA.
    pub peer: Option<usize>,
    pub private: PrivateCas,
    pub source_is_garbled: bool,
    offer: Option<Offer>,
    issuing: bool,
    /// Those of every leaf.
    pub dns_names: Vec<String>,
    reissued_for: Option<String>,
    check: Option<IssuerCheck>,
}

/// The index in a name such as `root-3`.
pub fn index(name: &str) -> usize {
    name.rsplit('-').next().unwrap().parse().unwrap()
}

impl Pki {
    pub fn add_first_ca(&mut self, names_serial: bool) {
        self.cas.push(Ca {
            subject: 0,
            key: 0,
            identifies_key: true,
            names_serial,
            born: 0,
        });
    }

    /// Whether this root alone verifies the leaf, dates aside.
    pub fn signs(&self, root: usize, leaf: usize) -> bool {
        let signer = self.leaves[leaf].ca;
        root == signer || (!self.cas[signer].names_serial && self.cas[root].key == self.cas[signer].key)
    }

    /// Whether OpenSSL may pick this root for the leaf, and then fail.
    pub fn misleads(&self, root: usize, leaf: usize) -> bool {
        let (root, signer) = (&self.cas[root], &self.cas[self.leaves[leaf].ca]);
        root.subject == signer.subject
            && root.key != signer.key
            && !(root.identifies_key && signer.identifies_key)
    }

    pub fn verifies(&self, roots: &[usize], leaf: usize) -> bool {
        roots.iter().any(|root| self.signs(*root, leaf))
            && !roots.iter().any(|root| self.misleads(*root, leaf))
    }

    fn verifies_as(&self, judge: &Loaded, leaf: usize, allows: fn(TrustedFor) -> bool) -> bool {
        let mut signers = judge.roots.iter().filter(|root| self.signs(**root, leaf));
        self.verifies(&judge.roots, leaf) && signers.all(|root| allows(judge.is_for(*root)))
    }

    /// The same for all roots that verify the same leaves.
    pub fn key_of(&self, root: usize) -> usize {
        self.cas[root].key
    }

    pub fn add_unrelated_ca(&mut self, born: Ms) -> usize {
        let ca = self.cas.len();
        self.cas.push(Ca {
            subject: ca,
            key: ca,
            identifies_key: true,
            names_serial: false,
            born,
        });
        ca
    }

    /// Whether each accepts what the other presents as a server and as a client, dates aside.
    pub fn trust_each_other(&self, a: &Loaded, b: &Loaded) -> bool {
        let accepts = |judge: &Loaded, other: &Loaded| {
            self.verifies_as(judge, other.server, TrustedFor::has_servers)
                && self.verifies_as(judge, other.peer.unwrap_or(other.server), TrustedFor::has_clients)
        };
        accepts(a, b) && accepts(b, a)
    }

    pub fn expiry(&self, loaded: &Loaded) -> Ms {
        let server = self.leaves[loaded.server].expires;
        loaded
            .peer
            .map_or(server, |leaf| server.min(self.leaves[leaf].expires))
    }

    pub fn root(&self, index: usize) -> Root {
        let ca = &self.cas[index];
        Root {
            fingerprint: format!("root-{index}"),
            authority: if ca.names_serial {
                format!("root-{index}")
            } else {
                format!("key-{}", ca.key)
            },
            key_id: ca.identifies_key.then(|| ca.key.to_string()),
            issuer: None,
            validity: validity(format!("CN=ca-{}", ca.subject), ca.born, ca.born + CA_LIFE),
        }
    }

    pub fn leaf(&self, index: usize) -> Leaf {
        let Issued { ca, born, expires } = self.leaves[index];
        let validity = validity(String::new(), born, expires);
        Leaf {
            id: format!("leaf-{index}"),
            fingerprint: format!("leaf-{index}"),
            expires_first: validity.clone(),
            validity,
            root: self.root(ca),
            tells_roots_apart: self.cas[ca].identifies_key,
            needs_exact_root: self.cas[ca].names_serial,
            dns_names: self.dns_names.clone(),
        }
    }

    /// Fills the source, whose CA entry holds `root`.
    fn publish(&mut self, root: usize) {
        self.offer = self.source.map(|leaf| Offer {
            identity: Identity {
                server: self.leaf(leaf),
                peer: self.peer.map(|leaf| self.leaf(leaf)),
            },
            roots: vec![self.root(root)],
            peer_roots: self
                .peer
                .iter()
                .map(|leaf| self.root(self.leaves[*leaf].ca))
                .collect(),
            is_split: self.private.is_on,
            ..Offer::default()
        });
    }

    /// After a change to the peer's leaf.
    pub fn publish_again(&mut self) {
        if let Some(root) = self.offered_roots().first() {
            self.publish(*root);
        }
    }

    /// The roots that the source holds.
    pub fn offered_roots(&self) -> Vec<usize> {
        let roots = self
            .offer
            .iter()
            .flat_map(|offer| offer.roots.iter().chain(&offer.peer_roots));
        let mut roots: Vec<usize> = roots.map(|root| index(&root.fingerprint)).collect();
        for root in &self.private.client_bundle {
            if !roots
                .iter()
                .any(|known| self.root(*known).is_same_as(&self.root(*root)))
            {
                roots.push(*root);
            }
        }
        roots
    }

    pub fn offer(&self, now: Ms) -> Result<Offer, Refusal> {
        let expired = self
            .source
            .iter()
            .chain(&self.peer)
            .any(|leaf| self.leaves[*leaf].expires <= now);
        match &self.offer {
            None => Err(Reason::SecretMissing.note("").into()),
            Some(_) if self.source_is_garbled => Err(Reason::InvalidPEM.note("").into()),
            Some(_) if self.private.is_on && self.peer.is_none() => Err(Reason::Issuing.note("").into()),
            Some(_) if expired => Err(Reason::CertificateExpired.note("").into()),
            Some(offer) => Ok(offer.clone()),
        }
    }

    pub fn certificate_status(&self, leaf: Option<usize>, is_issuing: bool) -> CertificateStatus {
        let issuing = || Condition {
            kind: "Issuing".into(),
            status: "True".into(),
            ..Condition::default()
        };
        CertificateStatus {
            conditions: is_issuing.then(|| vec![issuing()]),
            revision: leaf.map(|leaf| leaf as i64),
            not_after: leaf.map(|leaf| timestamp(self.leaves[leaf].expires)),
            renewal_time: None,
        }
    }

    pub fn issuance(&self) -> Issuance {
        Issuance {
            installed: true,
            issuer_version: Some(Ok(self.issuer_version.to_string())),
            certificate: Some(Certificate {
                name: NODES_CERTIFICATE.into(),
                status: self.certificate_status(self.source, self.issuing),
                reissued_for: self.reissued_for.clone(),
                ..Certificate::default()
            }),
            issued_ca: self.source.map(|leaf| self.leaves[leaf].ca.to_string()),
            check: self.check.clone(),
            ..Issuance::default()
        }
    }
}

fn validity(subject: String, from: Ms, until: Ms) -> Validity {
    Validity {
        subject,
        not_before: timestamp(from),
        not_after: timestamp(until),
    }
}

impl World {
    pub fn on_certificates(&mut self, event: Event) {
        match event {
            Event::Issue => self.issue(),
            Event::RenewalTime(leaf) if self.pki.source == Some(leaf) => self.renew(),
            Event::RenewalTime(_) => {}
            Event::SignCheck => {
                let ca = self.pki.issuer.to_string();
                if let Some(check) = &mut self.pki.check {
                    check.ca.get_or_insert(ca);
                }
                self.notify_operator();
            }
            Event::IssuePeer => self.issue_peer(),
            Event::Expiry => {
                self.check_expiry();
                self.stir_bus();
            }
        }
    }

    pub fn renew(&mut self) {
        if !std::mem::replace(&mut self.pki.issuing, true) {
            self.within(200, 3 * SECOND, world::Event::Certificates(Event::Issue));
        }
    }

    pub fn sign(&mut self, ca: usize, life: Ms) -> usize {
        self.pki.leaves.push(Issued {
            ca,
            born: self.now,
            expires: self.now + life,
        });
        self.at(self.now + life, world::Event::Certificates(Event::Expiry));
        self.ledger.allow_restart();
        self.notify_operator();
        self.pki.leaves.len() - 1
    }

    fn issue(&mut self) {
        let leaf = self.sign(self.pki.issuer, LEAF_LIFE);
        say!(
            self,
            "the source now holds leaf-{leaf} under root-{}",
            self.pki.issuer
        );
        (self.pki.source, self.pki.issuing, self.pki.source_is_garbled) = (Some(leaf), false, false);
        self.pki.publish(self.pki.issuer);
        self.at(
            self.now + LEAF_LIFE * 2 / 3,
            world::Event::Certificates(Event::RenewalTime(leaf)),
        );
    }

    pub fn change_ca(&mut self, change: CaChange) {
        let (old, new) = (self.pki.cas[self.pki.issuer].clone(), self.pki.cas.len());
        let old = Ca {
            born: self.now,
            ..old
        };
        self.pki.cas.push(match change {
            CaChange::Unrelated => Ca {
                subject: new,
                key: new,
                identifies_key: true,
                ..old
            },
            CaChange::NewKey => Ca { key: new, ..old },
            CaChange::SameKey => old,
            CaChange::Indistinct => Ca {
                key: new,
                identifies_key: false,
                names_serial: false,
                ..old
            },
        });
        self.pki.issuer = new;
        self.pki.issuer_version += 1;
        self.note_client_roots();
        self.notify_operator();
        if self.literal.is_some() {
            self.renew_some_clients();
        }
        // cert-manager leaves its leaves as they are. A person who keeps a Secret replaces what must be.
        match self.pki.source {
            _ if self.uses_issuer() => {}
            Some(leaf) if self.pki.signs(new, leaf) => self.pki.publish(new),
            _ => self.renew(),
        }
    }

    pub fn uses_issuer(&self) -> bool {
        self.resource
            .spec
            .tls
            .as_ref()
            .is_some_and(|tls| tls.issuer_ref.is_some())
    }

    /// Gives the cluster a `peerSecret` under a CA of its own, or takes it away.
    pub fn change_peer_leaf(&mut self, present: bool) {
        let ca = self.pki.add_unrelated_ca(self.now);
        let leaf = self.sign(ca, CA_LIFE);
        self.pki.peer = present.then_some(leaf);
        self.ledger.client_roots.insert(ca);
        self.pki.publish_again();
    }

    pub fn reissue(&mut self, cause: &str) {
        self.pki.reissued_for = Some(cause.into());
        self.renew();
    }

    pub fn set_issuer_check(&mut self, version: Option<&String>) {
        self.pki.check = version.map(|version| IssuerCheck {
            version: version.clone(),
            ..Default::default()
        });
        self.within(100, 2 * SECOND, world::Event::Certificates(Event::SignCheck));
    }
}
