//! Means, deviations and extremes under a mask.

use std::iter;

use multiversion::multiversion;

use crate::model::measurement::ZoneStatistics;
use crate::model::plane::Plane;
use crate::ops::moments::{Moments, RealMoments, rank, real_key};
use crate::ops::pixel::Whole;

/// Of the pixels where `mask` is not 0, and `None` if there are none.
pub fn statistics<T: Whole>(plane: Plane<T>, mask: Option<Plane<u8>>) -> Option<ZoneStatistics> {
    moments(plane, mask).statistics()
}

#[multiversion(targets("x86_64+avx2"))]
pub fn moments<T: Whole>(plane: Plane<T>, mask: Option<Plane<u8>>) -> Moments {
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
    moments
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

/// Of the pixels that are numbers, where `mask` is not 0.
#[multiversion(targets("x86_64+avx2"))]
pub fn real_moments(plane: Plane<f32>, mask: Option<Plane<u8>>) -> RealMoments {
    let mut moments = RealMoments::EMPTY;
    // What is left out becomes NaN, so that the loops have one kind of gap.
    let mut masked = Vec::new();
    for y in 0..plane.size.height {
        let mut row = plane.row(y);
        if let Some(mask) = mask {
            let pixels = iter::zip(row, mask.row(y));
            masked.clear();
            masked.extend(pixels.map(|(&value, &on)| if on != 0 { value } else { f32::NAN }));
            row = &masked;
        }
        add_real_row(&mut moments, y, row);
    }
    moments
}

#[inline(always)]
fn add_real_row(moments: &mut RealMoments, y: u32, row: &[f32]) {
    let (mut count, mut low, mut high) = (0u32, u32::MAX, u32::MAX);
    for &value in row {
        let gap = if value.is_nan() { u32::MAX } else { 0 };
        count = count.wrapping_add(!gap & 1);
        low = low.min(real_key(value) | gap);
        high = high.min(!real_key(value) | gap);
    }
    if count == 0 {
        return;
    }
    let first = |key: u32, wanted: u32, best: u64| {
        let column = || row.iter().position(|&value| real_key(value) == wanted);
        (rank(key, 0, y) < best).then(column).flatten().map_or(best, |x| rank(key, x as u32, y))
    };
    let mean = add_numbers(row, |value| value) / f64::from(count);
    *moments = moments.merge(RealMoments {
        count: count.into(),
        mean,
        spread: add_numbers(row, |value| (value - mean) * (value - mean)),
        lowest: first(low, low, moments.lowest),
        highest: first(high, !high, moments.highest),
    });
}

/// Keeps a sum for each lane, because the compiler may not reorder one.
#[inline(always)]
fn add_numbers(row: &[f32], term: impl Fn(f64) -> f64) -> f64 {
    let term = |value: f32| if value.is_nan() { 0.0 } else { term(value.into()) };
    let (groups, rest) = row.as_chunks::<8>();
    let mut sums = [0.0; 8];
    for group in groups {
        iter::zip(&mut sums, group).for_each(|(sum, &value)| *sum += term(value));
    }
    sums.into_iter().chain(rest.iter().map(|&value| term(value))).sum()
}
