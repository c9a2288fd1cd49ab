//! A model's tool call, and its result in the same provider's shape.

use serde_json::{Value, json};

use super::{Format, field};
use crate::error::Error;
use crate::skill::call::text;

/// One call of one tool.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolCall {
    pub format: Format,
    /// What the provider matches the result by.
    pub id: Option<String>,
    /// The tool's name as it was sent to the model.
    pub name: String,
    /// As they came: an object, or the JSON text of one.
    pub arguments: Value,
}

impl ToolCall {
    /// Reads an item of OpenAI's `tool_calls`, a Responses `function_call`, an Anthropic `tool_use` block, a Gemini
    /// part or function call, or MCP's `tools/call` request or its `params`. `None` for anything else.
    pub fn read(call: &Value) -> Option<Self> {
        let (format, id, inner, arguments) = match call["type"].as_str() {
            Some("function") | None if call["function"].is_object() => {
                (Format::Openai, &call["id"], &call["function"], "arguments")
            }
            Some("function_call") => (Format::OpenaiResponses, &call["call_id"], call, "arguments"),
            Some("tool_use") => (Format::Anthropic, &call["id"], call, "input"),
            Some(_) => return None,
            None => match field(call, &["functionCall", "function_call"]) {
                Some(inner) => (Format::Gemini, &inner["id"], inner, "args"),
                None if call["method"] == "tools/call" => (Format::Mcp, &call["id"], &call["params"], "arguments"),
                None if call.get("args").is_some() => (Format::Gemini, &call["id"], call, "args"),
                None => (Format::Mcp, &Value::Null, call, "arguments"),
            },
        };
        let name = inner["name"].as_str()?.to_owned();
        Some(Self { format, id: (!id.is_null()).then(|| text(id)), name, arguments: inner[arguments].clone() })
    }

    /// What to append to the conversation: OpenAI's tool message, a Responses `function_call_output`, an Anthropic
    /// `tool_result` block, a Gemini `functionResponse` part, or MCP's call result.
    ///
    /// A result that is itself an MCP call result stays whole for MCP, and is unwrapped for the others.
    pub fn answer(&self, result: Result<&Value, &Error>) -> Value {
        let failure = result.err().map(|error| json!({"error": error}));
        let value = failure.as_ref().or(result.ok()).unwrap_or(&Value::Null);
        let blocks = mcp_blocks(value);
        let failed = failure.is_some() || blocks.is_some() && value["isError"] == true;
        let plain = || blocks.map_or_else(|| text(value), |blocks| blocks_text(value, blocks));
        match self.format {
            Format::Openai => json!({"role": "tool", "tool_call_id": self.id, "content": plain()}),
            Format::OpenaiResponses => json!({"type": "function_call_output", "call_id": self.id, "output": plain()}),
            Format::Anthropic => {
                let rich = blocks.filter(|blocks| blocks.iter().any(|block| block["type"] == "image"));
                let content =
                    rich.map_or_else(|| plain().into(), |blocks| blocks.iter().map(anthropic_block).collect::<Value>());
                json!({"type": "tool_result", "tool_use_id": self.id, "content": content, "is_error": failed})
            }
            Format::Gemini => {
                let output = if blocks.is_some() { plain().into() } else { value.clone() };
                let response =
                    failure.clone().unwrap_or_else(|| json!({if failed { "error" } else { "output" }: output}));
                let mut part = json!({"functionResponse": {"name": self.name, "response": response}});
                if let Some(id) = &self.id {
                    part["functionResponse"]["id"] = id.as_str().into();
                }
                part
            }
            Format::Mcp if blocks.is_some() => value.clone(),
            Format::Mcp => {
                let mut result = json!({"content": [{"type": "text", "text": plain()}], "isError": failed});
                if value.is_object() {
                    result["structuredContent"] = value.clone();
                }
                result
            }
        }
    }
}

/// The content of a value that is an MCP call result and nothing more.
fn mcp_blocks(value: &Value) -> Option<&Vec<Value>> {
    let keys = ["content", "structuredContent", "isError", "resultType", "_meta"];
    let kinds = ["text", "image", "audio", "resource", "resource_link"];
    let only_known = value.as_object()?.keys().all(|key| keys.contains(&key.as_str()));
    let is_block = |block: &Value| block["type"].as_str().is_some_and(|kind| kinds.contains(&kind));
    value["content"].as_array().filter(|blocks| only_known && blocks.iter().all(is_block))
}

fn blocks_text(result: &Value, blocks: &[Value]) -> String {
    match result.get("structuredContent") {
        Some(structured) if blocks.is_empty() => structured.to_string(),
        _ => blocks.iter().map(block_text).collect::<Vec<_>>().join("\n"),
    }
}

/// Binary content is named, not spelt out: as text, base64 would cost many tokens and tell the model nothing.
fn block_text(block: &Value) -> String {
    let inner = block.get("resource").unwrap_or(block);
    match inner["text"].as_str() {
        Some(text) => text.to_owned(),
        None => {
            format!("[{}: {}]", text(&block["type"]), field(inner, &["uri", "mimeType"]).map(text).unwrap_or_default())
        }
    }
}

fn anthropic_block(block: &Value) -> Value {
    if block["type"] == "image" {
        json!({"type": "image", "source": {"type": "base64", "media_type": block["mimeType"], "data": block["data"]}})
    } else {
        json!({"type": "text", "text": block_text(block)})
    }
}
