//! A report as one HTML page, with no scripts or outside assets.

use minijinja::{AutoEscape, Environment, UndefinedBehavior, context};
use serde::Serialize;

use super::{METRICS, Point, Report, SetReport};
use crate::error::{Code, Context, Result};

/// The most skills along a side of the confusion chart: their names still fit across a laptop's screen.
const CHART_SKILLS: usize = 14;

/// The curve's plot, in the drawing's units.
const WIDTH: f64 = 440.0;
const HEIGHT: f64 = 240.0;

/// Where things lie in the plot of recall against tokens.
#[derive(Serialize)]
struct Curve {
    points: Vec<Mark>,
    /// The list that is really delivered.
    delivered: Mark,
    /// Each tick's value and place.
    tokens: Vec<(f64, f64)>,
    recalls: Vec<(f64, f64)>,
}

#[derive(Serialize)]
struct Mark {
    x: f64,
    y: f64,
    point: Point,
}

/// The most frequent confusions, as counts of cases by the skill expected and the skill picked.
#[derive(Serialize)]
struct Matrix<'a> {
    picked: Vec<&'a Option<String>>,
    rows: Vec<(&'a Option<String>, Vec<Option<Cell>>)>,
}

#[derive(Serialize)]
struct Cell {
    count: usize,
    /// Its place in the list of confusions.
    at: usize,
    /// From 1 to 4.
    shade: usize,
}

impl Report {
    pub fn html(&self) -> Result<String> {
        let mut templates = Environment::new();
        templates.set_auto_escape_callback(|_| AutoEscape::Html);
        templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        templates.set_trim_blocks(true);
        templates.add_filter("figure", |value: Option<f64>| value.map_or("–".into(), |value| format!("{value:.1}")));
        templates.add_filter("signed", |value: f64| format!("{value:+.1}"));
        let charts: Vec<_> =
            self.sets.iter().map(|set| context!(curve => Curve::of(set), matrix => Matrix::of(set))).collect();
        let metrics: Vec<_> =
            METRICS.iter().map(|metric| metric.name).filter(|name| self.mean.contains_key(*name)).collect();
        let checks: Vec<_> = self.checks.iter().map(|check| (check.passed, check.to_string())).collect();
        let style = minijinja::Value::from_safe_string(include_str!("report.css").into());
        let page = context!(report => self, charts, metrics, checks, style, width => WIDTH, height => HEIGHT);
        templates.render_str(include_str!("report.html"), page).context(Code::Internal, "cannot write the report")
    }
}

impl Curve {
    fn of(set: &SetReport) -> Option<Self> {
        let figure = |name: &str| set.metrics.get(name).copied();
        let delivered = Point { skills: 0, tokens: figure("mean_tokens")?, recall: figure("delivered_recall")? };
        let all = || set.curve.iter().chain([&delivered]);
        let tokens = ticks(0.0, all().map(|point| point.tokens).fold(1.0, f64::max));
        let recalls = ticks(all().map(|point| point.recall).fold(95.0, f64::min), 100.0);
        let share = |ticks: &[f64], value: f64| (value - ticks[0]) / (ticks[ticks.len() - 1] - ticks[0]);
        let x = |value| (WIDTH * share(&tokens, value)).round();
        let y = |value| (HEIGHT * (1.0 - share(&recalls, value))).round();
        let mark = |&point: &Point| Mark { x: x(point.tokens), y: y(point.recall), point };
        Some(Self {
            points: set.curve.iter().map(mark).collect(),
            delivered: mark(&delivered),
            tokens: tokens.iter().map(|&tick| (tick, x(tick))).collect(),
            recalls: recalls.iter().map(|&tick| (tick, y(tick))).collect(),
        })
    }
}

/// Round whole numbers, seven at most, from `low` or under to `high` or over. `high` must be above `low`.
fn ticks(low: f64, high: f64) -> Vec<f64> {
    let least = ((high - low) / 5.0).max(1.0);
    let power = 10f64.powf(least.log10().floor());
    let step =
        [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power).find(|step| *step >= least).unwrap_or(10.0 * power);
    ((low / step).floor() as u64..=(high / step).ceil() as u64).map(|count| count as f64 * step).collect()
}

impl<'a> Matrix<'a> {
    fn of(set: &'a SetReport) -> Option<Self> {
        let most = set.confusions.first()?.count;
        let (mut expected, mut picked) = (Vec::new(), Vec::new());
        for confusion in &set.confusions {
            let (row, column) = (expected.contains(&&confusion.expected), picked.contains(&&confusion.picked));
            if (row || expected.len() < CHART_SKILLS) && (column || picked.len() < CHART_SKILLS) {
                expected.extend((!row).then_some(&confusion.expected));
                picked.extend((!column).then_some(&confusion.picked));
            }
        }
        let cell = |row: &Option<String>, column: &Option<String>| {
            let (at, found) =
                set.confusions.iter().enumerate().find(|(_, it)| it.expected == *row && it.picked == *column)?;
            Some(Cell { count: found.count, at, shade: (4 * found.count).div_ceil(most.max(4)) })
        };
        let rows = expected.into_iter().map(|row| (row, picked.iter().map(|column| cell(row, column)).collect()));
        Some(Self { rows: rows.collect(), picked })
    }
}
