//! Reads the stream of writes that a primary sends its replicas.

use std::io::{self, BufRead, ErrorKind, Read};

/// A longer line is no length, and no status.
const LONGEST_LINE: u64 = 1024;

/// A command, or a whole transaction, as it was sent.
#[derive(Debug, Default, PartialEq)]
pub struct Write {
    pub bytes: Vec<u8>,
    /// How many replies a server gives to it. 0 for what changes no data, and is not to be relayed.
    pub replies: usize,
    /// How far it moves the replication offset.
    pub length: u64,
}

/// Pub/sub is left out too: a message of the source's Sentinels would mislead ours.
fn is_relayed(name: &[u8]) -> bool {
    let left_out: [&[u8]; 4] = [b"PING", b"REPLCONF", b"PUBLISH", b"SPUBLISH"];
    !left_out.iter().any(|other| name.eq_ignore_ascii_case(other))
}

/// A transaction is read whole, so that a link that breaks leaves none half applied.
pub fn read_write(input: &mut impl BufRead) -> io::Result<Write> {
    let mut write = Write::default();
    let mut is_in_transaction = false;
    loop {
        let start = write.bytes.len();
        let name = read_command(input, &mut write.bytes)?;
        write.length += (write.bytes.len() - start) as u64;
        if is_relayed(&name) {
            write.replies += 1;
        } else {
            write.bytes.truncate(start);
        }
        is_in_transaction |= name.eq_ignore_ascii_case(b"MULTI");
        if !is_in_transaction || name.eq_ignore_ascii_case(b"EXEC") {
            return Ok(write);
        }
    }
}

/// Adds the command to `bytes`, and returns its name.
fn read_command(input: &mut impl BufRead, bytes: &mut Vec<u8>) -> io::Result<Vec<u8>> {
    let mut name = Vec::new();
    for index in 0..read_count(input, '*', bytes)? {
        let length = read_count(input, '$', bytes)?;
        let (start, with_line_end) = (bytes.len(), length.saturating_add(2));
        if input.take(with_line_end).read_to_end(bytes)? as u64 != with_line_end {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        if index == 0 {
            name = bytes[start..bytes.len() - 2].to_vec();
        }
    }
    if name.is_empty() {
        return Err(not_a_command());
    }
    Ok(name)
}

fn read_count(input: &mut impl BufRead, mark: char, bytes: &mut Vec<u8>) -> io::Result<u64> {
    let line = read_line(input)?;
    bytes.extend(line.bytes().chain(*b"\r\n"));
    let count = line.strip_prefix(mark).and_then(|count| count.parse().ok());
    count.ok_or_else(not_a_command)
}

fn not_a_command() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "it sent something that is no command")
}

/// Without its line end.
pub fn read_line(input: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    input.take(LONGEST_LINE).read_line(&mut line)?;
    if !line.ends_with('\n') {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    line.truncate(line.trim_end().len());
    Ok(line)
}
