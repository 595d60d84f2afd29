//! Walks an RDB file from key to key, and checks it on the way. Values are not decoded: `RESTORE` takes them as
//! they are. No library reads Valkey's formats.

mod input;
mod lzf;
mod values;

use std::io::{self, BufRead};
use std::ops::RangeInclusive;

use crc_fast::CrcAlgorithm;

use self::input::Input;

/// Up to Redis 7.2 and Valkey 8.
const SHARED_VERSIONS: RangeInclusive<u16> = 1..=11;
/// Those in between are of later Redis releases.
const FIRST_VALKEY_VERSION: u16 = 80;
/// The last whose types are all known here. A later file is read until it has an unknown one.
const LAST_KNOWN_VERSION: u16 = 80;
const FIRST_VERSION_WITH_CHECKSUM: u16 = 5;
/// A replica that passes on its primary's stream says by this field which database that has selected.
const STREAM_DATABASE: &[u8] = b"repl-stream-db";

mod opcode {
    pub const SLOT_INFO: u8 = 244;
    pub const FUNCTION: u8 = 245;
    pub const MODULE_AUX: u8 = 247;
    pub const IDLE: u8 = 248;
    pub const FREQUENCY: u8 = 249;
    pub const AUX: u8 = 250;
    pub const RESIZE_DATABASE: u8 = 251;
    pub const EXPIRY_MILLISECONDS: u8 = 252;
    pub const EXPIRY_SECONDS: u8 = 253;
    pub const SELECT_DATABASE: u8 = 254;
    pub const END: u8 = 255;
}

#[derive(Debug)]
pub enum Error {
    /// The input ended, or could not be read.
    Cut(io::Error),
    Damaged(&'static str),
    /// Its version.
    Newer(u16),
    /// By the visitor, which says why.
    Stopped(String),
}

pub struct Key<'a> {
    pub database: u64,
    pub name: &'a [u8],
    /// In milliseconds since 1970.
    pub expires_at: Option<i64>,
    /// As `DUMP` gives it.
    pub payload: &'a [u8],
}

pub trait Visitor {
    /// Without it `key` is not called, and no value is held in memory, however large.
    const TAKES_KEYS: bool;

    /// Gets every byte of the file once, in order.
    fn bytes(&mut self, bytes: &[u8]) -> Result<(), String>;

    fn key(&mut self, _key: Key) -> Result<(), String> {
        Ok(())
    }

    /// The code of a library of functions.
    fn library(&mut self, _code: &[u8]) -> Result<(), String> {
        Ok(())
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Summary {
    pub keys: u64,
    /// Of all but the last eight bytes, which hold the same unless the server had `rdbchecksum no`. In hex.
    pub crc64: String,
    /// A module has data in it that belongs to no key.
    pub has_module_data: bool,
    pub stream_database: u64,
}

/// Reads no further than the file's last byte, since a replication stream goes on after it.
pub fn read<V: Visitor>(input: &mut impl BufRead, visitor: &mut V) -> Result<Summary, Error> {
    let mut input = Input::new(input, visitor);
    let version = read_version(&mut input)?;
    let mut walk = Walk {
        input,
        version,
        database: 0,
        expires_at: None,
        summary: Summary::default(),
    };
    loop {
        match walk.input.byte()? {
            opcode::END => break,
            code => walk.read_entry(code)?,
        }
    }
    walk.finish()
}

fn read_version<R: BufRead, V: Visitor>(input: &mut Input<R, V>) -> Result<u16, Error> {
    let header: [u8; 9] = input.array()?;
    let number = |digits: &[u8]| str::from_utf8(digits).ok()?.parse::<u16>().ok();
    let of_redis = header.strip_prefix(b"REDIS").and_then(number);
    let of_valkey = header.strip_prefix(b"VALKEY").and_then(number);
    match (of_redis, of_valkey) {
        (Some(version), _) if SHARED_VERSIONS.contains(&version) => Ok(version),
        (Some(version), _) if version > 0 => Err(Error::Newer(version)),
        (_, Some(version)) if version >= FIRST_VALKEY_VERSION => Ok(version),
        _ => Err(Error::Damaged("it does not begin as an RDB file does")),
    }
}

struct Walk<'a, R, V> {
    input: Input<'a, R, V>,
    version: u16,
    database: u64,
    /// Of the next key.
    expires_at: Option<i64>,
    summary: Summary,
}

impl<R: BufRead, V: Visitor> Walk<'_, R, V> {
    fn read_entry(&mut self, code: u8) -> Result<(), Error> {
        let input = &mut self.input;
        match code {
            opcode::SELECT_DATABASE => self.database = input.length()?,
            opcode::EXPIRY_MILLISECONDS => self.expires_at = Some(i64::from_le_bytes(input.array()?)),
            opcode::EXPIRY_SECONDS => {
                self.expires_at = Some(i64::from(i32::from_le_bytes(input.array()?)) * 1000);
            }
            opcode::SLOT_INFO => input.skip_lengths(3)?,
            opcode::RESIZE_DATABASE => input.skip_lengths(2)?,
            opcode::IDLE => input.skip_lengths(1)?,
            opcode::FREQUENCY => input.skip(1)?,
            opcode::AUX => {
                let (name, value) = (input.string()?, input.string()?);
                if name == STREAM_DATABASE {
                    self.summary.stream_database = String::from_utf8_lossy(&value).parse().unwrap_or(0);
                }
            }
            opcode::MODULE_AUX => {
                self.summary.has_module_data = true;
                values::skip_module(input)?;
            }
            opcode::FUNCTION => {
                let code = input.string()?;
                input.visitor.library(&code).map_err(Error::Stopped)?;
            }
            value_type => self.read_key(value_type)?,
        }
        Ok(())
    }

    fn read_key(&mut self, value_type: u8) -> Result<(), Error> {
        let Some(layout) = values::Layout::of(value_type) else {
            return Err(if self.version > LAST_KNOWN_VERSION {
                Error::Newer(self.version)
            } else {
                Error::Damaged("it has a value of an unknown type")
            });
        };
        self.summary.keys += 1;
        let expires_at = self.expires_at.take();
        if !V::TAKES_KEYS {
            self.input.skip_strings(1)?;
            return layout.skip(&mut self.input);
        }
        let name = self.input.string()?;
        let mut payload = self.input.record(vec![value_type], |input| layout.skip(input))?;
        payload.extend(self.version.to_le_bytes());
        payload.extend(crc_fast::checksum(CrcAlgorithm::Crc64Redis, &payload).to_le_bytes());
        let key = Key {
            database: self.database,
            name: &name,
            expires_at,
            payload: &payload,
        };
        self.input.visitor.key(key).map_err(Error::Stopped)
    }

    /// A server with `rdbchecksum no` writes 0.
    fn finish(mut self) -> Result<Summary, Error> {
        let computed = self.input.checksum_so_far()?;
        if self.version >= FIRST_VERSION_WITH_CHECKSUM {
            let stated = u64::from_le_bytes(self.input.array()?);
            if stated != 0 && stated != computed {
                return Err(Error::Damaged("its checksum is wrong"));
            }
            self.input.pass_on()?;
        }
        self.summary.crc64 = format!("{computed:016x}");
        Ok(self.summary)
    }
}

impl Error {
    /// As sentences, given what was being read.
    pub fn explain(self, subject: &str) -> String {
        match self {
            Error::Cut(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                format!("{subject} is damaged or was cut: it ends too early.")
            }
            Error::Cut(error) => format!("{subject} was cut: {error}."),
            Error::Damaged(why) => format!("{subject} is damaged: {why}."),
            Error::Newer(version) if version < FIRST_VALKEY_VERSION => format!(
                "{subject} has a newer format, RDB {version} of Redis 7.4 or later, which Valkey cannot read. Take \
                 the data from Redis 7.2 or earlier."
            ),
            Error::Newer(version) => format!(
                "{subject} has a newer format, RDB {version}, with a type that this operator does not know. Upgrade \
                 the operator."
            ),
            Error::Stopped(why) => why,
        }
    }
}
