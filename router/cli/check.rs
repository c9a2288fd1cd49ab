//! `skillroute check`: lint and overlaps, for a catalog or for a pull request's changes to one.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use serde::Serialize;

use super::options::Global;
use super::output::{cell, table};
use super::verdict;
use crate::access::Caller;
use crate::catalog::overlap::{self, Group};
use crate::catalog::{Catalog, Snapshot, Source};
use crate::error::{Code, Result};
use crate::import::{self, Problem, Severity};
use crate::settings::Settings;
use crate::skill::{Skill, lint};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Folders or files of skills
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The same skills before a change. Only what differs is checked, and by the registry's rules
    #[arg(long, value_name = "PATH")]
    base: Vec<PathBuf>,
    /// Accept changed skills that look like duplicates
    #[arg(long, requires = "base")]
    confirm: bool,
}

#[derive(Serialize)]
struct Report {
    /// How many were checked.
    skills: usize,
    errors: Vec<Problem>,
    warnings: Vec<Problem>,
    overlaps: Vec<Group>,
}

pub(super) fn run(args: Args, global: &Global) -> Result<ExitCode> {
    let base = import::read(&args.base)?.skills.into_iter().map(|found| (found.skill.name.clone(), found.skill));
    let base: HashMap<_, _> = base.collect();
    let snapshot = Catalog::load(Arc::new(Settings { skills: args.paths, ..global.settings()? }))?.snapshot();
    if snapshot.listings().next().is_none() && snapshot.problems.is_empty() {
        return Err(Code::InvalidRequest.error("there is no manifest, SKILL.md, tool list or OpenAPI file to check"));
    }

    let mut problems = snapshot.problems.to_vec();
    let mut checked = HashSet::new();
    for listing in snapshot.listings() {
        let (Source::File { file, line, .. }, Some(entry)) = (&listing.source, &listing.stable) else { continue };
        let (skill, previous) = (&entry.skill, base.get(&listing.name));
        if previous == Some(skill) {
            continue;
        }
        checked.insert(&listing.name);
        let errors =
            if args.base.is_empty() { Vec::new() } else { refusals(&snapshot, skill, previous, args.confirm)? };
        let warnings = lint::lint(skill).into_iter().map(|lint| (Severity::Warning, lint.message));
        for (severity, message) in errors.into_iter().map(|message| (Severity::Error, message)).chain(warnings) {
            let (file, line, skill) = (file.clone(), Some(*line), Some(skill.name.clone()));
            problems.push(Problem { file, line, skill, severity, message });
        }
    }
    let mut overlaps = overlap::groups(&snapshot, &Caller::operator())?;
    overlaps.retain(|group| group.skills.iter().any(|name| checked.contains(name)));
    let (errors, warnings) = problems.into_iter().partition(|problem| problem.severity == Severity::Error);
    let report = Report { skills: checked.len(), errors, warnings, overlaps };
    global.output().show(&report, describe);
    Ok(verdict(report.errors.is_empty()))
}

/// Why the registry would refuse a new or changed skill.
fn refusals(snapshot: &Snapshot, skill: &Skill, previous: Option<&Skill>, confirm: bool) -> Result<Vec<String>> {
    let conflicts = overlap::conflicts(snapshot, &Caller::operator(), skill, previous)?;
    let blocking = conflicts.iter().filter(|conflict| conflict.blocks(confirm));
    let invalid = skill.validate().err().map(|error| error.message);
    Ok(blocking.map(|conflict| conflict.advice("pass `--confirm`")).chain(invalid).collect())
}

fn describe(report: &Report) -> String {
    let mut text: String = report.warnings.iter().chain(&report.errors).map(|problem| format!("{problem}\n")).collect();
    if !report.overlaps.is_empty() {
        text += &format!("\n{}\n", overlap_table(&report.overlaps));
    }
    let (errors, warnings, groups) = (report.errors.len(), report.warnings.len(), report.overlaps.len());
    text + &format!("skills: {}, errors: {errors}, warnings: {warnings}, overlap groups: {groups}", report.skills)
}

pub(super) fn overlap_table(groups: &[Group]) -> String {
    let rows = groups.iter().zip(1..).flat_map(|(group, number)| {
        let row = move |pair: &overlap::Pair| {
            [cell(number), pair.skills.join(" ~ "), format!("{:.2}", pair.similarity), cell(pair.needs)]
        };
        group.pairs.iter().map(row)
    });
    table(["GROUP", "OVERLAP", "SIMILARITY", "NEEDS"], rows)
}
