//! Folders that confined code fills as it likes, and that must go away whatever it did there.

use std::ffi::CString;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::fs::{AtFlags, CWD, Dir, Mode, OFlags};
use rustix::io::Errno;

/// What an entry counts for at least, so that the cap on bytes also bounds the number of files.
const BLOCK: u64 = 4096;

/// A private folder that is removed, with all that is in it, on drop. That blocks.
pub struct Scratch(PathBuf);

impl Scratch {
    /// Makes a folder with a new, short name: the paths of Unix sockets inside it are limited to 107 bytes.
    pub fn new(parent: &Path) -> io::Result<Scratch> {
        let private = fs::Permissions::from_mode(0o700);
        Ok(Scratch(tempfile::Builder::new().prefix("").permissions(private).tempdir_in(parent)?.keep()))
    }

    /// Takes charge of a folder that is already there.
    pub fn adopt(folder: PathBuf) -> Scratch {
        Scratch(folder)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        match fs::remove_dir(&self.0).or_else(|_| remove(&self.0)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                tracing::warn!(folder = %self.0.display(), %error, "cannot remove a folder");
            }
            _ => {}
        }
    }
}

/// Unlike `fs::remove_dir_all`, copes with folders of mode 000 and with any depth: it moves each subfolder up to
/// the top instead of recursing.
fn remove(folder: &Path) -> io::Result<()> {
    let top = open_unlocked(CWD, folder)?;
    let mut subfolders = remove_files(&top)?;
    while let Some(name) = subfolders.pop() {
        let subfolder = open_unlocked(&top, &name)?;
        for nested in remove_files(&subfolder)? {
            let inode = rustix::fs::fstat(open_unlocked(&subfolder, &nested)?)?.st_ino;
            let lifted = CString::new(format!(".lifted-{inode}"))?;
            rustix::fs::renameat(&subfolder, &nested, &top, &lifted)?;
            subfolders.push(lifted);
        }
        rustix::fs::unlinkat(&top, &name, AtFlags::REMOVEDIR)?;
    }
    fs::remove_dir(folder)
}

/// Unlinks all but folders, and returns their names.
fn remove_files(folder: &OwnedFd) -> io::Result<Vec<CString>> {
    let mut subfolders = Vec::new();
    for entry in Dir::read_from(folder)? {
        let name = entry?.file_name().to_owned();
        if name.as_c_str() != c"." && name.as_c_str() != c".." {
            match rustix::fs::unlinkat(folder, &name, AtFlags::empty()) {
                Err(Errno::ISDIR) => subfolders.push(name),
                result => result?,
            }
        }
    }
    Ok(subfolders)
}

/// Gives a folder back to its owner and opens it. Never follows a link.
fn open_unlocked(parent: impl AsFd, name: impl rustix::path::Arg) -> io::Result<OwnedFd> {
    let flags = OFlags::DIRECTORY | OFlags::CLOEXEC;
    let folder = rustix::fs::openat(parent, name, flags | OFlags::PATH | OFlags::NOFOLLOW, Mode::empty())?;
    rustix::fs::chmod(format!("/proc/self/fd/{}", folder.as_raw_fd()), Mode::RWXU)?;
    Ok(rustix::fs::openat(folder, c".", flags, Mode::empty())?)
}

/// Whether `folder` takes more than `limit` bytes of disk. One with parts that cannot be measured does.
pub fn is_larger(folder: &Path, limit: u64) -> bool {
    let mut total = 0;
    let mut folders = vec![folder.to_owned()];
    while let Some(folder) = folders.pop() {
        let entries = match fs::read_dir(folder) {
            Ok(entries) => entries,
            Err(error) if matches!(error.raw_os_error(), Some(libc::EACCES | libc::ENAMETOOLONG)) => return true,
            Err(_) => continue,
        };
        for (metadata, entry) in entries.flatten().filter_map(|entry| Some((entry.metadata().ok()?, entry))) {
            total += BLOCK.max(metadata.blocks() * 512);
            if total > limit {
                return true;
            } else if metadata.is_dir() {
                folders.push(entry.path());
            }
        }
    }
    false
}
