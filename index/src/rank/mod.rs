//! Orders the candidates that keyword and vector search propose.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::entry::{Card, Entry};
use crate::matrix::Inputs;
use crate::request::Passage;
use crate::store::{Search, bm25};
use crate::{Encoded, Id, Index, Result, Role};

#[derive(Clone, Copy, Default)]
pub struct RankOptions<'a> {
    /// Hidden documents are not returned, and push no others out.
    pub visible: Option<&'a (dyn Fn(Id) -> bool + Sync)>,
    /// Admits the examples that were learned with this scope.
    pub scope: Option<&'a str>,
    /// In place of the engine's.
    pub weights: Option<&'a Weights>,
    /// Fills [`Hit::signals`].
    pub explain: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ranking {
    /// Every candidate, best first, ties by name; excluded ones last.
    pub hits: Vec<Hit>,
    /// False when nothing fits.
    pub fits: bool,
    /// The probability that anything fits.
    pub confidence: f32,
    /// The score from which a hit is worth delivering.
    pub cutoff: f32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Hit {
    pub id: Id,
    /// From 0 to 1, and never higher than the hit before.
    pub score: f32,
    /// The request gives this skill's name, so it fits and passes the cut-off.
    pub named: bool,
    /// The exclusion that turns this request away. Such a hit must not be delivered.
    pub excluded_by: Option<String>,
    /// Each signal's share of the score's logit.
    pub signals: Vec<(&'static str, f32)>,
}

const SIGNALS: [&str; 8] = ["cosine", "keywords", "clause", "words", "name", "history", "evidence", "examples"];

/// Weights and cut-offs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Weights {
    pub(crate) signals: [f32; 8],
    cutoff: f32,
    threshold: f32,
}

impl Weights {
    pub(crate) fn for_tokens() -> &'static Self {
        &Self { signals: [3.0, 8.0, 4.0, 8.0, 2.0, 4.0, 0.5, 8.0], cutoff: 0.01, threshold: 5.0 }
    }

    pub(crate) fn for_vectors() -> &'static Self {
        &Self { signals: [7.0, 8.0, 6.0, 0.0, 2.0, 4.0, 0.5, 8.0], cutoff: 0.01, threshold: 3.5 }
    }

    pub(crate) fn for_keywords() -> &'static Self {
        &Self { signals: [0.0, 12.0, 0.0, 0.0, 2.0, 4.0, 0.5, 8.0], cutoff: 0.01, threshold: 0.5 }
    }
}

impl Index {
    fn cosine(&self, passage: &Passage, card: &Card) -> f32 {
        self.engine().rescale(passage.vector.cosine(&card.embedding.vector))
    }

    fn keywords(&self, passage: &Passage, cards: &[&Card]) -> Vec<f32> {
        let score = |card: &&Card| -> f32 {
            let length =
                card.terms.iter().map(|found| found.frequency()).sum::<u32>() as f32 / self.entries.mean_length();
            let found = passage.terms.iter().map(|&term| card.occurrences(term)).filter(|found| found.frequency() > 0);
            found.map(|found| self.entries.idf(found.term) * bm25(found.frequency() as f32, length)).sum()
        };
        let scores: Vec<f32> = cards.iter().map(score).collect();
        let scale = scores.iter().copied().fold(0.0, f32::max) + (self.entries.len() as f32).ln_1p();
        scores.into_iter().map(|score| score / scale).collect()
    }

    fn words(&self, request: &Encoded, card: &Card) -> Result<f32> {
        let Some(words) = &request.words else { return Ok(0.0) };
        let mut inputs = Inputs::with_capacity(card.embedding.words.len(), words.width);
        card.embedding.unpack_words(&mut inputs);
        let (mut sum, mut total) = (0.0, f32::MIN_POSITIVE);
        for (cosines, word) in words.vectors.multiply(&inputs)?.chunks(words.terms.len()).zip(&card.embedding.words) {
            let idf = self.entries.idf(word.term);
            sum += idf * self.engine().rescale(cosines.iter().copied().fold(0.0, f32::max));
            total += idf;
        }
        Ok(sum / total)
    }

    pub(crate) fn signals(&self, request: &Encoded, options: &RankOptions) -> Result<Vec<(&Arc<Entry>, [f32; 8])>> {
        let visible = |id| options.visible.is_none_or(|visible| visible(id));
        let mut search = Search::new(&self.entries, |id, _| visible(id));
        let turns = request.history.iter().filter(|(role, _)| *role == Role::User).map(|(_, turn)| turn);
        let probes: Vec<_> =
            request.clauses.iter().chain(turns.clone()).map(|p| (p, 4)).chain([(&request.query, 20)]).collect();
        let mut entries =
            search.by_keywords(&probes.iter().map(|(p, wanted)| (&p.terms[..], *wanted)).collect::<Vec<_>>())?;
        entries.extend(search.by_vectors(&probes.iter().map(|(p, wanted)| (&p.vector, *wanted)).collect::<Vec<_>>())?);
        let mut lessons = Search::new(&self.lessons, |_, lesson| lesson.applies(options.scope));
        let mut taught = lessons.by_vectors(&[(&request.query.vector, 16)])?;
        taught.extend(lessons.by_keywords(&[(&request.query.terms, 16)])?);
        let names = taught.iter().flat_map(|lesson| &lesson.example.used).map(|name| name.to_lowercase());
        let ids = names.chain(request.mentions.names().iter().cloned()).flat_map(|name| self.ids.get(&name));
        entries.extend(ids.filter(|&&id| visible(id)).filter_map(|&id| self.entries.get(id)));
        entries.sort_by_key(|entry| (&entry.name, entry.id));
        entries.dedup_by_key(|entry| entry.id);
        entries.truncate(search.count(entries.len()));

        let cards: Vec<&Card> = entries.iter().map(|entry| &entry.card).collect();
        let (keywords, evidence) = (self.keywords(&request.query, &cards), self.keywords(&request.evidence, &cards));
        let gate = 1.0 / (1.0 + request.query.terms.len() as f32 / 4.0);
        let signals = |(at, entry): (usize, &'_ Arc<Entry>)| {
            let cosine = self.cosine(&request.query, &entry.card);
            let clause = request.clauses.iter().map(|clause| self.cosine(clause, &entry.card)).fold(cosine, f32::max);
            let name = entry.card.terms.iter().filter(|found| found.name > 0);
            let covered = name.clone().filter(|found| request.query.terms.contains(&found.term)).count() as f32;
            let history = turns
                .clone()
                .zip(0..)
                .map(|(turn, age)| 0.6f32.powi(age) * self.cosine(turn, &entry.card))
                .sum::<f32>();
            let lessons = self.lessons_about.get(&*entry.name).iter().filter(|lesson| lesson.applies(options.scope));
            let taught = lessons.map(|lesson| {
                let near = (self.engine().rescale(lesson.passage.vector.cosine(&request.query.vector)) - 0.5).max(0.0);
                if lesson.example.used.iter().any(|name| **name == *entry.name) { 2.0 * near } else { -2.0 * near }
            });
            let taught = taught.max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0);
            let (words, name) = (self.words(request, &entry.card)?, covered / name.count().max(1) as f32);
            Ok([cosine, keywords[at], clause, words, name, 2.0 * gate * history, evidence[at], taught])
        };
        let signals = entries.iter().copied().enumerate().map(signals).collect::<Result<Vec<_>>>()?;
        Ok(entries.into_iter().zip(signals).collect())
    }

    /// Ranks the visible documents for a request that this index's engine encoded.
    pub fn rank(&self, request: &Encoded, options: &RankOptions) -> Result<Ranking> {
        let weights = options.weights.unwrap_or(self.engine().weights());
        let mut hits = Vec::new();
        for (entry, signals) in self.signals(request, options)? {
            let shares: Vec<_> =
                SIGNALS.into_iter().zip(signals.iter().zip(weights.signals).map(|(a, b)| a * b)).collect();
            let named = request.mentions.contains(&entry.name.to_lowercase());
            let wins =
                |(_, card): &&(String, Card)| !named && self.cosine(&request.query, card) > signals[0].max(0.4) + 0.05;
            let excluded_by = entry.exclusions.iter().find(wins).map(|(item, _)| item.clone());
            let score = shares.iter().map(|share| share.1).sum::<f32>() + if named { 4.0 } else { 0.0 };
            let score = if excluded_by.is_some() { -100.0 } else { score };
            hits.push(Hit {
                id: entry.id,
                score,
                named,
                excluded_by,
                signals: if options.explain { shares } else { Vec::new() },
            });
        }
        hits.sort_by(|a, b| b.score.total_cmp(&a.score));
        let best = hits.first().map_or(-100.0, |hit| hit.score).max(-50.0);
        let total: f32 = hits.iter().map(|hit| (hit.score - best).exp()).sum::<f32>().max(1.0);
        for hit in &mut hits {
            hit.score = ((hit.score - best).exp() / total).max(if hit.named { weights.cutoff } else { 0.0 });
        }
        hits.sort_by(|a, b| b.score.total_cmp(&a.score));
        let confidence = 1.0 / (1.0 + (weights.threshold - best).exp());
        Ok(Ranking {
            fits: confidence >= 0.5 || hits.iter().any(|hit| hit.named),
            hits,
            confidence,
            cutoff: weights.cutoff,
        })
    }
}
