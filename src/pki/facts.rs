//! What the planner may know about certificates. Nothing here is secret.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The dates of one certificate.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Validity {
    pub subject: String,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
}

/// A self-signed certificate in a trust bundle.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Root {
    /// Lower-case hex SHA-256 of the DER.
    pub fingerprint: String,
    /// A hash of subject and public key. Roots that share it verify the same leaves.
    pub authority: String,
    pub validity: Validity,
}

/// An end-entity certificate with the path to its root.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Leaf {
    /// A hash of the leaf's and the intermediates' DER, whatever their encoding was.
    pub id: String,
    /// Lower-case hex SHA-256 of the leaf's DER.
    pub fingerprint: String,
    pub validity: Validity,
    /// The certificate on the path, root included, that expires first.
    pub expires_first: Validity,
    pub root: Root,
    /// Whether OpenSSL still finds this leaf's root beside another root of the same subject.
    pub tells_roots_apart: bool,
    pub dns_names: Vec<String>,
}

impl Leaf {
    /// When the chain stops being valid.
    pub fn not_after(&self) -> Timestamp {
        self.expires_first.not_after
    }

    /// Whether a bundle that also holds `other` may fail to verify this leaf.
    pub fn is_shadowed_by(&self, other: &Root) -> bool {
        !self.tells_roots_apart
            && other.validity.subject == self.root.validity.subject
            && other.authority != self.root.authority
    }
}
