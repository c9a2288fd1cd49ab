//! The command runner: a new confined process for each call.

use std::ffi::OsStr;
use std::io::{self, ErrorKind};

use serde_json::Value;
use tokio::net::unix::pipe;

use super::runtime::{Launch, Runtime};
use crate::output::Printed;
use crate::sandbox::Ending;
use crate::{Failure, FailureKind, Outcome};

pub async fn run(runtime: &Runtime, launch: Launch, command: &[String], request: &Value) -> Outcome {
    let Some((program, arguments)) = command.split_first() else {
        return Err(Failure::unstarted(FailureKind::Crashed, "the skill's command is empty"));
    };
    let (ending, printed) = run_to_end(runtime, launch, program.as_ref(), arguments, request).await?;
    if ending.is_success() { printed.result() } else { Err(printed.failure(ending)) }
}

/// Returns once every process has gone.
pub async fn run_to_end(
    runtime: &Runtime,
    launch: Launch,
    program: &OsStr,
    arguments: &[impl AsRef<OsStr>],
    request: &Value,
) -> Result<(Ending, Printed), Failure> {
    let ((its_stdin, stdin), (stdout, its_stdout), (stderr, its_stderr)) = (io::pipe()?, io::pipe()?, io::pipe()?);
    let stdin = pipe::Sender::from_owned_fd(stdin.into())?;
    let stdout = pipe::Receiver::from_owned_fd(stdout.into())?;
    let stderr = pipe::Receiver::from_owned_fd(stderr.into())?;
    let mut command = launch.command(program);
    command.args(arguments).stdin(its_stdin).stdout(its_stdout).stderr(its_stderr);
    // From here on only the warden holds the folders, so removing them never blocks the async runtime.
    let (policy, held) = (launch.policy.clone(), launch.held());
    drop(launch);
    let tree = runtime.sandbox.spawn(command, &policy, held).await.map_err(|error| cannot_start(program, error))?;
    let printed = Printed::exchange(request, stdin, stdout, stderr, runtime.config.output_kb).await?;
    Ok((tree.ended().await, printed))
}

pub fn cannot_start(program: &OsStr, error: io::Error) -> Failure {
    let advice = match error.kind() {
        ErrorKind::NotFound | ErrorKind::PermissionDenied => {
            "; it must be an executable file of the skill (written ./name), of the system, or under \
             `executor.runtimes`. So must the program on a script's #! line, which may not end in CRLF"
        }
        ErrorKind::InvalidInput | ErrorKind::ArgumentListTooLong => "",
        _ if error.raw_os_error() == Some(libc::ENOEXEC) => "; a script needs a #! line",
        _ => return error.into(),
    };
    Failure::unstarted(FailureKind::Crashed, format!("cannot run `{}`: {error}{advice}", program.display()))
}
