//! Judges a frame as a whole from a lattice of its cells: gain, noise, shake and restarts.

use super::background::Memory;
use super::block::{OLD, SIDE, WARM_UP};
use super::cell::{self, FRACTION, GAIN_ONE, LEVEL, Tolerance, is_counts};
use super::pace::Rates;
use crate::model::motion::Scene;
use crate::model::plane::Plane;
use crate::ops::pixel::Whole;

const LATTICE: u32 = 32;
const PROBES: usize = (LATTICE * LATTICE) as usize;
/// Fewer probes than this say nothing of the gain.
const FEWEST: i32 = 32;
/// A switch moves the gain by this many 1,024ths at once.
const SWITCH_GAIN: i32 = 51;
/// Thousandths of the picture that may still be on the move when it counts as settled.
const SETTLED: i32 = 300;
/// Milliseconds after which a picture that will not settle is learned as it is.
const PATIENCE: i32 = 10_000;

/// What the blocks need to know of the whole frame, and what the next survey needs of this one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Survey {
    pub gain: i32,
    /// The factor on the rate of the means, in 1,024ths: they hurry after a gain.
    pub haste: i32,
    /// What stands for one 8-bit level.
    pub level: i32,
    /// The factor on all limits, in 64ths, while the whole picture is noisier than it was.
    pub noise: i32,
    /// The error that goes with contrast, in 128ths of it.
    pub shake: i32,
    /// Milliseconds since the last restart: 0 restarts every block.
    pub age: i32,
    /// Milliseconds since the picture was last settled, or since the first frame.
    unsettled: i32,
    /// 1 from a restart until the picture has settled, but not at the start.
    restarting: i32,
    /// Short running means of the relative gain and of the tilt, with 8 more bits.
    recent_gain: i32,
    recent_tilt: i32,
}

#[derive(Clone, Copy, Default)]
struct Probe {
    value: i32,
    mean: i32,
    deviation: i32,
    contrast: i32,
    watched: bool,
    /// Watched, and free of objects in the frame before.
    calm: bool,
}

/// Counts of probes. All but `anywhere` are among the watched.
#[derive(Default)]
struct Tally {
    watched: i32,
    /// Those that differ from the background as it was.
    differing: i32,
    anywhere: i32,
    /// Those that the gain does not explain, and those that it is far from explaining.
    unexplained: i32,
    moving: i32,
    /// Those brighter than gain and shake explain, less those darker. For counts, plus those.
    tilt: i32,
}

impl Survey {
    /// The survey of `picture`, given that of the frame before in `memory`.
    #[inline(always)]
    pub fn take<T: Whole>(
        memory: &Memory,
        picture: Plane<T>,
        watched: Option<Plane<u8>>,
        rates: &Rates,
    ) -> (Self, Scene) {
        if rates.first != 0 {
            return (Self::default(), Scene::default());
        }
        let probes = probe(memory, picture, watched);
        let mut survey =
            Self { gain: gain::<T>(&probes), level: level::<T>(&probes), ..memory.survey };
        let tally = survey.compare::<T>(&probes, rates);
        let changed = survey.settle::<T>(&tally, rates);
        (survey, Scene { changed: changed as u32, restarting: survey.restarting != 0 })
    }

    /// Sets the noise and the shake.
    #[inline(always)]
    fn compare<T: Whole>(&mut self, probes: &[Probe; PROBES], rates: &Rates) -> Tally {
        let tolerance = Tolerance::new(rates.floor, rates.spread, self.level, 0, 0);
        let judge = |probe: &Probe| {
            let expected = cell::relit::<T>(probe.mean, self.gain);
            let excess = cell::excess::<T>(probe.value, probe.mean, expected);
            (excess, tolerance.limits::<T>(expected, probe.deviation, 0))
        };
        let noise = quantile(probes, 3, 8, |probe| {
            let (excess, limits) = judge(probe);
            ((excess.abs() * 64 / limits.broad).min(255), probe.calm.into())
        });
        let shake = quantile(probes, 2, 8, |probe| {
            let share = judge(probe).0.abs() * 128 / (probe.contrast + self.level);
            (share.min(255), i32::from(probe.calm) * (probe.contrast - 4 * self.level).max(0))
        });
        let shake = (shake - 13).max(0);
        let mut tally = Tally::default();
        for probe in probes {
            let (excess, limits) = judge(probe);
            let differs = i32::from((probe.value - probe.mean).abs() > limits.broad);
            let beyond_shake = excess.abs() > limits.broad + ((probe.contrast * shake) >> 6);
            let side = if is_counts::<T>() { 1 } else { excess.signum() };
            let watched = i32::from(probe.watched);
            tally.anywhere += differs;
            tally.watched += watched;
            tally.differing += watched * differs;
            tally.unexplained += watched * i32::from(excess.abs() > limits.broad);
            tally.moving += watched * i32::from(excess.abs() > 2 * limits.floor);
            tally.tilt += watched * side * i32::from(beyond_shake);
        }
        (self.noise, self.shake) = ((noise * 5 / 2).clamp(64, 128), shake);
        tally
    }

    /// Decides on a restart, and returns the thousandths of the picture that have changed.
    fn settle<T>(&mut self, tally: &Tally, rates: &Rates) -> i32 {
        let share = |count: i32| count * 1000 / tally.watched.max(1);
        let most = |count: i32| share(count) > Scene::MOST as i32;
        let gain = if is_counts::<T>() { self.gain * 16 / self.level } else { self.gain };
        let (gain, tilt) = (gain.clamp(-4 * GAIN_ONE, 4 * GAIN_ONE), share(tally.tilt));
        let (jump, swing) = (gain - (self.recent_gain >> 8), tilt - (self.recent_tilt >> 8));

        // A lamp moves the gain, and its own surroundings further the same way. An exposure
        // control answers an object by moving the gain the other way.
        let along = if is_counts::<T>() { swing } else { swing * jump.signum() };
        let switched = jump.abs() > SWITCH_GAIN && along > Scene::SWITCHED as i32;
        let (now, before) = (GAIN_ONE + gain, GAIN_ONE + gain - jump);
        let leapt =
            !is_counts::<T>() && 5 * now.max(before) > 7 * now.min(before) && most(tally.differing);
        let upset = if self.age >= WARM_UP {
            self.unsettled = 0;
            switched || leapt || most(tally.unexplained)
        } else {
            self.unsettled = (self.unsettled + rates.tick).min(OLD);
            let moving = self.restarting != 0 && share(tally.moving) > SETTLED;
            self.unsettled < PATIENCE && (switched || leapt || moving)
        };
        // One person can fill a small watched window, so the masked rest must bear it out.
        let widely = 2 * tally.watched > PROBES as i32 || 4 * tally.anywhere > PROBES as i32;

        if upset && widely {
            self.restarting |= i32::from(self.age >= WARM_UP);
            (self.age, self.recent_gain, self.recent_tilt) = (0, 0, 0);
            return share(tally.differing.max(tally.unexplained)).max(along.min(1000));
        }
        self.age = (self.age + rates.tick).min(OLD);
        self.restarting &= i32::from(self.age < WARM_UP);
        self.recent_gain += (jump * rates.recent) >> (FRACTION - 8);
        self.recent_tilt += (swing * rates.recent) >> (FRACTION - 8);
        self.haste = GAIN_ONE + 20 * gain.abs();
        share(tally.unexplained)
    }
}

#[inline(always)]
fn probe<T: Whole>(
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
        };
    }
    probes
}

/// The median gain. Levels near black or white cannot follow it, and have no say.
#[inline(always)]
fn gain<T>(probes: &[Probe; PROBES]) -> i32 {
    let usable = |probe: &Probe| {
        let follows = is_counts::<T>() || (10 * LEVEL..245 * LEVEL).contains(&probe.mean);
        i32::from(probe.calm && follows)
    };
    if probes.iter().map(usable).sum::<i32>() < FEWEST {
        0
    } else if is_counts::<T>() {
        let offset = |probe: &Probe| (probe.value - probe.mean + (1 << 18), usable(probe));
        quantile(probes, 2, 19, offset) - (1 << 18)
    } else {
        let ratio = |probe: &Probe| (probe.value * GAIN_ONE + probe.mean / 2) / probe.mean.max(1);
        quantile(probes, 2, 12, |probe| (ratio(probe).min(4095), usable(probe))) - GAIN_ONE
    }
}

/// Counts have no known scale, so their level is the sensor's noise, and at least two counts.
#[inline(always)]
fn level<T>(probes: &[Probe; PROBES]) -> i32 {
    if is_counts::<T>() {
        quantile(probes, 2, 10, |probe| (probe.deviation.min(1023), probe.calm.into())).max(8)
    } else {
        LEVEL
    }
}

/// The least value that `quarters` of the weight do not exceed. `measure` gives a probe's value,
/// which has `bits` bits, and its weight.
#[inline(always)]
fn quantile(
    probes: &[Probe; PROBES],
    quarters: i32,
    bits: u32,
    measure: impl Fn(&Probe) -> (i32, i32),
) -> i32 {
    let (mut values, mut weights) = ([0; PROBES], [0; PROBES]);
    for (index, probe) in probes.iter().enumerate() {
        (values[index], weights[index]) = measure(probe);
    }
    let wanted = weights.iter().sum::<i32>() * quarters;
    let mut found = 0;
    for bit in (0..bits).rev() {
        let trial = found | 1 << bit;
        let mut below = 0;
        for (&value, &weight) in values.iter().zip(&weights) {
            below += if value < trial { weight } else { 0 };
        }
        if 4 * below < wanted {
            found = trial;
        }
    }
    found
}
