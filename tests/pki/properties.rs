//! No input panics the intake, and on random chains its verdict is OpenSSL's.

use std::cell::Cell;
use std::sync::LazyLock;

use jiff::Timestamp;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{TestRng, TestRunner};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use valkey_tls_operator::pki;

use crate::authority::*;
use crate::tools::Scratch;
use crate::{Secret, entry, valkey};

/// The same cases in every run, unless `PROPTEST_CASES` asks for a number of fresh ones.
fn runner(cases: u32) -> TestRunner {
    let config = ProptestConfig {
        failure_persistence: None,
        max_shrink_iters: 100,
        ..ProptestConfig::default()
    };
    if std::env::var_os("PROPTEST_CASES").is_some() {
        return TestRunner::new(config);
    }
    let rng = TestRng::deterministic_rng(config.rng_algorithm);
    TestRunner::new_with_rng(ProptestConfig { cases, ..config }, rng)
}

fn exercise(secret: &Secret) {
    if let Err(problem) = secret.intake() {
        assert!(
            problem.message.len() < 900 && problem.message.contains("Secret my-tls"),
            "{problem}"
        );
    }
    let _ = pki::read_roots(&entry("ca.crt", &secret.ca));
    let _ = (pki::public_key_info(&secret.cert), pki::not_after(&secret.cert));
    let text = String::from_utf8_lossy;
    let _ = pki::chains_to(&[&secret.cert], &text(&secret.ca), Timestamp::now());
    let _ = pki::client_identity(&text(&secret.cert), &text(&secret.key));
}

/// The DER of a leaf, its key, an intermediate, a root and an unrelated root.
static PARTS: LazyLock<[Vec<u8>; 5]> = LazyLock::new(|| {
    let root = ca("CN=root,O=Example")
        .path_length(1)
        .permits(dns("example.com"))
        .self_signed();
    let intermediate = ca("CN=intermediate")
        .excludes(ip(&[10, 0, 0, 0, 255, 0, 0, 0]))
        .signed_by(&root);
    let names = [dns("valkey.example.com"), ip(&[127, 0, 0, 1])];
    let leaf = leaf("CN=valkey")
        .names(&names)
        .pointer(Pointer::KeyIdAndSerial)
        .signed_by(&intermediate);
    let key = PrivateKeyDer::from_pem_slice(leaf.key.pem().as_bytes()).unwrap();
    [
        leaf.der,
        key.secret_der().to_vec(),
        intermediate.der,
        root.der,
        ca("CN=unrelated").self_signed().der,
    ]
});

fn assemble([leaf, key, intermediate, root, unrelated]: &[Vec<u8>; 5]) -> Secret {
    let certificate = |der| pem("CERTIFICATE", der);
    Secret::new(
        certificate(leaf) + &certificate(intermediate),
        pem("PRIVATE KEY", key),
        certificate(unrelated) + &certificate(root),
    )
}

#[test]
fn scraps_of_pem_and_der_never_panic() {
    let scraps = [
        "-----BEGIN ",
        "-----END ",
        "-----",
        "CERTIFICATE",
        "PRIVATE KEY",
        "\n",
        "MAA=",
        "0\u{3}\u{2}",
    ];
    let scrap = prop_oneof![
        3 => select(scraps.to_vec()).prop_map(|scrap| scrap.as_bytes().to_vec()),
        1 => prop::collection::vec(any::<u8>(), 0..20),
        1 => (select(PARTS.to_vec()), any::<Index>()).prop_map(|(der, end)| der[..=end.index(der.len())].to_vec()),
    ];
    let clean = assemble(&PARTS);
    let outcome = runner(500).run(&prop::collection::vec(scrap, 0..12), |scraps| {
        let bytes = scraps.concat();
        [
            clean.with_cert(&bytes),
            clean.with_key(&bytes),
            clean.with_ca(&bytes),
        ]
        .iter()
        .for_each(exercise);
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn changed_bytes_never_panic_and_what_survives_passes_openssl() {
    let changes = prop::collection::vec((any::<Index>(), any::<u8>()), 1..3);
    let outcome = runner(400).run(&(0..5usize, changes), |(part, changes)| {
        let mut parts = PARTS.clone();
        for (index, byte) in changes {
            *index.get_mut(&mut parts[part]) = byte;
        }
        let secret = assemble(&parts);
        exercise(&secret);
        exercise(&secret.with_cert(&parts[0]).with_key(&parts[1]));
        // Nothing checks a root's own signature, so many changes to it survive.
        if let Ok(material) = secret.intake() {
            prop_assert_eq!(
                openssl_verifies(&Secret::normalised(&material)),
                Ok(()),
                "{}",
                pem("CERTIFICATE", &parts[part])
            );
        }
        Ok(())
    });
    outcome.unwrap();
}

fn openssl_verifies(secret: &Secret) -> Result<(), String> {
    let scratch = Scratch::holding(secret);
    for purpose in ["sslserver", "sslclient"] {
        let command = format!("verify -auth_level 2 -purpose {purpose} -trusted ca -untrusted cert cert");
        let output = scratch.try_openssl(&command);
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into_owned());
        }
    }
    Ok(())
}

type Tweak = (&'static str, fn(Draft) -> Draft);

const TWEAKS: &[Tweak] = &[
    ("expired", |d| d.valid(-9, -1)),
    ("future", |d| d.valid(1, 9)),
    ("no basic constraints", |d| d.without(BASIC_CONSTRAINTS)),
    ("path length 0", |d| d.path_length(0)),
    ("path length 1", |d| d.path_length(1)),
    ("no key usage", |d| d.without(KEY_USAGE)),
    ("signs certificates only", |d| d.key_usage(CERT_SIGN)),
    ("signs data only", |d| d.key_usage(DIGITAL_SIGNATURE)),
    ("serverAuth", |d| d.usages(&[SERVER_AUTH])),
    ("both usages", |d| d.usages(&[SERVER_AUTH, CLIENT_AUTH])),
    ("no key id", |d| d.key_id(None)),
    ("own key id", Draft::own_key_id),
    ("no pointer", |d| d.pointer(Pointer::Nothing)),
    ("points to a serial", |d| d.pointer(Pointer::KeyIdAndSerial)),
    ("named as the root", |d| d.subject("CN=tier 0,O=Example")),
    ("no subject", |d| d.subject("")),
    ("critical extension", |d| d.extension("1.2.3.4", true, vec![5, 0])),
    ("no names", |d| d.without(NAMES)),
];

/// Signs a chain, root first, after applying each tweak to one of its certificates.
fn tweaked_chain(length: usize, tweaks: &[(Index, &str)]) -> Vec<Issued> {
    let mut path: Vec<Issued> = Vec::new();
    for depth in 0..length {
        let subject = format!("CN=tier {depth},O=Example");
        let mut draft = if depth + 1 == length {
            leaf(&subject)
        } else {
            ca(&subject)
        };
        for (_, name) in tweaks.iter().filter(|(index, _)| index.index(length) == depth) {
            draft = TWEAKS.iter().find(|(known, _)| known == name).unwrap().1(draft);
        }
        path.insert(
            0,
            if depth == 0 {
                draft.self_signed()
            } else {
                draft.signed_by(&path[0])
            },
        );
    }
    path
}

fn recipes() -> impl Strategy<Value = (usize, Vec<(Index, &'static str)>)> {
    let names: Vec<_> = TWEAKS.iter().map(|(name, _)| *name).collect();
    (
        1..5usize,
        prop::collection::vec((any::<Index>(), select(names)), 0..5),
    )
}

#[test]
fn the_verdict_on_a_random_chain_is_that_of_openssl() {
    let outcome = runner(150).run(&recipes(), |(length, tweaks)| {
        let secret = Secret::of(&tweaked_chain(length, &tweaks).iter().collect::<Vec<_>>());
        match secret.intake() {
            Ok(material) => {
                prop_assert_eq!(openssl_verifies(&Secret::normalised(&material)), Ok(()))
            }
            Err(problem) => prop_assert!(openssl_verifies(&secret).is_err(), "{problem}"),
        }
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn valkey_peers_on_whatever_is_accepted() {
    let accepted = Cell::new(0);
    let outcome = runner(12).run(&(recipes(), recipes(), any::<Index>()), |(ours, theirs, turn)| {
        // The second chain has the same names and other keys, and all of it goes in the CA entry.
        let (path, mut rest) = (tweaked_chain(ours.0, &ours.1), tweaked_chain(theirs.0, &theirs.1));
        rest.extend(path.iter().cloned());
        let secret = Secret::of(&[&path[0]]).with_ca(pems(&rest.iter().collect::<Vec<_>>()));
        let Ok(material) = secret.intake() else {
            return Err(TestCaseError::reject("refused"));
        };
        accepted.set(accepted.get() + 1);

        let turn = turn.index(rest.len());
        rest.rotate_left(turn);
        let reordered = secret.with_ca(pems(&rest.iter().rev().collect::<Vec<_>>()));
        prop_assert_eq!(reordered.intake(), Ok(material.clone()));
        let normalised = Secret::normalised(&material);
        prop_assert_eq!(normalised.intake(), Ok(material));
        prop_assert_eq!(valkey::peers(&normalised), Ok(()));
        Ok(())
    });
    outcome.unwrap();
    assert!(accepted.get() > 0);
}

#[test]
fn name_constraints_are_read_as_openssl_reads_them() {
    let node = || leaf("CN=valkey,O=Example");
    let named = |name| node().names(&[name]);
    let groups = [
        (
            vec![dns("example.com"), dns(".example.com"), dns("")],
            vec![
                named(dns("EXAMPLE.com")),
                named(dns("*.example.com")),
                named(dns("badexample.com")),
                leaf("CN=valkey.example.org").without(NAMES),
                leaf("CN=valkey.example.org"),
                node().without(NAMES),
            ],
        ),
        (
            vec![ip(&[10, 0, 0, 0, 255, 0, 0, 0])],
            vec![
                named(ip(&[10, 1, 2, 3])),
                named(ip(&[127, 0, 0, 1])),
                named(ip(&[10; 16])),
                node(),
            ],
        ),
        (
            vec![directory("O=example")],
            vec![node(), leaf("CN=valkey,O=Other"), leaf("")],
        ),
        (
            vec![
                email("example.com"),
                email(".example.com"),
                email("a@example.com"),
            ],
            vec![
                named(email("a@example.com")),
                named(email("b@example.com")),
                named(email("a@x.example.com")),
            ],
        ),
        (
            vec![uri("example.com"), uri(".example.com")],
            vec![
                named(uri("spiffe://example.com/a")),
                named(uri("https://x.example.com:1")),
                named(uri("urn:a")),
            ],
        ),
    ];
    for (bases, leaves) in groups {
        let roots = bases.iter().flat_map(|b| {
            [
                ca("CN=root").permits(b.clone()),
                ca("CN=root").excludes(b.clone()),
            ]
        });
        for root in roots.map(Draft::self_signed) {
            for leaf in &leaves {
                let leaf = leaf.clone().signed_by(&root);
                let secret = Secret::of(&[&leaf, &root]);
                let (ours, theirs) = (secret.intake().map(drop), openssl_verifies(&secret));
                assert_eq!(
                    ours.is_ok(),
                    theirs.is_ok(),
                    "{ours:?}, {theirs:?}\n{}",
                    pems(&[&leaf, &root])
                );
            }
        }
    }
}
