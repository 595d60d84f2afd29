//! Scratch directories, and the `openssl` command.

use std::path::PathBuf;
use std::process::{Command, Output};
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, fs, process};

use crate::Secret;

pub struct Scratch(pub PathBuf);

impl Scratch {
    pub fn new() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        loop {
            let name = format!("pki-{}-{}", process::id(), NEXT.fetch_add(1, Ordering::Relaxed));
            let path = env::temp_dir().join(name);
            match fs::create_dir(&path) {
                Ok(()) => return Self(path),
                Err(error) => assert!(path.exists(), "cannot create {}: {error}", path.display()),
            }
        }
    }

    /// With the files `cert`, `key` and `ca`.
    pub fn holding(secret: &Secret) -> Self {
        let scratch = Self::new();
        scratch.write("cert", &secret.cert);
        scratch.write("key", &secret.key);
        scratch.write("ca", &secret.ca);
        scratch
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.0.join(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.join(name)).unwrap()
    }

    pub fn try_openssl(&self, arguments: &str) -> Output {
        let output = Command::new("openssl")
            .args(arguments.split_whitespace())
            .current_dir(&self.0)
            .output();
        output.expect("these tests need `openssl` 3.0 or later on PATH")
    }

    pub fn openssl(&self, arguments: &str) -> Vec<u8> {
        let output = self.try_openssl(arguments);
        assert!(
            output.status.success(),
            "openssl {arguments}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        output.stdout
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

/// A self-signed leaf from `openssl req -x509`. It is CA:TRUE and has both key identifiers.
pub fn req_x509(new_key: &str) -> Secret {
    let scratch = Scratch::new();
    scratch.write("config", CONFIG);
    let cert = scratch.openssl(&format!(
        "req -x509 -config config -noenc -keyout key -subj /CN=valkey -newkey {new_key}"
    ));
    Secret::new(&cert, scratch.read("key"), &cert)
}

/// A leaf from `openssl x509 -req`, under a root from `openssl req -x509`.
pub fn x509_req(root_key: &str, leaf_key: &str, signing: &str) -> Secret {
    let scratch = Scratch::holding(&req_x509(root_key));
    scratch.write("config", CONFIG);
    scratch.openssl(&format!(
        "req -config config -noenc -keyout leaf -out csr -subj /CN=leaf -newkey {leaf_key}"
    ));
    let cert = scratch.openssl(&format!("x509 -req -in csr -CA ca -CAkey key {signing}"));
    Secret::new(cert, scratch.read("leaf"), scratch.read("ca"))
}

pub const P256: &str = "ec -pkeyopt ec_paramgen_curve:P-256";

/// What the stock openssl.cnf says, so that the tests do not depend on the machine's.
pub const CONFIG: &str = "[req]\ndistinguished_name=dn\nx509_extensions=v3_ca\n[dn]\n[v3_ca]\n\
    subjectKeyIdentifier=hash\nauthorityKeyIdentifier=keyid:always,issuer\nbasicConstraints=critical,CA:true\n";
