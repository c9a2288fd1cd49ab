//! Changes a file's mode or times for confined code, if that code may write to the file.
//!
//! The warden opens the file, checks where the open file lies, and changes that same file: swapping a link
//! in between gains nothing.

use std::ffi::{CStr, OsStr};
use std::fs::{self, File};
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, OFlags, Timespec, Timestamps};
use rustix::io::{Errno, Result};

use super::Policy;
use super::bpf::SYS_FCHMODAT2;
use super::notification::Notification;

const CURRENT_FOLDER: u64 = libc::AT_FDCWD as u64;

enum Change {
    Mode(u64),
    /// The address of the two new times, or 0 for now.
    Times(u64),
    /// Reported as done, and not done: as root, `tar` and `cp -p` insist on trying.
    Owner,
}

/// The arguments that name a file, in the form of the `*at` calls. A `path` of 0 means the descriptor itself.
struct Target {
    descriptor: u64,
    path: u64,
    flags: u64,
}

pub fn change(call: &Notification, listener: BorrowedFd, policy: &Policy) -> Result<()> {
    let (target, change) = decode(call).ok_or(Errno::NOSYS)?;
    let caller = PathBuf::from(format!("/proc/{}", call.caller.as_raw_pid()));
    let file = open(&caller, &target)?;
    let handle = format!("/proc/self/fd/{}", file.as_raw_fd());
    let place = fs::read_link(&handle).map_err(|_| Errno::PERM)?;
    // Devices such as /dev/null are writable, yet shared with the whole machine.
    let is_writable = policy.write.iter().chain([&policy.scratch]).any(|folder| place.starts_with(folder));
    if !is_writable || place.starts_with("/dev") || !call.is_waiting(listener) {
        return Err(Errno::PERM);
    }
    match change {
        Change::Mode(mode) => rustix::fs::chmod(&handle, Mode::from_raw_mode(mode as u32 & 0o777)),
        Change::Times(address) => rustix::fs::utimensat(CWD, &handle, &read_times(&caller, address)?, AtFlags::empty()),
        Change::Owner => Ok(()),
    }
}

fn decode(call: &Notification) -> Option<(Target, Change)> {
    let [a, b, c, d, e, _] = call.arguments;
    let at = |descriptor, path, flags| Target { descriptor, path, flags };
    Some(match call.syscall {
        libc::SYS_fchmod => (at(a, 0, 0), Change::Mode(b)),
        libc::SYS_fchmodat => (at(a, b, 0), Change::Mode(c)),
        SYS_FCHMODAT2 => (at(a, b, d), Change::Mode(c)),
        libc::SYS_utimensat => (at(a, b, d), Change::Times(c)),
        libc::SYS_fchown => (at(a, 0, 0), Change::Owner),
        libc::SYS_fchownat => (at(a, b, e), Change::Owner),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chmod => (at(CURRENT_FOLDER, a, 0), Change::Mode(b)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_chown => (at(CURRENT_FOLDER, a, 0), Change::Owner),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_lchown => (at(CURRENT_FOLDER, a, libc::AT_SYMLINK_NOFOLLOW as u64), Change::Owner),
        _ => return None,
    })
}

/// Finds the file as the caller would, and opens it for neither reading nor writing.
fn open(caller: &Path, target: &Target) -> Result<OwnedFd> {
    let mut buffer = [0; libc::PATH_MAX as usize];
    if target.path != 0 {
        read_memory(caller, target.path, &mut buffer)?;
    }
    let name = CStr::from_bytes_until_nul(&buffer).map_err(|_| Errno::NAMETOOLONG)?;
    let name = Path::new(OsStr::from_bytes(name.to_bytes()));
    let is_current = target.descriptor as i32 == CURRENT_FOLDER as i32;
    let base = if is_current { caller.join("cwd") } else { caller.join(format!("fd/{}", target.descriptor as i32)) };
    let mut flags = OFlags::PATH | OFlags::CLOEXEC;
    if name.as_os_str().is_empty() {
        return rustix::fs::open(base, flags, Mode::empty());
    }
    flags.set(OFlags::NOFOLLOW, target.flags & libc::AT_SYMLINK_NOFOLLOW as u64 != 0);
    let path = name.strip_prefix("/proc/self").map_or_else(|_| base.join(name), |own| caller.join(own));
    rustix::fs::open(path, flags, Mode::empty())
}

fn read_times(caller: &Path, address: u64) -> Result<Timestamps> {
    let mut words = [0, libc::UTIME_NOW, 0, libc::UTIME_NOW].map(i64::to_ne_bytes);
    if address != 0 {
        read_memory(caller, address, words.as_flattened_mut())?;
    }
    let [access, access_nanos, change, change_nanos] = words.map(i64::from_ne_bytes);
    Ok(Timestamps {
        last_access: Timespec { tv_sec: access, tv_nsec: access_nanos },
        last_modification: Timespec { tv_sec: change, tv_nsec: change_nanos },
    })
}

/// Fills as much of `buffer` as the caller has mapped at `address`.
fn read_memory(caller: &Path, address: u64, buffer: &mut [u8]) -> Result<usize> {
    File::open(caller.join("mem")).map_err(|_| Errno::PERM)?.read_at(buffer, address).map_err(|_| Errno::FAULT)
}
