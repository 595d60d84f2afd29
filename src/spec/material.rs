//! Finds the certificate, key and CA in a Secret, and judges them.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::model::names::CA_KEY;
use crate::model::reason::{Note, Reason};
use crate::model::state::StoredState;
use crate::pki::{self, Anchoring, Entry, Input, Leaf, Material, Problem, ProblemKind, Purpose, Root};
use crate::spec::{Issuer, Spec};

pub type SecretData = BTreeMap<String, Vec<u8>>;

pub(super) fn text_in(data: &SecretData, key: &str) -> Option<String> {
    Some(String::from_utf8_lossy(data.get(key)?).into_owned())
}

/// The keys that the user named, if any.
#[derive(Clone, Debug, Default)]
pub struct KeyNames {
    pub cert: Option<String>,
    pub key: Option<String>,
    pub ca: Option<String>,
}

/// Why material cannot be used.
#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub note: Note,
    /// When it becomes usable with no change.
    pub until: Option<Timestamp>,
}

impl From<Note> for Refusal {
    fn from(note: Note) -> Self {
        Refusal { note, until: None }
    }
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        let reason = match problem.kind {
            ProblemKind::Unparsable => Reason::InvalidPEM,
            ProblemKind::EncryptedKey => Reason::EncryptedKey,
            ProblemKind::KeyMismatch => Reason::KeyMismatch,
            ProblemKind::WeakKey => Reason::WeakKey,
            ProblemKind::Expired => Reason::CertificateExpired,
            ProblemKind::NotYetValid => Reason::CertificateNotYetValid,
            ProblemKind::Untrusted => Reason::UntrustedCertificate,
            ProblemKind::NoRoot => Reason::NoRoot,
            ProblemKind::WrongUsage => Reason::WrongKeyUsage,
            ProblemKind::TooLarge => Reason::MaterialTooLarge,
        };
        Refusal {
            note: reason.note(problem.message),
            until: problem.valid_from,
        }
    }
}

/// Judges the Secret called `secret`. With a `bundle` of roots it needs no CA of its own.
pub fn judge(
    secret: &str,
    data: &SecretData,
    named: &KeyNames,
    bundle: Option<Entry<'_>>,
    purpose: Purpose,
    now: Timestamp,
) -> Result<Material, Refusal> {
    judge_with(secret, data, named, bundle, purpose, Anchoring::Root, now)
}

pub fn judge_with(
    secret: &str,
    data: &SecretData,
    named: &KeyNames,
    bundle: Option<Entry<'_>>,
    purpose: Purpose,
    anchoring: Anchoring,
    now: Timestamp,
) -> Result<Material, Refusal> {
    let has = |key: &str| data.contains_key(key);
    let kubernetes_style = (has("tls.crt") || has("tls.key")) && !(has("server.crt") && has("server.key"));
    let (cert, key) = if kubernetes_style {
        ("tls.crt", "tls.key")
    } else {
        ("server.crt", "server.key")
    };
    let (cert, key) = (
        named.cert.as_deref().unwrap_or(cert),
        named.key.as_deref().unwrap_or(key),
    );
    let ca = named.ca.as_deref().unwrap_or(CA_KEY);

    let entry = |key: &str| {
        Some(Entry {
            label: format!("key {key:?} of Secret {secret}"),
            bytes: data.get(key)?,
        })
    };
    let cas: Vec<Entry> = entry(ca)
        .filter(|ca| bundle.is_none() || !ca.bytes.is_empty())
        .into_iter()
        .chain(bundle)
        .collect();
    let lacks_ca = cas.is_empty();
    let missing = || {
        let missing = [cert, key]
            .into_iter()
            .filter(|key| !has(key))
            .chain(lacks_ca.then_some(ca));
        Refusal::from(missing_keys(
            &format!("Secret {secret}"),
            missing,
            data,
            if lacks_ca { NO_CA } else { RENAME },
        ))
    };
    let (Some(cert), Some(key)) = (entry(cert), entry(key)) else {
        return Err(missing());
    };
    // With no CA entry the material is still good if its chain holds the root.
    pki::intake_with(
        &Input {
            cert,
            key,
            cas,
            purpose,
        },
        anchoring,
        now,
    )
    .map_err(|problem| match problem.kind {
        ProblemKind::NoRoot | ProblemKind::Untrusted if lacks_ca => missing(),
        _ => problem.into(),
    })
}

/// Judges the certificate that nodes show. One that never plays the client needs no root.
pub fn judge_server(
    secret: &str,
    data: &SecretData,
    named: &KeyNames,
    bundle: Option<Entry<'_>>,
    has_peer_certificate: bool,
    now: Timestamp,
) -> Result<Material, Refusal> {
    let as_server = |bundle| {
        judge_with(
            secret,
            data,
            named,
            bundle,
            Purpose::Server,
            Anchoring::TopOfChain,
            now,
        )
    };
    if has_peer_certificate {
        return as_server(bundle);
    }
    judge(secret, data, named, bundle.clone(), Purpose::ServerAndClient, now).map_err(|mut refusal| {
        let lacks_root = matches!(refusal.note.reason, Reason::NoRoot | Reason::KeysMissing);
        if lacks_root && as_server(bundle).is_ok() {
            refusal.note.message += " With spec.tls.internalCA, no root is needed.";
        }
        refusal
    })
}

/// A blank one has no roots. One that has only something else is a mistake, and must not revoke any.
pub fn judge_client_bundle(bundle: &Entry) -> Result<Vec<(Root, String)>, Note> {
    let anchors = pki::read_every_anchor(bundle).map_err(|problem| Refusal::from(problem).note)?;
    let label = &bundle.label;
    if anchors.is_empty() && !bundle.bytes.trim_ascii().is_empty() {
        Err(Reason::NoRoot.note(format!(
            "{label} holds no CA. Put there the CA that signs the clients' certificates, and not those themselves."
        )))
    } else if anchors.iter().map(|(_, pem)| pem.len()).sum::<usize>() > pki::MAX_BUNDLE_BYTES {
        Err(Reason::MaterialTooLarge.note(format!(
            "{label} has more than {} KiB of roots. Remove those that no client needs.",
            pki::MAX_BUNDLE_BYTES / 1024
        )))
    } else {
        Ok(anchors)
    }
}

/// For a server that is not ours, such as a bucket's.
pub fn roots_as_pem(bundle: &Entry) -> Result<String, Note> {
    let anchors = pki::read_every_anchor(bundle).map_err(|problem| Refusal::from(problem).note)?;
    if anchors.is_empty() {
        let label = &bundle.label;
        return Err(Reason::NoRoot.note(format!(
            "{label} holds no CA. Put there the one that signs the server's certificate."
        )));
    }
    Ok(anchors.into_iter().map(|(_, pem)| pem).collect())
}

/// Why the two cannot stand in one bundle, if they cannot. `peer` is from the Secret called `secret`.
pub fn conflict(server: &Material, peer: &Material, secret: &str, is_internal: bool) -> Option<Refusal> {
    let message = if is_internal && pki::vouches_for(peer, server) {
        format!(
            "The root of Secret {secret} vouches for the server's certificate too, so it would admit all that \
             the server's issuer signs. Give spec.tls.internalCA an issuer with a root of its own, or managed: true."
        )
    } else if server.leaf.is_shadowed_by(&peer.leaf.root) || peer.leaf.is_shadowed_by(&server.leaf.root) {
        format!(
            "The root of Secret {secret} has the server root's subject and no key identifier. Give it another subject."
        )
    } else if is_internal && peer.leaf.is_self_signed() {
        format!(
            "The certificate in Secret {secret} signs itself. Give spec.tls.internalCA a CA issuer, or managed: true."
        )
    } else {
        return None;
    };
    Some(Reason::UntrustedCertificate.note(message).into())
}

/// Why the new leaf may not replace the present one yet, if clients outside would then refuse every node.
pub fn drops_outside_names(
    secret: &str,
    leaf: &Leaf,
    spec: &Spec,
    state: &StoredState,
    now: Timestamp,
) -> Option<Refusal> {
    let (external, present) = (state.external.as_ref()?, state.identity.as_ref()?);
    // A new block waits for its own names, and the present ones go with the present block.
    let wanted = spec.external.as_ref()?.as_ref().unwrap_or(&external.block);
    let hosts = external.entrances.iter();
    let hosts = Vec::from_iter(hosts.map(|entrance| entrance.host(&spec.names, &wanted.domain)));
    let never_had = pki::missing_names(&present.server, &hosts);
    let dropped = pki::missing_names(leaf, &hosts)
        .into_iter()
        .find(|host| !never_had.contains(host))?;
    (spec.issuer().is_none() && now < present.last_call()).then(|| Refusal {
        note: Reason::NamesMissing.note(format!(
            "The certificate in Secret {secret} lacks {dropped}, by which clients come from outside. Add that name, \
             or remove networking.external."
        )),
        until: Some(present.last_call()),
    })
}

/// Only with an issuer are the certificate's names the operator's choice, and the Secret's keys not the user's.
pub fn with_advice_for(issuer: Option<&Issuer>, mut refusal: Refusal) -> Refusal {
    if issuer.is_some() {
        refusal.note.message = refusal.note.message.replace(NO_CA, NO_CA_FROM_ISSUER);
    }
    let has_short_names = issuer.is_some_and(|issuer| {
        issuer.options.omit_short_names != Some(true) && issuer.asks_for_cluster_names()
    });
    if has_short_names && refusal.note.message.contains("name constraints") {
        refusal.note.message +=
            " With spec.tls.certificate.omitShortNames: true, it has only names in the cluster domain.";
    }
    refusal
}

const RENAME: &str = "Add what is missing, or name the right keys in spec.tls.cert, key and ca.";
const NO_CA: &str = "Add what is missing, name the right keys in spec.tls.cert, key and ca, \
                     or give the root in spec.tls.caBundle.";

const NO_CA_FROM_ISSUER: &str = "The issuer returns no root, so give it in spec.tls.caBundle.";

pub fn missing_keys<'a>(
    object: &str,
    missing: impl IntoIterator<Item = &'a str>,
    data: &SecretData,
    fix: &str,
) -> Note {
    let missing = missing.into_iter().collect::<Vec<_>>().join(", ");
    let present = data
        .keys()
        .take(20)
        .map(String::as_str)
        .collect::<Vec<_>>()
        .join(", ");
    let present = if present.is_empty() { "no keys" } else { &present };
    Reason::KeysMissing.note(format!("{object} lacks {missing}; it has {present}. {fix}"))
}
