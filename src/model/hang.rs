//! Decides that a thread hangs, from regular checks of its progress.

use std::time::Duration;

/// Adds up the checks' intervals instead of reading a clock, so that time for which the whole
/// process was suspended does not count.
pub struct HangDetector {
    limit: Duration,
    stalled: Duration,
}

impl HangDetector {
    pub fn new(limit: Duration) -> Self {
        Self { limit, stalled: Duration::ZERO }
    }

    /// For how long there has been no progress, or `None` once that has reached the limit.
    pub fn check(&mut self, progressed: bool, interval: Duration) -> Option<Duration> {
        self.stalled = if progressed { Duration::ZERO } else { self.stalled + interval };
        (self.stalled < self.limit).then_some(self.stalled)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_checks_in_a_row_without_progress_reach_the_limit() {
        let second = Duration::from_secs(1);
        let mut detector = HangDetector::new(3 * second);
        let stalled = [false, false, true, false, false, false, true]
            .map(|progressed| detector.check(progressed, second).map(|it| it.as_secs()));
        assert_eq!(stalled, [Some(1), Some(2), Some(0), Some(1), Some(2), None, Some(0)]);
    }
}
