//! Compares distinguished names as OpenSSL does, and host names as clients do.

use x509_cert::attr::AttributeTypeAndValue;
use x509_cert::der::asn1::ObjectIdentifier;
use x509_cert::der::{Tag, Tagged};
use x509_cert::name::Name;

use super::facts::Leaf;

/// A distinguished name without regard to string type, ASCII case and runs of white space.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct CanonicalName(Vec<Vec<(ObjectIdentifier, String)>>);

impl CanonicalName {
    /// `None` for a name that makes OpenSSL refuse the whole file that it is in.
    pub fn new(name: &Name) -> Option<Self> {
        let parts = name.iter_rdn().map(|part| {
            let attributes = part.iter().map(|a| Some((a.oid, canonical_text(a)?)));
            attributes.collect::<Option<Vec<_>>>()
        });
        parts.collect::<Option<_>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn starts_with(&self, base: &Self) -> bool {
        self.0.starts_with(&base.0)
    }

    pub fn values(&self, wanted: ObjectIdentifier) -> impl Iterator<Item = &str> {
        let attributes = self.0.iter().flatten();
        attributes.filter_map(move |(oid, text)| (*oid == wanted).then_some(text.as_str()))
    }

    /// Bytes that are equal exactly when the names are.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for part in &self.0 {
            bytes.push(b'/');
            for (oid, text) in part {
                bytes.extend(format!("{oid}={}:{text}", text.len()).into_bytes());
            }
        }
        bytes
    }
}

fn canonical_text(attribute: &AttributeTypeAndValue) -> Option<String> {
    let bytes = attribute.value.value();
    let text = match attribute.value.tag() {
        Tag::Utf8String => str::from_utf8(bytes).ok()?.to_owned(),
        Tag::PrintableString | Tag::Ia5String | Tag::TeletexString | Tag::NumericString => {
            bytes.iter().copied().map(char::from).collect()
        }
        Tag::BmpString => match bytes.as_chunks() {
            (units, []) => units
                .iter()
                .map(|unit| char::from_u32(u16::from_be_bytes(*unit).into()))
                .collect::<Option<_>>()?,
            _ => return None,
        },
        Tag::BitString if matches!(bytes, [0..=7, ..]) => hex::encode(bytes),
        _ => return None,
    };
    let words: Vec<_> = text.split_ascii_whitespace().collect();
    Some(words.join(" ").to_ascii_lowercase())
}

/// Those of `wanted` that a client which verifies host names would not find in the leaf.
///
/// The common name does not count: Go and rustls ignore it.
pub fn missing_names(leaf: &Leaf, wanted: &[String]) -> Vec<String> {
    let is_missing = |name: &&String| !leaf.dns_names.iter().any(|own| covers(own, name));
    wanted.iter().filter(is_missing).cloned().collect()
}

fn covers(pattern: &str, name: &str) -> bool {
    let name = name.strip_suffix('.').unwrap_or(name);
    match (pattern.strip_prefix("*."), name.split_once('.')) {
        (Some(domain), Some((host, rest))) => !host.is_empty() && domain.eq_ignore_ascii_case(rest),
        _ => pattern.eq_ignore_ascii_case(name),
    }
}
