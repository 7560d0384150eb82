//! Finds where each picture of an H.264 or H.265 stream ends, and puts the RTP marker bit there.
//!
//! Depayloaders believe that bit, but cameras also set it on each slice, on parameter sets, or
//! never. The sure sign of an end is the start of the next picture, which comes a frame later. So
//! the bit is used only once a camera has shown that it sets it right.

use super::rtp::Packet;

/// From a keyframe on, since some cameras slice only those.
const PICTURES_TO_TRUST: u32 = 3;

/// What a packet holds (RFC 6184 and 7798).
#[derive(Clone, Copy, Default)]
struct Contents {
    begins_picture: bool,
    has_slice: bool,
    is_key: bool,
    /// More fragments of its unit follow.
    is_unfinished: bool,
}

type PayloadReader = fn(&[u8]) -> Option<Contents>;

pub struct Pictures {
    contents: Option<PayloadReader>,
    /// The latest packet, while it is not known whether it ends its picture.
    held: Option<Packet>,
    /// Its number and timestamp, and whether it claimed to end a picture.
    last: Option<(u16, u32, bool)>,
    has_slice: bool,
    pictures: u32,
    marks_wrongly: bool,
    /// No keyframe has begun since the start or the latest loss.
    needs_keyframe: bool,
}

impl Pictures {
    pub fn new(encoding: &str) -> Self {
        let contents: Option<PayloadReader> = match encoding {
            "H264" => Some(h264),
            "H265" => Some(h265),
            _ => None,
        };
        Self {
            contents,
            held: None,
            last: None,
            has_slice: false,
            pictures: 0,
            marks_wrongly: false,
            needs_keyframe: false,
        }
    }

    pub fn needs_keyframe(&self) -> bool {
        self.needs_keyframe
    }

    /// Takes the packets in order, and gives those that are ready.
    pub fn push(&mut self, packet: Packet) -> [Option<Packet>; 2] {
        let Some(contents) = self.contents else { return [None, Some(packet)] };
        let Contents { begins_picture, has_slice, is_key, is_unfinished } =
            contents(packet.payload()).unwrap_or_default();
        let (number, timestamp, was_marked) = self.last.unwrap_or_default();
        let is_gap = self.last.is_none() || number.wrapping_add(1) != packet.number();
        // A later slice belongs to its picture whatever its timestamp says, unless some were lost.
        let is_later = timestamp != packet.timestamp() && (is_gap || !has_slice);
        let has_ended = self.has_slice && (begins_picture || is_later);

        self.marks_wrongly |= was_marked && has_slice && !has_ended && !is_gap;
        self.needs_keyframe = (self.needs_keyframe || is_gap) && !is_key;
        self.pictures = self.pictures.saturating_add(u32::from(has_ended && self.pictures > 0));
        self.pictures = self.pictures.max(is_key.into());
        self.has_slice = has_slice || self.has_slice && !has_ended;
        self.marks_wrongly |= packet.is_marked() && is_unfinished;
        let is_marked = packet.is_marked() && self.has_slice;
        self.last = Some((packet.number(), packet.timestamp(), is_marked));

        // A picture that has lost its end must not leave the depayloader before the gap is seen.
        let released = self.held.take().map(|held| held.marked(has_ended && !is_gap));
        if is_marked && !self.marks_wrongly && self.pictures > PICTURES_TO_TRUST {
            return [released, Some(packet)];
        }
        self.held = Some(packet);
        [released, None]
    }

    /// The packet that is still held when the stream ends.
    pub fn finish(&mut self) -> Option<Packet> {
        self.held.take()
    }
}

fn h264(payload: &[u8]) -> Option<Contents> {
    let unit = |kind: u8, first_byte: Option<&u8>| Contents {
        // The first slice's `first_mb_in_slice` is 0, which is coded as a single 1.
        begins_picture: first_byte.is_some_and(|byte| {
            matches!(kind, 6..=9) || matches!(kind, 1 | 2 | 5) && byte >> 7 == 1
        }),
        has_slice: matches!(kind, 1..=5),
        is_key: matches!(kind, 5 | 7) && first_byte.is_some(),
        is_unfinished: false,
    };
    let whole = |data: &[u8]| Some(unit(data.first()? & 31, data.get(1)));
    match payload.first()? & 31 {
        24 => aggregate(&payload[1..], whole),
        28 => {
            let (is_start, kind) = payload.get(1).map(|header| (header >> 7 == 1, header & 31))?;
            let fragment = unit(kind, payload.get(2).filter(|_| is_start));
            // Some cameras send a whole keyframe as if it were one huge parameter set.
            Some(Contents {
                has_slice: fragment.has_slice || kind == 7,
                is_unfinished: payload[1] & 0x40 == 0,
                ..fragment
            })
        }
        _ => whole(payload),
    }
}

fn h265(payload: &[u8]) -> Option<Contents> {
    let unit = |kind: u8, first_byte: Option<&u8>| Contents {
        begins_picture: first_byte
            .is_some_and(|byte| matches!(kind, 32..=35 | 39) || kind < 32 && byte >> 7 == 1),
        has_slice: kind < 32,
        is_key: matches!(kind, 16..=21 | 32) && first_byte.is_some(),
        is_unfinished: false,
    };
    let whole = |data: &[u8]| Some(unit(data.first()? >> 1 & 63, data.get(2)));
    match payload.first()? >> 1 & 63 {
        48 => aggregate(payload.get(2..)?, whole),
        49 => {
            let (is_start, kind) = payload.get(2).map(|header| (header >> 7 == 1, header & 63))?;
            let fragment = unit(kind, payload.get(3).filter(|_| is_start));
            Some(Contents {
                has_slice: fragment.has_slice || kind == 32,
                is_unfinished: payload[2] & 0x40 == 0,
                ..fragment
            })
        }
        _ => whole(payload),
    }
}

/// Of several units in one packet, each after its length.
fn aggregate(mut rest: &[u8], whole: impl Fn(&[u8]) -> Option<Contents>) -> Option<Contents> {
    let units = std::iter::from_fn(|| {
        let length = u16::from_be_bytes(*rest.split_off(..2)?.first_chunk()?);
        whole(rest.split_off(..length.into())?)
    });
    units.reduce(|first, next| Contents {
        has_slice: first.has_slice || next.has_slice,
        is_key: first.is_key || next.is_key,
        ..first
    })
}

#[cfg(test)]
mod tests {
    use super::super::rtp::tests::packet;
    use super::*;

    /// A parameter set, a picture's first slice and its second, this one as a fragment.
    const UNITS: [(&str, [&[u8]; 3]); 2] = [
        ("H264", [&[24, 0, 2, 7, 1], &[5, 0x88], &[28, 0xc5, 0x40]]),
        (
            "H265",
            [&[48 << 1, 1, 0, 3, 32 << 1, 1, 9], &[19 << 1, 1, 0x88], &[49 << 1, 1, 0xd3, 0x40]],
        ),
    ];

    /// Sends six pictures, and gives the numbers of the packets that come out marked.
    fn ends(marks: [bool; 3], step: u32, lost: u16) -> Vec<u16> {
        let [h264, h265] = UNITS.map(|(encoding, units)| {
            let mut pictures = Pictures::new(encoding);
            let sent = (0..18).filter(|&number| number != lost).map(|number| {
                let unit = usize::from(number % 3);
                packet(number, u32::from(number / 3) * step, marks[unit], units[unit])
            });
            let ready = sent.flat_map(|packet| pictures.push(packet)).flatten();
            ready.filter(Packet::is_marked).map(|packet| packet.number()).collect::<Vec<_>>()
        });
        assert_eq!(h264, h265);
        h264
    }

    #[test]
    fn only_the_last_packet_of_a_picture_is_marked_whatever_the_camera_marks() {
        for marks in [[true; 3], [false, true, true], [false; 3]] {
            for step in [0, 9000] {
                assert_eq!(ends(marks, step, 99), [2, 5, 8, 11, 14], "{marks:?}");
            }
        }
    }

    #[test]
    fn a_camera_that_marks_well_has_its_pictures_passed_on_at_once() {
        assert_eq!(ends([false, false, true], 9000, 99), [2, 5, 8, 11, 14, 17]);
        assert_eq!(ends([true, false, true], 9000, 99), [2, 5, 8, 11, 14, 17]);
    }

    #[test]
    fn a_picture_that_lost_its_end_is_not_marked() {
        assert_eq!(ends([false, false, true], 9000, 5), [2, 8, 11, 14, 17]);
    }

    #[test]
    fn a_keyframe_is_needed_from_a_loss_until_one_begins() {
        let mut pictures = Pictures::new("H264");
        let needs = [(0, 1), (1, 5), (2, 1), (4, 1), (5, 1), (6, 5)].map(|(number, kind)| {
            pictures.push(packet(number, number.into(), true, &[kind, 0x88]));
            pictures.needs_keyframe()
        });
        assert_eq!(needs, [true, false, false, true, true, false]);
    }
}
