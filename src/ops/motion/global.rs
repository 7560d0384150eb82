//! Statistics of a whole frame, from a lattice of its cells: gain, noise, shake and restarts.

use super::block::{GlobalStatistics, Memory, OLD, WARM_UP};
use super::cell::{self, FRACTION, GAIN_ONE, Tolerance, is_counts};
use super::probe::{self, PROBES, Probe, quantile};
use super::rates::Rates;
use crate::model::motion::Scene;
use crate::model::plane::Plane;
use crate::ops::pixel::Whole;

/// A switch moves the gain by this many 1,024ths at once.
const SWITCH_GAIN: i32 = 51;
/// Thousandths of the picture that may still be on the move when it counts as settled.
const SETTLED: i32 = 300;
/// Objects that appear at once in this many of the picture's 4x4 regions, and stay for this many
/// milliseconds, are not real: the camera was knocked or lost its focus.
const SCATTERED: i32 = 10;
const SCATTERED_FOR: i32 = 250;
/// Milliseconds after which a picture that will not settle is learned as it is.
const SETTLE_TIMEOUT: i32 = 10_000;
/// From then on, switches that follow within this many milliseconds are part of the picture.
const FLASHES: i32 = 5_000;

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
    /// Not probes, but the regions with a busy one.
    regions: i32,
}

impl GlobalStatistics {
    /// The statistics of `picture`, given those of the frame before in `memory`.
    #[inline(always)]
    pub fn take<T: Whole>(
        memory: &Memory,
        picture: Plane<T>,
        watched: Option<Plane<u8>>,
        rates: &Rates,
    ) -> (Self, Scene) {
        if rates.elapsed == 0 {
            return (Self::default(), Scene::default());
        }
        let probes = probe::read(memory, picture, watched);
        let mut global = Self {
            gain: probe::gain::<T>(&probes),
            level: probe::level::<T>(&probes),
            ..memory.global
        };
        let tally = global.compare::<T>(&probes, rates);
        let changed = global.settle::<T>(&tally, rates);
        (global, Scene { changed: changed as u32, restarting: global.restarting != 0 })
    }

    /// Sets the noise and the shake.
    #[inline(always)]
    fn compare<T: Whole>(&mut self, probes: &[Probe; PROBES], rates: &Rates) -> Tally {
        let tolerance = Tolerance::new(rates.floor, rates.spread, self.level, 0, 0);
        let error_of = |probe: &Probe| {
            let expected = cell::relit::<T>(probe.mean, self.gain);
            let excess = cell::excess::<T>(probe.value, probe.mean, expected);
            (excess, tolerance.limits::<T>(expected, probe.deviation, 0))
        };
        let noise = quantile(probes, 3, 8, |probe| {
            let (excess, limits) = error_of(probe);
            (excess.abs() * 64, limits.broad, probe.calm.into())
        });
        let shake = quantile(probes, 2, 8, |probe| {
            let weight = i32::from(probe.calm) * (probe.contrast - 4 * self.level).max(0);
            (error_of(probe).0.abs() * 128, probe.contrast + self.level, weight)
        });
        let shake = (shake - 13).max(0);
        let mut tally = Tally { regions: probe::busy_regions(probes), ..Tally::default() };
        for probe in probes {
            let (excess, limits) = error_of(probe);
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
        let scattered = self.is_scattered(tally.regions, rates);
        let upset = if self.age >= WARM_UP {
            let sudden = switched || leapt || scattered;
            let flashing = sudden && self.unsettled >= SETTLE_TIMEOUT;
            self.unsettled = if flashing {
                SETTLE_TIMEOUT + FLASHES
            } else {
                (self.unsettled - rates.tick).max(0)
            };
            !flashing && (sudden || most(tally.unexplained))
        } else {
            let unsettled = self.unsettled + rates.tick;
            self.unsettled =
                if unsettled < SETTLE_TIMEOUT { unsettled } else { SETTLE_TIMEOUT + FLASHES };
            let moving = self.restarting != 0 && share(tally.moving) > SETTLED;
            self.unsettled < SETTLE_TIMEOUT && (switched || leapt || moving)
        };
        // One person can fill a small watched window, so the masked rest must bear it out.
        let widely = 2 * tally.watched > PROBES as i32 || 4 * tally.anywhere > PROBES as i32;

        if upset && widely {
            self.restarting |= i32::from(self.age >= WARM_UP);
            (self.age, self.recent_gain, self.recent_tilt) = (0, 0, 0);
            let regions = if scattered { tally.regions * 1000 / 16 } else { 0 };
            return share(tally.differing.max(tally.unexplained)).max(along.min(1000)).max(regions);
        }
        self.age = (self.age + rates.tick).min(OLD);
        self.restarting &= i32::from(self.age < WARM_UP);
        self.recent_gain += (jump * rates.recent) >> (FRACTION - 8);
        self.recent_tilt += (swing * rates.recent) >> (FRACTION - 8);
        self.haste = GAIN_ONE + 20 * gain.abs();
        share(tally.unexplained)
    }

    fn is_scattered(&mut self, regions: i32, rates: &Rates) -> bool {
        let rise = (regions << 8) - self.recent_regions;
        self.recent_regions += (rise * rates.recent) >> FRACTION;
        // When a crowded view has warmed up, its objects all appear at once too.
        let sudden = rise > (SCATTERED << 8) - 128 && self.age >= 2 * WARM_UP;
        let lasting = self.scattered > 0 && regions >= SCATTERED && self.age >= WARM_UP;
        self.scattered = if sudden || lasting { (self.scattered + rates.tick).min(OLD) } else { 0 };
        self.scattered >= SCATTERED_FOR
    }
}
