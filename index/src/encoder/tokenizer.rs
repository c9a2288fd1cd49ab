//! A checkpoint's tokenizer, and the place of each token in its text.

use std::ops::Range;
use std::path::Path;

use tokenizers::EncodeOptions;

use super::Loaded;
use super::checkpoint::{damaged, read_text};
use crate::text::fold;

/// How many characters a token may lie past the one before it, as after a run that the vocabulary lacks.
const LONGEST_GAP: usize = 24;

pub struct Tokenizer {
    inner: tokenizers::Tokenizer,
    /// The special tokens that the model expects before and after a sequence.
    pub opening: Vec<u32>,
    pub closing: Vec<u32>,
    pub fingerprint: blake3::Hash,
}

impl Tokenizer {
    pub fn load(path: &Path) -> Loaded<Self> {
        let json = read_text(path)?;
        let inner = tokenizers::from_str(&json).map_err(|cause| damaged(path, cause))?;
        let (plain, framed) = (ids(&inner, "a", false)?, ids(&inner, "a", true)?);
        let start =
            framed.iter().position(|id| Some(id) == plain.first()).ok_or_else(|| damaged(path, "it drops text"))?;
        let (opening, closing) = (framed[..start].to_vec(), framed.iter().skip(start + plain.len()).copied().collect());
        Ok(Self { inner, opening, closing, fingerprint: blake3::hash(json.as_bytes()) })
    }

    /// The tokens of `text`, with no special ones, padding or truncation.
    pub fn ids(&self, text: &str) -> Loaded<Vec<u32>> {
        ids(&self.inner, text, false)
    }

    /// The bytes of `text` that each of `ids` came from. The library keeps no offsets, so each token's spelling is
    /// sought after the last one's. A token that is not found, such as the unknown one, gets an empty span.
    pub fn spans(&self, text: &str, ids: &[u32]) -> Vec<Range<usize>> {
        let (places, letters): (Vec<_>, Vec<_>) = text
            .char_indices()
            .filter(|(_, c)| !c.is_whitespace())
            .map(|(at, c)| (at..at + c.len_utf8(), plain(c)))
            .unzip();
        let (mut next, mut end) = (0, 0);
        let mut locate = |id: u32| {
            let piece = self.inner.id_to_token(id)?;
            let piece: Vec<char> =
                piece.trim_start_matches("##").trim_start_matches(['▁', 'Ġ']).chars().map(plain).collect();
            let mut windows = letters[next..].windows(piece.len().max(1)).take(LONGEST_GAP);
            let start = next + windows.position(|window| window == piece)?;
            next = start + piece.len();
            Some(places[start].start..places[next - 1].end)
        };
        ids.iter().map(|&id| locate(id).inspect(|span| end = span.end).unwrap_or(end..end)).collect()
    }
}

fn ids(tokenizer: &tokenizers::Tokenizer, text: &str, framed: bool) -> Loaded<Vec<u32>> {
    let options = EncodeOptions::default().with_add_special_tokens(framed).without_padding().without_truncation();
    let mut tokens = Vec::new();
    tokenizer.encode_into(text, &options, &mut tokens)?;
    Ok(tokens.into_iter().map(u32::from).collect())
}

/// `c` as an uncased vocabulary would spell it.
fn plain(c: char) -> char {
    if c.is_ascii() { c.to_ascii_lowercase() } else { fold(c.encode_utf8(&mut [0; 4])).chars().next().unwrap_or(c) }
}
