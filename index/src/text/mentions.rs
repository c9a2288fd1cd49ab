//! Tells a request that names a skill from one that happens to use the same word.

use super::is_unspaced;

/// Words beside a name that mark it as one.
const MARKERS: [&str; 6] = ["tool", "skill", "function", "plugin", "工具", "技能"];

/// Chinese names shorter than this are ordinary words.
const SHORTEST_UNSPACED_NAME: usize = 4;

/// The names that a request may be giving, in lower case.
#[derive(Debug, Default)]
pub struct Mentions {
    names: Vec<String>,
    text: String,
}

impl Mentions {
    pub fn new(text: &str) -> Self {
        let in_name = |c: char| (c.is_alphanumeric() && !is_unspaced(c)) || matches!(c, '_' | '-' | '.');
        let mut names = vec![text.to_lowercase()];
        let mut start = 0;
        for (end, gap) in text.match_indices(|c| !in_name(c)).chain([(text.len(), "")]) {
            let word = text[start..end].trim_end_matches(['.', '-']);
            if !word.is_empty() && (is_identifier(word) || is_marked(&text[..start], &text[start + word.len()..])) {
                names.push(word.to_lowercase());
            }
            start = end + gap.len();
        }
        names.sort_unstable();
        names.dedup();
        Self { names, text: text.to_lowercase() }
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Whether the request gives `name`, which must be in lower case.
    pub fn contains(&self, name: &str) -> bool {
        let is_phrase = || name.chars().filter(|&c| is_unspaced(c)).count() >= SHORTEST_UNSPACED_NAME;
        self.names.binary_search_by(|known| known.as_str().cmp(name)).is_ok()
            || (is_phrase() && self.text.contains(name))
    }
}

/// Whether `word` is spelt as only code is.
fn is_identifier(word: &str) -> bool {
    let hump = word.chars().zip(word.chars().skip(1)).any(|(a, b)| a.is_lowercase() && b.is_uppercase());
    // Prose has hyphens too, mostly beside a short word: follow-up, e-mail, to-do, check-out.
    let is_compound =
        |(a, b): (&str, &str)| b.contains('-') || (a.len() > 2 && b.len() > 2 && !matches!(b, "out" | "off"));
    hump || word.contains(['_', '.']) || word.split_once('-').is_some_and(is_compound)
}

/// Whether the text around a plain word makes it a name: `` `search` ``, `/search`, "the search tool".
fn is_marked(before: &str, after: &str) -> bool {
    let sigil = before.strip_suffix(['/', '@', '$']).is_some_and(|rest| rest.is_empty() || rest.ends_with(' '));
    let next = after.trim_start_matches([' ', '"', '\'', '”']);
    let marker = MARKERS
        .iter()
        .filter_map(|marker| next.strip_prefix(marker))
        .any(|rest| !rest.starts_with(|c: char| c.is_ascii_alphabetic()));
    let indefinite = before.ends_with(" a ") || before.ends_with(" an ");
    (sigil && !after.starts_with('/')) || (before.ends_with('`') && after.starts_with('`')) || (marker && !indefinite)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_words_need_a_mark() {
        for (text, name, named) in [
            ("call Invoice_Lookup.", "invoice_lookup", true),
            ("用fx_rate查一下", "fx_rate", true),
            ("run getWeather now", "getweather", true),
            ("请用发票查询看看", "发票查询", true),
            ("search", "search", true),
            ("try `search` first", "search", true),
            ("use the search tool", "search", true),
            ("/search cats", "search", true),
            ("run pdf-export", "pdf-export", true),
            ("write a follow-up", "follow-up", false),
            ("search for cats", "search", false),
            ("open /search/index", "search", false),
            ("call invoice_lookup_v2", "invoice_lookup", false),
            ("今天天气不错", "天气", false),
        ] {
            assert_eq!(Mentions::new(text).contains(name), named, "{name} in {text}");
        }
    }
}
