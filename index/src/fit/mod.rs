//! Fits the ranker's weights and cut-offs to labelled requests.

mod cutoffs;
mod newton;
mod stages;

use rayon::prelude::*;

use crate::rank::observation::Observation;
use crate::rank::scoring::Stages;
use crate::rank::weights::SMALL_CATALOG;
use crate::{Encoded, Error, Id, Index, RankOptions, Ranking, Request, Result, Weights};

/// How firmly [`tune`] holds each weight to its start, against a loss summed over cases. Twenty cases move the weights
/// a little, and five hundred nearly as far as they would go unheld.
const TUNING_PULL: f32 = 1.0;

pub struct Labelled {
    pub request: Request,
    /// Empty when nothing fits.
    pub expect: Vec<Id>,
}

/// Weights and cut-offs that suit `cases`, held toward `start`. Parts that the cases say nothing about stay as they
/// are. Whether the result is better is for the caller to judge, on cases that it kept back.
pub fn tune(index: &Index, cases: &[Labelled], start: &Weights) -> Result<Weights> {
    let trial = |case: &Labelled| Trial::new(index, &index.engine().encode(&case.request)?, case.expect.clone());
    let trials = cases.par_iter().map(trial).collect::<Result<Vec<_>>>()?;
    fit(&trials.iter().collect::<Vec<_>>(), start, TUNING_PULL)
}

/// A labelled request and all that one index observed of it, so that it can be ranked again under any weights.
#[derive(Clone)]
pub struct Trial {
    observation: Observation,
    pub expect: Vec<Id>,
    /// How many cases it counts as; one at first.
    pub weight: f32,
}

impl Trial {
    pub fn new(index: &Index, request: &Encoded, expect: Vec<Id>) -> Result<Self> {
        Ok(Self { observation: Observation::new(index, request, &RankOptions::default())?, expect, weight: 1.0 })
    }

    pub fn rank(&self, weights: &Weights) -> Ranking {
        self.stages(weights).ranking(false)
    }

    fn stages<'a>(&'a self, weights: &'a Weights) -> Stages<'a> {
        Stages::new(&self.observation, weights)
    }

    /// Whether each candidate is expected.
    fn labels(&self) -> impl Iterator<Item = bool> {
        self.observation.candidates.iter().map(|candidate| self.expect.contains(&candidate.entry.id))
    }

    fn is_in_small_catalog(&self) -> bool {
        self.observation.catalog_size <= SMALL_CATALOG
    }

    fn is_taught(&self) -> bool {
        self.observation.candidates.iter().any(|candidate| candidate.teaching.examples > 0)
    }
}

/// Fits each stage of the ranker in turn. `pull` holds every weight toward its value in `start`.
pub fn fit(trials: &[&Trial], start: &Weights, pull: f32) -> Result<Weights> {
    let answerable: Vec<&Trial> = trials.iter().copied().filter(|trial| trial.labels().any(|right| right)).collect();
    if answerable.is_empty() {
        return Err(Error::NothingToFit);
    }
    let mut weights = start.clone();
    stages::matching(&answerable, &mut weights, pull);
    stages::history(&answerable, &mut weights, pull);
    stages::taught(&answerable, &mut weights, pull);
    stages::calibration(trials, &mut weights, pull);
    cutoffs::gate(trials, &mut weights, pull);
    cutoffs::delivery(trials, &mut weights);
    Ok(weights)
}

/// `request` as an encoder without token vectors would have prepared it, for fitting the weights of such encoders.
pub fn without_token_vectors(mut request: Encoded) -> Encoded {
    request.words = None;
    request.history.iter_mut().for_each(|turn| turn.words = None);
    request
}
