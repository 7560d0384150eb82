//! What a block remembers, and how it decides whether its odd cells are an object.
//!
//! A set of a block's cells is a `u64`, row by row from the lowest bit.

use super::cell::{FRACTION, GAIN_ONE, LEVEL, RATE_ONE, Tolerance, Update, is_counts};
use super::rates::Rates;

/// Cells along a side.
pub const SIDE: usize = 8;
pub const CELLS: usize = SIDE * SIDE;
/// Pixels along a side.
pub const PIXELS: u32 = 2 * SIDE as u32;
/// A new background only learns, for this many milliseconds.
pub const WARM_UP: i32 = 1_000;
/// Ages stop counting here, long after they have ceased to matter.
pub const OLD: i32 = 60_000;

/// Weak evidence counts up to this many blocks, less one, from strong evidence.
const REACH: i32 = 5;
/// Cells of strong evidence that make an object: alone, and beside another.
const SEED: u32 = 8;
const SEED_BESIDE_OBJECT: u32 = 5;
/// Cells of weak evidence that extend an object.
const EXTENSION: u32 = 6;

/// What the cells of a block have learned, with [`FRACTION`] more bits than their values.
#[derive(Clone, Debug, PartialEq, Eq)]
#[repr(C, align(64))]
pub struct Cells {
    pub mean: [i32; CELLS],
    pub broad_deviation: [i32; CELLS],
    pub fine_deviation: [i32; CELLS],
}

impl Cells {
    pub fn new(values: [i32; CELLS]) -> Self {
        let mean = values.map(|value| value << FRACTION);
        Self { mean, broad_deviation: [0; CELLS], fine_deviation: [0; CELLS] }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Block {
    pub foreground: u64,
    /// Above 0 in an object. Frames write the two in turn, while neighbours read the other.
    pub reach: [i32; 2],
    /// Milliseconds since its cells were copied from a frame.
    pub age: i32,
    /// Milliseconds that an object has spent here, less twice those without one.
    pub occupied: i32,
    /// The mean distance of its cells' means from their mean, as it last began to learn.
    pub contrast: i32,
    /// The mean of its cells' fine deviations, at that time.
    pub unrest: i32,
}

/// What a frame shows in a block.
#[derive(Clone, Copy, Debug, Default)]
pub struct Evidence {
    pub watched: u64,
    pub unexplained: u64,
    pub shifted: u64,
    pub stark: u64,
    /// Sums of the cells' errors.
    pub own_error: i32,
    pub fine_error: i32,
    /// The sum of the distances of the cells' values from their mean.
    pub texture: i32,
}

/// How to count neighbours, which the reference and the fast path do in their own ways.
pub trait Neighbourhood {
    /// The cells of which at least `least` of the 3x3 around are in `set`. The block's outer rows
    /// and columns repeat.
    fn at_least(set: u64, least: u32) -> u64;
}

/// The gain that turns means that add up to `means` into values that add up to `values`.
#[inline(always)]
pub fn gain<T>(values: i32, means: i32) -> i32 {
    if is_counts::<T>() {
        (values - means) / CELLS as i32
    } else {
        (values - means) * GAIN_ONE / (means + CELLS as i32 * LEVEL)
    }
}

/// Whether any evidence that lies within `odd` could make or extend an object.
#[inline(always)]
pub fn may_be_object<N: Neighbourhood>(odd: u64) -> bool {
    N::at_least(odd, 4).count_ones() >= SEED_BESIDE_OBJECT.min(EXTENSION)
}

impl Block {
    /// Whether it is to forget everything and take this frame as its background.
    #[inline(always)]
    pub fn starts_afresh(&self, global: &GlobalStatistics, rates: &Rates) -> bool {
        global.age == 0 || self.occupied > rates.absorb
    }

    /// Whether it learns from this frame. One that is warming up learns from all.
    #[inline(always)]
    pub fn learns(&self, rates: &Rates) -> bool {
        rates.update > 0 || self.age < WARM_UP
    }

    #[inline(always)]
    pub fn tolerance(&self, global: &GlobalStatistics, rates: &Rates) -> Tolerance {
        let noisier = |factor: i32| (factor * global.noise) >> 6;
        let slack = (self.contrast * global.shake) >> 6;
        Tolerance::new(
            noisier(rates.floor),
            noisier(rates.spread),
            global.level,
            slack,
            self.unrest,
        )
    }

    /// Notes whether it holds an object in this frame, and which cells that covers.
    #[inline(always)]
    pub fn record(&mut self, reach: i32, cells: u64, rates: &Rates) {
        self.age = (self.age + rates.tick).min(OLD);
        self.reach[rates.parity as usize] = reach;
        self.foreground = if reach > 0 { cells } else { 0 };
        self.occupied = (self.occupied + if reach > 0 { 1 } else { -2 } * rates.elapsed).max(0);
    }

    /// Sets the foreground. `nearby` is the greatest reach of the 3x3 blocks in the frame before.
    #[inline(always)]
    pub fn decide<N: Neighbourhood>(
        &mut self,
        evidence: &Evidence,
        nearby: i32,
        global: &GlobalStatistics,
        rates: &Rates,
    ) -> Update {
        let warming = self.age + rates.tick < WARM_UP;
        let tick = if self.age < WARM_UP { rates.tick } else { rates.update };
        // The old texture is still there, only brighter or darker.
        let lighting = 2 * evidence.fine_error < evidence.texture.min(evidence.own_error);
        let (shifted, stark) = if lighting { (0, 0) } else { (evidence.shifted, evidence.stark) };
        let strong = N::at_least(evidence.unexplained, 4) | N::at_least(stark, 4);
        let weak = N::at_least(evidence.unexplained | shifted, 5) & evidence.watched;
        let reach = if warming {
            0
        } else if strong.count_ones() >= if nearby > 0 { SEED_BESIDE_OBJECT } else { SEED } {
            REACH
        } else if weak.count_ones() >= EXTENSION {
            (nearby - 1).max(0)
        } else {
            0
        };
        let object = reach > 0;
        self.record(reach, weak, rates);

        // A young background is the plain mean of its frames.
        let young = tick * RATE_ONE / (self.age + tick);
        let gain = ((rates.mean.max(young) * global.haste) >> 10).min(RATE_ONE);
        // An object's faint edge must not be learned, or it would leave a remnant behind.
        let suspect = if nearby == REACH && !warming { evidence.unexplained | shifted } else { 0 };
        let covered = N::at_least(self.foreground, 1) | suspect;
        let guarded = object || suspect != 0;
        let mean = if object { rates.mean_beside_object } else { gain };
        let deviation =
            if guarded { rates.deviation_under_object } else { rates.deviation.max(young) };
        Update { covered, gain, mean, deviation, warming, guarded }
    }
}

#[derive(Debug, PartialEq)]
pub struct Memory {
    pub global: GlobalStatistics,
    /// Blocks in a row.
    pub columns: usize,
    pub blocks: Vec<Block>,
    pub cells: Vec<Cells>,
}

/// What the blocks need to know of the whole frame, and what the next frame needs of this one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct GlobalStatistics {
    pub gain: i32,
    /// The factor on the rate of the means, in 1,024ths: they hurry after a gain.
    pub haste: i32,
    /// What stands for one 8-bit level.
    pub level: i32,
    /// The factor on all limits, in 64ths, while the whole picture is noisier than it was.
    pub noise: i32,
    /// The error that goes with contrast, in 128ths of it.
    pub shake: i32,
    /// Milliseconds since the last restart: 0 restarts every block.
    pub age: i32,
    /// Milliseconds spent warming up, less those since.
    pub unsettled: i32,
    /// 1 from a restart until the picture has settled, but not at the start.
    pub restarting: i32,
    /// Milliseconds since objects appeared all over the picture.
    pub scattered: i32,
    /// Short running means of the relative gain, the tilt and the busy regions, with 8 more bits.
    pub recent_gain: i32,
    pub recent_tilt: i32,
    pub recent_regions: i32,
}
