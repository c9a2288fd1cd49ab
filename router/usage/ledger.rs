//! The stored tallies of some days, added up by skill and day, for one caller.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use jiff::civil::Date;
use semver::Version;

use super::tally::{CATALOG, Tally, start_of};
use super::{Counts, Usage};
use crate::access::{Caller, Role};
use crate::catalog::{Listing, Snapshot};
use crate::error::{Code, Result};

pub(super) type Period = RangeInclusive<Date>;

#[derive(Default)]
pub(super) struct Ledger {
    pub catalog: History,
    /// The skills that have figures, and that the caller may read.
    pub skills: BTreeMap<String, History>,
}

#[derive(Default)]
pub(super) struct History {
    pub days: BTreeMap<Date, Counts>,
    /// Over all the days that were read.
    pub versions: BTreeMap<Version, Counts>,
}

/// Whether a caller has a right to a skill's figures: admins to all, and publishers to their own team's.
pub fn may_read(snapshot: &Snapshot, caller: &Caller, skill: &str) -> bool {
    let owns = |listing: &Listing| listing.registration().is_some_and(|it| caller.may_change(&it.ownership));
    caller.is_admin() || snapshot.listing(skill).is_some_and(|listing| owns(listing) && snapshot.shows(caller, listing))
}

impl Usage {
    /// The figures from `from` on, of one skill or of all, with what this process has counted up to now.
    pub(super) async fn ledger(&self, caller: &Caller, skill: Option<&str>, from: Date) -> Result<Ledger> {
        caller.require(Role::Publisher, "read usage figures")?;
        let (snapshot, store) = (self.replica.catalog.snapshot(), &self.replica.store);
        self.flush().await?;
        let (skill, mut ledger) = (skill.map(|name| snapshot.skill_name(name)), Ledger::default());
        let add = |tally: Tally| {
            if tally.heading.skill == CATALOG || may_read(&snapshot, caller, &tally.heading.skill) {
                ledger.add(tally);
            }
        };
        store.each(&skill.map(Tally::prefix).unwrap_or_default(), start_of(from), add).await?;
        if let Some(name) = skill {
            // Another process's local skill has figures and no listing here.
            if ledger.skills.is_empty() {
                snapshot.find(caller, name)?;
            }
            if !may_read(&snapshot, caller, name) {
                let message = format!("only its team's publishers and admins can read the figures of `{name}`");
                return Err(Code::PermissionDenied.error(message));
            }
            store.each(&Tally::prefix(CATALOG), start_of(from), |tally| ledger.add(tally)).await?;
        }
        // Use is settled for each skill and day, so that from here on it adds up as the other counts do.
        let days = ledger.skills.values_mut().flat_map(|history| history.days.values_mut());
        days.for_each(|day| day.confirmed = day.used());
        Ok(ledger)
    }
}

impl Ledger {
    fn add(&mut self, Tally { heading, counts, .. }: Tally) {
        let history =
            if heading.skill == CATALOG { &mut self.catalog } else { self.skills.entry(heading.skill).or_default() };
        history.days.entry(heading.day).or_default().add(&counts);
        if let Some(version) = heading.version {
            history.versions.entry(version).or_default().add(&counts);
        }
    }
}

impl History {
    /// Of a skill with no figures.
    pub const IDLE: &Self = &Self { days: BTreeMap::new(), versions: BTreeMap::new() };

    pub fn over(&self, period: &Period) -> Counts {
        self.days.range(period.clone()).map(|(_, counts)| counts).sum()
    }

    pub fn last_used(&self, until: Date) -> Option<Date> {
        self.days.range(..=until).rev().find(|(_, counts)| counts.used() > 0).map(|(day, _)| *day)
    }
}
