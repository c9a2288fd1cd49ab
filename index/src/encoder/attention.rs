//! Multi-head self-attention over one short sequence.

use rten_simd::SimdOp;
use rten_vecmath::Softmax;

use crate::matrix::vectorized;

/// Sums kept in registers at once: four AVX2 registers, or two of AVX-512.
const LANES: usize = 32;

/// MPNet's learned bias for each head, by the distance between two tokens.
pub struct DistanceBias {
    pub table: Vec<f32>,
}

impl DistanceBias {
    /// Half of the 32 buckets look each way. Eight are exact, and the rest grow geometrically up to 128 tokens.
    fn bucket(from: usize, to: usize) -> usize {
        let distance = from.abs_diff(to);
        let far = || (8 + ((distance as f32 / 8.0).log2() * 2.0) as usize).min(15);
        usize::from(to > from) * 16 + if distance < 8 { distance } else { far() }
    }

    fn add(&self, scores: &mut [f32], from: usize, head: usize, heads: usize) {
        for (to, score) in scores.iter_mut().enumerate() {
            *score += self.table.get(Self::bucket(from, to) * heads + head).unwrap_or(&0.0);
        }
    }
}

/// Each row of `projected` holds a token's query, key and value, each `width` long. Returns a row for each token.
pub fn attend(projected: &[f32], width: usize, heads: usize, bias: Option<&DistanceBias>) -> Vec<f32> {
    let (tokens, size) = (projected.len() / (3 * width), width / heads);
    let (padded_tokens, padded_size) = (tokens.next_multiple_of(LANES), size.next_multiple_of(LANES));
    let scale = (size as f32).sqrt().recip();
    let mut output = vec![0.0; tokens * width];
    let (mut keys, mut values) = (vec![0.0; size * padded_tokens], vec![0.0; tokens * padded_size]);
    let (mut scores, mut mixed) = (vec![0.0; padded_tokens], vec![0.0; padded_size]);
    for head in 0..heads {
        let part = |token: usize, part: usize| &projected[(3 * token + part) * width + head * size..][..size];
        for token in 0..tokens {
            for (at, key) in part(token, 1).iter().enumerate() {
                keys[at * padded_tokens + token] = key * scale;
            }
            values[token * padded_size..][..size].copy_from_slice(part(token, 2));
        }
        for token in 0..tokens {
            combine_rows(part(token, 0), &keys, &mut scores);
            if let Some(bias) = bias {
                bias.add(&mut scores[..tokens], token, head, heads);
            }
            combine_rows(Softmax::new_mut(&mut scores[..tokens]).dispatch(), &values, &mut mixed);
            output[token * width + head * size..][..size].copy_from_slice(&mixed[..size]);
        }
    }
    output
}

/// Sets `sum` to the weighted sum of `rows`, which are as long as it: a multiple of [`LANES`].
fn combine_rows(weights: &[f32], rows: &[f32], sum: &mut [f32]) {
    let (rows, sum) = (rows.as_chunks::<LANES>().0, sum.as_chunks_mut::<LANES>().0);
    let stride = sum.len();
    vectorized(
        #[inline(always)]
        || {
            for (column, sum) in sum.iter_mut().enumerate() {
                let mut lanes = [0.0; LANES];
                for (weight, row) in weights.iter().zip(rows.chunks_exact(stride)) {
                    lanes.iter_mut().zip(&row[column]).for_each(|(lane, value)| *lane += weight * value);
                }
                *sum = lanes;
            }
        },
    );
}
