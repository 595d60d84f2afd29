//! Issues certificates, also ones that no CA software agrees to make.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::{SignedDuration, Timestamp};
use rcgen::{KeyPair, PublicKeyData, SigningKey};
use sha2::{Digest, Sha256};
use x509_cert::der::Encode;
use x509_cert::der::asn1::ObjectIdentifier;
use x509_cert::name::Name;

pub const SERVER_AUTH: &str = "1.3.6.1.5.5.7.3.1";
pub const CLIENT_AUTH: &str = "1.3.6.1.5.5.7.3.2";
pub const ANY_USAGE: &str = "2.5.29.37.0";
pub const DIGITAL_SIGNATURE: u8 = 0x80;
pub const KEY_ENCIPHERMENT: u8 = 0x20;
pub const KEY_AGREEMENT: u8 = 0x08;
pub const CERT_SIGN: u8 = 0x04;
pub const CRL_SIGN: u8 = 0x02;
pub const BASIC_CONSTRAINTS: &str = "2.5.29.19";
pub const KEY_USAGE: &str = "2.5.29.15";
pub const NAMES: &str = "2.5.29.17";

pub fn days(count: i64) -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap() + SignedDuration::from_hours(24 * count)
}

pub fn tlv(tag: u8, content: &[u8]) -> Vec<u8> {
    let length = x509_cert::der::Length::try_from(content.len()).unwrap();
    [&[tag], length.to_der().unwrap().as_slice(), content].concat()
}

fn sequence(members: &[Vec<u8>]) -> Vec<u8> {
    tlv(0x30, &members.concat())
}

fn oid(text: &str) -> Vec<u8> {
    ObjectIdentifier::new(text).unwrap().to_der().unwrap()
}

fn name(text: &str) -> Vec<u8> {
    if text.is_empty() {
        sequence(&[])
    } else {
        text.parse::<Name>().unwrap().to_der().unwrap()
    }
}

pub fn dns(name: &str) -> Vec<u8> {
    tlv(0x82, name.as_bytes())
}

pub fn email(address: &str) -> Vec<u8> {
    tlv(0x81, address.as_bytes())
}

pub fn uri(uri: &str) -> Vec<u8> {
    tlv(0x86, uri.as_bytes())
}

pub fn ip(bytes: &[u8]) -> Vec<u8> {
    tlv(0x87, bytes)
}

pub fn directory(text: &str) -> Vec<u8> {
    tlv(0xa4, &name(text))
}

pub fn pem(label: &str, der: &[u8]) -> String {
    let lines: String = der.chunks(48).map(|line| STANDARD.encode(line) + "\n").collect();
    format!("-----BEGIN {label}-----\n{lines}-----END {label}-----\n")
}

pub fn pems(certificates: &[&Issued]) -> String {
    certificates.iter().map(|c| c.pem()).collect()
}

/// ECDSA P-256.
#[derive(Clone)]
pub struct Key(Arc<KeyPair>);

impl Key {
    pub fn new() -> Self {
        Self(Arc::new(
            KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap(),
        ))
    }

    pub fn pem(&self) -> String {
        self.0.serialize_pem()
    }
}

/// What a certificate says about its issuer.
#[derive(Clone, Copy, Debug)]
pub enum Pointer {
    Nothing,
    KeyId,
    KeyIdAndSerial,
}

#[derive(Clone)]
pub struct Draft {
    subject: Vec<u8>,
    key: Key,
    key_id: Option<Vec<u8>>,
    pointer: Pointer,
    dates: [Timestamp; 2],
    extensions: Vec<(&'static str, bool, Vec<u8>)>,
}

#[derive(Clone)]
pub struct Issued {
    pub der: Vec<u8>,
    pub key: Key,
    /// To renew it with.
    pub draft: Draft,
    issuer: Vec<u8>,
    serial: Vec<u8>,
}

impl Issued {
    pub fn pem(&self) -> String {
        pem("CERTIFICATE", &self.der)
    }

    pub fn again(&self) -> Draft {
        self.draft.clone()
    }
}

/// X.509 v1, until it is given an extension.
pub fn bare(subject: &str) -> Draft {
    Draft {
        subject: name(subject),
        key: Key::new(),
        key_id: None,
        pointer: Pointer::Nothing,
        dates: [days(-1), days(90)],
        extensions: Vec::new(),
    }
}

/// As cert-manager makes them.
pub fn ca(subject: &str) -> Draft {
    let draft = bare(subject).pointer(Pointer::KeyId).valid(-1, 365).own_key_id();
    draft
        .extension(BASIC_CONSTRAINTS, true, sequence(&[vec![1, 1, 0xff]]))
        .key_usage(DIGITAL_SIGNATURE | CERT_SIGN)
}

/// As cert-manager makes them.
pub fn leaf(subject: &str) -> Draft {
    let draft = bare(subject)
        .pointer(Pointer::KeyId)
        .extension(BASIC_CONSTRAINTS, true, sequence(&[]));
    let draft = draft
        .key_usage(DIGITAL_SIGNATURE | KEY_ENCIPHERMENT)
        .usages(&[SERVER_AUTH, CLIENT_AUTH]);
    draft.names(&[dns("valkey.example.com")])
}

/// A leaf, an intermediate and a root.
pub fn three_tiers() -> [Issued; 3] {
    let root = ca("CN=root").self_signed();
    let intermediate = ca("CN=intermediate").signed_by(&root);
    [leaf("CN=valkey").signed_by(&intermediate), intermediate, root]
}

impl Draft {
    pub fn valid(self, from_day: i64, to_day: i64) -> Self {
        Self {
            dates: [days(from_day), days(to_day)],
            ..self
        }
    }

    pub fn raw_subject(self, subject: Vec<u8>) -> Self {
        Self { subject, ..self }
    }

    pub fn subject(self, subject: &str) -> Self {
        self.raw_subject(name(subject))
    }

    pub fn pointer(self, pointer: Pointer) -> Self {
        Self { pointer, ..self }
    }

    pub fn key_id(self, id: Option<&[u8]>) -> Self {
        Self {
            key_id: id.map(<[u8]>::to_vec),
            ..self
        }
    }

    pub fn own_key_id(self) -> Self {
        let digest = Sha256::digest(self.key.0.der_bytes());
        self.key_id(Some(&digest[..20]))
    }

    pub fn without(mut self, id: &str) -> Self {
        self.extensions.retain(|(known, ..)| *known != id);
        self
    }

    pub fn extension(self, id: &'static str, critical: bool, value: Vec<u8>) -> Self {
        let mut draft = self.without(id);
        draft.extensions.push((id, critical, value));
        draft
    }

    pub fn path_length(self, limit: u8) -> Self {
        self.extension(
            BASIC_CONSTRAINTS,
            true,
            sequence(&[vec![1, 1, 0xff], vec![2, 1, limit]]),
        )
    }

    pub fn key_usage(self, bits: u8) -> Self {
        self.extension(KEY_USAGE, true, tlv(0x03, &[bits.trailing_zeros() as u8, bits]))
    }

    pub fn usages(self, usages: &[&str]) -> Self {
        self.extension(
            "2.5.29.37",
            false,
            sequence(&usages.iter().map(|id| oid(id)).collect::<Vec<_>>()),
        )
    }

    pub fn names(self, names: &[Vec<u8>]) -> Self {
        self.extension(NAMES, false, sequence(names))
    }

    pub fn permits(self, base: Vec<u8>) -> Self {
        self.extension("2.5.29.30", true, sequence(&[tlv(0xa0, &sequence(&[base]))]))
    }

    pub fn excludes(self, base: Vec<u8>) -> Self {
        self.extension("2.5.29.30", true, sequence(&[tlv(0xa1, &sequence(&[base]))]))
    }

    pub fn self_signed(self) -> Issued {
        self.sign(None)
    }

    pub fn signed_by(self, issuer: &Issued) -> Issued {
        self.sign(Some(issuer))
    }

    fn sign(self, issuer: Option<&Issued>) -> Issued {
        static SERIAL: AtomicU32 = AtomicU32::new(0x0100_0000);
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed).to_be_bytes().to_vec();
        let signer = issuer.map_or(&self, |issuer| &issuer.draft);

        let mut extensions = self.extensions.clone();
        extensions.extend(self.key_id.iter().map(|id| ("2.5.29.14", false, tlv(0x04, id))));
        if let (Some(id), Pointer::KeyId | Pointer::KeyIdAndSerial) = (&signer.key_id, self.pointer) {
            let mut fields = vec![tlv(0x80, id)];
            if let (Some(issuer), Pointer::KeyIdAndSerial) = (issuer, self.pointer) {
                fields.extend([tlv(0xa1, &tlv(0xa4, &issuer.issuer)), tlv(0x82, &issuer.serial)]);
            }
            extensions.push(("2.5.29.35", false, sequence(&fields)));
        }
        let encode = |(id, critical, value): &(&str, bool, Vec<u8>)| {
            sequence(&[
                oid(id),
                if *critical { vec![1, 1, 0xff] } else { vec![] },
                tlv(0x04, value),
            ])
        };
        let extensions: Vec<_> = extensions.iter().map(encode).collect();

        let algorithm = sequence(&[oid("1.2.840.10045.4.3.2")]);
        let dates = self
            .dates
            .map(|date| tlv(0x18, date.strftime("%Y%m%d%H%M%SZ").to_string().as_bytes()));
        let mut fields = vec![
            tlv(0x02, &serial),
            algorithm.clone(),
            signer.subject.clone(),
            sequence(&dates),
            self.subject.clone(),
            self.key.0.subject_public_key_info(),
        ];
        if !extensions.is_empty() {
            fields.insert(0, tlv(0xa0, &[2, 1, 2]));
            fields.push(tlv(0xa3, &sequence(&extensions)));
        }
        let signed = sequence(&fields);
        let signature = tlv(0x03, &[vec![0], signer.key.0.sign(&signed).unwrap()].concat());
        let issuer = signer.subject.clone();
        Issued {
            der: sequence(&[signed, algorithm, signature]),
            key: self.key.clone(),
            draft: self,
            issuer,
            serial,
        }
    }
}
