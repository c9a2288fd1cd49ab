//! Reading a file within a limit, and writing one whole or not at all.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use super::with_unix_lines;
use crate::error::{Code, Context, Result};

/// Room for a list of 100,000 tools of a kilobyte each.
pub const MAX_FILE_BYTES: u64 = 128 << 20;

/// Who may read a file that takes another's place. One that is new is always its owner's alone.
#[derive(Clone, Copy, PartialEq)]
pub enum Readers {
    Owner,
    AsBefore,
}

/// Reads a UTF-8 file of at most [`MAX_FILE_BYTES`]. Its lines end in `\n`, however it was saved.
pub fn read_text(path: &Path) -> Result<String> {
    let doing = || format!("cannot read {}", path.display());
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .context(Code::InvalidRequest, doing())?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(Code::TooLarge.error(format!("{}: it is over {} MiB; split it", doing(), MAX_FILE_BYTES >> 20)));
    }
    let text = String::from_utf8(bytes).map(with_unix_lines);
    text.context(Code::InvalidRequest, format!("{}: it is not UTF-8; save it as UTF-8", doing()))
}

/// Writes a file whole or not at all. A link stays, and its target is written.
pub fn write_whole(path: &Path, bytes: &[u8], readers: Readers) -> io::Result<()> {
    let old = path.metadata().ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return Err(io::Error::other("it is a folder, a pipe or a device; name a file"));
    }
    let real = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let mut partial = tempfile::NamedTempFile::new_in(real.with_file_name(""))?;
    partial.write_all(bytes)?;
    if let Some(old) = old.filter(|_| readers == Readers::AsBefore) {
        partial.as_file().set_permissions(old.permissions())?;
    }
    partial.as_file().sync_all()?;
    partial.persist(real)?;
    Ok(())
}
