//! Gives frames the decoding times that MP4 needs, and that RTP and Matroska do not carry.

use std::collections::VecDeque;
use std::time::Duration;

/// More B-frames than this never come before the first of them that is shown.
const LOOKAHEAD: usize = 4;
/// The least time between two frames.
const TICK: Duration = Duration::from_millis(1);

/// Counted from the clip's first frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Times {
    pub shown: Duration,
    pub decoded: Duration,
    /// Until the next frame is decoded.
    pub lasts: Duration,
}

/// Each frame is decoded as late as it can be, which without B-frames is when it is shown.
pub struct DtsGenerator<T> {
    waiting: VecDeque<(T, Duration)>,
    origin: Option<Duration>,
    last: Option<Times>,
}

impl<T> DtsGenerator<T> {
    pub fn new() -> Self {
        Self { waiting: VecDeque::new(), origin: None, last: None }
    }

    /// Takes the next frame in decoding order, and gives back an earlier one.
    pub fn push(&mut self, frame: T, pts: Duration) -> Option<(T, Times)> {
        // A camera's time can step back. Its frames stay, since later ones need them.
        let shown = pts.saturating_sub(*self.origin.get_or_insert(pts));
        self.waiting.push_back((frame, shown));
        if self.waiting.len() > LOOKAHEAD + 1 { self.pop() } else { None }
    }

    /// Gives the next of the waiting frames, when no more will come.
    pub fn pop(&mut self) -> Option<(T, Times)> {
        let (frame, shown) = self.waiting.pop_front()?;
        let decoded = self.last.map_or(Duration::ZERO, |last| last.decoded + last.lasts);
        let deadlines = (0..).zip(&self.waiting).map(|(n, (_, at))| at.saturating_sub(n * TICK));
        let lasts = match deadlines.min() {
            Some(next) => next.saturating_sub(decoded).max(TICK),
            None => self.last.map_or(TICK, |last| last.lasts),
        };
        let mut shown = shown.max(decoded);
        // A parser takes a repeated time for none, and the muxer then gives up.
        if self.last.is_some_and(|last| last.shown == shown) {
            shown += TICK;
        }
        Some((frame, *self.last.insert(Times { shown, decoded, lasts })))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// When each frame is shown and decoded, in milliseconds.
    fn times(stamps: &[u64]) -> Vec<(u128, u128)> {
        let mut order = DtsGenerator::new();
        let push = |&stamp: &u64| order.push((), Duration::from_millis(stamp));
        let mut frames: Vec<_> = stamps.iter().filter_map(push).collect();
        frames.extend(std::iter::from_fn(|| order.pop()));
        frames.iter().map(|(_, at)| (at.shown.as_millis(), at.decoded.as_millis())).collect()
    }

    #[test]
    fn plain_frames_are_decoded_when_they_are_shown() {
        assert_eq!(times(&[5000, 5040, 5200]), [(0, 0), (40, 40), (200, 200)]);
    }

    #[test]
    fn b_frames_keep_their_times_and_are_decoded_in_time() {
        let stamps = [0, 400, 200, 100, 300, 800, 600, 500, 700];
        let (shown, decoded): (Vec<_>, Vec<_>) = times(&stamps).into_iter().unzip();
        assert_eq!(shown, stamps.map(u128::from));
        assert_eq!(decoded, [0, 98, 99, 100, 300, 498, 499, 500, 700]);
    }

    #[test]
    fn times_that_repeat_or_step_back_lose_no_frame_and_are_pulled_apart() {
        assert_eq!(times(&[200, 100, 200]), [(0, 0), (1, 1), (2, 2)]);
        assert_eq!(times(&[0, 100, 100, 200]), [(0, 0), (100, 99), (101, 100), (200, 200)]);
    }
}
