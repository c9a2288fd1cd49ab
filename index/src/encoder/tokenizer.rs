//! A checkpoint's tokenizer, and the place of each token in its text.

use std::ops::Range;
use std::path::Path;

use tokenizers::EncodeOptions;

use super::Loaded;
use super::checkpoint::{damaged, read_text};
use super::unigram::Unigram;
use crate::text::fold;

/// How many characters a token may lie past the one before it, as after a run that the vocabulary lacks.
const LONGEST_GAP: usize = 24;

pub struct Tokenizer {
    inner: tokenizers::Tokenizer,
    /// Where there is one, `inner` only spells.
    unigram: Option<Unigram>,
    /// The special tokens that the model expects before and after a sequence.
    pub opening: Vec<u32>,
    pub closing: Vec<u32>,
    pub fingerprint: blake3::Hash,
}

impl Tokenizer {
    pub fn load(path: &Path) -> Loaded<Self> {
        let json = read_text(path)?;
        let (inner, unigram) = parse(&json).map_err(|cause| damaged(path, cause))?;
        let (plain, framed) = (ids(&inner, "a", false)?, ids(&inner, "a", true)?);
        let start =
            framed.iter().position(|id| Some(id) == plain.first()).ok_or_else(|| damaged(path, "it drops text"))?;
        let (opening, closing) = (framed[..start].to_vec(), framed.iter().skip(start + plain.len()).copied().collect());
        Ok(Self { inner, unigram, opening, closing, fingerprint: blake3::hash(json.as_bytes()) })
    }

    /// The tokens of `text`, with no special ones, padding or truncation.
    pub fn ids(&self, text: &str) -> Loaded<Vec<u32>> {
        let ids = ids(&self.inner, text, false)?;
        let Some(unigram) = &self.unigram else { return Ok(ids) };
        Ok(unigram.segment(&ids.into_iter().filter_map(|id| self.inner.id_to_token(id)).collect::<String>()))
    }

    fn piece(&self, id: u32) -> Option<String> {
        match &self.unigram {
            Some(unigram) => unigram.piece(id).map(str::to_owned),
            None => self.inner.id_to_token(id),
        }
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
            let piece = self.piece(id)?;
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

fn parse(json: &str) -> Loaded<(tokenizers::Tokenizer, Option<Unigram>)> {
    let mut description: serde_json::Value = serde_json::from_str(json)?;
    Ok(match Unigram::extract(&mut description)? {
        Some(unigram) => (tokenizers::from_str(&description.to_string())?, Some(unigram)),
        None => (tokenizers::from_str(json)?, None),
    })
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::encoder::hub::Files;

    #[test]
    fn pieces_are_those_that_the_library_finds_alone() {
        let path = Files::locate(crate::DEFAULT_MODEL).unwrap().require("tokenizer.json").unwrap();
        let (own, library) = (Tokenizer::load(&path).unwrap(), tokenizers::from_file(&path).unwrap());
        assert!(own.unigram.is_some());
        let odd =
            ["", " \t ", "ｆｕｌｌ width ﬁ ①", "𓀀𓀁 unknown𓀂signs 🙂", "a▁b", "Привет, мир! こんにちは สวัสดี مرحبا"];
        let cases = include_str!("../../tests/reference/vectors.json").lines().map(|line| crate::text::head(line, 400));
        for text in include_str!("../engine.rs").lines().chain(cases).chain(odd) {
            let framed = [own.opening.clone(), own.ids(text).unwrap(), own.closing.clone()].concat();
            assert_eq!(framed, ids(&library, text, true).unwrap(), "{text}");
        }
    }
}
