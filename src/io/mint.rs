//! New secrets, from the system's randomness.

use jiff::Timestamp;

use crate::model::keyring::KeyPair;
use crate::pki;
use crate::spec::credentials::Mint;

const PASSWORD_BYTES: usize = 32;

pub struct SystemMint;

impl Mint for SystemMint {
    fn password(&self) -> Option<String> {
        let mut bytes = [0; PASSWORD_BYTES];
        aws_lc_rs::rand::fill(&mut bytes).ok()?;
        Some(hex::encode(bytes))
    }

    fn certificate(&self, now: Timestamp) -> Option<KeyPair> {
        let (chain_pem, key_pem) = pki::operator_identity(now).ok()?;
        Some(KeyPair { chain_pem, key_pem })
    }
}
