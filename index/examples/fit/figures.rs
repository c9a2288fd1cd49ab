//! Tables of how well trials are ranked.

use skillroute_index::fit::Trial;
use skillroute_index::{Hit, Weights};

const MOST_DELIVERED: usize = 8;
const COLUMNS: [&str; 7] =
    ["Recall@5", "Hit@1", "Recall@8", "delivered recall", "skills delivered", "real refused", "others refused"];

/// One value for each of [`COLUMNS`]: not a number where no trial bears on it.
#[derive(Clone, Copy)]
pub struct Figures([f32; 7]);

impl Figures {
    pub fn of(trials: &[Trial], weights: &Weights) -> Self {
        Self::mean(trials.iter().map(|trial| Self::of_one(trial, weights)))
    }

    fn of_one(trial: &Trial, weights: &Weights) -> Self {
        let ranking = trial.rank(weights);
        let percent = |yes: bool| 100.0 * f32::from(yes);
        if trial.expect.is_empty() {
            return Self([f32::NAN, f32::NAN, f32::NAN, f32::NAN, f32::NAN, f32::NAN, percent(!ranking.fits)]);
        }
        let found = |count: usize| ranking.hits.iter().take(count).filter(|hit| trial.expect.contains(&hit.id)).count();
        let recall = |count: usize| 100.0 * found(count) as f32 / trial.expect.len() as f32;
        let passes = |hit: &&Hit| ranking.fits && hit.score >= ranking.cutoff && hit.excluded_by.is_none();
        let delivered = ranking.hits.iter().take(MOST_DELIVERED).filter(passes).count();
        Self([
            recall(5),
            percent(found(1) == 1),
            recall(MOST_DELIVERED),
            recall(delivered),
            delivered as f32,
            percent(!ranking.fits),
            f32::NAN,
        ])
    }

    pub fn mean(all: impl IntoIterator<Item = Self>) -> Self {
        let all: Vec<Self> = all.into_iter().collect();
        Self(std::array::from_fn(|column| {
            let values = all.iter().map(|figures| figures.0[column]).filter(|value| !value.is_nan());
            values.clone().sum::<f32>() / values.count() as f32
        }))
    }

    pub fn print_heading(title: &str) {
        println!("\n| {title} | {} |\n|{}", COLUMNS.join(" | "), "---|".repeat(COLUMNS.len() + 1));
    }

    pub fn print(self, name: &str) -> Self {
        let cells = self.0.map(|value| if value.is_nan() { String::new() } else { format!("{value:.1}") });
        println!("| {name} | {} |", cells.join(" | "));
        self
    }
}
