//! Late interaction: each word of a skill takes its best cosine among the request's words, and the other way round.

use super::signals::Match;
use super::{softmax_shares, weighted_mean};
use crate::Result;
use crate::embedding::Embedding;
use crate::entry::Card;
use crate::matrix::Inputs;
use crate::request::Words;
use crate::store::Statistics;
use crate::vector::peak;

/// How sharply the candidates compete for a word of the request: a lead of 0.1 in cosine triples a share.
const SHARPNESS: f32 = 12.0;

/// What parameters are taken to match for a skill that has none, as a share of what the description does.
const TYPICAL_PARAMETER_MATCH: f32 = 0.7;

/// Context moves a word's vector, so the cosine of one word in two texts goes this share of the way back to one.
const SAME_WORD: f32 = 0.5;

const PHRASE: usize = 4;
const ALL: usize = usize::MAX;

/// One text's words against the request's.
struct Alignment<'a> {
    /// A row for each of its words, and a column for each of the request's.
    cosines: &'a [f32],
    columns: usize,
    /// Each word's best cosine, and its idf.
    words: Vec<(f32, f32)>,
}

impl<'a> Alignment<'a> {
    /// Takes the rows of `text` off the front of `rest`.
    fn take(rest: &mut &'a [f32], columns: usize, text: &Embedding, statistics: &Statistics) -> Self {
        let cosines = rest.split_off(..text.words.len() * columns).unwrap_or_default();
        let words = cosines.chunks(columns).zip(&text.words).map(|(row, word)| (peak(row), statistics.idf(word.term)));
        Self { cosines, columns, words: words.collect() }
    }

    /// How well the request matches the first `count` words.
    fn mean(&self, count: usize) -> f32 {
        weighted_mean(self.words.iter().copied().take(count))
    }

    /// The same for the best [`PHRASE`] adjacent words of the request.
    fn best_phrase(&self, count: usize) -> f32 {
        let from = |first: usize| {
            let nearby =
                self.cosines.chunks(self.columns).map(|row| peak(&row[first..self.columns.min(first + PHRASE)]));
            weighted_mean(nearby.zip(self.words.iter().map(|&(_, idf)| idf)).take(count))
        };
        (0..=self.columns.saturating_sub(PHRASE)).map(from).fold(0.0, f32::max)
    }

    /// Raises each of `most` to the highest cosine in its column.
    fn raise(&self, most: &mut [f32]) {
        for row in self.cosines.chunks(self.columns) {
            most.iter_mut().zip(row).for_each(|(most, &cosine)| *most = if cosine > *most { cosine } else { *most });
        }
    }
}

/// A row for each word of the cards' descriptions and parameters, and a column for each word of the request.
fn cosines(cards: &[&Card], request: &Words) -> Result<Vec<f32>> {
    let texts = || cards.iter().flat_map(|card| [&card.embedding, &card.parameters]);
    let mut inputs = Inputs::with_capacity(texts().map(|text| text.words.len()).sum(), request.width);
    texts().for_each(|text| text.unpack_words(&mut inputs, ALL));
    let mut cosines = request.vectors.multiply(&inputs)?;
    let rows = cosines.chunks_mut(request.terms.len()).zip(texts().flat_map(|text| &text.words));
    for (row, word) in rows.filter(|(_, word)| request.terms.contains(&word.term)) {
        let same = row.iter_mut().zip(&request.terms).filter(|&(_, &term)| term == word.term);
        same.for_each(|(cosine, _)| *cosine += SAME_WORD * (1.0 - *cosine));
    }
    Ok(cosines)
}

/// Fills in each card's word signals.
pub fn compare(statistics: &Statistics, cards: &[&Card], request: &Words, signals: &mut [Match]) -> Result<()> {
    let (cosines, columns) = (cosines(cards, request)?, request.terms.len());
    let idfs: Vec<f32> = request.terms.iter().map(|&term| statistics.idf(term)).collect();
    let (mut by_description, mut by_anything) = (Vec::new(), Vec::new());
    let mut rest = cosines.as_slice();
    for (card, signals) in cards.iter().zip(&mut *signals) {
        let [own, parameters] =
            [&card.embedding, &card.parameters].map(|text| Alignment::take(&mut rest, columns, text, statistics));
        signals.name_words = own.mean(card.name_words);
        signals.name_phrase = own.best_phrase(card.name_words);
        signals.description_words = own.mean(ALL);
        signals.description_length = ((own.words.len() - card.name_words) as f32).ln_1p();
        let typical = TYPICAL_PARAMETER_MATCH * signals.description_words;
        signals.parameter_words = if parameters.words.is_empty() { typical } else { parameters.mean(ALL) };
        let mut most = vec![0.0; columns];
        own.raise(&mut most);
        by_description.push(most.clone());
        parameters.raise(&mut most);
        signals.request_words = weighted_mean(most.iter().copied().zip(idfs.iter().copied()));
        by_anything.push(most);
    }
    for ((signals, anything), description) in signals.iter_mut().zip(won(&by_anything)).zip(won(&by_description)) {
        (signals.words_won, signals.description_words_won) = (anything, description);
    }
    Ok(())
}

/// The log of each card's shares of the request's words. A word that no card matches well counts for little.
fn won(matches: &[Vec<f32>]) -> Vec<f32> {
    let mut sums = vec![1e-4; matches.len()];
    for word in 0..matches.first().map_or(0, Vec::len) {
        let column: Vec<f32> = matches.iter().map(|card| card[word]).collect();
        let worth = peak(&column).powi(2);
        sums.iter_mut().zip(softmax_shares(&column, SHARPNESS)).for_each(|(sum, share)| *sum += worth * share);
    }
    sums.into_iter().map(|sum: f32| sum.ln() / 5.0).collect()
}

/// For each turn, how close the words of each card's name come to the turn's.
pub fn names_in_turns(statistics: &Statistics, cards: &[&Card], turns: &[Option<&Words>]) -> Result<Vec<Vec<f32>>> {
    let Some(first) = turns.iter().flatten().next() else { return Ok(vec![vec![0.0; cards.len()]; turns.len()]) };
    let mut inputs = Inputs::with_capacity(cards.iter().map(|card| card.name_words).sum(), first.width);
    cards.iter().for_each(|card| card.embedding.unpack_words(&mut inputs, card.name_words));
    let idfs =
        |card: &&Card| card.embedding.words[..card.name_words].iter().map(|word| statistics.idf(word.term)).collect();
    let idfs: Vec<Vec<f32>> = cards.iter().map(idfs).collect();
    let in_turn = |turn: &Option<&Words>| {
        let Some(turn) = turn else { return Ok(vec![0.0; cards.len()]) };
        let cosines = turn.vectors.multiply(&inputs)?;
        let mut rows = cosines.chunks(turn.terms.len()).map(peak);
        Ok(idfs.iter().map(|idfs| weighted_mean(idfs.iter().zip(&mut rows).map(|(&idf, best)| (best, idf)))).collect())
    };
    turns.iter().map(in_turn).collect()
}
