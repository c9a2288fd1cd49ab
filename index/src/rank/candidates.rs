//! The skills that are worth scoring.

use std::sync::Arc;

use super::RankOptions;
use crate::entry::Entry;
use crate::lessons::{Lesson, Source};
use crate::request::Passage;
use crate::store::{Row, Search, Statistics};
use crate::{Encoded, Id, Index, Result};

/// How many rows each kind of search proposes. Together they give about 35 skills; more gain nothing.
const FOR_QUERY: usize = 18;
const FOR_CLAUSE: usize = 3;
const FOR_TURN: usize = 4;
const FOR_EVIDENCE: usize = 2;
const LESSONS_FOR_QUERY: usize = 24;
const LESSONS_FOR_CLAUSE: usize = 2;
const FOREIGN_BREADTH: usize = 5;

/// A catalog's size stops mattering to abstention about here, so skills are counted no further.
const LARGE_CATALOG: usize = 512;

pub struct Proposal<'a> {
    /// In order of name.
    pub entries: Vec<&'a Arc<Entry>>,
    /// The labelled requests nearest to this one.
    pub neighbours: Vec<&'a Arc<Lesson>>,
    pub catalog_size: usize,
    pub statistics: Statistics,
}

impl RankOptions<'_> {
    fn shows(&self, id: Id) -> bool {
        self.visible.is_none_or(|visible| visible(id))
    }

    /// Whether a lesson may teach this request.
    pub(super) fn admits(&self, lesson: &Lesson) -> bool {
        let in_scope = lesson.scope.is_none() || lesson.scope.as_deref() == self.scope;
        in_scope && !matches!(lesson.source, Source::Document(id) if !self.shows(id))
    }
}

pub fn propose<'a>(index: &'a Index, request: &Encoded, options: &RankOptions) -> Result<Proposal<'a>> {
    let named = |name: &str| {
        let ids = index.ids.get(&name.to_lowercase()).iter().filter(|&&id| options.shows(id));
        ids.filter_map(|&id| index.entries.get(id))
    };
    let with_clauses = |whole, part| {
        [(&request.query, whole)].into_iter().chain(request.clauses.iter().map(move |clause| (clause, part)))
    };

    let mut skills = Search::new(&index.entries, |id, _| options.shows(id));
    let turns = request.history.iter().map(|turn| (&turn.passage, FOR_TURN));
    let probes =
        with_clauses(FOR_QUERY.max(options.depth), FOR_CLAUSE).chain(turns).chain([(&request.evidence, FOR_EVIDENCE)]);
    let mut entries = search(&mut skills, probes.collect())?;

    let is_about_visible =
        |lesson: &Lesson| lesson.is_refusal() || lesson.skills().any(|name| named(name).next().is_some());
    let mut lessons = Search::new(&index.lessons, |_, lesson| options.admits(lesson) && is_about_visible(lesson));
    let neighbours = search(&mut lessons, with_clauses(LESSONS_FOR_QUERY, LESSONS_FOR_CLAUSE).collect())?;

    let mut names: Vec<&String> = neighbours.iter().flat_map(|lesson| &lesson.used).collect();
    names.sort_unstable();
    names.dedup();
    entries.extend(names.into_iter().chain(request.mentions.names()).flat_map(|name| named(name)));
    let visible = skills.admitted(LARGE_CATALOG);
    Ok(Proposal {
        entries: distinct(entries),
        neighbours: distinct(neighbours),
        catalog_size: visible.len(),
        statistics: statistics(index, &visible),
    })
}

/// A few visible skills are weighed by their own statistics: hidden ones may use the same words very differently.
fn statistics(index: &Index, visible: &[&Entry]) -> Statistics {
    if visible.len() == LARGE_CATALOG || 2 * visible.len() > index.entries.statistics.rows {
        return index.entries.statistics.clone();
    }
    let mut own = Statistics::default();
    own.add(visible.iter().copied());
    own
}

fn search<'a, T: Row>(
    search: &mut Search<'a, T, impl Fn(u32, &T) -> bool>,
    probes: Vec<(&Passage, usize)>,
) -> Result<Vec<&'a Arc<T>>> {
    let terms: Vec<_> = probes.iter().map(|&(passage, wanted)| (passage.terms.as_slice(), wanted)).collect();
    let found = search.by_keywords(&terms)?;
    // Keywords say little about a request in another language than the catalog's, so vectors must propose more.
    let breadth = if terms.first().is_some_and(|(query, _)| search.knows_few(query)) { FOREIGN_BREADTH } else { 1 };
    let vectors: Vec<_> = probes.iter().map(|&(passage, wanted)| (&passage.vector, breadth * wanted)).collect();
    Ok([found, search.by_vectors(&vectors)?].concat())
}

/// Each row once, in an order that does not depend on the order of past edits.
fn distinct<T: Row>(mut rows: Vec<&Arc<T>>) -> Vec<&Arc<T>> {
    rows.sort_unstable_by_key(|row| row.key());
    rows.dedup_by_key(|row| row.key());
    rows.sort_by(|a, b| a.content().cmp(b.content()));
    rows
}
