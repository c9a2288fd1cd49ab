//! Two runs of the same cases, side by side, with intervals from a paired bootstrap.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::metrics::{Tally, average, ratio};
use super::{Exhibit, METRICS, Metric, Trial};

/// The usual number: it puts 25 resamples beyond each end of a 95% interval.
const RESAMPLES: u64 = 1000;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Comparison {
    pub differences: Vec<Difference>,
    /// Cases that the base got wrong and this run gets right.
    pub won: Vec<Exhibit>,
    pub lost: Vec<Exhibit>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Difference {
    pub metric: String,
    pub base: f64,
    pub value: f64,
    pub change: f64,
    /// The 95% confidence interval of `change`.
    pub low: f64,
    pub high: f64,
    /// Whether the change is for the better. `null` while the interval holds zero.
    pub better: Option<bool>,
}

/// One set's cases, as the base and the run that is judged tally them.
pub(super) type Paired = (Vec<Tally>, Vec<Tally>);

impl Comparison {
    /// Each set is the base's trials, and then this run's of the same cases.
    pub(super) fn of(sets: &[(&[Trial], &[Trial])]) -> Self {
        let difference = |metric: &Metric| {
            let paired: Vec<_> = sets.iter().map(|(base, run)| (metric.tallies(base), metric.tallies(run))).collect();
            Difference::of(metric.name, metric.lower_is_better, &paired)
        };
        let cases =
            |passes| sets.iter().flat_map(|(base, run)| turned(base, run, passes)).map(Trial::exhibit).collect();
        Self { differences: METRICS.iter().filter_map(difference).collect(), won: cases(true), lost: cases(false) }
    }
}

/// The trials of `run` that pass where `base` failed or, without `passes`, that fail where it passed.
pub fn turned<'a>(base: &'a [Trial], run: &'a [Trial], passes: bool) -> impl Iterator<Item = &'a Trial> {
    base.iter().zip(run).filter(move |(old, new)| old.passed() != passes && new.passed() == passes).map(|(_, new)| new)
}

impl Difference {
    /// The change in the unweighted mean over sets. Cases are drawn within each set, the same for both sides, and from
    /// fixed seeds, so that one input gives one report.
    pub(super) fn of(name: &str, lower_is_better: bool, sets: &[Paired]) -> Option<Self> {
        let base = average(sets.iter().map(|(base, _)| ratio(base.iter().copied())))?;
        let value = average(sets.iter().map(|(_, run)| ratio(run.iter().copied())))?;
        let resample = |seed| {
            let mut random = StdRng::seed_from_u64(seed);
            average(sets.iter().map(|(base, run)| {
                let drawn: Vec<_> = (0..base.len()).map(|_| random.random_range(0..base.len())).collect();
                Some(ratio(drawn.iter().map(|&at| run[at]))? - ratio(drawn.iter().map(|&at| base[at]))?)
            }))
        };
        let mut changes: Vec<f64> = (0..RESAMPLES).into_par_iter().filter_map(resample).collect();
        changes.sort_by(f64::total_cmp);
        let tail = changes.len() / 40;
        let (low, high) = (*changes.get(tail)?, *changes.iter().nth_back(tail)?);
        let better = (low > 0.0 || high < 0.0).then_some((low > 0.0) != lower_is_better);
        Some(Self { metric: name.into(), base, value, change: value - base, low, high, better })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eval::metrics::tests::trial;

    fn hit_at_1(won: usize, lost: usize, same: usize) -> Difference {
        let run =
            |parts: [(&str, usize); 3]| parts.map(|(first, count)| vec![trial("a", "", first, 1); count]).concat();
        let (base, new) = (run([("x", won), ("a", lost), ("a", same)]), run([("a", won), ("x", lost), ("a", same)]));
        let comparison = Comparison::of(&[(&base, &new)]);
        assert_eq!((comparison.won.len(), comparison.lost.len()), (won, lost));
        comparison.differences.into_iter().find(|it| it.metric == "hit@1").unwrap()
    }

    #[test]
    fn the_interval_is_near_the_normal_one_and_noise_is_not_called_a_change() {
        // 20 ± 1.96 × sqrt((0.3 - 0.04) / 200) × 100.
        let clear = hit_at_1(50, 10, 140);
        assert!((clear.low - 12.9).abs() < 1.0 && (clear.high - 27.1).abs() < 1.0, "{clear:?}");
        assert_eq!(
            [clear.better, hit_at_1(10, 50, 140).better, hit_at_1(6, 4, 190).better],
            [Some(true), Some(false), None]
        );
    }
}
