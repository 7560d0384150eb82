//! Gives each event of a recording an MP4 file of its own, in a folder of the user's.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::muxer::Format;
use super::orientation::Matrix;
use super::preroll::PrerollBuffer;
use super::writer::{Writer, Writers};
use super::{LONGEST_LEAD, NoClip};
use crate::analyzer::outcome::{Observation, Phase};
use crate::capture::Tap;
use crate::evidence::names;
use crate::model::evidence::{Backlog, ClipFile, ClipStore, FileReporter, FileStatus};
use crate::model::record::Event;
use crate::model::time::MediaTime;

/// A cut shows at least this much before an event began to hold, and after its end.
const MARGIN: Duration = Duration::from_secs(2);

pub struct Cutter {
    writers: Writers,
    preroll: Arc<Mutex<PrerollBuffer>>,
    cuts: Vec<Cut>,
    /// Since when some rule has been waiting for its `hold` to run out.
    holding_since: Option<MediaTime>,
}

struct Cut {
    event: String,
    writer: Writer,
    /// The place in the pre-roll buffer of its next frame.
    next: u64,
    /// `None` until its event has ended.
    until: Option<MediaTime>,
}

impl Cutter {
    pub fn new(folder: PathBuf, backlog: Arc<Backlog>) -> Self {
        let writers = Writers { backlog, store: Arc::new(Folder(folder)) };
        Self { writers, preroll: Arc::default(), cuts: Vec::new(), holding_since: None }
    }

    pub fn tap(&self) -> Tap {
        let preroll = self.preroll.clone();
        Arc::new(move |frame| preroll.lock().push(frame))
    }

    pub fn begin(&mut self, start: &Event, frame: &Observation) -> Result<FileStatus, NoClip> {
        let (pts, layout, preroll) = (frame.stamp.pts, &frame.layout, self.preroll.lock());
        let next = preroll.entry(self.earliest(pts), pts);
        let (next, keyframe) =
            next.and_then(|it| Some((it, preroll.from(it).next()?))).ok_or(NoClip::Raw)?;
        let size = layout.orientation.turn(layout.source);
        let format = Format::of(keyframe.caps.clone(), size, Matrix::of(layout.orientation))?;
        let stem = names::stem(start);
        // Several tracks can start in one frame.
        let stem = stem.short.filter(|_| start.track.is_none()).unwrap_or(stem.unique);
        let writer = self.writers.open(&start.camera, stem, false, format);
        let status = writer.status.clone();
        self.cuts.push(Cut { event: start.id.clone(), writer, next, until: None });
        Ok(status)
    }

    pub fn end(&mut self, end: &Event) {
        for cut in self.cuts.iter_mut().filter(|cut| cut.event == end.id) {
            cut.until = Some(MediaTime(Duration::from_secs_f64(end.pts) + MARGIN));
        }
    }

    /// After the frame's events have been begun and ended.
    pub fn advance(&mut self, frame: &Observation) {
        let pts = frame.stamp.pts;
        let is_holding = frame.readings.iter().any(|it| it.phase == Phase::Holding);
        self.holding_since = is_holding.then(|| self.holding_since.unwrap_or(pts));
        self.write_through(pts);
        self.preroll.lock().forget_before(self.earliest(pts));
    }

    fn earliest(&self, pts: MediaTime) -> MediaTime {
        let lead = pts.since(self.holding_since.unwrap_or(pts)).min(LONGEST_LEAD);
        MediaTime(pts.0.saturating_sub(lead + MARGIN))
    }

    fn write_through(&mut self, evaluated: MediaTime) {
        let preroll = self.preroll.lock();
        self.cuts.retain_mut(|cut| {
            preroll.from(cut.next).take_while(|frame| frame.pts <= evaluated).all(|frame| {
                cut.next += 1;
                let is_over = cut.until.is_some_and(|until| frame.pts > until);
                let is_break = frame.begins_run && cut.writer.bytes > 0;
                !is_over && !is_break && cut.writer.write(frame.clone())
            })
        });
    }
}

impl Drop for Cutter {
    fn drop(&mut self) {
        self.write_through(MediaTime(Duration::MAX));
    }
}

/// No file in it is ever replaced.
struct Folder(PathBuf);

struct NewFile {
    name: String,
    path: PathBuf,
    file: File,
    has_frames: bool,
}

impl ClipStore for Folder {
    fn create(&self, _: &str, stem: &str, _: bool) -> io::Result<Box<dyn ClipFile>> {
        let numbered = (2_u64..).map(|run| format!("{stem}.run{run}.mp4"));
        for name in [format!("{stem}.mp4")].into_iter().chain(numbered) {
            let path = self.0.join(&name);
            match File::create_new(&path) {
                Ok(file) => return Ok(Box::new(NewFile { name, path, file, has_frames: false })),
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                Err(error) => return Err(io::Error::other(format!("{}: {error}", path.display()))),
            }
        }
        unreachable!("the names have no end")
    }

    fn watch(&self, _: &str, _: FileReporter) {}

    fn clip_limit(&self) -> u64 {
        u64::MAX
    }
}

impl ClipFile for NewFile {
    fn name(&self) -> &str {
        &self.name
    }

    fn file(&self) -> &File {
        &self.file
    }

    fn reserve(&mut self, _: u64) -> io::Result<()> {
        self.has_frames = true;
        Ok(())
    }

    fn close(self: Box<Self>) -> bool {
        let is_kept = self.has_frames && self.file.metadata().is_ok_and(|it| it.len() > 0);
        if !is_kept {
            let _ = fs::remove_file(&self.path);
        }
        is_kept
    }
}
