//! A camera's latest encoded frames, from a keyframe on.

use std::collections::VecDeque;

use gstreamer as gst;

use crate::capture::Encoded;
use crate::model::time::MediaTime;

/// A minute at 8 Mbit/s. Only a camera with few keyframes, or a long `clip_before`, needs so much.
/// Beyond it, clips begin later.
const MOST_BYTES: usize = 64 << 20;
/// What GStreamer keeps beside a frame's data, roughly.
const OVERHEAD: usize = 512;
/// A clip cannot go on across a change of these.
const FIXED_FIELDS: [&str; 4] = ["width", "height", "stream-format", "codec_data"];

#[derive(Clone)]
pub struct Frame {
    pub buffer: gst::Buffer,
    pub pts: MediaTime,
    /// It does not follow on from the frame before.
    pub begins_run: bool,
    pub caps: gst::Caps,
}

impl Frame {
    pub fn is_key(&self) -> bool {
        !self.buffer.flags().contains(gst::BufferFlags::DELTA_UNIT)
    }

    pub fn bytes(&self) -> usize {
        self.buffer.size() + OVERHEAD
    }
}

/// Frames in decoding order. Each has a place, which counts from the first that was ever kept.
#[derive(Default)]
pub struct PrerollBuffer {
    frames: VecDeque<Frame>,
    first_place: u64,
    bytes: usize,
    /// Of the latest frame, whether it was kept or not.
    caps: Option<gst::Caps>,
    /// A run has begun, and has had no keyframe yet.
    interrupted: bool,
}

impl PrerollBuffer {
    pub fn push(&mut self, Encoded { buffer, caps, pts }: Encoded) {
        let follows = self.caps.replace(caps.clone()).is_some_and(|last| is_same(&last, &caps));
        self.interrupted |= !follows || buffer.flags().contains(gst::BufferFlags::DISCONT);
        if self.interrupted && self.frames.back().is_some_and(|last| last.pts > pts) {
            // The camera has another source, whose time starts again.
            self.forget(self.frames.len());
        }
        // The buffer may be one of the few that a device or an encoder has.
        let Ok(buffer) = buffer.copy_deep() else { return };
        let frame = Frame { buffer, pts, begins_run: self.interrupted, caps };
        if self.interrupted && !frame.is_key() {
            return;
        }
        self.interrupted = false;
        self.bytes += frame.bytes();
        self.frames.push_back(frame);
        while self.bytes > MOST_BYTES {
            self.forget(1);
        }
    }

    /// Keeps what a clip needs to show `pts` and all that follows.
    pub fn forget_before(&mut self, pts: MediaTime) {
        self.forget(self.last_before(pts, 0, Frame::is_key).unwrap_or(0));
    }

    /// The place of the keyframe from which a clip shows `earliest`, or else as much
    /// as it can of the run that `event` lies in.
    pub fn entry(&self, earliest: MediaTime, event: MediaTime) -> Option<u64> {
        let run = self.last_before(event, 0, |frame| frame.begins_run).unwrap_or(0);
        let first_key = || (run..self.frames.len()).find(|&at| self.frames[at].is_key());
        let at = self.last_before(earliest, run, Frame::is_key).or_else(first_key);
        let at = at.filter(|&at| self.frames[at].pts <= event)?;
        Some(self.first_place + at as u64)
    }

    /// Those of the latest frame. `None` if the camera has given no encoded frame.
    pub fn caps(&self) -> Option<gst::Caps> {
        self.caps.clone()
    }

    /// The place of the first frame that is shown after `pts`.
    pub fn place_after(&self, pts: MediaTime) -> u64 {
        self.first_place + self.frames.iter().take_while(|frame| frame.pts <= pts).count() as u64
    }

    pub fn first_place(&self) -> u64 {
        self.first_place
    }

    /// The frames from `place` on, as far as they have not been forgotten.
    pub fn from(&self, place: u64) -> impl Iterator<Item = &Frame> {
        self.frames.range(place.saturating_sub(self.first_place) as usize..)
    }

    /// The last frame of a `kind` that is shown by `pts`, from the one at `start` on.
    fn last_before(&self, pts: MediaTime, start: usize, kind: fn(&Frame) -> bool) -> Option<usize> {
        let shown = (start..self.frames.len()).take_while(|&at| self.frames[at].pts <= pts);
        shown.filter(|&at| kind(&self.frames[at])).last()
    }

    fn forget(&mut self, count: usize) {
        self.bytes -= self.frames.drain(..count).map(|frame| frame.bytes()).sum::<usize>();
        self.first_place += count as u64;
    }
}

fn is_same(first: &gst::Caps, second: &gst::Caps) -> bool {
    let essence = |caps: &gst::Caps| {
        let mut fields = caps.structure(0)?.to_owned();
        let names = Vec::from_iter(fields.fields().map(|name| name.to_string()));
        fields.remove_fields(names.iter().filter(|name| !FIXED_FIELDS.contains(&name.as_str())));
        Some(fields)
    };
    first.as_ptr() == second.as_ptr() || essence(first) == essence(second)
}

#[cfg(test)]
mod tests {
    use std::ops::Range;
    use std::time::Duration;

    use super::*;

    fn at(second: u64) -> MediaTime {
        MediaTime(Duration::from_secs(second))
    }

    /// A frame a second, and a keyframe every fourth.
    fn feed(preroll: &mut PrerollBuffer, seconds: Range<u64>, width: i32, bytes: usize) {
        gst::init().unwrap();
        let caps = gst::Caps::builder("video/x-h264").field("width", width).build();
        for second in seconds {
            let mut buffer = gst::Buffer::with_size(bytes).unwrap();
            if second % 4 != 0 {
                buffer.make_mut().set_flags(gst::BufferFlags::DELTA_UNIT);
            }
            preroll.push(Encoded { buffer, caps: caps.clone(), pts: at(second) });
        }
    }

    fn first_second(preroll: &PrerollBuffer, earliest: u64, event: u64) -> Option<u64> {
        let place = preroll.entry(at(earliest), at(event))?;
        Some(preroll.from(place).next().unwrap().pts.0.as_secs())
    }

    #[test]
    fn a_clip_begins_at_the_last_keyframe_that_shows_its_earliest_time() {
        let mut preroll = PrerollBuffer::default();
        assert_eq!((first_second(&preroll, 0, 0), preroll.caps()), (None, None));
        feed(&mut preroll, 2..20, 64, 10);
        assert_eq!(
            [0, 7, 8].map(|from| first_second(&preroll, from, 15)),
            [Some(4), Some(4), Some(8)]
        );
        preroll.forget_before(at(11));
        assert_eq!((first_second(&preroll, 0, 15), preroll.frames.len()), (Some(8), 12));
        assert_eq!(first_second(&preroll, 0, 7), None);
    }

    #[test]
    fn a_clip_stays_within_the_run_of_its_event() {
        let mut preroll = PrerollBuffer::default();
        feed(&mut preroll, 0..10, 64, 10);
        feed(&mut preroll, 10..20, 128, 10);
        assert_eq!(
            (first_second(&preroll, 5, 9), first_second(&preroll, 5, 15)),
            (Some(4), Some(12))
        );
        feed(&mut preroll, 0..3, 64, 10);
        assert_eq!(preroll.frames.len(), 3);
    }

    #[test]
    fn memory_is_bounded_when_nothing_is_evaluated() {
        let mut preroll = PrerollBuffer::default();
        feed(&mut preroll, 0..50, 64, 2 << 20);
        assert_eq!(preroll.frames.len(), 31);
        assert_eq!(first_second(&preroll, 0, 49), Some(20));
        assert_eq!(preroll.first_place(), 19);
    }
}
