//! Late interaction: each word of a skill takes its best cosine among the request's words, and the other way round.

use super::signals::Match;
use super::{softmax_shares, weighted_mean};
use crate::Result;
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

/// Raises each of `most` to the highest value in its column of `rows`.
fn raise(most: &mut [f32], rows: &[f32]) {
    for row in rows.chunks(most.len()) {
        most.iter_mut().zip(row).for_each(|(most, &cosine)| *most = if cosine > *most { cosine } else { *most });
    }
}

/// Fills in each card's word signals.
pub fn compare(statistics: &Statistics, cards: &[&Card], request: &Words, signals: &mut [Match]) -> Result<()> {
    let rows = cards.iter().map(|card| card.embedding.words.len() + card.parameters.words.len()).sum();
    let mut inputs = Inputs::with_capacity(rows, request.width);
    for card in cards {
        card.embedding.unpack_words(&mut inputs, usize::MAX);
        card.parameters.unpack_words(&mut inputs, usize::MAX);
    }
    let mut cosines = request.vectors.multiply(&inputs)?;
    let words = cards.iter().flat_map(|card| card.embedding.words.iter().chain(&card.parameters.words));
    let columns = request.terms.len();
    for (row, word) in cosines.chunks_mut(columns).zip(words).filter(|(_, word)| request.terms.contains(&word.term)) {
        let same = row.iter_mut().zip(&request.terms).filter(|&(_, &term)| term == word.term);
        same.for_each(|(cosine, _)| *cosine += SAME_WORD * (1.0 - *cosine));
    }

    let idfs: Vec<f32> = request.terms.iter().map(|&term| statistics.idf(term)).collect();
    let (mut by_description, mut by_anything) = (Vec::new(), Vec::new());
    let mut rest = cosines.as_slice();
    for (card, signals) in cards.iter().zip(&mut *signals) {
        let [own, parameters] = [&card.embedding, &card.parameters].map(|embedding| {
            let rows = rest.split_off(..embedding.words.len() * columns).unwrap_or_default();
            let matches =
                rows.chunks(columns).zip(&embedding.words).map(|(row, word)| (peak(row), statistics.idf(word.term)));
            (rows, matches.collect::<Vec<_>>())
        });
        signals.name_words = weighted_mean(own.1.iter().copied().take(card.name_words));
        signals.name_phrase = best_phrase(own.0.chunks(columns).zip(&own.1[..card.name_words]), columns);
        signals.description_length = ((own.1.len() - card.name_words) as f32).ln_1p();
        signals.description_words = weighted_mean(own.1);
        let typical = TYPICAL_PARAMETER_MATCH * signals.description_words;
        signals.parameter_words = if parameters.1.is_empty() { typical } else { weighted_mean(parameters.1) };
        let mut most = vec![0.0; columns];
        raise(&mut most, own.0);
        by_description.push(most.clone());
        raise(&mut most, parameters.0);
        signals.request_words = weighted_mean(most.iter().copied().zip(idfs.iter().copied()));
        by_anything.push(most);
    }
    for ((signals, anything), description) in signals.iter_mut().zip(won(&by_anything)).zip(won(&by_description)) {
        (signals.words_won, signals.description_words_won) = (anything, description);
    }
    Ok(())
}

/// How well some [`PHRASE`] adjacent words of the request match a name, given each word's cosines and weight.
fn best_phrase<'a>(name: impl Iterator<Item = (&'a [f32], &'a (f32, f32))> + Clone, columns: usize) -> f32 {
    let from = |first: usize| {
        let nearby = |row: &[f32]| peak(&row[first..columns.min(first + PHRASE)]);
        weighted_mean(name.clone().map(|(row, &(_, idf))| (nearby(row), idf)))
    };
    (0..=columns.saturating_sub(PHRASE)).map(from).fold(0.0, f32::max)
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
