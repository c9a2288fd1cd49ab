//! Which system calls confined code may make: what Landlock leaves open, seccomp closes.

use libc::*;

use super::bpf::Action::{Allow, AskWarden, Fail, Pretend};
use super::bpf::{Rules, SYS_FCHMODAT2, is, masked};

// The Landlock ABI from which each of these needs no cover here.
const ABI_TRUNCATE: u8 = 3;
const ABI_SIGNALS: u8 = 6;
const ABI_UNIX_SOCKETS: u8 = 9;

/// The system calls that send a signal to the process or thread in their first argument.
pub const SIGNALLING: &[c_long] = &[SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo];

pub fn rules(abi: u8, network: bool) -> Rules {
    let mut rules = Rules::default();
    keep_in_group(&mut rules);
    spare_other_processes(&mut rules);
    hide_kernel_facilities(&mut rules);
    guard_metadata(&mut rules);
    limit_ioctls(&mut rules);
    limit_sockets(&mut rules, network, abi >= ABI_UNIX_SOCKETS);
    if abi < ABI_SIGNALS {
        cover_signals(&mut rules);
    }
    if abi < ABI_TRUNCATE {
        cover_truncation(&mut rules);
    }
    rules
}

fn keep_in_group(rules: &mut Rules) {
    const NAMESPACES: c_int =
        CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET;
    // Programs that detach their children go on working.
    rules.always(&[SYS_setsid], Pretend);
    rules.always(&[SYS_setpgid], AskWarden);
    // `CLONE_PARENT` would give a warm parent children that it never reaps.
    rules.when(SYS_clone, &[masked(0, NAMESPACES | CLONE_PARENT, 0)], Allow);
    rules.always(&[SYS_clone, SYS_unshare, SYS_setns], Fail(EPERM));
    // Its flags are behind a pointer. C libraries fall back to `clone`.
    rules.always(&[SYS_clone3], Fail(ENOSYS));
}

fn spare_other_processes(rules: &mut Rules) {
    rules.always(&[SYS_ptrace, SYS_process_vm_readv, SYS_process_vm_writev, SYS_kcmp, SYS_pidfd_getfd], Fail(EPERM));
    rules.always(&[SYS_process_madvise, SYS_process_mrelease, SYS_migrate_pages, SYS_move_pages], Fail(EPERM));
    let by_pid = [SYS_prlimit64, SYS_sched_setaffinity, SYS_sched_setscheduler, SYS_sched_setparam, SYS_sched_setattr];
    for syscall in by_pid {
        rules.when(syscall, &[is(0, 0)], Allow);
    }
    rules.always(&by_pid, Fail(EPERM));
    rules.when(SYS_setpriority, &[is(0, PRIO_PROCESS as c_int), is(1, 0)], Allow);
    rules.always(&[SYS_setpriority, SYS_ioprio_set], Fail(EPERM));
}

/// `ENOSYS` makes libraries take the path that they have for kernels without the facility.
fn hide_kernel_facilities(rules: &mut Rules) {
    let outliving_the_call = [SYS_add_key, SYS_request_key, SYS_keyctl, SYS_mq_open, SYS_mq_unlink];
    let system_v = [
        SYS_shmget,
        SYS_shmat,
        SYS_shmctl,
        SYS_semget,
        SYS_semop,
        SYS_semtimedop,
        SYS_semctl,
        SYS_msgget,
        SYS_msgsnd,
        SYS_msgrcv,
        SYS_msgctl,
    ];
    let passing_this_filter = [SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register];
    let watching = [SYS_inotify_add_watch, SYS_fanotify_init, SYS_syslog, SYS_perf_event_open, SYS_bpf];
    let uncounted_memory = [SYS_memfd_create, SYS_memfd_secret, SYS_userfaultfd];
    for syscalls in [&outliving_the_call[..], &system_v, &passing_this_filter, &watching, &uncounted_memory] {
        rules.always(syscalls, Fail(ENOSYS));
    }
    // It can take disk space past the limit on a file's size.
    rules.always(&[SYS_fallocate], Fail(EOPNOTSUPP));
}

/// Landlock lets a file's owner change its mode, times and attributes, wherever it lies.
fn guard_metadata(rules: &mut Rules) {
    rules.always(&[SYS_fchmod, SYS_fchmodat, SYS_FCHMODAT2, SYS_fchown, SYS_fchownat, SYS_utimensat], AskWarden);
    #[cfg(target_arch = "x86_64")]
    {
        rules.always(&[SYS_chmod, SYS_chown, SYS_lchown], AskWarden);
        rules.always(&[SYS_utime, SYS_utimes, SYS_futimesat], Fail(ENOSYS));
    }
    let attributes = [
        SYS_setxattr,
        SYS_lsetxattr,
        SYS_fsetxattr,
        SYS_removexattr,
        SYS_lremovexattr,
        SYS_fremovexattr,
        SYS_getxattr,
        SYS_lgetxattr,
        SYS_listxattr,
        SYS_llistxattr,
    ];
    rules.always(&attributes, Fail(EOPNOTSUPP));
}

/// Leaves the requests of terminals, pipes and sockets. File systems' own can change a file that is open for reading.
fn limit_ioctls(rules: &mut Rules) {
    const FIOSETOWN: c_int = 0x8901;
    const SIOCSPGRP: c_int = 0x8902;
    for request in [TIOCSTI as c_int, FIOSETOWN, SIOCSPGRP] {
        rules.when(SYS_ioctl, &[is(1, request)], Fail(EPERM));
    }
    for family in [0x5400, 0x8900] {
        rules.when(SYS_ioctl, &[masked(1, 0xFF00, family)], Allow);
    }
    rules.always(&[SYS_ioctl], Fail(ENOTTY));
}

fn limit_sockets(rules: &mut Rules, network: bool, unix_sockets_are_confined: bool) {
    const TYPE_MASK: c_int = 0xF;
    if network {
        rules.when(SYS_socket, &[is(0, AF_INET)], Allow);
        rules.when(SYS_socket, &[is(0, AF_INET6)], Allow);
    }
    if unix_sockets_are_confined {
        rules.when(SYS_socket, &[is(0, AF_UNIX)], Allow);
        rules.when(SYS_socketpair, &[is(0, AF_UNIX)], Allow);
    }
    // Unlike a pair of datagram sockets, these reach only each other.
    for kind in [SOCK_STREAM, SOCK_SEQPACKET] {
        rules.when(SYS_socketpair, &[is(0, AF_UNIX), masked(1, TYPE_MASK, kind)], Allow);
    }
    rules.always(&[SYS_socket, SYS_socketpair], Fail(EACCES));
}

fn cover_signals(rules: &mut Rules) {
    const F_SETOWN_EX: c_int = 15;
    rules.always(SIGNALLING, AskWarden);
    rules.always(&[SYS_pidfd_send_signal], Fail(ENOSYS));
    for command in [F_SETOWN, F_SETOWN_EX] {
        rules.when(SYS_fcntl, &[is(1, command)], Fail(EPERM));
    }
}

/// Leaves only truncation through a descriptor that Landlock allowed for writing.
fn cover_truncation(rules: &mut Rules) {
    rules.always(&[SYS_truncate], Fail(EACCES));
    rules.always(&[SYS_openat2], Fail(ENOSYS));
    for not_writing in [O_RDONLY, O_WRONLY | O_RDWR] {
        let truncates = |flags| [masked(flags, O_WRONLY | O_RDWR | O_TRUNC, not_writing | O_TRUNC)];
        rules.when(SYS_openat, &truncates(2), Fail(EACCES));
        #[cfg(target_arch = "x86_64")]
        rules.when(SYS_open, &truncates(1), Fail(EACCES));
    }
}
