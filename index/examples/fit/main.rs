//! Fits the shipped weights, and measures them.
//!
//!     cargo run --example fit -- SETS [write | held-out | report] [tokens | vectors | keywords] [MODEL]
//!
//! `write` fits on the sets' `train.jsonl` and replaces the files in `weights/`. `held-out` scores each set's training
//! cases with weights fitted on the other sets, which is how a change to the ranker is judged. `report` scores the
//! shipped weights on `cases.jsonl`.

mod figures;
mod report;
mod sets;
mod training;

use std::path::Path;
use std::{env, fs};

use figures::Figures;
use sets::{Bench, Set};
use skillroute_index::{Engine, EngineOptions, Weights, fit};
use training::{Group, Training};

type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;

const VARIANTS: [&str; 3] = ["tokens", "vectors", "keywords"];

/// The pull toward zero, against a loss in which each set weighs about two. Chosen with `held-out`.
const PULL: f32 = 0.002;

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let argument = |at: usize| arguments.get(at).map(String::as_str);
    let folder = Path::new(argument(0).ok_or("give the folder that holds the evaluation sets")?);
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let sets = Set::read_all(folder)?;
    let own_small_talk = sets::read(&package.join("../evalsets/fit/smalltalk.jsonl"))?;

    for variant in VARIANTS.into_iter().filter(|&variant| argument(2).is_none_or(|chosen| chosen == variant)) {
        let model = if variant == "keywords" { "none" } else { argument(3).unwrap_or_default() };
        let options = EngineOptions {
            model: model.into(),
            cache_dir: Some(package.join("../target/embeddings")),
            ..EngineOptions::default()
        };
        let bench = Bench { engine: Engine::load(&options)?, token_vectors: variant == "tokens" };
        let file = package.join(format!("weights/{variant}.json"));
        println!("\n## {variant}, {}", bench.engine.model_id());
        match argument(1).unwrap_or("write") {
            "write" => {
                let groups = Training::groups(&bench, &sets, &own_small_talk)?;
                let weights = fit_on(groups.iter())?;
                Figures::print_heading("fitted on");
                groups.iter().for_each(|group| _ = Figures::of(&group.trials, &weights).print(&group.name));
                fs::write(file, serde_json::to_string_pretty(&weights)? + "\n")?;
            }
            "held-out" => held_out(&Training::groups(&bench, &sets, &own_small_talk)?)?,
            "report" => {
                let weights = serde_json::from_str(&fs::read_to_string(file)?)?;
                report::without_examples(&bench, &sets, &sets::read(&folder.join("smalltalk.jsonl"))?, &weights)?;
                report::with_examples(&bench, &sets, &weights)?;
                report::exclusions(&bench, &Set::read(&package.join("../evalsets/exclusions"))?, &weights)?;
            }
            other => return Err(format!("{other} is not one of write, held-out and report").into()),
        }
    }
    Ok(())
}

fn fit_on<'a>(groups: impl Iterator<Item = &'a Group>) -> Result<Weights> {
    Ok(fit::fit(&groups.flat_map(|group| &group.trials).collect::<Vec<_>>(), &Weights::default(), PULL)?)
}

fn held_out(groups: &[Group]) -> Result<()> {
    Figures::print_heading("left out of the fit");
    let mut plain = Vec::new();
    for family in groups.chunk_by(|a, b| a.family == b.family) {
        let weights = fit_on(groups.iter().filter(|group| group.family != family[0].family))?;
        for group in family {
            let figures = Figures::of(&group.trials, &weights).print(&group.name);
            plain.extend((!group.name.contains(',')).then_some(figures));
        }
    }
    Figures::mean(plain).print("**mean of the plain cases**");
    Ok(())
}
