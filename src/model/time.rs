//! Media time, which rules run on.

use std::time::Duration;

/// The time since a camera's first frame, by the frames' own timestamps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct MediaTime(pub Duration);

impl MediaTime {
    /// Zero if `earlier` is not.
    pub fn since(self, earlier: Self) -> Duration {
        self.0.saturating_sub(earlier.0)
    }

    /// Seconds as records give them: to the millisecond, which every container can store.
    pub fn seconds(self) -> f64 {
        ((self.0.as_micros() + 500) / 1000) as f64 / 1000.0
    }
}

impl std::ops::Add<Duration> for MediaTime {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration))
    }
}
