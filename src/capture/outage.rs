//! Whether a camera is online, and how long to wait before trying it again.

use std::time::{Duration, Instant};

use super::fault::Reason;

const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// Many cameras lock an account after a few quick tries.
const WAIT_AFTER_WRONG_PASSWORD: Duration = Duration::from_secs(60);
/// A connection that lasts this long has worked, and the waits start small again.
const STEADY: Duration = Duration::from_secs(3);

/// What a failure adds to what has been reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum News {
    WentOffline,
    OtherReason,
    Nothing,
}

pub struct Outage {
    state: State,
    failures: u32,
    random: fastrand::Rng,
}

#[derive(Clone, Copy)]
enum State {
    Starting,
    Online(Instant),
    Offline(Reason),
}

impl Outage {
    pub fn new(random: fastrand::Rng) -> Self {
        Self { state: State::Starting, failures: 0, random }
    }

    /// A connection gave its first frame. Returns whether that is news.
    pub fn connected(&mut self, now: Instant) -> bool {
        let news = !matches!(self.state, State::Online(_));
        if news {
            self.state = State::Online(now);
        }
        news
    }

    pub fn failed(&mut self, reason: Reason, now: Instant) -> (News, Duration) {
        let news = match std::mem::replace(&mut self.state, State::Offline(reason)) {
            State::Offline(before) if before == reason => News::Nothing,
            State::Offline(_) => News::OtherReason,
            State::Online(since) if now - since >= STEADY => {
                self.failures = 0;
                News::WentOffline
            }
            _ => News::WentOffline,
        };
        let wait = match reason {
            Reason::WrongPassword => WAIT_AFTER_WRONG_PASSWORD,
            Reason::WrongPath | Reason::NoDecoder | Reason::TooLarge => LONGEST_WAIT,
            _ => (FIRST_WAIT * (1 << self.failures.min(16))).min(LONGEST_WAIT),
        };
        self.failures = self.failures.saturating_add(1);
        // Cameras that failed together should not come back together.
        (news, wait.mul_f64(0.5 + self.random.f64() / 2.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outage() -> (Outage, Instant) {
        (Outage::new(fastrand::Rng::with_seed(1)), Instant::now())
    }

    #[test]
    fn one_outage_is_one_offline_and_one_online() {
        let (mut outage, now) = outage();
        assert!(outage.connected(now) && !outage.connected(now));
        let news = [Reason::Stalled, Reason::Refused, Reason::Refused]
            .map(|why| outage.failed(why, now).0);
        assert_eq!(news, [News::WentOffline, News::OtherReason, News::Nothing]);
        assert!(outage.connected(now));
    }

    #[test]
    fn a_camera_that_is_absent_at_the_start_is_reported() {
        let (mut outage, now) = outage();
        assert_eq!(outage.failed(Reason::Refused, now).0, News::WentOffline);
    }

    #[test]
    fn waits_grow_to_at_most_ten_seconds_and_vary() {
        let (mut outage, now) = outage();
        let waits: Vec<_> = (0..1000).map(|_| outage.failed(Reason::Refused, now).1).collect();
        assert!(waits[0] <= FIRST_WAIT && waits[..6].is_sorted());
        assert!(waits[6..].iter().all(|wait| (5..10).contains(&wait.as_secs())));
        assert_ne!(waits[998], waits[999]);
    }

    #[test]
    fn only_a_steady_connection_makes_the_waits_small_again() {
        let (mut outage, now) = outage();
        let mut wait_after = |lasted| {
            outage.connected(now);
            outage.failed(Reason::Disconnected, now + lasted).1
        };
        assert!((0..8).map(|_| wait_after(Duration::ZERO)).max().unwrap() >= LONGEST_WAIT / 2);
        assert!(wait_after(STEADY) <= FIRST_WAIT);
    }

    #[test]
    fn a_refused_password_is_tried_again_slowly() {
        let (mut outage, now) = outage();
        assert!(outage.failed(Reason::WrongPassword, now).1 >= Duration::from_secs(30));
    }
}
