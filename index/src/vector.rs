//! Unit vectors at eight and at four bits a value.

use simsimd::SpatialSimilarity;

use crate::matrix::{Inputs, Matrix, quantize, round, vectorized};

pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    f32::dot(a, b).unwrap_or_default() as f32
}

/// Scales `values` to length one; zeros stay zeros.
pub fn normalize(values: &mut [f32]) {
    let scale = dot(values, values).sqrt().max(f32::MIN_POSITIVE).recip();
    values.iter_mut().for_each(|value| *value *= scale);
}

/// The highest of `values`, and at least zero. Positive floats are ordered as their bits are, and integers vectorize.
#[inline(always)]
pub fn peak(values: &[f32]) -> f32 {
    f32::from_bits(values.iter().fold(0, |most, value| value.to_bits().cast_signed().max(most)).cast_unsigned())
}

/// Adds `weight × values` to `sum`.
#[inline(always)]
pub fn accumulate(sum: &mut [f32], values: &[f32], weight: f32) {
    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
}

/// A text's direction. It is empty where there is no encoder, and then its cosine to anything is zero.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Vector {
    codes: Box<[i8]>,
    scale: f32,
}

impl Vector {
    pub fn new(values: &[f32]) -> Self {
        let mut codes = vec![0; values.len()].into_boxed_slice();
        quantize(values, &mut codes);
        Self::from_codes(codes)
    }

    pub fn from_codes(codes: Box<[i8]>) -> Self {
        let length = (i8::dot(&codes, &codes).unwrap_or_default() as f32).sqrt();
        Self { codes, scale: length.max(1.0).recip() }
    }

    /// The direction of the sum of `vectors`.
    pub fn mean<'a>(vectors: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut sum = Vec::new();
        for vector in vectors {
            sum.resize(vector.codes.len(), 0.0);
            vectorized(
                #[inline(always)]
                || sum.iter_mut().zip(&vector.codes).for_each(|(sum, &code)| *sum += f32::from(code) * vector.scale),
            );
        }
        Self::new(&sum)
    }

    pub fn codes(&self) -> &[i8] {
        &self.codes
    }

    pub fn is_empty(&self) -> bool {
        self.codes.is_empty()
    }

    pub fn cosine(&self, other: &Self) -> f32 {
        i8::dot(&self.codes, &other.codes).unwrap_or_default() as f32 * self.scale * other.scale
    }

    /// The vectors as the side of a product that is kept. Empty ones are left out.
    pub fn matrix<'a>(vectors: impl IntoIterator<Item = &'a Self>) -> Matrix {
        Matrix::from_codes(vectors.into_iter().filter(|v| !v.is_empty()).map(|v| (v.codes(), v.scale)))
    }

    /// The vectors as the side of a product that changes.
    pub fn inputs(vectors: &[&Self]) -> Inputs {
        let mut inputs = Inputs::with_capacity(vectors.len(), vectors.first().map_or(0, |first| first.codes.len()));
        for vector in vectors {
            inputs.push(128, vector.scale, |codes| {
                codes.iter_mut().zip(&vector.codes).for_each(|(code, signed)| *code = signed.cast_unsigned() ^ 128);
            });
        }
        inputs
    }
}

/// Four-bit codes stand for `code - NIBBLE_ZERO`.
pub const NIBBLE_ZERO: u8 = 8;

/// The step between four-bit codes, in standard deviations, that loses least of a normal distribution.
const NIBBLE_STEP: f32 = 0.335;

/// Appends the direction of `values` at four bits each, and returns the scale that makes it a unit vector.
/// The first half of the values fills the low bits, and the second half the high ones.
pub fn pack_nibbles(values: &[f32], packed: &mut Vec<u8>) -> f32 {
    let step = (NIBBLE_STEP * (dot(values, values) / values.len() as f32).sqrt()).max(f32::MIN_POSITIVE);
    let mut levels = vec![0.0; values.len().next_multiple_of(2)];
    vectorized(
        #[inline(always)]
        || levels.iter_mut().zip(values).for_each(|(level, value)| *level = (value / step).round().clamp(-8.0, 7.0)),
    );
    let code = |level: &f32| round(level + f32::from(NIBBLE_ZERO));
    let (low, high) = levels.split_at(levels.len() / 2);
    packed.extend(low.iter().zip(high).map(|(low, high)| code(low) | code(high) << 4));
    dot(&levels, &levels).sqrt().max(1.0).recip()
}

/// Writes the codes of a vector that [`pack_nibbles`] made.
pub fn unpack_nibbles(packed: &[u8], codes: &mut [u8]) {
    let (low, high) = codes.split_at_mut(packed.len());
    low.iter_mut().zip(packed).for_each(|(code, byte)| *code = byte & 15);
    high.iter_mut().zip(packed).for_each(|(code, byte)| *code = byte >> 4);
}
