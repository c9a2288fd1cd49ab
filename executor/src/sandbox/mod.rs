//! Confinement for local code. It needs no namespace, no privilege and no helper program.
//!
//! ```text
//! executor ── warden thread    answers the system calls that seccomp passes on, and enforces the caps
//!    └─ keeper                 a fork, not confined: kills and reaps all below it when the executor lets go or dies
//!         └─ first process     Landlock, seccomp, resource limits, no capabilities
//!              └─ ...          cannot leave their process group, so one signal kills them all
//! ```

mod bpf;
mod census;
mod files;
mod keeper;
mod metadata;
mod notification;
mod scratch;
mod syscalls;
mod tree;
mod warden;

use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use tokio::sync::watch;

use crate::Config;
pub use census::Cap;
pub use scratch::Scratch;
pub use tree::{Ending, Group, Tree};

/// Landlock ABI 2 is the first under which a file can be moved between folders.
const OLDEST_ABI: u8 = 2;
const OLDEST_KERNEL: &str = "Linux 5.19";

/// What a tree of processes may touch.
#[derive(Clone)]
pub struct Policy {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// The writable folder whose size is capped.
    pub scratch: PathBuf,
    pub network: bool,
    pub caps: Caps,
}

/// What one process group may use.
#[derive(Clone, Copy)]
pub struct Caps {
    pub memory_mb: u32,
    pub cpu: Duration,
    pub processes: u32,
    pub scratch_mb: u32,
}

impl From<&Config> for Caps {
    fn from(config: &Config) -> Caps {
        let &Config { memory_mb, cpu_seconds, processes, scratch_mb, .. } = config;
        Caps { memory_mb, cpu: Duration::from_secs(cpu_seconds.into()), processes, scratch_mb }
    }
}

/// Proof that this system can confine local code, and the way to start it.
pub struct Sandbox {
    abi: u8,
    /// Each living tree holds a receiver.
    trees: watch::Sender<()>,
}

impl Sandbox {
    /// Confines one process for real, and says what is missing if that fails. Blocks.
    pub fn detect(config: &Config) -> Result<Sandbox, String> {
        let abi = files::kernel_abi().min(config.max_landlock_abi.unwrap_or(u8::MAX));
        if abi < OLDEST_ABI {
            return Err(format!(
                "it needs Landlock ABI {OLDEST_ABI} ({OLDEST_KERNEL} or newer, with `landlock` in \
                 /sys/kernel/security/lsm), and this system offers {}",
                if abi == 0 { "none".to_owned() } else { format!("ABI {abi}") }
            ));
        }
        if !Path::new("/proc/thread-self/children").exists() {
            return Err("it needs /proc, from a kernel built with CONFIG_PROC_CHILDREN".to_owned());
        }
        let sandbox = Sandbox { abi, trees: watch::Sender::new(()) };
        // Executing is the last step, so a program that is not found shows that every other step worked.
        let absent = Path::new("/proc/absent");
        let policy =
            Policy { read: vec![], write: vec![], scratch: absent.into(), network: false, caps: config.into() };
        match futures::executor::block_on(sandbox.spawn(Command::new(absent), &policy, ())) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(format!("the system refused Landlock or a seccomp filter with notifications: {error}"))
            }
            _ => Ok(sandbox),
        }
    }

    pub fn describe(&self) -> String {
        format!("Landlock ABI {}, seccomp and resource limits", self.abi)
    }

    /// Starts `command` under `policy`. `held` is dropped once the last of its processes has gone.
    pub async fn spawn(&self, command: Command, policy: &Policy, held: impl Send + 'static) -> io::Result<Tree> {
        let confinement = keeper::Confinement {
            ruleset: self.ruleset(policy)?,
            filter: bpf::compile(&syscalls::rules(self.abi, policy.network)),
            caps: policy.caps,
        };
        // A tuple drops its fields in order, so `emptied` waits for `held`.
        Tree::spawn(command, confinement, policy.clone(), (held, self.trees.subscribe())).await
    }

    /// The Landlock ruleset for `policy`, with which a confined process can narrow itself further.
    pub fn ruleset(&self, policy: &Policy) -> io::Result<OwnedFd> {
        files::ruleset(self.abi, policy)
    }

    /// Waits until no tree is left.
    pub async fn emptied(&self) {
        self.trees.closed().await;
    }
}
