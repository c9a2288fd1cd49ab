//! Which files under a folder may hold skills.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Code, Context, Result};

/// Files that make their folder one skill's own, in order of precedence.
const ANCHORS: [&str; 6] = ["skill.yaml", "skill.yml", "skill.json", "manifest.yaml", "manifest.yml", "skill.md"];
const EXTENSIONS: [&str; 5] = [".yaml", ".yml", ".json", ".jsonl", ".ndjson"];
const BUILD_FOLDERS: [&str; 6] = ["node_modules", "target", "__pycache__", "__macosx", "venv", "site-packages"];
/// Other programs' files that have a name and a description too.
#[rustfmt::skip]
const FOREIGN: [&str; 12] = [
    "package.json", "package-lock.json", "composer.json", "plugin.json", "marketplace.json", "server.json",
    "chart.yaml", "pubspec.yaml", "action.yml", "action.yaml", "environment.yml", "environment.yaml",
];

/// The file itself, or the files under a folder that may hold skills, sorted.
///
/// Links are followed. Hidden and build folders are left out, and so are the data files of a skill that has a folder of
/// its own. A folder that cannot be listed is returned itself, so that reading it reports why.
pub fn files(path: &Path) -> Result<Vec<PathBuf>> {
    let metadata = path.metadata().context(Code::NotFound, format!("cannot read skills from {}", path.display()))?;
    if !metadata.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    let mut pending = vec![(path.to_owned(), false)];
    while let Some((folder, inside_skill)) = pending.pop() {
        if !seen.insert(folder.canonicalize().unwrap_or_else(|_| folder.clone())) {
            continue;
        }
        let Ok((folders, files)) = list(&folder) else {
            found.push(folder);
            continue;
        };
        let anchor = files.iter().filter_map(|file| Some((anchor_rank(&lower_name(file))?, file))).min().map(|it| it.1);
        // Beside a manifest, YAML may be another skill; in the folder that the user gave, any file may be.
        let has_manifest = anchor.is_some_and(|anchor| !lower_name(anchor).ends_with(".md"));
        let inside_skill = inside_skill || anchor.is_some() && !(has_manifest && folder == path);
        let wanted = |file: &&PathBuf| {
            let name = lower_name(file);
            let candidate = may_hold_skills(&name) && anchor_rank(&name).is_none();
            Some(*file) == anchor || candidate && (!inside_skill || has_manifest && is_yaml(&name))
        };
        found.extend(files.iter().filter(wanted).cloned());
        pending.extend(folders.into_iter().rev().map(|inner| (inner, inside_skill)));
    }
    found.sort();
    Ok(found)
}

/// A folder's folders, sorted, and its files. A broken link counts as a file, and a pipe or a device as neither.
fn list(folder: &Path) -> std::io::Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    let (mut folders, mut files) = (Vec::new(), Vec::new());
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = lower_name(&path);
        match path.metadata() {
            _ if name.starts_with('.') => {}
            Ok(kind) if kind.is_dir() => folders.extend((!BUILD_FOLDERS.contains(&name.as_str())).then_some(path)),
            Ok(kind) if !kind.is_file() => {}
            _ => files.push(path),
        }
    }
    folders.sort();
    Ok((folders, files))
}

pub(super) fn lower_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Lower is preferred; `None` for a name that is no anchor. The name is in lower case.
pub(super) fn anchor_rank(name: &str) -> Option<usize> {
    ANCHORS.iter().position(|anchor| *anchor == name)
}

fn is_yaml(name: &str) -> bool {
    name.ends_with(".yaml") || name.ends_with(".yml")
}

pub(super) fn is_archive_name(name: &str) -> bool {
    [".zip", ".skill", ".tar", ".tar.gz", ".tgz"].iter().any(|extension| name.ends_with(extension))
}

pub(super) fn may_hold_skills(name: &str) -> bool {
    EXTENSIONS.iter().any(|extension| name.ends_with(extension)) && !FOREIGN.contains(&name)
}
