//! What runs between `fork` and `exec`: the keeper, and the confinement of its child.
//!
//! The executor has other threads, so nothing that runs after the fork may allocate, lock or panic.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::{self, MaybeUninit};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::ptr;

use libc::{c_int, c_long, c_uint, pid_t};
use rustix::fs::{Mode, OFlags};
use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, SendAncillaryBuffer, SendAncillaryMessage};
use rustix::process::{self, Pid, Resource, Rlimit, Signal, WaitOptions};
use rustix::thread::{self, CapabilitySet, CapabilitySets};

use super::Caps;

/// Each thread reserves this much for its stack, which `RLIMIT_DATA` counts though it is hardly touched.
const STACK_MB: u64 = 8;
/// The usual default, and the most that `select` can take.
const OPEN_FILES: u64 = 1024;

pub struct Confinement {
    pub ruleset: OwnedFd,
    pub filter: Vec<libc::sock_filter>,
    pub caps: Caps,
}

/// Makes `command` start a keeper, whose confined child runs the program.
///
/// The child sends its pid and its seccomp listener on `lifeline`. When it exits, or the lifeline's other end
/// closes, the keeper kills every descendant, sends the child's wait status and exits.
pub fn install(command: &mut Command, confinement: Confinement, lifeline: UnixStream) {
    let split = move || {
        // Its own session keeps a terminal's Ctrl-C away from calls in flight.
        process::setsid()?;
        let keeper = process::getpid();
        process::set_child_subreaper(Some(keeper))?;
        let signals = block_signals()?;
        // SAFETY: this process has one thread, and both sides go on with system calls only.
        match checked(unsafe { libc::fork() }.into())? {
            0 => confine(&confinement, keeper, lifeline.as_fd()),
            child => keep(child as pid_t, lifeline.as_fd(), signals.as_fd()),
        }
    };
    // SAFETY: the closure makes system calls on memory that was prepared before the fork.
    unsafe { command.pre_exec(split) };
}

/// Receives the confined child's pid and seccomp listener.
pub fn greet(lifeline: &UnixStream) -> io::Result<(Pid, OwnedFd)> {
    let mut pid = [0; 4];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    net::recvmsg(lifeline, &mut [IoSliceMut::new(&mut pid)], &mut control, net::RecvFlags::CMSG_CLOEXEC)?;
    let listener = match control.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(mut descriptors)) => descriptors.next(),
        _ => None,
    };
    let greeting = Pid::from_raw(pid_t::from_ne_bytes(pid)).zip(listener);
    greeting.ok_or_else(|| io::Error::other("the confined process died as it started"))
}

fn confine(confinement: &Confinement, keeper: Pid, lifeline: BorrowedFd) -> io::Result<()> {
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    if process::getppid() != Some(keeper) {
        return Err(io::ErrorKind::BrokenPipe.into());
    }
    process::setpgid(None, None)?;
    limit_resources(&confinement.caps)?;
    // Without capabilities, and unable to regain them, root is bound like any other user.
    thread::set_no_new_privs(true)?;
    let none = CapabilitySet::empty();
    thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
    let filter = &confinement.filter;
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: the pointers are to live values, a zeroed signal set is empty, and the listener is a new descriptor.
    let listener = unsafe {
        checked(libc::sigprocmask(libc::SIG_SETMASK, &mem::zeroed(), ptr::null_mut()).into())?;
        checked(libc::syscall(libc::SYS_close_range, 3, c_uint::MAX, libc::CLOSE_RANGE_CLOEXEC))?;
        checked(libc::syscall(libc::SYS_landlock_restrict_self, confinement.ruleset.as_raw_fd(), 0))?;
        let listener = checked(libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program))?;
        OwnedFd::from_raw_fd(listener as c_int)
    };
    send(lifeline, &process::getpid().as_raw_pid().to_ne_bytes(), &[listener.as_fd()])
}

/// Sends `bytes` with one to three descriptors, without waiting.
pub fn send(socket: BorrowedFd, bytes: &[u8], descriptors: &[BorrowedFd]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(descriptors));
    net::sendmsg(socket, &[IoSlice::new(bytes)], &mut control, net::SendFlags::DONTWAIT | net::SendFlags::NOSIGNAL)?;
    Ok(())
}

/// The limits that the kernel keeps for each process. The warden keeps the totals.
fn limit_resources(caps: &Caps) -> io::Result<()> {
    let limits = [
        (Resource::Data, (u64::from(caps.memory_mb) + u64::from(caps.processes) * STACK_MB) << 20),
        (Resource::Fsize, u64::from(caps.scratch_mb) << 20),
        (Resource::Nofile, OPEN_FILES),
        (Resource::Core, 0),
    ];
    for (resource, limit) in limits {
        let limit = Some(limit.min(process::getrlimit(resource).maximum.unwrap_or(u64::MAX)));
        process::setrlimit(resource, Rlimit { current: limit, maximum: limit })?;
    }
    // If the whole machine runs out of memory, skills go before the server. This is advice, so it may fail.
    if let Ok(score) = rustix::fs::open(c"/proc/self/oom_score_adj", OFlags::WRONLY, Mode::empty()) {
        _ = rustix::io::write(score, b"1000");
    }
    Ok(())
}

/// Blocks every signal, as the executor's handlers must not run here, and returns a descriptor for `SIGCHLD`.
fn block_signals() -> io::Result<OwnedFd> {
    // SAFETY: the set is initialised before each use, and `signalfd` returns a new descriptor.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigfillset(&mut set);
        libc::sigprocmask(libc::SIG_SETMASK, &set, ptr::null_mut());
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, libc::SIGCHLD);
        Ok(OwnedFd::from_raw_fd(checked(libc::signalfd(-1, &set, libc::SFD_CLOEXEC).into())? as c_int))
    }
}

fn keep(child: pid_t, lifeline: BorrowedFd, signals: BorrowedFd) -> ! {
    // Under another name it survives a `killall -9` of the executor, and cleans up.
    _ = thread::set_name(c"skill-keeper");
    // SAFETY: this process never returns to the owners of the descriptors that are closed.
    let (lifeline, signals) = unsafe {
        libc::dup2(lifeline.as_raw_fd(), 0);
        libc::dup2(signals.as_raw_fd(), 1);
        libc::syscall(libc::SYS_close_range, 2, c_uint::MAX, 0);
        (BorrowedFd::borrow_raw(0), BorrowedFd::borrow_raw(1))
    };
    let status = wait_for(child, lifeline, signals).unwrap_or(libc::SIGKILL);
    loop {
        let options = if kill_children() { WaitOptions::empty() } else { WaitOptions::NOHANG };
        if process::wait(options).is_err() {
            break;
        }
        while let Ok(Some(_)) = process::wait(WaitOptions::NOHANG) {}
    }
    _ = rustix::io::write(lifeline, &status.to_ne_bytes());
    // SAFETY: exits without running the executor's exit handlers.
    unsafe { libc::_exit(0) }
}

/// Reaps orphans until `child` exits. Gives up when the lifeline closes.
fn wait_for(child: pid_t, lifeline: BorrowedFd, signals: BorrowedFd) -> Option<c_int> {
    while super::warden::poll([lifeline, signals], None)[0] == 0 {
        _ = rustix::io::read(signals, &mut [0; size_of::<libc::signalfd_siginfo>()]);
        while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
            if pid.as_raw_pid() == child {
                return Some(status.as_raw());
            }
        }
    }
    None
}

/// Kills a page of this process's children, and their groups. Says whether there were any.
fn kill_children() -> bool {
    let mut page = [0; 4096];
    let children = rustix::fs::open(c"/proc/thread-self/children", OFlags::RDONLY, Mode::empty());
    let length = children.and_then(|children| rustix::io::read(children, &mut page)).unwrap_or(0);
    // Each pid ends with a space, so one that the page cut short is left for the next round.
    for word in page[..length].split_inclusive(|&byte| byte == b' ') {
        let pid = word.strip_suffix(b" ").and_then(|digits| Pid::from_raw(str::from_utf8(digits).ok()?.parse().ok()?));
        let Some(pid) = pid else { continue };
        if let Some(group) = process::getpgid(Some(pid)).ok().filter(|&group| group != process::getpid()) {
            _ = process::kill_process_group(group, Signal::KILL);
        }
        _ = process::kill_process(pid, Signal::KILL);
    }
    length > 0
}

pub fn checked(result: c_long) -> io::Result<c_long> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
