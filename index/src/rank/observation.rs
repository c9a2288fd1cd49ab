//! Everything that a ranking depends on but the weights. Fitting works on the same values as routing.

use std::sync::Arc;

use super::candidates::propose;
use super::keywords::Keywords;
use super::signals::{History, Match};
use super::taught::{Teacher, Teaching};
use super::{RankOptions, highest, softmax_shares, words};
use crate::entry::{Card, Entry};
use crate::request::Passage;
use crate::store::Statistics;
use crate::vector::dot;
use crate::{Encoded, Index, Result, Role};

/// Each turn counts for this much of its speaker's next one.
const DECAY: f32 = 0.6;

/// What cosine, keywords and the name's words weigh in a skill's match with one turn. Other weights of this size do as well.
const TURN_SCORE: [f32; 3] = [4.0, 3.0, 3.0];

/// A clause's score is its cosine plus this much of its keyword score, which is how the two were fitted for whole requests.
const CLAUSE_KEYWORDS: f32 = 0.6;
const CLAUSE_SHARPNESS: f32 = 10.0;

/// A message with this many terms counts as long.
const LONG_TERMS: f32 = 24.0;

/// A clause with a skill that scores this much is a task of its own.
const TASK_SCORE: f32 = 0.65;

#[derive(Clone)]
pub struct Candidate {
    pub entry: Arc<Entry>,
    pub matching: Match,
    /// How each of its exclusions matches, as if that were a skill.
    pub exclusions: Vec<Match>,
    pub history: History,
    pub teaching: Teaching,
    /// The keyword score of the tool calls and results.
    pub evidence: f32,
    pub named: bool,
    /// How much of the message is made of its words.
    pub echo: f32,
    /// It is the best skill for one of the request's several tasks.
    pub has_task: bool,
}

#[derive(Clone)]
pub struct Observation {
    /// In order of name.
    pub candidates: Vec<Candidate>,
    pub catalog_size: usize,
    pub terms: usize,
    pub clauses: usize,
    pub has_history: bool,
    pub was_asked: bool,
    pub is_blank: bool,
    pub continuity: f32,
    pub small_talk: f32,
    pub refusal: f32,
    pub new_terms: f32,
    /// The groups of candidates that the nearest labelled requests used.
    pub teams: Vec<Vec<usize>>,
}

impl Observation {
    pub fn new(index: &Index, request: &Encoded, options: &RankOptions) -> Result<Self> {
        let proposal = propose(index, request, options)?;
        let entries = &proposal.entries;
        let exclusions = entries.iter().flat_map(|entry| entry.exclusions.iter().map(|(_, card)| card));
        let cards: Vec<&Card> = entries.iter().map(|entry| &entry.card).chain(exclusions).collect();
        let comparison = Comparison::new(index, &proposal.statistics, request, &cards);

        let clause_scores = comparison.clause_scores();
        let matches = comparison.matches(&clause_scores)?;
        let (history, evidence) = (comparison.history()?, comparison.keywords.scores(&request.evidence));
        let tasks = task_winners(&clause_scores, entries.len());
        let teacher = Teacher::new(index, request, options, &proposal.neighbours);
        let teachings = teacher.teach(entries);
        let mut exclusions = matches[entries.len()..].iter().copied();
        let candidate = |(at, &entry): (usize, &&Arc<Entry>)| Candidate {
            entry: entry.clone(),
            matching: matches[at],
            exclusions: exclusions.by_ref().take(entry.exclusions.len()).collect(),
            history: history[at],
            teaching: teachings[at],
            evidence: evidence[at],
            named: request.mentions.contains(&entry.name.to_lowercase()),
            echo: comparison.keywords.echo(at, &request.query),
            has_task: tasks.contains(&at),
        };
        let to_turns =
            request.history.iter().map(|turn| index.engine().cosine(&request.query.vector, &turn.passage.vector));
        Ok(Self {
            candidates: entries.iter().enumerate().map(candidate).collect(),
            catalog_size: proposal.catalog_size,
            terms: request.query.terms.len(),
            clauses: clause_scores.len(),
            is_blank: request.is_blank,
            was_asked: request.was_asked,
            has_history: !request.history.is_empty(),
            continuity: to_turns.fold(0.0, f32::max),
            small_talk: request.small_talk,
            refusal: teacher.refusal(),
            new_terms: teacher.new_terms(),
            teams: teacher.teams(entries),
        })
    }
}

/// The first `skills` cards' winner for each clause that is a task, when there are several clauses.
fn task_winners(clause_scores: &[Vec<f32>], skills: usize) -> Vec<usize> {
    let winner = |scores: &Vec<f32>| {
        let best = highest(&scores[..skills]);
        scores.iter().position(|&score| score == best).filter(|_| best >= TASK_SCORE && clause_scores.len() > 1)
    };
    clause_scores.iter().filter_map(winner).collect()
}

/// Compares the conversation with a list of cards. Each result has a value for each card.
struct Comparison<'a> {
    index: &'a Index,
    statistics: &'a Statistics,
    request: &'a Encoded,
    cards: &'a [&'a Card],
    keywords: Keywords<'a>,
}

impl<'a> Comparison<'a> {
    fn new(index: &'a Index, statistics: &'a Statistics, request: &'a Encoded, cards: &'a [&'a Card]) -> Self {
        let turns = request.history.iter().map(|turn| &turn.passage);
        let keywords = Keywords::new(statistics, cards, turns.chain([&request.query, &request.evidence]));
        Self { index, statistics, request, cards, keywords }
    }

    fn cosines(&self, passage: &Passage) -> Vec<f32> {
        self.cards.iter().map(|card| self.index.engine().cosine(&passage.vector, &card.embedding.vector)).collect()
    }

    fn clause_scores(&self) -> Vec<Vec<f32>> {
        let Encoded { query, clauses, .. } = self.request;
        let scores = |clause| {
            let both = self.cosines(clause).into_iter().zip(self.keywords.scores(clause));
            both.map(|(cosine, keywords)| cosine + CLAUSE_KEYWORDS * keywords).collect()
        };
        if clauses.is_empty() { vec![scores(query)] } else { clauses.iter().map(scores).collect() }
    }

    fn matches(&self, clause_scores: &[Vec<f32>]) -> Result<Vec<Match>> {
        let query = &self.request.query;
        let (cosines, keywords, fields) =
            (self.cosines(query), self.keywords.scores(query), self.keywords.fields(query));
        let shares: Vec<_> = clause_scores.iter().map(|scores| softmax_shares(scores, CLAUSE_SHARPNESS)).collect();
        let (familiarity, best_keywords) = (self.keywords.familiarity(query), highest(&keywords));
        let signals = |at: usize| Match {
            cosine: cosines[at],
            gist: self.index.engine().cosine(&query.vector, &self.cards[at].gist),
            keywords: keywords[at],
            name_keywords: fields.name[at],
            detail_keywords: fields.details[at],
            name_covered: fields.name_covered[at],
            clause_share: shares.iter().map(|shares| shares[at]).sum::<f32>().ln() / CLAUSE_SHARPNESS,
            familiar_keywords: keywords[at] * familiarity,
            lone_cosine: cosines[at] * (1.0 - best_keywords),
            short_cosine: cosines[at] * (LONG_TERMS / query.terms.len().max(1) as f32).ln().max(0.0),
            values: self.cards[at].values.shared(self.request.values),
            ..Match::default()
        };
        let mut matches: Vec<Match> = (0..self.cards.len()).map(signals).collect();
        if let Some(words) = &self.request.words {
            words::compare(self.statistics, self.cards, words, &mut matches)?;
        }
        Ok(matches)
    }

    fn history(&self) -> Result<Vec<History>> {
        let turns = &self.request.history;
        let words: Vec<_> = turns.iter().map(|turn| turn.words.as_ref()).collect();
        let names = words::names_in_turns(self.statistics, self.cards, &words)?;
        let mut history = vec![History::default(); self.cards.len()];
        for (age, (turn, names)) in turns.iter().zip(names).enumerate() {
            let newer = turns[..age].iter().filter(|later| later.role == turn.role).count();
            let weight = DECAY.powi(newer as i32);
            let (cosines, keywords) = (self.cosines(&turn.passage), self.keywords.scores(&turn.passage));
            for (at, signals) in history.iter_mut().enumerate() {
                let sums = match turn.role {
                    Role::User => [&mut signals.user_cosine, &mut signals.user_keywords, &mut signals.user_name_words],
                    Role::Assistant => [
                        &mut signals.assistant_cosine,
                        &mut signals.assistant_keywords,
                        &mut signals.assistant_name_words,
                    ],
                };
                sums.into_iter()
                    .zip([cosines[at], keywords[at], names[at]])
                    .for_each(|(sum, value)| *sum += weight * value);
                let score = dot(&TURN_SCORE, &[cosines[at], keywords[at], names[at]]);
                signals.best_turn += DECAY.powi(age as i32) * score.exp();
                if turn.role == Role::User && newer == 0 {
                    [signals.latest_cosine, signals.latest_keywords, signals.latest_name_words] =
                        [cosines[at], keywords[at], names[at]];
                }
            }
        }
        history.iter_mut().for_each(|signals| signals.best_turn = signals.best_turn.ln_1p());
        Ok(history)
    }
}
