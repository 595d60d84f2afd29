//! Finds PEM blocks and DER values in loosely formatted bytes, and writes strict PEM.
//!
//! The PEM libraries want each boundary on a line of its own, which real Secrets do not have.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use x509_cert::der::asn1::AnyRef;
use x509_cert::der::{Decode, Reader, SliceReader};

const BEGIN: &str = "-----BEGIN ";
const END: &str = "-----END ";
const DASHES: &str = "-----";

pub struct Block<'a> {
    pub label: &'a str,
    /// `None` when the END line is missing.
    body: Option<&'a str>,
}

impl Block<'_> {
    pub fn der(&self) -> Option<Vec<u8>> {
        decode_base64(self.body?.as_bytes())
    }

    /// Whether it has the header of OpenSSL's traditional key encryption.
    pub fn has_encryption_header(&self) -> bool {
        self.body.is_some_and(|body| body.contains("4,ENCRYPTED"))
    }
}

pub fn blocks(text: &str) -> Vec<Block<'_>> {
    let sections = text.split(BEGIN).skip(1);
    sections
        .map(|section| {
            let (label, rest) = section.split_once(DASHES).unwrap_or_default();
            let body = rest.split_once(END).map(|(body, _)| body);
            Block { label, body }
        })
        .collect()
}

pub fn decode_base64(text: &[u8]) -> Option<Vec<u8>> {
    let mut symbols = text.to_vec();
    symbols.retain(|byte| !byte.is_ascii_whitespace());
    while symbols.pop_if(|last| *last == b'=').is_some() {}
    STANDARD_NO_PAD.decode(symbols).ok()
}

pub fn encode(label: &str, der: &[u8]) -> String {
    let mut pem = format!("{BEGIN}{label}{DASHES}\n");
    for line in der.chunks(48) {
        STANDARD.encode_string(line, &mut pem);
        pem.push('\n');
    }
    pem + END + label + DASHES + "\n"
}

/// The DER values that follow one another in `bytes`. White space may come after the last.
pub fn der_values(mut bytes: &[u8]) -> Option<Vec<&[u8]>> {
    let mut values = Vec::new();
    while !bytes.iter().all(u8::is_ascii_whitespace) {
        let value = SliceReader::new(bytes).ok()?.tlv_bytes().ok()?;
        values.push(value);
        bytes = bytes.get(value.len()..)?;
    }
    Some(values)
}

/// The members of a DER SEQUENCE, exactly as they were encoded.
pub fn der_members(sequence: &[u8]) -> Option<Vec<&[u8]>> {
    if sequence.first() != Some(&0x30) {
        return None;
    }
    der_values(AnyRef::from_der(sequence).ok()?.value())
}
