//! BM25 between the candidates and each passage of the conversation.

use crate::entry::{Card, Occurrences};
use crate::request::Passage;
use crate::store::{Statistics, bm25};
use crate::text::Term;

/// What a term in a body counts for beside one in a description. No training set has bodies, so this is a prior:
/// bodies are about four times as long as what else a skill says.
const BODY_WEIGHT: f32 = 0.25;

/// The keyword signals of the last message, by candidate.
pub struct Fields {
    pub name: Vec<f32>,
    pub details: Vec<f32>,
    pub name_covered: Vec<f32>,
}

pub struct Keywords<'a> {
    statistics: &'a Statistics,
    cards: &'a [&'a Card],
    /// For each card, the conversation's terms that it has, and their idf.
    shared: Vec<Vec<(Occurrences, f32)>>,
    mean_lengths: [f32; 4],
}

impl<'a> Keywords<'a> {
    pub fn new<'p>(
        statistics: &'a Statistics,
        cards: &'a [&'a Card],
        passages: impl Iterator<Item = &'p Passage>,
    ) -> Self {
        let mut terms: Vec<Term> = passages.flat_map(|passage| passage.terms.iter().copied()).collect();
        terms.sort_unstable();
        terms.dedup();
        let shared = |card: &&Card| {
            let found = card.terms.iter().filter(|found| terms.binary_search(&found.term).is_ok());
            found.map(|&found| (found, statistics.idf(found.term))).collect()
        };
        let mean_lengths = std::array::from_fn(|field| {
            let lengths = cards.iter().map(|card| card.lengths[field]).filter(|&length| length > 0.0);
            (lengths.clone().sum::<f32>() / lengths.count().max(1) as f32).max(1.0)
        });
        Self { statistics, cards, shared: cards.iter().map(shared).collect(), mean_lengths }
    }

    /// Each card's score over all of its fields.
    pub fn scores(&self, passage: &Passage) -> Vec<f32> {
        self.weighted(passage, [2.0, 1.0, 1.0, BODY_WEIGHT])
    }

    pub fn fields(&self, query: &Passage) -> Fields {
        let covered = |card: &&Card| {
            let name = card.terms.iter().filter(|found| found.name > 0);
            let idfs = name.map(|found| (self.statistics.idf(found.term), query.has(found.term)));
            super::weighted_mean(idfs.map(|(idf, is_covered)| (f32::from(is_covered), idf)))
        };
        Fields {
            name: self.weighted(query, [1.0, 0.0, 0.0, 0.0]),
            details: self.weighted(query, [0.0, 0.0, 1.0, BODY_WEIGHT]),
            name_covered: self.cards.iter().map(covered).collect(),
        }
    }

    /// The share of a message's terms that any card has.
    pub fn familiarity(&self, query: &Passage) -> f32 {
        let is_known = |&&term: &&Term| self.shared.iter().flatten().any(|(found, _)| found.term == term);
        query.terms.iter().filter(is_known).count() as f32 / query.terms.len().max(1) as f32
    }

    /// The share of a message's terms that a card's name and description have. One term alone may be chance, so it
    /// counts only as the whole message, in the name, and then as half.
    pub fn echo(&self, card: usize, query: &Passage) -> f32 {
        let found = self.shared[card].iter().map(|(found, _)| found).filter(|found| query.has(found.term));
        match (found.clone().filter(|found| found.name > 0 || found.description > 0).count(), query.terms.len()) {
            (1, 1) if found.into_iter().any(|found| found.name > 0) => 0.5,
            (0 | 1, _) => 0.0,
            (shared, all) => shared as f32 / all as f32,
        }
    }

    /// BM25 with these weights for name, description, parameters and body. Dividing by the best score plus about one
    /// rare term's worth puts it between 0 and 1, and keeps a list of weak matches low.
    fn weighted(&self, passage: &Passage, weights: [f32; 4]) -> Vec<f32> {
        let weigh =
            |fields: [f32; 4]| fields.into_iter().zip(weights).map(|(count, weight)| count * weight).sum::<f32>();
        let mean_length = weigh(self.mean_lengths);
        let score = |(card, shared): (&&Card, &Vec<(Occurrences, f32)>)| -> f32 {
            let length = weigh(card.lengths) / mean_length;
            let own = shared.iter().filter(|(found, _)| passage.has(found.term));
            own.map(|(found, idf)| idf * bm25(weigh(found.counts().map(f32::from)), length)).sum()
        };
        let mut scores: Vec<f32> = self.cards.iter().zip(&self.shared).map(score).collect();
        let scale = super::highest(&scores).max(0.0) + (self.statistics.rows as f32).ln_1p();
        scores.iter_mut().for_each(|score| *score /= scale);
        scores
    }
}
