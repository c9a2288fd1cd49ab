//! A system call that waits for the warden's answer (`seccomp_unotify(2)`).

use std::os::fd::{AsRawFd, BorrowedFd};

use rustix::io::Errno;
use rustix::process::Pid;

pub struct Notification {
    id: u64,
    /// The calling thread.
    pub caller: Pid,
    pub syscall: libc::c_long,
    pub arguments: [u64; 6],
}

pub enum Answer {
    /// The kernel makes the call. Only for decisions that read none of the caller's memory, which can change.
    Proceed,
    /// The call returns 0.
    Done,
    Fail(Errno),
}

impl Notification {
    /// Takes the next one from a listener that is readable. `None` if its caller has gone since.
    pub fn receive(listener: BorrowedFd) -> Option<Notification> {
        // SAFETY: the struct holds only integers, and is the type that this request fills.
        let (result, raw) = unsafe {
            let mut raw: libc::seccomp_notif = std::mem::zeroed();
            (libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut raw), raw)
        };
        let caller = Pid::from_raw(raw.pid as i32).filter(|_| result == 0)?;
        Some(Notification { id: raw.id, caller, syscall: raw.data.nr.into(), arguments: raw.data.args })
    }

    /// Whether the caller still waits, and so whether what was read under its pid was really its own.
    pub fn is_waiting(&self, listener: BorrowedFd) -> bool {
        // SAFETY: this request reads one 64-bit id.
        unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &self.id) == 0 }
    }

    pub fn answer(self, listener: BorrowedFd, answer: Answer) {
        let (error, flags) = match answer {
            Answer::Proceed => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Answer::Done => (0, 0),
            Answer::Fail(errno) => (-errno.raw_os_error(), 0),
        };
        let response = libc::seccomp_notif_resp { id: self.id, val: 0, error, flags };
        // SAFETY: this request reads that struct. It fails only if the caller has gone.
        unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &response) };
    }
}
