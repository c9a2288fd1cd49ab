//! A breaker for each skill, which stops calling one that keeps failing. Time is passed in.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// It opens when more than half of this many calls failed.
const WINDOW: u32 = 20;

/// How often an open breaker lets one call through.
const PROBE_EVERY: Duration = Duration::from_secs(30);

/// By skill and version.
#[derive(Default)]
pub(super) struct Breakers(Mutex<HashMap<String, Breaker>>);

#[derive(Default)]
struct Breaker {
    /// The code that the failures were of. New code starts afresh.
    code: Option<String>,
    /// One bit a call, the latest lowest.
    failures: u32,
    /// While open: when the next call may try.
    next_probe: Option<Instant>,
}

/// Leave to make one call.
pub(super) struct Pass {
    key: String,
    probe: bool,
}

impl Breakers {
    /// The error is how long it will be until a call is let through.
    pub fn admit(&self, key: String, code: Option<&str>, now: Instant) -> Result<Pass, Duration> {
        let mut breakers = self.0.lock();
        let breaker = breakers.entry(key.clone()).or_default();
        if breaker.code.as_deref() != code {
            *breaker = Breaker { code: code.map(Into::into), ..Breaker::default() };
        }
        match breaker.next_probe {
            Some(next) if now < next => Err(next - now),
            open => {
                breaker.next_probe = open.map(|_| now + PROBE_EVERY);
                Ok(Pass { key, probe: open.is_some() })
            }
        }
    }

    /// Counts a call. One that says nothing of the skill's health is simply not reported.
    pub fn report(&self, pass: Pass, failed: bool, now: Instant) {
        let mut breakers = self.0.lock();
        let Some(breaker) = breakers.get_mut(&pass.key) else { return };
        if pass.probe && !failed {
            (breaker.failures, breaker.next_probe) = (0, None);
        } else if breaker.next_probe.is_none() {
            breaker.failures = (breaker.failures << 1 | u32::from(failed)) & ((1 << WINDOW) - 1);
            breaker.next_probe = (breaker.failures.count_ones() > WINDOW / 2).then(|| now + PROBE_EVERY);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(breakers: &Breakers, failed: bool, now: Instant) -> bool {
        breakers.admit("skill".into(), None, now).map(|pass| breakers.report(pass, failed, now)).is_ok()
    }

    #[test]
    fn half_failing_keeps_it_closed() {
        let (breakers, now) = (Breakers::default(), Instant::now());
        assert!((0..100).all(|n| call(&breakers, n % 2 == 0, now)));
    }

    #[test]
    fn it_opens_over_half_and_lets_one_through_every_thirty_seconds() {
        let (breakers, start) = (Breakers::default(), Instant::now());
        let after = |seconds| start + Duration::from_secs(seconds);
        assert!((0..11).all(|_| call(&breakers, true, start)));
        assert!(!call(&breakers, false, after(29)));
        assert!(call(&breakers, true, after(30)));
        assert!(!call(&breakers, false, after(59)));
        assert!(call(&breakers, false, after(60)));
        assert!((0..10).all(|_| call(&breakers, true, after(60))));
    }

    #[test]
    fn new_code_starts_afresh() {
        let (breakers, now) = (Breakers::default(), Instant::now());
        assert!(!(0..12).all(|_| call(&breakers, true, now)));
        assert!(breakers.admit("skill".into(), Some("mended"), now).is_ok());
    }
}
