//! The keys and passwords of one pass. The planner never sees them: it names them by hash.

use std::collections::BTreeMap;

use crate::api::TrustedFor;
use crate::model::digest;
use crate::model::names::{InternalUser, Naming};
use crate::pki::{self, Material, Root};

/// Has no `Debug`, so that it cannot reach a log.
#[derive(Default)]
pub struct Keyring {
    /// By leaf id.
    pub leaves: BTreeMap<String, KeyPair>,
    /// PEM, by fingerprint.
    pub roots: BTreeMap<String, String>,
    /// The operator's present and former passwords, by hash.
    pub passwords: BTreeMap<String, String>,
    pub operator_password: String,
    pub operator_identity: KeyPair,
    pub exporter_password: String,
    /// For `default`, where the spec gives no login. Empty for a cluster.
    pub default_password: String,
    /// Empty with no Sentinels.
    pub sentinel_seed: String,
    /// The passwords of users that we hand out, by hash.
    pub user_passwords: BTreeMap<String, String>,
}

#[derive(Clone, Default)]
pub struct KeyPair {
    pub chain_pem: String,
    pub key_pem: String,
}

impl Keyring {
    pub fn add_material(&mut self, material: &Material) {
        let pair = KeyPair {
            chain_pem: material.chain_pem.clone(),
            key_pem: material.key_pem.clone(),
        };
        self.leaves.insert(material.leaf.id.clone(), pair);
        self.roots.extend(
            material
                .roots
                .iter()
                .map(|(root, pem)| (root.fingerprint.clone(), pem.clone())),
        );
    }

    /// Keeps the PEM, and returns the rest.
    pub fn add_roots(&mut self, roots: Vec<(Root, String)>) -> Vec<Root> {
        let keep = |(root, pem): (Root, String)| {
            self.roots.insert(root.fingerprint.clone(), pem);
            root
        };
        roots.into_iter().map(keep).collect()
    }

    pub fn add_password(&mut self, password: &str) {
        self.passwords
            .insert(digest::sha256(password), password.to_owned());
    }

    /// Returns its hash.
    pub fn add_user_password(&mut self, password: &str) -> String {
        let hash = digest::sha256(password);
        self.user_passwords.insert(hash.clone(), password.to_owned());
        hash
    }

    /// Follows the operator's password, so that changing that one changes both.
    pub fn replication_password(&self) -> String {
        digest::sha256(format!("replication {}", self.operator_password))
    }

    /// Good for one Job, and no clue to the operator's own.
    pub fn job_password(&self, job: &str) -> String {
        digest::sha256(format!("job {job} {}", self.operator_password))
    }

    /// Every name and password by which a node may know the operator. The likelier ones come first, since
    /// a miss goes to the node's ACL log.
    pub(crate) fn operator_logins(&self, hides_users: bool) -> Vec<(String, String)> {
        let present = &self.operator_password;
        let former = self.passwords.values().filter(|password| *password != present);
        let mut logins = Vec::new();
        for password in [present].into_iter().chain(former) {
            let mut names = Naming::Both.names_of(InternalUser::Operator, password);
            if hides_users {
                names.reverse();
            }
            logins.extend(names.into_iter().map(|name| (name, password.clone())));
        }
        logins
    }

    pub fn file_sizes(&self) -> BTreeMap<String, usize> {
        let leaves = self
            .leaves
            .iter()
            .map(|(id, pair)| (id.clone(), pair.chain_pem.len() + pair.key_pem.len()));
        // The id of a self-signed leaf is its fingerprint as a root too, and the larger size then stands for both.
        self.roots
            .iter()
            .map(|(fingerprint, pem)| (fingerprint.clone(), pem.len()))
            .chain(leaves)
            .collect()
    }

    pub fn bundle<'a>(&self, fingerprints: impl IntoIterator<Item = &'a str>) -> Option<String> {
        fingerprints
            .into_iter()
            .map(|fingerprint| self.roots.get(fingerprint).map(String::as_str))
            .collect()
    }

    /// For Valkey alone. Client libraries get the plain `bundle`.
    pub fn marked_bundle<'a>(
        &self,
        fingerprints: impl IntoIterator<Item = &'a str>,
        marks: &BTreeMap<&str, TrustedFor>,
    ) -> Option<String> {
        let pem = |fingerprint| {
            let plain = self.roots.get(fingerprint)?;
            match marks.get(fingerprint) {
                Some(mark) => pki::marked(plain, *mark),
                None => Some(plain.clone()),
            }
        };
        fingerprints.into_iter().map(pem).collect()
    }
}
