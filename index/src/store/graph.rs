//! Approximate search of a large segment, by HNSW.

use std::sync::Weak;

use hnsw_rs::prelude::{Distance, Hnsw};
use simsimd::SpatialSimilarity;

use super::Row;
use super::segment::Segment;
use crate::vector::Vector;

/// Below this many rows the exact scan is faster than a search of the graph.
pub const FEWEST_ROWS: usize = if cfg!(test) { 1_000 } else { 50_000 };

const LINKS: usize = 16;
const LAYERS: usize = 16;
const BUILD_BREADTH: usize = 100;
/// At 256, recall of the top ten of 100,000 was 0.99, and 0.985 under a filter.
const SEARCH_BREADTH: usize = 512;

/// The library's own dot distance panics when rounding takes a product past one.
struct Cosine;

impl Distance<i8> for Cosine {
    fn eval(&self, a: &[i8], b: &[i8]) -> f32 {
        (i8::cos(a, b).unwrap_or(1.0) as f32).max(0.0)
    }
}

pub struct Graph(Hnsw<'static, i8, Cosine>);

impl Graph {
    /// The rows near `vector`, nearest first. The library's filtered search visits most of the graph, so callers filter.
    pub fn search(&self, vector: &Vector) -> impl Iterator<Item = usize> {
        self.0.search(vector.codes(), SEARCH_BREADTH, SEARCH_BREADTH).into_iter().map(|neighbour| neighbour.d_id)
    }
}

/// Builds on one thread, so that routes keep the other cores, and gives up once no snapshot has the segment.
pub fn build_in_background<T: Row>(segment: Weak<Segment<T>>) {
    let build = move || {
        let rows = segment.upgrade()?.rows.len();
        let graph = Hnsw::new(LINKS, rows, LAYERS, BUILD_BREADTH, Cosine);
        for row in 0..rows {
            graph.insert_slice((segment.upgrade()?.rows[row].vector().codes(), row));
        }
        segment.upgrade()?.graph.set(Graph(graph)).ok()
    };
    if let Err(error) = std::thread::Builder::new().name("skillroute-graph".into()).spawn(build) {
        tracing::warn!("no thread to build the vector graph on, so the exact scan goes on serving: {error}");
    }
}
