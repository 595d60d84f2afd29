//! Reads the files that the command line names.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use valkey_tls_operator::pki::Entry;

use crate::outcome::{Failure, Outcome};

/// Above any real manifest. It keeps a wrong path, such as a device, from filling memory.
const MAX_FILE_MIB: u64 = 64;
const MAX_FILE_BYTES: u64 = MAX_FILE_MIB * 1024 * 1024;

pub struct Loaded {
    pub label: String,
    pub bytes: Vec<u8>,
}

impl Loaded {
    pub fn read(path: &Path) -> Outcome<Self> {
        let label = if is_stdin(path) {
            "standard input".to_owned()
        } else {
            format!("file {}", path.display())
        };
        match read_up_to_limit(path) {
            Ok(bytes) if (bytes.len() as u64) < MAX_FILE_BYTES => Ok(Self { label, bytes }),
            Ok(_) => Err(Failure::error(format!("{label} is over {MAX_FILE_MIB} MiB"))),
            Err(error) => Err(Failure::error(format!("cannot read {label}: {error}"))),
        }
    }

    pub fn entry(&self) -> Entry<'_> {
        Entry {
            label: self.label.clone(),
            bytes: &self.bytes,
        }
    }
}

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

fn read_up_to_limit(path: &Path) -> io::Result<Vec<u8>> {
    let reader: Box<dyn Read> = if is_stdin(path) {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path)?)
    };
    let mut bytes = Vec::new();
    reader.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}
