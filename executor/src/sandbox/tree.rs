//! Handles on confined processes. Dropping a handle kills what it stands for.

use std::collections::{HashMap, VecDeque};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io, thread};

use parking_lot::Mutex;
use rustix::process::{self, Pid, Signal};
use tokio::sync::{oneshot, watch};

use super::keeper::{self, Confinement};
use super::warden::Warden;
use super::{Cap, Policy};

/// How a confined process ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Status(ExitStatus),
    OverCap(Cap),
}

impl Ending {
    pub fn killed() -> Ending {
        Ending::Status(ExitStatus::from_raw(libc::SIGKILL))
    }

    pub fn is_success(self) -> bool {
        matches!(self, Ending::Status(status) if status.success())
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Ending::Status(status) if status.signal() == Some(libc::SIGXFSZ) => f.write_str("wrote too large a file"),
            Ending::Status(status) => write!(f, "ended with {status}"),
            Ending::OverCap(cap) => write!(f, "went over its cap of {cap}"),
        }
    }
}

/// A confined process and all that descends from it. The tree ends when that first process does.
pub struct Tree {
    lifeline: Arc<UnixStream>,
    calls: Arc<Mutex<Calls>>,
    ending: watch::Receiver<Option<Ending>>,
}

/// The process groups that a tree's first process forks on request. The warden caps each on its own.
#[derive(Default)]
pub struct Calls {
    /// In the order of the requests, which is the order of the forks.
    pub expected: VecDeque<(PathBuf, oneshot::Sender<Group>)>,
    pub running: HashMap<Pid, Running>,
}

pub struct Running {
    pub scratch: PathBuf,
    pub over_cap: oneshot::Sender<Cap>,
}

impl Tree {
    pub(super) async fn spawn(
        mut command: Command,
        confinement: Confinement,
        policy: Policy,
        held: impl Send + 'static,
    ) -> io::Result<Tree> {
        let (lifeline, keepers_end) = UnixStream::pair()?;
        keeper::install(&mut command, confinement, keepers_end);
        let (report_start, started) = oneshot::channel();
        let (report_ending, ending) = watch::channel(None);
        let tree = Tree { lifeline: Arc::new(lifeline), calls: Arc::default(), ending };
        let (lifeline, calls) = (tree.lifeline.clone(), tree.calls.clone());
        thread::Builder::new().name("skill-warden".to_owned()).spawn(move || {
            match Warden::start(command, lifeline, calls, policy) {
                Err(error) => _ = report_start.send(Err(error)),
                Ok(warden) => {
                    _ = report_start.send(Ok(()));
                    report_ending.send_replace(Some(warden.watch()));
                }
            }
            drop(held);
        })?;
        started.await.map_err(io::Error::other)??;
        Ok(tree)
    }

    /// Waits until every process has gone, and tells how the first one ended.
    pub async fn ended(&self) -> Ending {
        let mut ending = self.ending.clone();
        ending.wait_for(Option::is_some).await.ok().and_then(|ending| *ending).unwrap_or_else(Ending::killed)
    }

    pub fn has_ended(&self) -> bool {
        self.ending.borrow().is_some()
    }

    /// Sends `scratch` and three descriptors to the first process, which is to fork and give the child its own group.
    ///
    /// The warden sees that `setpgid`, so the group's id does not rest on the word of confined code.
    pub async fn fork(&self, control: impl AsFd, scratch: PathBuf, sent: [BorrowedFd<'_>; 3]) -> io::Result<Group> {
        let (report, group) = oneshot::channel();
        {
            let mut calls = self.calls.lock();
            keeper::send(control.as_fd(), scratch.as_os_str().as_encoded_bytes(), &sent)?;
            calls.expected.push_back((scratch, report));
        }
        tokio::select! {
            Ok(group) = group => Ok(group),
            ending = self.ended() => Err(io::Error::other(format!("its warm parent {ending}"))),
        }
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        _ = self.lifeline.shutdown(Shutdown::Write);
    }
}

/// The processes of one call that a [`Tree`] forked.
pub struct Group {
    leader: Pid,
    calls: Arc<Mutex<Calls>>,
    over_cap: oneshot::Receiver<Cap>,
}

impl Group {
    pub(super) fn register(calls: &Arc<Mutex<Calls>>, leader: Pid, scratch: PathBuf) -> Group {
        let (report, over_cap) = oneshot::channel();
        calls.lock().running.insert(leader, Running { scratch, over_cap: report });
        Group { leader, calls: calls.clone(), over_cap }
    }

    /// The cap for which the warden killed the group, if it did.
    pub fn cap_hit(&mut self) -> Option<Cap> {
        self.over_cap.try_recv().ok()
    }

    /// Kills the group. The future waits, for a second at most, until its processes have gone.
    pub fn kill(self) -> impl Future<Output = ()> {
        let leader = self.leader;
        drop(self);
        async move {
            for _ in 0..200 {
                if process::test_kill_process_group(leader).is_err() {
                    break;
                }
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // A group that the warden took out is dead already, and its id may be another's by now.
        if self.calls.lock().running.remove(&self.leader).is_some() {
            _ = process::kill_process_group(self.leader, Signal::KILL);
        }
    }
}
