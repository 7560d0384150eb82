//! Finds lost RTP packets, and sums them up for `loss` records.

use std::time::{Duration, Instant};

/// The least time between two reports.
const INTERVAL: Duration = Duration::from_secs(5);
/// Loss that goes on for this long is lasting.
const LASTING: Duration = Duration::from_secs(10);
/// This long without loss ends a spell.
const CALM: Duration = Duration::from_secs(10);
/// A packet further back than this is no straggler: the sender has started again.
const MOST_REORDERING: i16 = 100;

/// Follows the sequence numbers of one RTP stream.
#[derive(Default)]
pub struct Sequence {
    last: Option<([u8; 4], u16)>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Packet {
    pub rtp_time: u32,
    /// Set if the packet does not follow on from the one before: how many are known to be missing.
    pub missing: Option<u64>,
}

impl Sequence {
    pub fn next(&mut self, header: [u8; 12]) -> Packet {
        let [_, _, n0, n1, t0, t1, t2, t3, sender @ ..] = header;
        let (number, rtp_time) =
            (u16::from_be_bytes([n0, n1]), u32::from_be_bytes([t0, t1, t2, t3]));
        let missing = match self
            .last
            .map(|(from, last)| (from == sender, number.wrapping_sub(last) as i16))
        {
            None | Some((true, 1)) => None,
            Some((true, step @ 2..)) => Some(step as u64 - 1),
            Some((true, step)) if step >= -MOST_REORDERING => {
                return Packet { rtp_time, missing: None };
            }
            Some(_) => Some(0),
        };
        self.last = Some((sender, number));
        Packet { rtp_time, missing }
    }
}

#[derive(Default)]
pub struct LossMeter {
    packets: u64,
    frames: u64,
    /// The first and the latest loss of the present spell.
    spell: Option<(Instant, Instant)>,
    reported: Option<Instant>,
    lasting: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Report {
    pub packets: u64,
    pub frames: u64,
    pub duration: Duration,
    pub lasting: bool,
    /// The report before was of lasting loss.
    pub was_lasting: bool,
}

impl LossMeter {
    pub fn add(&mut self, packets: u64, frames: u64, now: Instant) {
        self.packets += packets;
        self.frames += frames;
        let going_on = self.spell.filter(|&(_, latest)| now - latest < CALM);
        self.spell = Some((going_on.map_or(now, |(first, _)| first), now));
    }

    /// What was lost since the last report, if it is time for another.
    pub fn report(&mut self, now: Instant) -> Option<Report> {
        let (first, latest) = self.spell?;
        if self.packets + self.frames == 0 || self.reported.is_some_and(|at| now - at < INTERVAL) {
            return None;
        }
        self.reported = Some(now);
        let duration = latest - first;
        let (packets, frames) =
            (std::mem::take(&mut self.packets), std::mem::take(&mut self.frames));
        let was_lasting = std::mem::replace(&mut self.lasting, duration >= LASTING);
        Some(Report { packets, frames, duration, lasting: self.lasting, was_lasting })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_count_across_the_wrap_and_stragglers_do_not() {
        let mut sequence = Sequence::default();
        let missing = [(1, 65_534), (1, 65_535), (1, 2), (1, 1), (1, 3), (1, 60_000), (2, 60_001)]
            .map(|(sender, number): (u8, u16)| {
                let [high, low] = number.to_be_bytes();
                sequence.next([0x80, 96, high, low, 0, 0, 0, 0, 0, 0, 0, sender]).missing
            });
        assert_eq!(missing, [None, None, Some(2), None, None, Some(0), Some(0)]);
    }

    /// Loses a packet in each of the seconds that `lossy` picks, and looks every second.
    fn reports(lossy: impl Fn(u64) -> bool) -> Vec<(u64, u64, bool)> {
        let (mut meter, start) = (LossMeter::default(), Instant::now());
        let look = |second| {
            let now = start + Duration::from_secs(second);
            if lossy(second) {
                meter.add(1, 0, now);
            }
            meter.report(now).map(|report| (second, report.packets, report.lasting))
        };
        (0..40).filter_map(look).collect()
    }

    #[test]
    fn loss_that_goes_on_is_reported_every_five_seconds_and_becomes_lasting() {
        assert_eq!(
            reports(|second| second < 13),
            [(0, 1, false), (5, 5, false), (10, 5, true), (15, 2, true)]
        );
    }

    #[test]
    fn losses_far_apart_are_not_lasting() {
        assert_eq!(
            reports(|second| second % 15 == 0),
            [(0, 1, false), (15, 1, false), (30, 1, false)]
        );
    }
}
