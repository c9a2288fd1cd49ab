//! How common each term is among a set of rows.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use imbl::shared_ptr::DefaultSharedPtr;

use super::Row;
use crate::text::Term;

/// A term is a hash already, and a ranking looks up a thousand of them.
#[derive(Default)]
struct TermHasher(u64);

impl Hasher for TermHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(self.0, |hash, &byte| hash << 8 | u64::from(byte));
    }

    fn finish(&self) -> u64 {
        self.0 << 32 | self.0
    }
}

type ByTerm = BuildHasherDefault<TermHasher>;

/// Cheap to clone.
#[derive(Clone, Default)]
pub struct Statistics {
    pub rows: usize,
    /// In how many rows each term occurs.
    row_counts: imbl::GenericHashMap<Term, u32, ByTerm, DefaultSharedPtr>,
    total_length: u64,
}

impl Statistics {
    pub fn add<'a, T: Row>(&mut self, rows: impl IntoIterator<Item = &'a T>) {
        let mut added = HashMap::<Term, u32, ByTerm>::default();
        for row in rows {
            self.rows += 1;
            for (term, frequency) in row.terms() {
                *added.entry(term).or_default() += 1;
                self.total_length += u64::from(frequency);
            }
        }
        added.into_iter().for_each(|(term, count)| *self.row_counts.entry(term).or_default() += count);
    }

    pub fn remove(&mut self, row: &impl Row) {
        self.rows -= 1;
        for (term, frequency) in row.terms() {
            self.total_length -= u64::from(frequency);
            if let Some(count @ 2..) = self.row_counts.remove(&term) {
                self.row_counts.insert(term, count - 1);
            }
        }
    }

    pub fn has(&self, term: Term) -> bool {
        self.row_counts.contains_key(&term)
    }

    /// How many of `terms` some row has.
    pub fn known(&self, terms: &[Term]) -> usize {
        terms.iter().filter(|&&term| self.has(term)).count()
    }

    /// BM25's inverse document frequency.
    pub fn idf(&self, term: Term) -> f32 {
        let count = self.row_counts.get(&term).map_or(0.0, |&count| count as f32);
        ((self.rows as f32 - count + 0.5) / (count + 0.5)).ln_1p()
    }

    /// The mean of the rows' summed term frequencies.
    pub fn mean_length(&self) -> f32 {
        (self.total_length as f32 / self.rows.max(1) as f32).max(1.0)
    }
}
