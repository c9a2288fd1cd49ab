//! The three tools, as a client lists them. Clients decide what to allow by the annotations.

use rmcp::model::Tool;
use serde_json::{Value, json};

use crate::error::{Code, Context, Result};
use crate::route::{DEFAULT_BUDGET_TOKENS, DEFAULT_MAX_SKILLS};

pub(super) const SEARCH: &str = crate::providers::search::NAME;
pub(super) const CALL: &str = "call_tool";
pub(super) const CALL_READ_ONLY: &str = "call_read_only_tool";

pub(super) fn all(search_description: &str) -> Result<Vec<Tool>> {
    let search = json!({"type": "object", "required": ["query"], "properties": {
        "query": {"type": "string", "description": "One task, in a short sentence in any language, or a tool's name"},
        "limit": {"type": "integer", "minimum": 1, "default": DEFAULT_MAX_SKILLS, "description": "The most tools to return"},
        "budget_tokens": {"type": "integer", "minimum": 1, "default": DEFAULT_BUDGET_TOKENS, "description": "The most tokens of definitions"},
    }});
    let call = json!({"type": "object", "required": ["name"], "properties": {
        "name": {"type": "string", "description": "The tool's name, exactly as search_tools gave it"},
        "arguments": {"type": "object", "additionalProperties": true, "description": "As the tool's inputSchema says"},
    }});
    let tools = json!([
        {
            "name": SEARCH,
            "description": search_description,
            "inputSchema": search,
            "annotations": annotations("Search tools", true, false),
        },
        {
            "name": CALL,
            "description": "Runs any tool that search_tools found, and returns its result.",
            "inputSchema": call,
            "annotations": annotations("Call a tool", false, true),
        },
        {
            "name": CALL_READ_ONLY,
            "description": "Runs a tool that search_tools found and marked readOnlyHint, and refuses any other. \
                Prefer it to call_tool for those, since the user may have allowed it without asking.",
            "inputSchema": call,
            "annotations": annotations("Call a read-only tool", true, true),
        },
    ]);
    serde_json::from_value(tools).context(Code::Internal, "cannot describe the tools")
}

fn annotations(title: &str, read_only: bool, open_world: bool) -> Value {
    json!({
        "title": title,
        "readOnlyHint": read_only,
        "destructiveHint": !read_only,
        "idempotentHint": read_only,
        "openWorldHint": open_world,
    })
}
