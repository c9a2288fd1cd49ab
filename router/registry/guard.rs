//! The canary guard: it compares each canary with the stable version, and rolls back one that is clearly worse.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::{Registry, record};
use crate::access::{Caller, Sharing};
use crate::error::Result;
use crate::store::registration::{Candidate, Registration, Stage};
use crate::usage::{Counts, MAX_FALSE_CALLS, MIN_SUCCESS, SLOW_MS, Usage};

const LOOK_EVERY: Duration = Duration::from_secs(2);

/// The odds against chance that a rollback takes. A canary that is as good reaches them on a measure less than one
/// time in this many, however long it runs and however often it is looked at.
const ODDS: f64 = 100.0;

/// Real failures come in bursts, which the odds do not know of. Fewer than this may be one hiccup.
const MIN_BAD: u64 = 10;

/// A call is slow beside the stable version once it is both this much and this many milliseconds over that one's P95:
/// less than that, no user notices.
const SLOWER: (f64, f64) = (1.5, 50.0);

/// One way in which a canary can be worse.
struct Measure {
    /// Completes "12 of 40 ...".
    what: String,
    count: Box<dyn Fn(&Counts) -> Share>,
    /// By how much its share must exceed the stable version's to matter.
    margin: f64,
    /// The share allowed where there is no stable version to compare with.
    limit: f64,
}

#[derive(Clone, Copy)]
struct Share {
    bad: u64,
    of: u64,
}

impl Registry {
    /// Looks at the canaries for good.
    pub async fn guard(self, usage: Arc<Usage>) {
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            // The replica has already said so if the database is away.
            if let Err(error) = self.judge_canaries(&usage).await {
                tracing::debug!("canaries were not judged: {error}");
            }
        }
    }

    /// Rolls back each canary that the figures of all replicas show to be worse.
    pub async fn judge_canaries(&self, usage: &Usage) -> Result<()> {
        let snapshot = self.snapshot();
        let running: Vec<_> = snapshot.restricted().filter_map(|it| Some((it, it.canary()?))).collect();
        for (registration, canary) in running {
            let mut versions = usage.trial(&registration.name, canary.since).await?;
            let mut own = versions.remove(&canary.version).unwrap_or_default();
            if registration.ownership.sharing != Sharing::Private {
                // Others depend on it, so the case must stand without whoever complains most.
                own.false_calls -= own.accusers.values().max().map_or(0, |most| own.false_calls.min(*most));
            }
            let stable = registration.stable.as_ref().map(|stable| versions.remove(stable).unwrap_or_default());
            let takes_all = canary.stage == Stage::Canary { percent: 100.0 };
            if let Some(fault) = verdict(&own, stable.as_ref(), takes_all) {
                self.end_canary(registration, canary, format!("canary {}: {fault}", canary.version)).await?;
            }
        }
        Ok(())
    }

    /// Does nothing if the canary has been changed, promoted or rolled back since it was judged.
    async fn end_canary(&self, judged: &Registration, canary: &Candidate, reason: String) -> Result<()> {
        let mut turn = self.replica.turn().await?;
        let current = turn.snapshot.registered(&judged.name).and_then(|listing| listing.registration());
        let Some(mut next) = current.filter(|it| it.canary() == Some(canary)).cloned() else { return Ok(()) };
        next.roll_back(None)?;
        let guard = Caller { name: "canary guard".into(), ..Caller::operator() };
        record(&mut turn, &guard, "rollback", Some(reason.clone()), &next).await?;
        turn.commit().await?;
        tracing::warn!(skill = next.name, "rolled back {reason}");
        metrics::counter!("skillroute_canary_rollbacks_total").increment(1);
        Ok(())
    }
}

/// Calls with no conversation id reach the stable version even while a canary takes every conversation.
const STRAY_CALLS: u64 = 100;

/// Why a canary must go, if it must. One that `takes_all` conversations may leave the stable version nothing to show.
fn verdict(canary: &Counts, stable: Option<&Counts>, takes_all: bool) -> Option<String> {
    // A few stray calls that went well are no measure of the stable version.
    let stable = stable.filter(|it| !takes_all || it.attempted() >= STRAY_CALLS || it.failed > 0);
    measures(stable).into_iter().find_map(|Measure { what, count, margin, limit }| {
        let own = Some(count(canary)).filter(|own| own.bad >= MIN_BAD)?;
        match stable.map(count).filter(|stable| stable.of > 0 || !takes_all) {
            Some(stable) => (stable.of > 0 && own.rate() > stable.rate() + margin && differ(own, stable))
                .then(|| format!("{own} {what}, against {stable} on the stable version")),
            None => (own.rate() > limit && own.evidence_against(limit) > ODDS.ln())
                .then(|| format!("{own} {what}, and the limit is {:.0}%", limit * 1e2)),
        }
    })
}

fn measures(stable: Option<&Counts>) -> [Measure; 4] {
    let usual = stable.and_then(|stable| stable.latency.percentile(95));
    let slow = usual.map_or(SLOW_MS, |usual| (usual * SLOWER.0).max(usual + SLOWER.1));
    [
        Measure {
            what: "calls crashed, timed out or found it unavailable".into(),
            count: Box::new(|counts| Share { bad: counts.faults, of: counts.attempted() }),
            margin: 0.01,
            limit: 1.0 - MIN_SUCCESS,
        },
        // "No such order" is an error too, and a sound skill may well give it often.
        Measure {
            what: "calls failed".into(),
            count: Box::new(|counts| Share { bad: counts.failed, of: counts.attempted() }),
            margin: 0.02,
            limit: 0.5,
        },
        Measure {
            what: format!("calls took over {slow:.0} ms"),
            count: Box::new(move |counts| Share { bad: counts.latency.over(slow), of: counts.latency.calls() }),
            margin: 0.05,
            limit: 0.01,
        },
        Measure {
            what: "offers were false calls".into(),
            count: Box::new(|counts| Share { bad: counts.false_calls.min(counts.offered), of: counts.offered }),
            margin: 0.02,
            limit: MAX_FALSE_CALLS,
        },
    ]
}

/// Whether two rates explain the counts so much better than any one rate that chance is ruled out.
fn differ(one: Share, other: Share) -> bool {
    let pooled = Share { bad: one.bad + other.bad, of: one.of + other.of }.rate();
    one.evidence_against(pooled) + other.evidence_against(pooled) > ODDS.ln()
}

impl Share {
    fn rate(self) -> f64 {
        self.bad as f64 / self.of as f64
    }

    /// The log of the odds that the true rate is not `rate`.
    ///
    /// It is a lower bound on the likelihood ratio of the Krichevsky-Trofimov mixture, which is within 2√n of the best
    /// fit. That ratio is a martingale, so by Ville's inequality it may be looked at after every call.
    fn evidence_against(self, rate: f64) -> f64 {
        let term = |count: u64, chance: f64| if count == 0 { 0.0 } else { count as f64 * chance.ln() };
        let likelihood = |rate: f64| term(self.bad, rate) + term(self.of.saturating_sub(self.bad), 1.0 - rate);
        likelihood(self.rate()) - likelihood(rate) - (2.0 * (self.of as f64).sqrt()).ln()
    }
}

impl fmt::Display for Share {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        write!(to, "{} of {} ({:.1}%)", self.bad, self.of, self.rate() * 1e2)
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// How many calls a canary with a fifth of 2,000 has had when it is rolled back, if it is. It is judged after each.
    fn life(seed: u64, canary_fails: f64, stable_fails: Option<f64>) -> Option<u64> {
        let mut random = StdRng::seed_from_u64(seed);
        let (mut canary, mut stable) = (Counts::default(), Counts::default());
        (0..2000).find_map(|_| {
            let on_canary = random.random_bool(0.2);
            let (side, fails) =
                if on_canary { (&mut canary, canary_fails) } else { (&mut stable, stable_fails.unwrap_or_default()) };
            let failed = u64::from(random.random_bool(fails));
            side.add(&Counts { calls: 1, failed, faults: failed, ..Counts::default() });
            on_canary.then(|| verdict(&canary, stable_fails.and(Some(&stable)), false)).flatten().map(|_| canary.calls)
        })
    }

    #[test]
    fn a_canary_that_is_as_good_survives_a_look_after_every_call() {
        for (canary, stable) in [(0.02, Some(0.02)), (0.3, Some(0.3)), (0.1, Some(0.2)), (0.05, None)] {
            let lost = (0..200).filter(|seed| life(*seed, canary, stable).is_some()).count();
            assert!(lost <= 2, "{lost} of 200 at {canary} against {stable:?}");
        }
    }

    #[test]
    fn a_worse_canary_goes_soon() {
        for (canary, stable, within) in [(0.5, Some(0.02), 25), (0.2, Some(0.02), 70), (0.2, None, 90)] {
            let mut lives: Vec<_> = (0..100).map(|seed| life(seed, canary, stable).unwrap()).collect();
            lives.sort();
            assert!(lives[50] <= within, "{} calls at {canary} against {stable:?}", lives[50]);
        }
    }

    fn taking(milliseconds: f64) -> Counts {
        let mut counts = Counts { calls: 100, ..Counts::default() };
        (0..100).for_each(|n| counts.latency.record(milliseconds * (1.0 + f64::from(n) / 200.0)));
        counts
    }

    #[test]
    fn only_a_slowdown_that_users_notice_counts() {
        assert!(verdict(&taking(400.0), Some(&taking(200.0)), false).unwrap().contains("calls took over"));
        assert_eq!(verdict(&taking(230.0), Some(&taking(200.0)), false), None);
        assert_eq!(verdict(&taking(10.0), Some(&taking(1.0)), false), None);
        assert_eq!(verdict(&taking(3000.0), None, false), None);
        assert!(verdict(&taking(4000.0), None, false).unwrap().ends_with("over 5000 ms, and the limit is 1%"));
    }

    #[test]
    fn it_waits_for_the_stable_version_unless_that_gets_no_calls() {
        let (failing, idle) = (Counts { calls: 30, failed: 30, faults: 30, ..Counts::default() }, Counts::default());
        assert_eq!(verdict(&failing, Some(&idle), false), None);
        assert!(verdict(&failing, Some(&idle), true).is_some());
        assert_eq!(verdict(&failing, Some(&failing), true), None);
    }
}
