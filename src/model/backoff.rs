//! Pauses between attempts, for cameras and sinks alike.

use std::time::Duration;

/// They double up to a limit, and vary so that a fleet does not return all at once.
pub struct Backoff {
    next: Duration,
    shortest: Duration,
    longest: Duration,
}

impl Backoff {
    pub fn new(shortest: Duration, longest: Duration) -> Self {
        Self { next: shortest, shortest, longest }
    }

    pub fn pause(&mut self) -> Duration {
        let pause = self.next.mul_f64(1.0 - fastrand::f64() / 4.0);
        self.next = self.longest.min(self.next * 2);
        pause
    }

    pub fn reset(&mut self) {
        self.next = self.shortest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_to_their_limit_and_start_over_after_a_success() {
        let shortest = Duration::from_millis(500);
        let mut backoff = Backoff::new(shortest, Duration::from_secs(30));
        let pauses: Vec<_> = (0..100).map(|_| backoff.pause().as_secs_f64()).collect();
        assert!(pauses[..6].is_sorted());
        assert!(pauses[6..].iter().all(|pause| (22.5..=30.0).contains(pause)));
        backoff.reset();
        assert!(backoff.pause() <= shortest);
    }
}
