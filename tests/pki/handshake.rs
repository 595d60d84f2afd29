//! What the operator's own connections rest on.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use jiff::Timestamp;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, SubjectPublicKeyInfoDer};
use rustls::sign::SingleCertAndKey;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use valkey_tls_operator::pki::{self, Leaf, Purpose};

use crate::Secret;
use crate::authority::{CLIENT_AUTH, Issued, Key, bare, ca, days, leaf, three_tiers};
use crate::tools::{P256, Scratch, req_x509};
use crate::valkey::Node;

fn answers_ping(node: &Node, root: &Issued, chain_pem: &str, key_pem: &str) -> bool {
    let mut roots = RootCertStore::empty();
    roots.add(root.der.clone().into()).unwrap();
    let identity = SingleCertAndKey::from(pki::client_identity(chain_pem, key_pem).unwrap());
    let config = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
    let config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots);
    let config = Arc::new(config.with_client_cert_resolver(Arc::new(identity)));
    let connection = ClientConnection::new(config, "valkey.example.com".try_into().unwrap()).unwrap();
    let mut stream = StreamOwned::new(connection, TcpStream::connect(("127.0.0.1", node.port)).unwrap());
    let mut reply = [0; 5];
    stream
        .write_all(b"PING\r\n")
        .and_then(|()| stream.read_exact(&mut reply))
        .is_ok()
        && &reply == b"+PONG"
}

#[test]
fn valkey_lets_in_the_identities_that_its_bundle_holds() {
    let [leaf, intermediate, root] = &three_tiers();
    let [first, second, stranger] = [(); 3].map(|()| pki::operator_identity(Timestamp::now()).unwrap());
    let as_ca = req_x509(P256).intake().unwrap();
    let v1 = bare("CN=client").signed_by(root);
    let bundle = root.pem() + &first.0 + &second.0 + &as_ca.chain_pem;
    let node = Node::start(&Secret::of(&[leaf, intermediate, root]).with_ca(bundle), None).unwrap();

    assert!(answers_ping(&node, root, &first.0, &first.1));
    assert!(answers_ping(&node, root, &second.0, &second.1));
    assert!(answers_ping(&node, root, &as_ca.chain_pem, &as_ca.key_pem));
    assert!(answers_ping(&node, root, &v1.pem(), &v1.key.pem()));
    assert!(!answers_ping(&node, root, &stranger.0, &stranger.1));
    assert!(pki::client_identity(&v1.pem(), &Key::new().pem()).is_none());
}

#[test]
fn the_operators_identity_is_a_backdated_client_certificate_for_a_century() {
    let now = "2028-02-29T00:00:01Z".parse().unwrap();
    let (cert, key) = pki::operator_identity(now).unwrap();
    let secret = Secret::new(&cert, key, "");
    let validity = secret.intake_for(Purpose::Client, now).unwrap().leaf.validity;
    assert_eq!(validity.not_before.to_string(), "2028-02-28T00:00:00Z");
    assert_eq!(validity.not_after.to_string(), "2128-02-29T00:00:00Z");
    assert!(secret.intake_for(Purpose::Server, now).is_err());
    let text = Scratch::holding(&secret).openssl("x509 -in cert -noout -ext basicConstraints");
    assert!(String::from_utf8(text).unwrap().contains("CA:FALSE"));
}

#[test]
fn a_served_chain_needs_its_intermediate_its_root_and_the_right_time() {
    let [node, intermediate, root] = &three_tiers();
    let (now, chain) = (Timestamp::now(), [&node.der[..], &intermediate.der]);
    assert!(pki::chains_to(&chain, &root.pem(), now));
    assert!(!pki::chains_to(&chain[..1], &root.pem(), now));
    assert!(!pki::chains_to(&chain, &intermediate.pem(), now));
    assert!(!pki::chains_to(&chain, &root.pem(), days(91)));
    assert!(!pki::chains_to(&[], &root.pem(), now));
    let stranger = ca("CN=root").self_signed().pem();
    assert!(!pki::chains_to(
        &[&node.der, &intermediate.der, &root.der],
        &stranger,
        now
    ));
    let client = leaf("CN=client").usages(&[CLIENT_AUTH]).signed_by(root);
    assert!(!pki::chains_to(&[&client.der], &root.pem(), now));

    let alone = leaf("").self_signed();
    assert!(pki::chains_to(&[&alone.der], &alone.pem(), now));
    assert!(!pki::chains_to(
        &[&alone.der],
        &alone.again().self_signed().pem(),
        now
    ));
}

#[test]
fn the_key_and_expiry_of_a_v1_certificate_are_read() {
    let v1 = bare("CN=valkey").self_signed();
    let secret = Secret::of(&[&v1]);
    let key = Scratch::holding(&secret).openssl("x509 -in cert -noout -pubkey");
    assert_eq!(
        pki::public_key_info(&v1.der).unwrap(),
        *SubjectPublicKeyInfoDer::from_pem_slice(&key).unwrap()
    );
    assert_eq!(
        pki::not_after(&v1.der),
        Some(secret.intake().unwrap().leaf.not_after())
    );
}

#[test]
fn a_certificate_that_never_expires_has_a_date() {
    let mut params = rcgen::CertificateParams::default();
    params.not_after = rcgen::date_time_ymd(9999, 12, 31);
    let pem = params
        .self_signed(&rcgen::KeyPair::generate().unwrap())
        .unwrap()
        .pem();
    let der = CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
    assert!(
        pki::not_after(&der)
            .unwrap()
            .to_string()
            .starts_with("9999-12-30")
    );
}

#[test]
fn openssl_verifies_a_throwaway_request() {
    let names = ["*.valkey-c.default.svc".to_owned()];
    for (common_name, subject) in [(Some("valkey"), "subject=CN=valkey\n"), (None, "subject=\n")] {
        let scratch = Scratch::new();
        scratch.write("csr", pki::throwaway_request(common_name, &names).unwrap());
        scratch.write("config", "");
        let text =
            scratch.openssl("req -config config -in csr -verify -noout -text -subject -nameopt RFC2253");
        let text = String::from_utf8(text).unwrap();
        assert!(
            text.contains("DNS:*.valkey-c.default.svc") && text.contains(subject),
            "{text}"
        );
    }
}

#[test]
fn a_wildcard_covers_one_label_in_any_case() {
    let strings = |names: &[&str]| names.iter().map(|name| name.to_string()).collect::<Vec<_>>();
    let leaf = Leaf {
        dns_names: strings(&["*.Valkey-c.ns.svc", "client.ns"]),
        ..Leaf::default()
    };
    let covered = strings(&[
        "pod-0.valkey-c.ns.svc",
        "*.valkey-c.ns.svc",
        "CLIENT.ns",
        "client.ns.",
    ]);
    let missing = strings(&[
        "valkey-c.ns.svc",
        "a.b.valkey-c.ns.svc",
        ".valkey-c.ns.svc",
        "*.ns",
    ]);
    assert_eq!(
        pki::missing_names(&leaf, &[covered, missing.clone()].concat()),
        missing
    );
}
