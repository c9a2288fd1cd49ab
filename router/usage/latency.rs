//! A histogram of durations that can be added to another, so that percentiles hold over replicas and days.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A call that takes longer than this is slow. It is a bucket's edge, so that rounding never decides which calls are.
pub const SLOW_MS: f64 = 5000.0;

/// Buckets to a doubling. With 8, a percentile is within 4.5% of the true one.
const STEPS: f64 = 8.0;

/// Calls by bucket. Only the buckets in use take room.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Latency(BTreeMap<i16, u64>);

impl Latency {
    pub fn record(&mut self, milliseconds: f64) {
        *self.0.entry(bucket(milliseconds)).or_default() += 1;
    }

    pub fn add(&mut self, other: &Self) {
        other.0.iter().for_each(|(bucket, calls)| *self.0.entry(*bucket).or_default() += calls);
    }

    pub fn calls(&self) -> u64 {
        self.0.values().sum()
    }

    /// The milliseconds within which `percent` of the calls ended.
    pub fn percentile(&self, percent: u64) -> Option<f64> {
        let (rank, mut passed) = ((self.calls() * percent).div_ceil(100), 0);
        let (bucket, _) = self.0.iter().find(|(_, calls)| {
            passed += **calls;
            passed >= rank
        })?;
        let middle = SLOW_MS * ((f64::from(*bucket) - 0.5) / STEPS).exp2();
        Some((middle * 1e3).round() / 1e3)
    }

    /// How many calls certainly took longer than this.
    pub fn over(&self, milliseconds: f64) -> u64 {
        self.0.range(bucket(milliseconds).saturating_add(1)..).map(|(_, calls)| calls).sum()
    }
}

fn bucket(milliseconds: f64) -> i16 {
    ((milliseconds.max(0.01) / SLOW_MS).log2() * STEPS).ceil() as i16
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn added_histograms_give_the_percentiles_of_all_their_calls() {
        let mut random = StdRng::seed_from_u64(1);
        let mut calls: Vec<f64> = (0..3000).map(|_| random.random_range(0.0..16.0_f64).exp2()).collect();
        let mut sum = Latency::default();
        for replica in calls.chunks(700) {
            let mut own = Latency::default();
            replica.iter().for_each(|call| own.record(*call));
            sum.add(&own);
        }
        calls.sort_by(f64::total_cmp);
        for percent in [1, 50, 95, 99, 100] {
            let (found, exact) = (sum.percentile(percent).unwrap(), calls[30 * percent as usize - 1]);
            assert!((found / exact - 1.0).abs() < 0.045, "P{percent}: {found} for {exact}");
        }
        assert_eq!(sum.over(SLOW_MS), calls.iter().filter(|call| **call > SLOW_MS).count() as u64);
        assert_eq!(Latency::default().percentile(50), None);
    }
}
