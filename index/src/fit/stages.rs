//! Fits the stages that order and score candidates. Each takes the logits of the ones before it as given.

use rayon::prelude::*;

use super::Trial;
use super::newton::{List, minimize};
use crate::Weights;
use crate::rank::sigmoid;
use crate::rank::signals::{History, Signals};
use crate::vector::dot;

/// Rounds of linearizing the follow-up gate and solving. The weights stop moving after about five.
const HISTORY_ROUNDS: usize = 8;
const TAUGHT_ROUNDS: usize = 3;

/// Scores must rise with logits, whatever a handful of cases suggests.
const LEAST_SLOPE: f32 = 0.1;

/// Fits one group of weights, held toward where it started.
pub fn refit<S: Signals>(lists: &[List], weights: &mut S, pull: f32) {
    let start = *weights;
    minimize(lists, weights.values_mut(), start.values(), pull);
}

fn lists(
    trials: &[&Trial],
    keep: impl Fn(&Trial) -> bool + Sync,
    fill: impl Fn(&Trial, &mut List) + Sync,
) -> Vec<List> {
    let list = |trial: &&Trial| {
        let mut list = List::new(trial.weight);
        fill(trial, &mut list);
        list
    };
    trials.par_iter().filter(|trial| keep(trial)).map(list).collect()
}

pub fn matching(trials: &[&Trial], weights: &mut Weights, pull: f32) {
    let is_plain = |trial: &Trial| !trial.observation.has_history && !trial.is_taught();
    let lists = lists(trials, is_plain, |trial, list| {
        for (candidate, right) in trial.observation.candidates.iter().zip(trial.labels()) {
            list.push(candidate.matching.values(), 0.0, right);
        }
    });
    refit(&lists, &mut weights.matching, pull);
}

/// The history's logit is multiplied by the follow-up gate, so the two are fitted together, by Gauss and Newton's method.
pub fn history(trials: &[&Trial], weights: &mut Weights, pull: f32) {
    let joined = |weights: &Weights| [weights.history.values(), weights.follow_up.values()].concat();
    let start = joined(weights);
    for _ in 0..HISTORY_ROUNDS {
        let before = joined(weights);
        let lists = lists(
            trials,
            |trial| trial.observation.has_history,
            |trial, list| {
                let stages = trial.stages(weights);
                let leaning = sigmoid(stages.follow_up.logit(&weights.follow_up));
                for (at, (history, right)) in stages.history.iter().zip(trial.labels()).enumerate() {
                    let by_history = history.values().iter().map(|value| leaning * value);
                    let slope = leaning * (1.0 - leaning) * history.logit(&weights.history);
                    let by_gate = stages.follow_up.values().iter().map(|value| slope * value);
                    let slopes: Vec<f32> = by_history.chain(by_gate).collect();
                    list.push(&slopes, stages.prior[at] - dot(&slopes, &before), right);
                }
            },
        );
        let mut after = before.clone();
        minimize(&lists, &mut after, &start, pull);
        // The linearization holds only nearby, so each round goes part of the way.
        let moved: Vec<f32> = before.iter().zip(after).map(|(before, after)| before + 0.6 * (after - before)).collect();
        let (history, follow_up) = moved.split_at(History::NAMES.len());
        weights.history.values_mut().copy_from_slice(history);
        weights.follow_up.values_mut().copy_from_slice(follow_up);
    }
}

/// The `together` signal is made from the others' logits, so it follows their weights from round to round.
pub fn taught(trials: &[&Trial], weights: &mut Weights, pull: f32) {
    let start = weights.taught;
    for _ in 0..TAUGHT_ROUNDS {
        let lists = lists(trials, Trial::is_taught, |trial, list| {
            let stages = trial.stages(weights);
            for (at, (candidate, right)) in trial.observation.candidates.iter().zip(trial.labels()).enumerate() {
                list.push(stages.taught[at].values(), stages.prior[at] + candidate.fixed_logit(), right);
            }
        });
        minimize(&lists, weights.taught.values_mut(), start.values(), pull);
    }
}

/// Only the leading candidates of each list are looked at, since no others are ever delivered.
pub fn calibration(trials: &[&Trial], weights: &mut Weights, pull: f32) {
    let leaders = |trial: &&Trial| {
        let mut signals: Vec<_> = trial.stages(weights).calibration().into_iter().zip(trial.labels()).collect();
        signals.sort_by(|a, b| b.0.share.total_cmp(&a.0.share));
        let (leaders, weight) = (signals.into_iter().take(2 * super::cutoffs::MOST_DELIVERED), trial.weight);
        leaders.map(move |(signals, right)| List::yes_or_no(signals.values(), right, weight))
    };
    let lists: Vec<List> = trials.par_iter().filter(|trial| !trial.expect.is_empty()).flat_map_iter(leaders).collect();
    refit(&lists, &mut weights.calibration, pull);
    weights.calibration.share = weights.calibration.share.max(LEAST_SLOPE);
}
