//! A real valkey-server on a socket of its own.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

pub struct Server {
    process: Child,
    socket: std::path::PathBuf,
    pub connection: redis::Connection,
}

impl Server {
    pub fn start(name: &str, config: &str) -> Server {
        let socket = std::env::temp_dir().join(format!("valkey-{name}-{}.sock", std::process::id()));
        let mut command = Command::new("valkey-server");
        command
            .args(["-", "--port", "0", "--save", "", "--unixsocket"])
            .arg(&socket);
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("valkey-server on PATH; use `make unit`");
        process
            .stdin
            .take()
            .unwrap()
            .write_all(config.as_bytes())
            .unwrap();
        let mut log = BufReader::new(process.stdout.as_mut().unwrap()).lines();
        assert!(
            log.any(|line| line.unwrap().contains("Ready to accept")),
            "Valkey refused:\n{config}"
        );
        let connection = redis::Client::open(format!("unix://{}", socket.display()))
            .unwrap()
            .get_connection()
            .unwrap();
        Server {
            process,
            socket,
            connection,
        }
    }

    pub fn config(&mut self) -> BTreeMap<String, String> {
        redis::cmd("CONFIG")
            .arg("GET")
            .arg("*")
            .query(&mut self.connection)
            .unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (
            self.process.kill(),
            self.process.wait(),
            std::fs::remove_file(&self.socket),
        );
    }
}
