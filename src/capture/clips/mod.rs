//! Clips of a camera's events, cut from its own encoded frames. See `docs/evidence.md`.
//!
//! The camera's thread only adds frames to a `reel`. The rules thread, which knows the events,
//! hands stretches of it to a `writer` thread for each open clip.

mod muxer;
mod order;
mod reel;
mod writer;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use self::reel::Reel;
use self::writer::Writer;
pub use self::writer::Writers;
use super::Tap;
use crate::model::geometry::Size;
use crate::model::outputs::ClipSettings;
use crate::model::time::MediaTime;

/// A clip goes back at most this far into `hold`, to show how the event began.
const LONGEST_LEAD: Duration = Duration::from_secs(10);
/// A clip follows an event for at most this long. A lens can stay covered for weeks.
const LONGEST_EVENT: Duration = Duration::from_secs(120);
/// An event shares the clip that is open, unless that has run for this long.
const SHARED_FOR: Duration = Duration::from_secs(180);

/// Why an event gets no clip.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoClip {
    #[error("this source has no encoded frames")]
    Raw,
    #[error("an MP4 file cannot hold its {0} frames")]
    Codec(String),
    #[error("its frames were gone when the event started")]
    Gone,
}

/// Cuts the clips of one camera.
pub struct Clipper {
    camera: String,
    settings: ClipSettings,
    writers: Writers,
    reel: Arc<Mutex<Reel>>,
    /// The oldest first.
    clips: Vec<Clip>,
    /// Since when some rule has been waiting for its `hold` to run out.
    stirring: Option<MediaTime>,
}

struct Clip {
    name: String,
    writer: Writer,
    began: MediaTime,
    /// The place on the reel of the next frame to write.
    next: u64,
    /// Each event's id, and the time up to which it wants the clip to run.
    events: Vec<(String, MediaTime)>,
}

impl Clipper {
    pub fn new(camera: &str, settings: ClipSettings, writers: Writers) -> Self {
        let (reel, clips, stirring) = Default::default();
        Self { camera: camera.to_owned(), settings, writers, reel, clips, stirring }
    }

    pub fn reconfigure(&mut self, settings: ClipSettings) {
        self.settings = settings;
    }

    pub fn tap(&self) -> Tap {
        let reel = self.reel.clone();
        Arc::new(move |frame| reel.lock().push(frame))
    }

    /// Gives the name of the clip that will show the event `id`: an open one's, or else `name`,
    /// which is a path within `dir`. `size` is that of the camera's frames.
    pub fn begin_event(
        &mut self,
        id: &str,
        pts: MediaTime,
        size: Size,
        (dir, name): (&Path, String),
    ) -> Result<String, NoClip> {
        self.write_through(pts);
        let event = (id.to_owned(), pts + LONGEST_EVENT + self.settings.after);
        if let Some(clip) = self.clips.last_mut().filter(|it| pts.since(it.began) < SHARED_FOR) {
            clip.events.push(event);
            return Ok(clip.name.clone());
        }
        let (next, caps) = self.reel.lock().entry(self.earliest(pts), pts)?;
        let format = muxer::Format::of(caps, size)?;
        let writer = self.writers.open(&self.camera, dir.join(&name), format);
        self.clips.push(Clip { name: name.clone(), writer, began: pts, next, events: vec![event] });
        Ok(name)
    }

    pub fn end_event(&mut self, id: &str, pts: MediaTime) {
        let events = self.clips.iter_mut().flat_map(|clip| &mut clip.events);
        for (_, until) in events.filter(|(event, _)| event == id) {
            *until = (*until).min(pts + self.settings.after);
        }
    }

    /// The rules have judged the frame at `pts`. `holding` says whether a `hold` is running.
    pub fn advance(&mut self, pts: MediaTime, holding: bool) {
        self.stirring = holding.then(|| self.stirring.unwrap_or(pts));
        self.write_through(pts);
        self.reel.lock().forget_before(self.earliest(pts));
    }

    /// No more frames follow on from these: finishes the open clips with what there is.
    pub fn cut(&mut self) {
        self.write_through(MediaTime(Duration::MAX));
        self.clips.clear();
        self.stirring = None;
    }

    /// Where the clip of an event that starts at `pts` has to begin.
    fn earliest(&self, pts: MediaTime) -> MediaTime {
        let lead = pts.since(self.stirring.unwrap_or(pts)).min(LONGEST_LEAD);
        MediaTime(pts.0.saturating_sub(lead + self.settings.before))
    }

    /// The reel runs ahead of the rules, and an event's end is not known beyond `judged`.
    fn write_through(&mut self, judged: MediaTime) {
        let reel = self.reel.lock();
        self.clips.retain_mut(|clip| clip.write_through(judged, &reel));
    }
}

impl Drop for Clipper {
    fn drop(&mut self) {
        self.cut();
    }
}

impl Clip {
    /// False once the clip is complete.
    fn write_through(&mut self, judged: MediaTime, reel: &Reel) -> bool {
        let until = self.events.iter().map(|(_, until)| *until).max().unwrap_or_default();
        let Some(frames) = reel.from(self.next) else { return false };
        for frame in frames {
            if frame.pts > judged {
                break;
            }
            // Ending before a frame that follows all others leaves no hole among B-frames.
            let is_over = frame.pts > until || frame.begins_run && self.writer.has_begun();
            if is_over || !self.writer.write(frame.clone()) {
                return false;
            }
            self.next += 1;
        }
        true
    }
}
