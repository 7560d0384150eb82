//! Counts the pixels in a range: down the columns in byte counters, then across each tile.

use std::iter::zip;
use std::ops::RangeInclusive;

use multiversion::multiversion;

use super::prefetch::{LINE, prefetch};
use crate::model::geometry::Grid;
use crate::model::plane::Plane;
use crate::ops::pixel::Sample;

/// Columns counted at once. Their counters live on the stack.
const STRIP: usize = 4096;
/// Rows that a byte can count.
const BAND: usize = u8::MAX as usize;
const ROWS_AHEAD: usize = 2;

/// Writes a count for each tile, row by row, of the pixels in `range` where `mask` is not 0.
#[multiversion(targets("x86_64+avx2"))]
pub fn count_tiles<T: Sample>(
    plane: Plane<T>,
    mask: Option<Plane<u8>>,
    range: RangeInclusive<T>,
    tile: u32,
    counts: &mut [u32],
) {
    let grid = Grid { size: plane.size, tile };
    assert_eq!(counts.len(), grid.tiles());
    let (low, high) = range.into_inner();
    let width = plane.size.width as usize;
    let mut counters = [0u8; STRIP];
    counts.fill(0);
    for (row, counts) in counts.chunks_mut(grid.columns() as usize).enumerate() {
        let top = row as u32 * tile;
        let bottom = top + tile.min(plane.size.height - top);
        for band in (top..bottom).step_by(BAND) {
            for left in (0..width).step_by(STRIP) {
                let counters = &mut counters[..STRIP.min(width - left)];
                counters.fill(0);
                for y in band..bottom.min(band + BAND as u32) {
                    let values = &plane.row(y)[left..][..counters.len()];
                    let mask = mask.map(|mask| &mask.row(y)[left..][..counters.len()]);
                    add_row(counters, values, mask, [low, high], ROWS_AHEAD * plane.stride);
                }
                add_across(counters, left, tile as usize, counts);
            }
        }
    }
}

/// Meanwhile asks for the pixels that lie `ahead`, whose fetch takes longer than the counting.
#[inline(always)]
fn add_row<T: Sample>(
    counters: &mut [u8],
    values: &[T],
    mask: Option<&[u8]>,
    [low, high]: [T; 2],
    ahead: usize,
) {
    let inside = |value: T| (low <= value) & (value <= high);
    if let Some(mask) = mask {
        for (n, (&value, &on)) in zip(counters, zip(values, mask)) {
            *n = n.wrapping_add((inside(value) & (on != 0)).into());
        }
        return;
    }
    let ((groups, rest), (lines, last)) =
        (counters.as_chunks_mut::<LINE>(), values.as_chunks::<LINE>());
    for (group, line) in zip(groups, lines) {
        prefetch(line, ahead);
        let line = *line;
        for at in 0..LINE {
            group[at] = group[at].wrapping_add(inside(line[at]).into());
        }
    }
    zip(rest, last).for_each(|(n, &value)| *n = n.wrapping_add(inside(value).into()));
}

/// Adds the counters of the columns from `left` on to the counts of their tiles.
#[inline(always)]
fn add_across(counters: &[u8], left: usize, tile: usize, counts: &mut [u32]) {
    let (first, rest) = counters.split_at(counters.len().min(tile - left % tile));
    counts[left / tile] += total(first);
    for (count, columns) in counts[left / tile + 1..].iter_mut().zip(rest.chunks(tile)) {
        *count += total(columns);
    }
}

#[inline(always)]
fn total(counters: &[u8]) -> u32 {
    let sum = |bytes: &[u8]| bytes.iter().fold(0u32, |sum, &n| sum.wrapping_add(n.into()));
    // Sixteen bytes add up in one instruction.
    let (sixteens, rest) = counters.as_chunks::<16>();
    sixteens.iter().map(|bytes| sum(bytes)).sum::<u32>() + sum(rest)
}
