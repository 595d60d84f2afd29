//! A scratch directory with a kubeconfig, and the API server that it names.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::process::{self, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::{env, fs};

use axum::http::{Method, StatusCode, Uri};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

pub const CLUSTERS: &str = "/apis/valkey.io/v1alpha1/namespaces/shop/valkeyclusters";
pub const CLUSTER: &str = "/apis/valkey.io/v1alpha1/namespaces/shop/valkeyclusters/c";
pub const PODS: &str = "/api/v1/namespaces/shop/pods";
pub const OLD: &str = "01d01d01d01d01d0";
pub const NEW: &str = "2e32e32e32e32e32";
/// In an answer, it stands for the value of the annotation that was written last.
pub const LAST_ANNOTATION: &str = "(last annotation)";

#[derive(Default)]
struct Script {
    answers: BTreeMap<String, VecDeque<Value>>,
    writes: Vec<Value>,
    uris: Vec<String>,
}

pub struct World {
    pub directory: PathBuf,
    script: Arc<Mutex<Script>>,
    _server: tokio::runtime::Runtime,
}

pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl World {
    pub fn new() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let name = format!(
            "plugin-{}-{}",
            process::id(),
            NEXT.fetch_add(1, Ordering::Relaxed)
        );
        let directory = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
        fs::create_dir_all(&directory).unwrap();

        let script = Arc::new(Mutex::new(Script::default()));
        let shared = script.clone();
        let handler = move |method: Method, uri: Uri, body: String| {
            std::future::ready(shared.lock().unwrap().answer(&method, &uri, &body))
        };
        let server = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let listener = server
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let kubeconfig = json!({
            "current-context": "shop",
            "clusters": [{"name": "mock", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
            "contexts": [
                {"name": "shop", "context": {"cluster": "mock", "namespace": "shop"}},
                {"name": "other", "context": {"cluster": "mock", "namespace": "other"}},
            ],
        });
        server.spawn(axum::serve(listener, axum::Router::new().fallback(handler)).into_future());
        let world = Self {
            directory,
            script,
            _server: server,
        };
        world.write("kubeconfig", kubeconfig.to_string());
        world
    }

    /// Answers requests in turn, and then with the last answer for ever.
    pub fn on(&self, method: &str, path: &str, answers: impl IntoIterator<Item = Value>) {
        self.script
            .lock()
            .unwrap()
            .answers
            .insert(format!("{method} {path}"), answers.into_iter().collect());
    }

    /// The bodies of all requests but reads.
    pub fn writes(&self) -> Vec<Value> {
        self.script.lock().unwrap().writes.clone()
    }

    /// The path and query of every request.
    pub fn uris(&self) -> Vec<String> {
        self.script.lock().unwrap().uris.clone()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.directory.join(name), content).unwrap();
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-valkey"));
        command
            .args(line.split_whitespace())
            .current_dir(&self.directory)
            .stdin(Stdio::null());
        command
            .env_clear()
            .env("KUBECONFIG", "kubeconfig")
            .env("PATH", &self.directory);
        command
    }

    pub fn run(&self, line: &str) -> Run {
        Run::of(&mut self.command(line))
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.directory);
    }
}

impl Script {
    fn answer(&mut self, method: &Method, uri: &Uri, body: &str) -> (StatusCode, String) {
        self.uris.push(uri.to_string());
        let path = uri.path();
        if method != Method::GET {
            self.writes.push(serde_json::from_str(body).unwrap());
        }
        let Some(answers) = self.answers.get_mut(&format!("{method} {path}")) else {
            return (StatusCode::NOT_FOUND, "404 page not found".into());
        };
        let answer = if answers.len() > 1 {
            answers.pop_front().unwrap()
        } else {
            answers[0].clone()
        };
        // A pod's log is plain text.
        if let Value::String(text) = answer {
            return (StatusCode::OK, text);
        }
        let code = answer["code"].as_u64().unwrap_or(200);
        let text = answer
            .to_string()
            .replace(LAST_ANNOTATION, self.last_annotation().unwrap_or_default());
        (StatusCode::from_u16(code as u16).unwrap(), text)
    }

    fn last_annotation(&self) -> Option<&str> {
        let annotations = self.writes.last()?["metadata"]["annotations"].as_object()?;
        annotations.values().next()?.as_str()
    }
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    /// Checks the exit code, and that the phrases come in this order. Runs of spaces count as one.
    #[track_caller]
    pub fn expect(self, code: i32, phrases: &[&str]) -> Self {
        let all = format!("{}{}", self.stdout, self.stderr);
        assert_eq!(self.code, code, "{all}");
        assert!(!all.contains('\x1b'), "colour without a terminal: {all:?}");
        let squeezed = all
            .split(' ')
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join(" ");
        let mut rest = squeezed.as_str();
        for phrase in phrases {
            rest = rest
                .split_once(phrase)
                .unwrap_or_else(|| panic!("{phrase:?} is missing or early in:\n{all}"))
                .1;
        }
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

pub fn failure(code: u16, message: &str) -> Value {
    json!({"kind": "Status", "status": "Failure", "code": code, "message": message, "details": {"name": "c"}})
}

pub fn list(items: impl IntoIterator<Item = Value>) -> Value {
    json!({"metadata": {}, "items": Value::from_iter(items)})
}

/// An hour past that day, so that a slow test still prints the same number of days.
pub fn in_days(days: i64) -> Timestamp {
    Timestamp::now() + SignedDuration::from_hours(24 * days + 1)
}

pub fn condition(kind: &str, status: &str, reason: &str, message: &str) -> Value {
    json!({"type": kind, "status": status, "reason": reason, "message": message})
}

/// Sets the values at these JSON pointers. Their parents must exist.
pub fn with<const N: usize>(mut object: Value, changes: [(&str, Value); N]) -> Value {
    for (path, value) in changes {
        let (parent, last) = path.rsplit_once('/').unwrap();
        let parent = object.pointer_mut(parent).unwrap();
        match last.parse::<usize>() {
            Ok(index) => parent[index] = value,
            Err(_) => parent[last] = value,
        }
    }
    object
}

pub const TLS_READY: &str = "/status/conditions/1";
pub const PROGRESSING: &str = "/status/conditions/2";

/// A settled cluster of two shards, of which the second has failed over.
pub fn cluster() -> Value {
    let node = |shard: u32, ordinal: u32| {
        let role = if shard == ordinal { "primary" } else { "replica" };
        let pod = format!("valkey-c-{shard}-{ordinal}");
        json!({"pod": pod, "shard": shard, "role": role, "fingerprint": OLD, "notAfter": in_days(60)})
    };
    json!({
        "apiVersion": "valkey.io/v1alpha1",
        "kind": "ValkeyCluster",
        "metadata": {"name": "c", "namespace": "shop", "generation": 1},
        "spec": {"shards": 2, "replicas": 1, "tls": {"enabled": true, "issuerRef": {"name": "ca"}}},
        "status": {
            "state": "Ready", "observedGeneration": 1, "readyShards": 2, "updated": "4/4",
            "conditions": [
                condition("Ready", "True", "Serving", ""),
                condition("TLSReady", "True", "CertificateValid", ""),
                condition("Progressing", "False", "Settled", ""),
                condition("Degraded", "False", "Healthy", ""),
            ],
            "tls": {
                "mode": "TLS", "revision": 1, "fingerprint": OLD, "phase": "Current",
                "notBefore": in_days(-31), "renewalTime": in_days(30), "notAfter": in_days(60),
                "trust": [{"fingerprint": "abc", "subject": "CN=root", "notAfter": in_days(300), "retireAt": in_days(9)}],
            },
            "nodes": [node(0, 0), node(0, 1), node(1, 0), node(1, 1)],
        },
    })
}
