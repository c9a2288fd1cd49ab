//! A conversation, and the bounded form of it that is ranked.

use std::ops::Range;

use crate::Result;
use crate::embedding::{Embedder, Embedding, Job, WordVector, word_vectors};
use crate::encoder::{Encoding, Side};
use crate::matrix::Matrix;
use crate::text::{self, Mentions, Term, Values};
use crate::vector::{Vector, accumulate, normalize};

/// How much of the last message is searched by keyword, and how much is encoded: about 400 tokens in English or Chinese.
const SEARCHED_BYTES: usize = 8192;
const ENCODED_BYTES: usize = 1600;

/// How much of an earlier turn is read, and of the tool calls and results together.
pub(crate) const TURN_BYTES: usize = 400;

/// From this length, about 120 English words, a message drowns the sentence that ends it, which is then also read alone.
const LONG_BYTES: usize = 700;

const MOST_TURNS: usize = 6;
const MOST_EVIDENCE: usize = 2;
const MOST_CLAUSES: usize = 8;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Request {
    /// The last user message.
    pub query: String,
    /// The turns before it, oldest first, without system prompts.
    pub history: Vec<Turn>,
    /// Tool calls and results since the query, oldest first. Only the start of the last few is read.
    pub evidence: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Turn {
    pub role: Role,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    User,
    Assistant,
}

/// A piece of the conversation, as keywords and as a vector.
#[derive(Debug, Default)]
pub(crate) struct Passage {
    /// Sorted, without repeats.
    pub terms: Vec<Term>,
    pub vector: Vector,
}

impl Passage {
    pub fn new(text: &str) -> Self {
        let mut terms = text::terms(text);
        terms.sort_unstable();
        terms.dedup();
        Self { terms, vector: Vector::default() }
    }

    pub fn has(&self, term: Term) -> bool {
        self.terms.binary_search(&term).is_ok()
    }
}

/// A message's keywords that have a vector.
pub(crate) struct Words {
    pub terms: Vec<Term>,
    pub vectors: Matrix,
    pub width: usize,
}

pub(crate) struct EarlierTurn {
    pub role: Role,
    pub passage: Passage,
    pub words: Option<Words>,
}

/// A request ready for [`Index::rank`](crate::Index::rank).
pub struct Encoded {
    pub(crate) query: Passage,
    /// Empty when the query is a single clause.
    pub(crate) clauses: Vec<Passage>,
    /// The last sentence of a long message, as a request of its own.
    pub(crate) closing: Option<Box<Encoded>>,
    /// Newest first.
    pub(crate) history: Vec<EarlierTurn>,
    pub(crate) evidence: Passage,
    pub(crate) words: Option<Words>,
    pub(crate) mentions: Mentions,
    pub(crate) values: Values,
    /// The turn before the query is the assistant's, and ends with a question.
    pub(crate) was_asked: bool,
    /// The highest cosine between the query and a greeting or the like.
    pub(crate) small_talk: f32,
    /// The conversation has no letter or digit.
    pub(crate) is_blank: bool,
}

/// The bounded text that stands for `text`.
pub(crate) fn excerpt(text: &str, bytes: usize) -> String {
    // Normalizing can lengthen a text many times over.
    text::ends(&text::normalize(&text::ends(text, bytes)), bytes).into_owned()
}

impl Encoded {
    pub(crate) fn new(request: &Request, embedder: Option<&Embedder>) -> Result<Self> {
        let searched = excerpt(&request.query, SEARCHED_BYTES);
        let query = text::ends(&searched, ENCODED_BYTES);
        let clauses = Some(text::clauses(&query, MOST_CLAUSES)).filter(|clauses| clauses.len() > 1).unwrap_or_default();
        let turns = request.history.iter().rev().filter(|turn| !turn.text.trim().is_empty()).take(MOST_TURNS);
        let (roles, turns): (Vec<Role>, Vec<String>) =
            turns.map(|turn| (turn.role, excerpt(&turn.text, TURN_BYTES))).unzip();
        let evidence = request.evidence.iter().rev().take(MOST_EVIDENCE);
        let evidence: Vec<&str> = evidence.map(|text| text::head(text, TURN_BYTES / MOST_EVIDENCE)).collect();
        let closing = text::last_sentence(&query).filter(|last| query.len() > LONG_BYTES && last.len() <= TURN_BYTES);
        let alone =
            |last: &str| Self::new(&Request { query: last.into(), ..Request::default() }, embedder).map(Box::new);
        let mut encoded = Self {
            was_asked: roles.first() == Some(&Role::Assistant) && turns[0].ends_with('?'),
            closing: closing.map(alone).transpose()?,
            query: Passage::new(&searched),
            clauses: clauses.iter().map(|span| Passage::new(&query[span.clone()])).collect(),
            history: roles
                .into_iter()
                .zip(&turns)
                .map(|(role, text)| EarlierTurn { role, passage: Passage::new(text), words: None })
                .collect(),
            evidence: Passage::new(&text::normalize(&evidence.join("\n"))),
            words: None,
            mentions: Mentions::new(&searched),
            values: Values::in_message(&query),
            small_talk: 0.0,
            is_blank: turns.is_empty() && !searched.contains(char::is_alphanumeric),
        };
        if let Some(embedder) = embedder {
            encoded.add_vectors(embedder, &query, &clauses, &turns)?;
        }
        Ok(encoded)
    }

    /// Makes one call of the encoder: for the query, for turns not seen before, and for clauses that cannot be pooled.
    fn add_vectors(
        &mut self,
        embedder: &Embedder,
        query: &str,
        clauses: &[Range<usize>],
        turns: &[String],
    ) -> Result<()> {
        let job = |text: &str| Job::query(text).with_words();
        let recalled: Vec<_> = turns.iter().map(|turn| embedder.recall(&job(turn))).collect();
        // Within one pass, a clause in one script takes on the meaning of its neighbours in the other.
        let unspaced = clauses.iter().filter(|span| query[(*span).clone()].contains(text::is_unspaced)).count();
        let poolable = embedder.encoder().pools_by_mean() && (unspaced == 0 || unspaced == clauses.len());
        let mut texts = vec![query];
        texts.extend(turns.iter().zip(&recalled).filter(|(_, known)| known.is_none()).map(|(turn, _)| turn.as_str()));
        texts.extend(clauses.iter().filter(|_| !poolable).map(|span| &query[span.clone()]));
        let mut encodings = embedder.encoder().encode(&texts, Side::Query)?.into_iter();
        let mut next = || encodings.next().unwrap_or_default();

        let whole = next();
        let words = word_vectors(query, &whole.tokens);
        self.query.vector = embedder.remember(&job(query), Embedding::new(&whole.vector, &words).into()).vector.clone();
        self.words = Words::new(words);
        for ((turn, text), known) in self.history.iter_mut().zip(turns).zip(recalled) {
            let embedding = known.unwrap_or_else(|| embedder.remember(&job(text), job(text).keep(&next())));
            turn.passage.vector = embedding.vector.clone();
            turn.words = embedder.encoder().token_width().and_then(|width| Words::from_embedding(&embedding, width));
        }
        for (passage, span) in self.clauses.iter_mut().zip(clauses) {
            passage.vector = Vector::new(&if poolable { pool(&whole, span) } else { next().vector });
        }
        Ok(())
    }
}

fn pool(encoding: &Encoding, span: &Range<usize>) -> Vec<f32> {
    let mut sum = vec![0.0; encoding.vector.len()];
    let inside = encoding.tokens.iter().filter(|token| span.contains(&token.span.start));
    inside.for_each(|token| accumulate(&mut sum, &token.vector, 1.0));
    sum
}

impl Words {
    fn from_embedding(embedding: &Embedding, width: usize) -> Option<Self> {
        let terms: Vec<Term> = embedding.words.iter().map(|word| word.term).collect();
        (!terms.is_empty()).then(|| Self { terms, vectors: embedding.word_matrix(width), width })
    }

    fn new(mut words: Vec<WordVector>) -> Option<Self> {
        let width = words.first()?.vector.len();
        words.iter_mut().for_each(|word| normalize(&mut word.vector));
        let values: Vec<f32> = words.iter().map(|word| word.vector.as_slice()).collect::<Vec<_>>().concat();
        Some(Self {
            terms: words.iter().map(|word| word.term).collect(),
            vectors: Matrix::from_values(&values, width),
            width,
        })
    }
}
