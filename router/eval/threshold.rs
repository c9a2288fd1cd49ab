//! Floors and ceilings that fail a CI job.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Figures, METRICS, Metric};
use crate::error::{Code, Result};

#[derive(Clone, Copy, Debug)]
pub struct Threshold {
    metric: &'static Metric,
    limit: f64,
    ceiling: bool,
}

/// A threshold, and how a run fared against it.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Check {
    pub metric: String,
    pub limit: f64,
    pub ceiling: bool,
    /// Absent when no case bears on the metric. The check then fails.
    pub value: Option<f64>,
    pub passed: bool,
}

impl Threshold {
    /// Reads `METRIC=N`. A percentage written as a bare number up to 1 is read the stricter way, so that a slip cannot
    /// pass unseen: 0.9 is 90% here.
    pub fn floor(text: &str) -> Result<Self> {
        let floor = Self::read(text, false)?;
        let share = floor.metric.percent && floor.limit <= 1.0 && !text.trim_end().ends_with('%');
        Ok(if share { Self { limit: floor.limit * 100.0, ..floor } } else { floor })
    }

    pub fn ceiling(text: &str) -> Result<Self> {
        Self::read(text, true)
    }

    fn read(text: &str, ceiling: bool) -> Result<Self> {
        let malformed = || Code::InvalidRequest.error("write it as METRIC=NUMBER, such as recall@5=85");
        let (name, number) = text.split_once('=').ok_or_else(malformed)?;
        let limit = number.trim().trim_end_matches('%').parse().ok().filter(|limit: &f64| limit.is_finite());
        let plain = |name: &str| name.trim().to_lowercase().replace("_at_", "@").replace('-', "_");
        let name = Some(plain(name)).filter(|name| name != "ndcg").unwrap_or_else(|| "ndcg@10".into());
        let metric = METRICS.iter().find(|metric| metric.name == name).ok_or_else(|| {
            let known: Vec<_> = METRICS.iter().map(|metric| metric.name).collect();
            Code::InvalidRequest.error(format!("there is no metric `{name}`: choose from {}", known.join(", ")))
        })?;
        Ok(Self { metric, limit: limit.ok_or_else(malformed)?, ceiling })
    }

    pub fn check(&self, figures: &Figures) -> Check {
        /// Sums of thirds fall short of a round figure by this little.
        const ROUNDING: f64 = 1e-9;
        let Self { metric, limit, ceiling } = *self;
        let value = figures.get(metric.name).copied();
        let passed =
            value.is_some_and(|value| if ceiling { value <= limit + ROUNDING } else { value >= limit - ROUNDING });
        Check { metric: metric.name.into(), limit, ceiling, value, passed }
    }
}

impl std::fmt::Display for Check {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { metric, limit, .. } = self;
        let (verdict, bound) =
            (if self.passed { "ok" } else { "FAILED" }, if self.ceiling { "at most" } else { "at least" });
        match self.value {
            Some(value) => write!(out, "{verdict}: {metric} is {value:.2}, and must be {bound} {limit:.2}"),
            None => write!(out, "{verdict}: no case bears on {metric}, which must be {bound} {limit:.2}"),
        }
    }
}
