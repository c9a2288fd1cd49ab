//! Takes hidden paths out of granted ones.

use std::fs;
use std::path::{Path, PathBuf};

/// Other processes, kernel settings and raw disks: no grant reaches them, not even one of `/`.
const SYSTEM: [&str; 3] = ["/proc", "/sys", "/dev"];

/// Paths that no skill may see.
#[derive(Clone)]
pub struct Hidden(Vec<PathBuf>);

impl Hidden {
    pub fn new(paths: impl Iterator<Item = PathBuf>) -> Hidden {
        Hidden(paths.map(|path| resolve(&path)).chain(SYSTEM.map(PathBuf::from)).collect())
    }

    /// The real paths that cover `granted` and nothing hidden. Paths that do not exist are left out.
    ///
    /// Landlock and mounts can only allow, so a folder that holds something hidden is replaced by its other entries.
    pub fn subtract_from(&self, granted: &[PathBuf]) -> Vec<PathBuf> {
        let mut visible = Vec::new();
        let absolute = granted.iter().filter(|path| path.is_absolute());
        let mut undecided: Vec<PathBuf> = absolute.filter_map(|path| path.canonicalize().ok()).collect();
        while let Some(path) = undecided.pop() {
            if self.0.iter().any(|hidden| path.starts_with(hidden)) {
                continue;
            } else if self.0.iter().any(|hidden| hidden.starts_with(&path)) {
                let entries = fs::read_dir(&path).into_iter().flatten().flatten();
                undecided.extend(entries.map(|entry| entry.path()).filter(|path| !path.is_symlink()));
            } else {
                visible.push(path);
            }
        }
        visible.sort();
        visible.dedup();
        visible
    }
}

/// The real path that `path` has, or will have once it is created.
fn resolve(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let real = |known: &Path| Some(known.canonicalize().ok()?.join(path.strip_prefix(known).ok()?));
    path.ancestors().find_map(real).unwrap_or_else(|| path.clone())
}
