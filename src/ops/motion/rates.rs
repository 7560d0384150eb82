//! Turns a rule's settings and the frames' times into the numbers of one step of the model.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::cell::RATE_ONE;
use crate::model::motion::BackgroundSettings;
use crate::model::time::MediaTime;

// Time constants, in milliseconds.
const MEAN: u64 = 5_000;
const MEAN_BESIDE_OBJECT: u64 = 10_000;
const DEVIATION: u64 = 8_000;
const DEVIATION_UNDER_OBJECT: u64 = 120_000;
const RECENT: u64 = 200;
const LASTING: u64 = 5_000;

/// Every frame is classified, but a background learns only from *updates*, this many milliseconds
/// apart or more. That is ample for time constants of seconds, and saves most of the work.
const UPDATE_GAPS: Range<u64> = 100..197;
/// A slow camera's frame ages a background by only this much, so that warming up takes three.
const LONGEST_TICK: u64 = 350;
/// Two spans of this many milliseconds, twelve days, still add up in an `i32`.
const LONGEST_SPAN: u64 = (1 << 30) - 1;

/// What one frame does to a background. Times are in milliseconds, and rates in 4,096ths.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Rates {
    /// 0 and 1 in turn.
    pub parity: i32,
    /// 0 for the first frame only, when the background's memory holds nothing yet.
    pub elapsed: i32,
    pub tick: i32,
    pub absorb: i32,
    /// The time since the update before. It and the next four are 0 if this frame is none.
    pub update: i32,
    pub mean: i32,
    pub mean_beside_object: i32,
    pub deviation: i32,
    pub deviation_under_object: i32,
    pub recent: i32,
    pub lasting: i32,
    /// The sensitivity's factor on the fixed part of each limit, in 64ths.
    pub floor: i32,
    /// Its factor on the learned part, in 64ths.
    pub spread: i32,
    padding: i32,
}

/// The clock of one background. Both back ends get their [`Rates`] from it.
#[derive(Debug, Clone)]
pub struct LearningRates {
    motion: BackgroundSettings,
    frames: u64,
    updates: u64,
    /// The times of the latest frame and of the latest update, in milliseconds.
    latest: u64,
    latest_update: u64,
}

impl LearningRates {
    pub fn new(motion: BackgroundSettings) -> Self {
        Self { motion, frames: 0, updates: 0, latest: 0, latest_update: 0 }
    }

    /// The first call tells the background to start afresh, whatever its memory holds.
    pub fn step(&mut self, pts: MediaTime) -> Rates {
        // Rounded as containers round, so that they all give the same results.
        let now = u64::try_from((pts.0.as_micros() + 500) / 1000).unwrap_or(u64::MAX);
        if now < self.latest {
            (self.latest, self.latest_update) = (now, now);
        }
        let elapsed = now.saturating_sub(self.latest).clamp(1, LONGEST_SPAN);
        let one = RATE_ONE as u64;
        let rate = |span: u64, constant: u64| (span * one).div_ceil(constant + span) as i32;
        let update = self.update(now);
        // The learned part moves less: much under three deviations, noise itself would count.
        let factor = |doublings: f64| {
            (64.0 * ((1.0 - 2.0 * self.motion.sensitivity) * doublings).exp2()).round() as i32
        };
        let rates = Rates {
            parity: (self.frames % 2) as i32,
            elapsed: if self.frames == 0 { 0 } else { elapsed as i32 },
            tick: elapsed.min(LONGEST_TICK) as i32,
            absorb: self.motion.absorb.as_millis().min(LONGEST_SPAN.into()) as i32,
            update: update.min(LONGEST_TICK) as i32,
            mean: rate(update, MEAN),
            mean_beside_object: rate(update, MEAN_BESIDE_OBJECT),
            deviation: rate(update, DEVIATION),
            deviation_under_object: rate(update, DEVIATION_UNDER_OBJECT),
            recent: rate(elapsed, RECENT),
            lasting: rate(elapsed, LASTING),
            floor: factor(1.5),
            spread: factor(0.5),
            padding: 0,
        };
        self.frames += 1;
        self.latest = now;
        rates
    }

    /// The milliseconds since the last update, or 0 if the frame at `now` is no update.
    fn update(&mut self, now: u64) -> u64 {
        // The gaps vary, or a light that blinks in step with them would never be learned.
        let gap = UPDATE_GAPS.start + self.updates * 60 % (UPDATE_GAPS.end - UPDATE_GAPS.start);
        let span = now.saturating_sub(self.latest_update);
        if span < gap {
            return 0;
        }
        (self.updates, self.latest_update) = (self.updates + 1, now);
        span.min(LONGEST_SPAN)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn rates(seconds: impl Iterator<Item = f64>) -> Vec<Rates> {
        let mut learning = LearningRates::new(BackgroundSettings::default());
        seconds.map(|time| learning.step(MediaTime(Duration::from_secs_f64(time)))).collect()
    }

    #[test]
    fn a_time_constant_takes_as_long_at_any_frame_rate() {
        for fps in [2, 5, 9, 25, 30, 240] {
            let rates = rates((0..=5 * fps).map(|frame| f64::from(frame) / f64::from(fps)));
            let kept = |rates: &Rates| 1.0 - f64::from(rates.mean) / f64::from(RATE_ONE);
            let left: f64 = rates.iter().map(kept).product();
            assert!((0.36..0.39).contains(&left), "{left} at {fps} fps");
        }
    }

    #[test]
    fn timestamps_rounded_to_the_millisecond_give_the_same_rates() {
        let exact = (0..90).map(|frame| f64::from(frame) / 30.0);
        let rounded = exact.clone().map(|time| (time * 1000.0).round() / 1000.0);
        assert_eq!(format!("{:?}", rates(exact)), format!("{:?}", rates(rounded)));
    }
}
