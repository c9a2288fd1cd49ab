//! What is off in a skill's figures, and the likely cause.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::ledger::{History, Period};
use super::tally::days_before;
use super::{Counts, Figures, SLOW_MS};
use crate::error::Code;

pub const MIN_SUCCESS: f64 = 0.95;

/// The share of its offers that feedback may call wrong.
pub const MAX_FALSE_CALLS: f64 = 0.1;

/// Offers before their fate means something: a skill that fits one in three goes unused ten times running in 2% of cases.
const MIN_OFFERS: u64 = 10;

/// Uses in a week that make a silent day odd: at three a day, chance gives one such day in twenty.
const BUSY_WEEK: u64 = 21;

/// A skill is abandoned after a month without use and a quarter without an update.
const UNUSED_DAYS: u16 = 30;
const STALE_DAYS: u16 = 90;

/// How many days back the findings look.
pub(super) const MEMORY_DAYS: u16 = UNUSED_DAYS + 7;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub kind: Symptom,
    /// What is off, with the figures.
    pub message: String,
    /// The likely cause, and what to do.
    pub cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Symptom {
    CallsFellToZero,
    OfferedNeverUsed,
    LowSuccess,
    Slow,
    FalseCalls,
    Abandoned,
}

/// All that is known of one skill.
pub(super) struct Subject<'a> {
    pub history: &'a History,
    pub catalog: &'a History,
    pub today: Date,
    pub updated: Option<Date>,
    /// Whether it is meant to get traffic. One that was withdrawn is not missed.
    pub in_service: bool,
    /// Whether any use of any skill has been seen.
    pub use_is_reported: bool,
}

impl Subject<'_> {
    pub fn findings(&self, period: &Period) -> Vec<Finding> {
        let counts = self.history.over(period);
        let figures = Figures::of(&counts, &Counts::default());
        let silence = self.abandoned(*period.end()).or_else(|| self.fell_to_zero(*period.end()));
        let findings = [
            silence.filter(|_| self.in_service),
            self.low_success(&counts, &figures, period),
            self.slow(&figures, period),
            self.never_used(&figures),
            false_calls(&figures),
        ];
        findings.into_iter().flatten().collect()
    }

    fn abandoned(&self, until: Date) -> Option<Finding> {
        let updated = self.updated.filter(|updated| *updated <= days_before(until, STALE_DAYS))?;
        let month_ago = days_before(until, UNUSED_DAYS);
        let watched =
            self.catalog.days.range(..=month_ago).chain(self.history.days.range(..=month_ago)).next().is_some();
        (watched && self.history.last_used(until).is_none_or(|day| day <= month_ago)).then(|| Finding {
            kind: Symptom::Abandoned,
            message: format!("abandoned: unused for {UNUSED_DAYS} days, and last updated on {updated}"),
            cause: "no one needs it, or another skill has taken its place: delist it".into(),
        })
    }

    fn fell_to_zero(&self, until: Date) -> Option<Finding> {
        // Today is not over, so it cannot be the one silent day.
        let last = self.history.last_used(until).filter(|last| *last < until.min(days_before(self.today, 1)))?;
        let before = self.history.over(&(days_before(last, 6)..=last)).used();
        let silence = last.tomorrow().ok()?..=until;
        let cause = if self.catalog.over(&silence).routes == 0 {
            "no routes came in either: the agents have stopped, or no longer reach skillroute"
        } else if self.history.over(&silence).offered > 0 {
            "it is still offered, so models now prefer another tool, or its new definition puts them off"
        } else if self.updated.is_some_and(|updated| updated >= last) {
            "it has not been offered since its update: the new description may miss what users say"
        } else {
            "it is no longer offered: a rule or a newer skill may take its requests, which `route --explain` shows"
        };
        (before >= BUSY_WEEK).then(|| Finding {
            kind: Symptom::CallsFellToZero,
            message: format!("calls fell to zero after {last}, from {before} in the week before"),
            cause: cause.into(),
        })
    }

    fn low_success(&self, counts: &Counts, figures: &Figures, period: &Period) -> Option<Finding> {
        let success = figures.success_rate.filter(|rate| *rate < MIN_SUCCESS)?;
        let errors = |code| counts.errors.get(&code).copied().unwrap_or_default();
        let (timeouts, outages) = (errors(Code::Timeout), errors(Code::Unavailable));
        let causes = [
            (
                counts.failed.saturating_sub(counts.faults),
                "it answers with errors: say better what its arguments must be",
            ),
            (counts.faults.saturating_sub(timeouts + outages), "its code crashes, or its endpoint answers 500"),
            (outages, "it is unavailable: its endpoint is down, or it cannot be run here"),
            (timeouts, "it times out: speed it up, or raise its `timeout`"),
        ];
        let (_, cause) = causes.into_iter().max_by_key(|(calls, _)| *calls)?;
        Some(Finding {
            kind: Symptom::LowSuccess,
            message: format!(
                "success is {:.1}%: {} of {} calls failed",
                success * 1e2,
                counts.failed,
                counts.attempted()
            ),
            cause: self.with_update(cause, period),
        })
    }

    fn slow(&self, figures: &Figures, period: &Period) -> Option<Finding> {
        let p99 = figures.p99_ms.filter(|p99| *p99 > SLOW_MS)?;
        let cause = if figures.p50_ms? > SLOW_MS / 2.0 {
            "most calls are slow, so it is the work itself: cache it, or answer with a job to ask about later"
        } else if figures.errors.contains_key(&Code::Timeout) {
            "a few calls hang until they time out: limit how long it waits for what it calls"
        } else {
            "only a few calls are slow: cold starts, retries or very large inputs"
        };
        let message = format!("P99 is {:.1} s", p99 / 1e3);
        Some(Finding { kind: Symptom::Slow, message, cause: self.with_update(cause, period) })
    }

    fn never_used(&self, figures: &Figures) -> Option<Finding> {
        let cause = if self.use_is_reported {
            "its description fits requests that it does not serve: narrow it, or add `not_for`"
        } else {
            "no use of any skill is reported: call through /invoke, route with `messages` and `state`, or send /feedback"
        };
        (figures.offered >= MIN_OFFERS && figures.used == 0).then(|| Finding {
            kind: Symptom::OfferedNeverUsed,
            message: format!("offered {} times and never used", figures.offered),
            cause: cause.into(),
        })
    }

    /// Points to an update that lies in the period, with figures from before it.
    fn with_update(&self, cause: &str, period: &Period) -> String {
        match self.updated.filter(|day| period.contains(day) && self.history.versions.len() > 1) {
            Some(day) => format!("{cause}. It was updated on {day}: compare its versions"),
            None => cause.into(),
        }
    }
}

fn false_calls(Figures { offered, false_calls, .. }: &Figures) -> Option<Finding> {
    (*offered >= MIN_OFFERS && *false_calls as f64 > MAX_FALSE_CALLS * *offered as f64).then(|| Finding {
        kind: Symptom::FalseCalls,
        message: format!("called wrong {false_calls} times in {offered} offers"),
        cause: "it overlaps another skill: `skillroute check` shows which, and `distinct_from` tells them apart".into(),
    })
}
