//! Fits weights to labelled requests.

use crate::{Error, Id, Index, RankOptions, Request, Result, Weights};

pub struct Labelled {
    pub request: Request,
    /// Empty when nothing fits.
    pub expect: Vec<Id>,
}

/// Weights that suit `cases`, held toward `start`.
pub fn tune(index: &Index, cases: &[Labelled], start: &Weights) -> Result<Weights> {
    let mut lists = Vec::new();
    for case in cases {
        let signals = index.signals(&index.engine().encode(&case.request)?, &RankOptions::default())?;
        lists.push(
            signals.into_iter().map(|(entry, signals)| (case.expect.contains(&entry.id), signals)).collect::<Vec<_>>(),
        );
    }
    lists.retain(|list| list.iter().any(|(expected, _)| *expected));
    if lists.is_empty() {
        return Err(Error::NothingToFit);
    }
    let mut weights = start.clone();
    for list in lists.iter().cycle().take(20 * lists.len()) {
        let odds: Vec<f32> =
            list.iter().map(|(_, signals)| crate::vector::dot(signals, &weights.signals).exp()).collect();
        let (total, expected) =
            (odds.iter().sum::<f32>(), list.iter().filter(|(expected, _)| *expected).count() as f32);
        for ((is_expected, signals), odds) in list.iter().zip(odds) {
            crate::vector::accumulate(
                &mut weights.signals,
                signals,
                0.05 * (f32::from(*is_expected) / expected - odds / total),
            );
        }
    }
    Ok(weights)
}
