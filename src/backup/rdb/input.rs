//! The lengths and strings that an RDB file is made of. Nothing is allocated by a length alone, which may be damaged.

use std::io::{BufRead, ErrorKind};

use crc_fast::{CrcAlgorithm, Digest};

use super::{Error, Visitor, lzf};

/// Bytes go to the checksum and the visitor in pieces of about this size, since most reads are tiny.
const PIECE: usize = 64 << 10;
/// Valkey's default `proto-max-bulk-len`.
const LONGEST_NAME: u64 = 512 << 20;

pub struct Input<'a, R, V> {
    reader: &'a mut R,
    pub visitor: &'a mut V,
    /// Read, and not passed on yet.
    piece: Vec<u8>,
    checksum: Digest,
    recording: Option<Vec<u8>>,
}

/// What stands before a string.
enum Head {
    Length(u64),
    /// A little-endian integer of so many bytes stands for its digits.
    Integer(u64),
    Compressed,
}

impl<'a, R: BufRead, V: Visitor> Input<'a, R, V> {
    pub fn new(reader: &'a mut R, visitor: &'a mut V) -> Self {
        Input {
            reader,
            visitor,
            piece: Vec::new(),
            checksum: Digest::new(CrcAlgorithm::Crc64Redis),
            recording: None,
        }
    }

    /// Gives the next `count` bytes to `use_part`, in as many parts as they arrive.
    fn take(&mut self, mut count: u64, mut use_part: impl FnMut(&[u8])) -> Result<(), Error> {
        while count > 0 {
            let available = self.reader.fill_buf().map_err(Error::Cut)?;
            if available.is_empty() {
                return Err(Error::Cut(ErrorKind::UnexpectedEof.into()));
            }
            let length = count.min(available.len() as u64) as usize;
            let part = &available[..length];
            use_part(part);
            self.piece.extend_from_slice(part);
            if let Some(recording) = &mut self.recording {
                recording.extend_from_slice(part);
            }
            self.reader.consume(length);
            count -= length as u64;
            if self.piece.len() >= PIECE {
                self.pass_on()?;
            }
        }
        Ok(())
    }

    pub fn pass_on(&mut self) -> Result<(), Error> {
        self.checksum.update(&self.piece);
        self.visitor.bytes(&self.piece).map_err(Error::Stopped)?;
        self.piece.clear();
        Ok(())
    }

    pub fn checksum_so_far(&mut self) -> Result<u64, Error> {
        self.pass_on()?;
        Ok(self.checksum.finalize())
    }

    /// Returns `start`, followed by all the bytes that `read` takes.
    pub fn record(
        &mut self,
        start: Vec<u8>,
        read: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<Vec<u8>, Error> {
        self.recording = Some(start);
        read(self)?;
        Ok(self.recording.take().unwrap_or_default())
    }

    pub fn skip(&mut self, count: u64) -> Result<(), Error> {
        self.take(count, |_| {})
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        let (mut array, mut filled) = ([0; N], 0);
        self.take(N as u64, |part| {
            array[filled..filled + part.len()].copy_from_slice(part);
            filled += part.len();
        })?;
        Ok(array)
    }

    pub fn byte(&mut self) -> Result<u8, Error> {
        self.array().map(|[byte]| byte)
    }

    fn bytes(&mut self, count: u64) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        self.take(within_limit(count)?, |part| bytes.extend_from_slice(part))?;
        Ok(bytes)
    }

    fn head(&mut self) -> Result<Head, Error> {
        let first = self.byte()?;
        Ok(match first {
            0x00..=0x3f => Head::Length(first.into()),
            0x40..=0x7f => Head::Length(u16::from_be_bytes([first & 0x3f, self.byte()?]).into()),
            0x80 => Head::Length(u32::from_be_bytes(self.array()?).into()),
            0x81 => Head::Length(u64::from_be_bytes(self.array()?)),
            0xc0 => Head::Integer(1),
            0xc1 => Head::Integer(2),
            0xc2 => Head::Integer(4),
            0xc3 => Head::Compressed,
            _ => return Err(Error::Damaged("it has a length of an unknown form")),
        })
    }

    pub fn length(&mut self) -> Result<u64, Error> {
        match self.head()? {
            Head::Length(length) => Ok(length),
            _ => Err(Error::Damaged("it has a string where a length belongs")),
        }
    }

    pub fn skip_lengths(&mut self, count: u64) -> Result<(), Error> {
        (0..count).try_for_each(|_| self.length().map(drop))
    }

    pub fn skip_strings(&mut self, count: u64) -> Result<(), Error> {
        for _ in 0..count {
            let stored = match self.head()? {
                Head::Length(stored) | Head::Integer(stored) => stored,
                Head::Compressed => {
                    let stored = self.length()?;
                    self.skip_lengths(1)?;
                    stored
                }
            };
            self.skip(stored)?;
        }
        Ok(())
    }

    /// For a name or some code, and not for a value.
    pub fn string(&mut self) -> Result<Vec<u8>, Error> {
        let integer: i32 = match self.head()? {
            Head::Length(length) => return self.bytes(length),
            Head::Compressed => {
                let (stored, length) = (self.length()?, within_limit(self.length()?)?);
                let expanded = lzf::expand(&self.bytes(stored)?, length as usize);
                return expanded.ok_or(Error::Damaged("it has a compressed string that does not expand"));
            }
            Head::Integer(1) => i8::from_le_bytes(self.array()?).into(),
            Head::Integer(2) => i16::from_le_bytes(self.array()?).into(),
            Head::Integer(_) => i32::from_le_bytes(self.array()?),
        };
        Ok(integer.to_string().into_bytes())
    }
}

fn within_limit(length: u64) -> Result<u64, Error> {
    if length > LONGEST_NAME {
        return Err(Error::Damaged("it has a name of more than 512 MiB"));
    }
    Ok(length)
}
