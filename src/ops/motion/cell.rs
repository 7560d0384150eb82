//! The arithmetic of one cell: its value, its distance from the background, and what it learns.
//!
//! Values are 64ths of a level for 8-bit pictures and quarters of a count for 16-bit ones, so they
//! stay below 2^18. Light multiplies levels, whereas a thermal sensor's drift adds to counts: a
//! *gain* is in 1,024ths above one for the first, and an offset for the second.

use crate::model::plane::Plane;
use crate::ops::pixel::Whole;

/// What is learned keeps this many more bits than a value, which are also the bits of a rate.
pub const FRACTION: u32 = 12;
pub const RATE_ONE: i32 = 1 << FRACTION;
pub const GAIN_ONE: i32 = 1024;
/// One level of an 8-bit picture.
pub const LEVEL: i32 = 64;
const LARGEST: i32 = (1 << 18) - 1;

pub const fn is_counts<T>() -> bool {
    size_of::<T>() == 2
}

/// The value of a cell whose four pixels add up to `sum`.
#[inline(always)]
pub fn value_of<T>(sum: u32) -> i32 {
    if is_counts::<T>() { sum as i32 } else { (sum << 4) as i32 }
}

/// The pixels of a cell. Past the picture's edge, the last row and column repeat.
#[inline(always)]
fn pixels<T: Copy>(plane: Plane<T>, column: u32, row: u32) -> [T; 4] {
    let [left, right] = [0, 1].map(|x| (2 * column + x).min(plane.size.width - 1) as usize);
    let [top, bottom] = [0, 1].map(|y| plane.row((2 * row + y).min(plane.size.height - 1)));
    [top[left], top[right], bottom[left], bottom[right]]
}

#[inline(always)]
pub fn read<T: Whole>(picture: Plane<T>, column: u32, row: u32) -> i32 {
    value_of::<T>(pixels(picture, column, row).into_iter().map(T::widen).sum())
}

/// A cell that a mask cuts through is not watched, or the masked pixels would show in the others.
#[inline(always)]
pub fn is_watched(watched: Option<Plane<u8>>, column: u32, row: u32) -> bool {
    watched.is_none_or(|mask| pixels(mask, column, row).into_iter().all(|on| on != 0))
}

/// What `mean` would look like under `gain`.
#[inline(always)]
pub fn relit<T: Whole>(mean: i32, gain: i32) -> i32 {
    let shift = if is_counts::<T>() { gain } else { (mean * gain) >> 10 };
    (mean + shift).clamp(0, value_of::<T>(4 * T::MAX.widen()))
}

/// How far `value` lies above (or, if negative, below) what the whole picture's gain explains.
/// Lamps, sky and overlays do not follow the exposure, so a level may lie anywhere on its way.
#[inline(always)]
pub fn excess<T>(value: i32, mean: i32, expected: i32) -> i32 {
    if is_counts::<T>() {
        value - expected
    } else {
        value - value.max(mean.min(expected)).min(mean.max(expected))
    }
}

/// The mean of nine values that add up to `sum`, without its sign.
#[inline(always)]
pub fn ninth(sum: i32) -> i32 {
    (sum.abs() * 57) >> 9
}

/// How a cell differs from its background.
#[derive(Clone, Copy, Debug)]
pub struct Errors {
    /// Its own excess, without the sign.
    pub own: i32,
    /// The mean excess of the 3x3 cells around it, in which ripples and leaves cancel out.
    pub broad: i32,
    /// Its distance from the background under its block's gain, which takes out sun and shade.
    pub fine: i32,
}

/// The errors that a cell may have and still be background.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The part that does not depend on what the cell has learned.
    pub floor: i32,
    pub broad: i32,
    pub fine: i32,
    /// A quarter of its brightness, or the floor if that is more.
    pub stark: i32,
}

impl Limits {
    /// No change of light explains the cell.
    #[inline(always)]
    pub fn is_unexplained(self, errors: Errors) -> bool {
        errors.own.min(errors.fine) > self.fine
    }

    /// The cell and those around it have become brighter or darker.
    #[inline(always)]
    pub fn is_shifted(self, errors: Errors) -> bool {
        (errors.broad > self.broad) & (errors.own > self.floor)
    }

    /// They have done so by more than passing shade would.
    #[inline(always)]
    pub fn is_stark(self, errors: Errors) -> bool {
        (errors.broad > 2 * self.broad) & (errors.own > self.stark)
    }
}

/// The terms of the [`Limits`] that the cells of a block share.
#[derive(Clone, Copy, Debug)]
pub struct Tolerance {
    base: i32,
    /// In 4,096ths of the brightness.
    slope: i32,
    /// In 64ths of the deviations.
    broad: i32,
    fine: i32,
    unrest: i32,
    level: i32,
}

impl Tolerance {
    /// `floor` and `spread` are factors in 64ths, and `level` is what stands for one 8-bit level.
    /// `slack` widens every limit, and `unrest`, a deviation, the fine one.
    #[inline(always)]
    pub fn new(floor: i32, spread: i32, level: i32, slack: i32, unrest: i32) -> Self {
        Self {
            base: ((5 * level * floor) >> 6) + slack,
            slope: (164 * floor) >> 6,
            broad: (7 * spread) >> 1,
            fine: 4 * spread,
            unrest: (unrest * spread) >> 6,
            level,
        }
    }

    /// Counts have no black, so they all stand for a dark grey.
    #[inline(always)]
    fn brightness<T>(self, expected: i32) -> i32 {
        if is_counts::<T>() { 64 * self.level } else { expected }
    }

    /// No cell is evidence of anything unless its own error exceeds this.
    #[inline(always)]
    pub fn floor<T>(self, expected: i32) -> i32 {
        self.base + ((self.brightness::<T>(expected) * self.slope) >> 12)
    }

    #[inline(always)]
    pub fn limits<T>(self, expected: i32, broad_deviation: i32, fine_deviation: i32) -> Limits {
        let (brightness, floor) = (self.brightness::<T>(expected), self.floor::<T>(expected));
        Limits {
            floor,
            broad: floor + ((broad_deviation * self.broad) >> 6),
            fine: floor + ((fine_deviation * self.fine) >> 6) + self.unrest,
            stark: floor.max(brightness >> 2),
        }
    }
}

/// How the cells of a block learn from this frame.
#[derive(Clone, Copy, Debug)]
pub struct Update {
    /// The cells whose background cannot be seen.
    pub covered: u64,
    /// The rate at which every mean follows the whole picture's gain.
    pub gain: i32,
    /// The rate at which a mean that is not covered follows its own cell. At most `gain`.
    pub mean: i32,
    pub deviation: i32,
    /// In the run's first second nothing tells a passing object from the background, so errors
    /// are capped. A block that warms up later was restless for too long, and takes them all.
    pub is_first: bool,
    pub warming: bool,
    /// An object is in the block, or may be.
    pub guarded: bool,
}

/// A cell's background in this frame's light. A cell that the gain explains shows how far it has
/// followed the gain; of any other, one can only assume that it has.
#[inline(always)]
pub fn lit(value: i32, expected: i32, excess: i32, floor: i32) -> i32 {
    if excess.abs() <= floor { value - excess } else { expected }
}

impl Update {
    #[inline(always)]
    pub fn mean(self, learned: i32, value: i32, lit: i32, covered: bool) -> i32 {
        let own = if covered { 0 } else { (value - lit) * self.mean };
        learned + (lit - (learned >> FRACTION)) * self.gain + own
    }

    /// Errors are capped, so that what passes by does not dull the cell. Under an object the cap
    /// is low: a faint remnant fades, and anything clear stays until it is absorbed.
    #[inline(always)]
    pub fn deviation(self, learned: i32, error: i32, limit: i32, floor: i32) -> i32 {
        let deviation = learned >> FRACTION;
        let cap = if self.guarded { deviation.max(floor) } else { limit + (limit >> 1) };
        let warming_cap = if self.is_first { floor >> 1 } else { LARGEST };
        let cap = if self.warming { warming_cap } else { cap }.min(LARGEST);
        learned + (error.min(cap) - deviation) * self.deviation
    }
}
