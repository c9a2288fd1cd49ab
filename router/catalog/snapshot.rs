//! Everything that a route reads, frozen at one moment.

use std::ops::Bound;
use std::sync::Arc;

use semver::Version;
use skillroute_index::{Id, Index, Weights};

use super::toolset::Toolsets;
use super::{Entry, Listing, Source};
use crate::access::token::Token;
use crate::access::{Caller, Role};
use crate::error::{Code, Error, Result};
use crate::import::Problem;
use crate::settings::Settings;
use crate::settings::rules::{Condition, Rules};
use crate::skill::Permissions;
use crate::store::registration::{Registration, State};
use crate::store::{Lesson, LocalGrant, ToolDefinition};

/// How many names on each side of an unknown one are searched for what was meant. It keeps the error cheap in any catalog.
const HINT_REACH: usize = 1000;

pub(super) type Shelf = imbl::OrdMap<String, Arc<Listing>>;

/// An immutable catalog. Its maps are persistent, so the next snapshot costs only what changed.
#[derive(Clone)]
pub struct Snapshot {
    pub settings: Arc<Settings>,
    pub index: Index,
    /// Tuned weights, in place of the model's own.
    pub weights: Option<Arc<Weights>>,
    /// The registry's revision that this reflects.
    pub revision: i64,
    /// Rules stored in the registry, which take the place of the config file's.
    pub applied_rules: Option<Arc<Rules>>,
    /// By hash.
    pub tokens: imbl::HashMap<String, Token>,
    pub lessons: imbl::OrdMap<u64, Arc<Lesson>>,
    /// What is wrong with the local files.
    pub problems: Arc<[Problem]>,
    /// Rises whenever `lessons` changes.
    pub(super) lessons_edition: u64,
    pub(super) toolsets: Toolsets,
    pub(super) local_grants: imbl::HashMap<String, Permissions>,
    /// By key, of every server that any process has listed.
    pub(super) definitions: imbl::OrdMap<String, Arc<ToolDefinition>>,
    pub(super) local: Shelf,
    pub(super) registered: Shelf,
    pub(super) by_id: imbl::HashMap<Id, Arc<Entry>>,
    pub(super) id_by_serial: imbl::HashMap<u64, Id>,
    /// Only the tool names that differ from their skill's name.
    pub(super) name_by_tool: imbl::HashMap<String, String>,
    /// Names under which something is indexed that not every caller gets. While there are none, a route needs no filter.
    pub(super) guarded: imbl::OrdSet<String>,
    /// The names of the listings that need other skills.
    pub(super) dependent: imbl::OrdSet<String>,
}

impl Snapshot {
    pub(super) fn empty(settings: Arc<Settings>, index: Index, weights: Option<Arc<Weights>>) -> Self {
        Self {
            settings,
            index,
            weights,
            revision: 0,
            applied_rules: None,
            tokens: Default::default(),
            lessons: Default::default(),
            problems: Arc::new([]),
            lessons_edition: 0,
            toolsets: Toolsets::default(),
            local_grants: Default::default(),
            definitions: Default::default(),
            local: Default::default(),
            registered: Default::default(),
            by_id: Default::default(),
            id_by_serial: Default::default(),
            name_by_tool: Default::default(),
            guarded: Default::default(),
            dependent: Default::default(),
        }
    }

    pub fn rules(&self) -> &Rules {
        self.applied_rules.as_deref().unwrap_or(&self.settings.rules)
    }

    /// What stands under a name, whoever asks. A local skill hides a registered one.
    pub fn listing(&self, name: &str) -> Option<&Arc<Listing>> {
        self.local.get(name).or_else(|| self.registered.get(name))
    }

    /// The registry's skill of this name, even if a local one hides it.
    pub fn registered(&self, name: &str) -> Option<&Arc<Listing>> {
        self.registered.get(name)
    }

    /// A registered version, if it is the stable one or the candidate.
    pub fn held(&self, name: &str, version: &Version) -> Option<&Arc<Entry>> {
        self.registered(name)?.entries().find(|entry| entry.version() == version)
    }

    pub fn has_registered_skills(&self) -> bool {
        !self.registered.is_empty()
    }

    /// Every listing, in order of name.
    pub fn listings(&self) -> impl Iterator<Item = &Arc<Listing>> {
        self.listings_after("")
    }

    /// The listings whose names come after `name`, in order.
    pub fn listings_after<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Arc<Listing>> + use<'a> {
        let rest = |shelf: &'a Shelf| shelf.range((Bound::Excluded(name.to_owned()), Bound::Unbounded)).peekable();
        let (mut local, mut registered) = (rest(&self.local), rest(&self.registered));
        std::iter::from_fn(move || {
            let Some(&(next_local, _)) = local.peek() else { return registered.next() };
            registered.next_if(|(name, _)| *name == next_local);
            registered.next_if(|(name, _)| *name < next_local).or_else(|| local.next())
        })
        .map(|(_, listing)| listing)
    }

    /// The registered skills in service that are not public, are delisted or have a candidate, in order of name.
    pub fn restricted(&self) -> impl Iterator<Item = &Registration> {
        self.guarded.iter().filter_map(|name| self.listing(name)?.registration())
    }

    /// The listings that depend on other skills or fall back to them, in order of name.
    pub fn dependents(&self) -> impl Iterator<Item = &Arc<Listing>> {
        self.dependent.iter().filter_map(|name| self.listing(name))
    }

    /// What an operator should know: bad files, names that two sources hold, and rules that do not apply.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings: Vec<_> = self.problems.iter().map(Problem::to_string).collect();
        let both = self.guarded.iter().filter(|name| self.local.contains_key(*name));
        warnings.extend(
            both.map(|name| format!("`{name}` is both local and registered: this process serves the local one")),
        );
        warnings.extend(self.idle_rules());
        if self.applied_rules.is_some() {
            warnings.push("the registry's rules are in force, not the config file's: `skillroute rules show`".into());
        }
        warnings
    }

    /// A warning for each skill that a rule names and the catalog lacks.
    pub fn idle_rules(&self) -> impl Iterator<Item = String> {
        let unknown = self.rules().named_skills().filter(|name| self.listing(name).is_none());
        unknown.map(|name| format!("a rule names `{name}`, which is not in the catalog"))
    }

    /// The skill's own name, for that or for the tool name that providers were sent.
    pub fn skill_name<'a>(&'a self, name: &'a str) -> &'a str {
        self.name_by_tool.get(name).filter(|_| self.listing(name).is_none()).map_or(name, String::as_str)
    }

    pub fn skill_names(&self, names: &[String]) -> Vec<String> {
        names.iter().map(|name| self.skill_name(name).to_owned()).collect()
    }

    pub fn entry(&self, id: Id) -> Option<&Arc<Entry>> {
        self.by_id.get(&id)
    }

    pub fn id(&self, entry: &Entry) -> Option<Id> {
        self.id_by_serial.get(&entry.serial).copied()
    }

    /// What a version may access, or `None` while it awaits approval. A local skill runs at once, with no grants.
    pub fn grants(&self, listing: &Listing, entry: &Entry) -> Option<Permissions> {
        match &listing.source {
            Source::Registry(registration) => registration.grants(&entry.skill.version).cloned(),
            Source::File { file, .. } => {
                let granted = self.local_grants.get(&LocalGrant::key_for(&listing.name, file));
                Some(granted.map(|granted| granted.within(&entry.skill.permissions)).unwrap_or_default())
            }
            Source::Given | Source::Upstream(_) => Some(Permissions::default()),
        }
    }

    /// Whether a caller may know that a skill exists. Using it takes a [`View`](super::View).
    pub fn shows(&self, caller: &Caller, listing: &Listing) -> bool {
        let owned = listing.registration().is_none_or(|registration| match registration.state() {
            State::Draft => caller.is_inside(&registration.ownership),
            _ => caller.may_browse(&registration.ownership),
        });
        let reachable = |when: &Condition| caller.project.is_none() || when.covers_project(caller.project.as_deref());
        owned && self.is_within_reach(caller, &listing.name, reachable)
    }

    /// Whether no visibility rule confines a skill, or the caller has a token and meets one that does.
    pub(super) fn is_within_reach(&self, caller: &Caller, name: &str, meets: impl Fn(&Condition) -> bool) -> bool {
        let mut confinements = self.rules().confinements(name).peekable();
        confinements.peek().is_none() || (caller.role > Role::Anonymous && confinements.any(meets))
    }

    /// The listing of this name, if the caller may know of it.
    pub fn find(&self, caller: &Caller, name: &str) -> Result<&Arc<Listing>> {
        let shown = self.listing(self.skill_name(name)).filter(|listing| self.shows(caller, listing));
        shown.ok_or_else(|| self.not_found(caller, name))
    }

    /// [`Self::find`], if the caller may also use the skill in some flow.
    pub fn usable(&self, caller: &Caller, name: &str) -> Option<&Arc<Listing>> {
        let shown = self.listing(self.skill_name(name)).filter(|listing| self.shows(caller, listing));
        shown.filter(|listing| listing.registration().is_none_or(|it| caller.may_use(&it.ownership)))
    }

    /// Whether there is a skill of this name that the caller may not know of.
    pub fn hides(&self, caller: &Caller, name: &str) -> bool {
        self.listing(name).is_some_and(|listing| !self.shows(caller, listing))
    }

    /// The lessons that feedback gave, oldest first.
    pub fn stored_lessons(&self) -> impl DoubleEndedIterator<Item = &Arc<Lesson>> {
        self.lessons.range(..Lesson::FIRST_LOCAL_ID).map(|(_, lesson)| lesson)
    }

    /// The same error for a skill that is hidden and for one that does not exist.
    pub fn not_found(&self, caller: &Caller, name: &str) -> Error {
        let around = [&self.local, &self.registered].into_iter().flat_map(|shelf| {
            let (before, after) = (shelf.range(..name.to_owned()).rev(), shelf.range(name.to_owned()..));
            before.take(HINT_REACH).chain(after.take(HINT_REACH))
        });
        let others = around.map(|(_, other)| other).filter(|other| other.name != name && self.shows(caller, other));
        let nearest = crate::document::nearest(name, others.map(|other| other.name.as_str()));
        let hint = nearest.map(|nearest| format!("; did you mean `{nearest}`?")).unwrap_or_default();
        Code::SkillNotFound.error(format!("there is no skill `{name}`{hint}"))
    }
}
