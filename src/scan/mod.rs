//! Runs one camera's rules over many recordings, several at once, and gives their events in order.

pub mod files;
mod heatmap;
mod recording;

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam::channel::RecvTimeoutError;
use jiff::tz::TimeZone;

use self::files::Recording;
use self::heatmap::Heatmap;
use self::recording::OpenRecording;
pub use self::recording::Row;
use crate::analyzer::events::Origin;
use crate::analyzer::settings::CameraSettings;
use crate::analyzer::{Analyzer, CameraId, Options, Report};
use crate::capture::Capture;
use crate::capture::settings::{CameraConfig, CaptureSettings, Source};
use crate::config::settings::Loaded;
use crate::evidence::Evidence;
use crate::evidence::clips::Cutter;
use crate::model::error::Error;
use crate::model::evidence::Backlog;
use crate::model::outputs::EvidenceSettings;
use crate::model::record::EndReason;
use crate::node::objects::{self, Download};
use crate::node::{self, Stop};

const TICK: Duration = Duration::from_millis(100);
/// The tick while something is waited for that sends no word.
const QUICK_TICK: Duration = Duration::from_millis(2);

/// Where a scan writes, beside its rows.
pub struct Outputs {
    pub snapshots: Option<PathBuf>,
    pub cuts: Option<PathBuf>,
    pub heatmap: Option<PathBuf>,
}

pub struct Scanned<'a> {
    pub recording: &'a Recording,
    /// By their starts. A file that failed has those up to there.
    pub rows: Vec<Row>,
    pub length: Duration,
    pub failure: Option<Error>,
}

pub trait Observer {
    /// In the order of the recordings. An error ends the scan.
    fn scanned(&mut self, scanned: Scanned) -> Result<(), Error>;

    /// A snapshot or a cut could not be written.
    fn lost(&mut self, error: &Error);

    /// Comes several times a second, with the bytes of the recordings that have been read.
    fn progress(&mut self, bytes: u64);
}

struct Scan<'a> {
    recordings: &'a [Recording],
    camera: &'a CameraConfig,
    outputs: &'a Outputs,
    analyzer: Analyzer,
    evidence: Evidence,
    cuts: Arc<Backlog>,
    heatmap: Option<Heatmap>,
    names: HashSet<String>,
    /// How many recordings have been opened, and how many given to the observer.
    opened: usize,
    given: usize,
    open: BTreeMap<CameraId, OpenRecording>,
    /// Their last reports have come, and their pipelines are stopping.
    closing: Vec<OpenRecording>,
    finished: BTreeMap<usize, Scanned<'a>>,
    finished_bytes: u64,
}

/// `loaded` has the one camera whose rules apply. After a `stop`, the rows so far are still given.
pub fn run(
    loaded: &Loaded,
    recordings: &[Recording],
    outputs: &Outputs,
    stop: &Stop,
    observer: &mut dyn Observer,
) -> Result<(), Error> {
    let heatmap = outputs.heatmap.as_deref().map(Heatmap::for_file).transpose()?;
    let analyzer = Analyzer::new(Options {
        backend: loaded.settings.backend,
        model: objects::prepare(loaded, Download::IfMissing)?,
        memory_limit: Some(node::available_memory(1)),
        ..Options::default()
    })?;
    let mut evidence = Evidence::start(Arc::default(), Arc::new(|_, _, _| {}))?;
    let snapshots = |dir| EvidenceSettings { dir, snapshots: true, clips: None };
    evidence.reconfigure(outputs.snapshots.clone().map(snapshots), false, false, &[]);
    evidence.make_folder()?;
    if let Some(dir) = &outputs.cuts {
        fs::create_dir_all(dir).map_err(|error| {
            Error::failed(format!("--cut: cannot make the folder {}: {error}", dir.display()))
        })?;
    }
    let (cuts, names, open, closing, finished) = Default::default();
    let mut scan = Scan {
        recordings,
        camera: &loaded.settings.cameras[0],
        outputs,
        analyzer,
        evidence,
        cuts,
        heatmap,
        names,
        opened: 0,
        given: 0,
        open,
        closing,
        finished,
        finished_bytes: 0,
    };
    scan.read_all(stop, observer)?;
    for trouble in scan.evidence.finish(Instant::now()).0 {
        observer.lost(&Error::failed(trouble.detail));
    }
    scan.analyzer.finish()?;
    scan.heatmap.zip(outputs.heatmap.as_ref()).map_or(Ok(()), |(it, path)| it.save(path))
}

impl Scan<'_> {
    fn read_all(&mut self, stop: &Stop, observer: &mut dyn Observer) -> Result<(), Error> {
        let most_open = node::most_open_files(&self.analyzer.engine);
        let mut next_tick = Instant::now();
        loop {
            if Instant::now() >= next_tick {
                self.finish_recordings(observer)?;
                if stop.is_stopped() {
                    self.open.values().for_each(|it| it.capture.stop(EndReason::Shutdown));
                    self.recordings = &self.recordings[..self.opened];
                }
                while self.open.len() + self.closing.len() / 2 < most_open
                    && self.opened < self.recordings.len()
                {
                    self.open_next();
                }
                let is_behind = self.evidence.is_behind() || self.cuts.is_behind();
                self.analyzer.engine.hold_files(is_behind);
                observer.progress(self.bytes_read());
                let is_writing = self.evidence.is_writing() || !self.cuts.is_empty();
                if self.given == self.recordings.len() && !is_writing {
                    self.report_losses(observer);
                    return Ok(());
                }
                let is_waiting = is_behind || self.open.is_empty() || !self.closing.is_empty();
                next_tick = Instant::now() + if is_waiting { QUICK_TICK } else { TICK };
            }
            match self.analyzer.outcomes.recv_deadline(next_tick) {
                Ok(batch) => {
                    for (camera, outcome) in batch {
                        let Some(report) = self.analyzer.evaluate(camera, outcome) else {
                            continue;
                        };
                        if report.is_last {
                            next_tick = Instant::now();
                        }
                        self.take(report);
                    }
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    let ended = || Error::failed("the engine ended by itself");
                    return Err(self.analyzer.failure().unwrap_or_else(ended));
                }
            }
        }
    }

    fn open_next(&mut self) {
        let index = self.opened;
        self.opened += 1;
        let source = Source::File(self.recordings[index].path.clone());
        // Snapshots and cuts are named after it.
        let mut name = crate::config::default_name(&source, index);
        while !self.names.insert(name.clone()) {
            name = format!("{name}-{}", index + 1);
        }
        let settings = CameraSettings { name: name.clone(), ..(*self.camera.analysis).clone() };
        let sender = self.analyzer.add(settings.into(), None, Origin::default());
        sender.want_pictures(self.wants_picture(index));
        let cutter = self.outputs.cuts.clone().map(|dir| Cutter::new(dir, self.cuts.clone()));
        let capture =
            CaptureSettings { source, judges_first_second: true, ..self.camera.capture.clone() };
        let (gpu, tap) = (self.analyzer.engine.gpu(), cutter.as_ref().map(Cutter::tap));
        let capture = Capture::start(&name, capture, sender.clone(), gpu, tap);
        let events = Default::default();
        self.open
            .insert(sender.id(), OpenRecording { index, name, capture, sender, cutter, events });
    }

    fn wants_picture(&self, index: usize) -> bool {
        self.evidence.takes_snapshots()
            || self.heatmap.as_ref().is_some_and(|it| it.wants_picture(index))
    }

    fn take(&mut self, report: Report) {
        let (camera, is_last) = (report.camera, report.is_last);
        let Some(mut open) = self.open.remove(&camera) else { return };
        if let Some(heatmap) = &mut self.heatmap
            && let Some((frame, elapsed)) = report.observation.as_ref().zip(open.elapsed(&report))
        {
            heatmap.add(open.index, frame, elapsed);
            open.sender.want_pictures(self.wants_picture(open.index));
        }
        open.take(report, &mut self.evidence);
        if is_last {
            self.evidence.close(&open.name);
            self.closing.push(open);
        } else {
            self.open.insert(camera, open);
        }
    }

    fn finish_recordings(&mut self, observer: &mut dyn Observer) -> Result<(), Error> {
        for open in self.closing.extract_if(.., |it| it.capture.is_finished()) {
            let OpenRecording { index, capture, events, .. } = open;
            let (recording, mut rows) = (&self.recordings[index], events.rows);
            let name_time = || files::time_in_name(&recording.path, &TimeZone::system());
            let began = capture.recorded_at().or_else(name_time);
            for row in &mut rows {
                row.time = began.map(|began| began + Duration::from_secs_f64(row.start));
            }
            rows.sort_by(|a, b| a.start.total_cmp(&b.start).then_with(|| a.end.id.cmp(&b.end.id)));
            let uncut = |cause| Error::failed(format!("{}: {cause}", recording.path.display()));
            let length = capture.time_read();
            let failure = capture.join(Instant::now()).err().or(events.failure.map(uncut));
            self.finished.insert(index, Scanned { recording, rows, length, failure });
            self.finished_bytes += recording.bytes;
        }
        while let Some(next) = self.finished.first_entry()
            && *next.key() == self.given
            && !next.get().rows.iter().any(Row::awaits_files)
        {
            self.given += 1;
            observer.scanned(next.remove())?;
        }
        self.report_losses(observer);
        Ok(())
    }

    fn report_losses(&mut self, observer: &mut dyn Observer) {
        let snapshots = self.evidence.troubles().into_iter().map(|it| it.detail);
        let cuts = self.cuts.take_losses().into_values().map(|it| it.cause);
        snapshots.chain(cuts).for_each(|cause| observer.lost(&Error::failed(cause)));
    }

    fn bytes_read(&self) -> u64 {
        let read = self.open.values().chain(&self.closing).filter_map(|open| {
            let (done, length) = open.capture.progress()?;
            Some((self.recordings[open.index].bytes as f64 * done.div_duration_f64(length)) as u64)
        });
        self.finished_bytes + read.sum::<u64>()
    }
}
