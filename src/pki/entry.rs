//! Reads the certificates or keys in one entry, or says what it holds in their place.

use super::certificate::Certificate;
use super::pem::{self, Block};
use super::problem::{Problem, ProblemKind, shorten};

/// All that a Secret can hold.
pub const MAX_ENTRY_BYTES: usize = 1024 * 1024;
pub const MAX_ENTRY_CERTIFICATES: usize = 1000;
/// Loading an RSA key takes milliseconds, so their number needs a bound of its own.
const MAX_ENTRY_KEYS: usize = 8;

/// One value of a Secret or ConfigMap, or one file.
#[derive(Clone)]
pub struct Entry<'a> {
    /// How messages refer to it, such as `key "server.crt" of Secret my-tls`.
    pub label: String,
    pub bytes: &'a [u8],
}

/// The certificates of an entry, and how many more could not be read.
#[derive(Default)]
pub(super) struct Certificates {
    pub readable: Vec<Certificate>,
    pub unreadable: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Content {
    Certificate,
    Key,
    EncryptedKey,
    Pkcs12,
    Pkcs7,
    Request,
    PublicKey,
    SshKey,
    CertificateWithTrust,
    Other,
}

struct Item {
    content: Content,
    /// `None` for a damaged PEM block.
    der: Option<Vec<u8>>,
}

impl Entry<'_> {
    pub(super) fn name(&self) -> String {
        shorten(&self.label, 160)
    }

    pub(super) fn is_blank(&self) -> bool {
        self.bytes.trim_ascii().is_empty()
    }

    pub(super) fn problem(&self, kind: ProblemKind, predicate: &str) -> Problem {
        Problem::new(kind, format!("{} {predicate}", self.name()))
    }

    /// At least one certificate, or the reason why there is none.
    pub(super) fn certificates(&self) -> Result<Certificates, Problem> {
        let items = self.items()?;
        let wanted = || items.iter().filter(|i| i.content == Content::Certificate);
        let count = wanted().count();
        if count == 0 {
            return Err(self.lacks("certificate", &items));
        }
        if count > MAX_ENTRY_CERTIFICATES {
            let predicate = format!(
                "holds {count} certificates, and the limit is {MAX_ENTRY_CERTIFICATES}. \
                 Remove those that this cluster does not need."
            );
            return Err(self.problem(ProblemKind::TooLarge, &predicate));
        }
        let readable: Vec<_> = wanted()
            .filter_map(|item| Certificate::parse(item.der.as_ref()?, self.name()))
            .collect();
        if readable.is_empty() {
            return Err(self.damaged("certificate"));
        }
        Ok(Certificates {
            unreadable: count - readable.len(),
            readable,
        })
    }

    /// The DER of at least one private key, or the reason why there is none.
    pub(super) fn keys(&self) -> Result<Vec<Vec<u8>>, Problem> {
        let (keys, rest): (Vec<_>, Vec<_>) = self
            .items()?
            .into_iter()
            .partition(|item| item.content == Content::Key);
        if keys.is_empty() && rest.iter().any(|i| i.content == Content::EncryptedKey) {
            return Err(self.problem(
                ProblemKind::EncryptedKey,
                "is a private key encrypted with a passphrase. \
                 Store it decrypted: openssl pkey -in encrypted.key -out plain.key",
            ));
        }
        if keys.is_empty() {
            return Err(self.lacks("private key", &rest));
        }
        if keys.len() > MAX_ENTRY_KEYS {
            let predicate = format!(
                "holds {} private keys, and the limit is {MAX_ENTRY_KEYS}. \
                 Keep only the certificate's own.",
                keys.len()
            );
            return Err(self.problem(ProblemKind::TooLarge, &predicate));
        }
        let ders: Option<_> = keys.into_iter().map(|item| item.der).collect();
        ders.ok_or_else(|| self.damaged("private key"))
    }

    pub(super) fn damaged(&self, wanted: &str) -> Problem {
        let predicate = if self.bytes.windows(7).any(|w| w == br"-----\n") {
            format!(
                "holds a {wanted} with the two characters \\n in place of its line breaks. \
                 Store it with real line breaks, as kubectl create secret --from-file does."
            )
        } else {
            format!(
                "holds a {wanted} that cannot be parsed: it is cut short or damaged. \
                 Copy it again, whole, from its BEGIN line to its END line."
            )
        };
        self.problem(ProblemKind::Unparsable, &predicate)
    }

    fn items(&self) -> Result<Vec<Item>, Problem> {
        if self.bytes.len() > MAX_ENTRY_BYTES {
            let predicate = format!(
                "is over the limit of {} KiB. Remove what this cluster does not need.",
                MAX_ENTRY_BYTES / 1024
            );
            return Err(self.problem(ProblemKind::TooLarge, &predicate));
        }
        Ok(items(self.bytes))
    }

    fn lacks(&self, wanted: &str, found: &[Item]) -> Problem {
        let holds = |content| found.iter().any(|item| item.content == content);
        let cause = if self.is_blank() {
            "it is empty. Put the PEM there."
        } else if holds(Content::Pkcs12) {
            "it is a PKCS#12 (.p12, .pfx) archive. \
             Convert it to PEM: openssl pkcs12 -in archive.p12 -noenc -out all.pem"
        } else if holds(Content::Pkcs7) {
            "it is a PKCS#7 (.p7b) bundle. Convert it to PEM: openssl pkcs7 -print_certs"
        } else if holds(Content::Request) {
            "it is a certificate signing request. Use the certificate that the CA issued for it, \
             and its key."
        } else if holds(Content::CertificateWithTrust) {
            "it is in OpenSSL's TRUSTED CERTIFICATE form. \
             Convert it: openssl x509 -in trusted.pem -out plain.pem"
        } else if holds(Content::Certificate) {
            "it holds a certificate. Check that the certificate and the key are not swapped."
        } else if holds(Content::Key) || holds(Content::EncryptedKey) {
            "it holds a private key. Check that the certificate and the key are not swapped."
        } else if holds(Content::PublicKey) {
            "it holds only a public key. Use the certificate and its private key."
        } else if holds(Content::SshKey) {
            "it is an OpenSSH key. Use the PEM key that the certificate was issued for."
        } else if self.bytes.starts_with(&[0xfe, 0xed, 0xfe, 0xed]) {
            "it is a Java keystore. Export it with keytool -importkeystore -deststoretype PKCS12, \
             then convert that to PEM with openssl pkcs12."
        } else if matches!(self.bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            "it is UTF-16 text. Save it as ASCII or UTF-8."
        } else if is_base64_of_material(self.bytes) {
            "it is still base64, so it was encoded twice or lost its BEGIN and END lines. \
             Encode the PEM once under a Secret's data, or not at all under stringData."
        } else {
            "it is not PEM or DER of one. Put the PEM there, with its BEGIN and END lines."
        };
        self.problem(ProblemKind::Unparsable, &format!("holds no {wanted}: {cause}"))
    }
}

fn items(bytes: &[u8]) -> Vec<Item> {
    let values = match bytes {
        [0x30, ..] => pem::der_values(bytes).unwrap_or_default(),
        _ => Vec::new(),
    };
    if values.iter().any(|der| der_content(der) != Content::Other) {
        let item = |der: &[u8]| Item {
            content: der_content(der),
            der: Some(der.to_vec()),
        };
        return values.into_iter().map(item).collect();
    }
    let item = |block: Block| Item {
        content: block_content(&block),
        der: block.der(),
    };
    let text = String::from_utf8_lossy(bytes);
    pem::blocks(&text).into_iter().map(item).collect()
}

fn block_content(block: &Block) -> Content {
    match block.label {
        "CERTIFICATE" | "X509 CERTIFICATE" => Content::Certificate,
        "TRUSTED CERTIFICATE" => Content::CertificateWithTrust,
        "CERTIFICATE REQUEST" | "NEW CERTIFICATE REQUEST" => Content::Request,
        "PKCS7" | "CMS" => Content::Pkcs7,
        "PKCS12" => Content::Pkcs12,
        "ENCRYPTED PRIVATE KEY" => Content::EncryptedKey,
        "OPENSSH PRIVATE KEY" => Content::SshKey,
        _ if block.has_encryption_header() => Content::EncryptedKey,
        label if label.ends_with("PRIVATE KEY") => Content::Key,
        label if label.ends_with("PUBLIC KEY") => Content::PublicKey,
        _ => Content::Other,
    }
}

/// DER has no label, but the first members of each format differ.
fn der_content(der: &[u8]) -> Content {
    match pem::der_members(der).unwrap_or_default()[..] {
        [[0x02, 1, 3], [0x30, ..], ..] => Content::Pkcs12,
        [[0x02, 1, 0 | 1], _, ..] => Content::Key,
        [[0x30, ..], [0x04, ..]] => Content::EncryptedKey,
        [[0x30, ..], [0x03, ..]] => Content::PublicKey,
        [[0x06, ..], [0xa0, ..]] => Content::Pkcs7,
        [signed @ [0x30, ..], [0x30, ..], [0x03, ..]] => match pem::der_members(signed) {
            Some(fields) if fields.len() <= 4 => Content::Request,
            _ => Content::Certificate,
        },
        _ => Content::Other,
    }
}

fn is_base64_of_material(bytes: &[u8]) -> bool {
    pem::decode_base64(bytes).is_some_and(|decoded| !items(&decoded).is_empty())
}
