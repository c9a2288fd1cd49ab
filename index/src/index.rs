//! The snapshot that requests are ranked against, and the writer that makes the next one.

use std::hash::Hash;
use std::sync::Arc;

use rayon::prelude::*;

use crate::entry::{Draft, Entry};
use crate::lessons::{self, Lesson, Source};
use crate::store::{Compactor, Store};
use crate::{Document, Edit, Engine, Error, Example, Id, Result};

/// Documents prepared at once, which bounds what a large import holds beside the index.
const BATCH: usize = 4096;

type Examples = Vec<(Source, Example)>;

/// A persistent map from a key to a few values.
#[derive(Clone)]
pub(crate) struct Groups<K, V>(imbl::HashMap<K, Arc<Vec<V>>>);

impl<K: Clone + Eq + Hash, V: Clone> Groups<K, V> {
    fn new() -> Self {
        Self(imbl::HashMap::new())
    }

    pub fn get<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> &[V]
    where
        K: std::borrow::Borrow<Q>,
    {
        self.0.get(key).map_or(&[], |values| values)
    }

    /// Puts `value` after the values for which `precedes` holds.
    fn add(&mut self, key: K, value: V, precedes: impl Fn(&V) -> bool) {
        let values = Arc::make_mut(self.0.entry(key).or_default());
        values.insert(values.partition_point(precedes), value);
    }

    fn retain(&mut self, key: K, keep: impl Fn(&V) -> bool) {
        let kept: Vec<V> = self.get(&key).iter().filter(|value| keep(value)).cloned().collect();
        if kept.is_empty() {
            self.0.remove(&key)
        } else {
            self.0.insert(key, Arc::new(kept))
        };
    }
}

/// An immutable snapshot. It is cheap to clone, takes no writer's lock, and is not affected by later edits.
#[derive(Clone)]
pub struct Index {
    engine: Engine,
    pub(crate) entries: Store<Entry>,
    pub(crate) lessons: Store<Lesson>,
    /// By name in lower case.
    pub(crate) ids: Groups<String, Id>,
    /// By the name of each skill that they call used or wrong, in order of source.
    pub(crate) lessons_about: Groups<String, Arc<Lesson>>,
    lessons_from: Groups<Source, u32>,
    next_id: Id,
    next_lesson: u32,
}

impl Index {
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    /// What [`Writer::apply_with`] would make of this index. No writer gets to know of it.
    pub fn edited(&self, edit: Edit, more: impl Iterator<Item = Document>) -> Result<(Self, Vec<Id>)> {
        let mut next = self.clone();
        edit.remove.into_iter().for_each(|id| next.remove(id));
        let learned: std::collections::BTreeMap<u64, Example> =
            edit.learn.into_iter().map(|example| (example.id, example)).collect();
        edit.forget.iter().chain(learned.keys()).for_each(|&id| next.forget(Source::Example(id)));
        let (ids, mut examples) = next.insert(edit.insert.into_iter().chain(more))?;
        examples.extend(learned.into_iter().map(|(id, example)| (Source::Example(id), example)));
        next.learn(examples)?;
        Ok((next, ids))
    }

    fn remove(&mut self, id: Id) {
        if let Some(entry) = self.entries.remove(id) {
            self.ids.retain(entry.name.to_lowercase(), |&other| other != id);
            self.forget(Source::Document(id));
        }
    }

    fn forget(&mut self, source: Source) {
        for &key in self.lessons_from.0.remove(&source).unwrap_or_default().iter() {
            for skill in self.lessons.remove(key).iter().flat_map(|lesson| lesson.skills()) {
                self.lessons_about.retain(skill.clone(), |other| other.key != key);
            }
        }
    }

    /// Returns the documents' ids, and their own examples.
    fn insert(&mut self, mut documents: impl Iterator<Item = Document>) -> Result<(Vec<Id>, Examples)> {
        let (first, mut entries, mut examples) = (self.next_id, Vec::new(), Vec::new());
        loop {
            let documents: Vec<_> = documents.by_ref().take(BATCH).collect();
            if documents.is_empty() {
                break;
            }
            let ids = &take_keys(&mut self.next_id, documents.len())?;
            let drafts: Vec<Draft> = documents.par_iter().map(Draft::new).collect();
            let jobs: Vec<Vec<_>> = drafts.iter().map(|draft| draft.own_jobs().collect()).collect();
            let mut embeddings = self.engine.embed(&jobs.concat())?.into_iter();
            let embeddings: Vec<Vec<_>> =
                jobs.iter().map(|jobs| embeddings.by_ref().take(jobs.len()).collect()).collect();
            entries.par_extend(
                (&drafts, ids, embeddings).into_par_iter().map(|(draft, &id, own)| Arc::new(draft.finish(id, own))),
            );
            for ((draft, document), &id) in drafts.iter().zip(&documents).zip(ids) {
                self.ids.add(document.name.to_lowercase(), id, |_| true);
                let example =
                    |text: &str| Example { text: text.into(), used: vec![document.name.clone()], ..Example::default() };
                examples.extend(draft.examples().map(|text| (Source::Document(id), example(text))));
            }
        }
        self.entries.insert(entries)?;
        Ok(((first..self.next_id).collect(), examples))
    }

    fn learn(&mut self, mut examples: Examples) -> Result<()> {
        examples.retain(|(_, example)| !example.text.trim().is_empty());
        let keys = take_keys(&mut self.next_lesson, examples.len())?;
        let embeddings =
            self.engine.embed(&examples.iter().map(|(_, example)| lessons::job(&example.text)).collect::<Vec<_>>())?;
        let lessons = (keys, examples, embeddings).into_par_iter();
        let lessons: Vec<_> =
            lessons.map(|(key, (source, example), own)| Arc::new(Lesson::new(key, source, example, &own))).collect();
        for lesson in &lessons {
            self.lessons_from.add(lesson.source, lesson.key, |_| true);
            for skill in lesson.skills() {
                self.lessons_about.add(skill.clone(), lesson.clone(), |other| other.source <= lesson.source);
            }
        }
        self.lessons.insert(lessons)
    }
}

fn take_keys(next: &mut u32, count: usize) -> Result<Vec<u32>> {
    let end = u32::try_from(count).ok().and_then(|count| next.checked_add(count)).ok_or(Error::OutOfIds)?;
    Ok((std::mem::replace(next, end)..end).collect())
}

/// Applies edits. It is cheap to make, and may be dropped while its snapshots live on.
pub struct Writer {
    index: Index,
    compactors: (Compactor<Entry>, Compactor<Lesson>),
}

impl Writer {
    pub fn new(engine: Engine) -> Result<Self> {
        let index = Index {
            engine,
            entries: Store::default(),
            lessons: Store::default(),
            ids: Groups::new(),
            lessons_about: Groups::new(),
            lessons_from: Groups::new(),
            next_id: 0,
            next_lesson: 0,
        };
        Ok(Self { index, compactors: Default::default() })
    }

    /// Returns the next snapshot and the ids of `edit.insert`, or changes nothing. The cost follows the size of the edit.
    pub fn apply(&mut self, edit: Edit) -> Result<(Index, Vec<Id>)> {
        self.apply_with(edit, std::iter::empty())
    }

    /// [`Self::apply`], also inserting `more`, of which only a batch is held at a time.
    pub fn apply_with(&mut self, edit: Edit, more: impl Iterator<Item = Document>) -> Result<(Index, Vec<Id>)> {
        let (mut next, ids) = self.index.edited(edit, more)?;
        self.compactors.0.advance(&mut next.entries);
        self.compactors.1.advance(&mut next.lessons);
        self.index = next.clone();
        Ok((next, ids))
    }
}
