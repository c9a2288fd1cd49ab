//! One name in the catalog: where it comes from, and the versions that can serve under it.

use std::path::PathBuf;
use std::sync::Arc;

use semver::Version;

use super::Entry;
use crate::access::{Caller, Sharing};
use crate::store::ToolDefinition;
use crate::store::registration::{Registration, Stage, State};

pub struct Listing {
    pub name: String,
    pub source: Source,
    pub stable: Option<Arc<Entry>>,
    /// A registered version on its way to being stable.
    pub candidate: Option<Arc<Entry>>,
}

pub enum Source {
    /// A `--skills` file as it was named, and the folder of its code.
    File {
        file: PathBuf,
        line: usize,
        folder: Option<PathBuf>,
    },
    /// Given by the program itself: a request's own tools, or a library user's skills.
    Given,
    /// A tool of a `--servers` server.
    Upstream(Arc<ToolDefinition>),
    Registry(Box<Registration>),
}

impl Listing {
    /// A skill that belongs to this process.
    pub fn local(entry: impl Into<Arc<Entry>>, source: Source) -> Self {
        let entry = entry.into();
        Self { name: entry.name().into(), source, stable: Some(entry), candidate: None }
    }

    /// A registered skill, with the entries that `find` has for its name and its current versions.
    pub fn registered(registration: Registration, find: impl Fn(&str, &Version) -> Option<Arc<Entry>>) -> Self {
        let [stable, candidate] = registration.current_versions().map(|version| find(&registration.name, version?));
        Self { name: registration.name.clone(), source: Source::Registry(Box::new(registration)), stable, candidate }
    }

    pub fn registration(&self) -> Option<&Registration> {
        match &self.source {
            Source::Registry(registration) => Some(registration),
            _ => None,
        }
    }

    pub fn state(&self) -> State {
        self.registration().map_or(State::Published, Registration::state)
    }

    /// Whether it has not been delisted or retired.
    pub fn is_listed(&self) -> bool {
        !matches!(self.state(), State::Delisted | State::Retired)
    }

    /// The stable version, and then the candidate.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Arc<Entry>> {
        self.stable.iter().chain(&self.candidate)
    }

    /// Those of [`Self::entries`] that a caller who is shown the skill may read: a draft stays within its team.
    pub fn entries_for(&self, caller: &Caller) -> impl Iterator<Item = &Arc<Entry>> {
        let shown = self.registration().is_none_or(|registration| {
            caller.is_inside(&registration.ownership)
                || matches!(registration.live_stage(), Some(Stage::Testing | Stage::Canary { .. }))
        });
        self.stable.iter().chain(self.candidate.iter().filter(move |_| shown))
    }

    /// The version that stands for the skill: the stable one, or else the candidate.
    pub fn principal(&self) -> Option<&Arc<Entry>> {
        self.entries().next()
    }

    /// Whether any version depends on another skill, or falls back to one.
    pub(super) fn is_dependent(&self) -> bool {
        self.entries().any(|entry| !entry.skill.dependencies.is_empty() || entry.skill.fallback.is_some())
    }

    /// Whether every caller with a token is offered exactly the versions that are indexed.
    pub(super) fn is_open(&self) -> bool {
        let public = self.registration().is_none_or(|registration| registration.ownership.sharing == Sharing::Public);
        self.principal().is_none() || (public && self.is_listed() && self.candidate.is_none())
    }
}
