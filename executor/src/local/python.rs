//! The Python runner: a confined parent imports the skill once, and forks for each call.
//!
//! The other side of this conversation is `python/skillroute_parent.py`. It runs beside the skill's code, so
//! nothing that it says is trusted.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream as StdUnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::net::{AddressFamily, RecvFlags, SocketFlags, SocketType};
use serde::Deserialize;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;
use tokio::sync::oneshot;

use super::command::cannot_start;
use super::runtime::{Launch, Runtime};
use crate::sandbox::{Cap, Ending, Group, Policy, Scratch, Tree};
use crate::{Failure, Outcome, output};

/// How long a child that was forked ahead waits. A skill that is called less often does not miss the 2 ms that it saves.
const SPARE_LIFE: Duration = Duration::from_secs(1);

/// Claims the spare child, by saying where to send it.
type Offer = oneshot::Sender<oneshot::Sender<Child>>;

/// A process that has imported one skill, under one set of grants.
pub struct Parent {
    tree: Tree,
    control: UnixStream,
    /// What a call may touch, but for its scratch folder.
    policy: Policy,
    /// Where calls' scratch folders go. The warden removes it.
    root: Weak<Scratch>,
    spare: Mutex<Option<Offer>>,
}

/// One line from a call's process, or from the parent once that process has ended.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Report {
    Returned(Value),
    Failed(String),
    /// A wait status.
    Ended(i32),
}

impl Parent {
    pub async fn start(
        runtime: &Runtime,
        launch: Launch,
        python: &Path,
        module: &str,
        function: &str,
    ) -> Result<Parent, Failure> {
        let (mut control, its_control) = control_socket()?;
        let (printed, its_output) = output_pipe()?;
        let mut command = launch.command(python);
        command.arg(runtime.workspace.python.join("skillroute_parent.py")).args([module, function]);
        command.stdin(its_control).stdout(its_output.try_clone()?).stderr(its_output);

        let (mut policy, root, held) = (launch.policy.clone(), Arc::downgrade(&launch.root), launch.held());
        let mut own_policy = policy.clone();
        own_policy.write.push(launch.root.path().to_owned());
        // Calls may read what the import wrote.
        policy.read.push(policy.scratch.clone());
        drop(launch);
        let spawned = runtime.sandbox.spawn(command, &own_policy, held).await;
        let tree = spawned.map_err(|error| cannot_start(python.as_os_str(), error))?;

        // The parent closes its output before it says that it is ready, unless the import left a process that holds it.
        let printed = tokio::select! {
            Ok(_) = control.read_u8() => None,
            printed = output::read_capped(printed, runtime.config.output_kb) => Some(printed?),
        };
        match printed {
            Some(printed) if control.read_u8().await.is_err() => Err(import_failure(tree.ended().await, &printed)),
            _ => Ok(Parent { tree, control, policy, root, spare: Mutex::default() }),
        }
    }

    /// Its socket closes as it dies, which is a moment before the warden says so.
    pub fn has_ended(&self) -> bool {
        let waiting = rustix::net::recv(&self.control, &mut [0], RecvFlags::PEEK | RecvFlags::DONTWAIT);
        self.tree.has_ended() || matches!(waiting, Ok((0, _)))
    }

    pub async fn call(self: Arc<Self>, runtime: &Arc<Runtime>, request: &Value) -> Outcome {
        let (claim, spare) = oneshot::channel();
        if let Some(offer) = self.spare.lock().replace(self.clone().fork_spare(runtime.clone())) {
            _ = offer.send(claim);
        } else {
            drop(claim);
        }
        let child = match spare.await {
            Ok(child) => child,
            Err(_) => self.fork(runtime).await?,
        };
        child.call(request, runtime.config.output_kb, &self.tree).await
    }

    /// Forks ahead for the next call, so that a busy skill's calls do not wait for a fork.
    fn fork_spare(self: Arc<Self>, runtime: Arc<Runtime>) -> Offer {
        let (offer, claimed): (Offer, _) = oneshot::channel();
        tokio::spawn(tokio::time::timeout(SPARE_LIFE, async move {
            let child = self.fork(&runtime).await.ok()?;
            drop((self, runtime));
            claimed.await.ok()?.send(child).ok()
        }));
        offer
    }

    async fn fork(&self, runtime: &Runtime) -> io::Result<Child> {
        let root = self.root.upgrade().ok_or_else(|| io::Error::other("its warm parent has ended"))?;
        let scratch = Scratch::new(root.path())?;
        let policy = Policy { scratch: scratch.path().to_owned(), ..self.policy.clone() };
        let (channel, its_channel) = StdUnixStream::pair()?;
        channel.set_nonblocking(true)?;
        let channel = UnixStream::from_std(channel)?;
        let (printed, its_output) = output_pipe()?;
        let ruleset = runtime.sandbox.ruleset(&policy)?;
        let sent = [its_channel.as_fd(), its_output.as_fd(), ruleset.as_fd()];
        let group = self.tree.fork(&self.control, policy.scratch, sent).await?;
        Ok(Child { channel, printed, remains: Remains(Some((group, scratch, root))) })
    }
}

/// A fork of the parent that waits for its one request.
struct Child {
    channel: UnixStream,
    printed: pipe::Receiver,
    remains: Remains,
}

impl Child {
    async fn call(self, request: &Value, cap_kb: u32, tree: &Tree) -> Outcome {
        let Child { mut channel, printed, mut remains } = self;
        let printed = futures::future::maybe_done(output::read_capped(printed, cap_kb));
        tokio::pin!(printed);
        let flooded = async {
            printed.as_mut().await;
            match printed.as_mut().output_mut() {
                Some(Err(flood)) => flood.clone(),
                _ => std::future::pending().await,
            }
        };
        let report = tokio::select! {
            report = converse(&mut channel, request, cap_kb) => report,
            flood = flooded => return Err(flood),
        };
        let ending = match (remains.cap_hit(), report) {
            (Some(cap), _) => Ending::OverCap(cap),
            (None, Ok(Some(Report::Returned(value)))) => return Ok(value),
            (None, Ok(Some(Report::Failed(how)))) => return Err(output::crashed(how, b"")),
            (None, Ok(Some(Report::Ended(status)))) => Ending::Status(ExitStatus::from_raw(status)),
            (None, Ok(None)) => tree.ended().await,
            (None, Err(failure)) => return Err(failure),
        };
        // With the call's processes killed, the pipe closes, and its last words may explain the crash.
        drop(remains);
        printed.as_mut().await;
        let printed = printed.take_output().and_then(Result::ok).unwrap_or_default();
        Err(output::crashed(format!("{ending} before it returned"), &printed))
    }
}

/// What a call leaves to clean up, however it ends: its processes, its scratch folder, and the folder around that.
struct Remains(Option<(Group, Scratch, Arc<Scratch>)>);

impl Remains {
    fn cap_hit(&mut self) -> Option<Cap> {
        self.0.as_mut()?.0.cap_hit()
    }
}

/// Kills at once, and leaves the waiting and the deleting to the background.
impl Drop for Remains {
    fn drop(&mut self) {
        if let (Some((group, scratch, root)), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            let gone = group.kill();
            runtime.spawn(async move {
                gone.await;
                tokio::task::spawn_blocking(move || drop((scratch, root)));
            });
        }
    }
}

fn import_failure(ending: Ending, printed: &[u8]) -> Failure {
    match ending {
        Ending::Status(status) if status.code().is_some() => output::crashed("cannot be imported", printed),
        _ => output::crashed(format!("{ending} while it was imported"), printed),
    }
}

/// Sends the request and reads one report. `None` means that the parent has gone.
async fn converse(channel: &mut UnixStream, request: &Value, cap_kb: u32) -> Result<Option<Report>, Failure> {
    let cap = u64::from(cap_kb) << 10;
    // If the process has died, the report says how.
    _ = channel.write_all(format!("{request}\n").as_bytes()).await;
    let mut line = Vec::new();
    _ = BufReader::new(channel.take(cap)).read_until(b'\n', &mut line).await;
    match line.last() {
        Some(b'\n') => serde_json::from_slice(&line)
            .map_err(|error| output::crashed(format!("returned a result that cannot be read ({error})"), b"")),
        _ if line.len() as u64 == cap => Err(output::over_cap(cap_kb)),
        _ => Ok(None),
    }
}

/// Keeps each message whole, together with its descriptors.
fn control_socket() -> io::Result<(UnixStream, OwnedFd)> {
    let (ours, theirs) =
        rustix::net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
    let ours = StdUnixStream::from(ours);
    ours.set_nonblocking(true)?;
    Ok((UnixStream::from_std(ours)?, theirs))
}

fn output_pipe() -> io::Result<(pipe::Receiver, io::PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    Ok((pipe::Receiver::from_owned_fd(reader.into())?, writer))
}
