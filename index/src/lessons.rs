//! Labelled requests as the index keeps them.

use std::sync::Arc;

use crate::embedding::{Embedding, Job};
use crate::request::{Passage, TURN_BYTES, excerpt};
use crate::store::Row;
use crate::text::Term;
use crate::vector::Vector;
use crate::{Example, Id};

/// Where a lesson came from, and so what removes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Document(Id),
    Example(u64),
}

#[derive(Debug)]
pub struct Lesson {
    pub key: u32,
    pub source: Source,
    pub example: Example,
    pub passage: Passage,
}

pub fn job(text: &str) -> Job {
    Job::query(excerpt(text, TURN_BYTES))
}

impl Lesson {
    pub fn new(key: u32, source: Source, mut example: Example, embedding: &Arc<Embedding>) -> Self {
        example.text = excerpt(&example.text, TURN_BYTES);
        let passage = Passage { vector: embedding.vector.clone(), ..Passage::new(&example.text) };
        Self { key, source, example, passage }
    }

    /// Whether it teaches a request with this scope.
    pub fn applies(&self, scope: Option<&str>) -> bool {
        self.example.scope.is_none() || self.example.scope.as_deref() == scope
    }

    pub fn skills(&self) -> impl Iterator<Item = &String> {
        self.example.used.iter().chain(&self.example.wrong)
    }
}

impl Row for Lesson {
    fn key(&self) -> u32 {
        self.key
    }

    fn content(&self) -> &str {
        &self.example.text
    }

    fn vector(&self) -> &Vector {
        &self.passage.vector
    }

    fn terms(&self) -> impl Iterator<Item = (Term, u32)> {
        self.passage.terms.iter().map(|&term| (term, 1))
    }
}
