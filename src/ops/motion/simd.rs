//! One step of one block, as branch-free loops that compile to AVX2 or NEON.
#![allow(clippy::needless_range_loop, reason = "each loop is one vector operation over a block")]

use bytemuck::{cast_slice, pod_read_unaligned};
use multiversion::multiversion;

use super::block::{
    self, BITS, Block, CELLS, Cells, Evidence, FIRST_COLUMN, Memory, Neighbourhood, PIXELS, SIDE,
    set_of,
};
use super::cell::{self, Errors, FRACTION};
use super::rates::Rates;
use super::walk::{Frame, Path, View};
use crate::model::motion::Scene;
use crate::model::plane::{Plane, PlaneMut};
use crate::ops::pixel::Whole;

const WIDTH: usize = PIXELS as usize;
const LAST_COLUMN: u64 = FIRST_COLUMN << 7;
#[multiversion(targets("x86_64+avx2+popcnt"))]
pub fn step<T: Whole>(
    memory: &mut Memory,
    frame: &Frame<T>,
    rates: &Rates,
    marks: PlaneMut<u8>,
) -> Scene {
    memory.walk::<T, Simd>(frame, rates, marks)
}

struct Simd;

impl Path for Simd {
    #[inline(always)]
    fn step<T: Whole>(view: &View<T>, block: &mut Block, cells: &mut Cells) {
        let (seen, watched) = load(view);
        let learns = block.learns(view.rates);
        let colours = view.colours();
        let recoloured = view.recoloured(&colours, &seen, cells) & watched;
        if !learns
            && !block::may_be_object::<Self>(odd(view, block, cells, &seen) & watched | recoloured)
        {
            return block.record(0, 0, view.rates);
        }
        let mut values = seen;
        let mut expected = [0; CELLS];
        for at in 0..CELLS {
            expected[at] = cell::relit::<T>(cells.mean[at] >> FRACTION, view.global.gain);
        }
        if watched != u64::MAX {
            let watched = members(watched);
            for at in 0..CELLS {
                values[at] = if watched[at] != 0 { values[at] } else { expected[at] };
            }
        }

        let (mut excess, mut value_sum, mut mean_sum) = ([0; CELLS], 0, 0);
        for at in 0..CELLS {
            let mean = cells.mean[at] >> FRACTION;
            excess[at] = cell::excess::<T>(values[at], mean, expected[at]);
            value_sum += values[at];
            mean_sum += mean;
        }
        let gain = block::gain::<T>(value_sum, mean_sum);
        let broad = smooth(&excess);

        let mut evidence = Evidence { watched, recoloured, ..Evidence::default() };
        let mut fine = [0; CELLS];
        for at in 0..CELLS {
            let mean = cells.mean[at] >> FRACTION;
            fine[at] = (values[at] - cell::relit::<T>(mean, gain)).abs();
        }
        if learns {
            let (mut contrast, mut unrest) = (0, 0);
            for at in 0..CELLS {
                contrast += ((cells.mean[at] >> FRACTION) - (mean_sum >> 6)).abs();
                unrest += cells.fine_deviation[at] >> FRACTION;
            }
            (block.contrast, block.unrest) = (contrast >> 6, unrest >> 6);
        }

        let tolerance = block.tolerance(view.global, view.rates);
        let (mut floors, mut broad_limits, mut fine_limits) = ([0; CELLS], [0; CELLS], [0; CELLS]);
        for half in [0, 32] {
            let (mut unexplained, mut shifted, mut stark) = (0, 0, 0);
            for at in half..half + 32 {
                let errors = Errors { own: excess[at].abs(), broad: broad[at], fine: fine[at] };
                let limits = tolerance.limits::<T>(
                    expected[at],
                    cells.broad_deviation[at] >> FRACTION,
                    cells.fine_deviation[at] >> FRACTION,
                );
                unexplained |= BITS[at] * u32::from(limits.is_unexplained(errors));
                shifted |= BITS[at] * u32::from(limits.is_shifted(errors));
                stark |= BITS[at] * u32::from(limits.is_stark(errors));
                (floors[at], broad_limits[at], fine_limits[at]) =
                    (limits.floor, limits.broad, limits.fine);
            }
            evidence.unexplained |= u64::from(unexplained) << half;
            evidence.shifted |= u64::from(shifted) << half;
            evidence.stark |= u64::from(stark) << half;
        }
        // The sums only serve to discount these two sets, and most blocks have neither.
        if evidence.shifted | evidence.stark != 0 {
            for at in 0..CELLS {
                evidence.own_error += excess[at].abs();
                evidence.fine_error += fine[at];
                evidence.texture += (values[at] - (value_sum >> 6)).abs();
            }
        }
        let update = block.decide::<Self>(&evidence, view.nearby(), view.global, view.rates);
        view.describe::<Self>(block, cells, &values, &excess, &colours, recoloured);
        if !learns {
            return;
        }

        view.remember::<Self>(block, cells, (&seen, watched), &colours, update);
        let covered = members(update.covered);
        for at in 0..CELLS {
            let lit = cell::lit(values[at], expected[at], excess[at], floors[at]);
            cells.mean[at] = update.mean(cells.mean[at], seen[at], lit, covered[at] != 0);
            cells.broad_deviation[at] = update.deviation(
                cells.broad_deviation[at],
                broad[at],
                broad_limits[at],
                floors[at],
            );
            cells.fine_deviation[at] =
                update.deviation(cells.fine_deviation[at], fine[at], fine_limits[at], floors[at]);
        }
    }
}

/// The cells whose own error exceeds their floor. Most blocks of most frames have next to none.
#[inline(always)]
fn odd<T: Whole>(view: &View<T>, block: &Block, cells: &Cells, seen: &[i32; CELLS]) -> u64 {
    let tolerance = block.tolerance(view.global, view.rates);
    set_of(|at| {
        let mean = cells.mean[at] >> FRACTION;
        let expected = cell::relit::<T>(mean, view.global.gain);
        cell::excess::<T>(seen[at], mean, expected).abs() > tolerance.floor::<T>(expected)
    })
}

impl Neighbourhood for Simd {
    /// Adds up all 64 neighbourhoods at once, one binary digit to a word.
    #[inline(always)]
    fn at_least(set: u64, least: u32) -> u64 {
        if set == 0 {
            return 0;
        }
        let add = |a: u64, b: u64, c: u64| (a ^ b ^ c, a & b | c & (a ^ b));
        let down = |set: u64| add(set << 8 | set & 0xff, set, set >> 8 | set & 0xff << 56);
        let left = set << 1 & !FIRST_COLUMN | set & FIRST_COLUMN;
        let right = set >> 1 & !LAST_COLUMN | set & LAST_COLUMN;
        let (ones, twos) = add(left, set, right);
        let ((one, two), (other_two, four)) = (down(ones), down(twos));
        match least {
            1 => one | two | other_two | four,
            4 => four | two & other_two,
            5 => four & (one | two | other_two) | one & two & other_two,
            _ => unreachable!("the model asks for no other count"),
        }
    }
}

/// Not 0 for each cell in `set`.
#[inline(always)]
fn members(set: u64) -> [u32; CELLS] {
    let mut members = BITS;
    members[..32].iter_mut().for_each(|bit| *bit &= set as u32);
    members[32..].iter_mut().for_each(|bit| *bit &= (set >> 32) as u32);
    members
}

/// The values of a block's cells, and those that are watched.
#[inline(always)]
fn load<T: Whole>(view: &View<T>) -> ([i32; CELLS], u64) {
    let size = view.frame.luma.size;
    if view.left + PIXELS > size.width {
        return (view.values(), view.watched_cells());
    }
    let [upper, lower] = lines(view, view.frame.luma);
    let mut values = [0; CELLS];
    for at in 0..CELLS {
        values[at] = cell::value_of::<T>(pair(&upper, at) + pair(&lower, at));
    }
    let rows = (size.height - view.top).div_ceil(2).min(SIDE as u32);
    let mut watched = u64::MAX >> (64 - 8 * rows);
    if let Some(mask) = view.frame.watched {
        let [upper, lower] = lines(view, mask);
        let mut hidden = [0; 2 * CELLS];
        for at in 0..2 * CELLS {
            hidden[at] = u8::from(upper[at].min(lower[at]) == 0);
        }
        watched &= set_of(|at| pair(&hidden, at) == 0);
    }
    (values, watched)
}

/// The upper and the lower pixels of the cells, in a block that has its full width.
#[inline(always)]
fn lines<T, U: Whole>(view: &View<T>, plane: Plane<U>) -> [[U; 2 * CELLS]; 2] {
    let mut lines = [[U::default(); 2 * CELLS]; 2];
    let last = (plane.size.height - 1 - view.top).min(PIXELS - 1) as usize * plane.stride;
    let pixels =
        &plane.data[view.top as usize * plane.stride + view.left as usize..][..last + WIDTH];
    for y in 0..WIDTH {
        let line = &pixels[(y * plane.stride).min(last)..][..WIDTH];
        lines[y % 2][y / 2 * WIDTH..][..WIDTH].copy_from_slice(line);
    }
    lines
}

/// The sum of a cell's two pixels in one of [`lines`]. Read as one word, they need no shuffles.
#[inline(always)]
fn pair<T: Whole>(line: &[T; 2 * CELLS], at: usize) -> u32 {
    let bits = 8 * size_of::<T>();
    let both = match cell::is_counts::<T>() {
        true => pod_read_unaligned(cast_slice(&line[2 * at..][..2])),
        false => u32::from(pod_read_unaligned::<u16>(cast_slice(&line[2 * at..][..2]))),
    };
    (both >> bits) + (both & T::MAX.widen())
}

/// The broad errors that go with `excess`.
#[inline(always)]
fn smooth(excess: &[i32; CELLS]) -> [i32; CELLS] {
    let mut tall = [0; CELLS + 2 * SIDE];
    tall[..SIDE].copy_from_slice(&excess[..SIDE]);
    tall[SIDE..][..CELLS].copy_from_slice(excess);
    tall[SIDE + CELLS..].copy_from_slice(&excess[CELLS - SIDE..]);
    let mut columns = [0; CELLS + 2];
    for at in 0..CELLS {
        columns[at + 1] = tall[at] + tall[at + SIDE] + tall[at + 2 * SIDE];
    }
    let (first, last) = (members(FIRST_COLUMN), members(LAST_COLUMN));
    let mut broad = [0; CELLS];
    for at in 0..CELLS {
        let (left, own, right) = (columns[at], columns[at + 1], columns[at + 2]);
        let left = if first[at] != 0 { own } else { left };
        let right = if last[at] != 0 { own } else { right };
        broad[at] = cell::ninth(left + own + right);
    }
    broad
}
