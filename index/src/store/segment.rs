//! Rows that were indexed together.

use std::sync::{Arc, OnceLock};

use super::Row;
use super::graph::{self, Graph};
use super::postings::Postings;
use crate::Result;
use crate::matrix::Matrix;
use crate::vector::Vector;

pub struct Segment<T> {
    pub rows: Vec<Arc<T>>,
    pub keys: Vec<u32>,
    /// Each row's summed term frequencies.
    pub lengths: Vec<f32>,
    pub postings: Postings,
    /// Empty where there is no model.
    pub vectors: Matrix,
    /// Only a large segment gets one, and the scan serves until it is built.
    pub graph: OnceLock<Graph>,
}

impl<T: Row> Segment<T> {
    pub fn build(rows: Vec<Arc<T>>) -> Result<Arc<Self>> {
        let segment = Arc::new(Self {
            keys: rows.iter().map(|row| row.key()).collect(),
            lengths: rows.iter().map(|row| row.terms().map(|(_, frequency)| frequency as f32).sum()).collect(),
            postings: Postings::build(&rows)?,
            vectors: Vector::matrix(rows.iter().map(|row| row.vector())),
            graph: OnceLock::new(),
            rows,
        });
        if segment.vectors.len() >= graph::FEWEST_ROWS {
            graph::build_in_background(Arc::downgrade(&segment));
        }
        Ok(segment)
    }
}
