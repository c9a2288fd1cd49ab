//! What is counted, and how it is stored. Every count adds up over processes, days and versions.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use semver::Version;
use serde::{Deserialize, Serialize};

use super::Latency;
use crate::error::Code;
use crate::invoke::Run;
use crate::store::Record;

/// One process's counts under one heading. Only that process writes it, and always whole, so a write can be repeated.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Tally {
    pub id: u64,
    pub heading: Heading,
    pub counts: Counts,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Heading {
    pub day: Date,
    /// [`CATALOG`] for what is counted of no one skill.
    pub skill: String,
    pub version: Option<Version>,
    /// When the skill's canary began, if one was running. It keeps the evidence of each canary apart.
    pub trial: Option<Timestamp>,
}

/// No skill has this name.
pub(super) const CATALOG: &str = "";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    /// Of the catalog alone.
    pub routes: u64,
    pub empty_routes: u64,
    /// Routes that sent the skill, and the tokens that it took in them.
    pub offered: u64,
    pub tokens: u64,
    pub calls: u64,
    /// Calls that say nothing of the skill's health: bad arguments, a missing grant, a veto, overload.
    pub refused: u64,
    /// The other calls that ended in an error.
    pub failed: u64,
    /// Those of them that were crashes, timeouts or outages, and not an error that the skill meant.
    pub faults: u64,
    pub errors: BTreeMap<Code, u64>,
    /// Of the calls that ran.
    pub latency: Latency,
    /// Calls that showed in the conversation after a route had sent the skill, whoever ran them.
    pub seen: u64,
    /// Feedback that named it as used.
    pub confirmed: u64,
    /// Feedback that named it as wrong.
    pub false_calls: u64,
    /// Those by caller, during a canary.
    pub accusers: BTreeMap<String, u64>,
}

impl Counts {
    pub fn add(&mut self, other: &Self) {
        self.routes += other.routes;
        self.empty_routes += other.empty_routes;
        self.offered += other.offered;
        self.tokens += other.tokens;
        self.calls += other.calls;
        self.refused += other.refused;
        self.failed += other.failed;
        self.faults += other.faults;
        self.seen += other.seen;
        self.confirmed += other.confirmed;
        self.false_calls += other.false_calls;
        self.latency.add(&other.latency);
        other.errors.iter().for_each(|(code, calls)| *self.errors.entry(*code).or_default() += calls);
        other.accusers.iter().for_each(|(name, count)| *self.accusers.entry(name.clone()).or_default() += count);
    }

    pub(super) fn add_run(&mut self, run: &Run) {
        self.calls += 1;
        if run.attempts > 0 {
            self.latency.record(run.duration_ms);
        }
        let Some(code) = run.error else { return };
        *self.errors.entry(code).or_default() += 1;
        self.faults += u64::from(run.faulted);
        if run.faulted || code == Code::ExecutionFailed {
            self.failed += 1;
        } else {
            self.refused += 1;
        }
    }

    /// The calls that either succeeded or failed.
    pub fn attempted(&self) -> u64 {
        self.calls.saturating_sub(self.refused)
    }

    /// One use can show as a call, in the conversation and in feedback, so this is the largest of the three.
    pub fn used(&self) -> u64 {
        self.calls.max(self.seen).max(self.confirmed)
    }
}

impl<'a> std::iter::Sum<&'a Counts> for Counts {
    fn sum<I: Iterator<Item = &'a Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum.add(part));
        sum
    }
}

impl Tally {
    /// What the keys of one skill's tallies start with.
    pub fn prefix(skill: &str) -> String {
        format!("{skill}\n")
    }
}

impl Record for Tally {
    const KIND: &str = "tally";

    fn key(&self) -> String {
        format!("{}{:x}", Self::prefix(&self.heading.skill), self.id)
    }

    fn time(&self) -> Timestamp {
        start_of(self.heading.day)
    }
}

/// Days are in UTC, so that replicas agree on them.
pub(super) fn day_of(time: Timestamp) -> Date {
    Offset::UTC.to_datetime(time).date()
}

pub(super) fn start_of(day: Date) -> Timestamp {
    Offset::UTC.to_timestamp(day.into()).unwrap_or_default()
}

pub(super) fn days_before(day: Date, days: u16) -> Date {
    day.saturating_sub(jiff::Span::new().days(days))
}
