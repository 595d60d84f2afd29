//! What the operator's own TLS client needs, for certificates that webpki would refuse too.

use jiff::Timestamp;
use rustls::crypto::aws_lc_rs::sign::any_supported_type;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use x509_cert::der::Encode;

use super::certificate::{Certificate, fingerprint};
use super::entry::Entry;
use super::path;
use super::rules::Purpose;

fn parse(der: &[u8]) -> Option<Certificate> {
    Certificate::parse(der, String::new())
}

/// The DER of a certificate's SubjectPublicKeyInfo.
pub fn public_key_info(cert_der: &[u8]) -> Option<Vec<u8>> {
    let certificate = parse(cert_der)?;
    certificate.tbs().subject_public_key_info().to_der().ok()
}

pub fn not_after(cert_der: &[u8]) -> Option<Timestamp> {
    Some(parse(cert_der)?.not_after)
}

/// That of the first certificate in normalised PEM.
pub(crate) fn common_name(chain_pem: &[u8]) -> Option<String> {
    let certificate = parse(&CertificateDer::from_pem_slice(chain_pem).ok()?)?;
    let name = certificate.tbs().subject().common_name().ok()??;
    Some(name.value().into_owned())
}

/// In hex, as OpenSSL shows it.
pub fn serial(cert_der: &[u8]) -> Option<String> {
    let certificate = parse(cert_der)?;
    let bytes = certificate.tbs().serial_number().as_bytes();
    Some(hex::encode(
        bytes
            .strip_prefix(&[0])
            .filter(|rest| !rest.is_empty())
            .unwrap_or(bytes),
    ))
}

/// Whether a server's chain, leaf first, is valid under one of the roots. Names are not checked.
///
/// The rules are OpenSSL's, except that every root is tried: one cannot shadow another here.
pub fn chains_to(chain_der: &[&[u8]], roots_pem: &str, now: Timestamp) -> bool {
    let chain: Option<Vec<_>> = chain_der.iter().map(|der| parse(der)).collect();
    let bundle = Entry {
        label: String::new(),
        bytes: roots_pem.as_bytes(),
    };
    let (Some([leaf, rest @ ..]), Ok(bundle)) = (chain.as_deref(), bundle.certificates()) else {
        return false;
    };
    let (roots, intermediates): (Vec<_>, Vec<_>) = bundle.readable.iter().partition(|c| c.is_root());
    let served = rest.iter().filter(|c| !c.is_root());
    let intermediates: Vec<_> = served.chain(intermediates).collect();
    path::find(leaf, &intermediates, &roots, Purpose::Server, now).is_ok()
}

/// Whether normalised PEM is still the chain that has this id, with its key.
pub fn is_intact(id: &str, chain_pem: &str, key_pem: &str) -> bool {
    client_identity(chain_pem, key_pem).is_some_and(|pair| {
        let ders: Vec<&[u8]> = pair.cert.iter().map(AsRef::as_ref).collect();
        fingerprint(&ders.concat()) == id
    })
}

/// A client certificate for rustls, from normalised PEM.
pub fn client_identity(chain_pem: &str, key_pem: &str) -> Option<CertifiedKey> {
    let chain = CertificateDer::pem_slice_iter(chain_pem.as_bytes());
    let chain = chain.collect::<Result<Vec<_>, _>>().ok()?;
    let key = PrivateKeyDer::from_pem_slice(key_pem.as_bytes()).ok()?;
    let key = any_supported_type(&key).ok()?;
    // `CertifiedKey::from_der` makes this check through webpki, which cannot parse X.509 v1.
    let matches = key.public_key()?.as_ref() == public_key_info(chain.first()?)?;
    matches.then(|| CertifiedKey::new(chain, key))
}
