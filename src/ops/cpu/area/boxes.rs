//! The area resize of bytes by a factor of 2, 3 or 4, as from 720p, 1080p or 1440p to 640x360.
//! All weights are equal, so it needs no tables, and sixteen bits hold a sum.
#![allow(unsafe_code, reason = "SIMD loads and stores")]

use bytemuck::cast_slice;

use super::{Shape, simd};
use crate::ops::cpu::prefetch::prefetch;
use crate::ops::pixel::Whole;
use crate::ops::scaling::Samples;

/// Target pixels in one step.
const STRIP: usize = 16;

pub struct Boxes {
    factor: u32,
}

impl Boxes {
    /// `None` at other ratios, or if the processor lacks the instructions.
    pub fn new(shape: Shape) -> Option<Self> {
        let across = shape.across();
        let plain = shape.bytes && shape.step == 1 && shape.target.width as usize >= STRIP;
        let whole =
            across.source == 1 && (2..=4).contains(&across.target) && across == shape.down();
        (plain && whole && simd::available()).then_some(Self { factor: across.target })
    }

    pub fn row<T: Whole>(&self, source: Samples<T>, y: u32, means: &mut [u16]) {
        let row = |index: usize| cast_slice(source.row(y * self.factor + index as u32));
        // SAFETY: `new` found the instructions.
        unsafe {
            match self.factor {
                2 => average::<2>(std::array::from_fn(row), source.stride, means),
                3 => average::<3>(std::array::from_fn(row), source.stride, means),
                _ => average::<4>(std::array::from_fn(row), source.stride, means),
            }
        }
    }
}

/// # Safety
///
/// The processor has the instructions.
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2"))]
unsafe fn average<const FACTOR: usize>(rows: [&[u8]; FACTOR], stride: usize, means: &mut [u16]) {
    assert!(means.len() >= STRIP && rows.iter().all(|row| row.len() == FACTOR * means.len()));
    for first in (0..means.len()).step_by(STRIP) {
        // The last strip overlaps the one before it.
        let first = first.min(means.len() - STRIP);
        let mut strips = [std::ptr::null(); FACTOR];
        for index in 0..FACTOR {
            let strip = &rows[index][first * FACTOR..][..STRIP * FACTOR];
            prefetch(strip, FACTOR * stride);
            strips[index] = strip.as_ptr();
        }
        // SAFETY: the caller's promise, and each strip has that length.
        means[first..][..STRIP].copy_from_slice(&unsafe { arch::means(strips) });
    }
}

/// Eight boxes lie in two windows of sixteen bytes, one at their start and one at their end.
/// These shuffles spread each box of a window over four bytes. An index of 128 gives 0.
const fn picks(factor: usize) -> [[u8; 16]; 2] {
    let mut picks = [[128; 16]; 2];
    let mut byte = 0;
    while byte < 4 * factor {
        let slot = byte / factor * 4 + byte % factor;
        picks[0][slot] = byte as u8;
        picks[1][slot] = (byte + 16 - 4 * factor) as u8;
        byte += 1;
    }
    picks
}

/// The high half of a product with this is the exact quotient, for areas of up to 16.
const fn reciprocal(area: usize) -> u16 {
    (1usize << 16).div_ceil(area) as u16
}

#[cfg(target_arch = "x86_64")]
mod arch {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::{STRIP, picks, reciprocal};

    /// # Safety
    ///
    /// Each of `strips` has `STRIP * FACTOR` bytes.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub unsafe fn means<const FACTOR: usize>(strips: [*const u8; FACTOR]) -> [u16; STRIP] {
        let picks: __m256i = cast(const { picks(FACTOR) });
        let mut pairs = [_mm256_setzero_si256(); 2];
        for strip in strips {
            for (half, pairs) in pairs.iter_mut().enumerate() {
                // SAFETY: both windows lie within this half of the strip.
                let bytes = unsafe {
                    let start = strip.add(half * 8 * FACTOR);
                    _mm256_loadu2_m128i(start.add(8 * FACTOR - 16).cast(), start.cast())
                };
                let spread = _mm256_shuffle_epi8(bytes, picks);
                *pairs =
                    _mm256_add_epi16(*pairs, _mm256_maddubs_epi16(spread, _mm256_set1_epi8(1)));
            }
        }
        let sums = _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_hadd_epi16(pairs[0], pairs[1]));
        let rounded = _mm256_add_epi16(sums, _mm256_set1_epi16((FACTOR * FACTOR / 2) as i16));
        cast(_mm256_mulhi_epu16(rounded, _mm256_set1_epi16(reciprocal(FACTOR * FACTOR) as i16)))
    }
}

#[cfg(target_arch = "aarch64")]
mod arch {
    use std::arch::aarch64::*;

    use super::{STRIP, picks, reciprocal};

    /// # Safety
    ///
    /// Each of `strips` has `STRIP * FACTOR` bytes.
    #[inline]
    #[target_feature(enable = "neon")]
    pub unsafe fn means<const FACTOR: usize>(strips: [*const u8; FACTOR]) -> [u16; STRIP] {
        let (picks, mut means) = (const { picks(FACTOR) }, [0; STRIP]);
        for (half, means) in means.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            // SAFETY: both windows lie within this half of the strip, and the rest fills vectors.
            unsafe {
                let mut pairs = [vdupq_n_u16(0); 2];
                for strip in strips {
                    for (window, pairs) in pairs.iter_mut().enumerate() {
                        let bytes =
                            vld1q_u8(strip.add(half * 8 * FACTOR + window * (8 * FACTOR - 16)));
                        *pairs =
                            vpadalq_u8(*pairs, vqtbl1q_u8(bytes, vld1q_u8(picks[window].as_ptr())));
                    }
                }
                let sums = vpaddq_u16(pairs[0], pairs[1]);
                let rounded = vaddq_u16(sums, vdupq_n_u16((FACTOR * FACTOR / 2) as u16));
                let factor = reciprocal(FACTOR * FACTOR);
                let low = vshrn_n_u32::<16>(vmull_n_u16(vget_low_u16(rounded), factor));
                vst1q_u16(
                    means.as_mut_ptr(),
                    vshrn_high_n_u32::<16>(low, vmull_high_n_u16(rounded, factor)),
                );
            }
        }
        means
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod arch {
    pub unsafe fn means<const FACTOR: usize>(_: [*const u8; FACTOR]) -> [u16; super::STRIP] {
        unreachable!("no boxes are made without the instructions")
    }
}
