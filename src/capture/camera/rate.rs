//! Slows frames down: decimating them to `fps`, and pacing a file as if it were a camera.

use std::time::{Duration, Instant};

use crate::model::time::MediaTime;

/// Picks the frames to analyse, by media time, so that a file gives the same ones every time.
pub struct FrameDecimator {
    period: Option<f64>,
    due: Option<f64>,
}

impl FrameDecimator {
    pub fn new(fps: Option<f64>) -> Self {
        Self { period: fps.map(|fps| 1.0 / fps), due: None }
    }

    pub fn keeps(&mut self, pts: MediaTime) -> bool {
        let Some(period) = self.period else { return true };
        let now = pts.0.as_secs_f64();
        // Media time is rounded to the millisecond.
        if self.due.is_some_and(|due| now + 0.000_6 < due) {
            return false;
        }
        // Counting on from when this frame was due keeps jitter from lowering the rate.
        self.due = Some((self.due.unwrap_or(now) + period).max(now + period / 2.0));
        true
    }
}

/// Says when each frame of a file is due.
#[derive(Default)]
pub struct Pacer {
    last: Option<Paced>,
}

struct Paced {
    pts: MediaTime,
    planned: Instant,
    released: Instant,
}

impl Pacer {
    /// After a delay, frames catch up at twice their rate instead of all at once.
    pub fn due(&mut self, pts: MediaTime, now: Instant) -> Instant {
        let (planned, released) = self.last.as_ref().map_or((now, now), |last| {
            let gap: Duration = pts.since(last.pts);
            let planned = last.planned + gap;
            (planned, planned.max(last.released + gap / 2).max(now))
        });
        self.last = Some(Paced { pts, planned, released });
        released
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(milliseconds: u64) -> MediaTime {
        MediaTime(Duration::from_millis(milliseconds))
    }

    fn kept(fps: f64, times: impl Iterator<Item = u64>) -> Vec<u64> {
        let mut decimator = FrameDecimator::new(Some(fps));
        times.filter(|&time| decimator.keeps(at(time))).collect()
    }

    #[test]
    fn decimator_takes_evenly_spaced_frames_and_reaches_the_rate() {
        let fifteen = || (0..150).map(|n| (n * 2000 + 15) / 30);
        assert_eq!(kept(5.0, fifteen())[..4], [0, 200, 400, 600]);
        assert_eq!(kept(0.5, fifteen()), [0, 2000, 4000, 6000, 8000]);
        assert_eq!(kept(10.0, fifteen()).len(), 100);
        assert_eq!(kept(15.0, fifteen()).len(), 150);
    }

    #[test]
    fn jitter_at_the_same_rate_costs_at_most_one_frame() {
        let jittered = (0..300).map(|n| n * 100 + [9, 0, 18, 4][n as usize % 4]);
        assert!(kept(10.0, jittered).len() >= 299);
    }

    #[test]
    fn a_paced_file_keeps_its_time_and_catches_up_gently() {
        let (mut pacer, start) = (Pacer::default(), Instant::now());
        let due = [(0, 0), (100, 5), (200, 320), (300, 321), (400, 371), (500, 421)]
            .map(|(pts, now)| (pacer.due(at(pts), start + at(now).0) - start).as_millis());
        assert_eq!(due, [0, 100, 320, 370, 420, 500]);
    }
}
