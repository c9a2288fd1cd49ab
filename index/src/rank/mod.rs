//! Orders the candidates that keyword and vector search propose.

mod candidates;
mod keywords;
pub(crate) mod observation;
pub(crate) mod scoring;
pub(crate) mod signals;
mod taught;
pub(crate) mod weights;
mod words;

use observation::Observation;
use rten_simd::SimdOp;
use rten_vecmath::Softmax;
use scoring::Stages;
pub use weights::Weights;

use crate::{Encoded, Id, Index, Result};

/// A closing sentence whose best skill is more likely needed than not gets it a place behind at most this many others.
const CLEAR_TASK: f32 = 0.5;
const CLOSING_PLACE: usize = 4;

#[derive(Clone, Copy, Default)]
pub struct RankOptions<'a> {
    /// Hidden documents are not returned, and push no others out.
    pub visible: Option<&'a (dyn Fn(Id) -> bool + Sync)>,
    /// Admits the examples that were learned with this scope.
    pub scope: Option<&'a str>,
    /// In place of the engine's.
    pub weights: Option<&'a Weights>,
    /// Fills [`Hit::signals`].
    pub explain: bool,
    /// How many hits the caller can use, if that is more than the 18 that it gets anyway.
    pub depth: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ranking {
    /// Every candidate, best first, ties by name; excluded ones last.
    pub hits: Vec<Hit>,
    /// False when nothing fits.
    pub fits: bool,
    /// The probability that anything fits.
    pub confidence: f32,
    /// The score from which a hit is worth delivering.
    pub cutoff: f32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Hit {
    pub id: Id,
    /// From 0 to 1, and never higher than the hit before.
    pub score: f32,
    /// The request gives this skill's name, so it fits and passes the cut-off.
    pub named: bool,
    /// The exclusion that turns this request away. Such a hit must not be delivered.
    pub excluded_by: Option<String>,
    /// Each signal's share of the score's logit.
    pub signals: Vec<(&'static str, f32)>,
}

impl Index {
    /// Ranks the visible documents for a request that this index's engine encoded.
    pub fn rank(&self, request: &Encoded, options: &RankOptions) -> Result<Ranking> {
        let weights = options.weights.unwrap_or(self.engine().weights());
        let whole = Stages::new(&Observation::new(self, request, options)?, weights).ranking(options.explain);
        match &request.closing {
            Some(closing) => Ok(whole.with_closing(self.rank(closing, options)?)),
            None => Ok(whole),
        }
    }
}

impl Ranking {
    /// Makes sure of the skill that a long message's last sentence clearly asks for.
    fn with_closing(mut self, closing: Self) -> Self {
        let Some(task) = closing.hits.first().filter(|best| closing.fits && best.score >= CLEAR_TASK) else {
            return self;
        };
        if !self.fits {
            return closing;
        }
        let place = self.hits.iter().take(CLOSING_PLACE).take_while(|hit| hit.score >= self.cutoff).count();
        let is_settled = |(at, hit): (usize, &Hit)| hit.id == task.id && (at < place || hit.excluded_by.is_some());
        if !self.hits.iter().enumerate().any(is_settled) {
            let score = self.hits.get(place).map_or(0.0, |hit| hit.score).max(self.cutoff);
            self.hits.retain(|hit| hit.id != task.id);
            self.hits.insert(place, Hit { score, ..task.clone() });
        }
        self
    }
}

pub(crate) fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}

/// The softmax of `values` times `sharpness`.
pub(crate) fn softmax_shares(values: &[f32], sharpness: f32) -> Vec<f32> {
    let mut shares: Vec<f32> = values.iter().map(|value| value * sharpness).collect();
    Softmax::new_mut(&mut shares).dispatch();
    shares
}

fn highest(values: &[f32]) -> f32 {
    values.iter().copied().fold(f32::MIN, f32::max)
}

/// The mean of values, each with its weight; zero if there are none.
fn weighted_mean(values: impl IntoIterator<Item = (f32, f32)>) -> f32 {
    let (sum, total) =
        values.into_iter().fold((0.0, 0.0), |(sum, total), (value, weight)| (sum + value * weight, total + weight));
    sum / f32::max(total, f32::MIN_POSITIVE)
}
