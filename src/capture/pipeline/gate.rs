//! Decides which encoded frames reach the decoder.

use std::time::Duration;

use crate::capture::settings::Decode;

/// A live frame that has waited this long for the decoder is given up.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
/// Where timestamps cannot show that a keyframe came after a loss, this many keyframes do.
const KEYFRAMES_TO_BE_SURE: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Decode,
    /// It comes before the first keyframe, and counts as no frame.
    Early,
    /// Only keyframes are wanted.
    Unwanted,
    /// It, or a frame that it builds on, lacks a packet.
    Damaged,
    /// The decoder is behind.
    Late,
}

pub struct Gate {
    decode: Decode,
    /// Why frames are held back until the next keyframe.
    closed: Option<Verdict>,
    damage: Option<Damage>,
    /// The timestamp of the keyframe that ended a gap, and the reason for the gap.
    reopened: Option<(Duration, Verdict)>,
}

struct Damage {
    /// The RTP timestamp of the first packet after the loss. That frame may lack its start.
    suspect: u32,
    /// The timestamp of the first frame that began after the loss.
    whole_from: Option<Option<Duration>>,
    keyframes: u32,
}

impl Gate {
    pub fn new(decode: Decode) -> Self {
        Self { decode, closed: Some(Verdict::Early), damage: None, reopened: None }
    }

    /// Notes an RTP packet. Queues may lie between it and the frames that the gate sees.
    pub fn packet(&mut self, after_loss: bool, rtp_time: u32, timestamp: Option<Duration>) {
        match &mut self.damage {
            _ if after_loss => {
                self.damage = Some(Damage { suspect: rtp_time, whole_from: None, keyframes: 0 });
            }
            Some(damage) if damage.suspect != rtp_time => {
                damage.whole_from.get_or_insert(timestamp);
            }
            _ => {}
        }
    }

    pub fn frame(
        &mut self,
        keyframe: bool,
        timestamp: Option<Duration>,
        waited: Duration,
    ) -> Verdict {
        if self.damage.is_some() {
            self.damage.take_if(|damage| keyframe && damage.is_mended_by(timestamp));
            self.closed = Some(Verdict::Damaged);
        } else if waited > LONGEST_WAIT {
            self.closed = Some(Verdict::Late);
        }
        if let Some(reason) = self.closed {
            if !keyframe || self.damage.is_some() || waited > LONGEST_WAIT {
                return reason;
            }
            self.closed = None;
            self.reopened = timestamp.filter(|_| reason != Verdict::Early).map(|at| (at, reason));
        } else if let Some((reopened, reason)) = self.reopened {
            // In an open group of pictures, those shown before the keyframe build on the gap.
            if !keyframe && timestamp.is_some_and(|at| at < reopened) {
                return reason;
            }
            self.reopened = None;
        }
        match self.decode {
            Decode::Keyframes if !keyframe => Verdict::Unwanted,
            _ => Verdict::Decode,
        }
    }
}

impl Damage {
    fn is_mended_by(&mut self, keyframe: Option<Duration>) -> bool {
        let Some(whole_from) = self.whole_from else { return false };
        self.keyframes += 1;
        whole_from.zip(keyframe).is_some_and(|(from, at)| at >= from)
            || self.keyframes >= KEYFRAMES_TO_BE_SURE
    }
}

#[cfg(test)]
mod tests {
    use super::Verdict::*;
    use super::*;

    fn at(frame: u32) -> Option<Duration> {
        Some(Duration::from_millis(u64::from(frame) * 100))
    }

    /// Runs frames of two packets each, with a keyframe every third frame. `after_loss` is the
    /// packet before which others were lost.
    fn run(decode: super::Decode, frames: std::ops::Range<u32>, after_loss: u32) -> Vec<Verdict> {
        let mut gate = Gate::new(decode);
        let decide = |frame| {
            for packet in [2 * frame, 2 * frame + 1] {
                gate.packet(packet == after_loss, frame, at(frame));
            }
            gate.frame(frame % 3 == 0, at(frame), Duration::ZERO)
        };
        frames.map(decide).collect()
    }

    #[test]
    fn decoding_starts_at_the_first_keyframe() {
        assert_eq!(run(super::Decode::All, 1..5, 99), [Early, Early, Decode, Decode]);
    }

    #[test]
    fn only_keyframes_pass_when_asked() {
        assert_eq!(run(super::Decode::Keyframes, 0..4, 99), [Decode, Unwanted, Unwanted, Decode]);
    }

    #[test]
    fn after_a_loss_nothing_passes_until_a_whole_keyframe() {
        assert_eq!(run(super::Decode::All, 0..5, 3), [Decode, Damaged, Damaged, Decode, Decode]);
        for in_the_keyframe in [6, 7] {
            let verdicts = run(super::Decode::All, 0..7, in_the_keyframe);
            assert_eq!(verdicts[2..], [Decode, Damaged, Damaged, Damaged, Decode]);
        }
    }

    #[test]
    fn a_keyframe_that_was_queued_before_the_loss_does_not_mend_it() {
        let mut gate = Gate::new(super::Decode::All);
        (0..4).for_each(|frame| gate.packet(frame == 1, frame, at(frame)));
        let verdicts =
            [0, 1, 2, 3].map(|frame| gate.frame(frame % 3 == 0, at(frame), Duration::ZERO));
        assert_eq!(verdicts, [Damaged, Damaged, Damaged, Decode]);
    }

    #[test]
    fn a_backlog_is_shed_up_to_a_fresh_keyframe_and_its_leading_pictures() {
        let mut gate = Gate::new(super::Decode::All);
        let verdicts =
            [(0, 0), (1, 3), (3, 3), (4, 0), (6, 0), (5, 0), (7, 0)].map(|(frame, waited)| {
                gate.frame(frame % 3 == 0, at(frame), Duration::from_secs(waited))
            });
        assert_eq!(verdicts, [Decode, Late, Late, Late, Decode, Late, Decode]);
    }
}
