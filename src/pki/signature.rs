//! Public key types, and the check of one certificate's signature.

use std::fmt;

use aws_lc_rs::signature::{self as lc, UnparsedPublicKey, VerificationAlgorithm};
use x509_cert::AlgorithmIdentifier;
use x509_cert::der::asn1::{AnyRef, ObjectIdentifier, UintRef};
use x509_cert::der::oid::db::{rfc5912 as oid, rfc8410};
use x509_cert::der::{Decode, Encode};

use super::certificate::Certificate;
use super::pem;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum KeyType {
    Rsa {
        bits: usize,
    },
    /// An RSA key that is restricted to PSS.
    RsaPss {
        bits: usize,
    },
    P256,
    P384,
    P521,
    /// P-192, the only curve in use below OpenSSL's security level 2.
    P192,
    Ed25519,
    Other,
}

impl KeyType {
    pub fn of(certificate: &Certificate) -> Self {
        let algorithm = &certificate.tbs().subject_public_key_info().algorithm;
        let bits = || rsa_bits(certificate.public_key());
        let curve = || algorithm.parameters.as_ref()?.decode_as().ok();
        match algorithm.oid {
            oid::RSA_ENCRYPTION => bits().map_or(Self::Other, |bits| Self::Rsa { bits }),
            oid::ID_RSASSA_PSS => bits().map_or(Self::Other, |bits| Self::RsaPss { bits }),
            rfc8410::ID_ED_25519 if algorithm.parameters.is_none() => Self::Ed25519,
            oid::ID_EC_PUBLIC_KEY => match curve() {
                Some(oid::SECP_256_R_1) => Self::P256,
                Some(oid::SECP_384_R_1) => Self::P384,
                Some(oid::SECP_521_R_1) => Self::P521,
                Some(P192) => Self::P192,
                _ => Self::Other,
            },
            _ => Self::Other,
        }
    }

    pub fn is_weak(self) -> bool {
        matches!(
            self,
            Self::Rsa { bits: ..2048 } | Self::RsaPss { bits: ..2048 } | Self::P192
        )
    }

    /// Whether the operator's own TLS client can shake hands with a node that has such a key.
    pub fn suits_a_leaf(self) -> bool {
        matches!(
            self,
            Self::Rsa { bits: 2048..=8192 } | Self::P256 | Self::P384 | Self::P521 | Self::Ed25519
        )
    }
}

const P192: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.3.1.1");
const ECDSA_WITH_SHA_1: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.4.1");

impl fmt::Display for KeyType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rsa { bits } => write!(f, "RSA {bits}"),
            Self::RsaPss { bits } => write!(f, "RSA-PSS {bits}"),
            Self::P192 => f.write_str("ECDSA P-192"),
            Self::P256 => f.write_str("ECDSA P-256"),
            Self::P384 => f.write_str("ECDSA P-384"),
            Self::P521 => f.write_str("ECDSA P-521"),
            Self::Ed25519 => f.write_str("Ed25519"),
            Self::Other => f.write_str("unknown"),
        }
    }
}

pub(super) fn rsa_bits(public_key: &[u8]) -> Option<usize> {
    let modulus = UintRef::from_der(pem::der_members(public_key)?.first()?).ok()?;
    let bytes = modulus.as_bytes();
    Some(bytes.len() * 8 - bytes.first()?.leading_zeros() as usize)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Signature {
    Good,
    Bad,
    /// Made with SHA-1 or MD5.
    Weak,
    Unsupported,
}

/// Whether the issuer's type of key can make the child's type of signature, if that type is known.
pub(super) fn fits_key(child: &Certificate, issuer: &Certificate) -> Option<bool> {
    let key = issuer.tbs().subject_public_key_info().algorithm.oid;
    Some(match child.tbs().signature().oid {
        oid::MD_2_WITH_RSA_ENCRYPTION
        | oid::MD_5_WITH_RSA_ENCRYPTION
        | oid::SHA_1_WITH_RSA_ENCRYPTION
        | oid::SHA_224_WITH_RSA_ENCRYPTION
        | oid::SHA_256_WITH_RSA_ENCRYPTION
        | oid::SHA_384_WITH_RSA_ENCRYPTION
        | oid::SHA_512_WITH_RSA_ENCRYPTION => key == oid::RSA_ENCRYPTION,
        oid::ID_RSASSA_PSS => key == oid::RSA_ENCRYPTION || key == oid::ID_RSASSA_PSS,
        ECDSA_WITH_SHA_1
        | oid::ECDSA_WITH_SHA_224
        | oid::ECDSA_WITH_SHA_256
        | oid::ECDSA_WITH_SHA_384
        | oid::ECDSA_WITH_SHA_512 => key == oid::ID_EC_PUBLIC_KEY,
        edwards @ (rfc8410::ID_ED_25519 | rfc8410::ID_ED_448) => key == edwards,
        _ => return None,
    })
}

pub(super) fn verify(child: &Certificate, issuer: &Certificate) -> Signature {
    let identifier = child.parsed.signature_algorithm();
    if identifier != child.tbs().signature() {
        return Signature::Bad;
    }
    let algorithm = match algorithm(identifier, KeyType::of(issuer)) {
        Ok(algorithm) => algorithm,
        Err(verdict) => return verdict,
    };
    let members = pem::der_members(&child.der).unwrap_or_default();
    let key = UnparsedPublicKey::new(algorithm, issuer.public_key());
    match (members.first(), child.parsed.signature().as_bytes()) {
        (Some(signed), Some(signature)) if key.verify(signed, signature).is_ok() => Signature::Good,
        _ => Signature::Bad,
    }
}

fn algorithm(
    identifier: &AlgorithmIdentifier,
    key: KeyType,
) -> Result<&'static dyn VerificationAlgorithm, Signature> {
    use KeyType::{Ed25519, P256, P384, P521, Rsa, RsaPss};
    Ok(match (identifier.oid, key) {
        (oid::SHA_1_WITH_RSA_ENCRYPTION | oid::MD_5_WITH_RSA_ENCRYPTION | ECDSA_WITH_SHA_1, _) => {
            return Err(Signature::Weak);
        }
        (_, Rsa { bits } | RsaPss { bits }) if !(2048..=8192).contains(&bits) => {
            return Err(Signature::Unsupported);
        }
        (oid::SHA_256_WITH_RSA_ENCRYPTION, Rsa { .. }) => &lc::RSA_PKCS1_2048_8192_SHA256,
        (oid::SHA_384_WITH_RSA_ENCRYPTION, Rsa { .. }) => &lc::RSA_PKCS1_2048_8192_SHA384,
        (oid::SHA_512_WITH_RSA_ENCRYPTION, Rsa { .. }) => &lc::RSA_PKCS1_2048_8192_SHA512,
        (oid::ID_RSASSA_PSS, Rsa { .. } | RsaPss { .. }) => {
            pss_algorithm(identifier).ok_or(Signature::Unsupported)?
        }
        (oid::ECDSA_WITH_SHA_256, P256) => &lc::ECDSA_P256_SHA256_ASN1,
        (oid::ECDSA_WITH_SHA_384, P256) => &lc::ECDSA_P256_SHA384_ASN1,
        (oid::ECDSA_WITH_SHA_512, P256) => &lc::ECDSA_P256_SHA512_ASN1,
        (oid::ECDSA_WITH_SHA_256, P384) => &lc::ECDSA_P384_SHA256_ASN1,
        (oid::ECDSA_WITH_SHA_384, P384) => &lc::ECDSA_P384_SHA384_ASN1,
        (oid::ECDSA_WITH_SHA_512, P384) => &lc::ECDSA_P384_SHA512_ASN1,
        (oid::ECDSA_WITH_SHA_256, P521) => &lc::ECDSA_P521_SHA256_ASN1,
        (oid::ECDSA_WITH_SHA_384, P521) => &lc::ECDSA_P521_SHA384_ASN1,
        (oid::ECDSA_WITH_SHA_512, P521) => &lc::ECDSA_P521_SHA512_ASN1,
        (rfc8410::ID_ED_25519, Ed25519) => &lc::ED25519,
        _ => return Err(Signature::Unsupported),
    })
}

/// aws-lc-rs verifies PSS with one hash throughout and a salt as long as that hash.
fn pss_algorithm(identifier: &AlgorithmIdentifier) -> Option<&'static dyn VerificationAlgorithm> {
    fn explicit<'a, T: Decode<'a>>(field: &'a [u8]) -> Option<T> {
        T::from_der(AnyRef::from_der(field).ok()?.value()).ok()
    }
    let parameters = identifier.parameters.as_ref()?.to_der().ok()?;
    let [hash @ [0xa0, ..], mask @ [0xa1, ..], salt @ [0xa2, ..]] = pem::der_members(&parameters)?[..] else {
        return None;
    };
    let hash: AlgorithmIdentifier = explicit(hash)?;
    let mask: AlgorithmIdentifier = explicit(mask)?;
    let mask_hash: AlgorithmIdentifier = mask.parameters?.decode_as().ok()?;
    if mask.oid != oid::ID_MGF_1 || mask_hash.oid != hash.oid {
        return None;
    }
    match (hash.oid, explicit::<u16>(salt)?) {
        (oid::ID_SHA_256, 32) => Some(&lc::RSA_PSS_2048_8192_SHA256),
        (oid::ID_SHA_384, 48) => Some(&lc::RSA_PSS_2048_8192_SHA384),
        (oid::ID_SHA_512, 64) => Some(&lc::RSA_PSS_2048_8192_SHA512),
        _ => None,
    }
}
