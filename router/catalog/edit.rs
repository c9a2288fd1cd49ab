//! Making the next snapshot, and keeping the index in step with it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use skillroute_index::{Document, Edit as Change, Example, Id, Index, Writer};

use super::{Entry, Listing, Snapshot, document};
use crate::error::Result;
use crate::store::Lesson;

/// Changes that take effect together.
pub struct Edit {
    pub(super) next: Snapshot,
    /// Entries that may have left or arrived, by serial, with how many listings more or fewer hold them.
    moved: BTreeMap<u64, (Arc<Entry>, i32)>,
    taught: BTreeSet<u64>,
    forgotten: Vec<u64>,
}

impl Edit {
    pub(super) fn new(next: Snapshot) -> Self {
        Self { next, moved: BTreeMap::new(), taught: BTreeSet::new(), forgotten: Vec::new() }
    }

    /// An edit that fills a new index with all that `snapshot` holds.
    pub(super) fn afresh(snapshot: &Snapshot) -> Self {
        let mut edit = Self::new(snapshot.clone());
        edit.next.by_id.clear();
        edit.next.id_by_serial.clear();
        snapshot.local.values().chain(snapshot.registered.values()).for_each(|listing| edit.count(listing, 1));
        edit.taught.extend(snapshot.lessons.keys());
        edit
    }

    /// Adds a listing, or replaces the one of its name from the same kind of source.
    /// Entries that it shares with the old one are not indexed again.
    pub fn put(&mut self, listing: Listing) {
        self.count(&listing, 1);
        let name = listing.name.clone();
        let shelf = if listing.registration().is_some() { &mut self.next.registered } else { &mut self.next.local };
        if let Some(old) = shelf.insert(name.clone(), Arc::new(listing)) {
            self.count(&old, -1);
        }
        self.classify(&name);
    }

    pub fn remove_local(&mut self, name: &str) {
        if let Some(old) = self.next.local.remove(name) {
            self.count(&old, -1);
            self.classify(name);
        }
    }

    /// Adds a lesson, or replaces the one with its id.
    pub fn learn(&mut self, lesson: Arc<Lesson>) {
        self.forget(lesson.id);
        self.taught.insert(lesson.id);
        self.next.lessons.insert(lesson.id, lesson);
    }

    pub fn forget(&mut self, id: u64) {
        self.next.lessons_edition += 1;
        if self.next.lessons.remove(&id).is_some() && !self.taught.remove(&id) {
            self.forgotten.push(id);
        }
    }

    fn count(&mut self, listing: &Listing, step: i32) {
        for entry in listing.entries() {
            self.moved.entry(entry.serial).or_insert_with(|| (entry.clone(), 0)).1 += step;
        }
    }

    /// Keeps a name in those of the snapshot's sets of names that it belongs in, which spare readers a look at every skill.
    fn classify(&mut self, name: &str) {
        let next = &mut self.next;
        let guarded = next.registered(name).is_some_and(|listing| !listing.is_open() || next.local.contains_key(name));
        let dependent = next.listing(name).is_some_and(|listing| listing.is_dependent());
        for (names, belongs) in [(&mut next.guarded, guarded), (&mut next.dependent, dependent)] {
            if belongs {
                names.insert(name.into())
            } else {
                names.remove(name)
            };
        }
    }

    /// Applies the edit to the index. On failure, neither has changed.
    pub(super) fn commit(self, writer: &mut Writer) -> Result<Snapshot> {
        self.finish(|change, arrivals| writer.apply_with(change, arrivals))
    }

    /// The next snapshot, with the index that `apply` makes of a change and the documents that arrived.
    fn finish(
        mut self,
        apply: impl FnOnce(Change, &mut dyn Iterator<Item = Document>) -> skillroute_index::Result<(Index, Vec<Id>)>,
    ) -> Result<Snapshot> {
        let remove = self.unlist();
        let Self { mut next, moved, taught, forgotten: forget } = self;
        let learn = taught.iter().filter_map(|id| next.lessons.get(id)).filter(|lesson| !lesson.inline);
        let learn: Vec<_> = learn.map(|lesson| example(lesson)).collect();
        let arrived: Vec<_> = moved.into_values().filter(|(_, holders)| *holders > 0).map(|(entry, _)| entry).collect();
        if arrived.is_empty() && remove.is_empty() && learn.is_empty() && forget.is_empty() {
            return Ok(next);
        }
        let change = Change { remove, learn, forget, insert: Vec::new() };
        let (index, ids) = apply(change, &mut arrived.iter().map(|entry| document(&entry.skill)))?;
        next.index = index;
        for (entry, id) in arrived.into_iter().zip(ids) {
            next.id_by_serial.insert(entry.serial, id);
            if entry.tool_name != entry.name() {
                next.name_by_tool.insert(entry.tool_name.clone(), entry.name().into());
            }
            next.by_id.insert(id, entry);
        }
        Ok(next)
    }

    /// Drops the entries that no listing holds any longer, and returns their ids.
    fn unlist(&mut self) -> Vec<Id> {
        let mut ids = Vec::new();
        for (serial, (entry, _)) in self.moved.iter().filter(|(_, (_, holders))| *holders < 0) {
            ids.extend(self.next.id_by_serial.remove(serial).inspect(|id| drop(self.next.by_id.remove(id))));
            if self.next.listing(entry.name()).is_none() {
                self.next.name_by_tool.remove(&entry.tool_name);
            }
        }
        ids
    }
}

impl Snapshot {
    /// This catalog as it would be with `listing`, which no one else gets to see.
    pub fn with(&self, listing: Listing) -> Result<Self> {
        let mut edit = Edit::new(self.clone());
        edit.put(listing);
        edit.finish(|change, arrivals| self.index.edited(change, arrivals))
    }
}

fn example(lesson: &Lesson) -> Example {
    let Lesson { id, text, used, wrong, project, .. } = lesson.clone();
    Example { id, text, used, wrong, scope: project }
}
