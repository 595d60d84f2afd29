//! Checks a certificate's names against a CA's name constraints, as OpenSSL does.

use std::mem::discriminant;

use x509_cert::der::asn1::Ia5String;
use x509_cert::der::oid::db::{rfc3280, rfc4519};
use x509_cert::ext::pkix::NameConstraints;
use x509_cert::ext::pkix::constraints::name::GeneralSubtree;
use x509_cert::ext::pkix::name::GeneralName;

use super::certificate::Certificate;
use super::name::CanonicalName;
use super::problem::shorten;

/// OpenSSL's own bound on names times constraints.
const MAX_COMPARISONS: usize = 1 << 20;

/// Describes the first name of `certificate` that the constraints forbid.
pub(super) fn forbidden_name(
    certificate: &Certificate,
    is_leaf: bool,
    constraints: &NameConstraints,
) -> Option<String> {
    let permitted = constraints.permitted_subtrees.as_deref().unwrap_or(&[]);
    let excluded = constraints.excluded_subtrees.as_deref().unwrap_or(&[]);
    let names = names(certificate, is_leaf);
    if names.len().saturating_mul(permitted.len() + excluded.len()) > MAX_COMPARISONS {
        return Some("so many names".to_owned());
    }
    let is_allowed = |name: &GeneralName| {
        let permits = verdicts(name, permitted)?;
        let is_permitted = permits.is_empty() || permits.contains(&true);
        Some(is_permitted && !verdicts(name, excluded)?.contains(&true))
    };
    let forbidden = names.iter().find(|name| is_allowed(name) != Some(true))?;
    Some(match forbidden {
        GeneralName::DnsName(name)
        | GeneralName::Rfc822Name(name)
        | GeneralName::UniformResourceIdentifier(name) => {
            format!("the name {}", shorten(&format!("{:?}", name.as_str()), 100))
        }
        GeneralName::IpAddress(_) => "one of its IP addresses".to_owned(),
        GeneralName::DirectoryName(_) => "its subject".to_owned(),
        _ => "one of its alternative names".to_owned(),
    })
}

fn names(certificate: &Certificate, is_leaf: bool) -> Vec<GeneralName> {
    let subject = &certificate.subject;
    let text = |value: &str| Ia5String::new(value).ok();
    let mut names = certificate.extensions.alternative_names.clone();
    if !subject.is_empty() {
        names.push(GeneralName::DirectoryName(certificate.tbs().subject().clone()));
    }
    let addresses = subject.values(rfc3280::EMAIL_ADDRESS);
    names.extend(addresses.filter_map(text).map(GeneralName::Rfc822Name));
    if is_leaf && certificate.dns_names().next().is_none() {
        let hosts = subject.values(rfc4519::CN).filter(|cn| is_host_name(cn));
        names.extend(hosts.filter_map(text).map(GeneralName::DnsName));
    }
    names
}

fn is_host_name(text: &str) -> bool {
    let is_label = |label: &str| {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        !label.is_empty() && label.trim_matches('-') == label && label.chars().all(is_allowed)
    };
    text.contains('.') && text.split('.').all(is_label)
}

/// Whether `name` is in each subtree of its own type, or `None` if one cannot be evaluated.
fn verdicts(name: &GeneralName, subtrees: &[GeneralSubtree]) -> Option<Vec<bool>> {
    let applies = |tree: &&GeneralSubtree| match (name, &tree.base) {
        (GeneralName::OtherName(a), GeneralName::OtherName(b)) => a.type_id == b.type_id,
        (a, b) => discriminant(a) == discriminant(b),
    };
    let verdict = |tree: &GeneralSubtree| match (tree.minimum, tree.maximum) {
        (0, None) => is_within(name, &tree.base),
        _ => None,
    };
    subtrees.iter().filter(applies).map(verdict).collect()
}

fn is_within(name: &GeneralName, base: &GeneralName) -> Option<bool> {
    use GeneralName::{DirectoryName, DnsName, IpAddress, Rfc822Name, UniformResourceIdentifier};
    let lower = |text: &Ia5String| text.as_str().to_ascii_lowercase();
    Some(match (name, base) {
        (DnsName(name), DnsName(base)) => {
            let (name, base) = (lower(name), lower(base));
            name.strip_suffix(&base).is_some_and(|head| {
                head.is_empty() || base.is_empty() || head.ends_with('.') || base.starts_with('.')
            })
        }
        (DirectoryName(name), DirectoryName(base)) => {
            CanonicalName::new(name)?.starts_with(&CanonicalName::new(base)?)
        }
        (IpAddress(address), IpAddress(range)) => {
            let (address, range) = (address.as_bytes(), range.as_bytes());
            if !matches!((address.len(), range.len()), (4 | 16, 8 | 32)) {
                return None;
            }
            let (network, mask) = range.split_at(range.len() / 2);
            let mut bytes = address.iter().zip(network).zip(mask);
            address.len() == network.len() && bytes.all(|((a, n), m)| a & m == n & m)
        }
        (Rfc822Name(address), Rfc822Name(base)) => {
            let (user, host) = address.as_str().rsplit_once('@')?;
            let base = base.as_str();
            let (base_user, base_host) = base.rsplit_once('@').unwrap_or(("", base));
            (base_user.is_empty() || base_user == user) && host_is_within(host, base_host)
        }
        (UniformResourceIdentifier(uri), UniformResourceIdentifier(base)) => {
            let (_, rest) = uri.as_str().split_once("://")?;
            let host = rest.split([':', '/']).next().filter(|h| !h.is_empty())?;
            host_is_within(host, base.as_str())
        }
        _ => return None,
    })
}

/// In mail addresses and URIs, only a leading dot takes in subdomains.
fn host_is_within(host: &str, base: &str) -> bool {
    let (host, base) = (host.to_ascii_lowercase(), base.to_ascii_lowercase());
    if base.starts_with('.') {
        host.len() > base.len() && host.ends_with(&base)
    } else {
        host == base
    }
}
