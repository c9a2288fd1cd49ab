//! Figures on the test cases, which nothing is fitted on.

use std::collections::HashSet;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use skillroute_index::Weights;

use crate::Result;
use crate::figures::Figures;
use crate::sets::{Asked, Bench, Case, Set};

pub fn without_examples(bench: &Bench, sets: &[Set], small_talk: &[Case], weights: &Weights) -> Result<()> {
    let small_talk = bench.ask(small_talk.to_vec())?;
    let mut random = StdRng::seed_from_u64(2);
    let (mut whole, mut small, mut noisy) = (Vec::new(), Vec::new(), Vec::new());
    Figures::print_heading("no examples");
    for set in sets.iter().filter(|set| set.has_descriptions()) {
        let (catalog, asked) = (bench.catalog(set.tools.clone(), &[])?, bench.ask(set.test.clone())?);
        whole.push(
            Figures::of(&[catalog.trials(&asked)?, catalog.trials(&small_talk)?].concat(), weights).print(&set.name),
        );

        let mut trials = Vec::new();
        for (real, idle) in asked.iter().zip(small_talk.iter().cycle()) {
            let catalog = bench.catalog(set.sample(&real.case, 10, &mut random), &[])?;
            trials.extend([catalog.trial(real)?, catalog.trial(idle)?]);
        }
        small.push(Figures::of(&trials, weights));

        let with_result = |case: &Case| {
            let tool = set.tools.choose(&mut random).cloned().unwrap_or_default();
            Case { evidence: vec![tool.name, tool.description.repeat(50)], ..case.clone() }
        };
        noisy.push(Figures::of(&catalog.trials(&bench.ask(set.test.iter().map(with_result))?)?, weights));
    }
    Figures::mean(whole).print("**mean**");
    Figures::mean(small).print("mean, in catalogs of 10");
    Figures::mean(noisy).print("mean, after an unrelated tool's result");
    Ok(())
}

pub fn with_examples(bench: &Bench, sets: &[Set], weights: &Weights) -> Result<()> {
    let mut random = StdRng::seed_from_u64(3);
    Figures::print_heading("with examples");
    for set in sets.iter().filter(|set| !set.examples.is_empty()) {
        let print = |kind: &str, examples: &[Case], asked: &[Asked]| -> Result<Figures> {
            let trials = bench.catalog(set.tools.clone(), examples)?.trials(asked)?;
            Ok(Figures::of(&trials, weights).print(&format!("{}{kind}", set.name)))
        };
        let mut asked = bench.ask(set.test.clone())?;
        print("", &set.examples, &asked)?;

        let mut mislabelled = set.examples.clone();
        for example in mislabelled.iter_mut().step_by(10) {
            example.expect = vec![set.tools[random.random_range(..set.tools.len())].name.clone()];
        }
        print(", a tenth mislabelled", &mislabelled, &asked)?;

        let taught: HashSet<&String> = set.tools.iter().step_by(2).map(|tool| &tool.name).collect();
        let mut half = set.examples.clone();
        half.retain(|example| example.expect.iter().all(|name| taught.contains(name)));
        asked.iter_mut().for_each(|asked| asked.case.expect.retain(|name| !taught.contains(name)));
        asked.retain(|asked| !asked.case.expect.is_empty());
        print(", half of the skills, when none has examples", &[], &asked)?;
        print(", the same, when the other half has", &half, &asked)?;
    }
    Ok(())
}

/// How often a skill is still delivered: where the case rejects it, where it is asked for plainly, and where the
/// request also mentions what it excludes.
pub fn exclusions(bench: &Bench, set: &Set, weights: &Weights) -> Result<()> {
    let (catalog, asked) = (bench.catalog(set.tools.clone(), &[])?, bench.ask(set.test.clone())?);
    println!("\n| exclusion cases | count | skill delivered | turned away by an exclusion |\n|---|---|---|---|");
    for kind in ["excluded", "plain", "mention"] {
        let (mut count, mut delivered, mut excluded) = (0, 0, 0);
        for asked in asked.iter().filter(|asked| asked.case.id.starts_with(kind)) {
            let id = asked.case.reject.iter().chain(&asked.case.expect).find_map(|name| catalog.ids.get(name));
            let ranking = catalog.trial(asked)?.rank(weights);
            let hit = ranking.hits.iter().find(|hit| Some(&hit.id) == id);
            count += 1;
            delivered += usize::from(hit.is_some_and(|hit| ranking.fits && hit.score >= ranking.cutoff));
            excluded += usize::from(hit.is_some_and(|hit| hit.excluded_by.is_some()));
        }
        println!("| {kind} | {count} | {delivered} | {excluded} |");
    }
    Ok(())
}
