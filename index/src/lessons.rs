//! Labelled requests as the index keeps them.

use crate::embedding::{Embedding, Job};
use crate::request::{Passage, TURN_BYTES, excerpt};
use crate::store::Row;
use crate::text::Term;
use crate::vector::Vector;
use crate::{Example, Id};

/// Where a lesson came from, and so what removes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source {
    Document(Id),
    Example(u64),
}

#[derive(Debug)]
pub struct Lesson {
    pub key: u32,
    pub source: Source,
    pub used: Vec<String>,
    pub wrong: Vec<String>,
    pub scope: Option<String>,
    /// A hash of its text and labels.
    digest: String,
    pub passage: Passage,
}

pub fn job(text: &str) -> Job {
    Job::query(excerpt(text, TURN_BYTES))
}

impl Lesson {
    pub fn new(key: u32, source: Source, example: Example, embedding: &Embedding) -> Self {
        let Example { text, mut used, mut wrong, scope, .. } = example;
        let passage = Passage { vector: embedding.vector.clone(), ..Passage::new(&excerpt(&text, TURN_BYTES)) };
        let digest = blake3::hash(format!("{text} {used:?} {wrong:?}").as_bytes()).to_hex()[..16].into();
        for names in [&mut used, &mut wrong] {
            names.sort_unstable();
            names.dedup();
        }
        Self { key, source, used, wrong, scope, digest, passage }
    }

    /// Whether it says that nothing fitted.
    pub fn is_refusal(&self) -> bool {
        self.skills().next().is_none()
    }

    /// 1 if the request used the skill, -1 if the skill was wrong for it, and otherwise 0.
    pub fn label(&self, skill: &str) -> f32 {
        let has = |names: &[String]| f32::from(names.iter().any(|name| name == skill));
        has(&self.used) - has(&self.wrong)
    }

    pub fn skills(&self) -> impl Iterator<Item = &String> {
        self.used.iter().chain(&self.wrong)
    }
}

impl Row for Lesson {
    fn key(&self) -> u32 {
        self.key
    }

    fn content(&self) -> &str {
        &self.digest
    }

    fn vector(&self) -> &Vector {
        &self.passage.vector
    }

    fn terms(&self) -> impl Iterator<Item = (Term, u32)> {
        self.passage.terms.iter().map(|&term| (term, 1))
    }
}
