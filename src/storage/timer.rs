//! How long a camera stays armed or disarmed, through restarts and jumps of the wall clock.

use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Timer {
    until: SystemTime,
    length: Duration,
    /// When this process started or loaded it.
    #[serde(skip, default = "Instant::now")]
    since: Instant,
    /// This process started it, and so needs no wall clock for it.
    #[serde(skip)]
    is_own: bool,
}

impl Timer {
    pub fn start(length: Duration) -> Self {
        Self { until: SystemTime::now() + length, length, since: Instant::now(), is_own: true }
    }

    /// After a restart with a clock that is behind, it runs for no more than its length again.
    pub fn remaining(&self, now: SystemTime) -> Duration {
        let most = self.length.saturating_sub(self.since.elapsed());
        if self.is_own {
            most
        } else {
            most.min(self.until.duration_since(now).unwrap_or_default())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_loaded_timer_follows_the_wall_clock_and_never_past_its_length() {
        let hour = Duration::from_secs(3600);
        let own = Timer::start(2 * hour);
        let loaded: Timer = serde_json::from_value(serde_json::json!(own)).unwrap();
        assert!(own.remaining(own.until + hour) > hour);
        assert_eq!(loaded.remaining(own.until + hour), Duration::ZERO);
        assert_eq!(loaded.remaining(own.until - hour), hour);
        assert!((hour..=2 * hour).contains(&loaded.remaining(SystemTime::UNIX_EPOCH)));
    }
}
