//! Skills that are too alike: what one newcomer must do about its rivals, and the groups in a whole catalog.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skillroute_index::Id;
use utoipa::ToSchema;

use super::{Entry, Snapshot, document};
use crate::access::Caller;
use crate::error::Result;
use crate::settings::rules::mentions;
use crate::skill::Skill;

/// The part of a suggested `distinct_from` line that the submitter replaces.
const BLANK: &str = "<how the two differ>";

/// What a likeness asks of the submitter, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Demand {
    Nothing,
    /// One of the two must say how they differ.
    Boundary,
    /// They look like duplicates.
    Confirmation,
}

/// A skill that a newcomer resembles.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Conflict {
    pub name: String,
    pub description: String,
    pub similarity: f32,
    pub needs: Demand,
    /// A line to fill in and add to the manifest.
    pub distinct_from: String,
}

/// Skills joined by likeness, directly or through each other.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Group {
    pub skills: Vec<String>,
    /// Most alike first.
    pub pairs: Vec<Pair>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Pair {
    pub skills: [String; 2],
    pub similarity: f32,
    pub needs: Demand,
}

impl Conflict {
    /// Whether it stops a submission. Confirming does not stand in for a boundary between skills that really differ.
    pub fn blocks(&self, confirmed: bool) -> bool {
        self.needs == Demand::Boundary || (self.needs == Demand::Confirmation && !confirmed)
    }

    /// The likeness and its mend. `confirm` says how the submitter confirms.
    pub fn advice(&self, confirm: &str) -> String {
        let Self { name, similarity, distinct_from, .. } = self;
        match self.needs {
            Demand::Confirmation => format!(
                "it looks like a duplicate of `{name}` ({similarity:.2}): if both are needed, add `{distinct_from}` \
                 and {confirm}"
            ),
            _ => format!("it is close to `{name}` ({similarity:.2}): add `{distinct_from}`"),
        }
    }
}

/// The listed skills that `caller` may know of and `skill` resembles, most alike first. What `previous`, its version in
/// service, was already let in with is not demanded again.
pub fn conflicts(
    snapshot: &Snapshot,
    caller: &Caller,
    skill: &Skill,
    previous: Option<&Skill>,
) -> Result<Vec<Conflict>> {
    let mut found = rivals(snapshot, caller, skill)?;
    if let Some(previous) = previous.filter(|_| found.iter().any(|conflict| conflict.needs > Demand::Nothing)) {
        let accepted = rivals(snapshot, caller, previous)?;
        for conflict in &mut found {
            if accepted.iter().any(|old| old.name == conflict.name && old.needs >= conflict.needs) {
                conflict.needs = Demand::Nothing;
            }
        }
    }
    Ok(found)
}

fn rivals(snapshot: &Snapshot, caller: &Caller, skill: &Skill) -> Result<Vec<Conflict>> {
    let conflict = |(other, similarity): (&Skill, f32)| Conflict {
        name: other.name.clone(),
        description: other.description.clone(),
        similarity,
        needs: demand(snapshot, skill, other, similarity),
        distinct_from: format!("distinct_from: {{{}: \"{BLANK}\"}}", serde_json::json!(other.name)),
    };
    Ok(neighbours(snapshot, caller, skill, thresholds(snapshot).0)?.into_iter().map(conflict).collect())
}

/// The other listed skills that `caller` may know of, from a likeness of `min` up, each once and most alike first.
pub fn neighbours<'a>(
    snapshot: &'a Snapshot,
    caller: &Caller,
    skill: &Skill,
    min: f32,
) -> Result<Vec<(&'a Skill, f32)>> {
    let other = |id| comparable(snapshot, caller, id).filter(|entry| entry.name() != skill.name);
    let similar = snapshot.index.similar(&document(skill), min, &|id| other(id).is_some())?;
    let found = similar.into_iter().filter_map(|(id, similarity)| Some((&other(id)?.skill, similarity)));
    let mut seen = BTreeSet::new();
    Ok(found.filter(|&(skill, _)| seen.insert(&skill.name)).collect())
}

/// Every overlap among the skills that `caller` may know of, the group with the closest pair first.
pub fn groups(snapshot: &Snapshot, caller: &Caller) -> Result<Vec<Group>> {
    let principal = |id| {
        let entry = comparable(snapshot, caller, id)?;
        snapshot.listing(entry.name())?.principal().filter(|principal| Arc::ptr_eq(principal, entry))
    };
    let mut links = snapshot.index.overlaps(thresholds(snapshot).0, &|id| principal(id).is_some())?;
    links.sort_by(|a, b| b.2.total_cmp(&a.2));

    let mut roots = Roots::default();
    links.iter().for_each(|&(a, b, _)| roots.join(a, b));
    let mut pairs: BTreeMap<Id, Vec<Pair>> = BTreeMap::new();
    for (a, b, similarity) in links {
        let (Some(first), Some(second)) = (principal(a), principal(b)) else { continue };
        let mut skills = [first.name().to_owned(), second.name().to_owned()];
        skills.sort();
        let needs = demand(snapshot, &first.skill, &second.skill, similarity);
        pairs.entry(roots.find(a)).or_default().push(Pair { skills, similarity, needs });
    }
    let mut groups: Vec<_> = pairs.into_values().map(Group::of).collect();
    groups.sort_by(|a, b| b.pairs[0].similarity.total_cmp(&a.pairs[0].similarity).then(a.skills.cmp(&b.skills)));
    Ok(groups)
}

impl Group {
    fn of(pairs: Vec<Pair>) -> Self {
        let skills: BTreeSet<_> = pairs.iter().flat_map(|pair| pair.skills.clone()).collect();
        Self { skills: skills.into_iter().collect(), pairs }
    }
}

/// The indexed version `id`, unless its skill has left or is hidden from the caller.
fn comparable<'a>(snapshot: &'a Snapshot, caller: &Caller, id: Id) -> Option<&'a Arc<Entry>> {
    let entry = snapshot.entry(id)?;
    let listing = snapshot.listing(entry.name())?;
    let shown = listing.is_listed() && snapshot.shows(caller, listing);
    listing.entries_for(caller).find(|shown_entry| shown && Arc::ptr_eq(shown_entry, entry))
}

/// The similarities from which a boundary and a confirmation are needed.
fn thresholds(snapshot: &Snapshot) -> (f32, f32) {
    let (set, (boundary, confirm)) = (snapshot.settings.overlap, snapshot.index.engine().overlap_thresholds());
    let confirm = set.confirm.unwrap_or(confirm);
    (set.boundary.unwrap_or(boundary).min(confirm), confirm)
}

fn demand(snapshot: &Snapshot, a: &Skill, b: &Skill, similarity: f32) -> Demand {
    if similarity >= thresholds(snapshot).1 {
        Demand::Confirmation
    } else if states_boundary(a, b) || states_boundary(b, a) {
        Demand::Nothing
    } else {
        Demand::Boundary
    }
}

fn states_boundary(skill: &Skill, other: &Skill) -> bool {
    let filled_in = |text: &String| !text.trim().is_empty() && !text.contains(BLANK);
    skill.distinct_from.get(&other.name).is_some_and(filled_in) || mentions(&skill.description, &other.name)
}

/// Union-find over ids.
#[derive(Default)]
struct Roots(HashMap<Id, Id>);

impl Roots {
    fn find(&mut self, mut id: Id) -> Id {
        while let Some(&parent) = self.0.get(&id) {
            let above = self.0.get(&parent).copied().unwrap_or(parent);
            self.0.insert(id, above);
            id = above;
        }
        id
    }

    fn join(&mut self, a: Id, b: Id) {
        let (a, b) = (self.find(a), self.find(b));
        if a != b {
            self.0.insert(a, b);
        }
    }
}
