//! Fitting weights and cut-offs to a team's cases, and finding out whether that helps.

use serde::Serialize;
use skillroute_index::Weights;
use skillroute_index::fit::{self, Labelled};

use super::learned::plain;
use super::{Bench, Comparison, Difference, Learned, Trial};
use crate::case::Case;
use crate::catalog::Snapshot;
use crate::error::{Code, Result};

/// One case in this many is held back.
const HELD_BACK: u8 = 3;

/// With fewer cases held back, a real gain of ten points would seldom stand out from chance.
const FEWEST_HELD_BACK: usize = 10;

/// What each delivered skill costs a case, out of 100: the shipped cut-off gives up about a point of recall for two.
const SKILL_COST: f64 = 0.5;

#[derive(Serialize)]
pub struct Tuning {
    /// Whether the new weights won.
    pub kept: bool,
    pub fitted_on: usize,
    pub held_back: usize,
    /// Cases that were used for neither, because the ranker had learned from them.
    pub learned: usize,
    /// The figure that decides, on the cases held back.
    pub merit: Option<Difference>,
    pub comparison: Comparison,
    #[serde(skip)]
    pub weights: Weights,
}

impl Bench<'_> {
    /// Fits on two thirds of the cases. The weights win if the interval of their gain on the rest is above zero.
    pub fn tune(&self, cases: &[Case]) -> Result<Tuning> {
        let unseen = Learned::by([self.snapshot], self.project).unseen(cases);
        let learned = cases.len() - unseen.len();
        // By text, so that a request that is there twice cannot be on both sides.
        let (held, fitted): (Vec<_>, Vec<_>) = unseen
            .into_iter()
            .partition(|case| blake3::hash(plain(&case.query).as_bytes()).as_bytes()[0].is_multiple_of(HELD_BACK));
        if held.len() < FEWEST_HELD_BACK {
            let found = held.len() + fitted.len();
            let message =
                format!("{found} cases that the ranker has not learned from are too few to tune on: label 100 or more");
            return Err(Code::InvalidRequest.error(message));
        }
        let Snapshot { index, weights: start, .. } = self.snapshot;
        let labelled = fitted.iter().filter_map(|case| self.labelled(case).transpose()).collect::<Result<Vec<_>>>()?;
        let weights = fit::tune(index, &labelled, start.as_deref().unwrap_or(index.engine().weights()))?;
        let mut tuned = self.snapshot.clone();
        tuned.weights = Some(weights.clone().into());
        let (before, after) = self.run_beside(&Bench { snapshot: &tuned, ..*self }, &held)?;
        let merits = |trials: &[Trial]| trials.iter().map(|trial| (merit(trial), 1.0)).collect();
        let merit = Difference::of("merit", false, &[(merits(&before), merits(&after))]);
        Ok(Tuning {
            kept: merit.as_ref().is_some_and(|merit| merit.better == Some(true)),
            fitted_on: labelled.len(),
            held_back: held.len(),
            learned,
            merit,
            comparison: Comparison::of(&[(&before, &after)]),
            weights,
        })
    }

    /// `None` for a case that expects a skill which the catalog lacks: it must not pass for one that nothing fits.
    fn labelled(&self, case: &Case) -> Result<Option<Labelled>> {
        let snapshot = self.snapshot;
        let id = |name: &String| snapshot.id(snapshot.listing(snapshot.skill_name(name))?.principal()?);
        let Some(expect) = case.expect.iter().map(id).collect() else { return Ok(None) };
        Ok(Some(Labelled { request: case.conversation()?, expect }))
    }
}

/// One figure for order, cut-off and abstention together, so that none is bought with another.
fn merit(trial: &Trial) -> f64 {
    let parts = [trial.hit(), trial.ndcg(10), trial.delivered_recall()];
    let right = parts.into_iter().sum::<Option<f64>>().map_or(f64::from(trial.first.is_none()), |sum| sum / 3.0);
    100.0 * right - SKILL_COST * trial.delivered.len() as f64
}
