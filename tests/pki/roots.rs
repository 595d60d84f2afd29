//! Which roots can stand in for each other, and which can share a bundle, measured on Valkey.

use valkey_tls_operator::pki::{self, Root};

use crate::authority::{Pointer, ca, leaf, pems, three_tiers};
use crate::tools::{P256, req_x509};
use crate::{Secret, entry, for_each, valkey};

fn root_in(pem: &[u8]) -> Root {
    pki::read_roots(&entry("ca.crt", pem)).unwrap().remove(0).0
}

#[derive(Debug, PartialEq)]
enum Other {
    /// It verifies the leaf by itself.
    Twin,
    Harmless,
    /// The leaf fails when it comes first in the bundle.
    Shadow,
}

#[test]
fn the_facts_predict_what_a_second_root_of_the_same_name_does() {
    use Other::*;
    let root = ca("CN=root").self_signed();
    let under = |pointer| Secret::of(&[&leaf("CN=valkey").pointer(pointer).signed_by(&root), &root]);
    let rekeyed = || ca("CN=root").self_signed().pem();
    let renewed = || root.again().self_signed().pem();
    let plain = ca("CN=root").key_id(None).self_signed();
    let under_plain = Secret::of(&[&leaf("CN=valkey").signed_by(&plain), &plain]);
    let unpointed = ca("CN=intermediate").pointer(Pointer::Nothing).signed_by(&root);
    let under_unpointed = Secret::of(&[&leaf("CN=valkey").signed_by(&unpointed), &unpointed, &root]);
    let alone = |subject| leaf(subject).self_signed();
    let with_ids = leaf("CN=valkey").own_key_id().self_signed();
    let as_ca = ca("CN=valkey").self_signed();
    let cases = [
        ("re-keyed, key ids", under(Pointer::KeyId), rekeyed(), Harmless),
        (
            "re-keyed, no authority key id",
            under(Pointer::Nothing),
            rekeyed(),
            Shadow,
        ),
        (
            "re-keyed, no subject key id on ours",
            under_plain,
            rekeyed(),
            Shadow,
        ),
        (
            "re-keyed, no subject key id on the other",
            under(Pointer::KeyId),
            plain.pem(),
            Shadow,
        ),
        (
            "re-keyed, a key id on the leaf alone",
            under_unpointed,
            rekeyed(),
            Shadow,
        ),
        (
            "re-keyed, in another case",
            under(Pointer::Nothing),
            ca("CN=ROOT").self_signed().pem(),
            Shadow,
        ),
        ("renewed", under(Pointer::KeyId), renewed(), Twin),
        (
            "renewed, serial named",
            under(Pointer::KeyIdAndSerial),
            renewed(),
            Harmless,
        ),
        (
            "renewed, new key id",
            under(Pointer::KeyId),
            root.again().key_id(Some(b"1")).self_signed().pem(),
            Harmless,
        ),
        (
            "SelfSigned issuer",
            Secret::of(&[&alone("CN=valkey")]),
            alone("CN=valkey").pem(),
            Shadow,
        ),
        (
            "SelfSigned issuer, no subject",
            Secret::of(&[&alone("")]),
            alone("").pem(),
            Shadow,
        ),
        (
            "self-signed, other subject",
            Secret::of(&[&alone("CN=a")]),
            alone("CN=b").pem(),
            Harmless,
        ),
        (
            "req -x509",
            req_x509(P256),
            String::from_utf8(req_x509(P256).ca).unwrap(),
            Harmless,
        ),
        (
            "self-signed, same key",
            Secret::of(&[&with_ids]),
            with_ids.again().self_signed().pem(),
            Shadow,
        ),
        (
            "self-signed CA, same key",
            Secret::of(&[&as_ca]),
            as_ca.again().self_signed().pem(),
            Shadow,
        ),
    ];
    for_each(&cases, |(case, secret, other, expected)| {
        let facts = secret.intake().unwrap().leaf;
        let own_root = root_in(&secret.ca);
        let other_root = root_in(other.as_bytes());
        assert_eq!(facts.is_verified_by(&other_root), *expected == Twin, "{case}");
        assert_eq!(
            facts.root.authority == other_root.authority,
            *expected == Twin,
            "{case}"
        );
        assert_eq!(facts.is_shadowed_by(&other_root), *expected == Shadow, "{case}");
        assert!(
            facts.is_verified_by(&own_root) && !facts.is_shadowed_by(&own_root),
            "{case}"
        );

        let both = secret.with_ca([other.as_bytes(), &secret.ca].concat());
        assert_eq!(
            valkey::peers(&secret.with_ca(other)).is_ok(),
            *expected == Twin,
            "{case}: alone"
        );
        assert_eq!(
            valkey::peers(&both).is_err(),
            *expected == Shadow,
            "{case}: together"
        );
        if *expected == Shadow {
            assert_eq!(both.intake(), secret.intake(), "{case}: the intake must drop it");
        }
    });
}

#[test]
fn the_longest_lived_valid_twin_wins() {
    let [leaf, intermediate, root] = &three_tiers();
    let twin = |from, to| root.again().valid(from, to).self_signed();
    let (expired, longer, future) = (twin(-9, -1), twin(-1, 900), twin(5, 2000));
    let secret = Secret::of(&[leaf, intermediate, root]).with_ca(pems(&[&expired, root, &future, &longer]));
    assert_eq!(
        Secret::normalised(&secret.intake().unwrap()).ca,
        longer.pem().as_bytes()
    );
    assert_eq!(pki::read_roots(&entry("ca.crt", &secret.ca)).unwrap().len(), 4);
}

#[test]
fn unrelated_roots_are_kept_unless_expired() {
    let [leaf, intermediate, root] = &three_tiers();
    let [expired, current, future] =
        [(-9, -1), (-1, 9), (5, 9)].map(|(from, to)| ca(&format!("CN={from}")).valid(from, to).self_signed());
    let secret = Secret::of(&[leaf, intermediate, root]).with_ca(pems(&[&expired, &current, &future, root]));
    let material = secret.intake().unwrap();
    let mut subjects: Vec<_> = material
        .roots
        .iter()
        .map(|(root, _)| root.validity.subject.as_str())
        .collect();
    subjects[1..].sort_unstable();
    assert_eq!(subjects, ["CN=root", "CN=-1", "CN=5"]);
}

#[test]
fn a_cross_signed_root_leads_to_whichever_root_is_valid() {
    let (old, new) = (ca("CN=old").self_signed(), ca("CN=new").self_signed());
    let cross = new.again().signed_by(&old);
    let node = leaf("CN=valkey").signed_by(&new);
    let secret = Secret::of(&[&node, &cross, &old]);
    let expired_new = new.again().valid(-9, -1).self_signed();
    let cases = [
        (pems(&[&old]), pems(&[&node, &cross]), &old),
        (pems(&[&old, &new]), node.pem(), &new),
        (pems(&[&expired_new, &old]), pems(&[&node, &cross]), &old),
    ];
    for_each(&cases, |(bundle, chain, root)| {
        let material = secret.with_ca(bundle).intake().unwrap();
        assert_eq!((&material.chain_pem, &material.roots[0].1), (chain, &root.pem()));
        assert_eq!(valkey::peers(&Secret::normalised(&material)), Ok(()));
    });
}
