//! One tool as a provider reads it, and lists of them.

use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};

use super::tokens::{Core, count_tokens};
use super::{Format, clip, schema, tool_name};
use crate::skill::Skill;

/// About 50 tokens of English: a full sentence, and little beside even a small budget.
const SUMMARY_CHARS: usize = 200;

/// One tool's compact JSON text, with its tokens counted once.
#[derive(Clone, Debug)]
pub struct Definition {
    json: Box<RawValue>,
    tokens: usize,
    core: Option<Core>,
    /// Gemini lists functions inside `functionDeclarations`, and its built-in tools, which have no name, beside it.
    named: bool,
}

impl Definition {
    /// The whole definition. Its description ends with the skill's boundaries with its neighbours.
    pub fn full(skill: &Skill, format: Format) -> Self {
        let parameters = schema::for_provider(&skill.parameters.unpack(), format);
        Self::shaped(skill, format, &skill.description, parameters, skill.mcp.unpack())
    }

    /// A definition that accepts the same arguments, with the description's first sentence and no prose in its schema.
    pub fn compact(skill: &Skill, format: Format) -> Self {
        let mut parameters = skill.parameters.unpack();
        schema::strip_prose(&mut parameters);
        let parameters = schema::for_provider(&parameters, format);
        let extras = skill.mcp.unpack().remove_entry("annotations");
        Self::shaped(skill, format, &summary(&skill.description), parameters, extras.into_iter().collect())
    }

    /// A caller's own tool, unchanged.
    pub fn verbatim(tool: &Value) -> Self {
        let json = to_raw_value(tool).unwrap_or_default();
        let text = json.get();
        let core = Core::of(text);
        let tokens = match &core {
            Some(core) => count_tokens(&text[..core.range.start]) + core.tokens + count_tokens(&text[core.range.end..]),
            None => count_tokens(text),
        };
        Self { json, tokens, core, named: tool.get("name").is_some() }
    }

    /// Its tokens on its own. A list's count is [`tools_tokens`], not the sum of these.
    pub fn tokens(&self) -> usize {
        self.tokens
    }

    pub fn json(&self) -> &RawValue {
        &self.json
    }

    fn shaped(skill: &Skill, format: Format, description: &str, parameters: Value, mcp: Map<String, Value>) -> Self {
        let name = tool_name(&skill.name);
        let description = described(skill, description);
        Self::verbatim(&match format {
            Format::Openai => {
                json!({"type": "function", "function": {"name": name, "description": description, "parameters": parameters}})
            }
            // Responses is strict unless told, and a strict tool has no optional arguments.
            Format::OpenaiResponses => {
                json!({"type": "function", "name": name, "description": description, "parameters": parameters, "strict": false})
            }
            Format::Anthropic => json!({"name": name, "description": description, "input_schema": parameters}),
            Format::Gemini => json!({"name": name, "description": description, "parametersJsonSchema": parameters}),
            Format::Mcp => {
                let mut tool = json!({"name": name, "description": description, "inputSchema": parameters});
                add_mcp_fields(&mut tool, skill, mcp);
                tool
            }
        })
    }
}

/// The text that the model reads. Gemini refuses an empty one, so a name stands in for it.
fn described(skill: &Skill, description: &str) -> String {
    let own = if description.is_empty() { skill.title.as_ref().unwrap_or(&skill.name) } else { description };
    let boundaries =
        skill.distinct_from.iter().map(|(other, boundary)| format!("\nVersus {}: {boundary}", tool_name(other)));
    boundaries.fold(own.to_owned(), |text, boundary| text + &boundary)
}

fn add_mcp_fields(tool: &mut Value, skill: &Skill, extras: Map<String, Value>) {
    if let Some(title) = &skill.title {
        tool["title"] = title.as_str().into();
    }
    for (key, value) in extras {
        if tool.get(&key).is_none() {
            tool[key] = value;
        }
    }
    if tool.get("annotations").is_none() && (skill.read_only || skill.idempotent) {
        tool["annotations"] = json!({if skill.read_only { "readOnlyHint" } else { "idempotentHint" }: true});
    }
}

fn summary(description: &str) -> String {
    let paragraph = description.split("\n\n").next().unwrap_or_default();
    let text = paragraph.split_whitespace().collect::<Vec<_>>().join(" ");
    // A capital must follow a full stop, or "e.g. a file" would end the sentence.
    let ends = |&(at, c): &(usize, char)| match c {
        '.' | '!' | '?' => text[at + 1..].strip_prefix(' ').is_some_and(|rest| rest.starts_with(char::is_uppercase)),
        _ => "。！？".contains(c),
    };
    let sentence = text.char_indices().find(ends).map_or(text.as_str(), |(at, c)| &text[..at + c.len_utf8()]);
    match clip(sentence, SUMMARY_CHARS) {
        whole if whole == sentence => whole.to_owned(),
        start => format!("{start}…"),
    }
}

/// The provider's `tools` value. With no tools it is `[]` in every format.
pub fn tools_json(format: Format, definitions: &[&Definition]) -> Box<RawValue> {
    let (items, closing) = layout(format, definitions);
    let text: String = items.iter().flat_map(|(before, item)| [before, item.json.get()]).chain([closing]).collect();
    RawValue::from_string(text).unwrap_or_default()
}

/// Exactly the tokens of [`tools_json`]. Only the joints between definitions are counted anew.
pub fn tools_tokens(format: Format, definitions: &[&Definition]) -> usize {
    tokens_with(count_tokens, format, definitions)
}

/// No fewer than [`tools_tokens`], and much quicker: each byte of a joint counts as a token.
pub fn most_tools_tokens(format: Format, definitions: &[&Definition]) -> usize {
    tokens_with(str::len, format, definitions)
}

fn tokens_with(count: fn(&str) -> usize, format: Format, definitions: &[&Definition]) -> usize {
    let (items, closing) = layout(format, definitions);
    let (mut total, mut joint) = (0, String::new());
    for (before, item) in items {
        let text = item.json.get();
        joint += before;
        match &item.core {
            Some(core) => {
                joint += &text[..core.range.start];
                total += count(&joint) + core.tokens;
                text[core.range.end..].clone_into(&mut joint);
            }
            None => joint += text,
        }
    }
    total + count(&(joint + closing))
}

/// Each definition with the text that goes before it, and the text that closes the list.
fn layout<'a>(format: Format, definitions: &[&'a Definition]) -> (Vec<(&'static str, &'a Definition)>, &'static str) {
    let (wrapped, bare): (Vec<&Definition>, Vec<_>) =
        definitions.iter().partition(|it| format == Format::Gemini && it.named);
    let group = |items: &[&'a Definition], opening: &'static str| {
        std::iter::once(opening).chain(std::iter::repeat(",")).zip(items.to_vec())
    };
    let items = group(&wrapped, "[{\"functionDeclarations\":[")
        .chain(group(&bare, if wrapped.is_empty() { "[" } else { "]}," }));
    let closing = match (wrapped.is_empty(), bare.is_empty()) {
        (true, true) => "[]",
        (false, true) => "]}]",
        (_, false) => "]",
    };
    (items.collect(), closing)
}
