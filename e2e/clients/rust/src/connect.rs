use std::fs::{read, read_to_string};
use std::path::Path;
use std::time::Duration;

use redis::RedisResult;
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;

use crate::plain::certificates;

type Files = [Option<Vec<u8>>; 4];

/// A client keeps the files as they were when it was built. Call `get` before each use: it builds a new one
/// when they have changed.
#[derive(Default)]
pub struct Valkey(Option<(Files, ClusterConnection)>);

impl Valkey {
    pub async fn get(&mut self, address: &str, dir: &Path) -> RedisResult<&mut ClusterConnection> {
        let files = ["ca.crt", "tls.crt", "tls.key", "password"].map(|name| read(dir.join(name)).ok());
        let connection = match self.0.take() {
            Some((loaded, connection)) if loaded == files => connection,
            _ => connect(address, dir).await?,
        };
        Ok(&mut self.0.insert((files, connection)).1)
    }
}

async fn connect(address: &str, dir: &Path) -> RedisResult<ClusterConnection> {
    let mut client = ClusterClient::builder([format!("rediss://{address}")])
        .certs(certificates(dir)?)
        .connection_timeout(Duration::from_secs(2))
        .response_timeout(Duration::from_secs(5));
    if let Ok(password) = read_to_string(dir.join("password")) {
        client = client
            .username(read_to_string(dir.join("username"))?)
            .password(password);
    }
    client.build()?.get_async_connection().await
}
