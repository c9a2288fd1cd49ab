//! The fitted numbers, and the three sets of them that ship.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::signals::{Calibration, FollowUp, Gate, History, Match, Taught};

/// The ranker's weights and cut-offs. `examples/fit` writes the shipped ones, and [`fit::tune`](crate::fit::tune) a team's own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Weights {
    pub(crate) matching: Match,
    pub(crate) history: History,
    pub(crate) follow_up: FollowUp,
    pub(crate) taught: Taught,
    pub(crate) calibration: Calibration,
    pub(crate) gate: Gate,
    /// The lowest score that is delivered, in a small and in a large catalog.
    pub(crate) small_cutoff: f32,
    pub(crate) large_cutoff: f32,
    /// The gate's logit below which nothing fits, in a small and in a large catalog.
    pub(crate) small_threshold: f32,
    pub(crate) large_threshold: f32,
    /// What is added to that where every skill has many examples.
    pub(crate) taught_threshold: f32,
}

/// The sizes up to which a catalog is small, and from which it is large. Between them, limits are interpolated.
pub const SMALL_CATALOG: usize = 20;
const LARGE_CATALOG: usize = 100;

impl Weights {
    pub(crate) fn cutoff(&self, catalog_size: usize) -> f32 {
        by_size(self.small_cutoff, self.large_cutoff, (catalog_size as f32).ln())
    }

    pub(crate) fn threshold(&self, gate: &Gate) -> f32 {
        by_size(self.small_threshold, self.large_threshold, gate.catalog_size) + gate.taught * self.taught_threshold
    }
}

fn by_size(small: f32, large: f32, log_size: f32) -> f32 {
    let [from, to] = [SMALL_CATALOG, LARGE_CATALOG].map(|size| (size as f32).ln());
    small + (large - small) * ((log_size - from) / (to - from)).clamp(0.0, 1.0)
}

fn shipped(json: &str) -> Weights {
    serde_json::from_str(json).expect("the shipped weights are valid")
}

/// For an encoder with token vectors.
pub static FOR_TOKENS: LazyLock<Weights> = LazyLock::new(|| shipped(include_str!("../../weights/tokens.json")));

/// For an encoder that gives one vector for a text.
pub static FOR_VECTORS: LazyLock<Weights> = LazyLock::new(|| shipped(include_str!("../../weights/vectors.json")));

pub static FOR_KEYWORDS: LazyLock<Weights> = LazyLock::new(|| shipped(include_str!("../../weights/keywords.json")));
