//! Keeps granted variables' values out of outcomes.
//!
//! This stops accidents, such as an error that quotes a URL. Code that holds a secret can always disguise it.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use serde_json::Value;

const REDACTED: &str = "[redacted]";
/// Shorter values are settings such as `1` or `en`, and scrubbing them would garble ordinary text.
const MIN_SECRET_BYTES: usize = 4;

/// Every spelling to look for, longest first, so that a secret that contains another goes whole.
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn new<'a>(values: impl Iterator<Item = &'a String>) -> Secrets {
        let secrets = values.map(|value| value.trim()).filter(|value| value.len() >= MIN_SECRET_BYTES);
        let mut spellings: Vec<String> = secrets.flat_map(spellings).collect();
        spellings.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        spellings.dedup();
        Secrets(spellings)
    }

    pub fn scrub(&self, text: String) -> String {
        self.0
            .iter()
            .fold(text, |text, secret| if text.contains(secret) { text.replace(secret, REDACTED) } else { text })
    }

    /// Scrubs strings and keys. A number that spells a secret becomes a string.
    pub fn scrub_value(&self, value: Value) -> Value {
        match value {
            _ if self.0.is_empty() => value,
            Value::String(text) => self.scrub(text).into(),
            Value::Number(number) if self.0.contains(&number.to_string()) => REDACTED.into(),
            Value::Array(items) => items.into_iter().map(|item| self.scrub_value(item)).collect(),
            Value::Object(fields) => {
                fields.into_iter().map(|(key, value)| (self.scrub(key), self.scrub_value(value))).collect()
            }
            _ => value,
        }
    }
}

/// A secret as it is, and as it shows in JSON, in URLs and in base64.
fn spellings(secret: &str) -> [String; 7] {
    let quoted = Value::from(secret).to_string();
    let in_url: String = secret
        .bytes()
        .map(|byte| match byte {
            b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'-' | b'.' | b'_' | b'~' => char::from(byte).to_string(),
            _ => format!("%{byte:02X}"),
        })
        .collect();
    [
        secret.to_owned(),
        quoted[1..quoted.len() - 1].to_owned(),
        in_url.replace("%20", "+"),
        in_url.replace("%2F", "/"),
        in_url,
        STANDARD_NO_PAD.encode(secret),
        URL_SAFE_NO_PAD.encode(secret),
    ]
}
