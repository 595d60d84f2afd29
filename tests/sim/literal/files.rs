//! The real serving Secret. In place of PEM, a certificate is a line with its name.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use valkey_tls_operator::model::keyring::{KeyPair, Keyring};
use valkey_tls_operator::model::names::{SERVING_MOUNT, STATE_KEY};
use valkey_tls_operator::model::state::StoredState;
use valkey_tls_operator::render::Renderer;
use valkey_tls_operator::spec::Spec;

use crate::certificates::index;
use crate::checks::Rule;
use crate::world::World;

pub const OPERATOR_PASSWORD: &str = "the operator's password";

/// The entries of a Secret, by name.
pub type Texts = BTreeMap<String, String>;

pub fn renderer(spec: &Spec) -> Renderer<'_> {
    Renderer { spec, uid: "uid" }
}

pub fn entries_of(secret: &Value) -> Texts {
    let mut texts = Texts::new();
    for (name, encoded) in secret["data"].as_object().unwrap() {
        let bytes = BASE64_STANDARD.decode(encoded.as_str().unwrap()).unwrap();
        texts.insert(name.clone(), String::from_utf8(bytes).unwrap());
    }
    texts
}

/// By its path in the container.
pub fn read<'a>(mount: &'a Texts, path: &str) -> Option<&'a str> {
    let name = path.strip_prefix(SERVING_MOUNT)?.strip_prefix('/')?;
    mount.get(name).map(String::as_str)
}

/// `None` unless the key is that of the certificate.
pub fn leaf_in(chain: &str, key: &str) -> Option<usize> {
    (key.strip_prefix("key of ") == Some(chain)).then(|| index(chain.trim()))
}

/// In order, and without the operator's own certificate.
pub fn roots_in(bundle: &str) -> Vec<usize> {
    let roots = bundle.lines().filter(|line| line.starts_with("root-"));
    sorted(roots.map(index).collect())
}

pub fn sorted(mut roots: Vec<usize>) -> Vec<usize> {
    roots.sort_unstable();
    roots
}

impl World {
    /// It has every certificate that was ever made, where the real one has only those that a pass has read.
    pub(super) fn keyring(&self) -> Keyring {
        let mut keyring = Keyring {
            operator_password: OPERATOR_PASSWORD.into(),
            exporter_password: "the exporter's password".into(),
            // Under the names that `observe` gives them in `Credentials`.
            passwords: [("password".into(), OPERATOR_PASSWORD.into())].into(),
            roots: [("operator".into(), "operator\n".into())].into(),
            ..Keyring::default()
        };
        for root in 0..self.pki.cas.len() {
            keyring
                .roots
                .insert(format!("root-{root}"), format!("root-{root}\n"));
        }
        for leaf in 0..self.pki.leaves.len() {
            let pair = KeyPair {
                chain_pem: format!("leaf-{leaf}\n"),
                key_pem: format!("key of leaf-{leaf}\n"),
            };
            keyring.leaves.insert(format!("leaf-{leaf}"), pair);
        }
        keyring
    }

    /// All but the state itself, which no server reads.
    pub fn render_serving_secret(&mut self, state: &StoredState) -> Texts {
        let secret = renderer(&self.spec).serving_secret(state, &self.keyring());
        let Some(body) = secret.and_then(|secret| secret.body) else {
            self.fail(
                Rule::RendersAsMeant,
                "the serving Secret cannot be rendered".into(),
            );
            return Texts::new();
        };
        let mut texts = entries_of(&body);
        let written = texts.remove(STATE_KEY).unwrap_or_default();
        if serde_json::from_str::<StoredState>(&written).ok().as_ref() != Some(state) {
            self.fail(
                Rule::RendersAsMeant,
                format!("another state is read from {written}"),
            );
        }
        texts
    }
}
