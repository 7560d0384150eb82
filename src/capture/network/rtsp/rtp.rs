//! RTP packets (RFC 3550): their order and their time. The caller supplies the clock.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

const HEADER: usize = 12;
/// How long a UDP packet may be late before it counts as lost.
const LATENCY: Duration = Duration::from_millis(200);
const MOST_WAITING: usize = 2048;
/// A packet further back than this is no straggler: the sender has started again.
const MOST_REORDERING: u16 = 100;
/// How far a camera's timestamps may stray from our clock, in seconds.
const MOST_SKEW: f64 = 10.0;

#[derive(Clone, Debug, PartialEq)]
pub struct Packet(Vec<u8>);

impl Packet {
    pub fn new(data: Vec<u8>) -> Option<Self> {
        let is_rtp = data.len() >= HEADER && data[0] >> 6 == 2 && !(200..=207).contains(&data[1]);
        is_rtp.then_some(Self(data))
    }

    pub fn is_marked(&self) -> bool {
        self.0[1] & 0x80 != 0
    }

    pub fn marked(mut self, is_marked: bool) -> Self {
        self.0[1] = self.payload_type() | u8::from(is_marked) << 7;
        self
    }

    pub fn payload_type(&self) -> u8 {
        self.0[1] & 0x7f
    }

    pub fn number(&self) -> u16 {
        u16::from_be_bytes([self.0[2], self.0[3]])
    }

    pub fn timestamp(&self) -> u32 {
        self.word(1).unwrap_or_default()
    }

    pub fn sender(&self) -> u32 {
        self.word(2).unwrap_or_default()
    }

    pub fn payload(&self) -> &[u8] {
        let mut words = HEADER / 4 + usize::from(self.0[0] & 0x0f);
        if self.0[0] & 0x10 != 0 {
            words += 1 + self.word(words).map_or(0, |extension| extension as usize & 0xffff);
        }
        self.0.get(4 * words..).unwrap_or_default()
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.0
    }

    fn word(&self, index: usize) -> Option<u32> {
        self.0.get(4 * index..)?.first_chunk().copied().map(u32::from_be_bytes)
    }
}

/// Puts UDP packets back in order. It starts with the first that comes, since the number in
/// `RTP-Info` is false on some cameras.
#[derive(Default)]
pub struct Reorder {
    next: Option<u16>,
    waiting: VecDeque<(Packet, Instant)>,
}

impl Reorder {
    pub fn push(&mut self, packet: Packet, now: Instant) {
        let next = *self.next.get_or_insert(packet.number());
        let ahead = |packet: &Packet| packet.number().wrapping_sub(next);
        if let Err(place) = self.waiting.binary_search_by_key(&ahead(&packet), |(it, _)| ahead(it))
            && ahead(&packet) <= u16::MAX - MOST_REORDERING
        {
            self.waiting.insert(place, (packet, now));
        }
    }

    pub fn pop(&mut self, now: Instant) -> Option<Packet> {
        let is_full = self.waiting.len() > MOST_WAITING;
        let (packet, _) = self.waiting.pop_front_if(|(packet, came)| {
            Some(packet.number()) == self.next || now - *came >= LATENCY || is_full
        })?;
        self.next = Some(packet.number().wrapping_add(1));
        Some(packet)
    }
}

/// Turns timestamps into times. Where a live camera's jump or run at a wrong rate, ours take over.
pub struct Clock {
    rate: f64,
    is_live: bool,
    started: Instant,
    /// The latest timestamp, its time and its arrival, in seconds.
    last: Option<(u32, f64, f64)>,
}

impl Clock {
    pub fn new(rate: u32, is_live: bool, started: Instant) -> Self {
        Self { rate: rate.into(), is_live, started, last: None }
    }

    pub fn time(&mut self, timestamp: u32, now: Instant) -> Duration {
        let arrival = (now - self.started).as_secs_f64();
        let (before, time, arrived) = self.last.unwrap_or((timestamp, arrival, arrival));
        let step = f64::from(timestamp.wrapping_sub(before) as i32) / self.rate;
        let time = match arrival - arrived {
            _ if !self.is_live => time + step,
            elapsed if (step - elapsed).abs() > MOST_SKEW => time + elapsed,
            _ => (time + step).clamp(arrival - MOST_SKEW, arrival + MOST_SKEW),
        };
        self.last = Some((timestamp, time, arrival));
        // The offset leaves room for B-frames, which are shown before the first picture.
        Duration::from_secs_f64((time + MOST_SKEW).max(0.0))
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn packet(number: u16, timestamp: u32, is_marked: bool, payload: &[u8]) -> Packet {
        let header = [&[0x80, 96][..], &number.to_be_bytes(), &timestamp.to_be_bytes(), &[0; 4]];
        Packet::new([&header.concat(), payload].concat()).unwrap().marked(is_marked)
    }

    #[test]
    fn packets_are_put_in_order_across_the_wrap_and_a_lost_one_is_awaited_briefly() {
        let (mut reorder, start) = (Reorder::default(), Instant::now());
        let mut push = |numbers: &[u16], now| {
            numbers.iter().for_each(|&number| reorder.push(packet(number, 0, false, &[]), now));
            std::iter::from_fn(|| reorder.pop(now)).map(|it| it.number()).collect::<Vec<_>>()
        };
        assert_eq!(push(&[65_534, 0, 65_535, 0, 3, 2], start), [65_534, 65_535, 0]);
        assert_eq!(push(&[], start + LATENCY), [2, 3]);
        assert_eq!(push(&[1, 4], start + LATENCY), [4]);
    }

    /// Each packet is a timestamp and an arrival, in seconds.
    fn times(packets: impl IntoIterator<Item = (u32, u64)>) -> Vec<u64> {
        let start = Instant::now();
        let mut clock = Clock::new(1, true, start);
        let time = |(stamp, came)| clock.time(stamp, start + Duration::from_secs(came)).as_secs();
        packets.into_iter().map(time).collect()
    }

    #[test]
    fn time_follows_the_timestamps_through_a_wrap_and_a_burst_but_not_a_jump() {
        let packets = [(u32::MAX, 0), (2, 4), (1, 4), (3601, 5), (3602, 6), (7, 7)];
        assert_eq!(times(packets), [10, 13, 12, 13, 14, 15]);
    }

    #[test]
    fn time_passes_although_the_cameras_clock_stands_still() {
        assert_eq!(times((0..=60).map(|second| (5, second)))[59..], [59, 60]);
    }
}
