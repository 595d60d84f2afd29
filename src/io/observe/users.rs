//! Reads users' passwords and client certificates.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Secret;

use super::reader::{Reader, parsed, secret_data};
use crate::model::digest::sha256;
use crate::model::keyring::Keyring;
use crate::model::kind::Kind;
use crate::model::reason::{Note, Reason};
use crate::model::state::{DISABLED, StoredState};
use crate::pki::{Entry, Leaf, Purpose};
use crate::plan::snapshot::ClientCertificate;
use crate::spec::material::{self, KeyNames, SecretData};
use crate::spec::{Passwords, User};

impl Reader<'_> {
    pub(super) async fn users(&self) -> BTreeMap<String, Result<Vec<String>, Note>> {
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
        users
    }

    async fn rules(&self, user: &User) -> Result<Vec<String>, Note> {
        let Some(passwords) = &user.passwords else {
            return Ok(user.rules.clone());
        };
        let hashes = password_rules(&user.name, passwords, self.secret(&passwords.secret).await?)?;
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

fn password_rules(user: &str, passwords: &Passwords, data: Option<SecretData>) -> Result<Vec<String>, Note> {
    let secret = &passwords.secret;
    let refuse =
        |why: String| Reason::UserSecretMissing.note(format!("User {user:?} has no password: {why}"));
    let mut data = data.ok_or_else(|| {
        refuse(format!(
            "Secret {secret} does not exist. Create it, or mend passwordSecret."
        ))
    })?;
    data.retain(|_, password| !password.trim_ascii().is_empty());
    let missing: Vec<&str> = passwords
        .keys
        .iter()
        .map(String::as_str)
        .filter(|key| !data.contains_key(*key))
        .collect();
    if !missing.is_empty() {
        let fix = "Add a password there, or mend passwordSecret.keys.";
        return Err(refuse(
            material::missing_keys(&format!("Secret {secret}"), missing, &data, fix).message,
        ));
    }
    // `echo` leaves a line break that some clients send and others strip, so both forms log in.
    let stored = passwords.keys.iter().filter_map(|key| data.get(key));
    let forms = stored.flat_map(|password| {
        let line = password
            .strip_suffix(b"\n")
            .map(|line| line.strip_suffix(b"\r").unwrap_or(line));
        [password.as_slice()].into_iter().chain(line)
    });
    Ok(forms.map(|password| format!("#{}", sha256(password))).collect())
}
