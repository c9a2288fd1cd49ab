//! Token counts in OpenAI's o200k encoding.

use std::ops::Range;

use bpe_openai::o200k_base;

/// The number of o200k tokens in a text, in time linear in its length.
pub fn count_tokens(text: &str) -> usize {
    o200k_base().count(text)
}

/// The part of a JSON object's text whose tokens are the same in any list.
///
/// The encoding splits text into pieces and encodes each alone. An object's first and last pieces are runs of
/// punctuation, which merge with the brackets and commas around them; no other piece changes.
#[derive(Clone, Debug)]
pub(super) struct Core {
    pub range: Range<usize>,
    pub tokens: usize,
}

impl Core {
    /// `None` for anything but an object with at least one word in it.
    pub fn of(json: &str) -> Option<Self> {
        let pieces: Vec<_> = o200k_base().split(json).collect();
        let [first, inner @ .., last] = &pieces[..] else { return None };
        first.starts_with("{\"").then(|| Self {
            range: first.len()..json.len() - last.len(),
            tokens: inner.iter().map(|piece| o200k_base().bpe.count(piece.as_bytes())).sum(),
        })
    }
}
