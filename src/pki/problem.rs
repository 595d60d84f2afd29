//! Why material was refused, in words for the person who must mend it.

use jiff::Timestamp;

/// A Kubernetes event's note holds 1 kB, and callers add a few words of their own.
const MAX_MESSAGE_BYTES: usize = 899;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProblemKind {
    /// Not a certificate or key, or in a format or algorithm that is not supported.
    Unparsable,
    EncryptedKey,
    KeyMismatch,
    /// A key or a signature below OpenSSL's security level 2.
    WeakKey,
    Expired,
    NotYetValid,
    /// Not signed by the CA given, or signed against that CA's own constraints.
    Untrusted,
    /// The chain stops short of a self-signed root.
    NoRoot,
    /// The key usages forbid a side of TLS that the certificate must play.
    WrongUsage,
    TooLarge,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub kind: ProblemKind,
    /// Names the entry, the cause and the fix. It never holds key bytes.
    pub message: String,
    /// With `NotYetValid`, when the whole chain will be valid.
    pub valid_from: Option<Timestamp>,
}

impl Problem {
    pub(super) fn new(kind: ProblemKind, message: impl AsRef<str>) -> Self {
        Self {
            kind,
            message: shorten(message.as_ref(), MAX_MESSAGE_BYTES),
            valid_from: None,
        }
    }
}

/// Cuts out the middle of a text that is over `limit` bytes: both of its ends tend to matter.
pub(super) fn shorten(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let half = (limit - 3) / 2;
    let head = &text[..text.floor_char_boundary(half)];
    let tail = &text[text.ceil_char_boundary(text.len() - half)..];
    format!("{head}...{tail}")
}
