//! The stored tallies of some days, added up by skill and day, for one caller.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use jiff::civil::Date;
use semver::Version;

use super::tally::{CATALOG, Tally, start_of};
use super::{Counts, Usage};
use crate::access::{Caller, Role};
use crate::catalog::{Snapshot, blocking};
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
    let listing = snapshot.listing(skill).filter(|listing| snapshot.shows(caller, listing));
    caller.is_admin() || listing.and_then(|it| it.registration()).is_some_and(|it| caller.may_change(&it.ownership))
}

impl Usage {
    /// The figures from `from` on, of one skill or of all, with what this process has counted up to now.
    pub(super) async fn ledger(&self, caller: &Caller, skill: Option<&str>, from: Date) -> Result<Ledger> {
        caller.require(Role::Publisher, "read usage figures")?;
        let (snapshot, store) = (self.replica.catalog.snapshot(), &self.replica.store);
        self.flush().await?;
        let tallies = match skill.map(|name| snapshot.skill_name(name)) {
            None => store.list(start_of(from)).await?,
            Some(name) => {
                let mut tallies = store.list_under(&Tally::prefix(name), start_of(from)).await?;
                // Another process's local skill has figures and no listing here.
                if name == CATALOG || tallies.is_empty() || !caller.is_admin() {
                    snapshot.find(caller, name)?;
                }
                if !may_read(&snapshot, caller, name) {
                    let message = format!("only its team's publishers and admins can read the figures of `{name}`");
                    return Err(Code::PermissionDenied.error(message));
                }
                tallies.extend(store.list_under(&Tally::prefix(CATALOG), start_of(from)).await?);
                tallies
            }
        };
        let caller = caller.clone();
        blocking(move || Ok(Ledger::of(tallies, |skill| may_read(&snapshot, &caller, skill)))).await
    }
}

impl Ledger {
    fn of(tallies: Vec<Tally>, readable: impl Fn(&str) -> bool) -> Self {
        let mut skills = BTreeMap::<_, History>::new();
        for Tally { heading, counts, .. } in tallies {
            let history = skills.entry(heading.skill).or_default();
            history.days.entry(heading.day).or_default().add(&counts);
            if let Some(version) = heading.version {
                history.versions.entry(version).or_default().add(&counts);
            }
        }
        let catalog = skills.remove(CATALOG).unwrap_or_default();
        skills.retain(|skill, _| readable(skill));
        // Use is settled for each skill and day, so that from here on it adds up as the other counts do.
        skills.values_mut().flat_map(|history| history.days.values_mut()).for_each(|day| day.confirmed = day.used());
        Self { catalog, skills }
    }
}

impl History {
    pub fn over(&self, period: &Period) -> Counts {
        self.days.range(period.clone()).map(|(_, counts)| counts).sum()
    }

    pub fn last_used(&self, until: Date) -> Option<Date> {
        self.days.range(..=until).rev().find(|(_, counts)| counts.used() > 0).map(|(day, _)| *day)
    }
}
