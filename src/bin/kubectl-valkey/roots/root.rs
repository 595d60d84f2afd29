//! A root, with as much as status or a file tells of it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;
use valkey_tls_operator::pki;

use crate::summary::Summary;

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Root {
    /// Only its start, for a root that was asked about and that no status names.
    pub fingerprint: String,
    pub subject: Option<String>,
    pub not_after: Option<Timestamp>,
    #[serde(skip)]
    pub authority: Option<String>,
    /// For an intermediate from a file, the subject of the CA above it.
    #[serde(skip)]
    pub issuer: Option<String>,
}

impl Root {
    /// Each once, with the soonest expiry first.
    pub fn all_in(summaries: &[Summary]) -> Vec<Root> {
        let mut roots: BTreeMap<&str, Root> = BTreeMap::new();
        for summary in summaries {
            let trusted = summary.roots().iter();
            let trusted =
                trusted.map(|it| (&it.fingerprint, it.authority.as_ref(), &it.subject, it.not_after));
            let in_use = summary.roots_in_use().unwrap_or_default().iter();
            let in_use = in_use.map(|it| (&it.fingerprint, Some(&it.authority), &it.subject, it.not_after));
            for (fingerprint, authority, subject, not_after) in trusted.chain(in_use) {
                let root = roots.entry(fingerprint).or_insert_with(|| Root {
                    fingerprint: fingerprint.clone(),
                    subject: Some(subject.clone()),
                    not_after: Some(not_after),
                    ..Root::default()
                });
                root.authority = root.authority.take().or_else(|| authority.cloned());
            }
        }
        let mut roots: Vec<_> = roots.into_values().collect();
        roots.sort_by_key(|root| root.not_after);
        roots
    }

    /// A CA that was renewed with its old key has a new fingerprint, and is the same CA.
    pub fn is(&self, fingerprint: &str, authority: Option<&str>) -> bool {
        fingerprint.starts_with(&self.fingerprint)
            || (authority.is_some() && authority == self.authority.as_deref())
    }
}

impl From<&pki::Root> for Root {
    fn from(root: &pki::Root) -> Self {
        Self {
            fingerprint: root.fingerprint.clone(),
            subject: Some(root.validity.subject.clone()),
            not_after: Some(root.validity.not_after),
            authority: Some(root.authority.clone()),
            issuer: root.issuer.clone(),
        }
    }
}
