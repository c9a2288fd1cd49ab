//! The container runner, through podman's or docker's command line.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::Path;
use std::process::Stdio;

use tokio::process::Command;

use crate::output::{self, Printed};
use crate::visibility::Hidden;
use crate::{Config, Failure, FailureKind, Job, Outcome};

/// Both engines exit with this when they, and not the container, have failed.
const ENGINE_FAILED: i32 = 125;
/// 128 + SIGKILL, which is how a container ends when it runs out of memory.
const KILLED: i32 = 137;
/// Runs its arguments unless it reads a line first. The second run catches a container that was still being created.
const UNLESS_DISMISSED: &str = r#"read -r _ || { "$@"; sleep 2; "$@"; }"#;

pub async fn run(job: &Job, image: &str, config: &Config, hidden: &Hidden) -> Outcome {
    if image.is_empty() || image.starts_with('-') {
        return Err(Failure::unstarted(FailureKind::Crashed, format!("{image:?} is not an image's name")));
    }
    let (engine, global_options) = engine(config)?;
    let name = format!("skillroute-{:016x}", RandomState::new().hash_one(&job.trace_id));
    let options = options(job, &name, config, hidden)?;
    let mut dismiss = remove_when_dropped(engine, global_options, &name)?;
    let mut child = Command::new(engine)
        .args(global_options)
        .args(options)
        .arg(image)
        // Only their names are on the command line, which any user can read.
        .envs(&job.grants.env)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0)
        .kill_on_drop(true)
        .spawn()
        .map_err(|error| unsupported(format!("cannot run the container engine `{engine}`: {error}")))?;
    let streams = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
    let ((stdin, stdout), stderr) = streams.ok_or_else(|| io::Error::other("the engine has no pipes"))?;
    let printed = Printed::exchange(&job.request, stdin, stdout, stderr, config.output_kb).await?;
    let status = child.wait().await.map_err(|error| output::crashed(format!("was lost: {error}"), b""))?;
    if status.code().is_some() {
        _ = dismiss.write_all(b"\n");
    }
    match status.code() {
        Some(0) => printed.result(),
        // A container may exit with this code too, so the skill may have started.
        Some(ENGINE_FAILED) => {
            Err(Failure { kind: FailureKind::Unsupported, ..printed.failure(format!("cannot be run by {engine}")) })
        }
        Some(KILLED) => {
            Err(printed.failure(format!("was killed, likely at its cap of {} MB of memory", config.memory_mb)))
        }
        _ => Err(printed.failure(format!("ended with {status}"))),
    }
}

fn engine(config: &Config) -> Result<(&str, &[String]), Failure> {
    if let Some((engine, global_options)) = config.container_engine.split_first() {
        return Ok((engine, global_options));
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    let is_installed = |name: &&str| std::env::split_paths(&path).any(|folder| folder.join(name).is_file());
    let engine = ["podman", "docker"].into_iter().find(is_installed);
    Ok((engine.ok_or_else(|| unsupported("container skills need podman or docker, and neither is on PATH"))?, &[]))
}

fn options(job: &Job, name: &str, config: &Config, hidden: &Hidden) -> Result<Vec<String>, Failure> {
    let fixed = ["run", "--rm", "--interactive", "--read-only", "--cap-drop=ALL", "--security-opt=no-new-privileges"];
    let mut options = Vec::from(fixed.map(String::from));
    options.extend([
        "--log-driver=none".to_owned(),
        "--stop-timeout=0".to_owned(),
        "--ulimit=nofile=1024:1024".to_owned(),
        format!("--name={name}"),
        format!("--memory={}m", config.memory_mb),
        format!("--memory-swap={}m", config.memory_mb),
        format!("--pids-limit={}", config.processes),
        format!("--ulimit=cpu={0}:{0}", config.cpu_seconds),
        format!("--tmpfs=/tmp:rw,mode=1777,size={}m", config.scratch_mb),
    ]);
    if !job.grants.network {
        options.push("--network=none".to_owned());
    }
    // podman would pass these on by itself, with any password in them.
    for proxy in ["HTTP_PROXY", "HTTPS_PROXY", "FTP_PROXY", "http_proxy", "https_proxy", "ftp_proxy"] {
        if std::env::var_os(proxy).is_some() && !job.grants.env.contains_key(proxy) {
            options.push(format!("--env={proxy}="));
        }
    }
    for variable in job.grants.env.keys() {
        // To podman, `NAME*` means every variable that starts with NAME.
        if variable.is_empty() || variable.contains(['*', '=']) {
            return Err(unsupported(format!("{variable:?} is not a variable's name")));
        }
        options.push(format!("--env={variable}"));
    }
    let writable = hidden.subtract_from(&job.grants.write);
    let mut readable = hidden.subtract_from(&job.grants.read);
    readable.retain(|path| !writable.iter().any(|folder| path.starts_with(folder)));
    for (path, mode) in readable.iter().map(|path| (path, "ro")).chain(writable.iter().map(|path| (path, "rw"))) {
        options.push(volume(path, mode)?);
    }
    options.extend_from_slice(&config.container_options);
    Ok(options)
}

fn volume(path: &Path, mode: &str) -> Result<String, Failure> {
    let text = path.to_str().filter(|text| !text.contains(':'));
    let text =
        text.ok_or_else(|| unsupported(format!("{} cannot be mounted: its name has a colon", path.display())))?;
    Ok(format!("--volume={text}:{text}:{mode}"))
}

/// Killing the engine's client leaves its container running. So a shell waits on the returned pipe, and removes the
/// container if the pipe closes unwritten: on a timeout, on a cancellation, or when this process dies.
fn remove_when_dropped(engine: &str, global_options: &[String], name: &str) -> io::Result<io::PipeWriter> {
    let (wait, dismiss) = io::pipe()?;
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", UNLESS_DISMISSED, "sh", engine]).args(global_options).args(["rm", "--force", name]);
    let mut shell = shell.stdin(wait).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn()?;
    tokio::spawn(async move { shell.wait().await });
    Ok(dismiss)
}

fn unsupported(message: impl Into<String>) -> Failure {
    Failure::unstarted(FailureKind::Unsupported, message)
}
