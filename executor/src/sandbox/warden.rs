//! The thread that watches one tree: it answers the system calls that seccomp passes on, and enforces the caps.

use std::collections::HashMap;
use std::io::{self, Read};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::io::Errno;
use rustix::process::{self, Pid, Signal};

use super::census::{self, Cap, Usage};
use super::notification::{Answer, Notification};
use super::tree::{Calls, Ending, Group};
use super::{Policy, keeper, metadata, scratch, syscalls};

/// The time between counts while anything changes: one tick of the kernel's CPU accounting.
const BUSY: Duration = Duration::from_millis(10);
/// The most between counts while the processes only wait. It keeps many sleeping calls cheap.
const WAITING: Duration = Duration::from_millis(50);
/// The time between counts of a warm parent that has no call, and between measurements of scratch folders.
const IDLE: Duration = Duration::from_millis(250);
/// A warm parent's CPU cap grows by this with each call. Forking even a large one takes less.
const CPU_PER_FORK: Duration = Duration::from_millis(100);

pub struct Warden {
    keeper: Child,
    first: Pid,
    listener: OwnedFd,
    lifeline: Arc<UnixStream>,
    calls: Arc<Mutex<Calls>>,
    policy: Policy,
    forks: u32,
    cap_hit: Option<Cap>,
    last_usage: HashMap<Pid, Usage>,
    period: Duration,
    next_count: Instant,
    next_measurement: Instant,
}

impl Warden {
    pub fn start(
        mut command: Command,
        lifeline: Arc<UnixStream>,
        calls: Arc<Mutex<Calls>>,
        policy: Policy,
    ) -> io::Result<Warden> {
        let mut keeper = command.spawn()?;
        // Closes this process's copies of the child's pipes and of the keeper's end of the lifeline.
        drop(command);
        let (first, listener) = keeper::greet(&lifeline).inspect_err(|_| {
            _ = lifeline.shutdown(Shutdown::Write);
            _ = keeper.wait();
        })?;
        let now = Instant::now();
        Ok(Warden {
            keeper,
            first,
            listener,
            lifeline,
            calls,
            policy,
            forks: 0,
            cap_hit: None,
            last_usage: HashMap::new(),
            period: BUSY,
            next_count: now + BUSY,
            next_measurement: now + IDLE,
        })
    }

    /// Returns when every process has gone.
    pub fn watch(mut self) -> Ending {
        loop {
            let wait = self.next_count.saturating_duration_since(Instant::now());
            let [lifeline, listener] = poll([self.lifeline.as_fd(), self.listener.as_fd()], Some(wait));
            if listener & libc::POLLIN != 0 {
                self.answer_notification();
            } else if listener != 0 {
                break;
            }
            if lifeline != 0 {
                break;
            }
            if Instant::now() >= self.next_count {
                self.enforce_caps();
            }
        }
        self.finish()
    }

    fn finish(mut self) -> Ending {
        let mut status = [0; 4];
        let reported = (&*self.lifeline).read_exact(&mut status);
        _ = self.keeper.wait();
        let Calls { running, .. } = std::mem::take(&mut *self.calls.lock());
        if reported.is_err() {
            // Someone killed the keeper, so its work falls to this thread.
            running.into_keys().chain([self.first]).for_each(kill);
            return Ending::killed();
        }
        self.cap_hit.map_or(Ending::Status(ExitStatus::from_raw(i32::from_ne_bytes(status))), Ending::OverCap)
    }

    fn answer_notification(&mut self) {
        let Some(call) = Notification::receive(self.listener.as_fd()) else { return };
        let answer = if call.syscall == libc::SYS_setpgid {
            self.admit_group(&call)
        } else if syscalls::SIGNALLING.contains(&call.syscall) {
            if signals_own_group(&call) { Answer::Proceed } else { Answer::Fail(Errno::PERM) }
        } else {
            metadata::change(&call, self.listener.as_fd(), &self.policy).map_or_else(Answer::Fail, |()| Answer::Done)
        };
        call.answer(self.listener.as_fd(), answer);
    }

    /// Lets the first process give a new group to a child that the executor asked for. Any other stays where it is.
    fn admit_group(&mut self, call: &Notification) -> Answer {
        let [child, group, ..] = call.arguments.map(|argument| Pid::from_raw((argument as i32).max(0)));
        let child = child.filter(|&child| call.caller == self.first && child != self.first && group == Some(child));
        let Some(child) = child.filter(|&child| group_of(child) == Some(self.first)) else { return Answer::Done };
        let Some((scratch, report)) = self.calls.lock().expected.pop_front() else { return Answer::Done };
        _ = report.send(Group::register(&self.calls, child, scratch));
        self.forks = self.forks.saturating_add(1);
        self.period = BUSY;
        self.next_count = self.next_count.min(Instant::now() + BUSY);
        Answer::Proceed
    }

    fn enforce_caps(&mut self) {
        let measure_scratch = Instant::now() >= self.next_measurement;
        let warm_parent = (self.forks > 0).then_some(self.first);
        let usage = census::take(Pid::from_child(&self.keeper), warm_parent, self.policy.caps.processes);
        for (&group, usage) in &usage {
            self.enforce_on(group, usage, measure_scratch);
        }
        self.period = if warm_parent.is_some() && usage.len() == 1 && usage == self.last_usage {
            IDLE
        } else if usage == self.last_usage {
            WAITING.min(self.period * 2)
        } else {
            BUSY
        };
        self.last_usage = usage;
        self.next_count = Instant::now() + self.period;
        if measure_scratch {
            self.next_measurement = Instant::now() + IDLE;
        }
    }

    fn enforce_on(&mut self, group: Pid, usage: &Usage, measure_scratch: bool) {
        let mut caps = self.policy.caps;
        let overfull = |folder: &Path| {
            let limit = self.policy.caps.scratch_mb;
            (measure_scratch && scratch::is_larger(folder, u64::from(limit) << 20)).then_some(Cap::Scratch(limit))
        };
        if group == self.first {
            caps.cpu += CPU_PER_FORK * self.forks;
            if let Some(cap) = usage.over(&caps).or_else(|| overfull(&self.policy.scratch)) {
                self.cap_hit.get_or_insert(cap);
                kill(group);
            }
            return;
        }
        let scratch = self.calls.lock().running.get(&group).map(|call| call.scratch.clone());
        let Some(scratch) = scratch else { return kill(group) };
        if let Some(cap) = usage.over(&caps).or_else(|| overfull(&scratch))
            && let Some(call) = self.calls.lock().running.remove(&group)
        {
            _ = call.over_cap.send(cap);
            kill(group);
        }
    }
}

fn signals_own_group(call: &Notification) -> bool {
    let group = match call.arguments[0] as i32 {
        0 => return true,
        -1 | i32::MIN => return false,
        negated @ ..0 => Pid::from_raw(-negated),
        pid => Pid::from_raw(pid).and_then(group_of),
    };
    group.is_some() && group == group_of(call.caller)
}

fn group_of(pid: Pid) -> Option<Pid> {
    // Kernel threads are in group 0, which rustix's `getpgid` does not expect.
    // SAFETY: takes and returns plain numbers.
    Pid::from_raw(unsafe { libc::getpgid(pid.as_raw_pid()) }.max(0))
}

fn kill(group: Pid) {
    _ = process::kill_process_group(group, Signal::KILL);
}

/// Waits until a descriptor can be read or is closed, and returns the events of each. Does not allocate.
pub fn poll(descriptors: [BorrowedFd; 2], timeout: Option<Duration>) -> [libc::c_short; 2] {
    let mut polled = descriptors.map(|fd| libc::pollfd { fd: fd.as_raw_fd(), events: libc::POLLIN, revents: 0 });
    let milliseconds = timeout.map_or(-1, |timeout| timeout.as_micros().div_ceil(1000) as libc::c_int);
    // SAFETY: the array holds two entries. After an interruption, no event is set.
    unsafe { libc::poll(polled.as_mut_ptr(), 2, milliseconds) };
    polled.map(|polled| polled.revents)
}
