//! Argument values that show their kind by their shape, and the parameters that take them.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{head, name_as_words};

/// For a link, an e-mail address, a path and a time of day: how it is written, and what its parameter is called.
/// Dates, sums and ids are left out: on held-out sets they add nothing.
const KINDS: [(&str, &str); 4] = [
    (
        r"https?://[!-~]+|www\.[!-~]+|[a-z0-9-]+\.(?:com|org|net|io|cn|edu|gov)(?-u:\b)",
        r"\b(?:ur[li]|link|website|domain)|网址|链接",
    ),
    (r"[a-z0-9_.+-]+@[a-z0-9-]+\.[a-z]+", r"\be ?mail|邮箱"),
    (
        r"(?:^|[^a-z0-9/:])[.~]?/[a-z_.][!-~]*|[a-z]:\\[!-~]+|[a-z0-9_]\.(?:txt|csv|json|pdf|py|md|docx?|xlsx?|png|jpg)(?-u:\b)",
        r"\b(?:path|file|dir|folder)|文件|路径",
    ),
    (r"[0-9]:[0-9][0-9]|[0-9] ?[ap]\.?m(?-u:\b)|o'clock|[0-9]点", r"time|时间"),
];

static PATTERNS: LazyLock<[[Regex; 2]; KINDS.len()]> =
    LazyLock::new(|| KINDS.map(|(value, name)| [value, name].map(|it| Regex::new(it).expect("the pattern is valid"))));

/// Values and parameters are counted no further. A list takes this many.
const MOST: usize = 8;
const NAME_BYTES: usize = 128;

/// How many values of each kind a message holds, or a skill takes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Values([u8; KINDS.len()]);

impl Values {
    pub fn in_message(text: &str) -> Self {
        let text = text.to_ascii_lowercase();
        Self(PATTERNS.each_ref().map(|[value, _]| value.find_iter(&text).take(MOST).count() as u8))
    }

    pub fn taken_by(schema: &Value) -> Self {
        let mut counts = [0; KINDS.len()];
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let name = name_as_words(head(name, NAME_BYTES)).to_ascii_lowercase();
            let taken = if property["type"] == "array" { MOST } else { 1 };
            for (count, [_, called]) in counts.iter_mut().zip(&*PATTERNS) {
                *count += usize::from(called.is_match(&name)) * taken;
            }
        }
        Self(counts.map(|count| count.min(MOST) as u8))
    }

    /// The log of how many values of a kind the two have in common, summed over kinds.
    pub fn shared(self, other: Self) -> f32 {
        self.0.into_iter().zip(other.0).map(|(own, other)| f32::from(own.min(other)).ln_1p()).sum()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_are_told_by_their_shape() {
        for (text, counts) in [
            ("Open HTTPS://example.org/a/b.pdf", [1, 0, 1, 0]),
            ("compare ./a/b.txt with ~/notes", [0, 0, 2, 0]),
            ("明天8点发给li@example.de", [0, 1, 0, 1]),
            ("wake me at 7 a.m. or 7:30", [0, 0, 0, 2]),
            ("pay 1/2 of 300 and/or more", [0; 4]),
        ] {
            assert_eq!(Values::in_message(text), Values(counts), "{text}");
        }
    }

    #[test]
    fn a_list_takes_several_values() {
        let taken = |property| Values::taken_by(&json!({"properties": {"sourcePaths": property, "profile": {}}}));
        let message = Values::in_message("merge /tmp/a and /tmp/b");
        assert_eq!(taken(json!({"type": "string"})).shared(message), 2f32.ln());
        assert_eq!(taken(json!({"type": "array"})).shared(message), 3f32.ln());
    }
}
