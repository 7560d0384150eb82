//! Turns a rule's settings and the frames' times into the numbers of one step of the model.

use std::time::Duration;

use bytemuck::{Pod, Zeroable};

use crate::model::motion::Motion;
use crate::model::picture::Depth;
use crate::model::time::MediaTime;

const MEAN: Duration = Duration::from_millis(1280);
const DEVIATION: Duration = Duration::from_secs(10);
const WARM_UP: Duration = Duration::from_millis(1280);

/// What one frame does to a background. Rates are in 65,536ths.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Rates {
    pub(super) first: u32,
    pub(super) warming: u32,
    pub(super) mean: u32,
    pub(super) deviation: u32,
    pub(super) foreground: u32,
    pub(super) floor: u32,
}

// SAFETY: all fields are `u32`, so there is no padding and any bits are valid.
#[allow(unsafe_code)]
unsafe impl Zeroable for Rates {}
// SAFETY: as above.
#[allow(unsafe_code)]
unsafe impl Pod for Rates {}

/// The clock of one background. Both back ends get their [`Rates`] from it.
#[derive(Debug)]
pub struct Pace {
    motion: Motion,
    depth: Depth,
    /// The times of the first frame and of the latest.
    seen: Option<(MediaTime, MediaTime)>,
}

impl Pace {
    pub fn new(motion: Motion, depth: Depth) -> Self {
        Self { motion, depth, seen: None }
    }

    /// The first call tells the background to start afresh, whatever its memory holds.
    pub fn step(&mut self, pts: MediaTime) -> Rates {
        let first = self.seen.is_none();
        let (began, previous) = self.seen.unwrap_or((pts, pts));
        self.seen = Some((began, pts));
        let (elapsed, age) = (pts.since(previous), pts.since(began));
        let rate = |constant: Duration| {
            let span = constant.min(age) + elapsed;
            (elapsed.as_micros() * 65535 / span.as_micros().max(1)) as u32
        };
        let floor = match self.depth {
            Depth::Levels => 10.0,
            Depth::Counts => 20.0,
        };
        Rates {
            first: first.into(),
            warming: (age < WARM_UP).into(),
            mean: rate(MEAN),
            deviation: rate(DEVIATION),
            foreground: (elapsed.as_micros() * 65535
                / (self.motion.absorb + elapsed).as_micros().max(1)) as u32,
            floor: (floor * 256.0 * (1.5 - self.motion.sensitivity)) as u32,
        }
    }
}
