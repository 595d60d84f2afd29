//! Loads a private key from PKCS#1, SEC1 or PKCS#8, and gives each key one PKCS#8 form.

use aws_lc_rs::encoding::{AsBigEndian, AsDer};
use aws_lc_rs::signature::{self as lc, EcdsaKeyPair, Ed25519KeyPair, KeyPair, RsaKeyPair};

use super::certificate::Certificate;
use super::pem;
use super::signature::{KeyType, rsa_bits};

pub(super) struct PrivateKey {
    pub key_type: KeyType,
    pub pkcs8: Vec<u8>,
    public_key: Vec<u8>,
}

impl PrivateKey {
    pub fn load(der: &[u8]) -> Option<Self> {
        Self::ecdsa(der)
            .or_else(|| Self::ed25519(der))
            .or_else(|| Self::rsa(der))
    }

    pub fn matches(&self, certificate: &Certificate) -> bool {
        self.key_type == KeyType::of(certificate) && self.public_key == certificate.public_key()
    }

    pub fn pem(&self) -> String {
        pem::encode("PRIVATE KEY", &self.pkcs8)
    }

    fn rsa(der: &[u8]) -> Option<Self> {
        let pair = RsaKeyPair::from_pkcs8(der).or_else(|_| RsaKeyPair::from_der(der));
        let pair = pair.ok()?;
        let public_key = pair.public_key().as_ref().to_vec();
        Some(Self {
            key_type: KeyType::Rsa {
                bits: rsa_bits(&public_key)?,
            },
            pkcs8: pair.as_der().ok()?.as_ref().to_vec(),
            public_key,
        })
    }

    fn ecdsa(der: &[u8]) -> Option<Self> {
        let curves = [
            (KeyType::P256, &lc::ECDSA_P256_SHA256_ASN1_SIGNING),
            (KeyType::P384, &lc::ECDSA_P384_SHA384_ASN1_SIGNING),
            (KeyType::P521, &lc::ECDSA_P521_SHA512_ASN1_SIGNING),
        ];
        curves.into_iter().find_map(|(key_type, curve)| {
            let given = EcdsaKeyPair::from_private_key_der(curve, der).ok()?;
            let public_key = given.public_key().as_ref().to_vec();
            // A parsed key remembers which optional fields it came with. One built from numbers does not.
            let scalar = given.private_key().as_be_bytes().ok()?;
            let pair = EcdsaKeyPair::from_private_key_and_public_key(curve, scalar.as_ref(), &public_key);
            Some(Self {
                key_type,
                pkcs8: pair.ok()?.to_pkcs8v1().ok()?.as_ref().to_vec(),
                public_key,
            })
        })
    }

    fn ed25519(der: &[u8]) -> Option<Self> {
        let pair = Ed25519KeyPair::from_pkcs8_maybe_unchecked(der).ok()?;
        Some(Self {
            key_type: KeyType::Ed25519,
            pkcs8: pair.to_pkcs8v1().ok()?.as_ref().to_vec(),
            public_key: pair.public_key().as_ref().to_vec(),
        })
    }
}
