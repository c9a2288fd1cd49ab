//! The one place where YAML or JSON text becomes a value: size limits, line numbers and hints for misspelt keys.

mod file;
mod outline;
mod shell;

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{NonFiniteFloatPolicy, UserMessageFormatter};

pub use self::file::{MAX_FILE_BYTES, Readers, read_text, write_whole};
pub(crate) use self::outline::Outline;
pub use self::shell::{shell_word, shell_words};
use crate::error::{Code, Error, Result};

/// How much YAML aliases may add to a document. Shared blocks in real files add a few thousand nodes.
const ALIAS_NODES: usize = 200_000;
const ALIAS_BYTES: usize = 4 << 20;

const UNFENCE: &str = "remove the Markdown fence around the text";

/// Parses YAML, or JSON in which comments and trailing commas are allowed.
///
/// An error carries `line` and `field` where they are known. The message names the field and leaves the line out, so
/// that the caller can put it beside the file's name.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    let text = without_bom(text);
    let value = if is_json(text) { json(text)? } else { yaml(text)? };
    from_value(value).map_err(|error| locate(error, text))
}

/// Gives a value its type. An error names the field, and for an unknown key the nearest right one.
pub fn from_value<T: DeserializeOwned>(value: Value) -> Result<T> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let cause = with_hint(&in_plain_words(&error.inner().to_string()));
        let path = error.path().iter().next().map(|_| error.path().to_string());
        let missing = cause.strip_prefix("missing field `").and_then(|rest| rest.strip_suffix('`'));
        let message = path.as_ref().map_or_else(|| cause.clone(), |path| format!("`{path}`: {cause}"));
        let field: Vec<&str> = path.as_deref().into_iter().chain(missing).collect();
        let error = Code::InvalidRequest.error(message);
        if field.is_empty() { error } else { error.with("field", field.join(".")) }
    })
}

/// An object without its null fields, which clients write for those that they leave unset.
pub fn without_nulls(mut value: Value) -> Value {
    value.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, field| !field.is_null()));
    value
}

/// A list's items, or any other value alone.
pub(crate) fn one_or_all(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// Parses JSON Lines: each line but blank ones and `//` comments, with its number from 1. A bad line stops no other.
pub fn lines<T: DeserializeOwned>(text: &str) -> impl Iterator<Item = (usize, Result<T>)> {
    let numbered = (1..).zip(text.lines().map(without_bom)).filter(|(_, line)| is_content(line));
    numbered.map(|(number, line)| (number, json(line).and_then(from_value).map_err(|error| error.with("line", number))))
}

/// Whether a line of JSON has more than spaces and a comment.
pub(crate) fn is_content(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim_start().starts_with("//")
}

/// The known word that `word` is most likely a slip for, if any is close.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |text: &str| text.to_lowercase().replace(['_', '-', ' '], "");
    let word = plain(word);
    let length = word.chars().count();
    let slips = (length / 4).clamp(usize::from(length > 2), 3);
    let distances = known.into_iter().filter_map(|candidate| {
        let other = plain(candidate);
        (other.chars().count().abs_diff(length) <= slips).then(|| (strsim::osa_distance(&word, &other), candidate))
    });
    distances.filter(|(distance, _)| *distance <= slips).min().map(|(_, candidate)| candidate)
}

/// The text without the byte-order mark that Windows programs put first.
pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// The text with `\n` for each CRLF or lone CR.
pub(crate) fn with_unix_lines(text: String) -> String {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text }
}

/// Adds the `line` of the error's `field` in the text.
pub(crate) fn locate(error: Error, text: &str) -> Error {
    let field = error.details.get("field").and_then(Value::as_str);
    match field.and_then(|field| Outline::of(text).line(field.split(['.', '[', ']']).filter(|step| !step.is_empty()))) {
        Some(line) => error.with("line", line),
        None => error,
    }
}

/// YAML's flow style opens with a bracket too, but goes on with a bare word.
fn is_json(text: &str) -> bool {
    let text = text.trim_start();
    let inside = text.trim_start_matches(|c: char| c == '{' || c == '[' || c.is_whitespace());
    text.starts_with(['{', '[', '/']) && !inside.starts_with(char::is_alphabetic)
}

fn json(text: &str) -> Result<Value> {
    serde_json::from_str(text).or_else(|_| serde_json::from_slice(&without_comments(text))).map_err(|error| {
        let message = format!("invalid JSON at column {}: {}", error.column(), json_cause(&error, text));
        Code::InvalidRequest.error(message).with("line", error.line())
    })
}

/// The parser's complaint, with the mend for the usual ones.
fn json_cause(cause: &serde_json::Error, text: &str) -> String {
    let message = cause.to_string();
    let message = message.split(" at line ").next().unwrap_or_default();
    let line = text.lines().nth(cause.line().saturating_sub(1)).unwrap_or_default();
    let rest = line.get(cause.column().saturating_sub(1)..).unwrap_or_default();
    if message.contains("recursion limit") {
        "it is nested more than 127 deep".into()
    } else if rest.starts_with("NaN") || rest.starts_with("Infinity") {
        "JSON has no NaN or Infinity; write a number, or leave the key out".into()
    } else if rest.starts_with("```") {
        format!("{message}; {UNFENCE}")
    } else {
        message.into()
    }
}

/// Blanks comments and trailing commas, which editors allow in settings files. Every other byte keeps its place.
fn without_comments(text: &str) -> Vec<u8> {
    static TOKEN: std::sync::LazyLock<regex::bytes::Regex> = std::sync::LazyLock::new(|| {
        regex::bytes::Regex::new(r#"(?s-u)"(?:[^"\\]|\\.)*"?|//[^\n]*|/\*.*?(?:\*/|\z)|\S"#).expect("a valid pattern")
    });
    let mut bytes = text.as_bytes().to_vec();
    let mut comma = None;
    for token in TOKEN.find_iter(text.as_bytes()) {
        match token.as_bytes() {
            [b'/', _, ..] => {
                bytes[token.range()].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ')
            }
            b"," => comma = Some(token.start()),
            b"]" | b"}" => comma.take().into_iter().for_each(|at| bytes[at] = b' '),
            _ => comma = None,
        }
    }
    bytes
}

/// Parses YAML straight into a type, so that a `String` field gets a scalar as it was written.
pub(crate) fn yaml<T: DeserializeOwned>(text: &str) -> Result<T> {
    let mut options = serde_saphyr::options! {
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        allow_numeric_underscores: false,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_nodes: text.len() + ALIAS_NODES,
            max_events: 2 * (text.len() + ALIAS_NODES),
            max_total_scalar_bytes: text.len() + ALIAS_BYTES,
            enforce_alias_anchor_ratio: false,
        },
    };
    options.alias_limits.max_total_replayed_events = ALIAS_NODES;
    serde_saphyr::from_str_with_options(without_bom(text), options).map_err(|cause| {
        let error = Code::InvalidRequest.error(format!("invalid YAML: {}", yaml_cause(&cause, text)));
        match cause.location() {
            Some(location) => error.with("line", location.line()),
            None => error,
        }
    })
}

/// The parser's complaint, with the mend for the usual ones.
fn yaml_cause(cause: &serde_saphyr::Error, text: &str) -> String {
    let message = cause.render_with_formatter(&UserMessageFormatter);
    let message = message.split(" at line ").next().unwrap_or_default();
    if matches!(cause.budget_breach(), Some(BudgetBreach::Depth { .. })) || message.contains("recursion limit") {
        "it is nested more than 64 deep".into()
    } else if cause.budget_breach().is_some() || message.contains("too complex") {
        "its aliases expand to too much; write the values out".into()
    } else if message.contains("single YAML document") {
        "a file holds one document; put each in its own file, or make them a list".into()
    } else if text.contains(":\u{a0}") {
        format!("{message}; a colon is followed by a no-break space, where YAML needs a plain one")
    } else if message.contains("mapping values") {
        format!("{message}; put quotes around a value that has a colon, and check the indentation")
    } else if text.trim_start().starts_with("```") {
        format!("{message}; {UNFENCE}")
    } else {
        message.into()
    }
}

/// Rewords serde's "expected usize" for those who write no Rust.
fn in_plain_words(message: &str) -> String {
    let Some((found, expected)) = message.rsplit_once(", expected ") else { return message.to_owned() };
    let expected = match expected {
        "u8" | "u16" | "u32" | "u64" | "usize" | "i32" | "i64" => "a whole number in range",
        "f32" | "f64" => "a number",
        "a sequence" => "a list",
        other if other.starts_with("struct ") => "a mapping",
        other => other,
    };
    format!("{found}, expected {expected}")
}

/// Rewords serde's "unknown field `a`, expected one of `b`, `c`" to name the nearest.
fn with_hint(message: &str) -> String {
    let unknown = [("unknown field `", "key"), ("unknown variant `", "value")]
        .into_iter()
        .find_map(|(opening, kind)| Some((kind, message.strip_prefix(opening)?.split_once("`, ")?)));
    let Some((kind, (word, expected))) = unknown else { return message.to_owned() };
    match nearest(word, expected.split('`').skip(1).step_by(2)) {
        Some(right) => format!("unknown {kind} `{word}`; did you mean `{right}`?"),
        None => format!("unknown {kind} `{word}`; {expected}"),
    }
}
