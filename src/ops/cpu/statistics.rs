//! Means, deviations and extremes under a mask.

use std::iter;

use multiversion::multiversion;

use crate::model::measurement::ZoneStatistics;
use crate::model::plane::Plane;
use crate::ops::moments::{Moments, rank};
use crate::ops::pixel::Whole;

/// Of the pixels where `mask` is not 0, and `None` if there are none.
#[multiversion(targets("x86_64+avx2"))]
pub fn statistics<T: Whole>(plane: Plane<T>, mask: Option<Plane<u8>>) -> Option<ZoneStatistics> {
    let mut moments = Moments::EMPTY;
    for y in 0..plane.size.height {
        let values = plane.row(y).iter().copied();
        match mask {
            None => add_row(&mut moments, y, values.map(|value| (value, true))),
            Some(mask) => {
                add_row(&mut moments, y, iter::zip(values, mask.row(y).iter().map(|&on| on != 0)));
            }
        }
    }
    moments.statistics()
}

#[inline(always)]
fn add_row<T: Whole>(
    moments: &mut Moments,
    y: u32,
    pixels: impl Iterator<Item = (T, bool)> + Clone,
) {
    // Each loop keeps to one width of integer, so that it fills whole vectors.
    let (mut low, mut high) = (T::MAX, T::default());
    for (value, on) in pixels.clone() {
        low = low.min(if on { value } else { T::MAX });
        high = high.max(if on { value } else { T::default() });
    }
    // No sum can wrap within a row: a square is added as its two halves.
    let (mut count, mut sum, mut lower, mut upper) = (0u32, 0u32, 0u32, 0u32);
    for (value, on) in pixels.clone() {
        let value = if on { value.widen() } else { 0 };
        let square = value.wrapping_mul(value);
        count = count.wrapping_add(on.into());
        sum = sum.wrapping_add(value);
        lower = lower.wrapping_add(square & 0xffff);
        upper = upper.wrapping_add(square >> 16);
    }
    if count == 0 {
        return;
    }
    moments.count += u64::from(count);
    moments.sum += u64::from(sum);
    moments.squares += u64::from(lower) + (u64::from(upper) << 16);
    for (best, value, key) in
        [(&mut moments.lowest, low, low.widen()), (&mut moments.highest, high, !high.widen())]
    {
        if rank(key, 0, y) < *best
            && let Some(x) = pixels.clone().position(|pixel| pixel == (value, true))
        {
            *best = rank(key, x as u32, y);
        }
    }
}
