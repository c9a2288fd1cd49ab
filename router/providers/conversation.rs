//! What a conversation asks for, whichever provider's client holds it.

use serde_json::Value;
use skillroute_index::{Request, Role, Turn};

use super::{clip, field};
use crate::document::one_or_all;
use crate::error::{Code, Result};

/// More than an encoder reads, so a megabyte of tool output is not copied to be thrown away.
const EVIDENCE_CHARS: usize = 2_000;
/// Tags in which agent harnesses put their own notes into user messages.
const INJECTED: [(&str, &str); 2] =
    [("<system-reminder>", "</system-reminder>"), ("<environment_context>", "</environment_context>")];

/// What messages are made of, in every provider's shape.
enum Event<'a> {
    Said(Role, String),
    Called { name: &'a str, arguments: &'a Value },
    Returned(&'a Value),
}

/// Reads OpenAI chat messages or Responses items, Anthropic messages, or Gemini contents.
///
/// The query is the last user message that has text of the user's own, and is empty if there is none. The turns before
/// it are the history, and the tool calls and results after it are the evidence. System prompts are in none of them.
pub fn conversation(messages: &[Value]) -> Result<Request> {
    if messages.is_empty() {
        let message = "`messages` is empty; send at least the user's message";
        return Err(Code::InvalidRequest.error(message).with("field", "messages"));
    }
    let mut before = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        let field = format!("messages[{index}]");
        let refuse = |cause| Code::InvalidRequest.error(format!("`{field}`: {cause}")).with("field", &field);
        before.extend(events(message).map_err(refuse)?);
    }
    let asked = before.iter().rposition(|event| matches!(event, Event::Said(Role::User, _)));
    let since = before.split_off(asked.map_or(0, |at| at + 1));
    let turn = |event| if let Event::Said(role, text) = event { Some(Turn { role, text }) } else { None };
    let mut history: Vec<_> = before.into_iter().filter_map(turn).collect();
    let query = history.pop().map(|turn| turn.text).unwrap_or_default();
    Ok(Request { query, history, evidence: since.iter().filter_map(evidence).collect() })
}

/// The names of the tools called anywhere in the conversation, oldest first, once for each call.
pub fn called_tools(messages: &[Value]) -> Vec<String> {
    let name = |event| if let Event::Called { name, .. } = event { Some(name.to_owned()) } else { None };
    messages.iter().flat_map(|message| events(message).unwrap_or_default()).filter_map(name).collect()
}

/// The tools that OpenAI's or Anthropic's `tool_choice`, or Gemini's tool config, names.
pub fn chosen_tools(tool_choice: &Value) -> Vec<String> {
    #[rustfmt::skip]
    const HOLDERS: [&str; 8] = [
        "function", "custom", "allowed_tools", "tools", "functionCallingConfig", "function_calling_config",
        "allowedFunctionNames", "allowed_function_names",
    ];
    match tool_choice {
        Value::String(mode) if ["auto", "none", "required", "any"].contains(&mode.to_ascii_lowercase().as_str()) => {
            Vec::new()
        }
        Value::String(name) => vec![name.clone()],
        Value::Array(items) => items
            .iter()
            .flat_map(|item| item.as_str().map_or_else(|| chosen_tools(item), |name| vec![name.into()]))
            .collect(),
        Value::Object(fields) => {
            let inner = HOLDERS.iter().filter_map(|key| fields.get(*key)).flat_map(chosen_tools);
            tool_choice["name"].as_str().map(str::to_owned).into_iter().chain(inner).collect()
        }
        _ => Vec::new(),
    }
}

fn events(message: &Value) -> Result<Vec<Event<'_>>, String> {
    let content = field(message, &["content", "parts"]).unwrap_or(&Value::Null);
    // LangChain puts the role in `type`. Gemini leaves it out of a lone user message.
    let stated = field(message, &["role", "type"]).and_then(Value::as_str);
    let role = match stated.map(str::to_ascii_lowercase).as_deref() {
        Some("user" | "human") => Role::User,
        Some("assistant" | "model" | "ai") => Role::Assistant,
        Some("system" | "developer") => return Ok(Vec::new()),
        Some("tool" | "function") => return Ok(vec![Event::Returned(content)]),
        Some(role) if message["role"].is_string() => {
            return Err(format!("unknown role `{role}`; expected user, assistant, model, system, developer or tool"));
        }
        Some(_) => return Ok(tool_event(message).into_iter().collect()),
        None if message["parts"].is_array() => Role::User,
        None => return Err("expected a message with `role` and `content`".into()),
    };
    let parts = one_or_all(content);
    let spoken =
        parts.iter().filter(|part| part["thought"] != true).filter_map(|part| part.as_str().or(part["text"].as_str()));
    let texts: Vec<_> = spoken.map(own_words).filter(|text| !text.is_empty()).collect();
    let calls = message["tool_calls"].as_array().into_iter().flatten().chain(field(message, &["function_call"]));
    let calls = calls.filter_map(|call| called(field(call, &["function", "custom"]).unwrap_or(call)));
    // Results come first: text beside them is the user's next request.
    let mut events: Vec<_> = parts.iter().filter_map(tool_event).chain(calls).collect();
    events.extend((!texts.is_empty()).then(|| Event::Said(role, texts.join("\n"))));
    Ok(events)
}

/// A call or a result, from a Responses item, an Anthropic block or a Gemini part.
fn tool_event(item: &Value) -> Option<Event<'_>> {
    match item["type"].as_str() {
        Some(kind) if kind.ends_with("tool_use") || kind.ends_with("_call") => called(item),
        Some(kind) if kind.ends_with("tool_result") || kind.ends_with("_call_output") => {
            field(item, &["content", "output"]).map(Event::Returned)
        }
        Some(_) => None,
        None => field(item, &["functionCall", "function_call"])
            .and_then(called)
            .or_else(|| response(item).map(Event::Returned)),
    }
}

fn response(part: &Value) -> Option<&Value> {
    field(part, &["functionResponse", "function_response"])?.get("response")
}

fn called(call: &Value) -> Option<Event<'_>> {
    let arguments = field(call, &["arguments", "input", "args"]).unwrap_or(&Value::Null);
    Some(Event::Called { name: call["name"].as_str()?, arguments })
}

fn evidence(event: &Event) -> Option<String> {
    let text = match event {
        Event::Said(..) => return None,
        Event::Called { name, arguments } => format!("{name} {}", readable(arguments)),
        Event::Returned(result) => readable(result),
    };
    Some(clip(text.trim(), EVIDENCE_CHARS).to_owned()).filter(|text| !text.is_empty())
}

/// The text of a result or of arguments. Content blocks that are not text, such as images, have none.
fn readable(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => own_words(text),
        Value::Array(blocks) if blocks.iter().all(|block| block["type"].is_string() || response(block).is_some()) => {
            let texts = blocks.iter().filter_map(|block| block.get("text").or_else(|| response(block)));
            texts.map(readable).collect::<Vec<_>>().join("\n")
        }
        other => other.to_string(),
    }
}

/// The text without what a harness injected. A tag that is never closed is the user's own word.
fn own_words(text: &str) -> String {
    let without = |text: String, (open, close): &(&str, &str)| {
        let (mut kept, mut rest) = (String::new(), text.as_str());
        while let Some((before, after)) = rest.split_once(open)
            && let Some((_, after)) = after.split_once(close)
        {
            kept += before;
            rest = after;
        }
        kept + rest
    };
    INJECTED.iter().fold(text.to_owned(), without).trim().to_owned()
}
