//! What the frames that leave a decoder are, when `on_change` feeds it out of turn.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use gstreamer as gst;

/// A camera has caught up when its frames are this fresh. It gets at most the second for that.
const FRESH: Duration = Duration::from_millis(250);
const LONGEST_CATCH_UP: Duration = Duration::from_secs(15);
/// More than any decoder holds back.
const MOST_ARRIVALS: usize = 64;

#[derive(Default)]
pub struct Replay {
    /// Frames that have gone into the decoder, and not come out.
    pub held: usize,
    /// Frames that have come, and have been neither analysed nor counted as skipped.
    pub unnumbered: u64,
    /// Some frames have no timestamp, so those that the decoder makes up know of no gap.
    pub is_timeless: bool,
    lookahead: Lookahead,
    repeated: Option<Repeated>,
    /// The timestamp of a keyframe that did not come out when it should have, and may yet.
    overdue: Option<gst::ClockTime>,
    arrivals: VecDeque<(Option<gst::ClockTime>, Instant)>,
    latest_arrival: Option<Instant>,
    catch_up_until: Option<Instant>,
}

/// A keyframe that is decoded before the frames that lead up to it.
#[derive(Default)]
enum Lookahead {
    #[default]
    None,
    Awaited,
    Decoded(gst::Caps, Option<Duration>),
    Arrived(Keyframe),
}

pub struct Keyframe {
    pub sample: gst::Sample,
    /// As it left the decoder.
    pub caps: gst::Caps,
    pub running_time: Option<Duration>,
}

/// The frames that are decoded a second time, only because later ones build on them.
#[derive(Clone, Copy)]
pub enum Repeated {
    UpTo(gst::ClockTime),
    First(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Output {
    New,
    Repeated,
    Ahead,
}

impl Replay {
    pub fn fed(&mut self, pts: Option<gst::ClockTime>, arrived: Option<Instant>) {
        self.held += 1;
        self.arrivals.truncate(MOST_ARRIVALS - 1);
        arrived.into_iter().for_each(|arrived| self.arrivals.push_front((pts, arrived)));
    }

    /// When the frame with this timestamp came from its camera. It never goes back.
    pub fn arrival(&mut self, pts: Option<gst::ClockTime>) -> Option<Instant> {
        let own = self.arrivals.iter().find(|(known, _)| *known == pts).or(self.arrivals.front());
        self.latest_arrival = self.latest_arrival.max(own.map(|(_, arrived)| *arrived));
        self.latest_arrival
    }

    pub fn decoded(
        &mut self,
        pts: Option<gst::ClockTime>,
        caps: &gst::Caps,
        running_time: Option<Duration>,
    ) -> Output {
        self.held = self.held.saturating_sub(1);
        if matches!(self.lookahead, Lookahead::Awaited) {
            self.lookahead = Lookahead::Decoded(caps.clone(), running_time);
            return Output::Ahead;
        }
        if self.overdue.take().is_some_and(|overdue| Some(overdue) == pts) {
            return Output::Repeated;
        }
        self.repeated = match self.repeated {
            Some(Repeated::UpTo(last)) if pts <= Some(last) => self.repeated,
            Some(Repeated::First(left @ 1..)) => Some(Repeated::First(left - 1)),
            _ => None,
        };
        if self.repeated.is_some() {
            return Output::Repeated;
        }
        self.unnumbered = self.unnumbered.saturating_sub(1);
        Output::New
    }

    pub fn look_ahead(&mut self) {
        (self.lookahead, self.repeated) = (Lookahead::Awaited, None);
    }

    /// True if `sample`, which has reached the sink, is the keyframe that was decoded ahead.
    pub fn keeps(&mut self, sample: &gst::Sample) -> bool {
        let Lookahead::Decoded(caps, running_time) = &self.lookahead else { return false };
        let (sample, caps, running_time) = (sample.clone(), caps.clone(), *running_time);
        self.lookahead = Lookahead::Arrived(Keyframe { sample, caps, running_time });
        true
    }

    /// Whether a frame is in the decoder, or between it and the sink.
    pub fn is_busy(&self) -> bool {
        self.held > 0 || matches!(self.lookahead, Lookahead::Decoded(..))
    }

    /// `None` if the decoder made nothing of the keyframe at `pts`.
    pub fn take_keyframe(&mut self, pts: Option<gst::ClockTime>) -> Option<Keyframe> {
        let Lookahead::Arrived(keyframe) = std::mem::take(&mut self.lookahead) else {
            self.overdue = pts;
            return None;
        };
        Some(keyframe)
    }

    pub fn catch_up(&mut self, repeated: Option<Repeated>, now: Instant) {
        (self.repeated, self.catch_up_until) = (repeated, Some(now + LONGEST_CATCH_UP));
        self.latest_arrival = None;
    }

    /// Until when frames wait for their turn, which live ones otherwise do not.
    pub fn catching_up(&mut self, now: Instant) -> Option<Instant> {
        self.catch_up_until.take_if(|until| now >= *until);
        self.catch_up_until
    }

    pub fn delivered(&mut self, delay: Duration) {
        self.catch_up_until.take_if(|_| delay < FRESH);
    }
}
