//! A model's second chance: a small tool with which it asks for what the router missed.

use serde_json::{Value, json};

use super::{Definition, Format, ToolCall, field};
use crate::error::{Code, Result};
use crate::skill::Skill;

pub const NAME: &str = "search_tools";

/// The search tool itself.
pub fn definition(format: Format) -> Definition {
    let query = json!({"type": "string", "description": "The task, in a few words"});
    let skill = Skill {
        name: NAME.into(),
        description: "Finds more tools. Use it when none of your tools fits the task.".into(),
        parameters: json!({"type": "object", "properties": {"query": query}, "required": ["query"]}).into(),
        read_only: true,
        ..Skill::default()
    };
    Definition::full(&skill, format)
}

/// A call of the search tool under any name, or OpenAI's `tool_search_call`.
#[derive(Clone, Debug, PartialEq)]
pub struct SearchCall {
    pub query: String,
    call: ToolCall,
    /// It is OpenAI's own kind of item, and not a function call.
    tool_search: bool,
}

impl SearchCall {
    /// The query is the argument `query`, or the only text among the arguments, since callers define their own schema.
    pub fn read(value: &Value) -> Result<Self> {
        let tool_search = value["type"] == "tool_search_call";
        let call = if tool_search {
            let id = field(value, &["call_id"]).and_then(Value::as_str).map(str::to_owned);
            Some(ToolCall {
                format: Format::OpenaiResponses,
                id,
                name: NAME.into(),
                arguments: value["arguments"].clone(),
            })
        } else {
            ToolCall::read(value)
        };
        let call =
            call.ok_or_else(|| Code::InvalidRequest.error("expected a tool call, as the model's provider sent it"))?;
        let query = query(&call.arguments).filter(|query| !query.trim().is_empty());
        let missing = || Code::InvalidArguments.error("`query` is required (string)").with("field", "query");
        Ok(Self { query: query.ok_or_else(missing)?, call, tool_search })
    }

    /// The format that the definitions given to [`Self::answer`] must have.
    pub fn format(&self) -> Format {
        self.call.format
    }

    /// `tool_search_output` for OpenAI's tool search, `tool_reference` blocks for Anthropic, and otherwise a tool
    /// result that lists the definitions. `found` pairs each tool's name, as sent, with its definition.
    pub fn answer(&self, found: &[(&str, &Definition)]) -> Value {
        let tools: Vec<_> = found.iter().map(|(_, definition)| definition.json()).collect();
        if self.tool_search {
            let id = &self.call.id;
            json!({"type": "tool_search_output", "call_id": id, "execution": "client", "status": "completed", "tools": tools})
        } else if found.is_empty() {
            self.call.answer(Ok(&json!({"tools": [], "note": "No tool fits. Try other words, or go on without one."})))
        } else if self.format() == Format::Anthropic {
            let references: Value =
                found.iter().map(|(name, _)| json!({"type": "tool_reference", "tool_name": name})).collect();
            json!({"type": "tool_result", "tool_use_id": self.call.id, "content": references})
        } else {
            self.call.answer(Ok(&json!({"tools": tools})))
        }
    }
}

fn query(arguments: &Value) -> Option<String> {
    match arguments {
        Value::String(text) => serde_json::from_str(text).map_or_else(|_| Some(text.clone()), |inner| query(&inner)),
        Value::Object(fields) => {
            let texts: Vec<_> = fields.values().filter_map(Value::as_str).collect();
            let stated = arguments["query"].as_str().or(arguments["params"]["query"].as_str());
            stated.or(texts.first().copied().filter(|_| texts.len() == 1)).map(str::to_owned)
        }
        _ => None,
    }
}
