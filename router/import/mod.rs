//! Skills from files: manifests, SKILL.md folders, tool lists, OpenAPI documents and archives.
//!
//! A bad file, or a bad tool in a list, becomes a [`Problem`] and never stops the others.

mod archive;
mod file;
mod openapi;
mod tool;
mod walk;

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::Serialize;

pub use self::archive::{archive, is_archive};
pub use self::file::read_file;
pub use self::tool::{tool, tools};
pub use self::walk::files;
use crate::error::Result;
use crate::skill::Skill;

/// A skill and where it was read.
#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    pub skill: Skill,
    pub file: PathBuf,
    pub line: usize,
    /// Where its code or its SKILL.md files are, if calling it needs any.
    pub folder: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// A skill was not loaded.
    Error,
    /// The skill was loaded.
    Warning,
}

/// Something wrong with a file.
#[derive(Clone, Debug, PartialEq, Serialize, utoipa::ToSchema)]
pub struct Problem {
    #[schema(value_type = String)]
    #[serde(serialize_with = "displayed")]
    pub file: PathBuf,
    pub line: Option<usize>,
    pub skill: Option<String>,
    pub severity: Severity,
    pub message: String,
}

/// serde refuses a path that is not UTF-8, and one odd file name must not fail a whole report.
fn displayed<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        let severity = if self.severity == Severity::Error { "error" } else { "warning" };
        let skill = self.skill.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
        write!(out, "{}{line}: {severity}: {skill}{}", self.file.display(), self.message)
    }
}

impl Found {
    /// A problem with this skill, at the place where it was read.
    pub fn problem(&self, severity: Severity, message: String) -> Problem {
        Problem {
            file: self.file.clone(),
            line: Some(self.line),
            skill: Some(self.skill.name.clone()),
            severity,
            message,
        }
    }
}

/// What was read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Import {
    pub skills: Vec<Found>,
    pub problems: Vec<Problem>,
}

/// Reads files, and folders downwards, on all cores. It fails only if a path does not exist.
pub fn read(paths: &[PathBuf]) -> Result<Import> {
    read_each(paths).map(Import::merge)
}

/// [`read`], for skills that join a registry, where what they depend on may be already.
pub fn read_for_registry(paths: &[PathBuf]) -> Result<Import> {
    read_each(paths).map(Import::join)
}

fn read_each(paths: &[PathBuf]) -> Result<Vec<Import>> {
    let (mut queue, mut seen) = (Vec::new(), HashSet::new());
    for path in paths {
        for file in files(path)? {
            if seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())) {
                queue.push((paths.contains(&file), file));
            }
        }
    }
    Ok(queue.par_iter().map(|(named, file)| read_file(file, *named)).collect())
}

impl Import {
    /// Joins the files of one catalog. Of two skills with one name the first stays. A dependency or fallback that is
    /// not among them is a warning.
    pub fn merge(parts: impl IntoIterator<Item = Import>) -> Import {
        let mut all = Import::join(parts);
        let by_name: HashMap<_, _> = all.skills.iter().map(|found| (found.skill.name.as_str(), &found.skill)).collect();
        for found in &all.skills {
            let unmet = unmet(&found.skill, |name| by_name.get(name).copied());
            all.problems.extend(unmet.into_iter().map(|message| found.problem(Severity::Warning, message)));
        }
        all
    }

    fn join(parts: impl IntoIterator<Item = Import>) -> Import {
        let mut all = Import::default();
        let mut places: HashMap<String, usize> = HashMap::new();
        for part in parts {
            all.problems.extend(part.problems);
            for found in part.skills {
                if let Some(first) = places.get(&found.skill.name).map(|&at| &all.skills[at]) {
                    let message =
                        format!("duplicate name: {}:{} has it too; rename one", first.file.display(), first.line);
                    all.problems.push(found.problem(Severity::Error, message));
                } else {
                    places.insert(found.skill.name.clone(), all.skills.len());
                    all.skills.push(found);
                }
            }
        }
        all
    }
}

fn unmet<'a>(skill: &Skill, find: impl Fn(&str) -> Option<&'a Skill>) -> Vec<String> {
    let dependencies = skill.dependencies.iter().filter_map(|(name, range)| match find(name) {
        None => Some(format!("its dependency `{name}` is not among these skills")),
        Some(other) if crate::skill::in_range(&other.version, range) => None,
        Some(other) => Some(format!("it depends on `{name}` {range}, and version {} is here", other.version)),
    });
    let fallback = skill.fallback.iter().filter(|name| find(name).is_none());
    dependencies.chain(fallback.map(|name| format!("its fallback `{name}` is not among these skills"))).collect()
}
