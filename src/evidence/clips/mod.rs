//! Clips of a camera's events, cut from its own encoded frames. See `docs/journal.md`.
//!
//! The camera's thread only adds frames to a pre-roll buffer. The rules thread, which knows the
//! events, hands stretches of it to the `writer` thread of the open clip.

mod cutter;
mod dts;
mod muxer;
mod orientation;
mod preroll;
mod writer;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

pub use self::cutter::Cutter;
use self::muxer::Format;
use self::orientation::Matrix;
use self::preroll::{Frame, PrerollBuffer};
use self::writer::Writer;
pub use self::writer::Writers;
use crate::capture::Tap;
use crate::model::evidence::{ClipPart, MOST_CLIPS_NAMED};
use crate::model::geometry::{Orientation, Size};
use crate::model::outputs::ClipSettings;
use crate::model::time::MediaTime;

/// A clip goes back at most this far into `hold`, to show how the event began.
const LONGEST_LEAD: Duration = Duration::from_secs(10);
/// After this long, an event goes on in another file at the next keyframe.
const LONGEST_CLIP: Duration = Duration::from_secs(120);
/// The clip that a start names shows at least this much after it.
const SHORTEST_CLIP: Duration = Duration::from_secs(10);
/// A clip that begins this long after the latest start is a continuation, and gives way first.
/// So is an event's third clip, and every later one.
const CONTINUATION: Duration = Duration::from_secs(60);
/// The most by which a clip overlaps the next.
const LONGEST_OVERLAP: Duration = Duration::from_secs(10);
/// Intra refresh can take a few frames longer than the interval of its keyframes.
const RECOVERY: Duration = Duration::from_secs(1);
/// After a clip has failed, the next is not begun sooner.
const RETRY: Duration = Duration::from_secs(10);

/// Why an event gets no clip.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoClip {
    #[error("this source has no encoded frames")]
    Raw,
    #[error("an MP4 file cannot hold its {0} frames")]
    Codec(String),
}

/// An event's clips so far, the oldest first.
#[derive(Clone, Default)]
pub struct EventClips(Arc<Mutex<Vec<ClipPart>>>);

impl EventClips {
    pub fn parts(&self) -> Vec<ClipPart> {
        self.0.lock().clone()
    }

    pub fn clear(&self) {
        self.0.lock().clear();
    }
}

/// Cuts the clips of one camera. Its events share the one that is open.
pub struct Clipper {
    camera: String,
    settings: ClipSettings,
    writers: Writers,
    preroll: Arc<Mutex<PrerollBuffer>>,
    /// The events that want frames, the oldest first.
    events: Vec<Followed>,
    /// `None` while there are no events, or they wait for a keyframe.
    clip: Option<Clip>,
    /// The place in the pre-roll buffer of the events' next frame.
    next: u64,
    retry_at: MediaTime,
    /// Of the camera's frames.
    size: Size,
    matrix: Option<Matrix>,
    /// Since when some rule has been waiting for its `hold` to run out.
    holding_since: Option<MediaTime>,
}

struct Followed {
    id: String,
    stem: String,
    start: MediaTime,
    /// The time up to which it wants frames. `None` until it has ended.
    until: Option<MediaTime>,
    clips: EventClips,
    count: usize,
}

struct Clip {
    writer: Writer,
    /// The time of its first frame, and the latest start of an event in it.
    origin: MediaTime,
    start: MediaTime,
    /// It was begun for an event's start, with the frames before that.
    has_lead: bool,
    /// The clip before it, with the time up to which that still gets frames. With an open GOP or
    /// intra refresh, a file shows whole pictures only from its second keyframe on.
    previous: Option<(Writer, MediaTime)>,
}

impl Clipper {
    pub fn new(camera: &str, settings: ClipSettings, writers: Writers) -> Self {
        let (preroll, events, clip, next, retry_at, matrix, holding_since) = Default::default();
        let (camera, size) = (camera.to_owned(), Size::new(0, 0));
        Self {
            camera,
            settings,
            writers,
            preroll,
            events,
            clip,
            next,
            retry_at,
            size,
            matrix,
            holding_since,
        }
    }

    pub fn reconfigure(&mut self, settings: ClipSettings) {
        self.settings = settings;
    }

    /// Open events go on in another folder, from the last keyframe.
    pub fn move_to(&mut self, writers: Writers) {
        (self.writers, self.clip) = (writers, None);
        self.next = self.preroll.lock().first_place();
    }

    pub fn tap(&self) -> Tap {
        let preroll = self.preroll.clone();
        Arc::new(move |frame| preroll.lock().push(frame))
    }

    /// Follows the event `id`, whose files are named after `stem`. `size` is that of the camera's
    /// frames once they are upright.
    pub fn begin_event(
        &mut self,
        (id, stem): (&str, String),
        pts: MediaTime,
        (size, orientation): (Size, Orientation),
    ) -> Result<EventClips, NoClip> {
        self.write_through(pts);
        (self.size, self.matrix) = (orientation.turn(size), Matrix::of(orientation));
        let preroll = self.preroll.clone();
        let preroll = preroll.lock();
        Format::of(preroll.caps().ok_or(NoClip::Raw)?, size, None)?;
        let (id, clips) = (id.to_owned(), EventClips::default());
        let mut event =
            Followed { id, stem, start: pts, until: None, clips: clips.clone(), count: 0 };

        let entry = preroll.entry(self.earliest(pts), pts);
        let limit = self.writers.store.clip_limit();
        // Any other clip may lack the frames before this event, or be the first to be deleted.
        let suits = |clip: &Clip| clip.has_lead && !clip.is_long(pts + SHORTEST_CLIP, limit);
        if let Some(clip) = self.clip.as_mut().filter(|it| entry.is_none() || suits(it)) {
            clip.start = pts;
            event.add(clip);
            self.events.push(event);
            return Ok(clips);
        }
        self.events.push(event);
        match entry.and_then(|place| Some((place, preroll.from(place).next()?))) {
            Some((place, keyframe)) => {
                self.next = place;
                self.open(keyframe, true);
            }
            None => {
                self.next = preroll.place_after(pts);
                self.lose("an event has no clip until the next keyframe: the last is too far back");
            }
        }
        Ok(clips)
    }

    pub fn end_event(&mut self, id: &str, pts: MediaTime) {
        self.write_through(pts);
        for event in self.events.iter_mut().filter(|event| event.id == id) {
            event.until.get_or_insert(pts + self.settings.after);
        }
    }

    /// The rules have evaluated the frame at `pts`. `holding` says whether a `hold` is running.
    pub fn advance(&mut self, pts: MediaTime, holding: bool) {
        self.holding_since = holding.then(|| self.holding_since.unwrap_or(pts));
        self.write_through(pts);
        self.preroll.lock().forget_before(self.earliest(pts));
    }

    /// No more frames follow on from these: finishes the open clip with what there is.
    pub fn cut(&mut self) {
        self.write_through(MediaTime(Duration::MAX));
        (self.clip, self.holding_since, self.retry_at) = Default::default();
        self.events.clear();
    }

    /// The source is over, so its frames need not be kept.
    pub fn close(&mut self) {
        self.cut();
        *self.preroll.lock() = PrerollBuffer::default();
    }

    /// Whether an event that it follows has not ended yet.
    pub fn has_open_event(&self) -> bool {
        self.events.iter().any(|event| event.until.is_none())
    }

    /// Where the clip of an event that starts at `pts` has to begin.
    fn earliest(&self, pts: MediaTime) -> MediaTime {
        let lead = pts.since(self.holding_since.unwrap_or(pts)).min(LONGEST_LEAD);
        MediaTime(pts.0.saturating_sub(lead + self.settings.before))
    }

    /// The pre-roll buffer runs ahead of the rules, and an event's end is not known beyond `evaluated`.
    fn write_through(&mut self, evaluated: MediaTime) {
        if self.events.is_empty() {
            return;
        }
        let preroll = self.preroll.clone();
        let preroll = preroll.lock();
        if self.next < preroll.first_place() {
            self.next = preroll.first_place();
            if self.clip.take().is_some() {
                self.lose("a clip was cut short: the analysis fell too far behind the video");
            }
        }
        for frame in preroll.from(self.next).take_while(|frame| frame.pts <= evaluated) {
            self.next += 1;
            if !self.write(frame) {
                self.clip = None;
                return self.events.clear();
            }
        }
    }

    /// False if no event wants this frame or a later one.
    fn write(&mut self, frame: &Frame) -> bool {
        // Ending before a frame that follows all others leaves no hole among B-frames.
        self.events.retain(|event| event.until.is_none_or(|until| frame.pts <= until));
        // An event that has ended gets no further file, since no record would name it.
        let is_open = self.has_open_event();
        if let Some(clip) = self.clip.as_ref().filter(|clip| clip.writer.bytes > 0) {
            if frame.begins_run {
                self.clip = None;
                self.lose("a clip was cut short by a break in the video");
            } else if is_open
                && frame.is_key()
                && frame.pts >= clip.start + SHORTEST_CLIP
                && clip.is_long(frame.pts, self.writers.store.clip_limit())
            {
                let previous = self.clip.take().map(|it| (it.writer, frame.pts + LONGEST_OVERLAP));
                self.open(frame, false);
                if let Some(clip) = &mut self.clip {
                    clip.previous = previous;
                }
            }
        }
        if self.clip.is_none() && is_open && frame.is_key() && frame.pts >= self.retry_at {
            self.open(frame, false);
        }
        if self.events.is_empty() {
            return false;
        }
        if self.clip.take_if(|clip| !clip.write(frame)).is_some() {
            self.retry_at = frame.pts + RETRY;
        }
        is_open || self.clip.is_some()
    }

    /// Begins a clip at `keyframe` for the events that are open, named after the newest.
    fn open(&mut self, keyframe: &Frame, has_lead: bool) {
        let Some(newest) = self.events.iter().rfind(|event| event.until.is_none()) else { return };
        let format = match Format::of(keyframe.caps.clone(), self.size, self.matrix) {
            Ok(format) => format,
            Err(cause) => return self.lose(&format!("a clip is missing, since {cause}")),
        };
        let stem = match newest.count {
            0 => newest.stem.clone(),
            count => format!("{}.part{}", newest.stem, count + 1),
        };
        let (origin, start) = (keyframe.pts, newest.start);
        let continues = newest.count > 1 || newest.count > 0 && origin.since(start) >= CONTINUATION;
        let writer = self.writers.open(&self.camera, stem, continues, format);
        let clip = self.clip.insert(Clip { writer, origin, start, has_lead, previous: None });
        self.events.iter_mut().for_each(|event| event.add(clip));
    }

    fn lose(&self, cause: &str) {
        self.writers.backlog.lose(&self.camera, cause.to_owned());
    }
}

impl Drop for Clipper {
    fn drop(&mut self) {
        self.cut();
    }
}

impl Followed {
    fn add(&mut self, clip: &Clip) {
        let mut parts = self.clips.0.lock();
        if parts.len() == MOST_CLIPS_NAMED {
            // The first shows how it began.
            parts.remove(1);
        }
        let offset = MediaTime(self.start.since(clip.origin)).seconds();
        parts.push(ClipPart { status: clip.writer.status.clone(), offset });
        self.count += 1;
    }
}

impl Clip {
    /// False if it takes no more.
    fn write(&mut self, frame: &Frame) -> bool {
        self.previous.take_if(|(writer, until)| {
            if frame.is_key() && frame.pts > self.origin {
                *until = (frame.pts + RECOVERY).min(*until);
            }
            frame.pts > *until || !writer.write(frame.clone())
        });
        self.writer.write(frame.clone())
    }

    /// Whether it should end by `pts`.
    fn is_long(&self, pts: MediaTime, most_bytes: u64) -> bool {
        pts.since(self.origin) >= LONGEST_CLIP || self.writer.bytes >= most_bytes
    }
}

#[cfg(test)]
mod tests;
