//! Compiles rules about system calls into a seccomp program.
//!
//! The seccompiler crate cannot do it: it has one action a filter, and none that notifies a supervisor.

use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGT, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, c_long, sock_filter};

/// `AUDIT_ARCH_*` for this build.
const ARCHITECTURE: u32 = if cfg!(target_arch = "x86_64") { 0xC000_003E } else { 0xC000_00B7 };
/// `fchmodat2`, the newest system call that the rules take into account. Newer ones answer `ENOSYS`.
pub const SYS_FCHMODAT2: c_long = 452;

// Offsets in the kernel's `seccomp_data`.
const NUMBER: u32 = 0;
const ARCH: u32 = 4;
const ARGUMENTS: u32 = 16;

#[derive(Clone, Copy)]
pub enum Action {
    Allow,
    Fail(i32),
    /// Reports success and does nothing.
    Pretend,
    AskWarden,
}

/// A test of the low 32 bits of an argument.
#[derive(Clone, Copy)]
pub struct Test {
    argument: u32,
    mask: u32,
    value: u32,
}

/// Holds when the argument equals `value`.
pub fn is(argument: u32, value: i32) -> Test {
    masked(argument, -1, value)
}

/// Holds when the argument's bits under `mask` equal `value`.
pub fn masked(argument: u32, mask: i32, value: i32) -> Test {
    Test { argument, mask: mask as u32, value: value as u32 }
}

/// The first rule that matches decides. A system call that matches none is allowed.
#[derive(Default)]
pub struct Rules(Vec<(c_long, Vec<Test>, Action)>);

impl Rules {
    pub fn always(&mut self, syscalls: &[c_long], action: Action) {
        self.0.extend(syscalls.iter().map(|&syscall| (syscall, Vec::new(), action)));
    }

    pub fn when(&mut self, syscall: c_long, tests: &[Test], action: Action) {
        self.0.push((syscall, tests.to_vec(), action));
    }
}

pub fn compile(rules: &Rules) -> Vec<sock_filter> {
    let mut program = vec![
        load(ARCH),
        jump(BPF_JEQ, ARCHITECTURE, 1, 0),
        statement(BPF_RET, libc::SECCOMP_RET_KILL_PROCESS),
        load(NUMBER),
        jump(BPF_JGT, SYS_FCHMODAT2 as u32, 0, 1),
        decide(Action::Fail(libc::ENOSYS)),
    ];
    for (syscall, tests, action) in &rules.0 {
        // How far the next rule is, with this many tests still to come.
        let to_next_rule = |tests: usize| (3 * tests + 1) as u8;
        program.extend([load(NUMBER), jump(BPF_JEQ, *syscall as u32, 0, to_next_rule(tests.len()))]);
        for (index, test) in tests.iter().enumerate() {
            program.extend([
                load(ARGUMENTS + 8 * test.argument),
                statement(BPF_ALU | BPF_AND | BPF_K, test.mask),
                jump(BPF_JEQ, test.value, 0, to_next_rule(tests.len() - index - 1)),
            ]);
        }
        program.push(decide(*action));
    }
    program.push(decide(Action::Allow));
    program
}

fn decide(action: Action) -> sock_filter {
    let verdict = match action {
        Action::Allow => libc::SECCOMP_RET_ALLOW,
        Action::Fail(errno) => libc::SECCOMP_RET_ERRNO | errno as u32,
        Action::Pretend => libc::SECCOMP_RET_ERRNO,
        Action::AskWarden => libc::SECCOMP_RET_USER_NOTIF,
    };
    statement(BPF_RET, verdict)
}

fn load(offset: u32) -> sock_filter {
    statement(BPF_LD | BPF_W | BPF_ABS, offset)
}

fn statement(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

fn jump(comparison: u32, k: u32, if_true: u8, if_false: u8) -> sock_filter {
    sock_filter { code: (BPF_JMP | comparison | BPF_K) as u16, jt: if_true, jf: if_false, k }
}
