//! A lattice of cells that stands for the whole frame, and robust statistics of it.

use super::block::{Memory, SIDE};
use super::cell::{self, FRACTION, GAIN_ONE, LEVEL, is_counts};
use crate::model::plane::Plane;
use crate::ops::pixel::Whole;

const LATTICE: u32 = 32;
pub const PROBES: usize = (LATTICE * LATTICE) as usize;
/// Fewer probes than this say nothing of the gain.
const FEWEST: i32 = 32;

#[derive(Clone, Copy, Default)]
pub struct Probe {
    pub value: i32,
    pub mean: i32,
    pub deviation: i32,
    pub contrast: i32,
    pub watched: bool,
    /// Watched, and free of objects in the frame before.
    pub calm: bool,
    /// Its block had an object in the frame before.
    pub busy: bool,
}

/// How many of the picture's 4x4 regions have a busy probe.
#[inline(always)]
pub fn busy_regions(probes: &[Probe; PROBES]) -> i32 {
    let region = |index: u32| index / LATTICE / 8 * 4 + index % LATTICE / 8;
    let bits = (0..).zip(probes).map(|(index, probe)| u32::from(probe.busy) << region(index));
    bits.fold(0, |set, bit| set | bit).count_ones() as i32
}

#[inline(always)]
pub fn read<T: Whole>(
    memory: &Memory,
    picture: Plane<T>,
    watched: Option<Plane<u8>>,
) -> [Probe; PROBES] {
    let place = |index: u32, pixels: u32| (2 * index + 1) * pixels.div_ceil(2) / (2 * LATTICE);
    let mut probes = [Probe::default(); PROBES];
    for (index, probe) in (0..).zip(&mut probes) {
        let column = place(index % LATTICE, picture.size.width);
        let row = place(index / LATTICE, picture.size.height);
        let (x, y) = (column as usize, row as usize);
        let (block, at) = (y / SIDE * memory.columns + x / SIDE, y % SIDE * SIDE + x % SIDE);
        let (block, cells) = (&memory.blocks[block], &memory.cells[block]);
        let watched = cell::is_watched(watched, column, row);
        *probe = Probe {
            value: cell::read(picture, column, row),
            mean: cells.mean[at] >> FRACTION,
            deviation: cells.broad_deviation[at].max(cells.fine_deviation[at]) >> FRACTION,
            contrast: block.contrast,
            watched,
            calm: watched && block.foreground >> at & 1 == 0,
            busy: block.foreground != 0,
        };
    }
    probes
}

/// The median gain. Levels near black or white cannot follow it, and have no say.
#[inline(always)]
pub fn gain<T>(probes: &[Probe; PROBES]) -> i32 {
    let usable = |probe: &Probe| {
        let follows = is_counts::<T>() || (10 * LEVEL..245 * LEVEL).contains(&probe.mean);
        i32::from(probe.calm && follows)
    };
    if probes.iter().map(usable).sum::<i32>() < FEWEST {
        0
    } else if is_counts::<T>() {
        let offset = |probe: &Probe| (probe.value - probe.mean + (1 << 18), 1, usable(probe));
        quantile(probes, 2, 19, offset) - (1 << 18)
    } else {
        let ratio =
            |probe: &Probe| (probe.value * GAIN_ONE + probe.mean / 2, probe.mean, usable(probe));
        quantile(probes, 2, 12, ratio) - GAIN_ONE
    }
}

/// Counts have no known scale, so their level is the sensor's noise, and at least two counts.
#[inline(always)]
pub fn level<T>(probes: &[Probe; PROBES]) -> i32 {
    if is_counts::<T>() {
        quantile(probes, 2, 10, |probe| (probe.deviation, 1, probe.calm.into())).max(8)
    } else {
        LEVEL
    }
}

/// The least value of `bits` bits that `quarters` of the weight do not exceed. `measure` gives a
/// probe's value as a dividend and a divisor, since dividing would be slow, and then its weight.
#[inline(always)]
pub fn quantile(
    probes: &[Probe; PROBES],
    quarters: i32,
    bits: u32,
    measure: impl Fn(&Probe) -> (i32, i32, i32),
) -> i32 {
    let (mut dividends, mut divisors, mut weights) = ([0; PROBES], [0; PROBES], [0; PROBES]);
    for (index, probe) in probes.iter().enumerate() {
        (dividends[index], divisors[index], weights[index]) = measure(probe);
    }
    let wanted = weights.iter().sum::<i32>() * quarters;
    let mut found = 0;
    for bit in (0..bits).rev() {
        let trial = found | 1 << bit;
        let mut below = 0;
        for ((&dividend, &divisor), &weight) in dividends.iter().zip(&divisors).zip(&weights) {
            below += if dividend < trial * divisor { weight } else { 0 };
        }
        if 4 * below < wanted {
            found = trial;
        }
    }
    found
}
