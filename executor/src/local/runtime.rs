//! What local code finds around it: the system's programs and libraries, Python, and a few variables.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::{fmt, io};

use serde::Deserialize;
use tokio::sync::{OnceCell, Semaphore};

use super::Code;
use super::environment::Environment;
use super::workspace::Workspace;
use crate::sandbox::{Policy, Sandbox, Scratch};
use crate::visibility::Hidden;
use crate::{Config, Failure, FailureKind, Grants, output};

/// The parts of an installation prefix that programs need. Not all of it: applications live in `/usr/src`.
const PREFIX_PARTS: &str = "bin sbin lib lib32 lib64 libexec include share ssl pyvenv.cfg";
/// What the C library and language runtimes read under `/etc`. None of it names a user or holds a key.
const SETTINGS: &str = "ld.so.cache ld.so.conf ld.so.conf.d localtime timezone os-release mime.types fonts \
    apache2/mime.types httpd/conf/mime.types ssl/certs ssl/cert.pem ssl/openssl.cnf ca-certificates crypto-policies \
    pki/tls/certs pki/tls/openssl.cnf pki/ca-trust protocols services debian_version lsb-release";
/// What looking up a host's name reads under `/etc`.
const NETWORK_SETTINGS: &str = "hosts host.conf resolv.conf nsswitch.conf gai.conf";
const MACHINE_FACTS: &str = "/dev/zero /dev/random /dev/urandom /proc/cpuinfo /proc/meminfo /sys/devices/system/cpu";
const SYSTEM_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];
/// Environments built at once. Compiling a package can take every core.
const BUILDS: usize = 2;

/// All that starting confined code takes.
pub struct Runtime {
    pub sandbox: Sandbox,
    pub workspace: Workspace,
    pub config: Config,
    pub hidden: Hidden,
    pub build_slots: Semaphore,
    python: OnceCell<Result<Interpreter, String>>,
}

impl Runtime {
    pub fn new(sandbox: Sandbox, workspace: Workspace, config: &Config, hidden: &Hidden) -> Runtime {
        let (config, hidden) = (config.clone(), hidden.clone());
        Runtime { sandbox, workspace, config, hidden, build_slots: Semaphore::new(BUILDS), python: OnceCell::new() }
    }

    /// Looks for the interpreter on first use, so that a machine without one starts as quickly.
    pub async fn python(&self) -> Result<&Interpreter, Failure> {
        let find = || async {
            let name = self.config.python.clone();
            let found = tokio::task::spawn_blocking(move || Interpreter::find(&name)).await;
            found.unwrap_or_else(|error| Err(error.to_string()))
        };
        let found = self.python.get_or_init(find).await;
        found.as_ref().map_err(|reason| Failure::unstarted(FailureKind::Unsupported, reason))
    }
}

/// The real interpreter behind the configured name, which may be a shim.
#[derive(Deserialize)]
pub struct Interpreter {
    pub executable: PathBuf,
    prefixes: Vec<PathBuf>,
    version: (u32, u32),
}

impl Interpreter {
    const OLDEST: (u32, u32) = (3, 9);
    const DESCRIBE: &str = "import json, sys; print(json.dumps({'executable': sys.executable, \
                            'prefixes': [sys.prefix, sys.base_prefix], 'version': sys.version_info[:2]}))";

    /// Asks the interpreter about itself. Blocks.
    pub fn find(name: &Path) -> Result<Interpreter, String> {
        let unusable =
            |why: String| format!("Python skills cannot run (see `executor.python`): {} {why}", name.display());
        let answer = Command::new(name).args(["-I", "-c", Self::DESCRIBE]).stdin(Stdio::null()).output();
        let answer = answer.map_err(|error| unusable(format!("does not start: {error}")))?;
        let python: Interpreter = serde_json::from_slice(&answer.stdout)
            .map_err(|_| unusable(output::with_printed("is not a working Python 3".to_owned(), &answer.stderr)))?;
        if python.version < Self::OLDEST {
            return Err(unusable(format!("is older than {}.{}", Self::OLDEST.0, Self::OLDEST.1)));
        }
        Ok(python)
    }

    pub fn in_environment(&self, environment: Option<&Environment>) -> PathBuf {
        environment.map_or_else(|| self.executable.clone(), Environment::python)
    }
}

impl fmt::Display for Interpreter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Python {}.{} at {}", self.version.0, self.version.1, self.executable.display())
    }
}

/// The surroundings of one confined program.
pub struct Launch {
    pub policy: Policy,
    pub variables: BTreeMap<OsString, OsString>,
    /// The working directory.
    pub folder: PathBuf,
    /// Holds `policy.scratch`, and for a warm parent its calls' scratch folders.
    pub root: Arc<Scratch>,
    code: Option<Arc<Code>>,
}

impl Launch {
    /// The runtime and a scratch folder, with no skill's files.
    pub async fn bare(runtime: &Runtime, network: bool, virtual_environment: Option<&Path>) -> io::Result<Launch> {
        let root = Arc::new(runtime.workspace.new_folder()?);
        let scratch = root.path().join("tmp");
        std::fs::create_dir(&scratch)?;
        let python = runtime.python().await.ok();
        let mut read = runtime.hidden.subtract_from(&installed(&runtime.config, python, network));
        read.extend(MACHINE_FACTS.split(' ').map(PathBuf::from));
        read.push(runtime.workspace.python.clone());
        read.extend(virtual_environment.map(Path::to_owned));
        let path = (virtual_environment.map(|folder| folder.join("bin")).into_iter())
            .chain(runtime.config.runtimes.iter().map(|folder| folder.join("bin")))
            .chain(python.and_then(|python| python.executable.parent()).map(Path::to_owned))
            .chain(SYSTEM_PATH.map(PathBuf::from));
        let variables = [
            ("PATH", std::env::join_paths(path).map_err(io::Error::other)?),
            ("HOME", scratch.clone().into()),
            ("TMPDIR", scratch.clone().into()),
            ("USER", "skill".into()),
            ("LANG", "C.UTF-8".into()),
            ("PYTHONPATH", runtime.workspace.python.clone().into()),
        ];
        let caps = (&runtime.config).into();
        Ok(Launch {
            folder: scratch.clone(),
            policy: Policy { read, write: vec!["/dev/null".into()], scratch, network, caps },
            variables: variables.into_iter().map(|(name, value)| (name.into(), value)).collect(),
            root,
            code: None,
        })
    }

    /// A skill in its own folder, with what it was granted.
    pub async fn new(runtime: &Runtime, code: &Arc<Code>, grants: &Grants) -> io::Result<Launch> {
        let virtual_environment = code.environment.as_ref().map(|environment| environment.installed());
        let mut launch = Launch::bare(runtime, grants.network, virtual_environment.as_deref()).await?;
        launch.folder = code.folder.path().to_owned();
        launch.policy.read.push(launch.folder.clone());
        launch.policy.read.extend(runtime.hidden.subtract_from(&grants.read));
        launch.policy.write.extend(runtime.hidden.subtract_from(&grants.write));
        launch.variables.extend(grants.env.iter().map(|(name, value)| (name.into(), value.into())));
        launch.code = Some(code.clone());
        Ok(launch)
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.variables).current_dir(&self.folder);
        command
    }

    /// The folders that must stay for as long as the program's processes do.
    pub fn held(&self) -> impl Send + use<> {
        (self.root.clone(), self.code.clone())
    }
}

fn installed(config: &Config, python: Option<&Interpreter>, network: bool) -> Vec<PathBuf> {
    let python_prefixes = python.into_iter().flat_map(|python| &python.prefixes).map(PathBuf::as_path);
    let prefixes = ["/", "/usr", "/usr/local"].map(Path::new).into_iter().chain(python_prefixes);
    let programs = prefixes.flat_map(|prefix| PREFIX_PARTS.split(' ').map(|part| prefix.join(part)));
    let settings = SETTINGS.split(' ').chain(NETWORK_SETTINGS.split(' ').filter(|_| network));
    programs.chain(settings.map(|name| Path::new("/etc").join(name))).chain(config.runtimes.clone()).collect()
}
