//! Whether a camera is online, and how long to wait before trying it again.

use std::time::{Duration, Instant};

use crate::capture::fault::Reason;
use crate::model::backoff::Backoff;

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
    backoff: Backoff,
}

#[derive(Clone, Copy)]
enum State {
    Starting,
    Online(Instant),
    Offline(Reason),
}

impl Outage {
    pub fn new() -> Self {
        Self { state: State::Starting, backoff: Backoff::new(FIRST_WAIT, LONGEST_WAIT) }
    }

    pub fn is_online(&self) -> bool {
        matches!(self.state, State::Online(_))
    }

    /// A connection gave its first frame. Returns whether that is news.
    pub fn connected(&mut self, now: Instant) -> bool {
        let news = !self.is_online();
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
                self.backoff.reset();
                News::WentOffline
            }
            _ => News::WentOffline,
        };
        let (growing, fixed) = (self.backoff.pause(), |wait| Backoff::new(wait, wait).pause());
        let wait = match reason {
            Reason::WrongPassword => fixed(WAIT_AFTER_WRONG_PASSWORD),
            Reason::WrongPath | Reason::BadCertificate | Reason::NoDecoder | Reason::TooLarge => {
                fixed(LONGEST_WAIT)
            }
            _ => growing,
        };
        (news, wait)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outage() -> (Outage, Instant) {
        (Outage::new(), Instant::now())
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
