//! Cuts a request where one task may end and the next begin.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::words;

static BREAK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"[.?!;,]["')]?\s|[\n。;?!]|,\p{Han}|\s(?:and|then|also|plus)\s|然后|并且|同时|另外|以及|顺便|接着|并"#)
        .expect("the pattern is valid")
});

/// A part with fewer keywords than this joins its neighbour.
const FEWEST_WORDS: usize = 2;

/// At most `limit` consecutive parts that cover `text`. Past the limit the shortest neighbours are joined, and the last
/// part is spared, since a long message often ends with its task.
pub fn clauses(text: &str, limit: usize) -> Vec<Range<usize>> {
    let keywords: Vec<usize> = words(text).into_iter().filter(|w| w.term.is_some()).map(|w| w.span.start).collect();
    let before = |at: usize| keywords.partition_point(|&start| start < at);
    let mut cuts = vec![0];
    let mut taken = 0;
    for found in BREAK.find_iter(text) {
        let seen = before(found.start());
        if seen - taken >= FEWEST_WORDS && keywords.len() - seen >= FEWEST_WORDS {
            cuts.push(found.start());
            taken = seen;
        }
    }
    while cuts.len() > limit {
        let Some(shortest) = (1..cuts.len() - 1).min_by_key(|&at| cuts[at + 1] - cuts[at - 1]) else { break };
        cuts.remove(shortest);
    }
    cuts.push(text.len());
    cuts.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

/// The last sentence of a text that has several.
pub fn last_sentence(text: &str) -> Option<&str> {
    static END: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[.?!]\s|[\n。?!]").expect("the pattern is valid"));
    let rests = END.find_iter(text).map(|end| &text[end.end()..]);
    rests.filter(|rest| rest.contains(char::is_alphabetic)).last().map(str::trim)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(text: &str, limit: usize) -> Vec<&str> {
        clauses(text, limit).into_iter().map(|span| text[span].trim_matches([' ', ',', '.'])).collect()
    }

    #[test]
    fn tasks_are_cut_apart_and_values_are_not() {
        assert_eq!(
            parts("Hi, convert 1,200.50 USD and book a taxi", 8),
            ["Hi, convert 1,200.50 USD", "and book a taxi"]
        );
        assert_eq!(parts("查一下天气,然后订机票", 8), ["查一下天气", "然后订机票"]);
    }

    #[test]
    fn the_last_clause_survives_the_limit() {
        let text = "Some filler text here. ".repeat(40) + "Book a taxi";
        let parts = parts(&text, 4);
        assert_eq!((parts.len(), parts[3]), (4, "Book a taxi"));
    }
}
