//! Text to keywords: stems for spaced scripts, characters and pairs of them for Chinese and its neighbours.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// The hash of a keyword.
pub type Term = u32;

/// Words that say nothing about a task. Particles that tell skills apart (on, off, up, out) are not here.
static STOP_WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    "a about also am an and any are as at be been being but by can could d did do does for from had has have he her \
     here him his how i if in into is it its just let ll m may me might must my of or our please re s shall she \
     should so some such t than that the their them then there these they this those to us ve very was we were what \
     when where which while who whom why will with would you your \
     的 了 吗 呢 吧 啊 呀 我 你 您 他 她 它 们 是 在 和 与 及 或 请 帮 把 个 这 那 就 都 也"
        .split_whitespace()
        .collect()
});

/// Longer runs of letters are encoded data, not words.
const LONGEST_WORD: usize = 48;

/// A word of a spaced script, or one character of an unspaced one.
#[derive(Clone, Debug, PartialEq)]
pub struct Word {
    pub span: Range<usize>,
    /// `None` for a stop word.
    pub term: Option<Term>,
}

/// Whether `c` is from a script that puts no spaces between words.
pub fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{0E00}'..='\u{0EFF}' | '\u{3040}'..='\u{30FF}' | '\u{3400}'..='\u{9FFF}' | '\u{F900}'..='\u{FAFF}'
        | '\u{20000}'..='\u{323AF}')
}

/// `text` in lower case, without accents.
pub fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.nfd().filter(|c| !('\u{300}'..='\u{36F}').contains(c)).flat_map(char::to_lowercase).nfc().collect()
}

/// The term of one word, or `None` if it is not worth searching for.
pub fn term_of(word: &str) -> Option<Term> {
    let word = fold(word);
    if word.len() > LONGEST_WORD || STOP_WORDS.contains(word.as_str()) {
        return None;
    }
    let stem = if word.is_ascii() { Stemmer::create(Algorithm::English).stem(&word) } else { word.as_str().into() };
    // FNV-1a.
    Some(stem.bytes().fold(0x811C_9DC5, |hash, byte| (hash ^ Term::from(byte)).wrapping_mul(0x0100_0193)))
}

/// The words of `text`, with `camelCase` and `HTTPServer` taken apart.
pub fn words(text: &str) -> Vec<Word> {
    spans(text).into_iter().map(|span| Word { term: term_of(&text[span.clone()]), span }).collect()
}

fn spans(text: &str) -> Vec<Range<usize>> {
    let mut spans: Vec<Range<usize>> = Vec::new();
    let mut previous = None;
    for (at, c) in text.char_indices() {
        let end = at + c.len_utf8();
        let in_word = c.is_alphanumeric() || (!c.is_ascii() && is_combining_mark(c));
        match (spans.last_mut(), previous) {
            _ if !in_word => {}
            (Some(span), Some(previous)) if continues(previous, c, &text[end..]) => span.end = end,
            _ => spans.push(at..end),
        }
        previous = in_word.then_some(c);
    }
    spans
}

fn continues(previous: char, c: char, rest: &str) -> bool {
    // Two small letters must follow, so that the plural in `URLs` stays with its word.
    let starts_word = || rest.chars().take(2).filter(|next| next.is_lowercase()).count() == 2;
    let hump = c.is_uppercase() && (previous.is_lowercase() || starts_word());
    !(hump || is_unspaced(previous) || is_unspaced(c))
}

/// Every term of `text` in order, with repeats. Words that touch also give a joined term, which makes `YouTube` meet
/// `youtube`, and Chinese characters into pairs.
pub fn terms(text: &str) -> Vec<Term> {
    let words = words(text);
    let unspaced = |word: &Word| text[word.span.start..].starts_with(is_unspaced);
    let mut terms = Vec::with_capacity(words.len());
    for (at, word) in words.iter().enumerate() {
        terms.extend(word.term);
        if let Some(next) = words.get(at + 1)
            && next.span.start == word.span.end
            && unspaced(word) == unspaced(next)
            && (word.term.is_some() || next.term.is_some())
        {
            terms.extend(term_of(&text[word.span.start..next.span.end]));
        }
    }
    terms
}

/// `getUser_profile` as `get user profile`.
pub fn name_as_words(name: &str) -> String {
    let mut phrase = String::new();
    for word in spans(name).into_iter().map(|span| &name[span]) {
        if !(phrase.is_empty() || phrase.ends_with(is_unspaced) && word.starts_with(is_unspaced)) {
            phrase.push(' ');
        }
        let acronym = word.len() > 1 && !word.contains(char::is_lowercase);
        phrase.push_str(&if acronym { word.to_owned() } else { word.to_lowercase() });
    }
    phrase
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finds(text: &str, query: &str) -> bool {
        let (text, query) = (terms(text), terms(query));
        !query.is_empty() && query.iter().all(|term| text.contains(term))
    }

    #[test]
    fn spelling_does_not_hide_a_word() {
        for (text, query) in [
            ("listInvoices", "invoice listing"),
            ("HTTPServer.restart", "http server"),
            ("Réservation de CAFÉ", "reservation cafe"),
            ("用Python查询发票", "python 发票"),
            ("YouTube", "youtube"),
            ("shorten URLs", "url"),
        ] {
            assert!(finds(text, query), "{query} is not found in {text}");
        }
        assert!(!finds("发现车票", "发票"));
        assert!(terms("what is the 的").is_empty());
    }

    #[test]
    fn names_read_as_words() {
        assert_eq!(name_as_words("getUser_PDFReport-v2"), "get user PDF report v2");
        assert_eq!(name_as_words("发票_lookup"), "发票 lookup");
    }
}
