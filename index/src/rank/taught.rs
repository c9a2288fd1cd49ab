//! What labelled requests say about each candidate.

use std::sync::Arc;

use super::RankOptions;
use super::signals::Taught;
use crate::entry::Entry;
use crate::lessons::{Lesson, Source};
use crate::request::Passage;
use crate::text::Term;
use crate::vector::Vector;
use crate::{Encoded, Index, linear};

/// The lessons that are read for one skill: those with the highest ids.
const MOST_LESSONS: usize = 64;

/// With this many examples, a skill's score has moved half way from its description to them.
const HALF_TAUGHT: f32 = 2.0;

/// The vote's kernel falls by a factor of e when the cosine falls by the inverse of this.
const KERNEL_SHARPNESS: f32 = 1.5;
const RIDGE: f32 = 0.1;

/// A skill's term counts start from this many average examples.
const SMOOTHING: f32 = 3.0;

/// From this similarity a request starts to count as a repeat of a labelled one.
const REPEAT: f32 = 0.8;

/// A candidate's examples, as they bear on one request.
#[derive(Clone, Copy, Debug, Default)]
pub struct Teaching {
    /// Without the signals that depend on weights.
    pub signals: Taught,
    pub examples: usize,
    /// Up to 1 when the request repeats one that used the skill, and down to -1 when it was wrong for it.
    pub repeat: f32,
}

/// Terms with their idf among lessons, scaled to length one.
struct Wording(Vec<(Term, f32)>);

impl Wording {
    fn new(index: &Index, passage: &Passage) -> Self {
        let mut terms: Vec<_> = passage.terms.iter().map(|&term| (term, index.lessons.statistics.idf(term))).collect();
        let length = terms.iter().map(|(_, idf)| idf * idf).sum::<f32>().sqrt();
        terms.iter_mut().for_each(|(_, idf)| *idf /= length);
        Self(terms)
    }

    fn cosine(&self, other: &Self) -> f32 {
        let (mut left, mut right, mut sum) = (0, 0, 0.0);
        while let (Some(a), Some(b)) = (self.0.get(left), other.0.get(right)) {
            sum += if a.0 == b.0 { a.1 * b.1 } else { 0.0 };
            left += usize::from(a.0 <= b.0);
            right += usize::from(b.0 <= a.0);
        }
        sum
    }
}

struct Neighbour<'a> {
    lesson: &'a Lesson,
    /// Its coefficient in the ridge regression.
    vote: f32,
    repeat: f32,
}

pub struct Teacher<'a> {
    index: &'a Index,
    request: &'a Encoded,
    options: &'a RankOptions<'a>,
    neighbours: Vec<Neighbour<'a>>,
    /// For each of the request's terms that a lesson has, how many lessons there are to one with it.
    rarities: Vec<Option<f32>>,
}

impl<'a> Teacher<'a> {
    pub fn new(index: &'a Index, request: &'a Encoded, options: &'a RankOptions, lessons: &[&'a Arc<Lesson>]) -> Self {
        let cosine = |a: &Passage, b: &Passage| index.engine().cosine(&a.vector, &b.vector);
        let kernel = |cosine: f32, wording: f32| f64::from((KERNEL_SHARPNESS * (cosine - 1.0)).exp() + wording) / 2.0;
        let own = Wording::new(index, &request.query);
        let wordings: Vec<Wording> = lessons.iter().map(|lesson| Wording::new(index, &lesson.passage)).collect();
        let likeness: Vec<(f32, f32)> = lessons
            .iter()
            .zip(&wordings)
            .map(|(lesson, wording)| (cosine(&request.query, &lesson.passage), own.cosine(wording)))
            .collect();

        let mut gram = vec![0.0; lessons.len() * lessons.len()];
        for (row, (lesson, wording)) in lessons.iter().zip(&wordings).enumerate() {
            for (column, other) in lessons[..row].iter().enumerate() {
                gram[row * lessons.len() + column] =
                    kernel(cosine(&lesson.passage, &other.passage), wording.cosine(&wordings[column]));
            }
            gram[row * lessons.len() + row] = f64::from(1.0 + RIDGE);
        }
        let mut votes: Vec<f64> = likeness.iter().map(|&(cosine, wording)| kernel(cosine, wording)).collect();
        linear::solve(&mut gram, &mut votes);

        let neighbour = |at: usize| {
            let (cosine, wording) = likeness[at];
            let similarity = if request.query.vector.is_empty() { wording } else { cosine };
            let repeat = ((similarity - REPEAT) / (1.0 - REPEAT)).clamp(0.0, 1.0).powi(4);
            Neighbour { lesson: lessons[at], vote: votes[at] as f32, repeat }
        };
        let statistics = &index.lessons.statistics;
        let rarities = request.query.terms.iter().map(|&term| statistics.has(term).then(|| statistics.idf(term).exp()));
        Self {
            index,
            request,
            options,
            neighbours: (0..lessons.len()).map(neighbour).collect(),
            rarities: rarities.collect(),
        }
    }

    /// Up to 1 when the request repeats one that nothing fitted.
    pub fn refusal(&self) -> f32 {
        self.neighbours.iter().filter(|near| near.lesson.is_refusal()).map(|near| near.repeat).fold(0.0, f32::max)
    }

    /// The share of the request's terms that no labelled request has.
    pub fn new_terms(&self) -> f32 {
        let (terms, statistics) = (&self.request.query.terms, &self.index.lessons.statistics);
        (terms.len() - statistics.known(terms)) as f32 / terms.len().max(1) as f32
    }

    /// The places in `entries` of the skills that each neighbour used.
    pub fn teams(&self, entries: &[&Arc<Entry>]) -> Vec<Vec<usize>> {
        let team = |near: &Neighbour| near.lesson.used.iter().flat_map(|name| places(entries, name)).collect();
        self.neighbours.iter().map(team).collect()
    }

    /// A teaching for each of `entries`, which are in order of name.
    pub fn teach(&self, entries: &[&Arc<Entry>]) -> Vec<Teaching> {
        let mut teachings: Vec<Teaching> = entries.iter().map(|entry| self.by_own_examples(entry)).collect();
        let mut wrong = vec![0f32; entries.len()];
        for near in &self.neighbours {
            for at in near.lesson.skills().flat_map(|name| places(entries, name)) {
                let (Teaching { signals, repeat, .. }, label) =
                    (&mut teachings[at], near.lesson.label(&entries[at].name));
                signals.vote += label * near.vote;
                if label > 0.0 {
                    *repeat = repeat.max(near.repeat);
                } else if label < 0.0 {
                    wrong[at] = wrong[at].max(near.repeat);
                }
            }
        }
        let coverage = teachings.iter().map(|own| own.signals.has_examples).sum::<f32>() / entries.len() as f32;
        for (teaching, wrong) in teachings.iter_mut().zip(wrong) {
            teaching.repeat -= wrong;
            teaching.signals.covered_vote = coverage.powi(2) * (10.0 * teaching.signals.vote).asinh() / 3.0;
        }
        teachings
    }

    fn by_own_examples(&self, entry: &Entry) -> Teaching {
        let is_own = |lesson: &Lesson| !matches!(lesson.source, Source::Document(id) if id != entry.id);
        // A lesson about the skill that calls none wrong has used it.
        let is_example = |lesson: &Lesson| lesson.wrong.is_empty() || lesson.label(&entry.name) > 0.0;
        let lessons = self.index.lessons_about.get(&*entry.name).iter().rev();
        let lessons = lessons.filter(|lesson| is_example(lesson) && is_own(lesson) && self.options.admits(lesson));
        let examples: Vec<&Passage> = lessons.take(MOST_LESSONS).map(|lesson| &lesson.passage).collect();
        let signals = if examples.is_empty() { Taught::default() } else { self.compare(entry, &examples) };
        Teaching { signals, examples: examples.len(), repeat: 0.0 }
    }

    fn compare(&self, entry: &Entry, examples: &[&Passage]) -> Taught {
        let (engine, query) = (self.index.engine(), &self.request.query);
        let count = examples.len() as f32;
        let trust = count / (count + HALF_TAUGHT);
        let mut cosines: Vec<f32> =
            examples.iter().map(|example| engine.cosine(&query.vector, &example.vector)).collect();
        cosines.sort_by(|a, b| b.total_cmp(a));
        cosines.truncate(3);
        let centroid =
            Vector::mean(examples.iter().map(|example| &example.vector).chain([&entry.card.embedding.vector]));
        let whole = engine.cosine(&query.vector, &centroid);
        let by_clause = self.request.clauses.iter().map(|clause| engine.cosine(&clause.vector, &centroid));

        let mut counts = vec![0f32; query.terms.len()];
        for example in examples {
            let has = |term: &Term| example.terms.iter().fold(false, |found, own| found | (own == term));
            counts.iter_mut().zip(&query.terms).for_each(|(count, term)| *count += f32::from(has(term)));
        }
        let odds = counts.iter().zip(&self.rarities);
        let odds = odds.filter_map(|(seen, &rarity)| Some((seen * rarity? + SMOOTHING) / (count + SMOOTHING)));
        Taught {
            term_odds: trust * odds.map(f32::ln).sum::<f32>() / (query.terms.len().max(1) as f32).sqrt() / 5.0,
            has_examples: trust,
            centroid: trust * whole,
            nearest_example: trust * cosines[0],
            near_examples: trust * cosines.iter().sum::<f32>() / cosines.len() as f32,
            clause_centroid: trust * by_clause.fold(whole, f32::max),
            ..Taught::default()
        }
    }
}

/// Where `name` is among `entries`, which are in order of name.
fn places(entries: &[&Arc<Entry>], name: &str) -> impl Iterator<Item = usize> {
    let first = entries.partition_point(|entry| *entry.name < *name);
    (first..entries.len()).take_while(move |&at| *entries[at].name == *name)
}
