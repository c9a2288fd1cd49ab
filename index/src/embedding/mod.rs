//! What is kept of an encoded text, and the caches that keep it.

mod embedder;
mod log;

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
pub use embedder::{Embedder, Job};

use crate::encoder::Token;
use crate::matrix::{Inputs, Matrix};
use crate::text::{self, Term};
use crate::vector::{NIBBLE_ZERO, Vector, accumulate, pack_nibbles, unpack_nibbles};

/// Word vectors kept for one text. Half of the public tools have fewer than twelve.
const MOST_WORDS: usize = 32;

/// The last layer mixes the whole text into every token. Taking this much of their mean out leaves more of the word.
const CONTEXT_REMOVED: f32 = 0.65;

/// A keyword, and the sum of its tokens' vectors less their context.
pub struct WordVector {
    pub term: Term,
    pub span: Range<usize>,
    pub vector: Vec<f32>,
}

/// The keywords of `text` that have a vector, in order. In an unspaced script each token counts as a word.
pub fn word_vectors(text: &str, tokens: &[Token]) -> Vec<WordVector> {
    let mut found: Vec<WordVector> = Vec::new();
    let mut context = vec![0.0; tokens.first().map_or(0, |token| token.vector.len())];
    tokens.iter().for_each(|token| accumulate(&mut context, &token.vector, CONTEXT_REMOVED / tokens.len() as f32));
    for word in text::words(text) {
        let spelling = &text[word.span.clone()];
        let first = tokens.partition_point(|token| token.span.end <= word.span.start);
        let mut own = tokens[first..].iter().take_while(|token| token.span.start < word.span.end);
        let Some(token) = own.next() else { continue };
        let (term, span) = if spelling.starts_with(text::is_unspaced) {
            let piece = &text[token.span.clone()];
            (text::term_of(text::head(piece, 2 * spelling.len())), token.span.clone())
        } else {
            (word.term.filter(|_| !spelling.starts_with(|c: char| c.is_ascii_digit())), word.span.clone())
        };
        if let Some(term) = term.filter(|_| found.last().is_none_or(|last| last.span != span)) {
            let mut vector = vec![0.0; context.len()];
            for token in [token].into_iter().chain(own) {
                accumulate(&mut vector, &token.vector, 1.0);
                accumulate(&mut vector, &context, -1.0);
            }
            found.push(WordVector { term, span, vector });
        }
    }
    found
}

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct StoredWord {
    pub term: Term,
    scale: f32,
}

/// A text's vector and, where asked for, those of its first few distinct keywords.
#[derive(Debug, Default, PartialEq)]
pub struct Embedding {
    pub vector: Vector,
    pub words: Box<[StoredWord]>,
    nibbles: Box<[u8]>,
}

impl Embedding {
    pub fn new(vector: &[f32], words: &[WordVector]) -> Self {
        let (mut stored, mut nibbles) = (Vec::<StoredWord>::new(), Vec::new());
        for &WordVector { term, ref vector, .. } in words {
            if stored.len() < MOST_WORDS && stored.iter().all(|word| word.term != term) {
                stored.push(StoredWord { term, scale: pack_nibbles(vector, &mut nibbles) });
            }
        }
        Self { vector: Vector::new(vector), words: stored.into(), nibbles: nibbles.into() }
    }

    fn packed_words(&self) -> impl Iterator<Item = (&[u8], f32)> {
        let stride = self.nibbles.len().checked_div(self.words.len()).unwrap_or(1);
        self.nibbles.chunks(stride).zip(self.words.iter().map(|word| word.scale))
    }

    /// Adds the vectors of the first `count` words to `inputs`.
    pub fn unpack_words(&self, inputs: &mut Inputs, count: usize) {
        for (packed, scale) in self.packed_words().take(count) {
            inputs.push(NIBBLE_ZERO, scale, |codes| unpack_nibbles(packed, codes));
        }
    }

    /// The words' vectors, which are `width` long.
    pub fn word_matrix(&self, width: usize) -> Matrix {
        let mut codes = vec![0; self.words.len() * width];
        self.packed_words().zip(codes.chunks_mut(width)).for_each(|((packed, _), codes)| unpack_nibbles(packed, codes));
        codes.iter_mut().for_each(|code| *code = code.wrapping_sub(NIBBLE_ZERO));
        Matrix::from_codes(bytemuck::cast_slice(&codes).chunks(width).zip(self.words.iter().map(|word| word.scale)))
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.vector.codes().len() + size_of_val(&*self.words) + self.nibbles.len()
    }

    fn to_bytes(&self) -> Vec<u8> {
        let counts = [self.vector.codes().len() as u32, self.words.len() as u32];
        let codes: &[u8] = bytemuck::cast_slice(self.vector.codes());
        [bytemuck::bytes_of(&counts), codes, bytemuck::cast_slice(&self.words), &self.nibbles].concat()
    }

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (counts, bytes) = bytes.split_at_checked(8)?;
        let [width, words] = bytemuck::pod_read_unaligned::<[u32; 2]>(counts).map(|count| count as usize);
        let (codes, bytes) = bytes.split_at_checked(width)?;
        let (stored, nibbles) = bytes.split_at_checked(words * size_of::<StoredWord>())?;
        (nibbles.len().is_multiple_of(words) && nibbles.is_empty() == (words == 0)).then(|| Self {
            vector: Vector::from_codes(bytemuck::cast_slice(codes).into()),
            words: bytemuck::pod_collect_to_vec(stored).into(),
            nibbles: nibbles.into(),
        })
    }
}
