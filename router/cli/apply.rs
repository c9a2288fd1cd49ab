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
use crate::registry::SubmitOptions;
use crate::skill::Skill;

#[derive(Default, Serialize)]
struct Report {
    /// What is wrong with the files. After an error, a skill was not sent.
    problems: Vec<Problem>,
    /// The registry's answer for each skill, or its `name` and `error`.
    skills: Vec<Value>,
    /// After `--bulk`, the registry's overlap groups.
    #[serde(skip_serializing_if = "Option::is_none")]
    overlaps: Option<Value>,
}

/// One skill to send. A folder's files are read only when its turn comes.
struct Upload {
    found: Found,
    archive: Option<Vec<u8>>,
}

pub(super) async fn run(
    client: &Client,
    paths: &[PathBuf],
    options: &SubmitOptions,
    output: Output,
) -> Result<ExitCode> {
    let mut report = Report::default();
    let uploads = gather(paths, &mut report.problems)?;
    let all_read = report.problems.iter().all(|problem| problem.severity == Severity::Warning);
    if uploads.is_empty() && all_read {
        return Err(Code::InvalidRequest.error("no skill was found there"));
    }
    for upload in in_dependency_order(uploads) {
        let name = upload.found.skill.name.clone();
        report.skills.push(match upload.send(client, options).await {
            Err(error @ Error { code: Code::Unavailable | Code::Unauthenticated, .. }) => return Err(error),
            answer => answer.unwrap_or_else(|error| json!({"name": name, "error": error})),
        });
    }
    if options.bulk {
        report.overlaps = Some(client.get(&["overlaps"], &()).await?);
    }
    output.show(&report, |report| describe(report, options.dry_run));
    Ok(verdict(all_read && report.skills.iter().all(|answer| answer["error"].is_null())))
}

fn gather(paths: &[PathBuf], problems: &mut Vec<Problem>) -> Result<Vec<Upload>> {
    let (mut uploads, mut sources) = (Vec::new(), Vec::new());
    for path in paths {
        match std::fs::read(path).ok().filter(|bytes| import::is_archive(bytes)) {
            Some(bytes) => {
                let (skill, warnings, _) = import::archive(&bytes).context(Code::InvalidSkill, path.display())?;
                let found = Found { skill, file: path.clone(), line: 1, folder: None };
                let warning = |message| Problem { line: None, ..found.problem(Severity::Warning, message) };
                problems.extend(warnings.into_iter().map(warning));
                uploads.push(Upload { found, archive: Some(bytes) });
            }
            None => sources.push(path.clone()),
        }
    }
    let read = import::read_for_registry(&sources)?;
    problems.extend(read.problems);
    uploads.extend(read.skills.into_iter().map(|found| Upload { found, archive: None }));
    Ok(uploads)
}

/// Each skill after those that it needs, and several versions of one skill from the lowest up. Skills in a cycle come
/// in any order, for the registry to refuse.
fn in_dependency_order(uploads: Vec<Upload>) -> Vec<Upload> {
    let mut stack: Vec<_> = uploads.iter().rev().map(|upload| (upload.found.skill.name.clone(), None)).collect();
    let mut waiting = HashMap::<_, Vec<_>>::new();
    for upload in uploads {
        waiting.entry(upload.found.skill.name.clone()).or_default().push(upload);
    }
    let mut ordered = Vec::new();
    while let Some((name, ready)) = stack.pop() {
        if let Some(versions) = ready {
            ordered.extend(versions);
        } else if let Some(mut versions) = waiting.remove(&name) {
            versions.sort_by_key(|upload| upload.found.skill.version.clone());
            let needs: Vec<_> = versions.iter().flat_map(Upload::needs).map(|need| (need.clone(), None)).collect();
            stack.push((name, Some(versions)));
            stack.extend(needs);
        }
    }
    ordered
}

impl Upload {
    fn needs(&self) -> impl Iterator<Item = &String> {
        self.found.skill.dependencies.keys().chain(&self.found.skill.fallback)
    }

    async fn send(self, client: &Client, options: &SubmitOptions) -> Result<Value> {
        let Found { skill, file, folder, .. } = self.found;
        let body = match (self.archive, folder) {
            (Some(archive), _) => archive,
            (None, Some(folder)) => pack(&skill, &file, &folder).context(Code::InvalidSkill, folder.display())?,
            (None, None) => json!(skill).to_string().into_bytes(),
        };
        client.json(client.request(Method::POST, &["skills"]).query(options).body(body)).await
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
