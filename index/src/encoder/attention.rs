//! Multi-head self-attention over one short sequence.

use std::array::from_fn;

use rten_simd::SimdOp;
use rten_vecmath::Softmax;

use crate::matrix::vectorized;

/// The tile of sums that stays in registers: eight of AVX2's, or four of AVX-512's.
const ROWS: usize = 4;
const LANES: usize = 16;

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
    let (mut scores, mut mixed) = (vec![0.0; ROWS * padded_tokens], vec![0.0; ROWS * padded_size]);
    for head in 0..heads {
        let part = |token: usize, part: usize| &projected[(3 * token + part) * width + head * size..][..size];
        for token in 0..tokens {
            for (row, key) in keys.chunks_exact_mut(padded_tokens).zip(part(token, 1)) {
                row[token] = key * scale;
            }
            values[token * padded_size..][..size].copy_from_slice(part(token, 2));
        }
        for first in (0..tokens).step_by(ROWS) {
            let own = first..tokens.min(first + ROWS);
            combine_rows(from_fn(|row| part((first + row).min(tokens - 1), 0)), &keys, &mut scores);
            for (token, scores) in own.clone().zip(scores.chunks_exact_mut(padded_tokens)) {
                if let Some(bias) = bias {
                    bias.add(&mut scores[..tokens], token, head, heads);
                }
                // Whole registers are quicker than a ragged end.
                scores[tokens..].fill(f32::MIN);
                Softmax::new_mut(scores).dispatch();
            }
            combine_rows(from_fn(|row| &scores[row * padded_tokens..][..tokens]), &values, &mut mixed);
            for (token, mixed) in own.zip(mixed.chunks_exact(padded_size)) {
                output[token * width + head * size..][..size].copy_from_slice(&mixed[..size]);
            }
        }
    }
    output
}

/// Sets each of the [`ROWS`] rows of `sums` to a weighted sum of `rows`. All rows have one length, a multiple of [`LANES`].
fn combine_rows([a, b, c, d]: [&[f32]; ROWS], rows: &[f32], sums: &mut [f32]) {
    let (rows, sums) = (rows.as_chunks::<LANES>().0, sums.as_chunks_mut::<LANES>().0);
    let stride = sums.len() / ROWS;
    vectorized(
        #[inline(always)]
        || {
            for column in 0..stride {
                let mut tile = [[0.0; LANES]; ROWS];
                for ((((a, b), c), d), row) in a.iter().zip(b).zip(c).zip(d).zip(rows.chunks_exact(stride)) {
                    for (lanes, weight) in tile.iter_mut().zip([a, b, c, d]) {
                        *lanes = from_fn(|lane| lanes[lane] + weight * row[column][lane]);
                    }
                }
                tile.into_iter().enumerate().for_each(|(row, lanes)| sums[row * stride + column] = lanes);
            }
        },
    );
}
