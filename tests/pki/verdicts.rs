//! The intake accepts what two real Valkey nodes peer on, and refuses what they do not.

use jiff::Timestamp;
use valkey_tls_operator::pki::ProblemKind::{self, *};
use valkey_tls_operator::pki::Purpose;

use crate::authority::*;
use crate::tools::{P256, req_x509, x509_req};
use crate::{Secret, for_each, valkey};

fn accepted(cases: &[(&str, Secret)]) {
    for_each(cases, |(case, secret)| {
        let material = secret
            .intake()
            .unwrap_or_else(|problem| panic!("{case}: {problem}"));
        assert_eq!(valkey::peers(&Secret::normalised(&material)), Ok(()), "{case}");
    });
}

fn refused(cases: &[(&str, ProblemKind, Secret)]) {
    for_each(cases, |(case, kind, secret)| {
        assert_eq!(
            secret.intake().err().map(|problem| problem.kind),
            Some(*kind),
            "{case}"
        );
        assert!(valkey::peers(secret).is_err(), "{case}: Valkey accepts it");
    });
}

/// Signs each draft with the next one, and the last with itself.
fn chain<const N: usize>(drafts: [Draft; N]) -> Secret {
    let mut path: Vec<Issued> = Vec::new();
    for draft in drafts.into_iter().rev() {
        let issued = match path.last() {
            Some(issuer) => draft.signed_by(issuer),
            None => draft.self_signed(),
        };
        path.push(issued);
    }
    Secret::of(&path.iter().rev().collect::<Vec<_>>())
}

fn node() -> Draft {
    leaf("CN=valkey")
}

fn middle() -> Draft {
    ca("CN=intermediate")
}

fn root() -> Draft {
    ca("CN=root")
}

#[test]
fn what_openssl_accepts_and_webpki_does_not() {
    accepted(&[
        ("a self-signed CA:TRUE leaf", req_x509(P256)),
        ("an X.509 v1 leaf", chain([bare("CN=valkey"), root()])),
        (
            "a name in the CN only",
            chain([leaf("CN=valkey.example.com").without(NAMES), root()]),
        ),
        (
            "a P-521 key",
            x509_req(P256, "ec -pkeyopt ec_paramgen_curve:P-521", ""),
        ),
    ]);
}

#[test]
fn what_openssl_refuses_and_webpki_mostly_does_not() {
    let [leaf, intermediate, _] = &three_tiers();
    refused(&[
        (
            "only an intermediate is trusted",
            NoRoot,
            Secret::of(&[leaf, intermediate]),
        ),
        ("an expired root", Expired, chain([node(), root().valid(-9, -1)])),
        (
            "a key usage that is not for TLS",
            WrongUsage,
            chain([node().key_usage(CRL_SIGN), root()]),
        ),
        (
            "serverAuth only",
            WrongUsage,
            chain([node().usages(&[SERVER_AUTH]), root()]),
        ),
    ]);
}

#[test]
fn unusual_but_sound_chains() {
    let pss = "-sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:digest";
    let respelled = root().self_signed();
    let issuer = respelled.again().subject("CN=ROOT").self_signed();
    accepted(&[
        ("a v1 root", chain([node(), bare("CN=root")])),
        (
            "a root with key usage only",
            chain([node(), root().without(BASIC_CONSTRAINTS)]),
        ),
        (
            "a root that signed itself with SHA-1",
            x509_req(&format!("{P256} -sha1"), P256, ""),
        ),
        (
            "a leaf that signed itself with SHA-1",
            req_x509(&format!("{P256} -sha1")),
        ),
        ("RSA-PSS", x509_req("rsa:2048", P256, pss)),
        ("P-256 with SHA-512", x509_req(P256, P256, "-sha512")),
        ("an empty subject", chain([leaf(""), root()])),
        ("self-signed with an empty subject", chain([leaf("")])),
        (
            "the issuer in another case",
            Secret::of(&[&node().signed_by(&issuer), &respelled]),
        ),
        (
            "the CA's subject, with key ids",
            chain([leaf("CN=root").own_key_id(), root()]),
        ),
        (
            "key agreement only",
            chain([node().key_usage(KEY_AGREEMENT), root()]),
        ),
        (
            "a path length just met",
            chain([node(), middle().path_length(0), root().path_length(1)]),
        ),
        (
            "a re-keyed root under the old one",
            chain([node(), root(), root().path_length(0)]),
        ),
        (
            "a permitted name",
            chain([node(), root().permits(dns("example.com"))]),
        ),
        (
            "an unknown extension",
            chain([node().extension("1.2.3.4", false, vec![5, 0]), root()]),
        ),
    ]);
}

#[test]
fn chains_that_break_a_rule() {
    let only_server = tlv(0x03, &[6, 0x40]);
    let forged = node().signed_by(&root().key_id(None).self_signed());
    refused(&[
        ("an expired leaf", Expired, chain([node().valid(-9, -1), root()])),
        (
            "a future intermediate",
            NotYetValid,
            chain([node(), middle().valid(1, 9), root()]),
        ),
        (
            "another key's signature",
            Untrusted,
            Secret::of(&[&forged, &root().self_signed()]),
        ),
        (
            "signed by a leaf",
            Untrusted,
            chain([node(), leaf("CN=other"), root()]),
        ),
        (
            "a v1 intermediate",
            Untrusted,
            chain([node(), bare("CN=intermediate"), root()]),
        ),
        (
            "a root without keyCertSign",
            Untrusted,
            chain([node(), root().key_usage(CRL_SIGN)]),
        ),
        (
            "a path too long",
            Untrusted,
            chain([node(), middle(), root().path_length(0)]),
        ),
        (
            "a name not permitted",
            Untrusted,
            chain([node(), root().permits(dns("example.org"))]),
        ),
        (
            "a critical extension",
            Untrusted,
            chain([node(), root().extension("1.2.3.4", true, vec![5, 0])]),
        ),
        (
            "a malformed extension",
            Unparsable,
            chain([node().extension(NAMES, false, vec![5, 0]), root()]),
        ),
        (
            "the CA's subject, no key ids",
            Untrusted,
            chain([leaf("CN=root"), root()]),
        ),
        (
            "two CAs of one name",
            Untrusted,
            chain([node().pointer(Pointer::Nothing), root(), root()]),
        ),
        (
            "clientAuth only",
            WrongUsage,
            chain([node().usages(&[CLIENT_AUTH]), root()]),
        ),
        (
            "anyExtendedKeyUsage",
            WrongUsage,
            chain([node().usages(&[ANY_USAGE]), root()]),
        ),
        (
            "a serverAuth root",
            WrongUsage,
            chain([node(), root().usages(&[SERVER_AUTH])]),
        ),
        (
            "key encipherment only",
            WrongUsage,
            chain([node().key_usage(KEY_ENCIPHERMENT), root()]),
        ),
        (
            "nsCertType",
            WrongUsage,
            chain([
                node().extension("2.16.840.1.113730.1.1", false, only_server),
                root(),
            ]),
        ),
        ("RSA 1024", WeakKey, req_x509("rsa:1024")),
        ("a root of RSA 1024", WeakKey, x509_req("rsa:1024", P256, "")),
        ("SHA-1", WeakKey, x509_req(P256, P256, "-sha1")),
        (
            "a key of another type",
            KeyMismatch,
            req_x509(P256).with_key(req_x509("ed25519").key),
        ),
    ]);
}

#[test]
fn a_client_certificate_from_another_ca_mends_a_server_only_leaf() {
    let now = Timestamp::now();
    let server = chain([node().usages(&[SERVER_AUTH]), root()])
        .intake_for(Purpose::Server, now)
        .unwrap();
    let client = chain([node().usages(&[CLIENT_AUTH]), ca("CN=peers")])
        .intake_for(Purpose::Client, now)
        .unwrap();
    let (server, client) = (Secret::normalised(&server), Secret::normalised(&client));
    let both = server.with_ca([&server.ca[..], &client.ca].concat());
    assert_eq!(valkey::peers_with(&both, Some(&client)), Ok(()));
}
