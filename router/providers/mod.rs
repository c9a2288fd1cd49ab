//! Skills in each model provider's shapes, and the providers' conversations and tool calls in ours.

mod call;
mod conversation;
mod definition;
mod schema;
pub mod search;
mod tokens;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::call::ToolCall;
pub use self::conversation::{called_tools, chosen_tools, conversation};
pub use self::definition::{Definition, most_tools_tokens, tools_json, tools_tokens};
pub use self::tokens::count_tokens;

/// Whose shape tools, calls and results have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Format {
    /// OpenAI Chat Completions, and the many APIs that follow it.
    #[default]
    Openai,
    /// OpenAI Responses.
    OpenaiResponses,
    /// Anthropic Messages.
    Anthropic,
    /// Google Gemini.
    Gemini,
    /// The Model Context Protocol.
    Mcp,
}

impl Format {
    /// In the order of their discriminants, so `format as usize` indexes it.
    pub const ALL: [Self; 5] = [Self::Openai, Self::OpenaiResponses, Self::Anthropic, Self::Gemini, Self::Mcp];
}

/// The shortest limit among the providers.
const MAX_NAME: usize = 64;
/// 32 bits: only names that also share their readable part can collide.
const HASH_DIGITS: usize = 8;

/// A name that every provider accepts: `^[A-Za-z_][A-Za-z0-9_-]{0,63}$`.
///
/// A name that already fits is unchanged. Any other keeps what is readable and gains a hash of the whole, so the result
/// never depends on what else is in the catalog.
pub fn tool_name(name: &str) -> String {
    let is_safe = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let starts_well = |text: &str| text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    if starts_well(name) && name.len() <= MAX_NAME && name.chars().all(is_safe) {
        return name.to_owned();
    }
    let words: Vec<_> = name.split(|c| !is_safe(c)).filter(|word| !word.is_empty()).collect();
    let mut readable = words.join("_");
    if !starts_well(&readable) {
        readable.insert_str(0, if readable.is_empty() { "tool" } else { "tool_" });
    }
    readable.truncate(MAX_NAME - HASH_DIGITS - 1);
    format!("{readable}_{}", &blake3::hash(name.as_bytes()).to_hex()[..HASH_DIGITS])
}

/// An argument's name as Anthropic is sent it: unchanged if it matches `^[A-Za-z0-9_.-]{1,64}$`.
pub(crate) fn argument_name(name: &str) -> String {
    let fits =
        (1..=MAX_NAME).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
    if fits { name.to_owned() } else { tool_name(name) }
}

/// The first `limit` characters.
pub(crate) fn clip(text: &str, limit: usize) -> &str {
    text.char_indices().nth(limit).map_or(text, |(end, _)| &text[..end])
}

/// A field that Gemini's REST API spells in camelCase and its Python SDK in snake_case. SDKs write absent ones as null.
pub(crate) fn field<'a>(object: &'a serde_json::Value, spellings: &[&str]) -> Option<&'a serde_json::Value> {
    spellings.iter().find_map(|key| object.get(key).filter(|value| !value.is_null()))
}
