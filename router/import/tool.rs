//! One tool in the shape of MCP, OpenAI, Anthropic or Gemini.

use serde_json::{Map, Value};

use crate::error::Result;
use crate::providers::field;
use crate::skill::{Skill, invalid, schema};

/// Where the providers put a tool's schema. A manifest has only the last.
pub(super) const SCHEMA_KEYS: [&str; 5] =
    ["inputSchema", "input_schema", "parametersJsonSchema", "parameters_json_schema", "parameters"];
pub(super) const GEMINI_GROUP: [&str; 2] = ["functionDeclarations", "function_declarations"];
const MCP_EXTRAS: [&str; 4] = ["annotations", "outputSchema", "icons", "_meta"];

/// The tools of a provider's `tools` array, with Gemini's groups of declarations opened.
pub fn tools(list: &[Value]) -> impl Iterator<Item = &Value> {
    list.iter().flat_map(|item| match field(item, &GEMINI_GROUP) {
        Some(Value::Array(declarations)) => declarations,
        _ => std::slice::from_ref(item),
    })
}

/// A tool as a skill that the caller runs. `None` for a tool that is not a function, such as a provider's web search.
///
/// The name is kept as it is, and the description may be empty.
pub fn tool(definition: &Value) -> Result<Option<Skill>> {
    let Some(keys) = definition.as_object() else { return Err(invalid("name", "a tool is an object with a name")) };
    let tool = field(definition, &["function"]).filter(|inner| inner.is_object()).unwrap_or(definition);
    let parameters = field(tool, &SCHEMA_KEYS);
    let is_function = match definition["type"].as_str() {
        Some("function") => true,
        // Anthropic's word for a function, and OpenAI's for a tool that takes free text.
        Some("custom") => parameters.is_some(),
        Some(_) => false,
        // Gemini's built-in tools look like {"googleSearch": {}}.
        None => {
            let settings = keys.values().all(|value| value.is_object() || value.is_null());
            keys.is_empty() || !settings || parameters.is_some() || keys.contains_key("function")
        }
    };
    if !is_function {
        return Ok(None);
    }
    let text = |key: &str| match &tool[key] {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text.as_str()).filter(|text| !text.trim().is_empty())),
        _ => Err(invalid(key, "expected text")),
    };
    let mut parameters = schema::normalize(parameters.cloned().unwrap_or_default())?;
    schema::loosen(&mut parameters);
    let hint = |key: &str| tool["annotations"][key] == true;
    let extras = MCP_EXTRAS.iter().filter_map(|key| Some((key.to_string(), field(tool, &[key])?.clone())));
    let mut skill = Skill {
        name: text("name")?.ok_or_else(|| invalid("name", "is required"))?.to_owned(),
        title: text("title")?.or(tool["annotations"]["title"].as_str()).map(str::to_owned),
        description: text("description")?.unwrap_or_default().trim().to_owned(),
        body: text("body")?.unwrap_or_default().to_owned(),
        parameters: parameters.into(),
        mcp: Map::from_iter(extras).into(),
        read_only: hint("readOnlyHint"),
        idempotent: hint("readOnlyHint") || hint("idempotentHint"),
        ..Skill::default()
    };
    skill.take_routing_hints(|key| tool.get(key));
    Ok(Some(skill))
}
