//! How much two skills' descriptions say the same thing.

use rayon::prelude::*;

use crate::embedding::{Embedding, Job};
use crate::entry::{Draft, Entry};
use crate::vector::Vector;
use crate::{Document, Id, Index, Result, text};

/// Overlaps listed for one skill. A family of near-copies would otherwise give every pair of its members.
const NEAREST: usize = 5;

/// Without a model, terms are hashed into this many dimensions. Two descriptions of twenty terms then share one by chance.
const HASHED_WIDTH: usize = 512;

/// Skills compared with each other in one product, small enough that the result stays in the processor's cache.
const TILE: usize = 512;

/// The vector that overlaps are measured on: the model's, or else the bag of terms.
pub(crate) fn gist_vector(gist: &str, embedding: &Embedding) -> Vector {
    if !embedding.vector.is_empty() {
        return embedding.vector.clone();
    }
    let mut bag = [0.0; HASHED_WIDTH];
    for term in text::terms(gist) {
        bag[(term >> 1) as usize % HASHED_WIDTH] = if term & 1 == 0 { 1.0 } else { -1.0 };
    }
    Vector::new(&bag)
}

impl Index {
    /// The visible documents whose description has a cosine of at least `min` to this one's, best first. Names,
    /// exclusions and sentences about other skills are left out.
    pub fn similar(&self, document: &Document, min: f32, visible: &dyn Fn(Id) -> bool) -> Result<Vec<(Id, f32)>> {
        let draft = Draft::new(document);
        let embedding = self.engine().embed(&[Job::document(draft.gist())])?.pop().unwrap_or_default();
        let gist = gist_vector(draft.gist(), &embedding);
        let scored = self.entries.rows().map(|entry| (entry, entry.card.gist.cosine(&gist).min(1.0)));
        let mut found: Vec<_> = scored.filter(|&(entry, cosine)| cosine >= min && visible(entry.id)).collect();
        found.sort_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.name.cmp(&b.0.name)));
        Ok(found.into_iter().map(|(entry, cosine)| (entry.id, cosine)).collect())
    }

    /// The pairs of visible documents that reach `min` by the measure of [`Self::similar`], best first: each
    /// document's nearest few, and each pair once. It compares all pairs, on all cores.
    pub fn overlaps(&self, min: f32, visible: &(dyn Fn(Id) -> bool + Sync)) -> Result<Vec<(Id, Id, f32)>> {
        let mut entries: Vec<&Entry> =
            self.entries.rows().map(|entry| &**entry).filter(|entry| visible(entry.id)).collect();
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        let nearest = nearest(&entries.iter().map(|entry| &entry.card.gist).collect::<Vec<_>>(), min)?;
        let pairs = nearest
            .iter()
            .enumerate()
            .flat_map(|(a, near)| near.iter().map(move |&(cosine, b)| (a.min(b), a.max(b), cosine)));
        let mut pairs: Vec<_> = pairs.collect();
        pairs.sort_by(|a, b| b.2.total_cmp(&a.2).then_with(|| (a.0, a.1).cmp(&(b.0, b.1))));
        pairs.dedup();
        Ok(pairs.into_iter().map(|(a, b, cosine)| (entries[a].id, entries[b].id, cosine.min(1.0))).collect())
    }
}

/// For each vector, the cosines and places of the nearest others.
fn nearest(vectors: &[&Vector], min: f32) -> Result<Vec<Vec<(f32, usize)>>> {
    let tiles: Vec<_> = vectors.par_chunks(TILE).map(|tile| Vector::matrix(tile.iter().copied())).collect();
    let nearest = parking_lot::Mutex::new(vec![Vec::new(); vectors.len()]);
    vectors.par_chunks(TILE).enumerate().try_for_each(|(row_tile, rows)| {
        let inputs = Vector::inputs(rows);
        for (column_tile, tile) in tiles.iter().enumerate().skip(row_tile) {
            let cosines = tile.multiply(&inputs)?;
            let close = cosines.iter().enumerate().filter(|&(_, &cosine)| cosine >= min);
            let pairs = close
                .map(|(at, &cosine)| (row_tile * TILE + at / tile.len(), column_tile * TILE + at % tile.len(), cosine));
            let pairs: Vec<_> = pairs.filter(|(a, b, _)| a < b).collect();
            let mut nearest = nearest.lock();
            for (a, b, cosine) in pairs {
                keep_nearest(&mut nearest[a], (cosine, b));
                keep_nearest(&mut nearest[b], (cosine, a));
            }
        }
        Result::<()>::Ok(())
    })?;
    Ok(nearest.into_inner())
}

fn keep_nearest(nearest: &mut Vec<(f32, usize)>, new: (f32, usize)) {
    let place = nearest.partition_point(|old| (old.0, new.1) > (new.0, old.1));
    if place < NEAREST {
        nearest.truncate(NEAREST - 1);
        nearest.insert(place, new);
    }
}
