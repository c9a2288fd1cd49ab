//! `skillroute tune`: fits weights and cut-offs to a team's own cases.

use std::path::PathBuf;

use super::eval::Set;
use super::eval_text::differences;
use super::options::{Global, Sources, local_catalog};
use crate::access::Caller;
use crate::error::{Code, Context, Result};
use crate::eval::{Bench, Tuning};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A file of cases, or a folder with cases.jsonl and, for a catalog of its own, tools.jsonl
    #[arg(value_name = "SET_DIR_OR_CASES")]
    set: PathBuf,
    #[command(flatten)]
    sources: Sources,
    /// Where to write the weights, if they win
    #[arg(long, value_name = "FILE", default_value = "weights.json")]
    out: PathBuf,
}

pub(super) fn run(Args { set, sources, out }: Args, global: &Global) -> Result<()> {
    let set = Set::read(&set)?;
    let settings = set.settings(&sources.apply(global.settings()?), !sources.skills.is_empty());
    let snapshot = local_catalog(settings)?.snapshot();
    let tuning = Bench { snapshot: &snapshot, caller: &Caller::operator(), project: None }.tune(&set.cases)?;
    if tuning.kept {
        let written = std::fs::write(&out, format!("{:#}\n", serde_json::json!(tuning.weights)));
        written.context(Code::InvalidRequest, format!("cannot write {}", out.display()))?;
    }
    global.output().show(&tuning, |Tuning { kept, fitted_on, held_back, merit, comparison, .. }| {
        let changes: Vec<_> = comparison.differences.iter().chain(merit).cloned().collect();
        let outcome = match kept {
            true => format!("The new weights win. To use them, put `weights: {}` in the config file.", out.display()),
            false => "The new weights do not clearly win, so nothing was written.".into(),
        };
        format!("Fitted on {fitted_on} cases. On the {held_back} held back:\n\n{}\n{outcome}", differences(&changes))
    });
    Ok(())
}
