//! Products of 8-bit matrices on the calling thread: the arithmetic of the encoder, the exact scan and late interaction.

use rten_gemm::{GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix, QuantParams};
use rten_simd::{Isa, SimdOp};
use rten_tensor::NdTensorView;
use rten_vecmath::MinMax;

use crate::Result;

type Gemm = GemmExecutor<u8, i8, i32>;

thread_local! {
    /// Choosing a kernel asks the CPU what it is, which takes microseconds in a virtual machine.
    static GEMM: Gemm = Gemm::default();
}

/// rten-gemm hands anything larger than one 64 by 128 block to rayon's pool, so products are cut to that size.
const BLOCK_INPUTS: usize = 64;
const BLOCK_OUTPUTS: usize = 128;

/// AVX2 adds two 8-bit products in 16 bits, which saturates past this. Every CPU gets the same range, so that
/// replicas on different hardware agree.
const LARGEST_CODE: f32 = 63.0;

/// Runs `work` compiled for the widest vector instructions of this CPU. Mark the closure `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<T>(work: impl FnOnce() -> T) -> T {
    struct Work<F>(F);
    impl<T, F: FnOnce() -> T> SimdOp for Work<F> {
        type Output = T;
        #[inline(always)]
        fn eval<I: Isa>(self, _: I) -> T {
            (self.0)()
        }
    }
    Work(work).dispatch()
}

/// The low byte of the nearest integer. Adding 1.5 × 2²³ leaves it in the low bits, in a form that the compiler vectorizes.
#[inline(always)]
pub fn round(value: f32) -> u8 {
    (value + 12_582_912.0).to_bits() as u8
}

/// Rounds `values` to signed codes, and returns the scale that restores them.
pub fn quantize(values: &[f32], codes: &mut [i8]) -> f32 {
    let (min, max) = MinMax::new(values).dispatch();
    let scale = max.max(-min).max(f32::MIN_POSITIVE * LARGEST_CODE) / LARGEST_CODE;
    let inverse = scale.recip();
    vectorized(
        #[inline(always)]
        || codes.iter_mut().zip(values).for_each(|(code, value)| *code = round(value * inverse) as i8),
    );
    scale
}

/// Vectors that are multiplied many times, packed once.
pub struct Matrix {
    blocks: Vec<PackedBMatrix<i8>>,
    scales: Vec<f32>,
}

impl Matrix {
    /// Quantizes consecutive vectors of `width` values.
    pub fn from_values(values: &[f32], width: usize) -> Self {
        let mut codes = vec![0; values.len()];
        let scales: Vec<f32> =
            values.chunks(width).zip(codes.chunks_mut(width)).map(|(row, codes)| quantize(row, codes)).collect();
        Self::from_codes(codes.chunks(width).zip(scales))
    }

    /// Packs vectors of one width that [`quantize`] made.
    pub fn from_codes<'a>(rows: impl IntoIterator<Item = (&'a [i8], f32)>) -> Self {
        let (rows, scales): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        let pack = |block: &[&[i8]]| {
            let codes = block.concat();
            let codes = NdTensorView::from_data([block.len(), block[0].len()], codes.as_slice());
            GEMM.with(|gemm| gemm.prepack_b(codes.transposed()))
        };
        Self { blocks: rows.chunks(BLOCK_OUTPUTS).map(pack).collect(), scales }
    }

    pub fn len(&self) -> usize {
        self.scales.len()
    }

    /// The dot product of every input with every vector: `self.len()` values for each input in turn.
    pub fn multiply(&self, inputs: &Inputs) -> Result<Vec<f32>> {
        GEMM.with(|gemm| self.multiply_with(gemm, inputs))
    }

    fn multiply_with(&self, gemm: &Gemm, inputs: &Inputs) -> Result<Vec<f32>> {
        let outputs = self.len();
        let mut products = vec![0.0; inputs.len() * outputs];
        let mut sums = vec![0; inputs.len().min(BLOCK_INPUTS) * outputs.min(BLOCK_OUTPUTS)];
        for first in (0..inputs.len()).step_by(BLOCK_INPUTS) {
            let rows = first..inputs.len().min(first + BLOCK_INPUTS);
            let codes = &inputs.codes[rows.start * inputs.width..rows.end * inputs.width];
            let packed = gemm.prepack_a_quantized(
                NdTensorView::from_data([rows.len(), inputs.width], codes),
                QuantParams { zero_point: &inputs.zeros[rows.clone()] },
            )?;
            for (at, (block, scales)) in self.blocks.iter().zip(self.scales.chunks(BLOCK_OUTPUTS)).enumerate() {
                let sums = &mut sums[..rows.len() * scales.len()];
                gemm.gemm(sums, GemmInputA::Packed(&packed), GemmInputB::Packed(block), GemmOptions::default())?;
                let products = &mut products[first * outputs + at * BLOCK_OUTPUTS..];
                rescale(sums, &inputs.scales[rows.clone()], scales, products.chunks_mut(outputs));
            }
        }
        Ok(products)
    }
}

fn rescale<'a>(sums: &[i32], row_scales: &[f32], scales: &[f32], rows: impl Iterator<Item = &'a mut [f32]>) {
    vectorized(
        #[inline(always)]
        || {
            for ((sums, row_scale), row) in sums.chunks(scales.len()).zip(row_scales).zip(rows) {
                for ((product, &sum), scale) in row.iter_mut().zip(sums).zip(scales) {
                    *product = sum as f32 * scale * row_scale;
                }
            }
        },
    );
}

/// Vectors to multiply a [`Matrix`] by, each with its own scale and zero point.
pub struct Inputs {
    width: usize,
    codes: Vec<u8>,
    zeros: Vec<u8>,
    scales: Vec<f32>,
}

impl Inputs {
    pub fn with_capacity(rows: usize, width: usize) -> Self {
        let codes = Vec::with_capacity(rows * width);
        Self { width, codes, zeros: Vec::with_capacity(rows), scales: Vec::with_capacity(rows) }
    }

    /// Quantizes consecutive vectors of `width` values.
    pub fn from_values(values: &[f32], width: usize) -> Self {
        let mut inputs = Self::with_capacity(values.len() / width, width);
        for row in values.chunks(width) {
            let (min, max) = MinMax::new(row).dispatch();
            // One code is kept spare, for rounding the zero point up.
            let scale = ((max.max(0.0) - min.min(0.0)) / 254.0).max(f32::MIN_POSITIVE);
            let zero = (-min.min(0.0) / scale).ceil() as u8;
            let (inverse, offset) = (scale.recip(), f32::from(zero));
            inputs.push(zero, scale, |codes| {
                vectorized(
                    #[inline(always)]
                    || codes.iter_mut().zip(row).for_each(|(code, value)| *code = round(value * inverse + offset)),
                );
            });
        }
        inputs
    }

    /// Adds the vector `(code - zero) × scale`, whose codes `fill` writes.
    pub fn push(&mut self, zero: u8, scale: f32, fill: impl FnOnce(&mut [u8])) {
        let start = self.codes.len();
        self.codes.resize(start + self.width, zero);
        fill(&mut self.codes[start..]);
        self.zeros.push(zero);
        self.scales.push(scale);
    }

    pub fn len(&self) -> usize {
        self.scales.len()
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    /// Extreme values in every lane are what would saturate AVX2's 16-bit sums.
    #[test]
    fn products_match_floats_across_blocks_and_at_the_extremes() {
        let mut random = StdRng::seed_from_u64(1);
        for (inputs, outputs, width) in [(1, 1, 5), (7, 130, 384), (70, 300, 1536)] {
            let mut draw = |rows: usize| -> Vec<f32> {
                (0..rows * width).map(|at| if at < width { 1.0 } else { random.random_range(-1.0..1.0) }).collect()
            };
            let (left, right) = (draw(inputs), draw(outputs));
            let products = Matrix::from_values(&right, width).multiply(&Inputs::from_values(&left, width)).unwrap();
            let exact = left.chunks(width).flat_map(|a| right.chunks(width).map(move |b| crate::vector::dot(a, b)));
            assert_eq!(products.len(), inputs * outputs);
            for (product, exact) in products.iter().zip(exact) {
                assert!((product - exact).abs() < 0.025 * (width as f32).sqrt(), "{product} is not {exact}");
            }
        }
    }
}
