//! Text analysis: terms, clauses, exclusions and mentions of names, in English, Chinese and mixed text.

mod clauses;
mod exclusions;
mod mentions;
mod schema;
mod terms;
mod values;

use std::borrow::Cow;

pub use clauses::{clauses, last_sentence};
pub use exclusions::{Description, exclusions};
pub use mentions::Mentions;
pub use schema::parameter_text;
pub use terms::{Term, fold, is_unspaced, name_as_words, term_of, terms, words};
use unicode_normalization::UnicodeNormalization;
pub use values::Values;

/// The first `bytes` of `text` at most.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// `text`, or its two ends if it is longer than `bytes`: people put the task before or after what they paste.
pub fn ends(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let tail = &text[text.ceil_char_boundary(text.len() - bytes / 2)..];
    format!("{}\n{tail}", head(text, (bytes / 2).saturating_sub(1))).into()
}

/// One spelling for full-width letters, ligatures and composed accents, with no blanks at the ends.
pub fn normalize(text: &str) -> String {
    let text = text.trim();
    if text.is_ascii() { text.to_owned() } else { text.nfkc().collect() }
}
