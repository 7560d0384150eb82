//! The cameras of a node through their life: started, changed by a reload, ended or removed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use rustix::process::{Resource, getrlimit};

use super::dispatcher::Dispatcher;
use super::validate::Sources;
use crate::analyzer::engine::{Engine, FrameSender};
use crate::analyzer::events::Origin;
use crate::analyzer::{Analyzer, Report};
use crate::capture::Capture;
use crate::capture::settings::{CameraConfig, Source};
use crate::config::settings::Settings;
use crate::model::error::Error;
use crate::model::health::ReferenceView;
use crate::model::measurement::{CameraId, Totals};
use crate::model::record::{EndReason, Record, Summary};

/// How long a pipeline gets to let go of its device or finish its recording.
const TEARDOWN: Duration = Duration::from_secs(5);

/// Allowed for each open file. It needs a few, and the rest are left to the outputs.
const DESCRIPTORS_PER_FILE: u64 = 16;

/// How many files are read at once: enough to keep the decoders busy, since each costs memory.
pub fn most_open_files(engine: &Engine) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let wanted = match engine.gpu() {
        // A large GPU has several decoders, and a file leaves its core idle while it waits for one.
        Some(gpu) if !gpu.is_integrated() => (3 * cores).clamp(16, 48),
        _ => cores.clamp(4, 32),
    };
    let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    (wanted as u64).min(descriptors / DESCRIPTORS_PER_FILE).max(1) as usize
}

pub struct Cameras {
    /// In the order of the config, then those that are being removed.
    cameras: Vec<CameraEntry>,
    feeds: BTreeMap<CameraId, Feed>,
    backend: &'static str,
    most_open_files: usize,
}

/// What outlasts a change of source.
struct CameraEntry {
    settings: Arc<CameraConfig>,
    is_live: bool,
    /// It takes its turn among the files.
    can_wait: bool,
    recording: Option<u64>,
    /// Of its file, once that has been read.
    length: Option<Duration>,
    feed: Option<CameraId>,
    next: Next,
    /// Its source gave up, so a reload tries it again.
    has_failed: bool,
    /// Of its earlier feeds.
    totals: Totals,
    view: Option<ReferenceView>,
}

/// What becomes of a camera once it has no feed.
#[derive(Clone, Copy, PartialEq)]
enum Next {
    Start,
    Stay,
    Remove,
}

/// One source, with its pipeline and its place in the analyzer.
struct Feed {
    name: String,
    capture: Capture,
    sender: FrameSender,
    /// When its last report came.
    closed: Option<Instant>,
    new_view: Option<ReferenceView>,
}

impl Cameras {
    pub fn new(backend: &'static str, most_open_files: usize) -> Self {
        Self { cameras: Vec::new(), feeds: BTreeMap::new(), backend, most_open_files }
    }

    /// Applies the cameras of `settings`. Only a change to its capture settings stops a pipeline.
    pub fn configure(&mut self, settings: &Settings, sources: &Sources) {
        let named = |camera: CameraEntry| (camera.settings.name.clone(), camera);
        let mut before: BTreeMap<_, _> = self.cameras.drain(..).map(named).collect();
        for (settings, source) in settings.cameras.iter().zip(sources) {
            let mut camera =
                before.remove(&settings.name).unwrap_or_else(|| CameraEntry::new(settings));
            let feed = camera.feed.map(|id| &self.feeds[&id]);
            let is_changed = camera.settings.capture != settings.capture;
            if std::mem::take(&mut camera.has_failed) || camera.next == Next::Remove || is_changed {
                feed.inspect(|feed| feed.capture.stop(EndReason::Reconfigured));
                camera.next = Next::Start;
            } else if camera.settings != *settings {
                feed.inspect(|feed| feed.sender.reconfigure(settings.analysis.clone()));
            }
            camera.settings = settings.clone();
            camera.is_live = source.as_ref().is_ok_and(|source| source.live);
            // Only a file can fail its check and still be started.
            camera.can_wait = source.as_ref().map_or(true, |source| source.can_wait);
            camera.recording = source.as_ref().ok().and_then(|source| source.recording);
            self.cameras.push(camera);
        }
        for camera in before.into_values() {
            camera.feed.inspect(|id| self.feeds[id].capture.stop(EndReason::Reconfigured));
            self.cameras.push(CameraEntry { next: Next::Remove, ..camera });
        }
    }

    /// A reload may have turned clips on or off.
    pub fn renew_taps(&self, out: &Dispatcher) {
        self.feeds.values().for_each(|feed| feed.capture.set_tap(out.evidence.tap(&feed.name)));
    }

    /// Lets go of the feeds that are over and starts those that are due. Gives the failures.
    pub fn advance(&mut self, analyzer: &mut Analyzer, out: &mut Dispatcher) -> Vec<Error> {
        // A camera that rests may give its next frame only seconds from now.
        self.feeds.values().for_each(|feed| feed.sender.set_watched(out.is_watched(&feed.name)));
        let mut failures = Vec::new();
        for camera in &mut self.cameras {
            if let Some(id) = camera.feed.take_if(|id| self.feeds[id].is_over()) {
                let feed = self.feeds.remove(&id).expect("a camera's feed is listed");
                camera.totals = sum(camera.totals, feed.sender.totals());
                camera.length = feed.capture.progress().map(|(_, length)| length);
                camera.view = feed.new_view.or(camera.view.take());
                camera.is_live &= !(camera.next == Next::Stay && feed.capture.is_file());
                let failure = feed.capture.join(Instant::now()).err();
                camera.has_failed = failure.is_some() && camera.next == Next::Stay;
                failures.extend(failure);
                if camera.next == Next::Stay {
                    out.source_ended(&feed.name);
                }
            }
        }
        // A new camera may need the device that another one is still letting go of.
        let is_stopping = |camera: &CameraEntry| camera.feed.is_some() && camera.next != Next::Stay;
        let is_clear = !self.cameras.iter().any(is_stopping);
        let mut open_files = self.cameras.iter().filter(|it| self.is_open_file(it)).count();
        for camera in self.cameras.iter_mut().filter(|it| is_clear && it.next == Next::Start) {
            if camera.can_wait && open_files >= self.most_open_files {
                continue;
            }
            open_files += usize::from(camera.can_wait);
            let feed = camera.start(analyzer, out);
            self.feeds.insert(feed.sender.id(), feed);
        }
        let is_gone =
            |camera: &mut CameraEntry| camera.next == Next::Remove && camera.feed.is_none();
        for camera in self.cameras.extract_if(.., is_gone) {
            out.send(&mut [camera.summary(camera.totals, self.backend)]);
        }
        failures
    }

    /// A URL that gives frames and has no length may never end, so no file waits for it.
    fn is_open_file(&self, camera: &CameraEntry) -> bool {
        let is_endless = |feed: &Feed| {
            matches!(camera.settings.capture.source, Source::Url { .. })
                && feed.sender.totals().frames > 0
                && feed.capture.progress().is_none()
        };
        camera.can_wait && camera.feed.is_some_and(|id| !is_endless(&self.feeds[&id]))
    }

    /// Whether `advance` has something to wait for.
    pub fn is_changing(&self) -> bool {
        self.feeds.values().any(|feed| feed.closed.is_some())
    }

    /// A node without cameras has not ended: it waits for a reload to give it some.
    pub fn have_ended(&self) -> bool {
        !self.cameras.is_empty() && self.feeds.is_empty()
    }

    /// Passes on what the analyzer reports of a camera.
    pub fn dispatch(&mut self, report: Report, out: &mut Dispatcher) {
        let Report { camera, mut records, is_last, observation, reference } = report;
        let Some(feed) = self.feeds.get_mut(&camera) else { return };
        if let Some(observation) = observation {
            if let Some(view) = reference.filter(|_| observation.stamp.live) {
                out.outputs.store_view(&feed.name, view.clone());
                feed.new_view = Some(view);
            }
            out.send_frame(&observation, &mut records);
            return feed.sender.want_pictures(out.wants_picture(&observation));
        }
        if is_last {
            feed.closed = Some(Instant::now());
            out.evidence.close(&feed.name);
        }
        out.send(&mut records);
    }

    pub fn contains(&self, name: &str) -> bool {
        self.cameras.iter().any(|camera| camera.settings.name == name)
    }

    /// For the camera of that name, or for all.
    pub fn accept_view(&self, name: Option<&str>) {
        let chosen = self.feeds.values().filter(|feed| name.is_none_or(|name| name == feed.name));
        chosen.for_each(|feed| feed.sender.accept_view());
    }

    pub fn arm(&self, name: &str, armed: bool, analyzer: &mut Analyzer, out: &mut Dispatcher) {
        for (id, _) in self.feeds.iter().filter(|(_, feed)| feed.name == name) {
            out.send(&mut analyzer.set_armed(*id, armed));
        }
    }

    pub fn totals(&self) -> Vec<(String, Totals)> {
        let totals = |camera: &CameraEntry| (camera.settings.name.clone(), self.totals_of(camera));
        self.cameras.iter().map(totals).collect()
    }

    fn totals_of(&self, camera: &CameraEntry) -> Totals {
        camera.feed.map_or(camera.totals, |id| sum(camera.totals, self.feeds[&id].sender.totals()))
    }

    /// The time done and the length of all files together, while some are being read. A file of
    /// unknown length counts as long as the mean of the others.
    pub fn progress(&self) -> Option<(Duration, Duration)> {
        let (mut done, mut length) = (Duration::ZERO, Duration::ZERO);
        let (mut known, mut unknown, mut is_reading) = (0, 0, false);
        for camera in &self.cameras {
            let running = camera.feed.and_then(|id| self.feeds[&id].capture.progress());
            let is_pending = camera.feed.is_some() || camera.next == Next::Start;
            let finished = camera.length.filter(|_| !is_pending).map(|length| (length, length));
            is_reading |= running.is_some() || camera.can_wait && is_pending;
            match running.or(finished) {
                Some(part) => {
                    (done, length) = (done.saturating_add(part.0), length.saturating_add(part.1));
                    known += 1;
                }
                None => unknown += u32::from(camera.can_wait && is_pending),
            }
        }
        let estimate = length.checked_div(known)?.saturating_mul(unknown);
        is_reading.then_some((done, length.saturating_add(estimate)))
    }

    pub fn stop(&self) {
        self.feeds.values().for_each(|feed| feed.capture.stop(EndReason::Shutdown));
    }

    /// Whether the engine has delivered all that it had.
    pub fn are_closed(&self) -> bool {
        self.feeds.values().all(|feed| feed.closed.is_some())
    }

    /// Ends the events that a failed engine left open, and gives each camera its summary.
    pub fn conclude(&self, analyzer: &mut Analyzer, out: &mut Dispatcher) {
        let mut records = analyzer.abandon();
        records.extend(self.cameras.iter().map(|it| it.summary(self.totals_of(it), self.backend)));
        out.send(&mut records);
    }

    /// Waits for stopped pipelines, some of which have a recording to finish.
    pub fn join(self, deadline: Instant) {
        for feed in self.feeds.into_values() {
            if let Err(error) = feed.capture.join(deadline) {
                log::debug!("while stopping: {error}");
            }
        }
    }
}

impl CameraEntry {
    fn new(settings: &Arc<CameraConfig>) -> Self {
        Self {
            settings: settings.clone(),
            is_live: false,
            can_wait: false,
            recording: None,
            length: None,
            feed: None,
            next: Next::Start,
            has_failed: false,
            totals: Totals::default(),
            view: None,
        }
    }

    fn start(&mut self, analyzer: &mut Analyzer, out: &Dispatcher) -> Feed {
        let (name, source) = (self.settings.name.clone(), self.settings.capture.clone());
        // A file starts from nothing, so that it gives the same events every time.
        let view = self.view.clone().or_else(|| out.outputs.view(&name)).filter(|_| self.is_live);
        let origin = Origin {
            file: source.source.file_label(),
            recording: self.recording,
            ..Origin::default()
        };
        let sender = analyzer.add(self.settings.analysis.clone(), view, origin);
        sender.want_pictures(out.evidence.takes_snapshots());
        analyzer.set_armed(sender.id(), out.outputs.monitor.is_armed(&name));
        out.outputs.monitor.status.lock().source_started(&name);
        let (gpu, tap) = (analyzer.engine.gpu(), out.evidence.tap(&name));
        let capture = Capture::start(&name, source, sender.clone(), gpu, tap);
        (self.feed, self.next) = (Some(sender.id()), Next::Stay);
        Feed { name, capture, sender, closed: None, new_view: None }
    }

    fn summary(&self, totals: Totals, backend: &str) -> Record {
        Record::Summary(Summary {
            camera: self.settings.name.clone(),
            time: self.is_live.then(SystemTime::now),
            file: self.settings.capture.source.file_label(),
            frames: totals.frames,
            dropped: totals.dropped,
            looks: self.settings.needs_model().then_some(totals.looks),
            backend: backend.to_owned(),
        })
    }
}

impl Feed {
    fn is_over(&self) -> bool {
        self.closed.is_some_and(|closed| self.capture.is_finished() || closed.elapsed() > TEARDOWN)
    }
}

fn sum(a: Totals, b: Totals) -> Totals {
    Totals { frames: a.frames + b.frames, dropped: a.dropped + b.dropped, looks: a.looks + b.looks }
}
