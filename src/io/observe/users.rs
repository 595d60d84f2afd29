//! Reads users' passwords and client certificates.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Secret;

use super::reader::{Reader, parsed, secret_data};
use crate::model::keyring::Keyring;
use crate::model::kind::Kind;
use crate::model::reason::Note;
use crate::model::state::{DISABLED, StoredState};
use crate::pki::{Entry, Leaf, Purpose};
use crate::plan::snapshot::ClientCertificate;
use crate::spec::material::{self, KeyNames, SecretData};
use crate::spec::{User, generated_default};

impl Reader<'_> {
    pub(super) async fn users(&self, keyring: &Keyring) -> BTreeMap<String, Result<Vec<String>, Note>> {
        let mut users = BTreeMap::new();
        for (written, checked) in self.spec.written.users.iter().flatten().zip(&self.spec.each_user) {
            let rules = match checked {
                // Nothing that is wrong with a user may keep it from being disabled.
                _ if written.enabled == Some(false) => Ok(DISABLED.map(String::from).into()),
                Ok(user) => self.rules(user).await,
                Err(fault) => Err(fault.clone()),
            };
            users.insert(written.name.clone(), rules);
        }
        if self.spec.generates_password() {
            users.insert("default".into(), Ok(generated_default(&keyring.default_password)));
        }
        users
    }

    async fn rules(&self, user: &User) -> Result<Vec<String>, Note> {
        let Some(passwords) = &user.passwords else {
            return Ok(user.rules.clone());
        };
        let hashes = passwords.rules(&user.name, self.secret(&passwords.secret).await?)?;
        Ok([hashes, user.rules.clone()].concat())
    }

    pub(super) async fn client_certificates(
        &self,
        state: &StoredState,
        keyring: &mut Keyring,
    ) -> Result<Vec<ClientCertificate>, Note> {
        let wanted = match &self.spec.users {
            Ok(users) => users
                .iter()
                .filter_map(|user| Some((user.certificate_secret.clone()?, user.name.clone())))
                .collect(),
            Err(_) => state.client_secrets.clone(),
        };
        let unwanted = state
            .client_secrets
            .iter()
            .filter(|(secret, _)| !wanted.contains_key(*secret));
        let mut clients = Vec::new();
        for (secret, user) in wanted.iter().chain(unwanted) {
            let name = self.spec.names.user_certificate(user);
            let moved = !wanted.contains_key(secret) && wanted.values().any(|other| other == user);
            let copy = parsed(self.owned(Kind::Secret, secret).await?)?.map(secret_data);
            let copy_exists = copy.is_some();
            let copied = self.client_leaf(copy, state, keyring);
            let certificate = self.certificate(&name).await?.filter(|_| !moved);
            let issued = self.labelled::<Secret>(&name).await?.map(secret_data);
            clients.push(ClientCertificate {
                user: user.clone(),
                secret: secret.clone(),
                wanted: wanted.contains_key(secret),
                copy_exists,
                certificate,
                issued: self.client_leaf(issued, state, keyring),
                copied,
            });
        }
        // A Secret that passed from one user to another leaves the first one's Certificate behind.
        for (secret, user) in state
            .client_secrets
            .iter()
            .filter(|(_, user)| !wanted.values().any(|other| other == *user))
        {
            if wanted.contains_key(secret) {
                let secret = self.spec.names.user_certificate(user);
                let certificate = self.certificate(&secret).await?;
                clients.push(ClientCertificate {
                    user: user.clone(),
                    secret,
                    certificate,
                    ..ClientCertificate::default()
                });
            }
        }
        Ok(clients)
    }

    fn client_leaf(
        &self,
        data: Option<SecretData>,
        state: &StoredState,
        keyring: &mut Keyring,
    ) -> Option<Leaf> {
        // An issuer may return only its intermediate, and then the root is one of the cluster's.
        let roots = keyring.bundle(state.roots.iter().map(|trusted| &*trusted.root.fingerprint))?;
        let roots = Some(Entry {
            label: String::new(),
            bytes: roots.as_bytes(),
        })
        .filter(|entry| !entry.bytes.is_empty());
        let material =
            material::judge("", &data?, &KeyNames::default(), roots, Purpose::Client, self.now).ok()?;
        keyring.add_material(&material);
        Some(material.leaf)
    }
}
