//! The virtual environment of a skill that has a `requirements.txt`: built once for its content, in the sandbox.
//!
//! ```text
//! KEY/          every user holds a shared lock on it
//! KEY/lock      the builder holds this
//! KEY/venv/     the only place where the build may write
//! KEY/built     names the interpreter that it was built for; written last
//! ```

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::AbortHandle;

use super::runtime::{Launch, Runtime};
use super::{command, workspace};
use crate::sandbox::{Caps, Scratch};
use crate::{Bundle, Failure, FailureKind};

const REQUIREMENTS: &str = "requirements.txt";
/// An environment that no executor has loaded for this long is removed at the next start.
const STALE_AFTER: Duration = Duration::from_secs(30 * 24 * 3600);
/// Compilers, and wheels such as PyTorch's, need far more than a call does.
const BUILD_MEMORY_MB: u32 = 4096;
const BUILD_SCRATCH_MB: u32 = 16_384;
/// How pip reaches an index, beside its own `PIP_*` variables.
const NETWORK_VARIABLES: [&str; 6] =
    ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE"];

pub struct Environment {
    folder: PathBuf,
    /// The files that the key covers. A shared environment must not depend on any other.
    source: Arc<Bundle>,
    in_use: File,
    retired: AtomicBool,
    build: Mutex<Option<Build>>,
}

struct Build {
    task: AbortHandle,
    result: watch::Receiver<Option<Result<(), Failure>>>,
}

impl Environment {
    /// The environment that `bundle` asks for, not yet built.
    pub fn of(bundle: &Bundle, runtime: &Runtime) -> io::Result<Option<Environment>> {
        let Some(requirements) = bundle.get(REQUIREMENTS) else { return Ok(None) };
        let text = String::from_utf8_lossy(requirements);
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
        let lines: Vec<&str> = lines.filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
        if lines.is_empty() {
            return Ok(None);
        }
        let mut source = Bundle::default();
        if lines.iter().any(|line| may_name_a_file(line, bundle)) {
            source = bundle.clone();
        } else {
            source.insert(REQUIREMENTS, requirements.to_vec(), false).map_err(io::Error::other)?;
        }
        // Half of the digest: scripts in the environment name this path in a `#!` line of limited length.
        let folder = runtime.workspace.environments.join(&source.digest()[..32]);
        fs::create_dir_all(&folder)?;
        let in_use = File::open(&folder)?;
        in_use.lock_shared()?;
        in_use.set_modified(SystemTime::now())?;
        Ok(Some(Environment { folder, source: source.into(), in_use, retired: false.into(), build: Mutex::default() }))
    }

    pub fn installed(&self) -> PathBuf {
        self.folder.join("venv")
    }

    pub fn python(&self) -> PathBuf {
        self.installed().join("bin/python")
    }

    /// Starts the build if none has succeeded or is running. It goes on after the caller gives up.
    pub async fn wait_until_built(&self, runtime: &Arc<Runtime>, patience: Duration) -> Result<(), Failure> {
        let mut result = self.current_build(runtime);
        // A little short of the job's timeout, so that the caller learns what it was waiting for.
        match tokio::time::timeout(patience.mul_f32(0.95), result.wait_for(Option::is_some)).await {
            Ok(Ok(result)) => result.clone().unwrap_or(Ok(())),
            _ => Err(Failure::unstarted(FailureKind::Transient, "the skill's requirements are still being installed")),
        }
    }

    /// Has the environment removed when this is dropped, unless other code uses it.
    pub fn retire(&self) {
        self.retired.store(true, Ordering::Relaxed);
    }

    pub fn stop_building(&self) {
        if let Some(build) = self.build.lock().take() {
            build.task.abort();
        }
    }

    fn current_build(&self, runtime: &Arc<Runtime>) -> watch::Receiver<Option<Result<(), Failure>>> {
        let mut current = self.build.lock();
        current.take_if(|build| matches!(*build.result.borrow(), Some(Err(_))));
        let start = || {
            let (report, result) = watch::channel(None);
            let (runtime, folder, source) = (runtime.clone(), self.folder.clone(), self.source.clone());
            let task = tokio::spawn(async move { report.send_replace(Some(build(&runtime, folder, source).await)) });
            Build { task: task.abort_handle(), result }
        };
        current.get_or_insert_with(start).result.clone()
    }
}

impl Drop for Environment {
    fn drop(&mut self) {
        self.stop_building();
        if *self.retired.get_mut() && self.in_use.unlock().is_ok() {
            workspace::remove_unless_locked(self.folder.clone());
        }
    }
}

pub fn remove_stale(environments: &Path) -> io::Result<()> {
    for entry in fs::read_dir(environments)? {
        let entry = entry?;
        let loaded = entry.metadata().and_then(|folder| folder.modified());
        if loaded.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > STALE_AFTER)) {
            workspace::remove_unless_locked(entry.path());
        }
    }
    Ok(())
}

/// True for `-r more.txt`, `./vendor/package` and `package.whl`; false for names, versions, URLs and hashes.
fn may_name_a_file(line: &str, bundle: &Bundle) -> bool {
    let requirement = line.split(" #").next().unwrap_or(line);
    let is_remote = |word: &str| word.contains("://") && !word.contains("file:");
    let is_option = |word: &str| word.starts_with('-') && !word.starts_with("--hash");
    (requirement.split_whitespace().filter(|word| !is_remote(word)))
        .any(|word| is_option(word) || word.starts_with('.') || word.contains('/') || bundle.get(word).is_some())
}

async fn build(runtime: &Runtime, folder: PathBuf, source: Arc<Bundle>) -> Result<(), Failure> {
    let python = runtime.python().await?;
    let (marker, venv) = (folder.join("built"), folder.join("venv"));
    let lock = File::create(folder.join("lock"))?;
    while let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    if fs::read_to_string(&marker).is_ok_and(|built_for| built_for == python.to_string()) {
        return Ok(());
    }
    let _slot = runtime.build_slots.acquire().await;
    let emptied = venv.clone();
    let empty = move || {
        drop(Scratch::adopt(emptied.clone()));
        fs::create_dir(emptied)
    };
    tokio::task::spawn_blocking(empty).await.map_err(io::Error::from)??;
    let steps = async {
        step(runtime, &venv, &source, &python.executable, &["-m", "venv", &venv.to_string_lossy()]).await?;
        let install =
            ["-m", "pip", "install", "--quiet", "--no-input", "--no-cache-dir", "--requirement", REQUIREMENTS];
        step(runtime, &venv, &source, &venv.join("bin/python"), &install).await
    };
    let limit = Duration::from_secs(runtime.config.build_seconds.into());
    tokio::time::timeout(limit, steps).await.map_err(|_| not_built(format!("that took more than {limit:?}")))??;
    Ok(fs::write(marker, python.to_string())?)
}

/// Runs Python in a copy of `source`, with the network and pip's settings, and with none of the skill's grants.
async fn step(
    runtime: &Runtime,
    venv: &Path,
    source: &Arc<Bundle>,
    python: &Path,
    arguments: &[&str],
) -> Result<(), Failure> {
    let mut launch = Launch::bare(runtime, true, Some(venv)).await?;
    launch.folder.push("source");
    let (source, folder) = (source.clone(), launch.folder.clone());
    tokio::task::spawn_blocking(move || source.unpack(&folder)).await.map_err(io::Error::from)??;
    launch.policy.write.push(venv.to_owned());
    let cpu = Duration::from_secs(runtime.config.build_seconds.into());
    launch.policy.caps = Caps { memory_mb: BUILD_MEMORY_MB, scratch_mb: BUILD_SCRATCH_MB, cpu, processes: 256 };
    let settings = pip_settings();
    let named = settings.iter().flat_map(|(_, value)| value.split_whitespace()).map(PathBuf::from);
    launch.policy.read.extend(runtime.hidden.subtract_from(&named.chain(["/etc/pip.conf".into()]).collect::<Vec<_>>()));
    launch.variables.extend(settings.into_iter().map(|(name, value)| (name.into(), value.into())));
    // Without `-I`, a skill's own `venv.py` or `pip.py` would be run in place of Python's.
    let arguments: Vec<&str> = ["-I"].iter().chain(arguments).copied().collect();
    match command::run_to_end(runtime, launch, python.as_os_str(), &arguments, &Value::Null).await {
        Ok((ending, _)) if ending.is_success() => Ok(()),
        Ok((ending, printed)) => Err(not_built(printed.last_words(format!("`python -m {}` {ending}", arguments[2])))),
        Err(failure) => Err(not_built(failure.message)),
    }
}

/// The executor's own settings for pip, so that a build uses the same index as its operator does.
fn pip_settings() -> Vec<(String, String)> {
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let is_for_pip = |name: &str| name.starts_with("PIP_") || NETWORK_VARIABLES.contains(&name.to_uppercase().as_str());
    let home = std::env::home_dir().unwrap_or_default();
    let file = [".config/pip/pip.conf", ".pip/pip.conf"].iter().map(|path| home.join(path)).find(|path| path.is_file());
    let file = file.map(|path| ("PIP_CONFIG_FILE".to_owned(), path.to_string_lossy().into_owned()));
    file.into_iter().chain(variables.filter(|(name, _)| is_for_pip(name))).collect()
}

fn not_built(why: String) -> Failure {
    Failure::unstarted(FailureKind::Crashed, format!("the skill's {REQUIREMENTS} cannot be installed: {why}"))
}
