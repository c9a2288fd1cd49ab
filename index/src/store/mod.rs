//! Rows that can be searched by keyword and by vector, in immutable segments that snapshots share.
//!
//! An edit adds a segment and marks removed rows. Statistics count only live rows, so under exact search the results do
//! not depend on the order of past edits.

mod compaction;
mod graph;
mod postings;
mod search;
mod segment;
mod statistics;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use compaction::Compactor;
pub use search::{Search, bm25};
use segment::Segment;
pub use statistics::Statistics;

use crate::Result;
use crate::text::Term;
use crate::vector::Vector;

pub trait Row: Send + Sync + 'static {
    /// Larger than that of every row added before it.
    fn key(&self) -> u32;

    /// Breaks ties in a way that does not depend on the key.
    fn content(&self) -> &str;

    fn vector(&self) -> &Vector;

    /// Each distinct term, with its frequency.
    fn terms(&self) -> impl Iterator<Item = (Term, u32)>;
}

/// A segment, and which of its rows one snapshot still has.
struct Part<T> {
    segment: Arc<Segment<T>>,
    live: Arc<Vec<bool>>,
    live_count: usize,
}

impl<T> Clone for Part<T> {
    fn clone(&self) -> Self {
        Self { segment: self.segment.clone(), live: self.live.clone(), live_count: self.live_count }
    }
}

impl<T> Part<T> {
    fn new(segment: Arc<Segment<T>>, live: Vec<bool>) -> Self {
        Self { segment, live_count: live.iter().filter(|&&live| live).count(), live: Arc::new(live) }
    }

    fn rows(&self) -> impl Iterator<Item = &Arc<T>> {
        self.segment.rows.iter().zip(self.live.iter()).filter_map(|(row, &live)| live.then_some(row))
    }
}

/// Cheap to clone, and a clone is not affected by later edits.
pub struct Store<T> {
    /// In the order of their keys.
    parts: Vec<Part<T>>,
    /// Of the live rows.
    pub statistics: Statistics,
}

impl<T> Clone for Store<T> {
    fn clone(&self) -> Self {
        Self { parts: self.parts.clone(), statistics: self.statistics.clone() }
    }
}

impl<T> Default for Store<T> {
    fn default() -> Self {
        Self { parts: Vec::new(), statistics: Statistics::default() }
    }
}

impl<T: Row> Store<T> {
    pub fn rows(&self) -> impl Iterator<Item = &Arc<T>> {
        self.parts.iter().flat_map(Part::rows)
    }

    pub fn get(&self, key: u32) -> Option<&Arc<T>> {
        self.locate(key).map(|(part, row)| &self.parts[part].segment.rows[row])
    }

    fn locate(&self, key: u32) -> Option<(usize, usize)> {
        let at = self.parts.partition_point(|part| part.segment.keys.last().is_some_and(|&last| last < key));
        let part = self.parts.get(at)?;
        part.segment.keys.binary_search(&key).ok().filter(|&row| part.live[row]).map(|row| (at, row))
    }

    pub fn insert(&mut self, rows: Vec<Arc<T>>) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        self.statistics.add(rows.iter().map(|row| &**row));
        let live = vec![true; rows.len()];
        self.parts.push(Part::new(Segment::build(rows)?, live));
        Ok(())
    }

    pub fn remove(&mut self, key: u32) -> Option<Arc<T>> {
        let (at, row) = self.locate(key)?;
        let part = &mut self.parts[at];
        Arc::make_mut(&mut part.live)[row] = false;
        part.live_count -= 1;
        let removed = part.segment.rows[row].clone();
        if part.live_count == 0 {
            self.parts.remove(at);
        }
        self.statistics.remove(&*removed);
        Some(removed)
    }
}
