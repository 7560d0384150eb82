//! Sums over pixels, and the statistics that follow from them.

use bytemuck::{Pod, Zeroable};

use super::pixel::Whole;
use crate::model::geometry::Point;
use crate::model::measurement::ZoneStatistics;

/// What [`Stream::statistics`](crate::ops::Stream::statistics) finds.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Statistics<T> {
    /// How many pixels were measured, at least 1.
    pub count: u64,
    /// NaN if a pixel is infinite.
    pub mean: f64,
    /// The standard deviation of the population. NaN if a pixel is infinite.
    pub deviation: f64,
    /// The least value.
    pub minimum: T,
    /// The first pixel in row order that has it, counted from the corner of the view.
    pub minimum_at: Point,
    /// The greatest value.
    pub maximum: T,
    /// The first pixel in row order that has it, counted from the corner of the view.
    pub maximum_at: Point,
}

/// What one pass learns of some pixels. Mirrors `Moments` in `kernels/statistics.cu`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Moments {
    pub count: u64,
    pub sum: u64,
    pub squares: u64,
    /// The least [`rank`] of any pixel.
    pub lowest: u64,
    /// The least [`rank`] of any pixel's complement.
    pub highest: u64,
}

/// Orders pixels by `key`, and then in row order.
pub fn rank(key: u32, x: u32, y: u32) -> u64 {
    u64::from(key) << 32 | u64::from(y << 16 | x)
}

/// The key and the position in a [`rank`].
pub fn unrank(rank: u64) -> (u32, Point) {
    ((rank >> 32) as u32, Point { x: rank as u32 & 0xffff, y: rank as u32 >> 16 })
}

impl Moments {
    pub const EMPTY: Self =
        Self { count: 0, sum: 0, squares: 0, lowest: u64::MAX, highest: u64::MAX };

    pub fn merge(self, other: Self) -> Self {
        Self {
            count: self.count + other.count,
            sum: self.sum + other.sum,
            squares: self.squares + other.squares,
            lowest: self.lowest.min(other.lowest),
            highest: self.highest.min(other.highest),
        }
    }

    /// `None` without pixels.
    pub fn summary<T: Whole>(self) -> Option<Statistics<T>> {
        (self.count > 0).then(|| {
            let spread = u128::from(self.count) * u128::from(self.squares)
                - u128::from(self.sum) * u128::from(self.sum);
            let (lowest, highest) = (unrank(self.lowest), unrank(self.highest));
            Statistics {
                count: self.count,
                mean: self.sum as f64 / self.count as f64,
                deviation: (spread as f64).sqrt() / self.count as f64,
                minimum: T::truncate(lowest.0),
                minimum_at: lowest.1,
                maximum: T::truncate(!highest.0),
                maximum_at: highest.1,
            }
        })
    }

    /// The summary as a rule takes it.
    pub fn statistics(self) -> Option<ZoneStatistics> {
        self.summary().map(|found| ZoneStatistics {
            mean: found.mean,
            deviation: found.deviation,
            minimum: (found.minimum, found.minimum_at),
            maximum: (found.maximum, found.maximum_at),
        })
    }
}

/// [`Moments`] of `f32` pixels, ranked by [`real_key`]. Mirrors `RealMoments` in the kernel.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct RealMoments {
    pub count: u64,
    pub mean: f64,
    /// The sum of the squared distances from the mean.
    pub spread: f64,
    pub lowest: u64,
    pub highest: u64,
}

const SIGN: u32 = 1 << 31;

/// A whole number that is ordered as the values are. Both zeros have the same.
#[inline]
pub fn real_key(value: f32) -> u32 {
    let bits = (value + 0.0).to_bits();
    if bits & SIGN == 0 { bits | SIGN } else { !bits }
}

fn real_value(key: u32) -> f32 {
    f32::from_bits(if key & SIGN == 0 { !key } else { key & !SIGN })
}

impl RealMoments {
    pub const EMPTY: Self =
        Self { count: 0, mean: 0.0, spread: 0.0, lowest: u64::MAX, highest: u64::MAX };

    pub fn merge(self, other: Self) -> Self {
        if other.count == 0 {
            return self;
        }
        let count = self.count + other.count;
        let (distance, share) = (other.mean - self.mean, other.count as f64 / count as f64);
        Self {
            count,
            mean: self.mean + distance * share,
            spread: self.spread + other.spread + distance * distance * share * self.count as f64,
            lowest: self.lowest.min(other.lowest),
            highest: self.highest.min(other.highest),
        }
    }

    /// `None` without pixels.
    pub fn summary(self) -> Option<Statistics<f32>> {
        let (lowest, highest) = (unrank(self.lowest), unrank(self.highest));
        let (minimum, maximum) = (real_value(lowest.0), real_value(!highest.0));
        // What sums make of an infinity depends on their order.
        let finite =
            |value| if minimum.is_finite() && maximum.is_finite() { value } else { f64::NAN };
        (self.count > 0).then(|| Statistics {
            count: self.count,
            mean: finite(self.mean),
            deviation: finite((self.spread.max(0.0) / self.count as f64).sqrt()),
            minimum,
            minimum_at: lowest.1,
            maximum,
            maximum_at: highest.1,
        })
    }
}
