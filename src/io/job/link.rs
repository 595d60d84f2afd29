//! A blocking connection to a server, for what a client library hides: raw pipelines, and a replica's side of a sync.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, StreamOwned};

use crate::backup::rdb::{self, Summary, Visitor};
use crate::backup::stream::read_line;
use crate::io::valkey::is_from_stranger;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const BUFFER: usize = 256 << 10;
/// A snapshot that comes with no length ends with this many bytes, which were announced before it.
const END_MARK_LENGTH: usize = 40;

pub trait Stream: Read + Write {}
impl<T: Read + Write> Stream for T {}

/// It has no `Debug`, so that it cannot reach a log.
pub struct Login {
    pub user: Option<String>,
    pub password: String,
}

pub struct Link {
    pub input: BufReader<Box<dyn Stream>>,
    /// The same socket, for its timeouts.
    socket: TcpStream,
    patience: Duration,
}

/// Names a timeout, which the system calls "temporarily unavailable". It has a buffer, as rustls reads 4 KiB at a time.
struct Socket(BufReader<TcpStream>);

impl Link {
    /// `patience` is for each read and each write.
    pub fn open(
        host: &str,
        port: u16,
        tls: Option<Arc<ClientConfig>>,
        login: Option<&Login>,
        patience: Duration,
    ) -> io::Result<Link> {
        let socket = connect(host, port)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(patience))?;
        socket.set_write_timeout(Some(patience))?;
        let plain = Socket(BufReader::with_capacity(BUFFER, socket.try_clone()?));
        let stream: Box<dyn Stream> = match tls {
            Some(config) => Box::new(handshake(config, host, plain)?),
            None => Box::new(plain),
        };
        let mut link = Link {
            input: BufReader::with_capacity(BUFFER, stream),
            socket,
            patience,
        };
        if let Some(Login { user, password }) = login {
            let answer = link.ask(redis::cmd("AUTH").arg(user).arg(password))?;
            // Only the code, since an error may quote the arguments.
            if let Some(code) = answer.strip_prefix('-').and_then(|error| error.split(' ').next()) {
                let hint = if password.ends_with('\n') {
                    ", which ends in a newline"
                } else {
                    ""
                };
                return Err(io::Error::other(format!(
                    "it refuses the user or the password{hint} ({code:.20})"
                )));
            }
        }
        Ok(link)
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let stream = self.input.get_mut();
        stream.write_all(bytes)?;
        stream.flush()
    }

    /// For a command whose reply is one line. A server that prepares a snapshot sends empty ones meanwhile.
    pub fn ask(&mut self, command: &redis::Cmd) -> io::Result<String> {
        self.write(&command.get_packed_command())?;
        loop {
            let line = read_line(&mut self.input)?;
            if !line.is_empty() {
                return Ok(line);
            }
        }
    }

    /// Whether a read would find something within this time.
    pub fn has_input_within(&mut self, time: Duration) -> io::Result<bool> {
        if !self.input.buffer().is_empty() {
            return Ok(true);
        }
        self.socket.set_read_timeout(Some(time))?;
        let filled = self.input.fill_buf().map(drop);
        self.socket.set_read_timeout(Some(self.patience))?;
        match filled {
            Err(error) if error.kind() == ErrorKind::TimedOut => Ok(false),
            filled => filled.map(|()| true),
        }
    }

    /// A server writes the old format, which cannot hold a field's expiry, for a replica that names no version.
    /// Redis knows no such option, and refuses it harmlessly.
    pub fn introduce_as_replica(&mut self, version: &str) -> io::Result<()> {
        self.ask(redis::cmd("REPLCONF").arg(&["capa", "eof", "capa", "psync2"]))?;
        self.ask(redis::cmd("REPLCONF").arg("version").arg(version))
            .map(drop)
    }

    /// Reads the snapshot that follows `SYNC` or `+FULLRESYNC`. `head` is its first line, if that has been read.
    pub fn read_snapshot(
        &mut self,
        mut head: String,
        visitor: &mut impl Visitor,
    ) -> Result<Summary, rdb::Error> {
        while head.is_empty() {
            head = read_line(&mut self.input).map_err(rdb::Error::Cut)?;
        }
        if !head.starts_with('$') {
            return Err(rdb::Error::Cut(io::Error::other(format!(
                "the server said {:.200}",
                refusal(&head)
            ))));
        }
        let summary = rdb::read(&mut self.input, visitor)?;
        if let Some(announced) = head.strip_prefix("$EOF:") {
            let mut mark = [0; END_MARK_LENGTH];
            self.input.read_exact(&mut mark).map_err(rdb::Error::Cut)?;
            if mark != announced.as_bytes() {
                return Err(rdb::Error::Damaged("it does not end with its mark"));
            }
        }
        Ok(summary)
    }
}

/// A server's error with no arguments, which may be data, and no user's name, which may be secret.
pub fn refusal(error: &str) -> String {
    let error = error.trim_start_matches('-');
    let error = error.split(", with args").next().unwrap_or_default();
    let words = error
        .split(' ')
        .map(|word| if word.starts_with('_') { "_job" } else { word });
    format!("{:.300}", Vec::from_iter(words).join(" ").trim_end_matches('.'))
}

fn connect(host: &str, port: u16) -> io::Result<TcpStream> {
    let mut result = Err(io::Error::other("its name has no address"));
    for address in (host, port).to_socket_addrs()? {
        result = result.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
    }
    result
}

fn handshake(config: Arc<ClientConfig>, host: &str, mut socket: Socket) -> io::Result<impl Stream + use<>> {
    let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
    let mut connection = ClientConnection::new(config, name).map_err(io::Error::other)?;
    connection.complete_io(&mut socket).map_err(|error| {
        if is_from_stranger(&error) {
            io::Error::other("it shows a certificate that was not deployed when the Job started")
        } else {
            io::Error::other(format!("the TLS handshake failed: {error}"))
        }
    })?;
    Ok(StreamOwned::new(connection, socket))
}

fn naming_timeout<T>(result: io::Result<T>) -> io::Result<T> {
    result.map_err(|error| match error.kind() {
        ErrorKind::WouldBlock => ErrorKind::TimedOut.into(),
        _ => error,
    })
}

impl Read for Socket {
    /// A socket with a timeout is interrupted by any signal. The Job looks for SIGTERM by itself.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.0.read(buffer) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                result => return naming_timeout(result),
            }
        }
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        naming_timeout(self.0.get_mut().write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.get_mut().flush()
    }
}

#[cfg(test)]
mod tests {
    use super::refusal;

    #[test]
    fn a_refusal_repeats_no_argument_and_no_secret_name() {
        let unknown = "-ERR unknown command 'JSON.SET', with args beginning with: 'card' '4111'";
        assert_eq!(refusal(unknown), "ERR unknown command 'JSON.SET'");
        assert_eq!(
            refusal("NOPERM User _job..0a1b- has no permissions"),
            "NOPERM User _job has no permissions"
        );
    }
}
