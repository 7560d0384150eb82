//! How often somebody wants a camera's picture. Without requests, that is never.

use std::time::{Duration, Instant};

/// How long a request counts beyond its own interval. It covers the wait for an answer and the
/// way to the browser and back, on a slow link too.
const GRACE: Duration = Duration::from_secs(6);

#[derive(Default)]
pub struct Demand {
    /// At most one for each interval.
    requests: Vec<Request>,
    served: Option<Instant>,
}

struct Request {
    interval: Duration,
    until: Instant,
}

impl Demand {
    pub fn ask(&mut self, interval: Duration, now: Instant) {
        // A slower request that ends sooner adds nothing, which keeps the list short.
        let until = now + interval + GRACE;
        self.requests.retain(|it| it.until > now && (it.interval < interval || it.until > until));
        self.requests.push(Request { interval, until });
    }

    pub fn is_over(&self, now: Instant) -> bool {
        self.interval(now).is_none()
    }

    /// Whether a picture is wanted of a frame that comes within `gap`.
    pub fn is_due(&self, now: Instant, gap: Duration) -> bool {
        let Some(interval) = self.interval(now) else { return false };
        // The half gap rounds to the nearest frame, so that jitter does not halve the rate.
        self.served.is_none_or(|served| now + gap + gap / 2 >= served + interval)
    }

    pub fn served(&mut self, now: Instant) {
        self.served = Some(now);
    }

    fn interval(&self, now: Instant) -> Option<Duration> {
        self.requests.iter().filter(|it| it.until > now).map(|it| it.interval).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GAP: Duration = Duration::from_millis(40);

    /// The pictures taken of ten seconds of frames, with a request before each of the first few.
    fn pictures(intervals: &[u64], asking_frames: u32) -> usize {
        let (start, mut demand, mut wanted) = (Instant::now(), Demand::default(), false);
        let taken = (0..250).filter(|&frame| {
            let now = start + GAP * frame;
            for &interval in intervals.iter().filter(|_| frame < asking_frames) {
                demand.ask(Duration::from_millis(interval), now);
            }
            let taken = wanted;
            if taken {
                demand.served(now);
            }
            wanted = demand.is_due(now, GAP);
            taken
        });
        taken.count()
    }

    #[test]
    fn no_picture_is_taken_while_nobody_watches() {
        assert_eq!(pictures(&[], 250), 0);
    }

    #[test]
    fn pictures_are_taken_at_the_fastest_rate_that_is_asked_for() {
        assert_eq!(pictures(&[1_000], 250), 10);
        assert_eq!(pictures(&[200, 1_000], 250), 50);
        assert_eq!(pictures(&[10], 250), 249);
    }

    #[test]
    fn pictures_stop_soon_after_the_last_request() {
        assert_eq!(pictures(&[1_000], 1), 7);
    }
}
