//! Statistics of a whole frame, from a lattice of its cells: gain, noise, shake and restarts.

use super::block::{GlobalStatistics, Memory, OLD, WARM_UP};
use super::cell::{self, FRACTION, GAIN_ONE, LEVEL, Tolerance, is_counts};
use super::probe::{self, PROBES, Probe, quantile};
use super::rates::Rates;
use super::walk::Frame;
use crate::model::motion::Scene;
use crate::ops::pixel::Whole;

/// A switch moves the gain by this many 1,024ths at once.
const SWITCH_GAIN: i32 = 51;
/// Thousandths of the picture that may still be on the move when it counts as settled.
const SETTLED: i32 = 300;
/// Objects that appear at once in this many of the picture's 4x4 parts, and stay for this many
/// milliseconds, are not real: the camera was knocked or lost its focus.
const SCATTERED: i32 = 10;
const SCATTERED_FOR: i32 = 250;
/// If an edge of the picture is unchanged, a sudden change has this many milliseconds to show that
/// it is a thing, by moving in this many thousandths of the picture.
const ANCHORED_FOR: i32 = 700;
const THING_MOVES: i32 = 100;
/// More shake than this is a camera that turns.
const MOST_SHAKE: i32 = 100;
/// Thousandths of the picture.
const OCCLUDED: i32 = 250;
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
    /// Those that gain and shake do not explain, and those that they are far from explaining.
    unexplained: i32,
    moving: i32,
    /// Those brighter than gain and shake explain, less those darker. For counts, plus those.
    tilt: i32,
    /// Those in blocks that have just changed.
    changing: i32,
    /// Not probes, but the parts of the picture with a busy one.
    parts: i32,
    /// See [`probe::is_anchored`].
    anchored: bool,
    /// Objects cover so much that the rest is too little to go by.
    occluded: bool,
}

impl GlobalStatistics {
    /// The statistics of `frame`, given those of the frame before in `memory`.
    #[inline(always)]
    pub fn take<T: Whole>(memory: &Memory, frame: &Frame<T>, rates: &Rates) -> (Self, Scene) {
        if rates.elapsed == 0 {
            return (Self::default(), Scene { learning: true, ..Scene::default() });
        }
        let probes = probe::read(memory, frame);
        let mut global = memory.global;
        if global.age == 0 {
            // The background is the frame before, as that was lit.
            (global.gain, global.tint) = (0, [0; 2]);
        }
        global.frames = (global.frames + 1) & 0xff_ffff;
        if rates.update > 0 || global.age < WARM_UP {
            global.grain = probe::grain(&probes);
        }
        // Counts have no known scale, so their level is the sensor's noise, and at least two counts.
        global.level = if is_counts::<T>() { global.grain.max(8) } else { LEVEL };
        let tally = global.measure::<T>(&probes, frame.chroma.is_some(), rates);
        let changed = global.settle::<T>(&tally, rates) as u32;
        (global, Scene { changed, restarting: global.restarting != 0, learning: global.is_new() })
    }

    /// Sets the gain, the noise, the shake and the colours.
    #[inline(always)]
    fn measure<T: Whole>(
        &mut self,
        probes: &[Probe; PROBES],
        has_chroma: bool,
        rates: &Rates,
    ) -> Tally {
        let tolerance = Tolerance::new(rates.floor, rates.spread, self.level, 0, 0);
        let under = |gain: i32, probe: &Probe| {
            let expected = cell::relit::<T>(probe.mean, gain);
            (expected, tolerance.limits::<T>(expected, probe.deviation, 0))
        };
        let watched = probe::count(probes, |probe| probe.watched);
        let mut tally = Tally {
            watched,
            changing: probe::count(probes, |probe| probe.watched & probe.changing),
            parts: probe::busy_parts(probes),
            occluded: probe::count(probes, |probe| probe.watched & probe.covered) * 1000
                > OCCLUDED * watched,
            anchored: probe::is_anchored(probes, self.level, |probe| {
                let (expected, limits) = under(self.gain, probe);
                (probe.value - expected).abs() <= limits.floor
            }),
            ..Tally::default()
        };

        // What an object has only just covered must not pass for a change of light, or for noise.
        let gain = probe::gain::<T>(probes);
        let switch = if is_counts::<T>() { 3 * self.level } else { SWITCH_GAIN };
        let is_local = tally.anchored && (gain - self.gain).abs() > switch;
        let is_borne_out = || {
            let fitting = probe::count(probes, |probe| {
                let (expected, limits) = under(gain, probe);
                probe.watched && !probe.busy && (probe.value - expected).abs() <= limits.broad
            });
            let free = probe::count(probes, |probe| probe.watched && !probe.busy);
            fitting >= PROBES as i32 / 16 && 4 * fitting >= 3 * free
        };
        if !is_local && (!tally.occluded || is_borne_out()) {
            self.gain = gain;
        }

        let error_of = |probe: &Probe| {
            let (expected, limits) = under(self.gain, probe);
            (cell::excess::<T>(probe.value, probe.mean, expected), limits)
        };
        let noise = quantile(probes, 3, 8, |probe| {
            let (excess, limits) = error_of(probe);
            (excess.abs() * 64, limits.broad, probe.calm.into())
        });
        let shake = quantile(probes, 2, 8, |probe| {
            let weight = i32::from(probe.calm) * (probe.contrast - 4 * self.level).max(0);
            let unusual = (error_of(probe).0.abs() - probe.deviation).max(0);
            (unusual * 128, probe.contrast + self.level, weight)
        });
        let (mut noise, mut shake) = ((noise * 5 / 2).clamp(64, 128), (shake - 13).max(0));
        if tally.occluded || is_local {
            (noise, shake) = (noise.min(self.noise.max(64)), shake.min(self.shake));
        }
        for probe in probes {
            let (excess, limits) = error_of(probe);
            let differs = i32::from((probe.value - probe.mean).abs() > limits.broad);
            let beyond_shake = excess.abs() - ((probe.contrast * shake.min(MOST_SHAKE)) >> 6);
            let side = if is_counts::<T>() { 1 } else { excess.signum() };
            let watched = i32::from(probe.watched);
            tally.anywhere += differs;
            tally.differing += watched * differs;
            tally.unexplained += watched * i32::from(beyond_shake > limits.broad);
            tally.moving += watched * i32::from(beyond_shake > 2 * limits.floor);
            tally.tilt += watched * side * i32::from(beyond_shake > limits.broad);
        }
        (self.noise, self.shake) = (noise, shake);
        if has_chroma {
            let is_coloured =
                |probe: &Probe| probe.colour[0].abs() + probe.colour[1].abs() > 4 * LEVEL;
            self.colourful = i32::from(probe::count(probes, is_coloured) >= 4);
            if !(tally.occluded || is_local) {
                (self.tint, self.colour_noise) = probe::tint(probes);
            }
        }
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
        let lamp = jump.abs() > SWITCH_GAIN && along > Scene::SWITCHED as i32;
        let (now, before) = (GAIN_ONE + gain, GAIN_ONE + gain - jump);
        let leapt =
            !is_counts::<T>() && 5 * now.max(before) > 7 * now.min(before) && most(tally.differing);
        let switched = (lamp || leapt) && !tally.occluded;
        let unexplained = most(tally.unexplained) && !tally.occluded;
        let is_due = self.follow_upset(tally, unexplained, share(tally.changing), rates);
        let restarts = if self.age >= WARM_UP {
            let flashing = (switched || is_due) && self.unsettled >= SETTLE_TIMEOUT;
            self.unsettled = if flashing {
                SETTLE_TIMEOUT + FLASHES
            } else {
                (self.unsettled - rates.tick).max(0)
            };
            self.upset *= i32::from(!flashing || unexplained);
            if flashing { is_due && unexplained && !switched } else { switched || is_due }
        } else {
            let unsettled = self.unsettled + rates.tick;
            self.unsettled =
                if unsettled < SETTLE_TIMEOUT { unsettled } else { SETTLE_TIMEOUT + FLASHES };
            let moving = share(tally.moving) > SETTLED && !tally.anchored && !tally.occluded;
            self.unsettled < SETTLE_TIMEOUT && (switched || moving && self.restarting != 0)
        };
        // One person can fill a small watched window, so the masked rest must bear it out.
        let widely = 2 * tally.watched > PROBES as i32 || 4 * tally.anywhere > PROBES as i32;
        self.upset *= i32::from(widely);

        if restarts && widely {
            self.restarting |= i32::from(self.age >= WARM_UP);
            self.restarted |= self.restarting;
            (self.age, self.recent_gain, self.recent_tilt) = (0, 0, 0);
            let parts = if self.upset > 0 { tally.parts * 1000 / 16 } else { 0 };
            return share(tally.differing.max(tally.unexplained)).max(along.min(1000)).max(parts);
        }
        self.age = (self.age + rates.tick).min(OLD);
        self.restarting &= i32::from(self.age < WARM_UP);
        self.recent_gain += (jump * rates.recent) >> (FRACTION - 8);
        self.recent_tilt += (swing * rates.recent) >> (FRACTION - 8);
        self.haste = GAIN_ONE + 20 * gain.abs();
        share(tally.unexplained)
    }

    /// Whether a sudden change all over the picture has lasted long enough to be its new look.
    fn follow_upset(
        &mut self,
        tally: &Tally,
        unexplained: bool,
        changing: i32,
        rates: &Rates,
    ) -> bool {
        let rise = (tally.parts << 8) - self.recent_parts;
        self.recent_parts += (rise * rates.recent) >> FRACTION;
        // When a crowded view has warmed up, its objects all appear at once too.
        let scattered = rise > (SCATTERED << 8) - 128 && self.age >= 2 * WARM_UP && !tally.occluded;
        let lasts = self.upset > 0 && tally.parts >= SCATTERED;
        let is_thing = tally.anchored
            && self.upset >= ANCHORED_FOR - 300
            && self.upset > rates.tick
            && changing > THING_MOVES;
        let is_upset = self.age >= WARM_UP && (scattered || unexplained || lasts) && !is_thing;
        self.upset = if is_upset { (self.upset + rates.tick).min(OLD) } else { 0 };
        match tally.anchored {
            true => self.upset >= ANCHORED_FOR + rates.tick,
            false => self.upset >= SCATTERED_FOR || is_upset && unexplained,
        }
    }
}
