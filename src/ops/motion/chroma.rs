//! The colour of a block: where it differs from the background's, and what is learned of it.
//!
//! Chroma is smooth and noisy, so a block has only 4x4 samples of it, each over 2x2 cells. Values
//! are 64ths of a level away from grey.

use bytemuck::{Pod, Zeroable};

use super::block::{CELLS, GlobalStatistics, SIDE};
use super::cell::{self, FRACTION, LEVEL, Update};
use super::rates::Rates;
use crate::model::geometry::Size;
use crate::model::plane::Plane;

pub const SAMPLES: usize = 16;
/// The error that any sample may have, in levels of Cb and Cr together.
const FLOOR: i32 = 10;

/// The size of the chroma planes that go with a picture of `size`.
pub fn chroma_size(size: Size) -> Size {
    Size::new(size.width.div_ceil(4), size.height.div_ceil(4))
}

/// Cb and Cr over a cell. Past the picture's edge, the last row and column repeat.
#[inline(always)]
pub fn read(planes: &[Plane<u8>; 2], column: u32, row: u32) -> [i32; 2] {
    let Size { width, height } = planes[0].size;
    let (x, y) = ((column / 2).min(width - 1) as usize, (row / 2).min(height - 1));
    [from_level(planes[0].row(y)[x]), from_level(planes[1].row(y)[x])]
}

#[inline(always)]
pub fn from_level(level: u8) -> i32 {
    (i32::from(level) - 128) * LEVEL
}

/// The sample over the cell `at`.
#[inline(always)]
pub fn sample_of(at: usize) -> usize {
    at / (2 * SIDE) * 4 + at % SIDE / 2
}

/// The cells under a sample.
#[inline(always)]
fn cells_of(sample: usize) -> u64 {
    0x303 << (sample / 4 * 2 * SIDE + sample % 4 * 2)
}

/// Cb and Cr of each sample of a block.
pub type Colours = [[i32; SAMPLES]; 2];

/// What a block has learned of its colours, with [`FRACTION`] more bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Chroma {
    pub mean: Colours,
    pub deviation: [i32; SAMPLES],
}

impl Chroma {
    #[inline(always)]
    fn floor(&self, sample: usize, global: &GlobalStatistics, rates: &Rates) -> i32 {
        let saturation = (self.mean[0][sample].abs() + self.mean[1][sample].abs()) >> FRACTION;
        ((FLOOR * LEVEL * rates.floor) >> 6) + (saturation >> 3) + 3 * global.colour_noise
    }

    #[inline(always)]
    fn limit(&self, sample: usize, global: &GlobalStatistics, rates: &Rates) -> i32 {
        self.floor(sample, global, rates)
            + (((self.deviation[sample] >> FRACTION) * rates.spread) >> 4)
    }

    /// The distance from the background's colour, after the white balance.
    #[inline(always)]
    fn distance(&self, seen: &Colours, sample: usize, global: &GlobalStatistics) -> i32 {
        let apart = |plane: usize| {
            seen[plane][sample] - global.tint[plane] - (self.mean[plane][sample] >> FRACTION)
        };
        apart(0).abs() + apart(1).abs()
    }

    /// The cells whose colour no change of light explains. Light scales chroma as it does luma.
    #[inline(always)]
    pub fn recoloured(
        &self,
        seen: &Colours,
        values: &[i32; CELLS],
        means: &[i32; CELLS],
        global: &GlobalStatistics,
        rates: &Rates,
    ) -> u64 {
        let mut distant = 0;
        for sample in 0..SAMPLES {
            let is_distant =
                self.distance(seen, sample, global) > self.limit(sample, global, rates);
            distant |= (1 << sample) * u32::from(is_distant);
        }
        let mut set = 0;
        while distant != 0 {
            let sample = distant.trailing_zeros() as usize;
            distant &= distant - 1;
            let first = cells_of(sample).trailing_zeros() as usize;
            let cells = [first, first + 1, first + SIDE, first + SIDE + 1];
            let now: i32 = cells.iter().map(|&at| values[at] + LEVEL).sum();
            let then: i32 = cells.iter().map(|&at| (means[at] >> FRACTION) + LEVEL).sum();
            let ratio = (now * 256 / then).min(1024);
            let excess = |plane: usize| {
                let mean = self.mean[plane][sample] >> FRACTION;
                cell::excess::<u8>(
                    seen[plane][sample] - global.tint[plane],
                    mean,
                    (mean * ratio) >> 8,
                )
            };
            if excess(0).abs() + excess(1).abs() > self.limit(sample, global, rates) {
                set |= cells_of(sample);
            }
        }
        set
    }

    #[inline(always)]
    pub fn learn(
        &mut self,
        seen: &Colours,
        update: Update,
        global: &GlobalStatistics,
        rates: &Rates,
    ) {
        for sample in 0..SAMPLES {
            let (error, floor) =
                (self.distance(seen, sample, global), self.floor(sample, global, rates));
            let limit = self.limit(sample, global, rates);
            self.deviation[sample] = update.deviation(self.deviation[sample], error, limit, floor);
            let covered = update.covered & cells_of(sample) != 0;
            for (plane, means) in self.mean.iter_mut().enumerate() {
                let balanced = (means[sample] >> FRACTION) + global.tint[plane];
                let balanced = balanced.clamp(from_level(0), from_level(u8::MAX));
                means[sample] = update.mean(means[sample], seen[plane][sample], balanced, covered);
            }
        }
    }

    /// Takes `seen` as the background, except under the `kept` cells.
    pub fn copy(&mut self, seen: &Colours, kept: u64) {
        for sample in (0..SAMPLES).filter(|&sample| kept & cells_of(sample) == 0) {
            for (plane, means) in self.mean.iter_mut().enumerate() {
                means[sample] = seen[plane][sample] << FRACTION;
            }
        }
    }
}
