//! However a Secret is written, the result is that of the clean one.

use jiff::Timestamp;
use valkey_tls_operator::pki::{self, Input, Purpose};

use crate::authority::{ca, pems, three_tiers, tlv};
use crate::tools::{P256, Scratch, x509_req};
use crate::{Secret, entry, for_each, valkey};

#[test]
fn text_and_order_make_no_difference() {
    let [leaf, intermediate, root] = &three_tiers();
    let clean = Secret::of(&[leaf, intermediate, root]);
    let everything = pems(&[leaf, intermediate, root]) + &leaf.key.pem();
    let expired = ca("CN=expired").valid(-9, -1).self_signed();
    let stranger = ca("CN=another intermediate").signed_by(root);
    let forms = [
        ("CRLF", clean.map(|text| text.replace('\n', "\r\n"))),
        ("a BOM", clean.map(|text| format!("\u{feff}{text}"))),
        (
            "a BOM on each",
            clean.map(|text| text.replace("-----BEGIN", "\u{feff}-----BEGIN")),
        ),
        (
            "text around",
            clean.map(|text| format!("0: Bag Attributes\n  subject=\u{e9}\n{text}\nthe end")),
        ),
        ("no final newline", clean.map(|text| text.trim_end().to_owned())),
        (
            "joined",
            clean.map(|text| text.replace("-----\n-----", "----------")),
        ),
        ("indented", clean.map(|text| text.replace('\n', "  \n\t"))),
        ("folded by YAML", clean.map(|text| text.replace('\n', " "))),
        ("reversed", clean.with_cert(pems(&[intermediate, leaf]))),
        (
            "root in the chain",
            clean.with_cert(pems(&[root, leaf, intermediate])),
        ),
        (
            "root only in the chain",
            clean.with_cert(pems(&[leaf, intermediate, root])).with_ca("\n"),
        ),
        (
            "intermediate in the CA",
            clean.with_cert(leaf.pem()).with_ca(pems(&[intermediate, root])),
        ),
        ("duplicates", clean.map(|text| text.repeat(2))),
        ("an expired root", clean.with_ca(pems(&[&expired, root]))),
        (
            "an intermediate off the path",
            clean.with_cert(pems(&[leaf, &stranger, intermediate])),
        ),
        ("one entry", Secret::new(&everything, &everything, &everything)),
        (
            "another key first",
            clean.with_key(root.key.pem() + &leaf.key.pem()),
        ),
        (
            "DER",
            clean
                .with_cert([&leaf.der[..], &intermediate.der].concat())
                .with_ca(&root.der),
        ),
        (
            "DER and a newline",
            clean.with_ca([&root.der[..], b"\n"].concat()),
        ),
    ];
    let expected = clean.intake().unwrap();
    assert_eq!(expected.chain_pem, pems(&[leaf, intermediate]));
    assert_eq!(Secret::normalised(&expected).ca, root.pem().as_bytes());
    for (form, secret) in forms {
        assert_eq!(secret.intake().as_ref(), Ok(&expected), "{form}");
    }
}

#[test]
fn every_key_type_in_every_encoding_gives_one_result_that_valkey_peers_on() {
    let curve = |name| format!("ec -pkeyopt ec_paramgen_curve:{name}");
    let types = [
        "rsa:2048".to_owned(),
        curve("P-256"),
        curve("P-384"),
        curve("P-521"),
        "ed25519".to_owned(),
    ];
    for_each(&types, |key_type| {
        let secret = x509_req(key_type, key_type, "");
        let scratch = Scratch::holding(&secret);
        let convert = |command: &str| scratch.openssl(&format!("{command} -in key"));
        let mut keys = vec![
            convert("pkcs8 -topk8 -nocrypt -outform DER"),
            convert("pkey -text"),
        ];
        if key_type != "ed25519" {
            keys.extend([convert("pkey -traditional"), convert("pkey -outform DER")]);
        }
        if key_type.starts_with("ec ") {
            keys.push([convert("ec -param_out"), convert("ec")].concat());
            keys.extend([convert("ec -no_public"), convert("ec -conv_form compressed")]);
        }
        let expected = secret.intake().unwrap();
        for (index, key) in keys.iter().enumerate() {
            assert_eq!(
                secret.with_key(key).intake().as_ref(),
                Ok(&expected),
                "{key_type}, encoding {index}"
            );
        }
        assert!(expected.key_pem.starts_with("-----BEGIN PRIVATE KEY-----\n"));
        assert!(
            pki::client_identity(&expected.chain_pem, &expected.key_pem).is_some(),
            "{key_type}"
        );
        assert_eq!(
            valkey::peers(&Secret::normalised(&expected)),
            Ok(()),
            "{key_type}"
        );
    });
}

#[test]
fn the_fingerprint_is_the_one_that_openssl_prints() {
    let secret = x509_req(P256, P256, "");
    let printed = Scratch::holding(&secret).openssl("x509 -in cert -noout -fingerprint -sha256");
    let printed = String::from_utf8(printed)
        .unwrap()
        .replace(':', "")
        .to_lowercase();
    assert_eq!(
        printed.trim().split_once('=').unwrap().1,
        secret.intake().unwrap().leaf.fingerprint
    );
}

#[test]
fn a_second_ca_entry_completes_a_chain_that_stops_at_an_intermediate() {
    let [leaf, intermediate, root] = &three_tiers();
    let (secret, bundle) = (Secret::of(&[leaf, intermediate]), root.pem());
    let input = Input {
        cert: entry("tls.crt", &secret.cert),
        key: entry("tls.key", &secret.key),
        cas: vec![entry("ca.crt", &secret.ca), entry("roots", bundle.as_bytes())],
        purpose: Purpose::ServerAndClient,
    };
    let expected = Secret::of(&[leaf, intermediate, root]).intake().unwrap();
    assert_eq!(pki::intake(&input, Timestamp::now()), Ok(expected));
}

#[test]
fn a_renewed_leaf_wins_over_its_expired_twin() {
    let [leaf, intermediate, root] = &three_tiers();
    let old = leaf.again().valid(-9, -1).signed_by(intermediate);
    let secret = Secret::of(&[&old, leaf, intermediate, root]);
    assert_eq!(
        secret.intake().unwrap().leaf.fingerprint,
        pki::fingerprint(&leaf.der)
    );
}

#[test]
fn the_public_bundle_passes_whole_and_oddities_in_it_are_skipped() {
    let paths = [
        "/etc/ssl/certs/ca-certificates.crt",
        "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/ssl/cert.pem",
    ];
    let public = paths.iter().find_map(|path| std::fs::read_to_string(path).ok());
    let public = public.expect("this test needs the system's CA bundle (package ca-certificates)");
    let found = pki::read_roots(&entry("public", public.as_bytes())).unwrap();
    let bodies = public
        .split("-----BEGIN")
        .skip(1)
        .filter_map(|block| block.split("-----END").next());
    assert_eq!(
        found.len(),
        bodies.collect::<std::collections::BTreeSet<_>>().len()
    );

    // OpenSSL refuses a whole file for one name that is not UTF-8.
    let attribute = [vec![6, 3, 0x55, 4, 3], tlv(0x0c, &[0xff])].concat();
    let bad_name = ca("")
        .raw_subject(tlv(0x30, &tlv(0x31, &tlv(0x30, &attribute))))
        .self_signed();
    let oddities = bad_name.pem() + "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    let [leaf, intermediate, root] = &three_tiers();
    let secret = Secret::of(&[leaf, intermediate, root]).with_ca(oddities + &public + &root.pem());
    let material = secret.intake().unwrap();
    assert_eq!(material.roots[0].1, root.pem());
    assert!(material.roots.len() > 100, "{} roots", material.roots.len());
    assert!(material.roots[1..].is_sorted_by_key(|(root, _)| &root.fingerprint));
    assert_eq!(valkey::peers(&Secret::normalised(&material)), Ok(()));
}
