//! Notices silence, which GStreamer does not report. The caller supplies the clock.

use std::time::{Duration, Instant};

use humantime::format_duration;

use crate::capture::fault::{Fault, Reason};
use crate::capture::settings::CaptureSettings;

/// More frames than any decoder holds back.
const MOST_HELD_BY_A_DECODER: u32 = 48;
/// How long video may arrive without a first keyframe. Cameras send one every minute or two at worst.
const LONGEST_KEYFRAME_INTERVAL: Duration = Duration::from_secs(150);
/// Longer than the usual keyframe intervals, which need no help.
const LONGEST_BLINDNESS: Duration = Duration::from_secs(5);

/// The signs of life of one connection.
pub struct Watchdog {
    first_frame_timeout: Duration,
    stall_timeout: Duration,
    started: Instant,
    /// When a file last gave data.
    read: Instant,
    /// When encoded video last came, whether or not it made a frame.
    arrived: Option<Instant>,
    heard: Option<Instant>,
    has_seen_keyframe: bool,
    /// Since when frames have been left out with no keyframe among them.
    blind_since: Option<Instant>,
    decoded: Option<Instant>,
    /// Frames that went into the decoder since one came out.
    swallowed: u32,
    /// Since when frames have been queued for the decoder without its taking one.
    untaken: Option<Instant>,
    /// We hold the source up ourselves, so its silence means nothing.
    holding: bool,
}

impl Watchdog {
    pub fn new(settings: &CaptureSettings, now: Instant) -> Self {
        Self {
            first_frame_timeout: settings.first_frame_timeout,
            stall_timeout: settings.stall_timeout,
            started: now,
            read: now,
            arrived: None,
            heard: None,
            has_seen_keyframe: false,
            blind_since: None,
            decoded: None,
            swallowed: 0,
            untaken: None,
            holding: false,
        }
    }

    /// For a camera that sends nothing for this long when all is well.
    pub fn allow_pauses(&mut self, longest: Duration) {
        self.stall_timeout += longest;
        self.first_frame_timeout += longest;
    }

    pub fn arrives(&mut self, now: Instant) {
        self.arrived = Some(now);
    }

    /// A frame has passed the gate, or `is_missed`.
    pub fn gated(&mut self, is_keyframe: bool, is_missed: bool, now: Instant) {
        self.has_seen_keyframe |= is_keyframe;
        let since = self.blind_since.filter(|_| !is_keyframe).unwrap_or(now);
        self.blind_since = (is_missed && self.has_seen_keyframe).then_some(since);
    }

    /// Frames keep coming, and are missed for want of a keyframe.
    pub fn is_blind(&self, now: Instant) -> bool {
        let is_long = self.blind_since.is_some_and(|since| now - since >= LONGEST_BLINDNESS);
        is_long && self.heard.is_some_and(|heard| now - heard < LONGEST_BLINDNESS / 2)
    }

    /// Video has been arriving for a while, and its first keyframe has not.
    pub fn awaits_keyframe(&self) -> bool {
        let is_long =
            self.arrived.is_some_and(|arrived| arrived - self.started >= LONGEST_BLINDNESS);
        is_long && !self.has_seen_keyframe && self.decoded.is_none() && !self.holding
    }

    /// A frame came, wanted or not, or a packet showed that one was lost.
    pub fn heard(&mut self, now: Instant) {
        self.heard = Some(now);
    }

    pub fn read(&mut self, now: Instant) {
        self.read = now;
    }

    pub fn queued(&mut self, now: Instant) {
        self.heard(now);
        self.untaken.get_or_insert(now);
    }

    pub fn dequeued(&mut self) {
        self.untaken = None;
    }

    pub fn fed_decoder(&mut self) {
        self.swallowed = self.swallowed.saturating_add(1);
    }

    /// A decoded frame is in our hands, until [`Watchdog::released`].
    pub fn holds(&mut self) {
        self.holding = true;
    }

    pub fn released(&mut self, now: Instant) {
        self.skipped(now);
        self.holding = false;
    }

    /// A frame was decoded, and is not wanted.
    pub fn skipped(&mut self, now: Instant) {
        (self.heard, self.decoded) = (Some(now), Some(now));
        (self.swallowed, self.untaken) = (0, None);
    }

    pub fn has_heard(&self) -> bool {
        self.heard.is_some() || self.holding
    }

    pub fn is_holding(&self) -> bool {
        self.holding
    }

    /// As [`Watchdog::check`], for a file. It may go without a frame for as long as it is read.
    pub fn check_file(&self, now: Instant) -> Result<Duration, Fault> {
        let (limit, since) =
            (self.first_frame_timeout, self.read.max(self.heard.unwrap_or(self.read)));
        let idle = if self.holding { Duration::ZERO } else { now.saturating_duration_since(since) };
        limit.checked_sub(idle).filter(|left| !left.is_zero()).ok_or_else(|| {
            Reason::Stalled.because(format!(
                "reading it made no progress for {}; it is damaged, or its disk needs a longer first_frame_timeout",
                format_duration(limit)
            ))
        })
    }

    /// How long all is sure to be well, or what is wrong.
    pub fn check(&self, now: Instant) -> Result<Duration, Fault> {
        let left = |since: Instant, limit: Duration| {
            limit
                .checked_sub(now - since)
                .filter(|left| !left.is_zero())
                .ok_or(format_duration(limit))
        };
        let swallowing = |limit| {
            Reason::DecodeFailed.because(format!("the decoder gave no picture for {limit}"))
        };
        match self.decoded.zip(self.heard) {
            _ if self.holding => Ok(self.stall_timeout),
            Some((decoded, _)) if self.swallowed > MOST_HELD_BY_A_DECODER => {
                left(decoded, self.stall_timeout).map_err(swallowing)
            }
            Some(_) if self.untaken.is_some() => {
                left(self.untaken.unwrap_or(now), self.stall_timeout).map_err(swallowing)
            }
            Some((_, heard)) => left(heard, self.stall_timeout)
                .map_err(|limit| Reason::Stalled.because(format!("no frame came for {limit}"))),
            None => {
                let longest = LONGEST_KEYFRAME_INTERVAL.max(self.first_frame_timeout);
                let is_swallowing = self.swallowed > MOST_HELD_BY_A_DECODER;
                // A frame that stays in the queue shows a decoder that hangs.
                let is_stuck = self.untaken.is_some_and(|since| now - since >= self.stall_timeout);
                let flowing = self.arrived.filter(|_| !is_swallowing && !is_stuck);
                let waited = flowing.map(|at| {
                    Duration::from_secs((at - self.started + self.stall_timeout).as_secs())
                });
                let limit = waited.unwrap_or_default().clamp(self.first_frame_timeout, longest);
                left(self.started, limit).map_err(|limit| {
                    let what = match self.heard.or(self.arrived) {
                        _ if is_swallowing => return swallowing(limit),
                        Some(_) => "video came, but no whole keyframe,",
                        None => "no frame came",
                    };
                    Reason::NoFrames.because(format!(
                        "{what} within {limit}; a slow camera needs a longer first_frame_timeout"
                    ))
                })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::capture::settings::Source;

    fn start(first_frame_timeout: u64) -> (Watchdog, impl Fn(u64) -> Instant) {
        let mut settings = CaptureSettings::new(Source::Csi(Default::default()));
        settings.first_frame_timeout = Duration::from_secs(first_frame_timeout);
        let zero = Instant::now();
        (Watchdog::new(&settings, zero), move |second| zero + Duration::from_secs(second))
    }

    fn verdict(watchdog: &Watchdog, now: Instant) -> Result<u64, Reason> {
        watchdog.check(now).map(|left| left.as_secs()).map_err(|fault| fault.reason)
    }

    #[test]
    fn the_first_frame_has_a_limit_of_its_own() {
        let (watchdog, at) = start(40);
        assert_eq!(verdict(&watchdog, at(39)), Ok(1));
        assert_eq!(verdict(&watchdog, at(40)), Err(Reason::NoFrames));
    }

    #[test]
    fn a_first_keyframe_is_awaited_while_video_arrives_but_not_for_ever() {
        let (mut watchdog, at) = start(15);
        watchdog.arrives(at(2));
        assert!(!watchdog.awaits_keyframe());
        watchdog.arrives(at(59));
        assert!(watchdog.awaits_keyframe());
        assert_eq!(verdict(&watchdog, at(60)), Ok(4));
        assert_eq!(verdict(&watchdog, at(64)), Err(Reason::NoFrames));
        watchdog.arrives(at(150));
        assert_eq!(verdict(&watchdog, at(150)), Err(Reason::NoFrames));
    }

    #[test]
    fn only_missed_frames_with_no_keyframe_among_them_are_blindness() {
        let blind_at = |keyframes: &[u64]| {
            let (mut watchdog, at) = start(15);
            (0..20).find(|&second| {
                watchdog.heard(at(second));
                watchdog.gated(keyframes.contains(&second), second >= 3, at(second));
                watchdog.is_blind(at(second))
            })
        };
        assert_eq!(blind_at(&[0]), Some(8));
        assert_eq!(blind_at(&[0, 4, 8, 12, 16]), None);
        assert_eq!(blind_at(&[]), None);
    }

    #[test]
    fn the_pause_between_segments_is_not_silence() {
        let (mut watchdog, at) = start(15);
        watchdog.allow_pauses(Duration::from_secs(9));
        watchdog.released(at(1));
        assert_eq!(verdict(&watchdog, at(14)), Ok(1));
        assert_eq!(verdict(&watchdog, at(15)), Err(Reason::Stalled));
    }

    #[test]
    fn five_seconds_of_silence_are_a_stall_and_skipped_frames_are_not_silence() {
        let (mut watchdog, at) = start(40);
        watchdog.released(at(1));
        watchdog.heard(at(60));
        assert_eq!(verdict(&watchdog, at(64)), Ok(1));
        assert_eq!(verdict(&watchdog, at(65)), Err(Reason::Stalled));
    }

    #[test]
    fn a_file_has_stalled_once_it_gives_neither_data_nor_frames() {
        let (mut watchdog, at) = start(15);
        watchdog.read(at(14));
        watchdog.heard(at(28));
        assert_eq!(watchdog.check_file(at(42)), Ok(Duration::from_secs(1)));
        assert_eq!(watchdog.check_file(at(43)).unwrap_err().reason, Reason::Stalled);
        watchdog.holds();
        assert!(watchdog.check_file(at(100)).is_ok());
    }

    #[test]
    fn time_that_we_hold_a_frame_is_not_silence() {
        let (mut watchdog, at) = start(40);
        watchdog.holds();
        assert!(verdict(&watchdog, at(100)).is_ok());
        watchdog.released(at(100));
        assert_eq!(verdict(&watchdog, at(101)), Ok(4));
    }

    #[test]
    fn a_decoder_that_hangs_has_failed_although_frames_keep_coming() {
        let (mut watchdog, at) = start(40);
        watchdog.released(at(1));
        watchdog.queued(at(1));
        watchdog.dequeued();
        (2..=7).for_each(|second| watchdog.queued(at(second)));
        assert_eq!(verdict(&watchdog, at(7)), Err(Reason::DecodeFailed));
    }

    #[test]
    fn a_decoder_that_swallows_every_frame_has_failed() {
        let (mut watchdog, at) = start(40);
        watchdog.released(at(1));
        (0..60).for_each(|_| watchdog.fed_decoder());
        watchdog.heard(at(6));
        assert_eq!(verdict(&watchdog, at(6)), Err(Reason::DecodeFailed));
    }
}
