//! Softmax regression over lists, by Newton's method. Logistic regression is the case of a list of two.

use rayon::prelude::*;

use crate::linear;
use crate::rank::softmax_shares;
use crate::vector::{accumulate, dot};

const MOST_STEPS: usize = 30;

/// Far from the minimum the loss is nearly straight, and a full step can be a million times too long.
const MOST_HALVINGS: i32 = 24;

/// A step that improves the loss by less than this share of it is the last.
const TOLERANCE: f64 = 1e-5;

/// Alternatives among which the right ones should get the highest logits.
#[derive(Default)]
pub struct List {
    /// Each alternative's signals, one after another.
    signals: Vec<f32>,
    /// The part of each logit that is not being fitted.
    offsets: Vec<f32>,
    right: Vec<bool>,
    weight: f32,
}

impl List {
    pub fn new(weight: f32) -> Self {
        Self { weight, ..Self::default() }
    }

    pub fn push(&mut self, signals: &[f32], offset: f32, right: bool) {
        self.signals.extend_from_slice(signals);
        self.offsets.push(offset);
        self.right.push(right);
    }

    pub fn yes_or_no(signals: &[f32], yes: bool, weight: f32) -> Self {
        let mut list = Self::new(weight);
        list.push(signals, 0.0, yes);
        list.push(&vec![0.0; signals.len()], 0.0, !yes);
        list
    }

    fn add_to(&self, weights: &[f32], slope: &mut Slope) {
        let (width, right) = (weights.len(), self.right.iter().filter(|&&right| right).count());
        if right == 0 {
            return;
        }
        let rows = || self.signals.chunks(width);
        let logits: Vec<f32> = rows().zip(&self.offsets).map(|(row, offset)| dot(row, weights) + offset).collect();
        let shares = softmax_shares(&logits, 1.0);
        let mut mean = vec![0.0; width];
        rows().zip(&shares).for_each(|(row, &share)| accumulate(&mut mean, row, share));
        let (mut centred, mut curvature) = (vec![0.0; width], vec![0.0; width * width]);
        for ((row, share), &is_right) in rows().zip(shares).zip(&self.right) {
            centred.copy_from_slice(row);
            accumulate(&mut centred, &mean, -1.0);
            curvature
                .chunks_mut(width)
                .zip(&centred)
                .for_each(|(line, value)| accumulate(line, &centred, share * value));
            if is_right {
                let weight = self.weight / right as f32;
                slope.loss -= f64::from(weight * share.max(1e-30).ln());
                add(&mut slope.gradient, centred.iter().map(|value| -weight * value));
            }
        }
        add(&mut slope.curvature, curvature.into_iter().map(|value| self.weight * value));
    }
}

fn add<T: Into<f64>>(sums: &mut [f64], values: impl IntoIterator<Item = T>) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value.into());
}

struct Slope {
    loss: f64,
    gradient: Vec<f64>,
    curvature: Vec<f64>,
}

impl Slope {
    fn new(lists: &[List], weights: &[f32], anchor: &[f32], pull: f32) -> Self {
        let width = weights.len();
        let zero = || Self { loss: 0.0, gradient: vec![0.0; width], curvature: vec![0.0; width * width] };
        // Chunks of a fixed size, summed in order, give the same weights on any number of cores.
        let sum_chunk = |lists: &[List]| {
            let mut slope = zero();
            lists.iter().for_each(|list| list.add_to(weights, &mut slope));
            slope
        };
        let mut total = zero();
        for part in lists.par_chunks(256).map(sum_chunk).collect::<Vec<_>>() {
            total.loss += part.loss;
            add(&mut total.gradient, part.gradient);
            add(&mut total.curvature, part.curvature);
        }
        for (at, distance) in weights.iter().zip(anchor).map(|(weight, anchor)| f64::from(weight - anchor)).enumerate()
        {
            total.loss += f64::from(pull) * distance * distance / 2.0;
            total.gradient[at] += f64::from(pull) * distance;
            total.curvature[at * width + at] += f64::from(pull);
        }
        total
    }
}

/// Moves `weights` to where they minimize the lists' weighted loss, plus `pull` times half their squared distance from `anchor`.
pub fn minimize(lists: &[List], weights: &mut [f32], anchor: &[f32], pull: f32) {
    let mut slope = Slope::new(lists, weights, anchor, pull);
    for _ in 0..MOST_STEPS {
        linear::solve(&mut slope.curvature, &mut slope.gradient);
        let try_step = |halvings: i32| {
            let length = 0.5f64.powi(halvings);
            let moved: Vec<f32> =
                weights.iter().zip(&slope.gradient).map(|(weight, step)| weight - (length * step) as f32).collect();
            let there = Slope::new(lists, &moved, anchor, pull);
            (there.loss < slope.loss).then_some((moved, there))
        };
        let Some((moved, there)) = (0..MOST_HALVINGS).find_map(try_step) else { return };
        weights.copy_from_slice(&moved);
        if slope.loss - there.loss < TOLERANCE * slope.loss {
            return;
        }
        slope = there;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bias_becomes_the_log_odds() {
        let lists = [List::yes_or_no(&[1.0], true, 3.0), List::yes_or_no(&[1.0], false, 1.0)];
        let mut weights = [-6.0];
        minimize(&lists, &mut weights, &[0.0], 1e-6);
        assert!((weights[0] - 3f32.ln()).abs() < 0.01, "{weights:?}");
    }
}
