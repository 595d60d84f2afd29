//! Real Valkey servers on loopback, started on given material.

use std::fs::File;
use std::process::{self, Child, Command};
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::Secret;
use crate::tools::Scratch;

/// Every wait ends on a success or on a logged failure, so this is reached only by a hang.
const PATIENCE: Duration = Duration::from_secs(120);

/// Whether two nodes start, meet on the bus and replicate, all over mutual TLS.
pub fn peers(secret: &Secret) -> Result<(), String> {
    peers_with(secret, None)
}

/// `client` does the client side of the bus and of replication.
pub fn peers_with(secret: &Secret, client: Option<&Secret>) -> Result<(), String> {
    let nodes = [Node::start(secret, client)?, Node::start(secret, client)?];
    let [primary, replica] = &nodes;
    let wait = |is_done: &dyn Fn() -> bool| {
        poll(
            || match nodes.iter().find_map(|node| node.logged("Error accepting")) {
                Some(line) => Some(Err(line)),
                None => is_done().then_some(Ok(())),
            },
        )
    };
    replica.ask(&format!(
        "CLUSTER MEET 127.0.0.1 {} {}",
        primary.port,
        primary.port + 1
    ));
    let ids = nodes.each_ref().map(|node| node.ask("CLUSTER MYID"));
    wait(&|| {
        replica.ask("CLUSTER NODES").contains(&ids[0]) && primary.ask("CLUSTER NODES").contains(&ids[1])
    })?;
    replica.ask(&format!("CLUSTER REPLICATE {}", ids[0]));
    wait(&|| replica.ask("INFO replication").contains("master_link_status:up"))
}

fn poll<T>(mut outcome: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(outcome) = outcome() {
            return outcome;
        }
        assert!(
            start.elapsed() < PATIENCE,
            "Valkey neither succeeded nor logged a failure"
        );
        sleep(Duration::from_millis(20));
    }
}

pub struct Node {
    /// For TLS clients. The bus is one above.
    pub port: u16,
    process: Child,
    scratch: Scratch,
}

impl Node {
    /// Valkey's own bind claims the ports, so nothing can take them between a choice and its use.
    pub fn start(secret: &Secret, client: Option<&Secret>) -> Result<Self, String> {
        for _ in 0..100 {
            let mut node = Self::spawn(secret, client);
            let is_up = poll(|| match node.logged("Ready to accept connections") {
                Some(_) => Some(true),
                None => node.process.try_wait().unwrap().map(|_| false),
            });
            if is_up {
                return Ok(node);
            }
            if node.logged("Address already in use").is_none() {
                let failure = node
                    .logged("Failed to load")
                    .or_else(|| node.logged("Failed to configure"));
                return Err(failure.unwrap_or_else(|| panic!("valkey-server did not start:\n{}", node.log())));
            }
        }
        panic!("no free port on loopback");
    }

    fn spawn(secret: &Secret, client: Option<&Secret>) -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        // Below the ports that the kernel hands to outgoing connections.
        let slot = (process::id() % 16 * 250 + NEXT.fetch_add(1, Ordering::Relaxed)) % 4000;
        let port = 21000 + 2 * slot as u16;
        let scratch = Scratch::holding(secret);
        let mut config = format!(
            "bind 127.0.0.1\nport 0\ntls-port {port}\ncluster-port {}\nunixsocket socket\nloglevel verbose\n\
             cluster-enabled yes\ntls-cluster yes\ntls-replication yes\ntls-auth-clients yes\nsave \"\"\n\
             tls-cert-file cert\ntls-key-file key\ntls-ca-cert-file ca\nrepl-diskless-sync no\nhz 50\n",
            port + 1
        );
        if let Some(client) = client {
            scratch.write("client-cert", &client.cert);
            scratch.write("client-key", &client.key);
            config += "tls-client-cert-file client-cert\ntls-client-key-file client-key\n";
        }
        scratch.write("valkey.conf", config);
        let log = File::create(scratch.0.join("log")).unwrap();
        let mut command = Command::new("valkey-server");
        command
            .arg("valkey.conf")
            .current_dir(&scratch.0)
            .stderr(log.try_clone().unwrap())
            .stdout(log);
        let process = command
            .spawn()
            .expect("these tests need `valkey-server`, built with TLS, on PATH");
        Self {
            port,
            process,
            scratch,
        }
    }

    fn ask(&self, command: &str) -> String {
        let client = redis::Client::open(format!("unix://{}/socket", self.scratch.0.display())).unwrap();
        let words: Vec<_> = command.split(' ').collect();
        redis::cmd(words[0])
            .arg(&words[1..])
            .query(&mut client.get_connection().unwrap())
            .unwrap()
    }

    fn log(&self) -> String {
        String::from_utf8_lossy(&self.scratch.read("log")).into_owned()
    }

    fn logged(&self, text: &str) -> Option<String> {
        self.log()
            .lines()
            .find(|line| line.contains(text))
            .map(str::to_owned)
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
