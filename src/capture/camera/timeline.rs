//! Turns a source's timestamps into media time, which starts at 0 and never goes back.

use std::time::{Duration, Instant};

use crate::model::time::MediaTime;

/// The time between frames that have neither timestamps nor a rate.
const DEFAULT_PERIOD: Duration = Duration::from_millis(40);
/// A step back up to this is jitter.
const JITTER: Duration = Duration::from_millis(500);
/// How far a camera's timestamps may run ahead of our clock from one frame to the next.
const LEAD: Duration = Duration::from_secs(2);
/// A gap in a file is a cut if it is longer than this, and ten times the gap before it.
const CUT: Duration = Duration::from_secs(10);
/// Matroska stores milliseconds, so two of its timestamps are up to this far off the frame rate.
const ROUNDING: f64 = 0.0011;

/// What a decoded frame says about its time.
#[derive(Clone, Copy)]
pub struct Tick {
    pub timestamp: Option<Duration>,
    /// The frames a second that the stream declares.
    pub rate: Option<f64>,
    /// Frames left out just before this one.
    pub skipped: u64,
    /// When it came, if the source sets the pace.
    pub arrived: Option<Instant>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place {
    pub frame: u64,
    pub pts: MediaTime,
    /// The frame does not follow on from the one before.
    pub jumped: bool,
}

#[derive(Default)]
pub struct Timeline {
    frames: u64,
    last: Option<Last>,
    /// A timestamp and the media time that it stands for.
    anchor: Option<(Duration, Duration)>,
    interrupted: bool,
}

#[derive(Clone, Copy)]
struct Last {
    time: Duration,
    gap: Option<Duration>,
    tick: Tick,
}

impl Timeline {
    /// The next frame starts a new run, and may have timestamps of its own.
    pub fn interrupt(&mut self) {
        self.anchor = None;
        self.interrupted = self.last.is_some();
    }

    pub fn place(&mut self, tick: Tick) -> Place {
        let (time, jumped) = match self.last {
            Some(last) => self.follow(last, tick),
            None => (Duration::ZERO, false),
        };
        self.anchor = self.anchor.or(tick.timestamp.map(|timestamp| (timestamp, time)));
        let gap = self.last.map(|last| time - last.time);
        self.last = Some(Last { time, gap, tick });
        let frame = self.frames + tick.skipped;
        self.frames = frame + 1;
        let jumped = std::mem::take(&mut self.interrupted) || jumped;
        Place { frame, pts: to_milliseconds(time), jumped }
    }

    /// The media time of another frame of the present run.
    pub fn time_of(&self, timestamp: Option<Duration>) -> MediaTime {
        let rate = self.last.and_then(|last| last.tick.rate);
        let latest = self.last.map_or(Duration::ZERO, |last| last.time);
        to_milliseconds(timestamp.and_then(|at| self.mapped(at, rate)).unwrap_or(latest))
    }

    /// When the latest frame gives way to the next, as far as can be told.
    pub fn end(&self) -> Duration {
        self.last.map_or(Duration::ZERO, |last| {
            last.time + period(last.tick.rate).max(last.gap.unwrap_or_default())
        })
    }

    /// When the last of so many frames after the latest ends.
    pub fn end_after(&self, skipped: u64) -> Duration {
        let length = |last: Last| period(last.tick.rate).mul_f64(skipped as f64 + 1.0);
        self.last.map_or(Duration::ZERO, |last| last.time + length(last))
    }

    fn follow(&mut self, last: Last, tick: Tick) -> (Duration, bool) {
        let nominal = period(tick.rate).saturating_mul((tick.skipped as u32).saturating_add(1));
        let elapsed = tick.arrived.zip(last.tick.arrived).map(|(now, then)| now - then);
        let guess = last.time + elapsed.unwrap_or(nominal);
        // Time must pass even where a source repeats one timestamp.
        let fresh = tick.timestamp.filter(|_| tick.timestamp != last.tick.timestamp);
        let Some(time) = fresh.and_then(|timestamp| self.mapped(timestamp, tick.rate)) else {
            return (guess, false);
        };
        let earlier = tick.timestamp.zip(last.tick.timestamp);
        let went_back = earlier.is_some_and(|(now, then)| now + JITTER < then);
        let gap = time.saturating_sub(last.time);
        let ran_ahead = elapsed.is_some_and(|elapsed| gap > elapsed + nominal + LEAD);
        if went_back || ran_ahead || time + JITTER < last.time {
            self.anchor = None;
            return (guess, went_back || ran_ahead);
        }
        let usual = last.gap.unwrap_or(gap).max(nominal);
        (time.max(last.time), elapsed.is_none() && gap > CUT && gap > usual * 10)
    }

    fn mapped(&self, timestamp: Duration, rate: Option<f64>) -> Option<Duration> {
        let (origin, time) = self.anchor?;
        let Some(since) = timestamp.checked_sub(origin) else {
            return Some(time.saturating_sub(origin - timestamp));
        };
        // Snapping to the frame rate makes every container give the same times.
        let seconds = since.as_secs_f64();
        let exact = rate.map(|rate| (seconds * rate).round() / rate);
        let exact = exact.filter(|exact| (exact - seconds).abs() <= ROUNDING);
        Some(time + exact.map_or(since, Duration::from_secs_f64))
    }
}

fn period(rate: Option<f64>) -> Duration {
    rate.map_or(DEFAULT_PERIOD, |rate| Duration::from_secs_f64(1.0 / rate))
}

fn to_milliseconds(time: Duration) -> MediaTime {
    MediaTime(Duration::from_millis(((time.as_nanos() + 500_100) / 1_000_000) as u64))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn ms(count: u64) -> Duration {
        Duration::from_millis(count)
    }

    fn tick(timestamp: Option<Duration>, arrived: Option<Instant>) -> Tick {
        Tick { timestamp, rate: Some(15.0), skipped: 0, arrived }
    }

    fn summary(place: Place) -> (u64, bool) {
        (place.pts.0.as_millis() as u64, place.jumped)
    }

    fn file(timestamps: impl IntoIterator<Item = Duration>) -> Vec<(u64, bool)> {
        let mut timeline = Timeline::default();
        timestamps.into_iter().map(|at| summary(timeline.place(tick(Some(at), None)))).collect()
    }

    /// Each frame is a timestamp and an arrival, in milliseconds.
    fn camera(frames: &[(u64, u64)]) -> Vec<(u64, bool)> {
        let (mut timeline, start) = (Timeline::default(), Instant::now());
        let place =
            |&(at, came)| summary(timeline.place(tick(Some(ms(at)), Some(start + ms(came)))));
        frames.iter().map(place).collect()
    }

    #[test]
    fn containers_with_coarse_or_late_timestamps_give_the_same_times() {
        let exact = file((0..500).map(|n| Duration::from_secs(n) / 15));
        let coarse = file((2..502).map(|n| ms((n * 2000 + 15) / 30)));
        assert_eq!(exact, coarse);
        assert_eq!(exact[..3], [(0, false), (67, false), (133, false)]);
    }

    #[test]
    fn a_file_keeps_its_gaps_and_only_a_cut_is_a_jump() {
        assert_eq!(
            file([0, 200, 3000, 90_000].map(ms)),
            [(0, false), (200, false), (3000, false), (90_000, true)]
        );
        assert!(file([0, 60_000, 120_000].map(ms)).iter().all(|&(_, jumped)| !jumped));
    }

    #[test]
    fn a_file_whose_time_starts_again_goes_on_from_where_it_was() {
        assert_eq!(
            file([5000, 6000, 0, 200].map(ms)),
            [(0, false), (1000, false), (1067, true), (1267, false)]
        );
    }

    #[test]
    fn a_camera_that_jumps_either_accelerator_goes_on_by_our_clock() {
        assert_eq!(
            camera(&[(9000, 0), (9200, 200), (3_600_000, 400), (3_600_200, 600), (7, 800)]),
            [(0, false), (200, false), (400, true), (600, false), (800, true)]
        );
    }

    #[test]
    fn a_pause_a_burst_and_a_repeated_timestamp_are_no_jumps() {
        assert_eq!(
            camera(&[(0, 0), (4000, 4000), (4200, 7000), (4400, 7001), (4400, 7201)]),
            [(0, false), (4000, false), (4200, false), (4400, false), (4600, false)]
        );
    }

    #[test]
    fn numbers_and_times_go_on_across_a_reconnect() {
        let (mut timeline, start) = (Timeline::default(), Instant::now());
        timeline.place(tick(Some(ms(500)), Some(start)));
        timeline.interrupt();
        let back = Tick { skipped: 4, ..tick(Some(ms(20)), Some(start + ms(30_000))) };
        assert_eq!(
            timeline.place(back),
            Place { frame: 5, pts: MediaTime(ms(30_000)), jumped: true }
        );
        assert_eq!(timeline.time_of(Some(ms(220))), MediaTime(ms(30_200)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn time_never_goes_back(live: bool, stamps in prop::collection::vec(prop::option::of(0..20_000_u64), 1..60)) {
            let (mut timeline, start) = (Timeline::default(), Instant::now());
            let times: Vec<_> = (0..).zip(stamps).map(|(index, at)| {
                timeline.place(tick(at.map(ms), live.then(|| start + ms(index * 70)))).pts
            }).collect();
            prop_assert!(times[0].0.is_zero() && times.is_sorted());
        }
    }
}
