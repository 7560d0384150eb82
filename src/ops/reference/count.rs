//! Counts the pixels in a range.

use std::ops::RangeInclusive;

use super::watched;
use crate::model::geometry::Grid;
use crate::model::plane::Plane;
use crate::ops::pixel::Sample;

/// Writes a count for each tile, row by row.
pub fn count_tiles<T: Sample>(
    plane: Plane<T>,
    mask: Option<Plane<u8>>,
    range: RangeInclusive<T>,
    tile: u32,
    counts: &mut [u32],
) {
    let columns = Grid { size: plane.size, tile }.columns();
    counts.fill(0);
    for (value, at) in watched(plane, mask) {
        counts[(at.y / tile * columns + at.x / tile) as usize] += u32::from(range.contains(&value));
    }
}
