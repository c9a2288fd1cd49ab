//! What the tools of MCP servers said of themselves when they were approved, and what they say now.

use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Record;

/// One tool of one MCP server. It outlives the tool, so that leaving and coming back is no way around approval.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolDefinition {
    /// The tool's name in the catalog.
    pub name: String,
    pub server: String,
    /// A digest of the server's command or address. Listing another under the same name approves that afresh.
    pub origin: String,
    pub approved: Edition,
    /// What the server says now, if that differs.
    pub changed: Option<Edition>,
    /// How many editions there have been, so that no two share a version.
    pub editions: u64,
    /// Whether the server had it when last asked.
    pub offered: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edition {
    pub version: Version,
    /// As `tools/list` gave it.
    pub tool: Value,
}

impl ToolDefinition {
    pub fn key_for(origin: &str, name: &str) -> String {
        format!("{origin} {name}")
    }

    /// A tool that is seen for the first time, and so is approved along with its server.
    pub fn first(name: &str, server: &str, origin: &str, tool: &Value) -> Self {
        let approved = Edition { version: Version::new(1, 0, 0), tool: tool.clone() };
        let (name, server, origin) = (name.into(), server.into(), origin.into());
        Self { name, server, origin, approved, changed: None, editions: 1, offered: true }
    }

    /// This record once the server has listed `tool`.
    pub fn seeing(&self, tool: &Value) -> Self {
        let mut next = Self { offered: true, ..self.clone() };
        if self.approved.tool == *tool {
            next.changed = None;
        } else if self.changed.as_ref().is_none_or(|changed| changed.tool != *tool) {
            next.editions += 1;
            next.changed = Some(Edition { version: Version::new(next.editions, 0, 0), tool: tool.clone() });
        }
        next
    }
}

impl Record for ToolDefinition {
    const KIND: &str = "tool_definition";
    const FOLLOWED: bool = true;

    fn key(&self) -> String {
        Self::key_for(&self.origin, &self.name)
    }
}
