//! One row for each skill: its figures over some days, and what is off in them.

use std::cmp::Reverse;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::Date;
use semver::Version;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::findings::{MEMORY_DAYS, Subject};
use super::ledger::{History, Ledger, Period};
use super::tally::{day_of, days_before};
use super::{Figures, Finding, Usage, UsageQuery, may_read};
use crate::access::Caller;
use crate::catalog::{Listing, Snapshot, Source, blocking};
use crate::error::Result;
use crate::store::registration::State;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Report {
    #[schema(value_type = String)]
    pub from: Date,
    #[schema(value_type = String)]
    pub to: Date,
    /// Over the whole catalog.
    pub routes: u64,
    pub empty_routes: u64,
    /// How many skills there are to report on, also past `limit`.
    pub total: usize,
    /// Those with findings first, and then the most used.
    pub skills: Vec<ReportRow>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ReportRow {
    pub name: String,
    /// Null for a skill that has figures and is not in this process's catalog.
    #[schema(value_type = Option<String>)]
    pub version: Option<Version>,
    pub team: Option<String>,
    #[serde(flatten)]
    pub figures: Figures,
    /// When its newest version in service was registered, or its file was saved.
    #[schema(value_type = Option<String>)]
    pub updated_at: Option<Timestamp>,
    pub days_since_update: Option<i32>,
    pub findings: Vec<Finding>,
}

/// A ledger beside the catalog that it is about.
pub(super) struct Review {
    pub ledger: Ledger,
    snapshot: Arc<Snapshot>,
    today: Date,
    use_is_reported: bool,
}

impl Usage {
    /// The report on the skills that the caller has a right to figures about.
    pub async fn report(&self, caller: &Caller, query: &UsageQuery) -> Result<Report> {
        let period = query.period(self.today())?;
        let review = self.review(caller, query.skill.as_deref(), &period).await?;
        let (caller, query) = (caller.clone(), query.clone());
        blocking(move || Ok(review.report(&caller, &query, &period))).await
    }

    pub(super) async fn review(&self, caller: &Caller, skill: Option<&str>, period: &Period) -> Result<Review> {
        let ledger = self.ledger(caller, skill, days_before(*period.end(), MEMORY_DAYS).min(*period.start())).await?;
        let sees_all = caller.is_admin() && skill.is_none();
        let use_is_reported = !sees_all || ledger.skills.values().any(|it| it.last_used(Date::MAX).is_some());
        Ok(Review { ledger, snapshot: self.replica.catalog.snapshot(), today: self.today(), use_is_reported })
    }
}

impl Review {
    fn report(&self, caller: &Caller, query: &UsageQuery, period: &Period) -> Report {
        let Self { ledger, snapshot, .. } = self;
        let mut names = match &query.skill {
            Some(name) => vec![snapshot.skill_name(name)],
            None => {
                let serving = snapshot.listings().filter(|it| it.state() == State::Published).map(|it| &it.name);
                let active = ledger.skills.iter().filter(|(_, it)| it.days.range(period.clone()).next().is_some());
                let names = serving.chain(active.map(|(name, _)| name)).map(String::as_str);
                names.filter(|name| may_read(snapshot, caller, name)).collect()
            }
        };
        names.sort();
        names.dedup();
        names.sort_by_cached_key(|name| {
            let subject = self.subject(name);
            let counts = subject.history.over(period);
            Reverse((!subject.findings(period).is_empty(), counts.used(), counts.offered))
        });
        let skills = names.iter().take(query.limit()).map(|name| self.row(name, period)).collect();
        let catalog = ledger.catalog.over(period);
        let (routes, empty_routes) = (catalog.routes, catalog.empty_routes);
        Report { from: *period.start(), to: *period.end(), routes, empty_routes, total: names.len(), skills }
    }

    fn subject(&self, name: &str) -> Subject<'_> {
        let listing = self.snapshot.listing(name);
        Subject {
            history: self.ledger.skills.get(name).unwrap_or(History::IDLE),
            catalog: &self.ledger.catalog,
            today: self.today,
            updated: listing.and_then(|listing| updated_at(listing)).map(day_of),
            in_service: listing.is_some_and(|listing| listing.state() == State::Published),
            use_is_reported: self.use_is_reported,
        }
    }

    pub fn row(&self, name: &str, period: &Period) -> ReportRow {
        let (listing, subject) = (self.snapshot.listing(name), self.subject(name));
        ReportRow {
            name: name.into(),
            version: listing.and_then(|listing| listing.principal()).map(|entry| entry.version().clone()),
            team: listing.and_then(|listing| listing.registration()?.ownership.team.clone()),
            figures: Figures::of(&subject.history.over(period), &subject.catalog.over(period)),
            updated_at: listing.and_then(|listing| updated_at(listing)),
            days_since_update: subject.updated.map(|day| (self.today - day).get_days().max(0)),
            findings: subject.findings(period),
        }
    }
}

fn updated_at(listing: &Listing) -> Option<Timestamp> {
    if let Source::File { file, .. } = &listing.source {
        return file.metadata().and_then(|file| file.modified()).ok()?.try_into().ok();
    }
    let registration = listing.registration()?;
    let registered = registration.released().filter_map(|version| registration.versions.get(version));
    Some(registered.map(|standing| standing.created_at).max().unwrap_or(registration.updated_at))
}
