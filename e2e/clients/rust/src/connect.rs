use std::fs::read;
use std::path::Path;
use std::time::Duration;

use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::{ClientTlsConfig, RedisResult, TlsCertificates};

/// A client keeps the files as they were when it was built. Call `get` before each use: it builds a new one
/// when they have changed.
#[derive(Default)]
pub struct Valkey(Option<([Vec<u8>; 3], ClusterConnection)>);

impl Valkey {
    pub async fn get(&mut self, host: &str, dir: &Path) -> RedisResult<&mut ClusterConnection> {
        let files = [
            read(dir.join("ca.crt"))?,
            read(dir.join("tls.crt"))?,
            read(dir.join("tls.key"))?,
        ];
        let connection = match self.0.take() {
            Some((loaded, connection)) if loaded == files => connection,
            _ => connect(host, files.clone()).await?,
        };
        Ok(&mut self.0.insert((files, connection)).1)
    }
}

async fn connect(host: &str, [ca, client_cert, client_key]: [Vec<u8>; 3]) -> RedisResult<ClusterConnection> {
    let client_tls = Some(ClientTlsConfig {
        client_cert,
        client_key,
    });
    ClusterClient::builder([format!("rediss://{host}:6379")])
        .certs(TlsCertificates {
            root_cert: Some(ca),
            client_tls,
        })
        .connection_timeout(Duration::from_secs(2))
        .response_timeout(Duration::from_secs(5))
        .build()?
        .get_async_connection()
        .await
}
