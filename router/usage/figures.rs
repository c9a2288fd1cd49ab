//! Counts as people read them, day by day.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::ToSpan;
use jiff::civil::Date;
use semver::Version;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::ledger::{History, Ledger, Period};
use super::tally::days_before;
use super::{Counts, KEPT_DAYS, Usage};
use crate::access::Caller;
use crate::error::{Code, Result};

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct UsageQuery {
    /// Only this skill
    #[arg(long)]
    pub skill: Option<String>,
    /// How many days, today among them: 7 by default, 92 at most
    #[arg(long)]
    pub days: Option<u16>,
    /// How many skills: 100 by default
    #[arg(long)]
    pub limit: Option<usize>,
}

/// A rate or a percentile is null where there is nothing to take it of.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Figures {
    pub calls: u64,
    /// Calls that never reached the skill: bad arguments, a missing grant, a veto, overload.
    pub refused: u64,
    pub failed: u64,
    /// From 0 to 1, among the calls that were not refused.
    pub success_rate: Option<f64>,
    pub p50_ms: Option<f64>,
    pub p99_ms: Option<f64>,
    /// Routes that sent it.
    pub offered: u64,
    /// Its uses, as calls, conversations or feedback show them.
    pub used: u64,
    /// `used` over `offered`, 1 at most.
    pub use_rate: Option<f64>,
    /// Feedback that named it as wrong.
    pub false_calls: u64,
    /// What its definition took in routes.
    pub tokens: u64,
    /// Its part of the tokens that all skills took, from 0 to 1.
    pub context_share: Option<f64>,
    /// Refused and failed calls, by error code.
    pub errors: BTreeMap<Code, u64>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct DailyUsage {
    /// Every day asked for, oldest first.
    pub totals: Vec<DayTotal>,
    /// The skills that have figures, most used first.
    pub skills: Vec<SkillUsage>,
}

/// Routes over the whole catalog, and the figures of all the skills asked about, also those past `limit`.
#[derive(Debug, Serialize, ToSchema)]
pub struct DayTotal {
    #[serde(flatten)]
    pub day: Day,
    pub routes: u64,
    /// Routes that nothing fitted.
    pub empty_routes: u64,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Day {
    /// In UTC.
    #[schema(value_type = String)]
    pub day: Date,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct SkillUsage {
    pub name: String,
    /// Over all the days.
    #[serde(flatten)]
    pub figures: Figures,
    /// Every day asked for, oldest first.
    pub days: Vec<Day>,
    pub versions: Vec<VersionUsage>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct VersionUsage {
    #[schema(value_type = String)]
    pub version: Version,
    #[serde(flatten)]
    pub figures: Figures,
}

impl UsageQuery {
    pub(super) fn period(&self, today: Date) -> Result<Period> {
        match self.days.unwrap_or(7) {
            days @ 1..=KEPT_DAYS => Ok(days_before(today, days - 1)..=today),
            _ => Err(Code::InvalidRequest.error(format!("`days` must be from 1 to {KEPT_DAYS}")).with("field", "days")),
        }
    }

    pub(super) fn limit(&self) -> usize {
        self.limit.unwrap_or(100)
    }
}

impl Figures {
    /// `catalog` is the whole catalog's counts over the same days.
    pub(super) fn of(counts: &Counts, catalog: &Counts) -> Self {
        Self {
            calls: counts.calls,
            refused: counts.refused,
            failed: counts.failed,
            success_rate: rate(counts.attempted().saturating_sub(counts.failed), counts.attempted()),
            p50_ms: counts.latency.percentile(50),
            p99_ms: counts.latency.percentile(99),
            offered: counts.offered,
            used: counts.used(),
            use_rate: rate(counts.used(), counts.offered),
            false_calls: counts.false_calls,
            tokens: counts.tokens,
            context_share: rate(counts.tokens, catalog.tokens),
            errors: counts.errors.clone(),
        }
    }
}

fn rate(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part.min(whole) as f64 / whole as f64)
}

impl Usage {
    /// The daily figures that the caller has a right to.
    pub async fn daily(&self, caller: &Caller, query: &UsageQuery) -> Result<DailyUsage> {
        let period = query.period(self.today())?;
        let ledger = self.ledger(caller, query.skill.as_deref(), *period.start()).await?;
        let mut skills: Vec<_> = ledger.skills.iter().collect();
        skills.sort_by_cached_key(|(_, history)| {
            let counts = history.over(&period);
            Reverse((counts.used(), counts.offered))
        });
        let skills = skills.into_iter().take(query.limit());
        Ok(DailyUsage {
            totals: days(&period).map(|day| ledger.total(day)).collect(),
            skills: skills.map(|(name, history)| ledger.skill(name, history, &period)).collect(),
        })
    }
}

impl Ledger {
    fn total(&self, day: Date) -> DayTotal {
        let catalog = self.catalog.over(&(day..=day));
        let skills = self.skills.values().filter_map(|history| history.days.get(&day)).sum();
        let day = Day { day, figures: Figures::of(&skills, &catalog) };
        DayTotal { day, routes: catalog.routes, empty_routes: catalog.empty_routes }
    }

    fn skill(&self, name: &str, history: &History, period: &Period) -> SkillUsage {
        let over = |period: &Period| Figures::of(&history.over(period), &self.catalog.over(period));
        let catalog = self.catalog.over(period);
        let versions = history.versions.iter();
        SkillUsage {
            name: name.into(),
            figures: over(period),
            days: days(period).map(|day| Day { day, figures: over(&(day..=day)) }).collect(),
            versions: versions
                .map(|(version, counts)| VersionUsage {
                    version: version.clone(),
                    figures: Figures::of(counts, &catalog),
                })
                .collect(),
        }
    }
}

pub(super) fn days(period: &Period) -> impl Iterator<Item = Date> {
    period.start().series(1.day()).take_while(|day| day <= period.end())
}
