//! SentencePiece's segmentation of normalized text.
//!
//! The library's own takes 190 MB and a second more to load the default model's 250,000 pieces. So it gets only the single
//! characters, normalizes and spells text with them, and the pieces are put together here.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::Loaded;

/// Stands for the space before a word. No piece reaches across it.
const WORD_START: char = '▁';

pub struct Unigram {
    /// By id, with the log of its probability.
    pieces: Vec<(Arc<str>, f64)>,
    ids: HashMap<Arc<str>, u32>,
    /// The most bytes in a piece.
    longest: usize,
}

impl Unigram {
    /// Takes the vocabulary out of a `tokenizer.json` of this kind, and leaves one that only spells.
    pub fn extract(tokenizer: &mut Value) -> Loaded<Option<Self>> {
        let Some(model) = tokenizer.get_mut("model").filter(|model| model["type"] == "Unigram") else {
            return Ok(None);
        };
        let Some(unknown) = model["unk_id"].as_u64().filter(|_| model["byte_fallback"] != true) else {
            return Ok(None);
        };
        let pieces: Vec<(Arc<str>, f64)> = serde_json::from_value(model["vocab"].take())?;
        let unknown = pieces.get(unknown as usize).ok_or("its unknown token is not in its vocabulary")?;
        let letters = pieces.iter().filter(|(piece, _)| piece.chars().count() == 1);
        let vocabulary: Vec<_> = [unknown].into_iter().chain(letters).collect();
        *model = json!({"type": "Unigram", "unk_id": 0, "vocab": vocabulary});
        tokenizer["added_tokens"] = json!([]);
        let longest = pieces.iter().map(|(piece, _)| piece.len()).max().unwrap_or(0);
        let ids = pieces.iter().map(|(piece, _)| piece.clone()).zip(0..).collect();
        Ok(Some(Self { pieces, ids, longest }))
    }

    pub fn piece(&self, id: u32) -> Option<&str> {
        self.pieces.get(id as usize).map(|(piece, _)| &**piece)
    }

    /// The likeliest pieces that make up `text`, by Viterbi's method.
    pub fn segment(&self, text: &str) -> Vec<u32> {
        // For each end, the best score up to it, and the last piece on the way there.
        let mut best: Vec<Option<(f64, u32)>> = vec![None; text.len() + 1];
        for (start, _) in text.char_indices() {
            let Some(before) = best[start].map(|(score, _)| score).or((start == 0).then_some(0.0)) else { continue };
            let reach =
                text[start..].char_indices().take_while(|&(at, c)| at < self.longest && (at == 0 || c != WORD_START));
            for end in reach.map(|(at, c)| start + at + c.len_utf8()) {
                let Some(&id) = self.ids.get(&text[start..end]) else { continue };
                let score = before + self.pieces[id as usize].1;
                if best[end].is_none_or(|(known, _)| score > known) {
                    best[end] = Some((score, id));
                }
            }
        }
        let (mut ids, mut end) = (Vec::new(), text.len());
        while let Some((_, id)) = best[end] {
            ids.push(id);
            end -= self.pieces[id as usize].0.len();
        }
        ids.reverse();
        ids
    }
}
