//! The executor's settings.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// The `executor` section of the configuration file. Caps apply to each call, over all of its processes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The interpreter for Python skills, 3.9 or newer: a path, or a name on `PATH`.
    pub python: PathBuf,
    /// Further folders that all local code may read and run, such as a Node.js installed outside `/usr`.
    /// The `bin` folder of each joins `PATH`.
    pub runtimes: Vec<PathBuf>,
    /// The container engine and its global options. If empty, `podman` or else `docker` from `PATH`.
    pub container_engine: Vec<String>,
    /// Further options for the engine's `run`.
    pub container_options: Vec<String>,
    /// Local and container calls at once. More are refused.
    pub max_jobs: usize,
    /// HTTP calls at once. More are refused.
    pub max_http_jobs: usize,
    pub memory_mb: u32,
    pub cpu_seconds: u32,
    /// Processes and threads.
    pub processes: u32,
    /// The size of a result, and separately of what a call prints.
    pub output_kb: u32,
    /// The size of a call's scratch folder, and of any one file that it writes elsewhere.
    pub scratch_mb: u32,
    /// Python skills kept imported. The one idle for longest makes room.
    pub warm_skills: usize,
    /// How long an unused Python skill stays imported.
    pub warm_seconds: u32,
    /// How long building a `requirements.txt` environment may take.
    pub build_seconds: u32,
    /// Confines as a kernel with this Landlock ABI would, so that skills behave alike on old and new machines.
    pub max_landlock_abi: Option<u8>,
}

impl Default for Config {
    fn default() -> Config {
        Config {
            python: "python3".into(),
            runtimes: Vec::new(),
            container_engine: Vec::new(),
            container_options: Vec::new(),
            // With five descriptors a local call and two an HTTP call, these fit the usual limit of 1,024.
            max_jobs: 64,
            max_http_jobs: 256,
            memory_mb: 512,
            cpu_seconds: 60,
            // Room for a thread pool or process pool with one worker a core.
            processes: 128,
            // About a million tokens: more than a model can be shown.
            output_kb: 4096,
            scratch_mb: 256,
            warm_skills: 32,
            warm_seconds: 300,
            build_seconds: 600,
            max_landlock_abi: None,
        }
    }
}
