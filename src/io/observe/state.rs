//! Reads the two Secrets that are the operator's own.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;

use super::Recollection;
use super::reader::{owned_or_conflict, parsed, secret_data};
use crate::io::kube::Api;
use crate::model::keyring::{KeyPair, Keyring};
use crate::model::kind::Kind;
use crate::model::reason::{Note, Reason};
use crate::model::state::{FORMAT, Identity, StoredState};
use crate::model::wire::{certificate_file, key_file};
use crate::pki::{self, Entry, Input, Material, Purpose};
use crate::plan::snapshot::Credentials;
use crate::render::{EXPORTER_PASSWORD_KEY, PASSWORD_KEY, PASSWORDS_KEY, Renderer, STATE_KEY};
use crate::spec::material::SecretData;

const PASSWORD_BYTES: usize = 32;

/// The format of a state that a later release wrote.
struct LaterFormat(u64);

pub struct Stored {
    pub state: StoredState,
    pub version: Option<String>,
    pub credentials: Credentials,
}

pub async fn read(
    api: &Api<'_>,
    renderer: Renderer<'_>,
    recollection: &Recollection,
    keyring: &mut Keyring,
) -> Result<Stored, Note> {
    let names = &renderer.spec.names;
    let secret = own_secret(api, renderer, &names.serving_secret()).await?;
    let version = secret.metadata.resource_version.clone();
    let mut state = open(&secret_data(secret), keyring).map_err(|LaterFormat(format)| {
        let name = names.serving_secret();
        Reason::InvalidSpec.note(format!(
            "Secret {name} has format {format}, from a later release. Upgrade the operator again."
        ))
    })?;
    let is_whole = state.transport.is_some() && drop_missing_files(&mut state.clone(), keyring);
    if !is_whole && let Some(copy) = &recollection.state {
        let files = secret_data(serde_json::from_str(copy).unwrap_or_default());
        let recalled = open(&files, keyring).unwrap_or_default();
        // The copy supplies files, but a state that can be read may be newer than it.
        if state.transport.is_none() {
            state = recalled;
        }
    }

    let own = secret_data(own_secret(api, renderer, &names.operator_secret()).await?);
    let credentials = credentials(&own, &state, keyring)?;
    if keyring.exporter_password.is_empty() {
        let copy = text(&own, EXPORTER_PASSWORD_KEY).filter(|password| !password.is_empty());
        keyring.exporter_password = copy.map_or_else(new_password, Ok)?;
    }
    Ok(Stored {
        state,
        version,
        credentials,
    })
}

/// One that does not exist is empty, and has no version.
async fn own_secret(api: &Api<'_>, renderer: Renderer<'_>, name: &str) -> Result<Secret, Note> {
    let secret = owned_or_conflict(api, renderer, Kind::Secret, name).await?;
    Ok(parsed(secret)?.unwrap_or_default())
}

fn text(data: &SecretData, key: &str) -> Option<String> {
    Some(String::from_utf8_lossy(data.get(key)?).into_owned())
}

/// A state that cannot be read whole counts as none.
fn open(files: &SecretData, keyring: &mut Keyring) -> Result<StoredState, LaterFormat> {
    let json: serde_json::Value = files
        .get(STATE_KEY)
        .and_then(|json| serde_json::from_slice(json).ok())
        .unwrap_or_default();
    if let Some(format) = json["format"].as_u64().filter(|format| *format > FORMAT.into()) {
        return Err(LaterFormat(format));
    }
    // Every field has a default, and that of `users` would let anyone in.
    let has_logins = json["settings"]["users"].is_object() && json["settings"]["config"].is_object();
    let state: StoredState = serde_json::from_value(json)
        .ok()
        .filter(|_| has_logins)
        .unwrap_or_default();
    let passwords: Option<Vec<String>> = files
        .get(PASSWORDS_KEY)
        .and_then(|json| serde_json::from_slice(json).ok());
    passwords
        .iter()
        .flatten()
        .for_each(|password| keyring.add_password(password));
    if let Some(password) = text(files, EXPORTER_PASSWORD_KEY) {
        keyring.exporter_password = password;
    }

    for (name, bytes) in files.iter().filter(|(name, _)| name.starts_with("trust-")) {
        let roots = pki::read_roots(&Entry {
            label: name.clone(),
            bytes,
        })
        .unwrap_or_default();
        keyring
            .roots
            .extend(roots.into_iter().map(|(root, pem)| (root.fingerprint, pem)));
    }
    for leaf in state.identities().flat_map(Identity::leaves) {
        if let Some((chain_pem, key_pem)) =
            text(files, &certificate_file(&leaf.id)).zip(text(files, &key_file(&leaf.id)))
            && pki::is_intact(&leaf.id, &chain_pem, &key_pem)
        {
            keyring
                .leaves
                .insert(leaf.id.clone(), KeyPair { chain_pem, key_pem });
        }
    }
    Ok(state)
}

/// Leaves out of the state what the keyring has no files for. Returns whether it had all.
pub fn drop_missing_files(state: &mut StoredState, keyring: &Keyring) -> bool {
    let before = (state.identities().count(), state.roots.len());
    let lost_roots = state.roots.extract_if(.., |trusted| {
        !keyring.roots.contains_key(&trusted.root.fingerprint)
    });
    let lost_roots: Vec<_> = lost_roots.map(|trusted| trusted.root).collect();
    let is_whole = |identity: &Identity| {
        identity.leaves().all(|leaf| {
            keyring.leaves.contains_key(&leaf.id) && !lost_roots.iter().any(|root| leaf.is_verified_by(root))
        })
    };
    state.identity.take_if(|identity| !is_whole(identity));
    state.staged.take_if(|staged| !is_whole(&staged.identity));
    state.earlier.retain(is_whole);
    before == (state.identities().count(), state.roots.len())
}

/// A lost password is restored from the serving Secret's copy. A lost certificate is made anew, and the
/// nodes' own gets us in until they trust it.
fn credentials(own: &SecretData, state: &StoredState, keyring: &mut Keyring) -> Result<Credentials, Note> {
    let now = Timestamp::now();
    let stored_password = text(own, PASSWORD_KEY).filter(|password| !password.is_empty());
    let copy = state
        .passwords
        .first()
        .and_then(|hash| keyring.passwords.get(hash))
        .cloned();
    let password = stored_password.clone().or(copy).map_or_else(new_password, Ok)?;

    let stored_identity = own
        .get("tls.crt")
        .zip(own.get("tls.key"))
        .and_then(|(cert, key)| operator_identity(cert, key, now));
    let stored = stored_password.is_some() && stored_identity.is_some();
    let identity = stored_identity
        .or_else(|| new_operator_identity(now))
        .ok_or_else(no_randomness)?;

    keyring.add_material(&identity);
    keyring.add_password(&password);
    keyring.operator_identity = KeyPair {
        chain_pem: identity.chain_pem,
        key_pem: identity.key_pem,
    };
    let credentials = Credentials {
        stored,
        password: crate::model::digest::sha256(&password),
        certificate: identity.leaf.fingerprint,
    };
    keyring.operator_password = password;
    Ok(credentials)
}

fn operator_identity(cert: &[u8], key: &[u8], now: Timestamp) -> Option<Material> {
    let entry = |bytes| Entry {
        label: "the operator's certificate".into(),
        bytes,
    };
    let input = Input {
        cert: entry(cert),
        key: entry(key),
        cas: Vec::new(),
        purpose: Purpose::Client,
    };
    pki::intake(&input, now)
        .ok()
        .filter(|material| material.leaf.is_self_signed())
}

fn new_operator_identity(now: Timestamp) -> Option<Material> {
    let (cert, key) = pki::operator_identity(now).ok()?;
    operator_identity(cert.as_bytes(), key.as_bytes(), now)
}

fn new_password() -> Result<String, Note> {
    let mut bytes = [0; PASSWORD_BYTES];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| no_randomness())?;
    Ok(hex::encode(bytes))
}

fn no_randomness() -> Note {
    Reason::ApiError.note("The operator could not generate its credentials.")
}
