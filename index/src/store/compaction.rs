//! Merges small segments and sheds removed rows, off the path of an edit unless there is little to do.

use std::ops::Range;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use super::segment::Segment;
use super::{Part, Row, Store};
use crate::Result;

/// Merging this many rows takes about two milliseconds.
const INLINE_ROWS: usize = 64;

/// A segment joins the newer ones once they hold this share of its rows, so a store of 100,000 has at most about eight.
const GROWTH: usize = 4;

pub struct Compactor<T> {
    merging: Option<JoinHandle<Result<Arc<Segment<T>>>>>,
}

impl<T> Default for Compactor<T> {
    fn default() -> Self {
        Self { merging: None }
    }
}

impl<T: Row> Compactor<T> {
    /// Swaps in a finished merge and starts the next. The store's rows stay the same, so a failure is only logged.
    pub fn advance(&mut self, store: &mut Store<T>) {
        if let Some(finished) = self.merging.take_if(|merging| merging.is_finished()) {
            finished.join().into_iter().for_each(|merged| adopt(store, merged));
        }
        if self.merging.is_some() {
            return;
        }
        let Some(parts) = overdue(&store.parts) else { return };
        let parts = store.parts[parts].to_vec();
        let is_small = parts.iter().map(|part| part.live_count).sum::<usize>() <= INLINE_ROWS;
        let merge = move || Segment::build(parts.iter().flat_map(Part::rows).cloned().collect());
        if is_small {
            adopt(store, merge());
        } else {
            let spawned = thread::Builder::new().name("skillroute-merge".into()).spawn(merge);
            self.merging = spawned.inspect_err(|error| tracing::warn!("compaction has no thread: {error}")).ok();
        }
    }
}

/// The parts to merge next: one that has lost a third of its rows, or the newest few when they are of like size.
fn overdue<T>(parts: &[Part<T>]) -> Option<Range<usize>> {
    if let Some(at) = parts.iter().position(|part| 3 * part.live_count < 2 * part.live.len()) {
        return Some(at..at + 1);
    }
    let mut newer = 0;
    let joins = |part: &&Part<T>| {
        let joins = newer == 0 || part.live_count <= GROWTH * newer;
        newer += part.live_count;
        joins
    };
    let count = parts.iter().rev().take_while(joins).count();
    (count > 1).then(|| parts.len() - count..parts.len())
}

/// Puts `merged` in place of the parts that it was made from, less the rows removed since.
fn adopt<T: Row>(store: &mut Store<T>, merged: Result<Arc<Segment<T>>>) {
    let Ok(merged) = merged.inspect_err(|error| tracing::warn!("compaction failed: {error}")) else { return };
    let start = store.parts.partition_point(|part| part.segment.keys.last() < merged.keys.first());
    let end = store.parts.partition_point(|part| part.segment.keys.first() <= merged.keys.last());
    let live = {
        let keys = store.parts[start..end].iter().flat_map(|part| part.segment.keys.iter().zip(part.live.iter()));
        let mut kept = keys.filter_map(|(key, &live)| live.then_some(key)).peekable();
        merged.keys.iter().map(|key| kept.next_if_eq(&key).is_some()).collect()
    };
    store.parts.splice(start..end, Some(Part::new(merged, live)).filter(|part| part.live_count > 0));
}
