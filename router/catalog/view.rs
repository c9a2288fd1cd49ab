//! The catalog as one conversation sees it. Route and invoke both look through it, so they agree on every version.

use std::sync::Arc;

use skillroute_index::Id;

use super::{Entry, Listing, Snapshot};
use crate::access::{Caller, Role};
use crate::settings::rules::Place;
use crate::store::registration::Stage;

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub snapshot: &'a Snapshot,
    pub caller: &'a Caller,
    /// Its project must have passed [`Caller::project`].
    pub place: Place<'a>,
    /// Decides the side of a canary. Without one, the stable version serves.
    pub conversation: Option<&'a str>,
    /// Whether versions in testing serve.
    pub testing: bool,
}

impl<'a> View<'a> {
    /// What a caller gets outside any flow or conversation.
    pub fn of(snapshot: &'a Snapshot, caller: &'a Caller) -> Self {
        let place = Place { project: caller.project.as_deref(), flow: None };
        Self { snapshot, caller, place, conversation: None, testing: false }
    }

    /// The version of a skill that this conversation may use. That includes a delisted skill, which it may already have.
    pub fn serving(&self, name: &str) -> Option<(&'a Arc<Listing>, &'a Arc<Entry>)> {
        let listing = self.snapshot.listing(name)?;
        if !self.snapshot.is_within_reach(self.caller, name, |when| when.covers(self.place)) {
            return None;
        }
        let on_candidate = match listing.registration() {
            Some(registration) if !self.caller.may_use(&registration.ownership) => return None,
            Some(registration) => match registration.live_stage() {
                Some(Stage::Testing) => self.testing,
                Some(Stage::Canary { percent }) => self.conversation.is_some_and(|id| lot(id, name) < percent),
                _ => false,
            },
            None => false,
        };
        Some((listing, if on_candidate { &listing.candidate } else { &listing.stable }.as_ref()?))
    }

    /// The version of a skill that this conversation may be offered for the first time.
    pub fn offered(&self, name: &str) -> Option<&'a Arc<Entry>> {
        self.serving(name).filter(|(listing, _)| listing.is_listed()).map(|(_, entry)| entry)
    }

    /// The indexed version `id`, if it is the one that serves here.
    pub fn admits(&self, id: Id) -> Option<(&'a Arc<Listing>, &'a Arc<Entry>)> {
        let indexed = self.snapshot.entry(id)?;
        self.serving(indexed.name()).filter(|(_, entry)| Arc::ptr_eq(entry, indexed))
    }

    /// Whether all that is indexed may be offered, so that the index needs no filter.
    pub fn admits_all(&self) -> bool {
        let barred = self.caller.role == Role::Anonymous && self.snapshot.has_registered_skills();
        !barred && self.snapshot.guarded.is_empty() && self.snapshot.rules().visibility.is_empty()
    }
}

/// A conversation's place from 0 to 100 in a skill's canary. Raising the percentage moves no one back.
fn lot(conversation: &str, skill: &str) -> f64 {
    let hash = blake3::Hasher::new().update(skill.as_bytes()).update(&[0]).update(conversation.as_bytes()).finalize();
    let [a, b, c, d, ..] = *hash.as_bytes();
    f64::from(u32::from_le_bytes([a, b, c, d])) / (f64::from(u32::MAX) + 1.0) * 100.0
}
