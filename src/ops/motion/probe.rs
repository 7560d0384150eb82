//! A lattice of cells that stands for the whole frame, and robust statistics of it.

use super::block::{Memory, STILL};
use super::cell::{self, FRACTION, GAIN_ONE, LEVEL, is_counts};
use super::chroma;
use super::walk::Frame;
use crate::ops::cpu::prefetch::prefetch;
use crate::ops::pixel::Whole;

const LATTICE: u32 = 32;
/// The memory of a probe is asked for this many probes before.
const AHEAD: u32 = 8;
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
    /// That object counted, and was solid there.
    pub covered: bool,
    /// Its block has just changed.
    pub changing: bool,
    /// Cb and Cr, and how far each is from the background's.
    pub colour: [i32; 2],
    pub tint: [i32; 2],
}

/// How many of the picture's 4x4 parts have a busy probe.
#[inline(always)]
pub fn busy_parts(probes: &[Probe; PROBES]) -> i32 {
    let part = |index: u32| index / LATTICE / 8 * 4 + index % LATTICE / 8;
    let bits = (0..).zip(probes).map(|(index, probe)| u32::from(probe.busy) << part(index));
    bits.fold(0, |set, bit| set | bit).count_ones() as i32
}

#[inline(always)]
pub fn read<T: Whole>(memory: &Memory, frame: &Frame<T>) -> [Probe; PROBES] {
    let place = |index: u32, pixels: u32| (2 * index + 1) * pixels.div_ceil(2) / (2 * LATTICE);
    let cell_of = |index: u32| {
        let size = frame.luma.size;
        (place(index % LATTICE, size.width), place(index / LATTICE % LATTICE, size.height))
    };
    let mut probes = [Probe::default(); PROBES];
    for (index, probe) in (0..).zip(&mut probes) {
        // The decoder has pushed the background out of the cache.
        let (column, row) = cell_of(index + AHEAD);
        let (block, at) = memory.locate(column, row);
        let cells = &memory.cells[block];
        for plane in [&cells.mean, &cells.broad_deviation, &cells.fine_deviation] {
            prefetch(&plane[at..=at], 0);
        }
        prefetch(cells.chroma.mean.as_flattened(), 0);

        let (column, row) = cell_of(index);
        let (block, at) = memory.locate(column, row);
        let (block, cells) = (&memory.blocks[block], &memory.cells[block]);
        let watched = cell::is_watched(frame.watched, column, row);
        let colour =
            frame.chroma.as_ref().map_or([0; 2], |planes| chroma::read(planes, column, row));
        let tint = |plane: usize| {
            colour[plane] - (cells.chroma.mean[plane][chroma::sample_of(at)] >> FRACTION)
        };
        *probe = Probe {
            value: cell::read(frame.luma, column, row),
            mean: cells.mean[at] >> FRACTION,
            deviation: cells.broad_deviation[at].max(cells.fine_deviation[at]) >> FRACTION,
            contrast: block.contrast,
            watched,
            calm: watched && block.foreground >> at & 1 == 0,
            busy: block.foreground != 0,
            covered: block.verdict.counts() && block.solid >= 12,
            changing: block.still <= STILL / 2,
            colour,
            tint: [tint(0), tint(1)],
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

/// Whether one of the picture's four edges shows its texture unchanged. Then neither the camera
/// nor its exposure has moved, whatever fills the rest.
pub fn is_anchored(probes: &[Probe; PROBES], level: i32, is_same: impl Fn(&Probe) -> bool) -> bool {
    let last = LATTICE as usize - 1;
    [(0, 1), (last * (last + 1), 1), (0, last + 1), (last, last + 1)].into_iter().any(
        |(first, step)| {
            let line = || probes[first..].iter().step_by(step).take(last + 1);
            let same = line().filter(|probe| is_same(probe));
            let textured = line().filter(|probe| is_same(probe) && probe.contrast >= 3 * level);
            same.count() >= 28 && textured.count() >= 12
        },
    )
}

/// The median change of Cb and Cr, and the usual error that is left after it. All are whole levels.
#[inline(always)]
pub fn tint(probes: &[Probe; PROBES]) -> ([i32; 2], i32) {
    let mut tint = [0; 2];
    for (plane, tint) in tint.iter_mut().enumerate() {
        let change =
            |probe: &Probe| (probe.tint[plane] + 32 * LEVEL + LEVEL / 2, LEVEL, probe.calm.into());
        *tint = (quantile(probes, 2, 6, change) - 32) * LEVEL;
    }
    let error = |probe: &Probe| (probe.tint[0] - tint[0]).abs() + (probe.tint[1] - tint[1]).abs();
    (tint, quantile(probes, 3, 5, |probe| (error(probe), LEVEL, probe.calm.into())) * LEVEL)
}

#[inline(always)]
pub fn count(probes: &[Probe; PROBES], is_so: impl Fn(&Probe) -> bool) -> i32 {
    probes.iter().map(|probe| i32::from(is_so(probe))).sum()
}

/// The median deviation.
#[inline(always)]
pub fn grain(probes: &[Probe; PROBES]) -> i32 {
    quantile(probes, 2, 10, |probe| (probe.deviation, 1, probe.calm.into()))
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
