//! Counts what each process group in a tree uses.
//!
//! Resource limits cannot: they hold for one process at a time, and the one on processes does not bind root.

use std::collections::HashMap;
use std::time::Duration;
use std::{fmt, fs};

use rustix::process::Pid;

use super::Caps;

/// The unit of CPU time in /proc, fixed by the kernel's interface.
const TICK: Duration = Duration::from_millis(10);

/// A cap that was exceeded, with its value.
#[derive(Clone, Copy, PartialEq)]
pub enum Cap {
    Memory(u32),
    Cpu(Duration),
    Processes(u32),
    Scratch(u32),
}

impl fmt::Display for Cap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Cap::Memory(mb) => write!(f, "{mb} MB of memory"),
            Cap::Cpu(time) => write!(f, "{} s of CPU time", time.as_secs()),
            Cap::Processes(count) => write!(f, "{count} processes and threads"),
            Cap::Scratch(mb) => write!(f, "{mb} MB of scratch files"),
        }
    }
}

#[derive(Default, PartialEq)]
pub struct Usage {
    /// Each process, with its resident bytes.
    members: Vec<(Pid, u64)>,
    threads: u64,
    cpu: Duration,
}

impl Usage {
    pub fn over(&self, caps: &Caps) -> Option<Cap> {
        let memory = u64::from(caps.memory_mb) << 20;
        // Resident sizes count shared pages many times, but are cheap: the exact sum is taken only if they are over.
        let resident = self.members.iter().map(|(_, resident)| resident);
        let exact = self.members.iter().map(|&(pid, resident)| share_of_memory(pid).unwrap_or(resident));
        if self.threads > caps.processes.into() {
            Some(Cap::Processes(caps.processes))
        } else if self.cpu > caps.cpu {
            Some(Cap::Cpu(caps.cpu))
        } else if resident.sum::<u64>() > memory && exact.sum::<u64>() > memory {
            Some(Cap::Memory(caps.memory_mb))
        } else {
            None
        }
    }
}

/// The usage of each group below `keeper`. A group is not followed past `max_threads`, so a fork bomb cannot outrun it.
pub fn take(keeper: Pid, warm_parent: Option<Pid>, max_threads: u32) -> HashMap<Pid, Usage> {
    let mut groups = HashMap::<Pid, Usage>::new();
    // SAFETY: takes and returns plain numbers.
    let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
    let mut unvisited = children(keeper);
    while let Some(pid) = unvisited.pop() {
        let Some(stat) = Stat::read(pid) else { continue };
        let usage = groups.entry(stat.group).or_default();
        usage.members.push((pid, stat.resident_pages * page_bytes));
        usage.threads += stat.threads;
        // A warm parent's reaped children are calls, which had caps of their own.
        let ticks = stat.own_ticks + if Some(pid) == warm_parent { 0 } else { stat.reaped_ticks };
        usage.cpu += TICK * ticks as u32;
        if usage.threads <= max_threads.into() {
            unvisited.extend(children(pid));
        }
    }
    groups
}

struct Stat {
    group: Pid,
    own_ticks: u64,
    reaped_ticks: u64,
    threads: u64,
    resident_pages: u64,
}

impl Stat {
    fn read(pid: Pid) -> Option<Stat> {
        // The process chooses its name, which may hold parentheses and need not be UTF-8.
        let line = fs::read(format!("/proc/{}/stat", pid.as_raw_pid())).ok()?;
        let after_name = str::from_utf8(line.rsplit(|&byte| byte == b')').next()?).ok()?;
        let fields: Vec<&str> = after_name.split_whitespace().collect();
        // Numbered as in proc_pid_stat(5).
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        Some(Stat {
            group: Pid::from_raw(field(5)? as i32)?,
            own_ticks: field(14)? + field(15)?,
            reaped_ticks: field(16)? + field(17)?,
            threads: field(20)?,
            resident_pages: field(24)?,
        })
    }
}

fn children(pid: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{}/task", pid.as_raw_pid())).into_iter().flatten().flatten();
    let lists: String = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists.split_whitespace().filter_map(|child| Pid::from_raw(child.parse().ok()?)).collect()
}

/// The bytes that no file backs, with each shared page split among those who share it.
fn share_of_memory(pid: Pid) -> Option<u64> {
    let rollup = match fs::read_to_string(format!("/proc/{}/smaps_rollup", pid.as_raw_pid())) {
        Err(error) if error.kind() != std::io::ErrorKind::PermissionDenied => return Some(0),
        rollup => rollup.ok()?,
    };
    let kilobytes =
        |key| rollup.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse::<u64>().ok());
    Some((kilobytes("Pss_Anon:")? + kilobytes("Pss_Shmem:")?) << 10)
}
