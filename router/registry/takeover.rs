//! Which of its neighbours' examples a newcomer would take.

use rayon::prelude::*;
use serde::Serialize;
use skillroute_index::{Document, Edit, RankOptions, Request, Writer};
use utoipa::ToSchema;

use crate::access::Caller;
use crate::catalog::{Snapshot, document, overlap};
use crate::error::Result;
use crate::skill::Skill;

/// Each example costs a pass of the encoder, and these keep a registration within tens of milliseconds.
const NEIGHBOURS: usize = 3;
const EXAMPLES_EACH: usize = 5;

/// Under this likeness, one skill taking another's requests is too rare to look for.
const MIN_SIMILARITY: f32 = 0.4;

/// An example of another skill's for which the newcomer ranks first.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Takeover {
    pub skill: String,
    pub example: String,
}

/// The contest is on descriptions alone: an example that was indexed would always find its own skill.
pub(super) fn find(snapshot: &Snapshot, caller: &Caller, newcomer: &Skill) -> Result<Vec<Takeover>> {
    let near = overlap::neighbours(snapshot, caller, newcomer, MIN_SIMILARITY)?.into_iter().map(|(skill, _)| skill);
    let near: Vec<_> = near.filter(|skill| !skill.examples.is_empty()).take(NEIGHBOURS).collect();
    if near.is_empty() {
        return Ok(Vec::new());
    }
    let bare = |skill: &Skill| Document { examples: Vec::new(), ..document(skill) };
    let insert = [newcomer].iter().chain(&near).map(|skill| bare(skill)).collect();
    let (index, ids) = Writer::new(snapshot.index.engine().clone())?.apply(Edit { insert, ..Edit::default() })?;

    let examples =
        near.iter().flat_map(|skill| skill.examples.iter().take(EXAMPLES_EACH).map(|text| (&skill.name, text)));
    let taken = examples.collect::<Vec<_>>().into_par_iter().map(|(skill, example)| {
        let encoded = index.engine().encode(&Request { query: example.clone(), ..Request::default() })?;
        let hits = index.rank(&encoded, &RankOptions::default())?.hits;
        let won = hits.first().is_some_and(|hit| hit.id == ids[0] && hit.excluded_by.is_none());
        Ok(won.then(|| Takeover { skill: skill.clone(), example: example.clone() }))
    });
    taken.filter_map(Result::transpose).collect()
}
