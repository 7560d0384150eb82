//! Hold, release and hysteresis: when a condition becomes an event, and when that is over.

use std::time::Duration;

use crate::analyzer::outcome::Phase;
use crate::analyzer::rules::kind::{Evidence, Limit, Sample};
use crate::model::time::MediaTime;

/// Some containers round timestamps to the millisecond. That must not move an event by a frame.
const ROUNDING: Duration = Duration::from_millis(1);

/// Where a value stands against its limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// Past the limit on evidence that needs no `hold`.
    Urgent,
    Past,
    /// Past the limit on evidence that is too slight to restart `release`.
    Brief,
    /// Back within the limit by less than the hysteresis: it starts no event, and ends none.
    Near,
    Clear,
}

impl Signal {
    pub fn of(sample: &Sample, limit: Limit, hysteresis: f64) -> Self {
        match (limit.excess(sample.value), sample.evidence) {
            (_, Evidence::Unknown) => Self::Near,
            (excess, _) if excess <= -hysteresis => Self::Clear,
            (excess, Evidence::Urgent) if excess > 0.0 => Self::Urgent,
            (excess, Evidence::Plain) if excess > 0.0 => Self::Past,
            (excess, Evidence::Brief) if excess > 0.0 => Self::Brief,
            _ => Self::Near,
        }
    }

    pub fn is_past(self) -> bool {
        !matches!(self, Self::Near | Self::Clear)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    Start,
    End,
}

#[derive(Clone, Copy, Debug)]
enum State {
    Quiet,
    Holding { since: MediaTime },
    Firing { clear_since: Option<MediaTime> },
}

#[derive(Clone, Copy, Debug)]
pub struct Trigger {
    hold: Duration,
    release: Duration,
    state: State,
}

impl Trigger {
    pub fn new(hold: Duration, release: Duration) -> Self {
        Self { hold, release, state: State::Quiet }
    }

    pub fn phase(&self) -> Phase {
        match self.state {
            State::Quiet => Phase::Quiet,
            State::Holding { .. } => Phase::Holding,
            State::Firing { .. } => Phase::Firing,
        }
    }

    pub fn step(&mut self, now: MediaTime, signal: Signal) -> Option<Edge> {
        let lasted = |since, span| now.since(since) + ROUNDING >= span;
        let hold = |since| match lasted(since, self.hold) {
            true => (State::Firing { clear_since: None }, Some(Edge::Start)),
            false => (State::Holding { since }, None),
        };
        let release = |since| match lasted(since, self.release) {
            true => (State::Quiet, Some(Edge::End)),
            false => (State::Firing { clear_since: Some(since) }, None),
        };
        let (state, edge) = match (self.state, signal) {
            (State::Quiet | State::Holding { .. }, Signal::Urgent) => {
                (State::Firing { clear_since: None }, Some(Edge::Start))
            }
            (State::Quiet, Signal::Past | Signal::Brief) => hold(now),
            (State::Holding { since }, Signal::Past | Signal::Brief) => hold(since),
            (State::Quiet | State::Holding { .. }, _) => (State::Quiet, None),
            (State::Firing { clear_since }, Signal::Clear) => release(clear_since.unwrap_or(now)),
            (State::Firing { clear_since: Some(since) }, Signal::Brief) => release(since),
            (State::Firing { .. }, _) => (State::Firing { clear_since: None }, None),
        };
        self.state = state;
        edge
    }

    /// Whether something that arrived at `since` has stayed long enough for an event of its own.
    pub fn has_held(&self, since: MediaTime, now: MediaTime, signal: Signal) -> bool {
        signal == Signal::Urgent
            || signal == Signal::Past && now.since(since) + ROUNDING >= self.hold
    }

    /// Forgets the past, and says whether that cut an event short.
    pub fn reset(&mut self) -> bool {
        matches!(std::mem::replace(&mut self.state, State::Quiet), State::Firing { .. })
    }
}
