//! What a block remembers, and how it decides whether its odd cells are an object.
//!
//! A set of a block's cells is a `u64`, row by row from the lowest bit.

use bytemuck::{Pod, Zeroable};

use super::appearance::Look;
use super::cell::{FRACTION, GAIN_ONE, LEVEL, RATE_ONE, Tolerance, Update, is_counts};
use super::chroma::Chroma;
use super::rates::Rates;
use super::track::Track;
use crate::model::motion::{BLOCK, BlockReport, Verdict};

/// Cells along a side.
pub const SIDE: usize = 8;
pub const CELLS: usize = SIDE * SIDE;
/// Pixels along a side.
pub const PIXELS: u32 = BLOCK;
pub const FIRST_COLUMN: u64 = 0x0101_0101_0101_0101;
/// A new background only learns, for this many milliseconds.
pub const WARM_UP: i32 = 1_000;
/// Ages stop counting here, long after they have ceased to matter.
pub const OLD: i32 = 60_000;

/// A block keeps still once it has not changed for this many milliseconds.
pub const STILL: i32 = 400;

/// This many changed cells are a change of the block.
const CHANGE: u32 = 6;
/// Milliseconds after which slow drift is no longer added up.
const DRIFT: i32 = 4_000;
/// Weak evidence counts up to this many blocks, less one, from strong evidence.
const REACH: i32 = 5;
/// Cells of strong evidence that make an object: alone, and beside another.
const SEED: u32 = 8;
const SEED_BESIDE_OBJECT: u32 = 5;
/// Cells of weak evidence that extend an object.
const EXTENSION: u32 = 6;

/// What the cells of a block have learned, with [`FRACTION`] more bits than their values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Cells {
    pub mean: [i32; CELLS],
    pub broad_deviation: [i32; CELLS],
    pub fine_deviation: [i32; CELLS],
    /// The plain values as the block last changed.
    pub earlier: [i32; CELLS],
    pub chroma: Chroma,
}

impl Cells {
    pub fn new(values: [i32; CELLS]) -> Self {
        let mean = values.map(|value| value << FRACTION);
        Self { mean, earlier: values, ..Self::zeroed() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Block {
    pub foreground: u64,
    /// The cells that moved in its latest change, until it keeps still.
    pub changing: u64,
    /// The cells of a ghost that may be somebody standing in it.
    pub unlike: u64,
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
    /// Milliseconds since it last changed, and since it last held a track.
    pub still: i32,
    pub lost: i32,
    /// Its part of [`Region::solid`](super::track::Region::solid).
    pub solid: i32,
    /// Six for each of those that is darker or of another colour, and one for each that is far
    /// brighter. A drop in the light of a lamp has neither.
    pub opacity: i32,
    pub look: Look,
    pub verdict: Verdict,
    /// Its foreground is no object, and is to become background.
    pub is_learned: bool,
    /// Its foreground is an object, or is on the way to be one.
    pub has_arrived: bool,
}

/// What a frame shows in a block.
#[derive(Clone, Copy, Debug, Default)]
pub struct Evidence {
    pub watched: u64,
    pub unexplained: u64,
    pub shifted: u64,
    pub stark: u64,
    pub recoloured: u64,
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

/// Each cell's bit in its half of a set. Lanes are 32 bits wide.
pub const BITS: [u32; CELLS] = {
    let (mut bits, mut at) = ([0; CELLS], 0);
    while at < CELLS {
        bits[at] = 1 << (at % 32);
        at += 1;
    }
    bits
};

#[inline(always)]
pub fn set_of(member: impl Fn(usize) -> bool) -> u64 {
    let (mut first, mut second) = (0, 0);
    for (at, bit) in BITS[..32].iter().enumerate() {
        first |= bit * u32::from(member(at));
        second |= bit * u32::from(member(at + 32));
    }
    u64::from(first) | u64::from(second) << 32
}

/// Whether any evidence that lies within `odd` could make or extend an object.
#[inline(always)]
pub fn may_be_object<N: Neighbourhood>(odd: u64) -> bool {
    N::at_least(odd, 4).count_ones() >= SEED_BESIDE_OBJECT.min(EXTENSION)
}

impl Block {
    /// If it is to take this frame as its background, the cells that are left out of that.
    #[inline(always)]
    pub fn copies(&self, global: &GlobalStatistics, rates: &Rates) -> Option<u64> {
        if self.occupied > rates.absorb {
            return Some(0);
        }
        if self.verdict == Verdict::Ghost {
            return Some(self.unlike);
        }
        // What was there before the scene began to change is no part of that change.
        let was_there = self.occupied > global.upset && self.has_arrived;
        (global.age == 0).then_some(if was_there { self.foreground } else { 0 })
    }

    /// After its background was copied from the frame, but for the `kept` cells.
    pub fn restart(&mut self, kept: u64, global: &GlobalStatistics, rates: &Rates) {
        // What never keeps still is absorbed by learning how much it moves.
        let relearns = global.is_new() || self.occupied > rates.absorb && self.still < STILL;
        self.record(if kept != 0 { REACH } else { 0 }, kept, rates);
        self.age = if relearns { 0 } else { self.age.min(WARM_UP) };
        self.occupied *= i32::from(kept != 0);
    }

    /// Notes the cells that have changed, and says whether they are to be compared from here on.
    #[inline(always)]
    pub fn note_change<N: Neighbourhood>(&mut self, changed: u64, rates: &Rates) -> bool {
        let changed = changed & N::at_least(changed, 4);
        if changed.count_ones() >= CHANGE {
            (self.changing, self.still) = (changed, 0);
        }
        self.still == 0 || self.still % DRIFT < rates.update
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
        (self.verdict, self.is_learned, self.has_arrived) = (Verdict::Background, false, false);
        self.lost = (self.lost + rates.tick).min(OLD);
        self.still += rates.tick - if self.still >= OLD { DRIFT } else { 0 };
        self.changing *= u64::from(self.still < STILL);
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
        let unexplained = evidence.unexplained | evidence.recoloured;
        let strong = N::at_least(unexplained, 4) | N::at_least(stark, 4);
        let weak = N::at_least(unexplained | shifted, 5) & evidence.watched;
        let reach = if warming {
            0
        } else if strong.count_ones() >= if nearby > 0 { SEED_BESIDE_OBJECT } else { SEED } {
            REACH
        } else if weak.count_ones() >= EXTENSION {
            (nearby - 1).max(0)
        } else {
            0
        };
        let is_learned = self.is_learned;
        let object = reach > 0 && !is_learned;
        self.record(reach, weak, rates);
        if reach == 0 && lighting && evidence.shifted.count_ones() >= CELLS as u32 / 2 {
            self.verdict = Verdict::Light;
        }

        // A young background is the plain mean of its frames.
        let young = tick * RATE_ONE / (self.age + tick);
        let gain = ((rates.mean.max(young) * global.haste) >> 10).min(RATE_ONE);
        // An object's faint edge must not be learned, or it would leave a remnant behind.
        let suspect =
            if nearby == REACH && !warming && !is_learned { unexplained | shifted } else { 0 };
        let covered = if object { N::at_least(self.foreground, 1) } else { 0 } | suspect;
        let guarded = object || suspect != 0;
        let mean = if object { rates.mean_beside_object } else { gain };
        let deviation =
            if guarded { rates.deviation_under_object } else { rates.deviation.max(young) };
        Update { covered, gain, mean, deviation, is_first: global.is_new(), warming, guarded }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Memory {
    pub global: GlobalStatistics,
    /// Blocks in a row.
    pub columns: usize,
    pub blocks: Vec<Block>,
    pub tracks: Vec<Track>,
    pub reports: Vec<BlockReport>,
    pub cells: Vec<Cells>,
}

impl Memory {
    /// The block of a cell, and the cell's place in it.
    #[inline(always)]
    pub fn locate(&self, column: u32, row: u32) -> (usize, usize) {
        let (x, y) = (column as usize, row as usize);
        (y / SIDE * self.columns + x / SIDE, y % SIDE * SIDE + x % SIDE)
    }
}

/// What the blocks need to know of the whole frame, and what the next frame needs of this one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
    /// The usual deviation of a cell, which is the sensor's noise.
    pub grain: i32,
    /// The change of white balance in Cb and Cr, and the usual error of a colour after it.
    pub tint: [i32; 2],
    pub colour_noise: i32,
    /// 1 while the picture has colours. Infrared pictures have chroma planes, but no colours.
    pub colourful: i32,
    /// Milliseconds since the last restart: 0 restarts every block.
    pub age: i32,
    /// Milliseconds spent warming up, less those since.
    pub unsettled: i32,
    /// 1 from a restart until the picture has settled, but not at the start.
    pub restarting: i32,
    /// Milliseconds since much of the picture changed at once, until that is explained.
    pub upset: i32,
    /// Short running means of the relative gain, the tilt and the busy parts, with 8 more bits.
    pub recent_gain: i32,
    pub recent_tilt: i32,
    pub recent_parts: i32,
    /// A running mean of how many of the picture's 4x4 parts have clutter, with 8 more bits.
    pub clutter: i32,
    /// 1 once there has been a restart.
    pub restarted: i32,
    /// Counts up and wraps round.
    pub frames: i32,
}

impl GlobalStatistics {
    /// Whether the run's first background is still being learned.
    pub fn is_new(&self) -> bool {
        self.age < WARM_UP && self.restarting == 0
    }
}
