//! The best rows for several probes at once, among those that a caller admits.

use std::sync::Arc;

use super::{Part, Row, Store, graph};
use crate::Result;
use crate::matrix::vectorized;
use crate::text::Term;
use crate::vector::{Vector, peak};

/// BM25's usual constants.
const SATURATION: f32 = 1.2;
const LENGTH_WEIGHT: f32 = 0.75;

/// Rows whose scores are first looked at together.
const CHUNK: usize = 32;

/// What BM25 multiplies a term's idf by, in a text of `relative_length` times the mean length.
pub fn bm25(frequency: f32, relative_length: f32) -> f32 {
    frequency * (SATURATION + 1.0) / (frequency + SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * relative_length))
}

/// The best few rows so far, best first.
struct Best<'a, T> {
    rows: Vec<(f32, &'a Arc<T>)>,
    wanted: usize,
    /// No lower score can get in.
    floor: f32,
}

impl<'a, T: Row> Best<'a, T> {
    fn new(wanted: usize, floor: f32) -> Self {
        Self { rows: Vec::with_capacity(wanted + 1), wanted, floor }
    }

    fn add(&mut self, score: f32, row: &'a Arc<T>) {
        let place =
            self.rows.partition_point(|&(best, old)| best > score || (best == score && old.content() <= row.content()));
        self.rows.insert(place, (score, row));
        self.rows.truncate(self.wanted);
        if let Some(&(last, _)) = self.rows.last().filter(|_| self.rows.len() == self.wanted) {
            self.floor = last;
        }
    }
}

/// A search of one store. `admits` is asked about a row at most once, and only if the row would otherwise be returned.
pub struct Search<'a, T, F> {
    store: &'a Store<T>,
    admits: F,
    /// By part and row.
    verdicts: Vec<Vec<Option<bool>>>,
}

impl<'a, T: Row, F: Fn(u32, &T) -> bool> Search<'a, T, F> {
    /// `admits` gets a row's key as well as the row, which is slower to reach.
    pub fn new(store: &'a Store<T>, admits: F) -> Self {
        Self { store, admits, verdicts: store.parts.iter().map(|part| vec![None; part.live.len()]).collect() }
    }

    fn is_admitted(&mut self, part: usize, row: usize) -> bool {
        let Part { segment, live, .. } = &self.store.parts[part];
        *self.verdicts[part][row]
            .get_or_insert_with(|| live[row] && (self.admits)(segment.keys[row], &segment.rows[row]))
    }

    /// The first `limit` rows that are admitted.
    pub fn admitted(&mut self, limit: usize) -> Vec<&'a T> {
        let store = self.store;
        let parts = store.parts.iter().enumerate();
        let rows = parts.flat_map(|(at, part)| (0..part.live.len()).map(move |row| (at, row)));
        let admitted = rows.filter(|&(part, row)| self.is_admitted(part, row)).take(limit);
        admitted.map(|(part, row)| &*store.parts[part].segment.rows[row]).collect()
    }

    /// Whether the store has under a third of `terms`.
    pub fn knows_few(&self, terms: &[Term]) -> bool {
        3 * self.store.statistics.known(terms) < terms.len().max(1)
    }

    fn offer(&mut self, part: usize, scores: &[f32], best: &mut Best<'a, T>) {
        // As many chunks as rows are wanted reach this bar. With those rows in, nearly all others lose unseen.
        let mut peaks = vec![0.0; scores.len().div_ceil(CHUNK)];
        vectorized(
            #[inline(always)]
            || peaks.iter_mut().zip(scores.chunks(CHUNK)).for_each(|(most, scores)| *most = peak(scores)),
        );
        let mut order = peaks.clone();
        let last = best.wanted.min(order.len() - 1);
        let bar = *order.select_nth_unstable_by(last, |a, b| b.total_cmp(a)).1;
        for round in [bar..f32::INFINITY, f32::MIN..bar] {
            for (chunk, (scores, &peak)) in scores.chunks(CHUNK).zip(&peaks).enumerate() {
                if peak < best.floor.max(round.start) {
                    continue;
                }
                for (row, &score) in (chunk * CHUNK..).zip(scores) {
                    if score >= best.floor && round.contains(&score) && self.is_admitted(part, row) {
                        best.add(score, &self.store.parts[part].segment.rows[row]);
                    }
                }
            }
        }
    }

    /// The rows with the highest BM25 score for each probe: its terms, and how many rows are wanted.
    pub fn by_keywords(&mut self, probes: &[(&[Term], usize)]) -> Result<Vec<&'a Arc<T>>> {
        let mut terms: Vec<Term> = probes.iter().flat_map(|(terms, _)| terms.iter().copied()).collect();
        terms.sort_unstable();
        terms.dedup();
        terms.retain(|&term| self.store.statistics.has(term));
        let idfs: Vec<f32> = terms.iter().map(|&term| self.store.statistics.idf(term)).collect();
        let per_length = self.store.statistics.mean_length().recip();
        let mut best: Vec<_> = probes.iter().map(|&(_, wanted)| Best::new(wanted, f32::MIN_POSITIVE)).collect();
        for (at, Part { segment, .. }) in self.store.parts.iter().enumerate() {
            let (mut matches, mut starts) = (Vec::new(), vec![0]);
            for (&term, idf) in terms.iter().zip(&idfs) {
                segment.postings.visit(term, |row, frequency| {
                    matches.push((row as u32, idf * bm25(frequency as f32, segment.lengths[row] * per_length)));
                })?;
                starts.push(matches.len());
            }
            let mut scores = vec![0.0; segment.rows.len()];
            for (&(own, _), best) in probes.iter().zip(&mut best) {
                scores.fill(0.0);
                for term in own.iter().filter_map(|term| terms.binary_search(term).ok()) {
                    matches[starts[term]..starts[term + 1]]
                        .iter()
                        .for_each(|&(row, score)| scores[row as usize] += score);
                }
                self.offer(at, &scores, best);
            }
        }
        Ok(rows_of(best))
    }

    /// The rows with the highest cosine to each probe: its vector, and how many rows are wanted.
    pub fn by_vectors(&mut self, probes: &[(&Vector, usize)]) -> Result<Vec<&'a Arc<T>>> {
        let (vectors, mut best): (Vec<&Vector>, Vec<_>) = probes
            .iter()
            .filter(|(vector, _)| !vector.is_empty())
            .map(|&(vector, wanted)| (vector, Best::new(wanted, f32::MIN)))
            .unzip();
        let inputs = Vector::inputs(&vectors);
        for (at, Part { segment, .. }) in self.store.parts.iter().enumerate() {
            if segment.vectors.len() > 0 && !self.search_graph(at, &vectors, &mut best) {
                let cosines = segment.vectors.multiply(&inputs)?;
                for (cosines, best) in cosines.chunks(segment.rows.len()).zip(&mut best) {
                    self.offer(at, cosines, best);
                }
            }
        }
        Ok(rows_of(best))
    }

    /// Searches a part's graph, and returns false if the scan must serve: there is no graph, one scan for all probes is
    /// faster, or too few of the graph's nearest rows are admitted to trust it.
    fn search_graph(&mut self, part: usize, vectors: &[&Vector], best: &mut [Best<'a, T>]) -> bool {
        let segment = &self.store.parts[part].segment;
        let Some(graph) = segment.graph.get().filter(|_| vectors.len() * graph::FEWEST_ROWS <= segment.rows.len())
        else {
            return false;
        };
        let mut found = Vec::new();
        for (vector, best) in vectors.iter().zip(&*best) {
            let rows: Vec<usize> =
                graph.search(vector).filter(|&row| self.is_admitted(part, row)).take(2 * best.wanted).collect();
            if rows.len() < 2 * best.wanted {
                return false;
            }
            found.push(rows);
        }
        for ((vector, best), rows) in vectors.iter().zip(best).zip(found) {
            rows.into_iter().map(|row| &segment.rows[row]).for_each(|row| best.add(row.vector().cosine(vector), row));
        }
        true
    }
}

fn rows_of<T>(best: Vec<Best<'_, T>>) -> Vec<&Arc<T>> {
    best.into_iter().flat_map(|best| best.rows).map(|(_, row)| row).collect()
}
