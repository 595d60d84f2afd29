//! Opens a connection to a pod's address, with a full handshake each time: that is the proof of what it serves.

use std::io::ErrorKind;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, RedisConnectionInfo};
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use super::verify::{client_config, is_from_stranger};
use super::{CommandError, Connection};
use crate::model::keyring::KeyPair;
use crate::model::node::Served;
use crate::model::wire::Endpoint;
use crate::pki;
use crate::plan::snapshot::{REFUSES, TURNS_AWAY};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
const REPLY_TIMEOUT: Duration = Duration::from_secs(5);
/// A TLS port never speaks first, so each plaintext attempt on one waits this long.
const GREETING_TIMEOUT: Duration = Duration::from_millis(250);
/// Part of Valkey's error at `maxclients`.
const FULL: &str = "max number of clients";

/// All that it takes to get into one cluster's nodes. Each list is tried in order.
pub struct Dialer {
    endpoints: Vec<Endpoint>,
    tls: Vec<Arc<ClientConfig>>,
    /// Users and their passwords.
    logins: Vec<(String, String)>,
}

enum Failure {
    /// Nothing listens there.
    Closed(String),
    /// Another client certificate may do better.
    Handshake(String),
    /// No other attempt would do better.
    Final(String),
}

impl Dialer {
    /// A node must show one of the `deployed` leaves.
    pub fn new(
        endpoints: Vec<Endpoint>,
        deployed: Vec<String>,
        identities: &[&KeyPair],
        logins: Vec<(String, String)>,
    ) -> Dialer {
        let uses_tls = endpoints.iter().any(|endpoint| endpoint.tls);
        let tls = if uses_tls {
            let config = |pair: &&KeyPair| client_config(&deployed, Some(pair));
            identities.iter().filter_map(config).collect()
        } else {
            Vec::new()
        };
        Dialer {
            endpoints,
            tls,
            logins,
        }
    }

    /// The error is for people, and the same from one pass to the next.
    pub async fn dial(&self, ip: IpAddr, patience: Duration) -> Result<Connection, String> {
        let mut failure = None;
        for endpoint in &self.endpoints {
            let configs: Vec<_> = if endpoint.tls {
                self.tls.iter().map(Some).collect()
            } else {
                vec![None]
            };
            for config in configs {
                match self.attempt(ip, endpoint.port, config, patience).await {
                    Ok(connection) => return Ok(connection),
                    Err(Failure::Final(why)) => return Err(why),
                    Err(Failure::Handshake(why)) => failure = failure.or(Some(why)),
                    Err(Failure::Closed(why)) => {
                        failure = failure.or(Some(why));
                        break;
                    }
                }
            }
        }
        Err(failure.unwrap_or_else(|| "the operator has no certificate to know it by".into()))
    }

    async fn attempt(
        &self,
        ip: IpAddr,
        port: u16,
        tls: Option<&Arc<ClientConfig>>,
        patience: Duration,
    ) -> Result<Connection, Failure> {
        let stream = timeout(patience, TcpStream::connect((ip, port)))
            .await
            .map_err(|_| Failure::Final(format!("connecting to port {port} timed out")))?
            .map_err(|error| match error.kind() {
                ErrorKind::ConnectionRefused => Failure::Closed(format!("port {port}: {REFUSES}")),
                other => Failure::Closed(format!("port {port}: {other}")),
            })?;
        let _ = stream.set_nodelay(true);
        let connection = match tls {
            None => open(stream, None).await,
            Some(config) => {
                let handshake = TlsConnector::from(config.clone()).connect(ServerName::from(ip), stream);
                let stream = timeout(REPLY_TIMEOUT / 2, handshake)
                    .await
                    .map_err(|_| Failure::Closed("the TLS handshake timed out".into()))?
                    .map_err(handshake_failure)?;
                let leaf = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
                let served = leaf.map(|der| Served {
                    fingerprint: pki::fingerprint(der),
                    serial: pki::serial(der).unwrap_or_default(),
                    not_after: pki::not_after(der),
                });
                open(stream, served).await
            }
        };
        let connection = connection.map_err(|error| Failure::Handshake(error.to_string()))?;
        // The port may speak TLS by now, and then no password should cross it in the clear.
        if tls.is_none() {
            match connection.run(["PING"]).await {
                Err(CommandError::Refused(why)) if why.contains(FULL) => {
                    return Err(Failure::Final(TURNS_AWAY.into()));
                }
                Err(CommandError::Broken(_)) if says_it_is_full(ip, port).await => {
                    return Err(Failure::Final(TURNS_AWAY.into()));
                }
                Err(CommandError::Broken(_)) => {
                    return Err(Failure::Closed(format!(
                        "port {port} does not answer in plaintext"
                    )));
                }
                _ => {}
            }
        }
        self.log_in(connection).await
    }

    async fn log_in(&self, connection: Connection) -> Result<Connection, Failure> {
        for (user, password) in &self.logins {
            match connection.run(["AUTH", user, password]).await {
                Ok(_) => return Ok(connection),
                Err(CommandError::Refused(why)) if why.starts_with("WRONGPASS") => {}
                // Only the code, since an error may quote the arguments.
                Err(CommandError::Refused(why)) => {
                    return Err(Failure::Final(format!(
                        "logging in gave {}",
                        why.split(' ').next().unwrap_or_default()
                    )));
                }
                // Under TLS 1.3 a refused client certificate shows only now.
                Err(CommandError::Broken(_)) => {
                    return Err(Failure::Handshake(
                        "it closed the connection, or did not reply".into(),
                    ));
                }
            }
        }
        Err(Failure::Final("it refuses the operator's password".into()))
    }
}

/// A full server sends its error unasked and closes. Writing to it first can lose that error.
async fn says_it_is_full(ip: IpAddr, port: u16) -> bool {
    let mut greeting = [0; 128];
    let listen = async { TcpStream::connect((ip, port)).await?.peek(&mut greeting).await };
    matches!(timeout(GREETING_TIMEOUT, listen).await, Ok(Ok(_)))
        && String::from_utf8_lossy(&greeting).contains(FULL)
}

/// A stranger gets no second try, which on a plaintext port would hand it the password.
fn handshake_failure(error: std::io::Error) -> Failure {
    if is_from_stranger(&error) {
        Failure::Final("it shows a certificate that the operator did not deploy; delete the pod".into())
    } else if matches!(
        error.kind(),
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe
    ) {
        // Valkey cannot write its error before the handshake.
        Failure::Closed(TURNS_AWAY.into())
    } else {
        Failure::Handshake(format!("the TLS handshake failed: {error}"))
    }
}

async fn open(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    served: Option<Served>,
) -> Result<Connection, CommandError> {
    let config = AsyncConnectionConfig::new().set_response_timeout(Some(REPLY_TIMEOUT));
    let quiet = RedisConnectionInfo::default().set_skip_set_lib_name();
    let (inner, driver) = MultiplexedConnection::new_with_config(&quiet, stream, config).await?;
    tokio::spawn(driver);
    Ok(Connection { inner, served })
}
