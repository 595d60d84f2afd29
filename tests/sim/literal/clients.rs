//! Users' client certificates: cert-manager's Certificate and leaf, and the operator's copy for applications.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use valkey_tls_operator::model::kind::Kind;
use valkey_tls_operator::model::names::CA_KEY;
use valkey_tls_operator::model::state::StoredState;
use valkey_tls_operator::pki::Leaf;
use valkey_tls_operator::plan::snapshot::{Certificate, ClientCertificate, ClientLeftovers, Snapshot};
use valkey_tls_operator::render::Desired;

use super::files::{entries_of, leaf_in, roots_in, sorted};
use super::objects::find;
use crate::certificates::{Issued, LEAF_LIFE};
use crate::checks::Rule;
use crate::logins::Entry;
use crate::valkey::Outcome;
use crate::world::{self, SECOND, World, say};

/// Each names a Certificate.
pub enum Event {
    Issue(String),
    /// Two thirds of this leaf's life are over.
    RenewalTime(String, usize),
}

#[derive(Default)]
pub struct Clients {
    /// By name. The issued Secret goes with its Certificate.
    certificates: BTreeMap<String, UserCertificate>,
    /// By Secret, which in the model has its user's name.
    copies: BTreeMap<String, ClientSecret>,
}

#[derive(Default)]
struct UserCertificate {
    user: String,
    leaf: Option<usize>,
    is_issuing: bool,
    reissued_for: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
struct ClientSecret {
    leaf: usize,
    /// By which the application verifies the nodes.
    roots: Vec<usize>,
}

impl World {
    fn clients(&self) -> &Clients {
        &self.literal().clients
    }

    fn clients_mut(&mut self) -> &mut Clients {
        &mut self.literal_mut().clients
    }

    /// As `io/observe/users.rs` reads them, for Secrets that never pass from one user to another.
    pub(super) fn client_certificates(&self, state: &StoredState) -> Vec<ClientCertificate> {
        let mut wanted = BTreeMap::new();
        match &self.spec.users {
            Ok(users) => {
                for user in users {
                    wanted.extend(
                        user.certificate_secret
                            .clone()
                            .map(|secret| (secret, user.name.clone())),
                    );
                }
            }
            Err(_) => wanted.clone_from(&state.client_secrets),
        }
        let unwanted = state
            .client_secrets
            .iter()
            .filter(|(secret, _)| !wanted.contains_key(*secret));
        let all = wanted.iter().chain(unwanted);
        all.map(|(secret, user)| self.client_certificate(user, secret, wanted.contains_key(secret)))
            .collect()
    }

    /// Only a literal world has any.
    pub fn client_leftovers(&self) -> ClientLeftovers {
        let Some(Clients { certificates, copies }) = self.literal.as_ref().map(|literal| &literal.clients)
        else {
            return ClientLeftovers::default();
        };
        ClientLeftovers {
            users: certificates
                .values()
                .map(|certificate| certificate.user.clone())
                .collect(),
            copies: copies
                .keys()
                .map(|secret| (secret.clone(), secret.clone()))
                .collect(),
        }
    }

    fn client_certificate(&self, user: &str, secret: &str, wanted: bool) -> ClientCertificate {
        let name = self.spec.names.user_certificate(user);
        let (certificate, copy) = (
            self.clients().certificates.get(&name),
            self.clients().copies.get(secret),
        );
        ClientCertificate {
            user: user.into(),
            secret: secret.into(),
            wanted,
            copy_exists: copy.is_some(),
            issued: certificate.and_then(|certificate| self.unexpired(certificate.leaf?)),
            copied: copy.and_then(|copy| self.unexpired(copy.leaf)),
            certificate: certificate.map(|certificate| Certificate {
                name,
                status: self
                    .pki
                    .certificate_status(certificate.leaf, certificate.is_issuing),
                reissued_for: certificate.reissued_for.clone(),
                ..Certificate::default()
            }),
        }
    }

    fn unexpired(&self, leaf: usize) -> Option<Leaf> {
        (self.now < self.pki.leaves[leaf].expires).then(|| self.pki.leaf(leaf))
    }

    pub(super) fn write_client_objects(&mut self, snapshot: &Snapshot, objects: &[Desired]) {
        for client in &snapshot.clients {
            let name = snapshot.spec.names.user_certificate(&client.user);
            if let Some(certificate) = find(objects, Kind::Certificate, &name) {
                self.write_certificate(&name, &client.user, certificate.body.as_ref());
            }
            if let Some(secret) = find(objects, Kind::Secret, &client.secret) {
                self.write_copy(&client.secret, secret.body.as_ref());
            }
        }
    }

    /// Whether a write that would change something goes through. Either way another pass follows.
    fn write_succeeds(&mut self) -> bool {
        self.notify_operator();
        self.operator.writes += 1;
        !self.dice.percent(self.weather.failed_steps)
    }

    fn write_certificate(&mut self, name: &str, user: &str, body: Option<&Value>) {
        if body.is_some_and(|body| body["spec"]["commonName"] != user) {
            self.fail(
                Rule::RendersAsMeant,
                format!("Certificate {name} does not name {user}"),
            );
        }
        if body.is_some() == self.clients().certificates.contains_key(name) || !self.write_succeeds() {
            return;
        }
        if body.is_some() {
            say!(self, "  Certificate {name} is created");
            self.clients_mut().certificates.insert(
                name.into(),
                UserCertificate {
                    user: user.into(),
                    ..UserCertificate::default()
                },
            );
            self.renew_for_client(name);
        } else {
            say!(self, "  Certificate {name} is deleted");
            self.clients_mut().certificates.remove(name);
        }
    }

    fn write_copy(&mut self, secret: &str, body: Option<&Value>) {
        let new = body.map(entries_of).map(|entries| ClientSecret {
            leaf: leaf_in(&entries["tls.crt"], &entries["tls.key"]).expect("the key is the certificate's"),
            roots: roots_in(&entries[CA_KEY]),
        });
        let old = self.clients().copies.get(secret).cloned();
        if new == old || !self.write_succeeds() {
            return;
        }
        say!(self, "  Secret {secret} holds {new:?}");
        let Some(new) = new else {
            return drop(self.clients_mut().copies.remove(secret));
        };
        if old.is_none_or(|old| old.leaf != new.leaf) {
            self.check_client_leaf(new.leaf);
        }
        self.clients_mut().copies.insert(secret.into(), new);
    }

    pub(super) fn reissue_for_client(&mut self, name: &str, cause: &str) -> Outcome {
        let certificate = self.clients_mut().certificates.get_mut(name);
        certificate.ok_or("no such Certificate")?.reissued_for = Some(cause.into());
        self.renew_for_client(name);
        Ok(())
    }

    /// When the CA changes. A renewal just then gives a client a leaf under a root that no node has yet.
    pub fn renew_some_clients(&mut self) {
        for name in Vec::from_iter(self.clients().certificates.keys().cloned()) {
            if self.dice.percent(50) {
                self.renew_for_client(&name);
            }
        }
    }

    fn renew_for_client(&mut self, name: &str) {
        let certificate = self.clients_mut().certificates.get_mut(name).unwrap();
        if !std::mem::replace(&mut certificate.is_issuing, true) {
            self.within(200, 3 * SECOND, world::Event::Clients(Event::Issue(name.into())));
        }
    }

    pub fn on_clients(&mut self, event: Event) {
        let (Event::Issue(name) | Event::RenewalTime(name, _)) = &event;
        let Some(certificate) = self.clients().certificates.get(name) else {
            return;
        };
        match event {
            Event::Issue(name) if certificate.is_issuing => self.issue_for_client(name),
            Event::RenewalTime(name, leaf) if certificate.leaf == Some(leaf) => self.renew_for_client(&name),
            Event::Issue(_) | Event::RenewalTime(..) => {}
        }
    }

    fn issue_for_client(&mut self, name: String) {
        let (leaf, ca) = (self.pki.leaves.len(), self.pki.issuer);
        self.pki.leaves.push(Issued {
            ca,
            born: self.now,
            expires: self.now + LEAF_LIFE,
        });
        say!(self, "Certificate {name} now has leaf-{leaf} under root-{ca}");
        let certificate = self.clients_mut().certificates.get_mut(&name).unwrap();
        (certificate.leaf, certificate.is_issuing) = (Some(leaf), false);
        self.at(
            self.now + LEAF_LIFE * 2 / 3,
            world::Event::Clients(Event::RenewalTime(name, leaf)),
        );
        self.notify_operator();
    }

    /// Each user that asks for one has a copy under the current CA, and nothing is left of any other.
    pub(super) fn check_clients_settled(&mut self) {
        if let Some(what) = self.client_shortfall() {
            self.fail(Rule::EndsAsAsked, what);
        }
    }

    fn client_shortfall(&self) -> Option<String> {
        let Clients { certificates, copies } = self.clients();
        let entries = self.logins.entries.iter();
        let users: BTreeSet<&str> = entries
            .filter(|(_, entry)| **entry == Entry::Certificate)
            .map(|(name, _)| *name)
            .collect();
        if !copies.keys().eq(&users) || certificates.len() != users.len() {
            let names = certificates.keys();
            return Some(format!(
                "users {users:?} have Certificates {names:?} and copies {copies:?}"
            ));
        }
        let is_current = |copy: &ClientSecret| {
            self.pki.signs(self.pki.issuer, copy.leaf)
                && self.unexpired(copy.leaf).is_some()
                && copy.roots == sorted(self.kubernetes.published.clone())
        };
        let (secret, copy) = copies.iter().find(|(_, copy)| !is_current(copy))?;
        Some(format!("Secret {secret} is left with {copy:?}"))
    }
}
