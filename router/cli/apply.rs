//! `skillroute skills apply`: publishing what some files and folders hold.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use reqwest::Method;
use serde::Serialize;
use serde_json::{Value, json};
use skillroute_executor::Bundle;

use super::client::Client;
use super::output::{Output, cell, items};
use super::{skills, verdict};
use crate::error::{Code, Context, Error, Result};
use crate::import::{self, Found, Problem, Severity};
use crate::registry::{Submission, SubmitOptions};
use crate::skill::Skill;

#[derive(Default, Serialize)]
struct Report {
    /// Files that could not be read.
    problems: Vec<Problem>,
    /// The registry's answer for each skill, or its `name` and `error`.
    skills: Vec<Value>,
    /// After `--bulk`, the registry's overlap groups.
    #[serde(skip_serializing_if = "Option::is_none")]
    overlaps: Option<Value>,
}

/// One skill to send. Its files are read only when its turn comes.
enum Upload {
    Archive(Vec<u8>),
    Found(Box<Found>),
}

pub(super) async fn run(
    client: &Client,
    paths: &[PathBuf],
    options: &SubmitOptions,
    output: Output,
) -> Result<ExitCode> {
    let mut report = Report::default();
    let uploads = gather(paths, &mut report)?;
    if uploads.is_empty() && report.problems.is_empty() {
        return Err(Code::InvalidRequest.error("no skill was found there"));
    }
    for (name, upload) in in_dependency_order(uploads) {
        let sent =
            async { client.json(client.request(Method::POST, &["skills"]).query(options).body(upload.body()?)).await };
        report.skills.push(match sent.await {
            Err(error @ Error { code: Code::Unavailable | Code::Unauthenticated, .. }) => return Err(error),
            answer => answer.unwrap_or_else(|error| json!({"name": name, "error": error})),
        });
    }
    if options.bulk {
        report.overlaps = Some(client.get(&["overlaps"], &()).await?);
    }
    output.show(&report, |report| describe(report, options.dry_run));
    Ok(verdict(report.problems.is_empty() && report.skills.iter().all(|answer| answer["error"].is_null())))
}

/// Each skill's name, the names that it needs, and itself.
fn gather(paths: &[PathBuf], report: &mut Report) -> Result<Vec<(String, Vec<String>, Upload)>> {
    let needs = |skill: &Skill| skill.dependencies.keys().chain(&skill.fallback).cloned().collect();
    let (mut uploads, mut sources) = (Vec::new(), Vec::new());
    for path in paths {
        match std::fs::read(path).ok().filter(|bytes| import::is_archive(bytes)) {
            Some(bytes) => {
                let skill = Submission::read(&bytes).context(Code::InvalidSkill, path.display())?.skill;
                uploads.push((skill.name.clone(), needs(&skill), Upload::Archive(bytes)));
            }
            None => sources.push(path.clone()),
        }
    }
    let read = import::read(&sources)?;
    report.problems = read.problems.into_iter().filter(|problem| problem.severity == Severity::Error).collect();
    uploads.extend(
        read.skills
            .into_iter()
            .map(|found| (found.skill.name.clone(), needs(&found.skill), Upload::Found(found.into()))),
    );
    Ok(uploads)
}

/// Each skill after those that it needs. Skills in a cycle come in any order, for the registry to refuse.
fn in_dependency_order(uploads: Vec<(String, Vec<String>, Upload)>) -> Vec<(String, Upload)> {
    let mut stack: Vec<_> = uploads.iter().rev().map(|(name, ..)| (name.clone(), None)).collect();
    let mut waiting: HashMap<_, _> = uploads.into_iter().map(|(name, needs, upload)| (name, (needs, upload))).collect();
    let mut ordered = Vec::new();
    while let Some((name, ready)) = stack.pop() {
        if let Some(upload) = ready {
            ordered.push((name, upload));
        } else if let Some((needs, upload)) = waiting.remove(&name) {
            stack.push((name, Some(upload)));
            stack.extend(needs.into_iter().map(|need| (need, None)));
        }
    }
    ordered
}

impl Upload {
    fn body(self) -> Result<Vec<u8>> {
        match self {
            Self::Archive(bytes) => Ok(bytes),
            Self::Found(found) => match &found.folder {
                Some(folder) => pack(&found.skill, &found.file, folder).context(Code::InvalidSkill, folder.display()),
                None => Ok(json!(found.skill).to_string().into_bytes()),
            },
        }
    }
}

/// A tar of the files that the skill would get here, with its manifest under a name that the registry looks for first.
fn pack(skill: &Skill, file: &Path, folder: &Path) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    let staged = tempfile::tempdir()?;
    Bundle::from_dir(folder)?.unpack(staged.path())?;
    if !file.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("skill")) {
        std::fs::write(staged.path().join("skill.yaml"), json!(skill).to_string())?;
    }
    let mut tar = tar::Builder::new(Vec::new());
    // A SKILL.md without a name takes its folder's.
    tar.append_dir_all(folder.canonicalize()?.file_name().unwrap_or("skill".as_ref()), staged.path())?;
    Ok(tar.into_inner()?)
}

fn describe(report: &Report, dry_run: bool) -> String {
    let mut lines: Vec<_> = report.problems.iter().map(Problem::to_string).collect();
    for answer in &report.skills {
        let (name, version) = (cell(&answer["name"]), cell(&answer["version"]));
        let pending = skills::pending(answer).map(|pending| format!(" ({pending})")).unwrap_or_default();
        let error = &answer["error"];
        lines.push(match answer["created"].as_bool() {
            Some(true) => format!("{name} {version}: registered{pending}"),
            Some(false) if dry_run => format!("{name} {version}: passes"),
            Some(false) if answer["stable"] == answer["version"] => format!("{name} {version}: unchanged"),
            Some(false) => format!("{name} {version}: unchanged, and not the stable version{pending}"),
            None => format!("{name}: refused: {}", cell(&error["message"])),
        });
        let takes = items(&answer["takes"]).chain(items(&error["takes"]));
        lines.extend(takes.map(|it| format!("  would take from {}: {}", cell(&it["skill"]), it["example"])));
        lines.extend(skills::replays(answer));
    }
    lines.extend(report.overlaps.as_ref().map(|answer| format!("\n{}", skills::overlaps(answer))));
    lines.join("\n")
}
