//! A request's own `tools` as a source: a small catalog, kept by content so that only the first call pays for it.

use std::collections::BTreeSet;
use std::sync::Arc;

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
    lessons_edition: u64,
}

#[derive(Clone)]
pub(super) struct Toolsets(Cache<(String, blake3::Hash), Arc<Toolset>>);

impl Default for Toolsets {
    fn default() -> Self {
        let weight = |_: &_, set: &Arc<Toolset>| (set.snapshot.by_id.len() + EMPTY_WEIGHT) as u32;
        Self(Cache::builder().max_capacity(CACHED_TOOLS).weigher(weight).eviction_policy(EvictionPolicy::lru()).build())
    }
}

impl Snapshot {
    /// The caller's own tools, ready to route with this catalog's model and lessons.
    pub fn toolset(&self, caller: &Caller, tools: &RawValue) -> Result<Arc<Toolset>> {
        let key = (caller.name.clone(), blake3::hash(tools.get().as_bytes()));
        let cache = &self.toolsets.0;
        match cache.get(&key) {
            Some(set) if set.lessons_edition >= self.lessons_edition => return Ok(set),
            Some(_) => cache.invalidate(&key),
            None => {}
        }
        cache.try_get_with(key, || Toolset::build(self, tools).map(Arc::new)).map_err(Arc::unwrap_or_clone)
    }
}

impl Toolset {
    fn build(host: &Snapshot, tools: &RawValue) -> Result<Self> {
        let tools: Vec<Value> =
            serde_json::from_str(tools.get()).context(Code::InvalidRequest, "`tools` must be a list")?;
        let format = tools.iter().find_map(shape);
        let tools: Vec<_> = import::tools(&tools).collect();
        if tools.len() > MAX_TOOLS {
            return Err(Code::TooLarge.error(format!("a request may bring {MAX_TOOLS} tools at most: register them")));
        }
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
        let bears = |lesson: &&Arc<Lesson>| lesson.used.iter().chain(&lesson.wrong).any(|name| names.contains(name));
        let catalog = Catalog::with_weights(host.settings.clone(), host.index.engine().clone(), host.weights.clone())?;
        catalog.edit(|edit| {
            listings.into_iter().for_each(|listing| edit.put(listing));
            host.lessons.values().filter(bears).for_each(|lesson| edit.learn(lesson.clone()));
        })?;
        Ok(Self { snapshot: catalog.snapshot(), others, format, lessons_edition: host.lessons_edition })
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
