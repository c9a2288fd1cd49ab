//! The layout of the work folder.
//!
//! ```text
//! environments/KEY/    shared by executors, and kept over restarts
//! run/ID/              one executor's own, locked while it lives: unpacked code and scratch folders
//! run/ID/python/       the Python files that come with this crate
//! ```

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::environment;
use crate::sandbox::Scratch;

const PYTHON_FILES: [(&str, &str); 2] = [
    ("skillroute_parent.py", include_str!("../../python/skillroute_parent.py")),
    ("sitecustomize.py", include_str!("../../python/sitecustomize.py")),
];

pub struct Workspace {
    pub environments: PathBuf,
    pub python: PathBuf,
    own: Scratch,
    _lock: File,
}

impl Workspace {
    /// Also removes what executors that were killed have left.
    pub fn open(work_dir: &Path) -> io::Result<Workspace> {
        let (runs, environments) = (work_dir.join("run"), work_dir.join("environments"));
        fs::create_dir_all(&runs)?;
        fs::create_dir_all(&environments)?;
        // Keeps another executor from taking a new folder, not yet locked, for an abandoned one.
        let starting = File::open(&runs)?;
        starting.lock()?;
        for entry in fs::read_dir(&runs)? {
            remove_unless_locked(entry?.path());
        }
        environment::remove_stale(&environments)?;
        let own = Scratch::new(&runs)?;
        let lock = File::open(own.path())?;
        lock.lock()?;
        let python = own.path().join("python");
        fs::create_dir(&python)?;
        for (name, source) in PYTHON_FILES {
            fs::write(python.join(name), source)?;
        }
        Ok(Workspace { environments, python, own, _lock: lock })
    }

    pub fn new_folder(&self) -> io::Result<Scratch> {
        Scratch::new(self.own.path())
    }
}

/// Whoever uses a folder holds a lock on it, which ends with their process.
pub fn remove_unless_locked(folder: PathBuf) {
    if let Ok(lock) = File::open(&folder)
        && lock.try_lock().is_ok()
    {
        drop(Scratch::adopt(folder));
    }
}
