//! The one table of metrics. Each is a ratio of two sums over cases, so any of them can be resampled or bounded.

use std::collections::BTreeMap;

use super::Trial;

/// Values by metric name. A metric that no case bears on is absent.
pub type Figures = BTreeMap<String, f64>;

/// What one case adds to a metric's numerator and to its denominator.
pub(super) type Tally = (f64, f64);

#[derive(Debug)]
pub struct Metric {
    pub name: &'static str,
    /// From 0 to 100, rather than a count.
    pub percent: bool,
    pub lower_is_better: bool,
    tally: fn(&Trial) -> Tally,
}

pub static METRICS: [Metric; 16] = [
    Metric::merit("hit@1", |trial| mean(trial.hit())),
    Metric::merit("recall@1", |trial| mean(trial.recall(1))),
    Metric::merit("recall@3", |trial| mean(trial.recall(3))),
    Metric::merit("recall@5", |trial| mean(trial.recall(5))),
    Metric::merit("recall@8", |trial| mean(trial.recall(8))),
    Metric::merit("recall@10", |trial| mean(trial.recall(10))),
    Metric::merit("ndcg@5", |trial| mean(trial.ndcg(5))),
    Metric::merit("ndcg@10", |trial| mean(trial.ndcg(10))),
    Metric::merit("delivered_recall", |trial| mean(trial.delivered_recall())),
    Metric::size("mean_skills", |trial| (trial.delivered.len() as f64, 1.0)),
    Metric::size("mean_tokens", |trial| (trial.tokens as f64, 1.0)),
    Metric::merit("precision", precision),
    Metric::fault("false_call_rate", false_call),
    Metric::merit("abstention", |trial| among(trial.case.expect.is_empty(), trial.first.is_none())),
    Metric::fault("false_abstention", |trial| among(!trial.case.expect.is_empty(), trial.first.is_none())),
    Metric::merit("call_accuracy", call_accuracy),
];

fn mean(value: Option<f64>) -> Tally {
    value.map_or((0.0, 0.0), |value| (value, 1.0))
}

fn among(counted: bool, holds: bool) -> Tally {
    mean(counted.then_some(f64::from(holds)))
}

fn precision(trial: &Trial) -> Tally {
    (trial.picks().iter().filter(|pick| trial.case.expects(pick)).count() as f64, trial.picks().len() as f64)
}

fn false_call(trial: &Trial) -> Tally {
    let negative = trial.case.expect.is_empty() || !trial.case.reject.is_empty();
    among(negative, trial.picks().iter().any(|pick| trial.case.forbids(pick)))
}

fn call_accuracy(trial: &Trial) -> Tally {
    let (right, calls) = precision(trial);
    among(trial.case.called.is_some(), right == calls && right == trial.case.expect.len() as f64)
}

impl Metric {
    const fn merit(name: &'static str, tally: fn(&Trial) -> Tally) -> Self {
        Self { name, percent: true, lower_is_better: false, tally }
    }

    const fn fault(name: &'static str, tally: fn(&Trial) -> Tally) -> Self {
        Self { name, percent: true, lower_is_better: true, tally }
    }

    const fn size(name: &'static str, tally: fn(&Trial) -> Tally) -> Self {
        Self { name, percent: false, lower_is_better: true, tally }
    }

    /// Each case's part, in the metric's unit.
    pub(super) fn tallies(&self, trials: &[Trial]) -> Vec<Tally> {
        let unit = if self.percent { 100.0 } else { 1.0 };
        trials.iter().map(self.tally).map(|(part, whole)| (part * unit, whole)).collect()
    }
}

pub(super) fn ratio(tallies: impl IntoIterator<Item = Tally>) -> Option<f64> {
    let (part, whole) = tallies.into_iter().fold((0.0, 0.0), |sum, tally| (sum.0 + tally.0, sum.1 + tally.1));
    (whole > 0.0).then(|| part / whole)
}

/// The mean of the values that there are.
pub(super) fn average(values: impl IntoIterator<Item = Option<f64>>) -> Option<f64> {
    ratio(values.into_iter().map(mean))
}

/// Each metric's unweighted mean over the sets that have it.
pub(super) fn figures(sets: &[&[Trial]]) -> Figures {
    let value = |metric: &Metric| average(sets.iter().map(|trials| ratio(metric.tallies(trials))));
    METRICS.iter().filter_map(|metric| Some((metric.name.into(), value(metric)?))).collect()
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::case::Case;

    /// Lists are names with spaces between. The first `delivered` of the ranking are delivered, at 10 tokens each.
    pub fn trial(expect: &str, reject: &str, ranked: &str, delivered: usize) -> Trial {
        let list = |names: &str| names.split_whitespace().map(String::from).collect::<Vec<_>>();
        let delivered = list(ranked)[..delivered].to_vec();
        Trial {
            case: Case { expect: list(expect), reject: list(reject), ..Case::default() },
            ranked: list(ranked).into_iter().map(|name| (name, 10)).collect(),
            first: delivered.first().cloned(),
            tokens: 10 * delivered.len(),
            delivered,
        }
    }

    #[test]
    fn figures_match_those_worked_out_on_paper() {
        let trials =
            [trial("a b", "", "a x y b", 2), trial("a", "x", "x a", 2), trial("", "", "a", 0), trial("b", "", "x", 0)];
        let found = figures(&[&trials]);
        let ndcg = ((1.0 + 1.0 / 5f64.log2()) / (1.0 + 1.0 / 3f64.log2()) + 1.0 / 3f64.log2()) / 3.0;
        for (name, value) in [
            ("hit@1", 100.0 / 3.0),
            ("recall@3", 50.0),
            ("recall@5", 200.0 / 3.0),
            ("ndcg@10", 100.0 * ndcg),
            ("delivered_recall", 50.0),
            ("mean_tokens", 10.0),
            ("precision", 50.0),
            ("false_call_rate", 50.0),
            ("abstention", 100.0),
            ("false_abstention", 100.0 / 3.0),
        ] {
            assert!((found[name] - value).abs() < 1e-9, "{name}: {found:?}");
        }
        assert!(!found.contains_key("call_accuracy"));
    }

    #[test]
    fn the_mean_is_unweighted_and_over_the_sets_that_have_the_metric() {
        let (large, small, talk) = (vec![trial("a", "", "a", 1); 9], [trial("a", "", "x", 1)], [trial("", "", "a", 0)]);
        let mean = figures(&[&large, &small, &talk]);
        assert_eq!((mean["hit@1"], mean["abstention"]), (50.0, 100.0));
    }

    #[test]
    fn what_the_agent_called_takes_the_place_of_the_first_pick() {
        let mut trial = trial("a", "x", "a x", 2);
        trial.case.called = Some(vec!["x".into()]);
        let found = figures(&[&[trial]]);
        assert_eq!(
            ["hit@1", "precision", "false_call_rate", "call_accuracy"].map(|name| found[name]),
            [100.0, 0.0, 100.0, 0.0]
        );
    }
}
