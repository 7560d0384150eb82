//! Turns a rule's settings and the frames' times into the numbers of one step of the model.

use super::cell::RATE_ONE;
use crate::model::motion::Motion;
use crate::model::picture::Depth;
use crate::model::time::MediaTime;
use crate::ops::cuda::plain_data;

// Time constants, in milliseconds.
const MEAN: u64 = 5_000;
const MEAN_BESIDE_OBJECT: u64 = 10_000;
const DEVIATION: u64 = 8_000;
const DEVIATION_UNDER_OBJECT: u64 = 120_000;
const RECENT: u64 = 200;

/// A slow camera's frame ages a background by only this much, so that warming up takes three.
const LONGEST_TICK: u64 = 350;
/// Two spans of this many milliseconds, twelve days, still add up in an `i32`.
const LONGEST_SPAN: u64 = (1 << 30) - 1;

plain_data! {
    /// What one frame does to a background. Times are in milliseconds, and rates in 4,096ths.
    pub struct Rates {
        /// 1 if the background's memory holds nothing yet.
        pub(super) first: i32,
        /// 0 and 1 in turn.
        pub(super) parity: i32,
        pub(super) elapsed: i32,
        pub(super) tick: i32,
        pub(super) absorb: i32,
        pub(super) mean: i32,
        pub(super) mean_beside_object: i32,
        pub(super) deviation: i32,
        pub(super) deviation_under_object: i32,
        pub(super) recent: i32,
        /// The sensitivity's factor on the fixed part of each limit, in 64ths.
        pub(super) floor: i32,
        /// Its factor on the learned part, in 64ths.
        pub(super) spread: i32,
    }
}

/// The clock of one background. Both back ends get their [`Rates`] from it.
#[derive(Debug)]
#[derive(Clone)]
pub struct Pace {
    motion: Motion,
    frames: u64,
    /// The time of the latest frame, in milliseconds.
    latest: u64,
}

impl Pace {
    pub fn new(motion: Motion, _depth: Depth) -> Self {
        Self { motion, frames: 0, latest: 0 }
    }

    /// The first call tells the background to start afresh, whatever its memory holds.
    pub fn step(&mut self, pts: MediaTime) -> Rates {
        let now = u64::try_from(pts.0.as_millis()).unwrap_or(u64::MAX);
        let elapsed = now.saturating_sub(self.latest).clamp(1, LONGEST_SPAN);
        let one = RATE_ONE as u64;
        let rate = |constant: u64| (elapsed * one).div_ceil(constant + elapsed) as i32;
        // A rate below one 4,096th a frame is paid out whenever a whole one has accrued.
        let phase = self.latest % DEVIATION_UNDER_OBJECT;
        let accrued = |time: u64| time * one / DEVIATION_UNDER_OBJECT;
        // The learned part moves less: much under three deviations, noise itself would count.
        let factor = |doublings: f64| {
            (64.0 * ((1.0 - 2.0 * self.motion.sensitivity) * doublings).exp2()).round() as i32
        };
        let rates = Rates {
            first: (self.frames == 0).into(),
            parity: (self.frames % 2) as i32,
            elapsed: elapsed as i32,
            tick: elapsed.min(LONGEST_TICK) as i32,
            absorb: self.motion.absorb.as_millis().min(LONGEST_SPAN.into()) as i32,
            mean: rate(MEAN),
            mean_beside_object: rate(MEAN_BESIDE_OBJECT),
            deviation: rate(DEVIATION),
            deviation_under_object: (accrued(phase + elapsed) - accrued(phase)).min(one) as i32,
            recent: rate(RECENT),
            floor: factor(1.5),
            spread: factor(0.5),
        };
        self.frames += 1;
        self.latest = now;
        rates
    }
}
