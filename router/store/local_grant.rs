//! Grants to skills that are files, and so have no registration to hold them.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Record;
use crate::skill::Permissions;

/// What an admin granted to a skill in a `--skills` folder. It holds for that file alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LocalGrant {
    pub name: String,
    pub file: PathBuf,
    pub grants: Permissions,
}

impl LocalGrant {
    pub fn key_for(name: &str, file: &Path) -> String {
        format!("{name} {}", Self::anchored(file).display())
    }

    /// One spelling of a path: absolute, and without `..`. Links stay, so a grant outlasts a deployment that swaps one.
    pub fn anchored(path: &Path) -> PathBuf {
        let mut plain = PathBuf::new();
        for part in std::path::absolute(path).as_deref().unwrap_or(path).components() {
            if part != Component::ParentDir || !plain.pop() {
                plain.push(part);
            }
        }
        plain
    }
}

impl Record for LocalGrant {
    const KIND: &str = "local_grant";
    const FOLLOWED: bool = true;

    fn key(&self) -> String {
        Self::key_for(&self.name, &self.file)
    }
}
