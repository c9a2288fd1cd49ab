//! Everything that one evaluation found.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::metrics::{average, figures};
use super::trial::DEPTH;
use super::{Bench, Check, Comparison, Confusion, Figures, Learned, SkillReport, Trial, diagnosis};
use crate::case::Case;
use crate::catalog::View;
use crate::error::{Code, Result};
use crate::settings::rules::Place;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Report {
    /// Each metric's unweighted mean over the sets that have it. Shares are percentages.
    #[schema(value_type = HashMap<String, f64>)]
    pub mean: Figures,
    pub checks: Vec<Check>,
    /// Against the base, if there is one.
    pub comparison: Option<Comparison>,
    pub sets: Vec<SetReport>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SetReport {
    pub name: String,
    /// How many were scored.
    pub cases: usize,
    /// How many were not, because the ranker had learned from them.
    pub learned: usize,
    #[schema(value_type = HashMap<String, f64>)]
    pub metrics: Figures,
    /// Recall against tokens, for the first skill of the ranking, the first two, and so on.
    pub curve: Vec<Point>,
    /// Names in cases that are not in the catalog. Where one is expected, it counts as missed.
    pub unknown_skills: Vec<String>,
    /// Those with the most errors first.
    pub skills: Vec<SkillReport>,
    pub confusions: Vec<Confusion>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Point {
    pub skills: usize,
    pub tokens: f64,
    pub recall: f64,
}

/// A set that has been routed.
pub struct Scored {
    report: SetReport,
    trials: Vec<Trial>,
    base: Option<Vec<Trial>>,
}

impl Scored {
    /// Routes the cases that neither `bench` nor `base` has learned from.
    pub fn new(name: &str, cases: &[Case], bench: Bench, base: Option<Bench>) -> Result<Self> {
        let unseen = Learned::by(base.iter().chain([&bench]).map(|it| it.snapshot), bench.project).unseen(cases);
        let (trials, base) = match base {
            Some(base) => bench.run_beside(&base, &unseen).map(|(trials, base)| (trials, Some(base)))?,
            None => (bench.run(&unseen)?, None),
        };
        let skills = offered(bench, cases);
        let named = trials.iter().flat_map(|trial| trial.case.skills());
        let confusions = diagnosis::confusions(&trials);
        let report = SetReport {
            name: name.into(),
            cases: trials.len(),
            learned: cases.len() - trials.len(),
            metrics: figures(&[&trials]),
            curve: (1..=DEPTH.min(skills.len())).filter_map(|skills| point(&trials, skills)).collect(),
            unknown_skills: Vec::from_iter(
                named.filter(|name| !skills.contains(name.as_str())).cloned().collect::<BTreeSet<_>>(),
            ),
            skills: diagnosis::skills(skills.into_iter(), &trials, &confusions),
            confusions,
        };
        Ok(Self { report, trials, base })
    }
}

/// The skills that any of the cases could be offered.
fn offered<'a>(Bench { snapshot, caller, project }: Bench<'a>, cases: &'a [Case]) -> BTreeSet<&'a str> {
    let flows: BTreeSet<_> = cases.iter().map(|case| case.flow.as_deref()).collect();
    let views = flows.into_iter().map(|flow| View { place: Place { project, flow }, ..View::of(snapshot, caller) });
    views
        .flat_map(|view| snapshot.listings().filter_map(move |it| view.offered(&it.name)))
        .map(|it| it.name())
        .collect()
}

fn point(trials: &[Trial], skills: usize) -> Option<Point> {
    let tokens = |trial: &Trial| Some(trial.ranked.iter().take(skills).map(|(_, tokens)| *tokens as f64).sum());
    let recall = 100.0 * average(trials.iter().map(|trial| trial.recall(skills)))?;
    Some(Point { skills, tokens: average(trials.iter().map(tokens))?, recall })
}

impl Report {
    /// It fails if there was no case to score.
    pub fn new(sets: Vec<Scored>) -> Result<Self> {
        if sets.iter().all(|set| set.trials.is_empty()) {
            let learned: usize = sets.iter().map(|set| set.report.learned).sum();
            return Err(Code::InvalidRequest.error(match learned {
                0 => "there are no cases to score".into(),
                _ => format!(
                    "nothing to score: the ranker has learned from all {learned} cases. Keep cases apart from examples"
                ),
            }));
        }
        let mean = figures(&sets.iter().map(|set| &set.trials[..]).collect::<Vec<_>>());
        let pairs: Vec<_> = sets.iter().filter_map(|set| Some((set.base.as_deref()?, &set.trials[..]))).collect();
        Ok(Self {
            checks: Vec::new(),
            mean,
            comparison: (!pairs.is_empty()).then(|| Comparison::of(&pairs)),
            sets: sets.into_iter().map(|set| set.report).collect(),
        })
    }

    pub fn passed(&self) -> bool {
        self.checks.iter().all(|check| check.passed)
    }
}
