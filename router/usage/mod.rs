//! Daily figures for each skill, summed over replicas: counted in memory, written in the background, and read as
//! charts, as a report with findings, as alerts, and as the evidence on a canary.

mod alerts;
mod count;
mod figures;
mod findings;
mod latency;
mod ledger;
pub(crate) mod observe;
mod report;
mod tally;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;
use semver::Version;

pub use self::figures::{DailyUsage, Day, DayTotal, Figures, SkillUsage, UsageQuery, VersionUsage};
pub use self::findings::{Finding, MAX_FALSE_CALLS, MIN_SUCCESS, Symptom};
pub use self::latency::{Latency, SLOW_MS};
pub use self::ledger::may_read;
pub use self::report::{Report, ReportRow};
pub use self::tally::Counts;
use self::tally::{Heading, Tally, day_of, days_before, start_of};
use crate::catalog::Replica;
use crate::error::Result;

/// How long figures are kept: a quarter.
const KEPT_DAYS: u16 = 92;

/// How often counts are written, and so the most that a killed process loses.
const FLUSH_EVERY: Duration = Duration::from_secs(5);

/// Tallies written in one transaction. SQLite has one writer, and the registry must not wait long for it.
const TALLIES_PER_WRITE: usize = 256;

/// Tells the time. Tests turn their own.
#[derive(Clone)]
pub struct Clock(pub Arc<dyn Fn() -> Timestamp + Send + Sync>);

impl Default for Clock {
    fn default() -> Self {
        Self(Arc::new(Timestamp::now))
    }
}

pub struct Usage {
    replica: Replica,
    clock: Clock,
    /// Counted since the last flush.
    fresh: parking_lot::Mutex<HashMap<Heading, Counts>>,
    /// Today's tallies, and older ones that are not yet written. Held while they are written.
    open: tokio::sync::Mutex<HashMap<Heading, Open>>,
}

struct Open {
    tally: Tally,
    written: bool,
}

impl Usage {
    pub fn new(replica: Replica, clock: Clock) -> Self {
        Self { replica, clock, fresh: Default::default(), open: Default::default() }
    }

    fn now(&self) -> Timestamp {
        (self.clock.0)()
    }

    fn today(&self) -> Date {
        day_of(self.now())
    }

    /// Writes what was counted. What it fails to write, the next flush does.
    pub async fn flush(&self) -> Result<()> {
        let mut open = self.open.lock().await;
        let fresh = std::mem::take(&mut *self.fresh.lock());
        for (heading, counts) in fresh {
            let tally = Tally { id: rand::random(), heading: heading.clone(), counts: Counts::default() };
            let entry = open.entry(heading).or_insert(Open { tally, written: false });
            entry.tally.counts.add(&counts);
            entry.written = false;
        }
        let mut unwritten: Vec<_> = open.values_mut().filter(|entry| !entry.written).collect();
        for entries in unwritten.chunks_mut(TALLIES_PER_WRITE) {
            let tallies: Vec<_> = entries.iter().map(|entry| entry.tally.clone()).collect();
            self.replica.store.save(&tallies).await?;
            entries.iter_mut().for_each(|entry| entry.written = true);
        }
        let today = self.today();
        open.retain(|heading, _| heading.day == today);
        Ok(())
    }

    /// Deletes the figures that are too old to keep.
    pub async fn expire(&self) -> Result<()> {
        let before = start_of(days_before(self.today(), KEPT_DAYS));
        self.replica.store.expire::<Tally>(before).await?;
        self.replica.store.expire::<alerts::Episode>(before).await
    }

    /// Flushes and expires for good.
    pub async fn keep(self: Arc<Self>) {
        let (mut expired_on, mut away) = (None, false);
        loop {
            tokio::time::sleep(FLUSH_EVERY).await;
            let (outcome, today) = (self.flush().await, Some(self.today()));
            match &outcome {
                Err(error) if !away => tracing::warn!("keeping usage figures in memory, since {error}"),
                Ok(()) if expired_on != today => expired_on = self.expire().await.ok().and(today),
                _ => {}
            }
            away = outcome.is_err();
        }
    }

    /// Each version's counts, from every replica, during the canary of `skill` that began at `since`.
    pub async fn trial(&self, skill: &str, since: Timestamp) -> Result<HashMap<Version, Counts>> {
        self.flush().await?;
        // A day earlier, as another replica's clock may be behind the one that began the canary.
        let from = start_of(days_before(day_of(since), 1));
        let mut versions = HashMap::<_, Counts>::new();
        let add = |Tally { heading, counts, .. }| {
            if let Some(version) = heading.version.filter(|_| heading.trial == Some(since)) {
                versions.entry(version).or_default().add(&counts);
            }
        };
        self.replica.store.each(&Tally::prefix(skill), from, add).await?;
        Ok(versions)
    }
}
