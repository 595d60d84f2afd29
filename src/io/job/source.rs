//! The server that `bootstrap.replicaOf` names.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rustls::crypto::aws_lc_rs;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

use super::link::{Link, Login, refusal};
use crate::model::job::{SOURCE_PASSWORD, Upstream};
use crate::model::names::CLIENT_PORT;
use crate::topology::replies::Info;
use crate::topology::values::text;

/// Valkey's default `repl-timeout`. A primary pings its replicas every ten seconds.
pub const PATIENCE: Duration = Duration::from_secs(60);
/// The stream must not stand still for long over a figure.
const PATIENCE_FOR_OFFSET: Duration = Duration::from_secs(5);

pub struct Source {
    host: String,
    port: u16,
    tls: Option<Arc<ClientConfig>>,
    login: Option<Login>,
    /// For `INFO`, which a replica's own link cannot ask.
    second_link: Option<Link>,
}

/// A place in a primary's stream of writes.
#[derive(Clone)]
pub struct Position {
    pub history: String,
    pub offset: u64,
}

pub enum Answer {
    /// A snapshot follows, which has everything up to this position.
    Snapshot(Position),
    /// The stream goes on. It may have another id by now.
    Continues(Option<String>),
}

impl Source {
    pub fn new(upstream: &Upstream) -> Result<Source, String> {
        let server = &upstream.server;
        let user = server.username.clone().filter(|user| !user.is_empty());
        let password = std::env::var(SOURCE_PASSWORD).ok();
        let tls = server
            .tls()
            .map(|_| tls_config(upstream.roots.as_deref()))
            .transpose();
        Ok(Source {
            host: server.host.clone(),
            port: server
                .port
                .and_then(|port| port.try_into().ok())
                .unwrap_or(CLIENT_PORT),
            tls: tls.map_err(|error| {
                format!("The roots for the source are not usable: {error}. Mend tls.caBundle.")
            })?,
            login: (user.is_some() || password.is_some()).then(|| Login {
                user,
                password: password.unwrap_or_default(),
            }),
            second_link: None,
        })
    }

    pub fn name(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    fn connect(&self, patience: Duration) -> io::Result<Link> {
        Link::open(
            &self.host,
            self.port,
            self.tls.clone(),
            self.login.as_ref(),
            patience,
        )
    }

    /// Asks for all that comes after `applied`, or for everything. `version` is that of our own Valkey.
    pub fn sync(&self, applied: Option<&Position>, version: &str) -> io::Result<(Link, Answer)> {
        let mut link = self.connect(PATIENCE)?;
        link.introduce_as_replica(version)?;
        let line = match applied {
            Some(applied) => link.ask(
                redis::cmd("PSYNC")
                    .arg(&applied.history)
                    .arg(applied.offset.saturating_add(1)),
            )?,
            None => link.ask(redis::cmd("PSYNC").arg(&["?", "-1"]))?,
        };
        let answer = match line.split(' ').collect::<Vec<_>>()[..] {
            ["+FULLRESYNC", history, offset] => Answer::Snapshot(Position {
                history: history.to_owned(),
                offset: offset.parse().map_err(io::Error::other)?,
            }),
            ["+CONTINUE", ref history @ ..] => Answer::Continues(history.first().map(|id| id.to_string())),
            _ if line.starts_with('-') => {
                return Err(io::Error::other(format!("it refuses PSYNC: {}", refusal(&line))));
            }
            _ => return Err(io::Error::other("it does not answer as Redis or Valkey does")),
        };
        Ok((link, answer))
    }

    /// How far its stream has come. `None` if it does not say.
    pub fn offset(&mut self) -> Option<u64> {
        let mut link = self
            .second_link
            .take()
            .or_else(|| self.connect(PATIENCE_FOR_OFFSET).ok())?;
        link.write(&redis::cmd("INFO").arg("replication").get_packed_command())
            .ok()?;
        let reply = redis::Parser::new().parse_value(&mut link.input).ok()?;
        self.second_link = Some(link);
        Info::parse(&text(&reply)).text("master_repl_offset").parse().ok()
    }
}

/// Unlike Valkey's own replication, this checks the server's name.
fn tls_config(roots: Option<&str>) -> Result<Arc<ClientConfig>, rustls::Error> {
    let provider = Arc::new(aws_lc_rs::default_provider());
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let builder = match roots {
        Some(roots) => {
            let mut store = RootCertStore::empty();
            store.add_parsable_certificates(CertificateDer::pem_slice_iter(roots.as_bytes()).flatten());
            builder.with_root_certificates(store)
        }
        None => builder.with_platform_verifier()?,
    };
    Ok(Arc::new(builder.with_no_client_auth()))
}
