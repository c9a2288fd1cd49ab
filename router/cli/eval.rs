//! `skillroute eval`: scores routing on labelled cases, with no server and no database.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use skillroute_index::Engine;

use super::options::{Global, Sources, local_catalog_under};
use super::{eval_text, verdict};
use crate::access::Caller;
use crate::case::Case;
use crate::catalog::Snapshot;
use crate::error::{Code, Context, Result};
use crate::eval::{Bench, Report, Scored, Threshold};
use crate::settings::Settings;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A file of cases, or a folder with cases.jsonl and, for a catalog of its own, tools.jsonl
    #[arg(required = true, value_name = "SET_DIR_OR_CASES")]
    sets: Vec<PathBuf>,
    #[command(flatten)]
    sources: Sources,
    /// The project whose rules apply
    #[arg(long)]
    project: Option<String>,
    #[command(flatten)]
    judging: Judging,
    #[command(flatten)]
    base: Base,
}

/// What is done with a report.
#[derive(clap::Args)]
pub(super) struct Judging {
    /// Fail if a metric's mean is under this, such as recall@5=85
    #[arg(long, value_name = "METRIC=N", value_parser = Threshold::floor)]
    min: Vec<Threshold>,
    /// Fail if a metric's mean is over this, such as false_call_rate=5
    #[arg(long, value_name = "METRIC=N", value_parser = Threshold::ceiling)]
    max: Vec<Threshold>,
    /// List every skill and confusion, not only the worst
    #[arg(long)]
    all: bool,
    /// Also write the report as one HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Compare with a base, which differs by")]
struct Base {
    /// These skills
    #[arg(long = "base", value_name = "PATH")]
    base_skills: Vec<PathBuf>,
    /// This config file, with its model, weights, rules and examples
    #[arg(long, value_name = "FILE")]
    base_config: Option<PathBuf>,
    /// This model
    #[arg(long, value_name = "NAME_OR_DIR")]
    base_model: Option<String>,
    /// These examples, or none if no file is named
    #[arg(long, value_name = "FILE", num_args = 0..)]
    base_examples: Option<Vec<PathBuf>>,
}

/// Cases, and the tools that lie beside them.
pub(super) struct Set {
    name: String,
    pub cases: Vec<Case>,
    tools: Option<PathBuf>,
}

impl Set {
    pub fn read(path: &Path) -> Result<Self> {
        let file = if path.is_dir() { path.join("cases.jsonl") } else { path.into() };
        let cases = Case::read(&file)?;
        if cases.is_empty() {
            return Err(Code::InvalidRequest.error("there are no cases in it").in_file(&file));
        }
        let whole = std::path::absolute(&file).unwrap_or_else(|_| file.clone());
        let named =
            whole.parent().filter(|_| whole.ends_with("cases.jsonl")).map_or(whole.file_stem(), Path::file_name);
        let tools = Some(file.with_file_name("tools.jsonl")).filter(|tools| tools.is_file());
        Ok(Self { name: named.unwrap_or_default().to_string_lossy().into(), cases, tools })
    }

    /// `settings`, with the set's own tools as its skills unless they are `overruled`.
    pub fn settings(&self, settings: &Settings, overruled: bool) -> Settings {
        let own = self.tools.clone().filter(|_| !overruled);
        Settings { skills: own.map_or_else(|| settings.skills.clone(), |tools| vec![tools]), ..settings.clone() }
    }
}

impl Base {
    /// The base's settings, if there is one.
    fn settings(&self, own: &Settings) -> Result<Option<Settings>> {
        let Self { base_skills, base_config, base_model, base_examples } = self;
        if base_skills.is_empty() && base_config.is_none() && base_model.is_none() && base_examples.is_none() {
            return Ok(None);
        }
        let file = base_config.as_deref().map_or_else(|| Ok(own.clone()), Settings::read)?;
        let skills = [base_skills, &file.skills].into_iter().find(|skills| !skills.is_empty()).unwrap_or(&own.skills);
        Ok(Some(Settings {
            skills: skills.clone(),
            model: base_model.clone().unwrap_or(file.model),
            examples: base_examples.clone().unwrap_or(file.examples),
            cache: own.cache.clone(),
            ..file
        }))
    }
}

/// Loads catalogs, and each model once.
#[derive(Default)]
struct Loader(HashMap<String, Engine>);

impl Loader {
    fn load(&mut self, settings: Settings) -> Result<Arc<Snapshot>> {
        let model = format!("{:?}", settings.engine_options());
        let snapshot = local_catalog_under(settings, self.0.get(&model).cloned())?.snapshot();
        self.0.insert(model, snapshot.index.engine().clone());
        Ok(snapshot)
    }
}

pub(super) fn run(args: Args, global: &Global) -> Result<ExitCode> {
    let settings = args.sources.apply(global.settings()?);
    let sets = args.sets.iter().map(|path| Set::read(path)).collect::<Result<Vec<_>>>()?;
    // `--skills` is for the sets that have no tools. Where all have, it can only be meant in their place.
    let overruled = !args.sources.skills.is_empty() && sets.iter().all(|set| set.tools.is_some());
    let (caller, project) = (Caller::operator(), args.project.as_deref());
    let mut loader = Loader::default();
    let mut scored = Vec::new();
    for set in &sets {
        let settings = set.settings(&settings, overruled);
        let base = args.base.settings(&settings)?;
        let snapshot = loader.load(settings)?;
        let base = base.map(|base| loader.load(base)).transpose()?;
        let bench = |snapshot| Bench { snapshot, caller: &caller, project };
        scored.push(Scored::new(&set.name, &set.cases, bench(&snapshot), base.as_deref().map(bench))?);
    }
    args.judging.conclude(Report::new(scored)?, global)
}

impl Judging {
    pub fn conclude(&self, mut report: Report, global: &Global) -> Result<ExitCode> {
        report.checks = self.min.iter().chain(&self.max).map(|threshold| threshold.check(&report.mean)).collect();
        if let Some(file) = &self.html {
            std::fs::write(file, report.html()?)
                .context(Code::InvalidRequest, format!("cannot write {}", file.display()))?;
        }
        global.output().show(&report, |report| eval_text::describe(report, self.all));
        Ok(verdict(report.passed()))
    }
}
