//! Fits what decides how much is delivered: the gate, its thresholds, and the cut-off.

use rayon::prelude::*;

use super::Trial;
use super::newton::List;
use super::stages::refit;
use crate::Weights;
use crate::rank::signals::{Gate, Signals};

/// The router's default limit.
pub const MOST_DELIVERED: usize = 8;

/// The share of real requests that may get an empty list, without examples and with many. Examples map a skill's
/// ground, so refusing what lies outside it is worth more.
const REFUSED_IN_SMALL: f32 = 0.008;
const REFUSED_IN_LARGE: f32 = 0.005;
const REFUSED_WHEN_TAUGHT: f32 = 0.045;

/// The gate's `taught` signal from which a case counts as having many examples, and below which as having few.
const WELL_TAUGHT: f32 = 0.5;

/// The recall that the cut-off may cost. Lists from a small catalog are short anyway.
const LOST_IN_SMALL: f32 = 0.007;
const LOST_IN_LARGE: f32 = 0.02;

/// An easy set would otherwise set a cut-off that drops the second of two plausible skills.
const LARGEST_CUTOFF: f32 = 0.1;

/// With fewer cases on either side, a gate or a quantile would be fitted to noise, and the old one stays.
const FEWEST_CASES: usize = 20;

/// The value below which `share` of the weight lies.
fn quantile(mut values: Vec<(f32, f32)>, share: f32) -> Option<f32> {
    values.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut allowed = share * values.iter().map(|(_, weight)| weight).sum::<f32>();
    let reached = values.iter().find(|(_, weight)| {
        allowed -= weight;
        allowed < 0.0
    });
    reached.map(|&(value, _)| value).filter(|_| values.len() >= FEWEST_CASES)
}

pub fn gate(trials: &[&Trial], weights: &mut Weights, pull: f32) {
    let judged: Vec<_> = trials.par_iter().filter_map(|trial| Some((trial.stages(weights).gate()?, trial))).collect();
    let (real, idle): (Vec<_>, Vec<_>) = judged.iter().partition(|(_, trial)| !trial.expect.is_empty());
    // Without cases that expect nothing, no gain from refusing more can be seen, so thresholds may only fall.
    let largest_shift = if idle.len() < FEWEST_CASES { 0.0 } else { f32::MAX };
    let list = |(gate, trial): &(Gate, &&Trial)| List::yes_or_no(gate.values(), !trial.expect.is_empty(), trial.weight);
    if real.len().min(idle.len()) >= FEWEST_CASES {
        refit(&judged.iter().map(list).collect::<Vec<_>>(), &mut weights.gate, pull);
    }

    let (many, few): (Vec<_>, Vec<_>) = real.into_iter().partition(|(gate, _): &&(Gate, _)| gate.taught >= WELL_TAUGHT);
    let (small, large): (Vec<_>, Vec<_>) = few.into_iter().partition(|(_, trial)| trial.is_in_small_catalog());
    // How far a threshold would have to move for the given share of these cases to be refused.
    let shift = |cases: &[(Gate, &&Trial)], share: f32, weights: &Weights, scale: fn(&Gate) -> f32| {
        let margin = |gate: &Gate| (gate.logit(&weights.gate) - weights.threshold(gate)) / scale(gate);
        let margins = cases.iter().map(|(gate, trial)| (margin(gate), trial.weight)).collect();
        quantile(margins, share).map_or(0.0, |shift| shift.min(largest_shift))
    };
    weights.small_threshold += shift(&small, REFUSED_IN_SMALL, weights, |_| 1.0);
    for _ in 0..3 {
        // Catalogs between the two sizes take only part of each move.
        weights.large_threshold += shift(&large, REFUSED_IN_LARGE, weights, |_| 1.0);
    }
    weights.taught_threshold += shift(&many, REFUSED_WHEN_TAUGHT, weights, |gate| gate.taught);
}

pub fn delivery(trials: &[&Trial], weights: &mut Weights) {
    let uncut = Weights {
        small_cutoff: 0.0,
        large_cutoff: 0.0,
        small_threshold: -1e6,
        large_threshold: -1e6,
        ..weights.clone()
    };
    let scores = |trial: &&Trial| {
        let hits = trial.rank(&uncut).hits;
        let score = |id| hits.iter().take(MOST_DELIVERED).find(|hit| hit.id == id).map_or(1.0, |hit| hit.score);
        // A skill that is past the limit anyway loses nothing to the cut-off, and so counts as scoring 1.
        trial.expect.iter().map(|&id| (score(id), trial.weight / trial.expect.len() as f32)).collect::<Vec<_>>()
    };
    let (small, large): (Vec<&Trial>, Vec<_>) = trials.iter().partition(|trial| trial.is_in_small_catalog());
    let sizes = [(small, LOST_IN_SMALL, &mut weights.small_cutoff), (large, LOST_IN_LARGE, &mut weights.large_cutoff)];
    for (trials, lost, cutoff) in sizes {
        let fitted = quantile(trials.par_iter().flat_map_iter(scores).collect(), lost);
        *cutoff = fitted.filter(|&fitted| fitted < 1.0).map_or(*cutoff, |fitted| fitted.min(LARGEST_CUTOFF));
    }
}
