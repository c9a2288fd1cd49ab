//! A document as the index keeps it: terms by field, and embeddings.

use std::sync::Arc;

use crate::embedding::{Embedding, Job};
use crate::request::{TURN_BYTES, excerpt};
use crate::store::Row;
use crate::text::{self, Description, Term, Values};
use crate::vector::Vector;
use crate::{Document, Id};

/// How much of a description is encoded: about one window of the encoder.
const ENCODED_BYTES: usize = 560;
/// How much of the parameters is encoded: the first three or four, which are the ones that requests supply.
const PARAMETER_BYTES: usize = 220;
const NAME_BYTES: usize = 256;
const BODY_BYTES: usize = 8192;

const MOST_EXCLUSIONS: usize = 16;
const MOST_EXAMPLES: usize = 64;

/// How often a term occurs in each field of a document.
#[derive(Clone, Copy, Debug, Default)]
pub struct Occurrences {
    pub term: Term,
    pub name: u8,
    pub description: u8,
    pub parameters: u8,
    pub body: u8,
}

impl Occurrences {
    pub fn counts(self) -> [u8; 4] {
        [self.name, self.description, self.parameters, self.body]
    }

    /// The frequency that the keyword search sees: a name counts twice, and a body once however often it repeats itself.
    pub fn frequency(self) -> u32 {
        2 * u32::from(self.name)
            + u32::from(self.description)
            + u32::from(self.parameters)
            + u32::from(self.body.min(1))
    }
}

/// What a request is compared with: a skill, or something that a skill excludes.
#[derive(Debug)]
pub struct Card {
    /// Sorted by term.
    pub terms: Box<[Occurrences]>,
    /// The number of terms in each field, in the order of [`Occurrences::counts`].
    pub lengths: [f32; 4],
    /// Of the name and the description.
    pub embedding: Arc<Embedding>,
    /// How many of its words, from the first, are the name's.
    pub name_words: usize,
    /// Of the description alone, which is what two skills overlap in.
    pub gist: Vector,
    pub parameters: Arc<Embedding>,
    pub values: Values,
}

impl Card {
    fn new(fields: [&str; 4], embedding: Arc<Embedding>, parameters: Arc<Embedding>) -> Self {
        let fields = fields.map(text::terms);
        let name_words =
            embedding.words.iter().rposition(|word| fields[0].contains(&word.term)).map_or(0, |last| last + 1);
        let name_words = name_words.min(fields[0].len());
        let numbered = fields.iter().enumerate();
        let mut found: Vec<_> =
            numbered.flat_map(|(field, terms)| terms.iter().map(move |&term| (term, field))).collect();
        found.sort_unstable();
        let count = |run: &[(Term, usize)]| {
            let mut counts = [0u8; 4];
            run.iter().for_each(|&(_, field)| counts[field] = counts[field].saturating_add(1));
            let [name, description, parameters, body] = counts;
            Occurrences { term: run[0].0, name, description, parameters, body }
        };
        let terms = found.chunk_by(|a, b| a.0 == b.0).map(count).collect();
        Self {
            terms,
            lengths: fields.map(|terms| terms.len() as f32),
            gist: embedding.vector.clone(),
            embedding,
            name_words,
            parameters,
            values: Values::default(),
        }
    }
}

#[derive(Debug)]
pub struct Entry {
    pub id: Id,
    pub name: Arc<str>,
    pub card: Card,
    pub exclusions: Vec<(String, Card)>,
}

impl Row for Entry {
    fn key(&self) -> u32 {
        self.id
    }

    fn content(&self) -> &str {
        &self.name
    }

    fn vector(&self) -> &Vector {
        &self.card.embedding.vector
    }

    fn terms(&self) -> impl Iterator<Item = (Term, u32)> {
        self.card.terms.iter().map(|found| (found.term, found.frequency()))
    }
}

/// A document's texts, before they are embedded.
pub struct Draft<'a> {
    document: &'a Document,
    name: String,
    purpose: String,
    tags: String,
    parameters: String,
    excluded: Vec<String>,
}

impl<'a> Draft<'a> {
    pub fn new(document: &'a Document) -> Self {
        let Description { purpose, mut excluded } = Description::parse(&document.description);
        excluded.extend(document.not_for.iter().take(MOST_EXCLUSIONS).map(|item| excerpt(item, TURN_BYTES)));
        excluded.retain(|item| !item.is_empty());
        let mut name = text::name_as_words(&excerpt(&document.name, NAME_BYTES));
        let title = excerpt(&document.title, NAME_BYTES);
        if !title.is_empty() && !title.eq_ignore_ascii_case(&name) {
            name = format!("{name} {title}");
        }
        let excluded = excluded.split_off(excluded.len().saturating_sub(MOST_EXCLUSIONS));
        let parameters = text::normalize(&text::parameter_text(&document.parameters));
        Self { document, name, purpose, parameters, tags: excerpt(&document.tags.join(", "), NAME_BYTES), excluded }
    }

    /// The text of [`Card::gist`].
    pub fn gist(&self) -> &str {
        text::head(if self.purpose.is_empty() { &self.name } else { &self.purpose }, ENCODED_BYTES)
    }

    pub fn examples(&self) -> impl Iterator<Item = &str> {
        self.document.examples.iter().take(MOST_EXAMPLES).map(String::as_str)
    }

    /// What [`Self::finish`] needs embedded, in its order.
    pub fn own_jobs(&self) -> impl Iterator<Item = Job> {
        let card = Job::document(format!("{}: {}", self.name, text::head(&self.purpose, ENCODED_BYTES))).with_words();
        let parameters = Job::document(text::head(&self.parameters, PARAMETER_BYTES)).only_words();
        [card, parameters, Job::document(self.gist())]
            .into_iter()
            .chain(self.excluded.iter().map(|item| Job::document(item).with_words()))
    }

    /// Everything that inserting the document embeds.
    pub fn jobs(&self) -> Vec<Job> {
        self.own_jobs().chain(self.examples().map(crate::lessons::job)).collect()
    }

    pub fn finish(&self, id: Id, embeddings: Vec<Arc<Embedding>>) -> Entry {
        let mut embeddings = embeddings.into_iter();
        let mut next = || embeddings.next().unwrap_or_default();
        let body = text::normalize(text::head(&self.document.body, BODY_BYTES));
        let names = format!("{} {}", self.name, joined_name(&self.document.name));
        let (embedding, parameters) = (next(), next());
        let card = Card {
            gist: crate::overlap::gist_vector(self.gist(), &next()),
            values: Values::taken_by(&self.document.parameters),
            ..Card::new(
                [&names, &format!("{} {}", self.purpose, self.tags), &self.parameters, &body],
                embedding,
                parameters,
            )
        };
        let exclusions = self
            .excluded
            .iter()
            .map(|item| (item.clone(), Card::new([item, item, "", ""], next(), Arc::default())))
            .collect();
        Entry { id, name: self.document.name.as_str().into(), card, exclusions }
    }
}

/// `YouTube` is also searched as `youtube`; a name of several words has no such form.
fn joined_name(name: &str) -> String {
    let is_brand = name.starts_with(char::is_uppercase) && name.chars().all(char::is_alphanumeric);
    if is_brand && text::words(name).len() == 2 { name.to_lowercase() } else { String::new() }
}
