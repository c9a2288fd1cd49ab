//! MCP servers' tools as a source. What is listed is always the approved definition, whatever the server says now.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Edit, Entry, Listing, Snapshot, Source};
use crate::error::{Code, Result};
use crate::import;
use crate::skill::{self, Skill};
use crate::store::{Record, ToolDefinition};

impl Listing {
    /// A server's tool, as it was approved. It counts as read-only only while the server still says so.
    pub fn upstream(definition: Arc<ToolDefinition>) -> Result<Self> {
        let ToolDefinition { name, server, approved, changed, .. } = &*definition;
        let read = import::tool(&approved.tool)?.ok_or_else(|| Code::InvalidSkill.error("it is not a function"))?;
        let mut mcp = read.mcp.unpack();
        // They are pictures for a client's menu, and would use up the model's budget.
        mcp.shift_remove("icons");
        let withdrawn = changed.as_ref().is_some_and(|changed| changed.tool["annotations"]["readOnlyHint"] != true);
        let skill = Skill {
            name: name.clone(),
            version: approved.version.clone(),
            entry: Some(skill::Entry::Upstream { server: server.clone(), tool: read.name }),
            mcp: mcp.into(),
            read_only: read.read_only && !withdrawn,
            ..read
        };
        Ok(Self::local(Entry::new(skill, None), Source::Upstream(definition)))
    }

    pub fn definition(&self) -> Option<&Arc<ToolDefinition>> {
        match &self.source {
            Source::Upstream(definition) => Some(definition),
            _ => None,
        }
    }
}

impl Snapshot {
    /// Every tool that the server of this origin has ever had.
    pub fn definitions_of(&self, origin: &str) -> impl Iterator<Item = &Arc<ToolDefinition>> {
        let from_there = self.definitions.range(ToolDefinition::key_for(origin, "")..);
        from_there.map(|(_, definition)| definition).take_while(move |definition| definition.origin == origin)
    }

    /// The tools whose changes await approval, whichever process saw them.
    pub fn changed_tools(&self) -> impl Iterator<Item = &Arc<ToolDefinition>> {
        self.definitions.values().filter(|definition| definition.offered && definition.changed.is_some())
    }

    /// The tool of this name, if a change of it awaits approval. What this process serves under the name comes first.
    pub fn changed_tool(&self, name: &str) -> Option<&Arc<ToolDefinition>> {
        match self.listing(self.skill_name(name)) {
            Some(listing) => listing.definition().filter(|definition| definition.changed.is_some()),
            None => self.changed_tools().find(|definition| definition.name == name),
        }
    }

    fn is_from(&self, origin: &str, name: &str) -> bool {
        self.local.get(name).and_then(|listing| listing.definition()).is_some_and(|it| it.origin == origin)
    }
}

impl Edit {
    /// Lists exactly `names` of a server's tools.
    pub fn offer_tools(&mut self, origin: &str, names: &BTreeSet<String>) {
        for definition in self.next.definitions_of(origin).cloned().collect::<Vec<_>>() {
            let name = &definition.name;
            match (names.contains(name), self.next.is_from(origin, name)) {
                (true, false) if self.next.local.contains_key(name) => {
                    tracing::warn!("a tool of `{}` is left out, since `{name}` is taken", definition.server);
                }
                (true, false) => self.list_tool(definition),
                (false, true) => self.remove_local(name),
                _ => {}
            }
        }
    }

    /// Takes in a stored definition, so that an approval made anywhere takes effect here.
    pub(super) fn define(&mut self, definition: Arc<ToolDefinition>) {
        self.next.definitions.insert(definition.key(), definition.clone());
        if self.next.is_from(&definition.origin, &definition.name) {
            self.list_tool(definition);
        }
    }

    fn list_tool(&mut self, definition: Arc<ToolDefinition>) {
        match Listing::upstream(definition.clone()) {
            Ok(listing) => self.put(listing),
            Err(error) => tracing::warn!("`{}` is left out: {error}", definition.name),
        }
    }
}
