//! Each refusal names the entry, the cause and the fix.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::{SignedDuration, Timestamp};
use valkey_tls_operator::pki::ProblemKind::{self, *};
use valkey_tls_operator::pki::{self, Entry, Input, Purpose};

use crate::Secret;
use crate::authority::{Key, SERVER_AUTH, ca, dns, leaf, pem, pems, three_tiers};
use crate::tools::{CONFIG, P256, Scratch, req_x509, x509_req};

#[track_caller]
fn refused(secret: Secret, kind: ProblemKind, phrases: &[&str]) {
    let problem = secret.intake().expect_err("it was accepted");
    assert_eq!(problem.kind, kind, "{problem}");
    for phrase in phrases {
        assert!(
            problem.message.contains(phrase),
            "{phrase:?} is not in: {problem}"
        );
    }
    let key = String::from_utf8_lossy(&secret.key);
    let mut lines = key.lines().filter(|line| line.len() >= 40);
    assert!(!lines.any(|line| problem.message.contains(line)), "{problem}");
}

fn clean() -> Secret {
    Secret::of(&three_tiers().each_ref())
}

#[test]
fn encrypted_keys() {
    let secret = clean();
    for command in ["pkcs8 -topk8", "pkcs8 -topk8 -outform DER", "ec -aes256"] {
        let key = Scratch::holding(&secret).openssl(&format!("{command} -in key -passout pass:example"));
        refused(
            secret.with_key(key),
            EncryptedKey,
            &["server.key", "passphrase", "openssl pkey"],
        );
    }
}

#[test]
fn other_formats() {
    let secret = clean();
    let scratch = Scratch::holding(&secret);
    scratch.write("config", CONFIG);
    let archive = scratch.openssl("pkcs12 -export -in cert -inkey key -passout pass:example");
    refused(
        secret.with_cert(&archive),
        Unparsable,
        &["server.crt", "PKCS#12", "openssl pkcs12"],
    );
    refused(
        secret.with_key(&archive),
        Unparsable,
        &["server.key", "PKCS#12", "openssl pkcs12"],
    );
    for form in ["PEM", "DER"] {
        let make = |command: &str| scratch.openssl(&format!("{command} -outform {form}"));
        let bundle = make("crl2pkcs7 -nocrl -certfile ca");
        refused(
            secret.with_ca(bundle),
            Unparsable,
            &["ca.crt", "PKCS#7", "-print_certs"],
        );
        let request = make("req -config config -new -subj /CN=valkey -key key");
        refused(
            secret.with_cert(request),
            Unparsable,
            &["server.crt", "signing request"],
        );
        refused(
            secret.with_key(make("pkey -in key -pubout")),
            Unparsable,
            &["server.key", "only a public key"],
        );
    }
    let trusted = scratch.openssl("x509 -in ca -trustout");
    refused(
        secret.with_ca(trusted),
        Unparsable,
        &["ca.crt", "TRUSTED CERTIFICATE", "openssl x509"],
    );
    refused(
        secret.with_key(pem("OPENSSH PRIVATE KEY", b"example")),
        Unparsable,
        &["server.key", "OpenSSH"],
    );
    refused(
        secret.with_ca([0xfe, 0xed, 0xfe, 0xed, 0, 0, 0, 2]),
        Unparsable,
        &["Java keystore", "keytool"],
    );
    let utf16: Vec<_> = [0xff, 0xfe]
        .into_iter()
        .chain(secret.ca.iter().flat_map(|byte| [*byte, 0]))
        .collect();
    refused(secret.with_ca(utf16), Unparsable, &["ca.crt", "UTF-16"]);
}

#[test]
fn slips_of_the_hand() {
    let secret = clean();
    refused(
        secret.with_cert(STANDARD.encode(&secret.cert)),
        Unparsable,
        &["server.crt", "twice", "stringData"],
    );
    refused(
        secret.with_key(STANDARD.encode(&secret.key) + "\n"),
        Unparsable,
        &["server.key", "twice"],
    );
    refused(
        secret.with_cert(&secret.key),
        Unparsable,
        &["server.crt", "swapped"],
    );
    refused(
        secret.with_key(&secret.cert),
        Unparsable,
        &["server.key", "swapped"],
    );
    refused(secret.with_key(""), Unparsable, &["server.key", "empty"]);
    refused(secret.with_ca("changeme"), Unparsable, &["ca.crt", "not PEM"]);
    refused(
        secret.with_cert(&secret.cert[..secret.cert.len() - 99]),
        Unparsable,
        &["server.crt", "cut short"],
    );
    refused(
        secret.with_key(&secret.key[..99]),
        Unparsable,
        &["server.key", "cut short"],
    );
    refused(
        secret.with_key(pem("PRIVATE KEY", b"example")),
        Unparsable,
        &["server.key", "damaged"],
    );
    refused(
        secret.map(|text| text.replace('\n', "\\n")),
        Unparsable,
        &["server.crt", "real line breaks"],
    );
}

#[test]
fn keys_that_do_not_match() {
    let [leaf, intermediate, root] = &three_tiers();
    let secret = Secret::of(&[leaf, intermediate, root]);
    refused(
        secret.with_key(Key::new().pem()),
        KeyMismatch,
        &["server.key", "server.crt", "another pair"],
    );
    refused(
        secret.with_key(req_x509("ed25519").key),
        KeyMismatch,
        &["it is Ed25519, not ECDSA P-256"],
    );
    refused(
        secret.with_key(intermediate.key.pem()),
        KeyMismatch,
        &["key of a CA"],
    );
    let with_root = secret
        .with_cert(pems(&[leaf, root]))
        .with_ca(pems(&[intermediate, root]));
    refused(with_root.with_key(root.key.pem()), KeyMismatch, &["key of a CA"]);
}

#[test]
fn weak_and_unsupported_algorithms() {
    refused(req_x509("rsa:1024"), WeakKey, &["server.crt", "RSA 1024", "2048"]);
    refused(x509_req("rsa:1024", P256, ""), WeakKey, &["ca.crt", "RSA 1024"]);
    refused(
        x509_req(P256, P256, "-sha1"),
        WeakKey,
        &["server.crt", "SHA-1", "SHA-256"],
    );
    refused(
        req_x509("ed448"),
        Unparsable,
        &["server.crt", "not supported", "P-256"],
    );
    refused(
        x509_req("ed448", P256, ""),
        Unparsable,
        &["server.crt", "algorithm that is not supported"],
    );
}

#[test]
fn missing_and_wrong_roots() {
    let [leaf, intermediate, root] = &three_tiers();
    let secret = Secret::of(&[leaf, intermediate, root]);
    refused(secret.with_ca(""), NoRoot, &["CN=root", "tls.caBundle"]);
    refused(
        secret.with_ca(intermediate.pem()),
        NoRoot,
        &["CN=root", "tls.caBundle"],
    );
    let stranger = ca("CN=stranger").self_signed().pem();
    refused(
        secret.with_ca(&stranger),
        Untrusted,
        &["not signed by", "ca.crt", "CN=root"],
    );
    refused(
        secret.with_ca(ca("CN=root").self_signed().pem()),
        Untrusted,
        &["right name, but another key"],
    );
    refused(
        secret.with_cert(leaf.pem()),
        Untrusted,
        &["CN=intermediate", "intermediates"],
    );
    refused(
        secret
            .with_cert(pems(&[leaf, intermediate, root]))
            .with_ca(&stranger),
        Untrusted,
        &["ca.crt"],
    );
    refused(req_x509(P256).with_ca(&stranger), Untrusted, &["self-signed"]);
    assert!(req_x509(P256).with_ca("").intake().is_ok());
}

#[test]
fn server_auth_only() {
    let root = ca("CN=root").self_signed();
    let secret = Secret::of(&[&leaf("CN=valkey").usages(&[SERVER_AUTH]).signed_by(&root), &root]);
    assert!(secret.intake_for(Purpose::Server, Timestamp::now()).is_ok());
    assert_eq!(
        secret
            .intake_for(Purpose::Client, Timestamp::now())
            .unwrap_err()
            .kind,
        WrongUsage
    );
    refused(
        secret,
        WrongUsage,
        &["server.crt", "clientAuth", "tls.peerSecret"],
    );
}

#[test]
fn dates_hold_to_the_second_along_the_whole_path() {
    let root = ca("CN=root").valid(2, 30).self_signed();
    let secret = Secret::of(&[&leaf("CN=valkey").valid(1, 90).signed_by(&root), &root]);
    let at = |time| secret.intake_for(Purpose::ServerAndClient, time);
    let second = SignedDuration::from_secs(1);

    let start = secret.intake().unwrap_err().valid_from.unwrap();
    assert_eq!(at(start - second).unwrap_err().kind, NotYetValid);
    let facts = at(start).unwrap().leaf;
    assert_eq!(facts.expires_first, facts.root.validity);
    assert!(at(facts.not_after() - second).is_ok());
    assert_eq!(at(facts.not_after()).unwrap_err().kind, Expired);

    refused(secret, NotYetValid, &["ca.crt", &start.to_string()]);
    refused(
        Secret::of(&[&leaf("CN=old").valid(-9, -1).self_signed()]),
        Expired,
        &["server.crt", "Renew"],
    );
}

#[test]
fn limits() {
    let chain = |length: usize| {
        let mut path = vec![ca("CN=root").self_signed()];
        for depth in 2..length {
            path.insert(0, ca(&format!("CN=tier {depth}")).signed_by(&path[0]));
        }
        path.insert(0, leaf("CN=valkey").signed_by(&path[0]));
        Secret::of(&path.iter().collect::<Vec<_>>())
    };
    assert!(chain(pki::MAX_CHAIN_LENGTH).intake().is_ok());
    refused(
        chain(pki::MAX_CHAIN_LENGTH + 1),
        TooLarge,
        &["server.crt", "more than 10"],
    );

    let secret = clean();
    refused(
        secret.with_ca(vec![b'x'; pki::MAX_ENTRY_BYTES + 1]),
        TooLarge,
        &["ca.crt", "1024 KiB"],
    );
    refused(
        secret.with_ca(secret.ca.repeat(1001)),
        TooLarge,
        &["ca.crt", "1001 certificates"],
    );
    refused(
        secret.with_key(secret.key.repeat(9)),
        TooLarge,
        &["server.key", "9 private keys"],
    );
    let names = vec![dns(&"a".repeat(200)); 200];
    refused(
        Secret::of(&[&leaf("CN=valkey").names(&names).self_signed()]),
        TooLarge,
        &["48 KiB"],
    );
    let large: String = (0..8)
        .map(|n| ca(&format!("CN={n}")).names(&names).self_signed().pem())
        .collect();
    refused(
        secret.with_ca([&secret.ca, large.as_bytes()].concat()),
        TooLarge,
        &["ca.crt", "384 KiB"],
    );
}

#[test]
fn a_maze_of_cross_signed_cas_ends_the_search() {
    let mut tier = vec![ca("CN=absent root").self_signed()];
    let mut all = String::new();
    for depth in 0..8 {
        let draft = ca(&format!("CN=tier {depth}"));
        tier = (0..12).map(|_| draft.clone().signed_by(&tier[0])).collect();
        all.extend(tier.iter().map(|ca| ca.pem()));
    }
    let secret = Secret::of(&[&leaf("CN=valkey").signed_by(&tier[0])]).with_ca(all);
    refused(secret, TooLarge, &["too many possible issuers"]);
}

#[test]
fn long_names_leave_room_for_the_fix() {
    let subject = format!("CN={}", "\u{e9}".repeat(400));
    let secret = Secret::of(&[
        &leaf("CN=a").signed_by(&ca(&subject).self_signed()),
        &ca("CN=b").self_signed(),
    ]);
    let entry = |bytes| Entry {
        label: "\u{e9}".repeat(400),
        bytes,
    };
    let cas = vec![entry(&secret.ca), entry(&secret.ca)];
    let input = Input {
        cert: entry(&secret.cert),
        key: entry(&secret.key),
        cas,
        purpose: Purpose::Server,
    };
    let message = pki::intake(&input, Timestamp::now()).unwrap_err().message;
    assert!(message.len() < 900 && message.contains("not signed by") && message.ends_with("tls.caBundle."));
}

#[test]
fn debug_output_leaves_out_the_key() {
    let material = clean().intake().unwrap();
    let printed = format!("{material:?}");
    assert!(printed.contains(&material.leaf.fingerprint));
    assert!(material.key_pem.lines().all(|line| !printed.contains(line)));
}
