//! From a ranking to this turn's picks: the cut-off, hard routes, the strategy, and what must be sent regardless.

use std::collections::BTreeMap;
use std::sync::Arc;

use skillroute_index::{Hit, Ranking};

use super::strategy::{Fit, Strategy};
use super::{LeftOut, Omission, Reason};
use crate::catalog::{Entry, View};

/// How many near misses an explanation lists.
const NEAR_MISSES: usize = 8;

#[derive(Clone)]
pub(super) struct Pick<'a> {
    pub entry: &'a Arc<Entry>,
    pub score: f32,
    pub reason: Reason,
    /// The route fails rather than go without it.
    pub required: bool,
    pub signals: &'a [(&'static str, f32)],
}

/// The skills that should be sent, best first, and the best of those that should not.
pub(super) struct Picks<'a> {
    pub chosen: Vec<Pick<'a>>,
    pub near_misses: Vec<LeftOut>,
    view: View<'a>,
    hits: &'a [Hit],
}

impl<'a> Pick<'a> {
    pub fn signals(&self) -> BTreeMap<String, f32> {
        self.signals.iter().map(|&(name, share)| (name.into(), share)).collect()
    }

    pub fn left_out(&self, reason: Omission, why: String) -> LeftOut {
        LeftOut { name: self.entry.name().into(), score: self.score, reason, why, signals: self.signals() }
    }

    fn is(&self, name: &str) -> bool {
        self.entry.name() == name
    }
}

impl<'a> Picks<'a> {
    /// The hits that fit the request.
    pub fn that_fit(view: View<'a>, ranking: &'a Ranking, min_score: Option<f32>, explain: bool) -> Self {
        let cutoff = min_score.unwrap_or(ranking.cutoff);
        let mut picks = Self { chosen: Vec::new(), near_misses: Vec::new(), view, hits: &ranking.hits };
        for hit in &ranking.hits {
            let Some(entry) = view.snapshot.entry(hit.id) else { continue };
            let reason = if hit.named { Reason::Named } else { Reason::Relevance };
            let pick = Pick { entry, score: hit.score, reason, required: false, signals: &hit.signals };
            let omission = match &hit.excluded_by {
                Some(_) => Omission::Excluded,
                None if !ranking.fits && min_score != Some(0.0) => Omission::NothingFits,
                None if hit.score < cutoff && !hit.named => Omission::Cutoff,
                None => {
                    picks.chosen.push(pick);
                    continue;
                }
            };
            if explain && (picks.near_misses.len() < NEAR_MISSES || omission == Omission::Excluded) {
                let why = match (&hit.excluded_by, omission) {
                    (Some(exclusion), _) => format!("it says that it is not for: {exclusion}"),
                    (_, Omission::Cutoff) => format!("its score is under the cut-off of {cutoff:.3}"),
                    _ => "no skill seems to fit this request".into(),
                };
                picks.near_misses.push(pick.left_out(omission, why));
            }
        }
        picks
    }

    /// Gives the preferred of two rivals the better of their places, and drops the other.
    /// `wanted` says whether the request's tags allow a skill.
    pub fn settle_rivals(&mut self, message: &str, wanted: impl Fn(&Entry) -> bool) {
        let rules = self.view.snapshot.rules().hard_routes.iter();
        for rule in rules.filter(|rule| rule.when.holds(self.view.place, message)) {
            let Some(loser) = self.chosen.iter().position(|pick| pick.is(&rule.over) && pick.reason != Reason::Named)
            else {
                continue;
            };
            let winner = self.chosen.iter().position(|pick| pick.is(&rule.prefer));
            let entry = match winner {
                Some(winner) => self.chosen[winner].entry,
                None if rule.when.keywords.is_empty() => continue,
                None => match self.view.offered(&rule.prefer).filter(|entry| wanted(entry) && !self.is_excluded(entry))
                {
                    Some(entry) => entry,
                    None => continue,
                },
            };
            let why = format!("a hard route prefers `{}`", rule.prefer);
            self.near_misses.retain(|miss| miss.name != rule.prefer);
            self.near_misses.insert(0, self.chosen[loser].left_out(Omission::HardRoute, why));
            let better = winner.map_or(loser, |winner| winner.min(loser));
            self.chosen[better] = Pick { score: self.chosen[better].score, ..self.pick(entry, Reason::HardRoute) };
            if let Some(winner) = winner {
                self.chosen.remove(winner.max(loser));
            }
        }
    }

    /// A skill that the request names stays ahead of what a strategy favours.
    pub fn order(&mut self, strategy: &dyn Strategy) {
        let fits: Vec<_> = self.chosen.iter().map(|pick| Fit { skill: &pick.entry.skill, score: pick.score }).collect();
        let merits = fits.iter().map(|fit| strategy.merit(*fit, &fits));
        let mut ranked: Vec<_> = merits.zip(self.chosen.drain(..)).collect();
        let free = |pick: &Pick| pick.reason != Reason::Named;
        ranked.sort_by(|(a, first), (b, second)| free(first).cmp(&free(second)).then(b.total_cmp(a)));
        self.chosen = ranked.into_iter().map(|(_, pick)| pick).collect();
    }

    /// Adds the skills of every whitelist that holds. One that the caller may not be offered is passed over.
    pub fn add_whitelisted(&mut self, message: &str) {
        let view = self.view;
        let rules = view.snapshot.rules().whitelists.iter().filter(|rule| rule.when.holds(view.place, message));
        for entry in rules.flat_map(|rule| &rule.skills).filter_map(|name| view.offered(name)) {
            self.require(entry, Reason::Whitelist);
        }
    }

    pub fn require(&mut self, entry: &'a Arc<Entry>, reason: Reason) {
        self.near_misses.retain(|miss| miss.name != entry.name());
        match self.chosen.iter_mut().find(|pick| pick.is(entry.name())) {
            Some(pick) => pick.required = true,
            None => self.chosen.push(Pick { required: true, ..self.pick(entry, reason) }),
        }
    }

    /// A skill with whatever score the ranking gave it.
    pub fn pick(&self, entry: &'a Arc<Entry>, reason: Reason) -> Pick<'a> {
        let (score, signals) = self.hit(entry).map_or((0.0, &[][..]), |hit| (hit.score, &hit.signals));
        Pick { entry, score, reason, required: false, signals }
    }

    fn hit(&self, entry: &Entry) -> Option<&'a Hit> {
        let id = self.view.snapshot.id(entry)?;
        self.hits.iter().find(|hit| hit.id == id)
    }

    fn is_excluded(&self, entry: &Entry) -> bool {
        self.hit(entry).is_some_and(|hit| hit.excluded_by.is_some())
    }
}
