//! Exact sums over whole-numbered pixels, and the statistics that follow from them.

use crate::model::geometry::Point;
use crate::model::measurement::ZoneStatistics;
use crate::ops::cuda::plain_data;

plain_data! {
    /// What one pass learns of some pixels. Mirrors `Moments` in `kernels/statistics.cu`.
    pub struct Moments {
        pub count: u64,
        pub sum: u64,
        pub squares: u64,
        /// The least [`rank`] of any pixel.
        pub lowest: u64,
        /// The least [`rank`] of any pixel's complement.
        pub highest: u64,
    }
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

    /// The deviation is that of the population. `None` without pixels.
    pub fn statistics(self) -> Option<ZoneStatistics> {
        (self.count > 0).then(|| {
            let count = self.count as f64;
            let spread = u128::from(self.count) * u128::from(self.squares)
                - u128::from(self.sum) * u128::from(self.sum);
            let (lowest, highest) = (unrank(self.lowest), unrank(self.highest));
            ZoneStatistics {
                mean: self.sum as f64 / count,
                deviation: (spread as f64).sqrt() / count,
                minimum: (lowest.0 as u16, lowest.1),
                maximum: (!highest.0 as u16, highest.1),
            }
        })
    }
}
