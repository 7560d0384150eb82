//! The inner loop of the narrow area resize, in AVX2 and NEON.
#![allow(unsafe_code, reason = "SIMD loads and stores")]

/// Target pixels in one step of the loop, half of them from each of two windows.
pub const GROUP: usize = 8;
/// Source bytes that one shuffle chooses from.
pub const WINDOW: usize = 16;
/// Source pixels that a target pixel takes from one window.
pub const TAPS: usize = 4;
/// Source rows in one sweep.
pub const ROWS: usize = 4;

/// Which bytes from `start` on go to each of four target pixels, and with what weights.
#[derive(Clone, Copy, Default)]
pub struct Window {
    pub start: usize,
    pub picks: [u8; WINDOW],
    pub weights: [u8; WINDOW],
}

/// Two windows side by side.
#[repr(C, align(32))]
struct Pair {
    picks: [[u8; WINDOW]; 2],
    weights: [[u8; WINDOW]; 2],
    starts: [usize; 2],
}

/// One window for every four pixels of a target row.
pub struct Pass {
    pairs: Vec<Pair>,
    /// No window ends beyond this.
    length: usize,
}

/// A source row and its weight.
type Row<'a> = (&'a [u8], u16);

pub fn available() -> bool {
    arch::available()
}

impl Pass {
    pub fn new(windows: impl Iterator<Item = Window>) -> Self {
        assert!(available());
        let windows: Vec<Window> = windows.collect();
        let pairs = windows.as_chunks::<2>().0.iter().map(|pair| Pair {
            picks: pair.map(|window| window.picks),
            weights: pair.map(|window| window.weights),
            starts: pair.map(|window| window.start),
        });
        let length = windows.iter().map(|window| window.start + WINDOW).max().unwrap_or(0);
        Self { pairs: pairs.collect(), length }
    }

    /// Adds the weighted pixels of up to [`ROWS`] rows to `sums`. The rows that come next,
    /// `stride` bytes apart, are asked into the cache meanwhile.
    pub fn accumulate(&self, rows: &[Row], stride: usize, sums: &mut [[u32; GROUP]]) {
        assert!(rows.iter().all(|(row, _)| row.len() >= self.length));
        let (pairs, ahead) = (&self.pairs[..], rows.len() * stride);
        // SAFETY: `new` found the instructions, and every window lies within every row.
        unsafe {
            match *rows {
                [a] => arch::accumulate([a], pairs, ahead, sums),
                [a, b] => arch::accumulate([a, b], pairs, ahead, sums),
                [a, b, c] => arch::accumulate([a, b, c], pairs, ahead, sums),
                [a, b, c, d] => arch::accumulate([a, b, c, d], pairs, ahead, sums),
                _ => unreachable!("one to four rows"),
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod arch {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::{GROUP, Pair, Row};

    pub fn available() -> bool {
        is_x86_feature_detected!("avx2")
    }

    /// # Safety
    ///
    /// Every window lies within every row.
    #[target_feature(enable = "avx2")]
    pub unsafe fn accumulate<const N: usize>(
        rows: [Row; N],
        pairs: &[Pair],
        ahead: usize,
        sums: &mut [[u32; GROUP]],
    ) {
        let rows = rows.map(|(row, weight)| (row.as_ptr(), _mm256_set1_epi16(weight as i16)));
        for (pair, sums) in pairs.iter().zip(sums) {
            let (picks, across): (__m256i, __m256i) = (cast(pair.picks), cast(pair.weights));
            let mut total: __m256i = cast(*sums);
            for (row, down) in rows {
                let [low, high] = pair.starts.map(|start| row.wrapping_add(start));
                // SAFETY: the caller promises sixteen bytes at each start.
                let bytes = unsafe { _mm256_loadu2_m128i(high.cast(), low.cast()) };
                _mm_prefetch::<_MM_HINT_T0>(low.wrapping_add(ahead).cast());
                let halves = _mm256_maddubs_epi16(_mm256_shuffle_epi8(bytes, picks), across);
                total = _mm256_add_epi32(total, _mm256_madd_epi16(halves, down));
            }
            *sums = cast(total);
        }
    }
}

#[cfg(target_arch = "aarch64")]
mod arch {
    use std::arch::aarch64::*;

    use super::{GROUP, Pair, Row};

    pub fn available() -> bool {
        std::arch::is_aarch64_feature_detected!("neon")
    }

    /// # Safety
    ///
    /// Every window lies within every row.
    #[target_feature(enable = "neon")]
    pub unsafe fn accumulate<const N: usize>(
        rows: [Row; N],
        pairs: &[Pair],
        _ahead: usize,
        sums: &mut [[u32; GROUP]],
    ) {
        for (pair, sums) in pairs.iter().zip(sums) {
            for (half, sums) in sums.as_chunks_mut::<4>().0.iter_mut().enumerate() {
                // SAFETY: the tables and `sums` hold sixteen bytes each, and the caller promises
                // as many at each start.
                unsafe {
                    let picks = vld1q_u8(pair.picks[half].as_ptr());
                    let across = vld1q_u8(pair.weights[half].as_ptr());
                    let mut total = vld1q_u32(sums.as_ptr());
                    for (row, down) in rows {
                        let taps = vqtbl1q_u8(vld1q_u8(row.as_ptr().add(pair.starts[half])), picks);
                        let low = vmull_u8(vget_low_u8(taps), vget_low_u8(across));
                        let halves = vpaddq_u16(low, vmull_high_u8(taps, across));
                        total = vmlaq_n_u32(total, vpaddlq_u16(halves), down.into());
                    }
                    vst1q_u32(sums.as_mut_ptr(), total);
                }
            }
        }
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod arch {
    use super::{GROUP, Pair, Row};

    pub fn available() -> bool {
        false
    }

    pub unsafe fn accumulate<const N: usize>(
        _: [Row; N],
        _: &[Pair],
        _: usize,
        _: &mut [[u32; GROUP]],
    ) {
        unreachable!("no pass is made without the instructions")
    }
}
