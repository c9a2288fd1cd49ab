//! A request's own `tools` as a source: a small catalog, kept by content so that only the first call pays for it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Catalog, Entry, Listing, Snapshot, Source};
use crate::access::Caller;
use crate::error::{Code, Context, Error, Result};
use crate::import;
use crate::providers::{Definition, Format};
use crate::settings::rules::Rules;
use crate::store::Lesson;

/// The most tools in one request. Beyond it, embedding them would hold a worker for a minute.
const MAX_TOOLS: usize = 10_000;

/// The most tools kept for all callers together: about 400 MB.
const CACHED_TOOLS: u64 = 30_000;

/// A longer definition weighs as several.
const TOOL_BYTES: usize = 2000;

/// What an index weighs before it holds any tool, in tools.
const EMPTY_WEIGHT: usize = 30;

/// The tools that came with a request.
pub struct Toolset {
    /// Holds the functions among them.
    snapshot: Arc<Snapshot>,
    /// Tools that are not functions, such as a provider's web search. They are always sent.
    pub others: Vec<Definition>,
    /// The shape that the functions came in.
    pub format: Option<Format>,
    /// The latest edition of the catalog's lessons that these tools are known to be up to date with.
    lessons_edition: AtomicU64,
    /// In tools of the usual size.
    weight: usize,
}

#[derive(Clone)]
pub(super) struct Toolsets(Cache<(String, blake3::Hash), Arc<Toolset>>);

impl Default for Toolsets {
    fn default() -> Self {
        let weight = |_: &_, set: &Arc<Toolset>| set.weight as u32;
        Self(Cache::builder().max_capacity(CACHED_TOOLS).weigher(weight).eviction_policy(EvictionPolicy::lru()).build())
    }
}

impl Snapshot {
    /// The caller's own tools, ready to route with this catalog's model and lessons.
    pub fn toolset(&self, caller: &Caller, tools: &RawValue) -> Result<Arc<Toolset>> {
        let key = (caller.name.clone(), blake3::hash(tools.get().as_bytes()));
        let cache = &self.toolsets.0;
        match cache.get(&key) {
            Some(set) if set.is_current(self, caller) => return Ok(set),
            Some(_) => cache.invalidate(&key),
            None => {}
        }
        cache.try_get_with(key, || Toolset::build(self, caller, tools).map(Arc::new)).map_err(Arc::unwrap_or_clone)
    }

    /// Tools that the caller has lately routed with on this replica, among which are all of `names`.
    pub fn recent_toolset(&self, caller: &Caller, names: &[&String]) -> Option<Arc<Toolset>> {
        let mut own = self.toolsets.0.iter().filter(|(key, _)| key.0 == caller.name).map(|(_, set)| set);
        own.find(|set| names.iter().all(|name| set.snapshot.listing(name).is_some()))
    }

    /// The lessons for a caller's own tools: those that it gave about such tools, and the catalog's about the same
    /// names, unless they name a skill that is hidden from it.
    fn lessons_for(&self, caller: &Caller, has: impl Fn(&String) -> bool) -> Vec<&Arc<Lesson>> {
        let bears = |lesson: &&Arc<Lesson>| match lesson.inline {
            true => lesson.by == caller.name && (lesson.fits_nothing() || lesson.skills().any(&has)),
            false => lesson.skills().any(&has) && lesson.skills().all(|name| !self.hides(caller, name)),
        };
        self.lessons.values().filter(bears).collect()
    }
}

impl Toolset {
    /// Whether it holds the lessons that it should. Feedback about other skills then costs it no new index.
    fn is_current(&self, host: &Snapshot, caller: &Caller) -> bool {
        if self.lessons_edition.load(Ordering::Relaxed) >= host.lessons_edition {
            return true;
        }
        let wanted = host.lessons_for(caller, |name| self.snapshot.listing(name).is_some());
        let current = wanted.iter().map(|lesson| &lesson.id).eq(self.snapshot.lessons.keys());
        if current {
            self.lessons_edition.fetch_max(host.lessons_edition, Ordering::Relaxed);
        }
        current
    }

    fn build(host: &Snapshot, caller: &Caller, tools: &RawValue) -> Result<Self> {
        let bytes = tools.get().len();
        let tools: Vec<Value> =
            serde_json::from_str(tools.get()).context(Code::InvalidRequest, "`tools` must be a list")?;
        let format = tools.iter().find_map(shape);
        let tools: Vec<_> = import::tools(&tools).collect();
        if tools.len() > MAX_TOOLS {
            return Err(Code::TooLarge.error(format!("a request may bring {MAX_TOOLS} tools at most: register them")));
        }
        let weight = EMPTY_WEIGHT + tools.len().max(bytes / TOOL_BYTES);
        let (mut names, mut listings, mut others) = (BTreeSet::new(), Vec::new(), Vec::new());
        for (at, tool) in tools.into_iter().enumerate() {
            let refuse =
                |cause: Error| Code::InvalidRequest.error(format!("tools[{at}]: {cause}")).with("field", "tools");
            match import::tool(tool).map_err(refuse)? {
                Some(skill) if !names.insert(skill.name.clone()) => {
                    return Err(refuse(Code::InvalidRequest.error(format!("`{}` is there twice", skill.name))));
                }
                Some(skill) => {
                    listings.push(Listing::local(Entry::verbatim(skill, Definition::verbatim(tool)), Source::Given))
                }
                None => others.push(Definition::verbatim(tool)),
            }
        }
        let lessons = host.lessons_for(caller, |name| names.contains(name));
        let catalog = Catalog::with_weights(host.settings.clone(), host.index.engine().clone(), host.weights.clone())?;
        catalog.edit(|edit| {
            listings.into_iter().for_each(|listing| edit.put(listing));
            lessons
                .into_iter()
                .for_each(|lesson| edit.learn(Arc::new(Lesson { inline: false, ..Lesson::clone(lesson) })));
        })?;
        Ok(Self { snapshot: catalog.snapshot(), others, format, lessons_edition: host.lessons_edition.into(), weight })
    }

    /// These tools under `host`'s rules, less those that hide skills: a caller's own tools are no secret from it.
    pub fn under(&self, host: &Snapshot) -> Snapshot {
        let rules = Rules { visibility: Vec::new(), ..host.rules().clone() };
        Snapshot { applied_rules: Some(Arc::new(rules)), ..Snapshot::clone(&self.snapshot) }
    }
}

/// Whose shape an item of `tools` has, if it shows.
fn shape(tool: &Value) -> Option<Format> {
    let marks = [
        ("function", Format::Openai),
        ("input_schema", Format::Anthropic),
        ("inputSchema", Format::Mcp),
        ("functionDeclarations", Format::Gemini),
        ("function_declarations", Format::Gemini),
    ];
    let marked = marks.into_iter().find(|(key, _)| !tool[key].is_null()).map(|(_, format)| format);
    marked.or((tool["type"] == "function").then_some(Format::OpenaiResponses))
}
