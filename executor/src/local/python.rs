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

use rustix::net::{AddressFamily, SocketFlags, SocketType};
use serde::Deserialize;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;

use super::command::cannot_start;
use super::runtime::{Launch, Runtime};
use crate::sandbox::{Ending, Group, Policy, Scratch, Tree};
use crate::{Failure, Outcome, output};

/// A process that has imported one skill, under one set of grants.
pub struct Parent {
    tree: Tree,
    control: UnixStream,
    /// What a call may touch, but for its scratch folder.
    policy: Policy,
    /// Where calls' scratch folders go. The warden removes it.
    root: Weak<Scratch>,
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

        let printed = output::read_capped(printed, runtime.config.output_kb);
        tokio::pin!(printed);
        let printed = tokio::select! {
            Ok(_) = control.read_u8() => return Ok(Parent { tree, control, policy, root }),
            printed = &mut printed => printed?,
        };
        if control.read_u8().await.is_ok() {
            return Ok(Parent { tree, control, policy, root });
        }
        Err(match tree.ended().await {
            Ending::Status(status) if status.code().is_some() => output::crashed("cannot be imported", &printed),
            ending => output::crashed(format!("{ending} while it was imported"), &printed),
        })
    }

    pub fn has_ended(&self) -> bool {
        self.tree.has_ended()
    }

    pub async fn call(self: Arc<Self>, runtime: &Runtime, request: &Value) -> Outcome {
        let root = self.root.upgrade().ok_or_else(|| io::Error::other("its warm parent has ended"))?;
        let scratch = Scratch::new(root.path())?;
        let policy = Policy { scratch: scratch.path().to_owned(), ..self.policy.clone() };
        let mut call = Call { group: None, folders: Some((scratch, root)) };
        let (channel, its_channel) = StdUnixStream::pair()?;
        channel.set_nonblocking(true)?;
        let mut channel = UnixStream::from_std(channel)?;
        let (printed, its_output) = output_pipe()?;
        let ruleset = runtime.sandbox.ruleset(&policy)?;
        let sent = [its_channel.as_fd(), its_output.as_fd(), ruleset.as_fd()];
        let group = call.group.insert(self.tree.fork(&self.control, policy.scratch, sent).await?);
        drop((its_channel, its_output, ruleset));

        let cap_kb = runtime.config.output_kb;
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
        let ending = match (group.cap_hit(), report) {
            (Some(cap), _) => Ending::OverCap(cap),
            (None, Ok(Some(Report::Returned(value)))) => return Ok(value),
            (None, Ok(Some(Report::Failed(how)))) => return Err(output::crashed(how, b"")),
            (None, Ok(Some(Report::Ended(status)))) => Ending::Status(ExitStatus::from_raw(status)),
            (None, Ok(None)) => self.tree.ended().await,
            (None, Err(failure)) => return Err(failure),
        };
        // With the call's processes killed, the pipe closes, and its last words may explain the crash.
        drop(call);
        printed.as_mut().await;
        let printed = printed.take_output().and_then(Result::ok).unwrap_or_default();
        Err(output::crashed(format!("{ending} before it returned"), &printed))
    }
}

/// What a call leaves to clean up, however it ends.
struct Call {
    group: Option<Group>,
    folders: Option<(Scratch, Arc<Scratch>)>,
}

/// Kills at once, and leaves the waiting and the deleting to the background.
impl Drop for Call {
    fn drop(&mut self) {
        let (gone, folders) = (self.group.take().map(Group::kill), self.folders.take());
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move {
                futures::future::OptionFuture::from(gone).await;
                tokio::task::spawn_blocking(move || drop(folders));
            });
        }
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
